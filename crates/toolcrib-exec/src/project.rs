//! A project's own environment: its virtual environment and its `node_modules/.bin`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use base64::Engine;
use sha2::Digest;

use crate::plan::Environment;
use toolcrib_workspace::jail::Jail;

#[derive(Default)]
pub struct Project {
    pub python_environment: Option<PathBuf>,
    /// The nearest first.
    node_programs: Vec<PathBuf>,
}

impl Project {
    /// Looks in `cwd` and in each directory above it that is in the workspace.
    pub fn around(cwd: &Path, jail: &Jail, env: &Environment) -> Self {
        let places = || cwd.ancestors().take_while(|place| jail.is_writable_area(place));
        let named = env.get(OsStr::new("UV_PROJECT_ENVIRONMENT")).map(Path::new);
        let python_environment = places().find_map(|place| {
            let own = named.into_iter().chain([".venv", "venv"].map(Path::new)).map(|name| place.join(name));
            own.chain(std::iter::once_with(|| made_by_poetry(place)).flatten())
                .find(|path| path.join("pyvenv.cfg").is_file())
        });
        let node_programs =
            places().map(|place| place.join("node_modules/.bin")).filter(|path| path.is_dir()).collect();
        Self { python_environment, node_programs }
    }

    /// Puts the project's programs first on the PATH.
    pub fn lead(&self, env: &mut Environment) {
        let own =
            self.python_environment.iter().map(|environment| environment.join("bin")).chain(self.node_programs.clone());
        let rest = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        // A directory with a colon in its name cannot be on a PATH.
        if let Ok(path) = std::env::join_paths(own.chain(std::env::split_paths(&rest))) {
            env.insert("PATH".into(), path);
            env.extend(self.python_environment.clone().map(|environment| ("VIRTUAL_ENV".into(), environment.into())));
        }
    }
}

/// Poetry keeps its environments together, and names each `NAME-HASH-pyX.Y` after the project's path.
fn made_by_poetry(project: &Path) -> Option<PathBuf> {
    project.join("poetry.lock").is_file().then_some(())?;
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let cache = variable("POETRY_CACHE_DIR").unwrap_or_else(|| user_cache().join("pypoetry"));
    let all = variable("POETRY_VIRTUALENVS_PATH").unwrap_or_else(|| cache.join("virtualenvs"));
    let hash = sha2::Sha256::digest(project.as_os_str().as_encoded_bytes());
    let mark = format!("-{}-py", &base64::engine::general_purpose::URL_SAFE.encode(hash)[..8]);
    let own =
        std::fs::read_dir(all).ok()?.flatten().filter(|entry| entry.file_name().to_string_lossy().contains(&mark));
    own.max_by_key(|entry| entry.metadata().and_then(|about| about.modified()).ok()).map(|entry| entry.path())
}

pub fn user_cache() -> PathBuf {
    let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    user_directory("XDG_CACHE_HOME", usual)
}

/// The directory that one of toolcrib's own variables names, or else the usual one in the home directory.
pub fn user_directory(variable: &str, usual: &str) -> PathBuf {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    named.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(usual))
}
