//! The sandboxes' seccomp filters. They are assembled here because they use user notification.

use libc::{EAFNOSUPPORT, ENETUNREACH, ENOSYS, EOPNOTSUPP, EPERM, c_long, sock_filter};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;

/// Later calls, which include new ways to change a file's attributes, look as they do on an older kernel.
const LAST_KNOWN_CALL: u32 = 451;

const FS_IOC_FSSETXATTR: u32 = 0x401C_5820;
const FS_IOC_ENABLE_VERITY: u32 = 0x4080_6685;

/// The calls that change a file's mode, owner or times, which Landlock does not see.
const ATTRIBUTE_CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

/// A test of the low half of one argument.
#[derive(Clone, Copy)]
enum Test<'a> {
    /// With the mask applied, it is one of these.
    OneOf(u32, &'a [u32]),
    NoneOf(u32, &'a [u32]),
}

const WHOLE: u32 = u32::MAX;

#[derive(Clone)]
pub struct Filter(Vec<sock_filter>);

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

fn jump(comparison: u32, k: u32, if_true: usize, if_false: usize) -> sock_filter {
    sock_filter { jt: if_true as u8, jf: if_false as u8, ..statement(libc::BPF_JMP | comparison | libc::BPF_K, k) }
}

fn answer(action: u32) -> sock_filter {
    statement(libc::BPF_RET | libc::BPF_K, action)
}

fn fail(errno: i32) -> sock_filter {
    answer(libc::SECCOMP_RET_ERRNO | errno as u32)
}

impl Filter {
    /// What every sandbox denies. `pinned` keeps a process on the processors that it was given.
    pub fn common(pinned: bool) -> Self {
        let mut filter = Self(vec![
            load(4),
            jump(libc::BPF_JEQ, ARCHITECTURE, 1, 0),
            fail(ENOSYS),
            load(0),
            jump(libc::BPF_JGT, LAST_KNOWN_CALL, 0, 1),
            fail(ENOSYS),
        ]);
        // These keep their real arguments where a filter cannot see them. Programs fall back to older calls.
        filter.deny(&[libc::SYS_clone3, libc::SYS_io_uring_setup], ENOSYS);
        filter.deny(&[libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_syslog], EPERM);
        filter.deny(&[libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_setns], EPERM);
        let new_user = libc::CLONE_NEWUSER as u32;
        filter.deny_if(libc::SYS_clone, 0, Test::OneOf(new_user, &[new_user]), EPERM);
        filter.deny_if(libc::SYS_unshare, 0, Test::OneOf(new_user, &[new_user]), EPERM);
        filter.deny_if(libc::SYS_ioctl, 1, Test::OneOf(WHOLE, &[libc::TIOCSTI as u32, libc::TIOCLINUX as u32]), EPERM);
        let ordinary = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| family as u32);
        filter.deny_if(libc::SYS_socket, 0, Test::NoneOf(WHOLE, &ordinary), EAFNOSUPPORT);
        if pinned {
            filter.deny(&[libc::SYS_sched_setaffinity], EPERM);
        }
        filter
    }

    /// Adds what namespaces would have hidden and Landlock does not.
    pub fn without_namespaces(mut self, network: bool, landlock_sees_truncation: bool) -> Self {
        match network {
            true => self.deny_if(libc::SYS_socket, 0, Test::OneOf(WHOLE, &[libc::AF_UNIX as u32]), EPERM),
            false => self.deny(&[libc::SYS_socket], ENETUNREACH),
        }
        // One of a pair of datagram sockets could still send to any path.
        let connected = [libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];
        self.deny_if(libc::SYS_socketpair, 1, Test::NoneOf(0xF, &connected), EPERM);
        self.deny(&[libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr], EOPNOTSUPP);
        self.deny(&[libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr], EOPNOTSUPP);
        let flags = [libc::FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY];
        self.deny_if(libc::SYS_ioctl, 1, Test::OneOf(WHOLE, &flags), EOPNOTSUPP);
        self.deny(
            &[libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_mq_open, libc::SYS_mq_unlink],
            EPERM,
        );
        self.deny(&[libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl], EPERM);
        self.deny(&[libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl], EPERM);
        // A process may change its own limits and scheduling, not another's.
        let own = [libc::SYS_prlimit64, libc::SYS_sched_setaffinity, libc::SYS_sched_setattr];
        for call in own.into_iter().chain([libc::SYS_sched_setparam, libc::SYS_sched_setscheduler]) {
            self.deny_if(call, 0, Test::NoneOf(WHOLE, &[0]), EPERM);
        }
        for (call, one_process) in [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, 1)] {
            self.deny_if(call, 0, Test::NoneOf(WHOLE, &[one_process]), EPERM);
            self.deny_if(call, 1, Test::NoneOf(WHOLE, &[0]), EPERM);
        }
        #[cfg(target_arch = "x86_64")]
        self.deny(&[libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat], EPERM);
        if !landlock_sees_truncation {
            self.deny(&[libc::SYS_truncate], EPERM);
            self.deny(&[libc::SYS_openat2], ENOSYS);
            let (truncate, mode) = (libc::O_TRUNC as u32, 3);
            let without_writing = Test::OneOf(truncate | mode, &[truncate, truncate | mode]);
            self.deny_if(libc::SYS_openat, 2, without_writing, EPERM);
            #[cfg(target_arch = "x86_64")]
            self.deny_if(libc::SYS_open, 1, without_writing, EPERM);
        }
        self
    }

    /// Hands changes of a file's attributes to the supervisor, or else denies them.
    pub fn attribute_changes(mut self, brokered: bool) -> Self {
        self.on(ATTRIBUTE_CALLS, if brokered { answer(libc::SECCOMP_RET_USER_NOTIF) } else { fail(EPERM) });
        self
    }

    /// The program, which allows whatever no rule has named.
    pub fn finish(mut self) -> Vec<sock_filter> {
        self.0.push(answer(libc::SECCOMP_RET_ALLOW));
        self.0
    }

    fn deny(&mut self, calls: &[c_long], errno: i32) {
        self.on(calls, fail(errno));
    }

    // Each rule finds the call's number in the accumulator, and leaves it there for the next.
    fn on(&mut self, calls: &[c_long], outcome: sock_filter) {
        self.0.extend(calls.iter().flat_map(|call| [jump(libc::BPF_JEQ, *call as u32, 0, 1), outcome]));
    }

    fn deny_if(&mut self, call: c_long, argument: u32, test: Test, errno: i32) {
        let (Test::OneOf(mask, values) | Test::NoneOf(mask, values)) = test;
        let mut body = vec![load(16 + 8 * argument), statement(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, mask)];
        for (index, value) in values.iter().enumerate() {
            let later = values.len() - 1 - index;
            body.push(match test {
                Test::OneOf(..) => jump(libc::BPF_JEQ, *value, later, usize::from(later == 0)),
                Test::NoneOf(..) => jump(libc::BPF_JEQ, *value, later + 1, 0),
            });
        }
        body.extend([fail(errno), load(0)]);
        self.0.push(jump(libc::BPF_JEQ, call as u32, 0, body.len()));
        self.0.extend(body);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a filter as the kernel would, and gives the error that the call gets, or 0.
    fn verdict(filter: &Filter, call: c_long, args: [i32; 3]) -> i32 {
        let data = [call as u32, ARCHITECTURE, 0, 0, args[0] as u32, 0, args[1] as u32, 0, args[2] as u32, 0];
        let (program, mut at, mut accumulator) = (filter.clone().finish(), 0, 0);
        loop {
            let sock_filter { code, jt, jf, k } = program[at];
            at += 1;
            match code {
                0x20 => accumulator = data[k as usize / 4],
                0x54 => accumulator &= k,
                0x15 => at += usize::from(if accumulator == k { jt } else { jf }),
                0x25 => at += usize::from(if accumulator > k { jt } else { jf }),
                _ => return (k & 0xFFFF) as i32,
            }
        }
    }

    #[test]
    fn an_old_landlock_is_made_up_for() {
        let [old, new] = [false, true].map(|sees| Filter::common(false).without_namespaces(false, sees));
        assert_eq!(verdict(&old, libc::SYS_truncate, [0; 3]), EPERM);
        assert_eq!(verdict(&old, libc::SYS_openat, [0, 0, libc::O_RDONLY | libc::O_TRUNC]), EPERM);
        assert_eq!(verdict(&old, libc::SYS_openat, [0, 0, libc::O_WRONLY | libc::O_TRUNC]), 0);
        assert_eq!(verdict(&old, libc::SYS_openat, [0, 0, libc::O_RDONLY]), 0);
        assert_eq!(verdict(&new, libc::SYS_truncate, [0; 3]), 0);
    }

    #[test]
    fn rules_look_at_arguments() {
        let online = Filter::common(true).without_namespaces(true, true);
        for (call, args, errno) in [
            (libc::SYS_socket, [libc::AF_INET6, 0, 0], 0),
            (libc::SYS_socket, [libc::AF_UNIX, 0, 0], EPERM),
            (libc::SYS_socket, [libc::AF_VSOCK, 0, 0], EAFNOSUPPORT),
            (libc::SYS_socketpair, [libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0], 0),
            (libc::SYS_socketpair, [libc::AF_UNIX, libc::SOCK_DGRAM, 0], EPERM),
            (libc::SYS_clone, [libc::CLONE_VM | libc::CLONE_THREAD, 0, 0], 0),
            (libc::SYS_clone, [libc::CLONE_NEWUSER | libc::SIGCHLD, 0, 0], EPERM),
            (libc::SYS_prlimit64, [0, 7, 0], 0),
            (libc::SYS_prlimit64, [1234, 7, 0], EPERM),
            (libc::SYS_ioctl, [0, libc::TIOCSTI as i32, 0], EPERM),
            (libc::SYS_ioctl, [0, libc::TCGETS as i32, 0], 0),
            (libc::SYS_read, [0; 3], 0),
            (463, [0; 3], ENOSYS),
        ] {
            assert_eq!(verdict(&online, call, args), errno, "call {call} with {args:?}");
        }
    }
}
