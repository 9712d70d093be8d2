//! Keeps, through inotify, the knowledge of which directories are still as they were.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use toolcrib_sys::Errno;
use toolcrib_sys::fs as sys;

/// After this long everything is checked against the disk again, which bounds the life of a change that had no event.
pub const MAX_TRUST: Duration = Duration::from_secs(300);
/// All of a user's toolcrib processes divide half of that user's watches in this many shares. The rest is the editor's.
const SHARES: usize = 32;
/// So that a server's index and its sweep can both watch.
const MAX_OWN_SHARES: usize = SHARES / 2;
/// Past this many changed names in one directory, none of its filters is kept.
const MAX_CHANGED_NAMES: usize = 1000;

/// `T` is what its user has worked out about a directory.
struct Slot<T> {
    built: Option<Arc<T>>,
    /// Nothing has happened in the directory since `built` was begun.
    untouched: bool,
    /// `built` is complete, and `untouched` has held throughout.
    usable: bool,
    /// The watch is on the directory that this path names now, and so it is for every directory above.
    anchored: bool,
    changed: HashSet<OsString>,
    /// An event has named an entry, and no build since has taken that in.
    has_news: bool,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { built: None, untouched: false, usable: false, anchored: false, changed: HashSet::new(), has_news: false }
    }
}

impl<T> Slot<T> {
    fn touch(&mut self) {
        (self.untouched, self.usable) = (false, false);
    }
}

pub struct Watcher<T> {
    pub events: OwnedFd,
    /// Signals when anything is mounted or unmounted.
    mounts: File,
    /// By absolute path, compared as bytes.
    slots: HashMap<OsString, Slot<T>>,
    /// The same paths in order, for finding those beneath one.
    paths: BTreeSet<OsString>,
    watched: HashMap<i32, PathBuf>,
    /// How many watches the user may have in all.
    allowance: usize,
    /// Each holds the name of a share, until this is dropped or its process ends.
    shares: Vec<UnixDatagram>,
    /// What those names start with.
    pool: String,
    trusted_until: Instant,
}

impl<T> Watcher<T> {
    pub fn new() -> io::Result<Self> {
        if !toolcrib_sys::platform::is_linux() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let allowance = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?;
        Ok(Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            mounts: File::open("/proc/self/mountinfo")?,
            slots: HashMap::new(),
            paths: BTreeSet::new(),
            watched: HashMap::new(),
            allowance: allowance.trim().parse().unwrap_or(0),
            shares: Vec::new(),
            pool: format!("toolcrib-watches-{}", rustix::process::getuid().as_raw()),
            trusted_until: Instant::now() + MAX_TRUST,
        })
    }

    /// The directory, if it is still as it was built.
    pub fn built(&self, absolute: &Path) -> Option<&Arc<T>> {
        self.slots.get(absolute.as_os_str()).filter(|slot| slot.usable)?.built.as_ref()
    }

    pub fn has_news(&self, absolute: &Path) -> bool {
        self.slots.get(absolute.as_os_str()).is_some_and(|slot| slot.has_news)
    }

    pub fn trust_left(&self) -> Duration {
        self.trusted_until.saturating_duration_since(Instant::now())
    }

    /// For a user that had gone through every directory again by then.
    pub fn renew_trust(&mut self, checked: Instant) {
        self.trusted_until = checked + MAX_TRUST;
    }

    pub fn catch_up(&mut self) {
        let remounted =
            rustix::event::poll(&mut [PollFd::new(&self.mounts, PollFlags::PRI)], Some(&Timespec::default()));
        if remounted != Ok(0) || self.trust_left().is_zero() {
            self.distrust_all();
        }
        self.drain();
    }

    pub fn drain(&mut self) {
        let (mut buffer, mut pending) = ([MaybeUninit::uninit(); 16 << 10], Vec::new());
        // Only what is queued now counts, so a writer that never rests cannot keep a search waiting.
        let mut queued = rustix::io::ioctl_fionread(&self.events).unwrap_or(u64::MAX);
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while queued > 0 || !reader.is_buffer_empty() {
            match reader.next() {
                Ok(event) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
                    queued = queued.saturating_sub(16);
                    pending.push((event.wd(), event.events(), name));
                }
                Err(Errno::AGAIN) => break,
                Err(_) => {
                    pending.push((-1, ReadFlags::QUEUE_OVERFLOW, None));
                    break;
                }
            }
        }
        pending.into_iter().for_each(|(watch, what, name)| self.take(watch, what, name));
    }

    fn take(&mut self, watch: i32, what: ReadFlags, name: Option<OsString>) {
        if what.contains(ReadFlags::QUEUE_OVERFLOW) {
            return self.distrust_all();
        }
        let Some(directory) = self.watched.get(&watch).cloned() else { return };
        let Some(name) = name else {
            // The directory itself moved, went or changed its permissions.
            if what.contains(ReadFlags::IGNORED) {
                self.watched.remove(&watch);
            }
            return self.distrust_beneath(&directory);
        };
        let path = directory.join(&name);
        if what.contains(ReadFlags::ISDIR) {
            self.distrust_beneath(&path);
        } else if what.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO)
            && path.symlink_metadata().is_ok_and(|new| new.nlink() > 1)
        {
            // A write through the new link will be reported under this name only.
            self.distrust_all();
        }
        if let Some(slot) = self.slots.get_mut(directory.as_os_str()) {
            slot.touch();
            slot.has_news = true;
            if slot.changed.len() < MAX_CHANGED_NAMES {
                slot.changed.insert(name);
            }
        }
    }

    /// Filters are kept, to be used again for the files whose times and sizes show no change.
    pub fn distrust_all(&mut self) {
        self.trusted_until = Instant::now() + MAX_TRUST;
        self.distrust_beneath(Path::new("/"));
    }

    fn distrust_beneath(&mut self, top: &Path) {
        let prefixed = self.paths.range(top.as_os_str().to_owned()..);
        let prefixed = prefixed.take_while(|path| path.as_bytes().starts_with(top.as_os_str().as_bytes()));
        for path in prefixed.filter(|path| Path::new(path).starts_with(top)) {
            if let Some(slot) = self.slots.get_mut(path) {
                slot.touch();
                slot.anchored = false;
            }
        }
    }

    /// Starts on a directory, before it is opened, so that whatever then happens to its path counts against it. It gives
    /// the last build and the names that have changed since, or `None` if the directory above is no longer watched.
    pub fn begin(&mut self, absolute: &Path, is_root: bool) -> Option<(Option<Arc<T>>, HashSet<OsString>)> {
        self.drain();
        let above = absolute.parent().and_then(|parent| self.slots.get(parent.as_os_str()));
        if !is_root && !above.is_some_and(|slot| slot.anchored) {
            return None;
        }
        self.paths.insert(absolute.into());
        let slot = self.slots.entry(absolute.into()).or_default();
        let Slot { built, changed, .. } = std::mem::replace(
            slot,
            Slot { untouched: true, anchored: true, has_news: slot.has_news, ..Slot::default() },
        );
        Some((built.filter(|_| changed.len() < MAX_CHANGED_NAMES), changed))
    }

    /// Watches an open directory. False means that its changes cannot all be known.
    pub fn watch(&mut self, absolute: &Path, handle: &OwnedFd) -> bool {
        let local = sys::is_local(handle);
        let changes =
            WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE | WatchFlags::CREATE | WatchFlags::DELETE;
        let flags = changes | WatchFlags::MOVE | WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF | WatchFlags::ONLYDIR;
        let add = || inotify::add_watch(&self.events, format!("/proc/self/fd/{}", handle.as_raw_fd()), flags).ok();
        // Only adding a watch shows whether the directory has one already.
        let mut added = local.then(add).flatten();
        if let Some(surplus) = added.take_if(|watch| !self.watched.contains_key(watch) && !self.has_room()) {
            let _ = inotify::remove_watch(&self.events, surplus);
        }
        let Some(watch) = added else {
            let reason = if local { "inotify has no watch to spare" } else { "its file system may not report changes" };
            tracing::warn!(directory = %absolute.display(), reason, "not watched");
            return false;
        };
        // One directory has one watch, so under its earlier name, or its other mount, it has none any more.
        if let Some(earlier) = self.watched.insert(watch, absolute.to_owned()).filter(|earlier| earlier != absolute) {
            self.distrust_beneath(&earlier);
        }
        true
    }

    fn has_room(&mut self) -> bool {
        let room = |shares: usize| shares * (self.allowance / 2 / SHARES);
        if self.watched.len() >= room(self.shares.len()) && self.shares.len() < MAX_OWN_SHARES {
            // An abstract socket's name has one holder, needs no file, and is free again however that holder ends.
            let names = (0..SHARES).flat_map(|share| SocketAddr::from_abstract_name(format!("{}-{share}", self.pool)));
            self.shares.extend(names.flat_map(|name| UnixDatagram::bind_addr(&name)).take(1));
        }
        self.watched.len() < room(self.shares.len())
    }

    /// Ends what [`Watcher::begin`] started. `None` is a directory that could not be read or watched.
    pub fn finish(&mut self, absolute: &Path, built: Option<Arc<T>>) {
        self.drain();
        if built.is_none() {
            self.distrust_beneath(absolute);
        }
        if let Some(slot) = self.slots.get_mut(absolute.as_os_str()) {
            (slot.usable, slot.built) = (slot.untouched, built);
            slot.has_news = !slot.changed.is_empty();
        }
    }

    /// Forgets the directories that are gone or now ignored.
    pub fn keep_only(&mut self, reached: &HashSet<PathBuf>) {
        self.slots.retain(|path, _| reached.contains(Path::new(path)));
        self.paths.retain(|path| self.slots.contains_key(path));
        for (watch, _) in self.watched.extract_if(|_, path| !reached.contains(path)) {
            let _ = inotify::remove_watch(&self.events, watch);
        }
    }

    pub fn bytes(&self, of_one: impl Fn(&T) -> usize) -> usize {
        self.slots.values().filter_map(|slot| slot.built.as_ref()).map(|built| of_one(built)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_watchers_together_leave_half_of_the_watches() {
        let scratch = tempfile::tempdir().unwrap();
        let directories: Vec<PathBuf> = (0..100).map(|number| scratch.path().join(number.to_string())).collect();
        directories.iter().for_each(|directory| std::fs::create_dir(directory).unwrap());
        let greedy = || {
            let pool = format!("toolcrib-test-{}", std::process::id());
            let mut watcher = Watcher::<()> { allowance: 128, pool, ..Watcher::new().unwrap() };
            let granted = directories.iter().filter(|it| watcher.watch(it, &File::open(it).unwrap().into())).count();
            (granted, watcher)
        };
        let [mut first, second, third] = [(); 3].map(|()| greedy());
        assert_eq!([first.0, second.0, third.0], [32, 32, 0]);
        assert!(first.1.watch(&directories[0], &File::open(&directories[0]).unwrap().into()), "it keeps what it has");
        drop(first);
        assert_eq!(greedy().0, 32);
    }
}
