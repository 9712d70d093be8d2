"""On a Mac, names that differ only in case or Unicode form are one file. Elsewhere FUSE makes such a file system."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import until

from toolcrib import Toolbox, ToolError

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.fixture
def folding(tmp_path):
    stored, mounted = tmp_path.resolve() / "stored", tmp_path.resolve() / "mounted"
    stored.mkdir()
    if stored.with_name("STORED").exists():
        yield stored
        return
    mounted.mkdir()
    with subprocess.Popen([sys.executable, Path(__file__).with_name("folding.py"), stored, mounted]) as server:
        try:
            until(lambda: os.path.ismount(mounted) or server.poll() is not None)
            if server.poll() is not None:
                (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("it needs FUSE and libfuse 2")
            yield mounted
        finally:
            server.terminate()


@pytest.fixture
def root(folding):
    (folding / "Src").mkdir()
    (folding / "Src/Main.py").write_text("a b c\n")
    (folding / DECOMPOSED).write_text("a b c\n")
    return folding


@pytest.fixture
def tools(root):
    with Toolbox(root, enable_exec_tools=True, shell="host") as tools:
        yield tools


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_text() for path in root.rglob("*")}


@pytest.mark.parametrize("names", [["src/main.py", "SRC/MAIN.PY", "Src/Main.py"], [COMPOSED, "CAF\u00c9", DECOMPOSED]])
def test_edits_under_several_spellings_keep_their_order_and_are_undone_together(tools, root, names):
    before = tree(root)
    steps = zip(names, ["a", "x b", "y c"], ["x", "y", "z"])
    edits = tools.call_batch([("edit_file", {"path": p, "old_string": a, "new_string": b}) for p, a, b in steps])
    assert tree(root) == {**before, names[2]: "z\n"}
    assert all(names[2] in edit.text for edit in edits)
    tools.undo(path=names[0])
    assert tree(root)[names[2]] == "y c\n"
    tools.undo(since=edits[0].change)
    assert tree(root) == before


@pytest.mark.parametrize("by_command", [False, True])
@pytest.mark.parametrize(("old", "new"), [("Src/Main.py", "Src/main.py"), ("Src", "src"), (DECOMPOSED, COMPOSED)])
def test_a_rename_to_another_spelling_is_made_and_undone(tools, root, old, new, by_command):
    before = tree(root)
    if by_command:
        moved = tools.shell(command=f"mv {old} aside && mv aside {new}")
    else:
        moved = tools.move_file(source=old, destination=new, overwrite=True)
    after = {name.replace(old, new): text for name, text in before.items()}
    assert tree(root) == after
    undone = tools.undo(id=moved.change)
    assert tree(root) == before
    tools.undo(id=undone.change)
    assert tree(root) == after


def test_two_new_files_that_would_be_one_are_refused(tools, root):
    before = tree(root)
    with pytest.raises(ToolError):
        tools.apply_patch(patch="*** Begin Patch\n*** Add File: new\n+1\n*** Add File: NEW\n+2\n*** End Patch\n")
    assert tree(root) == before


def test_the_deny_list_holds_for_every_spelling(root):
    (root / "secret").write_text("decoy")
    with Toolbox(root, deny_paths=["secret", COMPOSED]) as tools:
        for path in ["SECRET", "\u017fecret", COMPOSED, DECOMPOSED]:
            assert (root / path).exists()
            with pytest.raises(ToolError, match="path_denied"):
                tools.read_file(path=path)
