//! The workspace's ports at the client. Each method is one round trip to the server.
//!
//! The exception is mounted MCP servers. Their settings may hold keys, so they run on this machine.

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use toolcrib_core::authoring::{AuthoringBackend, History, Publish, Version, WorkingCopy};
use toolcrib_core::files::{
    Change, ChangeSet, Checkpoint, Committed, FileBackend, FileBytes, Found, Lines, Listing, ReadBytes, ReadLines,
    Review, Reviewed, Search, Undo, Undone, Walk,
};
use toolcrib_core::git::{
    AddRequest, Added, Blame, BlameRequest, Branch, CheckoutRequest, CommitRequest, Diff, DiffRequest, GitReader,
    GitWriter, Grep, GrepRequest, Log, LogRequest, NewCommit, ShowRequest, ShownCommit, ShownPath, Status, Switched,
};
use toolcrib_core::process::{
    Finished, Input, Poll, Polled, ProcessBackend, ProcessInfo, ProjectProgram, Received, Run, ScratchFile, Service,
    ServiceId, Snippet,
};
use toolcrib_core::report::{Cause, HostCause, RemoteCause, SkillCause};
use toolcrib_core::skills::{LoadedSkill, SkillBackend, SkillList};
use toolcrib_core::{Bytes, Call, Error, ErrorCode, Ports, Result};
use toolcrib_workspace::Site;

use super::Route;
use crate::local::NO_PROXY;
use crate::remote::request::PortCall;
use crate::remote::restrictions::disables_skills;

pub(crate) fn install(site: &Site, client: Arc<dyn Route>, ports: &mut Ports) -> Result<()> {
    let mut local = Ports::default();
    toolcrib_exec::install(site, NO_PROXY, &mut local)?;
    let remote = RemotePorts {
        client,
        call: Call::default(),
        local_processes: local.get()?,
        skills_disabled: disables_skills(&site.config),
    };

    macro_rules! install {
        ($($port:ident)*) => {$(
            let unbound = remote.clone();
            ports.set_per_call::<dyn $port>(move |call| Arc::new(RemotePorts { call: call.clone(), ..unbound.clone() }));
        )*};
    }
    install!(FileBackend ProcessBackend GitReader GitWriter SkillBackend AuthoringBackend);
    Ok(())
}

#[derive(Clone)]
struct RemotePorts {
    client: Arc<dyn Route>,
    /// The tool call that these ports serve.
    call: Call,
    /// For mounted servers.
    local_processes: Arc<dyn ProcessBackend>,
    skills_disabled: bool,
}

/// Implements a port whose listed methods send their arguments as a [`PortCall`]. Other methods follow in braces.
macro_rules! forward {
    ($port:ident { $($method:ident($($argument:ident: $ty:ty),*) -> $reply:ty = $call:ident;)* } $({ $($rest:tt)* })?) => {
        #[async_trait]
        impl $port for RemotePorts {
            $(async fn $method(&self, $($argument: $ty),*) -> Result<$reply> {
                self.client.ask(&self.call, PortCall::$call($($argument),*)).await
            })*
            $($($rest)*)?
        }
    };
}

forward!(FileBackend {
    resolve(paths: Vec<String>) -> Vec<String> = Resolve;
    read_lines(request: ReadLines) -> Lines = ReadLines;
    read_bytes(request: ReadBytes) -> FileBytes = ReadBytes;
    walk(request: Walk) -> Listing = Walk;
    search(request: Search) -> Found = Search;
    commit(change: ChangeSet) -> Committed = Commit;
    spool(id: Option<u64>, bytes: Bytes) -> u64 = Spool;
    changes(limit: usize) -> Vec<Change> = Changes;
    undo(request: Undo) -> Undone = Undo;
    review(request: Review) -> Reviewed = Review;
    checkpoint(request: Checkpoint) -> Committed = Checkpoint;
} {
    fn release(&self, id: u64) {
        self.client.tell(PortCall::ReleaseSpool(id));
    }
});

forward!(GitReader {
    status(repo: String) -> Status = GitStatus;
    diff(request: DiffRequest) -> Diff = GitDiff;
    log(request: LogRequest) -> Log = GitLog;
    show_commit(request: ShowRequest) -> ShownCommit = GitShowCommit;
    show_path(request: ShowRequest) -> ShownPath = GitShowPath;
    blame(request: BlameRequest) -> Blame = GitBlame;
    grep(request: GrepRequest) -> Grep = GitGrep;
    branches(repo: String, remotes: bool) -> Vec<Branch> = GitBranches;
});

forward!(GitWriter {
    add(request: AddRequest) -> Added = GitAdd;
    commit(request: CommitRequest) -> NewCommit = GitCommit;
    checkout(request: CheckoutRequest) -> Switched = GitCheckout;
});

forward!(SkillBackend {
    list() -> SkillList = Skills;
    load(name: String) -> LoadedSkill = LoadSkill;
    read(name: String, path: String) -> FileBytes = ReadSkill;
} {
    /// Listing the tools must not wait for a connection, so the server is taken to have some.
    fn check_any(&self) -> Result<()> {
        if self.skills_disabled {
            return Err(SkillCause::NoSkills { directories: Vec::new() }.into());
        }
        Ok(())
    }
});

forward!(AuthoringBackend {
    working_copy() -> WorkingCopy = WorkingCopy;
    history() -> History = Versions;
    version(number: u64) -> Version = Version;
    files(number: u64) -> Vec<ScratchFile> = VersionFiles;
    publish(request: Publish) -> u64 = Publish;
    prepare_data() -> () = PrepareData;
});

forward!(ProcessBackend {
    run(request: Run) -> Finished = Run;
    run_snippet(request: Snippet) -> Finished = RunSnippet;
    finds(request: Run) -> bool = Finds;
    project_program(request: ProjectProgram) -> Option<String> = ProjectProgram;
    start(request: Run) -> ProcessInfo = Start;
} {
    async fn poll(&self, request: Poll) -> Result<Polled> {
        self.ask_of_process(PortCall::Poll(request)).await
    }

    async fn write(&self, request: Input) -> Result<()> {
        self.ask_of_process(PortCall::Write(request)).await
    }

    async fn list(&self) -> Result<Vec<ProcessInfo>> {
        self.client.ask(&self.call, PortCall::Processes).await
    }

    async fn kill(&self, id: String) -> Result<Polled> {
        self.ask_of_process(PortCall::Kill(id)).await
    }

    async fn open(&self, request: Service) -> Result<ServiceId> {
        match request {
            Service::Mounted(_) => self.local_processes.open(request).await,
            Service::Authored(worker) => self.client.ask(&self.call, PortCall::OpenWorker(worker)).await,
        }
    }

    async fn send(&self, id: ServiceId, bytes: Bytes) -> Result<()> {
        match id {
            ServiceId::Mounted(_) => self.local_processes.send(id, bytes).await,
            // A service's caller takes a failed write for one that did not arrive, and repeats it. This one may have
            // arrived, so the loss is left for the `receive` that follows to report.
            ServiceId::Authored(_) => match self.ask_of_process(PortCall::Send(id, bytes)).await {
                Err(error) if is_connection_lost(&error) => Ok(()),
                sent => sent,
            },
        }
    }

    async fn receive(&self, id: ServiceId, wait: f64) -> Result<Received> {
        match id {
            ServiceId::Mounted(_) => self.local_processes.receive(id, wait).await,
            // JSON has no infinity.
            ServiceId::Authored(_) => self.ask_of_process(PortCall::Receive(id, wait.min(f64::MAX))).await,
        }
    }

    async fn stop(&self, id: ServiceId) -> Result<Polled> {
        match id {
            ServiceId::Mounted(_) => self.local_processes.stop(id).await,
            ServiceId::Authored(_) => self.ask_of_process(PortCall::StopService(id)).await,
        }
    }

    fn release(&self, id: ServiceId) {
        match id {
            ServiceId::Mounted(_) => self.local_processes.release(id),
            ServiceId::Authored(_) => self.client.tell(PortCall::ReleaseService(id)),
        }
    }
});

impl RemotePorts {
    /// A request about one process. If the server does not know it, that may be because a connection was lost between
    /// calls, when there was nobody to tell.
    async fn ask_of_process<T: DeserializeOwned + Send + 'static>(&self, call: PortCall) -> Result<T> {
        match self.client.ask(&self.call, call).await {
            Err(error) if error.code() == ErrorCode::NotFound && self.client.was_lost() => {
                Err(RemoteCause::ProcessLost { not_found: error }.into())
            }
            outcome => outcome,
        }
    }
}

/// Whether the request was perhaps carried out and never answered.
fn is_connection_lost(error: &Error) -> bool {
    matches!(error.cause(), Some(Cause::Host(HostCause::Remote(RemoteCause::ConnectionLost { .. }))))
}
