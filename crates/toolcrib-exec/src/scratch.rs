//! Private directories for one sandboxed command, or for a session's keeper.
//!
//! ```text
//! toolcrib-XXXXXX/    no sandbox shows this directory itself, only parts of it
//!     work/           a snippet's working directory
//!     home/  tmp/
//!     settings/       copies of the user's settings, without their logins
//!     empty-file      what is mounted over a hidden file
//! ```

use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use toolcrib_core::process::ScratchFile;
use toolcrib_core::report::CommandCause;
use toolcrib_core::{Error, Result};
use toolcrib_sys::fs::remove_tree;
use toolcrib_workspace::Jail;
use toolcrib_workspace::state::StateDir;

/// Starts the name of every scratch directory.
pub const PREFIX: &str = "toolcrib-";

/// Dropping it removes the directories, unless they have been handed over.
pub struct Scratch {
    top: PathBuf,
    is_handed_over: AtomicBool,
}

impl Scratch {
    pub fn new(jail: &Jail, state: &StateDir) -> Result<Self> {
        // Never where a confined command could tamper with it.
        let system = std::env::temp_dir().canonicalize().ok().filter(|real| !jail.is_writable_area(real));
        Self::within(&system.map_or_else(|| state.make("scratch"), Ok)?)
    }

    pub fn within(base: &Path) -> Result<Self> {
        let create = || {
            let private = std::fs::Permissions::from_mode(0o700);
            let top = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(base.canonicalize()?)?;
            let scratch = Self { top: top.keep(), is_handed_over: AtomicBool::new(false) };
            for directory in [scratch.work(), scratch.home(), scratch.tmp()] {
                std::fs::create_dir(directory)?;
            }
            Ok(scratch)
        };
        create().map_err(|error| failure(base, &error))
    }

    /// The directory of a session's keeper, which its commands share.
    pub fn of_session(top: &Path) -> Self {
        Self { top: top.to_owned(), is_handed_over: AtomicBool::new(true) }
    }

    /// Whether the supervisor of the command that gets it is to remove it.
    pub fn is_commands_own(&self) -> bool {
        !self.is_handed_over.load(Ordering::Relaxed)
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn work(&self) -> PathBuf {
        self.top.join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.top.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.top.join("tmp")
    }

    /// Makes another directory beside those.
    pub fn make(&self, name: &str) -> Result<PathBuf> {
        let path = self.top.join(name);
        std::fs::create_dir_all(&path).map_err(|error| failure(&path, &error))?;
        Ok(path)
    }

    /// Writes a file that the command sees only if its policy says so.
    pub fn write_private(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.top.join(name);
        std::fs::write(&path, content).map_err(|error| failure(&path, &error))?;
        Ok(path)
    }

    /// Holds the settings that a confined command may read.
    pub fn settings(&self) -> PathBuf {
        self.top.join("settings")
    }

    /// Another command of the session may be reading the file, so it is replaced whole, and only if it differs.
    pub fn write_setting(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.settings().join(name);
        if !std::fs::read(&path).is_ok_and(|present| present == content) {
            let new = path.with_extension(fastrand::u64(..).to_string());
            write_with_parents(&new, content)?;
            std::fs::rename(&new, &path).map_err(|error| failure(&path, &error))?;
        }
        Ok(path)
    }

    /// An empty file or directory, to put in place of `hidden`.
    pub fn mask_for(&self, hidden: &Path) -> Result<PathBuf> {
        let is_directory = hidden.symlink_metadata().is_ok_and(|about| about.is_dir());
        let path = self.top.join(if is_directory { "empty-directory" } else { "empty-file" });
        let made = if is_directory {
            std::fs::create_dir(&path)
        } else {
            std::fs::File::options().write(true).create_new(true).mode(0o444).open(&path).map(drop)
        };
        match made {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(failure(&path, &error)),
            _ => Ok(path),
        }
    }

    /// Writes `files` beneath `work`, in which nothing has run yet.
    pub fn fill(&self, files: &[ScratchFile]) -> Result<()> {
        for file in files {
            let relative = Path::new(&file.path);
            if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(CommandCause::ScratchPathNotPlain { path: file.path.clone() }.into());
            }
            let path = self.work().join(relative);
            if path.exists() {
                return Err(CommandCause::ScratchPathTaken { path: file.path.clone() }.into());
            }
            write_with_parents(&path, &file.content)?;
        }
        Ok(())
    }

    /// Leaves the removal to a supervisor or a keeper, which sees to it even if the server dies.
    pub fn hand_over(&self) {
        self.is_handed_over.store(true, Ordering::Relaxed);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !*self.is_handed_over.get_mut() {
            remove_tree(&self.top);
        }
    }
}

fn write_with_parents(path: &Path, content: &[u8]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, content));
    written.map_err(|error| failure(path, &error))
}

fn failure(path: &Path, error: &std::io::Error) -> Error {
    CommandCause::NoScratchSpace { path: path.display().to_string(), reason: error.to_string() }.into()
}
