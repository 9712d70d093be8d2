//! The broker: a thread of the supervisor that sees a command's writes before they happen.
//!
//! A seccomp filter on the command stops each call that can destroy bytes or make a name, and the broker says whether it
//! may go on. For `rm notes.txt`:
//!
//! ```text
//! queue    receives the stopped call                     unlinkat(AT_FDCWD, 0x5591…, 0), from thread 4711
//! calls    reads its arguments through `caller`          Remove("notes.txt")
//! resolve  finds the file as the caller sees it          /home/me/app/notes.txt
//! saving   has the workspace's recorder save that file
//! duties   lets the call continue, or fails it if the file could not be saved
//! ```
//!
//! A process can have only one listener, so this broker also holds a sandbox's [`guard`], which stops reads too. Saving
//! and guarding trust the caller differently. Only to save, the broker lets the call continue, and another thread could
//! change the path in between: that takes intent, and undo is for accidents. The guard must hold against intent, so it
//! makes each call itself, and has the recorder save on the way.
//!
//! For a wrapped program, [`commands`] stands between the broker and the recorders, one for each command that it starts.
//!
//! It fails closed. A call whose file can't be found out is refused, and so is every stopped call once the broker is gone.

mod caller;
mod calls;
mod commands;
mod duties;
mod guard;
mod naming;
mod queue;
mod resolve;
mod saving;
#[cfg(test)]
mod tests;

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use toolcrib_sys::descriptor::Readiness;
use toolcrib_sys::fs::Stat;
use toolcrib_sys::sandbox::{self, Listener};
use toolcrib_sys::{platform, process, signal};
use toolcrib_workspace::recording::Recorder;

use crate::command::Command;
use caller::Callers;
use commands::Commands;
use duties::Duties;
use guard::Guard;
pub use guard::Reporter;
#[cfg(fuzzing)]
pub use naming::command_line;
use queue::Queue;
pub use queue::has_waiting_threads;
use saving::{Descendants, Record};

/// Whether a supervisor could save before the writes of `program`, which is the one that it starts itself.
pub fn is_available(program: &Path) -> bool {
    platform::is_linux() && can_stop_calls_of(program)
}

/// Whether a supervisor could have a broker for `program` at all.
///
/// It can't on macOS, before Linux 5.19, or where something around this process has a listener already, as on WSL2.
/// Nor can it for a set-user-id program, such as some builds of bubblewrap, which would lose its rights under a filter.
pub fn can_stop_calls_of(program: &Path) -> bool {
    static CAN_LISTEN: LazyLock<bool> = LazyLock::new(sandbox::can_listen);
    const SET_USER_ID: u32 = 0o4000;

    *CAN_LISTEN && !program.metadata().is_ok_and(|found| found.permissions().mode() & SET_USER_ID != 0)
}

/// What a broker must do for `command`. It fails if the command's writes are to be saved, and can't be.
pub fn duties_for(command: &Command, streams: [Stat; 3], reporter: Reporter) -> io::Result<Duties> {
    let supervision = &command.supervision;
    let guard = supervision.guard.as_ref().map(|plan| Guard::new(plan, streams, reporter)).transpose()?;
    let Some(plan) = &command.capture else { return Ok(Duties::new(supervision, None, guard)) };

    let unsaved = |reason: &dyn std::fmt::Display| io::Error::other(format!("its writes cannot be saved: {reason}"));
    if !is_available(&command.program) {
        return Err(unsaved(&"this system does not let the supervisor stop them"));
    }
    if let Some(splitting) = &command.splitting {
        let commands = Box::new(Commands::new(plan, splitting));
        return Ok(Duties::new(supervision, Some(commands), guard).stopping_execs());
    }
    let recorder = Recorder::open(plan).map_err(|error| unsaved(&error))?;
    Ok(Duties::new(supervision, Some(Box::new(recorder)), guard))
}

/// The running broker. Dropping it ends its thread, and any call that is stopped from then on fails.
pub struct Broker {
    /// Closing it tells the thread to end.
    stop: Option<PipeWriter>,
    thread: Option<JoinHandle<()>>,
}

impl Broker {
    /// `listener` belongs to a filter with the rules of `duties`.
    pub fn start(listener: Listener, duties: Duties) -> io::Result<Self> {
        let (stop_reader, stop) = io::pipe()?;
        let queue = Queue::new(listener)?;
        let callers = Callers::new(duties.is_sandboxed)?;

        let thread = thread::Builder::new().name("broker".to_owned()).spawn(move || {
            Listener::prepare_thread();
            if catch_unwind(AssertUnwindSafe(|| serve(&queue, &callers, duties, &stop_reader))).is_err() {
                // Have the supervisor end the command, which could no longer write anything.
                let _ = process::kill(std::process::id(), signal::TERM);
            }
        })?;
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// Answers calls, and gives the recorder its turns, until `stop` closes or the command's last process has ended.
fn serve(queue: &Queue, callers: &Callers, mut duties: Duties, stop: &PipeReader) {
    let mut recorder_is_due: Option<Instant> = None;
    loop {
        let recorder = duties.recorder.as_deref();
        let now = Instant::now();
        let next_look = recorder.and_then(Record::next_look).map(|delay| now + delay);
        // Only a turn moves the time back, so that a stream of calls can't put it off for ever.
        recorder_is_due = next_look.map(|next| recorder_is_due.map_or(next, |due| due.min(next)));

        let timeout = recorder_is_due.map(|due| due.saturating_duration_since(now));
        let timeout = timeout.into_iter().chain(duties.guard_is_due()).min();
        let others: Vec<_> =
            [stop.as_fd()].into_iter().chain(recorder.into_iter().flat_map(Record::requests)).collect();
        let events = queue.wait(&others, timeout);
        let has_request = events.others[1..].iter().any(|request| *request != Readiness::Idle);
        if events.is_finished || events.others[0] != Readiness::Idle {
            duties.catch_up(queue);
            return;
        }

        match events.call {
            Some(call) => {
                let reply = duties.answer(&call, &callers.of(&call, queue.listener()), queue);
                if let Some(answer) = reply.unwrap_or_else(|error| Some(error.into())) {
                    queue.listener().answer(&call, answer);
                }
            }
            None => duties.catch_up(queue),
        }

        if let Some(recorder) = &mut duties.recorder
            && (has_request || recorder_is_due.is_some_and(|due| due <= Instant::now()))
        {
            recorder.serve(&Descendants(queue));
            recorder_is_due = None;
        }
    }
}
