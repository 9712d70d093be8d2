//! The steps of a change, as records store them, and the places in the workspace that they act on.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::files::Kind;
use toolcrib_sys::Errno;
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use crate::jail::{Jail, Root};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Makes or removes something, replaces one regular file with another, or sets a directory's mode.
    Set {
        path: AnyPath,
        before: State,
        after: State,
    },
    Rename {
        from: AnyPath,
        to: AnyPath,
        moved: State,
    },
}

impl Step {
    /// Each path that the step touches, with what is there before it and after it.
    pub fn effects(&self) -> Vec<(&Path, &State, &State)> {
        match self {
            Self::Set { path, before, after } => vec![(&path.0, before, after)],
            Self::Rename { from, to, moved } => vec![(&from.0, moved, &State::Absent), (&to.0, &State::Absent, moved)],
        }
    }

    pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Set { path, .. } => vec![&mut path.0],
            Self::Rename { from, to, .. } => vec![&mut from.0, &mut to.0],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum State {
    Absent,
    /// A moved file that was too big to hash has an empty `hash`.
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
    /// The mode is only a request, which the umask trims as for anything new.
    pub umasked: bool,
    pub owner: Option<(u32, u32)>,
}

impl Rights {
    pub fn new(mode: u32) -> Self {
        Self { mode, umasked: true, owner: None }
    }

    pub fn of(stat: &Stat) -> Self {
        Self { mode: stat.permissions(), umasked: false, owner: Some(stat.owner()) }
    }
}

impl State {
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Absent => None,
            Self::File { .. } => Some(Kind::File),
            Self::Directory { .. } => Some(Kind::Directory),
            Self::Link { .. } => Some(Kind::Link),
        }
    }

    /// This recorded state, to be put where `now` is. No change alters a file's owner, so nor does taking one back.
    pub fn in_place_of(&self, now: &Self) -> Self {
        let mut state = self.clone();
        if let (Self::File { rights, .. }, Self::File { rights: present, .. }) = (&mut state, now) {
            rights.owner = present.owner;
        }
        state
    }

    pub fn hash(&self) -> Option<&str> {
        if let Self::File { hash, .. } = self { Some(hash) } else { None }
    }

    /// As [`State::is`], and a directory's mode counts too.
    pub fn is_exactly(&self, recorded: &Self) -> bool {
        match (self, recorded) {
            (Self::Directory { rights }, Self::Directory { rights: wanted }) => {
                wanted.umasked || rights.mode == wanted.mode
            }
            _ => self.is(recorded),
        }
    }

    /// Whether this state, as observed, is the `recorded` one.
    pub fn is(&self, recorded: &Self) -> bool {
        match (self, recorded) {
            (
                Self::File { hash, size, rights },
                Self::File { hash: wanted, size: wanted_size, rights: wanted_rights },
            ) => {
                size == wanted_size
                    && (hash == wanted || wanted.is_empty())
                    && (wanted_rights.umasked || rights.mode == wanted_rights.mode)
            }
            (Self::Directory { .. }, Self::Directory { .. }) => true,
            _ => self == recorded,
        }
    }
}

/// What is at each path before and after a change.
pub type Net = std::collections::BTreeMap<PathBuf, (State, State)>;

/// Steps that have these effects, given in the order of their paths. Like steps are together, so they share a sync.
pub fn steps_of(effects: impl Iterator<Item = (PathBuf, (State, State))>) -> Vec<Step> {
    let mut phases: [Vec<Step>; 8] = Default::default();
    for (path, (before, after)) in effects {
        let mut add = |before: State, after: State| {
            let phase = match (before.kind(), after.kind()) {
                (None, None) => return,
                (Some(Kind::Link), None) => 0,
                (Some(Kind::File), None) => 1,
                (Some(_), None) => 2,
                (None, Some(Kind::Directory)) => 3,
                (None, Some(Kind::Link)) => 4,
                (None, Some(_)) => 5,
                (Some(Kind::File), _) => 6,
                (Some(_), _) => 7,
            };
            phases[phase].push(Step::Set { path: AnyPath(path.clone()), before, after });
        };
        if before.kind() == after.kind() && before.kind() != Some(Kind::Link) {
            add(before, after);
        } else {
            add(before, State::Absent);
            add(State::Absent, after);
        }
    }
    phases[2].reverse();
    phases.into_iter().flatten().collect()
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

/// A name in a directory that was reached from a root's handle without following a link.
pub struct Spot<'a> {
    pub directory: OwnedFd,
    pub name: &'a OsStr,
}

impl<'a> Spot<'a> {
    pub fn open(jail: &Jail, absolute: &'a Path) -> io::Result<Self> {
        let root = match jail.roots.iter().find(|root| absolute.starts_with(&root.path)) {
            Some(root) if root.writable => root.clone(),
            None if jail.allow_unsafe => Root::open(Path::new("/"), "/", true).map_err(io::Error::other)?,
            _ => return Err(io::Error::other("it is outside the roots that may be changed; see `extra_write_roots`")),
        };
        root.check_in_place().map_err(|moved| io::Error::other(moved.message()))?;
        let relative = absolute.strip_prefix(&root.path).map_err(io::Error::other)?;
        let directory = sys::open_directory(&root.directory, relative.parent().unwrap_or(relative))?;
        Ok(Self { directory, name: relative.file_name().unwrap_or(OsStr::new(".")) })
    }

    /// `None` where the directory that would hold the name does not exist.
    pub fn find(jail: &Jail, absolute: &'a Path) -> io::Result<Option<Self>> {
        match Self::open(jail, absolute) {
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    pub fn stat(&self) -> io::Result<Option<Stat>> {
        sys::stat(&self.directory, self.name)
    }

    pub fn kind(&self, name: &OsStr) -> io::Result<Option<Kind>> {
        Ok(sys::stat(&self.directory, name)?.as_ref().map(Stat::kind))
    }

    pub fn holds(&self, name: &OsStr, state: &State) -> io::Result<bool> {
        Ok(self.kind(name)? == state.kind() && self.observe(name, &mut io::sink())?.0.is(state))
    }

    /// What is at `name` in this directory. A file's bytes are copied to `copy` as they are hashed.
    pub fn observe(&self, name: &OsStr, copy: &mut dyn Write) -> io::Result<(State, Option<Stat>)> {
        let Some(stat) = sys::stat(&self.directory, name)? else { return Ok((State::Absent, None)) };
        let state = match stat.kind() {
            Kind::File => {
                let (file, stat) = sys::open_file(&self.directory, name)?;
                let (hash, size) = copy_and_hash(file, copy)?;
                return Ok((State::File { hash, size, rights: Rights::of(&stat) }, Some(stat)));
            }
            Kind::Directory => State::Directory { rights: Rights::of(&stat) },
            Kind::Link => State::Link { target: AnyPath(sys::read_link(&self.directory, name)?) },
            _ => {
                return Err(io::Error::other(
                    "it is a FIFO, a socket or a device, which no undo could bring back, so nothing was changed. \
                     Remove it with a command such as rm, or ask the user to, and try again",
                ));
            }
        };
        Ok((state, Some(stat)))
    }
}

/// What is at an absolute path now.
pub fn observe(jail: &Jail, absolute: &Path) -> io::Result<State> {
    Spot::find(jail, absolute)?.map_or(Ok(State::Absent), |spot| Ok(spot.observe(spot.name, &mut io::sink())?.0))
}

pub fn copy_and_hash(mut source: impl Read, copy: &mut dyn Write) -> io::Result<(String, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut buffer = [0; 32 << 10];
    loop {
        let count = source.read(&mut buffer)?;
        if count == 0 {
            return Ok((hasher.finalize().to_hex().to_string(), hasher.count()));
        }
        hasher.update(&buffer[..count]);
        copy.write_all(&buffer[..count])?;
    }
}

pub fn link_to(target: &[u8]) -> State {
    State::Link { target: AnyPath(OsStr::from_bytes(target).into()) }
}
