import pytest
from conftest import CONFINED

from toolcrib import AsyncToolbox, ToolError


def test_a_conflict_is_resolved_in_the_fork(root, tools):
    with tools.fork("one") as fork:
        fork.shell(command="echo 'retries = 5' > app.py")
        tools.shell(command="echo 'retries = 4' > app.py")
        assert "+retries = 5" in fork.diff().text
        for refused in (fork.merge, fork.drop):
            with pytest.raises(ToolError, match=r"error\[conflict\].*\s+app\.py"):
                refused()

        assert fork.update().data["conflicts"] == ["app.py"]
        assert "<<<<<<< fork" in fork.read_file(path="app.py").text
        fork.write_file(path="app.py", content="retries = 9\n")
        change = fork.merge().change
        assert (root / "app.py").read_text() == "retries = 9\n"
        fork.drop()
    tools.undo(id=change)
    assert (root / "app.py").read_text() == "retries = 4\n"


@pytest.mark.anyio
async def test_a_dropped_fork_leaves_nothing_in_its_parent(root):
    async with AsyncToolbox(root, **CONFINED) as tools:
        fork = await tools.fork()
        await fork.write_file(path="new.py", content="")
        assert (await fork.diff()).data["paths"] == ["new.py"]
        await fork.drop(force=True)
        with pytest.raises(ToolError, match="not_found"):
            await fork.merge()
    assert not (root / "new.py").exists()
