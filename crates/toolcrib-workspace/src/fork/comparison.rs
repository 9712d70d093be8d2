//! What one side has changed since the ancestor, sorted into work and the rest.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use toolcrib_core::Result;
use toolcrib_sys::fs as sys;

use super::Fork;
use super::commits::View;
use super::tree::{Entry, Node, Tree, are_equal};
use crate::change::{Context, diff};
use crate::classifier::{Class, Lookup};
use crate::git::Tracked;
use crate::history::Step;
use crate::store::{Rights, State};

/// The files that say which dependencies a project needs.
const MANIFESTS: &str = "package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock pyproject.toml setup.py \
                         setup.cfg uv.lock poetry.lock Pipfile Pipfile.lock Gemfile Gemfile.lock composer.json \
                         composer.lock environment.yml";

/// A virtual environment has these beside its rebuildable directories. They make no sense without those, and would
/// break another environment at the same path.
const ENVIRONMENT_FILES: [&str; 5] = ["pyvenv.cfg", "lib64", "CACHEDIR.TAG", ".gitignore", ".lock"];

/// The three trees of a fork, as they were when this was made.
pub struct Comparison {
    pub(super) fork: Fork,
    pub(super) base: Tree,
    pub(super) ancestor: Tree,
    pub(super) files: Tree,
}

/// How a tree differs from the ancestor.
#[derive(Default)]
pub(super) struct Changes {
    /// Files, links and directories, in order.
    pub work: Vec<OsString>,
    /// The rebuildable directories in which packages were installed or removed.
    pub installs: BTreeSet<String>,
}

impl Fork {
    pub fn compare(&self) -> Result<Comparison> {
        let base = self.store.stack(&self.record.layers).map_err(|error| self.failure(error))?;
        let files = self.files(&base).map_err(|error| self.failure(error))?;
        Ok(Comparison { fork: self.clone(), ancestor: self.ancestor(&base)?, base, files })
    }
}

impl Comparison {
    pub(super) fn changes_in(&self, side: &Tree) -> io::Result<Changes> {
        let classifier = self.fork.site().jail.classifier();
        let mut rebuildable = Rebuildable::new(self, side);
        let mut changes = Changes::default();
        for path in self.ancestor.maybe_different(side) {
            let (before, after) = (self.ancestor.get(&path), side.get(&path));
            if classifier.is_git(path.as_ref()) {
                continue;
            }
            match rebuildable.top_of(&path) {
                Some(top) if is_a_package(path.as_ref()) => {
                    changes.installs.insert(top.to_string_lossy().into_owned());
                }
                Some(_) => {}
                None if rebuildable.describes_environment(path.as_ref()) => {}
                None if classifier.is_protected(&self.fork.root().join(&path)) => {}
                None if are_equal(&path, before, after)? => {}
                None => changes.work.push(path),
            }
        }

        // A directory that only came or went with what it holds is no work of its own.
        let holds_something = |tree: &Tree, path: &OsStr| tree.beneath(path).next().is_some();
        changes.work.retain(|path| {
            let is_new_directory = self.ancestor.get(path).is_none() && side.get(path).is_some_and(Entry::is_directory);
            !(is_new_directory && holds_something(side, path))
        });
        Ok(changes)
    }

    /// Whether a path of the fork lies in a rebuildable directory.
    pub(super) fn is_rebuildable(&self, path: &OsStr) -> bool {
        Rebuildable::new(self, &self.files).top_of(path).is_some()
    }

    /// The paths that the fork has changed and not merged. A directory is named only if it is empty.
    pub fn changed_paths(&self) -> Result<Vec<String>> {
        Ok(self.own_work()?.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    fn own_work(&self) -> Result<Vec<OsString>> {
        let mut work = self.changes_in(&self.files).map_err(|error| self.fork.failure(error))?.work;
        work.retain(|path| self.files.get(path).is_some() || self.ancestor.beneath(path).next().is_none());
        Ok(work)
    }

    /// Those of [`Comparison::changed_paths`] at which the parent does not have the same.
    pub fn unmerged_paths(&self) -> Result<Vec<String>> {
        let work = self.own_work()?;
        if work.is_empty() {
            return Ok(Vec::new());
        }
        let parent = self.fork.store.scan(self.fork.root()).map_err(|error| self.fork.failure(error))?.tree;
        let differs = |path: &&OsString| !are_equal(path, self.files.get(path), parent.get(path)).unwrap_or(false);
        Ok(work.iter().filter(differs).map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// The fork's work as a unified diff, in which no secret is shown.
    pub fn diff(&self) -> Result<String> {
        let site = self.fork.site();
        let work = self.own_work()?;
        let mut states = Vec::new();
        for path in &work {
            let state = |tree: &Tree| state_of(tree.get(path), path).map_err(|error| self.fork.failure(error));
            states.push((state(&self.ancestor)?, state(&self.files)?));
        }

        // A file that went, and came again whole under another name, is shown as a move.
        let root = self.fork.root();
        let is_secret = |index: usize| site.jail.is_denied(&root.join(&work[index]), false);
        let mut deleted: HashMap<&str, usize> = HashMap::new();
        for (index, (before, after)) in states.iter().enumerate() {
            deleted.extend(before.hash().filter(|_| after.is_absent() && !is_secret(index)).map(|hash| (hash, index)));
        }
        let mut moved_from = HashMap::new();
        for (index, (_, after)) in states.iter().enumerate().filter(|(_, (before, _))| before.is_absent()) {
            let from = after.hash().and_then(|hash| deleted.remove(hash));
            moved_from.extend(from.filter(|from| states[*from].0 == *after).map(|from| (index, from)));
        }
        let gone: BTreeSet<usize> = moved_from.values().copied().collect();

        let shown: Vec<usize> = (0..work.len()).filter(|index| !gone.contains(index)).collect();
        let step = |index: &usize| {
            let (before, after) = states[*index].clone();
            match moved_from.get(index) {
                Some(from) => Step::rename(&root.join(&work[*from]), &root.join(&work[*index]), after),
                None => Step::set(&root.join(&work[*index]), before, after),
            }
        };
        let steps: Vec<Step> = shown.iter().map(step).collect();
        let text = diff::render(&Context::new(&site.jail, &site.config, &site.session), &steps, |position, hash| {
            let index = shown[position];
            let tree = if states[index].0.hash() == Some(hash) { &self.ancestor } else { &self.files };
            tree.get(&work[index])?.read(&work[index]).ok()
        });
        Ok(site.config.keys().hide(text))
    }
}

fn state_of(entry: Option<&Entry>, path: &OsStr) -> io::Result<State> {
    let Some(entry) = entry else { return Ok(State::Absent) };
    let rights = |mode| Rights { mode, umasked: false, owner: None };
    Ok(match entry.node.clone() {
        Node::File { mode, size } => State::File { hash: entry.hash(path)?, size, rights: rights(mode) },
        Node::Directory { mode } => State::Directory { rights: rights(mode) },
        Node::Link { target } => State::Link { target },
    })
}

pub(super) fn lists_dependencies(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    MANIFESTS.split_whitespace().any(|known| known == name)
        || (name.starts_with("requirements") && name.ends_with(".txt"))
}

/// Whether it is one of [`ENVIRONMENT_FILES`]. `path` is relative to the root.
/// `is_in_environment` says whether a `pyvenv.cfg` lies beside it.
pub(super) fn is_environment_file(path: &Path, is_in_environment: impl FnOnce() -> bool) -> bool {
    path.parent().is_some_and(|above| !above.as_os_str().is_empty())
        && ENVIRONMENT_FILES.iter().any(|name| path.ends_with(name))
        && is_in_environment()
}

/// Whether a path in a rebuildable directory shows that a package is installed, as a cache's does not.
fn is_a_package(path: &Path) -> bool {
    let is_in_cache = path.iter().any(|name| name == ".cache" || name == ".vite");
    let is_for_node = path.ends_with("package.json") && path.iter().any(|name| name == "node_modules");
    (is_for_node && !is_in_cache) || path.extension().is_some_and(|extension| extension == "dist-info")
}

/// Asks the classifier about directories that may exist only in a layer.
struct Rebuildable<'a> {
    comparison: &'a Comparison,
    side: &'a Tree,
    lookup: Lookup,
    /// The lookup knows only the parent's index.
    tracked_in_fork: OnceCell<Tracked>,
    verdicts: HashMap<OsString, bool>,
}

impl<'a> Rebuildable<'a> {
    fn new(comparison: &'a Comparison, side: &'a Tree) -> Self {
        let lookup = comparison.fork.site().jail.classifier().lookup();
        Self { comparison, side, lookup, tracked_in_fork: OnceCell::new(), verdicts: HashMap::new() }
    }

    /// The outermost rebuildable directory that is or holds `path`, unless git tracks that.
    fn top_of<'p>(&mut self, path: &'p OsStr) -> Option<&'p Path> {
        let above: Vec<&Path> = Path::new(path).ancestors().filter(|it| !it.as_os_str().is_empty()).collect();
        let top = above.into_iter().rev().find(|directory| self.is_rebuildable(directory))?;

        let root = self.comparison.fork.root();
        let absolute = root.join(path);
        let is_checked_in = top != path
            && self.lookup.rebuildable_top(&root.join(top), true).is_some()
            && self.lookup.holds_tracked(&root.join(top))
            && (self.lookup.class_of(&absolute, false) == Class::Work
                || self.joins_checked_in_package(top, path.as_ref()));

        let read_index = || Tracked::in_view(&root.join(".git"), &View { top: root, tree: &self.comparison.files });
        let is_work = is_checked_in || self.tracked_in_fork.get_or_init(read_index).contains(path.as_ref());
        (!is_work).then_some(top)
    }

    /// Whether an untracked file lies among tracked ones, in a directory below `top`, and git would offer to add it.
    /// A stray tracked file in `top` itself, such as a `.gitkeep`, makes no work of a cache.
    fn joins_checked_in_package(&mut self, top: &Path, path: &Path) -> bool {
        let root = self.comparison.fork.root();
        path.parent().is_some_and(|directory| directory != top && self.lookup.holds_tracked(&root.join(directory)))
            && !self.lookup.matches_ignore_rule(&root.join(path))
    }

    fn describes_environment(&mut self, path: &Path) -> bool {
        let above = path.parent().unwrap_or(path);
        let has_mark = |tree: &&Tree| tree.get(above.join("pyvenv.cfg")).is_some();
        is_environment_file(path, || [self.side, &self.comparison.ancestor].iter().any(has_mark))
            && !self.lookup.holds_tracked(&self.comparison.fork.root().join(above))
    }

    fn is_rebuildable(&mut self, directory: &Path) -> bool {
        if let Some(known) = self.verdicts.get(directory.as_os_str()) {
            return *known;
        }

        // A directory that was there from the start is judged as it was then, so a mark that a command has put among
        // the sources hides no work.
        let Comparison { fork, base, ancestor, .. } = self.comparison;
        let is_directory_in = |tree: &&Tree| tree.get(directory).is_some_and(Entry::is_directory);
        let parent = directory.parent().unwrap_or(directory);
        let verdict = [base, self.side, ancestor].into_iter().find(is_directory_in).is_some_and(|tree| {
            // The marks may lie in other layers than the directory itself.
            let marks = [directory.to_owned(), directory.join("CACHEDIR.TAG"), parent.join("pyvenv.cfg")];
            let is_environment = tree.get(directory.join("pyvenv.cfg")).is_some();
            let asked = if is_environment { &[directory.join("pyvenv.cfg")][..] } else { &marks };
            asked.iter().filter_map(|path| tree.get(path)).any(|entry| {
                sys::open_directory(&entry.place.directory, parent).is_ok_and(|parent| {
                    fork.site().jail.classifier().is_rebuildable_entry(parent, &fork.root().join(directory))
                })
            })
        });
        self.verdicts.insert(directory.into(), verdict);
        verdict
    }
}
