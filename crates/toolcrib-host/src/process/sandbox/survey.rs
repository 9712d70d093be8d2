//! Finds the workspace's denied paths and repositories before each command. It lists only directories that changed.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::view::View;
use crate::files::Jail;
use crate::files::stamp::{TICK, settled_stamp};

/// Differs once a file has been written, or a directory has gained or lost a name.
pub(super) fn stamp_of(path: &Path) -> Option<u64> {
    settled_stamp(&rustix::fs::lstat(path).ok()?, TICK)
}

#[derive(Default)]
struct Listing {
    stamp: Option<u64>,
    subdirectories: Vec<PathBuf>,
    denied: Vec<PathBuf>,
    /// A `.git` that commands could change, and whether it is a directory.
    git: Option<(PathBuf, bool)>,
}

/// The last listing of each directory.
#[derive(Default)]
pub(super) struct Survey(Mutex<HashMap<OsString, Listing>>);

impl Survey {
    /// Freezes each writable repository's hooks and settings in `view`, and returns the denied paths.
    pub fn run(&self, jail: &Jail, roots: &[PathBuf], skipped: &[String], view: &mut View) -> Vec<PathBuf> {
        let mut known = self.0.lock();
        let (mut pending, mut denied, mut reached) = (roots.to_vec(), Vec::new(), HashMap::with_capacity(known.len()));
        while let Some(directory) = pending.pop() {
            let stamp = stamp_of(&directory);
            let listing =
                known.remove(directory.as_os_str()).filter(|listing| stamp.is_some() && listing.stamp == stamp);
            let listing = listing.unwrap_or_else(|| Listing { stamp, ..list(&directory, jail, roots, skipped) });
            pending.extend_from_slice(&listing.subdirectories);
            denied.extend_from_slice(&listing.denied);
            match &listing.git {
                Some((path, true)) => freeze(path, view),
                Some((path, false)) => view.frozen.push(path.clone()),
                None => {}
            }
            reached.insert(directory.into(), listing);
        }
        *known = reached;
        denied
    }
}

/// What is in a directory, and whether each is a directory. A link is not one.
pub(super) fn entries(directory: &Path) -> Vec<(PathBuf, bool)> {
    let all = std::fs::read_dir(directory).into_iter().flatten().flatten();
    all.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?.is_dir()))).collect()
}

fn list(directory: &Path, jail: &Jail, roots: &[PathBuf], skipped: &[String]) -> Listing {
    let (entries, mut listing) = (entries(directory), Listing::default());
    let is_generated = entries.iter().any(|(path, _)| path.ends_with("CACHEDIR.TAG") || path.ends_with("pyvenv.cfg"));
    if is_generated && !roots.iter().any(|root| root == directory) {
        return listing;
    }
    for (path, is_directory) in entries {
        match is_directory {
            // It has its own turn.
            true if roots.contains(&path) => {}
            _ if path.ends_with(".git") => {
                listing.git = (jail.is_writable_area(&path) && !path.is_symlink()).then_some((path, is_directory));
            }
            _ if jail.denies_entry(&path, is_directory) => listing.denied.push(path),
            true if !skipped.iter().any(|name| path.ends_with(name)) => listing.subdirectories.push(path),
            _ => {}
        }
    }
    listing
}

/// `directory` is git's own, or holds those of submodules or worktrees.
fn freeze(directory: &Path, view: &mut View) {
    view.pinned.push(directory.to_owned());
    let is_repository = directory.join("HEAD").is_file();
    for (path, is_directory) in entries(directory) {
        match path.file_name().and_then(OsStr::to_str) {
            Some("hooks" | "config" | "config.worktree" | "commondir") if is_repository && !path.is_symlink() => {
                view.frozen.push(path)
            }
            name if is_directory && (!is_repository || matches!(name, Some("modules" | "worktrees"))) => {
                freeze(&path, view)
            }
            _ => {}
        }
    }
}

/// The path that a file of git's holds, after `label`.
fn named_in(file: &Path, label: &str) -> Option<PathBuf> {
    let text = file
        .metadata()
        .is_ok_and(|about| about.is_file() && about.len() < 8192)
        .then(|| std::fs::read_to_string(file))?
        .ok()?;
    file.with_file_name(text.strip_prefix(label)?.trim()).canonicalize().ok()
}

pub(super) fn git_directory(repository: &Path) -> PathBuf {
    named_in(&repository.join(".git"), "gitdir:").unwrap_or_else(|| repository.join(".git"))
}

/// If `root` is a linked worktree, lets git work in the repository that it belongs to.
pub(super) fn add_main_repository(root: &Path, can_freeze: bool, view: &mut View) {
    let own = git_directory(root);
    // A command could write a `.git` that leads anywhere. It cannot write the way back, which lies outside.
    let is_outside = !view.write.iter().any(|writable| own.starts_with(writable));
    let leads_back = is_outside && named_in(&own.join("gitdir"), "") == Some(root.join(".git"));
    let Some(common) = leads_back.then(|| named_in(&own.join("commondir"), "")).flatten() else { return };
    if !view.write.iter().any(|writable| root.starts_with(writable)) {
        view.read.push(common);
    } else if can_freeze {
        // Git would take the other worktrees, which it cannot see, for deleted ones.
        let others = entries(&common.join("worktrees")).into_iter().map(|(path, _)| path).filter(|path| *path != own);
        view.frozen.extend(others);
        freeze(&common, view);
        view.pinned.retain(|path| !view.frozen.contains(path));
        view.write.push(common);
    } else {
        let parts = ["objects", "refs", "logs"].map(|part| common.join(part));
        view.grant(&[common], &[&parts[..], &[own]].concat());
    }
}
