//! Installs a seccomp filter, and answers the calls that it stops.
//!
//! A stopped call sleeps where a signal can wake it. If the signal's handler was installed without `SA_RESTART`, the
//! call then fails with `EINTR`, which no program expects of `mkdir`. Two flags prevent that. One covers the time after
//! the listener has received the call. The other covers the time before, but few kernels have it, so a listener should
//! receive promptly.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;

use libc::c_ulong;
use rustix::thread::CapabilitySet;

use crate::sandbox::abi::Call;
use crate::sandbox::filter::Filter;
use crate::sandbox::records::{Answer, Notification};

const LISTEN: c_ulong = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
/// Since Linux 5.19.
const DEFER_SIGNALS_AFTER_RECEIPT: c_ulong = libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
/// `SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV`, which Linux 7.3 still lacks.
const RESTART_BEFORE_RECEIPT: c_ulong = 1 << 6;

/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS` and `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, since Linux 6.6.
const SET_FLAGS: u32 = 0x4008_2104;
const WAKE_ON_SAME_PROCESSOR: c_ulong = 1;

/// Applies `filter` to the calling thread and all that it starts, for good. None of them can gain privileges then.
pub fn install_filter(filter: &Filter) -> io::Result<Option<OwnedFd>> {
    rustix::thread::set_no_new_privs(true)?;
    if !filter.needs_listener() {
        return install_with(filter, 0);
    }

    let deferring = LISTEN | DEFER_SIGNALS_AFTER_RECEIPT;
    install_with(filter, deferring | RESTART_BEFORE_RECEIPT).or_else(|_| install_with(filter, deferring))
}

fn install_with(filter: &Filter, flags: c_ulong) -> io::Result<Option<OwnedFd>> {
    let mut instructions = filter.program();
    let program = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr().cast() };

    // SAFETY: `program` points to `instructions`, which are laid out as `sock_filter`s, and the kernel copies them.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: asked for a listener, the call returns a new descriptor.
    Ok((flags & LISTEN != 0).then(|| unsafe { OwnedFd::from_raw_fd(result as i32) }))
}

/// Whether a child of this process can have a listener that holds signals back and can inspect its callers.
///
/// It tries one on a thread of its own, which takes the filter with it when it ends.
pub fn can_listen() -> bool {
    let try_listener = || {
        rustix::thread::set_no_new_privs(true).is_ok()
            && install_with(&Filter::new(), LISTEN | DEFER_SIGNALS_AFTER_RECEIPT).is_ok()
    };
    can_inspect_descendants()
        && std::thread::Builder::new().spawn(try_listener).is_ok_and(|thread| thread.join().unwrap_or(false))
}

fn can_inspect_descendants() -> bool {
    // A `/proc` of another namespace would describe other processes under the same numbers.
    let own_id = std::process::id().to_string();
    if !std::fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&own_id)) {
        return false;
    }

    // Yama can keep the reading of another process's memory for administrators, or forbid it.
    match std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default().trim() {
        "2" => rustix::thread::capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_PTRACE)),
        "3" => false,
        _ => true,
    }
}

/// The receiving end of a filter. It polls as readable while a call waits, and as closed once the filter has no users.
pub struct Listener(OwnedFd);

impl Listener {
    pub(crate) fn new(descriptor: OwnedFd) -> Self {
        // Caller and listener take turns, so handing one processor back and forth is much faster than waking another.
        // SAFETY: this request takes its flags by value. An older kernel refuses it, which costs only speed.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS as _, WAKE_ON_SAME_PROCESSOR) };
        Self(descriptor)
    }

    /// Keeps signals from the calling thread. One that interrupted the giving of a descriptor would have the stopped call
    /// return 0, as if that were the descriptor.
    pub fn prepare_thread() {
        // SAFETY: the set is made valid before it is used.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
        }
    }

    /// Takes the next stopped call. `None` if its thread was interrupted or killed first. Poll before, or it blocks.
    pub fn receive(&self) -> Option<Notification> {
        // SAFETY: the structure is plain integers, and the kernel wants it zeroed.
        let mut received: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills in a `seccomp_notif`.
        if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut received) } != 0 {
            return None;
        }

        // A filter can stop only calls that have a name.
        let call = Call::from_number(received.data.nr)?;
        Some(Notification { id: received.id, thread_id: received.pid, call, arguments: received.data.args })
    }

    /// Whether the call still waits. If so, all that was read under its thread's id so far was really that thread's.
    pub fn is_waiting(&self, notification: &Notification) -> bool {
        // SAFETY: this request reads one `u64`.
        self.request(|fd| unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const notification.id) })
    }

    /// Wakes the call's thread, unless it has been killed.
    pub fn answer(&self, notification: &Notification, answer: Answer) {
        let mut response = libc::seccomp_notif_resp { id: notification.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Done => {}
            Answer::Give { file, closes_on_exec, number } => {
                let placing = if number.is_some() { libc::SECCOMP_ADDFD_FLAG_SETFD } else { 0 };
                let gift = libc::seccomp_notif_addfd {
                    id: notification.id,
                    flags: (libc::SECCOMP_ADDFD_FLAG_SEND | placing) as u32,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: number.unwrap_or(0) as u32,
                    newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                // SAFETY: this request reads a `seccomp_notif_addfd`. If it succeeds, it has also answered the call.
                if self.request(|fd| unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) }) {
                    return;
                }
                response.error = -libc::EMFILE;
            }
            Answer::Fail(errno) => response.error = -errno.raw_os_error(),
        }
        // SAFETY: this request reads a `seccomp_notif_resp`.
        self.request(|fd| unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) });
    }

    /// Whether a request succeeds. One that a signal interrupts is made again, or its caller would sleep for ever.
    fn request(&self, mut ioctl: impl FnMut(i32) -> i32) -> bool {
        while ioctl(self.0.as_raw_fd()) < 0 {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return false;
            }
        }
        true
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
