//! The commits that a repository's work ends in.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::bytes::unless_malformed;
use super::directory::GitDir;
use super::files::Files;
use super::refs::log::LogEntry;
use super::refs::{STASH, Target};

/// The id of `HEAD`, of each branch, tag and stash, and of each worktree that is on no branch. Each has a short name,
/// such as `main` or `stash-1`.
pub fn tips(git_dir: &Path, files: &dyn Files) -> io::Result<BTreeMap<String, String>> {
    let directory = GitDir::open(git_dir, files)?;
    let shared = GitDir::open(&directory.common, files)?.refs()?;

    let mut tips = BTreeMap::new();
    for (group, label) in [("refs/heads", ""), ("refs/tags", "tag-")] {
        for name in shared.names_beneath(group.as_bytes())? {
            if let Some(Target::Object(id)) = shared.target(&name)? {
                tips.insert(format!("{label}{}", String::from_utf8_lossy(&name[group.len() + 1..])), id.to_string());
            }
        }
    }
    for (index, line) in shared.log(STASH)?.iter().enumerate() {
        tips.extend(LogEntry::parse(line).map(|entry| (format!("stash-{}", index + 1), entry.new.to_string())));
    }
    for worktree in directory.worktrees()?.iter().skip(1).filter(|worktree| *worktree != git_dir) {
        let head = unless_malformed(GitDir::open(worktree, files).and_then(|it| it.refs()?.target(b"HEAD")))?;
        if let (Some(Target::Object(id)), Some(name)) = (head.flatten(), worktree.file_name()) {
            tips.insert(format!("worktree-{}", name.to_string_lossy()), id.to_string());
        }
    }

    let head = match directory.refs()?.target(b"HEAD")? {
        Some(Target::Symbolic(branch)) => shared.target(&branch)?,
        detached => detached,
    };
    if let Some(Target::Object(id)) = head {
        tips.insert("HEAD".to_owned(), id.to_string());
    }
    Ok(tips)
}
