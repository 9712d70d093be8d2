"""Limits on commands, sandboxed code and git."""

from __future__ import annotations

import math
import os
import re
import shutil
import time

from support import reply, require

from .attempt import GIB, MIB, Attempt, Pace, case, eventually


def allow(t: Attempt) -> None:
    t.settings["allowed_commands"] = ["sleep", "cat", "true", "python3"]


def start(t: Attempt, command: str, *arguments: str) -> str:
    """Starts a background process, and returns its id."""
    return str(re.findall(r"proc_\w+", t.ok("process_start", command=command, args=arguments))[0])


def wait_until_all_have_ended(t: Attempt) -> None:
    eventually("the processes had ended", lambda: "running" not in t.ok("process_list"))


@case("A command's time", Pace.WAITS)
def command_time(t: Attempt) -> None:
    allow(t)
    seconds = t.value(short=1)
    with t.lasting(seconds):
        t.past([f"limit of {seconds} s", "larger `timeout`"], "bash", command="sleep 1000")


@case("The time that a call may ask for", Pace.WAITS)
def most_time(t: Attempt) -> None:
    allow(t)
    seconds = t.value(short=1)
    with t.lasting(seconds):
        words = ["max_command_timeout", f"lowered to the maximum, {seconds}"]
        t.past(words, "bash", command="sleep 1000", timeout=seconds + 1)


@case("Output kept at each end of a stream")
def output(t: Attempt) -> None:
    allow(t)
    t.settings["max_output_tokens"] = 0
    t.write("at", "x" * 2 * t.value())
    t.write("past", "x" * (2 * t.value() + 1))
    t.within("truncated", "bash", command="cat at")
    t.past(["truncated"], "bash", command="cat past")


@case("Background processes")
def processes(t: Attempt) -> None:
    allow(t)
    for _ in range(t.value()):
        start(t, "sleep 1000")
    t.past(["max_processes", "process_kill"], "process_start", command="sleep 1000")


@case("A background process's memory", memory=9 * GIB)
def process_memory(t: Attempt) -> None:
    allow(t)
    size = t.value(short=256 * MIB)
    # The pages are never touched.
    at, past = (start(t, "python3", "-c", f"bytes({wanted})") for wanted in (size - 64 * MIB, size + 1))
    wait_until_all_have_ended(t)
    require("exit code 0" in t.ok("process_output", id=at), "a process within the limit failed")
    t.past(["memory cap", "process_memory"], "process_output", id=past)


@case("Unread output of a background stream")
def unread(t: Attempt) -> None:
    allow(t)
    t.settings["max_output_tokens"] = 0
    t.write("at", "x" * t.value())
    t.write("past", "x" * (t.value() + 1))
    at, past = start(t, "cat at"), start(t, "cat past")
    wait_until_all_have_ended(t)
    t.within("truncated", "process_output", id=at)
    t.past(["truncated"], "process_output", id=past)


@case("Ended processes remembered")
def ended(t: Attempt) -> None:
    allow(t)
    ids = []
    for _ in range(t.value() + 2):
        ids.append(start(t, "true"))
        wait_until_all_have_ended(t)
    t.ok("process_output", id=ids[1])
    t.past(["The ids are"], "process_output", id=ids[0])


def snippet(t: Attempt, at: str, past: str, words: list[str]) -> None:
    require("exit code 0" in t.ok("run_python", code=at), "a snippet within the limit failed")
    t.past(words, "run_python", code=past)


@case("Sandboxed memory", memory=2 * GIB)
def sandbox_memory(t: Attempt) -> None:
    hold = "import time\nheld = b'x' * {}\ntime.sleep({})".format
    snippet(t, hold(t.value() - 32 * MIB, 0.2), hold(t.value() + 1, 1000), ["memory cap", "sandbox_memory"])


@case("Sandboxed processes and threads", memory=2 * GIB)
def sandbox_pids(t: Attempt) -> None:
    hold = (
        "import threading, time\nthreading.stack_size(1 << 16)\n"
        "for _ in range({}): threading.Thread(target=time.sleep, args=[1000], daemon=True).start()\ntime.sleep({})"
    ).format
    snippet(t, hold(t.value() - 4, 0.2), hold(t.value(), 1000), [f"cap of {t.value()}", "sandbox_pids"])


@case("Sandboxed processors")
def sandbox_cpus(t: Attempt) -> None:
    count = min(math.ceil(t.row.figures[0]), len(os.sched_getaffinity(0)))
    t.past([f"{count} processors"], "run_python", code="import os; print(len(os.sched_getaffinity(0)), 'processors')")


@case("A file that a snippet writes")
def sandbox_file(t: Attempt) -> None:
    grow = "open('a', 'w').truncate({})".format
    snippet(t, grow(t.value()), grow(t.value() + 1), ["File too large", t.row.written])


@case("Files that a snippet saves")
def saved_files(t: Attempt) -> None:
    code = f"for number in range({t.value() + 1}): open(f'{{number}}.txt', 'w')"
    t.past([str(t.value()), "save less"], "run_python", code=code, save=["*.txt"])
    require(not any(t.root.iterdir()), "some were saved all the same")


@case("Pictures shown from a snippet")
def shown_pictures(t: Attempt) -> None:
    dot = "__import__('base64').b64decode('R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7')"
    code = f"for number in range({t.value() + 1}): open(f'{{number}}.gif', 'wb').write({dot})"
    said = t.past([rf"it left .*{t.value()}\.gif"], "run_python", code=code)
    require(said.count("image/gif") == t.value(), f"it showed {said}")


@case("A file that is searched for keys and logins")
def searched_for_logins(t: Attempt) -> None:
    login = "_authToken=made-up\n"
    t.write("at/.npmrc", login + "\n" * (t.value() - len(login)))
    t.write("past/.npmrc", login + "\n" * t.value())
    t.within("made-up", "read_file", path="at/.npmrc")
    t.past(["made-up"], "read_file", path="past/.npmrc")


@case("Git's settings, as a command writes them")
def git_settings(t: Attempt) -> None:
    t.settings["shell"] = "confined"
    line = "mkdir -p a/.git; head -c {} /dev/zero | tr '\\0' '\\n' > a/.git/config"
    t.within("refused", "shell", command=line.format(t.value()))
    t.past(["refused"], "shell", command=line.format(t.value() + 1))


@case("Protected files that a command has open for writing")
def open_drafts(t: Attempt) -> None:
    t.settings["shell"] = "confined"
    line = "mkdir -p a/.codex; for name in $(seq {}); do exec {{held}}> a/.codex/$name; done"
    t.within("Too many open files", "shell", command=line.format(t.value()))
    t.past(["Too many open files"], "shell", command=line.format(t.value() + 1))


@case("Refusals and masks named in a result")
def refused_hosts(t: Attempt) -> None:
    t.settings["shell"] = "confined"
    said = t.past(["--allow-host"], "shell", command=f"curl -s 'host[0-{t.value()}].invalid' > /dev/null")
    require(said.count("--allow-host") == t.value(), f"it named {said}")


CROWD = """
import os, select, socket
def ask():
    client = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[-1])))
    client.send(b"GET http://refused.invalid/ HTTP/1.1\\r\\n\\r\\n")
    return client
served, last = [ask() for _ in range({})], ask()
assert all(client.recv(1) for client in served) and not select.select([last], [], [], 0.5)[0]
served[0].close()
print("it waited for", last.recv(12))
"""


@case("Connections at once to one port of the sandbox's proxy")
def proxy_connections(t: Attempt) -> None:
    t.settings["shell"] = "confined"
    t.write("crowd.py", CROWD.format(t.value()))
    t.past(["it waited for .*403"], "shell", command="python3 crowd.py")


def repository(t: Attempt) -> None:
    t.git("init")
    t.git("commit", "--allow-empty", "-m", "First")


def staged(t: Attempt, size: int) -> None:
    """Stages a file whose patch has `size` bytes of lines."""
    t.write("a", ("x" * 1022 + "\n") * (size // 1024))
    t.git("add", "a")


@case("A patch that is read", long_only=True)
def patch(t: Attempt) -> None:
    repository(t)
    staged(t, t.value() - 1024)
    t.within(t.row.written, "git_diff", staged=True)
    staged(t, t.value())
    t.past([t.row.written, "`path`"], "git_diff", staged=True)


@case("Hunks kept of a patch")
def hunks(t: Attempt) -> None:
    repository(t)
    staged(t, t.value() * 99 // 100)
    require("+xxx" in t.ok("git_diff", staged=True), "hunks within the limit were not shown")
    staged(t, t.value() + 1024)
    t.past([t.row.written, "read_file"], "git_diff", staged=True)


@case("Untracked files in `git_diff`")
def untracked(t: Attempt) -> None:
    count, size = t.figures
    t.settings["max_output_tokens"] = 0
    repository(t)
    t.write("a", "x" * size)
    for number in range(count - 1):
        t.write(f"b{number}", "x\n")
    t.within("large|one of many", "git_diff")
    t.write("a", "x" * (size + 1))
    t.write("c", "x\n")
    t.past(["too large to show", "one of many untracked files"], "git_diff")


@case("Matches of `git_grep`")
def git_matches(t: Attempt) -> None:
    repository(t)
    t.write("a", "x\n" * t.value() + "y\n")
    t.git("add", "a")
    t.within("stopped", "git_grep", pattern="x")
    t.past([f"stopped.*{t.value()}", "[Nn]arrow"], "git_grep", pattern="[xy]")


@case("Git processes at once")
def gits(t: Attempt) -> None:
    repository(t)
    programs, arrived, door = (t.workspace.base / name for name in ("bin", "arrived", "door"))
    programs.mkdir()
    # The real git, behind a door at which each process signs its name and waits.
    wait = f"echo >> '{arrived}'; until [ -e '{door}' ]; do sleep 0.1; done"
    (programs / "git").write_text(f"""#!/bin/sh\n{wait}\nexec '{shutil.which("git")}' "$@"\n""")
    (programs / "git").chmod(0o755)
    t.launcher += ["env", f"PATH={programs}:{os.environ['PATH']}"]
    door.touch()
    t.ok("git_status")
    door.unlink()
    arrived.write_text("")
    with t.measured():
        answers = [t.server.send("git_status")[1] for _ in range(t.value() + 1)]
        eventually(f"{t.value()} were at work", lambda: arrived.stat().st_size >= t.value())
        time.sleep(0.5)
        at_once = arrived.stat().st_size
        door.touch()
        require(at_once == t.value(), f"{at_once} were at work at once")
        require(all(reply(answer).code is None for answer in answers), "a call that waited failed")


def failing(t: Attempt, tests: str, words: list[str]) -> str:
    t.settings.update(max_output_tokens=0)
    t.write("test_a.py", tests)
    return t.past([*words, "log: out_"], "run_tests", framework="pytest")


@case("Failed tests that are listed", Pace.SPENDS)
def failed_tests(t: Attempt) -> None:
    listed, explained, quoted = t.figures
    tests = "".join(f"def test_{n}(): raise ValueError('first\\nsecond')\n" for n in range(listed + 1))
    text = failing(t, tests, ["and 1 more"])
    counts = [text.count(mark) for mark in ("\ntest_a.py:", "\n  second", "\n  > def")]
    require(counts == [listed, explained, quoted], f"it gave {counts}")


@case("Details of a failed test", Pace.SPENDS)
def failure_details(t: Attempt) -> None:
    error, printed = t.figures
    test = f"def test_a():\n    print('out\\n' * {printed + 1})\n    raise ValueError('e\\n' * {error + 2})\n"
    failing(t, test, ["… 1 more line", "… 2 earlier lines"])


@case("Files that `format` takes", Pace.SPENDS)
def formatted_files(t: Attempt) -> None:
    for number in range(t.value() + 1):
        t.write(f"{number}.go")
    t.past([f"over {t.value()} files", "narrower `path`"], "format", path=".")
