//! Lets a confined command use git, and keeps it from changing what git runs later, outside the sandbox.

use std::ffi::OsStr;
use std::path::Path;

use toolcrib_workspace::git::Layout;

use super::survey::entries;
use crate::policy::Files;

/// The entries of a git directory that name programs, or lead to other settings that do.
const RUN_LATER: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// Freezes the hooks and settings in a `.git` directory, with those of its submodules and worktrees.
pub fn freeze(directory: &Path, files: &mut Files) {
    files.pinned.push(directory.to_owned());
    // Otherwise it is a directory such as `modules`, which only holds repositories.
    let is_repository = directory.join("HEAD").is_file();
    for entry in entries(directory) {
        let name = entry.path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        if is_repository && RUN_LATER.contains(&name) && !entry.path.is_symlink() {
            files.frozen.push(entry.path);
        } else if entry.is_directory && (!is_repository || name == "modules" || name == "worktrees") {
            freeze(&entry.path, files);
        }
    }
}

/// Lets git work in the repository that a root is a linked worktree of.
pub fn add_main_repository(Layout { top, git_dir, common_dir }: &Layout, can_freeze: bool, files: &mut Files) {
    if !files.is_in_writable(top) {
        files.read.push(common_dir.clone());
    } else if can_freeze {
        // Git would take the other worktrees, which it cannot see, for deleted ones.
        let worktrees = entries(&common_dir.join("worktrees")).into_iter().map(|entry| entry.path);
        files.frozen.extend(worktrees.filter(|path| path != git_dir));
        freeze(common_dir, files);
        files.pinned.retain(|path| !files.frozen.contains(path));
        files.write.push(common_dir.clone());
    } else {
        let mut writable = ["objects", "refs", "logs"].map(|part| common_dir.join(part)).to_vec();
        writable.push(git_dir.clone());
        files.grant(std::slice::from_ref(common_dir), &writable);
    }
}
