//! Writable layers over the user's package caches.
//!
//! Sandboxed code reads the user's cache, and what it adds goes to a layer in the state directory. So an install is
//! fast, and can't plant anything that the user's own builds would run. A layer lasts from one session to the next.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use toolcrib_sys::fs::remove_tree;
use toolcrib_sys::sandbox;

const MAX_SLOTS: usize = 64;

/// A directory of layers. A layer can be mounted only once, so servers that run together on one root each take a slot.
pub struct Slot {
    directory: PathBuf,
    _lock: File,
}

impl Slot {
    /// The first slot in `layers` that no other keeper holds.
    pub fn take(layers: &Path) -> Option<Self> {
        (0..MAX_SLOTS).find_map(|number| {
            let directory = layers.join(number.to_string());
            let lock = fs::create_dir_all(&directory).and_then(|()| File::open(&directory)).ok()?;
            lock.try_lock().ok().map(|()| Self { directory, _lock: lock })
        })
    }

    /// Shows `cache` at `at`, with its layer on top.
    pub fn mount_over(&self, cache: &Path, at: &Path) -> io::Result<()> {
        let layer = self.directory.join(&blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex()[..16]);
        let upper = layer.join("upper");
        let work = layer.join("work");

        remove_tree(&work);
        for directory in [&upper, &work, at] {
            fs::create_dir_all(directory)?;
        }
        drop_stale(&upper, cache);
        sandbox::overlay(cache, &upper, &work, at)?;
        open_directories(&work);
        Ok(())
    }

    /// Lets the user delete the layers with `rm -r`. Go, for one, makes its directories read-only.
    pub fn make_removable(&self) {
        open_directories(&self.directory);
    }
}

/// Gives the owner all rights to each directory beneath `top`. The kernel makes those in `work` with none.
fn open_directories(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let Some(mode) = is_directory.then(|| entry.metadata().ok()).flatten().map(|about| about.mode()) else {
                continue;
            };
            if mode & 0o700 != 0o700 {
                let _ = fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode | 0o700));
            }
            pending.push(entry.path());
        }
    }
}

/// Lets the user's cache show through again where an earlier session deleted a file, or changed one that the user has
/// changed since.
fn drop_stale(upper: &Path, lower: &Path) {
    for entry in fs::read_dir(upper).into_iter().flatten().flatten() {
        let in_cache = lower.join(entry.file_name());
        let (Ok(ours), Ok(theirs)) = (entry.metadata(), in_cache.symlink_metadata()) else { continue };

        // An overlay records a deletion as a character device.
        let is_deletion = ours.file_type().is_char_device();
        if ours.is_dir() && theirs.is_dir() {
            let _ = sandbox::clear_opaque_mark(&entry.path());
            drop_stale(&entry.path(), &in_cache);
        } else if is_deletion || (theirs.ctime(), theirs.ctime_nsec()) >= (ours.ctime(), ours.ctime_nsec()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
