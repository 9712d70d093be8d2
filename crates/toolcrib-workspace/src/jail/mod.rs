//! Keeps tools inside the roots.
//!
//! A [`Jail`] holds each [`Root`] open. [`Jail::locate`] resolves a path that a model gave, one name at a time beneath
//! those handles, and returns the handle of the directory that the file is in. Whoever then opens the file does so
//! through that handle, so nothing that is renamed or linked meanwhile can lead outside.
//!
//! ```text
//! let located = jail.locate("src/../README.md", Lookup::default())?;
//! jail.check_changeable(&located, false)?;
//! let (directory, name) = located.entry();
//! ```
//!
//! What is secret, protected or git's is for the [`Classifier`] to say. The checks here turn its answers into refusals.

pub mod locate;
mod resolver;
mod root;
mod session_tmp;
mod spelling;

use std::path::Path;
use std::sync::Arc;

use toolcrib_core::files::Kind;
use toolcrib_core::report::FileCause;
use toolcrib_core::{Config, Error, Result};

use crate::classifier::{Classifier, Settings};
use locate::Located;
pub use root::Root;
pub use session_tmp::SessionTmp;

pub struct Jail {
    /// The main root, then the writable ones, then the rest: where roots overlap, the first decides. Empty if no
    /// root was named and the current directory will not do.
    pub roots: Vec<Arc<Root>>,
    /// The operator lets a call ask for a path outside the roots.
    pub allow_unsafe: bool,
    pub session_tmp: Arc<SessionTmp>,
    classifier: Arc<Classifier>,
}

impl Jail {
    pub fn new(config: &Config) -> Result<Self> {
        let mut roots = Vec::new();
        if let Some(main) = &config.fs_root {
            roots.push(Root::open(main, "fs_root", true)?);
            for path in &config.extra_write_roots {
                roots.push(Root::open(path, "extra_write_roots", true)?);
            }
            for path in &config.extra_read_roots {
                roots.push(Root::open(path, "extra_read_roots", false)?);
            }
        }

        let classifier = Classifier::new(Settings::new(config, roots.iter().map(|root| root.path.as_path())))?;
        Ok(Self { roots, allow_unsafe: config.allow_unsafe, session_tmp: Arc::default(), classifier })
    }

    pub fn classifier(&self) -> &Arc<Classifier> {
        &self.classifier
    }

    pub fn main_root(&self) -> Result<&Arc<Root>> {
        self.roots.first().ok_or_else(|| FileCause::NoWorkspace.into())
    }

    /// The main root, with links resolved.
    pub fn root_path(&self) -> Result<&Path> {
        Ok(&self.main_root()?.path)
    }

    /// Whether a path with no links in it lies where tools can write.
    pub fn is_writable_area(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| root.writable && real.starts_with(&root.path))
    }

    /// How results show an absolute path: relative to the main root if it lies there.
    pub fn display(&self, absolute: &Path) -> String {
        self.classifier.shown(absolute)
    }

    /// Whether the content at an absolute path, or of a directory above it, must be neither read nor written.
    pub fn is_denied(&self, absolute: &Path, is_directory: bool) -> bool {
        self.classifier.is_secret(absolute, is_directory)
    }

    pub fn check_readable(&self, absolute: &Path, is_directory: bool) -> Result<()> {
        if self.is_denied(absolute, is_directory) {
            return Err(FileCause::Secret { path: self.display(absolute) }.into());
        }
        Ok(())
    }

    /// As [`Jail::check_readable`], for a resolved path under each of its names.
    pub fn check_located_readable(&self, located: &Located) -> Result<()> {
        let is_directory = located.kind() == Some(Kind::Directory);
        located.names().try_for_each(|name| self.check_readable(&name, is_directory))
    }

    /// Checks a path that is to be written. `whole` is for what would take or replace everything beneath it too.
    pub fn check_writable(&self, absolute: &Path, is_directory: bool, whole: bool) -> Result<()> {
        if self.classifier.is_protected(absolute) || (whole && self.classifier.holds_protected(absolute)) {
            return Err(FileCause::Protected { path: self.display(absolute) }.into());
        }
        if self.classifier.is_git(absolute) {
            return Err(self.inside_git(absolute));
        }
        self.check_readable(absolute, is_directory)
    }

    /// As [`Jail::check_writable`], for a resolved path under each of its names.
    pub fn check_changeable(&self, located: &Located, whole: bool) -> Result<()> {
        self.check_changeable_as(located, located.kind() == Some(Kind::Directory), whole)
    }

    /// As [`Jail::check_changeable`], for what is about to be put there.
    pub fn check_changeable_as(&self, located: &Located, is_directory: bool, whole: bool) -> Result<()> {
        if !located.root.writable {
            return Err(FileCause::InReadOnlyRoot { path: self.display(&located.absolute()) }.into());
        }
        located.names().try_for_each(|name| self.check_writable(&name, is_directory, whole))
    }

    /// The refusal to change a path in git's own directory.
    pub fn inside_git(&self, absolute: &Path) -> Error {
        FileCause::InsideGit { path: self.display(absolute) }.into()
    }
}
