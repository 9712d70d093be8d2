//! What a repository does not hold: the files of the repositories inside it, and history that was never fetched.

use std::path::{Path, PathBuf};

use toolcrib_core::{ErrorCode, Result};

use super::decode::{self, records};
use super::repository::{Purpose, Repository, limited_to};

pub const SHALLOW: &str = "this is a shallow clone, so older history is missing; `git fetch --unshallow` gets it";

impl Repository {
    /// The innermost repository below this one whose directory is one of `names`, which run from the inside out.
    pub fn inner_repository<'a>(&self, mut names: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
        let is_below = |name: &Path| name.starts_with(&self.scope) && *name != *"";
        names.find(|name| is_below(name) && self.top.join(name).join(".git").exists())
    }

    /// The repository that has the history of `path`, and a note if that is not this one. The directory of a submodule
    /// belongs to both, and counts as its own only with `from_its_top`.
    pub async fn holding(
        self,
        path: Option<&str>,
        revision: Option<&str>,
        from_its_top: bool,
    ) -> Result<(Self, Option<String>)> {
        let name = self.locate(path)?;
        let Some(inner) = self.inner_repository(name.ancestors().skip(usize::from(!from_its_top))) else {
            self.refuse_absent_submodule(&name).await?;
            return Ok((self, None));
        };
        // A directory can be tracked here, and have had a repository made in it later.
        if self.tracked(&name).await?.iter().any(|(_, is_submodule)| !is_submodule) {
            return Ok((self, None));
        }
        let shown = self.shown(inner);
        if revision.is_some_and(|revision| revision != "HEAD") {
            return Err(ErrorCode::GitFailed.with(format!(
                "{} is in another repository, which has commits of its own; pass `repo` {shown}",
                self.shown(&name)
            )));
        }
        let mut holder = Self::open(self.runner.clone(), &shown, Purpose::Read).await?;
        holder.named = self.named;
        Ok((holder, Some(format!("from the repository at {shown}; pass that as `repo` to use its commits"))))
    }

    /// A submodule that was never checked out is an empty directory, in which git would answer for the outer repository.
    pub async fn refuse_absent_submodule(&self, name: &Path) -> Result<()> {
        let nearest = name.ancestors().find(|above| self.top.join(above).symlink_metadata().is_ok());
        let is_empty = |name: &&Path| self.top.join(name).read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let Some(empty) = nearest.filter(is_empty) else { return Ok(()) };
        if !self.tracked(empty).await?.iter().any(|(name, is_submodule)| *is_submodule && name == empty) {
            return Ok(());
        }
        Err(ErrorCode::GitFailed.with(format!(
            "{} is a submodule that is not checked out; `git submodule update --init` fetches it",
            self.shown(empty)
        )))
    }

    async fn tracked(&self, name: &Path) -> Result<Vec<(PathBuf, bool)>> {
        let listing = self.git("ls-files").args(["--stage", "-z"]).args(limited_to(name)).output().await?;
        Ok(entries(&listing).map(|(name, is_submodule)| (name.to_owned(), is_submodule)).collect())
    }

    /// The commits whose parents a shallow clone lacks, one to a line.
    pub fn cut_off_commits(&self) -> String {
        let path = self.common_dir.join("shallow");
        let is_plain = path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 16 << 20);
        is_plain.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    }

    /// A note if one of `ids` stands for all the history before it.
    pub fn cut_off_note<'a>(&self, mut ids: impl Iterator<Item = &'a str>) -> Option<String> {
        let cut_off = self.cut_off_commits();
        let id = ids.find(|id| cut_off.lines().any(|line| line.starts_with(id)))?;
        Some(format!("{} also gets the credit for all that came before it: {SHALLOW}", id.get(..10).unwrap_or(id)))
    }
}

/// The names that `ls-files --stage -z` or `ls-tree -z` lists, each with whether it is a submodule.
pub fn entries(listing: &[u8]) -> impl Iterator<Item = (&Path, bool)> {
    records(listing).filter_map(|record| {
        Some((decode::path(&record[memchr::memchr(b'\t', record)? + 1..]), record.starts_with(b"160000")))
    })
}
