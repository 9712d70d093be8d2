//! Shows what some changes did, as one diff.

use std::fmt::Write;

use toolcrib_core::Result;
use toolcrib_core::files::{Review, Reviewed};

use super::choice::Choice;
use crate::change::{Context, Spot, diff};
use crate::history::{Contents, History, Listing, Overlay, Record, Step, change_id};

pub fn review(context: &Context, history: &History, request: &Review) -> Result<Reviewed> {
    let listing = Listing { history, jail: &context.jail, session: context.session.id() };
    if request.own {
        return Ok(Reviewed::default().changes(listing.own()));
    }

    let newest = change_id(history.next_number() - 1);
    let mut listed = listing.back_to(request.id.as_ref().or(request.since.as_ref()).unwrap_or(&newest))?;
    if request.since.is_none() {
        listed.drain(..listed.len().saturating_sub(1));
    }
    let reviewed = Reviewed::default().changes(listed.iter().map(|it| it.change.clone()).collect::<Vec<_>>());
    if !request.diff {
        return Ok(reviewed);
    }

    // The diff is of what an undo of the same changes would take back.
    Ok(reviewed.diff(net_diff(context, &Choice::since(listed)?.records)))
}

/// Each file from its first state to its last. `records` are newest first.
fn net_diff(context: &Context, records: &[Record]) -> String {
    let mut overlay = Overlay::default();
    for step in records.iter().rev().flat_map(|record| record.header.file_steps()) {
        overlay.follow(step);
    }
    let mut steps = overlay.net_steps();
    if steps.iter().all(|step| matches!(step, Step::Set { .. })) {
        steps.sort_by(|one, other| one.path().cmp(other.path()));
    }

    // The bytes that a command wrote are not always saved, but the file often still has them.
    let contents = Contents::of(records);
    let on_disk = |step: &Step, hash: &str| {
        let spot = Spot::open(&context.coverage, step.path()).ok()?;
        spot.stat().ok()?.filter(|stat| stat.size() <= diff::MAX_COMPARED_BYTES)?;
        spot.read().ok().filter(|bytes| blake3::hash(bytes).to_hex().as_str() == hash)
    };
    let mut text =
        diff::render(context, &steps, |index, hash| contents.bytes(hash).ok().or_else(|| on_disk(&steps[index], hash)));

    for value in records.iter().rev().flat_map(|record| &record.header.git) {
        let _ = writeln!(text, "{value}");
    }
    text
}
