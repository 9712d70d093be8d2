//! The `sandbox` group, confined commands and `doctor`.

mod confined;
mod contract;
mod doctor;
mod everyday;
mod git;
mod in_a_container;
mod planting;
pub mod rig;
mod secrets;
mod session;
mod snippets;
