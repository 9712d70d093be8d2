import asyncio
import os

import pytest
from conftest import CONFINED
from langchain_tests.integration_tests.sandboxes import SandboxIntegrationTests

from toolcrib import Toolbox
from toolcrib.deepagents import ToolcribBackend, langchain_tools


class WithRelativeGlobs(ToolcribBackend):
    """The suite expects the relative paths of an earlier Deep Agents, whose deny rules now need absolute ones."""

    def glob(self, pattern, path=None):
        found = super().glob(pattern, path)
        for match in found.matches:
            assert os.path.isabs(match["path"])
            match["path"] = os.path.relpath(match["path"], path)
        return found


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore:Class-scoped fixtures")
class TestConformance(SandboxIntegrationTests):
    sandbox_root_dir = ""

    @pytest.fixture(scope="class")
    def sandbox(self, tmp_path_factory):
        type(self).sandbox_root_dir = str(tmp_path_factory.mktemp("project").resolve())
        with Toolbox(self.sandbox_root_dir, **CONFINED) as tools:
            yield WithRelativeGlobs(tools)

    @pytest.mark.xfail(reason="Deep Agents' protocol now says that `write` overwrites, and tells the model so")
    def test_write_existing_file_fails(self, sandbox_backend, sandbox_test_root):
        super().test_write_existing_file_fails(sandbox_backend, sandbox_test_root)

    @pytest.mark.xfail(reason="Deep Agents' protocol now says that `glob` never matches a directory")
    def test_glob_with_directories(self, sandbox_backend, sandbox_test_root):
        super().test_glob_with_directories(sandbox_backend, sandbox_test_root)


def test_the_backend_is_jailed_confined_and_undoable(tools, root):
    backend = ToolcribBackend(tools)
    assert "path_denied" in backend.read(str(root.parent / "decoy")).error
    assert "outside" not in backend.execute("cat ../decoy").output
    assert backend.ls("/").entries == [{"path": str(root / "app.py"), "is_dir": False, "size": 20}]
    assert backend.delete(str(root / "app.py")).error is None
    tools.undo()
    assert backend.grep("TODO").matches == [{"path": str(root / "app.py"), "line": 1, "text": "retries = 3  # TODO"}]


def test_results_say_what_they_left_out(tools, root):
    backend = ToolcribBackend(tools)
    backend.write(str(root / "sub/many.py"), "x\n" * 10)
    assert [backend.grep("x", max_count=count).truncated for count in (9, 10)] == [True, False]
    assert [backend.read("sub/many.py", 2, limit).next_offset for limit in (7, 8)] == [9, None]
    assert [len(backend.glob(pattern).matches) for pattern in ("*.py", "/*.py", "sub/*")] == [2, 1, 1]
    late = backend.execute("echo so far; sleep 600", timeout=2)
    assert (late.exit_code, late.output) == (124, "so far\n[stopped at the time limit of 2 s]")


def test_langchain_tools_give_text_data_and_errors(tools):
    by_name = {tool.name: tool for tool in langchain_tools(tools)}

    def call(name, **arguments):
        return {"type": "tool_call", "id": "1", "name": name, "args": arguments}

    found = by_name["glob"].invoke(call("glob", pattern="*.py"))
    assert (found.content, found.artifact["data"]["total"]) == ("app.py", 1)
    failed = asyncio.run(by_name["read_file"].ainvoke(call("read_file", path="../decoy")))
    assert failed.status == "error" and failed.content.startswith("error[path_denied]")
