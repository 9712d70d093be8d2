//! What a model can do about commands, sandboxes and background processes.

use toolcrib_core::process::Origin;
use toolcrib_core::report::{CommandCause, CommandNote, NextStep};

pub(super) fn after_error(cause: &CommandCause) -> Vec<NextStep> {
    let step = match cause {
        CommandCause::ArgumentsTooLong => NextStep::always("; pass long text by `stdin` or in a file"),
        CommandCause::ScratchPathTaken { .. } => NextStep::always("; leave one out"),
        CommandCause::SaveOutsideScratch => NextStep::always("; write the file there"),
        CommandCause::TooMuchToSave { .. } => NextStep::always("; save less"),
        CommandCause::TooManyProcesses { .. } => NextStep::with_tool("process_kill", ". End one with process_kill"),
        CommandCause::AmbiguousName { ids } => NextStep::always(format!("; pass one of: {}", ids.join(", "))),
        // The others are for the operator to cure, and name the setting themselves.
        _ => return Vec::new(),
    };
    vec![step]
}

pub(super) fn after_note(note: &CommandNote) -> Vec<NextStep> {
    match note {
        CommandNote::NoSigningKeys => vec![NextStep::with_tool("git_commit", "; commit with git_commit, which signs")],
        CommandNote::LeftoversEnded { origin: Origin::Shell } => {
            vec![NextStep::with_tool("shell", "; to keep one running, pass `background` and leave out the &")]
        }
        CommandNote::WaitsForInput => vec![NextStep::with_tool("process_input", "; answer with process_input")],
        CommandNote::OutlastedItsCall { .. } => {
            vec![NextStep::with_tool("process_output", "; wait for it with process_output and `until_exit`")]
        }
        _ => Vec::new(),
    }
}
