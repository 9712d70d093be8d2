//! Plans what tools ask for.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::files::{ChangeSet, Expect, Kind, Move, Operation, Remove, Write};
use toolcrib_core::{ErrorCode, Result};

use super::{Content, Planner, Source};
use crate::jail::locate::{Located, Lookup};
use crate::journal::step::{Rights, State, copy_and_hash, link_to};
use crate::read::transcode::ReadFrom;
use crate::read::{content_version, not_a_file};

impl<'a> Planner<'a> {
    pub fn plan(&mut self, change: &'a ChangeSet) -> Result<()> {
        let lookup = Lookup { outside_jail: change.outside_jail, link_itself: true, look_alike: false };
        let is_removal = |operation: &&Operation| matches!(operation, Operation::Remove(_));
        let mut emptied = Vec::new();
        for operation in change.operations.iter().filter(is_removal) {
            if let Operation::Remove(remove) = operation {
                let path = self.remove(remove, lookup)?;
                emptied.extend(remove.prune_parents.then_some(path));
            }
        }
        // A directory that is about to get a new file is not left empty.
        let written = change.operations.iter().filter_map(|operation| match operation {
            Operation::Write(write) => self.jail.locate(&write.path, lookup).ok().map(|located| located.absolute()),
            _ => None,
        });
        let written: Vec<PathBuf> = if emptied.is_empty() { Vec::new() } else { written.collect() };
        self.prune_above(&emptied, &written)?;

        for operation in change.operations.iter().filter(|operation| !is_removal(operation)) {
            match operation {
                Operation::Write(write) => self.write(write, lookup)?,
                Operation::Move(request) => self.relocate(request, lookup)?,
                Operation::MakeDirectory(path) => self.make_directory(path, lookup)?,
                _ => return Err(ErrorCode::Unavailable.with("this backend does not know one of the operations")),
            }
        }
        match self.steps.is_empty() {
            true => Err(ErrorCode::NoChange.with("everything is already as asked, so nothing was changed")),
            false => self.check_directories(),
        }
    }

    /// Resolves a path that is to change, and applies the guards to each of its names.
    fn target(&mut self, given: &str, lookup: Lookup) -> Result<(PathBuf, Located)> {
        let located = self.jail.locate(given, lookup)?;
        self.jail.check_changeable(&located, true)?;
        // A link on the way that this very change removes leads nowhere.
        let plain = |alias: &&PathBuf| !alias.components().any(|part| part == Component::ParentDir);
        let unlinked = located.aliases.iter().filter(plain).find(|alias| self.planned_at(alias).is_some());
        let path = unlinked.cloned().unwrap_or_else(|| located.absolute());
        self.check_outside_git(&path)?;
        Ok((path, located))
    }

    fn check_expected(&self, path: &Path, state: &State, expect: &Expect) -> Result<()> {
        let as_read = match (expect, state) {
            (Expect::New, state) if *state != State::Absent => {
                let shown = self.shown(path);
                return Err(
                    ErrorCode::AlreadyExists.with(format!("{shown} already exists; change it, or delete it first"))
                );
            }
            (Expect::StillAbsent, state) => *state == State::Absent,
            (Expect::Version(version), State::File { hash, .. }) => version == hash,
            (Expect::Version(version), State::Link { target }) => {
                *version == content_version(target.0.as_os_str().as_bytes())
            }
            (Expect::Version(_), _) => false,
            _ => true,
        };
        match as_read {
            true => Ok(()),
            false => Err(ErrorCode::Conflict
                .with(format!("{} keeps being changed by someone else; read it again", self.shown(path)))),
        }
    }

    fn check_not_read_only(&self, path: &Path, state: &State) -> Result<()> {
        match state {
            State::File { rights, .. } if rights.mode & 0o222 == 0 => Err(ErrorCode::PathDenied.with(format!(
                "{} is read-only (mode {:o}); its owner can allow changes with chmod u+w",
                self.shown(path),
                rights.mode
            ))),
            _ => Ok(()),
        }
    }

    fn write(&mut self, write: &'a Write, lookup: Lookup) -> Result<()> {
        if write.path.ends_with('/') || write.path.ends_with("/.") {
            return Err(ErrorCode::BadPath.with(format!("{} names a directory; add a file name", write.path)));
        }
        let link_itself = write.as_link || write.expect == Expect::New;
        let (path, _) = self.target(&write.path, Lookup { link_itself, ..lookup })?;
        self.jail.check_writable(&path, false, true)?;
        match self.kind_at(&path)? {
            Some(kind @ (Kind::Directory | Kind::Special)) if write.expect != Expect::New => {
                return Err(not_a_file(&self.shown(&path), kind));
            }
            _ => {}
        }
        if self.planned.get(&path).is_some_and(|state| *state != State::Absent) && write.expect != Expect::New {
            let shown = self.shown(&path);
            return Err(
                ErrorCode::BadArguments.with(format!("{shown} is written twice in one call; make it one change"))
            );
        }
        let (mut before, seen) = self.save(&path)?;
        self.check_expected(&path, &before, &write.expect)?;
        self.check_not_read_only(&path, &before)?;
        let (content, after) = match write.as_link {
            true => (Content::Recorded, link_to(&write.content)),
            false => self.new_file(write, &before)?,
        };
        if before == after {
            return Ok(());
        }
        if seen.is_some_and(|stat| stat.links() > 1) {
            let shown = self.shown(&path);
            self.notes
                .push(format!("{shown} had other hard links; that link is broken, and they keep the old content"));
        }
        if before != State::Absent && (before.kind(), after.kind()) != (Some(Kind::File), Some(Kind::File)) {
            self.set(
                &path,
                std::mem::replace(&mut before, State::Absent),
                State::Absent,
                Source { seen, ..Source::default() },
            );
        }
        self.make_parents(&path)?;
        self.set(&path, before, after, Source { content, seen });
        Ok(())
    }

    fn new_file(&self, write: &'a Write, before: &State) -> Result<(Content<'a>, State)> {
        let (content, hash, size) = match write.spool {
            None => (Content::Given(&write.content), content_version(&write.content), write.content.len() as u64),
            Some(id) => {
                let file = self.journal.spools().get(id)?;
                let hashed = copy_and_hash(ReadFrom(&file, 0), &mut io::sink());
                let (hash, size) = hashed.map_err(|error| self.failure(Path::new(&write.path), error))?;
                (Content::Spooled(file), hash, size)
            }
        };
        // Undoing the change has to save these bytes in turn.
        self.check_size(size)?;
        let mut rights = match (before, write.new_mode) {
            (State::File { rights, .. }, _) => *rights,
            (_, Some(mode)) => Rights { mode: mode & 0o777, umasked: false, owner: self.owner_of(&write.owner_from) },
            _ => Rights::new(0o666),
        };
        match write.executable {
            Some(true) if rights.mode & 0o100 == 0 => rights.mode |= (rights.mode & 0o444) >> 2,
            Some(false) => rights.mode &= !0o111,
            _ => {}
        }
        Ok((content, State::File { hash, size, rights }))
    }

    fn owner_of(&self, path: &Option<String>) -> Option<(u32, u32)> {
        Rights::of(&self.jail.locate(path.as_ref()?, Lookup::default()).ok()?.stat?).owner
    }

    fn remove(&mut self, remove: &Remove, lookup: Lookup) -> Result<PathBuf> {
        let (path, located) = self.target(&remove.path, lookup)?;
        self.check_not_root(&path)?;
        let Some(kind) = self.kind_at(&path)? else {
            self.check_expected(&path, &State::Absent, &remove.expect)?;
            return Err(located.not_found());
        };
        if kind == Kind::Directory && !remove.recursive && !self.remaining_in(&path)?.is_empty() {
            let shown = self.shown(&path);
            return Err(
                ErrorCode::BadPath.with(format!("{shown} is a directory that is not empty; pass recursive: true"))
            );
        }
        for (_, state) in self.remove_tree(&path, kind)?.iter().take(1) {
            self.check_expected(&path, state, &remove.expect)?;
            self.check_not_read_only(&path, state)?;
        }
        Ok(path)
    }

    /// Removes the directories that are left empty, looking at each once, after those beneath it.
    fn prune_above(&mut self, removed: &[PathBuf], written: &[PathBuf]) -> Result<()> {
        let filled: HashSet<&Path> = written.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut above: BTreeSet<&Path> = removed.iter().filter_map(|path| path.parent()).collect();
        while let Some(directory) = above.pop_last() {
            let needed = self.check_not_root(directory).is_err() || filled.contains(directory);
            if !needed && !self.planned.contains_key(directory) && self.remaining_in(directory)?.is_empty() {
                self.remove_tree(directory, Kind::Directory)?;
                above.extend(directory.parent());
            }
        }
        Ok(())
    }

    fn make_directory(&mut self, given: &str, lookup: Lookup) -> Result<()> {
        let located = self.jail.locate(given, Lookup { link_itself: false, ..lookup })?;
        let path = located.absolute();
        match self.kind_at(&path)? {
            Some(Kind::Directory) => return Ok(()),
            Some(_) => {
                return Err(ErrorCode::AlreadyExists.with(format!("{} exists and is not a directory", located.shown)));
            }
            None => {}
        }
        self.jail.check_changeable_as(&located, true, false)?;
        self.check_outside_git(&path)?;
        self.make_directories(&path)
    }

    fn relocate(&mut self, request: &Move, lookup: Lookup) -> Result<()> {
        let (from, source) = self.target(&request.source, lookup)?;
        let Some(kind) = self.kind_at(&from)? else { return Err(source.not_found()) };
        self.check_not_root(&from)?;
        let destination = self.jail.locate(&request.destination, lookup)?;
        let to = destination.absolute();
        let (from_shown, to_shown) = (&source.shown, &destination.shown);
        if from == to {
            let respelled = from.with_file_name(Path::new(&request.destination).file_name().unwrap_or_default());
            if self.stored_as(&respelled).as_ref() == Some(&from) {
                return self.rename(&from, &respelled, self.identify(&from)?);
            }
            return Err(ErrorCode::NoChange.with(format!("the source and the destination are both {to_shown}")));
        }
        let occupant = self.kind_at(&to)?;
        let into = Path::new(to_shown).join(from.file_name().unwrap_or_default());
        let advice = format!("To move {from_shown} into it, give the full new path: {}", into.display());
        match occupant {
            Some(Kind::Directory) if !request.overwrite || kind != Kind::Directory => {
                return Err(ErrorCode::AlreadyExists.with(format!("{to_shown} is an existing directory. {advice}")));
            }
            None if request.destination.ends_with('/') && kind != Kind::Directory => {
                return Err(ErrorCode::BadPath.with(format!("{} names a directory. {advice}", request.destination)));
            }
            Some(_) if !request.overwrite => {
                return Err(ErrorCode::AlreadyExists
                    .with(format!("{to_shown} already exists; pass overwrite: true to replace it")));
            }
            _ if to.starts_with(&from) || from.starts_with(&to) => {
                return Err(ErrorCode::BadPath.with(format!("one of {from_shown} and {to_shown} is inside the other")));
            }
            _ => {}
        }
        self.jail.check_changeable_as(&destination, kind == Kind::Directory, true)?;
        self.check_outside_git(&to)?;
        if let Some(occupant) = occupant {
            self.jail.check_changeable(&destination, true)?;
            self.check_not_root(&to)?;
            let replaced = self.remove_tree(&to, occupant)?;
            replaced.iter().take(1).try_for_each(|(path, state)| self.check_not_read_only(path, state))?;
        }
        let moved = self.identify(&from)?;
        self.rename(&from, &to, moved)
    }
}
