//! Lists and searches the workspace.
//!
//! Both go through one parallel [`walk`], which applies the globs and asks the classifier what to leave out. [`listing`]
//! collects the entries that it visits, and [`grep`] searches their contents. The [`index`] spares the walk most of its
//! work in a large tree, and never changes a result.

pub mod grep;
pub mod index;
pub mod listing;
pub mod walk;

use std::sync::Arc;

use toolcrib_core::Config;

use crate::jail::Jail;

/// What a listing or a search works on.
pub struct Tree {
    pub jail: Arc<Jail>,
    pub config: Arc<Config>,
    pub index: Arc<index::Index>,
}
