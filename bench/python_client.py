"""Times calls from the Python package beside the same calls over bare MCP, and our Deep Agents backend beside its own.

Usage: python_client.py TREE WORD. It searches TREE for WORD, and edits only scratch files. It needs PyPI's deepagents.
"""

from __future__ import annotations

import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import harness
from deepagents.backends import FilesystemBackend
from deepagents.backends.protocol import BackendProtocol
from harness import interleave, report

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from toolcrib import Toolbox  # noqa: E402
from toolcrib.deepagents import ToolcribBackend  # noqa: E402

Contestants = dict[str, Callable[[], object]]
SOURCE = "".join(f"value_{number} = {number}\n" for number in range(200)) + "count = 0;\n"


def counting(edit: Callable[[str, str], object]) -> Callable[[], object]:
    numbers = itertools.count()
    return lambda: edit(f"count = {(number := next(numbers))};", f"count = {number + 1};")


def beside_mcp(tree: Path, word: str, scratch: Path) -> None:
    with Toolbox(scratch, enable_exec_tools=True) as tools, harness.toolcrib(scratch, "--exec") as client:
        read: Contestants = {
            "Python": partial(tools.read_file, path="a.txt"),
            "MCP": partial(client.call, "read_file", path="a.txt"),
        }
        report("read_file, 200 lines", interleave(read, 2000), "Python", "MCP")
        edit = {
            "Python": counting(lambda old, new: tools.edit_file(path="a.txt", old_string=old, new_string=new)),
            "MCP": counting(lambda old, new: client.call("edit_file", path="b.txt", old_string=old, new_string=new)),
        }
        report("edit_file", interleave(edit, 200), "Python", "MCP")
    with Toolbox(tree) as tools, harness.toolcrib(tree) as client:
        grep: Contestants = {
            "Python": partial(tools.grep_files, pattern=word),
            "MCP": partial(client.call, "grep_files", pattern=word),
        }
        report("grep_files", interleave(grep, 100), "Python", "MCP")


def succeeded(result: Any) -> Any:
    assert result.error is None, result.error
    return result


def beside_deepagents(tree: Path, word: str, scratch: Path) -> None:
    peer = f"FilesystemBackend {'with' if shutil.which('rg') else 'without'} ripgrep"

    def pair(tools: Toolbox, root: Path) -> dict[str, BackendProtocol]:
        return {"toolcrib": ToolcribBackend(tools), peer: FilesystemBackend(root, virtual_mode=False)}

    with Toolbox(tree, max_grep_matches=100_000) as tools:
        searches = {name: partial(backend.grep, word, str(tree)) for name, backend in pair(tools, tree).items()}
        ours, theirs = (
            {(each["path"], each["line"]) for each in succeeded(run()).matches} for run in searches.values()
        )
        print(f"matches: {len(ours)} and {len(theirs)}, of which {len(ours & theirs)} are the same")
        report("Deep Agents grep", interleave(searches, 30), "toolcrib", peer)
    with Toolbox(scratch, enable_exec_tools=True) as tools:

        def editing(backend: BackendProtocol, name: str) -> Callable[[], object]:
            return counting(lambda old, new: succeeded(backend.edit(str(scratch / name), old, new)))

        edit = dict(zip(["toolcrib", peer], map(editing, pair(tools, scratch).values(), ["c.txt", "d.txt"])))
        report("Deep Agents edit", interleave(edit, 200), "toolcrib", peer)


def main(tree: Path, word: str) -> None:
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_STATE_HOME=state, TOOLCRIB_BIN=harness.BINARY)
        for name in "abcd":
            Path(scratch, f"{name}.txt").write_text(SOURCE)
        beside_mcp(tree, word, Path(scratch))
        beside_deepagents(tree, word, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
