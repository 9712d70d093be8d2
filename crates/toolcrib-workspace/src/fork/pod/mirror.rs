//! This machine's copy of what a pod has changed.
//!
//! ```text
//! FORK/files/tree/       the files that the pod has changed, at their own paths
//!            mirror      JSON: the generation, and a layer's rows for those files and for the deleted ones
//!            incoming    an archive that is arriving
//!            pending     one that has arrived whole, and is being written out
//!      state/            the pod's undo history and published tools
//! ```
//!
//! Whoever opens the mirror first finishes a pending archive, so after a kill a call's work is there whole or not at all.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::Result;
use toolcrib_sys::fs as sys;

use super::archive::{self, FILES, Item, Put, Reader, STATE, Writer};
use super::unpack::{Parts, Unpacker};
use crate::classifier::logins::MAX_SEARCHED_BYTES;
use crate::fork::layer::{self, Row};
use crate::fork::tree::{Node, Scan, Tree, at};
use crate::fork::{Fork, Lock, whole};
use crate::store::AnyPath;

/// Past this many files, one sync of the file system is quicker than one of each.
const MAX_SYNCED_ONE_BY_ONE: usize = 32;
/// A pod's changes must leave this much of the disk free, so that the fork can still be merged.
const SPARE_BYTES: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    generation: String,
    rows: Vec<Row>,
}

/// A fork's mirror, which is locked for as long as the value lives.
pub struct Mirror {
    fork: Fork,
    directory: PathBuf,
    manifest: Manifest,
    incoming: Option<File>,
    _lock: Lock,
}

impl Fork {
    /// Waits until no other process has the mirror of this pod fork.
    pub fn mirror(&self) -> Result<Mirror> {
        Mirror::open(self).map_err(|error| self.failure(error))
    }
}

impl Mirror {
    /// Makes an empty one in the directory of a new fork.
    pub(in crate::fork) fn create(fork: &Path) -> io::Result<()> {
        fs::create_dir_all(fork.join("files/tree"))?;
        layer::replace(&fork.join("files/mirror"), &serde_json::to_vec(&Manifest::default())?)
    }

    pub(in crate::fork) fn open(fork: &Fork) -> io::Result<Self> {
        let directory = fork.directory.join("files");
        let lock = Lock::take(&directory.join("lock"))?;
        let path = directory.join("mirror");
        let manifest = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?)).map_err(at(&path))?;

        let mut mirror = Self { fork: fork.clone(), directory, manifest, incoming: None, _lock: lock };
        match File::open(mirror.pending()).map(archive::check) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            // A power cut has torn it. The generation is still the old one, so the pod will send it again.
            Ok(Err(_)) => fs::remove_file(mirror.pending())?,
            _ => mirror.take_in_pending()?,
        }
        Ok(mirror)
    }

    fn pending(&self) -> PathBuf {
        self.directory.join("pending")
    }

    /// The name of the state that the pod's files had when they were last copied back.
    pub fn generation(&self) -> &str {
        &self.manifest.generation
    }

    /// The fork's files, given its base.
    pub(in crate::fork) fn laid_over(&self, base: &Tree) -> io::Result<Tree> {
        let mut tree = base.clone();
        layer::apply_rows(&self.directory, self.manifest.rows.iter().cloned(), &mut tree)?;
        Ok(tree)
    }

    /// Takes the next piece of an archive from the pod.
    pub fn receive(&mut self, piece: &[u8]) -> Result<()> {
        let mut write = || {
            self.check_room(piece.len() as u64)?;
            let incoming = self.incoming.take().map_or_else(|| File::create(self.directory.join("incoming")), Ok)?;
            self.incoming.insert(incoming).write_all(piece)
        };
        write().map_err(|error| self.failure(error))
    }

    /// Writes out the archive that has arrived. One that is damaged, or that would not fit, changes nothing.
    pub fn finish(mut self) -> Result<()> {
        let incoming = self.directory.join("incoming");
        let mut take_in = || {
            self.check_room(archive::check(File::open(&incoming)?)?)?;
            fs::rename(&incoming, self.pending())?;
            self.take_in_pending()
        };
        take_in().map_err(|error| self.failure(error))
    }

    fn check_room(&self, bytes: u64) -> io::Result<()> {
        if sys::free_bytes(&self.directory)? < bytes.saturating_add(SPARE_BYTES) {
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(())
    }

    fn failure(&self, error: io::Error) -> toolcrib_core::Error {
        let _ = fs::remove_file(self.directory.join("incoming"));
        crate::state::state_error(&self.directory, &error)
    }

    /// After a failure the archive stays pending, and the mirror cannot be read until it has been written out.
    fn take_in_pending(&mut self) -> io::Result<()> {
        self.write_out(&File::open(self.pending())?)?;
        fs::remove_file(self.pending())
    }

    fn write_out(&mut self, archive_file: &File) -> io::Result<()> {
        let mut archive = Reader::new(archive_file)?;
        let parts = Parts { files: self.directory.join("tree"), state: self.fork.state_directory() };
        let mut unpacker = Unpacker::new(parts);
        let rows = self.manifest.rows.iter().map(|row| (row.0.0.clone().into(), row.1.clone()));
        let mut nodes: BTreeMap<OsString, Option<Node>> = rows.collect();
        let mut unsynced = Vec::new();

        let generation = loop {
            let (path, node) = match archive.item()? {
                Item::End { generation } => break generation,
                Item::Withheld(_) => continue,
                // This machine opens the history's files by their paths, so a link there could lead it anywhere.
                Item::Put(Put { path, node: Node::Link { .. }, .. }) if path.0.starts_with(STATE) => continue,
                Item::Remove(path) => unpacker.remove(&path.0).map(|()| (path, None))?,
                Item::Put(put) => match unpacker.put(&put, &mut archive)? {
                    None => (put.path, Some(put.node)),
                    Some(file) => {
                        let stat = sys::stat_open(&file)?;
                        if unsynced.len() > MAX_SYNCED_ONE_BY_ONE && !sys::can_sync_file_system() {
                            unsynced.drain(..).try_for_each(|file: File| file.sync_data())?;
                        }
                        unsynced.extend((unsynced.len() <= MAX_SYNCED_ONE_BY_ONE).then_some(file));
                        (put.path, Some(Node::file(&stat)))
                    }
                },
            };
            if let Ok(relative) = path.0.strip_prefix(FILES) {
                nodes.insert(relative.into(), node);
            }
        };

        // The new generation must not reach the disk before the files do, or the pod would never send them again.
        if unsynced.len() > MAX_SYNCED_ONE_BY_ONE && sys::can_sync_file_system() {
            sys::sync_file_system(archive_file)?;
        } else {
            unsynced.iter().try_for_each(File::sync_data)?;
        }
        let rows = nodes.into_iter().map(|(path, node)| Row(AnyPath(path.into()), node, 0)).collect();
        self.save(Manifest { generation, rows })
    }

    fn save(&mut self, manifest: Manifest) -> io::Result<()> {
        layer::replace(&self.directory.join("mirror"), &serde_json::to_vec(&manifest)?)?;
        self.manifest = manifest;
        Ok(())
    }

    /// Writes the whole fork as an archive for a new pod. From then on the mirror takes changes from that pod alone.
    /// `progress` is told how many bytes have been read, and of how many. It returns the files that it has taken secrets
    /// out of.
    pub fn pack(mut self, output: impl Write, progress: impl FnMut(u64, u64)) -> Result<Vec<String>> {
        let generation = super::ledger::new_generation();
        let packed = self.write_all(output, &generation, progress);
        let rows = std::mem::take(&mut self.manifest.rows);
        let saved = packed.and_then(|blanked| self.save(Manifest { generation, rows }).map(|()| blanked));
        saved.map_err(|error| self.fork.failure(error))
    }

    fn write_all(
        &self,
        output: impl Write,
        generation: &str,
        mut progress: impl FnMut(u64, u64),
    ) -> io::Result<Vec<String>> {
        let fork = &self.fork;
        let selection = fork.record.pod.as_ref().ok_or_else(|| io::Error::other("it is not a pod's"))?;
        let files = self.laid_over(&fork.store.stack(&fork.record.layers)?)?;
        let state = whole(Scan::of(&fork.state_directory(), &[])?)?.tree;

        let total = files.0.values().chain(state.0.values()).filter_map(|entry| entry.size()).sum();
        let mut done = 0;
        let mut advance = |bytes: u64| {
            done += bytes;
            progress(done, total);
        };

        let mut archive = Writer::new(output)?;
        let mut blanked = Vec::new();
        for withheld in selection.withheld.iter().filter(|path| files.get(&path.0).is_none()) {
            archive.item(&Item::Withheld(AnyPath(Path::new(FILES).join(&withheld.0))))?;
        }
        for (part, tree) in [(FILES, &files), (STATE, &state)] {
            for (relative, entry) in &tree.0 {
                let path = Path::new(part).join(relative);
                if entry.size().is_none() {
                    archive.item(&Item::Put(Put::new(&path, entry.node.clone())))?;
                    continue;
                }

                let (file, stat) = entry.open(relative)?;
                archive.item(&Item::Put(Put { stamp: entry.stamp, ..Put::file(&path, &stat) }))?;
                // What came from a pod is the fork's own work, whatever it looks like.
                let is_parents = !entry.place.path.starts_with(&fork.directory);
                if !is_parents || stat.size() > MAX_SEARCHED_BYTES {
                    archive.content_of(&file, 0..stat.size(), &mut advance)?;
                    continue;
                }

                let mut content = vec![0; stat.size() as usize];
                io::Read::read_exact(&mut &file, &mut content)?;
                advance(stat.size());
                match selection.secrets_in(fork.root(), relative.as_ref(), &content) {
                    None => archive.content(&content)?,
                    Some(secrets) => {
                        archive.content(&secrets.replaced_by(""))?;
                        archive.item(&Item::Withheld(AnyPath(path)))?;
                        blanked.push(relative.to_string_lossy().into_owned());
                    }
                }
            }
        }
        archive.finish(generation).map(|()| blanked)
    }
}
