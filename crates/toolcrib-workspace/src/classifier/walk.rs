//! What a search or a listing leaves out.
//!
//! Ignore files and `ignored_dirs` hide entries, but never a tracked file. So a walk does enter a hidden directory that
//! holds tracked files, and there sees only those. Git's index is read when the walk first meets something hidden.

use std::path::Path;
use std::sync::Arc;

use super::tracked::TrackedFiles;
use super::{Classifier, Rules};

/// The directories of version control systems, which every checkout has.
const VERSION_CONTROL: [&str; 3] = [".git", ".hg", ".svn"];

/// Why an entry is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hidden {
    /// An ignore file hides it, or a directory above it.
    ByRules,
    /// Only `ignored_dirs` hides it, by the name of this directory. It may well be a part of the project.
    ByName(Arc<Path>),
    /// It belongs to a version control system, so nobody needs to be told that it was left out.
    VersionControl,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    /// It would be hidden, but it is a tracked file, or a directory that holds one.
    Tracked(Hidden),
    Hidden(Hidden),
}

/// Judges the entries that one thread of one walk meets.
pub struct WalkFilter<'a> {
    classifier: &'a Classifier,
    tracked: TrackedFiles,
}

impl<'a> WalkFilter<'a> {
    pub fn new(classifier: &'a Classifier) -> Self {
        Self { classifier, tracked: TrackedFiles::default() }
    }

    /// Why an entry would be hidden if nothing were tracked.
    ///
    /// `matches_rules` is what [`Rules::hide`] says of it, which the search index remembers. `inherited` is why its
    /// directory is hidden, if that is.
    pub fn reason(
        &self,
        absolute: &Path,
        is_directory: bool,
        matches_rules: bool,
        inherited: Option<&Hidden>,
    ) -> Option<Hidden> {
        let directory_name = if is_directory { absolute.file_name() } else { None };
        let ignored_dirs = &self.classifier.settings.ignored_dirs;
        let is_listed = directory_name.is_some_and(|name| ignored_dirs.iter().any(|listed| name == listed.as_str()));
        if !is_listed && !matches_rules && inherited.is_none() {
            return None;
        }

        if directory_name.is_some_and(|name| VERSION_CONTROL.iter().any(|own| name == *own)) {
            Some(Hidden::VersionControl)
        } else if matches_rules {
            Some(Hidden::ByRules)
        } else {
            Some(inherited.cloned().unwrap_or_else(|| Hidden::ByName(absolute.into())))
        }
    }

    /// Whether an entry is left out, given its directory's rules and its [`WalkFilter::reason`].
    pub fn visibility(
        &mut self,
        rules: &Rules,
        absolute: &Path,
        is_directory: bool,
        reason: Option<Hidden>,
    ) -> Visibility {
        let Some(reason) = reason else { return Visibility::Shown };
        if reason == Hidden::VersionControl {
            return Visibility::Hidden(reason);
        }

        if rules.repositories().any(|top| self.tracked.tracks(self.classifier, top, absolute, is_directory)) {
            Visibility::Tracked(reason)
        } else {
            Visibility::Hidden(reason)
        }
    }
}
