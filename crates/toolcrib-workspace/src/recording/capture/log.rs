//! One part of a capture, on disk.
//!
//! ```text
//! captures/RUN/TIME-PID/log        the version line, then one `Event` in JSON on each line
//!                       0, 1, …    the saved files
//!                       refusal    why a write was refused, if one was
//!                       change     the number of its change, written just before that is added
//!                       socket     where the recorder takes requests to cut the part
//! ```
//!
//! The recorder keeps `log` locked, so a part whose log is not locked is complete. A file is saved before its event is
//! written, and the event before the system call goes on. So whenever the recorder dies, the log names all that is gone.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use toolcrib_core::report::Unsaved;
use toolcrib_sys::fs as sys;

use super::CapturePlan;
use crate::change::AreaKind;
use crate::history::{Author, lock};
use crate::store::format::version_line;
use crate::store::{AnyPath, State};

/// The file `refusal` has this size from the start, since a full disk is one of the things that it must report.
const REFUSAL_BYTES: usize = 4000;

/// Each path is the one that the file has at the time of the event.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Event {
    /// The server that folds the log may have other settings, so it says what was covered, the main root first.
    Began {
        author: Author,
        areas: Vec<(AnyPath, AreaKind)>,
    },
    /// The command is about to change a path. It comes again when more is saved, and after the path has settled.
    Touched {
        path: AnyPath,
        before: State,
        /// The name of the saved file.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        saved: Option<u32>,
        effect: Effect,
    },
    /// Someone else has saved the file since the command wrote it, and the command is about to change it again.
    Resaved {
        path: AnyPath,
        found: State,
        saved: u32,
    },
    /// A file with several names is about to be written in place, which changes it under all of them.
    SharedWrite {
        device: u64,
        inode: u64,
        before: State,
        saved: u32,
    },
    /// A rename has been let through. One of the next two events says how it went.
    Renaming(Rename),
    Renamed {
        from: AnyPath,
    },
    NotRenamed {
        from: AnyPath,
    },
    /// The command has done with a path for now, and left this there. For a file of git's, `saved` has the bytes.
    Settled {
        path: AnyPath,
        left: Fingerprint,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        saved: Option<u32>,
    },
    /// The file is still being written, so the next part has taken it over.
    Carried {
        path: AnyPath,
    },
    RebuildableRemoved {
        path: AnyPath,
    },
}

impl Event {
    pub fn paths_mut(&mut self) -> Vec<&mut AnyPath> {
        match self {
            Self::Began { .. } | Self::SharedWrite { .. } => Vec::new(),
            Self::Renaming(Rename { from, to, .. }) => vec![from, to],
            Self::Renamed { from } | Self::NotRenamed { from } => vec![from],
            Self::Touched { path, .. }
            | Self::Resaved { path, .. }
            | Self::Settled { path, .. }
            | Self::Carried { path }
            | Self::RebuildableRemoved { path } => vec![path],
        }
    }
}

/// How much of a path a call can change. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Effect {
    /// Only its name, so its bytes need no saving.
    Name,
    Mode,
    Content,
    /// The command moves something to it, in a rename that is recorded as a removal and a creation.
    Arrival,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rename {
    pub from: AnyPath,
    pub to: AnyPath,
    pub exchange: bool,
    /// Of what is being moved. The rename has happened once `from` has another, or none.
    pub inode: u64,
}

/// Enough about what is at a path to notice that someone has changed it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fingerprint {
    Absent,
    Hash(String),
    /// Reading a large file would keep the command waiting.
    Large {
        inode: u64,
        size: u64,
    },
    /// A directory, a link or a special file.
    Other,
}

/// The part that a recorder is writing.
pub(super) struct Part {
    pub path: PathBuf,
    pub directory: OwnedFd,
    /// By the file system's clock.
    pub started: SystemTime,
    log: File,
    log_bytes: u64,
    refusal: Option<File>,
    next_name: u32,
    has_news: bool,
}

impl Part {
    pub fn create(plan: &CapturePlan) -> io::Result<Self> {
        let capture = &plan.directory.0;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("{now:020}-{}", std::process::id());

        // It gets its name once its log is locked, or a server would take it for complete.
        let draft = capture.join(format!(".{name}"));
        let path = capture.join(name);
        let create = || {
            fs::create_dir_all(&draft)?;
            let directory = sys::open_directory_by_path(&draft)?;
            let mut refusal = sys::create_file(&directory, "refusal".as_ref(), 0o600)?;
            refusal.write_all(&[b' '; REFUSAL_BYTES])?;

            let log = sys::create_file(&directory, "log".as_ref(), 0o600)?;
            log.lock()?;
            let started = log.metadata()?.modified()?;
            let mut part = Self {
                path,
                directory,
                started,
                log,
                log_bytes: 0,
                refusal: Some(refusal),
                next_name: 0,
                has_news: false,
            };
            part.append(version_line().as_bytes())?;
            part.write(&Event::Began { author: plan.author.clone(), areas: plan.areas.clone() })?;
            fs::rename(&draft, &part.path)?;
            Ok(part)
        };
        create().inspect_err(|_| sys::remove_tree(&draft))
    }

    pub fn write(&mut self, event: &Event) -> io::Result<()> {
        self.has_news |=
            matches!(event, Event::RebuildableRemoved { .. } | Event::SharedWrite { .. } | Event::Carried { .. });
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        self.append(&line)
    }

    /// After a failure the next line goes over what was written of this one.
    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.log.write_all_at(line, self.log_bytes)?;
        self.log_bytes += line.len() as u64;
        Ok(())
    }

    /// Whether it has something to report besides its touched paths.
    pub fn has_news(&self) -> bool {
        self.has_news || self.refusal.is_none()
    }

    /// A name for a saved file.
    pub fn new_name(&mut self) -> u32 {
        self.next_name += 1;
        self.next_name - 1
    }

    /// Only the first refusal is kept.
    pub fn note_refusal(&mut self, why: &Unsaved) {
        if let Some((file, json)) = self.refusal.take().zip(serde_json::to_vec(why).ok()) {
            let _ = file.write_all_at(&json, 0);
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // Closing is not enough while the command's first process holds a copy of the descriptor.
        let _ = self.log.unlock();
    }
}

/// The parts of a capture, oldest first.
pub(super) fn parts_in(capture: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(capture).into_iter().flatten().flatten();
    let named = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut parts: Vec<PathBuf> = named.map(|entry| entry.path()).collect();
    parts.sort();
    parts
}

pub(super) fn is_being_written(part: &Path) -> bool {
    lock::is_locked(&part.join("log"))
}

/// The events of a log. A line that was cut short belongs to a call that was never let through, and is left out.
pub(super) fn events(log: impl BufRead) -> impl Iterator<Item = io::Result<Event>> {
    log.split(b'\n').filter_map(|line| line.map(|line| serde_json::from_slice(&line).ok()).transpose())
}

/// The places besides the main root that a part's recorder covered.
pub(super) fn areas_of(part: &Path) -> Vec<PathBuf> {
    let first = File::open(part.join("log")).ok().and_then(|log| events(io::BufReader::new(log)).next());
    match first {
        Some(Ok(Event::Began { areas, .. })) => areas.into_iter().skip(1).map(|(top, _)| top.0).collect(),
        _ => Vec::new(),
    }
}

/// Notes which change a part is about to become. Then a server that is killed before it has removed the part does not
/// leave it to be recorded twice.
pub(super) fn note_change(part: &Path, number: u64) {
    let _ = fs::write(part.join("change"), number.to_string());
}

pub(super) fn noted_change(part: &Path) -> Option<u64> {
    fs::read_to_string(part.join("change")).ok()?.parse().ok()
}

pub(super) fn refusal_in(part: &Path) -> Option<Unsaved> {
    serde_json::from_slice(&fs::read(part.join("refusal")).ok()?).ok()
}
