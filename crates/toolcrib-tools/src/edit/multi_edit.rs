use std::borrow::Cow;
use std::sync::Arc;

use serde_json::json;
use toolcrib_core::files::Changes;
use toolcrib_core::text::diff;
use toolcrib_core::text::notebook::is_notebook;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments, cancellable};

use super::document::{Document, detect};
use super::independent;
use super::matching::{Edit, MatchNote};
use super::slips::{self, Asking};
use super::{SHORT_DIFF_BYTES, cells};
use crate::syntax;

arguments! {
    /// Make several edits to one file, all or nothing.
    pub struct MultiEdit for "multi_edit" {
        required {
            path: String,
            /// Applied in order, each as in edit_file.
            #[schemars(length(min = 1))]
            edits: Vec<Edit>,
        }
        optional {
            dry_run: bool,
            /// Writes text that looks like a mistake.
            #[schemars(skip)]
            insist: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    let edits = json!([{"old_string": "import os", "new_string": "import sys"}, {"old_string": "os.", "new_string": "sys.", "replace_all": true}]);
    Tool::typed(run)
        .unlisted_flag(slips::INSIST)
        .paths(|args| vec![args.path.clone()])
        .example(json!({"path": "app.py", "edits": edits}))
        .into()
}

async fn run(args: MultiEdit, (changes, config): (Changes, Arc<Config>)) -> Result<Output> {
    edit(changes, config, &args.path, args.edits, Asking { dry_run: args.dry_run, insist: args.insist }).await
}

pub(super) async fn edit(
    changes: Changes,
    config: Arc<Config>,
    path: &str,
    edits: Vec<Edit>,
    asking: Asking,
) -> Result<Output> {
    let dry_run = asking.dry_run;
    let file = changes.load(path).await?;
    cancellable(move |call| {
        let encoding = detect(&file.path, &file.bytes)?;
        let (mut bytes, mut notes) = (Cow::Borrowed(&*file.bytes), Vec::from_iter(encoding.note()));
        let is_notebook = is_notebook(&file.path);
        let (apply, mut is_exact) = (if is_notebook { cells::apply } else { Edit::apply }, true);
        let at_once = (!is_notebook).then(|| independent::apply(&edits, &file.bytes, encoding)).flatten();
        let one_by_one = if at_once.is_some() { &[] } else { &edits[..] };
        bytes = at_once.map_or(bytes, Cow::Owned);
        for (index, edit) in one_by_one.iter().enumerate() {
            call.check()?;
            let which =
                if edits.len() > 1 { format!("edit {} of {}: ", index + 1, edits.len()) } else { String::new() };
            let edited = apply(edit, &bytes, encoding, config.max_file_bytes.bytes()).map_err(|error| {
                let unchanged = if edits.len() > 1 { " is unchanged" } else { "" };
                error.code().with(format!("{}{unchanged}: {which}{}", file.path, error.message()))
            })?;
            let matched_loosely = matches!(edited.note, Some(MatchNote::Loose { .. }));
            // In a notebook, a backslash may have been taken for JSON's.
            let may_be_misread = is_notebook && edit.strings().1.contains('\\');
            is_exact &= !matched_loosely && !may_be_misread;
            notes.extend(edited.note.map(|note| format!("{which}{note}")));
            bytes = Cow::Owned(edited.bytes);
        }
        if *bytes == *file.bytes {
            return Err(
                ErrorCode::NoChange.with(format!("{} already reads that way, so nothing was changed", file.path))
            );
        }
        let (before, after) = (Document::new(&file.bytes, encoding), Document::new(&bytes, encoding));
        notes.extend(syntax::warning(&file.path, Some(before.text()), after.text()));
        let sources = [&before, &after].map(|json| is_notebook.then(|| cells::sources(json.text())).flatten());
        let (old, new, in_cells) = match &sources {
            [Some(old), Some(new)] if old != new => (old.as_str(), new.as_str(), true),
            _ => (before.text(), after.text(), false),
        };
        let slip = slips::find(&file.path, old, new);
        let verb = if dry_run { "Would edit" } else { "Edited" };
        let text = match config.edit_diffs || dry_run || !is_exact {
            true if old == new => format!("{verb} {}\nOnly line endings differ.", file.path),
            true if in_cells => format!("{verb} {}\n{}", file.path, cells::diff(old, new)),
            true => format!("{verb} {}\n{}", file.path, diff::unified(old, new, 2)),
            false if in_cells => verb.to_owned(),
            false => format!("{verb} {}", changed_lines(old, new)),
        };
        let output = slips::check(Output::new(text).notes(notes), slip, asking, &changes)?;
        changes.set_dry_run(dry_run);
        changes.replace(&file, bytes.into_owned());
        Ok(if dry_run { output } else { output.show_first(SHORT_DIFF_BYTES) })
    })
    .await
}

/// `line 12` or `lines 12-14`: from the first that differs to the last, as they are numbered now.
fn changed_lines(old: &str, new: &str) -> String {
    let (prefix, suffix) = diff::common_ends(old, new);
    let line_at = |at: usize| memchr::memchr_iter(b'\n', &new.as_bytes()[..at]).count() + 1;
    match (line_at(prefix), line_at((new.len() - suffix).saturating_sub(1).max(prefix))) {
        (first, last) if first == last => format!("line {first}"),
        (first, last) => format!("lines {first}-{last}"),
    }
}
