//! Reads the journal from its newest change back.

use std::collections::HashSet;

use super::git_state;
use super::sweep::OUTSIDE;
use std::path::Path;
use toolcrib_core::files::Undo;
use toolcrib_core::files::{Change, Kind};
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Result, Session};

use super::lock;
use super::record::{Header, Record};
use super::step::Step;
use super::store::Store;
use crate::jail::Jail;

const MAX_LISTED_PATHS: usize = 20;
/// Stands for the id of a change that awaits recovery.
pub const PENDING_ID: &str = "pending";
const UNREADABLE: &str = "(unreadable)";

pub fn change_id(number: u64) -> String {
    format!("chg_{number}")
}

pub struct History<'a> {
    store: &'a Store,
    jail: &'a Jail,
}

impl<'a> History<'a> {
    pub fn new(store: &'a Store, jail: &'a Jail) -> Self {
        Self { store, jail }
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.entries().map(|(_, change)| change)
    }

    /// Each change, with its record if that can be read. A change is undone while an undo of it stands.
    fn entries(&self) -> impl Iterator<Item = (Result<Record>, Change)> {
        let mut undone = HashSet::new();
        self.store.numbers().rev().map(move |number| {
            let mut change = Change::default().id(change_id(number)).undone(undone.contains(&number));
            let record = self.store.read(number).and_then(|record| {
                let damaged =
                    format!("the journal's record of {} is damaged; undo another change by its id", change.id);
                record.ok_or_else(|| ErrorCode::IoError.with(damaged))
            });
            let Ok(Record { header, .. }) = &record else { return (record, change.tool(UNREADABLE)) };
            change.conflicts = self.store.conflicts(number);
            if !change.undone && change.conflicts.is_empty() && !header.partial {
                undone.extend(header.undoes.iter().chain(&header.also_undoes).copied());
            }
            let change = self.described(change, header);
            (record, change)
        })
    }

    /// What `session` wrote itself and has not undone. If that is nothing, as on the command line, where each call is a
    /// session: what those that have ended wrote since git's state last changed.
    pub fn own(&self, session: &str) -> Vec<Change> {
        let (mut own, mut earlier, mut is_recent) = (Vec::new(), Vec::new(), true);
        for (record, change) in self.entries() {
            let Ok(Record { header, .. }) = record else { continue };
            let paths = self.paths(&header.steps);
            // The files of a checkout or a merge are other people's work.
            if paths.iter().any(|path| Path::new(path).ends_with(".git")) {
                is_recent = false;
            } else if change.undone || change.undoes.is_some() || change.tool == OUTSIDE {
                continue;
            } else if header.session == session {
                own.push(change.paths(paths));
            } else if is_recent && !lock::is_running(self.store.directory(), &header.session) {
                earlier.push(change.paths(paths));
            }
        }
        if own.is_empty() { earlier } else { own }
    }

    pub fn pending(&self) -> Change {
        let change = Change::default().id(PENDING_ID);
        match self.store.read_pending() {
            Ok(Some(record)) => self.described(change, &record.header),
            _ => change.tool(UNREADABLE),
        }
    }

    fn described(&self, change: Change, header: &Header) -> Change {
        self.with_paths(change.time(header.time).tool(&header.tool).undoes(header.undoes.map(change_id)), &header.steps)
    }

    pub fn with_paths(&self, change: Change, steps: &[Step]) -> Change {
        let paths = self.paths(steps);
        change.path_count(paths.len()).paths(paths.into_iter().take(MAX_LISTED_PATHS).collect::<Vec<_>>())
    }

    /// The paths that a change touched. Directories are named only when it touched nothing else, and all of a
    /// repository's own files as its `.git`.
    fn paths(&self, steps: &[Step]) -> Vec<String> {
        let is_directory = |step: &&Step| matches!(step, Step::Set { before, after, .. } if before.kind().or(after.kind()) == Some(Kind::Directory));
        let only_directories = steps.iter().all(|step| is_directory(&step));
        let mut seen = HashSet::new();
        let effects = steps.iter().filter(|step| only_directories || !is_directory(step)).flat_map(Step::effects);
        let root = self.jail.root_path().unwrap_or(Path::new(""));
        let paths =
            effects.map(|(path, ..)| git_state::directory_of(path).filter(|git| git.starts_with(root)).unwrap_or(path));
        let mut shown: Vec<String> =
            paths.filter(|path| seen.insert(*path)).map(|path| self.jail.display(path)).collect();
        // So that it is among those that are listed.
        if let Some(at) = shown.iter().position(|path| path == ".git") {
            let last = shown.len().min(MAX_LISTED_PATHS) - 1;
            let git = shown.remove(at);
            shown.insert(last, git);
        }
        shown
    }

    /// The changes from record `first` on that one run of a command made, oldest first.
    pub fn of_run(&self, first: u64, run: Option<u32>) -> Vec<Change> {
        let own = self.store.records_from(first).filter(|record| record.header.run == run);
        own.map(|record| self.described(Change::default().id(change_id(record.number)), &record.header)).collect()
    }

    /// The change with this id and all after it, newest first.
    pub fn back_to(&self, id: &str) -> Result<impl Iterator<Item = (Result<Record>, Change)>> {
        let number =
            id.trim().trim_start_matches("chg_").parse().ok().filter(|number| self.store.numbers().contains(number));
        let number = number.ok_or_else(|| {
            let id = shorten(id, 40);
            ErrorCode::NotFound
                .with(format!("there is no change `{id}`, or it is too old to be kept"))
                .suggest("list_changes", "; see list_changes")
        })?;
        Ok(self.entries().take((self.store.next_number() - number) as usize))
    }

    /// What `request` asks to take back. `only` is its path.
    pub fn undoable(&self, request: &Undo, only: Option<&Path>, session: &Session) -> Result<Chosen> {
        let Some(id) = request.id.as_ref().or(request.since.as_ref()) else {
            return self.newest_standing(only, session);
        };
        let (mut chosen, mut entries) = (Chosen::default(), self.back_to(id)?.peekable());
        while let Some((record, change)) = entries.next() {
            if entries.peek().is_none() {
                if change.undone && request.since.is_none() {
                    return Err(ErrorCode::NoChange
                        .with(format!("{} is already undone. To bring it back, undo that undo", change.id)));
                }
                chosen.add(record?, change);
            } else if request.since.is_some() && change.tool != OUTSIDE && change.conflicts.is_empty() {
                chosen.add(record?, change);
            } else {
                chosen.is_lenient |= record.is_ok_and(|record| record.header.partial);
            }
        }
        Ok(chosen)
    }

    /// The newest change by a file tool; or with `only`, the newest to that path by any tool.
    fn newest_standing(&self, only: Option<&Path>, session: &Session) -> Result<Chosen> {
        let (mut chosen, mut hint) = (Chosen::default(), None);
        for (record, change) in self.entries() {
            chosen.is_lenient |= record.as_ref().is_ok_and(|record| record.header.partial);
            if change.undone || change.undoes.is_some() || !change.conflicts.is_empty() || change.tool == OUTSIDE {
                continue;
            }
            let record = record?;
            if only.is_some_and(|only| !touches(&record, only)) {
                continue;
            }
            if record.header.swept && only.is_none() {
                chosen.newer.get_or_insert_with(|| {
                    format!("{} ({}) is by a command; to take that back, pass id={0}", change.id, change.tool)
                });
            } else if record.header.session == session.id()
                || !lock::is_running(self.store.directory(), &record.header.session)
            {
                chosen.add(record, change);
                return Ok(chosen);
            } else {
                hint.get_or_insert_with(|| {
                    format!(". {0} belongs to another running session; to undo it, pass id={0}", change.id)
                });
            }
        }
        let newer = chosen.newer.map(|newer| format!(" by a file tool. {newer}")).unwrap_or_default();
        let (whose, hint) = hint.map_or_else(Default::default, |hint| (" of this session's", hint));
        Err(ErrorCode::NotFound.with(format!("there is nothing{whose} to undo{newer}{hint}")))
    }

    /// Says which change, of those after the chosen ones began, stands in the way at `path`.
    pub fn in_the_way(&self, chosen: &Chosen, path: &Path) -> String {
        let first = chosen.records.last().map_or(0, |record| record.number);
        let later = self
            .entries()
            .filter_map(|(record, change)| Some((record.ok()?, change)))
            .take_while(|(record, _)| record.number > first);
        let mut standing = later.filter(|(record, change)| {
            // An undo of a later change only put the path back.
            let restores = !record.header.partial && record.header.undoes.is_some_and(|undone| undone > first);
            !change.undone && !restores && chosen.records.iter().all(|own| own.number != record.number)
        });
        match standing.find(|(record, _)| touches(record, path)) {
            Some((_, Change { id, tool, .. })) if tool == OUTSIDE => format!(
                ", in {id} (outside: a person or a background process), so nothing was undone. Give `path` to undo other files, or undo {id} first if that work may go"
            ),
            Some((_, Change { id, tool, .. })) => format!(
                ", in {id} ({tool}), so nothing was undone. Undo {id} first, or pass since={} to take back all from there on",
                change_id(first)
            ),
            None => ", and not through toolcrib, so nothing was undone. Edit the file instead".to_owned(),
        }
    }
}

fn touches(record: &Record, wanted: &Path) -> bool {
    record.header.steps.iter().any(|step| {
        step.effects().iter().any(|(path, ..)| {
            path.starts_with(wanted) || (matches!(step, Step::Rename { .. }) && wanted.starts_with(path))
        })
    })
}

/// The changes that an undo takes back.
#[derive(Default)]
pub struct Chosen {
    /// Newest first.
    pub records: Vec<Record>,
    /// The oldest of them.
    pub change: Change,
    /// Some of their paths may already be as they were.
    pub is_lenient: bool,
    /// What to say of a newer change that was passed over.
    pub newer: Option<String>,
}

impl Chosen {
    fn add(&mut self, record: Record, change: Change) {
        self.is_lenient |= record.header.swept || !change.conflicts.is_empty() || !self.records.is_empty();
        self.records.push(record);
        self.change = change;
    }
}
