//! The user that this process acts as.

use std::path::Path;

use rustix::fs::Access;

/// The effective user id.
pub fn id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The effective group id.
pub fn group_id() -> u32 {
    rustix::process::getegid().as_raw()
}

pub fn is_root() -> bool {
    id() == 0
}

/// Whether the user may write to the file or directory that `path` leads to.
pub fn can_write(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK).is_ok()
}
