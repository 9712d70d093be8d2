//! Keeps an agent from overwriting changes that it has not seen.
//!
//! The version of each file that an agent reads or writes whole is remembered for the session. If the file is another
//! when the agent comes to overwrite it, the history is asked whether the agent's own edits and commands lead from the
//! one to the other. If they do not, someone else has changed it.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use parking_lot::Mutex;
use toolcrib_core::files::{FileBytes, ReadBytes};
use toolcrib_core::report::ChangeCause;
use toolcrib_core::{Call, Result};

use super::Journal;
use crate::history::Step;
use crate::jail::locate::Lookup;
use crate::read;

#[derive(Default)]
pub struct SeenFiles(Mutex<HashMap<Key, Seen>>);

/// Subagents share their parent's session, but not what it has read.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    agent: Option<String>,
    shown_path: String,
}

impl Key {
    fn new(call: &Call, shown_path: &str) -> Self {
        Self { agent: call.agent().map(str::to_owned), shown_path: shown_path.to_owned() }
    }
}

#[derive(Clone)]
struct Seen {
    /// The hash of its bytes. For a file of which only a part was loaded, its size and times.
    version: String,
    /// In seconds since the Unix epoch, as in the history.
    time: u64,
}

impl Journal {
    pub(crate) fn remember(&self, call: &Call, shown_path: &str, version: String) {
        let time = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        self.shared.seen.0.lock().insert(Key::new(call, shown_path), Seen { version, time });
    }

    /// Fails if someone else has changed a file since the caller saw it. `loaded` is the file now, with its hash.
    pub(crate) fn check_seen(&self, call: &Call, loaded: &FileBytes, outside_jail: bool) -> Result<()> {
        let Some(seen) = self.shared.seen.0.lock().get(&Key::new(call, &loaded.path)).cloned() else { return Ok(()) };
        if seen.version == loaded.version {
            return Ok(());
        }

        let metadata_only = ReadBytes::default().path(&loaded.path).length(0_u64).outside_jail(outside_jail);
        if read::bytes(&self.jail, &metadata_only)?.version == seen.version {
            return Ok(());
        }
        if self.own_versions(call, &loaded.path, outside_jail, seen)?.contains(&Some(loaded.version.clone())) {
            return Ok(());
        }
        Err(ChangeCause::ChangedUnseen { path: loaded.path.clone() }.into())
    }

    /// The hashes that the caller's own changes have made of what it saw. `None` stands for a time with no file there.
    fn own_versions(&self, call: &Call, path: &str, outside_jail: bool, seen: Seen) -> Result<HashSet<Option<String>>> {
        let absolute = self.jail.locate(path, Lookup { outside_jail, ..Lookup::default() })?.absolute();
        let directory = self.state.path("journal")?;
        if !directory.exists() {
            return Ok(HashSet::new());
        }
        let history = self.open_history(directory)?;
        let newest_first = history.numbers().rev().filter_map(|number| history.read(number).ok().flatten());
        let since: Vec<_> = newest_first.take_while(|record| record.header.time >= seen.time).collect();

        let mut versions = HashSet::from([Some(seen.version)]);
        for header in since.iter().rev().map(|record| &record.header) {
            let author = &header.author;
            if header.is_outside() || author.session != self.session.id() || author.agent.as_deref() != call.agent() {
                continue;
            }
            for effect in header.steps.iter().flat_map(Step::effects).filter(|effect| effect.path == absolute) {
                if versions.contains(&effect.before.hash().map(str::to_owned)) {
                    versions.insert(effect.after.hash().map(str::to_owned));
                }
            }
        }
        Ok(versions)
    }
}
