//! Turns what a file tool asks for into steps, checking every guard and saving the old bytes. It changes no file.
//!
//! This file has what all operations share: a view of the tree as the steps so far would leave it, and the planning of
//! directories, removals and renames. [`operations`](super::operations) has the operations themselves.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::files::Kind;
use toolcrib_core::report::ChangeCause;
use toolcrib_sys::fs::{self as sys, Stat};

use super::spot::Spot;
use super::{Context, Plan, Source, Spools};
use crate::classifier::names;
use crate::classifier::protection::repositories::has_shape_of_git;
use crate::history::{Draft, Saved, Step};
use crate::store::{Rights, State};

pub struct Planner<'a> {
    pub(super) context: &'a Context,
    pub(super) spools: &'a Spools,
    /// `None` in a dry run.
    pub draft: Option<Draft>,
    pub plan: Plan<'a>,
    pub moving: Moving,
    /// The room of the files that the change replaces or removes.
    saved_bytes: u64,
    /// What the steps so far leave at the paths that they touch.
    pub(super) planned: HashMap<PathBuf, State>,
    /// Those paths, by the directory that holds them.
    planned_within: HashMap<PathBuf, HashSet<PathBuf>>,
    /// The paths that the steps remove, in their [folded](names::folded) form.
    vacated: HashSet<PathBuf>,
    git_directories: GitDirectories,
}

/// How a move within one device is planned. One between two devices is always a copy and a removal.
#[derive(Clone, Copy, PartialEq)]
pub enum Moving {
    ByRename,
    ByCopy,
}

/// What is at a path, with the metadata of a file whose bytes were saved.
pub(super) struct Found {
    pub state: State,
    pub stat: Option<Stat>,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a Context, spools: &'a Spools, draft: Option<Draft>) -> Self {
        Self {
            context,
            spools,
            draft,
            plan: Plan::default(),
            moving: Moving::ByRename,
            saved_bytes: 0,
            planned: HashMap::new(),
            planned_within: HashMap::new(),
            vacated: HashSet::new(),
            git_directories: GitDirectories::default(),
        }
    }

    pub(super) fn shown(&self, path: &Path) -> String {
        self.context.shown(path)
    }

    /// Fails unless one change may hold this many bytes.
    pub(super) fn check_size(&self, bytes: u64) -> Result<()> {
        let limit = self.context.config.max_undo_bytes;
        if bytes > limit.bytes() {
            return Err(ChangeCause::TooLargeToUndo { limit: limit.to_string() }.into());
        }
        Ok(())
    }

    /// What the steps so far make of a path, if they decide it. Beneath a path that they touch, nothing old remains.
    pub(super) fn planned_at(&self, path: &Path) -> Option<State> {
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
    pub(super) fn stored_as(&self, path: &Path) -> Option<PathBuf> {
        let spot = Spot::find(&self.context.coverage, path).ok()??;
        Some(path.with_file_name(names::stored(spot.directory.as_fd(), spot.name)?))
    }

    fn on_disk<'p>(&self, path: &'p Path) -> Result<Option<(Spot<'p>, Stat)>> {
        let find = || {
            let Some(spot) = Spot::find(&self.context.coverage, path)? else { return Ok(None) };
            Ok(spot.stat()?.map(|stat| (spot, stat)))
        };
        find().map_err(|error| self.context.failure(path, error))
    }

    fn stat(&self, path: &Path) -> Result<Option<Stat>> {
        Ok(self.on_disk(path)?.map(|(_, stat)| stat))
    }

    pub(super) fn kind_at(&self, path: &Path) -> Result<Option<Kind>> {
        match self.planned_at(path) {
            Some(state) => Ok(state.kind()),
            None => Ok(self.stat(path)?.as_ref().map(Stat::kind)),
        }
    }

    /// What is at a path. A file's bytes go into the draft.
    pub(super) fn save(&mut self, path: &Path) -> Result<Found> {
        if let Some(state) = self.planned_at(path) {
            return Ok(Found { state, stat: None });
        }
        let Some((spot, stat)) = self.on_disk(path)? else { return Ok(Found { state: State::Absent, stat: None }) };
        if stat.kind() != Kind::File {
            return Ok(Found { state: self.unread_state(path, &spot, &stat)?, stat: Some(stat) });
        }

        self.saved_bytes += room_to_save(&stat);
        self.check_size(self.saved_bytes)?;
        let saved = match &mut self.draft {
            Some(draft) => spot.open_file().and_then(|(file, stat)| {
                let Saved { hash, size } = draft.save_file(&file, stat.size())?;
                Ok((State::File { hash, size, rights: Rights::of(&stat) }, stat))
            }),
            None => spot.hash_file(None),
        };
        let (state, stat) = saved.map_err(|error| self.context.failure(path, error))?;
        Ok(Found { state, stat: Some(stat) })
    }

    fn unread_state(&self, path: &Path, spot: &Spot, stat: &Stat) -> Result<State> {
        let state = spot.unread_state(stat).map_err(|error| self.context.failure(path, error))?;
        state.ok_or_else(|| ChangeCause::SpecialFile { path: self.shown(path) }.into())
    }

    /// What is at a path that is only to be renamed. A large file is not read.
    pub(super) fn identify(&self, path: &Path) -> Result<State> {
        let Some((spot, stat)) = self.on_disk(path)? else { return Ok(State::Absent) };
        if stat.kind() != Kind::File || stat.size() > self.context.config.max_file_bytes.bytes() {
            return self.unread_state(path, &spot, &stat);
        }
        Ok(spot.hash_file(None).map_err(|error| self.context.failure(path, error))?.0)
    }

    fn push(&mut self, step: Step, source: Source<'a>) {
        for effect in step.effects() {
            let path = effect.path;
            self.planned.insert(path.to_owned(), effect.after.clone());
            self.planned_within.entry(path.parent().unwrap_or(path).to_owned()).or_default().insert(path.to_owned());
            if effect.after.is_absent() {
                self.vacated.insert(names::folded(path));
            }
        }
        self.plan.push(step, source);
    }

    pub(super) fn set(&mut self, path: &Path, before: State, after: State, source: Source<'a>) {
        self.push(Step::set(path, before, after), source);
    }

    /// Plans a directory and those above it that are missing.
    pub(super) fn make_directories(&mut self, directory: &Path) -> Result<()> {
        let mut missing = Vec::new();
        for above in directory.ancestors() {
            match self.kind_at(above)? {
                Some(Kind::Directory) => break,
                Some(_) => return Err(ChangeCause::ParentIsFile { path: self.shown(above) }.into()),
                None => missing.push(above),
            }
        }

        for path in missing.into_iter().rev() {
            self.set(path, State::Absent, State::Directory { rights: Rights::requested(0o777) }, Source::default());
        }
        Ok(())
    }

    pub(super) fn make_parents(&mut self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |parent| self.make_directories(parent))
    }

    /// The entries of a directory that the steps so far leave there, in order.
    pub(super) fn remaining_in(&self, directory: &Path) -> Result<Vec<(PathBuf, Kind)>> {
        let list = || {
            let spot = Spot::open(&self.context.coverage, directory)?;
            sys::list(&sys::open_directory(&spot.directory, Path::new(spot.name))?)
        };
        let on_disk = if self.planned_at(directory).is_some() { Ok(Vec::new()) } else { list() };
        let on_disk = on_disk.map_err(|error| self.context.failure(directory, error))?;

        let mut entries: Vec<_> = on_disk.into_iter().map(|(name, kind)| (directory.join(name), kind)).collect();
        entries.retain(|(path, _)| !self.planned.contains_key(path));
        let planned = self.planned_within.get(directory).into_iter().flatten();
        entries.extend(planned.filter_map(|path| Some((path.clone(), self.planned.get(path)?.kind()?))));
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(entries)
    }

    /// Everything beneath a directory, each directory before its entries. It fails if any of that may not be changed.
    fn beneath(&self, directory: &Path) -> Result<Vec<(PathBuf, Kind)>> {
        let jail = &self.context.jail;
        let mut found = self.remaining_in(directory)?;
        let mut next = 0;
        while let Some((path, kind)) = found.get(next) {
            jail.check_writable(path, *kind == Kind::Directory, true)?;
            if path.ends_with("HEAD") && path.parent().is_some_and(|parent| is_git_directory(self.context, parent)) {
                return Err(jail.inside_git(path));
            }
            if *kind == Kind::Directory {
                found.extend(self.remaining_in(path)?);
            }
            next += 1;
        }
        Ok(found)
    }

    /// Refuses a root, or a directory that holds one.
    pub(super) fn check_not_root(&self, path: &Path) -> Result<()> {
        if self.context.jail.roots.iter().any(|root| root.path.starts_with(path)) {
            return Err(ChangeCause::HoldsRoot { path: self.shown(path) }.into());
        }
        Ok(())
    }

    pub(super) fn check_outside_git(&mut self, path: &Path) -> Result<()> {
        self.git_directories.check_outside(self.context, path)
    }

    /// Plans the removal of a path and all beneath it, and returns what was there, outermost first.
    pub(super) fn remove_tree(&mut self, top: &Path, top_kind: Kind) -> Result<Vec<(PathBuf, State)>> {
        let mut paths = vec![top.to_owned()];
        if top_kind == Kind::Directory {
            paths.extend(self.beneath(top)?.into_iter().map(|(path, _)| path));

            // A tree that is too large is refused before any of it is copied.
            let mut total = self.saved_bytes;
            for path in &paths {
                total += self.stat(path)?.as_ref().map_or(0, room_to_save);
                self.check_size(total)?;
            }
        }

        let mut removed = Vec::new();
        for path in paths.into_iter().rev() {
            let Found { state, stat } = self.save(&path)?;
            if !state.is_absent() {
                self.set(&path, state.clone(), State::Absent, Source { old_stat: stat, ..Source::default() });
                removed.push((path, state));
            }
        }
        removed.reverse();
        Ok(removed)
    }

    /// Plans a rename whose destination is free, checking the old and the new name of all that it carries.
    pub(super) fn rename(&mut self, from: &Path, to: &Path, moved: State) -> Result<()> {
        let jail = &self.context.jail;
        let new_name = |path: &Path| -> PathBuf { to.iter().chain(path.strip_prefix(from).unwrap_or(path)).collect() };
        self.check_not_root(from)?;
        jail.check_writable(to, moved.is_directory(), true)?;
        let mut protections = jail.classifier().protections();
        self.check_carried(&mut protections, from, to, moved.kind().unwrap_or_default())?;
        if moved.is_directory() {
            for (path, kind) in self.beneath(from)? {
                self.check_carried(&mut protections, &path, &new_name(&path), kind)?;
                jail.check_writable(&new_name(&path), kind == Kind::Directory, true)?;
            }
        }

        let device = |path: &Path| Some(path.ancestors().find_map(|above| self.stat(above).ok().flatten())?.device());
        let is_on_one_device = from.parent().and_then(device) == to.parent().and_then(device);
        // To a file system that ignores case, the new name is taken, and renaming to it may do nothing.
        let is_respelling = self.stored_as(to).as_deref() == Some(from);
        self.make_parents(to)?;
        if self.moving == Moving::ByRename && is_on_one_device && !is_respelling {
            self.push(Step::rename(from, to, moved), Source::default());
            return Ok(());
        }

        // No rename can do it, so the bytes travel through the record.
        for (path, state) in self.remove_tree(from, moved.kind().unwrap_or_default())? {
            self.set(&new_name(&path), State::Absent, state, Source::default());
        }
        Ok(())
    }
}

/// A file's holes need no saving.
fn room_to_save(stat: &Stat) -> u64 {
    if stat.kind() == Kind::File { stat.size().min(stat.allocated_bytes()) } else { 0 }
}

/// Refuses steps in a directory that cannot be written. Finding that out halfway would cost the files that were deleted
/// by then their times, hard links and attributes.
pub fn check_directories_writable(context: &Context, steps: &[Step]) -> Result<()> {
    let sets_a_mode =
        |step: &&Step| matches!(step, Step::Set { before, after, .. } if before.is_directory() && after.is_directory());
    let mut checked: HashSet<&Path> = steps.iter().filter(sets_a_mode).map(Step::path).collect();

    for effect in steps.iter().filter(|step| !sets_a_mode(step)).flat_map(Step::effects) {
        let Some(directory) = effect.path.parent().filter(|directory| checked.insert(*directory)) else { continue };
        let Ok(Some(spot)) = Spot::find(&context.coverage, effect.path) else { continue };
        if let Err(error) = sys::check_writable(&spot.directory)
            && matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
        {
            return Err(context.failure(directory, error).context("nothing was changed"));
        }
    }
    Ok(())
}

/// Finds git directories that are not named `.git`: a bare repository, or one that a `.git` file points to.
#[derive(Default)]
pub struct GitDirectories {
    known_ordinary: HashSet<PathBuf>,
}

impl GitDirectories {
    pub fn check_outside(&mut self, context: &Context, path: &Path) -> Result<()> {
        for directory in path.ancestors() {
            if !self.known_ordinary.insert(directory.to_owned()) {
                break;
            }
            if is_git_directory(context, directory) {
                return Err(context.jail.inside_git(path));
            }
        }
        Ok(())
    }
}

fn is_git_directory(context: &Context, directory: &Path) -> bool {
    // Nothing above the roots can be written, and so none of it is looked at.
    if !context.jail.is_writable_area(directory) && !context.jail.allow_unsafe {
        return false;
    }
    let head = directory.join("HEAD");
    let Ok(Some(spot)) = Spot::find(&context.coverage, &head) else { return false };
    let has = |name: &str| matches!(sys::stat(&spot.directory, OsStr::new(name)), Ok(Some(_)));
    has_shape_of_git(has)
}
