//! Switching branches.

use std::path::Path;

use toolcrib_core::git::{CheckoutRequest, Switched};
use toolcrib_core::{ErrorCode, Result};

use super::config::GitConfig;
use super::decode::{self, records};
use super::repository::Repository;
use super::revision::check_spelling;
use super::write::name_list;
use toolcrib_workspace::gate::Gate;

enum Target {
    Branch(String),
    /// A new branch, at HEAD or tracking a remote one.
    New {
        name: String,
        upstream: Option<String>,
    },
    Detached,
}

impl Repository {
    pub async fn checkout(&self, request: &CheckoutRequest, gate: &Gate) -> Result<Switched> {
        let given = if request.revision == "-" && !request.create { "@{-1}" } else { request.revision.trim() };
        check_spelling(given)?;
        let (target, id) = match request.create {
            true => (Target::New { name: given.to_owned(), upstream: None }, None),
            false => self.target(given).await.map(|(target, id)| (target, Some(id)))?,
        };
        if let Some(id) = &id {
            self.check_switch(id).await?;
        }
        gate.pass(|| {
            id.as_ref().map_or(format!("git switch --create {given}"), |id| format!("git switch {given} ({id})"))
        })?;
        let detached_at = if self.current_branch().await?.is_none() { self.find_commit("HEAD").await? } else { None };
        // Without `--quiet`, git would list local changes, and look inside submodules for them.
        let command = self.git("switch").args(["--quiet", "--no-guess", "--no-recurse-submodules"]);
        let command = command.arg("--no-overwrite-ignore");
        let (command, upstream) = match &target {
            Target::Branch(name) => (command.args(["--", name]), None),
            Target::Detached => (command.arg("--detach").args(&id), None),
            Target::New { name, upstream } => {
                let start = upstream.iter().flat_map(|name| ["--track".to_owned(), format!("refs/remotes/{name}")]);
                (command.arg(format!("--create={name}")).args(start), upstream.clone())
            }
        };
        command.output().await?;
        if let Target::New { name, .. } = &target {
            self.keep_branch_settings(name).await?;
        }
        let commit = match self.find_commit("HEAD").await? {
            Some(head) => Some(self.describe_commit(&head).await?),
            None => None,
        };
        let switched = Switched::default().branch(self.current_branch().await?).commit(commit).upstream(upstream);
        let mut notes = Vec::from_iter(self.skipped_hooks(&["post-checkout"]));
        if let Some(id) = detached_at {
            let command = self.git("rev-list").args(["--max-count=1", "--abbrev-commit", &id, "--not", "--all"]);
            let stranded = command.text().await?;
            notes.extend(
                (!stranded.is_empty()).then(|| {
                    format!("commit {stranded} is left on no branch; to keep it, switch to it and `create` one")
                }),
            );
        }
        Ok(switched.created(matches!(target, Target::New { .. })).notes(notes))
    }

    /// What `given` means, and its commit: a branch, else any commit, else the one remote branch of that name.
    async fn target(&self, given: &str) -> Result<(Target, String)> {
        if given.is_empty() {
            return Err(ErrorCode::BadArguments.with("`ref` is empty; give a branch, a tag or a commit"));
        }
        let name = match given.starts_with("@{-") {
            true => self.git("rev-parse").args(["--symbolic-full-name", given]).text().await?,
            false => given.to_owned(),
        };
        let name = name.strip_prefix("refs/heads/").unwrap_or(&name);
        let refs = self.git("for-each-ref").args(["--format=%(refname)", "refs/heads", "refs/remotes"]).text().await?;
        if let Some(local) = refs.lines().find(|full| full.strip_prefix("refs/heads/") == Some(name)) {
            return Ok((Target::Branch(name.to_owned()), self.commit_id(Some(local)).await?));
        }
        if let Some(id) = self.find_commit(given).await? {
            let stay = if matches!(given, "HEAD" | "@") { self.current_branch().await? } else { None };
            return Ok((stay.map_or(Target::Detached, Target::Branch), id));
        }
        let remotes = refs.lines().filter_map(|full| full.strip_prefix("refs/remotes/"));
        let remotes: Vec<&str> = remotes.filter(|short| short.split_once('/').is_some_and(|it| it.1 == name)).collect();
        match remotes[..] {
            [] if self.top.join(&self.scope).join(given).exists() => Err(ErrorCode::BadArguments
                .with(format!("{given} is a path; git_checkout only switches"))
                .suggest("git_show", ". git_show gives a file as it was")),
            [] => {
                let id = self.commit_id(Some(given)).await.map_err(|error| {
                    error.code().with(format!("{} (pass `create` for a new branch)", error.message()))
                })?;
                Ok((Target::Detached, id))
            }
            [only] => {
                let id = self.commit_id(Some(&format!("refs/remotes/{only}"))).await?;
                Ok((Target::New { name: name.to_owned(), upstream: Some(only.to_owned()) }, id))
            }
            _ => Err(ErrorCode::Ambiguous.with(format!("`{name}` could be {}; name one", remotes.join(" or ")))),
        }
    }

    /// Fails if going to commit `id` would write what tools may not, or would need a filter that is not run.
    async fn check_switch(&self, id: &str) -> Result<()> {
        let command = self.git("diff-tree").args(["-r", "-z", "--name-only", "--ignore-submodules=all"]);
        let changed = command.arg(self.head_or_nothing().await?).args([id, "--"]).output().await?;
        let names: Vec<&Path> = records(&changed).map(decode::path).collect();
        self.refuse_hidden("switching", names.iter().copied())?;
        for name in &names {
            let writable = self.jail().check_writable(&self.top.join(name), false, false);
            writable.map_err(|error| error.context("switching would change a protected file, so ask the user to"))?;
        }
        if self.config.own_filters().is_empty() {
            return Ok(());
        }
        // The attributes that count are those of the commit, which a throw-away index can hold.
        let index = self.stand_in.join("trial-index");
        self.git("read-tree").env("GIT_INDEX_FILE", &index).args(["--no-recurse-submodules", id]).output().await?;
        let check_attr = self.git("check-attr").env("GIT_INDEX_FILE", &index).arg("--cached");
        self.refuse_own_filters(check_attr, name_list(names.into_iter())).await
    }

    /// Git recorded a new branch's upstream in the stand-in's configuration, which is about to go.
    async fn keep_branch_settings(&self, branch: &str) -> Result<()> {
        let config = GitConfig::parse(&self.git("config").args(["--list", "--show-scope", "-z"]).output().await?);
        for key in ["remote", "merge", "rebase"].map(|name| format!("branch.{branch}.{name}")) {
            if let Some(value) = config.get(&key).filter(|value| Some(*value) != self.config.get(&key)) {
                let command = self.git("config").arg("--file").arg(self.common_dir.join("config"));
                command.args(["--replace-all", "--", &key]).arg(decode::path(value)).output().await?;
            }
        }
        Ok(())
    }
}
