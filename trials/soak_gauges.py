"""What the soak measures, from /proc and the disk."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from soak_scene import TREE_DIRECTORIES
from support import Workspace, require

# How far each gauge may rise. A spare warm worker is 3 processes and 4 descriptors, and a burst leaves idle threads.
SLACK = {
    "memory_kib": 8192,
    "descriptors": 6,
    "threads": 32,
    "watches": 16,
    "processes": 3,
    "zombies": 0,
    "state_kib": 256,
    "state_files": 4,
    # It grows to twice what is needed, and 1 MiB more, before each collection.
    "store_kib": 2048,
    "temporary_files": 1,
}
# The main thread, the index's, and those that serve a transport.
IDLE_THREADS = 6 + (os.cpu_count() or 1)
# The scene's `max_undo_bytes`, of which each record takes 4 KiB or more.
MAX_RECORDS = 64
PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    is_zombie: bool
    command: str


def adopt_orphans() -> None:
    """Whatever outlives its parent becomes this program's child, and so stays in `family`."""
    require(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0, "cannot adopt orphans")


def family(server: int = 0) -> list[Process]:
    """This program's descendants. Orphans that have ended are reaped, as init would."""
    everyone = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (entry / "stat").read_text(errors="replace").rsplit(")", 1)[1].split()[:2]
            command = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
            everyone.append(Process(int(entry.name), int(parent), state == "Z", command[:200]))
    found, parents = [], {os.getpid()}
    while parents:
        generation = [process for process in everyone if process.parent in parents]
        parents = {process.pid for process in generation}
        for process in generation:
            if process.is_zombie and process.parent == os.getpid() and process.pid != server:
                os.waitpid(process.pid, os.WNOHANG)
            else:
                found.append(process)
    return found


def status(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def threads(pid: int) -> int:
    return status(pid, "Threads")


def watches(pid: int) -> int:
    lines: set[str] = set()
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            lines.update(entry.read_text().splitlines())
    return sum(line.startswith("inotify wd:") for line in lines)


def files_beneath(top: Path) -> list[Path]:
    return [Path(directory, name) for directory, _, names in os.walk(top) for name in names]


def temporary_files(workspace: Workspace) -> list[Path]:
    """All that is in TMPDIR, git's locks, and hidden files among those that the calls change."""
    changed = files_beneath(workspace.root / "work") + list((workspace.root / "repo").iterdir())
    hidden = [path for path in changed if path.name.startswith(".") and path.name != ".git"]
    locks = [path for path in files_beneath(workspace.root / "repo/.git") if path.suffix == ".lock"]
    return [*(workspace.base / "tmp").iterdir(), *hidden, *locks]


def read(server: int, workspace: Workspace) -> dict[str, int]:
    processes = family(server)
    # The far end of a remote workspace counts with the server.
    servers = [server, *(process.pid for process in processes if " backend " in process.command)]
    sizes = {path: path.lstat().st_size for path in files_beneath(workspace.state)}
    store = [size for path, size in sizes.items() if path.parent.name in ("objects", "snapshots")]
    records = sum(path.parent.name == "journal" and path.name.isdigit() for path in sizes)
    require(records <= MAX_RECORDS, f"the journal holds {records} records")
    return {
        "memory_kib": sum(status(pid, "RssAnon") + status(pid, "VmSwap") for pid in servers),
        "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in servers),
        "threads": sum(map(threads, servers)),
        "watches": sum(map(watches, servers)),
        "processes": len(processes),
        "zombies": sum(process.is_zombie for process in processes),
        "state_kib": (sum(sizes.values()) - sum(store)) // 1024,
        "state_files": len(sizes),
        "store_kib": sum(store) // 1024,
        "temporary_files": len(temporary_files(workspace)),
    }


def read_at_rest(server: int, workspace: Workspace) -> dict[str, int]:
    """Cancelled calls may still be winding down, so it reads until three readings agree, with the tree indexed."""
    counted = ("descriptors", "watches", "processes", "zombies", "state_files", "temporary_files")
    readings: list[dict[str, int]] = []

    def has_settled() -> bool:
        # A file may go between being listed and being measured.
        with contextlib.suppress(FileNotFoundError):
            readings.append(read(server, workspace))
        latest = {tuple(reading[name] for name in counted) for reading in readings[-3:]}
        return len(readings) >= 3 and len(latest) == 1 and readings[-1]["watches"] > TREE_DIRECTORIES

    eventually("the server comes to rest", has_settled)
    return readings[-1]


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while not holds():
        require(time.monotonic() < deadline, f"gave up waiting until {what}")
        time.sleep(0.1)
