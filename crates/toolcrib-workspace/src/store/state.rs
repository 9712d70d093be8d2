//! What is at one path, as records and snapshots store it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::files::Kind;
use toolcrib_sys::fs::Stat;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum State {
    Absent,
    /// `hash` is empty for a file whose bytes were not read, since it was only moved or given another mode.
    File {
        hash: String,
        size: u64,
        rights: Rights,
    },
    Directory {
        rights: Rights,
    },
    Link {
        target: AnyPath,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub mode: u32,
    /// The mode is only a request, which the umask trims as it does for anything new.
    pub umasked: bool,
    /// The ids of the user and the group.
    pub owner: Option<(u32, u32)>,
}

impl Rights {
    /// For something that is yet to be made.
    pub fn requested(mode: u32) -> Self {
        Self { mode, umasked: true, owner: None }
    }

    pub fn of(stat: &Stat) -> Self {
        Self { mode: stat.permissions(), umasked: false, owner: Some(stat.owner()) }
    }
}

impl State {
    pub fn file(hash: String, stat: &Stat) -> Self {
        Self::File { hash, size: stat.size(), rights: Rights::of(stat) }
    }

    pub fn unread_file(stat: &Stat) -> Self {
        Self::file(String::new(), stat)
    }

    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Absent => None,
            Self::File { .. } => Some(Kind::File),
            Self::Directory { .. } => Some(Kind::Directory),
            Self::Link { .. } => Some(Kind::Link),
        }
    }

    pub fn is_absent(&self) -> bool {
        *self == Self::Absent
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    /// The hash of a file whose bytes were read.
    pub fn hash(&self) -> Option<&str> {
        match self {
            Self::File { hash, .. } if !hash.is_empty() => Some(hash),
            _ => None,
        }
    }

    pub fn is_unread_file(&self) -> bool {
        matches!(self, Self::File { hash, .. } if hash.is_empty())
    }

    pub fn rights(&self) -> Option<Rights> {
        match self {
            Self::File { rights, .. } | Self::Directory { rights } => Some(*rights),
            _ => None,
        }
    }

    #[must_use]
    pub fn with_mode(&self, mode: u32) -> Self {
        let mut state = self.clone();
        if let Self::File { rights, .. } | Self::Directory { rights } = &mut state {
            rights.mode = mode;
        }
        state
    }

    /// This recorded state, to be put where `now` is. No change alters a file's owner, so nor does taking one back.
    #[must_use]
    pub fn in_place_of(&self, now: &Self) -> Self {
        let mut state = self.clone();
        if let (Self::File { rights, .. }, Self::File { rights: present, .. }) = (&mut state, now) {
            rights.owner = present.owner;
        }
        state
    }

    /// Whether this state, as it was observed, is the `recorded` one. Any directory matches any other.
    pub fn matches(&self, recorded: &Self) -> bool {
        match (self, recorded) {
            (Self::File { hash, size, .. }, Self::File { hash: wanted, size: wanted_size, .. }) => {
                size == wanted_size && (hash == wanted || wanted.is_empty()) && self.has_mode_of(recorded)
            }
            (Self::Directory { .. }, Self::Directory { .. }) => true,
            _ => self == recorded,
        }
    }

    /// As [`State::matches`], and a directory's mode counts too.
    pub fn matches_exactly(&self, recorded: &Self) -> bool {
        self.matches(recorded) && self.has_mode_of(recorded)
    }

    fn has_mode_of(&self, recorded: &Self) -> bool {
        self.rights().zip(recorded.rights()).is_none_or(|(own, wanted)| wanted.umasked || own.mode == wanted.mode)
    }
}

/// A path that is stored as text where it is UTF-8, and as a list of bytes where it is not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredPath", into = "StoredPath")]
pub struct AnyPath(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&Path> for AnyPath {
    fn from(path: &Path) -> Self {
        Self(path.to_owned())
    }
}

impl From<StoredPath> for AnyPath {
    fn from(stored: StoredPath) -> Self {
        match stored {
            StoredPath::Text(text) => Self(text.into()),
            StoredPath::Bytes(bytes) => Self(OsString::from_vec(bytes).into()),
        }
    }
}

impl From<AnyPath> for StoredPath {
    fn from(AnyPath(path): AnyPath) -> Self {
        path.into_os_string().into_string().map_or_else(|raw| Self::Bytes(raw.into_vec()), Self::Text)
    }
}
