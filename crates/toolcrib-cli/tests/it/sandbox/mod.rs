//! The `sandbox` group, confined commands and `doctor`.

mod confined;
mod contract;
mod doctor;
pub mod rig;
mod session;
mod snippets;
