//! The plain values that describe a sandbox's parts, and the calls that it stops.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::io::Errno;

use super::abi::Call;

/// The way into the namespaces of a process that has called [`super::create_namespaces`].
pub struct Namespaces {
    /// That process.
    pub holder: u32,
    /// Without it, the child keeps the host's network.
    pub joins_network: bool,
    /// Mounted in this order, for this child alone.
    pub binds: Vec<Bind>,
    /// The first process of a sandbox that was built inside those namespaces. The child then goes on into that one's,
    /// loses its capabilities, and stands behind two further processes: see `linux/relay.rs`.
    pub sandbox: Option<u32>,
    /// The child's working directory, which is looked up once the mounts are made.
    pub directory: PathBuf,
}

pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
}

/// The only paths that a child can open, with all that is beneath them. Missing ones are passed over. Where the kernel
/// can, it also keeps the child's signals and abstract sockets inside the sandbox.
pub struct Landlock {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

/// A system call that a filter has stopped. Its thread sleeps until it is answered.
#[derive(Clone, Copy, Debug)]
pub struct Notification {
    pub id: u64,
    /// As the listener's process sees it, whatever namespace the caller is in.
    pub thread_id: u32,
    pub call: Call,
    pub arguments: [u64; 6],
}

#[derive(Debug)]
pub enum Answer {
    /// The kernel carries the call out. It reads the arguments again, so another thread may have changed them.
    Continue,
    /// The call returns 0 without running, since the listener has done its work.
    Done,
    /// The call returns a new descriptor for this file.
    Give {
        file: OwnedFd,
        closes_on_exec: bool,
        /// It takes this number, which must be free, and not the lowest.
        number: Option<i32>,
    },
    Fail(Errno),
}

impl From<std::io::Error> for Answer {
    fn from(error: std::io::Error) -> Self {
        Self::Fail(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

/// Whether a link at the end of a path is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    Yes,
    No,
}

#[derive(Clone, Debug)]
pub enum AttributeChange {
    Mode(u32),
    /// `u32::MAX` leaves an id as it is.
    Owner {
        user: u32,
        group: u32,
    },
    /// The seconds and nanoseconds of the last access, then of the last change, as `utimensat` takes them. `None` is now.
    Times(Option<[i64; 4]>),
    /// Sets an extended attribute, or without a value removes it.
    Extended {
        name: OsString,
        value: Option<Vec<u8>>,
        flags: u32,
    },
}
