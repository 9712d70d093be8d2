//! Finds the workspace's secrets and repositories before each confined command.
//!
//! The classifier says what is secret, and the tracker which directories have changed, so only those are listed again.
//! A generated directory such as `node_modules` is listed, but nothing beneath its own entries is: it can hold a hundred
//! thousand files, and packages' test keys are not the user's.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use toolcrib_sys::fs::open_directory_by_path;
use toolcrib_workspace::tracker::Cursor;
use toolcrib_workspace::{Jail, Site, Workspace};

pub struct Survey {
    jail: Arc<Jail>,
    workspace: Arc<Workspace>,
    cursor: OnceLock<Cursor<Listing>>,
    /// It is locked for a whole pass.
    last_pass: Mutex<Pass>,
}

#[derive(Default)]
pub struct Findings {
    pub secrets: Vec<PathBuf>,
    /// Each `.git` that commands could change.
    pub repositories: Vec<DirectoryEntry>,
}

#[derive(Clone)]
pub struct DirectoryEntry {
    pub path: PathBuf,
    /// A link to a directory is not one.
    pub is_directory: bool,
}

#[derive(Default)]
struct Pass {
    /// The device and inode of each root. The tracker does not see a directory above a root being moved.
    roots: Vec<Option<(u64, u64)>>,
    findings: Arc<Findings>,
}

/// What one directory adds.
#[derive(Default)]
struct Listing {
    is_generated: bool,
    subdirectories: Vec<PathBuf>,
    secrets: Vec<PathBuf>,
    repository: Option<DirectoryEntry>,
}

impl Survey {
    pub fn new(site: &Site) -> Self {
        Self {
            jail: site.jail.clone(),
            workspace: site.workspace.clone(),
            cursor: OnceLock::new(),
            last_pass: Mutex::default(),
        }
    }

    /// Surveys `roots`, which are free of links. It blocks.
    pub fn run(&self, roots: &[PathBuf]) -> Arc<Findings> {
        let mut last_pass = self.last_pass.lock();
        let cursor = self.cursor.get_or_init(|| self.workspace.tracker().listing_cursor());
        cursor.catch_up();
        let identify = |root: &PathBuf| root.metadata().ok().map(|about| (about.dev(), about.ino()));
        let identities: Vec<_> = roots.iter().map(identify).collect();
        if identities != last_pass.roots {
            cursor.distrust_all();
        } else if cursor.is_all_unchanged() {
            return last_pass.findings.clone();
        }

        let mut findings = Findings::default();
        let mut reached = HashSet::new();
        let mut pending = roots.to_vec();
        while let Some(directory) = pending.pop() {
            let listing = cursor.unchanged(&directory).unwrap_or_else(|| self.read(cursor, &directory, roots));
            pending.extend_from_slice(&listing.subdirectories);
            findings.secrets.extend_from_slice(&listing.secrets);
            findings.repositories.extend(listing.repository.clone());
            reached.insert(directory);
        }
        cursor.keep_only(&reached);

        *last_pass = Pass { roots: identities, findings: Arc::new(findings) };
        last_pass.findings.clone()
    }

    fn read(&self, cursor: &Cursor<Listing>, directory: &Path, roots: &[PathBuf]) -> Arc<Listing> {
        let is_root = |path: &Path| roots.iter().any(|root| root == path);
        let classifier = self.jail.classifier();
        let mut reading = if is_root(directory) { cursor.begin_top(directory) } else { cursor.begin(directory) };
        if let Ok(handle) = open_directory_by_path(directory) {
            reading.watch(handle);
        }

        // A command can write the mark of a generated directory. One that comes late must not lift the masks beneath it.
        let may_be_generated = !is_root(directory) && reading.earlier().is_none_or(|earlier| earlier.is_generated);
        let parent = directory.parent().filter(|_| may_be_generated).and_then(|path| open_directory_by_path(path).ok());
        let is_generated = parent.is_some_and(|parent| classifier.is_generated_entry(parent, directory));

        let mut listing = Listing { is_generated, ..Listing::default() };
        for entry in entries(directory) {
            // A root inside another is surveyed as a root.
            if entry.is_directory && is_root(&entry.path) {
                continue;
            }
            if entry.path.ends_with(".git") {
                let can_change = self.jail.is_writable_area(&entry.path) && !entry.path.is_symlink();
                listing.repository = can_change.then_some(entry);
            } else if classifier.is_secret_entry(&entry.path, entry.is_directory) {
                listing.secrets.push(entry.path);
            } else if entry.is_directory && !is_generated {
                listing.subdirectories.push(entry.path);
            }
        }
        reading.finish(listing)
    }
}

/// What is in a directory, or nothing if it cannot be listed.
pub fn entries(directory: &Path) -> Vec<DirectoryEntry> {
    let all = std::fs::read_dir(directory).into_iter().flatten().flatten();
    all.filter_map(|entry| Some(DirectoryEntry { path: entry.path(), is_directory: entry.file_type().ok()?.is_dir() }))
        .collect()
}

#[cfg(test)]
mod tests {
    use toolcrib_core::{Config, Session};

    use super::*;

    const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

    #[test]
    fn secrets_are_found_outside_generated_directories_and_a_late_mark_hides_none() {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let root = top.join("root");
        let write = |path: &str, text: &str| {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        };
        for path in ["tmp/.env", "dist/a/.env", "app/lib/x/.env", "node_modules/a/.env", "target/.env", "target/a/.env"]
        {
            write(path, "decoy");
        }
        write("target/CACHEDIR.TAG", TAG);
        let mut config = Config::default();
        config.fs_root = Some(root.clone());
        config.state_dir = Some(top.join("state"));
        config.undo_skip = vec!["dist".into()];
        let survey = Survey::new(&Site::new(config, &Session::default()).unwrap());
        let secrets = || {
            let findings = survey.run(std::slice::from_ref(&root));
            let mut all: Vec<_> = findings.secrets.iter().map(|path| path.strip_prefix(&root).unwrap()).collect();
            all.sort();
            all.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(secrets(), "app/lib/x/.env dist/a/.env target/.env tmp/.env");

        write("app/CACHEDIR.TAG", TAG);
        write("app/pyvenv.cfg", "");
        write("app/lib/touched", "");
        write("new/deep/.env", "decoy");
        std::fs::remove_file(root.join("target/CACHEDIR.TAG")).unwrap();
        std::fs::remove_file(root.join("tmp/.env")).unwrap();
        assert_eq!(secrets(), "app/lib/x/.env dist/a/.env new/deep/.env target/.env target/a/.env");
    }
}
