//! What lasts of a root for as long as the session does. A reload or a tool's own settings only lay new rules over it.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use toolcrib_core::{Config, Session};

use crate::jail::Jail;
use crate::journal;
use crate::search::index::Index;
use crate::state::StateDir;
use crate::tracker::Tracker;

pub struct Workspace {
    pub(crate) journal: Arc<journal::Shared>,
    tracker: Arc<Tracker>,
    indexes: Kept<String, Index>,
}

/// Values by key. One that nobody uses stays until another is needed, so that it survives a gap between its users.
struct Kept<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Kept<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Kept<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other, value| *other == key || Arc::strong_count(value) > 1);
        all.entry(key).or_insert_with(|| Arc::new(make())).clone()
    }
}

impl Workspace {
    /// The session's workspace for the jail's main root. A directory that has taken the root's place is another one.
    pub fn of(session: &Session, jail: &Jail, state: &StateDir) -> Arc<Self> {
        let root = jail.main_root().ok().map(|root| (root.path.clone(), root.stat.inode()));
        let all = session.state::<Kept<(Option<(PathBuf, u64)>, Option<PathBuf>), Self>>();
        let tracker = session.state::<Tracker>();
        all.get((root, state.location("").ok()), || Self {
            journal: Arc::new(journal::Shared::new(state, tracker.clone())),
            tracker,
            indexes: Kept::default(),
        })
    }

    /// All of a session's workspaces share it, so that a server holds one inotify instance.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// An index must not hold what is denied, so there is one for each choice of what it may read.
    pub fn index(&self, jail: &Arc<Jail>, config: &Arc<Config>, state: &StateDir) -> Arc<Index> {
        let reads =
            format!("{:?}", (jail.classifier().settings().search_key(), config.search_index, config.max_file_bytes));
        // Another format has another directory, so each version leaves the other's alone.
        let directory = state.path("index-2").ok().filter(|_| config.search_index);
        let path = directory.map(|directory| directory.join(&blake3::hash(reads.as_bytes()).to_hex()[..32]));
        self.indexes.get(reads, || Index::new(jail, config, &self.tracker, path))
    }
}
