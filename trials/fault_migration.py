"""Faults in the migration of a journal from formats 1 and 2, tried on the fixtures that those releases wrote."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from random import Random

import fault_means as means
from fault_commands import (
    BROKER,
    SWEEP,
    files,
    journal,
    killed,
    require_files,
    require_refused_or_recorded,
    require_undone,
)
from fault_model import Entry, Tree
from support import REPOSITORY, Server, Workspace, require, scratch

FIXTURES = REPOSITORY / "crates/toolcrib-cli/tests/it/stored_state"
JOURNALS = {1: FIXTURES / "state/journal", 2: FIXTURES / "format2/journal"}
CURRENT = "toolcrib-journal 3"
# The first file in the journal that a command writes to is the new `format`, and its first rename puts that in place.
FAULTS = {"a kill before the new mark": means.MODIFY, "a kill after it": means.MOVED_TO, "a full disk": None}


def format_1_tree(moment: str) -> Tree:
    """The fixture spells each byte as one character."""
    tree = json.loads((FIXTURES / f"workspace/{moment}.json").read_text())
    return {
        os.fsdecode(path.encode("latin-1")): Entry(kind, 0 if kind == "link" else int(mode, 8), text.encode("latin-1"))
        for path, (kind, mode, text) in tree.items()
    }


@contextlib.contextmanager
def left_by(version: int) -> Iterator[Workspace]:
    """A workspace and its journal, as the release with that format left them."""
    with scratch() as workspace, means.small_disk(workspace.state):
        require(workspace.run("checkpoint").returncode == 0, "no journal was made")
        place = journal(workspace)
        shutil.rmtree(place.parent)
        shutil.copytree(JOURNALS[version], place, ignore=shutil.ignore_patterns("pending"))

        tree = format_1_tree("recovered") if version == 1 else {"kept": Entry("file", 0o644, b"only in the baseline\n")}
        for name, entry in sorted(tree.items()):
            path = workspace.root / name
            if entry.kind == "link":
                path.symlink_to(os.fsdecode(entry.content))
                continue
            if entry.kind == "directory":
                path.mkdir()
            else:
                path.write_bytes(entry.content)
            path.chmod(entry.mode)
        yield workspace


def require_old_changes_undone(workspace: Workspace, server: Server, version: int) -> None:
    if version == 1:
        server.ok("undo", since="chg_2")
        return require_files(workspace, format_1_tree("original"), "after the changes of format 1 were undone")
    server.ok("undo", id="chg_5")
    server.ok("undo", id="chg_2")
    is_back = (workspace.root / "d/link").read_bytes() == (b"a line\n" * 100_000)[:600_000]
    require(is_back and (workspace.root / "note").read_text() == "one", "the changes of format 2 came back wrong")


def migrations(random: Random, figures: Counter[str], rounds: int) -> None:
    cases = list(itertools.product(JOURNALS, FAULTS, [SWEEP, BROKER]))
    for version, fault, flags in itertools.islice(itertools.cycle(cases), rounds):
        with left_by(version) as workspace:
            place, before, listed = journal(workspace), files(workspace), workspace.run("call", "list_changes").stdout
            records = {path.name: path.read_bytes() for path in place.glob("0*")}
            with workspace.serve(*flags, stderr=subprocess.DEVNULL) as server:
                if events := FAULTS[fault]:
                    require(killed(server, place, events, "shell", command="rm -r *"), "the migration was not met")
                else:
                    with means.blocks_taken(workspace.state, random.choice([0, 0, 1, 3])):
                        require_refused_or_recorded(workspace, server.call("shell", command="rm -r *"), before)
            figures[f"format {version}, {fault}, left {(place / 'format').read_text().strip()}"] += 1

            with workspace.serve(*flags) as server:
                require(server.ok("list_changes").endswith(listed.strip()), f"{fault} changed the history")
                after = len(listed.splitlines())
                require_undone(workspace, server, after, before, f"{fault} in format {version}")

                change = server.ok("shell", command="rm -r *").rpartition("undo id=")[2].partition("]")[0]
                server.ok("undo", id=change)
                require_files(workspace, before, "after the first whole command was undone")
                require_old_changes_undone(workspace, server, version)

            require((place / "format").read_text().strip() == CURRENT, "the journal was not migrated")
            kept = {name: (place / name).read_bytes() for name in records if (place / name).exists()}
            require(kept == records, f"a record of format {version} was changed")
