//! One thread of a walk.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::failure::failure;
use toolcrib_core::files::{Kind, Skipped};
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs as sys;

use super::Plan;
use super::Visit;
use super::Visitor;
use super::globs::Descent;
use super::queue::Queue;
use super::skips;
use crate::classifier::Rules;
use crate::jail::Root;
use crate::search::index::{Entries, Known, Saved, Sieve};
use crate::watch::Watch;

/// A directory with more entries than this is shared among the threads.
const ENTRIES_PER_TASK: usize = 64;

pub enum Task {
    Directory { absolute: PathBuf, depth: usize, rules: Option<Arc<Rules>>, denied: bool },
    Files(Arc<Opened>, Range<usize>),
}

pub struct Opened {
    root: Arc<Root>,
    handle: OnceLock<OwnedFd>,
    absolute: PathBuf,
    rules: Option<Arc<Rules>>,
    denied: bool,
    entries: Arc<Entries>,
    has_news: bool,
}

fn open(root: &Root, absolute: &Path) -> io::Result<OwnedFd> {
    sys::open_directory(&root.directory, absolute.strip_prefix(&root.path).unwrap_or(absolute))
}

impl Opened {
    pub fn handle(&self) -> io::Result<BorrowedFd<'_>> {
        if let Some(handle) = self.handle.get() {
            return Ok(handle.as_fd());
        }
        let handle = open(&self.root, &self.absolute)?;
        Ok(self.handle.get_or_init(|| handle).as_fd())
    }

    /// Stands for a file's path and the ignore rules over it.
    pub fn standing(&self, file: &Path) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        hasher.hash_one((Rules::fingerprint(&self.rules), file.as_os_str()))
    }

    fn ignores(&self, entry: &Known, absolute: &Path) -> bool {
        let by_rules =
            || self.rules.as_ref().is_some_and(|rules| rules.ignore(absolute, entry.kind == Kind::Directory));
        entry.ignored.unwrap_or_else(by_rules)
    }
}

pub struct Walker<'a, V> {
    pub plan: &'a Plan<'a>,
    pub watch: &'a Watch,
    pub queue: &'a Queue<Task>,
    pub visitor: V,
    pub skipped: Skipped,
    /// The index has caught up, and may be used.
    pub indexed: bool,
    pub saved: &'a Option<Saved<'a>>,
    pub sieve: Sieve,
    /// The entries that the walk had to list for itself.
    pub unindexed: &'a AtomicUsize,
    /// The globs have included some file.
    pub selected: &'a AtomicBool,
}

impl<V: Visitor> Walker<'_, V> {
    pub fn perform(&mut self, task: Task) -> Result<()> {
        self.watch.check()?;
        let (absolute, depth, rules, denied) = match task {
            Task::Files(directory, range) => return self.visit_files(&directory, range),
            Task::Directory { absolute, depth, rules, denied } => (absolute, depth, rules, denied),
        };
        let reported = Rules::shortfall(&rules).filter(|_| depth > 1);
        let directory = match self.list(&absolute, rules, denied) {
            Ok(directory) => Arc::new(directory),
            Err(error) => {
                let error = failure(&self.plan.tree.jail.display(&absolute), error);
                return if depth == 1 { Err(error) } else { self.pass_over(error.message()) };
            }
        };
        if let Some(shortfall) = Rules::shortfall(&directory.rules).filter(|it| Some(it) != reported.as_ref()) {
            self.pass_over(&shortfall)?;
        }
        let mut tasks = Vec::new();
        for entry in directory.entries.unstored().iter().filter(|entry| entry.kind == Kind::Directory) {
            tasks.extend(self.visit_directory(&directory, entry, depth)?);
        }
        // A listing of limited depth shows its links as links.
        if self.plan.selection.max_depth.is_none() {
            self.note_links(&directory, depth);
        }
        let mut own = directory.entries.all.len();
        while V::READS_CONTENT && own > ENTRIES_PER_TASK {
            tasks.push(Task::Files(directory.clone(), own - ENTRIES_PER_TASK..own));
            own -= ENTRIES_PER_TASK;
        }
        self.queue.push(tasks);
        self.visit_files(&directory, 0..own)
    }

    fn list(&self, absolute: &Path, inherited: Option<Arc<Rules>>, denied: bool) -> io::Result<Opened> {
        let root = &self.plan.start.root;
        let listed = self.indexed.then(|| self.plan.tree.index.listed(absolute)).flatten();
        let has_news = self.indexed && listed.is_none() && self.plan.tree.index.has_news(absolute);
        let (handle, rules, entries) = match listed
            .filter(|it| it.holds(&inherited, absolute, || open(root, absolute).ok()))
        {
            Some(listed) => (OnceLock::new(), listed.rules, listed.entries),
            None => {
                let handle = open(root, absolute)?;
                let entries = Entries::bare(sys::list(&handle)?);
                self.unindexed.fetch_add(entries.all.len(), Ordering::Relaxed);
                let no_ignore = self.plan.selection.no_ignore;
                let rules = if no_ignore { None } else { Rules::within(inherited, &handle, absolute, &entries.all) };
                (handle.into(), rules, Arc::new(entries))
            }
        };
        Ok(Opened { root: root.clone(), handle, absolute: absolute.to_owned(), rules, denied, entries, has_news })
    }

    fn hides(&self, entry: &Known) -> bool {
        self.plan.selection.skip_hidden && entry.name.as_bytes().starts_with(b".")
    }

    /// Returns the task of entering the directory, if the walk should.
    fn visit_directory(&mut self, parent: &Opened, entry: &Known, depth: usize) -> Result<Option<Task>> {
        let Plan { selection, globs, tree, start, .. } = self.plan;
        let (name, absolute) = (&*entry.name, parent.absolute.join(&entry.name));
        let relative = self.plan.relative(&absolute);
        let descent = globs.descent(relative, depth);
        let wanted = !V::READS_CONTENT && globs.includes_directory(relative);
        if self.hides(entry) || (descent == Descent::Pointless && !wanted) {
            return Ok(None);
        }
        if descent != Descent::Named && !selection.no_ignore {
            let listed = tree.config.ignored_dirs.iter().any(|ignored| name == ignored.as_str());
            let ignored = parent.ignores(entry, &absolute);
            if listed || ignored {
                // Every checkout has one of these, so it is no reason to suggest `no_ignore`.
                let notable = ![".git", ".hg", ".svn"].iter().any(|own| name == *own);
                self.skipped.ignored += usize::from(notable);
                let shown = (notable && !ignored).then(|| tree.jail.display(&absolute));
                self.skip(Skipped::default().first_ignored_dir(shown));
                return Ok(None);
            }
        }
        if wanted {
            self.selected.store(true, Ordering::Relaxed);
            self.visitor.visit(&Visit { directory: parent, name, absolute: &absolute, kind: Kind::Directory })?;
        }
        let is_allowed = entry.is_allowed && start.aliases.is_empty();
        let denied = V::READS_CONTENT && (parent.denied || (!is_allowed && self.plan.denies(&absolute, true)));
        let enter = descent != Descent::Pointless && selection.max_depth.is_none_or(|max| depth < max);
        Ok(enter.then(|| Task::Directory { absolute, depth: depth + 1, rules: parent.rules.clone(), denied }))
    }

    fn visit_files(&mut self, directory: &Opened, range: Range<usize>) -> Result<()> {
        let Plan { query, globs, start, .. } = self.plan;
        // A file that is denied only under the link that the walk began at has a filter, and must still be counted.
        let query = query.as_ref().filter(|_| start.aliases.is_empty());
        let mut absolute = PathBuf::new();
        let stored_from = directory.entries.unstored().len();
        for at in range {
            let admitted = query.and_then(|query| directory.entries.admits(at, query, &mut self.sieve));
            let (entry, ruled_out) = (&directory.entries.all[at], admitted == Some(false));
            let is_binary = ruled_out && at < stored_from && entry.filter.as_ref().is_some_and(|it| it.is_binary());
            let none_yet = !self.selected.load(Ordering::Relaxed);
            let is_file = || entry.kind == Kind::File || (!V::READS_CONTENT && entry.kind != Kind::Directory);
            if (ruled_out && !is_binary && !none_yet) || !is_file() || self.hides(entry) {
                continue;
            }
            absolute.clone_from(&directory.absolute);
            absolute.push(&entry.name);
            let relative = self.plan.relative(&absolute);
            if !globs.includes_file(relative) {
                continue;
            }
            if none_yet {
                self.selected.store(true, Ordering::Relaxed);
            }
            // Matching a path against the ignore rules and the deny list costs nearly as much as asking for its times.
            let has_passed = |saved: &Saved| saved.has_passed(directory.standing(&absolute));
            let by_stamp = match query.is_some() && admitted.is_none() && !directory.has_news {
                true => self.saved.as_ref().is_some_and(has_passed).then(|| self.ruled_out_by_stamp(directory, entry)),
                false => Some(None),
            };
            if is_binary || by_stamp == Some(Some(true)) {
                self.pass_over_binary(&absolute);
            } else if ruled_out || by_stamp == Some(Some(false)) {
                continue;
            } else if directory.ignores(entry, &absolute) && !globs.names(relative) {
                self.skipped.ignored += 1;
            } else if V::READS_CONTENT && (directory.denied || self.plan.denies(&absolute, false)) {
                self.skipped.denied += 1;
            } else if let Some(is_binary) = by_stamp.unwrap_or_else(|| self.ruled_out_by_stamp(directory, entry)) {
                if is_binary {
                    self.pass_over_binary(&absolute);
                }
            } else {
                self.watch.check()?;
                match self.visitor.visit(&Visit { directory, name: &entry.name, absolute: &absolute, kind: entry.kind })
                {
                    Err(error) if error.code() == ErrorCode::IoError => self.pass_over(error.message())?,
                    Err(error) if error.code() == ErrorCode::BinaryFile => self.pass_over_binary(&absolute),
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    /// As [`Saved::rules_out`], for a file whose listing has no filter.
    fn ruled_out_by_stamp(&mut self, directory: &Opened, entry: &Known) -> Option<bool> {
        let (saved, query) = self.saved.as_ref().zip(self.plan.query.as_ref())?;
        let stat = sys::stat(directory.handle().ok()?, &entry.name).ok()??;
        saved.rules_out(&stat, query, &mut self.sieve)
    }

    fn note_links(&mut self, directory: &Opened, depth: usize) {
        for entry in directory.entries.unstored().iter().filter(|entry| entry.kind == Kind::Link) {
            let absolute = directory.absolute.join(&entry.name);
            if self.plan.misses_beyond(&absolute, depth, V::READS_CONTENT) && !directory.ignores(entry, &absolute) {
                self.skip(Skipped::default().first_link(self.plan.tree.jail.display(&absolute)));
            }
        }
    }

    fn pass_over(&mut self, reason: &str) -> Result<()> {
        self.skip(Skipped::default().unreadable(1_usize).first_unreadable(reason));
        Ok(())
    }

    fn pass_over_binary(&mut self, absolute: &Path) {
        self.skip(Skipped::default().first_binary(self.plan.tree.jail.display(absolute)));
    }

    fn skip(&mut self, skipped: Skipped) {
        skips::merge(&mut self.skipped, skipped);
    }
}
