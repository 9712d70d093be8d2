//! The roots, and the rules on what beneath them may be read and written.

pub mod locate;
mod spelling;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use toolcrib_core::files::Kind;
use toolcrib_core::{Config, Error, ErrorCode, Result};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use crate::classifier::deny::DenyList;
use crate::classifier::names::folded;
use crate::jail::locate::Located;

/// A directory that is held open. Everything in the jail is reached through such a handle.
pub struct Root {
    /// With links resolved.
    pub path: PathBuf,
    pub directory: OwnedFd,
    pub stat: Stat,
    pub writable: bool,
}

impl Root {
    pub fn open(path: &Path, key: &str, writable: bool) -> Result<Arc<Self>> {
        let open = || -> std::io::Result<Self> {
            let path = path.canonicalize()?;
            let directory = rustix::fs::open(&path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
            Ok(Self { stat: sys::stat_open(&directory)?, path, directory, writable })
        };
        let failed =
            |error| ErrorCode::BadPath.with(format!("`{key}` must be a directory, but {}: {error}", path.display()));
        open().map(Arc::new).map_err(failed)
    }

    /// The handle follows a directory that is moved away, where nobody would look for the work.
    pub fn check_in_place(&self) -> Result<()> {
        match sys::stat_path(&self.path).is_ok_and(|now| self.stat.is_same_file(&now)) {
            true => Ok(()),
            false => Err(ErrorCode::Unavailable.with(format!(
                "{} was moved, removed or replaced after toolcrib opened it. The operator must restart toolcrib, or \
                 reload its settings",
                self.path.display()
            ))),
        }
    }
}

pub struct Jail {
    /// The main root, then the writable ones, then the rest: where roots overlap, the first decides. Empty if no
    /// root was named and the current directory will not do.
    pub roots: Vec<Arc<Root>>,
    pub allow_unsafe: bool,
    deny: [DenyList; 2],
    /// toolcrib's own files, in lower case.
    unwritable: Vec<PathBuf>,
    unreadable: Vec<PathBuf>,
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
        let records = || config.state_dir.iter().chain(&config.audit_log);
        let files_with_keys = config.config_files.iter().filter(|_| !config.keys().is_empty());
        let steering = config.config_files.iter().chain(&config.worker_program).chain(&config.sandbox_seatbelt_profile);
        Ok(Self {
            roots,
            allow_unsafe: config.allow_unsafe,
            deny: [DenyList::new(&config.deny_paths)?, DenyList::new(&config.near_deny_paths)?],
            unwritable: records().chain(steering).flat_map(|path| spellings(path)).collect(),
            unreadable: records().chain(files_with_keys).flat_map(|path| spellings(path)).collect(),
        })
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
        let above = absolute.ancestors().skip(1).take_while(|parent| self.encloses(parent) || !self.encloses(absolute));
        self.denies_entry(absolute, is_directory) || above.into_iter().any(|parent| self.denies_entry(parent, true))
    }

    /// Equal for two jails that deny the same files.
    pub fn denials(&self) -> String {
        format!("{:?}", (&self.deny[0].patterns, &self.deny[1].patterns, &self.unreadable))
    }

    fn encloses(&self, absolute: &Path) -> bool {
        self.roots.iter().any(|root| absolute.starts_with(&root.path))
    }

    /// As [`Jail::is_denied`], for a walk that has already asked about the directories above.
    pub fn denies_entry(&self, absolute: &Path, is_directory: bool) -> bool {
        let listed = |relative: &Path| {
            let name = folded(relative);
            !name.as_os_str().is_empty() && self.deny.iter().any(|list| list.holds(&name, is_directory))
        };
        let mut within = self.roots.iter().filter_map(|root| absolute.strip_prefix(&root.path).ok()).peekable();
        let on_the_list = match within.peek() {
            Some(_) => within.any(listed),
            None => absolute.strip_prefix("/").is_ok_and(listed),
        };
        let same_length =
            |own: &&PathBuf| own.as_os_str().len() == absolute.as_os_str().len() || !absolute.as_os_str().is_ascii();
        on_the_list || self.unreadable.iter().filter(same_length).any(|own| *own == folded(absolute))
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
        let lowered = folded(absolute);
        self.unwritable.iter().any(|own| lowered.starts_with(own))
    }

    /// Checks a path that is to be written. `whole` is for what would take or replace everything beneath it too.
    pub fn check_writable(&self, absolute: &Path, is_directory: bool, whole: bool) -> Result<()> {
        let lowered = folded(absolute);
        if self.unwritable.iter().any(|own| lowered.starts_with(own) || (whole && own.starts_with(&lowered))) {
            return Err(
                self.denial(absolute, "is, or holds, toolcrib's own configuration or state, which tools never change")
            );
        }
        if lowered.iter().any(|name| is_git_name(&name.to_string_lossy())) {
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

/// `.git`, and the names that some file system takes for it.
fn is_git_name(lowered: &str) -> bool {
    let ignorable =
        |c: char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    matches!(lowered.replace(ignorable, "").trim_end_matches(['.', ' ']), ".git" | "git~1")
}

/// A path as it was given and with each part that exists resolved, so that every link on the way is covered too.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let resolved =
        path.ancestors().filter_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    let mut all: Vec<PathBuf> = resolved.map(|spelling| folded(&spelling.components().collect::<PathBuf>())).collect();
    all.dedup();
    all
}
