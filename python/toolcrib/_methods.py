"""A method for each tool. Written by scripts/generate.py from the tools' definitions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from . import args as _args
from . import data as _data
from ._results import Result

_LEFT_OUT: Any = ...


def _change_id(given: str | None) -> str | None:
    """`None` is the `change` of a call that changed nothing, so it must undo nothing."""
    return None if given is _LEFT_OUT else given or "none"


def _given(arguments: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not None}


class Methods(ABC):
    @abstractmethod
    def call(self, name: str, arguments: Mapping[str, object]) -> Result[Any]: ...
    def read_file(
        self,
        *,
        path: str,
        start_line: int | None = None,
        end_line: int | None = None,
        tail: int | None = None,
        encoding: str | None = None,
        also: Sequence[str] | None = None,
        raw: bool | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Lines]:
        """Read a text, PDF, DOCX or notebook file.

        path: Or with lines: `a.py:10-40,70-90`.
        tail: The last N lines.
        encoding: Detected by default.
        also: More files, each like `path`.
        raw: A notebook's JSON.
        unsafe: Read outside the workspace.
        """
        return self.call(
            "read_file",
            _given(
                {
                    "path": path,
                    "start_line": start_line,
                    "end_line": end_line,
                    "tail": tail,
                    "encoding": encoding,
                    "also": also,
                    "raw": raw,
                    "unsafe": unsafe,
                }
            ),
        )

    def list_directory(self, *, path: str | None = None) -> Result[_data.Entries]:
        """List one directory, with kinds and sizes."""
        return self.call("list_directory", _given({"path": path}))

    def tree(
        self, *, path: str | None = None, depth: int | None = None, hidden: bool | None = None
    ) -> Result[_data.Entries]:
        """Show a directory tree, without ignored files.

        depth: Default 3.
        hidden: Include dot files.
        """
        return self.call("tree", _given({"path": path, "depth": depth, "hidden": hidden}))

    def glob(
        self, *, pattern: str, path: str | None = None, include_dirs: bool | None = None, no_ignore: bool | None = None
    ) -> Result[_data.Entries]:
        """Find files by name.

        pattern: Such as `src/**/*.{c,h}`. Without `/`, any depth.
        include_dirs: Match directories too.
        no_ignore: Include ignored files.
        """
        return self.call(
            "glob", _given({"pattern": pattern, "path": path, "include_dirs": include_dirs, "no_ignore": no_ignore})
        )

    def grep_files(
        self,
        *,
        pattern: str,
        path: str | None = None,
        glob: Sequence[str] | None = None,
        type: str | None = None,
        exclude: str | None = None,
        literal: bool | None = None,
        word: bool | None = None,
        ignore_case: bool | None = None,
        multiline: bool | None = None,
        before: int | None = None,
        after: int | None = None,
        context: int | None = None,
        mode: Literal["content", "files", "count"] | None = None,
        limit: int | None = None,
        offset: int | None = None,
        no_ignore: bool | None = None,
        enclosing: bool | None = None,
        raw: bool | None = None,
    ) -> Result[_data.Matches]:
        """Search file contents by regex (Rust syntax).

        pattern: Regex.
        glob: Such as `*.py`; `!` excludes.
        type: Such as `rust`.
        exclude: Regex for lines to drop.
        literal: Plain text.
        word: Whole words.
        multiline: Span lines.
        before: Lines before.
        after: Lines after.
        context: Lines around.
        mode: Default content.
        limit: Most results.
        offset: Results to skip.
        no_ignore: Include ignored files.
        enclosing: Show each match's function and its line range.
        raw: Notebooks' JSON.
        """
        return self.call(
            "grep_files",
            _given(
                {
                    "pattern": pattern,
                    "path": path,
                    "glob": glob,
                    "type": type,
                    "exclude": exclude,
                    "literal": literal,
                    "word": word,
                    "ignore_case": ignore_case,
                    "multiline": multiline,
                    "before": before,
                    "after": after,
                    "context": context,
                    "mode": mode,
                    "limit": limit,
                    "offset": offset,
                    "no_ignore": no_ignore,
                    "enclosing": enclosing,
                    "raw": raw,
                }
            ),
        )

    def read_media_file(self, *, path: str, image: int | None = None) -> Result[_data.Text]:
        """Look at an image (PNG, JPEG, GIF, WebP), or load audio or video.

        image: Its number in a notebook.
        """
        return self.call("read_media_file", _given({"path": path, "image": image}))

    def read_output(self, *, id: str, start_line: int | None = None, pattern: str | None = None) -> Result[_data.Text]:
        """Page or search a truncated result or a log.

        pattern: Show only lines matching this regex.
        """
        return self.call("read_output", _given({"id": id, "start_line": start_line, "pattern": pattern}))

    def write_file(
        self,
        *,
        path: str,
        content: str,
        append: bool | None = None,
        encoding: str | None = None,
        line_ending: Literal["lf", "crlf"] | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Text]:
        """Create or overwrite a file, making its directories. An existing one keeps its encoding and line endings.

        encoding: Such as utf-8.
        line_ending: Convert to this.
        unsafe: Write outside the workspace.
        """
        return self.call(
            "write_file",
            _given(
                {
                    "path": path,
                    "content": content,
                    "append": append,
                    "encoding": encoding,
                    "line_ending": line_ending,
                    "unsafe": unsafe,
                }
            ),
        )

    def edit_file(
        self,
        *,
        path: str,
        old_string: str,
        new_string: str,
        replace_all: bool | None = None,
        dry_run: bool | None = None,
    ) -> Result[_data.Text]:
        """Replace text that occurs exactly once in a file. Keeps its encoding and line endings. In a notebook, a `#
        %%` line starts a cell.
        """
        return self.call(
            "edit_file",
            _given(
                {
                    "path": path,
                    "old_string": old_string,
                    "new_string": new_string,
                    "replace_all": replace_all,
                    "dry_run": dry_run,
                }
            ),
        )

    def multi_edit(
        self, *, path: str, edits: Sequence[_args.MultiEditEditsItem], dry_run: bool | None = None
    ) -> Result[_data.Text]:
        """Make several edits to one file, all or nothing.

        edits: Applied in order, each as in edit_file.
        """
        return self.call("multi_edit", _given({"path": path, "edits": edits, "dry_run": dry_run}))

    def replace_in_files(
        self,
        *,
        glob: Sequence[str],
        pattern: str,
        replacement: str,
        regex: bool | None = None,
        ignore_case: bool | None = None,
        dry_run: bool | None = None,
    ) -> Result[_data.Text]:
        """Replace text in every matching file, as one change.

        glob: Such as `src/**/*.py`; `!` excludes.
        pattern: Plain text, unless `regex`.
        replacement: With `regex`, `$1` is a group.
        regex: Default false.
        """
        return self.call(
            "replace_in_files",
            _given(
                {
                    "glob": glob,
                    "pattern": pattern,
                    "replacement": replacement,
                    "regex": regex,
                    "ignore_case": ignore_case,
                    "dry_run": dry_run,
                }
            ),
        )

    def apply_patch(self, *, patch: str, dry_run: bool | None = None) -> Result[_data.Text]:
        """Apply a patch to any number of files, all or nothing. Hunks are found by context, so line numbers may be
        off.

        patch: A unified or git diff, or the `*** Begin Patch` format.
        """
        return self.call("apply_patch", _given({"patch": patch, "dry_run": dry_run}))

    def create_directory(self, *, path: str) -> Result[_data.Text]:
        """Create a directory and its parents."""
        return self.call("create_directory", _given({"path": path}))

    def move_file(self, *, source: str, destination: str, overwrite: bool | None = None) -> Result[_data.Text]:
        """Move or rename a file or directory.

        destination: The full new path.
        """
        return self.call("move_file", _given({"source": source, "destination": destination, "overwrite": overwrite}))

    def delete_file(self, *, path: str, recursive: bool | None = None) -> Result[_data.Text]:
        """Delete a file, link or directory. It can be undone."""
        return self.call("delete_file", _given({"path": path, "recursive": recursive}))

    def list_changes(
        self, *, limit: int | None = None, id: str | None = None, since: str | None = None, diff: bool | None = None
    ) -> Result[_data.Changes]:
        """List the changes that undo can take back, newest first.

        limit: Default 20.
        since: This id and all later ones.
        diff: Show what they did.
        """
        return self.call("list_changes", _given({"limit": limit, "id": id, "since": since, "diff": diff}))

    def undo(
        self,
        *,
        id: str | None = _LEFT_OUT,
        since: str | None = _LEFT_OUT,
        path: str | None = None,
        dry_run: bool | None = None,
    ) -> Result[_data.Text]:
        """Take back a change by a file tool, a command or git.

        id: Default: the newest.
        since: This id and all later ones.
        path: Only these files.
        """
        return self.call(
            "undo", _given({"id": _change_id(id), "since": _change_id(since), "path": path, "dry_run": dry_run})
        )

    def outline(self, *, path: str) -> Result[_data.Symbols]:
        """List a file's classes, functions and other definitions with signatures and line ranges. Ruby, Python,
        Rust, Go, JS, TS, Java, C, C++, Markdown, notebooks.
        """
        return self.call("outline", _given({"path": path}))

    def parse_ruby(self, *, path: str) -> Result[_data.Symbols]:
        """Outline a file as Ruby, whatever its name: modules, classes, methods and constants with line ranges."""
        return self.call("parse_ruby", _given({"path": path}))

    def find_symbol(
        self, *, name: str, path: str | None = None, body: bool | None = None, references: bool | None = None
    ) -> Result[_data.Symbols]:
        """Find where a class, function, type or constant is defined.

        name: Such as `run`, `Server.run` or `*run*`
        body: Include the source
        references: List its uses too
        """
        return self.call("find_symbol", _given({"name": name, "path": path, "body": body, "references": references}))

    def json_query(
        self, *, path: str | None = None, content: str | None = None, query: str | None = None
    ) -> Result[_data.Values]:
        """Query JSON. Comments are fine; JSON Lines form an array.

        content: Text, in place of path
        query: A path such as a.b[0].c or items[].name, or a jq filter. Default .
        """
        return self.call("json_query", _given({"path": path, "content": content, "query": query}))

    def yaml_query(
        self, *, path: str | None = None, content: str | None = None, query: str | None = None
    ) -> Result[_data.Values]:
        """Query YAML, as JSON. Several documents form an array.

        content: Text, in place of path
        query: A path such as a.b[0].c or items[].name, or a jq filter. Default .
        """
        return self.call("yaml_query", _given({"path": path, "content": content, "query": query}))

    def toml_query(
        self, *, path: str | None = None, content: str | None = None, query: str | None = None
    ) -> Result[_data.Values]:
        """Query TOML, as JSON.

        content: Text, in place of path
        query: A path such as a.b[0].c or items[].name, or a jq filter. Default .
        """
        return self.call("toml_query", _given({"path": path, "content": content, "query": query}))

    def csv_read(
        self,
        *,
        path: str,
        columns: Sequence[str] | None = None,
        offset: int | None = None,
        limit: int | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        query: str | None = None,
    ) -> Result[_data.Values]:
        """Read CSV, TSV or xlsx as JSON rows. Values are text, but `query` sees numeric columns as numbers.

        columns: Only these
        offset: Rows to skip
        limit: Default 100
        delimiter: Default: detected
        header_row: The header's line; 0 for none
        sheet: xlsx sheet name
        encoding: Default: detected
        query: jq filter over the array of all rows, e.g. map(.price)|add
        """
        return self.call(
            "csv_read",
            _given(
                {
                    "path": path,
                    "columns": columns,
                    "offset": offset,
                    "limit": limit,
                    "delimiter": delimiter,
                    "header_row": header_row,
                    "sheet": sheet,
                    "encoding": encoding,
                    "query": query,
                }
            ),
        )

    def csv_write(
        self,
        *,
        path: str,
        rows: Sequence[Sequence[str]],
        headers: Sequence[str] | None = None,
        append: bool | None = None,
    ) -> Result[_data.Text]:
        """Write a CSV or TSV file, or append to one in its own dialect.

        rows: Lists of cells, or objects
        headers: Column names
        """
        return self.call("csv_write", _given({"path": path, "rows": rows, "headers": headers, "append": append}))

    def git_status(self, *, repo: str | None = None) -> Result[_data.Status]:
        """Show the branch, and staged, unstaged and untracked files.

        repo: A repository below the root.
        """
        return self.call("git_status", _given({"repo": repo}))

    def git_diff(
        self,
        *,
        ref: str | None = None,
        staged: bool | None = None,
        path: str | None = None,
        stat: bool | None = None,
        repo: str | None = None,
    ) -> Result[_data.Patches]:
        """Show changes as a patch: by default unstaged ones and untracked files.

        ref: Compare with this commit, or `a..b`.
        staged: Show what is staged.
        stat: Only line counts.
        repo: A repository below the root.
        """
        return self.call("git_diff", _given({"ref": ref, "staged": staged, "path": path, "stat": stat, "repo": repo}))

    def git_log(
        self,
        *,
        ref: str | None = None,
        path: str | None = None,
        limit: int | None = None,
        search: str | None = None,
        author: str | None = None,
        since: str | None = None,
        repo: str | None = None,
    ) -> Result[_data.Commits]:
        """List commits, newest first.

        ref: A commit or `a..b`.
        limit: Default 20.
        search: Text in the message.
        since: A date, or `2 weeks ago`.
        repo: A repository below the root.
        """
        return self.call(
            "git_log",
            _given(
                {
                    "ref": ref,
                    "path": path,
                    "limit": limit,
                    "search": search,
                    "author": author,
                    "since": since,
                    "repo": repo,
                }
            ),
        )

    def git_show(
        self, *, ref: str | None = None, path: str | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Show a commit with its patch, or with `path` that file as it was then.

        ref: A commit. Default HEAD.
        repo: A repository below the root.
        """
        return self.call("git_show", _given({"ref": ref, "path": path, "repo": repo}))

    def git_blame(
        self, *, path: str, start_line: int | None = None, end_line: int | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Show the commit that last changed each line of a file.

        repo: A repository below the root.
        """
        return self.call(
            "git_blame", _given({"path": path, "start_line": start_line, "end_line": end_line, "repo": repo})
        )

    def git_grep(
        self,
        *,
        pattern: str,
        ref: str | None = None,
        path: str | None = None,
        ignore_case: bool | None = None,
        repo: str | None = None,
    ) -> Result[_data.Matches]:
        """Search tracked files, now or at a commit.

        pattern: A regex.
        ref: A commit to search.
        repo: A repository below the root.
        """
        return self.call(
            "git_grep", _given({"pattern": pattern, "ref": ref, "path": path, "ignore_case": ignore_case, "repo": repo})
        )

    def git_branch(self, *, remotes: bool | None = None, repo: str | None = None) -> Result[_data.Text]:
        """List branches with their upstreams, ahead and behind. `*` is the current one.

        remotes: Also remote-tracking ones.
        repo: A repository below the root.
        """
        return self.call("git_branch", _given({"remotes": remotes, "repo": repo}))

    def git_add(
        self, *, paths: Sequence[str], unstage: bool | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Stage changes, deletions included, for git_commit.

        paths: Files or directories; `.` is everything.
        unstage: Unstage them instead.
        repo: A repository below the root.
        """
        return self.call("git_add", _given({"paths": paths, "unstage": unstage, "repo": repo}))

    def git_commit(
        self, *, message: str, paths: Sequence[str] | None = None, all: bool | None = None, repo: str | None = None
    ) -> Result[_data.Commits]:
        """Commit `paths`, `all` or what is staged, as the user.

        all: Every change, new files too.
        repo: A repository below the root.
        """
        return self.call("git_commit", _given({"message": message, "paths": paths, "all": all, "repo": repo}))

    def git_checkout(self, *, ref: str, create: bool | None = None, repo: str | None = None) -> Result[_data.Text]:
        """Switch to a branch or commit. Never discards local changes.

        ref: A branch, tag or commit.
        create: Make `ref` a new branch at HEAD.
        repo: A repository below the root.
        """
        return self.call("git_checkout", _given({"ref": ref, "create": create, "repo": repo}))

    def bash(
        self,
        *,
        command: str,
        args: Sequence[str] | None = None,
        cwd: str | None = None,
        stdin: str | None = None,
        timeout: float | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Run]:
        """Run one allowlisted program. No shell: no pipes, redirects, globs or variables.

        command: Such as `git log -3`
        timeout: Seconds
        unsafe: Skip the allowlist
        """
        return self.call(
            "bash",
            _given(
                {"command": command, "args": args, "cwd": cwd, "stdin": stdin, "timeout": timeout, "unsafe": unsafe}
            ),
        )

    def shell(
        self,
        *,
        command: str,
        cwd: str | None = None,
        stdin: str | None = None,
        pty: bool | None = None,
        timeout: float | None = None,
        background: bool | None = None,
    ) -> Result[_data.Run]:
        """Run a shell line. Each call is a new shell, and what it starts ends with it.

        command: For bash
        pty: Give it a terminal
        timeout: Seconds, then it is killed
        background: For a server: returns a process id
        """
        return self.call(
            "shell",
            _given(
                {
                    "command": command,
                    "cwd": cwd,
                    "stdin": stdin,
                    "pty": pty,
                    "timeout": timeout,
                    "background": background,
                }
            ),
        )

    def process_start(
        self,
        *,
        command: str,
        args: Sequence[str] | None = None,
        cwd: str | None = None,
        name: str | None = None,
        pty: bool | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Processes]:
        """Start an allowlisted program in the background, without a shell. Returns its id.

        command: Such as `npm run dev`
        pty: Give it a terminal, as a REPL needs
        unsafe: Skip the allowlist
        """
        return self.call(
            "process_start",
            _given({"command": command, "args": args, "cwd": cwd, "name": name, "pty": pty, "unsafe": unsafe}),
        )

    def process_output(
        self, *, id: str, wait: float | None = None, until: str | None = None, until_exit: bool | None = None
    ) -> Result[_data.Run]:
        """Read a background process's status and new output.

        wait: Most seconds to wait
        until: Wait for this regex
        until_exit: Wait for exit
        """
        return self.call("process_output", _given({"id": id, "wait": wait, "until": until, "until_exit": until_exit}))

    def process_input(self, *, id: str, text: str, close: bool | None = None) -> Result[_data.Run]:
        """Type into a background process. Returns its answer.

        text: End a line with \\n
        close: Then end its input
        """
        return self.call("process_input", _given({"id": id, "text": text, "close": close}))

    def process_list(self) -> Result[_data.Processes]:
        """List the background processes."""
        return self.call("process_list", _given({}))

    def process_kill(self, *, id: str) -> Result[_data.Run]:
        """End a background process and all that it started. Returns its last output."""
        return self.call("process_kill", _given({"id": id}))

    def run_python(
        self,
        *,
        code: str,
        stdin: str | None = None,
        files: Sequence[str] | None = None,
        save: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Run]:
        """Run Python in a throw-away sandbox with no network or workspace. Print what you need.

        files: Workspace files to copy in, at the same relative paths
        save: Globs of files that it writes, to copy into the workspace
        timeout: Seconds
        """
        return self.call(
            "run_python", _given({"code": code, "stdin": stdin, "files": files, "save": save, "timeout": timeout})
        )

    def run_ruby(
        self,
        *,
        code: str,
        stdin: str | None = None,
        files: Sequence[str] | None = None,
        save: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Run]:
        """Run Ruby in a throw-away sandbox with no network or workspace. Print what you need.

        files: Workspace files to copy in, at the same relative paths
        save: Globs of files that it writes, to copy into the workspace
        timeout: Seconds
        """
        return self.call(
            "run_ruby", _given({"code": code, "stdin": stdin, "files": files, "save": save, "timeout": timeout})
        )

    def run_rust(
        self,
        *,
        code: str,
        stdin: str | None = None,
        files: Sequence[str] | None = None,
        save: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Run]:
        """Compile and run Rust (std only) in a throw-away sandbox with no network or workspace.

        files: Workspace files to copy in, at the same relative paths
        save: Globs of files that it writes, to copy into the workspace
        timeout: Seconds
        """
        return self.call(
            "run_rust", _given({"code": code, "stdin": stdin, "files": files, "save": save, "timeout": timeout})
        )

    def run_tests(
        self,
        *,
        path: str | None = None,
        filter: str | None = None,
        framework: Literal["rspec", "minitest", "pytest", "unittest", "django", "cargo", "go", "npm", "maven", "gradle"]
        | None = None,
        args: Sequence[str] | None = None,
        cwd: str | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Tests]:
        """Run the project's tests. Gives the counts and explains each failure.

        filter: Part of a test's name.
        framework: Detected by default.
        timeout: Seconds
        """
        return self.call(
            "run_tests",
            _given(
                {"path": path, "filter": filter, "framework": framework, "args": args, "cwd": cwd, "timeout": timeout}
            ),
        )

    def python_tests(
        self, *, path: str | None = None, filter: str | None = None, timeout: float | None = None
    ) -> Result[_data.Tests]:
        """Run Python tests with pytest, or unittest without it.

        filter: Part of a test's name.
        timeout: Seconds
        """
        return self.call("python_tests", _given({"path": path, "filter": filter, "timeout": timeout}))

    def lint(
        self,
        *,
        path: str | None = None,
        linter: Literal["rubocop", "ruff", "clippy", "eslint", "go_vet", "tsc", "mypy", "pyright"] | None = None,
        fix: bool | None = None,
    ) -> Result[_data.Problems]:
        """Lint and type-check the project, or a file or directory.

        linter: Detected by default.
        fix: Apply safe fixes.
        """
        return self.call("lint", _given({"path": path, "linter": linter, "fix": fix}))

    def format(
        self,
        *,
        path: str | None = None,
        formatter: Literal["ruff", "black", "prettier", "rustfmt", "gofmt", "rubocop"] | None = None,
    ) -> Result[_data.Text]:
        """Format the files changed in this session, or a file or directory.

        formatter: Detected by default.
        """
        return self.call("format", _given({"path": path, "formatter": formatter}))

    def bundle(
        self,
        *,
        subcommand: Literal["install", "update", "add", "remove", "outdated", "list", "check", "info", "lock"],
        args: Sequence[str] | None = None,
    ) -> Result[_data.Run]:
        """Manage a Ruby project's gems with Bundler.

        subcommand: What to do.
        """
        return self.call("bundle", _given({"subcommand": subcommand, "args": args}))

    def web_fetch(
        self, *, url: str, format: Literal["markdown", "text", "html"] | None = None, unsafe: bool | None = None
    ) -> Result[_data.Text]:
        """Fetch a web page's main content, without running scripts. JSON and text come as they are, PDF as text.

        format: Default markdown
        unsafe: Allow a private address for this call
        """
        return self.call("web_fetch", _given({"url": url, "format": format, "unsafe": unsafe}))

    def http_request(
        self,
        *,
        url: str,
        method: str | None = None,
        headers: Sequence[str] | None = None,
        body: str | None = None,
        timeout: float | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Response]:
        """Make an HTTP request and get the status, headers and raw body. For APIs; to read a page use web_fetch.

        method: Default GET
        headers: Each as 'Name: value'
        timeout: Seconds
        unsafe: Allow a private address for this call
        """
        return self.call(
            "http_request",
            _given(
                {"url": url, "method": method, "headers": headers, "body": body, "timeout": timeout, "unsafe": unsafe}
            ),
        )

    def download_file(
        self, *, url: str, path: str, sha256: str | None = None, overwrite: bool | None = None
    ) -> Result[_data.Text]:
        """Save a URL to a file. If it fails, nothing is written.

        sha256: The expected hash, in hex
        """
        return self.call("download_file", _given({"url": url, "path": path, "sha256": sha256, "overwrite": overwrite}))

    def web_search(
        self,
        *,
        query: str,
        max_results: int | None = None,
        recency: Literal["hour", "day", "week", "month", "year"] | None = None,
        allowed_domains: Sequence[str] | None = None,
        blocked_domains: Sequence[str] | None = None,
    ) -> Result[_data.Hits]:
        """Search the web. Gives titles, URLs, dates and snippets.

        max_results: Default 5
        recency: Only from the last…
        allowed_domains: Only these sites
        blocked_domains: Never these sites
        """
        return self.call(
            "web_search",
            _given(
                {
                    "query": query,
                    "max_results": max_results,
                    "recency": recency,
                    "allowed_domains": allowed_domains,
                    "blocked_domains": blocked_domains,
                }
            ),
        )

    def gem(self, *, name: str, version: str | None = None) -> Result[_data.Text]:
        """Look up a Ruby gem: latest versions, licence, links and dependencies.

        version: Exact; default the latest
        """
        return self.call("gem", _given({"name": name, "version": version}))

    def calculator(self, *, expression: str) -> Result[_data.Text]:
        """Evaluate arithmetic exactly: + - * / // % ^ !, pi, e, and functions such as sqrt, ln, log(x,base), sin
        (radians), round(x,places), min, gcd, comb.

        expression: Such as `2^64 / (3 + 0.5)`
        """
        return self.call("calculator", _given({"expression": expression}))

    def date_time(
        self, *, time: str | None = None, timezone: str | None = None, format: str | None = None, add: str | None = None
    ) -> Result[_data.Text]:
        """The current date and time, or convert, shift or format a given one.

        time: ISO 8601 or Unix seconds (default now)
        timezone: IANA name or `local` (default UTC)
        format: strftime
        add: Such as `3 days` or `-1h 30m`
        """
        return self.call("date_time", _given({"time": time, "timezone": timezone, "format": format, "add": add}))

    def diff(self, *, old: str, new: str, context: int | None = None) -> Result[_data.Text]:
        """A unified diff of two texts (not paths).

        context: Lines round each change (default 3)
        """
        return self.call("diff", _given({"old": old, "new": new, "context": context}))

    def todo_write(self, *, todos: Sequence[_args.TodoWriteTodosItem] | None = None) -> Result[_data.Text]:
        """Replace your todo list, to plan and track a task of several steps.

        todos: The whole list. Omit to see it
        """
        return self.call("todo_write", _given({"todos": todos}))

    def think(self, *, thought: str) -> Result[_data.Text]:
        """Write down your reasoning before you act. It looks nothing up and changes nothing."""
        return self.call("think", _given({"thought": thought}))

    def list_skills(self) -> Result[_data.Text]:
        """List the skills: written instructions for particular kinds of task."""
        return self.call("list_skills", _given({}))

    def load_skill(self, *, name: str) -> Result[_data.Text]:
        """Load a skill's instructions and the names of its files."""
        return self.call("load_skill", _given({"name": name}))

    def read_skill_resource(self, *, name: str, path: str) -> Result[_data.Text]:
        """Read one of a skill's text files.

        name: The skill's name.
        path: From the skill's directory.
        """
        return self.call("read_skill_resource", _given({"name": name, "path": path}))

    def tool_try(self, *, name: str, arguments: Mapping[str, Any] | None = None) -> Result[_data.Text]:
        """Call a tool that you are writing, as it is on disk now. Each public function, with type hints and a
        docstring, in the tools directory's FILE.py is the tool FILE__function. An unknown name shows the
        directory and an example.

        arguments: The function's arguments.
        """
        return self.call("tool_try", _given({"name": name, "arguments": arguments}))

    def tool_publish(self, *, message: str) -> Result[_data.Text]:
        """Check the tools that you wrote, run their test_* functions, and publish them as a new version. The files
        that tools.toml lists (offer = ['notes.py']) are offered from then on.

        message: What changed and why.
        """
        return self.call("tool_publish", _given({"message": message}))

    def tool_versions(self, *, version: int | None = None) -> Result[_data.Text]:
        """List the published versions of the authored tools, newest first.

        version: Show this one's tools and its diff from the one before.
        """
        return self.call("tool_versions", _given({"version": version}))

    def tool_rollback(self, *, version: int) -> Result[_data.Text]:
        """Publish an earlier version of the authored tools again. Their data and the working copy stay as they are."""
        return self.call("tool_rollback", _given({"version": version}))

    def task(
        self, *, prompt: str, subagent: str | None = None, description: str | None = None, fork: str | None = None
    ) -> Result[_data.Text]:
        """Hand a task to a subagent with your tools and a fresh context, and get its answer. Tasks in one turn run
        in parallel.

        prompt: The whole task; it sees nothing else
        subagent: Default general
        description: A label of a few words
        fork: Names a private copy of the project to work in; see `forks`
        """
        return self.call(
            "task", _given({"prompt": prompt, "subagent": subagent, "description": description, "fork": fork})
        )

    def create_subagent(self, *, name: str, prompt: str, tools: Sequence[str] | None = None) -> Result[_data.Text]:
        """Define a subagent for later `task` calls.

        prompt: Its system prompt
        tools: Tools or groups. Default all of yours
        """
        return self.call("create_subagent", _given({"name": name, "prompt": prompt, "tools": tools}))

    def forks(
        self, *, action: Literal["diff", "merge", "update", "drop"], name: str, force: bool | None = None
    ) -> Result[_data.Text]:
        """Show, merge or drop the work in a task's fork.

        action: update brings your work into it, with conflict markers
        force: Drop unmerged work
        """
        return self.call("forks", _given({"action": action, "name": name, "force": force}))


class AsyncMethods(ABC):
    @abstractmethod
    async def call(self, name: str, arguments: Mapping[str, object]) -> Result[Any]: ...
    async def read_file(
        self,
        *,
        path: str,
        start_line: int | None = None,
        end_line: int | None = None,
        tail: int | None = None,
        encoding: str | None = None,
        also: Sequence[str] | None = None,
        raw: bool | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Lines]:
        """Read a text, PDF, DOCX or notebook file.

        path: Or with lines: `a.py:10-40,70-90`.
        tail: The last N lines.
        encoding: Detected by default.
        also: More files, each like `path`.
        raw: A notebook's JSON.
        unsafe: Read outside the workspace.
        """
        return await self.call(
            "read_file",
            _given(
                {
                    "path": path,
                    "start_line": start_line,
                    "end_line": end_line,
                    "tail": tail,
                    "encoding": encoding,
                    "also": also,
                    "raw": raw,
                    "unsafe": unsafe,
                }
            ),
        )

    async def list_directory(self, *, path: str | None = None) -> Result[_data.Entries]:
        """List one directory, with kinds and sizes."""
        return await self.call("list_directory", _given({"path": path}))

    async def tree(
        self, *, path: str | None = None, depth: int | None = None, hidden: bool | None = None
    ) -> Result[_data.Entries]:
        """Show a directory tree, without ignored files.

        depth: Default 3.
        hidden: Include dot files.
        """
        return await self.call("tree", _given({"path": path, "depth": depth, "hidden": hidden}))

    async def glob(
        self, *, pattern: str, path: str | None = None, include_dirs: bool | None = None, no_ignore: bool | None = None
    ) -> Result[_data.Entries]:
        """Find files by name.

        pattern: Such as `src/**/*.{c,h}`. Without `/`, any depth.
        include_dirs: Match directories too.
        no_ignore: Include ignored files.
        """
        return await self.call(
            "glob", _given({"pattern": pattern, "path": path, "include_dirs": include_dirs, "no_ignore": no_ignore})
        )

    async def grep_files(
        self,
        *,
        pattern: str,
        path: str | None = None,
        glob: Sequence[str] | None = None,
        type: str | None = None,
        exclude: str | None = None,
        literal: bool | None = None,
        word: bool | None = None,
        ignore_case: bool | None = None,
        multiline: bool | None = None,
        before: int | None = None,
        after: int | None = None,
        context: int | None = None,
        mode: Literal["content", "files", "count"] | None = None,
        limit: int | None = None,
        offset: int | None = None,
        no_ignore: bool | None = None,
        enclosing: bool | None = None,
        raw: bool | None = None,
    ) -> Result[_data.Matches]:
        """Search file contents by regex (Rust syntax).

        pattern: Regex.
        glob: Such as `*.py`; `!` excludes.
        type: Such as `rust`.
        exclude: Regex for lines to drop.
        literal: Plain text.
        word: Whole words.
        multiline: Span lines.
        before: Lines before.
        after: Lines after.
        context: Lines around.
        mode: Default content.
        limit: Most results.
        offset: Results to skip.
        no_ignore: Include ignored files.
        enclosing: Show each match's function and its line range.
        raw: Notebooks' JSON.
        """
        return await self.call(
            "grep_files",
            _given(
                {
                    "pattern": pattern,
                    "path": path,
                    "glob": glob,
                    "type": type,
                    "exclude": exclude,
                    "literal": literal,
                    "word": word,
                    "ignore_case": ignore_case,
                    "multiline": multiline,
                    "before": before,
                    "after": after,
                    "context": context,
                    "mode": mode,
                    "limit": limit,
                    "offset": offset,
                    "no_ignore": no_ignore,
                    "enclosing": enclosing,
                    "raw": raw,
                }
            ),
        )

    async def read_media_file(self, *, path: str, image: int | None = None) -> Result[_data.Text]:
        """Look at an image (PNG, JPEG, GIF, WebP), or load audio or video.

        image: Its number in a notebook.
        """
        return await self.call("read_media_file", _given({"path": path, "image": image}))

    async def read_output(
        self, *, id: str, start_line: int | None = None, pattern: str | None = None
    ) -> Result[_data.Text]:
        """Page or search a truncated result or a log.

        pattern: Show only lines matching this regex.
        """
        return await self.call("read_output", _given({"id": id, "start_line": start_line, "pattern": pattern}))

    async def write_file(
        self,
        *,
        path: str,
        content: str,
        append: bool | None = None,
        encoding: str | None = None,
        line_ending: Literal["lf", "crlf"] | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Text]:
        """Create or overwrite a file, making its directories. An existing one keeps its encoding and line endings.

        encoding: Such as utf-8.
        line_ending: Convert to this.
        unsafe: Write outside the workspace.
        """
        return await self.call(
            "write_file",
            _given(
                {
                    "path": path,
                    "content": content,
                    "append": append,
                    "encoding": encoding,
                    "line_ending": line_ending,
                    "unsafe": unsafe,
                }
            ),
        )

    async def edit_file(
        self,
        *,
        path: str,
        old_string: str,
        new_string: str,
        replace_all: bool | None = None,
        dry_run: bool | None = None,
    ) -> Result[_data.Text]:
        """Replace text that occurs exactly once in a file. Keeps its encoding and line endings. In a notebook, a `#
        %%` line starts a cell.
        """
        return await self.call(
            "edit_file",
            _given(
                {
                    "path": path,
                    "old_string": old_string,
                    "new_string": new_string,
                    "replace_all": replace_all,
                    "dry_run": dry_run,
                }
            ),
        )

    async def multi_edit(
        self, *, path: str, edits: Sequence[_args.MultiEditEditsItem], dry_run: bool | None = None
    ) -> Result[_data.Text]:
        """Make several edits to one file, all or nothing.

        edits: Applied in order, each as in edit_file.
        """
        return await self.call("multi_edit", _given({"path": path, "edits": edits, "dry_run": dry_run}))

    async def replace_in_files(
        self,
        *,
        glob: Sequence[str],
        pattern: str,
        replacement: str,
        regex: bool | None = None,
        ignore_case: bool | None = None,
        dry_run: bool | None = None,
    ) -> Result[_data.Text]:
        """Replace text in every matching file, as one change.

        glob: Such as `src/**/*.py`; `!` excludes.
        pattern: Plain text, unless `regex`.
        replacement: With `regex`, `$1` is a group.
        regex: Default false.
        """
        return await self.call(
            "replace_in_files",
            _given(
                {
                    "glob": glob,
                    "pattern": pattern,
                    "replacement": replacement,
                    "regex": regex,
                    "ignore_case": ignore_case,
                    "dry_run": dry_run,
                }
            ),
        )

    async def apply_patch(self, *, patch: str, dry_run: bool | None = None) -> Result[_data.Text]:
        """Apply a patch to any number of files, all or nothing. Hunks are found by context, so line numbers may be
        off.

        patch: A unified or git diff, or the `*** Begin Patch` format.
        """
        return await self.call("apply_patch", _given({"patch": patch, "dry_run": dry_run}))

    async def create_directory(self, *, path: str) -> Result[_data.Text]:
        """Create a directory and its parents."""
        return await self.call("create_directory", _given({"path": path}))

    async def move_file(self, *, source: str, destination: str, overwrite: bool | None = None) -> Result[_data.Text]:
        """Move or rename a file or directory.

        destination: The full new path.
        """
        return await self.call(
            "move_file", _given({"source": source, "destination": destination, "overwrite": overwrite})
        )

    async def delete_file(self, *, path: str, recursive: bool | None = None) -> Result[_data.Text]:
        """Delete a file, link or directory. It can be undone."""
        return await self.call("delete_file", _given({"path": path, "recursive": recursive}))

    async def list_changes(
        self, *, limit: int | None = None, id: str | None = None, since: str | None = None, diff: bool | None = None
    ) -> Result[_data.Changes]:
        """List the changes that undo can take back, newest first.

        limit: Default 20.
        since: This id and all later ones.
        diff: Show what they did.
        """
        return await self.call("list_changes", _given({"limit": limit, "id": id, "since": since, "diff": diff}))

    async def undo(
        self,
        *,
        id: str | None = _LEFT_OUT,
        since: str | None = _LEFT_OUT,
        path: str | None = None,
        dry_run: bool | None = None,
    ) -> Result[_data.Text]:
        """Take back a change by a file tool, a command or git.

        id: Default: the newest.
        since: This id and all later ones.
        path: Only these files.
        """
        return await self.call(
            "undo", _given({"id": _change_id(id), "since": _change_id(since), "path": path, "dry_run": dry_run})
        )

    async def outline(self, *, path: str) -> Result[_data.Symbols]:
        """List a file's classes, functions and other definitions with signatures and line ranges. Ruby, Python,
        Rust, Go, JS, TS, Java, C, C++, Markdown, notebooks.
        """
        return await self.call("outline", _given({"path": path}))

    async def parse_ruby(self, *, path: str) -> Result[_data.Symbols]:
        """Outline a file as Ruby, whatever its name: modules, classes, methods and constants with line ranges."""
        return await self.call("parse_ruby", _given({"path": path}))

    async def find_symbol(
        self, *, name: str, path: str | None = None, body: bool | None = None, references: bool | None = None
    ) -> Result[_data.Symbols]:
        """Find where a class, function, type or constant is defined.

        name: Such as `run`, `Server.run` or `*run*`
        body: Include the source
        references: List its uses too
        """
        return await self.call(
            "find_symbol", _given({"name": name, "path": path, "body": body, "references": references})
        )

    async def json_query(
        self, *, path: str | None = None, content: str | None = None, query: str | None = None
    ) -> Result[_data.Values]:
        """Query JSON. Comments are fine; JSON Lines form an array.

        content: Text, in place of path
        query: A path such as a.b[0].c or items[].name, or a jq filter. Default .
        """
        return await self.call("json_query", _given({"path": path, "content": content, "query": query}))

    async def yaml_query(
        self, *, path: str | None = None, content: str | None = None, query: str | None = None
    ) -> Result[_data.Values]:
        """Query YAML, as JSON. Several documents form an array.

        content: Text, in place of path
        query: A path such as a.b[0].c or items[].name, or a jq filter. Default .
        """
        return await self.call("yaml_query", _given({"path": path, "content": content, "query": query}))

    async def toml_query(
        self, *, path: str | None = None, content: str | None = None, query: str | None = None
    ) -> Result[_data.Values]:
        """Query TOML, as JSON.

        content: Text, in place of path
        query: A path such as a.b[0].c or items[].name, or a jq filter. Default .
        """
        return await self.call("toml_query", _given({"path": path, "content": content, "query": query}))

    async def csv_read(
        self,
        *,
        path: str,
        columns: Sequence[str] | None = None,
        offset: int | None = None,
        limit: int | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        query: str | None = None,
    ) -> Result[_data.Values]:
        """Read CSV, TSV or xlsx as JSON rows. Values are text, but `query` sees numeric columns as numbers.

        columns: Only these
        offset: Rows to skip
        limit: Default 100
        delimiter: Default: detected
        header_row: The header's line; 0 for none
        sheet: xlsx sheet name
        encoding: Default: detected
        query: jq filter over the array of all rows, e.g. map(.price)|add
        """
        return await self.call(
            "csv_read",
            _given(
                {
                    "path": path,
                    "columns": columns,
                    "offset": offset,
                    "limit": limit,
                    "delimiter": delimiter,
                    "header_row": header_row,
                    "sheet": sheet,
                    "encoding": encoding,
                    "query": query,
                }
            ),
        )

    async def csv_write(
        self,
        *,
        path: str,
        rows: Sequence[Sequence[str]],
        headers: Sequence[str] | None = None,
        append: bool | None = None,
    ) -> Result[_data.Text]:
        """Write a CSV or TSV file, or append to one in its own dialect.

        rows: Lists of cells, or objects
        headers: Column names
        """
        return await self.call("csv_write", _given({"path": path, "rows": rows, "headers": headers, "append": append}))

    async def git_status(self, *, repo: str | None = None) -> Result[_data.Status]:
        """Show the branch, and staged, unstaged and untracked files.

        repo: A repository below the root.
        """
        return await self.call("git_status", _given({"repo": repo}))

    async def git_diff(
        self,
        *,
        ref: str | None = None,
        staged: bool | None = None,
        path: str | None = None,
        stat: bool | None = None,
        repo: str | None = None,
    ) -> Result[_data.Patches]:
        """Show changes as a patch: by default unstaged ones and untracked files.

        ref: Compare with this commit, or `a..b`.
        staged: Show what is staged.
        stat: Only line counts.
        repo: A repository below the root.
        """
        return await self.call(
            "git_diff", _given({"ref": ref, "staged": staged, "path": path, "stat": stat, "repo": repo})
        )

    async def git_log(
        self,
        *,
        ref: str | None = None,
        path: str | None = None,
        limit: int | None = None,
        search: str | None = None,
        author: str | None = None,
        since: str | None = None,
        repo: str | None = None,
    ) -> Result[_data.Commits]:
        """List commits, newest first.

        ref: A commit or `a..b`.
        limit: Default 20.
        search: Text in the message.
        since: A date, or `2 weeks ago`.
        repo: A repository below the root.
        """
        return await self.call(
            "git_log",
            _given(
                {
                    "ref": ref,
                    "path": path,
                    "limit": limit,
                    "search": search,
                    "author": author,
                    "since": since,
                    "repo": repo,
                }
            ),
        )

    async def git_show(
        self, *, ref: str | None = None, path: str | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Show a commit with its patch, or with `path` that file as it was then.

        ref: A commit. Default HEAD.
        repo: A repository below the root.
        """
        return await self.call("git_show", _given({"ref": ref, "path": path, "repo": repo}))

    async def git_blame(
        self, *, path: str, start_line: int | None = None, end_line: int | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Show the commit that last changed each line of a file.

        repo: A repository below the root.
        """
        return await self.call(
            "git_blame", _given({"path": path, "start_line": start_line, "end_line": end_line, "repo": repo})
        )

    async def git_grep(
        self,
        *,
        pattern: str,
        ref: str | None = None,
        path: str | None = None,
        ignore_case: bool | None = None,
        repo: str | None = None,
    ) -> Result[_data.Matches]:
        """Search tracked files, now or at a commit.

        pattern: A regex.
        ref: A commit to search.
        repo: A repository below the root.
        """
        return await self.call(
            "git_grep", _given({"pattern": pattern, "ref": ref, "path": path, "ignore_case": ignore_case, "repo": repo})
        )

    async def git_branch(self, *, remotes: bool | None = None, repo: str | None = None) -> Result[_data.Text]:
        """List branches with their upstreams, ahead and behind. `*` is the current one.

        remotes: Also remote-tracking ones.
        repo: A repository below the root.
        """
        return await self.call("git_branch", _given({"remotes": remotes, "repo": repo}))

    async def git_add(
        self, *, paths: Sequence[str], unstage: bool | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Stage changes, deletions included, for git_commit.

        paths: Files or directories; `.` is everything.
        unstage: Unstage them instead.
        repo: A repository below the root.
        """
        return await self.call("git_add", _given({"paths": paths, "unstage": unstage, "repo": repo}))

    async def git_commit(
        self, *, message: str, paths: Sequence[str] | None = None, all: bool | None = None, repo: str | None = None
    ) -> Result[_data.Commits]:
        """Commit `paths`, `all` or what is staged, as the user.

        all: Every change, new files too.
        repo: A repository below the root.
        """
        return await self.call("git_commit", _given({"message": message, "paths": paths, "all": all, "repo": repo}))

    async def git_checkout(
        self, *, ref: str, create: bool | None = None, repo: str | None = None
    ) -> Result[_data.Text]:
        """Switch to a branch or commit. Never discards local changes.

        ref: A branch, tag or commit.
        create: Make `ref` a new branch at HEAD.
        repo: A repository below the root.
        """
        return await self.call("git_checkout", _given({"ref": ref, "create": create, "repo": repo}))

    async def bash(
        self,
        *,
        command: str,
        args: Sequence[str] | None = None,
        cwd: str | None = None,
        stdin: str | None = None,
        timeout: float | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Run]:
        """Run one allowlisted program. No shell: no pipes, redirects, globs or variables.

        command: Such as `git log -3`
        timeout: Seconds
        unsafe: Skip the allowlist
        """
        return await self.call(
            "bash",
            _given(
                {"command": command, "args": args, "cwd": cwd, "stdin": stdin, "timeout": timeout, "unsafe": unsafe}
            ),
        )

    async def shell(
        self,
        *,
        command: str,
        cwd: str | None = None,
        stdin: str | None = None,
        pty: bool | None = None,
        timeout: float | None = None,
        background: bool | None = None,
    ) -> Result[_data.Run]:
        """Run a shell line. Each call is a new shell, and what it starts ends with it.

        command: For bash
        pty: Give it a terminal
        timeout: Seconds, then it is killed
        background: For a server: returns a process id
        """
        return await self.call(
            "shell",
            _given(
                {
                    "command": command,
                    "cwd": cwd,
                    "stdin": stdin,
                    "pty": pty,
                    "timeout": timeout,
                    "background": background,
                }
            ),
        )

    async def process_start(
        self,
        *,
        command: str,
        args: Sequence[str] | None = None,
        cwd: str | None = None,
        name: str | None = None,
        pty: bool | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Processes]:
        """Start an allowlisted program in the background, without a shell. Returns its id.

        command: Such as `npm run dev`
        pty: Give it a terminal, as a REPL needs
        unsafe: Skip the allowlist
        """
        return await self.call(
            "process_start",
            _given({"command": command, "args": args, "cwd": cwd, "name": name, "pty": pty, "unsafe": unsafe}),
        )

    async def process_output(
        self, *, id: str, wait: float | None = None, until: str | None = None, until_exit: bool | None = None
    ) -> Result[_data.Run]:
        """Read a background process's status and new output.

        wait: Most seconds to wait
        until: Wait for this regex
        until_exit: Wait for exit
        """
        return await self.call(
            "process_output", _given({"id": id, "wait": wait, "until": until, "until_exit": until_exit})
        )

    async def process_input(self, *, id: str, text: str, close: bool | None = None) -> Result[_data.Run]:
        """Type into a background process. Returns its answer.

        text: End a line with \\n
        close: Then end its input
        """
        return await self.call("process_input", _given({"id": id, "text": text, "close": close}))

    async def process_list(self) -> Result[_data.Processes]:
        """List the background processes."""
        return await self.call("process_list", _given({}))

    async def process_kill(self, *, id: str) -> Result[_data.Run]:
        """End a background process and all that it started. Returns its last output."""
        return await self.call("process_kill", _given({"id": id}))

    async def run_python(
        self,
        *,
        code: str,
        stdin: str | None = None,
        files: Sequence[str] | None = None,
        save: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Run]:
        """Run Python in a throw-away sandbox with no network or workspace. Print what you need.

        files: Workspace files to copy in, at the same relative paths
        save: Globs of files that it writes, to copy into the workspace
        timeout: Seconds
        """
        return await self.call(
            "run_python", _given({"code": code, "stdin": stdin, "files": files, "save": save, "timeout": timeout})
        )

    async def run_ruby(
        self,
        *,
        code: str,
        stdin: str | None = None,
        files: Sequence[str] | None = None,
        save: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Run]:
        """Run Ruby in a throw-away sandbox with no network or workspace. Print what you need.

        files: Workspace files to copy in, at the same relative paths
        save: Globs of files that it writes, to copy into the workspace
        timeout: Seconds
        """
        return await self.call(
            "run_ruby", _given({"code": code, "stdin": stdin, "files": files, "save": save, "timeout": timeout})
        )

    async def run_rust(
        self,
        *,
        code: str,
        stdin: str | None = None,
        files: Sequence[str] | None = None,
        save: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Run]:
        """Compile and run Rust (std only) in a throw-away sandbox with no network or workspace.

        files: Workspace files to copy in, at the same relative paths
        save: Globs of files that it writes, to copy into the workspace
        timeout: Seconds
        """
        return await self.call(
            "run_rust", _given({"code": code, "stdin": stdin, "files": files, "save": save, "timeout": timeout})
        )

    async def run_tests(
        self,
        *,
        path: str | None = None,
        filter: str | None = None,
        framework: Literal["rspec", "minitest", "pytest", "unittest", "django", "cargo", "go", "npm", "maven", "gradle"]
        | None = None,
        args: Sequence[str] | None = None,
        cwd: str | None = None,
        timeout: float | None = None,
    ) -> Result[_data.Tests]:
        """Run the project's tests. Gives the counts and explains each failure.

        filter: Part of a test's name.
        framework: Detected by default.
        timeout: Seconds
        """
        return await self.call(
            "run_tests",
            _given(
                {"path": path, "filter": filter, "framework": framework, "args": args, "cwd": cwd, "timeout": timeout}
            ),
        )

    async def python_tests(
        self, *, path: str | None = None, filter: str | None = None, timeout: float | None = None
    ) -> Result[_data.Tests]:
        """Run Python tests with pytest, or unittest without it.

        filter: Part of a test's name.
        timeout: Seconds
        """
        return await self.call("python_tests", _given({"path": path, "filter": filter, "timeout": timeout}))

    async def lint(
        self,
        *,
        path: str | None = None,
        linter: Literal["rubocop", "ruff", "clippy", "eslint", "go_vet", "tsc", "mypy", "pyright"] | None = None,
        fix: bool | None = None,
    ) -> Result[_data.Problems]:
        """Lint and type-check the project, or a file or directory.

        linter: Detected by default.
        fix: Apply safe fixes.
        """
        return await self.call("lint", _given({"path": path, "linter": linter, "fix": fix}))

    async def format(
        self,
        *,
        path: str | None = None,
        formatter: Literal["ruff", "black", "prettier", "rustfmt", "gofmt", "rubocop"] | None = None,
    ) -> Result[_data.Text]:
        """Format the files changed in this session, or a file or directory.

        formatter: Detected by default.
        """
        return await self.call("format", _given({"path": path, "formatter": formatter}))

    async def bundle(
        self,
        *,
        subcommand: Literal["install", "update", "add", "remove", "outdated", "list", "check", "info", "lock"],
        args: Sequence[str] | None = None,
    ) -> Result[_data.Run]:
        """Manage a Ruby project's gems with Bundler.

        subcommand: What to do.
        """
        return await self.call("bundle", _given({"subcommand": subcommand, "args": args}))

    async def web_fetch(
        self, *, url: str, format: Literal["markdown", "text", "html"] | None = None, unsafe: bool | None = None
    ) -> Result[_data.Text]:
        """Fetch a web page's main content, without running scripts. JSON and text come as they are, PDF as text.

        format: Default markdown
        unsafe: Allow a private address for this call
        """
        return await self.call("web_fetch", _given({"url": url, "format": format, "unsafe": unsafe}))

    async def http_request(
        self,
        *,
        url: str,
        method: str | None = None,
        headers: Sequence[str] | None = None,
        body: str | None = None,
        timeout: float | None = None,
        unsafe: bool | None = None,
    ) -> Result[_data.Response]:
        """Make an HTTP request and get the status, headers and raw body. For APIs; to read a page use web_fetch.

        method: Default GET
        headers: Each as 'Name: value'
        timeout: Seconds
        unsafe: Allow a private address for this call
        """
        return await self.call(
            "http_request",
            _given(
                {"url": url, "method": method, "headers": headers, "body": body, "timeout": timeout, "unsafe": unsafe}
            ),
        )

    async def download_file(
        self, *, url: str, path: str, sha256: str | None = None, overwrite: bool | None = None
    ) -> Result[_data.Text]:
        """Save a URL to a file. If it fails, nothing is written.

        sha256: The expected hash, in hex
        """
        return await self.call(
            "download_file", _given({"url": url, "path": path, "sha256": sha256, "overwrite": overwrite})
        )

    async def web_search(
        self,
        *,
        query: str,
        max_results: int | None = None,
        recency: Literal["hour", "day", "week", "month", "year"] | None = None,
        allowed_domains: Sequence[str] | None = None,
        blocked_domains: Sequence[str] | None = None,
    ) -> Result[_data.Hits]:
        """Search the web. Gives titles, URLs, dates and snippets.

        max_results: Default 5
        recency: Only from the last…
        allowed_domains: Only these sites
        blocked_domains: Never these sites
        """
        return await self.call(
            "web_search",
            _given(
                {
                    "query": query,
                    "max_results": max_results,
                    "recency": recency,
                    "allowed_domains": allowed_domains,
                    "blocked_domains": blocked_domains,
                }
            ),
        )

    async def gem(self, *, name: str, version: str | None = None) -> Result[_data.Text]:
        """Look up a Ruby gem: latest versions, licence, links and dependencies.

        version: Exact; default the latest
        """
        return await self.call("gem", _given({"name": name, "version": version}))

    async def calculator(self, *, expression: str) -> Result[_data.Text]:
        """Evaluate arithmetic exactly: + - * / // % ^ !, pi, e, and functions such as sqrt, ln, log(x,base), sin
        (radians), round(x,places), min, gcd, comb.

        expression: Such as `2^64 / (3 + 0.5)`
        """
        return await self.call("calculator", _given({"expression": expression}))

    async def date_time(
        self, *, time: str | None = None, timezone: str | None = None, format: str | None = None, add: str | None = None
    ) -> Result[_data.Text]:
        """The current date and time, or convert, shift or format a given one.

        time: ISO 8601 or Unix seconds (default now)
        timezone: IANA name or `local` (default UTC)
        format: strftime
        add: Such as `3 days` or `-1h 30m`
        """
        return await self.call("date_time", _given({"time": time, "timezone": timezone, "format": format, "add": add}))

    async def diff(self, *, old: str, new: str, context: int | None = None) -> Result[_data.Text]:
        """A unified diff of two texts (not paths).

        context: Lines round each change (default 3)
        """
        return await self.call("diff", _given({"old": old, "new": new, "context": context}))

    async def todo_write(self, *, todos: Sequence[_args.TodoWriteTodosItem] | None = None) -> Result[_data.Text]:
        """Replace your todo list, to plan and track a task of several steps.

        todos: The whole list. Omit to see it
        """
        return await self.call("todo_write", _given({"todos": todos}))

    async def think(self, *, thought: str) -> Result[_data.Text]:
        """Write down your reasoning before you act. It looks nothing up and changes nothing."""
        return await self.call("think", _given({"thought": thought}))

    async def list_skills(self) -> Result[_data.Text]:
        """List the skills: written instructions for particular kinds of task."""
        return await self.call("list_skills", _given({}))

    async def load_skill(self, *, name: str) -> Result[_data.Text]:
        """Load a skill's instructions and the names of its files."""
        return await self.call("load_skill", _given({"name": name}))

    async def read_skill_resource(self, *, name: str, path: str) -> Result[_data.Text]:
        """Read one of a skill's text files.

        name: The skill's name.
        path: From the skill's directory.
        """
        return await self.call("read_skill_resource", _given({"name": name, "path": path}))

    async def tool_try(self, *, name: str, arguments: Mapping[str, Any] | None = None) -> Result[_data.Text]:
        """Call a tool that you are writing, as it is on disk now. Each public function, with type hints and a
        docstring, in the tools directory's FILE.py is the tool FILE__function. An unknown name shows the
        directory and an example.

        arguments: The function's arguments.
        """
        return await self.call("tool_try", _given({"name": name, "arguments": arguments}))

    async def tool_publish(self, *, message: str) -> Result[_data.Text]:
        """Check the tools that you wrote, run their test_* functions, and publish them as a new version. The files
        that tools.toml lists (offer = ['notes.py']) are offered from then on.

        message: What changed and why.
        """
        return await self.call("tool_publish", _given({"message": message}))

    async def tool_versions(self, *, version: int | None = None) -> Result[_data.Text]:
        """List the published versions of the authored tools, newest first.

        version: Show this one's tools and its diff from the one before.
        """
        return await self.call("tool_versions", _given({"version": version}))

    async def tool_rollback(self, *, version: int) -> Result[_data.Text]:
        """Publish an earlier version of the authored tools again. Their data and the working copy stay as they are."""
        return await self.call("tool_rollback", _given({"version": version}))

    async def task(
        self, *, prompt: str, subagent: str | None = None, description: str | None = None, fork: str | None = None
    ) -> Result[_data.Text]:
        """Hand a task to a subagent with your tools and a fresh context, and get its answer. Tasks in one turn run
        in parallel.

        prompt: The whole task; it sees nothing else
        subagent: Default general
        description: A label of a few words
        fork: Names a private copy of the project to work in; see `forks`
        """
        return await self.call(
            "task", _given({"prompt": prompt, "subagent": subagent, "description": description, "fork": fork})
        )

    async def create_subagent(
        self, *, name: str, prompt: str, tools: Sequence[str] | None = None
    ) -> Result[_data.Text]:
        """Define a subagent for later `task` calls.

        prompt: Its system prompt
        tools: Tools or groups. Default all of yours
        """
        return await self.call("create_subagent", _given({"name": name, "prompt": prompt, "tools": tools}))

    async def forks(
        self, *, action: Literal["diff", "merge", "update", "drop"], name: str, force: bool | None = None
    ) -> Result[_data.Text]:
        """Show, merge or drop the work in a task's fork.

        action: update brings your work into it, with conflict markers
        force: Drop unmerged work
        """
        return await self.call("forks", _given({"action": action, "name": name, "force": force}))
