//! What belongs to a repository's other worktrees. A person may commit there while a command runs here, and a sweep
//! cannot tell who did.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::git::bytes::{Bytes, as_path};
use crate::git::directory::{GitDir, branch_of};

/// What other worktrees have of one git directory.
#[derive(Default)]
pub struct Others {
    /// It is that of a submodule in another worktree.
    pub has_submodule: bool,
    /// It holds another worktree's `HEAD` and index.
    pub has_directory: bool,
    branches: BTreeSet<Bytes>,
}

impl Others {
    /// Without `own`, everything counts as the command's.
    pub fn find(outermost: &Path, own: Option<&Path>, before: &GitDir, after: &GitDir) -> io::Result<Self> {
        let Some(own) = own else { return Ok(Self::default()) };
        let mut others = Self::default();

        let superproject = GitDir::open(outermost, before.files)?;
        for worktree in outside(own, &superproject)? {
            others.has_submodule |= before.path.starts_with(worktree.join("modules"));
        }

        let outside = outside(own, before)?;
        others.has_directory = outside.contains(&before.path);
        let mut own_branches = BTreeSet::new();
        for worktree in before.worktrees()? {
            // A worktree that was removed is a part of the change, and so is its branch.
            let is_other = outside.contains(&worktree) && after.files.read(&worktree.join("HEAD"))?.is_some();
            let branches = if is_other { &mut others.branches } else { &mut own_branches };
            for files in [before.files, after.files] {
                branches.extend(branch_of(&worktree, files)?);
                // A rebase detaches HEAD, and moves its branch when it ends.
                for state in ["rebase-merge/head-name", "rebase-apply/head-name"] {
                    branches.extend(files.read(&worktree.join(state))?.map(|name| name.trim_ascii().into()));
                }
            }
        }
        others.branches.retain(|branch| !own_branches.contains(branch));
        Ok(others)
    }

    pub fn has_ref(&self, name: &[u8]) -> bool {
        let private_prefixes: [&[u8]; 3] = [b"refs/bisect/", b"refs/worktree/", b"refs/rewritten/"];
        let is_private = !name.starts_with(b"refs/") || private_prefixes.iter().any(|prefix| name.starts_with(prefix));
        (self.has_directory && is_private) || self.branches.contains(name)
    }
}

/// The git directories of the repository's worktrees that are not in `own`.
fn outside(own: &Path, repository: &GitDir) -> io::Result<Vec<PathBuf>> {
    let mut outside = Vec::new();
    let mut own_is_linked = false;
    for worktree in repository.worktrees()?.into_iter().skip(1) {
        let dot_git = repository.files.read(&worktree.join("gitdir"))?.unwrap_or_default();
        let dot_git = without_dots(&worktree.join(as_path(dot_git.trim_ascii())));
        own_is_linked |= dot_git.parent() == Some(own);
        if !dot_git.starts_with(own) {
            outside.push(worktree);
        }
    }

    // Nothing says where the main worktree is. It is taken for the command's unless a linked one is.
    if own_is_linked && !repository.common.starts_with(own) {
        outside.push(repository.common.clone());
    }
    Ok(outside)
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
