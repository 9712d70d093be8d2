//! Reaches one path of a change without following a link, and says what is there.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use toolcrib_core::files::Kind;
use toolcrib_sys::Errno;
use toolcrib_sys::fs::{self as sys, Stat};

use super::coverage::{Area, Coverage};
use crate::store::{AnyPath, Rights, State, hash};

/// A name in an open directory. The directory was reached from its area's handle, so it cannot lie outside that area.
pub struct Spot<'a> {
    pub directory: OwnedFd,
    pub name: &'a OsStr,
}

impl<'a> Spot<'a> {
    pub fn open(coverage: &Coverage, absolute: &'a Path) -> io::Result<Self> {
        let area = coverage.area_of(absolute)?;
        area.base.check_in_place().map_err(|moved| io::Error::other(moved.message()))?;
        Self::open_in(&area, absolute)
    }

    pub fn open_in(area: &Area, absolute: &'a Path) -> io::Result<Self> {
        let relative = area.relative(absolute);
        let directory = sys::open_directory(&area.base.directory, relative.parent().unwrap_or(relative))?;
        Ok(Self { directory, name: relative.file_name().unwrap_or(OsStr::new(".")) })
    }

    /// `None` where the directory that would hold the name does not exist.
    pub fn find(coverage: &Coverage, absolute: &'a Path) -> io::Result<Option<Self>> {
        if_present(Self::open(coverage, absolute))
    }

    pub fn find_in(area: &Area, absolute: &'a Path) -> io::Result<Option<Self>> {
        if_present(Self::open_in(area, absolute))
    }

    pub fn stat(&self) -> io::Result<Option<Stat>> {
        sys::stat(&self.directory, self.name)
    }

    pub fn open_file(&self) -> io::Result<(File, Stat)> {
        open_even_if_unreadable(&self.directory, self.name)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let (file, stat) = self.open_file()?;
        let mut bytes = Vec::new();
        file.take(stat.size()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Another name in the same directory.
    pub fn sibling<'b>(&self, name: &'b OsStr) -> io::Result<Spot<'b>> {
        Ok(Spot { directory: self.directory.try_clone()?, name })
    }

    /// The state of what has this metadata, without reading a file. It is `None` for a FIFO, a socket or a device.
    pub fn unread_state(&self, stat: &Stat) -> io::Result<Option<State>> {
        Ok(match stat.kind() {
            Kind::File => Some(State::unread_file(stat)),
            Kind::Directory => Some(State::Directory { rights: Rights::of(stat) }),
            Kind::Link => Some(State::Link { target: AnyPath(sys::read_link(&self.directory, self.name)?) }),
            _ => None,
        })
    }

    /// Reads the file. If it has the `expected` hash in either of the [two kinds](hash), that is the hash it gets.
    pub fn hash_file(&self, expected: Option<&str>) -> io::Result<(State, Stat)> {
        let (file, stat) = self.open_file()?;
        let mut found = hash::to_hex(hash::of_file(&file, stat.size())?);
        if let Some(expected) = expected.filter(|expected| *expected != found)
            && hash::is_sparse(&file, stat.size())?
            && hash::to_hex(hash::of_plain_file(&file, stat.size())?) == expected
        {
            expected.clone_into(&mut found);
        }
        Ok((State::file(found, &stat), stat))
    }

    /// What is here, with as much as is needed to compare it with `expected`. It is `None` for a special file.
    pub fn observe(&self, expected: &State) -> io::Result<Option<State>> {
        let Some(stat) = self.stat()? else { return Ok(Some(State::Absent)) };
        match expected.hash() {
            Some(hash) if stat.kind() == Kind::File => Ok(Some(self.hash_file(Some(hash))?.0)),
            _ => self.unread_state(&stat),
        }
    }

    pub fn holds(&self, expected: &State) -> io::Result<bool> {
        Ok(self.observe(expected)?.is_some_and(|now| now.matches(expected)))
    }
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Whether something failed because a path was no longer as expected.
pub fn is_race(error: &io::Error) -> bool {
    let raced = [Errno::EXIST, Errno::NOENT, Errno::NOTEMPTY, Errno::NOTDIR, Errno::LOOP, Errno::STALE];
    Errno::from_io_error(error).is_some_and(|errno| raced.contains(&errno))
}

/// Opens a file for reading. If its own mode forbids that to its owner, the mode is lifted for just that moment.
pub fn open_even_if_unreadable(parent: impl AsFd, name: &OsStr) -> io::Result<(File, Stat)> {
    let refusal = match sys::open_file(&parent, name) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
        opened => return opened,
    };
    let Some(stat) = sys::stat(&parent, name)?.filter(|stat| stat.permissions() & 0o400 == 0) else {
        return Err(refusal);
    };

    sys::set_permissions_at(&parent, name, stat.permissions() | 0o400).map_err(|_| refusal)?;
    let opened = sys::open_file(&parent, name);
    sys::set_permissions_at(&parent, name, stat.permissions())?;
    let (file, _) = opened?;
    let stat = sys::stat_open(&file)?;
    Ok((file, stat))
}

/// Lets a sweep or an undo read inside directories whose modes shut their own owner out, as after `chmod 000`.
///
/// It opens such a directory only when a read has failed, and gives each its mode back when it is dropped.
pub struct Unlocker<'a> {
    coverage: &'a Coverage,
    /// Each directory that has been opened, with the mode that it had.
    unlocked: Mutex<HashMap<PathBuf, u32>>,
}

impl<'a> Unlocker<'a> {
    pub fn new(coverage: &'a Coverage) -> Self {
        Self { coverage, unlocked: Mutex::default() }
    }

    /// Runs `work`, which reads in `directory`. If that is refused, it opens the way there and runs it again.
    pub fn reading<T>(&self, directory: &Path, mut work: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match work() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.unlock(directory).map_err(|_| error)?;
                work()
            }
            outcome => outcome,
        }
    }

    /// The spot of a path and its metadata, if anything is there.
    pub fn find<'p>(&self, absolute: &'p Path) -> io::Result<Option<(Spot<'p>, Stat)>> {
        self.reading(absolute.parent().unwrap_or(absolute), || {
            let Some(spot) = Spot::find(self.coverage, absolute)? else { return Ok(None) };
            Ok(spot.stat()?.map(|stat| (spot, stat)))
        })
    }

    /// The entries of a directory. There are none if it is missing.
    pub fn list(&self, directory: &Path) -> io::Result<Vec<sys::DirectoryEntry>> {
        let area = self.coverage.area_of(directory)?;
        self.reading(directory, || {
            let handle = if_present(sys::open_directory(&area.base.directory, area.relative(directory)))?;
            handle.map_or(Ok(Vec::new()), |handle| sys::list_with_inodes(&handle))
        })
    }

    /// `state` with the mode that its directory had before it was unlocked.
    pub fn as_found(&self, absolute: &Path, state: State) -> State {
        match self.unlocked.lock().get(absolute) {
            Some(mode) if state.is_directory() => state.with_mode(*mode),
            _ => state,
        }
    }

    fn unlock(&self, directory: &Path) -> io::Result<()> {
        let area = self.coverage.area_of(directory)?;
        let mut unlocked = self.unlocked.lock();
        let is_shut = |stat: &Stat| stat.kind() == Kind::Directory && stat.permissions() & 0o500 != 0o500;

        let mut handle = area.base.directory.try_clone()?;
        let mut path = area.base.path.clone();
        if let Some(stat) = Some(sys::stat_open(&handle)?).filter(is_shut) {
            sys::set_permissions(&handle, stat.permissions() | 0o500)?;
            unlocked.insert(path.clone(), stat.permissions());
        }
        for name in area.relative(directory) {
            path.push(name);
            if let Some(stat) = sys::stat(&handle, name)?.filter(is_shut) {
                sys::set_permissions_at(&handle, name, stat.permissions() | 0o500)?;
                unlocked.insert(path.clone(), stat.permissions());
            }
            let Some(next) = if_present(sys::enter(&handle, name))? else { break };
            handle = next;
        }
        Ok(())
    }

    /// Gives every directory its mode back, the deepest first.
    pub fn relock(&self) {
        let mut unlocked = Vec::from_iter(std::mem::take(&mut *self.unlocked.lock()));
        unlocked.sort();
        for (path, mode) in unlocked.into_iter().rev() {
            let _ = Spot::open(self.coverage, &path)
                .and_then(|spot| sys::set_permissions_at(&spot.directory, spot.name, mode));
        }
    }
}

impl Drop for Unlocker<'_> {
    fn drop(&mut self) {
        self.relock();
    }
}
