//! Content that is too large to hold in memory until its commit, such as a download.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::Result;
use toolcrib_core::report::ChangeCause;

use crate::state::{StateDir, state_error};

/// Content that waits for a commit, in nameless files that vanish with this process.
pub struct Spools {
    state: StateDir,
    files: Mutex<HashMap<u64, Arc<File>>>,
}

impl Spools {
    pub fn new(state: StateDir) -> Self {
        Self { state, files: Mutex::default() }
    }

    pub fn get(&self, id: u64) -> Result<Arc<File>> {
        self.files.lock().get(&id).cloned().ok_or_else(|| ChangeCause::SpoolReleased.into())
    }

    /// Adds bytes to a spool, or to a new one, and returns its id.
    pub fn append(&self, id: Option<u64>, bytes: &[u8]) -> Result<u64> {
        let directory = self.state.path("spool")?;
        let failed = |error| state_error(&directory, &error);
        let file = match id {
            Some(id) => self.get(id)?,
            None => Arc::new(tempfile::tempfile_in(self.state.make("spool")?).map_err(failed)?),
        };
        (&*file).write_all(bytes).map_err(failed)?;

        if let Some(id) = id {
            return Ok(id);
        }
        // An id travels through JSON, whose numbers are exact only below 2^53.
        let id = fastrand::u64(..1 << 53);
        self.files.lock().insert(id, file);
        Ok(id)
    }

    pub fn release(&self, id: u64) {
        self.files.lock().remove(&id);
    }
}
