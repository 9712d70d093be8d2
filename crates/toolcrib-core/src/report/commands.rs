//! Causes and notes about commands, sandboxes and background processes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::process::Origin;
use crate::text::human_size;
use crate::{Error, ErrorCode};

/// Why a program was not run, or could not be reached. A `reason` is in the system's words, or in a program's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum CommandCause {
    // The guards.
    ExecDisabled,
    EmptyCommand,
    ShellOff,
    Blocked { entry: String },
    NotAllowed { command: String, allowed: Vec<String> },

    // Finding the program.
    NotInstalled { program: String },
    /// Tools can write there, so a bare name on the allowlist must not lead to it.
    OnlyInWorkspace { program: String },
    NoProgramAt { path: String },
    NotExecutable { path: String },
    BrokenInterpreter { path: String, reason: String },
    UnknownServer { name: String },

    // Starting it.
    NoSupervisor,
    NulInArgument,
    ArgumentsTooLong,
    CannotEnter { directory: String, reason: String },
    ProgramMissing { path: String },
    /// The file exists, and yet the system says that it does not.
    BadInterpreterLine { path: String },
    CannotStart { path: String, reason: String },

    // The sandbox.
    NoSandbox { failures: Vec<SandboxFailure>, fix: String },
    KeeperFailed { reason: String },
    SandboxNotOpened { reason: String },
    /// An authored tool was granted the workspace, and this sandbox would show it the denied files too.
    CannotMask,
    NoScratchSpace { path: String, reason: String },
    HomeNotFurnished { path: String, reason: String },
    ProxyNotOpened { reason: String },
    /// `grant` is the table beneath `grants` whose `hosts` would allow it.
    HostRefused { host: String, grant: String },
    HostUnreachable { host: String, reason: String },
    BadProxyRequest,

    // A snippet's files.
    ScratchPathNotPlain { path: String },
    ScratchPathTaken { path: String },
    BadSaveGlob { reason: String },
    SaveOutsideScratch,
    TooMuchToSave { max_size: String, max_files: usize },
    CannotReadBack { path: String, reason: String },

    // Background processes and services. A service has no id that the model knows.
    TooManyProcesses { limit: usize, running: Vec<String> },
    UnknownProcess { id: String, known: Vec<String> },
    AmbiguousName { ids: Vec<String> },
    ServiceGone,
    BadUntil { reason: String },
    ProcessEnded { id: Option<String>, exit_code: i32 },
    InputClosed { id: Option<String> },
    InputNotRead { id: String, written: usize, total: usize },
}

/// Why one kind of sandbox does not work here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxFailure {
    pub sandbox: String,
    pub reason: String,
}

/// What the reader of a command's result should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum CommandNote {
    // Processes that it started and did not wait for.
    LeftoversEnded { origin: Origin },
    LeftoversKept { id: String },
    /// They would have been kept, but `max_processes` were already running.
    NoRoomForLeftovers { limit: usize, running: Vec<String> },
    /// The program of a background process has exited, and what it started runs on.
    LauncherExited { exit_code: i32 },

    // Why a command that has not ended became a background process.
    WaitsForInput,
    OutlastedItsCall { seconds: u64 },

    // The limit that ended it.
    EndedAtTimeout,
    KilledAt(CommandCap),
    /// Judged from what it printed.
    SeemsToHaveHit(CommandCap),
    FileTooLarge { max_bytes: u64 },

    // The part of the sandbox that its error seems to be about.
    NoNetwork,
    NetworkOnlyByProxy,
    NoSigningKeys,
    SnippetSeesOnlyItsFiles,
    PathMasked { path: String },
    PathFrozen { path: String },
    PathReadOnly { path: String },
    PathHidden { path: String },

    // What the sandbox's guards did.
    /// The command was shown the file without the keys and logins in it.
    LoginsMasked { path: String },
    SecretKept { path: String },
    ChangeRefused(super::RefusedChange),

    // The ways in and out of the sandbox.
    NoPrivateNetwork { reason: String },
    PortNotPublished { port: u16, reason: String },
    ProxyRefused(Box<Error>),
}

/// A limit on a command, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandCap {
    SandboxMemory(u64),
    SandboxTasks(u64),
    ProcessMemory(u64),
}

impl CommandCause {
    pub fn code(&self) -> ErrorCode {
        use CommandCause::*;
        match self {
            ExecDisabled => ErrorCode::ExecDisabled,
            ShellOff | Blocked { .. } | NotAllowed { .. } => ErrorCode::CommandDenied,
            EmptyCommand | NulInArgument | BadProxyRequest | BadSaveGlob { .. } | SaveOutsideScratch => {
                ErrorCode::BadArguments
            }
            NotInstalled { .. }
            | OnlyInWorkspace { .. }
            | NoProgramAt { .. }
            | NotExecutable { .. }
            | BrokenInterpreter { .. }
            | NoSupervisor
            | ProgramMissing { .. }
            | BadInterpreterLine { .. } => ErrorCode::Unavailable,
            UnknownServer { .. } | UnknownProcess { .. } | ServiceGone => ErrorCode::NotFound,
            ArgumentsTooLong | TooMuchToSave { .. } => ErrorCode::TooLarge,
            CannotEnter { .. }
            | CannotStart { .. }
            | NoScratchSpace { .. }
            | HomeNotFurnished { .. }
            | CannotReadBack { .. }
            | ProcessEnded { .. }
            | InputClosed { .. } => ErrorCode::IoError,
            NoSandbox { .. } | KeeperFailed { .. } | SandboxNotOpened { .. } | CannotMask | ProxyNotOpened { .. } => {
                ErrorCode::SandboxUnavailable
            }
            HostRefused { .. } => ErrorCode::UrlBlocked,
            HostUnreachable { .. } => ErrorCode::RequestFailed,
            ScratchPathNotPlain { .. } => ErrorCode::BadPath,
            ScratchPathTaken { .. } => ErrorCode::AlreadyExists,
            TooManyProcesses { .. } => ErrorCode::TooManyProcesses,
            AmbiguousName { .. } => ErrorCode::Ambiguous,
            BadUntil { .. } => ErrorCode::BadRegex,
            InputNotRead { .. } => ErrorCode::Timeout,
        }
    }
}

impl fmt::Display for CommandCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use CommandCause::*;
        let process = |id: &Option<String>| id.clone().unwrap_or_else(|| "the process".to_owned());
        match self {
            ExecDisabled => f.write_str("running programs needs the operator's --exec"),
            EmptyCommand => f.write_str("`command` is empty"),
            ShellOff => f.write_str("the `shell` setting is off"),
            Blocked { entry } => write!(f, "the operator has blocked `{entry}` (`blocked_commands`)"),
            NotAllowed { command, allowed } => write!(
                f,
                "`{command}` is not allowed. A command must start with one of: {}. The operator can add more with \
                 --allow-command",
                if allowed.is_empty() { "(nothing)".to_owned() } else { allowed.join(", ") }
            ),

            NotInstalled { program } => write!(f, "`{program}` is not installed, or not on toolcrib's PATH"),
            OnlyInWorkspace { program } => write!(
                f,
                "`{program}` is on the PATH only inside the workspace, where the allowlist must name it by its path"
            ),
            NoProgramAt { path } => write!(f, "there is no program at {path}"),
            NotExecutable { path } => write!(f, "{path} is not executable; it needs `chmod +x`"),
            BrokenInterpreter { path, reason } => write!(f, "{path} does not work: {reason}"),
            UnknownServer { name } => write!(f, "the settings have no `mcp_servers.{name}.command`"),

            NoSupervisor => f.write_str(
                "running a program needs a supervisor, and there is no program to start as one. The host program can \
                 call `toolcrib::init()` first in `main`, set `worker_program` to a `toolcrib` binary, or have one on \
                 its PATH",
            ),
            NulInArgument => f.write_str("an argument holds a NUL character, which no program can take"),
            ArgumentsTooLong => f.write_str("the arguments are longer than the system allows"),
            CannotEnter { directory, reason } => write!(f, "cannot enter {directory}: {reason}"),
            ProgramMissing { path } => write!(f, "{path} does not exist"),
            BadInterpreterLine { path } => {
                write!(f, "cannot start {path}: the interpreter in its #! line is missing, or that line ends in CRLF")
            }
            CannotStart { path, reason } => write!(f, "cannot start {path}: {reason}"),

            NoSandbox { failures, fix } => {
                let failures: Vec<String> =
                    failures.iter().map(|it| format!("{}: {}", it.sandbox, it.reason)).collect();
                write!(f, "nothing ran, because no sandbox works here. {}. {fix}", failures.join("; "))
            }
            KeeperFailed { reason } => {
                write!(f, "the session's sandbox did not start ({reason}); check `worker_program`")
            }
            SandboxNotOpened { reason } => write!(f, "the sandbox did not start ({reason}); see `toolcrib doctor`"),
            CannotMask => f.write_str(
                "`grants.authored.workspace` needs a sandbox that can hide denied files; see `toolcrib doctor`",
            ),
            NoScratchSpace { path, reason } => {
                write!(f, "cannot make scratch space at {path}: {reason}. The operator can set TMPDIR")
            }
            HomeNotFurnished { path, reason } => {
                write!(
                    f,
                    "cannot copy the user's settings into the sandbox's home: {reason}. The user can delete {path}"
                )
            }
            ProxyNotOpened { reason } => write!(f, "cannot open the sandbox's proxy: {reason}"),
            HostRefused { host, grant } if grant == "commands" => {
                write!(f, "the sandbox refused {host}; the user can allow it with --allow-host {host}")
            }
            HostRefused { host, grant } => {
                write!(f, "the sandbox refused {host}; the user can allow it with `grants.{grant}.hosts`")
            }
            HostUnreachable { host, reason } => {
                write!(f, "{host} is allowed, but the sandbox's proxy could not reach it: {reason}")
            }
            BadProxyRequest => f.write_str("the sandbox's proxy takes CONNECT, or a whole http URL"),

            ScratchPathNotPlain { path } => write!(f, "{path} is not a plain relative path"),
            ScratchPathTaken { path } => write!(f, "two files would be {path} in the sandbox"),
            BadSaveGlob { reason } => write!(f, "`save`: {reason}"),
            SaveOutsideScratch => f.write_str("`save` takes paths from the snippet's own directory, such as out/*.csv"),
            TooMuchToSave { max_size, max_files } => {
                write!(f, "`save` comes to more than {max_size} (`max_file_bytes`) or {max_files} files")
            }
            CannotReadBack { path, reason } => write!(f, "cannot read {path}, which it wrote: {reason}"),

            TooManyProcesses { limit, running } => write_full(f, *limit, running),
            UnknownProcess { id, known } if known.is_empty() => {
                write!(
                    f,
                    "no background process has the id `{id}`. There are none; they last only as long as the server"
                )
            }
            UnknownProcess { id, known } => {
                write!(f, "no background process has the id `{id}`. The ids are: {}", known.join(", "))
            }
            AmbiguousName { .. } => f.write_str("several processes have that name"),
            ServiceGone => f.write_str("the process is no longer running"),
            BadUntil { reason } => write!(f, "`until` is a regex; put \\ before punctuation that is text. {reason}"),
            ProcessEnded { id, exit_code } => write!(f, "{} has ended with exit code {exit_code}", process(id)),
            InputClosed { id } => write!(f, "{} no longer takes input", process(id)),
            InputNotRead { id, written, total } => {
                write!(f, "{id} is not reading its input; only {written} of {total} bytes were written")
            }
        }
    }
}

impl fmt::Display for CommandNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use CommandNote::*;
        const LEFTOVERS_ENDED: &str = "processes that it left running were ended";
        match self {
            LeftoversEnded { .. } => f.write_str(LEFTOVERS_ENDED),
            LeftoversKept { id } => write!(f, "what it left running goes on as {id}"),
            NoRoomForLeftovers { limit, running } => {
                write!(f, "{LEFTOVERS_ENDED}: ")?;
                write_full(f, *limit, running)
            }
            LauncherExited { exit_code } => write!(f, "it exited with code {exit_code}, and what it started runs on"),

            WaitsForInput => f.write_str("it seems to wait for input"),
            OutlastedItsCall { seconds } => write!(f, "after {seconds} s it goes on in the background"),

            EndedAtTimeout => f.write_str("it was stopped at the `timeout` that its call named"),
            KilledAt(cap) => write!(f, "killed at {cap}"),
            SeemsToHaveHit(cap) => write!(f, "it seems to have hit {cap}"),
            FileTooLarge { max_bytes } => {
                write!(f, "a file may be at most {} here; write smaller ones", human_size(*max_bytes))
            }

            NoNetwork => f.write_str("the sandbox has no network unless the operator's `grants` give it one"),
            NetworkOnlyByProxy => f.write_str(
                "the sandbox has a loopback of its own, and no network but its proxy ($HTTPS_PROXY). The user can let \
                 a host through with --allow-host, such as localhost:5432, or all with `grants.commands.network`",
            ),
            NoSigningKeys => f.write_str("the user's signing keys are not in the sandbox"),
            SnippetSeesOnlyItsFiles => f.write_str(
                "a snippet sees only the workspace files named in `files`, and writes only in its own directory",
            ),
            PathMasked { path } => write!(
                f,
                "{path} is a secret, so it is masked here; the user can let commands read it with --allow-secret {path}"
            ),
            LoginsMasked { path } => write!(
                f,
                "the keys and logins in {path} are masked here; the user can let commands read them with \
                 --allow-secret {path}"
            ),
            SecretKept { path } => write!(f, "{path} is or holds a secret, so only the user can change or move it"),
            ChangeRefused(refused) => refused.fmt(f),
            PathFrozen { path } => write!(f, "{path} is kept read-only here; ask the user to make this change"),
            PathReadOnly { path } => {
                write!(f, "the sandbox cannot write {path}; the user can add it to `grants.commands.write_paths`")
            }
            PathHidden { path } => write!(
                f,
                "the sandbox does not show {path}; if it exists, the user can add it to `grants.commands.read_paths`"
            ),

            NoPrivateNetwork { reason } => write!(f, "no host is allowed and no port is published here: {reason}"),
            PortNotPublished { port, reason } => write!(f, "port {port} is not published: {reason}"),
            ProxyRefused(error) => f.write_str(error.message()),
        }
    }
}

impl fmt::Display for CommandCap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SandboxMemory(bytes) => write!(f, "the memory cap of {} (`sandbox_memory`)", human_size(bytes)),
            Self::SandboxTasks(tasks) => write!(f, "the cap of {tasks} processes and threads (`sandbox_pids`)"),
            Self::ProcessMemory(bytes) => write!(f, "the memory cap of {} (`process_memory`)", human_size(bytes)),
        }
    }
}

fn write_full(f: &mut fmt::Formatter<'_>, limit: usize, running: &[String]) -> fmt::Result {
    write!(f, "`max_processes` is {limit}, and these are running: {}", running.join(", "))
}
