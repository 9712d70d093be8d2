use crate::results;
use serde_json::json;
use toolcrib_core::git::{Commit, Git, LogRequest};
use toolcrib_core::{Output, Result, Tool, arguments};

use super::render;

arguments! {
    /// List commits, newest first.
    pub struct GitLog for "git_log" {
        optional {
            /// A commit or `a..b`.
            r#ref: Option<String>,
            path: Option<String>,
            /// Default 20.
            #[schemars(range(min = 1))]
            limit: Option<usize>,
            /// Text in the message.
            search: Option<String>,
            author: Option<String>,
            /// A date, or `2 weeks ago`.
            since: Option<String>,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Commits>()
        .alias("max_count", "limit")
        .alias("repo_path", "repo")
        .example(json!({"path": "src/main.rs", "limit": 5}))
        .into()
}

async fn run(args: GitLog, git: Git) -> Result<Output> {
    let request = LogRequest::default().repo(args.repo).revision(args.r#ref).path(args.path);
    let request = request.limit(args.limit.unwrap_or(20)).search(args.search).author(args.author).since(args.since);
    let log = git.reader()?.log(request).await?;
    if log.commits.is_empty() {
        let text = if log.unborn { "No commits yet." } else { "No commits match." };
        return Ok(Output::new(text).notes(log.notes).with_data(results::Commits::default));
    }
    let lines: Vec<String> = log.commits.iter().map(describe).collect();
    let output = Output::new(lines.join("\n")).notes(log.notes).with_data(|| results::Commits::new(log.commits));
    Ok(output.notes(log.more.then(|| "there are older commits: raise `limit`".to_owned())))
}

fn describe(commit: &Commit) -> String {
    let day = commit.time.split('T').next().unwrap_or_default();
    format!("{} {day} {}: {}{}", commit.id, commit.author, commit.subject, render::refs(commit))
}
