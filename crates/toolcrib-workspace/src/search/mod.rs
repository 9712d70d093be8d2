//! Lists and searches the workspace.

pub mod grep;
pub mod index;
pub mod listing;
pub mod walk;

use std::sync::Arc;

use toolcrib_core::Config;

use crate::jail::Jail;

/// What reads work on.
pub struct Tree {
    pub jail: Arc<Jail>,
    pub config: Arc<Config>,
    pub index: Arc<index::Index>,
}
