//! Lets a confined command use the repository that a root belongs to, where that reaches beyond the root.
//!
//! A root may be a package of a monorepo, a submodule or a linked worktree. Git's directory is then outside it, and must
//! be writable. For a package, the rest of the working tree must be readable too: its dependencies are installed above
//! it, and git would take every file that it cannot see for deleted.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use toolcrib_workspace::git::Layout;

use super::survey::entries;
use crate::policy::Files;

/// The entries of a git directory that name programs, or lead to other settings that do.
const RUN_LATER: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// The repository that a root is or lies in, unless its working tree holds the user's home directory.
///
/// Some people keep their home under git. That must not show it to every project in it.
pub fn repository_of(root: &Path) -> Option<Layout> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    // A command could break the nearest repository to be shown the one around it, so the search ends at the first `.git`.
    let top = root.ancestors().find(|above| above.join(".git").symlink_metadata().is_ok())?;
    Layout::of(top, root).filter(|layout| layout.top == root || !home.is_some_and(|home| home.starts_with(&layout.top)))
}

/// The `node_modules` above a root, in which Node looks too. It stops short of the home directory.
pub fn dependencies_above(root: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let above = root.ancestors().skip(1).take_while(|directory| !home.starts_with(directory));
    above.map(|directory| directory.join("node_modules")).filter(|path| path.is_dir() && !path.is_symlink()).collect()
}

/// Adds what lies outside `root`, which is among the files already.
pub fn add_repository(root: &Path, Layout { top, common_dir, .. }: &Layout, files: &mut Files) {
    if top != root {
        files.read.push(top.clone());
        files.projects.push(top.clone());
    }
    if !common_dir.starts_with(root) {
        let access = if files.is_in_writable(root) { &mut files.write } else { &mut files.read };
        access.push(common_dir.clone());
        files.projects.push(common_dir.clone());
    }
}

/// For a sandbox with no guard: freezes the hooks and settings in a `.git` directory, with those of its submodules and
/// worktrees.
pub fn freeze(directory: &Path, files: &mut Files) {
    files.pinned.push(directory.to_owned());
    // Otherwise it is a directory such as `modules`, which only holds repositories.
    let is_repository = directory.join("HEAD").is_file();
    for entry in entries(directory) {
        let name = entry.path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let is_run_later = is_repository && RUN_LATER.contains(&name) && !entry.path.is_symlink();
        if is_run_later || is_record_of_hidden_worktree(&entry.path, files) {
            files.frozen.push(entry.path);
        } else if entry.is_directory && (!is_repository || name == "modules" || name == "worktrees") {
            freeze(&entry.path, files);
        }
    }
}

/// Git would take a worktree that it cannot see for a deleted one, and prune its record.
fn is_record_of_hidden_worktree(path: &Path, files: &Files) -> bool {
    let is_record = path.parent().is_some_and(|parent| parent.ends_with("worktrees"));
    let named = is_record.then(|| std::fs::read_to_string(path.join("gitdir")).ok()).flatten();
    named.and_then(|named| path.join(named.trim()).canonicalize().ok()).is_some_and(|real| !files.is_in_writable(&real))
}
