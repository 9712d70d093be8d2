//! The store that keeps the whole of a cut result for `read_output`.

use std::sync::Arc;

use crate::{Access, Config, Handle, Ports, Result, Scope, blocking};

/// The most that is kept of one result.
pub const MAX_STORED_BYTES: usize = 16 << 20;

/// A longer line is paged in pieces of this size, so that any line can be read whole.
const ROW_BYTES: usize = 1000;

/// Keeps texts by id, dropping the oldest past its cap. Both methods may block.
pub trait OutputStore: Send + Sync {
    /// Stores `text` and returns an id such as `out_3f9a12c4`.
    fn put(&self, text: &str) -> Result<String>;
    fn get(&self, id: &str) -> Result<String>;
}

/// Splits `text` into the lines that `read_output` counts. Joined, they are `text` again.
pub fn rows(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let longest = text.floor_char_boundary(ROW_BYTES);
        let end = memchr::memchr(b'\n', &text.as_bytes()[..longest]).map_or(longest, |at| at + 1);
        let (row, rest) = text.split_at(end);
        text = rest;
        (!row.is_empty()).then_some(row)
    })
}

/// Stores and fetches cut results.
pub struct Outputs(Arc<Ports>, Arc<Config>);

impl Handle for Outputs {
    const ACCESS: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        Self(scope.ports.clone(), scope.config.clone())
    }
}

impl Outputs {
    pub async fn put(&self, text: String) -> Result<String> {
        let store = self.0.get::<dyn OutputStore>()?;
        let keys = self.1.keys();
        blocking(move || store.put(&keys.hide(text))).await
    }

    pub async fn get(&self, id: String) -> Result<String> {
        let store = self.0.get::<dyn OutputStore>()?;
        blocking(move || store.get(&id)).await
    }
}
