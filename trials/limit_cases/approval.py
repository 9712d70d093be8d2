"""Limits on the questions that ask a person for approval."""

from __future__ import annotations

import re
import time
from concurrent.futures import Future
from typing import Any

from support import PATIENCE, Reply, reply, require

from .attempt import Attempt, Pace, case

STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "trial", "version": "0"},
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


class Question:
    """A `write_file` call of a stateless client, which has come back with a question."""

    def __init__(self, t: Attempt, path: str, content: str = "x") -> None:
        self.t = t
        self.call = {"name": "write_file", "arguments": {"path": path, "content": content}, "_meta": STATELESS}
        result = self.send().result(PATIENCE)["result"]
        require("requestState" in result, f"nobody was asked: {result}")
        self.ticket: str = result["requestState"]
        self.text: str = result["inputRequests"]["approval"]["params"]["message"]

    def send(self, **more: object) -> Future[dict[str, Any]]:
        return self.t.server.request("tools/call", {**self.call, **more})[1]

    def approve(self) -> Reply:
        return reply(self.send(requestState=self.ticket, inputResponses={"approval": {"action": "accept"}}))


def asking(t: Attempt) -> None:
    t.settings["ask"] = ["write_file"]


@case("Text shown in a question")
def shown(t: Attempt) -> None:
    asking(t)
    require("not shown" not in Question(t, "a", "x" * (t.value() - 100)).text, "a question within the limit was cut")
    with t.measured():
        question = Question(t, "b", "x" * t.value())
    t.expect(Reply(question.text), None, ["more is not shown, and would be done too"])
    require(question.approve().code is None and (t.root / "b").stat().st_size == t.value(), "the write was not whole")


@case("A file whose diff a question shows")
def compared(t: Attempt) -> None:
    asking(t)
    t.write("within", "x" * t.value())
    t.write("past", "x" * (t.value() + 1))
    require("\n-xxx" in Question(t, "within").text, "a file within the limit got no diff")
    with t.measured():
        text = Question(t, "past").text
    t.expect(Reply(text), None, [r"past: file \(8(\.0)? MiB.*\) -> file"])
    require(not re.search("(?m)^-xxx", text), "a file past the limit got a diff")


@case("Open questions of stateless clients")
def parked(t: Attempt) -> None:
    asking(t)
    with t.measured():
        oldest, second, *_ = [Question(t, str(number)) for number in range(t.value() + 1)]
    t.expect(oldest.approve(), t.row.code, ["expired", "call again"])
    require(second.approve().code is None, "a question within the limit was dropped")
    require([file.name for file in t.root.iterdir()] == ["1"], "a call that was dropped made its change")


@case("The wait for a stateless client's answer", Pace.WAITS, long_only=True)
def patience(t: Attempt) -> None:
    asking(t)
    early, late = Question(t, "early"), Question(t, "late")
    with t.measured():
        time.sleep(t.value() - 20)
        require(early.approve().code is None, "an answer within the limit was refused")
        time.sleep(30)
        t.expect(late.approve(), t.row.code, ["expired", "call again"])
    require(not (t.root / "late").exists(), "a call that had expired made its change")
