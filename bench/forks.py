"""`toolcrib fork new` against `git worktree add`: `bench/forks.py [--repository DIRECTORY] [--rounds N]`.

Without a repository it makes a Python project of 5,000 files, and also times its tests in a fork and in the parent.
A repository is only read. The worktrees come from a bare clone that shares its objects. Set TMPDIR to a directory on
the disk to be measured, with room for two copies of the repository.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from harness import BINARY, Client, interleave, report

PACKAGES = 100
MODULES = 49


def run(*command: str | Path) -> float:
    """The seconds that a command takes. What earlier ones left to be written is not put on its account."""
    os.sync()
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def megabytes(directory: Path) -> float:
    return int(subprocess.run(["du", "-sk", directory], capture_output=True).stdout.split()[0]) / 1024


def make_project(root: Path) -> None:
    body = "".join(f"def f{number}(x):\n    return sum(range(x)) + {number}\n\n\n" for number in range(100))
    for package in range(PACKAGES):
        (root / f"p{package}").mkdir(parents=True)
        for module in range(MODULES):
            (root / f"p{package}/m{module}.py").write_text(f"NAME = '{package}.{module}'\n{body}")
        imports = "".join(f"from p{package} import m{module}\n" for module in range(MODULES))
        checks = "".join(f"        self.assertEqual(m{module}.f1(1000), 499501)\n" for module in range(MODULES))
        test = f"import unittest\n{imports}class Test(unittest.TestCase):\n    def test(self):\n{checks}"
        (root / f"test_{package}.py").write_text(test)
    (root / ".gitignore").write_text("__pycache__\n")
    git = ["git", "-C", str(root), "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for step in (["init"], ["add", "-A"], ["commit", "-m", "start"], ["gc"]):
        run(*git, *step)


def time_forks(root: Path, scratch: Path, rounds: int) -> None:
    clone, worktree = scratch / "clone.git", scratch / "worktree"
    run("git", "clone", "--bare", "--shared", root, clone)
    toolcrib = [BINARY, "--root", str(root)]
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        times["git worktree add"].append(run("git", "-C", clone, "worktree", "add", "--detach", worktree))
        sizes = {"git worktree add": megabytes(worktree)}
        run("git", "-C", clone, "worktree", "remove", "--force", worktree)

        times["the first fork"].append(run(*toolcrib, "fork", "new", "first"))
        sizes["the first fork"] = megabytes(scratch / "state")
        times["a later fork"].append(run(*toolcrib, "fork", "new", "later"))
        sizes["a later fork"] = megabytes(scratch / "state") - sizes["the first fork"]
        times["a first call in one"].append(run(*toolcrib, "call", "list_directory", "--fork", "first"))
        for name in ("first", "later"):
            run(*toolcrib, "fork", "drop", name)

    medians = {name: statistics.median(samples) for name, samples in times.items()}
    report("target 1.5", medians, "the first fork", "git worktree add")
    report("target 0.5", medians, "a later fork", "git worktree add")
    report("no target", medians, "a first call in one", "git worktree add")
    print("disk:", ", ".join(f"{name} {size:.2f} MiB" for name, size in sizes.items()))


def time_tests(root: Path, rounds: int) -> None:
    def tests(client: Client) -> None:
        ran = client.call("shell", command="python3 -m unittest", timeout=300)
        if f"Ran {PACKAGES} tests" not in ran or not ran.startswith("exit code 0"):
            raise RuntimeError(ran)

    serve = [BINARY, "serve", "--root", str(root), "--profile", "coding"]
    parent = Client(serve)
    tests(parent)
    run(BINARY, "--root", root, "fork", "new", "tests")
    fork = Client([*serve, "--fork", "tests"])
    contestants = {"tests in a fork": lambda: tests(fork), "in the parent": lambda: tests(parent)}
    report("target 1.1", interleave(contestants, rounds), "tests in a fork", "in the parent")
    fork.close()
    parent.close()
    run(BINARY, "--root", root, "fork", "drop", "tests")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        os.environ.update(XDG_STATE_HOME=str(scratch / "state"), XDG_CONFIG_HOME=directory)
        root = (arguments.repository or scratch / "project").resolve()
        if not arguments.repository:
            make_project(root)
        time_forks(root, scratch, arguments.rounds)
        if not arguments.repository:
            time_tests(root, arguments.rounds)


if __name__ == "__main__":
    main()
