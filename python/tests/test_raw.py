import json
import os
import random
import subprocess
import sys
from typing import get_args

import pytest
from conftest import CONFINED, until

from toolcrib import Toolbox, ToolError
from toolcrib.args import RawOperation


def code(tools, operation, **arguments):
    with pytest.raises(ToolError) as caught:
        tools.raw(operation, **arguments)
    return caught.value.code


def on(path):
    """A call of each operation that takes `path`."""
    plain = ["read_bytes", "read_lines", "stat", "list", "make_directory", "remove"]
    return {
        **{name: {"path": path} for name in plain},
        "search": {"path": path, "text": "o"},
        "write_bytes": {"path": path, "content": b"x"},
        "edit": {"path": path, "old_string": "o", "new_string": "x"},
        "copy": {"source": path, "destination": "copied"},
        "move": {"source": path, "destination": "moved"},
        "run": {"command": "true", "cwd": path},
    }


@pytest.mark.parametrize("operation", get_args(RawOperation))
def test_no_operation_leaves_the_jail_or_is_open_to_a_model(tools, root, operation):
    (root / "up").symlink_to(root.parent)
    for path in ["../decoy", str(root.parent / "decoy"), "up/decoy"]:
        assert code(tools, operation, **on(path)[operation]) == "path_denied"
    assert (root.parent / "decoy").read_text() == "outside\n"
    reply = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": operation, "input": {}}]}
    assert "error[unknown_tool]" in json.dumps(tools.answer("anthropic", reply))


def test_denied_files_and_keys_are_not_handed_out(root):
    (root / "conf").mkdir()
    (root / "conf/.env").write_text("o=1")
    (root / "notes").write_text("the key is tvly-0123456789abcdef\n")
    with Toolbox(root, **CONFINED, tavily_api_key="tvly-0123456789abcdef") as tools:
        for operation in ["read_bytes", "read_lines", "write_bytes", "edit", "copy", "move"]:
            assert code(tools, operation, **on("conf/.env")[operation]) == "path_denied", operation
        assert code(tools, "copy", source="conf", destination="copied") == "path_denied"
        assert not (root / "copied").exists()
        assert tools.raw("stat", path="conf/.env").data["kind"] == "file"
        assert code(tools, "read_bytes", path="notes") == "path_denied"
        for shown in [tools.raw("run", command="cat notes"), tools.raw("read_lines", path="notes")]:
            assert "the key is" in str(shown.data) and "0123456789" not in str(shown.data)


def test_an_operation_counts_as_its_tool(root, tmp_path):
    with Toolbox(root) as tools:
        assert code(tools, "write_bytes", path="a", content=b"") == "exec_disabled"
        assert code(tools, "shell", command="true") == "unknown_tool"
    with Toolbox(root, enable_exec_tools=True) as tools:
        assert code(tools, "run", command="true") == "command_denied"
    rules = {"tools": ["glob"], "disabled_tools": ["delete_file"], "ask": ["move_file"], "blocked_commands": ["rm"]}
    with Toolbox(root, **CONFINED, **rules, audit_log=tmp_path / "audit") as tools:
        tools.raw("write_bytes", path="a", content=b"")
        assert code(tools, "remove", path="a") == "tool_disabled"
        assert code(tools, "move", source="a", destination="b") == "refused"
        assert code(tools, "run", argv=["rm", "a"], env={"A": "1"}) == "command_denied"
    logged = [json.loads(line) for line in (tmp_path / "audit").read_text().splitlines()]
    assert [(line["tool"], line["caller"]) for line in logged[:2]] == [
        ("write_file", "python"),
        ("delete_file", "python"),
    ]


def test_bytes_pass_whole_past_the_limits_of_data_and_of_mcp(tools, root):
    content = os.urandom(17 << 20)
    change = tools.raw("write_bytes", path="app.py", content=content).change
    assert tools.raw("read_bytes", path="app.py").media[0].data == content
    assert tools.raw("write_bytes", path="app.py", content=content).change is None
    tools.undo(id=change)
    assert (root / "app.py").read_text() == "retries = 3  # TODO\n"
    assert code(tools, "write_bytes", path="a", content="not base64!") == "bad_arguments"


def test_a_look_alike_does_not_stand_for_a_missing_name(tools, root):
    (root / "it\u2019s").write_text("x")
    assert tools.raw("stat", path="it's").data["kind"] is None
    assert code(tools, "read_bytes", path="it's") == "not_found"


def test_a_copy_keeps_modes_and_links_and_is_one_change(root):
    (root / "src/node_modules/empty").mkdir(parents=True)
    (root / "src/run").write_text("#!/bin/sh\n")
    (root / "src/run").chmod(0o755)
    (root / "src/link").symlink_to("run")
    with Toolbox(root, **CONFINED, max_file_bytes=15) as tools:
        change = tools.raw("copy", source="src", destination="new/src").change
        assert os.access(root / "new/src/run", os.X_OK) and os.readlink(root / "new/src/link") == "run"
        assert (root / "new/src/node_modules/empty").is_dir()
        assert code(tools, "copy", source="src", destination="new") == "already_exists"
        assert code(tools, "copy", source="src", destination="src/inner") == "bad_arguments"
        assert code(tools, "copy", source="new", destination="../out") == "path_denied"
        (root / "src/more").write_text("0123456789")
        assert code(tools, "copy", source="src", destination="big") == "too_large"
        tools.undo(id=change)
    assert not (root / "new").exists()


def test_a_command_gives_its_streams_as_printed(tools):
    odd = "\x1b[1m'$(x)' \"\r\n"
    run = tools.raw(
        "run", argv=["sh", "-c", 'printf %s "$1$A"; printf "$B"e >&2; exit 3', "sh", odd], env={"A": odd, "B": ""}
    )
    assert run.data == {"exit_code": 3, "timed_out": None, "stdout": odd * 2, "stderr": "e"}
    late = tools.raw("run", command="echo so far; sleep 600", timeout=2).data
    assert (late["timed_out"], late["stdout"]) == (2, "so far\n")
    long = tools.raw("run", command="head -c 5000000 /dev/zero | tr '\\0' x")
    assert long.truncated and "[truncated:" in long.data["stdout"]
    assert code(tools, "run", command="true", env={"A;B": ""}) == code(tools, "run") == "bad_arguments"


@pytest.mark.parametrize("settings", [{"shell": "host"}, {}, {"sandbox_runtime": "landlock"}])
def test_what_a_command_leaves_running_lasts_until_the_toolbox_closes(root, settings):
    if "sandbox_runtime" in settings and sys.platform != "linux":
        pytest.skip("only Linux has Landlock")
    sleep = f"sleep 600.{random.getrandbits(60)}"

    def running():
        return subprocess.check_output(["ps", "-A", "-o", "args="], text=True).splitlines().count(sleep)

    with Toolbox(root, **{**CONFINED, **settings}, max_processes=1) as tools:
        assert tools.raw("run", command="true").text == "exit code 0"
        left = tools.raw(
            "run", command=f"(until [ -e go ]; do sleep 0.05; done; echo later; {sleep}) & echo now; exit 3"
        )
        assert (left.exit_code, left.data["stdout"]) == (3, "now\n") and "goes on as proc_1" in left.text
        (root / "go").touch()
        assert "later" in tools.process_output(id="proc_1", until="later", wait=30).text
        until(lambda: running() == 1)
        assert "were ended: `max_processes` is 1" in tools.raw("run", command=f"{sleep} &").text
        assert running() == 1
    assert running() == 0
