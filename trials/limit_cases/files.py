"""Limits of the file, edit and code tools."""

from __future__ import annotations

import fcntl
import json
import os
import random
import struct
import zlib
from pathlib import Path

from support import require

from .attempt import GIB, MIB, Attempt, Pace, case, output_id


def png(width: int, height: int, rows: int) -> bytes:
    """A black image of four bytes a pixel, of which only `rows` are there."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(rows * (4 * width + 1))))
        + chunk(b"IEND", b"")
    )


def touch(t: Attempt, directory: str, count: int, content: str = "", suffix: str = "") -> None:
    for number in range(count):
        t.write(f"{directory}/f{number:06}{suffix}", content)


def read_at_and_past(t: Attempt, at: str, past: str, words: list[str]) -> None:
    t.settings["max_output_tokens"] = 0
    t.write("at", at)
    t.write("past", past)
    t.within("truncated", "read_file", path="at")
    t.past(words, "read_file", path="past")


@case("Lines in a `read_file` reply")
def lines(t: Attempt) -> None:
    read_at_and_past(t, "x\n" * t.value(), "x\n" * (t.value() + 1), ["truncated", f"start_line\\D+{t.value() + 1}"])


@case("Characters shown of a line")
def line_length(t: Attempt) -> None:
    read_at_and_past(t, "é" * t.value(), "é" * (t.value() + 1), ["truncated", "read_output"])


@case("Text in a `read_file` reply")
def read_bytes(t: Attempt) -> None:
    line, count = "x" * 1023 + "\n", t.value() // 1024
    read_at_and_past(t, line * (count - 1), line * (count + 1), ["truncated", "start_line"])


@case("A file that is edited or parsed")
def file_bytes(t: Attempt) -> None:
    size = t.value(short=MIB)
    t.write("a.json", '["one"]'.ljust(size))
    t.ok("edit_file", path="a.json", old_string="one", new_string="two")
    t.write("a.json", '["one"]'.ljust(size + 1))
    t.past(["max_file_bytes", "read_file"], "edit_file", path="a.json", old_string="one", new_string="two")
    t.past(["max_file_bytes", "read_file"], "json_query", path="a.json")


@case("The diff that shows an edit", Pace.SPENDS, long_only=True)
def diff_bytes(t: Attempt) -> None:
    t.settings["max_output_tokens"] = 0
    edit = {"path": "a", "old_string": "one", "new_string": "two", "dry_run": True}
    t.write("a", "one".ljust(t.value() // 2 - 100))
    t.within("truncated", "edit_file", **edit)
    t.write("a", "one".ljust(t.value() // 2))
    t.past([f"the diff passes {t.row.written}"], "edit_file", **edit)


@case("A media file")
def media_bytes(t: Attempt) -> None:
    size = t.value(short=MIB)
    t.write("a.png", png(1, 1, 1), size)
    t.ok("read_media_file", path="a.png")
    t.write("a.png", png(1, 1, 1), size + 1)
    t.past(["max_media_bytes", "raise"], "read_media_file", path="a.png")


@case("A decoded image")
def decoded_image(t: Attempt) -> None:
    t.write("a.png", png(8192, t.value() // (4 * 8192) + 1, 1))
    t.past([t.row.written, "scale it down"], "read_media_file", path="a.png")


@case("The longer side of an image")
def image_side(t: Attempt) -> None:
    t.write("at.png", png(t.value(), 4, 4))
    t.write("past.png", png(t.value() + 1, 4, 4))
    t.within("shown at", "read_media_file", path="at.png")
    t.past([f"shown at {t.value()}"], "read_media_file", path="past.png")


@case("Matches shown")
def matches_shown(t: Attempt) -> None:
    t.write("a", "x\n" * t.value() + "y\n")
    t.within("truncated", "grep_files", pattern="x")
    t.past(["truncated", "read_output"], "grep_files", pattern="x|y")


def last_kept(t: Attempt, text: str, kept: str, lost: str) -> None:
    found = t.ok("read_output", id=output_id(text), pattern=f"{kept[:-1]}.|{lost[:-1]}.")
    require(kept in found and lost not in found, f"the last that was kept is not {kept}")


@case("Matches kept for `read_output`")
def matches_kept(t: Attempt) -> None:
    t.write("a", "x\n" * (t.value() - 1) + "x kept\nx lost\n")
    last_kept(t, t.past([str(t.value() + 1), "[Nn]arrow"], "grep_files", pattern="x"), "x kept", "x lost")


@case("Paths shown")
def paths_shown(t: Attempt) -> None:
    t.settings["max_output_tokens"] = 0
    touch(t, "d", t.value())
    t.within("truncated", "list_directory", path="d")
    t.write("d/more")
    t.past(["truncated", "read_output"], "list_directory", path="d")
    t.past(["truncated", "read_output"], "glob", pattern="d/*")


@case("Paths kept for `read_output`", long_only=True)
def paths_kept(t: Attempt) -> None:
    touch(t, "d", t.value() + 1)
    text = t.past([str(t.value() + 1), "[Nn]arrow"], "list_directory", path="d")
    last_kept(t, text, f"f{t.value() - 1:06}", f"f{t.value():06}")


@case("Entries that `tree` shows")
def tree(t: Attempt) -> None:
    touch(t, "d", t.value())
    t.within("truncated", "tree", path="d")
    t.write("d/more")
    t.past(["truncated", "read_output"], "tree", path="d")


@case("A search's time in one file", Pace.SPENDS)
def regex_time(t: Attempt) -> None:
    seconds = t.value(short=1)
    # No automaton of a sensible size matches this pattern, so each byte is slow.
    t.write("a", "\n".join(f"{random.Random(line).getrandbits(4000):b}" for line in range(4000)))
    with t.lasting(seconds):
        t.past(["regex_timeout", "[Ss]impl"], "grep_files", pattern=r"[01]*1[01]{900}[^01\n]")


@case("A regular expression")
def pattern(t: Attempt) -> None:
    t.within(t.row.written, "grep_files", pattern="x" * t.value())
    t.past([t.row.written, "a part of it"], "grep_files", pattern="x" * (t.value() + 1))
    arguments = {"glob": "*", "pattern": "x" * (t.value() + 1), "replacement": "", "regex": True}
    t.past([t.row.written, "a part of it"], "replace_in_files", **arguments)


@case("A glob")
def glob(t: Attempt) -> None:
    length, braces = t.figures
    for figure, start, part in [(length, "*", "x"), (braces, "{a,b}", "{a,b}")]:
        t.ok("glob", pattern=start + part * (figure - 1))
        t.past([f"over {figure}", "split it"], "glob", pattern=start + part * figure)


@case("A path")
def path(t: Attempt) -> None:
    t.write("a", "text")
    t.ok("read_file", path=".".ljust(t.value() - 1, "/") + "a")
    t.past([f"over {t.value()}", "shorter"], "read_file", path=".".ljust(t.value(), "/") + "a")


@case("Links followed in a path")
def links(t: Attempt) -> None:
    t.write("0", "text")
    for number in range(t.value() + 1):
        (t.root / str(number + 1)).symlink_to(str(number))
    t.ok("read_file", path=str(t.value()))
    t.past([f"over {t.value()}", "itself"], "read_file", path=str(t.value() + 1))


@case("An ignore file")
def ignore_file(t: Attempt) -> None:
    t.write("a.log")
    t.write(".ignore", "\n*.log\n".rjust(t.value(), "#"))
    t.within(r"a\.log|not applied", "glob", pattern="*")
    t.write(".ignore", "\n*.log\n".rjust(t.value() + 1, "#"))
    t.past([r"a\.log", t.row.written, "shorten it"], "glob", pattern="*")


@case("The undo journal", Pace.SPENDS)
def journal(t: Attempt) -> None:
    size = t.value(short=MIB)

    def write(name: str, size: int) -> None:
        """The journal compresses, so the bytes are random."""
        with (t.root / name).open("wb") as file:
            file.writelines(os.urandom(min(MIB, size - at)) for at in range(0, size, MIB))

    write("a", size + 1)
    t.past(["max_undo_bytes", "smaller"], "delete_file", path="a")
    require((t.root / "a").exists(), "the file was deleted all the same")
    for name in ("first", "second", "third"):
        write(name, size * 2 // 5)
        t.ok("delete_file", path=name)
    listed = t.ok("list_changes")
    require("second" in listed and "first" not in listed, f"the journal holds {listed}")


def past_the_saving_limit(t: Attempt) -> list[Path]:
    """Files that take more room than one command may have saved. Holes would not count."""
    t.settings |= {"max_undo_bytes": MIB} if t.short else {}
    size = (4 * MIB if t.short else t.figures[0]) // 32
    paths = [t.write(f"part{number:02}") for number in range(33)]
    for path in paths:
        with path.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, size)
    return paths


@case("What the broker saves for one command", Pace.SPENDS)
def saved_bytes(t: Attempt) -> None:
    t.settings["shell"] = "confined"
    paths = past_the_saving_limit(t)
    t.past(["write was refused", "max_undo_bytes", "undo_skip"], "shell", command="rm part*")
    require(not paths[0].exists() and paths[-1].exists(), "the wrong removals were refused")


@case("What the sweep saves before one command", Pace.SPENDS)
def swept_bytes(t: Attempt) -> None:
    t.settings["shell"] = "host"
    paths = past_the_saving_limit(t)
    t.past(["nothing ran", "max_undo_bytes", "undo_skip"], "shell", command="rm part*")
    require(all(path.exists() for path in paths), "the command ran all the same")


@case("Entries that the sweep covers", Pace.SPENDS, long_only=True)
def swept_entries(t: Attempt) -> None:
    t.settings["shell"] = "host"
    for number in range(t.value() + 1):
        t.write(f"{number % 500}/{number}")
    t.past(["nothing ran", f"over {t.value()} files", "undo_skip"], "shell", command="true")


@case("The wait for the workspace's lock", Pace.WAITS, long_only=True)
def lock(t: Attempt) -> None:
    t.ok("write_file", path="a", content="old")
    held = os.open(t.root, os.O_RDONLY)
    t.callback(os.close, held)
    fcntl.flock(held, fcntl.LOCK_EX)
    with t.lasting(t.value()):
        t.past(["lock", "Try again"], "write_file", path="a", content="new")
    require((t.root / "a").read_text() == "old", "the file was changed all the same")


@case("A source file that is outlined")
def source_bytes(t: Attempt) -> None:
    if not t.short:
        t.write("a.py", "def f(): pass\n".ljust(t.value(), "#"))
        t.ok("outline", path="a.py")
    t.write("a.py", "def f(): pass\n".ljust(t.value() + 1, "#"))
    t.past([t.row.written, "grep_files"], "outline", path="a.py")


@case("Nesting of definitions")
def definitions(t: Attempt) -> None:
    for name, depth in [("at.rs", t.value()), ("past.rs", t.value() + 1)]:
        t.write(name, "mod m {\n" * depth + "}\n" * depth)
    t.ok("outline", path="at.rs")
    t.past([f"over {t.value()}", "as text"], "outline", path="past.rs")


@case("Memory for an outline", Pace.SPENDS, long_only=True, memory=3 * GIB)
def outline_memory(t: Attempt) -> None:
    t.write("a.go", "package a\nvar a = ".ljust(16 * MIB, "("))
    t.past([t.row.written, "as text"], "outline", path="a.go")


@case("Files that `find_symbol` parses")
def symbol_files(t: Attempt) -> None:
    t.settings["max_output_tokens"] = 0
    touch(t, "d", t.value(), "def wanted(): pass\n", ".py")
    t.within("were parsed", "find_symbol", name="wanted")
    t.write("more.py", "def wanted(): pass\n")
    t.past([f"the first {t.value()}", "give a `path`"], "find_symbol", name="wanted")


@case("Files in `also`")
def also(t: Attempt) -> None:
    t.write("a", "text\n")
    t.ok("read_file", path="a", also=["a"] * t.value())
    t.past([f"at most {t.value()}", "read the rest"], "read_file", path="a", also=["a"] * (t.value() + 1))


@case("Ranges of one file in a read")
def ranges(t: Attempt) -> None:
    t.write("a", "text\n")
    at_limit = "a:" + ",".join("1" * t.value())
    t.ok("read_file", path=at_limit)
    t.past([f"at most {t.value()} ranges"], "read_file", path=at_limit + ",1")


@case("The outline of what a read left out")
def outline_of_the_rest(t: Attempt) -> None:
    t.write("a.py", "def function(): pass\n" * 5000)
    outline = t.past(["they hold", r"and \d+ more"], "read_file", path="a.py").partition("they hold:")[2]
    require(t.value() * 0.9 < len(outline.rpartition("\n")[0]) <= t.value(), f"the outline has {len(outline)} bytes")


@case("An output of a notebook's cell")
def cell_output(t: Attempt) -> None:
    def printing(text: str) -> None:
        t.write("a.ipynb", json.dumps({"cells": [{"source": "f()", "outputs": [{"text": text}]}]}))

    lines, characters = t.figures
    printing(("x" * characters + "\n") * lines)
    t.within("truncated", "read_file", path="a.ipynb")
    for text in ("x\n" * (lines + 1), "x" * (characters + 1)):
        printing(text)
        t.past(["truncated", "read_output"], "read_file", path="a.ipynb")


@case("Source parsed for `enclosing` or for a cut read")
def enclosing(t: Attempt) -> None:
    code = "def f():\n    wanted()\n"
    t.write("a.py", code.ljust(t.value(), "#"))
    require("1-2=f" in t.ok("grep_files", pattern="wanted", enclosing=True), "no definition at the limit")
    t.write("a.py", code.ljust(t.value() + 1, "#"))
    t.past(["a.py\n2:"], "grep_files", pattern="wanted", enclosing=True)


@case("A source file checked after an edit")
def syntax_check(t: Attempt) -> None:
    edit = {"path": "a.py", "old_string": "f()", "new_string": "f(("}
    t.write("a.py", "f()\n\n\n\n\n".ljust(t.value(), "#"))
    require("syntax" in t.ok("edit_file", **edit), "a file at the limit was not checked")
    t.write("a.py", "f()\n\n\n\n\n".ljust(t.value() + 1, "#"))
    require("syntax" not in t.past([], "edit_file", **edit), "a file past the limit was checked")
