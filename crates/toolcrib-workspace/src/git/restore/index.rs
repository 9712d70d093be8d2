//! Takes back some paths of an index, and leaves the other entries as they are.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;

use super::{Obstacle, Rewound};
use crate::git::bytes::{Bytes, parents};
use crate::git::directory::GitDir;
use crate::git::index::{CachedStat, Entry, Index, Staged};
use crate::git::objects::Objects;
use crate::git::refs::Writes;
use crate::git::value::StagedChange;

pub struct IndexRestore {
    index: Index,
    paths: BTreeMap<Bytes, Rewound<Vec<Staged>>>,
}

impl IndexRestore {
    pub fn read(directory: &GitDir) -> io::Result<Self> {
        Ok(Self { index: directory.index()?, paths: BTreeMap::new() })
    }

    pub fn take_back(&mut self, changes: &[StagedChange]) {
        for StagedChange { name, before, after } in changes {
            let stored = || Rewound::new(entries_named(&self.index.entries, name).map(|entry| entry.staged).collect());
            self.paths.entry(name.clone()).or_insert_with(stored).take_back(before, after);
        }
    }

    pub fn finish(mut self, directory: &GitDir, objects: &Objects) -> Result<Writes, Obstacle> {
        if let Some((name, _)) = self.paths.iter().find(|(_, path)| path.is_conflict) {
            return Err(Obstacle::changed(describe(name)));
        }
        self.paths.retain(|_, path| path.differs());
        if self.paths.is_empty() {
            return Ok(Writes::new());
        }

        let file = directory.path.join("index");
        let metadata = directory.files.open(&file).ok().flatten().and_then(|file| file.metadata().ok());
        let modified = metadata.map_or(0, |metadata| metadata.mtime() as u32);
        let entries = &mut self.index.entries;
        entries.retain(|entry| !self.paths.contains_key(&entry.name[..]));
        for entry in entries.iter_mut() {
            entry.stat.distrust_unless_older_than(modified);
        }

        let mut restored = Vec::new();
        for (name, path) in &self.paths {
            if !path.value.is_empty() && is_blocked(name, entries) {
                return Err(Obstacle::changed(describe(name)));
            }
            for staged in &path.value {
                if staged.id.kind() != directory.hash || (staged.needs_object() && objects.lacks(&staged.id)) {
                    return Err(Obstacle::MissingObject { name: describe(name), id: staged.id });
                }
                // Without metadata, git compares the file's content.
                restored.push(Entry { name: name.to_vec(), staged: *staged, stat: CachedStat::default() });
            }
        }
        entries.extend(restored);
        // The sort is stable, so a path's stages stay in order.
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Writes::from([(file, Some(self.index.to_bytes(directory.hash)))]))
    }
}

fn describe(name: &Bytes) -> String {
    format!("{name} in the index")
}

/// Whether another entry is a file where `name` needs a directory, or the reverse. The stages of a conflict may be so.
fn is_blocked(name: &[u8], entries: &[Entry]) -> bool {
    let is_merged = |entry: &Entry| entry.staged.stage == 0;
    let has = |name: &[u8]| entries_named(entries, name).any(is_merged);
    // In a sparse index, a name that ends in a slash stands for all that is in that directory.
    let is_beneath_another = parents(name).any(|parent| has(parent) || has(&name[..=parent.len()]));

    let prefix = [name.strip_suffix(b"/").unwrap_or(name), b"/"].concat();
    is_beneath_another || entries_from(entries, &prefix).take_while(|it| it.name.starts_with(&prefix)).any(is_merged)
}

fn entries_named<'a>(entries: &'a [Entry], name: &[u8]) -> impl Iterator<Item = &'a Entry> {
    entries_from(entries, name).take_while(move |entry| entry.name == name)
}

fn entries_from<'a>(entries: &'a [Entry], name: &[u8]) -> std::slice::Iter<'a, Entry> {
    entries[entries.partition_point(|entry| entry.name[..] < *name)..].iter()
}
