//! Turns what a model calls a revision into ids of commits. Only such ids reach a command line.

use toolcrib_core::text::{did_you_mean, shorten};
use toolcrib_core::{ErrorCode, Result};

use super::gaps::SHALLOW;
use super::repository::Repository;

pub enum Revisions {
    One(String),
    /// `a..b`, or with `symmetric` `a...b`.
    Range {
        from: String,
        to: String,
        symmetric: bool,
    },
}

/// Refuses what git could take for an option or for a second line.
pub fn check_spelling(revision: &str) -> Result<()> {
    match revision.starts_with('-') || revision.len() > 1000 || revision.contains(char::is_control) {
        true => Err(ErrorCode::BadArguments
            .with(format!("{:?} is not a revision; give a branch, a tag or a commit", shorten(revision, 80)))),
        false => Ok(()),
    }
}

impl Repository {
    /// The commit that `revision` names, or `None` if it names nothing.
    pub async fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        check_spelling(revision)?;
        // A suffix peels a tag, but would become part of the text in `:/text`. So both are asked.
        let question = format!("{revision}\n{revision}^{{commit}}\n");
        let answer =
            self.git("cat-file").arg("--batch-check=%(objecttype) %(objectname)").stdin(question).text().await?;
        if let Some(id) = answer.lines().find_map(|line| line.strip_prefix("commit ").filter(|id| is_id(id))) {
            return Ok(Some(id.to_owned()));
        }
        match answer.lines().next().and_then(|line| line.rsplit(' ').next()) {
            Some("missing") => Ok(None),
            Some("ambiguous") => {
                Err(ErrorCode::Ambiguous.with(format!("several ids start with {revision}; give more")))
            }
            _ => Err(ErrorCode::BadArguments.with(format!("`{revision}` is not a commit")).suggest(
                "git_show",
                ". For a file as it was, give git_show the commit as `ref` and the file as `path`",
            )),
        }
    }

    /// The commit that `revision` names. Without one, HEAD.
    pub async fn commit_id(&self, revision: Option<&str>) -> Result<String> {
        let revision = revision.map(str::trim).filter(|revision| !revision.is_empty()).unwrap_or("HEAD");
        if let Some(id) = self.find_commit(revision).await? {
            return Ok(id);
        }
        let names = self.git("for-each-ref").args(["--format=%(refname:lstrip=2)", "--count=5000"]).text().await?;
        let hint = match did_you_mean(revision, names.lines()) {
            _ if revision == "HEAD" => " The branch has no commits yet".to_owned(),
            _ if revision.contains("..") => " This tool takes one commit, not a range".to_owned(),
            near if !self.cut_off_commits().is_empty() => format!("{near} It may not have been fetched: {SHALLOW}"),
            near if near.is_empty() => {
                let error = ErrorCode::GitFailed.with(format!("unknown revision `{revision}`."));
                return Err(error
                    .suggest("git_log", " See git_log")
                    .suggest("git_branch", " See git_branch")
                    .otherwise(" Name a branch, a tag or a commit"));
            }
            near => near,
        };
        Err(ErrorCode::GitFailed.with(format!("unknown revision `{revision}`.{hint}")))
    }

    pub async fn revisions(&self, given: &str) -> Result<Revisions> {
        let range = given.split_once("..").filter(|_| !given.starts_with(":/"));
        let Some((from, to)) = range else { return Ok(Revisions::One(self.commit_id(Some(given)).await?)) };
        let (to, symmetric) = to.strip_prefix('.').map_or((to, false), |to| (to, true));
        let (from, to) = futures::try_join!(self.commit_id(Some(from)), self.commit_id(Some(to)))?;
        Ok(Revisions::Range { from, to, symmetric })
    }

    /// HEAD, or before the first commit the empty tree.
    pub async fn head_or_nothing(&self) -> Result<String> {
        match self.find_commit("HEAD").await? {
            Some(head) => Ok(head),
            None => self.git("hash-object").args(["-t", "tree", "--stdin"]).text().await,
        }
    }

    /// `None` when HEAD is detached.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git("symbolic-ref").args(["--quiet", "HEAD"]).may_find_nothing().text().await?;
        Ok(name.strip_prefix("refs/heads/").map(str::to_owned))
    }
}

fn is_id(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
