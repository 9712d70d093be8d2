use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolcrib_core::{ErrorCode, Result};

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

    fn files(&self) -> MutexGuard<'_, HashMap<u64, Arc<File>>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, id: u64) -> Result<Arc<File>> {
        self.files()
            .get(&id)
            .cloned()
            .ok_or_else(|| ErrorCode::Cancelled.with("the content to write was already released"))
    }

    pub fn append(&self, id: Option<u64>, bytes: &[u8]) -> Result<u64> {
        let directory = self.state.path("spool")?;
        let failed = |error| state_error(&directory, &error);
        let file = match id {
            Some(id) => self.get(id)?,
            None => Arc::new(tempfile::tempfile_in(self.state.make("spool")?).map_err(failed)?),
        };
        (&*file).write_all(bytes).map_err(failed)?;
        Ok(id.unwrap_or_else(|| {
            let id = fastrand::u64(..1 << 53);
            self.files().insert(id, file);
            id
        }))
    }

    pub fn release(&self, id: u64) {
        self.files().remove(&id);
    }
}
