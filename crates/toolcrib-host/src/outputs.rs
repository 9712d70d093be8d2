//! Keeps the whole text of results that were cut to the token budget, for `read_output`.
//!
//! Each is a file in the state directory, so that a later process can page it too. The oldest go when there are too many.

use std::io::Write;
use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::outputs::OutputStore;
use toolcrib_core::report::HostCause;
use toolcrib_core::text::shorten;
use toolcrib_workspace::state::{StateDir, state_error};

const MAX_OUTPUTS: usize = 256;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

pub(crate) struct StoredOutputs(StateDir);

impl StoredOutputs {
    pub fn new(state: StateDir) -> Self {
        Self(state)
    }
}

impl OutputStore for StoredOutputs {
    fn put(&self, text: &str) -> Result<String> {
        let directory = self.0.make("outputs")?;
        // Named by content, so the same result always reads the same.
        let id = format!("out_{}", &blake3::hash(text.as_bytes()).to_hex()[..10]);
        drop_oldest(&directory, text.len() as u64);
        let store = || {
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            file.write_all(text.as_bytes())?;
            file.persist(directory.join(&id)).map_err(|failure| failure.error)
        };
        store().map_err(|error| state_error(&directory, &error))?;
        Ok(id)
    }

    fn get(&self, id: &str) -> Result<String> {
        let well_formed =
            id.strip_prefix("out_").is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let directory = self.0.path("outputs")?;
        if well_formed && let Ok(text) = std::fs::read_to_string(directory.join(id)) {
            return Ok(text);
        }

        let id = shorten(id, 40).into_owned();
        Err(HostCause::OutputExpired { id, max_outputs: MAX_OUTPUTS, max_bytes: MAX_TOTAL_BYTES }.into())
    }
}

/// Makes room for `incoming` bytes. Another process may be doing the same, so failures are passed over.
fn drop_oldest(directory: &Path, incoming: u64) {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let described =
        entries.filter_map(|entry| entry.metadata().ok().map(|file| (file.modified().ok(), file.len(), entry)));
    let mut newest_first: Vec<_> = described.collect();
    newest_first.sort_by_key(|(modified, ..)| std::cmp::Reverse(*modified));
    let mut total = incoming;
    for (index, (_, size, entry)) in newest_first.into_iter().enumerate() {
        total += size;
        if index + 1 >= MAX_OUTPUTS || total > MAX_TOTAL_BYTES {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
