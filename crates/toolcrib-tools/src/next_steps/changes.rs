//! What a model can do about a change that was refused.

use toolcrib_core::report::{ChangeCause, NextStep};

pub(super) fn after_error(cause: &ChangeCause) -> Vec<NextStep> {
    let step = match cause {
        ChangeCause::TooLargeToUndo { .. } => ". Make it in smaller parts, or have the operator raise the limit",
        ChangeCause::AlreadyExists { .. } => "; change it, or delete it first",
        ChangeCause::ParentIsFile { .. } => "; choose another path",
        ChangeCause::NamesDirectory { .. } => "; add a file name",
        ChangeCause::NotEmpty { .. } => "; pass recursive: true",
        ChangeCause::WrittenTwice { .. } => "; make it one change",
        ChangeCause::SpecialFile { .. } => ". Remove it with a command such as rm, or ask the user to, and try again",
        ChangeCause::MoveOverFile { .. } => "; pass overwrite: true to replace it",
        ChangeCause::MoveToDirectory { from, into, .. } => {
            &format!(". To move {from} into it, give the full new path: {into}")
        }
        ChangeCause::ChangedSinceRead { .. } => "; read it again",
        ChangeCause::ChangedUnseen { .. } => ". Read it again with read_file first",
        ChangeCause::ChangedMeanwhile { .. } => "; look at it again",
        ChangeCause::RecoveredInstead(_) => "; look at the files, and ask again if need be",
        _ => return Vec::new(),
    };
    vec![NextStep::always(step)]
}
