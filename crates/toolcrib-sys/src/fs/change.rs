//! Makes, renames and removes files.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Removes a directory, even if its owner has taken away its own permissions somewhere inside.
pub fn remove_tree(top: &Path) {
    if std::fs::remove_dir_all(top).is_ok() {
        return;
    }

    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        let _ = std::fs::set_permissions(&directory, Permissions::from_mode(0o700));
        let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
        let subdirectories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(subdirectories.map(|entry| entry.path()));
    }
    let _ = std::fs::remove_dir_all(top);
}
