//! Turns what a scan found into a change, and into words for what no change can hold.

use std::path::{Path, PathBuf};

use toolcrib_core::text::{first_few, shorten};

use super::baseline::{Baseline, Entry, UNSEEN, Why};
use super::scan::{Difference, Findings};
use crate::journal::git_state::{self, Part};
use crate::journal::objects::{Objects, parse_hash};
use crate::journal::step::{Net, State};

const MAX_NAMED: usize = 3;

#[derive(Default)]
pub struct Outcome {
    /// By path from the root.
    pub net: Net,
    lost: Vec<String>,
}

impl Outcome {
    /// Brings the baseline up to date.
    pub fn of(findings: Findings, baseline: &mut Baseline, objects: &Objects, same_terms: bool) -> Self {
        let mut outcome = Self::default();
        for Difference { path, entry, is_adopted } in findings.differences {
            let mut gone = baseline.set(&path, entry.clone()).into_iter();
            let old = gone.next().map(|(_, old)| old);
            let is_skipped = |entry: &Option<Entry>| matches!(entry, Some(Entry::Skipped { .. }));
            if is_adopted || (!same_terms && (is_skipped(&entry) || is_skipped(&old)) && entry.is_some()) {
                continue;
            }
            gone.for_each(|(path, old)| outcome.add(path, Some(old), None));
            outcome.add(path, old, entry);
        }
        for path in findings.retired {
            if baseline.entry(&path).is_some() {
                baseline.set(&path, Some(Entry::Skipped { why: Why::Ignored, stamp: UNSEEN }));
            }
        }
        outcome.drop_what_git_does_in_passing(baseline, objects);
        outcome
    }

    fn add(&mut self, path: PathBuf, old: Option<Entry>, new: Option<Entry>) {
        let why = |entry: &Option<Entry>| if let Some(Entry::Skipped { why, .. }) = entry { Some(*why) } else { None };
        let was_unseen = matches!(old, Some(Entry::Skipped { stamp: UNSEEN, .. }));
        match (Entry::state(old.as_ref()), Entry::state(new.as_ref())) {
            (Some(before), Some(after)) => self.change(path, before, after),
            (Some(before), None) if why(&new) == Some(Why::Ignored) => self.change(path, before, State::Absent),
            _ if was_unseen && new.is_some() => {}
            _ => {
                let what = if new.is_none() {
                    "deleted"
                } else if old.is_none() {
                    "made"
                } else {
                    "changed"
                };
                let why = match why(&old).or(why(&new)) {
                    Some(Why::Ignored) => "an ignored directory",
                    Some(Why::Denied) => "on the deny list",
                    Some(Why::Large) => "too large",
                    Some(Why::Unreadable) | None => "unreadable",
                };
                self.lost.push(format!("{what} {} ({why})", shorten(&path.to_string_lossy(), 200)));
            }
        }
    }

    fn change(&mut self, path: PathBuf, before: State, after: State) {
        if !after.is_exactly(&before) {
            self.net.insert(path, (before, after));
        }
    }

    fn drop_what_git_does_in_passing(&mut self, baseline: &Baseline, objects: &Objects) {
        let bytes = |state: &State| {
            let (State::File { hash, .. }, mut bytes) = (state, Vec::new()) else { return None };
            objects.copy(&parse_hash(hash)?, &mut bytes).ok().map(|()| bytes)
        };
        let comes_or_goes =
            |git: &Path| self.net.get(&git.join("HEAD")).is_some_and(|(before, after)| before.kind() != after.kind());
        let was_fetched = |git: &Path, path: &Path| {
            let tag = path.strip_prefix(git.join("refs/tags")).ok()?;
            let fetched = bytes(&Entry::state(baseline.entry(&git.join("FETCH_HEAD")))?)?;
            let is_named = String::from_utf8_lossy(&fetched).contains(&format!("tag '{}'", tag.display()));
            Some(is_named && self.net.contains_key(&git.join("FETCH_HEAD")))
        };
        let is_passing = |path: &Path, before: &State, after: &State| {
            let Some((git, part)) = git_state::directory_of(path).zip(git_state::part(path)) else { return false };
            match part {
                Part::Object => *before == State::Absent && (after.hash().is_some() || !comes_or_goes(git)),
                _ if comes_or_goes(git) => false,
                Part::Incidental | Part::Transient => true,
                Part::Rewritten => {
                    bytes(before).zip(bytes(after)).is_some_and(|(old, new)| git_state::same_meaning(&old, &new))
                }
                Part::Other => *before == State::Absent && was_fetched(git, path) == Some(true),
            }
        };
        let passing: Vec<PathBuf> = self
            .net
            .iter()
            .filter(|(path, (before, after))| is_passing(path, before, after))
            .map(|(path, _)| path.clone())
            .collect();
        passing.iter().for_each(|path| drop(self.net.remove(path)));
        // A fetch makes directories for its logs.
        let is_bare_directory = |(path, (before, after)): (&PathBuf, &(State, State))| {
            git_state::directory_of(path).is_some()
                && *before == State::Absent
                && matches!(after, State::Directory { .. })
        };
        if !passing.is_empty() && self.net.iter().all(is_bare_directory) {
            self.net.clear();
        }
    }

    pub fn losses(&self) -> Option<String> {
        // A cache is the least of losses.
        let (caches, others): (Vec<&str>, Vec<&str>) =
            self.lost.iter().map(String::as_str).partition(|lost| lost.contains("cache"));
        let named = first_few(&[others, caches].concat(), MAX_NAMED, self.lost.len());
        (!self.lost.is_empty()).then(|| format!("undo cannot take this back: {named}"))
    }
}
