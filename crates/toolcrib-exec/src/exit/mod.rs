//! Says how a command ended, and which of its limits was the cause if one was.
//!
//! Only a kill by the supervisor is known for certain. A program that meets any other limit just sees a call fail, so
//! the cause is guessed from the end of what it printed.

mod paths;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use toolcrib_core::process::Exit;
use toolcrib_core::report::{CommandCap, CommandNote};
use toolcrib_sys::signal;

#[cfg(fuzzing)]
pub use paths::explain_failure;

use crate::command::Command;
use crate::policy::Network;
use crate::supervisor::{Cap, Ending, MAX_FILE_BYTES};

const OUT_OF_MEMORY: &[&str] =
    &["MemoryError", "failed to allocate memory", "memory allocation of", "Cannot allocate memory", "out of memory"];
const OUT_OF_TASKS: &[&str] =
    &["can't start new thread", "Resource temporarily unavailable", "can't create Thread", "Cannot fork"];
const NO_NETWORK: &[&str] = &[
    "Network is unreachable",
    "network is unreachable",
    "in name resolution",
    "Could not resolve",
    "Couldn't resolve",
    "Connection refused",
    "Couldn't connect",
    "Could not connect",
    "ECONNREFUSED",
    "EAI_AGAIN",
];

const CANNOT_SIGN: &[&str] = &["failed to sign the data", "unable to sign the tag", "failed to write commit object"];

/// How much of the end of each stream is read for a cause.
const SEARCHED_END_BYTES: usize = 2000;

/// A shell reports the signal that ended a program as this plus the signal's number.
const SIGNAL_BASE: i32 = 128;

/// `printed` is the pieces of the command's output, with stderr last. Models often send errors to stdout.
pub fn describe(command: &Command, ending: Ending, printed: &[&[u8]]) -> Exit {
    let mut exit = by_status(ending);

    if exit.code != 0 {
        let ends: Vec<&[u8]> =
            printed.iter().map(|piece| &piece[piece.len().saturating_sub(SEARCHED_END_BYTES)..]).collect();
        let output = String::from_utf8_lossy(&ends.join(&b'\n')).into_owned();
        let cause = exceeded_limit(command, ending, exit.code, &output).or_else(|| denied_access(command, &output));
        exit.notes.extend(cause.map(Into::into));
    }

    let leftover_mark = command.confinement.as_ref().and_then(|confinement| confinement.leftover_mark.as_ref());
    if leftover_mark.is_some_and(|mark| std::fs::remove_file(mark).is_ok()) || ending.left_others {
        exit.notes.push(CommandNote::LeftoversEnded { origin: command.origin }.into());
    }
    exit
}

/// The exit of a process that was killed without a report from its supervisor.
pub fn killed() -> Exit {
    by_signal(signal::KILL)
}

/// The exit code, as a shell gives it.
pub fn code(ending: Ending) -> i32 {
    by_status(ending).code
}

fn by_status(ending: Ending) -> Exit {
    let status = ExitStatus::from_raw(ending.status);
    status.signal().map_or_else(|| Exit::default().code(status.code().unwrap_or(1)), by_signal)
}

fn by_signal(number: i32) -> Exit {
    Exit::default().code(SIGNAL_BASE + number).signal(signal::name(number))
}

/// The cap that the command was killed for, or seems to have run into.
fn exceeded_limit(command: &Command, ending: Ending, code: i32, output: &str) -> Option<CommandNote> {
    let killed_for = ending.cap;
    let confinement = command.confinement.as_ref();
    let caps = confinement.and_then(|confinement| confinement.policy.caps);
    let process_memory = confinement.map_or(command.data_limit, |confinement| confinement.policy.process_memory);
    // A container runtime enforces the caps itself, and does not say when it does.
    let in_container = confinement.is_some_and(|confinement| confinement.in_container);

    let kind = if let Some(kind) = killed_for {
        kind
    } else if mentions(output, OUT_OF_MEMORY)
        || (in_container && !ending.was_stopped && code == SIGNAL_BASE + signal::KILL)
    {
        Cap::Memory
    } else if mentions(output, OUT_OF_TASKS) {
        Cap::Tasks
    } else {
        let is_too_large = code == SIGNAL_BASE + signal::XFSZ || output.contains("File too large");
        let has_file_limit = caps.is_some() && !in_container;
        return (has_file_limit && is_too_large).then_some(CommandNote::FileTooLarge { max_bytes: MAX_FILE_BYTES });
    };

    let cap = match (kind, caps) {
        (Cap::Memory, Some(caps)) => CommandCap::SandboxMemory(caps.memory),
        (Cap::Memory, None) => CommandCap::ProcessMemory(process_memory?),
        (Cap::Tasks, caps) => CommandCap::SandboxTasks(caps?.tasks),
    };
    Some(if killed_for.is_some() { CommandNote::KilledAt(cap) } else { CommandNote::SeemsToHaveHit(cap) })
}

/// The part of its policy that a sandboxed command seems to have run into: the network, or a path.
fn denied_access(command: &Command, output: &str) -> Option<CommandNote> {
    let confinement = command.confinement.as_ref()?;
    match confinement.policy.network {
        _ if mentions(output, CANNOT_SIGN) => Some(CommandNote::NoSigningKeys),
        // The guard has said what it refused, which is better than a guess.
        _ if !mentions(output, NO_NETWORK) && !confinement.refusals.is_empty() => None,
        Network::Proxied if mentions(output, NO_NETWORK) => Some(CommandNote::NetworkOnlyByProxy),
        Network::Off if mentions(output, NO_NETWORK) => Some(CommandNote::NoNetwork),
        _ => paths::explain(&confinement.policy, &confinement.cwd, output),
    }
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
