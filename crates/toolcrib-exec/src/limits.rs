//! Says how a process ended, and which of its limits was the cause.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_core::process::{Exit, LEFT_OTHERS};
use toolcrib_core::text::human_size;

use crate::keeper::ports::{Listener, Refusals};
use crate::plan::{Cap, Caps, Ending};
use crate::sandbox::Sight;
use crate::supervisor::MAX_FILE_BYTES;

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
/// How much of the end of each stream is read for a cause.
const LAST_WORDS_BYTES: usize = 2000;

/// What a process was held to.
#[derive(Clone, Default)]
pub struct Limits {
    pub caps: Option<Caps>,
    /// A container runtime enforces the caps, and does not say when it does.
    pub in_container: bool,
    pub process_memory: Option<u64>,
    pub offline: bool,
    pub sight: Option<Arc<Sight>>,
    /// Its port of the proxy, which is open for as long as this lives.
    pub proxy: Option<Arc<Listener>>,
    pub refusals: Refusals,
    /// A file that the sandbox makes if processes were left running, which its supervisor cannot see.
    pub left_mark: Option<PathBuf>,
}

impl Limits {
    /// `printed` is the pieces of its output, with stderr last. Models often send errors to stdout.
    pub fn exit(&self, ending: Ending, printed: &[&[u8]]) -> Exit {
        let status = std::process::ExitStatus::from_raw(ending.status);
        let mut exit = match status.signal() {
            Some(signal) => Exit::default().code(128 + signal).signal(signal_name(signal)),
            None => Exit::default().code(status.code().unwrap_or(1)),
        };
        if exit.code != 0 {
            let ends = printed.iter().map(|piece| &piece[piece.len().saturating_sub(LAST_WORDS_BYTES)..]);
            let last_words = ends.collect::<Vec<_>>().join(&b'\n');
            exit.notes.extend(self.cause(ending.cap, exit.code, &String::from_utf8_lossy(&last_words)));
        }
        if self.left_mark.as_ref().is_some_and(|mark| std::fs::remove_file(mark).is_ok()) || ending.left_others {
            exit.notes.push(LEFT_OTHERS.to_owned());
        }
        exit
    }

    fn cause(&self, killed_for: Option<Cap>, code: i32, last_words: &str) -> Option<String> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| last_words.contains(phrase));
        let out_of_memory = says(OUT_OF_MEMORY) || (self.in_container && code == 128 + libc::SIGKILL);
        let suspected = out_of_memory.then_some(Cap::Memory).or(says(OUT_OF_TASKS).then_some(Cap::Tasks));
        let verb = if killed_for.is_some() { "killed at" } else { "it seems to have hit" };
        match (killed_for.or(suspected), self.caps, self.process_memory) {
            (Some(Cap::Memory), Some(caps), _) => {
                Some(format!("{verb} the memory cap of {} (`sandbox_memory`)", human_size(caps.memory)))
            }
            (Some(Cap::Tasks), Some(caps), _) => {
                Some(format!("{verb} the cap of {} processes and threads (`sandbox_pids`)", caps.tasks))
            }
            (Some(Cap::Memory), _, Some(bytes)) => {
                Some(format!("{verb} the memory cap of {} (`process_memory`)", human_size(bytes)))
            }
            (None, Some(_), _) if !self.in_container && (code == 128 + libc::SIGXFSZ || says(&["File too large"])) => {
                Some(format!("a file may be at most {} here; write smaller ones", human_size(MAX_FILE_BYTES)))
            }
            _ if self.proxy.is_some() && says(NO_NETWORK) => Some(
                "the sandbox has a loopback of its own, and no network but its proxy ($HTTPS_PROXY). The user can let \
                 a host through with --allow-host, such as localhost:5432, or all with `grants.commands.network`"
                    .to_owned(),
            ),
            _ if self.offline && says(NO_NETWORK) => {
                Some("the sandbox has no network unless the operator's `grants` give it one".to_owned())
            }
            _ => self.sight.as_ref()?.explain(last_words),
        }
    }
}

fn signal_name(signal: i32) -> String {
    macro_rules! named {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => stringify!($name).to_owned(),)*
                _ => format!("signal {signal}"),
            }
        };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGSEGV SIGPIPE SIGALRM SIGTERM SIGXFSZ SIGSYS)
}
