//! The `edit` group.

mod anchors;
mod cases;
mod edits;
mod patches;
mod properties;
mod slips;
mod tree_changes;
mod undo;
mod unseen;
