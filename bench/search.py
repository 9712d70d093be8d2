"""Searches a large tree beside ripgrep: with no index, while building one, and with it."""

from __future__ import annotations

import functools
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Client, Row, interleave, toolcrib

# Each is in at most 250 files of Linux 6.1. Their lengths run from the 6 bytes that the index needs upwards.
LITERALS = [
    "vfree_",
    "kobj_ns",
    "btrfs_fs_closing",
    "PM_RESUME",
    "kmem_cache_alloc_lru",
    "tcp_v4_connect",
    "ext4_journal_start",
    "schedule_timeout_idle",
    "CONFIG_PREEMPT_RT",
    "drm_atomic_commit",
    "folio_lock",
    "xfs_trans_commit",
    "nvme_submit",
    "io_uring_cmd",
    "bpf_map_lookup_percpu",
    "rcu_barrier_tasks",
    "mutex_trylock",
    "hrtimer_forward_now",
    "Torvalds:",
    "zswap_",
]
NO_LITERAL = [r"\b[A-Z]{9}_\d{5}\b", r"[a-f]{7}\d{7}[g-z]"]
CHECKED: list[tuple[dict[str, Any], list[str]]] = [
    ({"pattern": "PM_RESUME", "ignore_case": True}, ["-i"]),
    ({"pattern": r"\b[A-Z]+_SUSPEND\b"}, []),
    ({"pattern": "ERR_SYS|PME_TURN_OFF|LINK_REQ_RST"}, []),
    ({"pattern": "FIXME", "word": True}, ["-w"]),
]
NO_LIMITS = [
    f"--set={limit}" for limit in ("max_output_tokens=0", "max_grep_matches=999999", "max_glob_matches=999999")
]


def ripgrep(tree: Path, *arguments: str) -> str:
    # toolcrib's `ignored_dirs` are the one difference in what the two walk.
    ignored = [f"--glob=!{name}/" for name in (".git", ".hg", ".svn", "node_modules", ".bundle", "tmp")]
    command = ["rg", "--no-config", "--hidden", *ignored, *arguments]
    ran = subprocess.run(command, cwd=tree, stdin=subprocess.DEVNULL, capture_output=True)
    assert ran.returncode in (0, 1), ran.stderr
    return ran.stdout.decode(errors="replace")


def places(headed: str) -> set[tuple[str, str]]:
    """Each path and line number in output that is laid out as `rg --heading` does it."""
    blocks = (block.split("\n") for block in headed.strip("\n").split("\n\n"))
    return {(path, line.split(":")[0]) for path, *lines in blocks for line in lines if not line.startswith("[")}


def index_seconds(server: Client) -> float:
    """Waits for the server to come to rest, and gives the processor time that it has used."""
    ticks, resting = 0, 0
    while resting < 15:
        time.sleep(0.1)
        state, *fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(") ")[2].split()
        used = int(fields[10]) + int(fields[11])
        ticks, resting = used, resting + 1 if state == "S" and used == ticks else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def check_answers(tree: Path) -> None:
    """Fails unless toolcrib and ripgrep agree, first with no index and then with one."""
    expected = [places(ripgrep(tree, "--heading", "-n", *flags, arguments["pattern"])) for arguments, flags in CHECKED]
    files = set(ripgrep(tree, "--files").splitlines())
    for indexed in (False, True):
        with toolcrib(tree, *NO_LIMITS, f"--set=search_index={str(indexed).lower()}") as server:
            if indexed:
                server.call("glob", pattern="*.rs")
                index_seconds(server)
            for (arguments, _), theirs in zip(CHECKED, expected):
                ours = places(server.call("grep_files", **arguments))
                assert ours == theirs, f"{arguments}: {sorted(ours ^ theirs)[:10]}"
            # ripgrep leaves links out of its list; toolcrib names them.
            listed = server.call("glob", pattern="**").splitlines()
            assert {path for path in listed if not (tree / path).is_symlink()} == files
    print(f"The same {sum(map(len, expected))} matches and {len(files)} files as ripgrep, with and without the index.")


def versus_ripgrep(tree: Path, server: Client, pattern: str, rounds: int) -> tuple[float, float]:
    answers: dict[str, str] = {}
    medians = interleave(
        {
            "ours": lambda: answers.update(ours=server.call("grep_files", pattern=pattern)),
            "theirs": lambda: answers.update(theirs=ripgrep(tree, "--heading", "-n", pattern)),
        },
        rounds,
    )
    ours, theirs = places(answers["ours"]), places(answers["theirs"])
    assert ours == theirs or ("[truncated" in answers["ours"] and ours < theirs), pattern
    assert pattern in NO_LITERAL or len({path for path, _ in theirs}) <= 250, pattern
    return medians["ours"], medians["theirs"]


def fresh(tree: Path, tool: str, pattern: str, *flags: str) -> None:
    with toolcrib(tree, *flags) as server:
        server.call(tool, pattern=pattern)


def scan(tree: Path) -> str:
    return ripgrep(tree, "-n", "tcp_v4_connect")


def list_files(tree: Path) -> str:
    return ripgrep(tree, "--files", "--glob=*.rs")


def measure_first(tree: Path, rounds: int) -> list[Row]:
    """Each search starts a server that has no index."""
    grep = {"ours": lambda: fresh(tree, "grep_files", "tcp_v4_connect"), "theirs": lambda: scan(tree)}
    glob = {"ours": lambda: fresh(tree, "glob", "*.rs"), "theirs": lambda: list_files(tree)}
    greps, globs = interleave(grep, rounds * 4), interleave(glob, rounds * 4)
    return [
        Row.timed("First grep", greps["ours"], "ripgrep", greps["theirs"], 1.0),
        Row.timed("First glob", globs["ours"], "rg --files", globs["theirs"], 1.1),
    ]


def measure(tree: Path, rounds: int) -> list[Row]:
    rows = measure_first(tree, rounds)
    tree_mib = sum((tree / path).stat().st_size for path in ripgrep(tree, "--files").splitlines()) / 2**20
    with tempfile.TemporaryDirectory() as state, toolcrib(tree, f"--set=state_dir={state}") as server:
        server.call("glob", pattern="*.rs")
        rows.append(
            Row.timed("Building the index", index_seconds(server), "one ripgrep scan", rows[0].theirs / 1e3, 25)
        )
        on_disk = sum(file.stat().st_size for file in Path(state).glob("roots/*/index-*/*")) / 2**20
        rows.append(Row("The index on disk", on_disk, "the tree", tree_mib, "MiB", None))
        again = functools.partial(fresh, tree, "grep_files", "tcp_v4_connect", f"--set=state_dir={state}")
        grep = interleave({"ours": again, "theirs": lambda: scan(tree)}, rounds * 4)
        rows.append(Row.timed("First grep of a later process", grep["ours"], "ripgrep", grep["theirs"], 0.3))

        later = {literal: versus_ripgrep(tree, server, literal, rounds) for literal in LITERALS}
        by_ratio = sorted(later, key=lambda literal: later[literal][0] / later[literal][1])
        print("Later greps:", ", ".join(f"{name} {later[name][0] / later[name][1]:.3f}" for name in by_ratio))
        ours, theirs = (statistics.mean(times) for times in zip(*later.values()))
        rows.append(Row.timed("Later greps, mean of 20", ours, "ripgrep", theirs, 0.02))
        ours, theirs = later[by_ratio[-1]]
        rows.append(Row.timed(f"Later greps, the worst ({by_ratio[-1]})", ours, "ripgrep", theirs, 0.05))
        ours, theirs = map(statistics.mean, zip(*(versus_ripgrep(tree, server, each, rounds) for each in NO_LITERAL)))
        rows.append(Row.timed("Later greps with no literal", ours, "ripgrep", theirs, 1.1))
        glob = interleave(
            {"ours": lambda: server.call("glob", pattern="*.rs"), "theirs": lambda: list_files(tree)}, rounds * 4
        )
        rows.append(Row.timed("Later glob", glob["ours"], "rg --files", glob["theirs"], 0.25))
        rows.append(Row("The server's own memory", server.memory_mib("RssAnon"), "a 40 MiB target", 40, "MiB", 1))
    return rows
