#!/usr/bin/env python3
"""Kills toolcrib, fills its disks, takes away its rights and cuts its journal short, and checks what is left."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import fault_broker as broker
import fault_forks as forks
import fault_means as means
import fault_sweeps as sweeps
from fault_episode import Episode, episode
from fault_migration import CURRENT, migrations
from fault_model import UMASK, VOLUME, Change, ancestors, differences, within
from support import Fault, Reply, options, require, scratch, skip

ROUNDS_AN_EPISODE = 20
HALF_MADE = "may hold part of it"
# What an error must say of each obstacle: the cause, then the next step.
FULL = r"(disk is full|No space left).*free (some )?space"
READ_ONLY_MOUNT = r"[Rr]ead-only.*mount it writable"
READ_ONLY_DIRECTORY = r"Permission denied.*(change its permissions|give this user the rights)"

Obstacle = tuple[contextlib.AbstractContextManager[None], str]


def kills(random: Random, figures: Counter[str], wanted: int) -> None:
    while figures["kills inside a commit"] < wanted:
        require(figures["kills"] < 3 * wanted, f"too few kills land inside a commit: {figures}")
        with episode(random, figures, [VOLUME]) as run:
            for _ in range(ROUNDS_AN_EPISODE):
                if random.random() < 0.3:
                    run.make(run.next_change())
                if figures["kills inside a commit"] < wanted:
                    kill_once(run)
            run.unwind()


def kill_once(run: Episode) -> None:
    change, random, figures = run.next_change(), run.random, run.figures
    with contextlib.ExitStack() as others:
        has_survivor = change.tool != "undo" and random.random() < 0.15
        survivor = others.enter_context(run.workspace.serve("--exec")) if has_survivor else None
        is_due = run.kill_during(change)
        left = run.files()
        figures["kills"] += 1
        figures["kills inside a commit"] += run.is_pending
        figures[f"kills inside a commit of {change.tool}"] += run.is_pending
        figures["kills that left the files half changed"] += left not in (change.before, change.after)
        figures["kills after the reply"] += is_due
        if random.random() < 0.15:
            started = run.workspace.run("call", "list_changes")
            run.require_files(left, "a read-only start should change nothing")
            told = [HALF_MADE in text and "--exec" in text for text in (started.stderr, started.stdout)]
            require(told == [run.is_pending] * 2, f"a read-only start misleads: {started}")
            figures["read-only starts"] += 1
        while run.is_pending and random.random() < 0.35:
            run.kill_recovery(change)
        if survivor:
            # It fails if the change had been whole. Either way the change is made once.
            survivor.call(change.tool, **change.arguments)
            is_due = True
            figures["calls repeated on a server that was already running"] += 1
    if not survivor and run.is_pending and random.random() < 0.3 and recover_around_a_person(run, change):
        return
    was_pending = run.is_pending
    warnings = run.start()
    require(("interrupted" in warnings) == was_pending and "conflict" not in warnings, f"the start said {warnings!r}")
    is_whole = run.settle(change)
    require(is_whole or not is_due, f"{change.tool} was reported done, and is absent")
    figures["changes whole" if is_whole else "changes absent"] += 1


def recover_around_a_person(run: Episode, change: Change) -> bool:
    """Writes to one of the interrupted change's files, and checks the recovery. False if there is no such file."""
    now = run.files()
    has_place = [path for path in change.paths if path.endswith(".txt") and set(ancestors(path)) <= now.keys()]
    if not has_place:
        return False
    path, words = run.random.choice(has_place), b"state=0\na person wrote %d\n" % run.inventor.number()
    (run.workspace.root / path).write_bytes(words)
    warnings = run.start()
    now, listed = run.files(), run.server.ok("list_changes", limit=1)
    theirs = [name for name, entry in now.items() if entry.content == words]
    require(len(theirs) == 1, f"{change.tool}: what a person wrote to {path} is in {theirs}")
    require(not run.is_pending and not any(".toolcrib-" in name for name in now), "the recovery left files behind")
    if "conflict" in warnings:
        in_the_way = [path, *ancestors(path)]
        require(theirs == [path], f"{change.tool}: a person's {path} went to {theirs}")
        for report in (warnings, listed):
            named = re.split(r", |: |\)| and \d+ more", report.partition("conflict in ")[2])
            require(set(named) & set(in_the_way) or " more: " in report, f"{path} is not named in {report!r}")
        # A directory that has to stay can be in the way of one that was to be moved back.
        moved = change.paths[:2] if change.paths != differences(change.before, change.after) else []
        ours = [name for name in differences(now, change.before) if name not in in_the_way]
        wrong = [name for name in ours if not any(within(name, top) for top in moved)]
        require(not wrong, f"{change.tool} was not taken back around {path}: {wrong[:10]}")
        run.figures["conflicts with a person's edit, reported"] += 1
    else:
        # Only a directory that moves as a whole may carry the edit along.
        is_rename = change.paths != differences(change.before, change.after)
        is_otherwise_exact = any(differences(now, tree) == theirs for tree in (change.before, change.after))
        require(is_rename and is_otherwise_exact, f"{change.tool}: no conflict in {path} was reported: {warnings!r}")
        run.figures["edits by a person, carried by a directory move"] += 1
    run.start_afresh()
    return True


def full_disk(random: Random, disk: Path) -> contextlib.AbstractContextManager[None]:
    if random.random() < 0.5:
        return means.blocks_taken(disk, int(random.random() ** 3 * 40))
    return means.inodes_taken(disk, int(random.random() ** 3 * 8))


def full_disks(random: Random, figures: Counter[str], rounds: int) -> None:
    def obstacle(run: Episode, disk: str) -> Obstacle:
        @contextlib.contextmanager
        def filled() -> Iterator[None]:
            with contextlib.ExitStack() as held:
                # Deleting a file that is open elsewhere frees nothing, so there may be no room to bring it back.
                for path in run.workspace.root.rglob("*.txt") if random.random() < 0.3 else ():
                    held.enter_context(path.open())
                held.enter_context(full_disk(random, run.workspace.base / disk))
                yield

        return filled(), FULL

    for disk in ("root", "state", "."):
        obstruct(random, figures, rounds // 3, disk, obstacle)


def read_only(random: Random, figures: Counter[str], rounds: int) -> None:
    def obstacle(run: Episode, disk: str) -> Obstacle:
        top = run.workspace.base / disk
        if random.random() < 0.3:
            # A server has a file open for writing in the state directory, which keeps that mount writable.
            if disk == "state":
                run.stop()
            return means.mounted_read_only(top), READ_ONLY_MOUNT
        if disk == "state":
            return means.made_read_only(run.journal if run.newest else top), READ_ONLY_DIRECTORY
        return means.made_read_only((top / random.choice(sorted(run.files()))).parent), READ_ONLY_DIRECTORY

    for disk in ("root", "root", "state"):
        obstruct(random, figures, rounds // 3, disk, obstacle)


def obstruct(
    random: Random, figures: Counter[str], rounds: int, disk: str, obstacle: Callable[[Episode, str], Obstacle]
) -> None:
    for first in range(0, rounds, ROUNDS_AN_EPISODE):
        with episode(random, figures, [disk], means.ORDINARY_USER) as run:
            for _ in range(min(ROUNDS_AN_EPISODE, rounds - first)):
                change = run.next_change()
                if random.random() < 0.3:
                    run.kill_during(change)
                    obstruct_recovery(run, change, obstacle(run, disk))
                else:
                    obstruct_call(run, change, obstacle(run, disk))
            run.unwind()


def obstruct_call(run: Episode, change: Change, obstacle: Obstacle) -> None:
    in_force, explanation = obstacle
    with in_force:
        if run.server.process.poll() is not None:
            run.start()
        got = run.call(change)
    run.figures["calls"] += 1
    if got.code is None:
        run.require_whole(change)
        if "cannot be redone" in got.text:
            run.just_undone = None
            run.figures["undos that said that they cannot be redone"] += 1
        return
    require_explained(got, "io_error", explanation)
    run.figures["calls that failed"] += 1
    require(run.is_pending == (HALF_MADE in got.text), f"the error misleads: {got.text}")
    if run.is_pending:
        run.figures["calls that could only be taken back later"] += 1
    else:
        run.require_files(change.before, f"{change.tool} failed with {got.text!r}")
    carry_on(run, change)


def obstruct_recovery(run: Episode, change: Change, obstacle: Obstacle) -> None:
    in_force, explanation = obstacle
    run.figures["starts after a kill inside a commit"] += run.is_pending
    with in_force:
        warnings = run.start()
    require("conflict" not in warnings, f"nobody else changed anything, but the start said {warnings!r}")
    if run.is_pending:
        require(HALF_MADE in warnings and re.search(explanation, warnings), f"the start said {warnings!r}")
        run.figures["starts that had to put the recovery off"] += 1
    elif run.settle(change):
        return
    carry_on(run, change)


def carry_on(run: Episode, change: Change) -> None:
    """With the obstacle gone, the same server makes the same change."""
    was_pending = run.is_pending
    got = run.call(change)
    if got.code and was_pending:
        # The change had been whole, or this is an undo that stopped at the recovery. Any next change clears it up,
        # even one that fails.
        run.server.call("delete_file", path="missing")
        if not run.settle(change):
            require(change.tool == "undo", f"{change.tool} does not work again: {got.text}")
            run.make(change)
    else:
        require(got.code is None, f"{change.tool} does not work again: {got.text}")
        run.require_whole(change)


def require_explained(got: Reply, code: str, explanation: str) -> None:
    require(got.code == code and re.search(explanation, got.text, re.DOTALL), f"wanted {explanation!r}, got {got}")


def cut_short(random: Random, path: Path) -> None:
    size = path.stat().st_size
    os.truncate(path, random.choice([0, size - 1, random.randrange(size), random.randrange(size)]))


def cut_journals(random: Random, figures: Counter[str], rounds: int) -> None:
    for index in range(rounds):
        kind = ["record", "pending", "tally", "format"][index % 4]
        with episode(random, figures, [VOLUME]) as run:
            for _ in range(4):
                run.make(run.next_change())
            while kind == "pending":
                change = run.next_change()
                run.kill_during(change)
                if run.is_pending:
                    break
                run.start()
                run.settle(change)
            run.stop()
            cut_short(random, run.journal / (f"{random.randint(1, run.newest):08}" if kind == "record" else kind))
            figures[f"cuts of {kind}"] += 1
            go_on_after_cut(run, kind)


def go_on_after_cut(run: Episode, kind: str) -> None:
    left = run.files()
    warnings = run.start()
    run.require_files(left, f"a start after {kind} was cut should change nothing")
    listed = run.server.ok("list_changes").splitlines()
    is_lost = kind in ("record", "pending")
    require(len(listed) == run.newest + (kind == "pending"), f"after {kind} was cut, the list is {listed}")
    require(sum("(unreadable)" in line for line in listed) == is_lost, f"after {kind} was cut, the list is {listed}")
    if kind == "pending":
        require("damaged" in warnings and HALF_MADE in warnings, f"the start said {warnings!r}")
        run.start_afresh()
    run.make(run.inventor.change(run.tree))
    while run.standing:
        undo = run.next_undo()
        got = run.call(undo)
        if got.code and is_lost:
            require_explained(got, "io_error", "damaged; undo another change")
            run.require_files(undo.before, "an undo of a damaged record should change nothing")
            run.figures["undos refused at the damaged record"] += 1
            break
        run.require_whole(undo)
    require((run.journal / "format").read_text() == f"{CURRENT}\n", "the format file is still cut")


NOTES = '''from pathlib import Path


def write(title: str, size: int) -> str:
    """Save a note of this many bytes under a title."""
    return str((Path.home() / title).write_text("x" * size))


def size(title: str) -> int:
    """Measure the note that has this title."""
    return len((Path.home() / title).read_text())
'''


def published_tools(random: Random, figures: Counter[str], rounds: int) -> None:
    flags = ("--exec", "--set", "authored_tools=true")
    with scratch() as workspace, means.small_disk(workspace.state):
        tools = workspace.root / ".toolcrib/tools"
        tools.mkdir(parents=True)
        (tools / "notes.py").write_text(NOTES)
        (tools / "tools.toml").write_text('offer = ["notes.py"]\n')
        (tools / "data.bin").write_bytes(random.randbytes(20_000))
        with workspace.serve(*flags) as server:
            server.ok("tool_publish", message="One")
            server.ok("tool_publish", message="Two")
            server.ok("notes__write", title="kept", size=5)
            versions = next(workspace.state.glob("toolcrib/roots/*/authored-versions"))
            for index in range(rounds):
                calls: list[tuple[str, dict[str, object], str]] = [
                    ("tool_publish", {"message": "More"}, "io_error"),
                    ("tool_rollback", {"version": 1}, "io_error"),
                    ("notes__write", {"title": f"note{index}", "size": 30_000}, "tool_failed"),
                ]
                tool, arguments, code = calls[index % 3]
                stored = sorted(versions.iterdir())
                with full_disk(random, workspace.state):
                    got = server.call(tool, **arguments)
                    require(server.ok("notes__size", title="kept") == "5", "a full disk lost a note")
                figures["calls on a full disk"] += 1
                if got.code:
                    require_explained(got, code, FULL)
                    require(sorted(versions.iterdir()) == stored, f"{tool} failed, and left a file")
                    server.ok(tool, **arguments)
                    figures["calls that failed"] += 1
                server.ok("tool_versions", version=len(list(versions.iterdir())))
        for index in range(rounds // 3):
            is_marker = index % 3 == 2
            victim = versions.with_name("authored-home.json") if is_marker else max(versions.iterdir())
            cut_short(random, victim)
            figures["cuts"] += 1
            with workspace.serve(*flags, stderr=subprocess.DEVNULL) as server:
                server.ok("tool_versions")
                got = server.call("notes__size", title="kept")
                # Without its last newline a file has lost nothing.
                if got.text != "5":
                    require_explained(got, "io_error", f"{victim.name} is damaged.*move it away")
                    figures["cuts that were reported"] += 1
                if is_marker:
                    victim.unlink()
                else:
                    server.ok("tool_rollback", version=1)
                require(server.ok("notes__size", title="kept") == "5", f"cutting {victim.name} lost a note")


# Each part, with its size in the short form and in the long one.
PARTS: dict[str, tuple[Callable[[Random, Counter[str], int], None], int, int]] = {
    "kills": (kills, 60, 1000),
    "full-disks": (full_disks, 36, 600),
    "read-only": (read_only, 24, 300),
    "cut-journals": (cut_journals, 8, 200),
    "published-tools": (published_tools, 9, 150),
    "killed-sweeps": (sweeps.killed_sweeps, 24, 300),
    "killed-collections": (sweeps.killed_collections, 4, 60),
    "full-store": (sweeps.full_store, 12, 120),
    "damaged-store": (sweeps.damaged_store, 9, 120),
    "two-servers": (sweeps.two_servers, 10, 100),
    "killed-brokers": (broker.killed_brokers, 22, 220),
    "full-captures": (broker.full_captures, 10, 120),
    "filled-by-the-command": (broker.filled_by_the_command, 1, 20),
    "two-brokers": (broker.two_brokers, 5, 100),
    "migrations": (migrations, 12, 120),
    "killed-forks": (forks.kills, 36, 360),
    "forks-on-full-disks": (forks.full_disks, 24, 240),
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=list(PARTS), nargs="+", help="run only these parts")
    arguments = parser.parse_args()
    # Nothing is mounted but in a namespace that this program has made for itself.
    if os.environ.get("FAULTS_NAMESPACE_OF") != str(os.getpid()):
        probe = [*means.PRIVATE_MOUNTS, *means.ORDINARY_USER, "true"]
        if not shutil.which("unshare") or subprocess.run(probe).returncode:
            return skip("unshare cannot make a mount namespace and a user namespace here")
        os.environ["FAULTS_NAMESPACE_OF"] = str(os.getpid())
        os.execvp("unshare", [*means.PRIVATE_MOUNTS, sys.executable, *sys.argv])
    os.umask(UMASK)
    for name, (part, short, long) in PARTS.items():
        if name in (arguments.only or PARTS):
            figures: Counter[str] = Counter()
            try:
                part(Random(f"{name} {arguments.seed}"), figures, short if arguments.short else long)
            finally:
                print(name, *(f"{count:7} {what}" for what, count in sorted(figures.items())), sep="\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except Fault as fault:
        sys.exit(f"FAULT: {fault}")
