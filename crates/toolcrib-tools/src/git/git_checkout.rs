use serde_json::json;
use toolcrib_core::git::{CheckoutRequest, GitChanges};
use toolcrib_core::{Output, Result, Tool, arguments};

arguments! {
    /// Switch to a branch or commit. Never discards local changes.
    pub struct GitCheckout for "git_checkout" {
        required {
            /// A branch, tag or commit.
            r#ref: String,
        }
        optional {
            /// Make `ref` a new branch at HEAD.
            create: bool,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("branch", "ref")
        .alias("branch_name", "ref")
        .alias("repo_path", "repo")
        .example(json!({"ref": "fix-parser", "create": true}))
        .into()
}

async fn run(args: GitCheckout, git: GitChanges) -> Result<Output> {
    let request = CheckoutRequest::default().repo(args.repo).revision(args.r#ref).create(args.create);
    let switched = git.writer()?.checkout(request).await?;
    let place = match (&switched.branch, &switched.upstream) {
        (None, _) => "HEAD is detached".to_owned(),
        (Some(branch), Some(upstream)) => format!("On new branch {branch}, which tracks {upstream},"),
        (Some(branch), None) if switched.created => format!("On new branch {branch}"),
        (Some(branch), None) => format!("On branch {branch}"),
    };
    let commit = switched.commit.map(|commit| format!("at {}: {}", commit.id, commit.subject));
    Ok(Output::new(format!("{place} {}", commit.as_deref().unwrap_or("with no commits yet"))).notes(switched.notes))
}
