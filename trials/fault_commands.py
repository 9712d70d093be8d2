"""What the trials of commands share: a small project, harmful commands, kills, and the check that undo is exact."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

import fault_means as means
from fault_model import Tree, differences, snapshot
from support import Reply, Server, ServerEnded, Workspace, require, scratch

SWEEP = ("--exec", "--set=shell=host")
BROKER = ("--profile=coding",)
ROUNDS_AN_EPISODE = 12
# What a refusal for want of room must say: the cause, then the settings that would let the command go on.
NO_ROOM = r"(is full|No space).*state_dir"


def files(workspace: Workspace) -> Tree:
    return snapshot(workspace.root)


def journal(workspace: Workspace) -> Path:
    return next(workspace.state.glob("toolcrib/roots/*/journal"))


def episodes(rounds: int) -> Iterator[range]:
    """Splits the rounds among fresh projects."""
    for first in range(0, rounds, ROUNDS_AN_EPISODE):
        yield range(first, min(rounds, first + ROUNDS_AN_EPISODE))


@contextlib.contextmanager
def project(random: Random, small: str = "state") -> Iterator[Workspace]:
    """The files f0 to f7. `small` gets a small disk: `state`, or `.` for one that the root shares."""
    with scratch() as workspace, means.small_disk(workspace.base / small):
        for part in ("root", "state", "home"):
            (workspace.base / part).mkdir(exist_ok=True)
        for number in range(8):
            (workspace.root / f"f{number}").write_bytes(random.randbytes(random.choice([10, 5_000, 300_000])))
        yield workspace


def any_command(random: Random, prefix: str = "f") -> str:
    """Each makes one file that the store does not hold yet, so each is a change."""
    one, two, three = (f"{prefix}{number}" for number in random.sample(range(8), 3))
    harm = random.choice([f"rm -f {one}", f"mv {one} {two}", f"echo more >> {one}"])
    return f"{harm} 2>/dev/null; head -c {random.choice([100, 400_000])} /dev/urandom > {three}"


def newest(server: Server) -> int:
    return max(map(int, re.findall(r"^chg_(\d+)", server.ok("list_changes", limit=1))), default=0)


def require_files(workspace: Workspace, wanted: Tree, what: str) -> None:
    wrong = differences(files(workspace), wanted)
    require(not wrong, f"{what}, these differ: {wrong}\n{workspace.run('changes', '--limit=5').stdout}")


def require_undone(workspace: Workspace, server: Server, after: int, wanted: Tree, what: str = "a command") -> None:
    """Takes back all the changes that came after the one numbered `after`."""
    if files(workspace) != wanted:
        got = server.call("undo", since=f"chg_{after + 1}")
        require(got.code is None, f"after {what}, undo said {got.text!r}")
    require_files(workspace, wanted, f"after {what} was undone")


def require_refused_or_recorded(workspace: Workspace, got: Reply, before: Tree) -> str:
    """Checks what a command on a full disk said, and returns which of the allowed outcomes it had."""
    if got.code:
        require(got.code == "io_error" and re.search(NO_ROOM, got.text), f"the refusal was {got}")
        require_files(workspace, before, "after a command was refused")
        return "commands that did not start"
    if "was refused" in got.text:
        require(re.search(NO_ROOM, got.text), f"the refusal was {got}")
        return "commands that had a write refused"
    if "undo id=" in got.text:
        return "commands recorded at once"
    require(re.search(f"not in the undo history yet.*{NO_ROOM}", got.text), f"it said {got.text!r}")
    return "commands recorded later"


def killed(server: Server, path: Path, events: int, tool: str, **arguments: object) -> bool:
    """Whether the call met the tripwire."""
    try:
        with means.tripwire(server.process.pid, path, events):
            server.call(tool, **arguments)
        # The signal may have come after the reply.
        server.request("ping", {})[1].result()
    except ServerEnded:
        server.process.wait()
        return True
    return False
