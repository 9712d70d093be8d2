"""What the undo of commands costs, beside a shadow git repository. The argument is a large tree to read."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import BINARY, Client, interleave, report, toolcrib

SHELL = ("--exec", "--set=shell=host")
ROUNDS = 15
CHANGED_FILES = 3000


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def disk_mib(directory: Path) -> float:
    return int(subprocess.check_output(["du", "-sk", directory]).split()[0]) / 1024


def snapshots(tree: Path, scratch: Path) -> None:
    shadow, state = scratch / "shadow", scratch / "state"
    env = {**os.environ, "XDG_STATE_HOME": str(state), "XDG_CONFIG_HOME": str(state)}
    run = partial(subprocess.run, cwd=tree, env=env, check=True, stdout=subprocess.DEVNULL)
    run(["git", "init", "-q", "--bare", shadow])

    def snapshot() -> None:
        for words in (["add", "-A"], ["write-tree"]):
            run(["git", "--git-dir", shadow, "--work-tree", tree, "-c", "core.bare=false", *words])

    def command(server: Client) -> None:
        said = server.call("shell", command="true")
        assert said == "exit code 0", said

    run("find . -type f -exec cat {} +", shell=True)
    server = Client([BINARY, "serve", "--root", str(tree), *SHELL], env)
    first = {"toolcrib": seconds(partial(command, server)), "shadow git": seconds(snapshot)}
    report("The first baseline", first, "toolcrib", "shadow git")
    print(f"Its disk: toolcrib {disk_mib(state):.0f} MiB, shadow git {disk_mib(shadow):.0f} MiB")
    with toolcrib(tree, *SHELL, "--set=undo_commands=false") as without:
        medians = interleave(
            {
                "with": partial(command, server),
                "without": partial(command, without),
                "checkpoint": partial(run, [BINARY, "checkpoint"]),
                "shadow git": snapshot,
            },
            ROUNDS,
        )
    medians["both sweeps"] = medians["with"] - medians["without"]
    report("Round a command", medians, "both sweeps", "shadow git")
    report("From a new process", medians, "checkpoint", "shadow git")
    print(f"The server's peak memory: {server.memory_mib():.0f} MiB")
    server.close()


def many_files(scratch: Path) -> None:
    ours, theirs = scratch / "ours", scratch / "theirs"
    for root in (ours, theirs):
        for number in range(CHANGED_FILES):
            (root / f"d{number % 60}").mkdir(parents=True, exist_ok=True)
            (root / f"d{number % 60}/f{number}.py").write_text(f"name_ = {number}\n" + "# a line of code\n" * 100)
    with toolcrib(ours, "--exec") as server:
        replace = partial(server.call, "replace_in_files", pattern="name_", replacement="name_x", glob=["*.py"])
        sed = partial(subprocess.run, "sed -i s/name_/name_x/ */*.py && sync -f .", shell=True, cwd=theirs, check=True)
        medians = interleave({"replace_in_files": replace, "sed and sync": sed}, 7)
    subprocess.run(["diff", "-rq", ours, theirs], check=True)
    report(f"Changing {CHANGED_FILES} files", medians, "replace_in_files", "sed and sync")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        many_files(Path(directory))
        snapshots(Path(sys.argv[1]).resolve(), Path(directory))
