//! Bounds what authored tools keep in their lasting home directory.

use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::report::{AuthoringCause, Quota};

const MAX_BYTES: u64 = 1 << 30;
/// Also bounds the time that the check takes.
const MAX_ENTRIES: usize = 100_000;

/// Fails if `home` is too full for more code to run in it. Links are not followed, and nothing is removed.
pub(super) fn check_room(home: &Path) -> Result<()> {
    let mut pending = vec![home.to_owned()];
    let mut entries = 0;
    let mut bytes = 0_u64;
    while let Some(directory) = pending.pop() {
        // A running tool may remove what has just been listed.
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => pending.push(entry.path()),
                Ok(found) => bytes = bytes.saturating_add(found.len()),
                Err(_) => {}
            }
            entries += 1;

            if bytes > MAX_BYTES || entries > MAX_ENTRIES {
                let quota = if bytes > MAX_BYTES { Quota::Bytes(MAX_BYTES) } else { Quota::Files(MAX_ENTRIES) };
                return Err(AuthoringCause::HomeFull { directory: home.display().to_string(), quota }.into());
            }
        }
    }
    Ok(())
}
