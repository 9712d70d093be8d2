//! Every method of the workspace's ports as data, and what each may do.
//!
//! To forward a new method, add a variant to [`PortCall`] and give it an effect here, name it in the client's `ports`,
//! and carry it out in the server's `backends`.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use toolcrib_core::authoring::Publish;
use toolcrib_core::files::{ChangeSet, Checkpoint, ReadBytes, ReadLines, Review, Search, Undo, Walk};
use toolcrib_core::git::{
    AddRequest, BlameRequest, CheckoutRequest, CommitRequest, DiffRequest, GrepRequest, LogRequest, ShowRequest,
};
use toolcrib_core::process::{Input, Poll, ProjectProgram, PythonWorker, Run, ServiceId, Snippet};
use toolcrib_core::report::PossibleEffect;
use toolcrib_core::{Bytes, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Request<C = PortCall> {
    /// The number of the restrictions that it is made under.
    pub restrictions: u64,
    /// The tool that it is made for, if any.
    pub tool: Option<String>,
    /// The client or the subagent that called that tool, which the history records with each change.
    pub agent: Option<String>,
    /// A person must agree before it takes effect.
    pub needs_approval: bool,
    pub call: C,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PortCall {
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
    Checkpoint(Checkpoint),

    Run(Run),
    RunSnippet(Snippet),
    Finds(Run),
    ProjectProgram(ProjectProgram),
    Start(Run),
    Poll(Poll),
    Write(Input),
    Processes,
    Kill(String),
    /// The only kind of service that runs at the server: a mounted server's settings may hold keys.
    OpenWorker(PythonWorker),
    Send(ServiceId, Bytes),
    Receive(ServiceId, f64),
    StopService(ServiceId),
    ReleaseService(ServiceId),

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

    /// For a fork in a pod: see [`CopyBack::piece`].
    CopyBack(Option<String>),
}

/// The port through which a fork's pod hands over its changes. Only a server in such a pod has it.
#[async_trait]
pub(crate) trait CopyBack: Send + Sync {
    /// With a generation, the first piece of an archive of what has changed since. Without one, the next piece.
    async fn piece(&self, since: Option<String>) -> Result<Piece>;
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Piece {
    More(Bytes),
    /// It is empty if nothing has changed.
    Last {
        bytes: Bytes,
        unreadable: Vec<String>,
    },
    /// The pod never had that generation, so the fork has moved on to another.
    WrongPod,
}

impl PortCall {
    /// It decides whether the request needs the gate, whether it can be cancelled, and what losing its reply means.
    pub fn effect(&self) -> PossibleEffect {
        use PortCall::*;
        match self {
            Resolve(_) | ReadLines(_) | ReadBytes(_) | Walk(_) | Search(_) | ReleaseSpool(_) | Changes(_)
            | Review(_) => PossibleEffect::Reads,
            Poll(_) | Processes | Kill(_) | StopService(_) | ReleaseService(_) => PossibleEffect::Reads,
            GitStatus(_) | GitDiff(_) | GitLog(_) | GitShowCommit(_) | GitShowPath(_) => PossibleEffect::Reads,
            GitBlame(_) | GitGrep(_) | GitBranches(..) => PossibleEffect::Reads,
            Skills() | LoadSkill(_) | ReadSkill(..) => PossibleEffect::Reads,
            WorkingCopy() | Versions() | Version(_) | VersionFiles(_) | CopyBack(_) => PossibleEffect::Reads,
            Commit(change) if change.dry_run => PossibleEffect::Prepares,
            Checkpoint(_) | Spool(..) | Finds(_) | ProjectProgram(_) | PrepareData() => PossibleEffect::Prepares,
            Publish(_) => PossibleEffect::Publishes,
            Commit(_) | Undo(_) => PossibleEffect::ChangesFiles,
            GitAdd(_) | GitCommit(_) | GitCheckout(_) => PossibleEffect::ChangesRepository,
            Run(_) | RunSnippet(_) | Start(_) | Write(_) | OpenWorker(_) | Send(..) | Receive(..) => {
                PossibleEffect::Runs
            }
        }
    }

    /// Whether the files may be different afterwards, through it or through a background process that it asks about.
    pub fn may_leave_changes(&self) -> bool {
        use PortCall::*;
        matches!(self, Poll(_) | Processes | Kill(_) | StopService(_) | Checkpoint(_))
            || !matches!(self.effect(), PossibleEffect::Reads | PossibleEffect::Prepares)
    }

    /// Once it has changed anything, neither a cancellation nor the connection's end cuts it short.
    pub fn runs_to_its_end(&self) -> bool {
        use PossibleEffect::*;
        matches!(self.effect(), ChangesFiles | ChangesRepository | Publishes)
    }

    /// Whether the client waits to hear how it ended even after a cancellation, because it may have changed files.
    pub fn is_awaited_after_cancel(&self) -> bool {
        self.runs_to_its_end() || matches!(self, Self::Run(_) | Self::RunSnippet(_) | Self::Start(_))
    }

    /// Whether it may be so large that it should be encoded off the async threads.
    pub fn carries_files(&self) -> bool {
        matches!(self, Self::Commit(_) | Self::Spool(..) | Self::RunSnippet(_))
    }

    /// Whether it uses the unsafe override.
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
