//! Starts the child where the supervisor has no part in any sandbox.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, Command};

use crate::plan::{Lockdown, Plan};

pub struct Broker {
    pub listener: OwnedFd,
}

impl Broker {
    pub fn answer(&self) {}
}

pub fn landlock_version() -> i64 {
    0
}

pub fn spawn(mut command: Command, plan: &Plan) -> io::Result<(Child, Option<Broker>)> {
    match plan.lockdown {
        Lockdown::None => Ok((command.args(&plan.args).spawn()?, None)),
        _ => Err(io::Error::other("this sandbox needs Linux on x86-64 or AArch64")),
    }
}
