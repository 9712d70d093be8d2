//! The inotify instance.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{EntryChange, Event, WatchId};
use crate::platform::is_linux;

/// The size of an event that has no name.
const MIN_EVENT_BYTES: u64 = 16;

pub struct Watcher {
    events: OwnedFd,
    /// The kernel signals this file when anything is mounted or unmounted.
    mounts: File,
}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        if !is_linux() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mounts = File::open("/proc/self/mountinfo")?;
        Ok(Self { events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, mounts })
    }

    /// How many watches all of this user's processes may have together.
    pub fn user_limit() -> usize {
        let text = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").unwrap_or_default();
        text.trim().parse().unwrap_or(0)
    }

    pub fn add(&self, directory: BorrowedFd) -> io::Result<WatchId> {
        let writes = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let itself = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF | WatchFlags::ONLYDIR;

        // inotify only takes a path. This one leads to the open directory, whatever its name is by now.
        let path = format!("/proc/self/fd/{}", directory.as_raw_fd());
        Ok(WatchId(inotify::add_watch(&self.events, path, writes | names | itself)?))
    }

    pub fn remove(&self, watch: WatchId) {
        // It only fails if the kernel has dropped the watch already.
        let _ = inotify::remove_watch(&self.events, watch.0);
    }

    /// The events that are queued now. Later ones are left, so a writer that never rests cannot keep the caller here.
    pub fn take_events(&self) -> Vec<Event> {
        let mut queued_bytes = rustix::io::ioctl_fionread(&self.events).unwrap_or(u64::MAX);
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);

        let mut events = Vec::new();
        while queued_bytes > 0 || !reader.is_buffer_empty() {
            match reader.next() {
                Ok(event) => events.push(translate(&event)),
                Err(Errno::AGAIN) => break,
                Err(_) => {
                    events.push(Event::Overflow);
                    break;
                }
            }
            queued_bytes = queued_bytes.saturating_sub(MIN_EVENT_BYTES);
        }
        events
    }

    /// Whether anything was mounted or unmounted since this was last asked. A mount hides a directory with no event.
    pub fn mounts_changed(&self) -> bool {
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        rustix::event::poll(&mut mounts, Some(&Timespec::default())) != Ok(0)
    }

    /// A descriptor that is readable while events are queued.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

fn translate(event: &inotify::Event) -> Event {
    let flags = event.events();
    let watch = WatchId(event.wd());
    if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
        return Event::Overflow;
    }
    let Some(name) = event.file_name() else {
        return if flags.contains(ReadFlags::IGNORED) { Event::Ended(watch) } else { Event::Directory(watch) };
    };

    let change = if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
        EntryChange::Added
    } else if flags.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) {
        EntryChange::Removed
    } else {
        EntryChange::Modified
    };
    let name = OsStr::from_bytes(name.to_bytes()).to_owned();
    Event::Entry { watch, name, is_directory: flags.contains(ReadFlags::ISDIR), change }
}

/// A name that only one holder among this user's processes can have. Processes divide the user's watches by these.
///
/// It is the name of an abstract socket, so it needs no file, and is free again however its holder ends.
pub struct Claim {
    _socket: UnixDatagram,
}

impl Claim {
    /// Takes the name with this `number` in `pool`, unless it is taken.
    pub fn take(pool: &str, number: usize) -> Option<Self> {
        let user = rustix::process::getuid().as_raw();
        let address = SocketAddr::from_abstract_name(format!("{pool}-{user}-{number}")).ok()?;
        Some(Self { _socket: UnixDatagram::bind_addr(&address).ok()? })
    }
}
