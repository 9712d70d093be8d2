"""Mounts a directory as a file system that, like a Mac's, keeps each name's spelling and ignores its case and form.

Usage: folding.py DIRECTORY MOUNT_POINT
"""

import os
import sys
import unicodedata

# With version 3, mfusepy would drop the flags of a rename.
os.environ["FUSE_LIBRARY_NAME"] = "fuse"
import mfusepy  # noqa: E402

STAT = ["st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size"]


def key(name):
    return unicodedata.normalize("NFD", name).casefold()


def real(path):
    found = sys.argv[1]
    for name in filter(None, path.split("/")):
        entries = os.listdir(found) if os.path.isdir(found) else []
        found = os.path.join(found, next((entry for entry in entries if key(entry) == key(name)), name))
    return found


def passed_on(call):
    return lambda _self, path, *rest: call(real(path), *rest)


class Folding(mfusepy.Operations):
    use_ns = True
    chmod, chown, mkdir, rmdir, unlink = map(passed_on, [os.chmod, os.lchown, os.mkdir, os.rmdir, os.unlink])
    open, readlink = map(passed_on, [os.open, os.readlink])

    def getattr(self, path, fh=None):
        stat = os.lstat(real(path))
        times = {name: getattr(stat, f"{name}_ns") for name in ["st_atime", "st_mtime", "st_ctime"]}
        return {name: getattr(stat, name) for name in STAT} | times

    def readdir(self, path, fh):
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in os.listdir(real(path))]

    def create(self, path, mode, fi=None):
        return os.open(real(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def truncate(self, path, length, fh=None):
        os.truncate(real(path), length)

    def release(self, path, fh):
        os.close(fh)

    def rename(self, old, new):
        old, taken = real(old), real(new)
        os.rename(old, os.path.join(os.path.dirname(taken), os.path.basename(new)) if taken == old else taken)


if __name__ == "__main__":
    uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    mfusepy.FUSE(Folding(), sys.argv[2], foreground=True, nothreads=True, use_ino=True, hard_remove=True, **uncached)
