"""What calls give back, and what an approver is asked."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar

from .args import ErrorCode

Data = TypeVar("Data", covariant=True)


@dataclass(frozen=True)
class Media:
    """An image, a sound, a video, or the bytes that a raw operation read."""

    mime_type: str
    data: bytes

    def __repr__(self) -> str:
        return f"Media({self.mime_type!r}, <{len(self.data)} bytes>)"


@dataclass(frozen=True)
class Result(Generic[Data]):
    """A successful call. A command that exits non-zero is one too."""

    text: str
    """For a model, within the token budget."""
    data: Data
    """For a program. The budget does not apply; `max_data_bytes` does."""
    change: str | None
    """The id that `undo` takes, if the call changed something."""
    exit_code: int | None
    truncated: bool
    data_truncated: bool
    media: list[Media]

    def __str__(self) -> str:
        return self.text


class ForkReport(TypedDict):
    """The data of a fork's `diff`, `merge`, `update` or `drop`."""

    name: str
    text: str
    """The result's text, or the diff, uncut."""
    paths: list[str]
    """The files that a diff shows, or that a merge or an update changed."""
    conflicts: list[str]
    """The files in which an update met a conflict."""
    left_out: list[str]
    branches: list[str]
    """The parent's branches that were given the fork's commits."""
    needs_install: bool


class ToolError(Exception):
    """A failed call. `str(error)` is written for a model: `error[code]: message`."""

    code: ErrorCode
    message: str
    change: str | None
    """A change that the call made before it failed."""
    may_have_changed: bool
    """True with a `change`, and when the binary died during a call that can change something."""

    def __init__(self, code: ErrorCode, message: str, change: str | None = None, may_have_changed: bool = False):
        super().__init__(code, message, change, may_have_changed)
        self.code, self.message, self.change = code, message, change
        self.may_have_changed = may_have_changed or change is not None

    def __str__(self) -> str:
        return f"error[{self.code}]: {self.message}"


@dataclass(frozen=True)
class Question:
    """A call that the `ask` setting names, waiting for a person."""

    tool: str
    action: str
    """The diff, the exact command, or else the arguments."""
    lifts_guard: bool


@dataclass(frozen=True)
class Approval:
    """An answer that says more than True or False."""

    decision: Literal["once", "session", "no"]
    """`session` allows this tool until the toolbox closes."""
    reason: str = ""
    """Why not. The model reads it."""


def result(value: dict[str, Any]) -> Result[Any]:
    media = [Media(each["mime_type"], base64.b64decode(each["data"])) for each in value.get("media", ())]
    cut = value.get("truncated", False), value["data_truncated"]
    return Result(value["output"], value["data"], value.get("change"), value.get("exit_code"), *cut, media)


def error(value: dict[str, Any]) -> ToolError:
    return ToolError(value["code"], value["error"], value.get("change"))


def outcomes(replies: list[dict[str, Any]]) -> list[Result[Any] | ToolError]:
    return [result(reply["value"]) if "value" in reply else error(reply["error"]) for reply in replies]
