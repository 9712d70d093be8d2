//! Turns what other programs do to the files into changes of the history.
//!
//! There are two ways to learn what a program did:
//!
//! - A [`capture`] saves each file just before a confined command writes it. The broker in the command's supervisor
//!   stops the system call, and asks a [`Recorder`]. So it copies only what is about to go, and knows who wrote.
//! - A [`sweep`] compares the workspace with a saved snapshot. It serves wherever there is no broker. It must copy the
//!   workspace first, and cannot tell a command's writes from a person's at the same time.
//!
//! Both end with a list of steps. [`git_values`] then replaces the steps on git's own files with what they mean.

pub(crate) mod capture;
mod git_values;
pub(crate) mod marker;
pub(crate) mod parallel;
pub(crate) mod sweep;

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::SystemTime;

use toolcrib_core::report::Unsaved;
use toolcrib_sys::fs as sys;

pub use capture::{CapturePlan, Intent, Processes, Recorder, SplitRecorder, Started};

use crate::change::Context;
use crate::history::{Author, Draft, Header, Step};

/// A whole script can be one command line, and the history needs only enough to recognise it.
pub const MAX_COMMAND_CHARS: usize = 2000;
/// What the history gives as the tool of a wrapped program's changes.
pub const WRAP: &str = "wrap";

/// One command may need this many times `max_undo_bytes` saved, measured before compression and without holes.
const SAVING_LIMIT_FACTOR: u64 = 4;

/// How a command's writes are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Broker,
    /// A confined command can also write to the paths that the operator grants, so those are swept too.
    Sweep {
        confined: bool,
    },
}

/// The command that a recording is of.
#[derive(Clone, Debug)]
pub struct Subject {
    /// The command line, as `toolcrib changes` shows it.
    pub command: Option<String>,
    pub method: Method,
    pub in_background: bool,
}

fn saving_limit(context: &Context) -> u64 {
    context.config.max_undo_bytes.bytes().saturating_mul(SAVING_LIMIT_FACTOR)
}

/// Says why saving `shown` in the `state` directory failed.
fn why_unsaved(state: &Path, shown: &str, error: &io::Error) -> Unsaved {
    if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
        Unsaved::DiskFull { state: state.display().to_string() }
    } else {
        Unsaved::Failed { reason: format!("{shown}: {error}") }
    }
}

/// Whether a file was there before `moment`, which must come from the file system's own clock.
///
/// Where the file system keeps no birth times, the last write stands in. A tie counts as older, since undo moves an old
/// file back but deletes a new one.
fn existed_before(parent: impl AsFd, name: &OsStr, moment: SystemTime) -> bool {
    let last_write = || {
        let modified = sys::stat(&parent, name).ok()??.modified();
        Some(SystemTime::UNIX_EPOCH + std::time::Duration::new(modified.seconds.try_into().ok()?, modified.nanoseconds))
    };
    sys::birth_time(&parent, name).or_else(last_write).is_none_or(|birth| birth <= moment)
}

/// The header for a program's steps, or `None` if they come to no change. The bytes that they name are in the store.
fn header_for(
    context: &Context,
    draft: &Draft,
    author: Author,
    steps: Vec<Step>,
    blame: git_values::Blame,
) -> Option<Header> {
    let (steps, git) = git_values::split(context, draft.objects(), steps, blame);
    if steps.is_empty() && git.is_empty() {
        return None;
    }
    let ignored = context.ignored_hashes(&steps, draft);
    Some(Header { by_program: true, git, ignored, ..Header::new(author, steps) })
}
