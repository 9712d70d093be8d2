//! Turns a change into steps, checking every guard and saving the old bytes. It changes nothing in the workspace.

mod merging;
mod operations;
mod reversal;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::objects::{MAX_CHUNK_BYTES, damaged};
use super::record::content_in;
use crate::failure::failure;
use rustix::fs::{Access, AtFlags};
use toolcrib_core::files::Kind;
use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_sys::Errno;
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::Journal;
use super::record::{Record, RecordWriter};
use super::step::{AnyPath, Rights, Spot, State, Step};
use crate::classifier::names;
use crate::jail::Jail;
use crate::read::transcode::ReadFrom;

/// Where a step's new bytes come from.
#[derive(Default)]
pub enum Content<'a> {
    /// A record holds them, under their hash.
    #[default]
    Recorded,
    Given(&'a [u8]),
    Spooled(Arc<File>),
}

/// What applying a step needs beyond its record.
#[derive(Default)]
pub struct Source<'a> {
    pub content: Content<'a>,
    /// The old file as it was when its bytes were saved.
    pub seen: Option<Stat>,
}

pub struct Planner<'a> {
    journal: &'a Journal,
    jail: &'a Jail,
    /// `None` in a dry run.
    pub writer: Option<RecordWriter>,
    /// The bytes of the files that the change replaces or removes.
    saved_bytes: u64,
    /// It takes back what a sweep found.
    pub swept: bool,
    /// The path at which an undo met a later change.
    pub obstacle: Option<PathBuf>,
    pub steps: Vec<Step>,
    /// One for each step.
    pub sources: Vec<Source<'a>>,
    pub notes: Vec<String>,
    /// What the steps so far leave at the paths that they touch.
    planned: HashMap<PathBuf, State>,
    /// Those paths, by the directory that holds them.
    planned_within: HashMap<PathBuf, HashSet<PathBuf>>,
    /// Those that the steps remove, in their folded form.
    vacated: HashSet<PathBuf>,
    /// Directories whose mode the steps set.
    moded: HashSet<PathBuf>,
    /// Directories that have been found not to be a git directory.
    ordinary: HashSet<PathBuf>,
}

impl<'a> Planner<'a> {
    pub fn new(journal: &'a Journal, writer: Option<RecordWriter>) -> Self {
        let (steps, sources, notes, planned, planned_within, vacated, moded, ordinary) = Default::default();
        let (jail, saved_bytes, swept, obstacle) = (&*journal.jail, 0, false, None);
        Self {
            journal,
            jail,
            writer,
            saved_bytes,
            swept,
            obstacle,
            steps,
            sources,
            notes,
            planned,
            planned_within,
            vacated,
            moded,
            ordinary,
        }
    }

    /// Fails unless a change may hold this many bytes. What a sweep found is in the store already.
    fn check_size(&self, bytes: u64) -> Result<()> {
        let limit = self.journal.config.max_undo_bytes;
        match bytes <= limit.bytes() || self.swept {
            true => Ok(()),
            false => Err(ErrorCode::TooLarge.with(format!(
                "this change could not be undone: its contents are over {limit} (max_undo_bytes). Make it in smaller \
parts, or have the operator raise the limit"
            ))),
        }
    }

    /// Has the record or the store hold what the steps write, for diffs and for the baseline. `undone` holds the bytes that
    /// an undo brings back. Large new files are kept only `with_large`.
    pub fn keep_new_contents(&mut self, undone: &[Record], with_large: bool) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let holders: HashMap<&str, &Record> =
            undone.iter().flat_map(|record| record.header.blobs.keys().map(move |hash| (&**hash, record))).collect();
        for (step, source) in self.steps.iter().zip(&self.sources) {
            let Step::Set { path, after: State::File { hash, size, .. }, .. } = step else { continue };
            let kept = match (&source.content, holders.get(&**hash).and_then(|record| record.blob(hash))) {
                _ if writer.holds(hash) => continue,
                (Content::Given(bytes), _) if with_large || bytes.len() <= MAX_CHUNK_BYTES => {
                    writer.keep(*bytes, *size, false)
                }
                (Content::Recorded, Some(blob)) => blob.and_then(|blob| writer.keep(blob, *size, false)),
                _ => continue,
            };
            let checked = kept.and_then(|(kept, _)| if kept == *hash { Ok(()) } else { Err(damaged()) });
            checked.map_err(|error| failure(&self.jail.display(&path.0), error))?;
        }
        Ok(())
    }

    /// The steps as a diff. `undone` holds the bytes that an undo brings back.
    pub fn preview(&self, undone: &[Record]) -> String {
        super::preview::render(self.jail, &self.steps, |index, hash| {
            let Step::Set { path, before, .. } = &self.steps[index] else { return None };
            let mut bytes = Vec::new();
            match &self.sources[index].content {
                _ if matches!(before, State::File { hash: old, .. } if old == hash) => {
                    let spot = Spot::open(self.jail, &path.0).ok()?;
                    spot.observe(spot.name, &mut bytes).ok()?;
                }
                Content::Given(given) => bytes.extend_from_slice(given),
                Content::Spooled(file) => drop(io::copy(&mut ReadFrom(file, 0), &mut bytes).ok()?),
                Content::Recorded => return content_in(undone, hash),
            }
            Some(bytes)
        })
    }

    fn shown(&self, path: &Path) -> String {
        self.jail.display(path)
    }

    fn failure(&self, path: &Path, error: io::Error) -> Error {
        failure(&self.shown(path), error)
    }

    /// What the steps so far make of a path, if they decide it. Beneath a path that they touch, nothing old remains.
    fn planned_at(&self, path: &Path) -> Option<State> {
        let is_gone = || path.ancestors().any(|above| self.planned.contains_key(above) || self.is_vacated(above));
        self.planned.get(path).cloned().or_else(|| is_gone().then_some(State::Absent))
    }

    /// Whether the path only leads to something that the steps remove under another spelling.
    fn is_vacated(&self, path: &Path) -> bool {
        !self.vacated.is_empty()
            && self.vacated.contains(&names::folded(path))
            && self.stored_as(path).is_some_and(|stored| self.planned.get(&stored) == Some(&State::Absent))
    }

    /// The path with its directory's own spelling of the last name, if that is another.
    fn stored_as(&self, path: &Path) -> Option<PathBuf> {
        let spot = Spot::find(self.jail, path).ok()??;
        Some(path.with_file_name(names::stored(spot.directory.as_fd(), spot.name)?))
    }

    fn stat(&self, path: &Path) -> Result<Option<Stat>> {
        Spot::find(self.jail, path)
            .and_then(|spot| spot.map_or(Ok(None), |spot| spot.stat()))
            .map_err(|error| self.failure(path, error))
    }

    fn kind_at(&self, path: &Path) -> Result<Option<Kind>> {
        self.planned_at(path).map_or_else(|| Ok(self.stat(path)?.as_ref().map(Stat::kind)), |state| Ok(state.kind()))
    }

    /// What is at a path. A file's bytes go into the record.
    fn save(&mut self, path: &Path) -> Result<(State, Option<Stat>)> {
        if let Some(state) = self.planned_at(path) {
            return Ok((state, None));
        }
        let Some(spot) = Spot::find(self.jail, path).map_err(|error| self.failure(path, error))? else {
            return Ok((State::Absent, None));
        };
        let size = spot.stat().ok().flatten().filter(|stat| stat.kind() == Kind::File).map(|stat| stat.size());
        self.saved_bytes += size.unwrap_or(0);
        self.check_size(self.saved_bytes)?;
        let saved = match &mut self.writer {
            Some(writer) if size.is_some() => sys::open_file(&spot.directory, spot.name).and_then(|(file, stat)| {
                let (hash, size) = writer.keep(file, stat.size(), self.swept)?;
                Ok((State::File { hash, size, rights: Rights::of(&stat) }, Some(stat)))
            }),
            _ => spot.observe(spot.name, &mut io::sink()),
        };
        saved.map_err(|error| self.failure(path, error))
    }

    /// What is at a path that is only to be renamed.
    fn identify(&self, path: &Path) -> Result<State> {
        match self.stat(path)? {
            Some(stat) if stat.size() > self.journal.config.max_file_bytes.bytes() && stat.kind() == Kind::File => {
                Ok(State::File { hash: String::new(), size: stat.size(), rights: Rights::of(&stat) })
            }
            _ => super::step::observe(self.jail, path).map_err(|error| self.failure(path, error)),
        }
    }

    fn push(&mut self, step: Step, source: Source<'a>) {
        for (path, before, after) in step.effects() {
            // A new mode leaves all that is in the directory as it is.
            if before.kind() == Some(Kind::Directory) && after.kind() == before.kind() {
                self.moded.insert(path.to_owned());
                continue;
            }
            self.planned.insert(path.to_owned(), after.clone());
            self.vacated.extend((*after == State::Absent).then(|| names::folded(path)));
            self.planned_within.entry(path.parent().unwrap_or(path).to_owned()).or_default().insert(path.to_owned());
        }
        self.steps.push(step);
        self.sources.push(source);
    }

    fn set(&mut self, path: &Path, before: State, after: State, source: Source<'a>) {
        self.push(Step::Set { path: AnyPath(path.to_owned()), before, after }, source);
    }

    /// Plans a directory and those above it that are missing.
    fn make_directories(&mut self, directory: &Path) -> Result<()> {
        let mut missing = Vec::new();
        for above in directory.ancestors() {
            match self.kind_at(above)? {
                Some(Kind::Directory) => break,
                Some(_) => {
                    let shown = self.shown(above);
                    return Err(ErrorCode::BadPath
                        .with(format!("{shown} is a file, so nothing can go inside it; choose another path")));
                }
                None => missing.push(above),
            }
        }
        for path in missing.into_iter().rev() {
            self.set(path, State::Absent, State::Directory { rights: Rights::new(0o777) }, Source::default());
        }
        Ok(())
    }

    fn make_parents(&mut self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |parent| self.make_directories(parent))
    }

    /// The entries of a directory that the steps so far leave there.
    fn remaining_in(&self, directory: &Path) -> Result<Vec<(PathBuf, Kind)>> {
        let list = || {
            let spot = Spot::open(self.jail, directory)?;
            sys::list(&sys::open_directory(&spot.directory, Path::new(spot.name))?)
        };
        let entries = if self.planned_at(directory).is_some() { Ok(Vec::new()) } else { list() };
        let entries = entries.map_err(|error| self.failure(directory, error))?;
        let mut entries: Vec<_> = entries.into_iter().map(|(name, kind)| (directory.join(name), kind)).collect();
        entries.retain(|(path, _)| !self.planned.contains_key(path));
        let planned = self.planned_within.get(directory).into_iter().flatten();
        entries.extend(planned.filter_map(|path| Some((path.clone(), self.planned.get(path)?.kind()?))));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// Everything beneath a directory, each directory before its entries.
    fn beneath(&self, directory: &Path) -> Result<Vec<(PathBuf, Kind)>> {
        let mut found = self.remaining_in(directory)?;
        let mut next = 0;
        while let Some((path, kind)) = found.get(next) {
            self.jail.check_writable(path, *kind == Kind::Directory, true)?;
            if path.ends_with("HEAD") && path.parent().is_some_and(|parent| self.is_git_directory(parent)) {
                return Err(self.jail.inside_git(path));
            }
            if *kind == Kind::Directory {
                found.extend(self.remaining_in(path)?);
            }
            next += 1;
        }
        Ok(found)
    }

    /// Refuses steps in a directory that cannot be written. Finding that out halfway would cost the files that were
    /// deleted by then their times, hard links and attributes.
    fn check_directories(&self) -> Result<()> {
        let mut seen: HashSet<&Path> = self.moded.iter().map(PathBuf::as_path).collect();
        for (path, ..) in self.steps.iter().flat_map(Step::effects).filter(|(path, ..)| !self.moded.contains(*path)) {
            let Some(directory) = path.parent().filter(|directory| seen.insert(*directory)) else { continue };
            let Ok(Some(spot)) = Spot::find(self.jail, path) else { continue };
            let access = rustix::fs::accessat(&spot.directory, ".", Access::WRITE_OK, AtFlags::EACCESS);
            if let Err(errno @ (Errno::ACCESS | Errno::ROFS)) = access {
                return Err(self.failure(directory, errno.into()).context("nothing was changed"));
            }
        }
        Ok(())
    }

    /// Refuses a root, or a directory that holds one.
    fn check_not_root(&self, path: &Path) -> Result<()> {
        match self.jail.roots.iter().any(|root| root.path.starts_with(path)) {
            false => Ok(()),
            true => Err(ErrorCode::PathDenied
                .with(format!("{} is, or holds, a root, which stays where it is", self.shown(path)))),
        }
    }

    /// Refuses a path inside a git directory that is not named `.git`: a bare one, or one that a `.git` points to.
    fn check_outside_git(&mut self, path: &Path) -> Result<()> {
        for directory in path.ancestors() {
            if !self.ordinary.insert(directory.to_owned()) {
                break;
            }
            if self.is_git_directory(directory) {
                return Err(self.jail.inside_git(path));
            }
        }
        Ok(())
    }

    fn is_git_directory(&self, directory: &Path) -> bool {
        let head = directory.join("HEAD");
        let Ok(Some(spot)) = Spot::find(self.jail, &head) else { return false };
        let has = |name: &str| matches!(sys::stat(&spot.directory, OsStr::new(name)), Ok(Some(_)));
        has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
    }

    /// Plans the removal of a path and all beneath it, and returns what was there, outermost first.
    fn remove_tree(&mut self, top: &Path, top_kind: Kind) -> Result<Vec<(PathBuf, State)>> {
        let mut paths = vec![top.to_owned()];
        if top_kind == Kind::Directory {
            paths.extend(self.beneath(top)?.into_iter().map(|(path, _)| path));
            let mut total = 0;
            for path in &paths {
                total += self.stat(path)?.filter(|stat| stat.kind() == Kind::File).map_or(0, |stat| stat.size());
                self.check_size(self.saved_bytes + total)?;
            }
        }
        let mut removed = Vec::new();
        for path in paths.into_iter().rev() {
            let (state, seen) = self.save(&path)?;
            if state != State::Absent {
                self.set(&path, state.clone(), State::Absent, Source { seen, ..Source::default() });
                removed.push((path, state));
            }
        }
        removed.reverse();
        Ok(removed)
    }

    /// Plans a rename whose destination is free, checking the old and the new name of all that it carries.
    fn rename(&mut self, from: &Path, to: &Path, moved: State) -> Result<()> {
        let is_directory = moved.kind() == Some(Kind::Directory);
        self.check_not_root(from)?;
        self.jail.check_writable(to, is_directory, true)?;
        let new_name =
            |path: &Path| -> PathBuf { to.join(path.strip_prefix(from).unwrap_or(path)).components().collect() };
        if is_directory {
            for (path, kind) in self.beneath(from)? {
                self.jail.check_writable(&new_name(&path), kind == Kind::Directory, true)?;
            }
        }
        let device =
            |path: &Path| path.ancestors().find_map(|above| self.stat(above).ok().flatten()).map(|stat| stat.device());
        let same_device = from.parent().and_then(device) == to.parent().and_then(device);
        self.make_parents(to)?;
        // To a file system that ignores case, the new name is taken, and renaming to it may do nothing.
        if same_device && self.stored_as(to).as_deref() != Some(from) {
            self.push(
                Step::Rename { from: AnyPath(from.to_owned()), to: AnyPath(to.to_owned()), moved },
                Source::default(),
            );
            return Ok(());
        }
        // Nor does a rename cross file systems. So the bytes travel through the record.
        for (path, state) in self.remove_tree(from, moved.kind().unwrap_or_default())? {
            self.set(&new_name(&path), State::Absent, state, Source::default());
        }
        Ok(())
    }
}
