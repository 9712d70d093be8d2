//! The git backend: the ports that the git tools call, answered by running the real git.
//!
//! A repository in the workspace may have been made by anyone, and git runs outside the sandbox. So two rules hold:
//! reading a repository runs nothing that it names, and nothing that git prints gets past the jail or the deny list.
//!
//! | Module | What it does |
//! | --- | --- |
//! | [`repository`] | Opens the repository for one call, and turns the model's paths into git's names and back |
//! | [`config`] | Shows git only the repository's harmless settings, so that no key can name a program |
//! | [`runner`] | Starts git. [`stderr`] recognises its errors, and [`decode`] and [`names`] read its output |
//! | [`revision`] | Turns the model's revisions into ids |
//! | [`status`], [`diff`], [`log`], [`show`], [`blame`], [`grep`], [`branches`] | The reads |
//! | [`stage`], [`commit`], [`checkout`] | The writes, which undo records. [`hooks`] run in the sandbox |
//! | [`import`] | Brings a fork's commits to its parent |

mod blame;
mod branches;
mod checkout;
mod commit;
mod config;
mod decode;
mod diff;
mod grep;
mod hooks;
mod import;
mod log;
mod markers;
mod names;
mod nested;
mod patch;
mod repository;
mod revision;
mod runner;
mod shallow;
mod show;
mod stage;
mod status;
mod stderr;

use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::git::{
    AddRequest, Added, Blame, BlameRequest, Branch, CheckoutRequest, CommitRequest, Diff, DiffRequest, GitReader,
    GitWriter, Grep, GrepRequest, Log, LogRequest, NewCommit, ShowRequest, ShownCommit, ShownPath, Status, Switched,
};
use toolcrib_core::report::Note;
use toolcrib_core::{Call, Ports, Result};
use toolcrib_workspace::gate::Gate;
use toolcrib_workspace::recording::{Method, Subject};
use toolcrib_workspace::{Journal, Site};

pub use self::import::{CommitImporter, Imported};
use self::nested::SubmoduleTop;
use self::repository::{Purpose, Repository};
use self::runner::Runner;
use crate::broker;
use crate::environment::Environment;
use crate::sandbox::Sandbox;

pub fn install(
    site: &Site,
    environment: Arc<Environment>,
    processes: crate::runner::Runner,
    sandbox: Arc<Sandbox>,
    ports: &mut Ports,
) -> Result<()> {
    let runner = Arc::new(Runner::new(site, environment, processes, sandbox));
    ports.set(Arc::new(CommitImporter(runner.clone())));
    let journal = site.journal();
    let git = LocalGit { runner, journal, writing: site.session.state(), call: Call::default() };
    let writer = git.clone();
    ports.set::<dyn GitReader>(Arc::new(git));
    ports.set_per_call::<dyn GitWriter>(move |call| Arc::new(LocalGit { call: call.clone(), ..writer.clone() }));
    Ok(())
}

#[derive(Clone)]
struct LocalGit {
    runner: Arc<Runner>,
    journal: Journal,
    writing: Arc<Writing>,
    call: Call,
}

/// Git fails at once on a locked index, so a session's writes take turns, also those on either side of a reload.
#[derive(Default)]
struct Writing(tokio::sync::Mutex<()>);

impl LocalGit {
    async fn open(&self, repo: &str) -> Result<Repository> {
        self.open_for(repo, Purpose::Read).await
    }

    async fn open_for(&self, repo: &str, purpose: Purpose) -> Result<Repository> {
        self.journal.settled().await;
        Repository::open(self.runner.clone(), repo, purpose).await
    }

    /// Does `work` as one change that undo can take back. If it needs approval, it is begun again once it has that.
    ///
    /// Once it has passed its gate it runs to its end: a git that is killed leaves a lock or half a checkout.
    async fn write<T, F: Future<Output = Result<T>>>(
        &self,
        repo: &str,
        purpose: Purpose,
        work: impl Fn(Repository, Gate) -> F,
    ) -> Result<T> {
        let _hold = self.call.hold()?;
        let work = &work;
        let attempt = |gate| async move {
            let _only_writer = self.writing.0.lock().await;
            let mut repository = self.open_for(repo, purpose).await?;

            let method = self.recording_method(&repository).await?;
            let subject = Subject { command: None, method, in_background: false };
            let recording = self.journal.begin_recording(&self.call, subject).await?;
            repository.capture = recording.capture_plan();

            // No file tool may change what was checked before git acts on it. The recording needs the same lock to finish.
            let outcome = match self.journal.exclude_changes(&self.call).await {
                Ok(_lock) => work(repository, gate).await,
                Err(error) => Err(error),
            };
            recording.finish(&self.call, None).await;
            outcome
        };
        Gate::run(&self.call, attempt).await
    }

    /// The broker needs no copy of the tree. It serves if it can follow git, and the hooks that are to run.
    async fn recording_method(&self, repository: &Repository) -> Result<Method> {
        let can_follow_git = broker::is_available(self.runner.program()?);
        // If there is no sandbox at all, no hook will run.
        let can_follow_hooks = !repository.runs_hooks || self.runner.sandbox.allows_broker().await.unwrap_or(true);
        if can_follow_git && can_follow_hooks {
            return Ok(Method::Broker);
        }
        Ok(Method::Sweep { confined: repository.runs_hooks })
    }
}

#[async_trait]
impl GitReader for LocalGit {
    async fn status(&self, repo: String) -> Result<Status> {
        self.open(&repo).await?.status().await
    }

    async fn diff(&self, request: DiffRequest) -> Result<Diff> {
        let named = self.open(&request.repo).await?;
        let (owner, note) =
            named.owner_of(request.path.as_deref(), request.revision.as_deref(), SubmoduleTop::Outer).await?;
        let mut diff = owner.diff(request).await?;
        diff.notes.extend(note.map(Note::from));
        Ok(diff)
    }

    async fn log(&self, request: LogRequest) -> Result<Log> {
        let named = self.open(&request.repo).await?;
        let (owner, note) =
            named.owner_of(request.path.as_deref(), request.revision.as_deref(), SubmoduleTop::Outer).await?;
        let mut log = owner.log(request).await?;
        log.notes.extend(note.map(Note::from));
        Ok(log)
    }

    async fn show_commit(&self, request: ShowRequest) -> Result<ShownCommit> {
        self.open(&request.repo).await?.show_commit(request).await
    }

    async fn show_path(&self, request: ShowRequest) -> Result<ShownPath> {
        let named = self.open(&request.repo).await?;
        let (owner, note) =
            named.owner_of(Some(&request.path), request.revision.as_deref(), SubmoduleTop::Outer).await?;
        let mut shown = owner.show_path(request).await?;
        shown.notes.extend(note.map(Note::from));
        Ok(shown)
    }

    async fn blame(&self, request: BlameRequest) -> Result<Blame> {
        let named = self.open(&request.repo).await?;
        let (owner, note) = named.owner_of(Some(&request.path), None, SubmoduleTop::Outer).await?;
        let mut blame = owner.blame(request).await?;
        blame.notes.extend(note.map(Note::from));
        Ok(blame)
    }

    async fn grep(&self, request: GrepRequest) -> Result<Grep> {
        let named = self.open(&request.repo).await?;
        let (owner, note) =
            named.owner_of(request.path.as_deref(), request.revision.as_deref(), SubmoduleTop::Inner).await?;
        let mut found = Arc::new(owner).grep(request).await?;
        found.notes.extend(note.map(Note::from));
        Ok(found)
    }

    async fn branches(&self, repo: String, remotes: bool) -> Result<Vec<Branch>> {
        self.open(&repo).await?.branches(remotes).await
    }
}

#[async_trait]
impl GitWriter for LocalGit {
    async fn add(&self, request: AddRequest) -> Result<Added> {
        let request = &request;
        let work = |repository: Repository, gate| async move { repository.add(request, &gate).await };
        self.write(&request.repo, Purpose::Write, work).await
    }

    async fn commit(&self, request: CommitRequest) -> Result<NewCommit> {
        let request = &request;
        let work = |repository: Repository, gate| async move { repository.commit(request, &gate).await };
        self.write(&request.repo, Purpose::Commit, work).await
    }

    async fn checkout(&self, request: CheckoutRequest) -> Result<Switched> {
        let request = &request;
        let work = |repository: Repository, gate| async move { repository.checkout(request, &gate).await };
        self.write(&request.repo, Purpose::Write, work).await
    }
}
