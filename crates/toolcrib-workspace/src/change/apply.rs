//! Carries out steps. A file is written beside its target, synced, and swapped in, so none is ever seen half written.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;

use toolcrib_core::files::Kind;
use toolcrib_core::report::ChangeCause;
use toolcrib_core::{Error, Result};
use toolcrib_sys::Errno;
use toolcrib_sys::fs::{self as sys, Stat};

use super::spot::{Spot, is_race};
use super::{Content, Context, Source};
use crate::history::{Header, Record, Step};
use crate::read::transcode::ReadFrom;
use crate::store::{Rights, State, damaged, hash};

/// A run of this many files is written first and then synced at once.
const MIN_SHARED_SYNC: usize = 16;

/// Why applying stopped, and how far it had got.
pub struct Stopped {
    pub steps_done: usize,
    pub error: Error,
}

/// Where step `index` keeps what it is making, and then the file that it displaced.
pub(super) fn temporary_name(header: &Header, index: usize) -> OsString {
    format!(".toolcrib-{:08x}-{index}.tmp", header.nonce).into()
}

/// Applies the header's steps. `record` holds the bytes that the change itself has saved.
pub fn all(context: &Context, header: &Header, record: Option<&Record>, sources: &[Source]) -> Result<(), Stopped> {
    let applier = Applier { context, header, record, sources };
    let mut written_until = 0;
    for (index, step) in header.steps.iter().enumerate() {
        let stopped = |error| Stopped { steps_done: index, error };
        if index >= written_until {
            written_until = index + applier.write_ahead(index).map_err(stopped)?;
        }

        let outcome = match step {
            Step::Rename { from, to, .. } => rename(context, &from.0, &to.0),
            Step::Set { before, .. } if index < written_until => {
                applier.with_setter(index, |it| it.put_in_place(before))
            }
            Step::Set { before, after, .. } => applier.with_setter(index, |it| it.set(before, after)),
        };
        outcome.map_err(|error| stopped(applier.failure(index, error)))?;
    }
    Ok(())
}

struct Applier<'a> {
    context: &'a Context,
    header: &'a Header,
    record: Option<&'a Record>,
    sources: &'a [Source<'a>],
}

impl Applier<'_> {
    fn with_setter<T>(&self, index: usize, work: impl FnOnce(&Setter) -> io::Result<T>) -> io::Result<T> {
        let spot = Spot::open(&self.context.coverage, self.header.steps[index].path())?;
        let temporary = temporary_name(self.header, index);
        work(&Setter { spot: &spot, temporary: &temporary, source: &self.sources[index], record: self.record })
    }

    /// If many steps from `first` on write files, writes all their temporary files with one sync, and says how many.
    fn write_ahead(&self, first: usize) -> Result<usize> {
        let writes = self.header.steps[first..].iter().map_while(|step| match step {
            Step::Set { before, after, .. } if after.hash().is_some() => Some((before, after)),
            _ => None,
        });
        // A change with no record is an undo on a full disk, which needs the room of each old file for the next new one.
        if self.record.is_none() || !sys::can_sync_file_system() || writes.clone().nth(MIN_SHARED_SYNC - 1).is_none() {
            return Ok(0);
        }

        let mut count = 0;
        let mut file_systems = HashMap::new();
        for (before, after) in writes {
            let write = |setter: &Setter| {
                let file = setter.write_temporary(before, after)?;
                file_systems.entry(sys::stat_open(&file)?.device()).or_insert(file);
                Ok(())
            };
            self.with_setter(first + count, write).map_err(|error| self.failure(first + count, error))?;
            count += 1;
        }

        for file in file_systems.values() {
            sys::sync_file_system(file).map_err(|error| self.failure(first, error))?;
        }
        Ok(count)
    }

    fn failure(&self, index: usize, error: io::Error) -> Error {
        let path = self.header.steps[index].path();
        if is_race(&error) {
            ChangeCause::ChangedMeanwhile { path: self.context.shown(path) }.into()
        } else if error.kind() == io::ErrorKind::CrossesDevices {
            ChangeCause::RenameCrossesMounts { path: self.context.shown(path) }.into()
        } else {
            self.context.failure(path, error)
        }
    }
}

/// Renames without replacing anything.
pub(super) fn rename(context: &Context, from: &Path, to: &Path) -> io::Result<()> {
    let from = Spot::open(&context.coverage, from)?;
    let to = Spot::open(&context.coverage, to)?;
    sys::rename_new(&from.directory, from.name, &to.directory, to.name)
}

/// Removes the files that a complete change displaced, and what an attempt to take it back may have left.
pub fn remove_temporaries(context: &Context, header: &Header) -> Result<()> {
    for (index, step) in header.steps.iter().enumerate() {
        let Step::Set { path, .. } = step else { continue };
        let remove = |spot: Spot| remove_temporary(&spot, &temporary_name(header, index));
        match Spot::find(&context.coverage, &path.0).and_then(|spot| spot.map_or(Ok(()), remove)) {
            // A later step has shut the directory. Each step there removed its own temporary file first.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && header.by_program => {}
            outcome => outcome.map_err(|error| context.failure(&path.0, error))?,
        }
    }
    Ok(())
}

pub(super) fn remove_temporary(beside: &Spot, name: &OsStr) -> io::Result<()> {
    match sys::stat(&beside.directory, name)?.as_ref().map(Stat::kind) {
        None => Ok(()),
        Some(Kind::Directory) => sys::remove_directory(&beside.directory, name),
        Some(_) => sys::remove_file(&beside.directory, name),
    }
}

/// Takes one path from one state to another.
pub(super) struct Setter<'a> {
    pub spot: &'a Spot<'a>,
    pub temporary: &'a OsStr,
    pub source: &'a Source<'a>,
    pub record: Option<&'a Record>,
}

impl Setter<'_> {
    pub fn set(&self, before: &State, after: &State) -> io::Result<()> {
        let Spot { directory, name } = self.spot;
        match (before, after) {
            (State::File { .. }, State::File { rights, .. }) if after.is_unread_file() => {
                self.check_unchanged(name)?;
                sys::set_permissions_at(directory, name, rights.mode)
            }
            (_, State::File { .. }) => {
                self.write_temporary(before, after)?.sync_all()?;
                self.put_in_place(before)
            }
            (State::Directory { .. }, State::Directory { rights }) => {
                sys::set_permissions_at(directory, name, rights.mode)
            }
            (_, State::Directory { rights }) if rights.umasked => sys::create_directory(directory, name, rights.mode),
            (_, State::Directory { rights }) => {
                // It gets its name last, so that a crash cannot leave it there with other rights.
                sys::create_directory(directory, self.temporary, 0o700)?;
                give_rights(sys::open_directory(directory, self.temporary.as_ref())?, *rights, Owner::IfAllowed)?;
                sys::rename_new(directory, self.temporary, directory, name)
            }
            (_, State::Link { target }) => sys::create_symlink(directory, name, &target.0),
            (State::Directory { .. }, State::Absent) => sys::remove_directory(directory, name),
            (_, State::Absent) => {
                self.check_unchanged(name)?;
                sys::remove_file(directory, name)
            }
        }
    }

    fn put_in_place(&self, before: &State) -> io::Result<()> {
        let Spot { directory, name } = self.spot;
        if before.is_absent() {
            return sys::rename_new(directory, self.temporary, directory, name);
        }

        // Exchanging keeps the old file, so a write that slipped in is noticed, and taking the step back needs no room.
        self.check_unchanged(name)?;
        match sys::exchange(directory, self.temporary, name) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                return sys::rename(directory, self.temporary, directory, name);
            }
            outcome => outcome?,
        }
        if let Err(stale) = self.check_unchanged(self.temporary) {
            sys::exchange(directory, self.temporary, name)?;
            return Err(stale);
        }

        // Undoing a program's work may go on to make this directory read-only, which would trap the displaced file.
        if self.record.is_none_or(|record| record.header.by_program) {
            sys::remove_file(directory, self.temporary)?;
        }
        Ok(())
    }

    /// Editors and commands do not take our lock, so the file may have changed since its bytes were saved.
    fn check_unchanged(&self, name: &OsStr) -> io::Result<()> {
        let Some(old) = &self.source.old_stat else { return Ok(()) };
        let is_unchanged = |now: Stat| now.content_version() == old.content_version() && now.mode() == old.mode();
        if sys::stat(&self.spot.directory, name)?.is_some_and(is_unchanged) { Ok(()) } else { Err(Errno::STALE.into()) }
    }

    fn write_temporary(&self, before: &State, after: &State) -> io::Result<File> {
        let State::File { hash, rights, .. } = after else { return Err(io::ErrorKind::InvalidInput.into()) };
        let first_mode = if rights.umasked { rights.mode } else { 0o600 };
        let mut file = sys::create_file(&self.spot.directory, self.temporary, first_mode)?;

        let restore = |record: &Record, file: &File| {
            let size = record.read(hash, |offset, bytes| hash::write_with_holes(file, offset, bytes))?;
            file.set_len(size)
        };
        match &self.source.content {
            Content::Given(bytes) => file.write_all(bytes)?,
            Content::Spooled(spool) => drop(io::copy(&mut ReadFrom::new(spool, 0), &mut file)?),
            Content::Recorded(record) => restore(record, &file)?,
            Content::Saved => restore(self.record.ok_or_else(damaged)?, &file)?,
        }

        if before.is_absent() {
            give_rights(&file, *rights, Owner::IfAllowed)?;
            return Ok(file);
        }
        if let Ok((old, _)) = sys::open_file(&self.spot.directory, self.spot.name) {
            sys::copy_attributes(&old, &file);
        }
        give_rights(&file, *rights, Owner::Required)?;
        Ok(file)
    }
}

/// What it means if a file cannot be given its owner.
#[derive(PartialEq)]
enum Owner {
    /// Replacing a file must not take it from its owner.
    Required,
    /// Bringing back what was deleted is worth a new owner.
    IfAllowed,
}

fn give_rights(file: impl AsFd, rights: Rights, owner: Owner) -> io::Result<()> {
    let present_owner = sys::stat_open(&file)?.owner();
    if let Some((user, group)) = rights.owner.filter(|wanted| *wanted != present_owner)
        && sys::set_owner(&file, (user, group)).is_err()
        && owner == Owner::Required
    {
        return Err(io::Error::other(format!("it belongs to {user}:{group}, and replacing it would change its owner")));
    }

    // The mode comes after the owner, since a new owner clears the set-id bits.
    if !rights.umasked && sys::stat_open(&file)?.permissions() != rights.mode {
        sys::set_permissions(&file, rights.mode)?;
    }
    Ok(())
}
