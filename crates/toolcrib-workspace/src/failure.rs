//! Turns an error of the operating system into one of toolcrib's.

use std::io;

use toolcrib_core::{Error, ErrorCode};
use toolcrib_sys::Errno;

/// An operating system's failure on `path`, in the tools' vocabulary.
pub fn failure(path: &str, error: impl Into<io::Error>) -> Error {
    let error = match error.into().downcast::<Error>() {
        Ok(explained) => return explained,
        Err(error) => error,
    };
    match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => ErrorCode::NotFound.with(format!("{path} does not exist")),
        Some(Errno::LOOP | Errno::NOTDIR) => {
            ErrorCode::PathDenied.with(format!("{path} changed while it was being opened; try again"))
        }
        Some(Errno::NAMETOOLONG) => ErrorCode::BadPath.with(format!("{path}: the name is too long; use a shorter one")),
        Some(Errno::NOSPC | Errno::DQUOT) => {
            ErrorCode::IoError.with(format!("{path}: the disk is full; free some space"))
        }
        Some(Errno::ROFS) => ErrorCode::IoError
            .with(format!("{path}: the file system is read-only; the operator must mount it writable")),
        Some(Errno::ACCESS | Errno::PERM) => ErrorCode::IoError
            .with(format!("{path}: {error}; its owner has to change its permissions, or its directory's")),
        _ => ErrorCode::IoError.with(format!("{path}: {error}")),
    }
}
