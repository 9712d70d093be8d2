//! The server's part in recording a program as a change for each command that it starts.
//!
//! [`SplitRecorder`](crate::recording::SplitRecorder) says how that works. Here a thread folds whatever that asks for,
//! for as long as the program runs.

use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::thread::JoinHandle;

use toolcrib_core::files::{Change, Owner};
use toolcrib_core::{Call, ErrorCode, Result, blocking};

use super::{Journal, Recording};
use crate::history::Listing;
use crate::recording::capture::FoldRequests;
use crate::recording::{CapturePlan, Subject};

/// One run of a wrapped program, from before it starts until it has ended.
pub struct WrappedRecording {
    journal: Journal,
    whole: Recording,
    first_change: u64,
    /// Closing the pipe ends the thread.
    folder: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Journal {
    /// As [`Journal::begin_recording`]. Where the method is a sweep, the run is one change.
    pub async fn begin_wrapped_recording(&self, call: &Call, subject: Subject) -> Result<WrappedRecording> {
        let whole = self.begin_recording(call, subject).await?;
        let folder = whole.capture_plan().map(|plan| self.clone().fold_on_request(&plan)).transpose();
        let folder = folder.map_err(|error| ErrorCode::IoError.with(format!("undo cannot record it: {error}")))?;
        Ok(WrappedRecording { journal: self.clone(), first_change: whole.first_change(), whole, folder })
    }

    fn fold_on_request(self, plan: &CapturePlan) -> io::Result<(PipeWriter, JoinHandle<()>)> {
        let requests = FoldRequests::listen(plan)?;
        let (stop_reader, stop) = io::pipe()?;
        let fold = move |runs: &[u32]| {
            let folded = self.locked(&self.context(), &Call::default(), |locked| {
                locked.fold_captures(|_, run| runs.contains(&run));
                Ok(())
            });
            if let Err(error) = folded {
                tracing::warn!(reason = error.message(), "a command's work was not folded in time");
            }
        };
        let thread = std::thread::Builder::new().spawn(move || requests.serve(stop_reader.as_fd(), fold))?;
        Ok((stop, thread))
    }
}

impl WrappedRecording {
    pub fn capture_plan(&self) -> Option<CapturePlan> {
        self.whole.capture_plan()
    }

    /// Records the rest, and returns the run's changes, oldest first. `call` is told what else there is to know.
    pub async fn finish(self, call: &Call, exit_code: Option<i32>) -> Result<Vec<Change>> {
        let Self { journal, whole, first_change, folder } = self;
        if let Some((stop, thread)) = folder {
            drop(stop);
            blocking(move || Ok(thread.join().is_ok())).await?;
        }
        if !journal.covers_commands() {
            return Ok(Vec::new());
        }
        whole.finish(call, exit_code).await;

        let call = call.clone();
        blocking(move || {
            for note in journal.take_all_unreported() {
                call.note(note);
            }
            let history = journal.open_history(journal.state.path("journal")?)?;
            let listing = Listing { history: &history, jail: &journal.jail, session: journal.session.id() };
            let since_the_start = listing.changes().take(history.next_number().saturating_sub(first_change) as usize);
            let mut own: Vec<Change> = since_the_start
                .map(|listed| listed.change)
                .filter(|change| change.owner == Owner::ThisSession)
                .collect();
            own.reverse();
            Ok(own)
        })
        .await
    }
}
