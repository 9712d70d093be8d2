//! Reads the history from its newest change back, and describes each change as one session sees it.

use std::collections::HashSet;
use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::files::{Change, Owner};
use toolcrib_core::report::HistoryCause;

use super::{Header, History, PENDING_ID, Record, Step, change_id, is_parking_place, lock};
use crate::git;
use crate::jail::Jail;

const MAX_LISTED_PATHS: usize = 20;
const UNREADABLE: &str = "(unreadable)";
/// How results name all of a repository's own state.
const GIT_STATE: &str = ".git";

pub struct Listing<'a> {
    pub history: &'a History,
    pub jail: &'a Jail,
    /// The id of the session that asks.
    pub session: &'a str,
}

/// A change, with its record if that can be read.
pub struct Listed {
    pub change: Change,
    pub record: Result<Record>,
}

impl Listing<'_> {
    /// Newest first. A change counts as undone for as long as an undo of it stands.
    pub fn changes(&self) -> impl Iterator<Item = Listed> {
        let mut undone = HashSet::new();
        self.history.numbers().rev().map(move |number| {
            let id = change_id(number);
            let record = self.history.read(number);
            let record =
                record.and_then(|record| record.ok_or_else(|| HistoryCause::DamagedRecord { id: id.clone() }.into()));
            let Ok(Record { header, .. }) = &record else {
                return Listed {
                    change: Change::default().id(id).tool(UNREADABLE).undone(undone.contains(&number)),
                    record,
                };
            };

            let change =
                self.describe(id, header).undone(undone.contains(&number)).conflicts(self.history.conflicts(number));
            if !change.undone && change.conflicts.is_empty() && !header.partial {
                undone.extend(header.undoes.iter().chain(&header.also_undoes).copied());
            }
            Listed { change, record }
        })
    }

    /// The change with this id and all after it, newest first.
    pub fn back_to(&self, id: &str) -> Result<Vec<Listed>> {
        let number = id.trim().trim_start_matches("chg_").parse().ok();
        let number = number.filter(|number| self.history.numbers().contains(number));
        let number = number.ok_or_else(|| HistoryCause::NoSuchChange { id: id.to_owned() })?;
        Ok(self.changes().take((self.history.next_number() - number) as usize).collect())
    }

    /// The change that was interrupted and awaits recovery.
    pub fn pending(&self) -> Change {
        match self.history.read_pending() {
            Ok(Some(record)) => self.describe(PENDING_ID.to_owned(), &record.header),
            _ => Change::default().id(PENDING_ID).tool(UNREADABLE),
        }
    }

    /// What the session wrote itself and has not undone, each change with all of its paths. On the command line each
    /// call is a session that has written nothing, so there it is what ended sessions wrote since git's state last changed.
    pub fn own(&self) -> Vec<Change> {
        let mut own = Vec::new();
        let mut earlier = Vec::new();
        let mut is_recent = true;
        for Listed { change, record } in self.changes() {
            let Ok(Record { header, .. }) = record else { continue };
            let paths = shown_paths(self.jail, &header.steps, &header.git);
            if paths.iter().any(|path| Path::new(path).ends_with(GIT_STATE)) {
                // The files of a checkout or a merge are other people's work.
                is_recent = false;
            } else if !change.undone && change.undoes.is_none() {
                match change.owner {
                    Owner::ThisSession => own.push(change.paths(paths)),
                    Owner::EndedSession if is_recent => earlier.push(change.paths(paths)),
                    _ => {}
                }
            }
        }
        if own.is_empty() { earlier } else { own }
    }

    pub fn describe(&self, id: String, header: &Header) -> Change {
        let author = &header.author;
        let owner = if header.is_outside() {
            Owner::Outside
        } else if author.session == self.session {
            Owner::ThisSession
        } else if lock::is_session_running(self.history.directory(), &author.session) {
            Owner::RunningSession
        } else {
            Owner::EndedSession
        };

        let change = Change::default().id(id).time(header.time).tool(&author.tool).undoes(header.undoes.map(change_id));
        let change = change.command(author.command.clone()).exit_code(author.exit_code).agent(author.agent.clone());
        let paths = shown_paths(self.jail, &header.steps, &header.git);
        Self::with_paths(change.owner(owner).in_background(author.in_background), paths)
    }

    pub fn with_paths(change: Change, mut paths: Vec<String>) -> Change {
        let count = paths.len();
        paths.truncate(MAX_LISTED_PATHS);
        change.path_count(count).paths(paths)
    }
}

/// Whether one of [`shown_paths`] stands for the state of the project's own repository.
pub fn is_git_state(shown: &str) -> bool {
    shown == GIT_STATE
}

/// The paths that a change touched, as results show them. Directories are named only if it touched nothing else, and a
/// repository's own files are named together as its `.git`.
pub fn shown_paths(jail: &Jail, steps: &[Step], values: &[git::ValueChange]) -> Vec<String> {
    let root = jail.root_path().unwrap_or(Path::new(""));
    let git_directory = |path| git::directory_of(path).filter(|git| !root.starts_with(git));
    let has_only_directories =
        steps.iter().all(|step| step.is_about_a_directory() || git_directory(step.path()).is_some());

    let named = steps.iter().filter(|step| has_only_directories || !step.is_about_a_directory());
    let paths = named.flat_map(Step::effects).map(|effect| effect.path).filter(|path| !is_parking_place(path));
    let mut seen = HashSet::new();
    let mut shown = Vec::new();
    for path in paths.chain(values.iter().map(git::ValueChange::git_dir)) {
        let name = match git_directory(path) {
            Some(git) if git.starts_with(root) => jail.display(git),
            Some(_) => GIT_STATE.to_owned(),
            None => jail.display(path),
        };
        if seen.insert(name.clone()) {
            shown.push(name);
        }
    }

    // Git's state comes last of those that are listed, however many files there are.
    if let Some(at) = shown.iter().position(|path| is_git_state(path)) {
        let last_listed = shown.len().min(MAX_LISTED_PATHS) - 1;
        let git = shown.remove(at);
        shown.insert(last_listed, git);
    }
    shown
}
