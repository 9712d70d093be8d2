//! Plans each operation that a file tool can ask for: a write, a removal, a new directory or a move.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::files::{ChangeSet, Expect, Kind, Move, Operation, Remove, Write};
use toolcrib_core::report::{ChangeCause, ChangeNote};

use super::planner::{Found, Planner, check_directories_writable};
use super::spot::Spot;
use super::{Content, Source};
use crate::jail::locate::{Located, Lookup};
use crate::read::{content_version, not_a_file};
use crate::store::{AnyPath, Rights, State, hash};

impl<'a> Planner<'a> {
    /// Plans the removals first, so that one change can put a file where a directory was.
    pub fn plan(&mut self, change: &'a ChangeSet) -> Result<()> {
        let lookup = Lookup { outside_jail: change.outside_jail, link_itself: true, look_alike: false };

        let mut pruned_from = Vec::new();
        for operation in &change.operations {
            if let Operation::Remove(remove) = operation {
                let path = self.remove(remove, lookup)?;
                pruned_from.extend(remove.prune_parents.then_some(path));
            }
        }
        if !pruned_from.is_empty() {
            self.prune_above(&pruned_from, change, lookup)?;
        }

        for operation in &change.operations {
            match operation {
                Operation::Remove(_) => {}
                Operation::Write(write) => self.write(write, lookup)?,
                Operation::Move(request) => self.relocate(request, lookup)?,
                Operation::MakeDirectory(path) => self.make_directory(path, lookup)?,
                _ => return Err(ChangeCause::UnknownOperation.into()),
            }
        }

        if self.plan.steps.is_empty() {
            return Err(ChangeCause::NothingToChange.into());
        }
        self.check_nothing_is_planted()?;
        check_directories_writable(self.context, &self.plan.steps)
    }

    /// Resolves a path that is to change, and applies the guards to each of its names.
    fn target(&mut self, given: &str, lookup: Lookup) -> Result<(PathBuf, Located)> {
        let located = self.context.jail.locate(given, lookup)?;
        self.context.jail.check_changeable(&located, true)?;

        // If this very change removes a link on the way, the path no longer leads through it.
        let is_plain = |alias: &&PathBuf| !alias.components().any(|part| part == Component::ParentDir);
        let unlinked = located.aliases.iter().filter(is_plain).find(|alias| self.planned_at(alias).is_some());
        let path = unlinked.cloned().unwrap_or_else(|| located.absolute());
        self.check_outside_git(&path)?;
        Ok((path, located))
    }

    /// Fails unless the path is as the tool found it.
    fn check_expected(&self, path: &Path, state: &State, expect: &Expect) -> Result<()> {
        let is_as_read = match (expect, state) {
            (Expect::New, state) if !state.is_absent() => {
                return Err(ChangeCause::AlreadyExists { path: self.shown(path) }.into());
            }
            (Expect::StillAbsent, state) => state.is_absent(),
            (Expect::Version(version), State::File { hash, .. }) => {
                // A sparse file was saved under another kind of hash than the tool's.
                let rehash = || Spot::open(&self.context.coverage, path)?.hash_file(Some(version));
                version == hash || rehash().is_ok_and(|(now, _)| now.hash() == Some(version))
            }
            (Expect::Version(version), State::Link { target }) => {
                *version == content_version(target.0.as_os_str().as_bytes())
            }
            (Expect::Version(_), _) => false,
            _ => true,
        };
        if is_as_read { Ok(()) } else { Err(ChangeCause::ChangedSinceRead { path: self.shown(path) }.into()) }
    }

    fn check_not_read_only(&self, path: &Path, state: &State) -> Result<()> {
        match state {
            State::File { rights, .. } if rights.mode & 0o222 == 0 => {
                Err(ChangeCause::ReadOnlyFile { path: self.shown(path), mode: rights.mode }.into())
            }
            _ => Ok(()),
        }
    }

    fn write(&mut self, write: &'a Write, lookup: Lookup) -> Result<()> {
        if write.path.ends_with('/') || write.path.ends_with("/.") {
            return Err(ChangeCause::NamesDirectory { path: write.path.clone() }.into());
        }
        let link_itself = write.as_link || write.expect == Expect::New;
        let (path, _) = self.target(&write.path, Lookup { link_itself, ..lookup })?;
        self.context.jail.check_writable(&path, false, true)?;

        let kind = self.kind_at(&path)?;
        if write.expect != Expect::New {
            if let Some(kind @ (Kind::Directory | Kind::Special)) = kind {
                return Err(not_a_file(&self.shown(&path), kind));
            }
            if self.planned.get(&path).is_some_and(|state| !state.is_absent()) {
                return Err(ChangeCause::WrittenTwice { path: self.shown(&path) }.into());
            }
        }

        let Found { state: mut before, stat: old_stat } = self.save(&path)?;
        self.check_expected(&path, &before, &write.expect)?;
        self.check_not_read_only(&path, &before)?;
        let (content, after) = if write.as_link {
            (Content::Saved, State::Link { target: AnyPath(std::ffi::OsStr::from_bytes(&write.content).into()) })
        } else {
            self.new_file(write, &before)?
        };
        if before == after {
            return Ok(());
        }

        if old_stat.is_some_and(|stat| stat.links() > 1) {
            self.plan.notes.push(ChangeNote::HardLinkBroken { path: self.shown(&path) }.into());
        }
        // Only one file can take another's place in a single step.
        if !before.is_absent() && (before.kind(), after.kind()) != (Some(Kind::File), Some(Kind::File)) {
            let removed = std::mem::replace(&mut before, State::Absent);
            self.set(&path, removed, State::Absent, Source { old_stat, ..Source::default() });
        }
        self.make_parents(&path)?;
        self.set(&path, before, after, Source { content, old_stat });
        Ok(())
    }

    fn new_file(&self, write: &'a Write, before: &State) -> Result<(Content<'a>, State)> {
        let (content, hash, size) = match write.spool {
            None => {
                (Content::Given((*write.content).into()), content_version(&write.content), write.content.len() as u64)
            }
            Some(id) => {
                let file = self.spools.get(id)?;
                let measure = || {
                    let size = file.metadata()?.len();
                    Ok((hash::to_hex(hash::of_file(&file, size)?), size))
                };
                let (hash, size) = measure().map_err(|error| self.context.failure(Path::new(&write.path), error))?;
                (Content::Spooled(file), hash, size)
            }
        };
        // Undoing the change has to save these bytes in turn.
        self.check_size(size)?;

        let mut rights = match (before, write.new_mode) {
            (State::File { rights, .. }, _) => *rights,
            (_, Some(mode)) => Rights { mode: mode & 0o777, umasked: false, owner: self.owner_of(&write.owner_from) },
            _ => Rights::requested(0o666),
        };
        match write.executable {
            // Whoever may read it may run it.
            Some(true) if rights.mode & 0o100 == 0 => rights.mode |= (rights.mode & 0o444) >> 2,
            Some(false) => rights.mode &= !0o111,
            _ => {}
        }
        Ok((content, State::File { hash, size, rights }))
    }

    fn owner_of(&self, path: &Option<String>) -> Option<(u32, u32)> {
        Some(self.context.jail.locate(path.as_ref()?, Lookup::default()).ok()?.stat?.owner())
    }

    fn remove(&mut self, remove: &Remove, lookup: Lookup) -> Result<PathBuf> {
        let (path, located) = self.target(&remove.path, lookup)?;
        self.check_not_root(&path)?;
        let Some(kind) = self.kind_at(&path)? else {
            self.check_expected(&path, &State::Absent, &remove.expect)?;
            return Err(located.not_found());
        };
        if kind == Kind::Directory && !remove.recursive && !self.remaining_in(&path)?.is_empty() {
            return Err(ChangeCause::NotEmpty { path: self.shown(&path) }.into());
        }

        if let Some((_, state)) = self.remove_tree(&path, kind)?.first() {
            self.check_expected(&path, state, &remove.expect)?;
            self.check_not_read_only(&path, state)?;
        }
        Ok(path)
    }

    /// Removes the directories that the removals leave empty, looking at each once, after those beneath it.
    fn prune_above(&mut self, removed: &[PathBuf], change: &ChangeSet, lookup: Lookup) -> Result<()> {
        let written = change.operations.iter().filter_map(|operation| match operation {
            Operation::Write(write) => Some(self.context.jail.locate(&write.path, lookup).ok()?.absolute()),
            _ => None,
        });
        let written: Vec<PathBuf> = written.collect();
        let refilled: HashSet<&Path> = written.iter().flat_map(|path| path.ancestors().skip(1)).collect();

        let mut candidates: BTreeSet<&Path> = removed.iter().filter_map(|path| path.parent()).collect();
        while let Some(directory) = candidates.pop_last() {
            let is_needed = self.check_not_root(directory).is_err() || refilled.contains(directory);
            if !is_needed && !self.planned.contains_key(directory) && self.remaining_in(directory)?.is_empty() {
                self.remove_tree(directory, Kind::Directory)?;
                candidates.extend(directory.parent());
            }
        }
        Ok(())
    }

    fn make_directory(&mut self, given: &str, lookup: Lookup) -> Result<()> {
        let located = self.context.jail.locate(given, Lookup { link_itself: false, ..lookup })?;
        let path = located.absolute();
        match self.kind_at(&path)? {
            Some(Kind::Directory) => return Ok(()),
            Some(_) => return Err(ChangeCause::NotADirectory { path: located.shown }.into()),
            None => {}
        }

        self.context.jail.check_changeable_as(&located, true, false)?;
        self.check_outside_git(&path)?;
        self.make_directories(&path)
    }

    fn relocate(&mut self, request: &Move, lookup: Lookup) -> Result<()> {
        let jail = &self.context.jail;
        let (from, source) = self.target(&request.source, lookup)?;
        let Some(kind) = self.kind_at(&from)? else { return Err(source.not_found()) };
        self.check_not_root(&from)?;

        let destination = jail.locate(&request.destination, lookup)?;
        let to = destination.absolute();
        if from == to {
            // Where case is ignored, `a` and `A` resolve alike, and the caller may want just the new spelling.
            let respelled = from.with_file_name(Path::new(&request.destination).file_name().unwrap_or_default());
            if self.stored_as(&respelled).as_ref() == Some(&from) {
                return self.rename(&from, &respelled, self.identify(&from)?);
            }
            return Err(ChangeCause::MoveToItself { path: destination.shown }.into());
        }

        let occupant = self.kind_at(&to)?;
        check_destination(request, (&source, kind), (&destination, occupant))?;
        jail.check_changeable_as(&destination, kind == Kind::Directory, true)?;
        self.check_outside_git(&to)?;
        if let Some(occupant) = occupant {
            jail.check_changeable(&destination, true)?;
            self.check_not_root(&to)?;
            if let Some((path, state)) = self.remove_tree(&to, occupant)?.first() {
                self.check_not_read_only(path, state)?;
            }
        }

        let moved = self.identify(&from)?;
        self.rename(&from, &to, moved)
    }
}

/// Refuses a move that was probably meant to go elsewhere, or that would replace something unasked.
fn check_destination(
    request: &Move,
    (source, kind): (&Located, Kind),
    (destination, occupant): (&Located, Option<Kind>),
) -> Result<(), ChangeCause> {
    let to_directory = |to: &str, exists: bool| {
        let into = Path::new(&destination.shown).join(source.absolute().file_name().unwrap_or_default());
        ChangeCause::MoveToDirectory {
            from: source.shown.clone(),
            to: to.to_owned(),
            into: into.display().to_string(),
            exists,
        }
    };
    let from = source.absolute();
    let to = destination.absolute();

    match occupant {
        Some(Kind::Directory) if !request.overwrite || kind != Kind::Directory => {
            Err(to_directory(&destination.shown, true))
        }
        None if request.destination.ends_with('/') && kind != Kind::Directory => {
            Err(to_directory(&request.destination, false))
        }
        Some(_) if !request.overwrite => Err(ChangeCause::MoveOverFile { to: destination.shown.clone() }),
        _ if to.starts_with(&from) || from.starts_with(&to) => {
            Err(ChangeCause::MoveWithinItself { from: source.shown.clone(), to: destination.shown.clone() })
        }
        _ => Ok(()),
    }
}
