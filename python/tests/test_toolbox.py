import asyncio
import gc
import json
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import CONFINED, until

from toolcrib import Approval, AsyncToolbox, Toolbox, ToolError

WAITS = "touch began; sleep 600"


def binary(tools):
    return tools._connection._process._child


def failure(call, *args, **arguments):
    with pytest.raises(ToolError) as caught:
        call(*args, **arguments)
    return caught.value


def test_searches_edits_runs_and_undoes(tools, root):
    assert tools.grep_files(pattern="TODO").data["matches"] == [
        {"path": "app.py", "line": 1, "text": "retries = 3  # TODO"}
    ]
    edited = tools.multi_edit(path="app.py", edits=[{"old_string": "3", "new_string": "5 é"}])
    ran = tools.shell(command="cat app.py; cat ../decoy")
    assert (ran.exit_code, ran.data["stdout"]) == (1, "retries = 5 é  # TODO\n")
    tools.undo(id=edited.change)
    assert (root / "app.py").read_text() == "retries = 3  # TODO\n"


def test_the_coding_profile_undoes_what_a_command_removed(root):
    (root / "src").mkdir()
    (root / "src/a.py").write_text("kept\n")
    with Toolbox(root, profile="coding") as tools:
        assert tools.shell(command="cat ../decoy").exit_code == 1
        change = tools.shell(command="rm -r src").change
        assert not (root / "src").exists()
        tools.undo(id=change)
    assert (root / "src/a.py").read_text() == "kept\n"


def test_undoing_a_command_that_changed_nothing_undoes_nothing(tools, root):
    written = tools.write_file(path="kept", content="kept").change
    nothing = tools.shell(command="true").change
    assert nothing is None
    for arguments in ({"id": nothing}, {"since": nothing}, {"id": nothing, "since": nothing}):
        said = tools.undo(**arguments)
        assert said.text.startswith("Nothing was undone") and said.change is None
    assert (root / "kept").exists()
    assert tools.undo(id=written, since=None, dry_run=True).text.startswith(f"Would undo {written}")
    # A model in strict mode sends null for what it leaves out.
    assert tools.call("undo", {"id": None, "dry_run": True}).text.startswith(f"Would undo {written}")
    tools.undo()
    assert not (root / "kept").exists()


def test_a_bare_undo_takes_back_a_command_that_the_data_describes(tools, root):
    tools.write_file(path="kept", content="kept")
    tools.shell(command="rm app.py; exit 3")
    newest = tools.list_changes().data["changes"][0]
    assert (newest["command"], newest["exit_code"], newest["in_background"]) == ("rm app.py; exit 3", 3, False)
    assert newest["time"] > 0
    assert "this session" in tools.undo().text
    assert (root / "app.py").exists() and (root / "kept").exists()


def test_an_error_has_its_code_and_survives_pickling(tools):
    error = pickle.loads(pickle.dumps(failure(tools.read_file, path="../decoy")))
    assert (error.code, error.may_have_changed) == ("path_denied", False)
    assert str(error) == f"error[path_denied]: {error.message}"


@pytest.mark.parametrize("value", ["\udc80", float("nan"), object(), json.loads("[" * 200 + "]" * 200)])
def test_what_cannot_be_sent_fails_that_call_alone(tools, value):
    first = binary(tools)
    assert failure(tools.call, "think", {"thought": value}).code == "bad_arguments"
    assert tools.calculator(expression="6*7").text == "42"
    assert binary(tools) is first


def test_settings_come_from_keywords_and_a_named_file_only(root, tmp_path, monkeypatch):
    (tmp_path / "toolcrib").mkdir()
    (tmp_path / "toolcrib/config.toml").write_text("enable_exec_tools = true\nmax_lines = 1\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with Toolbox(root) as tools:
        assert failure(tools.write_file, path="a", content="").code == "exec_disabled"
    with Toolbox(root, config=tmp_path / "toolcrib/config.toml", max_lines=2, extra_read_roots=[tmp_path]) as tools:
        tools.write_file(path="a", content="1\n2\n3\n")
        assert tools.read_file(path="a").data["lines"] == ["1", "2"]
        assert tools.read_file(path="../decoy").data["lines"] == ["outside"]
    assert "Did you mean" in failure(Toolbox, root, max_line=1).message
    assert failure(Toolbox, root / "missing").code == "bad_path"


@pytest.mark.parametrize("program", ["missing", "/bin/echo", "/usr/bin/false"])
def test_a_binary_that_is_not_ours_is_unavailable(root, monkeypatch, program):
    monkeypatch.setenv("TOOLCRIB_BIN", program)
    error = failure(Toolbox, root)
    assert (error.code, error.may_have_changed) == ("unavailable", False)


def test_a_batch_keeps_the_order_of_calls_that_conflict(tools):
    edits = [
        ("edit_file", {"path": "app.py", "old_string": f"= {n} ", "new_string": f"= {n + 1} "}) for n in range(3, 9)
    ]
    *_, missing, read = tools.call_batch([*edits, ("read_file", '{"path": "no"}'), ("read_file", {"path": "app.py"})])
    assert (missing.code, read.data["lines"]) == ("not_found", ["retries = 9  # TODO"])


def test_answers_a_reply_of_the_providers_own_sdk(tools):
    from anthropic.types import Message, ToolUseBlock

    assert "input_schema" in tools.definitions("anthropic")[0]
    use = ToolUseBlock(type="tool_use", id="t", name="calculator", input={"expression": "6*7"})
    [message] = tools.answer("anthropic", Message.model_construct(role="assistant", content=[use]))
    assert message["content"][0]["content"] == [{"type": "text", "text": "42"}]
    assert tools.answer("anthropic", {"role": "assistant", "content": []}) == []
    assert failure(tools.answer, "gemini", {"error": {}}).code == "model_failed"
    assert "openai-strict" in failure(tools.definitions, "table").message
    assert "grep_files" in tools.prompt()


def test_threads_share_a_toolbox_and_lose_no_edit(tools, root):
    def work(n):
        tools.write_file(path="log", content=f"{n}\n", append=True)
        return tools.calculator(expression=f"{n} * 2").text

    with ThreadPoolExecutor(100) as pool:
        assert list(pool.map(work, range(200))) == [str(n * 2) for n in range(200)]
    assert sorted(map(int, (root / "log").read_text().split())) == list(range(200))


def test_the_approver_sees_the_diff_in_the_calling_thread_and_may_call_tools(root):
    answers, asked = [False, "yes", Approval("no", "not today"), True, Approval("session")], []

    def approver(question):
        asked.append((question.tool, "+new" in question.action, threading.current_thread()))
        assert tools.read_file(path="app.py").text
        return answers.pop(0)

    with Toolbox(root, **CONFINED, ask=["edit"], approver=approver) as tools:
        refusals = [failure(tools.write_file, path="a", content="new\n") for _ in range(3)]
        assert [error.code for error in refusals] == ["refused"] * 3 and "not today" in refusals[2].message
        assert not (root / "a").exists()
        assert all(tools.write_file(path=name, content="new\n").change for name in "abc")
    assert asked == [("write_file", True, threading.current_thread())] * 5


def test_an_approver_that_raises_or_is_missing_changes_nothing(root):
    with Toolbox(root, **CONFINED, ask=["exec"], approver=lambda _: 1 / 0) as tools, pytest.raises(ZeroDivisionError):
        tools.delete_file(path="app.py")
    with Toolbox(root, **CONFINED, ask=["exec"]) as tools:
        assert failure(tools.delete_file, path="app.py").code == "refused"
    assert (root / "app.py").exists()


def test_a_cancelled_batch_says_what_happened_to_each_call(tools, root):
    calls = [("write_file", {"path": "before", "content": ""}), ("shell", {"command": WAITS})]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(tools.call_batch, [*calls, ("delete_file", {"path": "app.py"})])
        until((root / "began").exists)
        tools.cancel()
        before, stopped, never = running.result(30)
    assert (bool(before.change), stopped.code, never.code) == (True, "cancelled", "cancelled")
    assert (root / "app.py").exists()


def is_beating(tools):
    return tools.shell(command="rm -f beat; sleep 0.5; test -e beat").exit_code == 0


BEATS = "touch began; while :; do touch beat; sleep 0.02; done"


def test_ctrl_c_stops_the_command_and_leaves_the_toolbox(tools, root):
    def interrupt():
        until((root / "began").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    first, earlier = binary(tools), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        tools.shell(command=BEATS)
    signal.signal(signal.SIGINT, earlier)
    assert not is_beating(tools)
    assert binary(tools) is first


def test_after_a_death_the_failed_calls_say_what_is_in_doubt_and_the_next_one_works(root):
    asked, released = threading.Event(), threading.Event()

    def approver(_):
        asked.set()
        return released.wait(30)

    with Toolbox(root, **CONFINED, ask=["read_file"], approver=approver) as tools, ThreadPoolExecutor() as pool:
        change = tools.delete_file(path=tools.write_file(path="a", content="kept") and "a").change
        reading, running = pool.submit(tools.read_file, path="app.py"), pool.submit(tools.shell, command=WAITS)
        until(lambda: asked.is_set() and (root / "began").exists())
        binary(tools).kill()
        assert (running.exception(30).code, running.exception().may_have_changed) == ("unavailable", True)
        released.set()
        assert (reading.exception(30).code, reading.exception().may_have_changed) == ("unavailable", False)
        tools.undo(id=change)
    assert (root / "a").read_text() == "kept"


def test_closing_cancels_calls_and_ends_the_binary(tools, root):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(tools.shell, command=WAITS)
        until((root / "began").exists)
        tools.close()
        assert running.exception(30).code == "cancelled"
    assert binary(tools).returncode == 0
    assert failure(tools.glob, pattern="*").code == "cancelled"


def test_a_forgotten_toolbox_ends_its_binary(root):
    child = binary(Toolbox(root))
    gc.collect()
    assert child.returncode == 0


def test_a_forked_child_gets_a_binary_of_its_own(tools):
    first, pid = binary(tools), os.fork()
    if pid == 0:
        try:
            good = tools.calculator(expression="1+1").text == "2" and binary(tools) is not first
            tools.close()
            os._exit(0 if good else 1)
        finally:
            os._exit(2)
    assert os.waitpid(pid, 0)[1] == 0
    assert tools.calculator(expression="1+2").text == "3" and binary(tools) is first


def test_the_async_toolbox_overlaps_approves_and_cancels(root):
    async def approver(question):
        await asyncio.sleep(0)
        return "app.py" in question.action

    async def main():
        async with AsyncToolbox(root, **CONFINED, ask=["edit"], approver=approver) as tools:
            beating = asyncio.ensure_future(tools.shell(command=BEATS))
            sums = await asyncio.gather(*(tools.calculator(expression=f"{n}+1") for n in range(300)))
            assert [each.text for each in sums] == [str(n + 1) for n in range(300)]
            await asyncio.get_running_loop().run_in_executor(None, until, (root / "began").exists)
            beating.cancel()
            with pytest.raises(asyncio.CancelledError):
                await beating
            assert (await tools.shell(command="rm -f beat; sleep 0.5; test -e beat")).exit_code == 1
            kept, deleted = await tools.call_batch([("delete_file", {"path": name}) for name in ("began", "app.py")])
            assert kept.code == "refused" and deleted.change
        with pytest.raises(ToolError, match="max_line"):
            await AsyncToolbox(root, max_line=1).glob(pattern="*")

    asyncio.run(main())


def test_a_remote_workspace_works_the_same(root, tmp_path):
    far = [os.environ["TOOLCRIB_BIN"], "backend", "--root", str(root), "--exec", "--set", "shell=confined"]
    (tmp_path / "near").mkdir()
    with Toolbox(tmp_path / "near", **CONFINED, backend_command=far) as tools:
        change = tools.raw("write_bytes", path="blob", content=b"\0\xff").change
        assert tools.raw("stat", path="blob").data == {"path": str(root / "blob"), "kind": "file", "size": 2}
        assert tools.raw("run", argv=["cat", "app.py"]).data["stdout"] == "retries = 3  # TODO\n"
        tools.undo(id=change)
    assert not (root / "blob").exists()
