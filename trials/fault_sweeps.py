"""Faults in what undoes a command that has no broker: the sweeps, the store and its collection."""

from __future__ import annotations

import contextlib
import subprocess
from collections import Counter
from collections.abc import Iterator
from random import Random

import fault_means as means
from fault_commands import (
    SWEEP,
    any_command,
    episodes,
    files,
    journal,
    killed,
    newest,
    project,
    require_files,
    require_refused_or_recorded,
    require_undone,
)
from support import Workspace, reply, require

BASELINE = "snapshots/baseline"


@contextlib.contextmanager
def swept_project(random: Random) -> Iterator[Workspace]:
    with project(random) as workspace:
        require(workspace.run("checkpoint").returncode == 0, "the first baseline failed")
        yield workspace


def killed_sweeps(random: Random, figures: Counter[str], rounds: int) -> None:
    places = {
        "as a command starts": ("running", means.CREATE),
        "while files are stored": ("objects", means.MODIFY),
        "as the store's index is written": ("objects/index", means.MODIFY),
        "as the record is begun": (".", means.CREATE),
        "as the record is published": (".", means.MOVED_TO),
        "as the baseline is saved": (BASELINE, means.MODIFY),
        "as a command's mark is removed": ("running", means.DELETE),
    }
    for indexes in episodes(rounds):
        with swept_project(random) as workspace:
            for _ in indexes:
                when, before = random.choice(list(places)), files(workspace)
                with workspace.serve(*SWEEP) as server:
                    server.ok("shell", command="true")
                    after, (place, events) = newest(server), places[when]
                    hit = killed(server, journal(workspace) / place, events, "shell", command=any_command(random))
                figures[f"kills {when}"] += hit
                with workspace.serve(*SWEEP) as server:
                    require_undone(workspace, server, after, before)
    require(sum(figures.values()) > rounds // 2, f"too few kills land: {figures}")


def killed_collections(random: Random, figures: Counter[str], rounds: int) -> None:
    moments = {"begins its pack": means.CREATE, "swaps the index": means.MOVED_TO, "removes a pack": means.DELETE}
    flags = (*SWEEP, "--set=max_undo_bytes=1m")
    for _ in range(rounds):
        when = random.choice(list(moments))
        with swept_project(random) as workspace:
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
            with workspace.serve(*SWEEP) as server:
                after = newest(server)
                server.ok("shell", command="rm *")
                require_undone(workspace, server, after, before)


def full_store(random: Random, figures: Counter[str], rounds: int) -> None:
    """Half of the undos come while the disk is still full."""
    for indexes in episodes(rounds):
        with swept_project(random) as workspace, workspace.serve(*SWEEP, stderr=subprocess.DEVNULL) as server:
            for index in indexes:
                server.ok("shell", command="true")
                if random.random() < 0.3:
                    # A person's work, which the command must not start without saving.
                    (workspace.root / "f0").write_bytes(random.randbytes(400_000))
                before = files(workspace)
                with contextlib.ExitStack() as full:
                    full.enter_context(means.blocks_taken(workspace.state, int(random.random() ** 3 * 120)))
                    got = server.call("shell", command=any_command(random))
                    figures[require_refused_or_recorded(workspace, got, before)] += 1
                    if index % 2:
                        full.close()
                    if not got.code:
                        require(files(workspace) != before, "the command did not run")
                        server.ok("undo")
                require_files(workspace, before, f"after {got.text!r} was undone")


def damaged_store(random: Random, figures: Counter[str], rounds: int) -> None:
    for index in range(rounds):
        with swept_project(random) as workspace:
            before, kind = files(workspace), ["objects/pack-*", "objects/index", BASELINE][index % 3]
            with workspace.serve(*SWEEP) as server:
                server.ok("shell", command="rm f0 f1 f2 f3 f4 f5")
            victim, left = next(journal(workspace).glob(kind)), files(workspace)
            with victim.open("r+b") as file:
                file.seek(random.randrange(victim.stat().st_size))
                if random.random() < 0.7:
                    file.write(random.randbytes(4))
                else:
                    file.truncate()
            with workspace.serve(*SWEEP, stderr=subprocess.DEVNULL) as server:
                got = server.call("undo", id="chg_1")
                require(files(workspace) == (left if got.code else before), f"{kind} was damaged, and undo gave {got}")
                require(not got.code or "damaged" in got.text, f"undo said {got.text!r}")
                figures[f"{kind}: {'refused as damaged' if got.code else 'undone exactly'}"] += 1
                server.ok("shell", command="echo new > new")
                before, after = files(workspace), newest(server)
                server.ok("shell", command="rm new")
                require_undone(workspace, server, after, before)


def two_servers(random: Random, figures: Counter[str], rounds: int) -> None:
    with swept_project(random) as workspace, workspace.serve(*SWEEP) as one, workspace.serve(*SWEEP) as other:
        for _ in range(rounds):
            before, after = files(workspace), newest(one)
            lines = [any_command(random, prefix).replace("400000", "40000") for prefix in "fg"]
            for _, answer in [server.send("shell", command=line) for server, line in zip((one, other), lines)]:
                require("cannot" not in reply(answer).text, f"one of two servers said {reply(answer)}")
            # A sweep cannot tell which of the two wrote a file, so each change is named.
            for number in range(newest(one), after, -1):
                random.choice([one, other]).ok("undo", id=f"chg_{number}")
            require_files(workspace, before, f"after {lines} were undone")
            figures["pairs of commands at once, undone exactly"] += 1
