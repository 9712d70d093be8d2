use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use toolcrib_core::process::ScratchFile;
use toolcrib_core::{Error, ErrorCode, Result};

use toolcrib_sys::fs::remove_tree;
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::state::StateDir;

/// Starts the name of every scratch directory.
pub const PREFIX: &str = "toolcrib-";

/// One job's directories. The job sees those beneath the top, never the top itself. Dropping it removes them.
pub struct Scratch {
    top: PathBuf,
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
            let scratch = Self { top: top.keep() };
            [scratch.work(), scratch.home(), scratch.tmp()].iter().try_for_each(std::fs::create_dir)?;
            Ok(scratch)
        };
        create().map_err(|error| failure(base, &error))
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
        std::fs::create_dir(&path).map_err(|error| failure(&path, &error))?;
        Ok(path)
    }

    /// Writes a file that the job sees only if its view says so.
    pub fn write_private(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.top.join(name);
        std::fs::write(&path, content).map_err(|error| failure(&path, &error))?;
        Ok(path)
    }

    /// Holds the settings that a confined command may read.
    pub fn settings(&self) -> PathBuf {
        self.top.join("settings")
    }

    pub fn write_setting(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.settings().join(name);
        let written =
            path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, content));
        written.map_err(|error| failure(&path, &error)).map(|()| path)
    }

    /// An empty file or directory, to put in place of `hidden`.
    pub fn mask_for(&self, hidden: &Path) -> Result<PathBuf> {
        let is_directory = hidden.symlink_metadata().is_ok_and(|about| about.is_dir());
        let path = self.top.join(if is_directory { "empty-directory" } else { "empty-file" });
        let mut file = std::fs::File::options();
        let made = match is_directory {
            true => std::fs::create_dir(&path),
            false => file.write(true).create_new(true).mode(0o444).open(&path).map(drop),
        };
        match made {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(failure(&path, &error)),
            _ => Ok(path),
        }
    }

    /// Leaves the removal to a supervisor.
    pub fn hand_over(mut self) {
        self.top = PathBuf::new();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.top.is_absolute() {
            remove_tree(&self.top);
        }
    }
}

/// Writes `files` beneath `work`, in which nothing has run yet.
pub fn fill(work: &Path, files: &[ScratchFile]) -> Result<()> {
    for file in files {
        let relative = Path::new(&file.path);
        if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(ErrorCode::BadPath.with(format!("{} is not a plain relative path", file.path)));
        }
        let path = work.join(relative);
        if path.exists() {
            return Err(ErrorCode::AlreadyExists
                .with(format!("two files would be {} in the sandbox; leave one out", file.path)));
        }
        let write = || {
            std::fs::create_dir_all(path.parent().unwrap_or(work))?;
            std::fs::write(&path, &*file.content)
        };
        write().map_err(|error| failure(&path, &error))?;
    }
    Ok(())
}

fn failure(path: &Path, error: &std::io::Error) -> Error {
    let path = path.display();
    ErrorCode::IoError.with(format!("cannot make scratch space at {path}: {error}. The operator can set TMPDIR"))
}
