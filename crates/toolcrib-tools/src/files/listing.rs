//! What the tools that list paths share.

use toolcrib_core::Output;
use toolcrib_core::files::Skipped;
use toolcrib_core::text::{counted, first_few, holds_dependencies};

/// How many entries are kept for `read_output`, beyond those that are shown.
pub(crate) const MAX_KEPT_ENTRIES: usize = 100_000;

/// One line each, of which the first `shown` are shown.
pub(super) fn first_lines(lines: impl Iterator<Item = String>, shown: usize) -> Output {
    let mut text = String::new();
    let mut shown_bytes = 0;
    for (index, line) in lines.enumerate() {
        text.push_str(&one_line(&line));
        text.push('\n');
        if index < shown {
            shown_bytes = text.len();
        }
    }
    text.pop();
    Output::new(text).show_first(shown_bytes)
}

/// A name with a line break in it must not pass for two entries.
pub(super) fn one_line(name: &str) -> std::borrow::Cow<'_, str> {
    if name.contains(['\n', '\r']) { name.replace('\n', "\\n").replace('\r', "\\r").into() } else { name.into() }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What a walk passed over. Ignored, denied and binary files are only worth a word when nothing was found.
pub(crate) fn skipped_notes(skipped: &Skipped, found_nothing: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if found_nothing && skipped.ignored > 0 {
        notes.push(format!("{} skipped; no_ignore: true includes them", counted(skipped.ignored, "ignored entry")));
    }
    if found_nothing && skipped.denied > 0 {
        notes.push(format!("{} on the deny list not searched", counted(skipped.denied, "file")));
    }
    if let Some(first) = skipped.first_binary.as_ref().filter(|_| found_nothing) {
        notes.push(format!("binary files and documents, such as {first}, were not searched"));
    }
    if let Some(first) = skipped.first_ignored_dir.as_ref().filter(|path| !holds_dependencies(path)) {
        notes.push(format!("`ignored_dirs` such as {first}/ were left out; spell out their path to reach them"));
    }
    if let Some(first) = &skipped.first_link {
        notes.push(format!("links such as {first} were not followed; spell out their path to reach what they lead to"));
    }
    if let Some(first) = &skipped.first_guessed {
        let files = first_few(&[first.as_str()], 1, skipped.guessed);
        notes.push(format!("a wrong guess at the encoding may hide a match in {files}; read_file takes `encoding`"));
    }
    if let Some(first) = &skipped.first_unreadable {
        notes.push(format!("{} could not be read, such as {first}", counted(skipped.unreadable, "entry")));
    }
    notes
}
