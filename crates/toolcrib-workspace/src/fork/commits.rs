//! Finds the commits that were made in a fork, by reading its refs. Bringing them to the parent takes git itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_core::{ErrorCode, Result};

use super::tree::{Entry, Node, Tree};
use super::{Comparison, large_files, with_upper};
use crate::git::{self, Files, Layout};

/// What was committed in one repository of a fork.
pub struct Commits {
    /// The parent's side of the repository. `None` if the parent has no such repository.
    pub git_dir: Option<PathBuf>,
    /// How results name it.
    pub shown: String,
    /// The directories that hold the fork's objects between them.
    pub objects: Vec<PathBuf>,
    /// The ids that its refs have gained, each with a name: `HEAD`, which comes first, or a branch's.
    pub tips: Vec<(String, String)>,
    /// What Git LFS has stored since the fork was made.
    large_files: Vec<(OsString, Entry)>,
}

impl Commits {
    /// Gives the parent's repository the contents that these commits point to with Git LFS.
    pub fn keep_large_files(&self) -> Result<()> {
        let Some(git_dir) = &self.git_dir else { return Ok(()) };
        self.large_files.iter().try_for_each(|(path, entry)| large_files::keep(path, entry, git_dir)).map_err(|error| {
            ErrorCode::IoError.with(format!("cannot copy the fork's Git LFS files into {}: {error}", self.shown))
        })
    }
}

impl Comparison {
    /// One for each repository whose refs have gained something: the project's own, a submodule, or one inside it.
    pub fn commits(&self) -> Result<Vec<Commits>> {
        self.find_commits().map_err(|error| self.fork.failure(error))
    }

    fn find_commits(&self) -> io::Result<Vec<Commits>> {
        let root = self.fork.root();
        let classifier = self.fork.site().jail.classifier();
        let is_repository = |path: &&Path| ["HEAD", "objects"].iter().all(|it| self.files.get(path.join(it)).is_some());
        let changed = self.base.maybe_different(&self.files);
        let in_git = changed.iter().map(Path::new).filter(|path| classifier.is_git(path));
        let git_dirs: BTreeSet<&Path> = in_git.filter_map(|path| path.ancestors().find(is_repository)).collect();

        let mut found = Vec::new();
        for relative in git_dirs.into_iter().filter(|path| !self.is_rebuildable(path.as_os_str())) {
            let git_dir = root.join(relative);
            let trees = [&self.base, &self.files].map(|tree| View { top: root, tree });
            found.push(gained(&git_dir, &git_dir, trees, relative.to_string_lossy().into_owned())?);
        }
        if let Some(git) = &self.fork.record.git {
            let base = self.fork.store.stack(&git.layers)?;
            let now = with_upper(&base, &self.fork.directory.join("git/upper"))?;
            let trees = [&base, &now].map(|tree| View { top: &git.common_dir.0, tree });
            let mut commits = gained(&git.git_dir.0, &git.common_dir.0, trees, ".git".to_owned())?;
            commits.git_dir = Layout::above(root).map(|layout| layout.common_dir);
            found.push(commits);
        }
        found.retain(|commits| !commits.tips.is_empty());
        Ok(found)
    }
}

fn gained(git_dir: &Path, common_dir: &Path, [before, now]: [View; 2], shown: String) -> io::Result<Commits> {
    let mut known: BTreeSet<String> = git::tips(git_dir, &before)?.into_values().collect();
    let mut all: BTreeMap<String, String> = git::tips(git_dir, &now)?;
    let in_order = all.remove_entry("HEAD").into_iter().chain(all);
    let tips = in_order.filter(|(_, id)| known.insert(id.clone())).collect();

    let in_tree = common_dir.strip_prefix(now.top).unwrap_or(common_dir);
    let stored = now.tree.beneath(in_tree.join(large_files::DIRECTORY).as_os_str());
    let is_new_file = |(path, entry): &(&OsString, &Entry)| entry.size().is_some() && before.tree.get(path).is_none();
    let large_files = stored.filter(is_new_file).map(|(path, entry)| (path.clone(), entry.clone())).collect();

    let objects = in_tree.join("objects");
    let places: BTreeSet<&Path> = now.tree.beneath(objects.as_os_str()).map(|(_, it)| &*it.place.path).collect();
    let is_parents = common_dir.canonicalize().is_ok_and(|real| real == common_dir && real.join("HEAD").exists());
    Ok(Commits {
        git_dir: is_parents.then(|| common_dir.to_owned()),
        shown,
        objects: places.into_iter().map(|place| place.join(&objects)).collect(),
        tips,
        large_files,
    })
}

/// A tree as it would be seen at `top`.
pub(super) struct View<'a> {
    pub top: &'a Path,
    pub tree: &'a Tree,
}

impl View<'_> {
    fn file<'p>(&self, path: &'p Path) -> Option<(&'p Path, &Entry)> {
        let relative = path.strip_prefix(self.top).ok()?;
        Some((relative, self.tree.get(relative).filter(|entry| entry.size().is_some())?))
    }
}

impl Files for View<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.file(path).map(|(relative, entry)| entry.read(relative.as_os_str())).transpose()
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        let relative = directory.strip_prefix(self.top).unwrap_or(directory);
        let own =
            self.tree.beneath(relative.as_os_str()).filter(|(path, _)| Path::new(path).parent() == Some(relative));
        let kind = |entry: &Entry| match entry.node {
            Node::File { .. } => Kind::File,
            Node::Directory { .. } => Kind::Directory,
            Node::Link { .. } => Kind::Link,
        };
        Ok(own.filter_map(|(path, entry)| Some((Path::new(path).file_name()?.to_owned(), kind(entry)))).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        self.file(path).map(|(relative, entry)| Ok(entry.open(relative.as_os_str())?.0)).transpose()
    }
}
