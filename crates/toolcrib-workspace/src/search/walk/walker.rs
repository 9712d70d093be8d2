//! One thread of a walk. It takes a directory from the queue, queues the subdirectories, and visits the files.
//!
//! A file must pass these tests to be visited: the globs, the ignore rules, the deny list and its filter in the index.
//! They are taken in whatever order is cheapest, as long as the counts of what was left out come out the same.

use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use toolcrib_core::files::{Kind, Skipped};
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs as sys;

use super::directory::{Directory, Inherited};
use super::globs::Descent;
use super::{Plan, Run, Visit, Visitor, skips};
use crate::classifier::{Hidden, Visibility, WalkFilter};
use crate::failure::failure;
use crate::search::index::{IndexEntry, Listed, Sieve, Verdict};

/// A directory with more entries than this is shared among the threads.
const ENTRIES_PER_TASK: usize = 64;

pub(super) enum Task {
    Directory { absolute: PathBuf, depth: usize, inherited: Inherited },
    Files(Arc<Directory>, Range<usize>),
}

/// What becomes of a file that the globs include.
enum Fate {
    Visit {
        is_shown_by_rules: bool,
    },
    /// Its filter shows that it cannot match.
    NoMatch,
    Binary,
    Hidden(Hidden),
    Secret,
}

pub(super) struct Walker<'a, V> {
    plan: &'a Plan<'a>,
    run: &'a Run<'a>,
    filter: WalkFilter<'a>,
    sieve: Sieve,
    pub visitor: V,
    pub skipped: Skipped,
}

impl<'a, V: Visitor> Walker<'a, V> {
    pub fn new(plan: &'a Plan<'a>, run: &'a Run<'a>, visitor: V) -> Self {
        let filter = WalkFilter::new(plan.tree.jail.classifier());
        Self { plan, run, filter, sieve: run.sieve.clone(), visitor, skipped: Skipped::default() }
    }

    pub fn perform(&mut self, task: Task) -> Result<()> {
        self.run.cancellation.check()?;
        match task {
            Task::Files(directory, range) => self.visit_files(&directory, range),
            Task::Directory { absolute, depth, inherited } => self.enter(&absolute, depth, &inherited),
        }
    }

    fn enter(&mut self, absolute: &Path, depth: usize, inherited: &Inherited) -> Result<()> {
        let is_start = depth == 1;
        let directory = match self.list(absolute, inherited) {
            Ok(directory) => Arc::new(directory),
            Err(error) => {
                let error = failure(&self.plan.tree.jail.display(absolute), error);
                if is_start {
                    return Err(error);
                }
                self.note_unreadable(error.message());
                return Ok(());
            }
        };
        if let Some(shortfall) = directory.rules().shortfall()
            && (is_start || inherited.rules.shortfall().as_ref() != Some(&shortfall))
        {
            self.note_unreadable(&shortfall);
        }

        let mut tasks = Vec::new();
        for entry in directory.entries().unstored() {
            match entry.kind {
                Kind::Directory => tasks.extend(self.visit_subdirectory(&directory, entry, depth)?),
                // A listing of limited depth shows its links as links.
                Kind::Link if self.plan.selection.max_depth.is_none() => self.note_link(&directory, entry, depth),
                _ => {}
            }
        }

        let mut own_share = directory.entries().all.len();
        while V::READS_CONTENT && own_share > ENTRIES_PER_TASK {
            tasks.push(Task::Files(directory.clone(), own_share - ENTRIES_PER_TASK..own_share));
            own_share -= ENTRIES_PER_TASK;
        }
        self.run.queue.push(tasks);
        self.visit_files(&directory, 0..own_share)
    }

    /// Takes the directory's entries from the index if it has them, and otherwise from the disk.
    fn list(&self, absolute: &Path, inherited: &Inherited) -> io::Result<Directory> {
        let root = &self.plan.start.root;
        let index = Some(&self.plan.tree.index).filter(|_| self.run.has_listings);
        if let Some(listed) = index.and_then(|index| index.listed(absolute))
            && listed.is_current(&inherited.rules, root, absolute)
        {
            return Ok(Directory::new(root, absolute, inherited, listed));
        }

        let has_reported_change = index.is_some_and(|index| index.has_reported_change(absolute));
        let handle = root.open_directory(absolute)?;
        let rules = Some(&inherited.rules).filter(|_| !self.plan.selection.no_ignore);
        let listed = Listed::read(&handle, absolute, rules)?;
        self.run.unindexed_entries.fetch_add(listed.entries.all.len(), Ordering::Relaxed);

        let mut directory = Directory::new(root, absolute, inherited, Arc::new(listed));
        directory.keep_handle(handle);
        directory.has_reported_change = has_reported_change;
        Ok(directory)
    }

    fn skips_as_dot_file(&self, entry: &IndexEntry) -> bool {
        self.plan.selection.skip_hidden && entry.name.as_bytes().starts_with(b".")
    }

    fn visibility(&mut self, directory: &Directory, entry: &IndexEntry, absolute: &Path) -> Visibility {
        if self.plan.selection.no_ignore {
            return Visibility::Shown;
        }
        let is_directory = entry.kind == Kind::Directory;
        let matches_rules = entry.matches_rules.unwrap_or_else(|| directory.rules().hide(absolute, is_directory));
        let reason = self.filter.reason(absolute, is_directory, matches_rules, directory.hidden.as_ref());
        self.filter.visibility(directory.rules(), absolute, is_directory, reason)
    }

    /// Returns the task of entering the directory, if the walk should.
    fn visit_subdirectory(&mut self, parent: &Directory, entry: &IndexEntry, depth: usize) -> Result<Option<Task>> {
        let Plan { selection, globs, start, .. } = self.plan;
        let absolute = parent.absolute.join(&entry.name);
        let relative = self.plan.relative(&absolute);
        let descent = globs.descent(relative, depth);
        let is_wanted = !V::READS_CONTENT && globs.includes_directory(relative);
        if self.skips_as_dot_file(entry) || (descent == Descent::Pointless && !is_wanted) {
            return Ok(None);
        }

        let visibility =
            if descent == Descent::Named { Visibility::Shown } else { self.visibility(parent, entry, &absolute) };
        let hidden = match visibility {
            Visibility::Shown => None,
            Visibility::Tracked(reason) => Some(reason),
            Visibility::Hidden(reason) => {
                self.note_hidden(reason);
                return Ok(None);
            }
        };

        if is_wanted {
            self.run.has_selected.store(true, Ordering::Relaxed);
            let is_shown_by_rules = hidden.is_none();
            self.visitor.visit(&Visit::new(parent, entry, &absolute, is_shown_by_rules))?;
        }
        if descent == Descent::Pointless || selection.max_depth.is_some_and(|max| depth >= max) {
            return Ok(None);
        }

        let is_known_readable = entry.is_readable && start.aliases.is_empty();
        let is_secret =
            V::READS_CONTENT && (parent.is_secret || (!is_known_readable && self.plan.is_secret(&absolute, true)));
        let inherited = Inherited { rules: parent.rules().clone(), hidden, is_secret };
        Ok(Some(Task::Directory { absolute, depth: depth + 1, inherited }))
    }

    fn visit_files(&mut self, directory: &Directory, range: Range<usize>) -> Result<()> {
        let entries = directory.entries();
        let mut absolute = PathBuf::new();
        for position in range {
            let by_listing = match self.plan.filtering_query() {
                Some(query) => entries.verdict(position, query, &mut self.sieve),
                None => Verdict::Unknown,
            };
            // With a warm index nearly every file ends here, before its entry is even looked at.
            let has_selected = self.run.has_selected.load(Ordering::Relaxed);
            if by_listing == Verdict::NoMatch && has_selected && directory.is_plainly_shown(position) {
                continue;
            }

            let entry = &entries.all[position];
            let is_file = entry.kind == Kind::File || (!V::READS_CONTENT && entry.kind != Kind::Directory);
            if !is_file || self.skips_as_dot_file(entry) {
                continue;
            }
            absolute.clone_from(&directory.absolute);
            absolute.push(&entry.name);
            if !self.plan.globs.includes_file(self.plan.relative(&absolute)) {
                continue;
            }
            if !has_selected {
                self.run.has_selected.store(true, Ordering::Relaxed);
            }

            match self.fate(directory, entry, &absolute, by_listing) {
                Fate::Visit { is_shown_by_rules } => {
                    self.visit_file(&Visit::new(directory, entry, &absolute, is_shown_by_rules))?;
                }
                Fate::NoMatch => {}
                Fate::Binary => self.note_binary(&absolute),
                Fate::Hidden(reason) => self.note_hidden(reason),
                Fate::Secret => self.skipped.denied += 1,
            }
        }
        Ok(())
    }

    fn fate(&mut self, directory: &Directory, entry: &IndexEntry, absolute: &Path, by_listing: Verdict) -> Fate {
        let may_use_stamp =
            by_listing == Verdict::Unknown && self.plan.filtering_query().is_some() && !directory.has_reported_change;

        // Matching a path against the ignore rules costs nearly as much as asking for its times. The saved index knows
        // which paths passed those rules and the deny list before.
        let has_passed_before = may_use_stamp
            && directory.hidden.is_none()
            && self.run.saved.as_ref().is_some_and(|saved| saved.has_passed(directory.path_key(absolute)));
        let is_shown_by_rules = has_passed_before
            || match self.visibility(directory, entry, absolute) {
                Visibility::Shown => true,
                Visibility::Tracked(_) => false,
                Visibility::Hidden(_) if self.plan.globs.names(self.plan.relative(absolute)) => false,
                Visibility::Hidden(reason) => return Fate::Hidden(reason),
            };

        let verdict = if has_passed_before { self.verdict_by_stamp(directory, entry) } else { by_listing };
        if let Some(fate) = Fate::ruled_out_by(verdict) {
            return fate;
        }
        if V::READS_CONTENT && (directory.is_secret || self.plan.is_secret(absolute, false)) {
            return Fate::Secret;
        }

        // A file that was moved, or whose rules have changed, still has its filter.
        if may_use_stamp
            && !has_passed_before
            && let Some(fate) = Fate::ruled_out_by(self.verdict_by_stamp(directory, entry))
        {
            return fate;
        }
        Fate::Visit { is_shown_by_rules }
    }

    /// What the saved index says of a file whose listing has no filter.
    fn verdict_by_stamp(&mut self, directory: &Directory, entry: &IndexEntry) -> Verdict {
        let (Some(saved), Some(query)) = (&self.run.saved, &self.plan.query) else { return Verdict::Unknown };
        match directory.handle().and_then(|handle| sys::stat(handle, &entry.name)) {
            Ok(Some(stat)) => saved.verdict(&stat, query, &mut self.sieve),
            _ => Verdict::Unknown,
        }
    }

    fn visit_file(&mut self, visit: &Visit) -> Result<()> {
        self.run.cancellation.check()?;
        match self.visitor.visit(visit) {
            Err(error) if error.code() == ErrorCode::IoError => self.note_unreadable(error.message()),
            Err(error) if error.code() == ErrorCode::BinaryFile => self.note_binary(visit.absolute),
            outcome => outcome?,
        }
        Ok(())
    }

    fn note_link(&mut self, directory: &Directory, entry: &IndexEntry, depth: usize) {
        let absolute = directory.absolute.join(&entry.name);
        if self.plan.misses_files_beyond(&absolute, depth, V::READS_CONTENT)
            && !matches!(self.visibility(directory, entry, &absolute), Visibility::Hidden(_))
        {
            self.note(Skipped::default().first_link(self.plan.tree.jail.display(&absolute)));
        }
    }

    fn note_hidden(&mut self, reason: Hidden) {
        match reason {
            Hidden::VersionControl => {}
            Hidden::ByRules => self.skipped.ignored += 1,
            Hidden::ByName(directory) => {
                let shown = self.plan.tree.jail.display(&directory);
                self.note(Skipped::default().ignored(1_usize).first_ignored_dir(shown));
            }
        }
    }

    fn note_unreadable(&mut self, reason: &str) {
        self.note(Skipped::default().unreadable(1_usize).first_unreadable(reason));
    }

    fn note_binary(&mut self, absolute: &Path) {
        self.note(Skipped::default().first_binary(self.plan.tree.jail.display(absolute)));
    }

    fn note(&mut self, skipped: Skipped) {
        skips::merge(&mut self.skipped, skipped);
    }
}

impl Fate {
    fn ruled_out_by(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::NoMatch => Some(Self::NoMatch),
            Verdict::Binary => Some(Self::Binary),
            Verdict::MayMatch | Verdict::Unknown => None,
        }
    }
}
