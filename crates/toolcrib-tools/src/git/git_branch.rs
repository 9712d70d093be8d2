use serde_json::json;
use toolcrib_core::git::{Branch, Git};
use toolcrib_core::{Output, Result, Tool, arguments};

arguments! {
    /// List branches with their upstreams, ahead and behind. `*` is the current one.
    pub struct GitBranch for "git_branch" {
        optional {
            /// Also remote-tracking ones.
            remotes: bool,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).alias("repo_path", "repo").example(json!({"remotes": true})).into()
}

async fn run(args: GitBranch, git: Git) -> Result<Output> {
    let branches = git.reader()?.branches(args.repo, args.remotes).await?;
    Ok(Output::new(branches.iter().map(describe).collect::<Vec<_>>().join("\n")))
}

fn describe(Branch { name, current, id, upstream, tracking, subject, .. }: &Branch) -> String {
    let mark = if *current { '*' } else { ' ' };
    match upstream {
        _ if id.is_empty() => format!("{mark} {name} (no commits yet)"),
        None => format!("{mark} {name} {id} {subject}"),
        Some(upstream) if tracking.is_empty() => format!("{mark} {name} {id} [{upstream}] {subject}"),
        Some(upstream) => format!("{mark} {name} {id} [{upstream}: {tracking}] {subject}"),
    }
}
