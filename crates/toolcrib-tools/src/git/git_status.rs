use crate::results;
use serde_json::json;
use toolcrib_core::git::ChangedFile;
use toolcrib_core::git::{Git, Status, quoted};
use toolcrib_core::{Output, Result, Tool, arguments};

use super::render::{change, section};

arguments! {
    /// Show the branch, and staged, unstaged and untracked files.
    pub struct GitStatus for "git_status" {
        optional {
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).returns::<results::Status>().alias("repo_path", "repo").example(json!({})).into()
}

async fn run(args: GitStatus, git: Git) -> Result<Output> {
    let status = git.reader()?.status(args.repo).await?;
    let files = [
        section("Conflicts", status.conflicted.iter().map(|file| quoted(&file.path).into_owned())),
        section("Staged", status.staged.iter().map(change)),
        section("Not staged", status.unstaged.iter().map(change)),
        section("Untracked", status.untracked.iter().map(|path| quoted(path).into_owned())),
    ]
    .concat();
    let files = if files.is_empty() { "Nothing to commit: the working tree is clean." } else { files.trim_end() };
    let totals = format!(
        "{} staged, {} not staged, {} untracked",
        status.staged.len(),
        status.unstaged.len(),
        status.untracked.len()
    );
    let output = Output::new(format!("{}\n{files}", position(&status))).when_cut(totals).notes(status.notes);
    let paths = |files: Vec<ChangedFile>| files.into_iter().map(|file| file.path).collect();
    Ok(output.with_data(move || results::Status {
        branch: status.branch,
        staged: paths(status.staged),
        unstaged: paths(status.unstaged),
        untracked: status.untracked,
        conflicted: paths(status.conflicted),
    }))
}

fn position(status: &Status) -> String {
    let place = match (&status.branch, &status.head) {
        (Some(branch), Some(_)) => format!("On branch {branch}"),
        (Some(branch), None) => format!("On branch {branch}, with no commits yet"),
        (None, head) => format!("HEAD is detached at {}", head.as_deref().unwrap_or("?")),
    };
    let upstream = status.upstream.as_ref().map(|upstream| match status.ahead_behind {
        None => format!("its upstream {upstream} is gone"),
        Some((0, 0)) => format!("level with {upstream}"),
        Some((ahead, behind)) => format!("{ahead} ahead of and {behind} behind {upstream}"),
    });
    let operation = status.operation.as_ref().map(|operation| format!("a {operation} is in progress"));
    std::iter::once(place).chain(upstream).chain(operation).collect::<Vec<_>>().join("; ")
}
