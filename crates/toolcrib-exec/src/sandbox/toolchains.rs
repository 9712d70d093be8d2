//! What a confined command must be able to read for the user's programs to start.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::reach::Reach;
use super::view::INSTALLED_PARTS;
use super::{Job, Sandbox};
use crate::guards::path_directories;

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

/// A directory that holds one of these is one installation and nothing else: of Python, conda, Go, Java or Maven.
const INSTALLATION_MARKS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "pkg/tool", "jmods", "bin/m2.conf"];
const MAX_HOPS: usize = 8;

/// For each directory on the PATH, when it last changed and what its programs need.
#[derive(Default)]
pub struct Links(Mutex<HashMap<PathBuf, Reached>>);

type Reached = (Option<SystemTime>, Vec<PathBuf>);

impl Links {
    fn reached_from(&self, directory: PathBuf) -> Vec<PathBuf> {
        let changed = directory.metadata().and_then(|about| about.modified()).ok();
        if let Some((_, paths)) = self.0.lock().get(&directory).filter(|(when, _)| *when == changed) {
            return paths.clone();
        }
        let entries = std::fs::read_dir(&directory).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let targets = links.flat_map(|link| hops(link.path())).filter(|target| target.is_file());
        let mut places: Vec<PathBuf> =
            targets.map(|target| home_of(&target).to_owned()).chain([directory.clone()]).collect();
        places.sort();
        places.dedup();
        let mut paths = Vec::new();
        for place in places {
            // A virtual environment, as pipx makes, has its Python elsewhere.
            paths.extend(python_of(place.parent().unwrap_or(&place)).into_iter().chain(installation(place)));
        }
        self.0.lock().insert(directory, (changed, paths.clone()));
        paths
    }
}

/// Where a link leads, step by step.
fn hops(link: PathBuf) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| {
        let target = link.parent()?.join(link.read_link().ok()?);
        match target.iter().any(|part| part == "..") {
            true => Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?)),
            false => Some(target),
        }
    };
    std::iter::successors(follow(&link), follow).take(MAX_HOPS)
}

/// A program's `bin` directory. Any other, such as Downloads, may hold anything, so there it is the file alone.
fn home_of(program: &Path) -> &Path {
    program.parent().filter(|directory| directory.ends_with("bin")).unwrap_or(program)
}

/// `place`, and if it is a `bin` directory what is installed beside it.
fn installation(place: PathBuf) -> Vec<PathBuf> {
    let Some(prefix) = place.parent().filter(|_| place.ends_with("bin")) else { return vec![place] };
    // Conda's settings may hold a token.
    let is_whole =
        INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).exists()) && !prefix.join(".condarc").exists();
    match is_whole {
        true => vec![prefix.to_owned()],
        false => INSTALLED_PARTS.iter().map(|part| prefix.join(part)).filter(|part| part.exists()).collect(),
    }
}

/// The Python that a virtual environment was made from. Tools can write the links on the way, so only their end counts.
pub fn python_of(environment: &Path) -> Vec<PathBuf> {
    let is_python = |real: &PathBuf| {
        let mut libraries = std::fs::read_dir(home_of(real).with_file_name("lib")).into_iter().flatten().flatten();
        real.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
            && libraries.any(|library| library.path().join("os.py").is_file())
    };
    let real = environment.join("pyvenv.cfg").is_file().then(|| environment.join("bin/python").canonicalize().ok());
    real.flatten().filter(is_python).map(|real| installation(home_of(&real).to_owned())).unwrap_or_default()
}

impl Sandbox {
    pub fn add_toolchains(&self, job: &mut Job, reach: &Reach) {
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
        // Go writes its record of checksums there.
        if variable(job, "GOPATH").is_some_and(|path| !job.view.write.iter().any(|writable| path.starts_with(writable)))
        {
            job.env.remove(OsStr::new("GOPATH"));
        }
        let cargo = place(job, "CARGO_HOME", ".cargo");
        paths.extend(IN_CARGO_HOME.split(' ').map(|part| cargo.join(part)));
        for value in PATH_VARIABLES.split_whitespace().filter_map(|name| variable(job, name)) {
            paths.extend(std::env::split_paths(&value));
        }
        let directories = reach.beyond(path_directories(&job.env)).into_iter();
        paths.extend(directories.flat_map(|directory| self.links.reached_from(directory)));
        paths.retain(|path| !self.system.get().into_iter().flatten().any(|system| path.starts_with(system)));
        paths.sort();
        paths.dedup();
        job.view.install(reach.beyond(paths));
    }
}
