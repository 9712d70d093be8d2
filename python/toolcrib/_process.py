"""One `toolcrib connect` process, whose replies a thread hands to those who wait for them."""

from __future__ import annotations

import base64
import contextlib
import json
import logging
import os
import subprocess
import threading
from typing import TYPE_CHECKING, Any

from . import _results
from ._results import ToolError

if TYPE_CHECKING:
    from collections.abc import Callable

    Message = dict[str, Any]
    Deliver = Callable[[Message | ToolError], object]

PROTOCOL = 1
OPENING = 0
# The binary finishes a change that has begun, and gives commands two seconds to end.
CLOSE_PATIENCE = 60


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if hasattr(value, "model_dump"):
        # The providers' SDKs give their replies as pydantic models.
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if hasattr(value, "items"):
        return dict(value.items())
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


_encode = json.JSONEncoder(default=_plain, allow_nan=False, separators=(",", ":")).encode


def encode(request: object) -> bytes:
    try:
        return _encode(request).encode()
    except (TypeError, ValueError) as error:
        raise ToolError("bad_arguments", str(error)) from None


class Process:
    def __init__(self, binary: str, cwd: str, opening: bytes) -> None:
        try:
            # In a session of its own, Ctrl-C cancels one call and leaves the toolbox alive.
            pipe = subprocess.PIPE
            self._child = subprocess.Popen(
                [binary, "connect"], stdin=pipe, stdout=pipe, cwd=cwd, start_new_session=True
            )
        except OSError as error:
            raise ToolError("unavailable", f"cannot start {binary}: {error}") from None
        self.owner = os.getpid()
        self.ended = False
        self._writing = threading.Lock()
        self._torn = False
        self._waiting: dict[int, tuple[object, Deliver]] = {}
        self._read_only: dict[str, list[str]] | None = None
        self._refusal: Message | None = None
        self.send(OPENING, opening)
        self._reader = threading.Thread(target=self._read, name="toolcrib", daemon=True)
        self._reader.start()

    def send(self, number: int, body: bytes) -> bool:
        """False if the process has gone, and so has not read the line."""
        assert self._child.stdin
        with self._writing:
            # Ctrl-C can cut a line short. The binary refuses the piece once it is ended.
            line = memoryview(b"%s%d %s\n" % (b"\n" * self._torn, number, body))
            self._torn = True
            try:
                while line:
                    line = line[os.write(self._child.stdin.fileno(), line) :]
            except (BrokenPipeError, ValueError):
                return False
            self._torn = False
        return True

    def begin(self, number: int, request: object, body: bytes, deliver: Deliver) -> bool:
        """False if the process had ended, so that another may be asked. Otherwise `deliver` gets a reply."""
        self._waiting[number] = (request, deliver)
        if not self.ended and self.send(number, body):
            return True
        if self._waiting.pop(number, None) is None:
            return True
        self._reader.join()
        if self._read_only is None:
            raise self._loss(request)
        return False

    def cancel(self, number: int) -> None:
        self.send(number, b'"cancel"')

    def cancel_all(self) -> None:
        for number in list(self._waiting):
            self.cancel(number)

    def _read(self) -> None:
        assert self._child.stdout and self._child.stdin
        try:
            for line in self._child.stdout:
                if line.endswith(b"\n"):
                    head, _, body = line.partition(b" ")
                    self._take(int(head), json.loads(body))
        except ValueError:
            self._child.kill()
        self._child.stdout.close()
        self._child.wait()
        self.ended = True
        with self._writing:
            self._child.stdin.close()
        for number in list(self._waiting):
            waiting = self._waiting.pop(number, None)
            if waiting:
                waiting[1](self._loss(waiting[0]))

    def _take(self, number: int, message: Message) -> None:
        if number == OPENING and self._read_only is None:
            self._refusal = message.get("error")
            greeting = message.get("value", {})
            self._read_only = greeting.get("read_only")
            for warning in greeting.get("warnings", ()):
                logging.getLogger("toolcrib").warning("%s", warning)
            return
        waiting = self._waiting.get(number) if "question" in message else self._waiting.pop(number, None)
        if waiting:
            waiting[1](message)

    def _loss(self, request: Any) -> ToolError:
        if self._refusal:
            return _results.error(self._refusal)
        code = self._child.returncode
        ended = f"toolcrib ended with {f'signal {-code}' if code < 0 else f'exit code {code}'}"
        if self._read_only is None:
            return ToolError("unavailable", f"{ended} as it started, so nothing was changed. Its stderr may say why")
        kind, body = next(iter(request.items())) if isinstance(request, dict) else (request, None)
        calls: Any = body if kind == "batch" else [body] if kind in ("call", "raw") else []
        harmless = self._read_only["raw" if kind == "raw" else "call"]
        if kind not in ("answer", "fork") and all(call["name"] in harmless for call in calls):
            return ToolError("unavailable", f"{ended} during this call, which changed nothing. Call again")
        message = (
            f"{ended} during this call, which may have changed something. Look at the workspace before repeating it"
        )
        return ToolError("unavailable", message, may_have_changed=True)

    def close(self) -> None:
        if self.owner != os.getpid():
            return
        # A signal, since a forked child may be holding the pipe open.
        self._child.terminate()
        # The garbage collector may run this on any thread.
        if threading.current_thread() is not self._reader:
            self._reader.join(CLOSE_PATIENCE)
            with contextlib.suppress(ProcessLookupError):
                self._child.kill()
