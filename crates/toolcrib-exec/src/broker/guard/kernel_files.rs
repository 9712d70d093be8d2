//! Opens what lies in `/proc` and `/dev`, or in no directory.
//!
//! The kernel decides about these by who opens them, and that is now the broker. It could read any of the user's
//! processes, and has no terminal. So this module decides as the kernel would have for the caller.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use toolcrib_core::files::Kind;
use toolcrib_sys::fs::{self, Stat};
use toolcrib_sys::sandbox::{Follow, inspect, on_behalf};
use toolcrib_sys::{Errno, process};

use super::Guard;
use super::opening::Request;
use crate::broker::caller::Caller;
use crate::broker::resolve::Resolved;

const HARMLESS_DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What `ps` reads. Any user may read these of any process.
const PUBLIC_FILES: [&str; 9] =
    ["stat", "statm", "status", "cmdline", "comm", "cgroup", "limits", "children", "oom_score"];

pub fn is_harmless_device(path: &Path) -> bool {
    HARMLESS_DEVICES.iter().any(|device| path == Path::new(device))
}

/// The terminals and streams that are the command's.
pub struct Terminals {
    streams: [Stat; 3],
    /// A handle on each terminal that it has opened. Once one is closed its file has no name, and its number is free.
    opened: Vec<OwnedFd>,
}

impl Terminals {
    pub fn new(streams: [Stat; 3]) -> Self {
        Self { streams, opened: Vec::new() }
    }

    /// Whether the file is a terminal of the command's.
    pub fn is_own(&self, file: &Resolved) -> bool {
        let opened = self.opened.iter().flat_map(fs::stat_open).filter(|stat| stat.links() > 0);
        let is_it = |own: Stat| file.stat.is_some_and(|stat| stat.is_same_file(&own));
        file.path.starts_with("/dev/pts") && opened.chain(self.streams).any(is_it)
    }
}

impl Guard {
    /// `None` if it is an ordinary file.
    pub(super) fn open_kernel_file(
        &mut self,
        caller: &Caller,
        file: &Resolved,
        request: Request,
    ) -> io::Result<Option<OwnedFd>> {
        let Some(stat) = file.stat else { return Ok(None) };
        let [_, outputs @ ..] = &self.terminals.streams;
        let streams = if request.writes() { &outputs[..] } else { &self.terminals.streams[..] };
        if file.is_in_no_directory() || streams.iter().any(|stream| stream.is_same_file(&stat)) {
            return request.open(file).map(Some);
        }
        if !file.is_kernel_file() {
            return Ok(None);
        }

        if let Ok(within) = file.path.strip_prefix("/proc") {
            let is_public = stat.kind() == Kind::Directory || PUBLIC_FILES.iter().any(|name| within.ends_with(name));
            let is_allowed = match caller.process_described_at(&file.path) {
                Some(pid) => (is_public && !request.writes()) || caller.may_inspect(pid),
                None => !request.writes(),
            };
            return if is_allowed { request.open(file).map(Some) } else { Err(Errno::ACCESS.into()) };
        }

        if file.path == Path::new("/dev/tty") {
            return open_controlling_terminal(caller, request).map(Some);
        }
        if is_harmless_device(&file.path) || self.terminals.is_own(file) {
            return request.open(file).map(Some);
        }
        if file.path.ends_with("ptmx") {
            let controller = request.open(file)?;
            let terminal = inspect::open_handle_without_links(
                &caller.root()?.handle,
                &on_behalf::terminal_of(&controller)?,
                Follow::No,
            );
            self.terminals.opened.retain(|handle| fs::stat_open(handle).is_ok_and(|stat| stat.links() > 0));
            self.terminals.opened.push(terminal?);
            return Ok(Some(controller));
        }
        Ok(None)
    }
}

/// Finds the terminal among the standard streams of the caller or of its session's leader.
fn open_controlling_terminal(caller: &Caller, request: Request) -> io::Result<OwnedFd> {
    let (device, leader) = process::terminal_of(caller.thread_id()).ok_or(Errno::NXIO)?;
    let is_it = |handle: &OwnedFd| fs::stat_open(handle).is_ok_and(|stat| stat.represented_device() == device);
    let links = [caller.thread_id(), leader].into_iter().flat_map(|pid| (0..3).map(move |fd| format!("{pid}/fd/{fd}")));
    let mut streams = links.flat_map(|link| inspect::open_handle(caller.proc(), link.as_ref(), Follow::Yes));

    let terminal = streams.find(is_it).ok_or(Errno::NXIO)?;
    caller.confirm()?;
    on_behalf::reopen(terminal, request.flags, 0)
}
