//! Finds the file that a call names, exactly as the kernel will for its caller.
//!
//! The broker can't simply open the path. The caller has its own root, working directory and descriptors, an absolute
//! link starts again from *its* root, and `/proc/self` (where `/dev/stdout` leads) would mean the broker. So [`walk`]
//! takes the names one at a time. Most paths hold no link and no `..`, and those take at most three system calls.
//! Saving needs only the path, which [`locate`] gives. A guard acts on what it has checked, so [`for_guard`] holds that open.
//!
//! A failure here fails the call. It is nearly always the error that the call would have met by itself.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs::Stat;
use toolcrib_sys::sandbox::{Follow, inspect, on_behalf};
use toolcrib_sys::{Errno, fs, process};

use super::caller::Caller;
use super::calls::Target;

/// How many links Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The inode of the top of a `/proc`. The links there are ordinary ones, and those further down lead to open files.
const PROC_TOP_INODE: u64 = 1;

/// What `/proc` adds to the path of a file whose name is gone.
const DELETED: &[u8] = b" (deleted)";

pub enum Location {
    /// Absolute, and free of links but for a last name that the call does not follow. It may not exist.
    Path(PathBuf),
    /// A pipe, a socket, or a file that is in no directory.
    Nowhere,
    /// A file that has lost the name that it was opened by, but has another.
    Unknown,
}

impl Location {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Nowhere | Self::Unknown => None,
        }
    }
}

/// Where a walk ends.
enum Found {
    /// A name, which may not exist, in this directory.
    Entry(OwnedFd, OsString),
    File(OwnedFd),
}

pub fn locate(caller: &Caller, target: &Target) -> io::Result<Location> {
    if let Some(path) = locate_without_links(caller, target) {
        return Ok(Location::Path(path));
    }

    match walk(caller, target, None)? {
        Found::File(file) => location_of(caller, file),
        Found::Entry(directory, name) => match location_of(caller, directory)? {
            Location::Path(directory) => Ok(Location::Path(directory.join(name))),
            // The directory has been deleted.
            Location::Nowhere | Location::Unknown => Err(Errno::NOENT.into()),
        },
    }
}

/// A file that a guard is to act on. It is reached through the caller's own mounts, so one that is read-only still holds.
pub struct Resolved {
    found: Found,
    /// As in [`Location::Path`]. For a file that has lost its name this is that name, and for a pipe it is a description.
    pub path: PathBuf,
    /// `None` if nothing has the name.
    pub stat: Option<Stat>,
    /// See [`Location::Unknown`].
    pub has_unknown_name: bool,
    /// The path ended in a slash.
    pub wants_directory: bool,
    /// The links that led to it.
    pub links: Vec<FollowedLink>,
}

pub struct FollowedLink {
    pub path: PathBuf,
    /// More names came after it.
    pub leads_to_directory: bool,
}

impl Resolved {
    /// The entry at a path that has no links in it, as seen from `root`.
    pub fn beneath(root: &OwnedFd, path: PathBuf) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let directory = inspect::open_handle_without_links(root, parent, Follow::Yes)?;
        Self::of_entry(directory, name.to_owned(), path)
    }

    fn of_entry(directory: OwnedFd, name: OsString, path: PathBuf) -> io::Result<Self> {
        let stat = fs::stat(&directory, &name)?;
        Ok(Self {
            found: Found::Entry(directory, name),
            path,
            stat,
            has_unknown_name: false,
            wants_directory: false,
            links: Vec::new(),
        })
    }

    /// Its directory and its name there, unless it was reached as `.` or through a descriptor.
    pub fn entry(&self) -> Option<(BorrowedFd<'_>, &OsStr)> {
        match &self.found {
            Found::Entry(directory, name) => Some((directory.as_fd(), name)),
            Found::File(_) => None,
        }
    }

    pub fn handle(&self) -> io::Result<OwnedFd> {
        match &self.found {
            Found::Entry(directory, name) => inspect::open_handle(directory, name.as_ref(), Follow::No),
            Found::File(file) => file.try_clone(),
        }
    }

    pub fn open(&self, flags: u32, mode: u32) -> io::Result<OwnedFd> {
        match &self.found {
            Found::Entry(directory, name) => on_behalf::open(directory, name, flags, mode),
            Found::File(file) => on_behalf::reopen(file, flags, mode),
        }
    }

    /// Whether it is at `path` now.
    pub fn has_name(&self) -> bool {
        self.path.is_absolute() && !self.has_unknown_name && self.stat.is_some_and(|stat| stat.links() > 0)
    }

    /// Whether it is a pipe, a socket or a file in memory. Whoever has one open may open it again.
    pub fn is_in_no_directory(&self) -> bool {
        let is_in_memory = self.path.as_os_str().as_bytes().starts_with(b"/memfd:") && !self.has_name();
        matches!(self.found, Found::File(_)) && (self.path.is_relative() || is_in_memory)
    }

    pub fn is_kernel_file(&self) -> bool {
        self.path.starts_with("/proc") || (self.path.starts_with("/dev") && !self.path.starts_with("/dev/shm"))
    }
}

pub fn for_guard(caller: &Caller, target: &Target) -> io::Result<Resolved> {
    let resolved = match resolve_without_links(caller, target)? {
        Some(resolved) => resolved,
        None => resolve_by_walking(caller, target)?,
    };

    let wants_directory = target.path.as_os_str().as_bytes().ends_with(b"/");
    if wants_directory && resolved.stat.is_some_and(|stat| stat.kind() != Kind::Directory) {
        return Err(Errno::NOTDIR.into());
    }
    caller.confirm()?;
    Ok(Resolved { wants_directory, ..resolved })
}

/// `None` if the path holds a link, or anything else that needs a walk.
fn resolve_without_links(caller: &Caller, target: &Target) -> io::Result<Option<Resolved>> {
    let Some((path, 1..)) = join_to_its_directory(caller, target) else { return Ok(None) };
    let is_to_be_followed = |stat: Stat| stat.kind() == Kind::Link && target.follow == Follow::Yes;
    match Resolved::beneath(&caller.root()?.handle, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(error),
        resolved => Ok(resolved.ok().filter(|resolved| !resolved.stat.is_some_and(is_to_be_followed))),
    }
}

fn resolve_by_walking(caller: &Caller, target: &Target) -> io::Result<Resolved> {
    let mut links = Vec::new();
    match walk(caller, target, Some(&mut links))? {
        Found::Entry(directory, name) => match location_of(caller, directory.try_clone()?)? {
            Location::Path(path) => {
                Ok(Resolved { links, ..Resolved::of_entry(directory, name.clone(), path.join(name))? })
            }
            Location::Nowhere | Location::Unknown => Err(Errno::NOENT.into()),
        },
        Found::File(file) => {
            let stat = Some(fs::stat_open(&file)?);
            let location = location_of(caller, file.try_clone()?)?;
            let has_unknown_name = matches!(location, Location::Unknown);
            let path = match location {
                Location::Path(path) => path,
                Location::Nowhere | Location::Unknown => without_deleted(&caller.shown_path_of(&file)?),
            };
            Ok(Resolved { found: Found::File(file), path, stat, has_unknown_name, wants_directory: false, links })
        }
    }
}

fn without_deleted(shown: &Path) -> PathBuf {
    let bytes = shown.as_os_str().as_bytes();
    OsStr::from_bytes(bytes.strip_suffix(DELETED).unwrap_or(bytes)).into()
}

/// Joins the target to its directory's path, and counts the names that were added. `None` if one is `..`.
fn join_to_its_directory(caller: &Caller, target: &Target) -> Option<(PathBuf, usize)> {
    let mut path = if target.path.is_absolute() { "/".into() } else { caller.shown_path(target.directory).ok()? };
    let ends_with_dot = target.path.as_os_str().as_bytes().ends_with(b"/.");
    if !path.is_absolute() || seems_deleted(&path) || ends_with_dot {
        return None;
    }

    let mut names = 0;
    for component in target.path.components() {
        match component {
            Component::ParentDir => return None,
            Component::Normal(name) => {
                path.push(name);
                names += 1;
            }
            _ => {}
        }
    }
    Some((path, names))
}

/// The target's path, if joining it to its directory's is all that there is to do.
fn locate_without_links(caller: &Caller, target: &Target) -> Option<PathBuf> {
    let (path, names) = join_to_its_directory(caller, target)?;

    // What `/proc` shows has no links, so only the names that were added can be one.
    let followed = if target.follow == Follow::Yes { names } else { names.max(1) - 1 };
    if followed == 0 && target.path.is_relative() {
        return Some(path);
    }

    let root = caller.root().ok().filter(|root| !root.is_chroot)?;
    match inspect::open_handle_without_links(&root.handle, &path, target.follow) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => None,
        _ => Some(path),
    }
}

/// A guard gives `followed`, to learn of the links on the way. Its walk also follows no link like `/proc/PID/root` of a
/// process outside the sandbox, since the broker can follow some that the caller could not.
fn walk(caller: &Caller, target: &Target, mut followed: Option<&mut Vec<FollowedLink>>) -> io::Result<Found> {
    let root = || caller.root().map(|root| &root.handle);
    let mut current = if target.path.is_absolute() { root()?.try_clone()? } else { caller.open(target.directory)? };
    let mut pending = names_last_first(&target.path);
    let mut links = 0;

    while let Some(name) = pending.pop() {
        if name == "." || (name == ".." && fs::stat_open(&current)?.is_same_file(&fs::stat_open(root()?)?)) {
            continue;
        }
        if name == ".." {
            current = inspect::open_handle(&current, name.as_ref(), Follow::No)?;
            continue;
        }
        if pending.is_empty() && target.follow == Follow::No {
            return Ok(Found::Entry(current, name));
        }

        if fs::stat(&current, &name)?.is_none_or(|stat| stat.kind() != Kind::Link) {
            if pending.is_empty() {
                return Ok(Found::Entry(current, name));
            }
            current = inspect::open_handle(&current, name.as_ref(), Follow::No)?;
            continue;
        }

        links += 1;
        if links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        let is_in_proc = inspect::is_in_proc(&current)?;
        let destination = if is_in_proc && (name == "self" || name == "thread-self") {
            if let Some(descriptor) = take_descriptor(&mut pending, target.follow) {
                current = caller.open(descriptor).map_err(closed_as_missing)?;
                continue;
            }
            own_proc_directory(caller, &current, &name)?
        } else if is_in_proc && fs::stat_open(&current)?.inode() != PROC_TOP_INODE {
            let is_callers =
                |path: PathBuf| caller.process_described_at(&path).is_some_and(|pid| caller.may_inspect(pid));
            if followed.is_some() && !caller.shown_path_of(&current).is_ok_and(is_callers) {
                return Err(Errno::PERM.into());
            }
            current = inspect::open_handle(&current, name.as_ref(), Follow::Yes)?;
            continue;
        } else {
            if let Some((followed, directory)) = followed.as_mut().zip(caller.shown_path_of(&current).ok()) {
                followed.push(FollowedLink { path: directory.join(&name), leads_to_directory: !pending.is_empty() });
            }
            fs::read_link(&current, &name)?
        };

        if destination.is_absolute() {
            current = root()?.try_clone()?;
        }
        pending.extend(names_last_first(&destination));
    }
    Ok(Found::File(current))
}

/// Unlike `Path::components`, this keeps a `.`, which makes the name before it one that is followed.
fn names_last_first(path: &Path) -> Vec<OsString> {
    let names = path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
    names.filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).to_owned()).collect()
}

/// Takes `fd/N` off the names that follow `/proc/self`, if they start so and that link is to be followed.
fn take_descriptor(pending: &mut Vec<OsString>, follow: Follow) -> Option<i32> {
    let [rest @ .., number, directory] = &pending[..] else { return None };
    if directory != "fd" || (rest.is_empty() && follow == Follow::No) {
        return None;
    }
    let descriptor = number.to_str()?.parse().ok().filter(|number| *number >= 0)?;
    pending.truncate(rest.len());
    Some(descriptor)
}

fn closed_as_missing(error: io::Error) -> io::Error {
    if Errno::from_io_error(&error) == Some(Errno::BADF) { Errno::NOENT.into() } else { error }
}

/// Where `self` or `thread-self` in this `/proc` leads for the caller. A sandbox's `/proc` has numbers of its own.
fn own_proc_directory(caller: &Caller, proc: &OwnedFd, link: &OsStr) -> io::Result<PathBuf> {
    let ids = process::ids_of(caller.thread_id()).ok_or(Errno::SRCH)?;
    let is_ours = fs::stat_open(proc)?.is_same_file(&fs::stat_open(caller.proc())?);
    let process = if is_ours { ids.process } else { ids.inner_process };
    let thread = if is_ours { caller.thread_id() } else { ids.inner_thread };
    Ok(if link == "self" { process.to_string() } else { format!("{process}/task/{thread}") }.into())
}

fn location_of(caller: &Caller, file: OwnedFd) -> io::Result<Location> {
    let stat = fs::stat_open(&file)?;
    let path = match caller.shown_path_of(&file) {
        Err(error) if is_too_long(&error) && stat.kind() == Kind::Directory => {
            return path_of_deep_directory(caller, file).map(Location::Path);
        }
        shown => shown?,
    };
    if !path.is_absolute() {
        return Ok(Location::Nowhere);
    }

    // A file may really have a name that ends so.
    if seems_deleted(&path) {
        let named = inspect::open_handle_without_links(&caller.root()?.handle, &path, Follow::No);
        if !named.and_then(fs::stat_open).is_ok_and(|named| named.is_same_file(&stat)) {
            return Ok(if stat.links() == 0 { Location::Nowhere } else { Location::Unknown });
        }
    }
    Ok(Location::Path(path))
}

/// `/proc` shows no path over 4096 bytes. This climbs to a directory that it does show, and finds each name on the way.
fn path_of_deep_directory(caller: &Caller, mut directory: OwnedFd) -> io::Result<PathBuf> {
    let mut names = Vec::new();
    loop {
        let own = fs::stat_open(&directory)?;
        let parent = fs::open_directory(inspect::open_handle(&directory, "..".as_ref(), Follow::No)?, "".as_ref())?;
        let is_own = |name: &OsString| matches!(fs::stat(&parent, name), Ok(Some(stat)) if stat.is_same_file(&own));
        let subdirectories = fs::list(&parent)?.into_iter().filter(|(_, kind)| *kind == Kind::Directory);
        names.push(subdirectories.map(|(name, _)| name).find(is_own).ok_or(Errno::NOENT)?);

        match caller.shown_path_of(&parent) {
            Err(error) if is_too_long(&error) => directory = parent,
            shown => return Ok(shown?.join(names.iter().rev().collect::<PathBuf>())),
        }
    }
}

fn seems_deleted(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(DELETED)
}

fn is_too_long(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::NAMETOOLONG)
}
