//! Keeps a command's signals among its own processes, where the kernel's Landlock is too old to do so (before Linux 6.12).
//!
//! The target is a number in a register, which nobody can change after the check. So the call itself goes on.

use std::io;

use toolcrib_sys::sandbox::abi::{F_SETOWN, F_SETOWN_EX, FIOSETOWN, SIOCSPGRP};
use toolcrib_sys::sandbox::{Action, Answer, Argument, Call, Filter, Notification};
use toolcrib_sys::{Errno, process};

/// Each has its target as its first argument.
const SENDING: [Call; 5] = [Call::Kill, Call::Tkill, Call::Tgkill, Call::RtSigqueueinfo, Call::RtTgsigqueueinfo];

pub fn add_rules(filter: &mut Filter) {
    filter.add(&SENDING, Action::Notify);
    filter.add(&[Call::PidfdSendSignal], Action::Fail(Errno::NOSYS));

    // These name a process that is to get a signal when a descriptor is ready. All but the first do so in memory.
    filter.add_if(Call::Fcntl, Argument::at(1).is_one_of(&[F_SETOWN]), Action::Notify);
    filter.add_if(Call::Fcntl, Argument::at(1).is_one_of(&[F_SETOWN_EX]), Action::Fail(Errno::PERM));
    filter.add_if(Call::Ioctl, Argument::at(1).is_one_of(&[FIOSETOWN, SIOCSPGRP]), Action::Fail(Errno::PERM));
}

pub fn is_stopped(call: Call) -> bool {
    call == Call::Fcntl || SENDING.contains(&call)
}

pub fn check(call: &Notification) -> io::Result<Answer> {
    let target = call.arguments[if call.call == Call::Fcntl { 2 } else { 0 }] as i32;
    let own = || process::descendants_of(std::process::id());

    let is_own = match target {
        0 => true,
        -1 => false,
        // A group cannot reach beyond its session, and the command leads one.
        ..-1 => own().into_iter().any(|pid| process::group_of(pid) == Some(target.unsigned_abs())),
        _ => own().contains(&process::ids_of(target.unsigned_abs()).ok_or(Errno::SRCH)?.process),
    };
    if is_own { Ok(Answer::Continue) } else { Err(Errno::PERM.into()) }
}
