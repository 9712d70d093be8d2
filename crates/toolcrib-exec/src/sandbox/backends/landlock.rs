//! Landlock, the kernel's own sandbox, which needs no program and no user namespace.
//!
//! The policy becomes two lists of paths, which the supervisor turns into rules just before it starts the program. A
//! rule can only give access, so nothing beneath a writable path can be hidden unless a keeper has namespaces to mount in.

use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::SandboxRuntime;
use toolcrib_sys::platform::IS_MACOS;
use toolcrib_sys::sandbox::landlock_version;

use super::{Backend, CAPS_ARE_POLLED, Candidate, Features, Found, Promises, Translation};
use crate::broker;
use crate::command::{Command, Lockdown};
use crate::policy::Network;

pub const CANDIDATE: Candidate = Candidate {
    runtime: SandboxRuntime::Landlock,
    suits_this_system: !IS_MACOS,
    fix: "use Linux 5.13 or later with `landlock` in the kernel's lsm= list",
    find: |_| Box::pin(find()),
};

struct Landlock;

/// Whether the kernel has it shows in the trial.
async fn find() -> Found {
    Ok(Arc::new(Landlock))
}

impl Backend for Landlock {
    fn features(&self) -> Features {
        Features { joins_namespaces: true, ..Features::default() }
    }

    fn translate(&self, command: &mut Command, Translation { policy, .. }: &Translation) -> Result<()> {
        command.supervision.lockdown = Lockdown::Landlock {
            read: policy.files.readable_pieces(),
            write: policy.files.write.clone(),
            // In the keeper's namespaces, a socket reaches only the private loopback.
            network: policy.network == Network::Host || command.supervision.entry.is_some(),
        };
        Ok(())
    }

    fn allows_broker(&self) -> bool {
        // Under Landlock no program gains rights, so any can stand for all.
        broker::is_available("/bin/sh".as_ref())
    }

    fn promises(&self, has_namespaces: bool) -> Promises {
        let mut shortfalls = vec![CAPS_ARE_POLLED];
        if !has_namespaces {
            shortfalls.push("confined commands can read denied files and change git's hooks and config");
        }
        shortfalls.extend([
            "confined commands can read and change a configuration file or state that lies in the workspace",
            "there is no /tmp or /dev/shm, so process pools fail, and snippets have no loopback",
            "the names and sizes of files outside, and other processes' command lines, can be seen",
        ]);
        if landlock_version() < 6 {
            shortfalls.push("before Linux 6.12, sandboxed code can signal this user's other processes");
        }
        if landlock_version() < 2 {
            shortfalls.push("before Linux 5.19, a file cannot be renamed into another directory");
        }
        let enforces = "files, network, other processes' memory and variables, memory, processes, processors";
        Promises { enforces, shortfalls }
    }
}
