//! A parallel walk that stays beneath the root's handle and never follows a link.
//!
//! A [`Plan`] says where the walk starts and what it selects. [`Plan::run`] gives each thread a [`Visitor`], and calls it
//! for each selected entry, in no order. A waiting directory is only a path, which is opened from the root when its
//! turn comes, so few descriptors are ever open.
//!
//! ```text
//! let plan = Plan::new(tree, &selection)?;
//! let (visitors, skipped) = plan.run(cancellation, || Lister::default())?;
//! ```

mod directory;
mod globs;
mod queue;
pub mod skips;
mod spellings;
mod walker;

use std::cmp;
use std::ffi::OsStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use toolcrib_core::Result;
use toolcrib_core::files::{Kind, Selection, Skipped};

use super::Tree;
use super::index::{IndexEntry, Query, Saved, Sieve};
use crate::cancellation::Cancellation;
use crate::classifier::Rules;
use crate::classifier::names::relative_to;
use crate::jail::Jail;
use crate::jail::locate::{Located, Lookup};
use directory::{Directory, Inherited};
use globs::{Descent, Globs};
use queue::Queue;
use walker::{Task, Walker};

pub static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |n| n.get().min(12)));

/// An entry that the selection includes.
pub struct Visit<'a> {
    directory: &'a Directory,
    pub name: &'a OsStr,
    pub absolute: &'a Path,
    pub kind: Kind,
    /// False for an entry that is included only because it is tracked, or because a glob spells it out.
    is_shown_by_rules: bool,
}

impl<'a> Visit<'a> {
    fn new(directory: &'a Directory, entry: &'a IndexEntry, absolute: &'a Path, is_shown_by_rules: bool) -> Self {
        Self { directory, name: &entry.name, absolute, kind: entry.kind, is_shown_by_rules }
    }

    /// The directory that holds the entry.
    pub fn directory(&self) -> io::Result<BorrowedFd<'_>> {
        self.directory.handle()
    }

    /// Whether that directory is on a local file system.
    pub fn is_local(&self) -> bool {
        self.directory.is_local()
    }

    /// A hash of the entry's path and the ignore rules over it, if those alone let it in.
    pub fn path_key(&self) -> Option<u64> {
        self.is_shown_by_rules.then(|| self.directory.path_key(self.absolute))
    }
}

/// One thread's part in a walk. An `io_error` or a `binary_file` is passed over; any other error ends the walk.
pub trait Visitor: Send {
    /// Such a visitor sees only regular files, and none that is secret.
    const READS_CONTENT: bool;

    fn visit(&mut self, visit: &Visit) -> Result<()>;
}

/// Orders paths name by name, so that a directory's entries follow it.
pub fn path_order(a: &str, b: &str) -> cmp::Ordering {
    let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
    let difference = a.bytes().zip(b.bytes()).find(|(a, b)| a != b);
    difference.map_or_else(|| a.len().cmp(&b.len()), |(a, b)| rank(a).cmp(&rank(b)))
}

pub struct Plan<'a> {
    tree: &'a Tree,
    selection: &'a Selection,
    pub start: Located,
    /// The start's absolute path.
    base: PathBuf,
    globs: Globs,
    /// False has every directory listed and every file visited, whatever the index says.
    pub use_index: bool,
    /// What a file must hold to be worth a visit.
    pub query: Option<Query>,
}

/// What the threads of one walk share.
struct Run<'a> {
    cancellation: &'a Cancellation,
    queue: Queue<Task>,
    /// The index has caught up with the disk, so its listings may be used.
    has_listings: bool,
    saved: Option<Saved<'a>>,
    sieve: Sieve,
    /// How many entries the walk had to list for itself.
    unindexed_entries: AtomicUsize,
    /// The globs have included something.
    has_selected: AtomicBool,
}

impl<'a> Plan<'a> {
    pub fn new(tree: &'a Tree, selection: &'a Selection) -> Result<Self> {
        let mut start = locate(&tree.jail, &selection.path)?;
        let mut patterns = selection.globs.clone();
        if let [only] = patterns.as_mut_slice() {
            move_start_along_glob(&tree.jail, &mut start, only)?;
        }
        if start.stat.is_none() {
            return Err(start.not_found());
        }

        let base = start.absolute();
        let globs = Globs::new(&patterns, selection.file_type.as_deref(), &[&start.shown, &base.to_string_lossy()])?;
        Ok(Self { tree, selection, start, base, globs, use_index: !selection.no_ignore, query: None })
    }

    /// Walks the directory that the plan starts at. It returns the threads' visitors, and what was left out.
    pub fn run<V: Visitor>(
        &self,
        cancellation: &Cancellation,
        make_visitor: impl Fn() -> V + Sync,
    ) -> Result<(Vec<V>, Skipped)> {
        let Tree { jail, index, .. } = self.tree;
        let inherited = Inherited {
            rules: if self.selection.no_ignore { Rules::default() } else { self.start.root.rules_above(&self.base) },
            hidden: None,
            is_secret: self.start.names().any(|name| jail.is_denied(&name, true)),
        };
        let uses_index = self.use_index && jail.main_root().is_ok_and(|main| Arc::ptr_eq(main, &self.start.root));
        let run = Run {
            cancellation,
            queue: Queue::new(Task::Directory { absolute: self.base.clone(), depth: 1, inherited }),
            has_listings: uses_index && index.catch_up(),
            saved: if uses_index && self.query.is_some() { index.saved() } else { None },
            sieve: Sieve::default(),
            unindexed_entries: AtomicUsize::new(0),
            has_selected: AtomicBool::new(self.globs.is_everything()),
        };

        let threads = if self.selection.max_depth == Some(1) { 1 } else { *THREADS };
        let results = on_threads(threads, || {
            let mut walker = Walker::new(self, &run, make_visitor());
            run.queue.drain(|task| walker.perform(task)).map(|()| (walker.visitor, walker.skipped))
        });
        if uses_index {
            index.saw_unindexed(run.unindexed_entries.load(Ordering::Relaxed));
        }

        let mut visitors = Vec::new();
        let mut total = Skipped::default().selected_nothing(!run.has_selected.load(Ordering::Relaxed));
        for result in results {
            let (visitor, skipped) = result?;
            visitors.push(visitor);
            skips::merge(&mut total, skipped);
        }
        Ok((visitors, total))
    }

    /// The query, if a filter may spare a file all other tests.
    ///
    /// It may not in a walk that began at a link: a file that is secret only under that name has a filter, and must
    /// still be counted as denied.
    fn filtering_query(&self) -> Option<&Query> {
        self.query.as_ref().filter(|_| self.start.aliases.is_empty())
    }

    /// Whether the link at `absolute` leads to files that the selection would include there, and does not reach.
    fn misses_files_beyond(&self, absolute: &Path, depth: usize, reads_content: bool) -> bool {
        let globs = &self.globs;
        let relative = self.relative(absolute);
        let counts_as_file = reads_content && globs.includes_file(relative);
        let counts_as_directory = globs.descent(relative, depth) != Descent::Pointless;

        // Resolving a link takes several system calls, and from the top of the only root every target is reached anyway.
        let is_from_the_top = self.base == self.start.root.path && self.tree.jail.roots.len() == 1;
        let is_reached = is_from_the_top && !globs.is_anchored && (globs.is_everything() || !counts_as_file);
        if is_reached || !(counts_as_file || counts_as_directory) {
            return false;
        }

        let Ok(target) = self.tree.jail.locate_path(absolute, Lookup::default()) else { return false };
        let path = target.absolute();
        let beneath = relative_to(&self.base, &path);
        match target.kind() {
            Some(Kind::File) => counts_as_file && !beneath.is_some_and(|path| globs.includes_file(path)),
            Some(Kind::Directory) => counts_as_directory && (beneath.is_none() || globs.is_anchored),
            _ => false,
        }
    }

    /// A path beneath the start, relative to it.
    fn relative<'p>(&self, absolute: &'p Path) -> &'p Path {
        relative_to(&self.base, absolute).unwrap_or(absolute)
    }

    /// Whether an entry is secret under its real path, or under that of a link which the walk began at.
    fn is_secret(&self, absolute: &Path, is_directory: bool) -> bool {
        let is_secret = |path: &Path| self.tree.jail.classifier().is_secret_entry(path, is_directory);
        is_secret(absolute) || self.start.aliases.iter().any(|alias| is_secret(&alias.join(self.relative(absolute))))
    }
}

fn locate(jail: &Jail, path: &str) -> Result<Located> {
    jail.locate(path, Lookup { look_alike: true, ..Lookup::default() })
}

/// Moves the start to the directory that a glob spells out, where a walk would not get there by itself.
fn move_start_along_glob(jail: &Jail, start: &mut Located, glob: &mut String) -> Result<()> {
    if let Some((directory, rest)) = globs::leading_directory(glob) {
        // `/src/*.c` is absolute, unless it makes sense as anchored at the start.
        let exists_inside = locate(jail, &format!("{}/{directory}", start.shown)).is_ok_and(|it| it.stat.is_some());
        if !(exists_inside && directory.starts_with('/')) {
            *start = locate(jail, directory)?;
            *glob = format!("/{rest}");
        }
    }

    // The walk follows no link, so it starts beyond one that the glob spells out.
    if !glob.starts_with('!')
        && start.aliases.is_empty()
        && let Some((directory, rest)) = globs::spelled_directory(glob)
        && let Ok(beyond) = locate(jail, &format!("{}/{directory}", start.shown))
        && !beyond.aliases.is_empty()
        && beyond.kind() == Some(Kind::Directory)
    {
        *start = beyond;
        *glob = format!("/{rest}");
    }
    Ok(())
}

/// Does `work` on this thread and on others, up to `count` in all if the system gives that many.
pub fn on_threads<R: Send>(count: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..count).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, &work).ok()).collect();
        let mut results = vec![work()];
        for thread in others {
            results.push(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
