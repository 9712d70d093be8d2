//! Changed files, patches and commits as text.

use toolcrib_core::Config;
use toolcrib_core::git::{ChangeKind, ChangedFile, Commit, FileDiff, Withheld, quoted};
use toolcrib_core::text::diff::invisible_change;
use toolcrib_core::text::{counted, human_size};

/// The most files in a stat that leads a patch.
const LEADING_STAT_FILES: usize = 100;

/// `modified a.txt`, `renamed a.txt -> b.txt`.
pub(super) fn change(file: &ChangedFile) -> String {
    let verb = match file.kind {
        ChangeKind::Added => "added",
        ChangeKind::Deleted => "deleted",
        ChangeKind::Renamed => "renamed",
        ChangeKind::Conflicted => "conflicted",
        _ => "modified",
    };
    let old = file.old_path.as_ref().map(|old| format!("{} -> ", quoted(old))).unwrap_or_default();
    format!("{verb} {old}{}", quoted(&file.path))
}

/// A heading and its indented lines, or nothing if there are none.
pub(super) fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| format!("  {line}\n")).collect();
    if body.is_empty() { body } else { format!("{heading}:\n{body}") }
}

pub(super) fn totals(files: &[FileDiff]) -> String {
    let (added, removed) = files.iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
    format!("{} changed, +{added} -{removed}", counted(files.len(), "file"))
}

/// The totals, then a line for each of the first `limit` files.
pub(super) fn stat(files: &[FileDiff], limit: usize) -> String {
    let describe = |diff: &FileDiff| match diff.withheld.as_ref().map(reason) {
        Some(reason) if diff.added + diff.removed == 0 => format!("{} ({reason})", change(&diff.file)),
        _ if diff.binary => format!("{} (binary)", change(&diff.file)),
        _ => format!("{} +{} -{}", change(&diff.file), diff.added, diff.removed),
    };
    let more = (files.len() > limit).then(|| format!("and {} more", files.len() - limit));
    section(&totals(files), files.iter().take(limit).map(describe).chain(more))
}

/// A patch. One that may be cut starts with its stat, so that the reader knows what is missing.
pub(super) fn patch(files: &[FileDiff], config: &Config) -> String {
    let text: String = files.iter().map(file_patch).collect();
    match config.max_output_tokens {
        budget if budget > 0 && text.len() > budget => format!("{}\n{text}", stat(files, LEADING_STAT_FILES)),
        _ => text,
    }
}

fn file_patch(diff: &FileDiff) -> String {
    let ChangedFile { kind, path, old_path, .. } = &diff.file;
    let old_name = old_path.as_ref().unwrap_or(path);
    let side = |letter: char, name: &str| quoted(&format!("{letter}/{name}")).into_owned();
    let (old, new) = (side('a', old_name), side('b', path));
    let mut lines = vec![match kind {
        ChangeKind::Conflicted => format!("diff --cc {}", quoted(path)),
        _ => format!("diff --git {old} {new}"),
    }];
    lines.extend(diff.modes.iter().cloned());
    if old_path.is_some() {
        lines.push(format!("rename from {}\nrename to {}", quoted(old_name), quoted(path)));
    }
    lines.extend(invisible_change(&diff.hunks).map(|change| format!("[{change}]")));
    if let Some(reason) = diff.withheld.as_ref().map(reason) {
        lines.push(format!("[content not shown: {reason}]"));
    } else if diff.binary {
        lines.push("Binary file differs".to_owned());
    } else if !diff.hunks.is_empty() {
        let or_nothing = |name: String, absent| if *kind == absent { "/dev/null".to_owned() } else { name };
        lines.push(format!("--- {}\n+++ {}", or_nothing(old, ChangeKind::Added), or_nothing(new, ChangeKind::Deleted)));
    }
    format!("{}\n{}", lines.join("\n"), diff.hunks)
}

fn reason(withheld: &Withheld) -> String {
    match withheld {
        Withheld::Denied => "on the deny list".into(),
        Withheld::PatchFull { limit_bytes } => {
            format!("too large, as a patch keeps {}; give its `path`, or use read_file", human_size(*limit_bytes))
        }
        Withheld::Other(reason) => reason.clone(),
    }
}

/// ` (HEAD -> main, tag: v1)`, or nothing.
pub(super) fn refs(commit: &Commit) -> String {
    if commit.refs.is_empty() { String::new() } else { format!(" ({})", commit.refs) }
}
