//! Classifies single paths, in any order.
//!
//! A [`Lookup`] keeps a tree of the directories that it has been through, so a path costs one step for each of its names.
//! It reads a directory's marks when it first passes, and never again. That matters while a command runs: `rm -r .venv`
//! may delete `pyvenv.cfg` first, and a tag that a command writes among the sources must not make them rebuildable.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcrib_sys::fs as sys;

use super::names::is_git_name;
use super::rebuildable::Marks;
use super::tracked::TrackedFiles;
use super::{Class, Classifier, RuleFiles, Rules};

/// Make one for each command or sweep, since it does not notice later changes to what it has read.
pub struct Lookup {
    classifier: Arc<Classifier>,
    /// The first is `/`. They refer to each other by their positions here.
    directories: Vec<Directory>,
    tracked: TrackedFiles,
}

#[derive(Default)]
struct Directory {
    path: PathBuf,
    parent: Option<usize>,
    children: HashMap<OsString, usize>,
    marks: Marks,
    /// It is a `.git`, or lies in one.
    is_git: bool,
    /// The outermost rebuildable directory that is or holds this one.
    rebuildable_top: Option<usize>,
    /// The nearest top of a repository that is or holds this one.
    repository: Option<usize>,
    /// It is read when [`Lookup::class_of`] first needs it.
    ignores: Option<Ignores>,
}

#[derive(Clone, Default)]
struct Ignores {
    /// For the directory's entries.
    rules: Rules,
    /// Git ignores the directory itself, or one above it.
    is_ignored: bool,
}

impl Lookup {
    pub(super) fn new(classifier: Arc<Classifier>) -> Self {
        Self { classifier, directories: Vec::new(), tracked: TrackedFiles::default() }
    }

    /// The path need not exist. A directory that holds a tracked file is [`Class::Work`], whatever else is in it.
    pub fn class_of(&mut self, absolute: &Path, is_directory: bool) -> Class {
        // Whatever the answer is, the marks on the way are read now, before the caller lets this path change.
        let nearest = self.nearest_directory(absolute, is_directory);
        if self.classifier.is_protected(absolute) {
            return Class::Protected;
        }
        if self.classifier.is_secret(absolute, is_directory) {
            return Class::Secret;
        }
        if self.is_git(nearest, absolute) {
            return Class::Git;
        }

        let if_untracked = if self.directories[nearest].rebuildable_top.is_some() {
            Class::Rebuildable
        } else if self.rules_ignore(nearest, absolute, is_directory) {
            Class::Ignored
        } else {
            return Class::Work;
        };
        if self.is_tracked(nearest, absolute, is_directory) { Class::Work } else { if_untracked }
    }

    /// The outermost rebuildable directory that is or holds the path. It is `None` for a tracked file, and for git's own.
    ///
    /// It reads no ignore file, and reads git's index only for a file in such a directory.
    pub fn rebuildable_top(&mut self, absolute: &Path, is_directory: bool) -> Option<PathBuf> {
        let nearest = self.nearest_directory(absolute, is_directory);
        let top = self.directories[nearest].rebuildable_top?;
        if self.is_git(nearest, absolute) || (!is_directory && self.is_tracked(nearest, absolute, false)) {
            return None;
        }
        Some(self.directories[top].path.clone())
    }

    /// Whether a repository that is or holds `directory` tracks something in it.
    ///
    /// It lists nothing, so it does not find a repository that lies deeper and is no submodule. The paths in such a
    /// repository are still judged rightly one by one.
    pub fn holds_tracked(&mut self, directory: &Path) -> bool {
        let nearest = self.nearest_directory(directory, true);
        self.is_tracked(nearest, directory, true)
    }

    /// Whether git's ignore rules cover a file, be it tracked or not.
    pub fn matches_ignore_rule(&mut self, file: &Path) -> bool {
        let nearest = self.nearest_directory(file, false);
        self.rules_ignore(nearest, file, false)
    }

    fn rules_ignore(&mut self, nearest: usize, absolute: &Path, is_directory: bool) -> bool {
        let Ignores { rules, is_ignored } = self.ignores(nearest);
        is_ignored || (!is_directory && rules.git_ignores(absolute, false))
    }

    fn is_git(&self, nearest: usize, absolute: &Path) -> bool {
        self.directories[nearest].is_git || absolute.file_name().is_some_and(is_git_name)
    }

    fn is_tracked(&mut self, nearest: usize, absolute: &Path, is_directory: bool) -> bool {
        let mut repository = self.directories[nearest].repository;
        while let Some(top) = repository.map(|position| &self.directories[position]) {
            if self.tracked.tracks(&self.classifier, &top.path, absolute, is_directory) {
                return true;
            }
            repository = top.parent.and_then(|parent| self.directories[parent].repository);
        }
        false
    }

    /// The position of the path itself if it is a directory, or else of its parent.
    fn nearest_directory(&mut self, absolute: &Path, is_directory: bool) -> usize {
        if self.directories.is_empty() {
            self.add(None, PathBuf::from("/"));
        }
        let directory = if is_directory { absolute } else { absolute.parent().unwrap_or(absolute) };

        let mut position = 0;
        for component in directory.components() {
            if let Component::Normal(name) = component {
                position = self.child(position, name);
            }
        }
        position
    }

    fn child(&mut self, parent: usize, name: &OsStr) -> usize {
        if let Some(known) = self.directories[parent].children.get(name) {
            return *known;
        }
        let position = self.add(Some(parent), self.directories[parent].path.join(name));
        self.directories[parent].children.insert(name.to_owned(), position);
        position
    }

    fn add(&mut self, parent: Option<usize>, path: PathBuf) -> usize {
        let position = self.directories.len();
        let above = parent.map(|parent| &self.directories[parent]);
        let mut directory = Directory {
            parent,
            is_git: above.is_some_and(|above| above.is_git) || path.file_name().is_some_and(is_git_name),
            rebuildable_top: above.and_then(|above| above.rebuildable_top),
            repository: above.and_then(|above| above.repository),
            ..Directory::default()
        };

        if !directory.is_git {
            if sys::stat_link(&path.join(".git")).is_ok() {
                directory.repository = Some(position);
            }
            if directory.rebuildable_top.is_none() {
                if let Ok(handle) = sys::open_directory_by_path(&path) {
                    directory.marks = Marks::read(handle.as_fd(), Path::new("."));
                }
                let parent_marks = above.map(|above| above.marks).unwrap_or_default();
                let is_generated = || self.classifier.is_generated(&path, || directory.marks, || parent_marks);
                if self.classifier.skip_list_verdict(&path).unwrap_or_else(is_generated) {
                    directory.rebuildable_top = Some(position);
                }
            }
        }

        self.directories.push(Directory { path, ..directory });
        position
    }

    /// Reads the ignore files of this directory, and of those above it that have not been read.
    fn ignores(&mut self, position: usize) -> Ignores {
        let mut unread = Vec::new();
        let mut ignores = Ignores::default();
        for position in std::iter::successors(Some(position), |position| self.directories[*position].parent) {
            if let Some(known) = &self.directories[position].ignores {
                ignores = known.clone();
                break;
            }
            unread.push(position);
        }

        for position in unread.into_iter().rev() {
            let directory = &mut self.directories[position];
            ignores.is_ignored = ignores.is_ignored || ignores.rules.git_ignores(&directory.path, true);
            if let Ok(handle) = sys::open_directory_by_path(&directory.path) {
                let files = RuleFiles::probe(&handle);
                // What an outer repository ignores is of no concern to an inner one.
                ignores.is_ignored &= !files.is_repository();
                ignores.rules = ignores.rules.within(&handle, &directory.path, files);
            }
            directory.ignores = Some(ignores.clone());
        }
        ignores
    }
}
