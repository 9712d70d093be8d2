//! The files as an undo would leave them, without touching any.
//!
//! It reads each path from the disk once, when it is first asked about, and after that keeps it in an
//! [`Overlay`]. A file's bytes are read only if they must be compared.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::files::Kind;
use toolcrib_sys::fs::Stat;

use crate::change::{Context, Unlocker};
use crate::classifier::names;
use crate::git::{Disk, Files};
use crate::history::{Contents, ItemId, Overlay};
use crate::store::{Rights, State};

pub(super) struct Simulation<'a> {
    pub context: &'a Context,
    pub unlocker: &'a Unlocker<'a>,
    pub contents: &'a Contents<'a>,
    /// An item is `None` only until it has been read from the disk.
    pub overlay: Overlay<Option<Simulated>>,
}

pub(super) struct Simulated {
    pub on_disk: State,
    pub stat: Option<Stat>,
    pub now: State,
    /// The bytes of `now`, if no record has them.
    pub bytes: Option<Vec<u8>>,
}

impl Simulated {
    fn unchanged(state: State, stat: Option<Stat>) -> Self {
        Self { now: state.clone(), on_disk: state, stat, bytes: None }
    }

    /// Whether it is a FIFO, a socket or a device. Those have no [`State`], and count as absent there.
    fn is_special(&self) -> bool {
        self.stat.is_some_and(|stat| stat.kind() == Kind::Special)
    }
}

impl<'a> Simulation<'a> {
    pub fn new(context: &'a Context, unlocker: &'a Unlocker<'a>, contents: &'a Contents<'a>) -> Self {
        Self { context, unlocker, contents, overlay: Overlay::default() }
    }

    /// The item that is at `path` now.
    pub fn look(&mut self, path: &Path) -> Result<ItemId> {
        let id = self.overlay.item(path);
        self.read_item(id)?;
        Ok(id)
    }

    /// Reads an item from the disk, after those above it, unless that has been done.
    fn read_item(&mut self, id: ItemId) -> Result<()> {
        let unread: Vec<ItemId> =
            self.overlay.ancestors(id).take_while(|above| self.overlay[*above].is_none()).collect();
        for item in unread.into_iter().rev() {
            let parent = self.overlay.original_parent(item).and_then(|parent| self.overlay[parent].as_ref());
            let may_exist = parent.is_none_or(|parent| parent.on_disk.is_directory());
            let simulated = match self.overlay.original_path(item).filter(|_| may_exist) {
                None => Simulated::unchanged(State::Absent, None),
                // A directory above the covered places cannot be reached, and need not be.
                Some(path) if item != id && self.context.coverage.area_of(&path).is_err() => {
                    Simulated::unchanged(State::Directory { rights: Rights::requested(0o777) }, None)
                }
                Some(path) => self.read_disk(&path).map_err(|error| self.context.failure(&path, error))?,
            };
            self.overlay[item] = Some(simulated);
        }
        Ok(())
    }

    fn read_disk(&self, path: &Path) -> io::Result<Simulated> {
        // Where case is ignored, another spelling of the name leads to a file that is not this one.
        let found =
            self.unlocker.find(path)?.filter(|(spot, _)| names::stored(spot.directory.as_fd(), spot.name).is_none());
        let Some((spot, stat)) = found else { return Ok(Simulated::unchanged(State::Absent, None)) };
        let state = spot.unread_state(&stat)?.unwrap_or(State::Absent);
        Ok(Simulated::unchanged(self.unlocker.as_found(path, state), Some(stat)))
    }

    pub fn now(&self, id: ItemId) -> &State {
        self.overlay[id].as_ref().map_or(&State::Absent, |item| &item.now)
    }

    /// Whether nothing at all is there, not even a special file.
    pub fn is_free(&self, id: ItemId) -> bool {
        self.overlay[id].as_ref().is_none_or(|item| item.now.is_absent() && !item.is_special())
    }

    /// Whether the item is in the `recorded` state. A file is read if nothing less can tell.
    pub fn matches(&mut self, id: ItemId, recorded: &State) -> Result<bool> {
        if recorded.is_absent() {
            return Ok(self.is_free(id));
        }
        if let (State::File { size, .. }, State::File { size: recorded_size, .. }) = (self.now(id), recorded)
            && size == recorded_size
            && self.now(id).is_unread_file()
            && recorded.hash().is_some()
        {
            self.hash_file(id, recorded.hash())?;
        }
        Ok(self.now(id).matches(recorded))
    }

    /// Reads the bytes that an item has on disk, unless that has been done.
    pub fn hash_file(&mut self, id: ItemId, expected: Option<&str>) -> Result<()> {
        let path = self.overlay.original_path(id);
        let (Some(item), Some(path)) = (&mut self.overlay[id], path) else { return Ok(()) };
        if !item.on_disk.is_unread_file() {
            return Ok(());
        }

        let hash = || self.unlocker.find(&path)?.ok_or(io::ErrorKind::NotFound)?.0.hash_file(expected);
        let (state, stat) = hash().map_err(|error| self.context.failure(&path, error))?;
        if let Some(rights) = item.now.rights().filter(|_| item.now.is_unread_file()) {
            item.now = state.with_mode(rights.mode);
        }
        item.on_disk = state;
        item.stat = Some(stat);
        Ok(())
    }

    pub fn set(&mut self, id: ItemId, state: State) {
        if let Some(item) = &mut self.overlay[id] {
            item.bytes.take_if(|_| state.hash() != item.now.hash());
            item.now = state;
        }
    }

    /// Gives an item bytes that no record has.
    pub fn write(&mut self, id: ItemId, bytes: Vec<u8>) {
        if let Some(item) = &mut self.overlay[id] {
            let rights = item.now.rights().filter(|_| !item.now.is_directory()).unwrap_or(Rights::requested(0o666));
            item.now =
                State::File { hash: blake3::hash(&bytes).to_hex().to_string(), size: bytes.len() as u64, rights };
            item.bytes = Some(bytes);
        }
    }

    /// Makes the missing directories above an item. It returns the item of a file that is in their way, if there is one.
    pub fn make_parents(&mut self, id: ItemId) -> Option<ItemId> {
        let missing = self.overlay.ancestors(id).skip(1).take_while(|above| !self.now(*above).is_directory());
        let missing: Vec<ItemId> = missing.collect();
        if let Some(obstacle) = missing.iter().find(|above| !self.is_free(**above)) {
            return Some(*obstacle);
        }
        for above in missing {
            self.set(above, State::Directory { rights: Rights::requested(0o777) });
        }
        None
    }

    /// What a directory holds now.
    pub fn children(&mut self, id: ItemId) -> Result<Vec<ItemId>> {
        let is_on_disk = self.overlay[id].as_ref().is_some_and(|item| item.on_disk.is_directory());
        if let Some(path) = self.overlay.original_path(id).filter(|_| is_on_disk) {
            for entry in self.unlocker.list(&path).map_err(|error| self.context.failure(&path, error))? {
                self.overlay.child(id, &entry.name);
            }
        }

        let mut children: Vec<ItemId> = self.overlay.children(id).collect();
        for child in &children {
            self.read_item(*child)?;
        }
        children.retain(|child| !self.is_free(*child));
        Ok(children)
    }

    /// An item and all that is beneath it now, outermost first.
    pub fn subtree(&mut self, top: ItemId) -> Result<Vec<ItemId>> {
        let mut found = vec![top];
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            if self.now(id).is_directory() {
                found.extend(self.children(id)?);
            }
            next += 1;
        }
        Ok(found)
    }

    /// The item at `path`, if the simulation has given it other bytes than it has on disk.
    fn rewritten(&self, path: &Path) -> Option<&Simulated> {
        let item = self.overlay[self.overlay.get(path)?].as_ref()?;
        (item.now.kind() != item.on_disk.kind() || item.now.hash() != item.on_disk.hash()).then_some(item)
    }
}

/// Git's refs and index are restored on top of the files as they will be.
impl Files for Simulation<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        match self.rewritten(path) {
            Some(Simulated { bytes: Some(bytes), .. }) => Ok(Some(bytes.clone())),
            Some(item) => item.now.hash().map(|hash| self.contents.bytes(hash)).transpose(),
            None => self.overlay.trace_back(path).map_or(Ok(None), |path| Disk.read(&path)),
        }
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = self.overlay.trace_back(directory).map_or(Ok(Vec::new()), |path| Disk.list(&path))?;
        let Some(id) = self.overlay.get(directory) else { return Ok(entries) };

        entries.retain(|(name, _)| self.overlay.get(&directory.join(name)).is_none());
        for child in self.overlay.children(id) {
            let name = self.overlay.current_path(child).and_then(|path| Some(path.file_name()?.to_owned()));
            entries.extend(name.zip(self.now(child).kind()));
        }
        Ok(entries)
    }

    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        let on_disk = self.overlay.trace_back(path).filter(|_| self.rewritten(path).is_none());
        on_disk.map_or(Ok(None), |path| Disk.open(&path))
    }
}
