"""What the supervisor and each sandbox add to a command's start, and the server's memory under a flood of output.

An argument names a large tree in which to time a confined command too.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import interleave, report, toolcrib

ROUNDS = 100
FLOOD_BYTES = 5_000_000_000
BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/true"]


def start_up(root: str) -> None:
    with ExitStack() as stack:
        common = ["--exec", "--allow-command", "true"]
        plain = stack.enter_context(toolcrib(root, *common))
        confined = {
            runtime: stack.enter_context(
                toolcrib(root, *common, "--set=confine_commands=true", f"--set=sandbox_runtime={runtime}")
            )
            for runtime in ("landlock", "bubblewrap")
        }
        servers = {"unconfined": plain, **confined}
        calls = {name: partial(server.call, "bash", command="true") for name, server in servers.items()}
        bare = {
            "bare": partial(subprocess.run, ["/bin/true"], check=True),
            "bare bwrap": partial(subprocess.run, BARE_BUBBLEWRAP, check=True),
        }
        medians = interleave({**calls, **bare}, ROUNDS)
        report("`true`", medians, "unconfined", "bare")
        added = {name: medians[name] - medians["unconfined"] for name in confined}
        added["bare bwrap"] = medians["bare bwrap"] - medians["bare"]
        report("added to `true`", added, "landlock", "bubblewrap")
        report("added to `true`", added, "landlock", "bare bwrap")
        snippets = {name: partial(server.call, "run_python", code="pass") for name, server in confined.items()}
        report("an empty Python snippet", interleave(snippets, ROUNDS // 2), "landlock", "bubblewrap")


def later_commands(root: str, name: str) -> None:
    with toolcrib(root, "--profile", "coding") as server:

        def confined() -> None:
            said = server.call("shell", command="true")
            assert said == "exit code 0", said

        confined()
        medians = interleave(
            {"confined": confined, "bare bwrap": partial(subprocess.run, BARE_BUBBLEWRAP, check=True)}, ROUNDS
        )
        report(f"`true` under the coding profile, in {name}", medians, "confined", "bare bwrap")


def lay_out_project(root: Path) -> None:
    for number in range(5000):
        (root / f"d{number % 250}").mkdir(exist_ok=True)
        (root / f"d{number % 250}/f{number}.py").write_text(f"value = {number}\n")
    subprocess.run("git init -q && git add -A && touch .env", shell=True, cwd=root, check=True)


def flood(root: str) -> None:
    with toolcrib(root, "--exec", "--set=shell=host") as server:
        began = time.perf_counter()
        printed = server.call("shell", command=f"yes 'a line of output' | head -c {FLOOD_BYTES}", timeout=300)
        seconds = time.perf_counter() - began
        assert "4.7 GiB was too much to keep" in printed, printed[-300:]
        print(f"5 GB of output: {seconds:.1f} s, peak server memory {server.memory_mib():.1f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        start_up(directory)
        flood(directory)
        lay_out_project(Path(directory))
        later_commands(directory, "5,000 files")
    for tree in sys.argv[1:]:
        later_commands(tree, tree)
