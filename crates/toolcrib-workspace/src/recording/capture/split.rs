//! Records one run of a program as a change for each command that it starts, and for its own writes in between.
//!
//! Each command gets a run and a [`Recorder`] of its own at its first write, so commands that overlap keep their own
//! work. A fold reads the files as they are then, so one writer's work must be in the history before another writes over
//! it. Only a server can fold. The [`SplitRecorder`] asks its server to, and holds the write back until that is done:
//!
//! ```text
//! sed -i s/a/b/ x     opens x        a recorder for `sed …` saves x
//!                     ends           its marker is unlocked, so from now on anyone who reads the history folds it
//! rm x                unlinks x      waits while the server folds `sed …`; then a recorder for `rm x` saves x
//! ```

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcrib_sys::descriptor::{self, Readiness};
use toolcrib_sys::fs as sys;

use super::recorder::Recorder;
use super::{CapturePlan, Intent, Processes, directory_of};
use crate::history::Author;
use crate::recording::marker::Marker;

/// Where the server takes requests to fold. The dot keeps it from being taken for a part.
const SOCKET: &str = ".server";

/// A command that the program has started.
#[derive(Clone, Copy)]
pub struct Started<'a> {
    /// Tells it from the program's other commands.
    pub id: u64,
    pub line: &'a str,
    /// Its first process has not ended yet.
    pub is_running: bool,
}

pub struct SplitRecorder {
    /// That of the whole run, whose own capture stays empty.
    plan: CapturePlan,
    writers: Vec<Writer>,
    /// The program's command line, once it has replaced itself with another.
    program_line: Option<String>,
}

/// A command that has written, or the program itself.
struct Writer {
    /// `None` for the program.
    command: Option<u64>,
    run: u32,
    recorder: Recorder,
    /// It is held while the command runs, and keeps its work from being folded halfway.
    marker: Option<Marker>,
    /// What the command left running has written. For as long as its recorder lasts, a bare undo passes over that.
    has_written_in_background: bool,
}

impl Writer {
    /// Whether it has work that belongs in the history before anyone else's.
    fn has_finished_work(&self) -> bool {
        let is_ended_command = self.command.is_some() && self.marker.is_none();
        is_ended_command && self.recorder.has_new_work && !self.recorder.plan.author.in_background
    }
}

impl SplitRecorder {
    pub fn new(plan: &CapturePlan) -> Self {
        Self { plan: plan.clone(), writers: Vec::new(), program_line: None }
    }

    /// As [`Recorder::before`], for a call by `command`, or without one by the program itself.
    pub fn before(
        &mut self,
        command: Option<Started>,
        thread_id: u32,
        intent: Intent,
        processes: &dyn Processes,
    ) -> io::Result<()> {
        let id = command.map(|command| command.id);
        let others = || self.writers.iter().filter(|writer| writer.command != id);
        let is_first_write = self.position_of(id).is_none();

        let in_the_way: Vec<u32> =
            others().filter(|writer| writer.recorder.is_affected_by(intent)).map(|writer| writer.run).collect();
        let is_due = |writer: &Writer| {
            writer.has_finished_work() || (is_first_write && writer.marker.is_none() && writer.recorder.has_noted_any())
        };
        if !in_the_way.is_empty() || others().any(is_due) {
            self.have_folded(&in_the_way, &Stopped { thread_id, processes });
        }

        let writer = self.writer_for(command)?;
        let saved = writer.recorder.before(thread_id, intent, processes);
        writer.has_written_in_background |= writer.recorder.plan.author.in_background && writer.recorder.has_new_work;
        saved
    }

    /// Whether `intent` concerns a place that undo covers. No other needs to be told to [`before`](Self::before).
    pub fn covers(&self, intent: Intent) -> bool {
        intent.paths().iter().any(|path| self.plan.areas.iter().any(|(top, _)| path.starts_with(&top.0)))
    }

    /// For a command that is about to start with `outputs` open. The shell opens `b` for `sort a > b`, but the change is
    /// the command's.
    pub fn redirect(
        &mut self,
        command: Started,
        outputs: &[PathBuf],
        thread_id: u32,
        processes: &dyn Processes,
    ) -> io::Result<()> {
        let is_just_opened = |path: &&PathBuf| {
            self.position_of(None).is_some_and(|program| self.writers[program].recorder.has_just_opened(path))
        };
        let opened: Vec<&PathBuf> = outputs.iter().filter(is_just_opened).collect();
        if opened.is_empty() {
            return Ok(());
        }

        // A file that is open stays with its recorder through a fold, and all else becomes a change.
        self.have_folded(&[], &Stopped { thread_id, processes });
        self.writer_for(Some(command))?;
        let Some(positions) = self.position_of(None).zip(self.position_of(Some(command.id))) else { return Ok(()) };
        let Ok([program, command]) = self.writers.get_disjoint_mut(positions.into()) else { return Ok(()) };
        for path in opened {
            program.recorder.hand_over(path, &mut command.recorder)?;
        }
        self.drop_idle_writers();
        Ok(())
    }

    /// Makes a change of what the program itself has written so far. `line` names its later ones.
    pub fn end_programs_change(&mut self, line: Option<&str>, thread_id: u32, processes: &dyn Processes) {
        if self.position_of(None).is_some() {
            self.have_folded(&[], &Stopped { thread_id, processes });
        }
        self.program_line = line.map(str::to_owned).or(self.program_line.take());
    }

    /// For when a command's first process has ended.
    pub fn ended(&mut self, command: u64) {
        if let Some(position) = self.position_of(Some(command)) {
            self.writers[position].marker = None;
        }
    }

    /// [`serve`](Self::serve) must be called when one of these is readable.
    pub fn requests(&self) -> Vec<BorrowedFd<'_>> {
        self.writers.iter().map(|writer| writer.recorder.as_fd()).collect()
    }

    pub fn next_look(&self) -> Option<Duration> {
        self.writers.iter().filter_map(|writer| writer.recorder.next_look()).min()
    }

    pub fn serve(&mut self, processes: &dyn Processes) {
        for writer in &mut self.writers {
            writer.recorder.serve(processes);
        }
    }

    fn position_of(&self, command: Option<u64>) -> Option<usize> {
        self.writers.iter().position(|writer| writer.command == command)
    }

    fn writer_for(&mut self, command: Option<Started>) -> io::Result<&mut Writer> {
        let id = command.map(|command| command.id);
        if let Some(position) = self.position_of(id) {
            return Ok(&mut self.writers[position]);
        }

        let run = fastrand::u32(..);
        let is_running = command.is_some_and(|command| command.is_running);
        let line = command.map(|command| command.line).or(self.program_line.as_deref());
        let author = Author {
            run: Some(run),
            command: line.map(str::to_owned),
            in_background: command.is_some() && !is_running,
            ..self.plan.author.clone()
        };

        // The marker is locked before the capture exists, or a server could take the run for one that has ended.
        let journal = self.plan.journal();
        let marker = Marker::create(journal, run, &author, true)?;
        let plan = CapturePlan { directory: directory_of(journal, run).as_path().into(), author, ..self.plan.clone() };
        let mut recorder = Recorder::open(&plan)?;
        recorder.can_go_to_background = command.is_some();

        let marker = is_running.then_some(marker);
        Ok(self.writers.push_mut(Writer { command: id, run, recorder, marker, has_written_in_background: false }))
    }

    /// Has the server fold `runs`, and every run whose command has ended. The program's own counts as ended.
    ///
    /// If that fails, nothing is lost: the captures stay, and each holds what its writer destroyed.
    fn have_folded(&mut self, runs: &[u32], processes: &dyn Processes) {
        let ask = || {
            let directory = sys::open_directory_by_path(&self.plan.directory.0)?;
            let mut server = UnixStream::connect(sys::short_path(&directory, SOCKET))?;
            server.write_all(&serde_json::to_vec(runs)?)?;
            server.shutdown(std::net::Shutdown::Write).map(|()| server)
        };
        let server = match ask() {
            Ok(server) => server,
            Err(error) => return tracing::warn!(%error, "a command's work was not folded in time"),
        };

        // The server asks each recorder for a cut, and hangs up when it has done.
        while descriptor::poll_all(&[&[server.as_fd()], &self.requests()[..]].concat(), None)[0] == Readiness::Idle {
            self.serve(processes);
        }
        self.drop_idle_writers();
    }

    fn drop_idle_writers(&mut self) {
        self.writers.retain(|writer| {
            writer.marker.is_some() || writer.has_written_in_background || writer.recorder.has_noted_any()
        });
    }
}

/// The processes, while the broker holds a new call of one thread. So that thread's last call is over.
struct Stopped<'a> {
    thread_id: u32,
    processes: &'a dyn Processes,
}

impl Processes for Stopped<'_> {
    fn has_returned(&self, thread_id: u32) -> bool {
        thread_id == self.thread_id || self.processes.has_returned(thread_id)
    }

    fn files_open_for_writing(&self) -> Option<std::collections::HashSet<(u64, u64)>> {
        self.processes.files_open_for_writing()
    }
}

impl Recorder {
    fn has_noted_any(&self) -> bool {
        self.paths.ids().any(|id| self.noted(id).is_some())
    }

    /// Whether another writer's call would change what this recorder has noted.
    fn is_affected_by(&self, intent: Intent) -> bool {
        let takes_all_beneath = matches!(intent, Intent::Remove(_) | Intent::Rename { .. });
        let is_noted = |path: &Path| {
            self.noted_at(path).is_some()
                || (takes_all_beneath && self.paths.get(path).is_some())
                || self.paths.trace_back(path).as_deref() != Some(path)
        };
        // An agent runs `git status` at any moment. Git's files are recorded by value, whoever writes them later.
        intent.paths().into_iter().any(|path| is_noted(path) && self.git_role(path).is_none())
    }

    fn has_just_opened(&self, path: &Path) -> bool {
        self.paths.get(path).is_some_and(|id| self.last_calls.values().any(|last| last.contains(&id)))
    }
}

/// The server's end of a [`SplitRecorder`]'s requests.
pub(crate) struct FoldRequests(UnixListener);

impl FoldRequests {
    pub fn listen(plan: &CapturePlan) -> io::Result<Self> {
        let directory = sys::open_directory_by_path(&plan.directory.0)?;
        UnixListener::bind(sys::short_path(&directory, SOCKET)).map(Self)
    }

    /// Calls `fold` with the runs that each request names, until `stop` is closed.
    pub fn serve(&self, stop: BorrowedFd, mut fold: impl FnMut(&[u32])) {
        while descriptor::poll([Some(stop), Some(self.0.as_fd())], None)[0] == Readiness::Idle {
            let Ok((mut asker, _)) = self.0.accept() else { continue };
            let mut request = Vec::new();
            if asker.read_to_end(&mut request).is_ok() {
                fold(&serde_json::from_slice::<Vec<u32>>(&request).unwrap_or_default());
            }
        }
    }
}
