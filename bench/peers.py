"""Runs the tuned binary over MCP stdio beside its peers, checks that the answers agree, and prints the ratios.

It needs `rg`, `rust-mcp-filesystem`, `mcp-server-filesystem` and `unshare` on the PATH.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import search
from harness import BINARY, Client, Row, interleave, toolcrib

LEAN, REFERENCE = "rust-mcp-filesystem", "reference server"
SOURCE = "".join(f"    let value_{number:03} = compute({number}, total);\n" for number in range(104))


def start(name: str, root: Path) -> Client:
    """Every server, ours too, starts the same way and with no network."""
    commands = {
        "toolcrib": [BINARY, "serve", "--exec", "--root"],
        LEAN: ["rust-mcp-filesystem", "--allow-write"],
        REFERENCE: ["mcp-server-filesystem"],
    }
    own = {"XDG_STATE_HOME": str(root.parent), "XDG_CONFIG_HOME": str(root.parent)}
    offline = ["unshare", "--net"] + (["--map-root-user"] if os.geteuid() else [])
    quiet = ["sh", "-c", 'echo "$(date +%s.%N)" > "$0"; exec "$@" 2> /dev/null', str(root.parent / "started")]
    return Client([*offline, *quiet, *commands[name], str(root)], {**os.environ, **own})


def measure_start(root: Path, rounds: int) -> list[Row]:
    seconds: dict[str, list[float]] = {"toolcrib": [], LEAN: []}
    idle = {}
    for _, name in itertools.product(range(rounds), seconds):
        client = start(name, root)
        assert client.request("tools/list", {})["tools"]
        seconds[name].append(time.time() - float((root.parent / "started").read_text()))
        idle[name] = client.memory_mib("VmRSS")
        client.close()
    ours, theirs = map(statistics.median, seconds.values())
    return [
        Row.timed("Start to tool list", ours, LEAN, theirs, 1.2),
        Row("Memory when idle", idle["toolcrib"], "a 12 MiB target", 12, "MiB", 1),
        Row("Memory when idle", idle["toolcrib"], LEAN, idle[LEAN], "MiB", None),
    ]


def editor(name: str, client: Client, file: Path) -> Callable[[], str]:
    """Each call turns one word back and forth."""
    words = itertools.cycle([("value_050", "other_050"), ("other_050", "value_050")])

    def edit() -> str:
        old, new = next(words)
        if name == "toolcrib":
            return client.call("edit_file", path=str(file), old_string=old, new_string=new)
        return client.call("edit_file", path=str(file), edits=[{"oldText": old, "newText": new}])

    return edit


def measure_small_calls(root: Path, rounds: int) -> list[Row]:
    clients = {name: start(name, root) for name in ("toolcrib", LEAN, REFERENCE)}
    files = {name: root / f"{number}.txt" for number, name in enumerate(clients)}
    readers = {}
    for name, client in clients.items():
        files[name].write_text(SOURCE)
        tool = "read_file" if name == "toolcrib" else "read_text_file"
        readers[name] = functools.partial(client.call, tool, path=str(files[name]))
        assert [line.split("│")[-1] for line in readers[name]().splitlines()] == SOURCE.splitlines(), name
    read = interleave(readers, rounds)
    edit = interleave({name: editor(name, clients[name], files[name]) for name in ("toolcrib", REFERENCE)}, rounds)
    assert files["toolcrib"].read_text() == files[REFERENCE].read_text() == SOURCE.replace("value_050", "other_050")
    for client in clients.values():
        client.close()
    return [
        Row.timed("Read 4 KB", read["toolcrib"], LEAN, read[LEAN], 1),
        Row.timed("Edit 4 KB", edit["toolcrib"], REFERENCE, edit[REFERENCE], 2),
    ]


def measure_long_reads(root: Path, rounds: int) -> list[Row]:
    """These replies are long enough to have their tokens counted."""
    (root / "long.txt").write_text(Path(argparse.__file__).read_text())
    samples = []
    for _ in range(rounds):
        with toolcrib(root) as server:
            marks = [time.perf_counter()]
            for _ in range(6):
                assert "[truncated" in server.call("read_file", path="long.txt")
                marks.append(time.perf_counter())
        samples.append((marks[1] - marks[0], (marks[-1] - marks[1]) / 5))
    first, later = map(statistics.median, zip(*samples))

    block = b"".join(b"2024-01-15T10:00:00Z INFO request %06d served in 12 ms\n" % number for number in range(20_000))
    blocks, log = 10**9 // len(block) + 1, root / "big.log"
    with log.open("wb") as file:
        file.writelines(block for _ in range(blocks))
    with toolcrib(root) as server:
        tail = functools.partial(server.call, "read_file", path="big.log", tail=200)
        assert tail().splitlines()[-1].startswith(f"{blocks * 20_000}│")
        times = interleave({"ours": tail, "theirs": lambda: subprocess.check_output(["wc", "-l", log])}, 3)
        peak = server.memory_mib()
    log.unlink()
    return [
        Row.timed("The first long read", first, "a later one", later, 4),
        Row.timed("Numbered tail of 1 GB", times["ours"], "wc -l", times["theirs"], None),
        Row("Peak memory in that tail", peak, "a 56 MiB target", 56, "MiB", 1),
    ]


def copy(tree: Path, to: Path, step: int) -> Path:
    """Every `step`th file, in a directory that is not a git repository."""
    for path in sorted(search.ripgrep(tree, "--files").splitlines())[::step]:
        (to / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree / path, to / path)
    os.sync()
    return to


def show(title: str, rows: Sequence[Row]) -> None:
    print(f"\n{title}\n\n| Work | toolcrib | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for row in rows:
        ours, theirs = (f"{size:.{2 if size < 10 else 0}f} {row.unit}" for size in (row.ours, row.theirs))
        target = "" if row.target is None else f"{row.target:g}{'' if row.ratio <= row.target else ', missed'}"
        print(f"| {row.work} | {ours} | {row.peer}, {theirs} | {row.ratio:.3g} | {target} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, nargs="?", help="the Linux 6.1 sources; without them no search is run")
    parser.add_argument("--rounds", type=int, default=3, help="for each search")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root").resolve()
        root.mkdir()
        show("Calls", measure_start(root, 60) + measure_small_calls(root, 1000) + measure_long_reads(root, 20))
        if options.tree:
            tree = options.tree.resolve()
            search.check_answers(tree)
            show("The whole tree", search.measure(tree, options.rounds))
            outside = copy(tree, root / "all", 1)
            show("Outside a repository", search.measure_first(outside, options.rounds))
            show("A tenth of it", search.measure(copy(tree, root / "tenth", 10), options.rounds))


if __name__ == "__main__":
    main()
