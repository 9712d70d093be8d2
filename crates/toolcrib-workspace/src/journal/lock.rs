//! The locks: one writer to a root, which sessions still run, and no orderly exit in the middle of a change.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use toolcrib_core::{Call, ErrorCode, Result, Session};
use toolcrib_sys::fs as sys;

use crate::jail::Root;
use crate::state::state_error;

const MAX_WAIT: Duration = Duration::from_secs(120);

/// Shared by the threads that are changing a workspace.
static WRITING: RwLock<()> = RwLock::new(());

pub fn delay_exit() -> RwLockReadGuard<'static, ()> {
    WRITING.read().unwrap_or_else(PoisonError::into_inner)
}

/// For a program that is about to exit: waits for the changes that have begun, and lets no more begin.
pub fn finish_commits() {
    std::mem::forget(WRITING.write());
}

pub struct RootLock(File);

impl RootLock {
    /// Waits for the lock, unless the call is cancelled first.
    pub fn acquire(root: &Root, journal: &Path, call: &Call) -> Result<Self> {
        let began = Instant::now();
        loop {
            call.check()?;
            match Self::attempt(root, journal).map_err(|error| state_error(journal, &error))? {
                Some(lock) => return Ok(lock),
                None if began.elapsed() < MAX_WAIT => pause(),
                None => {
                    return Err(ErrorCode::Timeout.with(
                        "another process has held the workspace's lock for two minutes; nothing was changed. Try again",
                    ));
                }
            }
        }
    }

    pub fn if_free(root: &Root, journal: &Path) -> Option<Self> {
        Self::attempt(root, journal).ok()?
    }

    /// Locks the root directory itself, which also holds among processes with different state directories. Where the
    /// file system cannot do that, a file in `journal` stands in.
    fn attempt(root: &Root, journal: &Path) -> std::io::Result<Option<Self>> {
        let take = |file: File| match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        };
        sys::open_directory(&root.directory, Path::new(""))
            .and_then(|handle| take(handle.into()))
            .or_else(|_| take(File::create(journal.join("lock"))?))
    }
}

fn pause() {
    std::thread::sleep(Duration::from_micros(fastrand::u64(100..2000)));
}

/// Waits for this process's turn. A cancelled call leaves the queue, since later calls wait for it to end.
pub fn take_turn<'a, T>(turn: &'a parking_lot::Mutex<T>, call: &Call) -> Result<parking_lot::MutexGuard<'a, T>> {
    loop {
        call.check()?;
        if let Some(guard) = turn.try_lock_for(Duration::from_millis(20)) {
            return Ok(guard);
        }
    }
}

impl Drop for RootLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

/// The files that a session keeps locked for as long as it lives, one in each journal that it has written to.
#[derive(Default)]
struct Leases(Mutex<HashMap<PathBuf, File>>);

impl Drop for Leases {
    fn drop(&mut self) {
        for path in self.0.get_mut().unwrap_or_else(PoisonError::into_inner).keys() {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Shows other processes that `session` is running. Call it under the root's lock.
pub fn hold_session(journal: &Path, session: &Session) -> Result<()> {
    let directory = journal.join("sessions");
    let path = directory.join(session.id());
    let leases = session.state::<Leases>();
    let mut leases = leases.0.lock().unwrap_or_else(PoisonError::into_inner);
    if leases.contains_key(&path) {
        return Ok(());
    }
    let hold = || {
        std::fs::create_dir_all(&directory)?;
        for dead in std::fs::read_dir(&directory)?.flatten().filter(|entry| !is_locked(&entry.path())) {
            let _ = std::fs::remove_file(dead.path());
        }
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    let file = hold().map_err(|error| state_error(&directory, &error))?;
    leases.insert(path, file);
    Ok(())
}

pub fn is_running(journal: &Path, session: &str) -> bool {
    is_locked(&journal.join("sessions").join(session))
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
