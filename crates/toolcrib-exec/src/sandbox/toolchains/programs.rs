//! What a confined command must be able to read for the user's programs to start.
//!
//! Version managers install in the home directory, which is hidden. So each one's own directory is shown. A variable
//! tells the manager where that is, and a link in the private home serves the scripts that say `~/.nvm`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use toolcrib_core::Config;

use super::Furnisher;
use super::home::Take;
use crate::command::Command;
use crate::environment::{installations_reached_from, path_directories};
use crate::policy::Files;
use crate::sandbox::reach::Reach;

/// Variables that name a version manager's directory, and where it is in the home directory without them.
const MANAGERS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NODENV_ROOT", ".nodenv"),
    ("GOENV_ROOT", ".goenv"),
    ("JENV_ROOT", ".jenv"),
    ("NVM_DIR", ".nvm"),
    ("FNM_DIR", ".local/share/fnm"),
    ("VOLTA_HOME", ".volta"),
    ("SDKMAN_DIR", ".sdkman"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("UV_TOOL_DIR", ".local/share/uv/tools"),
];

/// What programs look for in the home directory, with no variable to say otherwise: the files that choose a version
/// for all projects, and more installations.
const LINKED: &str = ".tool-versions .asdfrc .nvmrc .node-version .python-version .ruby-version .java-version \
                      .rubies .rvm .jdks Library/Java/JavaVirtualMachines";

/// Installations that only the PATH leads to. Of gem's and Bun's directories, not the credentials.
const SHOWN: &str = ".local/share/pipx/venvs .local/pipx/venvs .gem/ruby .local/share/gem/ruby .bun/install/global";

/// What the system's browsers read outside /usr.
const OF_BROWSERS: &str = "/etc/chromium /etc/chromium.d /etc/firefox /etc/firefox-esr /opt/google/chrome \
                           /opt/microsoft/msedge /var/cache/fontconfig";

/// Variables whose values are paths to read.
const PATH_VARIABLES: &str = "VIRTUAL_ENV CONDA_PREFIX GEM_HOME GEM_PATH GOROOT JAVA_HOME SSL_CERT_FILE SSL_CERT_DIR \
                              NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";

/// Where mise records the projects that the user trusts.
const MISE_TRUST: &str = ".local/state/mise/trusted-configs";

impl Furnisher<'_> {
    pub(super) fn add_programs(&mut self, command: &Command) {
        let homes = self.homes;
        for (variable, usual) in MANAGERS {
            let directory = homes.named(variable).unwrap_or_else(|| homes.at(usual));
            if directory.is_dir() {
                self.set(variable, &directory);
            }
            self.link(usual, directory);
        }
        for usual in LINKED.split_whitespace() {
            self.link(usual, homes.at(usual));
        }

        let user_packages = homes.named_or("PYTHONUSERBASE", ".local");
        if user_packages.is_dir() {
            self.set("PYTHONUSERBASE", &user_packages);
        }

        // Each record is linked by itself, so that a command can trust more for its own use.
        let trust = homes.named("MISE_STATE_DIR").map_or(homes.at(MISE_TRUST), |state| state.join("trusted-configs"));
        self.home.mirror(Path::new(MISE_TRUST), &trust, |_, _| Take::Link);

        let readable = &mut self.provisions.readable;
        readable.extend([user_packages.join("lib"), homes.cargo().join("bin"), trust]);
        readable.extend(SHOWN.split_whitespace().map(|usual| homes.at(usual)));
        readable.extend(OF_BROWSERS.split_whitespace().map(PathBuf::from));
        for value in PATH_VARIABLES.split_whitespace().filter_map(|name| command.variable(name)) {
            readable.extend(std::env::split_paths(value));
        }
    }
}

/// Remembers what the programs in each directory on the PATH need, until that directory changes.
#[derive(Default)]
pub struct PathInstallations(Mutex<HashMap<PathBuf, Remembered>>);

struct Remembered {
    modified: Option<SystemTime>,
    paths: Vec<PathBuf>,
}

impl PathInstallations {
    /// What the programs on the command's PATH need to read.
    pub fn of(&self, command: &Command, reach: &Reach, config: &Config) -> Vec<PathBuf> {
        let mut known = self.0.lock();
        let mut paths = Vec::new();
        for directory in path_directories(&command.env) {
            let modified = directory.metadata().and_then(|about| about.modified()).ok();
            if known.get(&directory).is_none_or(|known| known.modified != modified) {
                let trusted = reach.beyond(vec![directory.clone()]);
                let reached = trusted.into_iter().flat_map(installations_reached_from).collect();
                known.insert(directory.clone(), Remembered { modified, paths: safe_to_show(reached, reach, config) });
            }
            paths.extend(known[&directory].paths.iter().cloned());
        }
        paths
    }
}

/// Those of `paths` that no command can have planted, under each of their names, and less whatever is private in them.
pub fn safe_to_show(mut paths: Vec<PathBuf>, reach: &Reach, config: &Config) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup();

    let mut files = Files::new(config, Vec::new());
    files.install(reach.beyond(paths));

    // A directory such as /usr/bin leads to hundreds of files beneath a few others.
    files.installed.sort();
    files.installed.dedup_by(|inner, outer| inner.starts_with(outer));
    files.installed
}
