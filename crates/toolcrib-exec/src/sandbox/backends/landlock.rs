//! Landlock, the kernel's own sandbox, which needs no program and no user namespace.
//!
//! The policy becomes two lists of paths, which the supervisor turns into rules just before it starts the program. A
//! rule can only give access, so all that must be denied beneath a writable path is left to the broker's guard.

use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::SandboxRuntime;
use toolcrib_sys::platform::IS_MACOS;

use super::{Backend, CAPS_ARE_POLLED, Candidate, Features, Found, Promises, Translation};
use crate::broker;
use crate::command::{Command, Lockdown};
use crate::policy::{Network, Role};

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
        // Under Landlock no program gains rights, so any can stand for all.
        Features {
            has_guard: broker::can_stop_calls_of("/bin/sh".as_ref()),
            joins_namespaces: true,
            ..Features::default()
        }
    }

    fn translate(&self, command: &mut Command, Translation { policy, .. }: &Translation) -> Result<()> {
        // The guard decides about each file in the shared directories. The kernel has only to let the command run them.
        let areas = command.supervision.guard.iter().flat_map(|plan| &plan.areas);
        let shared = areas.filter(|area| area.role == Role::Shared).map(|area| area.top().to_owned());
        let write = policy.files.write.iter().cloned().chain(shared).collect();

        command.supervision.lockdown = Lockdown::Landlock {
            read: policy.files.readable_pieces(),
            write,
            // In the keeper's namespaces, a socket reaches only the private loopback.
            network: policy.network == Network::Host || command.supervision.entry.is_some(),
        };
        Ok(())
    }

    fn allows_broker(&self) -> bool {
        broker::is_available("/bin/sh".as_ref())
    }

    fn promises(&self, has_namespaces: bool) -> Promises {
        let mut shortfalls = vec![
            CAPS_ARE_POLLED,
            "the names and sizes of files outside, and other processes' command lines, can be seen",
        ];
        if !self.features().has_guard {
            shortfalls.push("it runs only snippets, which have no sockets and cannot set a file's mode or times");
            return Promises { enforces: "files, network, memory, processes, processors", shortfalls };
        }
        if !has_namespaces {
            shortfalls.push("a command's server takes a port of this machine's loopback, and there is no UDP");
        }
        let enforces = "files, network, other processes, memory, processes, processors, secrets, hooks and settings";
        Promises { enforces, shortfalls }
    }
}
