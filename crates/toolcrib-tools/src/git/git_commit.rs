use crate::results;
use serde_json::json;
use toolcrib_core::git::{GitChanges, NewCommit};
use toolcrib_core::internal::*;
use toolcrib_core::{Output, Result, Tool, arguments};

use super::render;

const MAX_LISTED_FILES: usize = 50;

arguments! {
    /// Commit what git_add staged, as the user. Hooks do not run.
    pub struct GitCommit for "git_commit" {
        required {
            message: String,
        }
        optional {
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Commits>()
        .additive()
        .alias("repo_path", "repo")
        .example(json!({"message": "Fix the parser"}))
        .into()
}

async fn run(args: GitCommit, git: GitChanges) -> Result<Output> {
    let NewCommit { branch, commit, diff, notes, .. } = git.writer()?.commit(args.repo, args.message).await?;
    let place = branch.as_deref().unwrap_or("a detached HEAD");
    let stat = render::stat(&diff.files, MAX_LISTED_FILES);
    let output = Output::new(format!("Committed {} on {place}: {}\n{stat}", commit.id, commit.subject).trim_end());
    Ok(output.notes(notes).with_data(|| results::Commits::new(vec![commit])))
}
