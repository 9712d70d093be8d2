//! Finds the workspace's denied paths and repositories before each command. It lists only directories that changed.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::view::View;
use toolcrib_sys::fs as sys;
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::stamp::{TICK, settled_stamp};

/// Differs once a file has been written, or a directory has gained or lost a name.
pub fn stamp_of(path: &Path) -> Option<u64> {
    settled_stamp(&sys::stat_link(path).ok()?, TICK)
}

#[derive(Default)]
struct Listing {
    stamp: Option<u64>,
    /// A tool made it, as its mark shows, so what lies deeper is not looked at.
    is_generated: bool,
    subdirectories: Vec<PathBuf>,
    denied: Vec<PathBuf>,
    /// A `.git` that commands could change, and whether it is a directory.
    git: Option<(PathBuf, bool)>,
}

/// The last listing of each directory.
#[derive(Default)]
pub struct Survey(Mutex<HashMap<OsString, Listing>>);

impl Survey {
    /// Freezes each writable repository's hooks and settings in `view`, and returns the denied paths.
    pub fn run(&self, jail: &Jail, roots: &[PathBuf], skipped: &[String], view: &mut View) -> Vec<PathBuf> {
        let mut known = self.0.lock();
        let (mut pending, mut denied, mut reached) = (roots.to_vec(), Vec::new(), HashMap::with_capacity(known.len()));
        while let Some(directory) = pending.pop() {
            let stamp = stamp_of(&directory);
            let listing = match known.remove(directory.as_os_str()) {
                Some(earlier) if stamp.is_some() && earlier.stamp == stamp => earlier,
                // A mark that comes later does not lift the masks beneath it.
                earlier => {
                    let heeds_marks = !roots.contains(&directory) && earlier.is_none_or(|earlier| earlier.is_generated);
                    Listing { stamp, ..list(&directory, jail, roots, skipped, heeds_marks) }
                }
            };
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
pub fn entries(directory: &Path) -> Vec<(PathBuf, bool)> {
    let all = std::fs::read_dir(directory).into_iter().flatten().flatten();
    all.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?.is_dir()))).collect()
}

fn list(directory: &Path, jail: &Jail, roots: &[PathBuf], skipped: &[String], heeds_marks: bool) -> Listing {
    let (entries, mut listing) = (entries(directory), Listing::default());
    let is_mark = |path: &Path| path.ends_with("CACHEDIR.TAG") || path.ends_with("pyvenv.cfg");
    listing.is_generated = heeds_marks && entries.iter().any(|(path, _)| is_mark(path));
    for (path, is_directory) in entries {
        match is_directory {
            // It has its own turn.
            true if roots.contains(&path) => {}
            _ if path.ends_with(".git") => {
                listing.git = (jail.is_writable_area(&path) && !path.is_symlink()).then_some((path, is_directory));
            }
            _ if jail.denies_entry(&path, is_directory) => listing.denied.push(path),
            true if !listing.is_generated && !skipped.iter().any(|name| path.ends_with(name)) => {
                listing.subdirectories.push(path)
            }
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

pub fn git_directory(repository: &Path) -> PathBuf {
    named_in(&repository.join(".git"), "gitdir:").unwrap_or_else(|| repository.join(".git"))
}

/// Git's directory in the repository that `root` is a linked worktree of.
pub fn main_repository(root: &Path) -> Option<PathBuf> {
    let own = git_directory(root);
    // A command could write a `.git` that leads anywhere, but not the way back from a repository outside.
    let common =
        named_in(&own.join("commondir"), "").filter(|common| own.parent() == Some(&common.join("worktrees")))?;
    (named_in(&own.join("gitdir"), "")? == root.join(".git")).then_some(common)
}

/// Lets git work in `common`, the repository that `root` is a linked worktree of.
pub fn add_main_repository(root: &Path, common: PathBuf, can_freeze: bool, view: &mut View) {
    let Some(own) = Some(git_directory(root)).filter(|own| own.starts_with(&common)) else { return };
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
