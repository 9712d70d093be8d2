//! Adds up what a walk passed over, and picks the examples that a result names.

use toolcrib_core::files::Skipped;
use toolcrib_core::text::holds_dependencies;

/// Of the binary files, these are the ones in which a person would expect text to be found.
const DOCUMENTS: [&str; 6] = [".pdf", ".docx", ".xlsx", ".pptx", ".odt", ".ods"];

pub fn merge(total: &mut Skipped, part: Skipped) {
    total.ignored += part.ignored;
    total.denied += part.denied;
    total.unreadable += part.unreadable;
    keep_first(&mut total.first_unreadable, part.first_unreadable, |_| false);
    total.selected_nothing |= part.selected_nothing;
    total.guessed += part.guessed;
    keep_first(&mut total.first_guessed, part.first_guessed, |_| false);
    keep_first(&mut total.first_link, part.first_link, |_| false);
    keep_first(&mut total.first_binary, part.first_binary, |path| !DOCUMENTS.iter().any(|end| path.ends_with(end)));
    keep_first(&mut total.first_ignored_dir, part.first_ignored_dir, holds_dependencies);
}

/// Keeps the same example whatever order the threads meet them in, and a `dull` one only for want of another.
fn keep_first(kept: &mut Option<String>, other: Option<String>, dull: fn(&str) -> bool) {
    *kept = kept.take().into_iter().chain(other).min_by(|a, b| (dull(a), a).cmp(&(dull(b), b)));
}
