use std::sync::Arc;

use serde_json::json;
use toolcrib_core::git::{BlameRequest, BlamedCommit, Git};
use toolcrib_core::text::shorten;
use toolcrib_core::{Arguments, Config, Output, Pages, Result, Tool, arguments};

arguments! {
    /// Show the commit that last changed each line of a file.
    pub struct GitBlame for "git_blame" {
        required {
            path: String,
        }
        optional {
            #[schemars(range(min = 1))]
            start_line: Option<u64>,
            #[schemars(range(min = 1))]
            end_line: Option<u64>,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("file_path", "path")
        .alias("repo_path", "repo")
        .example(json!({"path": "src/main.rs", "start_line": 10, "end_line": 30}))
        .into()
}

async fn run(args: GitBlame, (git, config): (Git, Arc<Config>)) -> Result<Output> {
    let first_line = args.start_line.unwrap_or(1);
    let request = BlameRequest::default().repo(&args.repo).path(&args.path).start_line(first_line);
    let blame = git.reader()?.blame(request.end_line(args.end_line).max_lines(config.max_lines)).await?;
    let Some(last) = blame.lines.last() else { return Ok(Output::new("The file is empty.")) };
    let (mut text, mut starts, mut previous) = (String::new(), Vec::new(), None);
    let mut introduced = vec![false; blame.commits.len()];
    for line in &blame.lines {
        starts.push(text.len());
        if let Some(commit) = blame.commits.get(line.commit).filter(|_| previous != Some(line.commit)) {
            text += &heading(commit, std::mem::replace(&mut introduced[line.commit], true));
        }
        previous = Some(line.commit);
        text += &format!("{}│{}\n", line.number, shorten(&line.text, config.max_line_length));
    }
    let mut arguments = json!({"path": blame.path});
    if let Some(end_line) = args.end_line {
        arguments["end_line"] = end_line.into();
    }
    if !args.repo.is_empty() {
        arguments["repo"] = args.repo.into();
    }
    let (last_line, rest) = if blame.more { (None, Some("a page or more".into())) } else { (Some(last.number), None) };
    Ok(Output::new(text).notes(blame.notes.clone()).paged(Pages {
        tool: GitBlame::TOOL,
        arguments,
        first_line,
        starts,
        last_line,
        outline: Vec::new(),
        rest,
    }))
}

/// The line above a run of lines from one commit. After the first time, the id is enough.
fn heading(commit: &BlamedCommit, introduced: bool) -> String {
    match &commit.id {
        None => "not committed\n".to_owned(),
        Some(id) if introduced => format!("{id}\n"),
        Some(id) => {
            let local = jiff::Timestamp::from_second(commit.time.saturating_add(commit.offset_seconds));
            format!("{id} {} {}: {}\n", local.unwrap_or_default().strftime("%F"), commit.author, commit.subject)
        }
    }
}
