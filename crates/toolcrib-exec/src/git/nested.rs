//! Submodules and other repositories inside a working tree.
//!
//! Asked about a file in one of these, the outer repository answers with nothing, as if the file had no history. So a
//! read is passed on to the inner repository, or fails with the reason.

use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::report::{GitCause, GitNote};

use super::names::{Listed, limited_to};
use super::repository::{Purpose, Repository};

/// Which repository answers for the directory of a submodule, which belongs to both.
#[derive(Clone, Copy, PartialEq)]
pub enum SubmoduleTop {
    /// It has the commits that moved the submodule.
    Outer,
    /// It has the files.
    Inner,
}

impl Repository {
    /// The first of `names` that is the top of another repository.
    pub fn inner_repository<'a>(&self, names: impl IntoIterator<Item = &'a Path>) -> Option<&'a Path> {
        let is_below = |name: &Path| name.starts_with(&self.scope) && *name != *"";
        names.into_iter().find(|name| is_below(name) && self.top.join(name).join(".git").exists())
    }

    /// The repository that has the history of `path`, and a note if that is not this one.
    pub async fn owner_of(
        self,
        path: Option<&str>,
        revision: Option<&str>,
        submodule_top: SubmoduleTop,
    ) -> Result<(Self, Option<GitNote>)> {
        let name = self.locate(path)?;
        let candidates = name.ancestors().skip(usize::from(submodule_top == SubmoduleTop::Outer));
        let Some(inner) = self.inner_repository(candidates) else {
            self.refuse_absent_submodule(&name).await?;
            return Ok((self, None));
        };

        // A directory can be tracked here, and have had a repository made in it later.
        if Listed::all(&self.tracked(&name).await?).any(|entry| !entry.is_submodule()) {
            return Ok((self, None));
        }

        let repo = self.shown(inner);
        if revision.is_some_and(|revision| revision != "HEAD") {
            return Err(GitCause::InAnotherRepository { path: self.shown(&name), repo, has_revision: true }.into());
        }
        let mut owner = Self::open(self.runner.clone(), &repo, Purpose::Read).await?;
        owner.named = self.named;
        Ok((owner, Some(GitNote::FromInnerRepository { repo })))
    }

    /// A submodule that was never checked out is an empty directory, in which git would answer for the outer repository.
    pub async fn refuse_absent_submodule(&self, name: &Path) -> Result<()> {
        let nearest = name.ancestors().find(|above| self.top.join(above).symlink_metadata().is_ok());
        let is_empty = |name: &&Path| self.top.join(name).read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let Some(empty) = nearest.filter(is_empty) else { return Ok(()) };

        if Listed::all(&self.tracked(empty).await?).any(|entry| entry.is_submodule() && entry.name == empty) {
            return Err(GitCause::SubmoduleNotCheckedOut { path: self.shown(empty) }.into());
        }
        Ok(())
    }

    pub fn has_submodules(&self) -> bool {
        self.top.join(".gitmodules").exists()
    }

    /// The index's entries at or beneath `name`, for [`Listed::all`].
    async fn tracked(&self, name: &Path) -> Result<Vec<u8>> {
        self.git("ls-files").args(["--stage", "-z"]).args(limited_to(name)).output().await
    }
}
