//! Steps as a unified diff, for a person or a model to read.
//!
//! Undo saves secrets and git's own files like any others, and this is where they are kept from being shown.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use toolcrib_core::git::quoted;
use toolcrib_core::text::{counted, decode, diff, human_size};

use super::Context;
use crate::classifier::logins::hidden_in;
use crate::history::{Overlay, Step};
use crate::store::State;

/// A larger file is named, with its size and hash, and not compared.
pub const MAX_COMPARED_BYTES: u64 = 8 << 20;
/// Past this much text, so is every further file.
const MAX_DIFF_BYTES: usize = 8 << 20;

/// `content` gives the bytes that have a hash, for the step at an index.
pub fn render(context: &Context, steps: &[Step], content: impl Fn(usize, &str) -> Option<Vec<u8>>) -> String {
    let secrets = Secrets::in_steps(context, steps);
    let name = |path: &Path| quoted(&context.shown(path)).into_owned();

    let mut text = String::new();
    let mut git_files = 0;
    for (index, step) in steps.iter().enumerate() {
        if step.effects().all(|effect| context.coverage.git_directory_of(effect.path).is_some()) {
            git_files += 1;
            continue;
        }
        match step {
            Step::Rename { from, to, .. } => {
                let _ = writeln!(text, "rename {} to {}", name(&from.0), name(&to.0));
            }
            Step::Set { path, before, after } if secrets.are_in(index, before, after) => {
                let verb = if after.is_absent() {
                    "deleted"
                } else if before.is_absent() {
                    "made"
                } else {
                    "changed"
                };
                let _ = writeln!(text, "{}: {verb} (its content is on the deny list, and is not shown)", name(&path.0));
            }
            Step::Set { path, before, after } => {
                let has_room = text.len() < MAX_DIFF_BYTES;
                let content = |hash: &str| content(index, hash).filter(|_| has_room);
                text += &one_file(&name(&path.0), before, after, content);
            }
        }
    }

    if git_files > 0 {
        let _ = writeln!(text, "and {} in .git", counted(git_files, "other entry"));
    }
    text
}

fn one_file(path: &str, before: &State, after: &State, content: impl Fn(&str) -> Option<Vec<u8>>) -> String {
    let lines = |state: &State| match state {
        State::Absent => Some(String::new()),
        State::File { size, .. } if *size <= MAX_COMPARED_BYTES => Some(
            decode(path, &hidden_in(path.as_ref(), &content(state.hash()?)?), None)
                .ok()
                .filter(|it| !it.lossy)?
                .text
                .into_owned(),
        ),
        _ => None,
    };
    let hunks = lines(before).zip(lines(after)).map(|(old, new)| diff::unified(&old, &new, 3));
    let Some(hunks) = hunks.filter(|hunks| !hunks.is_empty()) else {
        return format!("{path}: {} -> {}\n", described(before), described(after));
    };

    let mut text = String::new();
    if let Some((old, new)) = before.rights().zip(after.rights()).filter(|(old, new)| old.mode != new.mode) {
        let _ = writeln!(text, "{path}: mode {:o} -> {:o}", old.mode, new.mode);
    }
    if let Some(change) = diff::invisible_change(&hunks) {
        let _ = writeln!(text, "{path}: {change}");
    }
    let side =
        |prefix, state: &State| if state.is_absent() { "/dev/null".to_owned() } else { format!("{prefix}/{path}") };
    text + &format!("--- {}\n+++ {}\n{hunks}", side("a", before), side("b", after))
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

/// The steps whose bytes are a secret's: by their own path, by a name that they had or get, or by being a copy.
struct Secrets<'a> {
    steps: HashSet<usize>,
    hashes: HashSet<&'a str>,
}

impl<'a> Secrets<'a> {
    fn in_steps(context: &Context, steps: &'a [Step]) -> Self {
        let mut renames: Overlay<()> = Overlay::default();
        let mut touched = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            match step {
                Step::Rename { from, to, .. } => {
                    let moved = renames.item(&from.0);
                    let replaced = renames.item(&to.0);
                    renames.rename(moved, replaced);
                }
                Step::Set { .. } if step.is_about_a_directory() => {}
                Step::Set { path, before, after } => touched.push((index, renames.item(&path.0), path, before, after)),
            }
        }

        let mut secrets = Self { steps: HashSet::new(), hashes: HashSet::new() };
        for (index, item, path, before, after) in touched {
            let mut names = [Some(path.0.clone()), renames.original_path(item), renames.current_path(item)].to_vec();
            names.dedup();
            if names.iter().flatten().any(|name| context.jail.is_denied(name, false)) {
                secrets.steps.insert(index);
                let with_bytes =
                    [before, after].into_iter().filter(|state| !matches!(state, State::File { size: 0, .. }));
                secrets.hashes.extend(with_bytes.filter_map(State::hash));
            }
        }
        secrets
    }

    fn are_in(&self, index: usize, before: &State, after: &State) -> bool {
        self.steps.contains(&index)
            || [before, after].iter().filter_map(|it| it.hash()).any(|it| self.hashes.contains(it))
    }
}
