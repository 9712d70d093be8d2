//! Walks the covered places, and finds what is not as the baseline has it. It reads no file's bytes.
//!
//! A file counts as unchanged if it has its old [stamp](crate::stamp), and a whole directory if the tracker says so. A
//! rebuildable directory is only listed, with each entry's inode, so that a file which is moved out can be recognised.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use toolcrib_core::Call;
use toolcrib_core::files::Kind;
use toolcrib_core::report::Unsaved;
use toolcrib_sys::fs::{self as sys, Stat};

use super::Failure;
use super::baseline::Keys;
use crate::change::{Area, AreaKind, Context, Unlocker, is_race};
use crate::classifier::Lookup;
use crate::git::{self, Role};
use crate::recording::parallel;
use crate::stamp::{TICK, settled_stamp, stamp};
use crate::store::{Entry, NO_STAMP, Rights, Snapshot};
use crate::tracker::{Cursor, Reading};

const MAX_COVERED_ENTRIES: usize = 500_000;

pub(super) struct Scan<'a> {
    pub context: &'a Context,
    pub unlocker: &'a Unlocker<'a>,
    pub snapshot: &'a Snapshot,
    pub cursor: Option<&'a Cursor<Summary>>,
    pub lookup: Mutex<Lookup>,
    pub call: &'a Call,
    /// A covered path that has become rebuildable may be given up. That is never so just after a command, which could
    /// otherwise tag a directory and then empty it.
    pub may_give_up: bool,
}

/// What a sweep needs to know of a directory that has not changed.
pub(crate) struct Summary {
    subdirectories: Vec<PathBuf>,
    covered_entries: usize,
    /// It can change with no event of its own: through a hard link, or through a mark in a subdirectory.
    is_exposed: bool,
}

/// A path whose entry is not the baseline's.
pub(super) struct Difference {
    pub path: PathBuf,
    pub entry: Option<Entry>,
    /// It has only now come to be covered, so it did not change.
    pub is_adopted: bool,
}

/// A file whose bytes may have changed.
pub(super) struct UnreadFile {
    pub path: PathBuf,
    pub stat: Stat,
    pub is_adopted: bool,
    pub is_git_object: bool,
}

#[derive(Default)]
pub(super) struct Findings {
    /// A directory comes before what is in it.
    pub differences: Vec<Difference>,
    pub unread: Vec<UnreadFile>,
}

/// What one directory holds.
#[derive(Default)]
struct Listed<'a> {
    findings: Findings,
    next: Vec<Visit<'a>>,
    covered_entries: usize,
    is_exposed: bool,
}

struct Visit<'a> {
    area: &'a Area,
    path: PathBuf,
    is_adopted: bool,
    is_rebuildable: bool,
}

impl<'a> Scan<'a> {
    pub fn run(&self, areas: &[&'a Area]) -> Result<Findings, Failure> {
        let mut all = Listed::default();
        for area in areas {
            self.begin_area(area, &mut all).map_err(|error| self.failure(&area.top, &error))?;
        }

        let mut reached = HashSet::new();
        while !all.next.is_empty() {
            let mut changed = Vec::new();
            for visit in std::mem::take(&mut all.next) {
                reached.insert(visit.path.clone());
                let Some(summary) = self.unchanged(&visit) else {
                    changed.push(visit);
                    continue;
                };
                all.covered_entries += summary.covered_entries;
                all.next.extend(summary.subdirectories.iter().map(|path| Visit { path: path.clone(), ..visit }));
            }

            for listed in parallel::map(&changed, |_, visit| self.visit(visit))? {
                all.findings.differences.extend(listed.findings.differences);
                all.findings.unread.extend(listed.findings.unread);
                all.next.extend(listed.next);
                all.covered_entries += listed.covered_entries;
            }
            if all.covered_entries > MAX_COVERED_ENTRIES {
                return Err(Unsaved::TooManyFiles { limit: MAX_COVERED_ENTRIES }.into());
            }
        }

        if let Some(cursor) = self.cursor.filter(|_| !all.findings.differences.is_empty()) {
            cursor.keep_only(&reached);
        }
        Ok(all.findings)
    }

    fn failure(&self, path: &Path, error: &io::Error) -> Failure {
        Unsaved::Failed { reason: format!("{}: {error}", self.context.shown(path)) }.into()
    }

    fn key<'p>(&self, absolute: &'p Path) -> &'p Path {
        Keys::of(self.context).key(absolute)
    }

    /// A root has no entry of its own. Any other area is one entry of the directory above it.
    fn begin_area(&self, area: &'a Area, all: &mut Listed<'a>) -> io::Result<()> {
        let is_adopted = self.snapshot.directory(self.key(&area.base.path)).is_none();
        let base = Visit { area, path: area.base.path.clone(), is_adopted, is_rebuildable: false };
        let Some(name) = area.top.file_name().filter(|_| area.kind != AreaKind::Root) else {
            all.next.push(base);
            return Ok(());
        };

        let old = self.snapshot.entry(self.key(&area.top));
        let base = Visit { is_adopted: old.is_none(), ..base };
        if !self.compare_entry(&base, &area.base.directory, name, old, all)? && old.is_some() {
            all.findings.differences.push(Difference { path: area.top.clone(), entry: None, is_adopted: false });
        }
        Ok(())
    }

    fn unchanged(&self, visit: &Visit) -> Option<std::sync::Arc<Summary>> {
        let cursor = self.cursor.filter(|_| !visit.is_adopted && !visit.is_rebuildable)?;
        cursor.unchanged(&visit.path).filter(|summary| !summary.is_exposed)
    }

    fn visit(&self, visit: &Visit<'a>) -> Result<Listed<'a>, Failure> {
        self.call.check()?;
        let cursor = self.cursor.filter(|_| !visit.is_rebuildable);
        let is_top = visit.path == visit.area.top;
        let mut reading =
            cursor.map(|cursor| if is_top { cursor.begin_top(&visit.path) } else { cursor.begin(&visit.path) });

        let listed = match self.unlocker.reading(&visit.path, || self.list(visit, reading.as_mut())) {
            Ok(listed) => listed,
            // A command cannot empty another user's directory that it cannot list. What the baseline has of it stays.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied || is_race(&error) => {
                return Ok(Listed::default());
            }
            Err(error) => return Err(self.failure(&visit.path, &error)),
        };
        if let Some(reading) = reading {
            let subdirectories = listed.next.iter().map(|visit| visit.path.clone()).collect();
            reading.finish(Summary {
                subdirectories,
                covered_entries: listed.covered_entries,
                is_exposed: listed.is_exposed,
            });
        }
        Ok(listed)
    }

    fn list(&self, visit: &Visit<'a>, reading: Option<&mut Reading<Summary>>) -> io::Result<Listed<'a>> {
        let handle = sys::open_directory(&visit.area.base.directory, visit.area.relative(&visit.path))?;
        if let Some(reading) = reading {
            reading.watch(&handle);
        }
        if visit.is_rebuildable {
            return self.list_rebuildable(visit, &handle);
        }

        let old_entries = self.snapshot.directory(self.key(&visit.path));
        let mut listed = Listed::default();
        let mut present = HashSet::new();
        let entries = sys::list(&handle)?;
        for (name, _) in &entries {
            if self.compare_entry(visit, &handle, name, old_entries.and_then(|old| old.get(name)), &mut listed)? {
                present.insert(name.as_os_str());
            }
        }
        self.add_missing(visit, &present, &mut listed);
        Ok(listed)
    }

    fn add_missing(&self, visit: &Visit, present: &HashSet<&OsStr>, listed: &mut Listed) {
        let old_names = self.snapshot.directory(self.key(&visit.path)).into_iter().flat_map(|old| old.keys());
        for name in old_names.filter(|name| !present.contains(name.as_os_str())) {
            listed.findings.differences.push(Difference {
                path: visit.path.join(name),
                entry: None,
                is_adopted: false,
            });
        }
    }

    /// Compares one name of a covered directory. It says whether the baseline should have an entry for it.
    fn compare_entry(
        &self,
        visit: &Visit<'a>,
        parent: &OwnedFd,
        name: &OsStr,
        old: Option<&Entry>,
        listed: &mut Listed<'a>,
    ) -> io::Result<bool> {
        let Some(stat) = sys::stat(parent, name)?.filter(|stat| stat.kind() != Kind::Special) else { return Ok(false) };
        listed.covered_entries += 1;
        let has_other_names = stat.kind() == Kind::File && stat.links() > 1;
        if !has_other_names && matches!(old, Some(Entry::File { stamp: old, .. }) if *old == stamp(&stat)) {
            return Ok(true);
        }

        let path = visit.path.join(name);
        let git_directory = self.context.coverage.git_directory_of(&path);
        let role = git_directory.and_then(|top| path.strip_prefix(top).ok()).map(git::role);
        let is_other_area = visit.area.top != Keys::of(self.context).absolute(Path::new("")) && self.key(&path) == "";
        if role == Some(Role::Transient) || is_other_area || self.context.jail.classifier().is_protected(&path) {
            return Ok(false);
        }

        let is_git_object = role == Some(Role::Object);
        let is_adopted = visit.is_adopted || is_taken_over(old, &stat);
        listed.is_exposed |= has_other_names && !is_git_object;
        let entry = match stat.kind() {
            Kind::Directory => return Ok(self.compare_directory(visit, parent, path, &stat, old, listed)),
            Kind::Link => Entry::Link { target: sys::read_link(parent, name)?.into() },
            _ if matches!(old, Some(Entry::File { stamp: old, .. }) if *old == stamp(&stat)) => return Ok(true),
            _ => {
                listed.findings.unread.push(UnreadFile { path, stat, is_adopted, is_git_object });
                return Ok(true);
            }
        };
        if old != Some(&entry) {
            listed.findings.differences.push(Difference { path, entry: Some(entry), is_adopted });
        }
        Ok(true)
    }

    fn compare_directory(
        &self,
        visit: &Visit<'a>,
        parent: &OwnedFd,
        path: PathBuf,
        stat: &Stat,
        old: Option<&Entry>,
        listed: &mut Listed<'a>,
    ) -> bool {
        let stays_covered = matches!(old, Some(Entry::Directory { .. })) && !self.may_give_up;
        let looks_rebuildable = self.context.jail.classifier().is_rebuildable_entry(parent, &path);
        listed.is_exposed |= looks_rebuildable;
        if looks_rebuildable && !stays_covered {
            self.add_rebuildable(visit, path, stat.inode(), true, old, listed);
            return true;
        }

        let is_adopted = visit.is_adopted || is_taken_over(old, stat);
        let entry = Entry::Directory { rights: Rights::of(stat) };
        if old != Some(&entry) {
            listed.findings.differences.push(Difference { path: path.clone(), entry: Some(entry), is_adopted });
        }
        listed.next.push(Visit { area: visit.area, path, is_adopted, is_rebuildable: false });
        true
    }

    fn add_rebuildable(
        &self,
        visit: &Visit<'a>,
        path: PathBuf,
        inode: u64,
        is_directory: bool,
        old: Option<&Entry>,
        listed: &mut Listed<'a>,
    ) {
        let is_known = matches!(old, Some(Entry::Rebuildable { inode: old, is_directory: was, .. }) if (*old, *was) == (inode, is_directory));
        if !is_known {
            let entry = Some(Entry::Rebuildable { inode, is_directory, stamp: NO_STAMP });
            let is_given_up = old.is_some_and(|old| old.state().is_some() && old.is_directory() == is_directory);
            listed.findings.differences.push(Difference {
                path: path.clone(),
                entry,
                is_adopted: visit.is_adopted || is_given_up,
            });
        }
        if is_directory {
            listed.next.push(Visit { area: visit.area, path, is_adopted: visit.is_adopted, is_rebuildable: true });
        }
    }

    /// Only what git tracks in such a directory is covered, and any repository that lies in it.
    fn list_rebuildable(&self, visit: &Visit<'a>, handle: &OwnedFd) -> io::Result<Listed<'a>> {
        let mut listed = Listed::default();
        let stat = sys::stat_open(handle)?;
        let old_entries = self.snapshot.directory(self.key(&visit.path));
        let had_covered =
            old_entries.is_some_and(|old| old.values().any(|entry| !matches!(entry, Entry::Rebuildable { .. })));
        let mut holds_tracked = self.lookup.lock().holds_tracked(&visit.path);

        let old = self.snapshot.entry(self.key(&visit.path));
        if !had_covered
            && !holds_tracked
            && matches!(old, Some(Entry::Rebuildable { stamp: old, .. }) if *old == stamp(&stat))
        {
            let subdirectories = old_entries.into_iter().flatten().filter(|(_, entry)| entry.is_directory());
            listed.next.extend(subdirectories.map(|(name, _)| Visit { path: visit.path.join(name), ..*visit }));
            return Ok(listed);
        }

        let entries = sys::list_with_inodes(handle)?;
        holds_tracked |= entries.iter().any(|entry| entry.name == ".git");
        let mut present = HashSet::new();
        for entry in entries.iter().filter(|entry| entry.kind != Kind::Special) {
            let path = visit.path.join(&entry.name);
            let old = old_entries.and_then(|old| old.get(&entry.name));
            let is_directory = entry.kind == Kind::Directory;
            let stays_covered = !self.may_give_up && !is_directory && old.is_some_and(|old| old.state().is_some());
            let is_work = || self.lookup.lock().rebuildable_top(&path, is_directory).is_none();

            if !(stays_covered || (holds_tracked && is_work())) {
                self.add_rebuildable(visit, path, entry.inode, is_directory, old, &mut listed);
            } else if !self.compare_entry(visit, handle, &entry.name, old, &mut listed)? {
                continue;
            }
            present.insert(entry.name.as_os_str());
        }
        self.add_missing(visit, &present, &mut listed);

        let stamp = settled_stamp(&stat, TICK).unwrap_or(NO_STAMP);
        let entry = Entry::Rebuildable { inode: stat.inode(), is_directory: true, stamp };
        if old != Some(&entry) {
            listed
                .findings
                .differences
                .insert(0, Difference { path: visit.path.clone(), entry: Some(entry), is_adopted: true });
        }
        Ok(listed)
    }
}

/// Whether the baseline knew of this very thing without covering it.
fn is_taken_over(old: Option<&Entry>, stat: &Stat) -> bool {
    match old {
        Some(Entry::Unknown { .. }) => true,
        Some(Entry::Rebuildable { is_directory, .. }) => *is_directory == (stat.kind() == Kind::Directory),
        _ => false,
    }
}
