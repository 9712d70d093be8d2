//! Turns what a model calls a revision into ids of commits. Only such ids reach a command line.

use toolcrib_core::Result;
use toolcrib_core::report::{GitCause, RevisionHint};
use toolcrib_core::text::{nearest, shorten};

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
    if revision.starts_with('-') || revision.len() > 1000 || revision.contains(char::is_control) {
        return Err(GitCause::NotARevision { given: shorten(revision, 80).into() }.into());
    }
    Ok(())
}

impl Repository {
    /// The commit that `revision` names, or `None` if it names nothing.
    pub async fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        check_spelling(revision)?;
        // A suffix peels a tag, but would become part of the text in `:/text`. So both forms are asked for.
        let question = format!("{revision}\n{revision}^{{commit}}\n");
        let command = self.git("cat-file").arg("--batch-check=%(objecttype) %(objectname)");
        let answer = command.stdin(question).text().await?;

        if let Some(id) = answer.lines().find_map(|line| line.strip_prefix("commit ").filter(|id| is_id(id))) {
            return Ok(Some(id.to_owned()));
        }
        match answer.lines().next().and_then(|line| line.rsplit(' ').next()) {
            Some("missing") => Ok(None),
            Some("ambiguous") => Err(GitCause::AmbiguousId { revision: revision.into() }.into()),
            _ => Err(GitCause::NotACommit { revision: revision.into() }.into()),
        }
    }

    /// The commit that `revision` names. Without one, HEAD.
    pub async fn commit_id(&self, revision: Option<&str>) -> Result<String> {
        let revision = revision.map(str::trim).filter(|revision| !revision.is_empty()).unwrap_or("HEAD");
        if let Some(id) = self.find_commit(revision).await? {
            return Ok(id);
        }
        let hint = self.hint_for_unknown(revision).await?;
        Err(GitCause::UnknownRevision { revision: revision.into(), hint, could_create: false }.into())
    }

    pub async fn hint_for_unknown(&self, revision: &str) -> Result<RevisionHint> {
        if revision == "HEAD" {
            return Ok(RevisionHint::NoCommitsYet);
        }
        if revision.contains("..") {
            return Ok(RevisionHint::IsRange);
        }
        let names = self.git("for-each-ref").args(["--format=%(refname:lstrip=2)", "--count=5000"]).text().await?;
        let nearest = nearest(revision, names.lines()).map(str::to_owned);
        Ok(RevisionHint::NotFound { nearest, is_shallow: self.is_shallow() })
    }

    /// One commit, or a range.
    pub async fn revisions(&self, given: &str) -> Result<Revisions> {
        // `:/text` searches the messages, and its text may hold dots.
        let Some((from, to)) = given.split_once("..").filter(|_| !given.starts_with(":/")) else {
            return Ok(Revisions::One(self.commit_id(Some(given)).await?));
        };
        let symmetric = to.starts_with('.');
        let to = to.strip_prefix('.').unwrap_or(to);
        let (from, to) = futures::try_join!(self.commit_id(Some(from)), self.commit_id(Some(to)))?;
        Ok(Revisions::Range { from, to, symmetric })
    }

    /// What the index is compared with. Before the first commit that is the empty tree.
    pub async fn head_or_empty_tree(&self) -> Result<String> {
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
