use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::files::{Files, Kind, ReadBytes};
use toolcrib_core::git::{ChangeKind, ChangedFile, DiffRequest, FileDiff, Git, Withheld};
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments, text};

use super::render;

/// Untracked files past these limits are only named.
const MAX_UNTRACKED_FILES: usize = 200;
const MAX_UNTRACKED_BYTES: u64 = 128 << 10;

arguments! {
    /// Show changes as a patch: by default unstaged ones and untracked files.
    pub struct GitDiff for "git_diff" {
        optional {
            /// Compare with this commit, or `a..b`.
            r#ref: Option<String>,
            /// Show what is staged.
            staged: bool,
            path: Option<String>,
            /// Only line counts.
            stat: bool,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Patches>()
        .alias("cached", "staged")
        .alias("repo_path", "repo")
        .guidance("Review your work with git_diff: `ref` HEAD shows all of it, staged or not.")
        .example(json!({"ref": "HEAD~1", "path": "src"}))
        .into()
}

async fn run(args: GitDiff, (git, files, config): (Git, Files, Arc<Config>)) -> Result<Output> {
    let request = DiffRequest::default().repo(args.repo).revision(args.r#ref).staged(args.staged).path(args.path);
    let mut diff = git.reader()?.diff(request.counts_only(args.stat)).await?;
    for (index, entry) in diff.untracked.iter().enumerate() {
        let added = FileDiff::default().file(ChangedFile::default().kind(ChangeKind::Added).path(&entry.path));
        diff.files.push(match entry.kind {
            Kind::Directory => added.withheld(Withheld::Other("another repository".into())),
            _ if index >= MAX_UNTRACKED_FILES => added.withheld(Withheld::Other("one of many untracked files".into())),
            kind => with_content(added, kind, &files).await,
        });
    }
    let text = match diff.files.is_empty() {
        true => "No changes.".to_owned(),
        false if args.stat => render::stat(&diff.files, usize::MAX),
        false => render::patch(&diff.files, &config),
    };
    let untracked = match &diff.untracked[..] {
        [] => None,
        [only] => Some(format!("{} is untracked", only.path)),
        all => Some(format!("the last {} files are untracked", all.len())),
    };
    Ok(Output::new(text).notes(untracked).notes(diff.notes).with_data(|| results::Patches::new(diff.files)))
}

/// An untracked file as the patch that would add it.
async fn with_content(added: FileDiff, kind: Kind, files: &Files) -> FileDiff {
    let request = ReadBytes::default().path(&added.file.path).max_bytes(MAX_UNTRACKED_BYTES).link_itself(true);
    let file = match files.read_bytes(request).await {
        Ok(file) => file,
        Err(error) if error.code() == ErrorCode::PathDenied => return added.withheld(Withheld::Denied),
        Err(error) if error.code() == ErrorCode::TooLarge => {
            return added.withheld(Withheld::Other("too large to show here".into()));
        }
        Err(error) => return added.withheld(Withheld::Other(error.message().into())),
    };
    let mode = match kind {
        Kind::Link => "120000",
        _ if file.mode & 0o100 == 0 => "100644",
        _ => "100755",
    };
    let added = added.modes(vec![format!("new file mode {mode}")]);
    let Ok(decoded) = text::decode(&file.path, &file.bytes, None) else { return added.binary(true) };
    let lines = decoded.text.split_inclusive('\n');
    let body: String = lines.clone().flat_map(|line| ["+", line]).collect();
    let end = if body.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
    match lines.count() as u64 {
        0 => added,
        count => added.added(count).hunks(format!("@@ -0,0 +1,{count} @@\n{body}{end}")),
    }
}
