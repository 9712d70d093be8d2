//! Confined commands: the workspace is writable, and the toolchains and their caches are readable.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;

use super::view::{INSTALLED_PARTS, real};
use super::{Backend, Job, Sandbox};
use crate::process::guards::{Command, path_directories};
use crate::process::runner::Program;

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
    pub async fn confine(&self, command: Command, cwd: PathBuf) -> Result<Program> {
        let (config, grant) = (&self.config, &self.config.grants.commands);
        let backend = self.choose(&config.docker_image).await?;
        let mut job = self.job(&backend, grant, &config.docker_image)?;
        // Under their real names only: a second mount of a root would have no masks.
        let (read, write) =
            (real(&config.extra_read_roots), real(config.fs_root.iter().chain(&config.extra_write_roots)));
        job.view.grant(&read, &write);
        if backend.is_container() {
            job.program = command.program_in_container().into();
            let of_this_machine = self.guards.inherited(config.env_passthrough.iter().map(String::as_str));
            let is_local = |name: &OsStr, value: &OsStr| {
                name == "PATH" || (of_this_machine.contains_key(name) && value.as_encoded_bytes().starts_with(b"/"))
            };
            job.env.extend(command.env.into_iter().filter(|(name, value)| !is_local(name, value)));
        } else {
            job.program = self.guards.locate(&command, &cwd)?;
            let temporary = job.env.remove_entry(OsStr::new("TMPDIR"));
            job.env.extend(command.env.into_iter().chain(temporary));
            self.add_toolchains(&mut job);
        }
        // It lasts, so that build caches do.
        self.keep_home(&mut job, "confined-home")?;
        self.protect_workspace(&mut job, &[read, write].concat(), !matches!(backend, Backend::Landlock)).await?;
        job.env.extend(self.guards.given(&grant.env));
        job.args = command.args.into_iter().map(Into::into).collect();
        (job.cwd, job.terminal, job.data_limit) = (cwd, command.terminal, command.data_limit);
        job.keeps_children = command.keeps_children;
        self.wrap(&backend, job)
    }

    /// Whether a confined command's program exists.
    pub async fn finds(&self, command: Command, cwd: PathBuf) -> Result<bool> {
        if !self.choose(&self.config.docker_image).await?.is_container() {
            return Ok(self.guards.locate(&command, &cwd).is_ok());
        }
        let args = ["-c", r#"test -x "$(command -v "$0")""#, &command.program].map(str::to_owned).to_vec();
        let probe = self.confine(Command { program: "/bin/sh".to_owned(), args, ..command }, cwd).await?;
        Ok(self.runner.run(probe).await?.exit.code == 0)
    }

    fn add_toolchains(&self, job: &mut Job) {
        let variable = |job: &Job, name: &str| job.env.get(OsStr::new(name)).map(PathBuf::from);
        let home = variable(job, "HOME").filter(|home| *home != job.scratch.home()).or_else(std::env::home_dir);
        let home = home.unwrap_or_default();
        let mut paths: Vec<PathBuf> = IN_HOME.split_whitespace().map(|part| home.join(part)).collect();
        // The job's home is not the user's, so each toolchain is told where it is.
        let place = |job: &mut Job, name: &str, default: &str| {
            let path = variable(job, name).unwrap_or_else(|| home.join(default));
            if path.is_dir() {
                job.env.insert(name.into(), path.clone().into());
            }
            path
        };
        paths.extend(TOOLCHAIN_HOMES.iter().map(|(name, default)| place(job, name, default)));
        let go = variable(job, "GOPATH").and_then(|list| std::env::split_paths(&list).next());
        paths.push(place(job, "GOMODCACHE", &go.unwrap_or("go".into()).join("pkg/mod").to_string_lossy()));
        paths.push(place(job, "PYTHONUSERBASE", ".local").join("lib"));
        let cargo = place(job, "CARGO_HOME", ".cargo");
        paths.extend(IN_CARGO_HOME.split(' ').map(|part| cargo.join(part)));
        for value in PATH_VARIABLES.split_whitespace().filter_map(|name| variable(job, name)) {
            paths.extend(std::env::split_paths(&value));
        }
        for directory in path_directories(&job.env) {
            let prefix = directory.parent().filter(|_| directory.ends_with("bin")).map(Path::to_owned);
            paths.extend(prefix.iter().flat_map(|prefix| INSTALLED_PARTS.map(|part| prefix.join(part))));
            paths.push(directory);
        }
        paths.sort();
        paths.dedup();
        // A link in the workspace could lead anywhere.
        job.view.install(paths.into_iter().filter(|path| self.guards.is_outside_workspace(path)));
    }
}
