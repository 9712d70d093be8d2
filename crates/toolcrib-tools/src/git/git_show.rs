use std::sync::Arc;

use serde_json::json;
use toolcrib_core::git::{Commit, Git, ShowRequest, ShownCommit, ShownPath};
use toolcrib_core::{Config, Output, Result, Tool, arguments, blocking, text};

use super::render;

arguments! {
    /// Show a commit with its patch, or with `path` that file as it was then.
    pub struct GitShow for "git_show" {
        optional {
            /// A commit. Default HEAD.
            r#ref: Option<String>,
            path: Option<String>,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("revision", "ref")
        .alias("repo_path", "repo")
        .example(json!({"ref": "HEAD~1", "path": "README.md"}))
        .into()
}

async fn run(args: GitShow, (git, config): (Git, Arc<Config>)) -> Result<Output> {
    let request = ShowRequest::default().repo(args.repo).revision(args.r#ref);
    match args.path {
        None => Ok(commit(git.reader()?.show_commit(request).await?, &config)),
        Some(path) => {
            let shown = git.reader()?.show_path(request.path(path)).await?;
            blocking(move || content(shown)).await
        }
    }
}

fn commit(ShownCommit { commit, diff, .. }: ShownCommit, config: &Config) -> Output {
    let Commit { id, author, email, time, subject, body, parents, .. } = &commit;
    let merge =
        (parents.len() > 1).then(|| format!("Merge of {}; the patch is against the first\n", parents.join(" and ")));
    let header = format!("commit {id}{}\nAuthor: {author} <{email}>\nDate: {time}\n", render::refs(&commit));
    let message: String = format!("{subject}\n\n{body}").trim_end().lines().map(indented).collect();
    let patch = if diff.files.is_empty() { "No changes.".to_owned() } else { render::patch(&diff.files, config) };
    Output::new(format!("{header}{}\n{message}\n{patch}", merge.unwrap_or_default())).notes(diff.notes)
}

/// The margin keeps a message from passing for a patch.
fn indented(line: &str) -> String {
    if line.is_empty() { "\n".to_owned() } else { format!("    {line}\n") }
}

fn content(shown: ShownPath) -> Result<Output> {
    if let Some(entries) = shown.entries {
        return Ok(Output::new(entries.join("\n")).note(format!("{} is a directory", shown.path)).notes(shown.notes));
    }
    let decoded = text::decode(&shown.path, &shown.bytes, None)?;
    let empty = decoded.text.is_empty().then(|| "the file is empty".to_owned());
    Ok(Output::new(decoded.text).notes(empty).notes(decoded.encoding.note()).notes(shown.notes))
}
