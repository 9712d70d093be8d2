//! Reads the journal from its newest change back.

use std::collections::HashSet;

use toolcrib_core::files::{Change, Kind};
use toolcrib_core::internal::ErrorInternals;
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Result, Session};

use super::lock;
use super::record::{Header, Record};
use super::step::Step;
use super::store::Store;
use crate::files::jail::Jail;

const MAX_LISTED_PATHS: usize = 20;
/// Stands for the id of a change that awaits recovery.
pub(super) const PENDING_ID: &str = "pending";
const UNREADABLE: &str = "(unreadable)";

pub(super) fn change_id(number: u64) -> String {
    format!("chg_{number}")
}

pub(super) struct History<'a> {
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
            undone.extend(header.undoes.filter(|_| !change.undone && change.conflicts.is_empty()));
            let change = self.described(change, header);
            (record, change)
        })
    }

    pub fn pending(&self) -> Change {
        let change = Change::default().id(PENDING_ID);
        match self.store.read_pending() {
            Ok(Some(record)) => self.described(change, &record.header),
            _ => change.tool(UNREADABLE),
        }
    }

    fn described(&self, change: Change, header: &Header) -> Change {
        let paths = self.paths(&header.steps);
        let change = change.time(header.time).tool(&header.tool).undoes(header.undoes.map(change_id));
        change.path_count(paths.len()).paths(paths.into_iter().take(MAX_LISTED_PATHS).collect::<Vec<_>>())
    }

    /// The paths that a change touched. Directories are named only when it touched nothing else.
    fn paths(&self, steps: &[Step]) -> Vec<String> {
        let is_directory = |step: &&Step| matches!(step, Step::Set { before, after, .. } if before.kind().or(after.kind()) == Some(Kind::Directory));
        let only_directories = steps.iter().all(|step| is_directory(&step));
        let mut seen = HashSet::new();
        let effects = steps.iter().filter(|step| only_directories || !is_directory(step)).flat_map(Step::effects);
        effects.filter(|(path, ..)| seen.insert(*path)).map(|(path, ..)| self.jail.display(path)).collect()
    }

    /// The change with this id, or else the newest that `session` may take back.
    pub fn undoable(&self, id: Option<&str>, session: &Session) -> Result<(Record, Change)> {
        let Some(id) = id else { return self.newest_standing(session) };
        let number =
            id.trim().trim_start_matches("chg_").parse().ok().filter(|number| self.store.numbers().contains(number));
        let found = number.and_then(|number| self.entries().find(|(_, change)| change.id == change_id(number)));
        let (record, change) = found.ok_or_else(|| {
            let id = shorten(id, 40);
            ErrorCode::NotFound
                .with(format!("there is no change `{id}`, or it is too old to be kept"))
                .suggest("list_changes", "; see list_changes")
        })?;
        match change.undone {
            true => {
                Err(ErrorCode::NoChange
                    .with(format!("{} is already undone. To bring it back, undo that undo", change.id)))
            }
            false => Ok((record?, change)),
        }
    }

    fn newest_standing(&self, session: &Session) -> Result<(Record, Change)> {
        let mut hint = "";
        let standing = |change: &Change| !change.undone && change.undoes.is_none() && change.conflicts.is_empty();
        for (record, change) in self.entries().filter(|(_, change)| standing(change)) {
            let record = record?;
            if record.header.session == session.id()
                || !lock::is_running(self.store.directory(), &record.header.session)
            {
                return Ok((record, change));
            }
            hint = ". The changes that stand belong to another running session: name one by its id to undo it";
        }
        Err(ErrorCode::NotFound.with(format!("there is nothing to undo{hint}")))
    }
}
