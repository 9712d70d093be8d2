//! Says which of a wrapped program's commands each write belongs to.
//!
//! The broker stops each `exec` too. When a process of the program's own starts a command, that process and all its
//! descendants belong to the command from then on. What counts as starting one depends on the [`Splitting`].
//!
//! The answers only name and group changes. A program that misleads this module has its writes saved all the same.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::text::shorten;
use toolcrib_sys::descriptor::{self, Readiness};
use toolcrib_sys::process::{self, Lineage};
use toolcrib_workspace::recording::{CapturePlan, Intent, MAX_COMMAND_CHARS, SplitRecorder, Started};

use super::caller::Caller;
use super::naming;
use super::saving::{Descendants, Record};
use crate::command::Splitting;

/// The processes that have ended are forgotten when this many more are known than last time.
const FORGETTING_INTERVAL: usize = 4096;

pub struct Commands {
    splitting: Splitting,
    recorder: SplitRecorder,
    /// The wrapped program's first process.
    program: Option<ProcessId>,
    /// Each process of a command that has made an `exec`. The others are found through their parents.
    known: HashMap<ProcessId, Arc<Command>>,
    forget_at: usize,
    /// For each command whose first process is running, a descriptor that becomes readable when that ends.
    running: Vec<(u64, OwnedFd)>,
    next_id: u64,
}

/// A process's number and its time of birth, since numbers are used again.
type ProcessId = (u32, u64);

struct Command {
    id: u64,
    first_process: ProcessId,
    line: String,
}

impl Commands {
    pub fn new(plan: &CapturePlan, splitting: &Splitting) -> Self {
        Self {
            splitting: splitting.clone(),
            recorder: SplitRecorder::new(plan),
            program: None,
            known: HashMap::new(),
            forget_at: FORGETTING_INTERVAL,
            running: Vec::new(),
            next_id: 0,
        }
    }

    /// `None` for the program's own processes.
    fn command_of(&self, process: Lineage) -> Option<Arc<Command>> {
        for ancestor in std::iter::successors(Some(process), |child| process::lineage_of(child.parent)) {
            if Some(id_of(ancestor)) == self.program {
                return None;
            }
            if let Some(command) = self.known.get(&id_of(ancestor)) {
                return Some(command.clone());
            }
        }

        // It is an orphan. Agents give each command a process group of its own.
        let in_group = self.known.iter().filter(|((number, _), _)| *number == process.group);
        in_group.max_by_key(|((_, birth), _)| *birth).map(|(_, command)| command.clone())
    }

    fn started<'a>(&self, command: &'a Command) -> Started<'a> {
        let is_running = self.running.iter().any(|(id, _)| *id == command.id);
        Started { id: command.id, line: &command.line, is_running }
    }

    fn starts_a_command(&self, arguments: &[String]) -> bool {
        match &self.splitting {
            Splitting::Children => true,
            Splitting::Shells { agent } => {
                naming::shell_script(arguments).is_some_and(|script| !naming::only_starts(script, agent))
            }
        }
    }

    fn begin(&mut self, caller: &Caller, process: Lineage, line: String, processes: &Descendants) -> io::Result<()> {
        self.next_id += 1;
        let command = Arc::new(Command { id: self.next_id, first_process: id_of(process), line });
        self.running.push((command.id, process::watch_for_end(process.id)?));
        self.remember(process, command.clone());

        if matches!(self.splitting, Splitting::Shells { .. }) {
            // An agent's edits are separate steps if it has run anything between them.
            self.recorder.end_programs_change(None, caller.thread_id(), processes);
        }
        let outputs: Vec<PathBuf> = [1, 2].into_iter().filter_map(|number| caller.shown_path(number).ok()).collect();
        self.recorder.redirect(self.started(&command), &outputs, caller.thread_id(), processes)
    }

    fn remember(&mut self, process: Lineage, command: Arc<Command>) {
        if self.known.len() >= self.forget_at {
            self.known.retain(|id, _| process::lineage_of(id.0).map(id_of) == Some(*id));
            self.forget_at = self.known.len() + FORGETTING_INTERVAL;
        }
        self.known.insert(id_of(process), command);
    }

    fn note_endings(&mut self) {
        let watched: Vec<BorrowedFd> = self.running.iter().map(|(_, end)| end.as_fd()).collect();
        let mut readiness = descriptor::poll_all(&watched, Some(Duration::ZERO)).into_iter();
        for (id, _) in self.running.extract_if(.., |_| readiness.next() != Some(Readiness::Idle)) {
            self.recorder.ended(id);
        }
    }
}

fn id_of(process: Lineage) -> ProcessId {
    (process.id, process.birth)
}

fn line_of(arguments: &[String]) -> String {
    shorten(&naming::command_line(arguments), MAX_COMMAND_CHARS).into_owned()
}

impl Record for Commands {
    fn before(&mut self, thread_id: u32, intent: Intent, processes: &Descendants) -> io::Result<()> {
        self.note_endings();
        if !self.recorder.covers(intent) {
            return Ok(());
        }
        let command = process::lineage_of(thread_id).and_then(|process| self.command_of(process));
        self.recorder.before(command.as_deref().map(|command| self.started(command)), thread_id, intent, processes)
    }

    fn before_exec(&mut self, caller: &Caller, arguments: u64, processes: &Descendants) -> io::Result<()> {
        let Some(process) = process::lineage_of(caller.thread_id()) else { return Ok(()) };
        self.note_endings();

        let Some(program) = self.program else {
            self.program = Some(id_of(process));
            return Ok(());
        };
        if id_of(process) == program {
            // A shell makes itself the last command of its script.
            if matches!(self.splitting, Splitting::Children) {
                let line = line_of(&caller.read_arguments(arguments)?);
                self.recorder.end_programs_change(Some(&line), caller.thread_id(), processes);
            }
            return Ok(());
        }

        match self.command_of(process) {
            Some(command) if command.first_process == id_of(process) => {
                // Codex starts a shell that loads the user's environment, and then becomes the command's shell.
                let arguments = caller.read_arguments(arguments)?;
                if matches!(self.splitting, Splitting::Shells { .. }) && self.starts_a_command(&arguments) {
                    self.remember(process, Arc::new(Command { line: line_of(&arguments), ..*command }));
                }
            }
            Some(command) => self.remember(process, command),
            None => {
                let arguments = caller.read_arguments(arguments)?;
                if self.starts_a_command(&arguments) {
                    self.begin(caller, process, line_of(&arguments), processes)?;
                }
            }
        }
        Ok(())
    }

    fn requests(&self) -> Vec<BorrowedFd<'_>> {
        self.running.iter().map(|(_, end)| end.as_fd()).chain(self.recorder.requests()).collect()
    }

    fn next_look(&self) -> Option<Duration> {
        self.recorder.next_look()
    }

    fn serve(&mut self, processes: &Descendants) {
        self.note_endings();
        self.recorder.serve(processes);
    }
}
