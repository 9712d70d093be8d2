//! The roots, and the rules on what beneath them may be read and written.

pub mod locate;
mod root;
mod spelling;

use std::path::Path;
use std::sync::Arc;

use toolcrib_core::files::Kind;
use toolcrib_core::{Config, Error, ErrorCode, Result};

use crate::classifier::{Classifier, Settings};
use locate::Located;
pub use root::Root;

pub struct Jail {
    /// The main root, then the writable ones, then the rest: where roots overlap, the first decides. Empty if no
    /// root was named and the current directory will not do.
    pub roots: Vec<Arc<Root>>,
    pub allow_unsafe: bool,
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
        Ok(Self { roots, allow_unsafe: config.allow_unsafe, classifier })
    }

    pub fn classifier(&self) -> &Arc<Classifier> {
        &self.classifier
    }

    pub fn main_root(&self) -> Result<&Arc<Root>> {
        self.roots.first().ok_or_else(|| {
            ErrorCode::PathDenied.with(
                "toolcrib was started in / or the home directory, so it has no workspace. The operator must pass \
                 --root DIR (or set fs_root)",
            )
        })
    }

    /// The main root, with links resolved.
    pub fn root_path(&self) -> Result<&Path> {
        Ok(&self.main_root()?.path)
    }

    /// Whether a path with no links in it lies where tools can write.
    pub fn is_writable_area(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| root.writable && real.starts_with(&root.path))
    }

    /// How results show an absolute path.
    pub fn display(&self, absolute: &Path) -> String {
        let relative = self.roots.first().and_then(|main| absolute.strip_prefix(&main.path).ok());
        match relative.unwrap_or(absolute).to_string_lossy() {
            shown if shown.is_empty() => ".".to_owned(),
            shown => shown.into_owned(),
        }
    }

    /// Whether the content at an absolute path, or of a directory above it, must be neither read nor written.
    pub fn is_denied(&self, absolute: &Path, is_directory: bool) -> bool {
        self.classifier.is_secret(absolute, is_directory)
    }

    /// As [`Jail::is_denied`], for a walk that has already asked about the directories above.
    pub fn denies_entry(&self, absolute: &Path, is_directory: bool) -> bool {
        self.classifier.is_secret_entry(absolute, is_directory)
    }

    /// Equal for two jails that deny the same files.
    pub fn denials(&self) -> String {
        self.classifier.settings().secrets_key()
    }

    pub fn check_readable(&self, absolute: &Path, is_directory: bool) -> Result<()> {
        match self.is_denied(absolute, is_directory) {
            false => Ok(()),
            true => {
                Err(self.denial(absolute, "is on the deny list (`deny_paths`): its content is never read or written"))
            }
        }
    }

    /// Whether a path is toolcrib's own configuration or state.
    pub fn is_own(&self, absolute: &Path) -> bool {
        self.classifier.is_protected(absolute)
    }

    /// Checks a path that is to be written. `whole` is for what would take or replace everything beneath it too.
    pub fn check_writable(&self, absolute: &Path, is_directory: bool, whole: bool) -> Result<()> {
        if self.classifier.is_protected(absolute) || (whole && self.classifier.holds_protected(absolute)) {
            return Err(
                self.denial(absolute, "is, or holds, toolcrib's own configuration or state, which tools never change")
            );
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
            return Err(self.denial(&located.absolute(), "is in one of the `extra_read_roots`, which are read-only"));
        }
        located.names().try_for_each(|name| self.check_writable(&name, is_directory, whole))
    }

    pub fn inside_git(&self, absolute: &Path) -> Error {
        self.denial(absolute, "belongs to git's own directory, which file tools never change; use the git tools")
    }

    fn denial(&self, absolute: &Path, reason: &str) -> Error {
        ErrorCode::PathDenied.with(format!("{} {reason}", self.display(absolute)))
    }
}
