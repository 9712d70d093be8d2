//! Takes the chosen changes back in a simulation, one step at a time, and decides what is a conflict.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use toolcrib_core::Error;
use toolcrib_core::report::{ChangeCause, HistoryCause, HistoryNote, Note};

use super::choice::Choice;
use super::scope::Scope;
use super::simulation::Simulation;
use super::steps::UndoPlan;
use crate::change::GitDirectories;
use crate::classifier::Lookup;
use crate::git::{self, FileEdit, Files, Obstacle, Role, ValueChange};
use crate::history::{ItemId, Record, Step};
use crate::store::State;

/// Why an undo cannot be made.
pub(super) enum Stop {
    /// This path is not as the change left it.
    Changed(PathBuf),
    /// Nor is this ref, or this entry of git's index.
    GitChanged(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Result<T = ()> = std::result::Result<T, Stop>;

pub(super) struct Reversal<'a> {
    files: Simulation<'a>,
    choice: &'a Choice,
    only: Option<&'a Path>,
    scope: Option<Scope>,
    is_lenient: bool,
    lookup: Lookup,
    git_directories: GitDirectories,
    /// Git's values that have been taken back, newest first, and the files that were written for them.
    values: Vec<ValueChange>,
    value_files: HashSet<ItemId>,
    /// What has been taken back as a file.
    plain_files: HashSet<ItemId>,
    /// Git directories whose `HEAD` has been removed.
    emptied_repositories: Vec<PathBuf>,
    // What is left as it is, for the notes.
    kept_directories: Vec<ItemId>,
    left_as_saved: Vec<String>,
    not_restored: Vec<String>,
}

/// What the steps of one record are judged by.
struct RecordFacts<'a> {
    record: &'a Record,
    /// What each path was before the whole change.
    first_states: HashMap<&'a Path, &'a State>,
    superseded: HashSet<&'a Path>,
    evicted: HashSet<&'a str>,
}

impl<'a> RecordFacts<'a> {
    fn of(record: &'a Record) -> Self {
        let header = &record.header;
        let effects = header.steps.iter().rev().flat_map(Step::effects);
        Self {
            record,
            first_states: effects.map(|effect| (effect.path, effect.before)).collect(),
            superseded: header.superseded.iter().map(|path| path.0.as_path()).collect(),
            evicted: header.ignored.iter().filter(|_| record.ignored_are_evicted).map(String::as_str).collect(),
        }
    }
}

impl<'a> Reversal<'a> {
    pub fn new(files: Simulation<'a>, choice: &'a Choice, only: Option<&'a Path>) -> Self {
        Self {
            lookup: files.context.jail.classifier().lookup(),
            files,
            choice,
            only,
            scope: only.map(|path| Scope::new(path, &choice.records)),
            is_lenient: choice.is_lenient(),
            git_directories: GitDirectories::default(),
            values: Vec::new(),
            value_files: HashSet::new(),
            emptied_repositories: Vec::new(),
            plain_files: HashSet::new(),
            kept_directories: Vec::new(),
            left_as_saved: Vec::new(),
            not_restored: Vec::new(),
        }
    }

    pub fn plan(mut self) -> Result<UndoPlan<'a>> {
        for record in &self.choice.records {
            self.take_back(record)?;
        }
        let had_repositories = !self.emptied_repositories.is_empty();
        for git_directory in std::mem::take(&mut self.emptied_repositories) {
            self.clear_repository(&git_directory)?;
        }
        // The repository may be all that kept a new directory. They are in order, the deepest first.
        for id in self.kept_directories.clone() {
            if had_repositories && self.files.now(id).is_directory() && self.files.children(id)?.is_empty() {
                self.files.set(id, State::Absent);
            }
        }

        let kept_directory = self.kept_directory();
        let notes = self.notes(kept_directory.clone());
        self.value_files.retain(|id| !self.plain_files.contains(id));
        self.values.reverse();
        let mut plan = UndoPlan::of(self.files, self.values, &self.value_files, self.choice.is_by_program())?;

        if plan.change.steps.is_empty() {
            let cause = match kept_directory {
                Some(path) => HistoryCause::OnlyDirectoryLeft { path },
                None if self.only.is_some() => HistoryCause::PathNotChanged,
                None => HistoryCause::AlreadyAsBefore,
            };
            let reason = notes.iter().find(|note| matches!(note, Note::History(HistoryNote::NotRestored { .. })));
            return Err(reason.into_iter().fold(Error::from(cause), Error::context).into());
        }
        plan.change.notes = notes;
        Ok(plan)
    }

    /// The first directory that an undone change made, and that stays because it holds other files.
    fn kept_directory(&self) -> Option<String> {
        let still_there = self.kept_directories.iter().filter(|id| self.files.now(**id).is_directory());
        let mut paths = still_there.filter_map(|id| self.files.overlay.current_path(*id));
        paths.find(|path| git::directory_of(path).is_none()).map(|path| self.files.context.shown(&path))
    }

    fn notes(&mut self, kept_directory: Option<String>) -> Vec<Note> {
        let mut notes = Vec::from_iter(kept_directory.map(|path| HistoryNote::DirectoryStays { path }.into()));
        if !self.left_as_saved.is_empty() {
            notes.push(HistoryNote::LeftAsSaved { paths: std::mem::take(&mut self.left_as_saved) }.into());
        }
        if !self.not_restored.is_empty() {
            notes.push(HistoryNote::NotRestored { paths: std::mem::take(&mut self.not_restored) }.into());
        }
        notes
    }

    fn is_in_scope(&self, path: &Path) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.contains(path))
    }

    fn take_back(&mut self, record: &'a Record) -> Result {
        if record.header.cannot_redo {
            return Err(Error::from(HistoryCause::CannotRedo).into());
        }

        let facts = RecordFacts::of(record);
        for step in record.header.file_steps().iter().rev() {
            match step {
                Step::Set { path, before, after } if self.is_in_scope(&path.0) => {
                    self.check_allowed(record, &path.0, step.is_about_a_directory())?;
                    self.take_back_set(&facts, &path.0, before, after)?;
                }
                Step::Set { .. } => {}
                Step::Rename { from, to, moved, .. } if self.is_in_scope(&to.0) || self.is_in_scope(&from.0) => {
                    self.take_back_rename(record, &from.0, &to.0, moved)?;
                }
                Step::Rename { from, to, .. } => {
                    // Only a part of the moved directory is wanted back.
                    for within in self.scope.iter().flat_map(|scope| scope.names_beneath(&to.0)).collect::<Vec<_>>() {
                        let part = self.files.look(&to.0.join(&within))?;
                        let moved = self.files.now(part).clone();
                        if !moved.is_absent() {
                            self.take_back_rename(record, &from.0.join(&within), &to.0.join(&within), &moved)?;
                        }
                    }
                }
            }
        }

        let values = record.header.git.iter().filter(|value| self.is_in_scope(value.git_dir()));
        self.take_back_values(values.cloned().collect())
    }

    /// The settings may have changed since the record was written.
    fn check_allowed(&mut self, record: &Record, path: &Path, is_directory: bool) -> Result {
        let context = self.files.context;
        if context.coverage.area_of(path).is_err() {
            return Err(Error::from(ChangeCause::OutsideWritableRoots { path: context.shown(path) }).into());
        }
        // Only what was saved from that very path goes back, so a program's work on git's files and on secrets can.
        if record.header.by_program && !context.jail.classifier().is_protected(path) {
            return Ok(());
        }
        context.jail.check_writable(path, is_directory, !is_directory)?;
        Ok(self.git_directories.check_outside(context, path)?)
    }

    fn take_back_set(&mut self, facts: &RecordFacts, path: &Path, before: &State, after: &State) -> Result {
        let shown = || self.files.context.shown(path);
        if facts.superseded.contains(path) && self.only != Some(path) {
            self.left_as_saved.push(shown());
            return Ok(());
        }
        if before.hash().is_some_and(|hash| facts.evicted.contains(hash)) {
            self.not_restored.push(shown());
            return Ok(());
        }
        // Something else may have come to need a new object.
        if before.is_absent() && after.hash().is_some() && git_role(path) == Some(Role::Object) {
            return Ok(());
        }

        let id = self.files.look(path)?;
        self.plain_files.insert(id);
        if before.is_directory() && after.is_directory() {
            // A mode that someone has set since is theirs to keep.
            if self.files.now(id).matches_exactly(after) {
                self.files.set(id, before.clone());
            }
            return Ok(());
        }
        // Whoever names such a file wants the old one, whatever has been saved there since.
        let is_asked_for = facts.superseded.contains(path) && !self.files.now(id).is_directory();
        if !is_asked_for && !self.files.matches(id, after)? && !self.is_refreshed_by_git(id, path, after) {
            return if self.needs_no_undo(facts, id, path, before, after)? {
                Ok(())
            } else {
                Err(Stop::Changed(path.into()))
            };
        }
        if after.is_directory() && !self.files.children(id)?.is_empty() {
            self.kept_directories.push(id);
            return Ok(());
        }

        if before.is_absent() && is_head_of_a_repository(path) {
            self.emptied_repositories.extend(path.parent().map(Path::to_owned));
        } else if !before.is_absent() {
            self.make_parents(id)?;
        }
        let now = self.files.now(id);
        let restored = match before.rights() {
            Some(rights) if before.is_unread_file() => now.with_mode(rights.mode),
            _ => before.in_place_of(now),
        };
        self.files.set(id, restored);
        Ok(())
    }

    /// Whether a path that is not as its step left it can simply stay as it is.
    fn needs_no_undo(
        &mut self,
        facts: &RecordFacts,
        id: ItemId,
        path: &Path,
        before: &State,
        after: &State,
    ) -> Result<bool> {
        let is_about_a_directory = before.is_directory() || after.is_directory();
        if (self.is_lenient || is_about_a_directory) && self.files.matches(id, before)? {
            return Ok(true);
        }
        // An object's name says what it holds, so one that is there again is as good as the old one.
        if git_role(path) == Some(Role::Object) && after.is_absent() && self.files.now(id).kind() == before.kind() {
            return Ok(true);
        }
        if !self.is_lenient || !before.is_absent() {
            return Ok(false);
        }

        // A link or a directory is removed in one step and made in the next, and both are passed over if it is back.
        let is_back = match facts.first_states.get(path) {
            Some(first) => self.files.matches(id, first)?,
            None => false,
        };
        // A copy that a command moved among rebuildable files is the tools' to overwrite.
        Ok(is_back
            || (facts.record.header.by_program && self.lookup.rebuildable_top(path, after.is_directory()).is_some()))
    }

    /// Formats 1 and 2 hold git's index and packed refs as files, which git rewrites without changing what they mean.
    fn is_refreshed_by_git(&self, id: ItemId, path: &Path, recorded: &State) -> bool {
        let bytes = || Some((self.files.read(path).ok()??, self.files.contents.bytes(recorded.hash()?).ok()?));
        git_role(path) == Some(Role::Value)
            && !self.files.is_free(id)
            && bytes().is_some_and(|(now, recorded)| git::means_the_same(&now, &recorded))
    }

    fn make_parents(&mut self, id: ItemId) -> Result {
        match self.files.make_parents(id) {
            Some(obstacle) => Err(self.changed(obstacle)),
            None => Ok(()),
        }
    }

    fn changed(&self, id: ItemId) -> Stop {
        Stop::Changed(self.files.overlay.current_path(id).unwrap_or_default())
    }

    fn take_back_rename(&mut self, record: &Record, from: &Path, to: &Path, moved: &State) -> Result {
        self.check_allowed(record, from, moved.is_directory())?;
        self.check_allowed(record, to, moved.is_directory())?;
        let old_place = self.files.look(from)?;
        let item = self.files.look(to)?;

        if !self.files.is_free(old_place) {
            let is_back = self.choice.was_interrupted || (self.is_lenient && self.files.is_free(item));
            let is_partly_back = self.choice.follows_partial_undo && moved.is_directory();
            if is_back {
                return Ok(());
            }
            return if is_partly_back { self.merge_back(item, old_place) } else { Err(Stop::Changed(from.into())) };
        }
        if !self.files.matches(item, moved)? {
            return Err(Stop::Changed(to.into()));
        }

        if moved.is_directory() && !record.header.by_program {
            for carried in self.files.subtree(item)? {
                let path = self.files.overlay.current_path(carried).unwrap_or_default();
                let is_directory = self.files.now(carried).is_directory();
                self.check_allowed(record, &path, is_directory)?;
                self.check_allowed(record, &from.join(path.strip_prefix(to).unwrap_or(&path)), is_directory)?;
            }
        }
        self.make_parents(old_place)?;
        self.files.overlay.rename(item, old_place);
        Ok(())
    }

    /// Moves what a directory holds into another, which an undo with `path` has already begun to fill.
    fn merge_back(&mut self, directory: ItemId, into: ItemId) -> Result {
        if !self.files.now(directory).is_directory() || !self.files.now(into).is_directory() {
            return Err(self.changed(into));
        }
        let into_path = self.files.overlay.current_path(into).unwrap_or_default();
        for child in self.files.children(directory)? {
            let path = self.files.overlay.current_path(child).unwrap_or_default();
            let old_place = self.files.look(&into_path.join(path.file_name().unwrap_or_default()))?;
            if self.files.is_free(old_place) {
                self.files.overlay.rename(child, old_place);
            } else {
                self.merge_back(child, old_place)?;
            }
        }
        self.files.set(directory, State::Absent);
        Ok(())
    }

    fn take_back_values(&mut self, values: Vec<ValueChange>) -> Result {
        if values.is_empty() {
            return Ok(());
        }
        let context = self.files.context;
        let edits = git::restore(&values, &self.files).map_err(|obstacle| match obstacle {
            Obstacle::Changed { name } => Stop::GitChanged(name),
            Obstacle::MissingObject { name, id } => {
                Stop::Failed(HistoryCause::GitObjectGone { name, object: id.to_string() }.into())
            }
            Obstacle::Locked { path } => Stop::Failed(HistoryCause::GitBusy { lock: context.shown(&path) }.into()),
            Obstacle::Unreadable { path, error } => Stop::Failed(context.failure(&path, error)),
        })?;

        for FileEdit { path, content } in edits {
            let id = self.files.look(&path)?;
            self.value_files.insert(id);
            match content {
                Some(bytes) => {
                    self.make_parents(id)?;
                    self.files.write(id, bytes);
                }
                None => self.files.set(id, State::Absent),
            }
        }
        self.values.extend(values.into_iter().rev());
        Ok(())
    }

    /// Removes what is left of a repository whose making has been undone: its objects, which no step names. If it still
    /// has a ref or a setting, someone else has worked in it, and it is left.
    fn clear_repository(&mut self, git_directory: &Path) -> Result {
        let top = self.files.look(git_directory)?;
        let left = self.files.subtree(top)?;
        let is_someones_work = |id: &ItemId| {
            let path = self.files.overlay.current_path(*id).unwrap_or_default();
            let within = path.strip_prefix(git_directory).unwrap_or(&path);
            let holds_refs = ["refs", "packed-refs", "reftable", "HEAD"].iter().any(|name| within.starts_with(name));
            !self.files.now(*id).is_directory() && (holds_refs || git::role(within) == Role::Plain)
        };

        if !left.iter().any(is_someones_work) {
            for id in left {
                self.plain_files.insert(id);
                self.files.set(id, State::Absent);
            }
        }
        Ok(())
    }
}

fn git_role(path: &Path) -> Option<Role> {
    Some(git::role(path.strip_prefix(git::directory_of(path)?).ok()?))
}

fn is_head_of_a_repository(path: &Path) -> bool {
    let within = git::directory_of(path).and_then(|git_directory| path.strip_prefix(git_directory).ok());
    within.is_some_and(|within| git::owner_of(within).join("HEAD") == within)
}
