//! The data that the built-in tools give beside their text. Paths are relative to the root, and lines count from 1.

use serde_json::Value;
use toolcrib_core::files::{self, FileMatches};
use toolcrib_core::git::{self, FileDiff};

pub use toolcrib_core::Text;

macro_rules! results {
    ($($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $ty,)*
        }
    )*};
}

results! {
    /// From `grep_files` and `git_grep`.
    Matches {
        /// The matching lines, without context. Empty in the modes `files` and `count`.
        matches: Vec<Match>,
        /// The files that match.
        files: Vec<String>,
        /// How many lines match in each of `files`. Empty in the mode `files`.
        counts: Vec<usize>,
        /// False if the search found more than it kept.
        complete: bool,
    }

    /// A matching line.
    Match {
        /// The file.
        path: String,
        /// The line's number.
        line: u64,
        /// The line. A very long one is cut, and marked with `…`.
        text: String,
    }

    /// From `glob`, `list_directory` and `tree`.
    Entries {
        /// What was found.
        entries: Vec<Entry>,
        /// How many there are, with those that were not kept.
        total: usize,
    }

    /// A file, a directory or a link.
    Entry {
        /// Where it is.
        path: String,
        /// `file`, `directory`, `link` or `special`.
        kind: String,
        /// A file's bytes. Only `list_directory` gives it.
        size: Option<u64>,
    }

    /// From `read_file`.
    Lines {
        /// The file.
        path: String,
        /// The number of the first of `lines`.
        first_line: u64,
        /// The lines, without their endings. A very long one is cut, and ends in `…`.
        lines: Vec<String>,
        /// How many lines the file has, if it was read to the end.
        total_lines: Option<u64>,
    }

    /// From the tools that run a command or a snippet, or read a background process.
    Run {
        /// Absent while the process runs.
        exit_code: Option<i32>,
        /// The signal that ended it, such as `SIGSEGV`.
        signal: Option<String>,
        /// What it printed.
        stdout: String,
        /// What it printed as errors.
        stderr: String,
        /// The id of the process that `background` started, or that the command goes on as.
        process: Option<String>,
    }

    /// From `process_start` and `process_list`.
    Processes {
        /// The one that was started, or all of them.
        processes: Vec<Process>,
    }

    /// A background process.
    Process {
        /// What the other process tools take.
        id: String,
        /// Its process id.
        pid: u32,
        /// How it was started.
        command: String,
        /// Absent while it runs.
        exit_code: Option<i32>,
    }

    /// From the tools that run tests.
    Tests {
        /// Whether the run counts as passed. A run that found no tests does not.
        ok: bool,
        /// Absent if the runner printed none.
        counts: Option<TestCounts>,
        /// Each failed test.
        failures: Vec<Problem>,
    }

    /// How many tests ended in each way.
    TestCounts {
        /// Tests that passed.
        passed: usize,
        /// Tests that failed.
        failed: usize,
        /// Tests that did not run.
        skipped: usize,
        /// Failures outside any test, or in setting one up.
        errors: usize,
    }

    /// From `lint`.
    Problems {
        /// What the linter found.
        problems: Vec<Problem>,
    }

    /// A failed test, or a linter's finding.
    Problem {
        /// The file, if one was named.
        path: Option<String>,
        /// The line in that file.
        line: Option<u64>,
        /// The test's name. Empty for a finding.
        name: String,
        /// What is wrong.
        message: String,
    }

    /// From `outline`, `parse_ruby` and `find_symbol`.
    Symbols {
        /// The definitions.
        symbols: Vec<Symbol>,
    }

    /// A definition in source code.
    Symbol {
        /// The file.
        path: String,
        /// Its name, with `.` between the parts.
        name: String,
        /// Its heading, on one line.
        signature: String,
        /// Where it starts.
        first_line: usize,
        /// Where it ends.
        last_line: usize,
    }

    /// From `csv_read` and the query tools.
    Values {
        /// The rows, or the results of the query.
        values: Vec<Value>,
    }

    /// From `list_changes`.
    Changes {
        /// The newest first.
        changes: Vec<Change>,
    }

    /// A change in the undo journal.
    Change {
        /// What `undo` takes.
        id: String,
        /// When it was made, in seconds since the Unix epoch.
        time: u64,
        /// The tool that made it.
        tool: String,
        /// The command line, if a command made it.
        command: Option<String>,
        /// That command's exit code, if it had ended.
        exit_code: Option<i32>,
        /// The client or the subagent that asked for it, if it gave a name.
        agent: Option<String>,
        /// Whether a background process made it.
        in_background: bool,
        /// The first of its paths.
        paths: Vec<String>,
        /// How many paths it has in all.
        path_count: usize,
        /// Whether it has been undone.
        undone: bool,
    }

    /// From `git_status`.
    Status {
        /// Absent when HEAD is detached.
        branch: Option<String>,
        /// Paths with changes that the next commit will hold.
        staged: Vec<String>,
        /// Tracked paths with other changes.
        unstaged: Vec<String>,
        /// Paths that git does not track.
        untracked: Vec<String>,
        /// Paths with a conflict to resolve.
        conflicted: Vec<String>,
    }

    /// From `git_diff`.
    Patches {
        /// One for each file.
        patches: Vec<Patch>,
    }

    /// How one file changed.
    Patch {
        /// The file.
        path: String,
        /// `modified`, `added`, `deleted`, `renamed` or `conflicted`.
        kind: String,
        /// Lines added.
        added: u64,
        /// Lines removed.
        removed: u64,
        /// The unified diff without its header. Empty for a binary or withheld file, and with `stat`.
        hunks: String,
    }

    /// From `git_log` and `git_commit`.
    Commits {
        /// The newest first.
        commits: Vec<Commit>,
    }

    /// A commit.
    Commit {
        /// Its short id.
        id: String,
        /// The author's name.
        author: String,
        /// When it was written.
        time: String,
        /// The first line of its message.
        subject: String,
    }

    /// From `web_search`.
    Hits {
        /// The best first.
        hits: Vec<Hit>,
    }

    /// A page that a search found.
    Hit {
        /// Its title.
        title: String,
        /// Its address.
        url: String,
        /// A part of its text.
        snippet: String,
    }

    /// From `http_request`.
    Response {
        /// The HTTP status.
        status: u16,
        /// Names and values, in order.
        headers: Vec<(String, String)>,
        /// The body as text. Empty if it is binary.
        body: String,
    }
}

impl Matches {
    pub(crate) fn new(found: Vec<FileMatches>, complete: bool) -> Self {
        let mut all = Self { complete, ..Self::default() };
        for FileMatches { path, lines, count, .. } in found {
            let lines = lines.into_iter().filter(|line| line.is_match);
            all.matches.extend(lines.map(|line| Match { path: path.clone(), line: line.number, text: line.text }));
            all.counts.push(count);
            all.files.push(path);
        }
        all
    }
}

impl Entries {
    pub(crate) fn new(listing: files::Listing, has_sizes: bool) -> Self {
        let entry = |entry: files::Entry| Entry {
            kind: word(entry.kind),
            size: (has_sizes && entry.kind == files::Kind::File).then_some(entry.size),
            path: entry.path,
        };
        Self { total: listing.total, entries: listing.entries.into_iter().map(entry).collect() }
    }
}

impl Processes {
    pub(crate) fn new(all: Vec<toolcrib_core::process::ProcessInfo>) -> Self {
        let processes = all.into_iter().map(|process| Process {
            id: process.id,
            pid: process.pid,
            command: process.command,
            exit_code: process.exit.map(|exit| exit.code),
        });
        Self { processes: processes.collect() }
    }
}

#[cfg(feature = "data")]
impl Values {
    pub(crate) fn new(json_lines: &str) -> Self {
        let value = |line: &str| serde_json::from_str(line).unwrap_or_else(|_| line.into());
        Self { values: json_lines.lines().map(value).collect() }
    }
}

impl Patches {
    pub(crate) fn new(files: Vec<FileDiff>) -> Self {
        let patch = |FileDiff { file, added, removed, hunks, .. }| Patch {
            kind: word(file.kind),
            path: file.path,
            added,
            removed,
            hunks,
        };
        Self { patches: files.into_iter().map(patch).collect() }
    }
}

impl Commits {
    pub(crate) fn new(commits: Vec<git::Commit>) -> Self {
        let commit = |git::Commit { id, author, time, subject, .. }| Commit { id, author, time, subject };
        Self { commits: commits.into_iter().map(commit).collect() }
    }
}

fn word<T: std::fmt::Debug>(variant: T) -> String {
    format!("{variant:?}").to_lowercase()
}
