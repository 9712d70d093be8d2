use std::collections::VecDeque;

use crate::results;
use serde_json::json;
use toolcrib_core::files::{Entry, Files, Kind, Listing, Selection, Walk};
use toolcrib_core::text::counted;
use toolcrib_core::{Output, Result, Tool, arguments, blocking};

use super::listing::{self, MAX_KEPT_ENTRIES};

const MAX_SHOWN: usize = 500;

arguments! {
    /// Show a directory tree, without ignored files.
    pub struct Tree for "tree" {
        optional {
            path: String,
            /// Default 3.
            #[schemars(range(min = 1))]
            depth: Option<usize>,
            /// Include dot files.
            hidden: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Entries>()
        .alias("max_depth", "depth")
        .paths(|args| vec![args.path.clone()])
        .guidance("get your bearings in a new project.")
        .example(json!({"depth": 2}))
        .into()
}

pub(super) async fn run(args: Tree, files: Files) -> Result<Output> {
    let selection = Selection::default().path(args.path).max_depth(args.depth.unwrap_or(3)).skip_hidden(!args.hidden);
    let request = Walk::default().selection(selection).include_directories(true).shallow_first(true);
    let found = files.walk(request.limit(MAX_KEPT_ENTRIES)).await?;
    blocking(move || Ok(render(&found).with_data(|| results::Entries::new(found, false)))).await
}

fn render(found: &Listing) -> Output {
    let notes = listing::skipped_notes(&found.skipped, false);
    if found.entries.is_empty() {
        return Output::new("Nothing here but hidden or ignored entries, if any.")
            .suggest("list_directory", Some("list_directory shows those"))
            .notes(notes);
    }
    let slashes = |entry: &Entry| entry.path.matches('/').count();
    let depths: Vec<usize> = found.entries.iter().map(|entry| slashes(entry) - slashes(&found.entries[0])).collect();
    // The last list holds the top level.
    let mut children = vec![Vec::new(); depths.len() + 1];
    let mut above: Vec<usize> = Vec::new();
    for (index, depth) in depths.iter().enumerate() {
        above.truncate(*depth);
        children[above.last().copied().unwrap_or(depths.len())].push(index);
        above.push(index);
    }
    let shown = share_out(&children);
    let line = |index: usize| {
        let entry = &found.entries[index];
        let listed = children[index].iter().filter(|child| shown[**child]).count();
        let mark = match (entry.kind, entry.children.max(children[index].len()) - listed) {
            (Kind::Directory, 0) => "/".to_owned(),
            (Kind::Directory, left_out) => format!("/ (+{left_out})"),
            (Kind::Link, _) => "@".to_owned(),
            _ => String::new(),
        };
        format!("{}{}{mark}", "  ".repeat(depths[index]), listing::file_name(&entry.path))
    };
    let output =
        listing::first_lines((0..depths.len()).filter(|index| shown[*index]).map(line), MAX_SHOWN).notes(notes);
    match found.total - shown.iter().filter(|shown| **shown).count() {
        0 => output,
        left_out => output.mark_truncated().note(format!(
            "truncated: {} not shown, marked (+N). Call tree with one of those directories as `path`",
            counted(left_out, "entry")
        )),
    }
}

/// Chooses entries level by level. Within a level the directories take turns, so that no one of them crowds out the rest.
fn share_out(children: &[Vec<usize>]) -> Vec<bool> {
    let mut shown = vec![false; children.len() - 1];
    let mut level = children[shown.len()].clone();
    let mut room = MAX_SHOWN.saturating_sub(level.len());
    while !level.is_empty() {
        level.iter().for_each(|index| shown[*index] = true);
        let mut turns: VecDeque<_> = level.drain(..).map(|index| children[index].iter()).collect();
        while let Some(mut turn) = turns.pop_front().filter(|_| room > 0) {
            if let Some(child) = turn.next() {
                level.push(*child);
                room -= 1;
                turns.push_back(turn);
            }
        }
    }
    shown
}
