//! Switching branches.
//!
//! Git is never left to guess what a name means: it is resolved here, and the files that would change are checked
//! against the jail before git changes any.

use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::git::{CheckoutRequest, Switched};
use toolcrib_core::report::{GitAction, GitCause, GitNote, Note};
use toolcrib_workspace::gate::Gate;

use super::config::GitConfig;
use super::decode::{self, records};
use super::repository::Repository;
use super::revision::check_spelling;

/// Where HEAD is to go. An `id` is that of the commit there.
enum Target {
    Branch {
        name: String,
        id: String,
    },
    Detached {
        id: String,
    },
    /// A new branch at HEAD.
    New {
        name: String,
    },
    /// A new branch that follows a remote one, such as `origin/fix`.
    Tracking {
        name: String,
        upstream: String,
        id: String,
    },
}

impl Target {
    /// `None` if no file changes.
    fn commit(&self) -> Option<&str> {
        match self {
            Self::Branch { id, .. } | Self::Detached { id } | Self::Tracking { id, .. } => Some(id),
            Self::New { .. } => None,
        }
    }

    fn new_branch(&self) -> Option<&str> {
        match self {
            Self::New { name } | Self::Tracking { name, .. } => Some(name),
            Self::Branch { .. } | Self::Detached { .. } => None,
        }
    }

    /// What `git switch` is told.
    fn arguments(&self) -> Vec<String> {
        match self {
            Self::Branch { name, .. } => vec!["--".into(), name.clone()],
            Self::Detached { id } => vec!["--detach".into(), id.clone()],
            Self::New { name } => vec![format!("--create={name}")],
            Self::Tracking { name, upstream, .. } => {
                vec![format!("--create={name}"), "--track".into(), format!("refs/remotes/{upstream}")]
            }
        }
    }
}

impl Repository {
    pub async fn checkout(&self, request: &CheckoutRequest, gate: &Gate) -> Result<Switched> {
        let given = if request.revision == "-" && !request.create { "@{-1}" } else { request.revision.trim() };
        check_spelling(given)?;
        let target = if request.create { Target::New { name: given.to_owned() } } else { self.target(given).await? };

        if let Some(id) = target.commit() {
            self.check_switch(id).await?;
        }
        gate.pass(|| match target.commit() {
            Some(id) => format!("git switch {given} ({id})"),
            None => format!("git switch --create {given}"),
        })?;

        let detached_at = if self.current_branch().await?.is_none() { self.find_commit("HEAD").await? } else { None };
        // Without `--quiet`, git would list local changes, and look inside submodules for them.
        let options = ["--quiet", "--no-guess", "--no-recurse-submodules", "--no-overwrite-ignore"];
        self.writing_git("switch").args(options).args(target.arguments()).output().await?;
        if let Some(branch) = target.new_branch() {
            self.keep_branch_settings(branch).await?;
        }

        let mut switched = Switched::default().branch(self.current_branch().await?);
        switched.created = target.new_branch().is_some();
        if let Target::Tracking { upstream, .. } = target {
            switched.upstream = Some(upstream);
        }
        if let Some(head) = self.find_commit("HEAD").await? {
            switched.commit = Some(self.describe_commit(&head).await?);
        }
        switched.notes.extend(self.skipped_hooks(&["post-checkout"]).map(Note::from));
        if let Some(id) = detached_at {
            switched.notes.extend(self.left_behind(&id).await?.map(Note::from));
        }
        Ok(switched)
    }

    /// What `given` means: a branch, else any commit, else the one remote branch of that name.
    async fn target(&self, given: &str) -> Result<Target> {
        if given.is_empty() {
            return Err(GitCause::EmptyRevision.into());
        }
        let spelled_out = if given.starts_with("@{-") {
            self.git("rev-parse").args(["--symbolic-full-name", given]).text().await?
        } else {
            given.to_owned()
        };
        let name = spelled_out.strip_prefix("refs/heads/").unwrap_or(&spelled_out).to_owned();

        let refs = self.git("for-each-ref").args(["--format=%(refname)", "refs/heads", "refs/remotes"]).text().await?;
        if let Some(local) = refs.lines().find(|full| full.strip_prefix("refs/heads/") == Some(&name)) {
            return Ok(Target::Branch { name, id: self.commit_id(Some(local)).await? });
        }

        if let Some(id) = self.find_commit(given).await? {
            // To switch to HEAD is to stay, not to detach it.
            let current = if matches!(given, "HEAD" | "@") { self.current_branch().await? } else { None };
            return Ok(match current {
                Some(name) => Target::Branch { name, id },
                None => Target::Detached { id },
            });
        }

        let remote = refs.lines().filter_map(|full| full.strip_prefix("refs/remotes/"));
        let has_name = |short: &&str| short.split_once('/').is_some_and(|(_, branch)| branch == name);
        let branches: Vec<String> = remote.filter(has_name).map(str::to_owned).collect();
        let cause = match &branches[..] {
            [upstream] => {
                let id = self.commit_id(Some(&format!("refs/remotes/{upstream}"))).await?;
                return Ok(Target::Tracking { name, upstream: upstream.clone(), id });
            }
            [] if self.top.join(&self.scope).join(given).exists() => GitCause::PathIsNoBranch { path: given.into() },
            [] => {
                let hint = self.hint_for_unknown(given).await?;
                GitCause::UnknownRevision { revision: given.into(), hint, could_create: true }
            }
            _ => GitCause::SeveralRemoteBranches { name, branches },
        };
        Err(cause.into())
    }

    /// Fails if going to commit `id` would write what tools may not, or would need a filter that is not run.
    async fn check_switch(&self, id: &str) -> Result<()> {
        let command = self.git("diff-tree").args(["-r", "-z", "--name-only", "--ignore-submodules=all"]);
        let changed = command.arg(self.head_or_empty_tree().await?).args([id, "--"]).output().await?;
        let names: Vec<&Path> = records(&changed).map(decode::path).collect();

        self.refuse_hidden(GitAction::Switching, names.iter().copied())?;
        let mut protections = self.jail().classifier().protections();
        for path in names.iter().map(|name| self.top.join(name)) {
            let writable = self.jail().check_writable(&path, false, false);
            let writable = writable.and_then(|()| self.jail().check_unprotected(&mut protections, &path));
            writable.map_err(|error| error.context("switching would change a protected file, so ask the user to"))?;
        }
        if self.config.own_filters().is_empty() {
            return Ok(());
        }

        // The attributes that count are those of the commit, which a throw-away index can hold.
        let index = self.stand_in.join("trial-index");
        self.git("read-tree").env("GIT_INDEX_FILE", &index).args(["--no-recurse-submodules", id]).output().await?;
        let check_attr = self.git("check-attr").env("GIT_INDEX_FILE", &index).arg("--cached");
        self.refuse_own_filters(check_attr, &names).await
    }

    /// Git recorded a new branch's upstream in the stand-in's configuration, which is about to go.
    async fn keep_branch_settings(&self, branch: &str) -> Result<()> {
        let config = GitConfig::parse(&self.git("config").args(["--list", "--show-scope", "-z"]).output().await?);
        for key in ["remote", "merge", "rebase"].map(|name| format!("branch.{branch}.{name}")) {
            if let Some(value) = config.get(&key).filter(|value| Some(*value) != self.config.get(&key)) {
                let command = self.writing_git("config").arg("--file").arg(self.common_dir.join("config"));
                command.args(["--replace-all", "--", &key]).arg(decode::path(value)).output().await?;
            }
        }
        Ok(())
    }

    /// A note if no ref leads to the commit that HEAD was detached at.
    async fn left_behind(&self, id: &str) -> Result<Option<GitNote>> {
        let short =
            self.git("rev-list").args(["--max-count=1", "--abbrev-commit", id, "--not", "--all"]).text().await?;
        Ok((!short.is_empty()).then_some(GitNote::CommitLeftBehind { id: short }))
    }
}
