"""Ways to make things go wrong: a kill at a chosen file operation, a full disk, and what is read-only."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# inotify's events.
MODIFY, ATTRIB, MOVED_TO, CREATE, DELETE, DELETE_SELF, MOVE_SELF = 0x2, 0x4, 0x80, 0x100, 0x200, 0x400, 0x800
DONT_FOLLOW = 0x2000000

PRIVATE_MOUNTS = ["unshare", "--mount"] if os.geteuid() == 0 else ["unshare", "--map-root-user", "--mount"]
# The owner of the trial's files, without root's power to ignore their modes.
ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]

LIBC = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def watch(path: Path, events: int) -> Iterator[int]:
    """A descriptor that is readable once one of `events` has happened at `path`."""
    descriptor = LIBC.inotify_init1(os.O_CLOEXEC)
    if descriptor < 0 or LIBC.inotify_add_watch(descriptor, bytes(path), events | DONT_FOLLOW) < 0:
        raise OSError(ctypes.get_errno(), "cannot watch", str(path))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def tripwire(victim: int, path: Path, events: int, sent: int = signal.SIGKILL) -> Iterator[None]:
    """Has the kernel send the signal from within the operation, so it lands there however busy the machine is."""
    with watch(path, events) as descriptor:
        fcntl.fcntl(descriptor, fcntl.F_SETOWN, victim)
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, sent)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)
        yield


@contextlib.contextmanager
def small_disk(directory: Path) -> Iterator[None]:
    """Only for use in a private mount namespace."""
    directory.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m,nr_inodes=700,mode=755", "tmpfs", directory], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


@contextlib.contextmanager
def blocks_taken(disk: Path, spare: int) -> Iterator[None]:
    """Fills a small disk with a nameless file."""
    with tempfile.TemporaryFile(dir=disk) as ballast:
        room = os.statvfs(disk)
        os.posix_fallocate(ballast.fileno(), 0, (room.f_bavail - spare) * room.f_frsize)
        yield


@contextlib.contextmanager
def inodes_taken(disk: Path, spare: int) -> Iterator[None]:
    with contextlib.ExitStack() as ballast:
        for _ in range(os.statvfs(disk).f_ffree - spare):
            ballast.enter_context(tempfile.TemporaryFile(dir=disk))
        yield


@contextlib.contextmanager
def mounted_read_only(disk: Path) -> Iterator[None]:
    subprocess.run(["mount", "-o", "remount,bind,ro", disk], check=True)
    try:
        yield
    finally:
        subprocess.run(["mount", "-o", "remount,bind,rw", disk], check=True)


@contextlib.contextmanager
def made_read_only(directory: Path) -> Iterator[None]:
    # By descriptor, since the directory may be moved meanwhile.
    descriptor = os.open(directory, os.O_RDONLY)
    mode = os.stat(descriptor).st_mode
    os.chmod(descriptor, 0o555)
    try:
        yield
    finally:
        os.chmod(descriptor, mode)
        os.close(descriptor)
