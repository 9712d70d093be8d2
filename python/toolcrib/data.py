"""The types of `Result.data`. Written by scripts/generate.py from the tools' definitions."""

from __future__ import annotations

from typing import Any, TypedDict


class Change(TypedDict):
    """A change in the undo journal."""

    id: str
    """What `undo` takes."""
    time: int
    """When it was made, in seconds since the Unix epoch."""
    tool: str
    """The tool that made it."""
    command: str | None
    """The command line, if a command made it."""
    exit_code: int | None
    """That command's exit code, if it had ended."""
    agent: str | None
    """The client or the subagent that asked for it, if it gave a name."""
    in_background: bool
    """Whether a background process made it."""
    paths: list[str]
    """The first of its paths."""
    path_count: int
    """How many paths it has in all."""
    undone: bool
    """Whether it has been undone."""


class Changes(TypedDict):
    """From `list_changes`."""

    changes: list[Change]
    """The newest first."""


class Commit(TypedDict):
    """A commit."""

    id: str
    """Its short id."""
    author: str
    """The author's name."""
    time: str
    """When it was written."""
    subject: str
    """The first line of its message."""


class Commits(TypedDict):
    """From `git_log` and `git_commit`."""

    commits: list[Commit]
    """The newest first."""


class Entries(TypedDict):
    """From `glob`, `list_directory` and `tree`."""

    entries: list[Entry]
    """What was found."""
    total: int
    """How many there are, with those that were not kept."""


class Entry(TypedDict):
    """A file, a directory or a link."""

    path: str
    """Where it is."""
    kind: str
    """`file`, `directory`, `link` or `special`."""
    size: int | None
    """A file's bytes. Only `list_directory` gives it."""


class Hit(TypedDict):
    """A page that a search found."""

    title: str
    """Its title."""
    url: str
    """Its address."""
    snippet: str
    """A part of its text."""


class Hits(TypedDict):
    """From `web_search`."""

    hits: list[Hit]
    """The best first."""


class Lines(TypedDict):
    """From `read_file`."""

    path: str
    """The file."""
    first_line: int
    """The number of the first of `lines`."""
    lines: list[str]
    """The lines, without their endings. A very long one is cut, and ends in `…`."""
    total_lines: int | None
    """How many lines the file has, if it was read to the end."""


class Match(TypedDict):
    """A matching line."""

    path: str
    """The file."""
    line: int
    """The line's number."""
    text: str
    """The line. A very long one is cut, and marked with `…`."""


class Matches(TypedDict):
    """From `grep_files` and `git_grep`."""

    matches: list[Match]
    """The matching lines, without context. Empty in the modes `files` and `count`."""
    files: list[str]
    """The files that match."""
    counts: list[int]
    """How many lines match in each of `files`. Empty in the mode `files`."""
    complete: bool
    """False if the search found more than it kept."""


class Patch(TypedDict):
    """How one file changed."""

    path: str
    """The file."""
    kind: str
    """`modified`, `added`, `deleted`, `renamed` or `conflicted`."""
    added: int
    """Lines added."""
    removed: int
    """Lines removed."""
    hunks: str
    """The unified diff without its header. Empty for a binary or withheld file, and with `stat`."""


class Patches(TypedDict):
    """From `git_diff`."""

    patches: list[Patch]
    """One for each file."""


class Problem(TypedDict):
    """A failed test, or a linter's finding."""

    path: str | None
    """The file, if one was named."""
    line: int | None
    """The line in that file."""
    name: str
    """The test's name. Empty for a finding."""
    message: str
    """What is wrong."""


class Problems(TypedDict):
    """From `lint`."""

    problems: list[Problem]
    """What the linter found."""


class Process(TypedDict):
    """A background process."""

    id: str
    """What the other process tools take."""
    pid: int
    """Its process id."""
    command: str
    """How it was started."""
    exit_code: int | None
    """Absent while it runs."""


class Processes(TypedDict):
    """From `process_start` and `process_list`."""

    processes: list[Process]
    """The one that was started, or all of them."""


class Response(TypedDict):
    """From `http_request`."""

    status: int
    """The HTTP status."""
    headers: list[list[str]]
    """Names and values, in order."""
    body: str
    """The body as text. Empty if it is binary."""


class Run(TypedDict):
    """From the tools that run a command or a snippet, or read a background process."""

    exit_code: int | None
    """Absent while the process runs."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    stdout: str
    """What it printed."""
    stderr: str
    """What it printed as errors."""
    process: str | None
    """The id of the process that `background` started, or that the command goes on as."""


class Status(TypedDict):
    """From `git_status`."""

    branch: str | None
    """Absent when HEAD is detached."""
    staged: list[str]
    """Paths with changes that the next commit will hold."""
    unstaged: list[str]
    """Tracked paths with other changes."""
    untracked: list[str]
    """Paths that git does not track."""
    conflicted: list[str]
    """Paths with a conflict to resolve."""


class Symbol(TypedDict):
    """A definition in source code."""

    path: str
    """The file."""
    name: str
    """Its name, with `.` between the parts."""
    signature: str
    """Its heading, on one line."""
    first_line: int
    """Where it starts."""
    last_line: int
    """Where it ends."""


class Symbols(TypedDict):
    """From `outline`, `parse_ruby` and `find_symbol`."""

    symbols: list[Symbol]
    """The definitions."""


class TestCounts(TypedDict):
    """How many tests ended in each way."""

    passed: int
    """Tests that passed."""
    failed: int
    """Tests that failed."""
    skipped: int
    """Tests that did not run."""
    errors: int
    """Failures outside any test, or in setting one up."""


class Tests(TypedDict):
    """From the tools that run tests."""

    ok: bool
    """Whether the run counts as passed. A run that found no tests does not."""
    counts: TestCounts | None
    """Absent if the runner printed none."""
    failures: list[Problem]
    """Each failed test."""


class Text(TypedDict):
    """The data of a built-in tool whose result is only text."""

    text: str
    """The whole text, without the notes and before any cut for the token budget."""


class Values(TypedDict):
    """From `csv_read` and the query tools."""

    values: list[Any]
    """The rows, or the results of the query."""
