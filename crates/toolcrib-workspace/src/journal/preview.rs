//! Steps as a unified diff, for a person to read.

use std::fmt::Write;
use std::path::Path;

use toolcrib_core::git::quoted;
use toolcrib_core::text::{decode, diff, human_size};

use super::step::{State, Step};
use crate::jail::Jail;

/// A larger file is named, with its size and hash, and not compared.
pub const MAX_COMPARED_BYTES: u64 = 8 << 20;
/// Past this much text, so is every further file.
const MAX_DIFF_BYTES: usize = 8 << 20;

/// `content` gives the bytes that have a hash, for the step at an index.
pub fn render(jail: &Jail, steps: &[Step], content: impl Fn(usize, &str) -> Option<Vec<u8>>) -> String {
    let mut text = String::new();
    let name = |path: &Path| quoted(&jail.display(path)).into_owned();
    for (index, step) in steps.iter().enumerate() {
        let (path, before, after) = match step {
            Step::Set { path, before, after } => (name(&path.0), before, after),
            Step::Rename { from, to, .. } => {
                let _ = writeln!(text, "rename {} to {}", name(&from.0), name(&to.0));
                continue;
            }
        };
        let has_room = text.len() < MAX_DIFF_BYTES;
        let lines = |state: &State| match state {
            State::Absent => Some(String::new()),
            State::File { hash, size, .. } if has_room && *size <= MAX_COMPARED_BYTES => {
                Some(decode(&path, &content(index, hash)?, None).ok().filter(|it| !it.lossy)?.text.into_owned())
            }
            _ => None,
        };
        let hunks = lines(before).zip(lines(after)).map(|(old, new)| diff::unified(&old, &new, 3));
        let side = |prefix, state: &State| match state {
            State::Absent => "/dev/null".to_owned(),
            _ => format!("{prefix}/{path}"),
        };
        let Some(hunks) = hunks.filter(|hunks| !hunks.is_empty()) else {
            let _ = writeln!(text, "{path}: {} -> {}", described(before), described(after));
            continue;
        };
        if let (State::File { rights: old, .. }, State::File { rights: new, .. }) = (before, after)
            && old.mode != new.mode
        {
            let _ = writeln!(text, "{path}: mode {:o} -> {:o}", old.mode, new.mode);
        }
        let _ = write!(text, "--- {}\n+++ {}\n{hunks}", side("a", before), side("b", after));
    }
    text
}

fn described(state: &State) -> String {
    match state {
        State::Absent => "nothing".to_owned(),
        State::Directory { .. } => "directory".to_owned(),
        State::Link { target } => format!("link to {}", quoted(&target.0.to_string_lossy())),
        State::File { hash, size, rights } => {
            let mode = if rights.umasked { String::new() } else { format!(", mode {:o}", rights.mode) };
            format!("file ({}{mode}, {})", human_size(*size), hash.get(..12).unwrap_or("not read"))
        }
    }
}
