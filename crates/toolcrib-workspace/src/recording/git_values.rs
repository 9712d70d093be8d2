//! Replaces a program's steps on git's own files with what they mean.
//!
//! A commit writes a ref, two logs, the index and some objects. The change keeps one value for the ref and the index
//! entries that differ, and no step at all. The module [`git`](crate::git) says why.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;

use crate::change::Context;
use crate::git::{self, Disk, Files, Layout, Role, ValueChange};
use crate::history::Step;
use crate::store::{Objects, State, collect_pieces, damaged, hash};

/// How sure it is that the steps are one author's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blame {
    Exact,
    /// They are all that happened while a command ran. Another worktree's branch is then taken for someone else's work.
    Guessed,
}

/// The steps that stay, and the values that stand for the others.
pub(super) fn split(
    context: &Context,
    objects: &Objects,
    steps: Vec<Step>,
    blame: Blame,
) -> (Vec<Step>, Vec<ValueChange>) {
    let mut by_repository: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    let mut moved = HashSet::new();
    for (position, step) in steps.iter().enumerate() {
        if let Step::Rename { from, to, .. } = step {
            moved.extend([from.0.as_path(), to.0.as_path()]);
        } else if let Some(git_dir) = context.coverage.git_directory_of(step.path()) {
            by_repository.entry(git_dir).or_default().push(position);
        }
    }

    let mut values = Vec::new();
    let mut dropped = HashSet::new();
    for (git_dir, positions) in by_repository {
        let repository = Repository::new(git_dir, positions.iter().map(|position| &steps[*position]));
        // Values are restored at the repository's path, which an undo of a move takes away.
        let has_moved = git_dir.ancestors().any(|above| moved.contains(above));
        let found = if has_moved || repository.comes_or_goes(Path::new("")) {
            None
        } else {
            let own_worktree = (blame == Blame::Guessed).then(|| own_worktree(context)).flatten();
            repository.values(objects, own_worktree.as_deref())
        };

        let is_by_value = found.is_some();
        values.extend(found.into_iter().flatten());
        dropped.extend(positions.into_iter().filter(|position| !repository.keeps(&steps[*position], is_by_value)));
    }

    let kept = steps.into_iter().enumerate().filter(|(position, _)| !dropped.contains(position));
    (kept.map(|(_, step)| step).collect(), values)
}

/// The top of the working tree that commands run in.
fn own_worktree(context: &Context) -> Option<PathBuf> {
    let root = context.jail.root_path().ok()?;
    Some(Layout::above(root).map_or_else(|| root.to_owned(), |layout| layout.top))
}

/// The steps in one git directory.
struct Repository<'a> {
    git_dir: &'a Path,
    before: HashMap<&'a Path, &'a State>,
    after: HashMap<&'a Path, &'a State>,
}

impl<'a> Repository<'a> {
    fn new(git_dir: &'a Path, steps: impl Iterator<Item = &'a Step>) -> Self {
        let mut repository = Self { git_dir, before: HashMap::new(), after: HashMap::new() };
        for effect in steps.flat_map(Step::effects) {
            repository.before.entry(effect.path).or_insert(effect.before);
            repository.after.insert(effect.path, effect.after);
        }
        repository
    }

    /// Whether the git directory, or that of a worktree or a submodule in it, was made or deleted.
    fn comes_or_goes(&self, owner: &Path) -> bool {
        let head = self.git_dir.join(owner).join("HEAD");
        let states = self.before.get(head.as_path()).zip(self.after.get(head.as_path()));
        states.is_some_and(|(before, after)| before.is_absent() != after.is_absent())
    }

    /// `None` if git's files cannot be understood, as after `echo x > .git/index`. They are then recorded as files.
    fn values(&self, objects: &Objects, own_worktree: Option<&Path>) -> Option<Vec<ValueChange>> {
        let touched: Vec<PathBuf> = self.before.keys().map(|path| path.to_path_buf()).collect();
        let before = Moment::new(&self.before, objects, false);
        let after = Moment::new(&self.after, objects, true);
        git::difference(self.git_dir, own_worktree, &touched, &before, &after)
            .inspect_err(|error| tracing::debug!(%error, "git's files are recorded as files"))
            .ok()
    }

    fn keeps(&self, step: &Step, is_by_value: bool) -> bool {
        let Step::Set { path, before, after } = step else { return true };
        let within = path.0.strip_prefix(self.git_dir).unwrap_or(&path.0);
        let comes_or_goes = || self.comes_or_goes(&git::owner_of(within)) || self.comes_or_goes(Path::new(""));
        let is_new_mode = || before.kind() == after.kind() && before.hash() == after.hash();

        match git::role(within) {
            Role::Transient => false,
            Role::Object if before.is_absent() => after.is_directory() && comes_or_goes(),
            Role::Object | Role::Plain => true,
            Role::Incidental => comes_or_goes(),
            Role::Value => !is_by_value || comes_or_goes() || is_new_mode(),
        }
    }
}

/// A git directory just before the steps, or just after them. What they did not touch is read from the disk.
struct Moment<'a> {
    states: &'a HashMap<&'a Path, &'a State>,
    by_directory: HashMap<&'a Path, Vec<&'a Path>>,
    objects: &'a Objects,
    /// Bytes that are not in the store are still on the disk.
    is_the_present: bool,
}

impl<'a> Moment<'a> {
    fn new(states: &'a HashMap<&'a Path, &'a State>, objects: &'a Objects, is_the_present: bool) -> Self {
        let mut by_directory: HashMap<&Path, Vec<&Path>> = HashMap::new();
        for path in states.keys() {
            by_directory.entry(path.parent().unwrap_or(path)).or_default().push(path);
        }
        Self { states, by_directory, objects, is_the_present }
    }
}

impl Files for Moment<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let Some(state) = self.states.get(path).filter(|state| !state.is_unread_file()) else { return Disk.read(path) };
        let Some(hash) = state.hash() else { return Ok(None) };

        let hash = hash::from_hex(hash).ok_or_else(damaged)?;
        if self.is_the_present && !self.objects.contains(&hash) {
            return Disk.read(path);
        }
        collect_pieces(|write| self.objects.read(&hash, write)).map(Some)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = Disk.list(directory)?;
        entries.retain(|(name, _)| !self.states.contains_key(directory.join(name).as_path()));
        for path in self.by_directory.get(directory).into_iter().flatten() {
            entries.extend(path.file_name().map(OsString::from).zip(self.states[path].kind()));
        }
        Ok(entries)
    }

    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        if self.states.get(path).is_some_and(|state| state.is_absent()) { Ok(None) } else { Disk.open(path) }
    }
}
