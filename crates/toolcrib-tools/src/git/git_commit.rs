use std::path::Path;

use crate::results;
use serde_json::json;
use toolcrib_core::files::Files;
use toolcrib_core::git::{AddRequest, Git, GitChanges, NewCommit};
use toolcrib_core::internal::*;
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use super::render;

const MAX_LISTED_FILES: usize = 50;

arguments! {
    /// Commit `paths`, `all` or what is staged, as the user. Hooks do not run.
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
        .example(json!({"message": "Fix the parser", "paths": ["src/parser.py"]}))
        .into()
}

async fn run(args: GitCommit, (git, reader, files): (GitChanges, Git, Files)) -> Result<Output> {
    let paths = match (args.all, args.paths) {
        (true, paths) if !paths.is_empty() => {
            return Err(ErrorCode::BadArguments.with("give `paths` or `all`, not both"));
        }
        (true, _) => vec![if args.repo.is_empty() { ".".to_owned() } else { args.repo.clone() }],
        (false, paths) => paths,
    };
    let mut skipped = None;
    // The commit refuses an empty message, and nothing should be staged for one that it refuses.
    if !paths.is_empty() && !args.message.trim().is_empty() {
        if !args.all {
            refuse_others(&reader, &files, &args.repo, &paths).await?;
        }
        let added = git.writer()?.add(AddRequest::default().repo(&args.repo).paths(paths)).await?;
        skipped = super::git_add::denied_note(&added.denied);
    }
    let NewCommit { branch, commit, diff, notes, .. } = git.writer()?.commit(args.repo, args.message).await?;
    let place = branch.as_deref().unwrap_or("a detached HEAD");
    let stat = render::stat(&diff.files, MAX_LISTED_FILES);
    let output = Output::new(format!("Committed {} on {place}: {}\n{stat}", commit.id, commit.subject).trim_end());
    Ok(output.notes(skipped).notes(notes).with_data(|| results::Commits::new(vec![commit])))
}

/// Git commits all that is staged, and a call that names `paths` means no more than those.
async fn refuse_others(git: &Git, files: &Files, repo: &str, paths: &[String]) -> Result<()> {
    // The last part is left as it is, since git stages a link and not what it leads to.
    let absolute = async |path: &str| match (Path::new(path).parent(), Path::new(path).file_name()) {
        (Some(parent), Some(name)) => {
            files.resolve(&parent.to_string_lossy()).await.map(|it| Path::new(&it).join(name))
        }
        _ => files.resolve(path).await.map(Into::into),
    };
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for path in paths {
        named.push(absolute(path).await?);
    }
    for file in git.reader()?.status(repo.to_owned()).await?.staged {
        let staged = absolute(&file.path).await?;
        if !named.iter().any(|named| staged.starts_with(named)) {
            others.push(file.path);
        }
    }
    match others.is_empty() {
        true => Ok(()),
        false => Err(ErrorCode::GitFailed
            .with(format!(
                "other files are staged, so nothing was committed: {}. Add them to `paths`",
                shorten(&others.join(", "), 500)
            ))
            .suggest("git_add", ", or unstage them with git_add")),
    }
}
