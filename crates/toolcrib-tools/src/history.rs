//! The words for changes, which the tools and the command line share.

use toolcrib_core::files::{Change, Undo, Undone};

const MAX_NAMED_PATHS: usize = 5;

/// What an undo did, or in a dry run what it would do.
pub fn describe_undo(request: &Undo, Undone { change, diff, .. }: &Undone) -> String {
    let verb = if request.dry_run { "Would undo" } else { "Undid" };
    let later = if request.since.is_some() { " and all after it" } else { "" };
    format!("{verb} {} ({}){later}: {}\n{diff}", change.id, change.tool, paths(change)).trim_end().to_owned()
}

/// One line of the history.
pub fn describe(change: &Change) -> String {
    let time = i64::try_from(change.time).ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    let undoes = change.undoes.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
    let state = match &change.conflicts[..] {
        _ if change.id == "pending" => {
            " (interrupted, so the files may hold part of it until the next change or start with --exec)".to_owned()
        }
        _ if change.undone => " (undone)".to_owned(),
        [] => String::new(),
        left => format!(" (interrupted and taken back, except for a conflict in {})", left.join(", ")),
    };
    format!("{} {} {}{undoes}: {}{state}", change.id, time.unwrap_or_default(), change.tool, paths(change))
}

fn paths(change: &Change) -> String {
    toolcrib_core::text::first_few(&change.paths, MAX_NAMED_PATHS, change.path_count)
}
