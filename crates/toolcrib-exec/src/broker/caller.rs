//! The thread that made a stopped call, seen from outside: its memory, its root, and its open files.
//!
//! All of it is looked up by the thread's id, which another thread could get if this one were killed. So whoever acts
//! on what was read must first call [`Caller::confirm`].

use std::cell::OnceCell;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use toolcrib_sys::sandbox::abi::{AT_FDCWD, PATH_MAX};
use toolcrib_sys::sandbox::{Follow, Listener, Notification, inspect};
use toolcrib_sys::{Errno, fs, process};

/// A path is read in pieces that end at a multiple of this, since the page after its end may not be mapped.
const PIECE_BYTES: usize = 512;

/// More arguments would not fit in the name of a change.
const MAX_READ_ARGUMENTS: u64 = 1000;
/// Linux's own limit, where pages have 4 KiB.
const MAX_ARGUMENT_BYTES: usize = 128 << 10;

/// What stays the same from one call to the next.
pub struct Callers {
    /// Our own `/proc`.
    proc: OwnedFd,
    /// `None` if each caller may have a root of its own.
    shared_root: Option<OnceCell<Root>>,
}

/// The directory that is `/` to a caller.
pub struct Root {
    pub handle: OwnedFd,
    /// It is not the top of its namespace, so the paths that `/proc` shows do not start from it.
    pub is_chroot: bool,
}

pub struct Caller<'a> {
    callers: &'a Callers,
    listener: &'a Listener,
    notification: &'a Notification,
    own_root: OnceCell<Root>,
}

impl Callers {
    /// Sandboxed code can neither mount nor change its root, so there the first caller's root serves for all.
    pub fn new(are_sandboxed: bool) -> io::Result<Self> {
        let proc = fs::open_directory_by_path("/proc".as_ref())?;
        Ok(Self { proc, shared_root: are_sandboxed.then(OnceCell::new) })
    }

    pub fn of<'a>(&'a self, notification: &'a Notification, listener: &'a Listener) -> Caller<'a> {
        Caller { callers: self, listener, notification, own_root: OnceCell::new() }
    }
}

impl Caller<'_> {
    pub fn thread_id(&self) -> u32 {
        self.notification.thread_id
    }

    /// Fails if the call no longer waits.
    pub fn confirm(&self) -> io::Result<()> {
        if self.listener.is_waiting(self.notification) { Ok(()) } else { Err(Errno::SRCH.into()) }
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        inspect::read_memory(self.thread_id(), address, buffer)
    }

    /// Reads a path up to its closing NUL, and fails as the kernel would.
    pub fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(self.read_until_nul(address, PATH_MAX)?).into())
    }

    /// Reads the first arguments of an `exec`, from the address of their list.
    pub fn read_arguments(&self, list: u64) -> io::Result<Vec<String>> {
        let mut arguments = Vec::new();
        for index in 0..MAX_READ_ARGUMENTS {
            let mut pointer = [0; 8];
            self.read(list.wrapping_add(index * 8), &mut pointer)?;
            let address @ 1.. = u64::from_ne_bytes(pointer) else { break };
            arguments.push(String::from_utf8_lossy(&self.read_until_nul(address, MAX_ARGUMENT_BYTES)?).into_owned());
        }
        Ok(arguments)
    }

    fn read_until_nul(&self, address: u64, max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < max_bytes {
            let start = bytes.len();
            let next = address.wrapping_add(start as u64);
            bytes.resize(max_bytes.min(start + PIECE_BYTES - next as usize % PIECE_BYTES), 0);
            self.read(next, &mut bytes[start..])?;

            if let Some(length) = memchr::memchr(0, &bytes[start..]) {
                bytes.truncate(start + length);
                return Ok(bytes);
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    pub fn root(&self) -> io::Result<&Root> {
        let cell = self.callers.shared_root.as_ref().unwrap_or(&self.own_root);
        if let Some(root) = cell.get() {
            return Ok(root);
        }

        let link = format!("{}/root", self.thread_id());
        let handle = inspect::open_handle(self.proc(), link.as_ref(), Follow::Yes)?;
        let is_chroot = self.shown_path_of(&handle)? != Path::new("/");
        self.confirm()?;
        Ok(cell.get_or_init(|| Root { handle, is_chroot }))
    }

    /// A handle on the file that one of its descriptors has open, or for `AT_FDCWD` on its working directory.
    pub fn open(&self, descriptor: i32) -> io::Result<OwnedFd> {
        let opened = inspect::open_handle(self.proc(), self.link_to(descriptor).as_ref(), Follow::Yes);
        opened.or_else(|error| match (Errno::from_io_error(&error), process::ids_of(self.thread_id())) {
            (Some(Errno::NOENT), _) => Err(Errno::BADF.into()),
            // The list of a non-dumpable process's descriptors belongs to root.
            (Some(Errno::ACCESS), Some(ids)) if descriptor >= 0 => inspect::copy_descriptor(ids.process, descriptor),
            _ => Err(error),
        })
    }

    /// What `/proc` shows for that same file: its path, or a description such as `pipe:[7]` or `/a/b (deleted)`.
    pub fn shown_path(&self, descriptor: i32) -> io::Result<PathBuf> {
        fs::read_link(self.proc(), self.link_to(descriptor).as_ref())
    }

    /// The same for a handle of our own. The path is the one in the namespace that the handle came from.
    pub fn shown_path_of(&self, handle: &OwnedFd) -> io::Result<PathBuf> {
        fs::read_link(self.proc(), format!("self/fd/{}", handle.as_raw_fd()).as_ref())
    }

    /// Whether its process runs a program of this name, or one of that program's own, such as `git-stash`.
    pub fn runs(&self, program: &str) -> bool {
        let path = fs::read_link(self.proc(), format!("{}/exe", self.thread_id()).as_ref()).unwrap_or_default();
        path.file_name().and_then(|name| name.to_str()?.split('-').next()) == Some(program)
    }

    pub fn can_have_descriptor(&self, number: i32) -> bool {
        process::descriptor_limit_of(self.thread_id()) > u64::from(number.unsigned_abs())
    }

    /// The process that a path in its `/proc` is about.
    pub fn process_described_at(&self, path: &Path) -> Option<u32> {
        path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
    }

    /// Whether it may look into the process `pid`, which is a number in its own `/proc`.
    ///
    /// Where that is the machine's, those are the command's processes. A sandbox's own `/proc` has only sandboxed ones,
    /// but for toolcrib's stand-ins, which hold capabilities.
    pub fn may_inspect(&self, pid: u32) -> bool {
        let Ok(root) = self.root() else { return false };
        let proc = fs::short_path(&root.handle, "proc");
        let is_machines =
            fs::stat_path(&proc).is_ok_and(|its| fs::stat_open(self.proc()).is_ok_and(|ours| ours.is_same_file(&its)));
        process::lacks_capabilities(&proc, pid) && (!is_machines || process::descends_from(pid, std::process::id()))
    }

    pub fn proc(&self) -> BorrowedFd<'_> {
        self.callers.proc.as_fd()
    }

    fn link_to(&self, descriptor: i32) -> String {
        let thread = self.thread_id();
        if descriptor == AT_FDCWD as i32 { format!("{thread}/cwd") } else { format!("{thread}/fd/{descriptor}") }
    }
}
