"""Limits on calls and their results."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time

from support import BINARY, PATIENCE, Reply, reply, require

from .attempt import Attempt, case, output_id
from .peers import Door, Page, model, site, turn


@case("Tokens in a result")
def tokens(t: Attempt) -> None:
    # Each " a" is one token, and the rest of the diff fewer than 40.
    t.within("truncated", "diff", old="", new=" a" * (t.value() - 40))
    t.past(["truncated", "read_output"], "diff", old="", new=" a" * (t.value() + 1))


@case("An error's text")
def error_text(t: Attempt) -> None:
    t.settings["shell"] = "host"

    def time_out(size: int) -> Reply:
        return t.call("shell", command=f"yes a-line | head -c {size}; sleep 600", timeout=3)

    require("truncated" not in time_out(t.value() - 500).text, "an error within the limit was cut")
    with t.measured():
        cut = time_out(t.value() + 1)
    t.expect(cut, "timeout", ["truncated", "read_output"])


@case("Typed data in a result")
def data(t: Attempt) -> None:
    def query(size: int) -> tuple[int, bool]:
        t.write("a.json", json.dumps("." * size))
        call = {"name": "json_query", "arguments": {"path": "a.json"}, "_meta": {"toolcrib/data": True}}
        meta = t.server.request("tools/call", call)[1].result(PATIENCE)["result"]["_meta"]
        return len(meta["toolcrib/data"]["values"][0]), meta.get("toolcrib/data_truncated", False)

    limit = t.value(short=10_000)
    require(query(limit - 100) == (limit - 100, False), "data within the limit was cut")
    with t.measured():
        kept, is_marked = query(limit + 1)
    require(limit - 100 < kept <= limit and is_marked, f"{kept} bytes were kept, and marked as cut: {is_marked}")


def lose_oldest(t: Attempt, count: int, size: int) -> None:
    """Keeps `count` results of `size` bytes, then one more."""
    t.settings["max_output_tokens"] = 100

    def keep(number: int) -> str:
        t.write("a.json", json.dumps(f"{number:04}".ljust(size, ".")))
        return output_id(t.ok("json_query", path="a.json"))

    oldest = keep(0)
    # Results are aged by the file system's coarse clock.
    time.sleep(0.05)
    for number in range(1, count):
        keep(number)
    t.ok("read_output", id=oldest)
    keep(count)
    t.past([t.row.written, "again"], "read_output", id=oldest)


@case("Cut results kept for a root")
def kept_results(t: Attempt) -> None:
    lose_oldest(t, t.value(), 2000)


@case("Size of the kept results", long_only=True)
def kept_size(t: Attempt) -> None:
    lose_oldest(t, 16, t.value() // 16 - 1000)


@case("One kept result")
def kept_result(t: Attempt) -> None:
    def with_middle(size: int) -> str:
        t.write("a.json", json.dumps("middle".center(size, ".")))
        return "a.json"

    whole = output_id(t.ok("json_query", path=with_middle(t.value() - 1000)))
    ends = output_id(t.past(["truncated", "read_output"], "json_query", path=with_middle(t.value() + 1000)))
    found = [".middle." in t.ok("read_output", id=kept, pattern="m?iddle") for kept in (whole, ends)]
    require("too much to keep" in t.ok("read_output", id=ends, pattern="truncated"), "the gap is not marked")
    require(found == [True, False], f"the middles were kept: {found}")


@case("A message on stdio")
def stdio_message(t: Attempt) -> None:
    empty = {
        "jsonrpc": "2.0",
        "id": 2,
        "method": "tools/call",
        "params": {"name": "think", "arguments": {"thought": ""}},
    }
    room = t.value() - len(json.dumps(empty))
    t.ok("think", thought="x" * room)
    with t.measured():
        t.expect(t.call("think", thought="x" * (room + 1)), "protocol -32600", [t.row.written, "smaller parts"])


@case("Calls at once on stdio")
def stdio_calls(t: Attempt) -> None:
    door = Door(t)
    url = site(t, lambda *_: door.hold(Page()))
    with t.measured():
        answers = [t.server.send("web_fetch", url=url)[1] for _ in range(t.value() + 1)]
        door.open_after(t.value())
        require(all(reply(answer).code is None for answer in answers), "a call that waited failed")


@case("Calls at once in a batch")
def batch_calls(t: Attempt) -> None:
    door = Door(t)
    calls = [("web_fetch", {"url": site(t, lambda *_: door.hold(Page(b"fetched")))})] * (t.value() + 1)
    model(t, lambda results: turn(" ".join(results)) if results else turn(calls=calls))
    with t.measured():
        answer = t.server.send("task", prompt="go")[1]
        door.open_after(t.value())
        require(reply(answer).text.count("fetched") == len(calls), "a call that waited failed")


@case("An argument in the audit log")
def audit(t: Attempt) -> None:
    characters, items = t.figures
    log = t.workspace.base / "audit.jsonl"
    t.settings["audit_log"] = str(log)
    t.past([], "todo_write", todos=["x" * characters, "y" * (characters + 10)] + ["z"] * (items - 1))
    record = log.read_text().splitlines()[0]
    require("x" * characters in record and "y" * (characters + 1) not in record, "a string was cut elsewhere")
    require(record.count('"z"') == items - 2, "the list was cut elsewhere")


@case("The configuration file")
def configuration(t: Attempt) -> None:
    file = t.workspace.base / "config.toml"
    file.write_text("#" * t.value())
    require(t.workspace.run("list", "--config", str(file)).returncode == 0, "a file at the limit was refused")
    os.truncate(file, t.value() + 1)
    command = [*t.launcher, BINARY, "list", "--config", str(file)]
    with subprocess.Popen(command, cwd=t.root, env=t.workspace.env, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        said = process.stderr.read()
        usage = os.wait4(process.pid, 0)[2]
    # The peak of a process that has ended includes that of this program, which started it, so it is left out.
    t.record(usage.ru_utime + usage.ru_stime, 0)
    code = re.search(r"error\[(\w+)\]", said)
    t.expect(Reply(said, code[1] if code else None), t.row.code, [t.row.written, "really the configuration"])
