use serde_json::json;
use toolcrib_core::git::{AddRequest, GitChanges};
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::{Output, Result, Tool, arguments};

use super::render::{change, section};

arguments! {
    /// Stage changes, deletions included, for git_commit.
    pub struct GitAdd for "git_add" {
        required {
            /// Files or directories; `.` is everything.
            paths: Vec<String>,
        }
        optional {
            /// Unstage them instead.
            unstage: bool,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("path", "paths")
        .alias("files", "paths")
        .alias("repo_path", "repo")
        .example(json!({"paths": ["src", "README.md"]}))
        .into()
}

async fn run(args: GitAdd, git: GitChanges) -> Result<Output> {
    let request = AddRequest::default().repo(args.repo).paths(args.paths).unstage(args.unstage);
    let added = git.writer()?.add(request).await?;
    let (done, idle) = if args.unstage { ("Unstaged", "Nothing to unstage.") } else { ("Staged", "Nothing to stage.") };
    let text = section(&format!("{done} {}", counted(added.files.len(), "file")), added.files.iter().map(change));
    let skipped = denied_note(&added.denied);
    Ok(Output::new(if text.is_empty() { idle } else { text.trim_end() }).notes(skipped).notes(added.notes))
}

pub(super) fn denied_note(denied: &[String]) -> Option<String> {
    (!denied.is_empty())
        .then(|| format!("skipped, on the deny list (`deny_paths`): {}", shorten(&denied.join(", "), 500)))
}
