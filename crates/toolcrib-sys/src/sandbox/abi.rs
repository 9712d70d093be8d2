//! Linux's system calls by name, and the constants that their arguments are compared with.
//!
//! The names exist on every system, so that a filter can be written without `cfg`. They have values only where a filter
//! can be installed.

/// The last call whose effects were considered when the filters were written: `cachestat`, of Linux 6.5.
pub(super) const LAST_KNOWN_CALL: u32 = 451;

/// The `AUDIT_ARCH_` value that the kernel gives a call of this program's own architecture.
pub(super) const ARCHITECTURE: u32 = if cfg!(target_arch = "aarch64") { 0xC000_00B7 } else { 0xC000_003E };

macro_rules! calls {
    (everywhere { $($name:ident = $number:ident,)* } on_x86_64 { $($old_name:ident = $old_number:ident,)* }) => {
        /// A system call that a filter can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Call { $($name,)* Renameat, $($old_name,)* }

        const NUMBERS: &[(Call, i32)] = &[
            $(
                #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
                (Call::$name, libc::$number as i32),
            )*
            // The libc crate lacks this one for some AArch64 targets.
            (Call::Renameat, if cfg!(target_arch = "aarch64") { 38 } else { 264 }),
            $(
                #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
                (Call::$old_name, libc::$old_number as i32),
            )*
        ];
    };
}

calls! {
    everywhere {
        AddKey = SYS_add_key, Bind = SYS_bind, Bpf = SYS_bpf, Clone = SYS_clone, Clone3 = SYS_clone3,
        Connect = SYS_connect, Execve = SYS_execve, Execveat = SYS_execveat,
        Fcntl = SYS_fcntl, Fstat = SYS_fstat, Kill = SYS_kill, Listen = SYS_listen,
        Newfstatat = SYS_newfstatat, PidfdSendSignal = SYS_pidfd_send_signal, RtSigqueueinfo = SYS_rt_sigqueueinfo,
        RtTgsigqueueinfo = SYS_rt_tgsigqueueinfo, Sendmmsg = SYS_sendmmsg, Sendmsg = SYS_sendmsg,
        Sendto = SYS_sendto, Tgkill = SYS_tgkill, Tkill = SYS_tkill,
        Fchmod = SYS_fchmod, Fchmodat = SYS_fchmodat, Fchown = SYS_fchown, Fchownat = SYS_fchownat,
        Fremovexattr = SYS_fremovexattr, Fsetxattr = SYS_fsetxattr, IoUringSetup = SYS_io_uring_setup,
        Ioctl = SYS_ioctl, IoprioSet = SYS_ioprio_set, Keyctl = SYS_keyctl, Linkat = SYS_linkat,
        Lremovexattr = SYS_lremovexattr, Lsetxattr = SYS_lsetxattr, Mkdirat = SYS_mkdirat,
        Mknodat = SYS_mknodat, MqOpen = SYS_mq_open, MqUnlink = SYS_mq_unlink, Msgctl = SYS_msgctl,
        Msgget = SYS_msgget, Msgrcv = SYS_msgrcv, Msgsnd = SYS_msgsnd, OpenByHandleAt = SYS_open_by_handle_at,
        Openat = SYS_openat, Openat2 = SYS_openat2, PerfEventOpen = SYS_perf_event_open, Prctl = SYS_prctl,
        Prlimit64 = SYS_prlimit64, Removexattr = SYS_removexattr, Renameat2 = SYS_renameat2,
        RequestKey = SYS_request_key, SchedSetaffinity = SYS_sched_setaffinity,
        SchedSetattr = SYS_sched_setattr, SchedSetparam = SYS_sched_setparam,
        SchedSetscheduler = SYS_sched_setscheduler, Seccomp = SYS_seccomp, Semctl = SYS_semctl,
        Semget = SYS_semget, Semop = SYS_semop, Semtimedop = SYS_semtimedop, Setns = SYS_setns,
        Setpriority = SYS_setpriority, Setxattr = SYS_setxattr, Shmat = SYS_shmat, Shmctl = SYS_shmctl,
        Shmget = SYS_shmget, Socket = SYS_socket, Socketpair = SYS_socketpair, Symlinkat = SYS_symlinkat,
        Syslog = SYS_syslog, Truncate = SYS_truncate, Unlinkat = SYS_unlinkat, Unshare = SYS_unshare,
        Userfaultfd = SYS_userfaultfd, Utimensat = SYS_utimensat,
    }
    on_x86_64 {
        Chmod = SYS_chmod, Chown = SYS_chown, Creat = SYS_creat, Futimesat = SYS_futimesat, Lchown = SYS_lchown,
        Link = SYS_link, Mkdir = SYS_mkdir, Mknod = SYS_mknod, Open = SYS_open, Rename = SYS_rename,
        Rmdir = SYS_rmdir, Symlink = SYS_symlink, Unlink = SYS_unlink, Utime = SYS_utime, Utimes = SYS_utimes,
    }
}

impl Call {
    /// `None` if this architecture lacks the call.
    pub(super) fn number(self) -> Option<u32> {
        NUMBERS.iter().find(|(call, _)| *call == self).map(|(_, number)| number.unsigned_abs())
    }

    pub(crate) fn from_number(wanted: i32) -> Option<Self> {
        NUMBERS.iter().find(|(_, number)| *number == wanted).map(|(call, _)| *call)
    }
}

macro_rules! constants {
    ($($name:ident)*) => {$(
        #[cfg(target_os = "linux")]
        #[allow(clippy::unnecessary_cast, reason = "the types differ between C libraries")]
        pub const $name: u32 = libc::$name as u32;
        #[cfg(not(target_os = "linux"))]
        pub const $name: u32 = 0;
    )*};
}

constants! {
    AF_INET AF_INET6 AF_NETLINK AF_UNIX SOCK_CLOEXEC SOCK_NONBLOCK SOCK_SEQPACKET SOCK_STREAM
    IPPROTO_TCP MSG_FASTOPEN NETLINK_ROUTE F_SETOWN
    AT_EMPTY_PATH AT_FDCWD AT_REMOVEDIR AT_SYMLINK_FOLLOW AT_SYMLINK_NOFOLLOW RENAME_EXCHANGE RENAME_NOREPLACE
    O_APPEND O_CLOEXEC O_CREAT O_DIRECTORY O_EXCL O_NOFOLLOW O_NONBLOCK O_PATH O_RDWR O_TMPFILE O_TRUNC O_WRONLY
    CLONE_NEWUSER PR_SET_DUMPABLE PR_SET_SECCOMP
    FS_IOC_SETFLAGS TIOCLINUX TIOCSTI
}

pub const F_SETOWN_EX: u32 = 15;
pub const FIOSETOWN: u32 = 0x8901;
pub const SIOCSPGRP: u32 = 0x8902;
pub const FS_IOC_ENABLE_VERITY: u32 = 0x4080_6685;
pub const FS_IOC_FSSETXATTR: u32 = 0x401C_5820;
pub const IOPRIO_WHO_PROCESS: u32 = 1;
pub const PRIO_PROCESS: u32 = 0;
/// The bits of a socket's type that are not flags.
pub const SOCK_TYPE_MASK: u32 = 0xF;
/// The longest path that a call takes, with its closing NUL.
pub const PATH_MAX: usize = 4096;
