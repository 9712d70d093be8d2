//! Renames a directory in a fork.
//!
//! A fork is an overlay, which answers `EXDEV` when a directory that was there from the start is renamed. `mv` then copies
//! it, but `git mv` and most programs give up. So the guard makes the new directory, and moves the entries one by one.
//! Each step is recorded, so undo also takes back a move that fails halfway.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use toolcrib_core::files::Kind;
use toolcrib_sys::fs;
use toolcrib_sys::sandbox::abi::RENAME_NOREPLACE;
use toolcrib_sys::sandbox::on_behalf;
use toolcrib_workspace::recording::Intent;

use super::Saver;

/// A name in an open directory, and the path that it has.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub parent: BorrowedFd<'a>,
    pub name: &'a OsStr,
    pub path: &'a Path,
}

/// Whether a rename failed only because an overlay would not make it, and not because it leads to another mount.
pub fn is_refused_by_overlay(error: &io::Error, from: Entry, to: Entry) -> bool {
    let crosses = |error: &io::Error| error.kind() == io::ErrorKind::CrossesDevices;
    // `.` can never be renamed, but the kernel compares the mounts before it says so.
    let itself = OsStr::new(".");
    crosses(error) && on_behalf::rename((from.parent, itself), (to.parent, itself), 0).is_err_and(|why| !crosses(&why))
}

/// Moves a directory to a name that is free.
pub fn move_by_entries(from: Entry, to: Entry, saver: &mut Saver) -> io::Result<()> {
    let old = fs::open_directory(from.parent, from.name.as_ref())?;
    saver.before(Intent::Create(to.path))?;
    fs::create_directory(to.parent, to.name, 0o700)?;
    let new = fs::open_directory(to.parent, to.name.as_ref())?;

    for (name, kind) in fs::list(&old)? {
        let inner_from = Entry { parent: old.as_fd(), name: &name, path: &from.path.join(&name) };
        let inner_to = Entry { parent: new.as_fd(), name: &name, path: &to.path.join(&name) };
        if kind == Kind::Directory {
            move_by_entries(inner_from, inner_to, saver)?;
        } else {
            saver.before(Intent::Rename { from: inner_from.path, to: inner_to.path, exchange: false })?;
            on_behalf::rename((old.as_fd(), &name), (new.as_fd(), &name), RENAME_NOREPLACE)?;
        }
    }

    saver.before(Intent::ChangeMode(to.path))?;
    fs::set_permissions(&new, fs::stat_open(&old)?.permissions())?;
    saver.before(Intent::Remove(from.path))?;
    fs::remove_directory(from.parent, from.name)
}
