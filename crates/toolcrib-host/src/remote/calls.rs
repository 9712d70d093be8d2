//! Every port request as data, and what each may do.

use serde::{Deserialize, Serialize};
use toolcrib_core::Bytes;
use toolcrib_core::authoring::Publish;
use toolcrib_core::files::Review;
use toolcrib_core::files::{ChangeSet, ReadBytes, ReadLines, Search, Undo, Walk};
use toolcrib_core::git::{
    AddRequest, BlameRequest, CheckoutRequest, CommitRequest, DiffRequest, GrepRequest, LogRequest, ShowRequest,
};
use toolcrib_core::process::{Input, Poll, PythonWorker, Run, Snippet};

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// The number of the terms that it is made under.
    pub terms: u64,
    /// The tool that it is made for, if any.
    pub tool: Option<String>,
    /// A person must agree before it takes effect.
    #[serde(default)]
    pub asks: bool,
    pub call: Call,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Call {
    Resolve(Vec<String>),
    ReadLines(ReadLines),
    ReadBytes(ReadBytes),
    Walk(Walk),
    Search(Search),
    Commit(ChangeSet),
    Spool(Option<u64>, Bytes),
    ReleaseSpool(u64),
    Changes(usize),
    Undo(Undo),
    Review(Review),
    Checkpoint(bool),

    Run(Run),
    RunSnippet(Snippet),
    Finds(Run),
    Start(Run),
    Poll(Poll),
    Write(Input),
    Processes,
    Kill(String),
    /// The only kind of service that runs far: a mounted server's settings may hold keys.
    OpenWorker(PythonWorker),
    Receive(String, f64),
    ReleaseService(String),

    GitStatus(String),
    GitDiff(DiffRequest),
    GitLog(LogRequest),
    GitShowCommit(ShowRequest),
    GitShowPath(ShowRequest),
    GitBlame(BlameRequest),
    GitGrep(GrepRequest),
    GitBranches(String, bool),
    GitAdd(AddRequest),
    GitCommit(CommitRequest),
    GitCheckout(CheckoutRequest),

    Skills(),
    LoadSkill(String),
    ReadSkill(String, String),

    WorkingCopy(),
    Versions(),
    Version(u64),
    VersionFiles(u64),
    Publish(Publish),
    PrepareData(),
}

/// What a request may do, which decides its gate, whether it can be cancelled, and what losing its reply means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It reads, or ends something that this connection started.
    None,
    /// It leads up to a change or a run, and leaves the workspace as it is.
    Prepares,
    ChangesFiles,
    ChangesRepository,
    Publishes,
    Runs,
}

impl Call {
    pub fn effect(&self) -> Effect {
        use Call::*;
        match self {
            Resolve(_) | ReadLines(_) | ReadBytes(_) | Walk(_) | Search(_) | ReleaseSpool(_) | Changes(_)
            | Review(_) => Effect::None,
            Poll(_) | Processes | Kill(_) | ReleaseService(_) => Effect::None,
            GitStatus(_) | GitDiff(_) | GitLog(_) | GitShowCommit(_) | GitShowPath(_) => Effect::None,
            GitBlame(_) | GitGrep(_) | GitBranches(..) => Effect::None,
            Skills() | LoadSkill(_) | ReadSkill(..) => Effect::None,
            WorkingCopy() | Versions() | Version(_) | VersionFiles(_) => Effect::None,
            Commit(change) if change.dry_run => Effect::Prepares,
            Checkpoint(_) | Spool(..) | Finds(_) | PrepareData() => Effect::Prepares,
            Publish(_) => Effect::Publishes,
            Commit(_) | Undo(_) => Effect::ChangesFiles,
            GitAdd(_) | GitCommit(_) | GitCheckout(_) => Effect::ChangesRepository,
            Run(_) | RunSnippet(_) | Start(_) | Write(_) | OpenWorker(_) | Receive(..) => Effect::Runs,
        }
    }

    /// Whether the near end waits to hear how it ended even after a cancellation.
    pub fn is_waited_out(&self) -> bool {
        self.effect().runs_to_its_end() || matches!(self, Self::Run(_) | Self::RunSnippet(_) | Self::Start(_))
    }

    pub fn lifts_guard(&self) -> bool {
        match self {
            Self::ReadLines(request) => request.outside_jail,
            Self::ReadBytes(request) => request.outside_jail,
            Self::Commit(change) => change.outside_jail,
            Self::Run(request) | Self::Start(request) => request.skip_allowlist,
            _ => false,
        }
    }
}

impl Effect {
    /// Once it has changed anything, neither a cancellation nor the connection's end cuts it short.
    pub fn runs_to_its_end(self) -> bool {
        matches!(self, Self::ChangesFiles | Self::ChangesRepository | Self::Publishes)
    }

    /// What to tell a model whose request was sent and never answered.
    pub fn when_unanswered(self) -> &'static str {
        match self {
            Self::None | Self::Prepares => "Nothing was changed by this request",
            Self::ChangesFiles => {
                "The change may or may not have happened, but not in part: look at the files before you repeat it"
            }
            Self::ChangesRepository => {
                "The change may or may not have happened: look at the repository before you repeat it"
            }
            Self::Publishes => "The version may or may not have been added: list the versions before you repeat it",
            Self::Runs => "The program may have run, in whole or in part: check its effects before you repeat it",
        }
    }
}
