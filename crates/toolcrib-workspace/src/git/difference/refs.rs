//! Compares refs and reflogs, and tells what a command did from what it only fetched.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::Comparison;
use crate::git::bytes::{Bytes, lines, split_at_byte, unless_malformed};
use crate::git::directory::branch_of;
use crate::git::refs::log::{self, LogEntry};
use crate::git::refs::{RefStore, STASH, Target, is_remote_tracking, is_valid_name};
use crate::git::value::{RefChange, Value};

/// How git's log messages start when it moves a ref to keep up with another repository.
const MIRRORING_MESSAGES: [&[u8]; 4] = [b"fetch", b"pull", b"remote update", b"update by push"];

/// What a fetch wrote in `FETCH_HEAD`.
struct Fetch {
    /// The full names of the tags that it brought.
    tags: BTreeSet<Bytes>,
}

impl Comparison<'_> {
    pub(super) fn ref_values(&self, touched: &[&Path]) -> io::Result<Vec<Value>> {
        if self.others.has_directory && self.after.is_linked_worktree() {
            return Ok(Vec::new());
        }
        let after = self.after.refs()?;
        let before = match unless_malformed(self.before.refs())? {
            Some(before) => before,
            // The old list names tables that are gone. To put it back would only break the repository.
            None if self.before.uses_reftable => return Ok(Vec::new()),
            None => self.before.refs()?,
        };
        let (before, after) = (&*before, &*after);

        let mut ref_names = differing_in_tables(before, after);
        let mut log_names: BTreeSet<Bytes> = before.logs_in_table().into_iter().chain(after.logs_in_table()).collect();
        for file in touched {
            match file.strip_prefix("logs") {
                Ok(name) => log_names.insert(Bytes::of_path(name)),
                Err(_) => ref_names.insert(Bytes::of_path(file)),
            };
        }
        let counts = |name: &Bytes| is_valid_name(name) && !self.others.has_ref(name);
        let fetch = self.fetch()?;

        let mut values = Vec::new();
        let mut fetched = BTreeSet::new();
        let mut checked_out = None;
        for name in ref_names.into_iter().filter(counts) {
            let (old, new) = (before.target(&name)?, after.target(&name)?);
            if old == new {
                continue;
            }
            let mut change = RefChange { name, is_checked_out: false, before: old, after: new };
            if was_fetched(&change, fetch.as_ref(), after)? {
                fetched.insert(change.name);
                continue;
            }
            if change.name.starts_with(b"refs/heads/") {
                let branches = match &checked_out {
                    Some(branches) => branches,
                    None => checked_out.insert(self.checked_out_branches()?),
                };
                change.is_checked_out = branches.contains(&change.name);
            }
            values.push(Value::Ref(change));
        }

        for name in log_names.into_iter().filter(counts) {
            let (mut old, mut new) = (before.log(&name)?, after.log(&name)?);
            if old == new {
                continue;
            }
            if *name == *STASH {
                log::unchain(&mut old);
                log::unchain(&mut new);
            }
            let lost = log::only_in(&old, &new);
            let is_fetch = fetched.contains(&name) || (fetch.is_some() && is_remote_tracking(&name));
            let gained = if is_fetch { Vec::new() } else { log::only_in(&new, &old) };
            if !lost.is_empty() || !gained.is_empty() {
                values.push(Value::Log { name, before: lost, after: gained });
            }
        }
        Ok(values)
    }

    /// `None` if none of the repository's worktrees fetched.
    fn fetch(&self) -> io::Result<Option<Fetch>> {
        let mut fetch = None;
        for worktree in self.after.worktrees()? {
            let file = worktree.join("FETCH_HEAD");
            if self.fetch_heads.contains(&file.as_path()) {
                let text = self.after.files.read(&file)?.unwrap_or_default();
                fetch.get_or_insert(Fetch { tags: BTreeSet::new() }).tags.extend(lines(&text).filter_map(fetched_tag));
            }
        }
        Ok(fetch)
    }

    fn checked_out_branches(&self) -> io::Result<BTreeSet<Bytes>> {
        let mut branches = BTreeSet::new();
        for side in [&self.before, &self.after] {
            for worktree in side.worktrees()? {
                branches.extend(branch_of(&worktree, side.files)?);
            }
        }
        Ok(branches)
    }
}

fn differing_in_tables(before: &dyn RefStore, after: &dyn RefStore) -> BTreeSet<Bytes> {
    let (before, after) = (before.table(), after.table());
    let names = before.keys().chain(after.keys());
    names.filter(|name| before.get(*name) != after.get(*name)).cloned().collect()
}

/// The tag in a line such as `<id>\tnot-for-merge\ttag 'v1' of <url>`.
fn fetched_tag(line: &[u8]) -> Option<Bytes> {
    let description = line.splitn(3, |byte| *byte == b'\t').nth(2)?;
    let (quoted, _) = split_at_byte(description.strip_prefix(b"tag '")?, b' ')?;
    Some(Bytes([b"refs/tags/", quoted.strip_suffix(b"'")?].concat()))
}

/// Whether a ref only followed another repository. Undo cannot take that repository back, so it leaves such a ref. A
/// deletion never counts as that, since it loses something.
fn was_fetched(change: &RefChange, fetch: Option<&Fetch>, after: &dyn RefStore) -> io::Result<bool> {
    let RefChange { name, before: old, after: new, .. } = change;
    if !is_remote_tracking(name) {
        return Ok(old.is_none() && fetch.is_some_and(|fetch| fetch.tags.contains(name)));
    }
    Ok(match new {
        None | Some(Target::Broken(_)) => false,
        Some(_) if fetch.is_some() || name.starts_with(b"refs/prefetch/") => true,
        Some(Target::Symbolic(_)) => false,
        // A push writes no FETCH_HEAD, and a fetch need not.
        Some(Target::Object(id)) => {
            after.log(name)?.last().and_then(|line| LogEntry::parse(line)).is_some_and(|last| {
                last.new == *id && MIRRORING_MESSAGES.iter().any(|start| last.message.starts_with(start))
            })
        }
    })
}
