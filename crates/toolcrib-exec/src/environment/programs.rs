//! Finds programs on the PATH.
//!
//! A PATH often leads into the workspace, as it does when a virtual environment is active. Tools can write there, so a
//! program that is found there is the model's code. It counts only for a command that is meant to run the project's own.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::process::Origin;
use toolcrib_core::report::CommandCause;
use toolcrib_core::text::shorten;

use super::Environment;
use crate::command::{Command, Variables};

impl Environment {
    /// A program for toolcrib itself to run, which no tool can have written. It is looked for on the PATH that
    /// commands get, and then on toolcrib's own.
    pub fn trusted_program(&self, name: &str) -> Option<PathBuf> {
        self.trusted_on_path(name, self.variables()).or_else(|| self.trusted_on_path(name, &self.inherited(["PATH"])))
    }

    /// The first program on the PATH of `variables` that no tool can have written.
    pub(crate) fn trusted_on_path(&self, name: &str, variables: &Variables) -> Option<PathBuf> {
        on_path(name, variables).find(|file| self.is_outside_workspace(file))
    }

    /// The command's program, as an absolute path.
    pub(crate) fn locate(&self, command: &Command) -> Result<PathBuf> {
        let name = command.program.to_string_lossy();
        let shown = shorten(&name, 200).into_owned();

        if name.contains('/') {
            let path = Self::program_path(&command.cwd, &command.program);
            if is_executable(&path) {
                return Ok(path);
            }
            if path.is_file() {
                return Err(CommandCause::NotExecutable { path: shown }.into());
            }
            return Err(CommandCause::NoProgramAt { path: shown }.into());
        }

        let Some(first) = on_path(&name, &command.env).next() else {
            return Err(CommandCause::NotInstalled { program: shown }.into());
        };
        if command.origin == Origin::Tool {
            return Ok(first);
        }
        self.trusted_on_path(&name, &command.env).ok_or_else(|| CommandCause::OnlyInWorkspace { program: shown }.into())
    }

    /// `program` taken from `base`, which holds no links. A `..` after a name is kept, since that name may be a link.
    pub(crate) fn program_path(base: &Path, program: &Path) -> PathBuf {
        let mut whole = base.to_owned();
        let mut parts = program.components().filter(|part| *part != Component::CurDir).peekable();
        while parts.next_if_eq(&Component::ParentDir).is_some() {
            whole.pop();
        }
        whole.extend(parts);
        whole
    }

    /// Whether `path` exists, and neither lies in nor leads through a place that tools can write.
    pub(crate) fn is_outside_workspace(&self, path: &Path) -> bool {
        avoids(path, |real| self.jail.is_writable_area(real))
    }
}

/// Whether `path` exists, and neither lies in nor leads through a place that `is_unsafe` says yes to.
pub fn avoids(path: &Path, is_unsafe: impl Fn(&Path) -> bool) -> bool {
    match path.canonicalize() {
        // With no link on the way, what holds for the file holds for its directories.
        Ok(real) if real == path => !is_unsafe(&real),
        Ok(_) => path.ancestors().all(|above| above.canonicalize().is_ok_and(|real| !is_unsafe(&real))),
        Err(_) => false,
    }
}

/// The absolute directories on the PATH of `variables`.
pub fn path_directories(variables: &Variables) -> Vec<PathBuf> {
    let path = variables.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    std::env::split_paths(&path).filter(|directory| directory.is_absolute()).collect()
}

/// Every program with this name on the PATH of `variables`.
pub fn on_path(name: &str, variables: &Variables) -> impl Iterator<Item = PathBuf> {
    let files = path_directories(variables).into_iter().map(move |directory| directory.join(name));
    files.filter(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
