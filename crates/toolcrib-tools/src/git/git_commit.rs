use crate::results;
use serde_json::json;
use toolcrib_core::git::{CommitRequest, GitChanges, NewCommit};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use super::render;

const MAX_LISTED_FILES: usize = 50;

arguments! {
    /// Commit `paths`, `all` or what is staged, as the user.
    pub struct GitCommit for "git_commit" {
        required {
            message: String,
        }
        optional {
            paths: Vec<String>,
            /// Every change, new files too.
            all: bool,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Commits>()
        .additive()
        .alias("files", "paths")
        .alias("repo_path", "repo")
        .example(json!({"message": "Fix the parser", "all": true}))
        .into()
}

async fn run(args: GitCommit, git: GitChanges) -> Result<Output> {
    let paths = match (args.all, args.paths) {
        (true, paths) if !paths.is_empty() => {
            return Err(ErrorCode::BadArguments.with("give `paths` or `all`, not both"));
        }
        (true, _) => vec![if args.repo.is_empty() { ".".to_owned() } else { args.repo.clone() }],
        (false, paths) => paths,
    };
    let request = CommitRequest::default().repo(args.repo).message(args.message).paths(paths);
    let NewCommit { branch, commit, diff, notes, denied, .. } = git.writer()?.commit(request).await?;
    let place = branch.as_deref().unwrap_or("a detached HEAD");
    let stat = render::stat(&diff.files, MAX_LISTED_FILES);
    let output = Output::new(format!("Committed {} on {place}: {}\n{stat}", commit.id, commit.subject).trim_end());
    Ok(output
        .notes(super::git_add::denied_note(&denied))
        .notes(notes)
        .with_data(|| results::Commits::new(vec![commit])))
}
