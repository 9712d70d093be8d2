"""Kills and full disks during `fork new`, `fork merge` and `fork update`.

The parent and the fork each edit every file, at different ends. After a fault, each side must be wholly as before or
wholly as after, and doing the same again must get there.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import fault_means as means
from support import BINARY, PATIENCE, Workspace, require, scratch

NAMES = [f"d{number % 3}/f{number}" for number in range(12)]
MIDDLE = "middle\n" * 900
HOST_SHELL = ["--exec", "--set=shell=host", "--set=undo_commands=false", "--check"]


def text(first: str, last: str) -> str:
    return f"{first}\n{MIDDLE}{last}\n" * len(NAMES)


def ok(workspace: Workspace, *arguments: str) -> str:
    ran = workspace.run(*arguments)
    require(ran.returncode == 0, f"{arguments}: {ran.stdout}{ran.stderr}")
    return ran.stdout


def in_fork(workspace: Workspace, line: str) -> None:
    ok(workspace, "call", "shell", "--fork=one", f"command={line}", *HOST_SHELL)


def forks_text(workspace: Workspace) -> str:
    in_fork(workspace, f"cat {' '.join(NAMES)} > {workspace.base}/seen")
    return (workspace.base / "seen").read_text()


def parents_text(workspace: Workspace) -> str:
    # Opening the gate recovers an interrupted change.
    ok(workspace, "call", "list_changes", "--exec")
    return "".join((workspace.root / name).read_text() for name in NAMES)


def store(workspace: Workspace) -> Path:
    return next(workspace.state.glob("toolcrib/roots/*/forks"))


@contextlib.contextmanager
def before(operation: str) -> Iterator[Workspace]:
    """A project on one small disk and its state on another, ready for `operation` on the fork `one`."""
    with scratch() as workspace, means.small_disk(workspace.state), means.small_disk(workspace.root):
        ok(workspace, "fork", "new", "empty")
        ok(workspace, "call", "write_file", "--exec", "path=note", "content=note")
        for name in NAMES:
            (workspace.root / name).parent.mkdir(exist_ok=True)
            (workspace.root / name).write_text(f"first\n{MIDDLE}last\n")
        if operation != "new":
            ok(workspace, "fork", "new", "one")
            ok(workspace, "call", "write_file", "--exec", "--fork=one", "path=own", "content=own")
            in_fork(workspace, "sed -i s/first/fork/ d*/f*")
            for name in NAMES:
                (workspace.root / name).write_text(f"first\n{MIDDLE}parent\n")
        yield workspace


def require_nothing_lost(workspace: Workspace, operation: str, figures: Counter[str]) -> None:
    if operation == "new":
        require(parents_text(workspace) == text("first", "last"), "`new` changed the parent")
        was_done = "one" in ok(workspace, "fork", "list").split()
        if not was_done:
            ok(workspace, "fork", "new", "one")
        require(forks_text(workspace) == text("first", "last"), "the fork is not whole")
    else:
        old = {"merge": text("first", "parent"), "update": text("fork", "last")}
        receiver, giver = (parents_text, forks_text) if operation == "merge" else (forks_text, parents_text)
        left = receiver(workspace)
        require(left in (old[operation], text("fork", "parent")), f"half of the {operation} stayed")
        require(giver(workspace) == old["update" if operation == "merge" else "merge"], "the other side changed")
        was_done = left != old[operation]
        if operation == "update" or not was_done:
            require(workspace.run("fork", "drop", "one").returncode == 1, "unmerged work was dropped")

        again = ok(workspace, "fork", operation, "one")
        require(("chg_" in again) != was_done, f"the {operation} was made twice, or never: {again}")
        require(receiver(workspace) == text("fork", "parent"), f"the second {operation} went wrong")
        ok(workspace, "fork", "merge", "one")
        require(parents_text(workspace) == text("fork", "parent"), "work was lost")

    figures[f"{operation} was {'made' if was_done else 'not made'}"] += 1
    for name in ("one", "empty"):
        ok(workspace, "fork", "drop", name)
    require(not any((store(workspace) / "layers").iterdir()), "a layer was left behind")


def tripwires(workspace: Workspace, operation: str) -> list[tuple[Path, int]]:
    """One for each stage of the operation."""
    forks = store(workspace)
    if operation == "new":
        return [(forks, means.CREATE), (forks / "layers", means.CREATE), (forks / "named", means.MOVED_TO)]
    fork = forks / "named/one"
    files = workspace.root if operation == "merge" else fork / "files/upper"
    journal = forks.with_name("journal") if operation == "merge" else fork / "state/journal"
    stages = [(fork, means.MODIFY), (fork, means.MOVED_TO), (journal, means.MOVED_TO), (journal, means.MODIFY)]
    return [*stages, (files / "d1", means.MOVED_TO), (files / "d2", means.MOVED_TO)]


def helper_of(update: subprocess.Popen[bytes], fork: Path) -> int:
    """Starts an update, and stops it as its helper enters the fork. That helper is what changes the fork's files."""
    assert update.stdin
    with means.tripwire(update.pid, fork / "users", means.CREATE, signal.SIGSTOP):
        update.stdin.write(b"\n")
        update.stdin.flush()
        os.waitid(os.P_PID, update.pid, os.WSTOPPED)
    return int(next((fork / "users").iterdir()).stem)


def kills(_random: Random, figures: Counter[str], rounds: int) -> None:
    for number, operation in zip(range(rounds), itertools.cycle(["new", "merge", "update"]), strict=False):
        with before(operation) as workspace:
            wires = tripwires(workspace, operation)
            path, events = wires[number // 3 % len(wires)]
            # The shell waits for a line, so that the wire is set before toolcrib starts.
            command = ["sh", "-c", 'read go; exec "$@"', "sh", BINARY, "fork", operation, "one"]
            process = subprocess.Popen(
                command, cwd=workspace.root, env=workspace.env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )
            kills_helper = operation == "update" and number // 18 % 2 == 1
            victim = helper_of(process, store(workspace) / "named/one") if kills_helper else process.pid
            with means.tripwire(victim, path, events):
                if kills_helper:
                    os.kill(process.pid, signal.SIGCONT)
                process.communicate(None if kills_helper else b"\n", PATIENCE)
            require(kills_helper or process.returncode == -signal.SIGKILL, f"{operation} never touched {path}")
            figures["kills of the helper that failed an update"] += kills_helper and process.returncode == 1
            figures["kills"] += 1
            require_nothing_lost(workspace, operation, figures)


def full_disks(random: Random, figures: Counter[str], rounds: int) -> None:
    for _, operation in zip(range(rounds), itertools.cycle(["new", "merge", "update"]), strict=False):
        with before(operation) as workspace:
            disk = random.choice([workspace.state, workspace.root]) if operation == "merge" else workspace.state
            with random.choice([means.blocks_taken, means.inodes_taken])(disk, random.choice([0, 1, 3, 10, 25, 40])):
                ran = workspace.run("fork", operation, "one")
            if ran.returncode:
                is_explained = "No space left" in ran.stderr or "disk is full" in ran.stderr
                require(ran.returncode == 1 and is_explained, f"{operation} on a full disk: {ran.stderr}")
                figures["refusals"] += 1
            require_nothing_lost(workspace, operation, figures)
    require(figures["refusals"], "no disk was ever too full")
