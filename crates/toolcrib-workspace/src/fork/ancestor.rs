//! What a fork and its parent last had in common, which a three-way merge starts from.
//!
//! At first that is the fork's base. Each merge or update lays a *sync* over it: a layer of what it carried across.
//! A sync counts only for the paths at which its change stands, in the history of the side that received it. So after
//! `undo` takes a merge back, the work is the fork's again, and after a kill the history decides whether it was made.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcrib_core::{Config, Result};
use toolcrib_sys::fs::remove_tree;

use super::tree::Tree;
use super::undone::UndoneSync;
use super::{Direction, Fork, layer};
use crate::history::{History, Undos};
use crate::state::StateDir;
use crate::store::{AnyPath, Objects};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sync {
    /// Names its layer.
    pub number: u64,
    pub direction: Direction,
    pub outcome: Outcome,
    /// The number that the next change of the side that gave the work was to have.
    pub source_next_change: u64,
    /// The files that the receiving side had moved, each with the path at which it received the edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followed: Vec<(AnyPath, AnyPath)>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    /// The change was about to be made, and would have had this number or a higher one.
    Begun(u64),
    /// The change has this number.
    Made(u64),
    /// The other side had it all already.
    Needless,
}

impl Fork {
    /// What the histories call the change that a merge or an update makes.
    pub(super) fn label(&self, direction: Direction) -> String {
        match direction {
            Direction::Merge => format!("fork merge {}", self.name),
            Direction::Update => format!("fork update {}", self.name),
        }
    }

    pub(super) fn sync_layer(&self, number: u64) -> PathBuf {
        self.directory.join("syncs").join(number.to_string())
    }

    /// The journal of the side that receives work.
    fn journal(&self, direction: Direction) -> Result<PathBuf> {
        match (direction, self.other_path()) {
            (Direction::Merge, _) => self.site().state.path("journal"),
            (Direction::Update, None) => Ok(self.state_directory().join("journal")),
            (Direction::Update, Some(root)) => {
                let mut config = Config::default();
                config.state_dir = Some(self.state_directory());
                StateDir::new(&config, Some(&root.canonicalize().unwrap_or(root))).path("journal")
            }
        }
    }

    /// Whether a change to the fork's files is under way, or was cut short by a kill.
    pub fn is_half_changed(&self) -> bool {
        self.journal(Direction::Update).is_ok_and(|journal| History::has_pending(&journal))
    }

    fn history(&self, direction: Direction) -> Result<Option<History>> {
        let journal = self.journal(direction)?;
        let open = || History::open(journal.clone(), self.root(), Arc::new(Objects::new(&journal)));
        journal.join("format").exists().then(open).transpose()
    }

    pub(super) fn next_change(&self, direction: Direction) -> Result<u64> {
        Ok(self.history(direction)?.map_or(1, |history| history.next_number()))
    }

    /// The number of a sync's change. It has none if it needed none, or if a kill kept it from being made.
    fn change_of(&self, sync: &Sync) -> Result<Option<u64>> {
        let first = match sync.outcome {
            Outcome::Needless => return Ok(None),
            Outcome::Made(number) => return Ok(Some(number)),
            Outcome::Begun(first) => first,
        };
        let Some(history) = self.history(sync.direction)? else { return Ok(None) };
        let label = self.label(sync.direction);
        let own = history.records_from(first).find(|record| record.header.author.tool == label);
        // A recovery that met someone's edits has left only a part of the change.
        Ok(own.map(|record| record.number).filter(|number| history.conflicts(*number).is_empty()))
    }

    /// The undos that one side has made since it first received work.
    fn undos(&self, direction: Direction) -> Result<Undos> {
        let mut received = self.record.syncs.iter().filter(|sync| sync.direction == direction);
        let first = received.find_map(|sync| match sync.outcome {
            Outcome::Begun(number) | Outcome::Made(number) => Some(number),
            Outcome::Needless => None,
        });
        let Some(first) = first else { return Ok(Undos::default()) };
        self.history(direction)?.map_or(Ok(Undos::default()), |history| history.undos_after(first))
    }

    pub(super) fn ancestor(&self, base: &Tree) -> Result<Tree> {
        let (in_parent, in_fork) = (self.undos(Direction::Merge)?, self.undos(Direction::Update)?);
        let mut tree = base.clone();
        let mut undone_syncs: Vec<UndoneSync> = Vec::new();
        for sync in &self.record.syncs {
            let change = self.change_of(sync)?;
            if change.is_none() && matches!(sync.outcome, Outcome::Begun(_)) {
                continue;
            }

            let layer = self.sync_layer(sync.number);
            let mut rows = layer::read_manifest(&layer).map_err(|error| self.failure(error))?;
            let undos = if sync.direction == Direction::Merge { &in_parent } else { &in_fork };
            undone_syncs.extend(change.and_then(|change| UndoneSync::of(sync, change, &rows, undos)));
            for undone in &mut undone_syncs {
                undone.take_out(sync, &mut rows, &tree);
            }
            layer::apply_rows(&layer, rows, &mut tree).map_err(|error| self.failure(error))?;
        }
        Ok(tree)
    }

    /// Settles a sync that a kill left open, and returns the number for the next. Both sides must have recovered.
    pub(super) fn settle_syncs(&mut self) -> Result<u64> {
        if let Some(mut sync) = self.record.syncs.pop_if(|sync| matches!(sync.outcome, Outcome::Begun(_))) {
            if let Some(change) = self.change_of(&sync)? {
                sync.outcome = Outcome::Made(change);
                self.record.syncs.push(sync);
            }
            self.save()?;
        }
        let next = self.record.syncs.last().map_or(1, |sync| sync.number + 1);
        remove_tree(&self.sync_layer(next));
        Ok(next)
    }

    /// Records a sync whose layer has been written.
    pub(super) fn add_sync(&mut self, sync: Sync) -> Result<()> {
        let durable: io::Result<()> = layer::make_durable(&self.sync_layer(sync.number));
        durable.map_err(|error| self.failure(error))?;
        self.record.syncs.push(sync);
        self.save()
    }
}
