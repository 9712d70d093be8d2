//! Puts a process in a fork, and knows which processes are in one.
//!
//! The first process mounts the fork's overlay at the project's path, and the fork's state at the path of its parent's.
//! So all code that it and its children run finds the fork's files and history without knowing of forks. Later
//! processes join its mounts. Those go when the last process does, however it ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_sys::sandbox::layers;

use super::store::{Lock, Store};
use super::{Fork, Form, layer};
use crate::git::{Layout, rehome_index};
use crate::history::lock::is_locked;

/// How long the processes of a session that has just ended get to follow it.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(5);

/// Shows that this process works in a fork, for as long as the value lives.
pub struct Presence {
    _lock: Lock,
}

impl Fork {
    /// The ids of the processes that work in it.
    pub fn users(&self) -> Vec<u32> {
        users(&self.directory)
    }

    /// Counts this process among the users of a fork that is in a pod.
    pub fn attend(&self) -> Result<Presence> {
        let _door = self.open_door()?;
        self.sign_in().map_err(|error| self.failure(error))
    }

    fn open_door(&self) -> Result<Lock> {
        let door = Lock::take(&self.directory.join("door")).map_err(|error| self.failure(error))?;
        // It may have been dropped while this process waited.
        self.store.get(&self.name).map(|_| door)
    }

    /// Call it while the door is held.
    fn sign_in(&self) -> io::Result<Presence> {
        for id in self.record.layers.iter().chain(self.record.git.iter().flat_map(|git| &git.layers)) {
            layer::make_durable(&self.store.layer(id))?;
        }
        for ended in fs::read_dir(self.directory.join("users")).into_iter().flatten().flatten() {
            if !is_locked(&ended.path()) {
                let _ = fs::remove_file(ended.path());
            }
        }

        // One process can have several toolboxes in a pod.
        let name = format!("{}.{:08x}", std::process::id(), fastrand::u32(..));
        Ok(Presence { _lock: Lock::take(&self.directory.join("users").join(name))? })
    }

    /// Moves this process into the fork, for good. It must have only one thread, and must change directory afterwards.
    pub fn enter(&self) -> Result<Presence> {
        let failed = |error| super::failure(&format!("cannot enter the fork `{}`", self.name), &error);
        let _door = self.open_door()?;
        let others = self.users();
        let presence = self.sign_in().map_err(failed)?;

        let is_first_use = File::create_new(self.directory.join("used")).is_ok();
        // The layers are out of sight once the mounts are made.
        let untouched = is_first_use.then(|| self.store.stack(&self.record.layers).ok()).flatten();
        if self.record.form == Form::Overlay {
            self.join_or_mount(&others).map_err(failed)?;
            layers::give_up_mounting().map_err(failed)?;
        }

        let top = self.other_path().map_or_else(|| Ok(self.root().to_owned()), |copy| copy.canonicalize());
        let top = top.map_err(failed)?;
        if let Some((base, layout)) = untouched.zip(Layout::of(&top, &top)) {
            // Without this, git is only slower.
            let _ =
                rehome_index(&layout, |path| Some(base.get(path).filter(|it| it.size().is_some())?.stamp), |_| false);
        }
        Ok(presence)
    }

    fn join_or_mount(&self, others: &[u32]) -> io::Result<()> {
        let own_state = toolcrib_sys::fs::stat_path(&self.state_directory())?;
        let parents_state = self.store.parents_state()?;
        for other in others {
            if layers::join_mounts_of(*other).is_ok() {
                // In another PID namespace, the number may have meant some other process.
                let is_inside = toolcrib_sys::fs::stat_path(&parents_state)?.is_same_file(&own_state);
                return if is_inside { Ok(()) } else { Err(out_of_reach(*other)) };
            }
        }

        // Two mounts of one overlay would each miss what the other writes.
        let still_there = || users(&self.directory).into_iter().find(|pid| others.contains(pid));
        if let Some(pid) = wait_until_none(|| still_there().or_else(|| self.store.straggler(&self.directory))) {
            return Err(out_of_reach(pid));
        }
        self.mount(&parents_state)
    }

    fn mount(&self, parents_state: &Path) -> io::Result<()> {
        // The system's word for a limit on namespaces is that the disk is full.
        layers::unshare_mounts().map_err(|_| {
            io::Error::other("it is an overlay, and this process may make no user namespace. It can still be merged")
        })?;

        // All is opened first, since the state directory may lie in the root.
        let git = self.record.git.iter().map(|git| ("git", &git.layers, git.common_dir.0.as_path()));
        let mut overlays = Vec::new();
        for (part, ids, at) in git.chain([("files", &self.record.layers, self.root())]) {
            let lower = ids.iter().rev().map(|id| File::open(self.store.layer(id).join("tree")));
            let part = self.directory.join(part);
            let lower = lower.collect::<io::Result<Vec<_>>>()?;
            overlays.push((lower, File::open(part.join("upper"))?, File::open(part.join("work"))?, at));
        }
        let state = File::open(self.state_directory())?;

        for (lower, upper, work, at) in overlays {
            fs::create_dir_all(at)?;
            layers::mount(&lower, &upper, &work, at)?;
        }
        fs::create_dir_all(parents_state)?;
        layers::bind(&state, parents_state)
    }
}

impl Store {
    fn parents_state(&self) -> io::Result<PathBuf> {
        self.directory.parent().unwrap_or(&self.directory).canonicalize()
    }

    /// A process that still has a fork's mounts, such as a command whose server was killed a moment ago.
    fn straggler(&self, fork: &Path) -> Option<u32> {
        layers::process_that_sees(&fork.join("state"), &self.parents_state().ok()?)
    }

    /// Keeps processes out of a fork for as long as the value lives. It fails if one is in it.
    pub fn shut(&self, name: &str) -> Result<Lock> {
        let fork = &self.place_of(name)?;
        let door = Lock::take(&fork.join("door")).map_err(|error| super::failure("cannot lock the fork", &error))?;
        match wait_until_none(|| users(fork).first().copied().or_else(|| self.straggler(fork))) {
            None => Ok(door),
            Some(pid) => Err(in_use(name, pid)),
        }
    }
}

fn users(fork: &Path) -> Vec<u32> {
    let entries = fs::read_dir(fork.join("users")).into_iter().flatten().flatten();
    let locked = entries.filter(|entry| is_locked(&entry.path()));
    locked.filter_map(|entry| entry.path().file_stem()?.to_str()?.parse().ok()).collect()
}

/// Returns the process that `find` still finds when the patience is over.
fn wait_until_none(find: impl Fn() -> Option<u32>) -> Option<u32> {
    let began = Instant::now();
    loop {
        let pid = find()?;
        if began.elapsed() > PATIENCE {
            return Some(pid);
        }
        std::thread::sleep(POLL);
    }
}

fn in_use(name: &str, pid: u32) -> Error {
    ErrorCode::Unavailable.with(format!("the fork `{name}` is in use by process {pid}; end that first"))
}

fn out_of_reach(pid: u32) -> io::Error {
    io::Error::other(format!("process {pid} has it mounted, and cannot be joined; end that first"))
}

/// Finds out whether forks in the file system of this empty directory can be overlays. Call it in a process that has
/// one thread, and that exits afterwards.
pub fn try_overlay(directory: &Path) -> io::Result<()> {
    if !toolcrib_sys::platform::is_linux() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    for part in ["lower/directory/inner", "upper", "work", "at"] {
        fs::create_dir_all(directory.join(part))?;
    }
    layers::make_whiteout(&directory.join("lower/deleted"))?;
    layers::unshare_mounts()?;
    let open = |part: &str| File::open(directory.join(part));
    layers::mount(&[open("lower")?], &open("upper")?, &open("work")?, &directory.join("at"))?;

    // This needs extended attributes, which some file systems lack.
    fs::remove_dir_all(directory.join("at/directory"))?;
    fs::create_dir(directory.join("at/directory"))?;
    if layers::is_opaque(&open("upper/directory")?.into()) { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}
