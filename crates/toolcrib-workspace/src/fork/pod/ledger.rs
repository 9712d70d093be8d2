//! The pod's memory of what the mirror holds in each generation.
//!
//! It is a file with one line of JSON for each generation, which has what differs from the generation before. All
//! processes in the pod add to it. A line whose archive never arrived is harmless, since no later one builds on it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fork::tree::Node;
use crate::store::AnyPath;

pub fn new_generation() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// An entry as it was when it was copied.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mirrored {
    pub node: Node,
    /// A file's stamp, or 0 if it was too young for a later write to show in one.
    pub stamp: u64,
    pub inode: u64,
}

impl Mirrored {
    /// It is 0 for all but a file.
    pub fn size(&self) -> u64 {
        self.node.size().unwrap_or(0)
    }
}

/// An archive's path, and what is there.
pub type Update = (AnyPath, Option<Mirrored>);

#[derive(Serialize, Deserialize)]
struct Line {
    generation: String,
    parent: Option<String>,
    updates: Vec<Update>,
}

/// What one generation holds.
#[derive(Default)]
pub struct Ledger {
    /// `None` before the first.
    pub generation: Option<String>,
    directories: HashMap<PathBuf, HashMap<OsString, Mirrored>>,
}

impl Ledger {
    /// `None` if this pod has never had that generation.
    pub fn read(file: &Path, generation: &str) -> io::Result<Option<Self>> {
        let text = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let lines = text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
        let mut lines: HashMap<String, Line> = lines.map(|line| (line.generation.clone(), line)).collect();

        let mut chain = Vec::new();
        let mut wanted = Some(generation.to_owned());
        while let Some(name) = wanted {
            let Some(line) = lines.remove(&name) else { return Ok(None) };
            wanted = line.parent.clone();
            chain.push(line);
        }

        let mut ledger = Self::default();
        for line in chain.into_iter().rev() {
            ledger.take_in(line);
        }
        Ok(Some(ledger))
    }

    /// Moves on to a new generation.
    pub fn add(&mut self, file: &Path, generation: String, updates: Vec<Update>) -> io::Result<()> {
        let line = Line { generation, parent: self.generation.clone(), updates };
        // The line break comes first, in case a full disk has cut the line before short.
        let mut bytes = b"\n".to_vec();
        serde_json::to_writer(&mut bytes, &line)?;
        File::options().create(true).append(true).open(file)?.write_all(&bytes)?;
        self.take_in(line);
        Ok(())
    }

    fn take_in(&mut self, line: Line) {
        self.generation = Some(line.generation);
        for (AnyPath(path), mirrored) in line.updates {
            let (Some(above), Some(name)) = (path.parent(), path.file_name()) else { continue };
            match (mirrored, self.directories.get_mut(above)) {
                (Some(mirrored), Some(entries)) => drop(entries.insert(name.to_owned(), mirrored)),
                (Some(mirrored), None) => drop(self.directories.insert(above.into(), [(name.into(), mirrored)].into())),
                (None, Some(entries)) => drop(entries.remove(name)),
                (None, None) => {}
            }
        }
    }

    pub fn entries(&self, directory: &Path) -> impl Iterator<Item = (&OsString, &Mirrored)> + use<'_> {
        self.directories.get(directory).into_iter().flatten()
    }

    pub fn get(&self, path: &Path) -> Option<&Mirrored> {
        self.directories.get(path.parent()?)?.get(path.file_name()?)
    }

    /// All that lies beneath a directory.
    pub fn beneath(&self, directory: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        let mut unlisted = vec![directory.to_owned()];
        while let Some(directory) = unlisted.pop() {
            for (name, _) in self.entries(&directory) {
                paths.push(directory.join(name));
                unlisted.push(directory.join(name));
            }
        }
        paths
    }
}
