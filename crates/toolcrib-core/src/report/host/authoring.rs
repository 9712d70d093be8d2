//! Why authored tools could not be read, published or run.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;
use crate::text::human_size;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AuthoringCause {
    WorkingCopyTooLarge {
        directory: String,
        quota: Quota,
    },
    /// The directory in which the tools keep their data is over its quota.
    HomeFull {
        directory: String,
        quota: Quota,
    },
    NoSuchVersion {
        number: u64,
        newest: Option<u64>,
    },
    /// A later release of toolcrib wrote the stored file.
    NewerFormat {
        path: String,
        format: u64,
        supported: u64,
    },
    Damaged {
        path: String,
        reason: String,
    },
}

/// The limit that a directory is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quota {
    Bytes(u64),
    Files(usize),
}

impl AuthoringCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::WorkingCopyTooLarge { .. } | Self::HomeFull { .. } => ErrorCode::TooLarge,
            Self::NoSuchVersion { .. } => ErrorCode::NotFound,
            Self::NewerFormat { .. } => ErrorCode::Unavailable,
            Self::Damaged { .. } => ErrorCode::IoError,
        }
    }
}

impl fmt::Display for AuthoringCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WorkingCopyTooLarge { directory, quota } => write!(
                f,
                "{directory} holds over {quota}. Keep only the tools' source there; their data belongs in their home \
                 directory"
            ),
            Self::HomeFull { directory, quota } => write!(
                f,
                "the tools' home directory holds over {quota}, so nothing ran. The operator can move files out of \
                 {directory}"
            ),
            Self::NoSuchVersion { number, newest } => {
                write!(f, "there is no version {number} of the authored tools: ")?;
                match newest {
                    Some(newest) => write!(f, "the newest is {newest}"),
                    None => f.write_str("nothing has been published for this root"),
                }
            }
            Self::NewerFormat { path, format, supported } => write!(
                f,
                "{path} has format {format}, and this release of toolcrib reads up to {supported}. It was left \
                 untouched; the operator must upgrade toolcrib"
            ),
            Self::Damaged { path, reason } => {
                write!(f, "{path} is damaged ({reason}). The operator can restore it or move it away")
            }
        }
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => f.write_str(&human_size(*bytes)),
            Self::Files(count) => write!(f, "{count} files"),
        }
    }
}
