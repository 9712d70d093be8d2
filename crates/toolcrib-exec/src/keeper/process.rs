//! The keeper's own end. It makes the namespaces, hands out sockets in them, and cleans up when its line closes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::net::{AddressFamily, SocketType};

use super::{Ready, Setup, cache_mount};
use crate::supervisor::{descriptors, namespaces};
use toolcrib_sys::fs::remove_tree;

/// Servers that run at once on one root each need layers of their own.
const MAX_SLOTS: usize = 64;

/// The keeper's `main`. Its stdin is the line to the server.
pub fn main() -> i32 {
    let Ok(line) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { return 2 };
    let mut text = String::new();
    let _ = BufReader::new(&line).read_line(&mut text);
    let Ok(setup) = serde_json::from_str::<Setup>(&text) else { return 2 };
    // Out of the server's group, a signal to that whole group leaves us to clean up.
    let _ = rustix::process::setsid();
    // So does one to all of its descendants, as when it is the far end of a remote workspace.
    // SAFETY: no handler is installed, and this process starts no other that would inherit the setting.
    #[allow(unsafe_code)]
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_IGN)
    };
    let failure = match setup.wants_namespaces {
        true => namespaces::create().err().map(|error| format!("it cannot make a user namespace ({error})")),
        false => Some("this sandbox cannot join a namespace".to_owned()),
    };
    let mut ready = Ready { failure, mounted: Vec::new() };
    let slot = ready.failure.is_none().then(|| free_slot(setup.layers.as_deref()?)).flatten();
    for (number, cache) in setup.caches.iter().enumerate() {
        let at = cache_mount(&setup.scratch, number);
        ready.mounted.push(slot.as_ref().is_some_and(|(slot, _)| lay_over(cache, slot, &at).is_ok()));
    }
    let _ = writeln!(&line, "{}", serde_json::json!(ready));
    let mut version = [0];
    while (&line).read_exact(&mut version).is_ok() {
        let family = if version == [6] { AddressFamily::INET6 } else { AddressFamily::INET };
        let _ = match rustix::net::socket(family, SocketType::STREAM, None).ok().filter(|_| ready.failure.is_none()) {
            Some(socket) => descriptors::send(&line, &[socket.as_fd()]),
            None => (&line).write_all(&[0]),
        };
    }
    let _supervisors_have_ended = File::open(&setup.scratch).and_then(|scratch| scratch.lock());
    #[cfg(target_os = "linux")]
    for number in 0..setup.caches.len() {
        let _ = rustix::mount::unmount(cache_mount(&setup.scratch, number), rustix::mount::UnmountFlags::DETACH);
    }
    remove_tree(&setup.scratch);
    0
}

/// The first directory of layers that no other keeper holds, and its lock.
fn free_slot(layers: &Path) -> Option<(std::path::PathBuf, File)> {
    (0..MAX_SLOTS).map(|number| layers.join(number.to_string())).find_map(|slot| {
        let lock = fs::create_dir_all(&slot).and_then(|()| File::open(&slot)).ok()?;
        lock.try_lock().ok().map(|()| (slot, lock))
    })
}

fn lay_over(cache: &Path, slot: &Path, at: &Path) -> io::Result<()> {
    let layer = slot.join(&blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex()[..16]);
    remove_tree(&layer.join("work"));
    [&layer.join("upper"), &layer.join("work"), at].into_iter().try_for_each(fs::create_dir_all)?;
    drop_stale(&layer.join("upper"), cache);
    namespaces::overlay(cache, &layer, at)
}

/// Lets the user's cache show through again where an earlier session deleted a file, or changed one that the user has
/// changed since.
fn drop_stale(upper: &Path, lower: &Path) {
    for entry in fs::read_dir(upper).into_iter().flatten().flatten() {
        let (Ok(ours), Ok(theirs)) = (entry.metadata(), lower.join(entry.file_name()).symlink_metadata()) else {
            continue;
        };
        if ours.is_dir() && theirs.is_dir() {
            // An overlay marks a directory that was deleted and made again.
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::removexattr(entry.path(), "user.overlay.opaque");
            drop_stale(&entry.path(), &lower.join(entry.file_name()));
        } else if ours.file_type().is_char_device()
            || (theirs.ctime(), theirs.ctime_nsec()) >= (ours.ctime(), ours.ctime_nsec())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
