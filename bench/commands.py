"""What the supervisor and each sandbox add to a command's start, and the server's memory under a flood of output.

`undo.py` has the first confined command, and commands that write.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import interleave, report, toolcrib

BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/true"]


def start_up(root: str, rounds: int) -> None:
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
        medians = interleave({**calls, **bare}, rounds)
        report("`true`", medians, "unconfined", "bare")
        added = {name: medians[name] - medians["unconfined"] for name in confined}
        added["bare bwrap"] = medians["bare bwrap"] - medians["bare"]
        report("added to `true`", added, "landlock", "bubblewrap")
        report("added to `true`", added, "landlock", "bare bwrap")
        snippets = {name: partial(server.call, "run_python", code="pass") for name, server in confined.items()}
        report("an empty Python snippet", interleave(snippets, rounds // 2), "landlock", "bubblewrap")


def later_commands(root: str, name: str, rounds: int) -> None:
    with toolcrib(root, "--profile", "coding") as server:

        def confined() -> None:
            said = server.call("shell", command="true")
            assert said == "exit code 0", said

        confined()
        medians = interleave(
            {"confined": confined, "bare bwrap": partial(subprocess.run, BARE_BUBBLEWRAP, check=True)}, rounds
        )
        report(f"`true` under the coding profile, in {name}", medians, "confined", "bare bwrap")


def lay_out_project(root: Path) -> None:
    for number in range(5000):
        (root / f"d{number % 250}").mkdir(exist_ok=True)
        (root / f"d{number % 250}/f{number}.py").write_text(f"value = {number}\n")
    subprocess.run("git init -q && git add -A && touch .env", shell=True, cwd=root, check=True)


def flood(root: str, gigabytes: float) -> None:
    with toolcrib(root, "--exec", "--set=shell=host") as server:
        began = time.perf_counter()
        printed = server.call("shell", command=f"yes 'a line of output' | head -c {gigabytes * 1e9:.0f}", timeout=300)
        seconds = time.perf_counter() - began
        assert "iB was too much to keep" in printed, printed[-300:]
        print(f"{gigabytes:g} GB of output: {seconds:.1f} s, peak server memory {server.memory_mib():.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", nargs="?", help="a large tree in which to time a confined command too")
    parser.add_argument("--quick", action="store_true", help="few rounds and little output, to see that it runs")
    options = parser.parse_args()
    rounds = 4 if options.quick else 100

    with tempfile.TemporaryDirectory() as directory:
        start_up(directory, rounds)
        flood(directory, 0.1 if options.quick else 5)
        lay_out_project(Path(directory))
        later_commands(directory, "5,000 files", rounds)
    if options.tree:
        later_commands(options.tree, options.tree, rounds)


if __name__ == "__main__":
    main()
