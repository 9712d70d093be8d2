"""The soak's calls. Each action is a few of them, weighted so that the cheap ones are the most."""

from __future__ import annotations

import json
import random
import re
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from soak_clients import Client
from soak_gauges import MAX_RECORDS
from soak_scene import TREE_FILES, tree_file
from support import require

CANCELLED_SHARE = 0.2


class Lane:
    """One caller, whose calls follow one another while the other lanes' overlap them."""

    def __init__(self, number: int, client: Client, rng: random.Random, site: str) -> None:
        self.client, self.rng, self.site = client, rng, site
        self.home = f"work/lane{number}"
        self.counts: Counter[str] = Counter()
        self.may_cancel = number > 0
        self._seconds: dict[str, float] = {}
        self._hand: list[Action] = []

    def unique(self) -> str:
        """No name or text comes twice, so whatever is kept by name would grow."""
        return f"u{self.rng.getrandbits(48):012x}"

    def ask(self, tool: str, may: str = "", /, **arguments: Any) -> str:
        """Makes a call that must succeed, or fail with one of the codes in `may`."""
        return self._call(tool, arguments, may, None)

    def call(self, tool: str, may: str = "", /, **arguments: Any) -> str:
        """The same, but it may be cancelled, at any moment of the time that the tool last took."""
        cancels = self.may_cancel and self.rng.random() < CANCELLED_SHARE
        return self._call(tool, arguments, may, self.rng.random() * self._seconds.get(tool, 0) if cancels else None)

    def abandon(self, tool: str, may: str = "", /, **arguments: Any) -> None:
        """Makes a call that would not end by itself, and cancels it."""
        self._call(tool, arguments, may, self.rng.random() * 2 * self._seconds.get(tool, 0.02))

    def _call(self, tool: str, arguments: dict[str, Any], may: str, patience: float | None) -> str:
        """The text of a success, and otherwise nothing."""
        self.counts["calls"] += 1
        began = time.monotonic()
        reply = self.client.call(tool, arguments, patience)
        if reply is None:
            self.counts["cancellations"] += 1
            return ""
        self._seconds[tool] = time.monotonic() - began
        is_expected = reply.code in (None, *may.split()) and ".lock" not in reply.text
        require(is_expected, f"{tool} {json.dumps(arguments)[:200]}: {reply.text}")
        return "" if reply.code else reply.text

    def read_own_file(self) -> str:
        """Gives its path, ready to be overwritten. The small history here soon forgets who last changed it."""
        path = f"{self.home}/file.txt"
        self.ask("read_file", "not_found", path=path)
        return path

    def act(self) -> None:
        if not self._hand:
            self._hand = [action for action, weight in WEIGHTS.items() for _ in range(weight)]
            self.rng.shuffle(self._hand)
        self._hand.pop()(self)


Action = Callable[[Lane], None]
WEIGHTS: dict[Action, int] = {}


def weight(times: int) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        WEIGHTS[action] = times
        return action

    return register


def find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[0] if match else None


def source(lane: Lane) -> tuple[int, str]:
    number = lane.rng.randrange(TREE_FILES)
    return number, tree_file(number)


@weight(60)
def read(lane: Lane) -> None:
    start = lane.rng.randrange(1, 2900)
    lane.call("read_file", path="long.txt", start_line=start, end_line=start + 10)
    lane.call("read_file", path=source(lane)[1])


@weight(20)
def search(lane: Lane) -> None:
    number, path = source(lane)
    found = lane.call("grep_files", pattern=rf"function_{number}\(|{lane.unique()}", glob=["*.py"])
    require(not found or path in found, f"a search missed {path}: {found}")


@weight(8)
def browse(lane: Lane) -> None:
    lane.call("glob", pattern=f"f{source(lane)[0]}.*")
    lane.call("list_directory", path="tree")
    lane.call("tree", path="tree/d1")
    lane.call("load_skill", name="review")


@weight(16)
def edit(lane: Lane) -> None:
    path, old, new = lane.read_own_file(), lane.unique(), lane.unique()
    lane.call("write_file", path=path, content=f"{old}\n")
    edited = lane.call("edit_file", "edit_failed not_found", path=path, old_string=old, new_string=new)
    # A cancelled write may land late, and the journal is small.
    if (change := find(r"chg_\d+", edited)) and lane.rng.random() < 0.5:
        lane.call("undo", "conflict not_found", id=change)


@weight(4)
def rearrange(lane: Lane) -> None:
    top, names = f"{lane.home}/churn", [lane.unique() for _ in range(3)]
    added = "".join(f"*** Add File: {top}/{names[0]}/{name}.txt\n+{name}\n" for name in names)
    lane.call("apply_patch", "conflict", patch=f"*** Begin Patch\n{added}*** End Patch\n")
    lane.call("move_file", "not_found conflict", source=f"{top}/{names[0]}", destination=f"{top}/{names[1]}")
    lane.call("replace_in_files", "no_change not_found", glob=[f"{top}/**"], pattern=names[2], replacement="x")
    lane.call("delete_file", "not_found conflict", path=top, recursive=True)
    lane.call("list_changes", limit=3)


@weight(10)
def cut_output(lane: Lane) -> None:
    cut = lane.call("diff", old="", new=f"{lane.unique()} and more\n" * 100)
    if name := find(r"out_\w+", cut):
        lane.call("read_output", "not_found", id=name, start_line=90)


@weight(3)
def read_git(lane: Lane) -> None:
    lane.call(lane.rng.choice(["git_status", "git_diff", "git_log", "git_show", "git_branch"]), repo="repo")


@weight(1)
def write_git(lane: Lane) -> None:
    lane.call("write_file", path="repo/notes.txt", content=lane.unique())
    lane.call("git_add", repo="repo", paths=["repo/notes.txt"])
    lane.call("git_commit", "git_failed", repo="repo", message=lane.unique())


@weight(6)
def command(lane: Lane) -> None:
    lane.call("bash", command=lane.rng.choice([f"echo {lane.unique()}", "seq 1 2000", "cat"]), stdin="text")


@weight(2)
def stuck_command(lane: Lane) -> None:
    lane.abandon("bash", command="sleep 600")
    lane.call("bash", "timeout", command="sleep 600", timeout=0.01)


@weight(1)
def shell(lane: Lane) -> None:
    lane.call("shell", command="setsid sleep 600 & echo started")


@weight(2)
def changing_command(lane: Lane) -> None:
    """The bytes are new each time, so the store would grow without end if it were not collected."""
    result = lane.call("shell", command=f"mkdir -p {lane.home}; head -c 100000 /dev/urandom > {lane.home}/made.bin")
    if (change := find(r"chg_\d+", result)) and lane.rng.random() < 0.3:
        lane.call("undo", "conflict not_found no_change too_large", id=change)


@weight(2)
def background(lane: Lane) -> None:
    name, gone = lane.unique(), "not_found io_error"
    lane.call("process_start", "too_many_processes", command="cat", name=name, pty=lane.rng.random() < 0.5)
    lane.call("process_input", gone, id=name, text="hello\n")
    lane.abandon("process_output", gone, id=name, until="never", wait=100)
    if lane.rng.random() < 0.5:
        lane.call("process_kill", gone, id=name)
    # One that ends is left for the server to forget.
    lane.ask("process_input", gone, id=name, text="", close=True)


@weight(1)
def snippet(lane: Lane) -> None:
    lane.call("run_python", code="print(len(open('data.csv').read()))", files=["data.csv"])


@weight(3)
def worker_job(lane: Lane) -> None:
    lane.call("json_query", path="data.json", query=f'[.items[] | select(.name != "{lane.unique()}")] | length')
    lane.call("outline", path=source(lane)[1])
    lane.call("csv_read", path="data.csv", limit=5)


@weight(1)
def slow_worker_job(lane: Lane) -> None:
    lane.call("read_file", path="report.pdf")
    lane.abandon("json_query", content="0", query="last(range(1e12))")


@weight(8)
def web(lane: Lane) -> None:
    page = lane.rng.choice(["page", "page", "moved", "gone", "breaks"])
    lane.call("web_fetch", "http_error fetch_failed", url=f"{lane.site}/{page}?{lane.unique()}")
    lane.call("web_search", query=lane.unique())


@weight(6)
def download(lane: Lane) -> None:
    path = f"{lane.home}/download.html"
    lane.call("download_file", "conflict no_change", url=f"{lane.site}/page", path=path, overwrite=True)
    lane.abandon("download_file", url=f"{lane.site}/stalls", path=path, overwrite=True)


@weight(4)
def authored(lane: Lane) -> None:
    # A cancelled call costs a new interpreter.
    (lane.call if lane.rng.random() < 0.25 else lane.ask)("own__echo", text=lane.unique())


@weight(1)
def mishap(lane: Lane) -> None:
    kind = lane.rng.randrange(4)
    if kind == 0:
        lane.call("own__echo", "tool_failed", text="", crash=True)
    elif kind == 1:
        lane.abandon("own__echo", text="", seconds=600)
    elif kind == 2:
        lane.call("tool_try", name="own__echo", arguments={"text": "tried"})
    # Late in the run it is left alone, or its end would free what its connection leaked.
    elif lane.counts["calls"] < 200:
        lane.call("mounted__echo", "tool_failed", do="crash")


@weight(8)
def mounted(lane: Lane) -> None:
    lane.call("mounted__echo", "tool_failed", text=lane.unique())
    lane.abandon("mounted__echo", "tool_failed", do="hang")


@weight(3)
def subagent(lane: Lane) -> None:
    calls = [("read_file", {"path": source(lane)[1]}), ("think", {"thought": lane.unique()})]
    lane.call("task", prompt=json.dumps(calls), subagent="reader")
    if lane.rng.random() < 0.3:
        lane.abandon("task", prompt=json.dumps([("bash", {"command": "sleep 600"})]))
    lane.call("create_subagent", "too_large", name=lane.unique(), prompt="Read. " * 2000)


@weight(30)
def notes(lane: Lane) -> None:
    lane.call("think", thought=lane.unique() * 50)
    lane.call("todo_write", todos=[{"content": lane.unique()}])
    lane.call("calculator", expression=f"{lane.rng.getrandbits(64)} ^ 3 / 7")


@weight(10)
def mistake(lane: Lane) -> None:
    lane.call(lane.unique(), "unknown_tool")
    lane.call("read_file", "bad_arguments", **{lane.unique(): 1})
    lane.call("read_file", "path_denied not_found", path=lane.rng.choice(["../config.json", lane.unique()]))
    lane.call("grep_files", "bad_regex", pattern=f"({lane.unique()}")


def fill(lane: Lane) -> None:
    """Brings each store that has a cap up to it, so that any later growth is a leak. Each action runs uncancelled."""
    lane.ask("tool_publish", message="First")
    lane.ask("create_subagent", name="reader", prompt="Read.", tools=["files", "think"])
    for action in WEIGHTS:
        action(lane)
    for number in range(1000):
        lane.ask("think", thought=lane.unique() * 50)
        if number < 260:
            lane.ask("diff", old="", new=f"{lane.unique()} and more\n" * 100)
        if number < 100:
            lane.ask("write_file", path=lane.read_own_file(), content=lane.unique())
            lane.ask("create_subagent", "too_large", name=lane.unique(), prompt="Read. " * 2000)
        if number < 40:
            lane.ask("process_start", command="echo", name="filler")
            lane.ask("process_output", id="filler", until="never", wait=100)


def come_to_rest(lane: Lane) -> None:
    """Leaves the same things running before each reading: the warm workers, the mounted server and the index."""
    # How many records the journal keeps depends on their sizes, so it is filled with small ones.
    for _ in range(MAX_RECORDS):
        lane.ask("write_file", path=lane.read_own_file(), content=lane.unique())
    for name in re.findall(r"(proc_\d+)[^\n]*running", lane.ask("process_list")):
        lane.ask("process_kill", "not_found", id=name)
    lane.ask("own__echo", text="warm")
    lane.ask("tool_try", name="own__echo", arguments={"text": "warm"})
    lane.ask("mounted__echo", "tool_failed", text="warm")
    lane.ask("grep_files", pattern="function_1234")
    # Workers that have just started took the idle supervisors. This leaves new ones.
    lane.ask("git_status", repo="repo")
