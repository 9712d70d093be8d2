//! Which system calls a sandbox denies.
//!
//! Every sandbox gets [`common`]. Landlock hides less than bubblewrap's namespaces do, and [`for_landlock`] denies the
//! calls that would reach the rest.

use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::abi::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, CLONE_NEWUSER, FS_IOC_ENABLE_VERITY, FS_IOC_FSSETXATTR, FS_IOC_SETFLAGS,
    IOPRIO_WHO_PROCESS, O_RDWR, O_TRUNC, O_WRONLY, PRIO_PROCESS, SOCK_SEQPACKET, SOCK_STREAM, SOCK_TYPE_MASK,
    TIOCLINUX, TIOCSTI,
};
use toolcrib_sys::sandbox::{Action, Argument, Call, Filter};

const FORBIDDEN: Action = Action::Fail(Errno::PERM);
const MISSING: Action = Action::Fail(Errno::NOSYS);
const UNSUPPORTED: Action = Action::Fail(Errno::OPNOTSUPP);

/// The first version of Landlock that sees a file being truncated.
const LANDLOCK_WITH_TRUNCATION: i64 = 3;

/// What every sandbox denies. One that `is_pinned` must stay on the processors that it was given.
pub fn common(is_pinned: bool) -> Filter {
    let mut filter = Filter::new();

    // These keep their real arguments where a filter cannot see them. Programs fall back to older calls.
    filter.add(&[Call::Clone3, Call::IoUringSetup], MISSING);

    // The user's keys, the kernel's log, and the parts of the kernel that most exploits begin with.
    filter.add(&[Call::AddKey, Call::Keyctl, Call::RequestKey, Call::Syslog], FORBIDDEN);
    filter.add(&[Call::Bpf, Call::PerfEventOpen, Call::Userfaultfd, Call::Setns], FORBIDDEN);
    filter.add_if(Call::Clone, Argument::at(0).has_any(CLONE_NEWUSER), FORBIDDEN);
    filter.add_if(Call::Unshare, Argument::at(0).has_any(CLONE_NEWUSER), FORBIDDEN);

    // These would type into a terminal that something outside reads.
    filter.add_if(Call::Ioctl, Argument::at(1).is_one_of(&[TIOCSTI, TIOCLINUX]), FORBIDDEN);

    let unusual_family = Argument::at(0).is_none_of(&[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK]);
    filter.add_if(Call::Socket, unusual_family, Action::Fail(Errno::AFNOSUPPORT));

    if is_pinned {
        filter.add(&[Call::SchedSetaffinity], FORBIDDEN);
    }
    filter
}

/// Adds to `filter` what namespaces would have hidden, and this version of Landlock does not.
pub fn for_landlock(mut filter: Filter, version: i64) -> Filter {
    // One of a pair of datagram sockets could still send to any path.
    let is_unconnected = Argument::at(1).masked(SOCK_TYPE_MASK).is_none_of(&[SOCK_STREAM, SOCK_SEQPACKET]);
    filter.add_if(Call::Socketpair, is_unconnected, FORBIDDEN);

    deny_file_attributes(&mut filter);
    deny_other_processes(&mut filter);
    if version < LANDLOCK_WITH_TRUNCATION {
        deny_truncation(&mut filter);
    }
    filter
}

/// For Landlock with no guard to check where a socket leads.
pub fn deny_sockets(filter: &mut Filter, has_network: bool) {
    if has_network {
        filter.add_if(Call::Socket, Argument::at(0).is_one_of(&[AF_UNIX]), FORBIDDEN);
    } else {
        filter.add(&[Call::Socket], Action::Fail(Errno::NETUNREACH));
    }
}

/// The attributes that everyday programs set are left to the broker.
fn deny_file_attributes(filter: &mut Filter) {
    let sets_flags = Argument::at(1).is_one_of(&[FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY]);
    filter.add_if(Call::Ioctl, sets_flags, UNSUPPORTED);
    filter.add(&[Call::Utime, Call::Utimes, Call::Futimesat], FORBIDDEN);
}

fn deny_other_processes(filter: &mut Filter) {
    // Shared memory, message queues and semaphores, which the whole machine shares.
    filter.add(&[Call::Shmget, Call::Shmat, Call::Shmctl, Call::MqOpen, Call::MqUnlink], FORBIDDEN);
    filter.add(&[Call::Msgget, Call::Msgsnd, Call::Msgrcv, Call::Msgctl], FORBIDDEN);
    filter.add(&[Call::Semget, Call::Semop, Call::Semtimedop, Call::Semctl], FORBIDDEN);

    // A process may change its own limits and scheduling, which it asks for with the id 0.
    let is_another = |index| Argument::at(index).is_none_of(&[0]);
    let scheduling = [Call::SchedSetaffinity, Call::SchedSetattr, Call::SchedSetparam, Call::SchedSetscheduler];
    for call in scheduling.into_iter().chain([Call::Prlimit64]) {
        filter.add_if(call, is_another(0), FORBIDDEN);
    }
    for (call, one_process) in [(Call::Setpriority, PRIO_PROCESS), (Call::IoprioSet, IOPRIO_WHO_PROCESS)] {
        filter.add_if(call, Argument::at(0).is_none_of(&[one_process]), FORBIDDEN);
        filter.add_if(call, is_another(1), FORBIDDEN);
    }
}

/// Leaves only the truncation of a file that is opened for writing, which every Landlock checks.
fn deny_truncation(filter: &mut Filter) {
    filter.add(&[Call::Truncate], FORBIDDEN);
    filter.add(&[Call::Openat2], MISSING);

    // Both bits of the access mode together open a file for neither reading nor writing.
    let all = O_TRUNC | O_WRONLY | O_RDWR;
    let truncates_without_writing = |index| Argument::at(index).masked(all).is_one_of(&[O_TRUNC, all]);
    filter.add_if(Call::Openat, truncates_without_writing(2), FORBIDDEN);
    filter.add_if(Call::Open, truncates_without_writing(1), FORBIDDEN);
}

#[cfg(test)]
mod tests {
    use toolcrib_sys::platform::IS_MACOS;

    use super::*;

    #[test]
    fn an_old_landlock_is_made_up_for() {
        if IS_MACOS {
            return;
        }
        let [old, new] = [2, 3].map(|version| for_landlock(common(false), version));
        assert_eq!(old.simulate(Call::Truncate, &[]), Some(FORBIDDEN));
        assert_eq!(old.simulate(Call::Openat, &[0, 0, O_TRUNC]), Some(FORBIDDEN));
        assert_eq!(old.simulate(Call::Openat, &[0, 0, O_WRONLY | O_TRUNC]), None);
        assert_eq!(old.simulate(Call::Openat, &[0, 0, 0]), None);
        assert_eq!(new.simulate(Call::Truncate, &[]), None);
    }

    #[test]
    fn rules_look_at_arguments() {
        const AF_VSOCK: u32 = 40;
        const SOCK_DGRAM: u32 = 2;
        const SOCK_CLOEXEC: u32 = 0o2000000;
        const CLONE_VM_AND_THREAD: u32 = 0x1_0100;
        const SIGCHLD: u32 = 17;
        const TCGETS: u32 = 0x5401;

        if IS_MACOS {
            return;
        }
        let mut online = for_landlock(common(true), 3);
        deny_sockets(&mut online, true);
        for (call, arguments, action) in [
            (Call::Socket, [AF_INET6, 0], None),
            (Call::Socket, [AF_UNIX, 0], Some(FORBIDDEN)),
            (Call::Socket, [AF_VSOCK, 0], Some(Action::Fail(Errno::AFNOSUPPORT))),
            (Call::Socketpair, [AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC], None),
            (Call::Socketpair, [AF_UNIX, SOCK_DGRAM], Some(FORBIDDEN)),
            (Call::Clone, [CLONE_VM_AND_THREAD, 0], None),
            (Call::Clone, [CLONE_NEWUSER | SIGCHLD, 0], Some(FORBIDDEN)),
            (Call::Prlimit64, [0, 7], None),
            (Call::Prlimit64, [1234, 7], Some(FORBIDDEN)),
            (Call::Ioctl, [0, TIOCSTI], Some(FORBIDDEN)),
            (Call::Ioctl, [0, TCGETS], None),
            (Call::Mkdirat, [0, 0], None),
        ] {
            assert_eq!(online.simulate(call, &arguments), action, "{call:?} with {arguments:?}");
        }
    }
}
