//! What lasts of a root for as long as the session does. A reload or a tool's own settings only lay new rules over it.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use toolcrib_core::{Config, Session};

use crate::jail::Jail;
use crate::journal::Ledger;
use crate::search::index::Index;
use crate::state::StateDir;

pub struct Workspace {
    pub ledger: Ledger,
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
        all.get((root, state.location("").ok()), || Self { ledger: Ledger::new(state), indexes: Kept::default() })
    }

    /// An index must not hold what is denied, so there is one for each choice of what it may read.
    pub fn index(&self, jail: &Arc<Jail>, config: &Arc<Config>, state: &StateDir) -> Arc<Index> {
        // A denial can be anchored at any root.
        let roots: Vec<_> = jail.roots.iter().map(|root| &root.path).collect();
        let denials = (jail.denials(), roots);
        let reads = format!("{:?}", (denials, &config.ignored_dirs, config.search_index, config.max_file_bytes));
        // Another format has another directory, so each version leaves the other's alone.
        let directory = state.path("index-2").ok().filter(|_| config.search_index);
        let path = directory.map(|directory| directory.join(&blake3::hash(reads.as_bytes()).to_hex()[..32]));
        self.indexes.get(reads, || Index::new(jail, config, path))
    }
}
