"""Faults in what undoes commands: the sweeps, the store and its collection, and the migration to format 2."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import fault_means as means
from support import REPOSITORY, Server, ServerEnded, Workspace, reply, require, scratch

FLAGS = ("--exec", "--set=shell=host")
ROUNDS_AN_EPISODE = 12
FORMAT_1 = REPOSITORY / "crates/toolcrib-cli/tests/it/stored_state/state/journal"

Tree = dict[str, bytes]


def files(workspace: Workspace) -> Tree:
    return {path.name: path.read_bytes() for path in workspace.root.iterdir()}


def journal(workspace: Workspace) -> Path:
    return next(workspace.state.glob("toolcrib/roots/*/journal"))


@contextlib.contextmanager
def project(random: Random) -> Iterator[Workspace]:
    """Eight files on a small disk's baseline."""
    with scratch() as workspace, means.small_disk(workspace.state):
        for number in range(8):
            (workspace.root / f"f{number}").write_bytes(random.randbytes(random.choice([10, 5_000, 300_000])))
        require(workspace.run("checkpoint").returncode == 0, "the first baseline failed")
        yield workspace


def any_command(random: Random, prefix: str = "f") -> str:
    """Each makes one file that the store does not hold yet, so each is a change."""
    one, two, three = (f"{prefix}{number}" for number in random.sample(range(8), 3))
    harm = random.choice([f"rm -f {one}", f"mv {one} {two}", f"echo more >> {one}"])
    return f"{harm} 2>/dev/null; head -c {random.choice([100, 400_000])} /dev/urandom > {three}"


def newest(server: Server) -> int:
    return max(map(int, re.findall(r"^chg_(\d+)", server.ok("list_changes", limit=1))), default=0)


def require_undone(workspace: Workspace, server: Server, after: int, wanted: Tree) -> None:
    """Takes back all the changes that came after the one numbered `after`."""
    server.ok("shell", command="true")
    if files(workspace) != wanted:
        server.ok("undo", since=f"chg_{after + 1}")
    require(files(workspace) == wanted, f"undo left other files: {server.ok('list_changes')}")


def killed(server: Server, path: Path, events: int, tool: str, **arguments: object) -> bool:
    """Whether the call met the tripwire."""
    try:
        with means.tripwire(server.process, path, events):
            server.call(tool, **arguments)
        # The signal may have come after the reply.
        server.call("calculator", expression="1")
    except ServerEnded:
        server.process.wait()
        return True
    return False


def killed_sweeps(random: Random, figures: Counter[str], rounds: int) -> None:
    places = {
        "as a command starts": ("running", means.CREATE),
        "while files are stored": ("objects", means.MODIFY),
        "as the store's index is written": ("objects/index", means.MODIFY),
        "as the record is begun": (".", means.CREATE),
        "as the record is published": (".", means.MOVED_TO),
        "as the baseline is saved": ("baseline", means.MODIFY),
        "as a command's mark is removed": ("running", means.DELETE),
    }
    for first in range(0, rounds, ROUNDS_AN_EPISODE):
        with project(random) as workspace:
            for _ in range(min(ROUNDS_AN_EPISODE, rounds - first)):
                when, before = random.choice(list(places)), files(workspace)
                with workspace.serve(*FLAGS) as server:
                    server.ok("shell", command="true")
                    after, (place, events) = newest(server), places[when]
                    hit = killed(server, journal(workspace) / place, events, "shell", command=any_command(random))
                figures[f"kills {when}"] += hit
                with workspace.serve(*FLAGS) as server:
                    require_undone(workspace, server, after, before)
    require(sum(figures.values()) > rounds // 2, f"too few kills land: {figures}")


def killed_collections(random: Random, figures: Counter[str], rounds: int) -> None:
    moments = {"begins its pack": means.CREATE, "swaps the index": means.MOVED_TO, "removes a pack": means.DELETE}
    flags = (*FLAGS, "--set=max_undo_bytes=1m")
    for _ in range(rounds):
        when = random.choice(list(moments))
        with project(random) as workspace:
            with workspace.serve(*flags) as server:
                for _ in range(100):
                    before, after, line = files(workspace), newest(server), "head -c 300000 /dev/urandom > churn"
                    if killed(server, journal(workspace) / "objects", moments[when], "shell", command=line):
                        break
                else:
                    require(False, "the store was never collected")
            figures[f"kills as a collection {when}"] += 1
            with workspace.serve(*flags) as server:
                require_undone(workspace, server, after, before)
            # This needs every object of the baseline.
            with workspace.serve(*FLAGS) as server:
                after = newest(server)
                server.ok("shell", command="rm *")
                require_undone(workspace, server, after, before)


def full_store(random: Random, figures: Counter[str], rounds: int) -> None:
    for first in range(0, rounds, ROUNDS_AN_EPISODE):
        with project(random) as workspace, workspace.serve(*FLAGS, stderr=subprocess.DEVNULL) as server:
            for _ in range(min(ROUNDS_AN_EPISODE, rounds - first)):
                before, after = files(workspace), newest(server)
                with means.blocks_taken(workspace.state, int(random.random() ** 3 * 120)):
                    said = server.ok("shell", command=any_command(random))
                require(files(workspace) != before, "the command did not run")
                is_covered = "undo id=" in said
                require(is_covered or re.search("cannot be undone.*(full|No space)", said), f"it said {said!r}")
                figures["commands recorded" if is_covered else "commands that said that they were not"] += 1
                # With room again, the old files are still there to be had.
                server.ok("shell", command="true")
                server.ok("undo", id=f"chg_{after + 1}")
                require(files(workspace) == before, f"after {said!r}, undo left other files")


def damaged_store(random: Random, figures: Counter[str], rounds: int) -> None:
    for index in range(rounds):
        with project(random) as workspace:
            before, kind = files(workspace), ["objects/pack-*", "objects/index", "baseline"][index % 3]
            with workspace.serve(*FLAGS) as server:
                server.ok("shell", command="rm f0 f1 f2 f3 f4 f5")
            victim, left = next(journal(workspace).glob(kind)), files(workspace)
            with victim.open("r+b") as file:
                file.seek(random.randrange(victim.stat().st_size))
                if random.random() < 0.7:
                    file.write(random.randbytes(4))
                else:
                    file.truncate()
            with workspace.serve(*FLAGS, stderr=subprocess.DEVNULL) as server:
                got = server.call("undo", id="chg_1")
                require(files(workspace) == (left if got.code else before), f"{kind} was damaged, and undo gave {got}")
                require(not got.code or "damaged" in got.text, f"undo said {got.text!r}")
                figures[f"{kind}: {'refused as damaged' if got.code else 'undone exactly'}"] += 1
                server.ok("shell", command="echo new > new")
                before, after = files(workspace), newest(server)
                server.ok("shell", command="rm new")
                require_undone(workspace, server, after, before)


def two_servers(random: Random, figures: Counter[str], rounds: int) -> None:
    with project(random) as workspace, workspace.serve(*FLAGS) as one, workspace.serve(*FLAGS) as other:
        for _ in range(rounds):
            before, after = files(workspace), newest(one)
            lines = [any_command(random, prefix).replace("400000", "40000") for prefix in "fg"]
            for _, answer in [server.send("shell", command=line) for server, line in zip((one, other), lines)]:
                require("cannot" not in reply(answer).text, f"one of two servers said {reply(answer)}")
            require_undone(workspace, random.choice([one, other]), after, before)
            figures["pairs of commands at once, undone exactly"] += 1


def killed_migration(random: Random, figures: Counter[str], rounds: int) -> None:
    records = {path.name: path.read_bytes() for path in FORMAT_1.glob("0*")}
    for index in range(rounds):
        with project(random) as workspace:
            place = journal(workspace)
            shutil.rmtree(place)
            shutil.copytree(FORMAT_1, place, ignore=shutil.ignore_patterns("pending"))
            listed, before = workspace.run("call", "list_changes").stdout, files(workspace)
            with workspace.serve(*FLAGS, stderr=subprocess.DEVNULL) as server:
                if index % 3 == 2:
                    with means.blocks_taken(workspace.state, 0):
                        require("cannot be undone" in server.ok("shell", command="true"), "the full disk was not met")
                    figures["migrations on a full disk"] += 1
                else:
                    events = [means.MODIFY, means.MOVED_TO][index % 3]
                    require(killed(server, place, events, "shell", command="true"), "the migration was not met")
                    figures[f"kills that left {(place / 'format').read_text().strip()}"] += 1
            with workspace.serve(*FLAGS) as server:
                require(server.ok("list_changes") == listed.strip(), "the history changed in the migration")
                after = newest(server)
                server.ok("shell", command=any_command(random))
                require_undone(workspace, server, after, before)
            kept = {name: (place / name).read_bytes() for name in records if (place / name).exists()}
            require(kept == records, "a record of format 1 was changed")
