//! Compares the workspace with the baseline, and copies the files that differ into the store.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::failure::failure;
use toolcrib_core::call::Event;
use toolcrib_core::files::Kind;
use toolcrib_core::{Call, Config, Error, ErrorCode, Result};
use toolcrib_sys::fs as sys;

use super::baseline::{Baseline, Entry, UNSEEN, Why};
use super::trust::{Seen, Watcher};
use crate::classifier::{RuleFiles, Rules};
use crate::jail::Jail;
use crate::jail::Root;
use crate::journal::git_state::{self, Part};
use crate::journal::objects::Objects;
use crate::journal::step::Rights;
use crate::stamp::{TICK, settled_stamp, stamp};

const MAX_ENTRIES: usize = 500_000;
/// The baseline's files may add up to this many times `max_undo_bytes`, before compression.
const BASELINE_SHARE: u64 = 4;
/// When that is too little, the largest files are skipped, but never one smaller than this.
const MIN_SKIPPED_BYTES: u64 = 1 << 20;
const PROGRESS_STEP: usize = 5000;
const MAX_THREADS: usize = 8;
/// Directories that a tool can make again, whether or not an ignore file names them.
const REBUILT_NAMES: [&str; 2] = ["node_modules", "__pycache__"];
const REBUILT_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub struct Scan<'a> {
    pub jail: &'a Jail,
    pub root: &'a Root,
    pub config: &'a Config,
    pub baseline: &'a Baseline,
    pub objects: &'a Objects,
    pub watcher: Option<&'a Watcher>,
    pub call: &'a Call,
    /// The deny list and the limits are those that the baseline was made under.
    pub same_terms: bool,
}

/// A path whose entry is not the baseline's.
pub struct Difference {
    pub path: PathBuf,
    pub entry: Option<Entry>,
    /// It is only now being covered, so it did not change.
    pub is_adopted: bool,
}

#[derive(Default)]
pub struct Findings {
    /// A directory comes before what is in it.
    pub differences: Vec<Difference>,
    /// Directories that have become ignored. They count this once more, since one command may ignore and delete.
    pub retired: Vec<PathBuf>,
    /// Files to copy, with their sizes.
    unread: Vec<(u64, Difference)>,
    next: Vec<Visit>,
}

struct Visit {
    path: PathBuf,
    inherited: Rules,
    is_adopted: bool,
}

fn too_big(reason: String) -> Error {
    ErrorCode::TooLarge.with(format!("the workspace is too big to cover: {reason}"))
}

/// Does `work` on each item, on several threads if there are many, and stops at the first error.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(usize, &T) -> Result<R> + Sync) -> Result<Vec<(usize, R)>> {
    let next = AtomicUsize::new(0);
    let run = || {
        let taken =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).map_while(|at| Some((at, items.get(at)?)));
        let done: Result<Vec<_>> = taken.map(|(at, item)| Ok((at, work(at, item)?))).collect();
        done.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let helpers = if items.len() < 16 { 0 } else { cores() - 1 };
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, run)).collect();
        let mut done = run()?;
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(done)
    })
}

impl Scan<'_> {
    pub fn run(&self, is_first: bool) -> Result<Findings> {
        let inherited = self.root.rules_above(&self.root.path);
        let mut all = Findings {
            next: vec![Visit { path: PathBuf::new(), inherited, is_adopted: is_first }],
            ..Findings::default()
        };
        let (mut reached, known) = (Vec::new(), self.baseline.count());
        let mut count = known;
        while !all.next.is_empty() {
            let mut changed = Vec::new();
            for visit in std::mem::take(&mut all.next) {
                let absolute = self.absolute(&visit.path);
                match self.unchanged(&visit, &absolute) {
                    Some(seen) => all.next.extend(seen.subdirectories.iter().map(|path| Visit {
                        path: path.clone(),
                        inherited: seen.rules.clone(),
                        is_adopted: false,
                    })),
                    None => changed.push(visit),
                }
                reached.push(absolute);
            }
            for (_, found) in in_parallel(&changed, |_, visit| self.visit(visit))? {
                let new = found.differences.iter().chain(found.unread.iter().map(|(_, file)| file));
                count += new.filter(|difference| self.baseline.entry(&difference.path).is_none()).count();
                all.differences.extend(found.differences);
                all.retired.extend(found.retired);
                all.unread.extend(found.unread);
                all.next.extend(found.next);
            }
            if count > MAX_ENTRIES {
                return Err(too_big(format!("it has over {MAX_ENTRIES} entries outside ignored directories")));
            }
        }
        if let Some(watcher) = self
            .watcher
            .as_ref()
            .filter(|_| all.differences.iter().any(|difference| self.baseline.directory(&difference.path).is_some()))
        {
            watcher.keep_only(&HashSet::from_iter(reached));
        }
        self.copy(&mut all)?;
        Ok(all)
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        if path == "" { self.root.path.clone() } else { self.root.path.join(path) }
    }

    fn unchanged(&self, visit: &Visit, absolute: &Path) -> Option<Arc<Seen>> {
        let seen = self.watcher.as_ref()?.unchanged(absolute)?;
        (!seen.is_exposed && !visit.is_adopted && seen.inherited == visit.inherited.fingerprint()).then_some(seen)
    }

    fn visit(&self, visit: &Visit) -> Result<Findings> {
        self.call.check()?;
        let absolute = self.absolute(&visit.path);
        let mut reading = self
            .watcher
            .map(|cursor| if visit.path == *"" { cursor.begin_top(&absolute) } else { cursor.begin(&absolute) });
        let outcome = sys::open_directory(&self.root.directory, &visit.path).and_then(|handle| {
            if let Some(reading) = &mut reading {
                reading.watch(&handle);
            }
            self.compare(visit, &handle, &absolute, reading.as_ref().and_then(|it| it.earlier()).map(|seen| &**seen))
        });
        match outcome {
            Ok((found, seen)) => {
                if let Some(reading) = reading {
                    reading.finish(seen);
                }
                Ok(found)
            }
            // What it held stays in the baseline until it can be listed again, or is seen to be gone.
            Err(error) if is_passing(&error) => Ok(Findings::default()),
            Err(error) => Err(failure(&self.jail.display(&absolute), error)),
        }
    }

    fn compare(
        &self,
        visit: &Visit,
        handle: &OwnedFd,
        absolute: &Path,
        earlier: Option<&Seen>,
    ) -> io::Result<(Findings, Seen)> {
        let listed = sys::list(handle)?;
        let in_git = git_state::directory_of(&visit.path).is_some();
        let mut seen = Seen { inherited: visit.inherited.fingerprint(), ..Seen::default() };
        // Only directories are ever ignored, so a directory that holds none needs no rules.
        if !in_git && listed.iter().any(|(_, kind)| *kind == Kind::Directory) {
            seen.rules = rules_within(visit, handle, absolute, &listed, earlier);
        }
        let (mut found, old_entries, mut present) =
            (Findings::default(), self.baseline.directory(&visit.path), HashSet::new());
        for (name, _) in &listed {
            let Some(stat) = sys::stat(handle, name)?.filter(|stat| stat.kind() != Kind::Special) else { continue };
            let (kind, old) = (stat.kind(), old_entries.and_then(|entries| entries.get(name)));
            seen.is_exposed |= name == ".git" || (kind == Kind::File && stat.links() > 1 && !in_git);
            if self.same_terms
                && matches!(old, Some(Entry::File { stamp: old, .. } | Entry::Skipped { stamp: old, .. }) if *old == stamp(&stat))
            {
                present.insert(name);
                continue;
            }
            let (path, absolute) = (visit.path.join(name), absolute.join(name));
            if (in_git && git_state::part(&path) == Some(Part::Transient)) || self.jail.is_own(&absolute) {
                continue;
            }
            present.insert(name);
            let is_adopted = visit.is_adopted;
            let skipped =
                |why| Entry::Skipped { why, stamp: if kind == Kind::Directory { UNSEEN } else { stamp(&stat) } };
            let entry = match kind {
                _ if self.jail.denies_entry(&absolute, kind == Kind::Directory) => skipped(Why::Denied),
                Kind::Directory => {
                    // A stray mark, as from `python -m venv src`, must not end the cover of a person's files.
                    let is_covered = matches!(old, Some(Entry::Directory { .. }));
                    let is_ignored = !in_git
                        && name != ".git"
                        && (is_ignored(&seen.rules, name, &absolute) || (!is_covered && is_marked(handle, name)));
                    if is_ignored && !is_covered {
                        skipped(Why::Ignored)
                    } else {
                        found.retired.extend(is_ignored.then(|| path.clone()));
                        seen.is_exposed |= is_ignored;
                        let is_adopted = is_adopted || matches!(old, Some(Entry::Skipped { .. }));
                        found.next.push(Visit { path: path.clone(), inherited: seen.rules.clone(), is_adopted });
                        seen.subdirectories.push(path.clone());
                        Entry::Directory { rights: Rights::of(&stat) }
                    }
                }
                Kind::Link => Entry::Link { target: sys::read_link(handle, name)?.into() },
                // A repository is of no use without its packs, however large they are.
                _ if stat.size() > self.config.max_file_bytes.bytes() && !in_git => skipped(Why::Large),
                _ => {
                    found.unread.push((stat.size(), Difference { path, entry: Some(skipped(Why::Large)), is_adopted }));
                    continue;
                }
            };
            if old != Some(&entry) {
                found.differences.push(Difference { path, entry: Some(entry), is_adopted });
            }
        }
        let gone = old_entries.into_iter().flat_map(|entries| entries.keys()).filter(|name| !present.contains(name));
        found.differences.extend(gone.map(|name| Difference {
            path: visit.path.join(name),
            entry: None,
            is_adopted: false,
        }));
        Ok((found, seen))
    }

    /// Copies the files that may have changed, as far as the baseline has room.
    fn copy(&self, all: &mut Findings) -> Result<()> {
        let mut files = std::mem::take(&mut all.unread);
        let size = |entry: &Entry| if let Entry::File { size, .. } = entry { *size } else { 0 };
        let wanted: u64 = files.iter().map(|(size, _)| size).sum();
        // Adding up the baseline takes too long to do for every small change.
        if wanted >= MIN_SKIPPED_BYTES {
            let replaced: u64 = files.iter().filter_map(|(_, file)| self.baseline.entry(&file.path)).map(size).sum();
            let kept = self.baseline.entries().map(size).sum::<u64>() - replaced;
            let mut excess =
                (kept + wanted).saturating_sub(self.config.max_undo_bytes.bytes().saturating_mul(BASELINE_SHARE));
            if excess > 0 {
                files.sort_by_key(|(size, _)| *size);
            }
            while excess > 0 {
                let reason = || too_big(format!("its files hold over {BASELINE_SHARE} times max_undo_bytes"));
                let (size, largest) = files.pop_if(|(size, _)| *size >= MIN_SKIPPED_BYTES).ok_or_else(reason)?;
                excess = excess.saturating_sub(size);
                all.differences.push(largest);
            }
        }
        let entries = in_parallel(&files, |at, (_, file)| {
            if at % PROGRESS_STEP == 0 && files.len() > PROGRESS_STEP {
                self.call.report(Event::Progress(format!("saving files for undo: {at} of {}", files.len())));
            }
            self.call.check()?;
            self.read(&file.path).map_err(|error| failure(&file.path.to_string_lossy(), error))
        })?;
        if files.len() > PROGRESS_STEP {
            self.call.report(Event::Progress(format!("saved {} files for undo", files.len())));
        }
        entries.into_iter().for_each(|(at, entry)| files[at].1.entry = entry);
        all.differences.extend(
            files
                .into_iter()
                .map(|(_, file)| file)
                .filter(|file| file.entry.as_ref() != self.baseline.entry(&file.path)),
        );
        Ok(())
    }

    fn read(&self, path: &Path) -> io::Result<Option<Entry>> {
        let (name, old) = (path.file_name().unwrap_or_default(), self.baseline.entry(path));
        let parent = match sys::open_directory(&self.root.directory, path.parent().unwrap_or(path)) {
            Err(error) if is_passing(&error) => return Ok(old.cloned()),
            parent => parent?,
        };
        let Ok((file, stat)) = sys::open_file(&parent, name) else {
            let Some(stat) = sys::stat(&parent, name)? else { return Ok(None) };
            return Ok(Some(match old {
                // Most likely only its mode has changed.
                Some(&Entry::File { hash, size, .. }) if size == stat.size() => {
                    Entry::File { hash, size, rights: Rights::of(&stat), stamp: stamp(&stat) }
                }
                _ => Entry::Skipped { why: Why::Unreadable, stamp: stamp(&stat) },
            }));
        };
        let stamp = settled_stamp(&stat, TICK).unwrap_or(UNSEEN);
        // A log that is being written must not keep the sweep reading.
        let (hash, size) = self.objects.put(file.take(stat.size()), stat.size())?;
        Ok(Some(Entry::File { hash, size, rights: Rights::of(&stat), stamp }))
    }
}

/// A directory that went away under the scan, or that this user may not list.
fn is_passing(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied || crate::journal::apply::is_race(error)
}

fn rules_within(
    visit: &Visit,
    handle: &OwnedFd,
    absolute: &Path,
    listed: &[(std::ffi::OsString, Kind)],
    earlier: Option<&Seen>,
) -> Rules {
    // A `.gitignore` counts even without a repository, or `rm -rf .git` would bring all the build output in.
    let as_repository = (visit.path == *"" && visit.inherited.fingerprint() == 0).then_some(OsStr::new(".git"));
    // `.ignore` and `.rgignore` hide source from searches, and that is no reason to lose it.
    let names =
        listed.iter().map(|(name, _)| name.as_os_str()).filter(|name| *name != ".ignore" && *name != ".rgignore");
    let files = RuleFiles::among(names.chain(as_repository));
    earlier
        .filter(|seen| seen.rules.fingerprint() == visit.inherited.fingerprint_within(handle, absolute, files))
        .map_or_else(|| visit.inherited.within(handle, absolute, files), |seen| seen.rules.clone())
}

fn is_ignored(rules: &Rules, name: &OsStr, absolute: &Path) -> bool {
    REBUILT_NAMES.iter().any(|rebuilt| name == *rebuilt) || rules.hide(absolute, true)
}

fn is_marked(parent: &OwnedFd, name: &OsStr) -> bool {
    REBUILT_MARKS.iter().any(|mark| matches!(sys::stat(parent, Path::new(name).join(mark).as_os_str()), Ok(Some(_))))
}
