//! What a fork and its parent last had in common, which a three-way merge starts from.
//!
//! At first that is the fork's base. Each merge or update lays a *sync* over it: a layer of what it carried across.
//! A sync counts only while its change stands in the history of the side that received it. So after `undo` takes a
//! merge back, the work is the fork's again, and after a kill the history decides whether the merge was made.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcrib_core::{Config, Result};
use toolcrib_sys::fs::remove_tree;

use super::tree::Tree;
use super::{Direction, Fork, layer};
use crate::history::{History, Listing};
use crate::state::StateDir;
use crate::store::Objects;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sync {
    /// Names its layer.
    pub number: u64,
    pub direction: Direction,
    pub outcome: Outcome,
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

    /// The number of a sync's change if the history has it, and whether the sync counts.
    fn look_up(&self, sync: &Sync) -> Result<(Option<u64>, bool)> {
        let (Outcome::Begun(first) | Outcome::Made(first)) = sync.outcome else { return Ok((None, true)) };
        // A change that has been evicted from the history can no longer be undone.
        let if_missing = (None, matches!(sync.outcome, Outcome::Made(_)));
        let Some(history) = self.history(sync.direction)? else { return Ok(if_missing) };

        let label = self.label(sync.direction);
        let listing = Listing { history: &history, jail: &self.site().jail, session: "" };
        let since = history.numbers().rev().take_while(|number| *number >= first).zip(listing.changes());
        let own = since.filter(|(number, listed)| match sync.outcome {
            Outcome::Made(made) => *number == made,
            _ => listed.change.tool == label,
        });
        // A recovery that met someone's edits has left only a part of the change.
        let stands = |change: &toolcrib_core::files::Change| !change.undone && change.conflicts.is_empty();
        Ok(own.last().map_or(if_missing, |(number, listed)| (Some(number), stands(&listed.change))))
    }

    pub(super) fn ancestor(&self, base: &Tree) -> Result<Tree> {
        let mut tree = base.clone();
        for sync in &self.record.syncs {
            if self.look_up(sync)?.1 {
                layer::apply(&self.sync_layer(sync.number), &mut tree).map_err(|error| self.failure(error))?;
            }
        }
        Ok(tree)
    }

    /// Settles a sync that a kill left open, and returns the number for the next. Both sides must have recovered.
    pub(super) fn settle_syncs(&mut self) -> Result<u64> {
        if let Some(mut sync) = self.record.syncs.pop_if(|sync| matches!(sync.outcome, Outcome::Begun(_))) {
            if let Some(change) = self.look_up(&sync)?.0 {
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
