//! The git backend.
//!
//! Git runs only through [`runner`]. It reads a repository's configuration only to report it: all other work is done
//! against a private copy that holds an allowlist of keys, so no key, known or future, can name a program.

mod blame;
mod checkout;
mod config;
mod decode;
mod diff;
mod gaps;
mod grep;
mod history;
mod hooks;
mod markers;
mod patch;
mod repository;
mod revision;
mod runner;
mod status;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::git::{
    AddRequest, Added, Blame, BlameRequest, Branch, CheckoutRequest, CommitRequest, Diff, DiffRequest, GitReader,
    GitWriter, Grep, GrepRequest, Log, LogRequest, NewCommit, ShowRequest, ShownCommit, ShownPath, Status, Switched,
};
use toolcrib_core::{Call, Ports, Result};

use crate::environment::Environment;
use crate::sandbox::Sandbox;
use repository::{Purpose, Repository};
use runner::Runner;
use toolcrib_workspace::Journal;
use toolcrib_workspace::Site;
use toolcrib_workspace::gate::Gate;

pub fn install(
    site: &Site,
    environment: Arc<Environment>,
    processes: crate::runner::Runner,
    sandbox: Arc<Sandbox>,
    ports: &mut Ports,
) -> Result<()> {
    let runner = Arc::new(Runner::new(site, environment, processes, sandbox));
    let journal = Journal::new(site);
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
        self.journal.settled().await;
        Repository::open(self.runner.clone(), repo, Purpose::Read).await
    }

    /// Once `work` has passed its gate it runs to its end: a git that is killed leaves a lock or half a checkout.
    async fn write<T, F: Future<Output = Result<T>>>(
        &self,
        repo: &str,
        work: impl Fn(Repository, Gate) -> F,
    ) -> Result<T> {
        let _hold = self.call.hold()?;
        let work = &work;
        let attempt = |gate| async move {
            let _turn = self.writing.0.lock().await;
            let locked = async {
                let _lock = self.journal.exclude_changes(&self.call).await?;
                work(Repository::open(self.runner.clone(), repo, Purpose::Write).await?, gate).await
            };
            self.journal.recording(&self.call, locked).await
        };
        Gate::run(&self.call, attempt).await
    }
}

#[async_trait]
impl GitReader for LocalGit {
    async fn status(&self, repo: String) -> Result<Status> {
        self.open(&repo).await?.status().await
    }

    async fn diff(&self, request: DiffRequest) -> Result<Diff> {
        let (holder, note) = self
            .open(&request.repo)
            .await?
            .holding(request.path.as_deref(), request.revision.as_deref(), false)
            .await?;
        let mut reply = holder.diff(request).await?;
        reply.notes.extend(note);
        Ok(reply)
    }

    async fn log(&self, request: LogRequest) -> Result<Log> {
        let (holder, note) = self
            .open(&request.repo)
            .await?
            .holding(request.path.as_deref(), request.revision.as_deref(), false)
            .await?;
        let mut reply = holder.log(request).await?;
        reply.notes.extend(note);
        Ok(reply)
    }

    async fn show_commit(&self, request: ShowRequest) -> Result<ShownCommit> {
        self.open(&request.repo).await?.show_commit(request).await
    }

    async fn show_path(&self, request: ShowRequest) -> Result<ShownPath> {
        let (holder, note) =
            self.open(&request.repo).await?.holding(Some(&request.path), request.revision.as_deref(), false).await?;
        let mut reply = holder.show_path(request).await?;
        reply.notes.extend(note);
        Ok(reply)
    }

    async fn blame(&self, request: BlameRequest) -> Result<Blame> {
        let (holder, note) = self.open(&request.repo).await?.holding(Some(&request.path), None, false).await?;
        let mut reply = holder.blame(request).await?;
        reply.notes.extend(note);
        Ok(reply)
    }

    async fn grep(&self, request: GrepRequest) -> Result<Grep> {
        let (holder, note) =
            self.open(&request.repo).await?.holding(request.path.as_deref(), request.revision.as_deref(), true).await?;
        let mut reply = Arc::new(holder).grep(request).await?;
        reply.notes.extend(note);
        Ok(reply)
    }

    async fn branches(&self, repo: String, remotes: bool) -> Result<Vec<Branch>> {
        self.open(&repo).await?.branches(remotes).await
    }
}

#[async_trait]
impl GitWriter for LocalGit {
    async fn add(&self, request: AddRequest) -> Result<Added> {
        let request = &request;
        self.write(&request.repo, |repository, gate| async move { repository.add(request, &gate).await }).await
    }

    async fn commit(&self, request: CommitRequest) -> Result<NewCommit> {
        let request = &request;
        self.write(&request.repo, |repository, gate| async move { repository.commit(request, &gate).await }).await
    }

    async fn checkout(&self, request: CheckoutRequest) -> Result<Switched> {
        let request = &request;
        self.write(&request.repo, |repository, gate| async move { repository.checkout(request, &gate).await }).await
    }
}
