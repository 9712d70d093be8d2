import shutil

import pytest
from conftest import CONFINED
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces import Workspace, WorkspaceOutputLimitError, WorkspaceReadOnlyError
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from toolcrib import AsyncToolbox, Toolbox
from toolcrib.pydantic_ai import ToolcribBackend, ToolcribToolset


class TestConformance(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, tools):
        return ToolcribBackend(tools)

    @pytest.fixture
    def destructive_backend(self, tools):
        return lambda: ToolcribBackend(tools)

    @pytest.fixture
    def attach_backend(self, tools):
        return lambda _ref: ToolcribBackend(tools)

    @pytest.fixture
    def destroy_environment(self, root):
        async def destroy(_backend):
            shutil.rmtree(root)

        return destroy

    @pytest.mark.xfail(raises=OSError, reason="its clean-up removes a FIFO, which undo could not bring back")
    async def test_fifo_read_does_not_wait_for_writer(self, backend):
        await super().test_fifo_read_does_not_wait_for_writer(backend, True)

    @pytest.mark.skip(reason="each command has process ids of its own, so the test's `kill -0` finds itself")
    async def test_cancellation_stops_foreground_work(self): ...


@pytest.mark.anyio
async def test_the_workspace_is_jailed_confined_and_undoable(root):
    async with AsyncToolbox(root, **CONFINED) as tools:
        workspace = Workspace(ToolcribBackend(tools))
        with pytest.raises(PermissionError):
            await workspace.read_bytes(str(root.parent / "decoy"))
        assert "outside" not in (await workspace.run(["cat", "../decoy"])).stdout
        assert (await workspace.run("mkfifo fifo; sleep 600 & echo done", shell=True)).stdout == "done\n"
        with pytest.raises(OSError, match="FIFO"):
            await workspace.read_bytes("fifo")
        with pytest.raises(WorkspaceOutputLimitError):
            await workspace.run("yes | head -c 5000000", shell=True)
        await workspace.remove("app.py")
        await tools.undo()
    assert (root / "app.py").exists()
    with Toolbox(root) as tools, pytest.raises(WorkspaceReadOnlyError):
        await Workspace(ToolcribBackend(tools)).write_text("a", "")


def test_a_turn_of_the_toolset_runs_in_order_and_errors_reach_the_model(tools):
    turn = [
        ToolCallPart("shell", {"command": "sleep 0.3; echo first > log"}),
        ToolCallPart("read_file", {"file_path": "log"}),
        *(ToolCallPart("read_file", {"path": "../decoy"}) for _ in range(3)),
    ]

    def model(messages, info):
        assert "grep_files" in info.instructions
        if len(messages) == 1:
            return ModelResponse(turn)
        return ModelResponse([TextPart("|".join(part.content[:18] for part in messages[-1].parts[1:]))])

    output = Agent(FunctionModel(model), toolsets=[ToolcribToolset(tools)]).run_sync("go").output
    assert output.split("|") == ["1│first", *["error[path_denied]"] * 3]
