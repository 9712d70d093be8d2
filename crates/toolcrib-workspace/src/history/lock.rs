//! The locks: one writer to a workspace, which sessions are still running, and no orderly exit in the middle of a change.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use toolcrib_core::report::HistoryCause;
use toolcrib_core::{Call, Result, Session};
use toolcrib_sys::fs as sys;

use crate::jail::Root;
use crate::state::state_error;

const MAX_WAIT: Duration = Duration::from_secs(120);

/// Each thread that is changing a workspace holds this for reading.
static WRITING: RwLock<()> = RwLock::new(());

/// Keeps [`finish_commits`] waiting for as long as the value lives.
pub fn delay_exit() -> RwLockReadGuard<'static, ()> {
    WRITING.read().unwrap_or_else(PoisonError::into_inner)
}

/// For a program that is about to exit: waits for the changes that have begun, and lets no more begin.
pub fn finish_commits() {
    std::mem::forget(WRITING.write());
}

/// The lock that all toolcrib processes on one root share.
pub struct RootLock(File);

impl RootLock {
    /// Waits for the lock, unless the call is cancelled first.
    pub fn acquire(root: &Root, journal: &Path, call: &Call) -> Result<Self> {
        let began = Instant::now();
        loop {
            call.check()?;
            if let Some(lock) = Self::attempt(root, journal).map_err(|error| state_error(journal, &error))? {
                return Ok(lock);
            }
            if began.elapsed() >= MAX_WAIT {
                return Err(HistoryCause::LockHeldTooLong.into());
            }
            std::thread::sleep(Duration::from_micros(fastrand::u64(100..2000)));
        }
    }

    pub fn if_free(root: &Root, journal: &Path) -> Option<Self> {
        Self::attempt(root, journal).ok()?
    }

    /// Locks the root directory itself, which also holds among processes with different state directories. Where the
    /// file system cannot do that, a file in `journal` stands in.
    fn attempt(root: &Root, journal: &Path) -> io::Result<Option<Self>> {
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

impl Drop for RootLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

/// Locks a mutex of this process. A cancelled call stops waiting, since later calls wait for that call to end.
pub fn lock_unless_cancelled<'a, T>(mutex: &'a Mutex<T>, call: &Call) -> Result<MutexGuard<'a, T>> {
    loop {
        call.check()?;
        if let Some(guard) = mutex.try_lock_for(Duration::from_millis(20)) {
            return Ok(guard);
        }
    }
}

/// The files that a session keeps locked for as long as it lives, one in each journal that it has written to.
#[derive(Default)]
struct Leases(Mutex<HashMap<PathBuf, File>>);

impl Drop for Leases {
    fn drop(&mut self) {
        for path in self.0.get_mut().keys() {
            let _ = fs::remove_file(path);
        }
    }
}

/// Shows other processes that `session` is running. Call it under the root's lock.
pub fn announce_session(journal: &Path, session: &Session) -> Result<()> {
    let directory = journal.join("sessions");
    let path = directory.join(session.id());
    let leases = session.state::<Leases>();
    let mut leases = leases.0.lock();
    if leases.contains_key(&path) {
        return Ok(());
    }

    let take_lease = || {
        fs::create_dir_all(&directory)?;
        for ended in fs::read_dir(&directory)?.flatten().filter(|entry| !is_locked(&entry.path())) {
            let _ = fs::remove_file(ended.path());
        }
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    let file = take_lease().map_err(|error| state_error(&directory, &error))?;
    leases.insert(path, file);
    Ok(())
}

pub fn is_session_running(journal: &Path, session: &str) -> bool {
    is_locked(&journal.join("sessions").join(session))
}

/// The file that exists for as long as one run of a command may still write.
pub fn run_marker(journal: &Path, run: u32) -> PathBuf {
    journal.join("running").join(run.to_string())
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
