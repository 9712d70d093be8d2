//! Carries out steps. A file is written beside its target, synced, and swapped in, so none is ever seen torn.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use crate::failure::failure;
use rustix::fs::{AtFlags, Gid, Mode, OFlags, RenameFlags, Uid, XattrFlags};
use std::collections::HashMap;
use std::path::Path;
use toolcrib_core::files::Kind;
use toolcrib_core::{Error, ErrorCode};
use toolcrib_sys::Errno;
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::plan::{Content, Source};
use super::record::Record;
use super::step::{Rights, Spot, State, Step};
use crate::jail::Jail;
use crate::read::transcode::ReadFrom;

/// This many files in a row are all written first and synced at once.
const MIN_SHARED_SYNC: usize = 16;

/// Where step `index` keeps what it is making, and then the file that it displaced.
pub fn temporary_name(record: &Record, index: usize) -> OsString {
    format!(".toolcrib-{:08x}-{index}.tmp", record.header.nonce).into()
}

/// Applies every step. A failure comes with the number of steps that were done.
pub fn all(jail: &Jail, record: &Record, sources: &[Source]) -> Result<(), (usize, Error)> {
    let steps = &record.header.steps;
    let failed = |index: usize, error: io::Error| {
        let shown = steps[index].effects().last().map(|(path, ..)| jail.display(path)).unwrap_or_default();
        match is_race(&error) {
            true => ErrorCode::Conflict.with(format!("someone else changed {shown} just now; look at it again")),
            false => failure(&shown, error),
        }
    };
    let with_setter = |index: usize, path: &Path, work: &mut dyn FnMut(&Setter) -> io::Result<()>| {
        let (spot, temporary) = (&Spot::open(jail, path)?, &temporary_name(record, index));
        work(&Setter { spot, temporary, source: &sources[index], record })
    };
    let mut written_until = 0;
    for (index, step) in steps.iter().enumerate() {
        let writes = steps[index..].iter().map_while(|step| match step {
            Step::Set { path, before, after: after @ State::File { .. } } => Some((&path.0, before, after)),
            _ => None,
        });
        if toolcrib_sys::platform::is_linux()
            && index >= written_until
            && writes.clone().nth(MIN_SHARED_SYNC - 1).is_some()
        {
            let mut file_systems = HashMap::new();
            for (at, (path, before, after)) in (index..).zip(writes) {
                let mut write = |setter: &Setter| {
                    let file = setter.write_temporary(before, after)?;
                    file_systems.entry(sys::stat_open(&file)?.device()).or_insert(file);
                    Ok(())
                };
                with_setter(at, path, &mut write).map_err(|error| (index, failed(at, error)))?;
                written_until = at + 1;
            }
            #[cfg(target_os = "linux")]
            file_systems
                .values()
                .try_for_each(rustix::fs::syncfs)
                .map_err(|error| (index, failed(index, error.into())))?;
        }
        let outcome = match step {
            Step::Rename { from, to, .. } => {
                Spot::open(jail, &from.0).and_then(|from| rename_new(&from, from.name, &Spot::open(jail, &to.0)?))
            }
            Step::Set { path, before, .. } if index < written_until => {
                with_setter(index, &path.0, &mut |setter| setter.put_in_place(before))
            }
            Step::Set { path, before, after } => with_setter(index, &path.0, &mut |setter| setter.set(before, after)),
        };
        outcome.map_err(|error| (index, failed(index, error)))?;
    }
    Ok(())
}

/// Whether a step failed because the path was not as the step expected.
pub fn is_race(error: &io::Error) -> bool {
    let raced = [Errno::EXIST, Errno::NOENT, Errno::NOTEMPTY, Errno::NOTDIR, Errno::LOOP, Errno::STALE];
    Errno::from_io_error(error).is_some_and(|errno| raced.contains(&errno))
}

/// Removes the displaced files of a change that is complete, and what an attempt to take it back may have left.
pub fn remove_temporaries(jail: &Jail, record: &Record) -> Result<(), Error> {
    for (index, step) in record.header.steps.iter().enumerate() {
        let Step::Set { path, .. } = step else { continue };
        Spot::find(jail, &path.0)
            .and_then(|spot| spot.map_or(Ok(()), |spot| remove_temporary(&spot, &temporary_name(record, index))))
            .map_err(|error| failure(&jail.display(&path.0), error))?;
    }
    Ok(())
}

pub fn remove_temporary(beside: &Spot, name: &OsStr) -> io::Result<()> {
    let Some(kind) = beside.kind(name)? else { return Ok(()) };
    let flags = if kind == Kind::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    Ok(rustix::fs::unlinkat(&beside.directory, name, flags)?)
}

/// Renames without replacing anything.
pub fn rename_new(from: &Spot, name: &OsStr, to: &Spot) -> io::Result<()> {
    match rustix::fs::renameat_with(&from.directory, name, &to.directory, to.name, RenameFlags::NOREPLACE) {
        Err(error) if is_unsupported(error) && to.stat()?.is_some() => Err(Errno::EXIST.into()),
        Err(error) if is_unsupported(error) => Ok(rustix::fs::renameat(&from.directory, name, &to.directory, to.name)?),
        outcome => Ok(outcome?),
    }
}

fn is_unsupported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error)
}

/// Takes one path from one state to another.
pub struct Setter<'a> {
    pub spot: &'a Spot<'a>,
    pub temporary: &'a OsStr,
    pub source: &'a Source<'a>,
    pub record: &'a Record,
}

impl Setter<'_> {
    pub fn set(&self, before: &State, after: &State) -> io::Result<()> {
        let Spot { directory, name } = self.spot;
        match (before, after) {
            (_, State::File { .. }) => {
                self.write_temporary(before, after)?.sync_all()?;
                self.put_in_place(before)
            }
            (State::Directory { .. }, State::Directory { rights }) => {
                Ok(rustix::fs::fchmod(sys::open_directory(directory, name.as_ref())?, mode(rights.mode))?)
            }
            (_, State::Directory { rights }) if rights.umasked => {
                Ok(rustix::fs::mkdirat(directory, *name, mode(rights.mode))?)
            }
            (_, State::Directory { rights }) => {
                // It gets its name last, so that a crash cannot leave it there with other rights.
                rustix::fs::mkdirat(directory, self.temporary, mode(0o700))?;
                give_rights(sys::open_directory(directory, self.temporary.as_ref())?, *rights, false)?;
                rename_new(self.spot, self.temporary, self.spot)
            }
            (_, State::Link { target }) => Ok(rustix::fs::symlinkat(&target.0, directory, *name)?),
            (State::Directory { .. }, State::Absent) => Ok(rustix::fs::unlinkat(directory, *name, AtFlags::REMOVEDIR)?),
            (_, State::Absent) => {
                self.check_as_seen(name)?;
                Ok(rustix::fs::unlinkat(directory, *name, AtFlags::empty())?)
            }
        }
    }

    fn put_in_place(&self, before: &State) -> io::Result<()> {
        if *before == State::Absent { rename_new(self.spot, self.temporary, self.spot) } else { self.swap_in() }
    }

    /// Editors and commands do not take our lock, so the file may have changed since its bytes were saved.
    fn check_as_seen(&self, name: &OsStr) -> io::Result<()> {
        let Some(seen) = &self.source.seen else { return Ok(()) };
        let unchanged = |now: Stat| now.content_version() == seen.content_version() && now.mode() == seen.mode();
        if sys::stat(&self.spot.directory, name)?.is_some_and(unchanged) { Ok(()) } else { Err(Errno::STALE.into()) }
    }

    /// Exchanging keeps the old file, so a write that slipped in is noticed and taking the step back needs no space.
    fn swap_in(&self) -> io::Result<()> {
        let Spot { directory, name } = self.spot;
        let exchange = || rustix::fs::renameat_with(directory, self.temporary, directory, *name, RenameFlags::EXCHANGE);
        self.check_as_seen(name)?;
        match exchange() {
            Err(error) if is_unsupported(error) => {
                Ok(rustix::fs::renameat(directory, self.temporary, directory, *name)?)
            }
            Err(error) => Err(error.into()),
            Ok(()) => {
                self.check_as_seen(self.temporary).or_else(|stale| exchange().map_err(Into::into).and(Err(stale)))
            }
        }
    }

    fn write_temporary(&self, before: &State, after: &State) -> io::Result<File> {
        let &State::File { ref hash, rights, .. } = after else { return Err(io::ErrorKind::InvalidInput.into()) };
        let replaces = *before != State::Absent;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let initial = mode(if rights.umasked { rights.mode } else { 0o600 });
        let mut file = File::from(rustix::fs::openat(&self.spot.directory, self.temporary, flags, initial)?);

        match &self.source.content {
            Content::Given(bytes) => io::Write::write_all(&mut file, bytes)?,
            Content::Spooled(spool) => drop(io::copy(&mut ReadFrom(spool, 0), &mut file)?),
            Content::Recorded => self.record.copy(hash, &mut file)?,
        }
        if replaces && let Ok((old, _)) = sys::open_file(&self.spot.directory, self.spot.name) {
            copy_attributes(&old, &file);
        }
        give_rights(&file, rights, replaces).map(|()| file)
    }
}

#[allow(clippy::unnecessary_cast, reason = "mode_t is narrower on macOS")]
fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as rustix::fs::RawMode)
}

/// With `keep_owner`, failing to set the owner is an error. Bringing back what was deleted is worth a new owner.
fn give_rights(file: impl AsFd, rights: Rights, keep_owner: bool) -> io::Result<()> {
    let stat = sys::stat_open(&file)?;
    if let Some((user, group)) = rights.owner.filter(|owner| *owner != stat.owner())
        && rustix::fs::fchown(&file, Some(Uid::from_raw(user)), Some(Gid::from_raw(group))).is_err()
        && keep_owner
    {
        return Err(io::Error::other(format!("it belongs to {user}:{group}, and replacing it would change its owner")));
    }
    // After the owner, since changing that clears the set-id bits.
    if !rights.umasked && sys::stat_open(&file)?.permissions() != rights.mode {
        rustix::fs::fchmod(&file, mode(rights.mode))?;
    }
    Ok(())
}

/// Extended attributes carry ACLs and security labels. Those that cannot be copied are not worth failing for.
fn copy_attributes(old: &File, new: &File) {
    let mut names = [0; 4096];
    let length = rustix::fs::flistxattr(old, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; 64 << 10];
        if let Ok(length) = rustix::fs::fgetxattr(old, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
}
