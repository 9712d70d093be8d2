//! What a model can do about paths, reads and searches.

use toolcrib_core::report::{FileCause, FileNote, NextStep, NextSteps, NotFoundHint, PatternRole};

use super::BuiltinSteps;

pub(super) fn after_error(cause: &FileCause) -> Vec<NextStep> {
    let always = |text: &str| vec![NextStep::always(text)];
    match cause {
        FileCause::NotFound { hint: NotFoundHint::Nothing, .. } => {
            vec![NextStep::with_tool("glob", ". Find it with glob")]
        }
        FileCause::NotListable { .. } => vec![NextStep::with_tool("read_file", "; read it with read_file")],
        FileCause::IsDirectory { .. } => vec![
            NextStep::with_tool("list_directory", ", or list it with list_directory"),
            NextStep::with_tool("tree", ", or list it with tree"),
        ],
        FileCause::InsideGit { .. } => always("; use the git tools"),
        FileCause::TooLarge { limit, .. } if limit.is_for_media() => {
            always(". Make a smaller copy, or have the operator raise the limit")
        }
        FileCause::TooLarge { .. } => always(". read_file and grep_files take text of any size"),

        FileCause::BadFileType => always("; or use `glob`"),
        FileCause::LineBreakInPattern => always("; pass multiline: true to match across lines"),
        FileCause::BadRegex { uses_look_around: true, .. } => {
            always(". Match the simple part, and drop unwanted lines with `exclude`")
        }
        FileCause::BadRegex { role: PatternRole::Match, .. } => {
            always(". Escape special characters with \\, or pass literal: true")
        }
        FileCause::BadRegex { role: PatternRole::Exclude, .. } => {
            always(". It drops lines; to leave out files, use a `!` glob such as `!*.test.js`")
        }
        FileCause::RegexTimeout { .. } => always(". Simplify it, or leave that file out with a `!` glob"),
        _ => Vec::new(),
    }
}

pub(super) fn after_note(note: &FileNote) -> Vec<NextStep> {
    match note {
        FileNote::GuessedEncoding { .. } => vec![NextStep::always("; pass `encoding` if it looks wrong")],
        FileNote::About { note, .. } => BuiltinSteps.after_note(note),
        FileNote::NotRead { error, .. } => {
            error.cause().map(|cause| BuiltinSteps.after_error(cause)).unwrap_or_default()
        }
        FileNote::SecretsHidden | FileNote::LookAlikeRead { .. } | FileNote::InvalidBytes { .. } => Vec::new(),
    }
}
