//! Finds a project's own environment: its Python environment and its `node_modules`.
//!
//! The search starts in a command's directory and goes up to the top of the workspace, so a package of a monorepo finds
//! its own environment first and then the shared one. Shell lines, the toolchain tools and `run_python` all ask here.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use base64::Engine;
use sha2::Digest;
use toolcrib_core::process::Ecosystem;

use super::Environment;
use super::programs::on_path;
use crate::command::Command;

const PYTHON_DIRECTORIES: [&str; 2] = [".venv", "venv"];

/// A directory is a Python environment if it has one of these: a virtual one, or conda's.
const PYTHON_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

/// The environments around one directory. It looks only when it is asked.
pub struct Project<'a> {
    environment: &'a Environment,
    directory: &'a Path,
}

/// A virtual environment in the workspace that the operator had activated when they started toolcrib.
pub struct ActivatedPython {
    pub directory: PathBuf,
    /// The interpreter that it was made from. Only this may run outside the sandbox, since tools can write the rest.
    pub base_program: PathBuf,
}

impl Environment {
    pub(crate) fn project<'a>(&'a self, directory: &'a Path) -> Project<'a> {
        Project { environment: self, directory }
    }

    /// Puts the programs of the project around the command's directory first on its PATH.
    pub(crate) fn activate_project(&self, command: &mut Command) {
        let project = self.project(&command.cwd);
        let python = project.python_environments().next();
        let mut directories: Vec<PathBuf> = python.iter().map(|python| python.join("bin")).collect();
        directories.extend(project.program_directories(Ecosystem::Node));
        directories.extend(std::env::split_paths(command.variable("PATH").unwrap_or_default()));

        // A directory with a colon in its name cannot be on a PATH.
        if let Ok(path) = std::env::join_paths(directories) {
            command.set_variable("PATH", path);
            if let Some(python) = &python {
                command.set_variable("VIRTUAL_ENV", python);
            }
        }
        command.python_environment = python;
    }

    /// The virtual environment that is first on the PATH, if it lies in the workspace.
    pub(crate) fn activated_python(&self) -> Option<ActivatedPython> {
        let first = on_path("python3", self.variables()).next()?;
        let directory = first.parent()?.parent()?.canonicalize().ok()?;
        let base_program = first.canonicalize().ok()?;

        let is_python =
            base_program.file_name()?.to_str()?.starts_with("python3") && self.is_outside_workspace(&base_program);
        // Links must not make it stand for a whole root, or bring in a directory from outside.
        let is_in_workspace = self.jail.is_writable_area(directory.parent()?) && !directory.join("bin").is_symlink();
        let is_virtual = directory.join("pyvenv.cfg").is_file();
        (is_python && is_in_workspace && is_virtual).then_some(ActivatedPython { directory, base_program })
    }
}

impl Project<'_> {
    /// The nearest first.
    pub fn python_environments(&self) -> impl Iterator<Item = PathBuf> {
        let chosen_for_uv = self.environment.variables().get(OsStr::new("UV_PROJECT_ENVIRONMENT")).map(Path::new);
        let candidates = self.places().flat_map(move |place| {
            let names = chosen_for_uv.into_iter().chain(PYTHON_DIRECTORIES.map(Path::new));
            let of_poetry = std::iter::once_with(move || self.poetry_environment(place)).flatten();
            names.map(move |name| place.join(name)).chain(of_poetry)
        });
        candidates.filter(|directory| PYTHON_MARKS.iter().any(|mark| directory.join(mark).exists()))
    }

    /// The paths at which the project may have installed a program, the nearest first. Those in the workspace are
    /// relative, as a person would type them.
    pub fn program_candidates(&self, ecosystem: Ecosystem, name: &str) -> Vec<PathBuf> {
        let relative = |path: PathBuf| {
            let from_place = self.places().enumerate().find_map(|(levels, place)| {
                Some(Path::new(&"../".repeat(levels)).join(path.strip_prefix(place).ok()?))
            });
            from_place.unwrap_or(path)
        };
        self.program_directories(ecosystem).into_iter().map(|directory| relative(directory.join(name))).collect()
    }

    fn program_directories(&self, ecosystem: Ecosystem) -> Vec<PathBuf> {
        match ecosystem {
            Ecosystem::Python => self.python_environments().map(|python| python.join("bin")).collect(),
            Ecosystem::Node => {
                self.places().map(|place| place.join("node_modules/.bin")).filter(|path| path.is_dir()).collect()
            }
        }
    }

    /// The directory, and each above it that is in the workspace.
    fn places(&self) -> impl Iterator<Item = &Path> {
        let jail = &self.environment.jail;
        self.directory.ancestors().take_while(move |place| *place == self.directory || jail.is_writable_area(place))
    }

    /// Poetry keeps its environments together, and names each `NAME-HASH-pyX.Y` after the project's path.
    fn poetry_environment(&self, project: &Path) -> Option<PathBuf> {
        if !project.join("poetry.lock").is_file() {
            return None;
        }
        let hash = sha2::Sha256::digest(project.as_os_str().as_encoded_bytes());
        let mark = format!("-{}-py", &base64::engine::general_purpose::URL_SAFE.encode(hash)[..8]);

        let all = std::fs::read_dir(self.environment.homes().poetry_environments()).ok()?.flatten();
        let own = all.filter(|entry| entry.file_name().to_string_lossy().contains(&mark));
        own.max_by_key(|entry| entry.metadata().and_then(|about| about.modified()).ok()).map(|entry| entry.path())
    }
}

#[cfg(test)]
mod tests {
    use toolcrib_core::{Config, Session};
    use toolcrib_workspace::Site;

    use super::*;

    #[test]
    fn a_package_finds_its_own_environment_and_then_the_shared_one_but_none_above_the_root() {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let root = top.join("root");
        for part in ["node_modules/.bin", "root/node_modules/.bin", "root/app/.venv/conda-meta", "root/app/venv/bin"] {
            std::fs::create_dir_all(top.join(part)).unwrap();
        }
        std::fs::create_dir(root.join("venv")).unwrap();
        std::fs::write(root.join("venv/pyvenv.cfg"), "").unwrap();
        let mut config = Config::default();
        config.fs_root = Some(root.clone());
        config.state_dir = Some(top.join("state"));
        let environment = Environment::new(&Site::new(config, &Session::default()).unwrap());

        let app = root.join("app");
        let candidates = |ecosystem, name| environment.project(&app).program_candidates(ecosystem, name);
        assert_eq!(candidates(Ecosystem::Python, "ruff"), [".venv/bin/ruff", "../venv/bin/ruff"].map(PathBuf::from));
        assert_eq!(candidates(Ecosystem::Node, "tsc"), ["../node_modules/.bin/tsc"].map(PathBuf::from));

        let mut command = Command::new("ruff").cwd(&app).env([("PATH", "/bin")]);
        environment.activate_project(&mut command);
        let path = format!("{0}/app/.venv/bin:{0}/node_modules/.bin:/bin", root.display());
        assert_eq!(command.variable("PATH").unwrap(), path.as_str());
        assert_eq!(command.variable("VIRTUAL_ENV").unwrap(), app.join(".venv"));
    }
}
