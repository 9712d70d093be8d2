//! Brings the commits that were made in a fork into its parent's repository, each on a branch.
//!
//! Git reads the fork's objects as an alternate, and never its settings or hooks. The objects travel as a pack, whose
//! every id the parent's git works out afresh, so a fork cannot replace what the parent has.

use std::path::Path;
use std::sync::Arc;

use toolcrib_core::{ErrorCode, Result};
use toolcrib_workspace::fork::Commits;

use super::runner::{GitCommand, Runner};

const MAX_PACK_BYTES: usize = 4 << 30;

pub struct CommitImporter(pub(super) Arc<Runner>);

/// A branch of the parent that holds commits of a fork.
pub struct Imported {
    pub branch: String,
    pub commits: usize,
}

impl CommitImporter {
    /// The branch for the fork's `HEAD` is `fork/NAME`. Commits that a ref of the parent leads to already are left.
    pub async fn import(&self, fork: &str, git_dir: &Path, commits: &Commits) -> Result<Vec<Imported>> {
        let git = |subcommand| self.0.command(git_dir, subcommand).env("GIT_DIR", git_dir).long_timeout(true);
        let alternates = std::env::join_paths(&commits.objects).map_err(|_| {
            ErrorCode::BadPath.with("git cannot read a fork's commits while the path of `state_dir` has a colon in it")
        })?;
        let with_fork = |subcommand| git(subcommand).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates.as_ref());

        let mut imported = Vec::new();
        for (name, id) in &commits.tips {
            // A tag may name anything.
            let peeled = with_fork("rev-parse").args(["--verify", "--quiet", &format!("{id}^{{commit}}")]);
            let id = peeled.may_find_nothing().text().await?;
            if id.is_empty() && name.starts_with("tag-") {
                continue;
            }
            let count = with_fork("rev-list").args(["--count", &id, "--not", "--all"]).text().await?;
            let count: usize = count.parse().unwrap_or(0);
            if count == 0 {
                continue;
            }

            let known = git("rev-parse").args(["--not", "--all"]).text().await?;
            let wanted = with_fork("pack-objects").args(["--revs", "--stdout", "--quiet"]);
            let pack = wanted.stdin(format!("{id}\n{known}\n")).output_up_to(MAX_PACK_BYTES).await?;
            git("index-pack").arg("--stdin").stdin(pack).output().await?;
            git("rev-list").args(["--objects", "--quiet", &id, "--not", "--all"]).output().await?;

            let name = if name == "HEAD" { fork.to_owned() } else { format!("{fork}-{}", name.replace('/', "-")) };
            imported.push(Imported { branch: make_branch(&git, &name, &id).await?, commits: count });
        }
        Ok(imported)
    }
}

/// A branch that exists is only moved forward. If it cannot be, the commit gets a name of its own.
async fn make_branch<'a>(git: &impl Fn(&'static str) -> GitCommand<'a>, name: &str, id: &str) -> Result<String> {
    let make = |branch: &str| git("branch").args(["--quiet", "--no-track"]).args([branch, id]);

    let usual = format!("fork/{name}");
    let is_behind =
        git("merge-base").args(["--is-ancestor", &format!("refs/heads/{usual}"), id]).output().await.is_ok();
    if make(&usual).args(is_behind.then_some("--force")).output().await.is_ok() {
        return Ok(usual);
    }
    let unique = format!("fork-{name}-{}", id.get(..8).unwrap_or(id));
    make(&unique).output().await.map(|_| unique)
}
