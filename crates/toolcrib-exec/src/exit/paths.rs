//! Guesses from a failed command's output which path the sandbox kept from it.
//!
//! It never checks whether the path exists, because the answer would tell sandboxed code what is on the host.

use std::path::Path;

use toolcrib_core::report::CommandNote;
use toolcrib_core::text::shorten;

use super::mentions;
use crate::policy::{Access, Kind, Mount, Policy};

const NOT_FOUND: [&str; 4] = ["No such file or directory", "Permission denied", "ENOENT", "EACCES"];
const READ_ONLY: [&str; 4] = ["Device or resource busy", "Read-only file system", "read-only file system", "EROFS"];

/// Every sandbox has its own of these, or the host's.
const IN_EVERY_SANDBOX: [&str; 5] = ["/proc", "/dev", "/sys", "/tmp", "/var/run"];

/// The note for the last complaint in `output` that the policy accounts for.
pub fn explain(policy: &Policy, cwd: &Path, output: &str) -> Option<CommandNote> {
    let is_complaint = |line: &&str| mentions(line, &NOT_FOUND) || mentions(line, &READ_ONLY);
    let mut complaints = output.lines().rev().filter(is_complaint).peekable();
    complaints.peek()?;
    if policy.kind == Kind::Snippets {
        return Some(CommandNote::SnippetSeesOnlyItsFiles);
    }

    let mounts = policy.files.mounts();
    complaints.find_map(|line| explain_line(line, &mounts, cwd))
}

fn explain_line(line: &str, mounts: &[Mount], cwd: &Path) -> Option<CommandNote> {
    let mut words = line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c));
    let word = words.find(|word| word.len() > 1 && word.starts_with(['/', '.']) || word.contains('/'))?;
    let absolute = cwd.join(word);

    let mut enclosing = mounts.iter().rev().filter(|mount| absolute.starts_with(&mount.path)).map(|mount| mount.access);
    let access = enclosing.next();
    let is_in_writable = enclosing.any(|outer| outer == Access::Write);
    let is_write = mentions(line, &READ_ONLY);

    let path = shorten(word, 200).into_owned();
    match access {
        Some(Access::Write) => None,
        Some(Access::Hidden) if is_in_writable => Some(CommandNote::PathMasked { path }),
        Some(Access::Read) if is_in_writable && is_write => Some(CommandNote::PathFrozen { path }),
        Some(Access::Read) if line.contains("Permission denied") => Some(CommandNote::PathReadOnly { path }),
        _ if is_write => Some(CommandNote::PathReadOnly { path }),
        Some(Access::Read) => None,
        _ if IN_EVERY_SANDBOX.iter().any(|place| absolute.starts_with(place)) => None,
        _ => Some(CommandNote::PathHidden { path }),
    }
}

/// What a failed command that printed `text` would be told.
#[cfg(fuzzing)]
pub fn explain_failure(text: &str) -> Option<String> {
    let mut files = crate::policy::Files::default();
    files.installed.push("/usr".into());
    files.write.push("/w".into());
    files.masked.push("/w/.env".into());
    let network = crate::policy::Network::Off;
    let policy = Policy { kind: Kind::Commands, files, network, caps: None, process_memory: None };
    explain(&policy, "/w".as_ref(), text).map(|note| note.to_string())
}
