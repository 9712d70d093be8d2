//! What a confined command must be able to read for the user's programs to start.
//!
//! The home directory is hidden, and that is where version managers install. So each one's own directory is shown, and
//! a variable tells it where that is, since the command's `HOME` is not the user's.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::Sandbox;
use super::draft::Draft;
use super::reach::Reach;
use crate::environment::path_directories;

/// Variables that name a toolchain's directory, and where it is in the home directory without them.
const TOOLCHAIN_HOMES: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("UV_TOOL_DIR", ".local/share/uv/tools"),
];

/// More variables whose values are paths to read.
const PATH_VARIABLES: &str = "VIRTUAL_ENV CONDA_PREFIX GEM_HOME GEM_PATH GOROOT JAVA_HOME SSL_CERT_FILE SSL_CERT_DIR \
                              NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";

/// Other installations that the PATH may lead to. Of cargo's and gem's directories, not the credentials.
const IN_HOME: &str = ".local/share/pipx/venvs .local/pipx/venvs .gem/ruby .local/share/gem/ruby .rubies .rvm";
const IN_CARGO_HOME: &str = "bin registry git config.toml config";

impl Sandbox {
    pub(super) fn add_toolchains(&self, draft: &mut Draft, reach: &Reach) {
        let Draft { command, policy, .. } = draft;
        let homes = self.environment.homes();
        let mut paths: Vec<PathBuf> = IN_HOME.split(' ').map(|part| homes.user().join(part)).collect();

        let mut point_to = |variable: &str, directory: PathBuf| {
            if directory.is_dir() {
                command.set_variable(variable, &directory);
            }
            directory
        };
        for (variable, usual) in TOOLCHAIN_HOMES {
            paths.push(point_to(variable, homes.named_or(variable, usual)));
        }
        paths.push(point_to("GOMODCACHE", homes.go_modules()));
        paths.push(point_to("PYTHONUSERBASE", homes.named_or("PYTHONUSERBASE", ".local")).join("lib"));
        let cargo = point_to("CARGO_HOME", homes.cargo());
        paths.extend(IN_CARGO_HOME.split(' ').map(|part| cargo.join(part)));

        // Go writes its record of checksums there.
        if command.variable("GOPATH").is_some_and(|path| !policy.files.is_in_writable(path.as_ref())) {
            command.env.remove(OsStr::new("GOPATH"));
        }

        for value in PATH_VARIABLES.split_whitespace().filter_map(|name| command.variable(name)) {
            paths.extend(std::env::split_paths(value));
        }
        for directory in reach.beyond(path_directories(&command.env)) {
            paths.extend(self.installations.reached_from(directory));
        }

        paths.retain(|path| !self.system_paths().iter().any(|system| path.starts_with(system)));
        paths.sort();
        paths.dedup();
        policy.files.install(reach.beyond(paths));
    }
}
