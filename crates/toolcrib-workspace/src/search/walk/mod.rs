//! A parallel walk that stays beneath the root's handle and never follows a link.
//!
//! A waiting directory is only a path, reopened from the root when its turn comes, so few descriptors are ever open.

mod globs;
mod queue;
mod skips;
mod spellings;
mod walker;

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use toolcrib_core::Result;
use toolcrib_core::files::{Kind, Selection, Skipped};

use super::Tree;
use super::index::{Query, Sieve};
use crate::classifier::Rules;
use crate::jail::locate::{Located, Lookup};
use crate::watch::Watch;
use globs::Globs;
use queue::Queue;
use walker::{Opened, Task, Walker};

static THREADS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, |n| n.get().min(12)));

/// An entry that the selection includes.
pub struct Visit<'a> {
    directory: &'a Opened,
    pub name: &'a OsStr,
    pub absolute: &'a Path,
    pub kind: Kind,
}

impl Visit<'_> {
    /// The directory that holds the entry. One that the index listed is only opened now.
    pub fn directory(&self) -> std::io::Result<BorrowedFd<'_>> {
        self.directory.handle()
    }

    /// As [`Opened::standing`].
    pub fn standing(&self) -> u64 {
        self.directory.standing(self.absolute)
    }
}

/// One thread's part in a walk. An `io_error` or a `binary_file` is passed over; any other error ends the walk.
pub trait Visitor: Send {
    /// Such a visitor sees only regular files, and none that is denied.
    const READS_CONTENT: bool;

    fn visit(&mut self, visit: &Visit) -> Result<()>;
}

/// Orders paths name by name, so that a directory's entries follow it.
pub fn path_order(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
    let difference = a.bytes().zip(b.bytes()).find(|(a, b)| a != b);
    difference.map_or_else(|| a.len().cmp(&b.len()), |(a, b)| rank(a).cmp(&rank(b)))
}

pub struct Plan<'a> {
    tree: &'a Tree,
    selection: &'a Selection,
    pub start: Located,
    base: PathBuf,
    globs: Globs,
    /// False has every directory listed and every file visited, whatever the index says.
    pub use_index: bool,
    /// What a file must hold to be worth a visit.
    pub query: Option<Query>,
}

impl<'a> Plan<'a> {
    pub fn new(tree: &'a Tree, selection: &'a Selection) -> Result<Self> {
        let locate = |path: &str| tree.jail.locate(path, Lookup { look_alike: true, ..Lookup::default() });
        let mut start = locate(&selection.path)?;
        let mut patterns = selection.globs.clone();
        if let [only] = patterns.as_mut_slice()
            && let Some((directory, rest)) = globs::leading_directory(only)
        {
            // `/src/*.c` is absolute, unless it makes sense as anchored at the start.
            let anchored = locate(&format!("{}/{directory}", start.shown)).is_ok_and(|inside| inside.stat.is_some());
            if !(anchored && directory.starts_with('/')) {
                (start, *only) = (locate(directory)?, format!("/{rest}"));
            }
        }
        // The walk follows no link, so it starts beyond one that the glob spells out.
        if let [only] = patterns.as_mut_slice()
            && let Some((directory, rest)) = globs::spelled_directory(only).filter(|_| !only.starts_with('!'))
            && let Ok(beyond) = locate(&format!("{}/{directory}", start.shown))
            && !beyond.aliases.is_empty()
            && start.aliases.is_empty()
            && beyond.kind() == Some(Kind::Directory)
        {
            (start, *only) = (beyond, format!("/{rest}"));
        }
        if start.stat.is_none() {
            return Err(start.not_found());
        }
        let base = start.absolute();
        let globs = Globs::new(&patterns, selection.file_type.as_deref(), &[&start.shown, &base.to_string_lossy()])?;
        Ok(Self { tree, selection, start, base, globs, use_index: !selection.no_ignore, query: None })
    }

    /// Walks the directory that the plan starts at, with one visitor a thread.
    pub fn run<V: Visitor>(&self, watch: &Watch, make_visitor: impl Fn() -> V + Sync) -> Result<(Vec<V>, Skipped)> {
        let rules = if self.selection.no_ignore { None } else { Rules::above(&self.start.root, &self.base) };
        let denied = self.start.names().any(|name| self.tree.jail.is_denied(&name, true));
        let queue = Queue::new(Task::Directory { absolute: self.base.clone(), depth: 1, rules, denied });
        let indexable =
            self.use_index && self.tree.jail.main_root().is_ok_and(|main| Arc::ptr_eq(main, &self.start.root));
        let (indexed, unindexed) = (indexable && self.tree.index.catch_up(), AtomicUsize::new(0));
        let saved = &(indexable && self.query.is_some()).then(|| self.tree.index.saved()).flatten();
        let selected = &AtomicBool::new(self.globs.is_everything());
        let sieve = Sieve::default();
        let work = || {
            let (visitor, skipped) = (make_visitor(), Skipped::default());
            let mut walker = Walker {
                plan: self,
                watch,
                queue: &queue,
                visitor,
                skipped,
                indexed,
                saved,
                sieve: sieve.clone(),
                unindexed: &unindexed,
                selected,
            };
            queue.drain(|task| walker.perform(task)).map(|()| (walker.visitor, walker.skipped))
        };
        let others = if self.selection.max_depth == Some(1) { 0 } else { *THREADS - 1 };
        let results: Vec<Result<(V, Skipped)>> = std::thread::scope(|scope| {
            let spawned: Vec<_> =
                (0..others).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
            let joined = spawned
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            std::iter::once(work()).chain(joined).collect()
        });
        if indexable {
            self.tree.index.saw_unindexed(unindexed.into_inner());
        }
        let (mut visitors, mut total) = (Vec::new(), Skipped::default());
        for result in results {
            let (visitor, skipped) = result?;
            visitors.push(visitor);
            skips::merge(&mut total, skipped);
        }
        Ok((visitors, total.selected_nothing(!selected.load(std::sync::atomic::Ordering::Relaxed))))
    }

    /// Whether the link at `absolute` leads to files that the selection would include there, and does not reach.
    fn misses_beyond(&self, absolute: &Path, depth: usize, reads_content: bool) -> bool {
        let (relative, globs) = (self.relative(absolute), &self.globs);
        let as_file = reads_content && globs.includes_file(relative);
        let as_directory = globs.descent(relative, depth) != globs::Descent::Pointless;
        // Resolving a link takes several system calls, and from the only root every target is reached anyway.
        let from_the_top = self.base == self.start.root.path && self.tree.jail.roots.len() == 1;
        let covered = from_the_top && !globs.is_anchored && (globs.is_everything() || !as_file);
        if covered || !(as_file || as_directory) {
            return false;
        }
        let Ok(target) = self.tree.jail.locate_path(absolute, Lookup::default()) else { return false };
        let path = target.absolute();
        let beneath = path.strip_prefix(&self.base).ok();
        match target.kind() {
            Some(Kind::File) => as_file && !beneath.is_some_and(|path| globs.includes_file(path)),
            Some(Kind::Directory) => as_directory && (beneath.is_none() || globs.is_anchored),
            _ => false,
        }
    }

    /// A path beneath the start, relative to it.
    fn relative<'p>(&self, absolute: &'p Path) -> &'p Path {
        let rest = &absolute.as_os_str().as_bytes()[self.base.as_os_str().len()..];
        Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
    }

    fn denies(&self, absolute: &Path, is_directory: bool) -> bool {
        let jail = &self.tree.jail;
        let by_alias = |alias: &PathBuf| jail.denies_entry(&alias.join(self.relative(absolute)), is_directory);
        jail.denies_entry(absolute, is_directory) || self.start.aliases.iter().any(by_alias)
    }
}
