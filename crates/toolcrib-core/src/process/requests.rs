//! The requests of the process port, and its replies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::report::Note;
use crate::{Bytes, record};

/// Who chose a command, which decides the guards that it meets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The model: it must be on the allowlist.
    #[default]
    Model,
    /// The model, as a line for the shell in `program`: the `shell` setting must allow it.
    Shell,
    /// A tool, such as the test runner that it detected. No allowlist applies.
    Tool,
}

/// The language of a snippet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Python,
    Ruby,
    Rust,
}

/// A long-lived child that toolcrib itself talks to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    /// Python in the sandbox, with the snippets' caps and `grants.authored`.
    Authored(PythonWorker),
    /// The program of the `[mcp_servers.NAME]` table with this name, unconfined and in the root.
    Mounted(String),
}

/// Names a running service. No tool takes one, so a model cannot reach a service as it can a background process.
///
/// The numbers are random, so that an id from a connection that was lost names nothing on the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServiceId {
    Authored(u64),
    Mounted(u64),
}

/// The kinds of environment in which a project installs programs of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    /// A virtual environment.
    #[default]
    Python,
    /// `node_modules`.
    Node,
}

/// When a command that is still running becomes a background process, so that its call can return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handover {
    #[default]
    Never,
    /// When it waits for input on its terminal. Its timeout still ends it.
    AtPrompt,
    /// Then, and also at its timeout, which does not end it.
    AtPromptOrTimeout,
}

/// What ends the wait of a poll, besides the process's exit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// Any new output.
    #[default]
    Output,
    /// Output after the last input, up to a prompt or a pause.
    Answer,
    /// Nothing else.
    Exit,
}

record! {
    /// Asks for a command to be run.
    pub struct Run {
        pub origin: Origin,
        /// A name to look up on the PATH, or a path from `cwd`. If there is no such program, the error is `unavailable`.
        pub program: String,
        pub args: Vec<String>,
        /// A directory in the jail. Empty is the root.
        pub cwd: String,
        /// More variables. Only a tool's command gets them.
        pub env: BTreeMap<String, String>,
        pub stdin: Bytes,
        /// Seconds, at most `max_command_timeout`.
        pub timeout: f64,
        /// A background process's label.
        pub name: Option<String>,
        /// It gets a terminal, which merges its stderr into its stdout. `stdin` is typed there, and does not end.
        pub pty: bool,
        /// Both keys of the unsafe override were given.
        pub skip_allowlist: bool,
        /// What a command leaves running becomes a background process, and is not ended with it.
        pub keeps_children: bool,
        pub handover: Handover,
    }

    /// Asks where a project has installed a program.
    pub struct ProjectProgram {
        pub ecosystem: Ecosystem,
        pub name: String,
        /// The project's directory, in the jail. Empty is the root.
        pub cwd: String,
    }

    /// Asks for code to be run in the sandbox.
    pub struct Snippet {
        pub language: Language,
        pub code: String,
        pub stdin: Bytes,
        pub files: Vec<ScratchFile>,
        pub timeout: f64,
        /// Globs for those of the files that it writes whose bytes are wanted.
        pub save: Vec<String>,
    }

    /// A file to put in the scratch directory.
    pub struct ScratchFile {
        /// Relative, without `..`.
        pub path: String,
        pub content: Bytes,
    }

    /// A Python process that starts in a fresh scratch directory.
    pub struct PythonWorker {
        /// The interpreter's arguments.
        pub args: Vec<String>,
        pub files: Vec<ScratchFile>,
        /// Absolute paths that it may read, in the jail or in this root's part of the state directory.
        pub read_paths: Vec<String>,
        /// Its home directory lasts across runs. Otherwise it is thrown away.
        pub lasting_home: bool,
    }

    /// What was kept of one stream: its start, then a gap of `dropped` bytes, then its end.
    pub struct Captured {
        pub head: Bytes,
        pub dropped: u64,
        pub tail: Bytes,
    }

    /// How a process ended.
    pub struct Exit {
        /// As a shell gives it: 128 and the signal's number, if a signal ended it.
        pub code: i32,
        /// That signal's name, such as `SIGSEGV`.
        pub signal: Option<String>,
        /// What the reader should know, such as a cap that was hit.
        pub notes: Vec<Note>,
    }

    /// A command that has ended, or has become a background process.
    pub struct Finished {
        /// The id of that process. `exit` then has only notes.
        pub goes_on_as: Option<String>,
        pub exit: Exit,
        /// The timeout in seconds, if that is what ended it.
        pub timed_out: Option<f64>,
        pub stdout: Captured,
        pub stderr: Captured,
        /// What a snippet wrote in its directory.
        pub left: LeftFiles,
    }

    /// The files that a snippet made or changed.
    pub struct LeftFiles {
        /// Those that `save` names.
        pub saved: Vec<ScratchFile>,
        /// The first few pictures, whether or not they are saved.
        pub pictures: Vec<ScratchFile>,
        /// The first few names of those that are not saved.
        pub unsaved: Vec<String>,
        pub unsaved_count: usize,
    }

    /// A background process.
    pub struct ProcessInfo {
        pub id: String,
        pub name: Option<String>,
        pub command: String,
        pub pid: u32,
        /// Seconds since it started.
        pub age: f64,
        /// `None` while it runs.
        pub exit: Option<Exit>,
    }

    /// Asks for a background process's new output.
    pub struct Poll {
        pub id: String,
        /// The most seconds to wait.
        pub wait: f64,
        pub awaited: Awaited,
        /// A match for this is awaited instead.
        pub until: Option<String>,
        /// The output is left for the next poll to give again.
        pub peek: bool,
    }

    /// A background process's new output.
    pub struct Polled {
        pub process: ProcessInfo,
        pub stdout: Captured,
        pub stderr: Captured,
        /// `until` was found.
        pub matched: bool,
    }

    /// Bytes for a background process's stdin.
    pub struct Input {
        pub id: String,
        pub bytes: Bytes,
        /// End its input afterwards.
        pub close: bool,
    }

    /// A service's new bytes.
    pub struct Received {
        pub stdout: Bytes,
        /// The most recent of what is new.
        pub stderr: Bytes,
        /// Set once it has ended and all of its stdout has been received.
        pub exit: Option<Exit>,
    }
}
