//! Says what a path is: work, ignored, rebuildable, secret, protected or git's.
//!
//! The jail, searches, the index, undo and the sandbox all ask here, and keep no rules of their own. There are three
//! ways to ask, by what the answer costs:
//!
//! - [`Classifier`] answers what the path's text decides: whether it is secret, protected or git's.
//! - [`Lookup`] gives any one path its [`Class`]. It reads marks, ignore files and git's index, and remembers them.
//! - [`Rules`] and [`WalkFilter`] say what a walk leaves out. They use the listings that the walk has made anyway.
//!
//! ```text
//! let mut lookup = jail.classifier().lookup();
//! lookup.class_of(&root.join("src/main.rs"), false)           // Work
//! lookup.class_of(&root.join("node_modules/a/x.js"), false)   // Rebuildable, unless git tracks it
//! lookup.class_of(&root.join("deploy/.env"), false)           // Secret
//! ```
//!
//! Two modules answer for what a name cannot tell. [`logins`] finds keys and tokens in a file's content, and
//! [`protection`] finds what git or a client would run later.
//!
//! Every path here is absolute and free of links. A new kind of rebuildable directory is one row in the table in
//! `rebuildable.rs`.

mod ignores;
pub mod logins;
mod lookup;
pub(crate) mod names;
pub mod protection;
mod rebuildable;
mod secrets;
mod settings;
mod tracked;
mod walk;

#[cfg(test)]
mod tests;

use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::Result;

use crate::git::{Layout, Tracked};
pub(crate) use ignores::{RuleFiles, Rules};
pub use lookup::Lookup;
use names::{folded, is_git_name, relative_to};
use protection::Protections;
use rebuildable::{Marks, SkipList};
use secrets::DenyList;
pub use settings::Settings;
use tracked::IndexCache;
pub(crate) use walk::{Hidden, Visibility, WalkFilter};

/// What a path is. Where several fit, the first in this order counts: protected, secret, git's, rebuildable, ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Everything else, which includes each tracked file that is neither secret nor protected.
    Work,
    /// Git's ignore rules leave it out. It may still be the only copy of something.
    Ignored,
    /// A tool can make it again.
    Rebuildable,
    /// Its content is never shown.
    Secret,
    /// It is toolcrib's own configuration or state, which tools never change. Much of that is secret too, so ask
    /// [`Classifier::is_secret`] before showing it.
    Protected,
    /// It is a `.git`, or lies in one.
    Git,
}

pub struct Classifier {
    settings: Settings,
    deny_lists: Vec<DenyList>,
    skip_list: SkipList,
    indexes: IndexCache,
}

impl Classifier {
    /// It fails if one of the operator's patterns is invalid. It opens no file.
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        let deny_lists = settings.deny_lists.iter().map(|patterns| DenyList::new(patterns)).collect::<Result<_>>()?;
        let skip_list = SkipList::new(&settings.undo_skip, settings.roots().next())?;
        Ok(Arc::new(Self { settings, deny_lists, skip_list, indexes: IndexCache::default() }))
    }

    /// What another process needs in order to make an equal classifier.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn lookup(self: &Arc<Self>) -> Lookup {
        Lookup::new(self.clone())
    }

    /// How results show an absolute path: relative to the main root if it lies there.
    pub fn shown(&self, absolute: &Path) -> String {
        let relative = self.settings.roots().next().and_then(|main| absolute.strip_prefix(main).ok());
        let shown = relative.unwrap_or(absolute).to_string_lossy();
        if shown.is_empty() { ".".to_owned() } else { shown.into_owned() }
    }

    /// It reads git's settings, so make it only when something is about to change.
    pub fn protections(self: &Arc<Self>) -> Protections {
        Protections::new(self.clone())
    }

    /// Whether the operator has lifted the protection of a path, or of a directory above it.
    pub fn allows_protected(&self, absolute: &Path) -> bool {
        self.settings.allowed_protected().any(|allowed| relative_to(allowed, &folded(absolute)).is_some())
    }

    /// Whether moving a directory can take a file in it off the deny list, as with the pattern `config/keys.yml`.
    pub fn has_anchored_secrets(&self) -> bool {
        self.deny_lists.iter().any(DenyList::is_anchored)
    }

    /// Whether the content at a path must be neither read nor written, by its own name or that of a directory above.
    pub fn is_secret(&self, absolute: &Path, is_directory: bool) -> bool {
        // The names above a root do not count, or a project in `~/.aws/tools` would be secret as a whole.
        let is_outside = !self.is_in_a_root(absolute);
        let mut above = absolute.ancestors().skip(1).take_while(|parent| is_outside || self.is_in_a_root(parent));
        self.is_secret_entry(absolute, is_directory) || above.any(|parent| self.is_secret_entry(parent, true))
    }

    /// As [`Classifier::is_secret`], for a walk that has already asked about the directories above.
    pub fn is_secret_entry(&self, absolute: &Path, is_directory: bool) -> bool {
        self.deny_lists.iter().any(|list| self.is_on(list, absolute, is_directory)) || self.is_own_secret(absolute)
    }

    /// Patterns are anchored at each root that holds the path, or else at `/`.
    fn is_on(&self, list: &DenyList, absolute: &Path, is_directory: bool) -> bool {
        if !list.may_hold(absolute) {
            return false;
        }
        let is_listed_from = |top: &Path| relative_to(top, absolute).is_some_and(|path| list.holds(path, is_directory));
        if self.is_in_a_root(absolute) {
            self.settings.roots().any(is_listed_from)
        } else {
            is_listed_from("/".as_ref())
        }
    }

    fn is_own_secret(&self, absolute: &Path) -> bool {
        let text = absolute.as_os_str();
        if text.is_ascii() {
            return self.settings.own_secrets.iter().any(|own| own.eq_ignore_ascii_case(text));
        }
        self.settings.own_secrets.contains(&folded(absolute).into_os_string())
    }

    /// Whether a path is toolcrib's own configuration or state, or lies in it.
    pub fn is_protected(&self, absolute: &Path) -> bool {
        let path = folded(absolute);
        self.settings.protected().any(|own| relative_to(own, &path).is_some())
    }

    /// Whether moving or deleting a directory would take something protected with it.
    pub fn holds_protected(&self, absolute: &Path) -> bool {
        let path = folded(absolute);
        self.settings.protected().any(|own| own.starts_with(&path))
    }

    /// Whether a path is a `.git` or lies in one, under any spelling that some file system takes for that name.
    pub fn is_git(&self, absolute: &Path) -> bool {
        absolute.iter().any(is_git_name)
    }

    /// Whether a directory that a walk has met in `parent` is one that a tool can rebuild.
    ///
    /// It judges that directory alone. [`Lookup::holds_tracked`] says whether there are tracked files in it, and those
    /// are not rebuildable.
    pub fn is_rebuildable_entry(&self, parent: impl AsFd, absolute: &Path) -> bool {
        match self.skip_list_verdict(absolute) {
            Some(is_listed) => is_listed && !self.is_git(absolute),
            None => self.is_generated_entry(parent, absolute),
        }
    }

    /// As [`Classifier::is_rebuildable_entry`], by the built-in table alone, whatever `undo_skip` says.
    pub fn is_generated_entry(&self, parent: impl AsFd, absolute: &Path) -> bool {
        let Some(name) = absolute.file_name() else { return false };
        let marks = || Marks::read(parent.as_fd(), name.as_ref());
        let parent_marks = || Marks::read(parent.as_fd(), ".".as_ref());
        self.is_generated(absolute, marks, parent_marks) && !self.is_git(absolute)
    }

    /// What the repository whose working tree starts at `top` tracks now, if there is such a repository.
    pub fn tracked(&self, top: &Path) -> Option<Arc<Tracked>> {
        let root = self.settings.roots().find(|root| top.starts_with(root)).unwrap_or(top);
        Some(self.indexes.current(&Layout::of(top, root)?))
    }

    /// Whether `undo_skip` calls a directory rebuildable, or `None` if it says nothing of it.
    fn skip_list_verdict(&self, directory: &Path) -> Option<bool> {
        let mut relative_paths = self.settings.roots().filter_map(|root| relative_to(root, directory));
        relative_paths.find_map(|relative| self.skip_list.verdict(relative)).filter(|_| !self.holds_a_root(directory))
    }

    /// Whether a directory is of a kind in the table, given a way to get its marks and its parent's.
    fn is_generated(&self, directory: &Path, marks: impl Fn() -> Marks, parent_marks: impl Fn() -> Marks) -> bool {
        // After `python -m venv .`, the project's own `lib` and `bin` must not pass for the environment's.
        let is_at_the_top = directory.parent().is_some_and(|parent| self.holds_a_root(parent));
        let parent_marks = || if is_at_the_top { Marks::default() } else { parent_marks() };
        let name = directory.file_name().unwrap_or_default();
        !self.holds_a_root(directory) && rebuildable::is_known_kind(name, marks, parent_marks)
    }

    /// Such a directory is never rebuildable: a root is where the work is, whatever it is called and whatever it holds.
    fn holds_a_root(&self, directory: &Path) -> bool {
        self.settings.roots().any(|root| relative_to(directory, root).is_some())
    }

    fn is_in_a_root(&self, absolute: &Path) -> bool {
        self.settings.roots().any(|root| relative_to(root, absolute).is_some())
    }
}
