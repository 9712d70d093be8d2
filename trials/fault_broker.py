"""Faults in what undoes a confined command: the broker that saves each file, and the server that records them."""

from __future__ import annotations

import contextlib
import os
import re
import select
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import fault_means as means
from fault_commands import (
    BROKER,
    any_command,
    episodes,
    files,
    journal,
    newest,
    project,
    require_files,
    require_refused_or_recorded,
    require_undone,
)
from support import PATIENCE, Fault, Server, ServerEnded, Workspace, reply, require

# Holds a command halfway, so that a tripwire can be laid in a capture that is under way.
PAUSE = "touch paused; until [ -e go ]; do sleep 0.01; done"


@contextlib.contextmanager
def varied_project(random: Random, small: str) -> Iterator[Workspace]:
    """On a disk that it shares with the state, a removed file is saved by a link. Otherwise it is copied."""
    with project(random, small) as workspace:
        for name in ("tree/a", "tree/deep/b", "ignored/data"):
            (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace.root / name).write_bytes(random.randbytes(100_000))
        (workspace.root / ".ignore").write_text("ignored/\n")
        (workspace.root / "tree/link").symlink_to("a")
        yield workspace


def harms(random: Random, count: int) -> str:
    """One of each kind of call that the broker stops, in any order."""
    one, two, three, four, five, six = (f"f{number}" for number in random.sample(range(8), 6))
    choices = [
        f"rm {one}",
        f"mv {two} {three}",
        f"echo more >> {four}",
        f"echo new > {five}",
        f"chmod 600 {six}",
        f"truncate -s 3 {six}",
        f"printf x | dd of={one} conv=notrunc status=none",
        f"mv ignored/data {two}",
        "rm -r ignored",
        "mv tree moved",
        "rm -r tree moved",
        "mkdir -p made/inner",
    ]
    return "; ".join(random.sample(choices, count))


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        require(time.monotonic() < deadline, f"it never came about that {what}")
        time.sleep(0.005)


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    # A process may end at any point of this.
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            children += map(int, (task / "children").read_text().split())
    return [each for child in children for each in [child, *descendants(child)]]


def open_capture(server: Server) -> tuple[int, Path]:
    """The supervisor of the server's running command, and the directory in which it saves files."""
    for pid in descendants(server.process.pid):
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                target = descriptor.readlink()
                if target.match("captures/*/*/log"):
                    return pid, target.parent
    raise Fault("no process holds a capture's log: is the broker in use?")


@contextlib.contextmanager
def outlasting(pid: int) -> Iterator[None]:
    """On leaving, waits for a process to end."""
    handle = os.pidfd_open(pid)
    try:
        yield
        require(select.select([handle], [], [], PATIENCE)[0], "a supervisor outlived its server")
    finally:
        os.close(handle)


def kill_once(random: Random, workspace: Workspace, server: Server, victim: str, when: str) -> bool:
    """Runs a harmful command, and returns whether `victim` was killed in it. The file `go` is the person's."""
    last_harm = "echo last > f0; rm -f f1"
    answer = server.send("shell", command=f"{harms(random, 2)}; {PAUSE}; {harms(random, 4)}; {last_harm}; exit 7")[1]
    eventually("the command pauses", lambda: (workspace.root / "paused").exists() or answer.done())
    require(not answer.done(), f"the command ended early: {answer.done() and reply(answer)}")

    supervisor, part = open_capture(server)
    place, events = {
        "as a file is saved": (part, means.CREATE),
        "as a copy or the log is written": (part, means.MODIFY),
        "as a call is logged": (part / "log", means.MODIFY),
        "as a call goes on": (workspace.root, means.DELETE | means.MOVED_TO | means.MODIFY),
        "as the record is begun": (journal(workspace), means.CREATE),
        "as the record is published": (journal(workspace), means.MOVED_TO),
        "as the capture is removed": (part, means.DELETE),
    }[when]
    with (
        outlasting(supervisor),
        means.tripwire(supervisor if victim == "supervisor" else server.process.pid, place, events),
    ):
        (workspace.root / "go").touch()
        try:
            got = reply(answer)
            server.request("ping", {})[1].result(PATIENCE)
        except ServerEnded:
            require(victim == "server", "the server ended with its supervisor")
            return True
    return not got.text.startswith("exit code 7")


def killed_brokers(random: Random, figures: Counter[str], rounds: int) -> None:
    saving = ["as a file is saved", "as a copy or the log is written", "as a call is logged", "as a call goes on"]
    recording = ["as the record is begun", "as the record is published", "as the capture is removed"]
    kills = [("supervisor", when) for when in saving] + [("server", when) for when in saving + recording]
    for number, indexes in enumerate(episodes(rounds)):
        with varied_project(random, ["state", "."][number % 2]) as workspace, contextlib.ExitStack() as servers:
            server = servers.enter_context(workspace.serve(*BROKER, stderr=subprocess.DEVNULL))
            for index in indexes:
                victim, when = kills[index % len(kills)]
                before, after = files(workspace), newest(server)
                figures[f"kills of the {victim} {when}"] += kill_once(random, workspace, server, victim, when)

                if victim == "server":
                    server = servers.enter_context(workspace.serve(*BROKER, stderr=subprocess.DEVNULL))
                before["go"] = files(workspace)["go"]
                require_undone(workspace, server, after, before, f"a kill of the {victim} {when}")
                require(not any(journal(workspace).glob("captures/*")), f"a kill {when} left its capture behind")
                (workspace.root / "go").unlink()
    require(sum(figures.values()) > rounds // 2, f"too few kills land: {figures}")


def full_captures(random: Random, figures: Counter[str], rounds: int) -> None:
    """The state's disk is full from before the command. Half of the undos come while it still is."""
    for indexes in episodes(rounds):
        with (
            varied_project(random, "state") as workspace,
            workspace.serve(*BROKER, stderr=subprocess.DEVNULL) as server,
        ):
            server.ok("shell", command="touch first")
            for index in indexes:
                before, after, command = files(workspace), newest(server), f"{harms(random, 4)}; echo last > f0"
                with contextlib.ExitStack() as full:
                    full.enter_context(means.blocks_taken(workspace.state, int(random.random() ** 3 * 200)))
                    got = server.call("shell", command=command)
                    figures[require_refused_or_recorded(workspace, got, before)] += 1
                    if index % 2:
                        full.close()
                    figures["undos on the full disk"] += index % 2 == 0 and files(workspace) != before
                    require_undone(workspace, server, after, before, f"{command!r}, which said {got.text!r},")


def filled_by_the_command(random: Random, figures: Counter[str], rounds: int) -> None:
    """The command fills the disk that holds both the project and the state, and a person takes it back."""
    for _ in range(rounds):
        with varied_project(random, ".") as workspace:
            before, command = files(workspace), f"{harms(random, 3)}; rm f7; cat /dev/zero > fill"
            with workspace.serve(*BROKER, stderr=subprocess.DEVNULL) as server:
                said = server.ok("shell", command=command)
                require("No space" in said, f"the disk did not fill: {said!r}")
            undone = workspace.run("undo")
            require(undone.returncode == 0, f"after {command!r}, which said {said!r}, undo said {undone.stderr!r}")
            require_files(workspace, before, f"after {command!r} was undone")
            figures["full disks freed by undo"] += 1


def two_brokers(random: Random, figures: Counter[str], rounds: int) -> None:
    """Two servers run commands at once, each on files of its own. A bare undo in each takes back just its own."""
    with project(random) as workspace, workspace.serve(*BROKER) as one, workspace.serve(*BROKER) as other:
        servers = {"f": one, "g": other}
        for _ in range(rounds):
            before = files(workspace)
            lines = {prefix: any_command(random, prefix).replace("400000", "40000") for prefix in servers}
            answers = [server.send("shell", command=lines[prefix])[1] for prefix, server in servers.items()]
            for answer in answers:
                require(re.search(r"undo id=chg_\d+", reply(answer).text), f"one of two servers said {reply(answer)}")

            for prefix in random.sample(list(servers), 2):
                others = {name: entry for name, entry in files(workspace).items() if not name.startswith(prefix)}
                own = {name: entry for name, entry in before.items() if name.startswith(prefix)}
                servers[prefix].ok("undo")
                require_files(workspace, {**others, **own}, f"after one of {lines} was undone")
            figures["pairs of commands at once, each undone exactly by its own server"] += 1
