//! Tells the recorder what a call is about to do, so that it can save what would be lost.
//!
//! The recorder, in `toolcrib-workspace`, knows files and nothing of processes. This module gives it absolute paths, and
//! answers its two questions about the command's processes.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use toolcrib_sys::Errno;
use toolcrib_sys::process::{self, Activity};
use toolcrib_sys::sandbox::AttributeChange;
use toolcrib_sys::sandbox::abi::{O_APPEND, O_CREAT, O_EXCL, O_TMPFILE, O_TRUNC, RENAME_EXCHANGE};
use toolcrib_workspace::recording::{Intent, Processes, Recorder};

use super::caller::Caller;
use super::calls::{self, Operation, Target};
use super::queue::Queue;
use super::resolve::{self, Location};

/// What the broker needs of a [`Recorder`]. The broker's tests put one in its place that lists what it is told.
pub trait Record: Send {
    fn before(&mut self, thread_id: u32, intent: Intent, processes: &Descendants) -> io::Result<()>;

    /// Hears of an `exec`, if those are stopped. `arguments` is the address of their list.
    fn before_exec(&mut self, _caller: &Caller, _arguments: u64, _processes: &Descendants) -> io::Result<()> {
        Ok(())
    }

    /// `serve` must be called when one of these is readable.
    fn requests(&self) -> Vec<BorrowedFd<'_>>;

    /// It must also be called after this long.
    fn next_look(&self) -> Option<Duration>;

    fn serve(&mut self, processes: &Descendants);
}

impl Record for Recorder {
    fn before(&mut self, thread_id: u32, intent: Intent, processes: &Descendants) -> io::Result<()> {
        Recorder::before(self, thread_id, intent, processes)
    }

    fn requests(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.as_fd()]
    }

    fn next_look(&self) -> Option<Duration> {
        Recorder::next_look(self)
    }

    fn serve(&mut self, processes: &Descendants) {
        Recorder::serve(self, processes);
    }
}

/// The command's processes, which are all the supervisor's descendants.
pub struct Descendants<'a>(pub &'a Queue);

impl Processes for Descendants<'_> {
    fn has_returned(&self, thread_id: u32) -> bool {
        match process::activity_of(thread_id) {
            Activity::Gone | Activity::Elsewhere => true,
            Activity::In(call) if !calls::is_a_write(call) => true,
            // It may be in its next write already, waiting for the broker, which waits for this answer.
            Activity::In(_) | Activity::Unknown => self.0.holds_call_of(thread_id),
        }
    }

    fn files_open_for_writing(&self) -> Option<HashSet<(u64, u64)>> {
        process::files_written_by_descendants()
    }
}

/// Saves for a call that then goes on, because no guard makes it. If this fails, so must the call.
pub fn save(recorder: &mut dyn Record, caller: &Caller, operation: &Operation, queue: &Queue) -> io::Result<()> {
    let locate = |target: &Target| resolve::locate(caller, target);
    let mut before = |intent: Intent| {
        caller.confirm()?;
        recorder.before(caller.thread_id(), intent, &Descendants(queue))
    };

    let mut write = |file: &Target, only_appends: bool| match locate(file)? {
        Location::Path(path) => before(Intent::Write { path: &path, only_appends }),
        Location::Nowhere => Ok(()),
        // Its other name may be in the workspace, or be the very link by which it was saved.
        Location::Unknown => Err(Errno::ACCESS.into()),
    };

    // A target that has no path is a pipe, a deleted file or the like, and holds nothing to bring back.
    match operation {
        // This makes a file that has no name until it is linked.
        Operation::Open { flags, .. } if flags & O_TMPFILE == O_TMPFILE => Ok(()),
        Operation::Open { file, flags, .. } if flags & (O_CREAT | O_EXCL) != O_CREAT | O_EXCL => {
            write(file, flags & (O_APPEND | O_TRUNC) == O_APPEND)
        }
        Operation::Truncate { file, .. } => write(file, false),
        Operation::Open { file: entry, .. } | Operation::Create(entry, _) => {
            locate(entry)?.path().map_or(Ok(()), |path| before(Intent::Create(path)))
        }
        Operation::Remove { entry, .. } => locate(entry)?.path().map_or(Ok(()), |path| before(Intent::Remove(path))),
        Operation::Link { from, to } => match (locate(from)?, locate(to)?.path()) {
            (Location::Path(from), Some(to)) => before(Intent::Link { from: &from, to }),
            // This is how a file that was made with `O_TMPFILE` gets its name.
            (_, Some(to)) => before(Intent::Create(to)),
            (_, None) => Ok(()),
        },
        Operation::Rename { from, to, flags } => match (locate(from)?.path(), locate(to)?.path()) {
            (Some(from), Some(to)) => before(Intent::Rename { from, to, exchange: flags & RENAME_EXCHANGE != 0 }),
            _ => Ok(()),
        },
        Operation::ChangeAttribute(_, AttributeChange::Times(_)) => Ok(()),
        Operation::ChangeAttribute(file, _) => {
            locate(file)?.path().map_or(Ok(()), |path| before(Intent::ChangeMode(path)))
        }
    }
}
