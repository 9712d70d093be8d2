"""What undo costs: the broker beside the same work outside, the sweep beside a shadow git repository, and growth.

It needs `rg`, `git`, `make` and a C compiler. The tree is only read.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import search
from harness import BINARY, Client, Row, interleave, toolcrib
from peers import show

CONFINED = ("--profile=coding",)
HOST_SHELL = ("--exec", "--set=shell=host")
NO_UNDO = "--set=undo_commands=false"
# Libraries of the Linux tree that need only make and a C compiler.
LIBRARIES = ("subcmd", "api", "perf")


@dataclass(frozen=True)
class Sizes:
    rounds: int
    unpacked: str
    """The directory of the tree that is packed and unpacked."""
    swept: str | None
    """A directory of the tree, whose copy the sweep covers in place of the whole tree."""
    libraries: int
    written_files: int
    moves: int
    depth: int
    replaced_files: int


FULL = Sizes(5, "include", None, libraries=3, written_files=100_000, moves=1000, depth=800, replaced_files=3000)
QUICK = Sizes(1, "block", "block", libraries=1, written_files=2000, moves=30, depth=50, replaced_files=100)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def shell(server: Client, command: str) -> str:
    said = server.call("shell", command=command, timeout=600)
    assert said.startswith("exit code 0"), said
    return said


def outside(root: Path, command: str) -> None:
    subprocess.run(["bash", "-c", command], cwd=root, check=True, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def project() -> Iterator[Path]:
    """An empty repository, on the file system of the state directory."""
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        outside(root, "git init -q")
        try:
            yield root
        finally:
            # Python removes a tree by recursion, which a deep one exhausts.
            outside(root, "find . -mindepth 1 -delete")


def first_command(tree: Path, sizes: Sizes) -> list[Row]:
    """Each round has a new server and a new state directory, so nothing is known of the tree."""
    ours, theirs = [], []
    search.scan(tree)
    for _ in range(sizes.rounds):
        with toolcrib(tree, *CONFINED) as server:
            ours.append(seconds(partial(shell, server, "true")))
        theirs.append(seconds(partial(search.scan, tree)))
    first, scan = statistics.median(ours), statistics.median(theirs)
    return [Row.timed("The first confined command in the tree", first, "one ripgrep scan", scan, 2)]


def beside_outside(work: str, root: Path, command: str, rounds: int, target: float) -> list[Row]:
    """`command` leaves `root` as it found it. The second row shows how much of the cost is undo's."""
    with toolcrib(root, *CONFINED) as server, toolcrib(root, *CONFINED, NO_UNDO) as without:
        contestants: dict[str, Callable[[], object]] = {
            "confined": partial(shell, server, command),
            "without undo": partial(shell, without, command),
            "outside": partial(outside, root, command),
        }
        medians = interleave(contestants, rounds)
    return [
        Row.timed(work, medians["confined"], "the same outside", medians["outside"], target),
        Row.timed(work, medians["confined"], "confined without undo", medians["without undo"], None),
    ]


def unpack_and_delete(tree: Path, sizes: Sizes) -> list[Row]:
    with project() as root:
        subprocess.run(["tar", "-cf", root / "files.tar", "-C", tree, sizes.unpacked], check=True)
        count = sum(len(files) for _, _, files in os.walk(tree / sizes.unpacked))
        command = f"tar --no-same-owner -xf files.tar && rm -r {sizes.unpacked}"
        return beside_outside(f"Unpacking and deleting {count:,} files", root, command, sizes.rounds, 2)


def build(tree: Path, sizes: Sizes) -> list[Row]:
    libraries = LIBRARIES[: sizes.libraries]
    with project() as root:
        for part in ("arch", "build", "include", "lib", "scripts"):
            shutil.copytree(tree / "tools" / part, root / "tools" / part, symlinks=True)
        outside(root, "git add -A")
        steps = [f"mkdir -p out/{name} && make -s -C tools/lib/{name} O=$PWD/out/{name}" for name in libraries]
        command = " && ".join([*steps, "ls out/*/*.a", "rm -r out"])
        return beside_outside("A build of C libraries with make", root, command, min(sizes.rounds, 3), 1.1)


def helper_peak_mib(server: int) -> float:
    """The highest peak of memory among the server's own helper processes. The broker lives in one of them."""
    peak = 0.0
    # A process may end at any point of this.
    with contextlib.suppress(OSError):
        tasks = Path(f"/proc/{server}/task").iterdir()
        for child in [int(word) for task in tasks for word in (task / "children").read_text().split()]:
            if Path(f"/proc/{child}/cmdline").read_bytes().partition(b"\0")[2].startswith(b"__toolcrib"):
                lines = Path(f"/proc/{child}/status").read_text().splitlines()
                peak = max([peak, *(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))])
            peak = max(peak, helper_peak_mib(child))
    return peak


def broker_memory(sizes: Sizes) -> list[Row]:
    def peaks(files: int) -> tuple[float, float]:
        write = (
            f"for d in $(seq {files // 500}); do mkdir d$d; for f in $(seq 500); do echo $d $f > d$d/f$f; done; done"
        )
        with project() as root, toolcrib(root, *CONFINED) as server, ThreadPoolExecutor(1) as pool:
            # The pause lets the last reading come after the last write.
            running, peak = pool.submit(shell, server, f"{write}; sleep 0.5"), 0.0
            while not running.done():
                peak = max(peak, helper_peak_mib(server.process.pid))
                time.sleep(0.05)
            assert peak and "undo id=" in running.result(), running.result()
            return peak, server.memory_mib()

    broker, server = peaks(sizes.written_files)
    work = f"for {sizes.written_files:,} written files"
    return [
        Row(f"The broker's peak memory {work}", broker, "a 100 MiB target", 100, "MiB", 1),
        Row(f"The broker's peak memory {work}", broker, "for 500", peaks(500)[0], "MiB", None),
        Row(f"The server's peak memory {work}", server, "the broker's", broker, "MiB", None),
    ]


def undo_and_redo(server: Client) -> None:
    """Takes back the first change, and then that undo."""
    undo = server.call("undo", id="chg_1").rpartition("[change ")[2].partition("]")[0]
    server.call("undo", id=undo)


def twice_the_changes(sizes: Sizes) -> list[Row]:
    """A dry run, since only that can be repeated on the same changes. Then one real undo of each."""
    with contextlib.ExitStack() as stack:
        servers = {}
        for name, moves in {"once": sizes.moves, "twice": 2 * sizes.moves}.items():
            root = stack.enter_context(project())
            servers[name] = stack.enter_context(toolcrib(root, "--exec"))
            for number in range(moves):
                (root / f"from{number}").write_text(f"{number}\n")
                servers[name].call("move_file", source=f"from{number}", destination=f"to{number}")

        undos = {name: partial(server.call, "undo", since="chg_1") for name, server in servers.items()}
        dry = interleave({name: partial(undo, dry_run=True) for name, undo in undos.items()}, sizes.rounds)
        real = {name: seconds(undo) for name, undo in undos.items()}
    work, half = f"{2 * sizes.moves:,} moves", f"of {sizes.moves:,}"
    return [
        Row.timed(f"A dry run of undoing {work}", dry["twice"], half, dry["once"], 2),
        Row.timed(f"Undoing {work} (one run each)", real["twice"], half, real["once"], 2),
    ]


def twice_the_depth(sizes: Sizes) -> list[Row]:
    with contextlib.ExitStack() as stack:
        contestants = {}
        for name, depth in {"once": sizes.depth, "twice": 2 * sizes.depth}.items():
            server = stack.enter_context(toolcrib(stack.enter_context(project()), *HOST_SHELL))
            shell(server, f"mkdir -p {'d/' * depth}")
            contestants[name] = partial(undo_and_redo, server)
        medians = interleave(contestants, min(sizes.rounds, 3))
    work = f"Undoing and redoing a tree {2 * sizes.depth:,} deep"
    return [Row.timed(work, medians["twice"], f"{sizes.depth:,} deep", medians["once"], 4)]


def disk_mib(directory: Path) -> float:
    return int(subprocess.check_output(["du", "-sk", directory]).split()[0]) / 1024


def sweep(tree: Path, sizes: Sizes) -> list[Row]:
    """The sweep also saves the tree's own `.git`, which the shadow repository leaves out."""
    with tempfile.TemporaryDirectory() as scratch:
        if sizes.swept:
            tree = Path(shutil.copytree(tree / sizes.swept, Path(scratch, "tree"), symlinks=True))
        shadow, state = Path(scratch, "shadow"), Path(scratch, "state")
        env = {**os.environ, "XDG_STATE_HOME": str(state), "XDG_CONFIG_HOME": str(state)}
        run = partial(subprocess.run, cwd=tree, env=env, check=True, stdout=subprocess.DEVNULL)
        run(["git", "init", "-q", "--bare", shadow])

        def snapshot() -> None:
            for words in (["add", "-A"], ["write-tree"]):
                run(["git", "--git-dir", shadow, "--work-tree", tree, "-c", "core.bare=false", *words])

        run("find . -type f -exec cat {} +", shell=True)
        with contextlib.closing(Client([BINARY, "serve", "--root", str(tree), *HOST_SHELL], env)) as server:
            command = partial(shell, server, "true")
            rows = [
                Row.timed("The first snapshot (one run each)", seconds(command), "shadow git", seconds(snapshot), 0.25),
                Row("Its room on disk", disk_mib(state), "shadow git", disk_mib(shadow), "MiB", 1),
            ]
            with toolcrib(tree, *HOST_SHELL, NO_UNDO) as without:
                contestants: dict[str, Callable[[], object]] = {
                    "with": command,
                    "without": partial(shell, without, "true"),
                    "checkpoint": partial(run, [BINARY, "checkpoint"]),
                    "git": snapshot,
                }
                medians = interleave(contestants, 3 * sizes.rounds)
            sweeps = medians["with"] - medians["without"]
            return [
                *rows,
                Row.timed("Both sweeps round a command", sweeps, "one shadow snapshot", medians["git"], 0.05),
                Row.timed("`toolcrib checkpoint`", medians["checkpoint"], "one shadow snapshot", medians["git"], 0.5),
                Row("The server's peak memory", server.memory_mib(), "a 100 MiB target", 100, "MiB", 1),
            ]


def many_files(sizes: Sizes) -> list[Row]:
    with project() as ours, project() as theirs:
        for root in (ours, theirs):
            for number in range(sizes.replaced_files):
                (root / f"d{number % 60}").mkdir(exist_ok=True)
                (root / f"d{number % 60}/f{number}.py").write_text(f"name_ = {number}\n" + "# a line of code\n" * 100)
        with toolcrib(ours, "--exec") as server:
            replace = partial(server.call, "replace_in_files", pattern="name_", replacement="name_x", glob=["*.py"])
            sed = partial(outside, theirs, "sed -i s/name_/name_x/ */*.py && sync -f .")
            medians = interleave({"ours": replace, "sed": sed}, sizes.rounds)
        subprocess.run(["diff", "-rq", "-x", ".git", ours, theirs], check=True)
    work = f"`replace_in_files` on {sizes.replaced_files:,} files"
    return [Row.timed(work, medians["ours"], "`sed -i` and one `sync`", medians["sed"], None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the Linux 6.1 sources, with everything committed")
    parser.add_argument("--quick", action="store_true", help="small sizes and one round, to see that it runs")
    parser.add_argument("--only", choices=["broker", "growth", "sweep", "files"], help="run one part")
    options = parser.parse_args()
    tree, sizes = options.tree.resolve(), QUICK if options.quick else FULL

    parts: dict[str, tuple[str, Callable[[], list[Row]]]] = {
        "broker": (
            "With the broker",
            lambda: (
                first_command(tree, sizes) + unpack_and_delete(tree, sizes) + build(tree, sizes) + broker_memory(sizes)
            ),
        ),
        "growth": ("Growth", lambda: twice_the_changes(sizes) + twice_the_depth(sizes)),
        "sweep": ("With the sweep", lambda: sweep(tree, sizes)),
        "files": ("A file tool", lambda: many_files(sizes)),
    }
    for name, (title, measure) in parts.items():
        if options.only in (None, name):
            show(title, measure())


if __name__ == "__main__":
    main()
