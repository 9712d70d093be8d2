//! Turns an error of the operating system into one of toolcrib's.

use std::io;

use toolcrib_core::Error;
use toolcrib_core::report::FileCause;
use toolcrib_sys::Errno;

/// The system's failure on `path`, as a cause. An [`Error`] that was wrapped in an [`io::Error`] comes out as it was.
pub fn failure(path: &str, error: impl Into<io::Error>) -> Error {
    let error = match error.into().downcast::<Error>() {
        Ok(explained) => return explained,
        Err(error) => error,
    };

    let path = path.to_owned();
    let cause = match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => FileCause::Missing { path },
        // Paths are resolved before they are opened, so a link or a file on the way has only just appeared.
        Some(Errno::LOOP | Errno::NOTDIR) => FileCause::ChangedWhileOpening { path },
        Some(Errno::NAMETOOLONG) => FileCause::NameTooLong { path },
        Some(Errno::NOSPC | Errno::DQUOT) => FileCause::DiskFull { path },
        Some(Errno::ROFS) => FileCause::ReadOnlyFileSystem { path },
        Some(Errno::ACCESS | Errno::PERM) => FileCause::PermissionDenied { path, reason: error.to_string() },
        _ => FileCause::Io { path, reason: error.to_string() },
    };
    cause.into()
}
