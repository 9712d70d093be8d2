"""A private machine for the manual's examples: an ordinary user, its own ports, and no network but loopback.

`enter` starts this file inside new namespaces, where it sets the machine up and then runs the command that follows.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import shutil
import socket
import stat
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from support import BINARY, REPOSITORY

HOSTS = ["example.com", "api.example.com", "wiki.example.com"]
NOBODY = "65534"
MS_BIND, MS_REC, SIOCSIFFLAGS, IFF_UP = 0x1000, 0x4000, 0x8914, 1


def enter(command: Sequence[str]) -> NoReturn:
    os.execvp("unshare", entering(command))


def entering(command: Sequence[str]) -> list[str]:
    # With a PID namespace, whatever an example leaves running ends with the trial.
    flags = ["--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.getuid() != 0:
        flags += ["--map-current-user", "--keep-caps"]
    return ["unshare", *flags, sys.executable, __file__, *command]


def mount(source: str, target: Path, kind: str = "", flags: int = MS_BIND | MS_REC, options: str = "") -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(source.encode(), bytes(target), kind.encode(), ctypes.c_ulong(flags), options.encode()) != 0:
        raise OSError(ctypes.get_errno(), f"cannot mount on {target}")


def replace_file(path: Path, text: str) -> None:
    own = Path("/run", path.name)
    own.write_text(text)
    mount(str(own), path)


def needed_paths() -> set[Path]:
    """The checkout, the binary, and the installations of Python, Node and the Python packages."""
    programs = [Path(found) for found in map(shutil.which, ["node", "mcp"]) if found]
    programs += [program.with_name("python") for program in programs if program.name == "mcp"]
    installations = {path.parents[1] for program in programs for path in (program, program.resolve())}
    return {*REPOSITORY.iterdir(), Path(BINARY), Path(sys.prefix), Path(sys.base_prefix), *installations}


def reveal(paths: set[Path]) -> None:
    """Lets any user reach these, by covering a closed directory above, such as root's home, with one of only them."""
    closed = {path: [above for above in path.parents if not above.stat().st_mode & stat.S_IXOTH] for path in paths}
    held = {path: os.open(path, os.O_PATH) for path in sorted(paths) if closed[path]}
    for topmost in {closed[path][-1] for path in held}:
        mount("tmpfs", topmost, "tmpfs", 0, "mode=755")
    for path, handle in held.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISDIR(os.fstat(handle).st_mode):
            path.mkdir(exist_ok=True)
        elif not path.exists():
            path.touch()
        mount(f"/proc/self/fd/{handle}", path)


def main() -> None:
    os.umask(0o022)
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    # This also hides the sockets of the real machine's name services.
    mount("tmpfs", Path("/run"), "tmpfs", 0, "mode=755")
    replace_file(Path("/etc/hosts"), f"127.0.0.1 localhost {socket.gethostname()} {' '.join(HOSTS)}\n")
    replace_file(Path("/etc/nsswitch.conf"), "passwd: files\ngroup: files\nhosts: files\n")
    if os.getuid() == 0:
        reveal(needed_paths())
        lower = ["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    else:
        lower = ["--ambient-caps=-all", "--inh-caps=-all"]
    os.chdir("/")
    os.execvp("setpriv", ["setpriv", *lower, "--pdeathsig", "keep", *sys.argv[1:]])


if __name__ == "__main__":
    main()
