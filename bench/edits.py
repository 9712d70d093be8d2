"""How the time of many edits to one file grows, when both the edits and the file are ten times as many."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path

from harness import Client, interleave, report, toolcrib

LINES_AN_EDIT = 250


def line(number: int) -> str:
    return f"line {number:07} of a file that is edited."


def multi_edit(server: Client, count: int) -> None:
    edits = [{"old_string": line(at * LINES_AN_EDIT), "new_string": "changed"} for at in range(count)]
    server.call("multi_edit", path=f"{count}.txt", edits=edits, dry_run=True)


def apply_patch(server: Client, count: int) -> None:
    hunks = "".join(f"@@\n-{line(at * LINES_AN_EDIT)}\n+changed\n" for at in range(count))
    patch = f"*** Begin Patch\n*** Update File: {count}.txt\n{hunks}*** End Patch"
    server.call("apply_patch", patch=patch, dry_run=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, toolcrib(root, "--exec") as client:
        for size in (100, 1000):
            Path(root, f"{size}.txt").write_text("".join(line(at) + "\n" for at in range(size * LINES_AN_EDIT)))
        for tool in (multi_edit, apply_patch):
            runs = {"1,000 on 10 MB": partial(tool, client, 1000), "100 on 1 MB": partial(tool, client, 100)}
            report(tool.__name__, interleave(runs, 5), "1,000 on 10 MB", "100 on 1 MB")
