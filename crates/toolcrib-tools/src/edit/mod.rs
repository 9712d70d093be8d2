//! The `edit` group.

mod apply_patch;
mod cells;
pub(crate) mod create_directory;
pub(crate) mod delete_file;
mod document;
pub(crate) mod edit_file;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod indentation;
mod independent;
pub(crate) mod insert;
mod list_changes;
mod matching;
pub(crate) mod move_file;
mod multi_edit;
mod near_miss;
mod patch;
pub(crate) mod pattern;
mod replace_in_files;
mod slips;
mod undo;
mod write_file;

use toolcrib_core::Tool;

/// How much of a change's diff its result shows. A dry run shows it all.
const SHORT_DIFF_BYTES: usize = 3000;

pub(crate) mod args {
    pub use super::apply_patch::ApplyPatch;
    pub use super::create_directory::CreateDirectory;
    pub use super::delete_file::DeleteFile;
    pub use super::edit_file::EditFile;
    pub use super::list_changes::ListChanges;
    pub use super::matching::Edit;
    pub use super::move_file::MoveFile;
    pub use super::multi_edit::MultiEdit;
    pub use super::replace_in_files::ReplaceInFiles;
    pub use super::undo::{ChangeId, Undo};
    pub use super::write_file::{LineEnding, WriteFile};
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![
        write_file::tool(),
        edit_file::tool(),
        multi_edit::tool(),
        replace_in_files::tool(),
        apply_patch::tool(),
        create_directory::tool(),
        move_file::tool(),
        delete_file::tool(),
        list_changes::tool(),
        undo::tool(),
    ]
}
