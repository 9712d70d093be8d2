//! Writes the files that `setup` changes.

use std::io::{self, Write};
use std::path::Path;

use toolcrib::{ErrorCode, Result};
use toolcrib_workspace::git::Layout;

use super::document::read_text;

/// The comment above each line that toolcrib adds to `.git/info/exclude`.
const EXCLUDE_COMMENT: &str = "# Made by `toolcrib setup`, with paths that are only right on this machine";

/// Replaces a file in one step. It keeps its mode, and a link to it stays a link. A new file is private to the user.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let replace = || -> io::Result<()> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let directory = real.parent().unwrap_or(&real);
        std::fs::create_dir_all(directory)?;

        let mut new = tempfile::NamedTempFile::new_in(directory)?;
        if let Ok(old) = real.metadata() {
            new.as_file().set_permissions(old.permissions())?;
        }
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(&real)?;
        Ok(())
    };
    replace().map_err(|error| ErrorCode::IoError.with(format!("cannot write {}: {error}", path.display())))
}

/// A file that is not there is no error.
pub fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(ErrorCode::IoError.with(format!("cannot remove {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// Refuses a project's file that a link leads out of the project, where it may be another project's or the user's own.
pub fn check_in_project(path: &Path, root: &Path) -> Result<()> {
    match path.ancestors().find_map(|existing| existing.canonicalize().ok()) {
        Some(real) if !real.starts_with(root) => Err(ErrorCode::Refused.with(format!(
            "a link leads {} out of the project, to {}, which other projects may use. Put a copy in place of the link",
            path.display(),
            real.display()
        ))),
        _ => Ok(()),
    }
}

/// Has git ignore a file of the project, or no longer. It says whether that changed `.git/info/exclude`.
pub fn set_ignored(root: &Path, file: &Path, is_ignored: bool) -> Result<bool> {
    let Some(repository) = Layout::of(root, root) else { return Ok(false) };
    let exclude = repository.common_dir.join("info/exclude");
    let Ok(old) = read_text(&exclude).map(Option::unwrap_or_default) else { return Ok(false) };

    // Worktrees share this file, so each has entries of its own.
    let worktree = repository.git_dir.file_name().filter(|_| repository.is_linked_worktree());
    let whose = worktree.map(|name| format!(" (worktree {})", name.display())).unwrap_or_default();
    // It begins with a line break, so that it needs none before it and taking it out leaves the file as it was.
    let entry = format!("\n{EXCLUDE_COMMENT}{whose}\n/{}\n", file.display());
    let new = match (is_ignored, old.contains(&entry)) {
        (true, false) => old + &entry,
        (false, true) => old.replace(&entry, ""),
        _ => return Ok(false),
    };
    write(&exclude, &new).map(|()| true)
}
