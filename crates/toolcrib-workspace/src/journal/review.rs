//! Shows changes as a diff.

use std::collections::BTreeMap;
use std::path::Path;

use toolcrib_core::files::{Review, Reviewed};
use toolcrib_core::text::counted;
use toolcrib_core::{Call, Result};

use super::git_state;
use super::history::History;
use super::record::{Record, content_in};
use super::step::{Spot, Step, steps_of};
use super::sweep::OUTSIDE;
use super::{Journal, preview};

impl Journal {
    pub fn review(&self, request: &Review, call: &Call) -> Result<Reviewed> {
        let _reading = self.read_only(call)?;
        let store = self.open_store(self.state.path("journal")?)?;
        let history = History::new(&store, &self.jail);
        if request.own {
            return Ok(Reviewed::default().changes(history.own(self.session.id())));
        }
        let newest = super::change_id(store.next_number() - 1);
        let (mut changes, mut records) = (Vec::new(), Vec::new());
        let mut entries =
            history.back_to(request.id.as_ref().or(request.since.as_ref()).unwrap_or(&newest))?.peekable();
        while let Some((record, change)) = entries.next() {
            let is_named = entries.peek().is_none();
            if request.diff
                && (is_named || (request.since.is_some() && change.tool != OUTSIDE && change.conflicts.is_empty()))
            {
                records.push(record?);
            }
            if is_named || request.since.is_some() {
                changes.push(change);
            }
        }
        Ok(Reviewed::default().changes(changes).diff(self.diff(&net_steps(&records), &records)))
    }

    /// Of git's own files only the refs are shown, and of denied files nothing.
    pub fn diff(&self, steps: &[Step], records: &[Record]) -> String {
        let is_shown = |path: &Path| {
            let within_git = git_state::directory_of(path).and_then(|git| path.strip_prefix(git).ok());
            within_git.is_none_or(|path| path == "HEAD" || (path.starts_with("refs") && path.iter().count() > 1))
        };
        let shown: Vec<Step> =
            steps.iter().filter(|step| step.effects().iter().all(|(path, ..)| is_shown(path))).cloned().collect();
        let text = preview::render(&self.jail, &shown, |index, hash| {
            let Step::Set { path, .. } = &shown[index] else { return None };
            let on_disk = || {
                let (spot, mut bytes) = (Spot::open(&self.jail, &path.0).ok()?, Vec::new());
                spot.stat().ok()?.filter(|stat| stat.size() <= preview::MAX_COMPARED_BYTES)?;
                (spot.observe(spot.name, &mut bytes).ok()?.0.hash() == Some(hash)).then_some(bytes)
            };
            (!self.jail.is_denied(&path.0, false)).then(|| content_in(records, hash).or_else(on_disk)).flatten()
        });
        match steps.len() - shown.len() {
            0 => text,
            more => format!("{text}and {} in .git\n", counted(more, "other entry")),
        }
    }
}

/// The renames of `records`, which are newest first, and each other path from its first state to its last.
fn net_steps(records: &[Record]) -> Vec<Step> {
    let (mut renames, mut net) = (Vec::new(), BTreeMap::new());
    for step in records.iter().rev().flat_map(|record| &record.header.steps) {
        match step {
            Step::Rename { .. } => renames.push(step.clone()),
            Step::Set { path, before, after } => {
                net.entry(path.0.clone()).or_insert((before.clone(), after.clone())).1 = after.clone()
            }
        }
    }
    renames.extend(steps_of(net.into_iter().filter(|(_, (before, after))| !after.is_exactly(before))));
    renames.sort_by(|one, other| one.effects()[0].0.cmp(other.effects()[0].0));
    renames
}
