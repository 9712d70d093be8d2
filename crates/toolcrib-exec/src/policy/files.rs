//! What sandboxed code sees of the host's files. Every path is the same inside the sandbox as outside.
//!
//! [`Files`] is lists of paths, by the reason that each is there. A back end takes it in one of three forms:
//!
//! - [`Files::mounts`], if it can take a path away again beneath one that it has given. With a writable `/w` that holds a
//!   secret, that is `/usr` read, `/w` write, `/w/.env` hidden.
//! - [`Files::readable_pieces`], if it can only give. A tree with something hidden in it is then given entry by entry.
//! - [`Files::areas`], for a guard, which must also know whose files each path holds.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::Config;

use super::{Area, Role};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /home/linuxbrew/.linuxbrew /opt/homebrew /opt/local \
                      /System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks \
                      /Applications/Xcode.app /private/var/select /private/var/db/timezone /private/var/db/dyld";

/// Not all of /etc: it holds password hashes, keys and registry tokens, which root may read.
const ETC: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone passwd group nsswitch.conf hosts \
                   resolv.conf gai.conf services protocols mime.types os-release fonts terminfo gitconfig perl rubocop \
                   ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/tls/certs pki/tls/cert.pem \
                   pki/tls/openssl.cnf pki/ca-trust crypto-policies maven gradle groovy php R erlang mono";

/// How the names in /etc start that end in a version, such as `python3.12`.
const ETC_PREFIXES: [&str; 3] = ["python", "java", "ld-musl"];

/// The parts of an installation that shares its directory with other things.
pub const INSTALLED_PARTS: [&str; 6] = ["bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"];

/// The files of a policy. What is not listed cannot be seen, and where paths nest, the deeper one decides.
#[derive(Clone, Default)]
pub struct Files {
    /// The system and the toolchains, to read. It is empty for a container, which has its own.
    pub installed: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Those of `read` and `write` that hold the user's work.
    pub projects: Vec<PathBuf>,
    /// Not shown merely for lying inside something installed, as a workspace in /usr/src does.
    private: Vec<PathBuf>,
    /// toolcrib's own files, which are not shown for lying inside anything.
    pub own: Vec<PathBuf>,
    /// Beneath a writable path: what may only be read.
    pub frozen: Vec<PathBuf>,
    /// Beneath a writable path: directories that cannot be moved, so that what is frozen in them stays in force.
    pub pinned: Vec<PathBuf>,
    /// Beneath a writable path: what looks empty.
    pub masked: Vec<PathBuf>,
}

/// The access to a path and to all beneath it, until a later mount says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    pub path: PathBuf,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

impl Files {
    pub fn new(config: &Config, installed: Vec<PathBuf>) -> Self {
        let home = std::env::home_dir().filter(|home| home.parent().is_some());
        let roots = config.fs_root.iter().chain(&config.extra_read_roots).chain(&config.extra_write_roots);
        let own = config.state_dir.iter().chain(&config.audit_log).chain(&config.config_files);
        Self { installed, private: real_paths(roots.chain(&home)), own: real_paths(own), ..Self::default() }
    }

    /// Adds those of the paths that exist.
    pub fn grant(&mut self, read: &[PathBuf], write: &[PathBuf]) {
        self.read.extend(spellings(read));
        self.write.extend(spellings(write));
    }

    /// Adds programs and their libraries. Of a directory that is or holds a private one, it adds only the usual parts.
    pub fn install(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut parts = Vec::new();
        for path in paths.into_iter().filter(|path| path.is_absolute()) {
            let holds_private = |real: PathBuf| self.private.iter().any(|private| private.starts_with(&real));
            if path.ends_with(".local") || path.parent().is_none() || path.canonicalize().is_ok_and(holds_private) {
                parts.extend(INSTALLED_PARTS.map(|part| path.join(part)));
            } else {
                parts.push(path);
            }
        }
        self.installed.extend(spellings(&parts));
    }

    /// Whether `path` is, or lies in, one of the writable paths.
    pub fn is_in_writable(&self, path: &Path) -> bool {
        self.write.iter().any(|outer| path.starts_with(outer))
    }

    /// The mounts that give exactly these files, outer ones first, with none that would change nothing.
    pub fn mounts(&self) -> Vec<Mount> {
        let readable = self.installed.iter().chain(&self.read).filter(|path| !self.is_in_writable(path));
        let with = |access| move |path: &PathBuf| Mount { path: path.clone(), access };

        let mut all: Vec<Mount> = self.hidden().iter().chain(&self.masked).map(with(Access::Hidden)).collect();
        all.extend(readable.chain(&self.frozen).map(with(Access::Read)));
        all.extend(self.write.iter().chain(&self.pinned).map(with(Access::Write)));
        all.sort();

        // `enclosing` is a stack of the places in `needed` of the mounts that the next path may lie in.
        let pinned: HashSet<&PathBuf> = self.pinned.iter().collect();
        let mut needed: Vec<Mount> = Vec::new();
        let mut enclosing: Vec<usize> = Vec::new();
        for mount in all {
            while enclosing.pop_if(|outer| !mount.path.starts_with(&needed[*outer].path)).is_some() {}
            let inherited = enclosing.last().map_or(Access::Hidden, |outer| needed[*outer].access);
            if inherited != mount.access || pinned.contains(&mount.path) {
                enclosing.push(needed.len());
                needed.push(mount);
            }
        }
        needed
    }

    /// `granted` are the paths that the operator has named, free of links.
    pub fn areas(&self, granted: &[PathBuf]) -> Vec<Area> {
        let is_in = |path: &Path, outer: &[PathBuf]| outer.iter().any(|outer| path.starts_with(outer));
        let role = |path: &PathBuf| {
            let is_in_project = is_in(path, &self.projects) && !is_in(path, &self.own);
            match path.canonicalize() {
                _ if is_in_project => Role::Project,
                Ok(real) if granted.contains(&real) => Role::Granted,
                _ => Role::Private,
            }
        };
        let area = |path: &PathBuf, access, role| Area { top: path.into(), access, role };
        let is_own_area = |path: &&PathBuf| !self.is_in_writable(path);

        let installed = self.installed.iter().filter(is_own_area).filter(|path| !is_in(path, &self.projects));
        let mut areas: Vec<Area> = installed.map(|path| area(path, Access::Read, Role::Installed)).collect();
        areas.extend(self.read.iter().filter(is_own_area).map(|path| area(path, Access::Read, role(path))));
        // A grant inside a writable root adds nothing, and must not make a new top for the rules there.
        let writable_projects: Vec<PathBuf> =
            self.projects.iter().filter(|it| self.write.contains(it)).cloned().collect();
        let adds_nothing = |path: &&PathBuf| {
            granted.contains(path) && !self.projects.contains(path) && is_in(path, &writable_projects)
        };
        areas.extend(
            self.write.iter().filter(|path| !adds_nothing(path)).map(|path| area(path, Access::Write, role(path))),
        );
        areas.extend(self.hidden().iter().map(|path| area(path, Access::Hidden, Role::Private)));
        areas
    }

    /// The readable paths, split so that none holds anything hidden.
    pub fn readable_pieces(&self) -> Vec<PathBuf> {
        let hidden = self.hidden();
        let mut pending: Vec<PathBuf> = self.installed.iter().chain(&self.read).cloned().collect();
        pending.sort();
        pending.dedup();

        let mut pieces = Vec::new();
        while let Some(path) = pending.pop() {
            // Every link is listed with its target, or else leads to what should not be shown.
            if path.is_symlink() {
                continue;
            }
            if hidden.iter().any(|inner| *inner != path && inner.starts_with(&path)) {
                let entries = std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
                pending.extend(entries.filter(|entry| !hidden.contains(entry)));
            } else {
                pieces.push(path);
            }
        }
        pieces
    }

    /// What must be taken out again of the paths that are shown.
    fn hidden(&self) -> Vec<PathBuf> {
        let is_inside =
            |path: &Path, shown: &[PathBuf]| shown.iter().any(|outer| path != outer && path.starts_with(outer));
        let is_granted = |path: &Path| self.read.iter().chain(&self.write).any(|outer| path.starts_with(outer));
        let is_shown = |path: &Path| [&self.installed, &self.read, &self.write].iter().any(|all| is_inside(path, all));

        let private = self.private.iter().filter(|path| is_inside(path, &self.installed) && !is_granted(path));
        let own = self.own.iter().filter(|path| is_shown(path));
        private.chain(own).cloned().collect()
    }
}

/// The system's directories and settings that exist here.
pub fn system_paths() -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let mut paths: Vec<PathBuf> = SYSTEM.split_whitespace().map(PathBuf::from).collect();
    paths.extend(ETC.split_whitespace().map(|name| etc.join(name)));
    for entry in std::fs::read_dir(etc).into_iter().flatten().flatten() {
        if ETC_PREFIXES.iter().any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix)) {
            paths.push(entry.path());
        }
    }

    let mut existing = spellings(&paths);
    existing.sort();
    existing.dedup_by(|inner, outer| inner.starts_with(outer));
    existing
}

/// Those of `paths` that exist, with their links resolved.
pub fn real_paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
}

/// Each path that exists, as given and with its links resolved.
fn spellings(paths: &[PathBuf]) -> Vec<PathBuf> {
    let both = paths.iter().filter_map(|path| Some([path.canonicalize().ok()?, path.clone()])).flatten();
    let mut all: Vec<PathBuf> = both.filter(|path| !path.iter().any(|part| part == "..")).collect();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_inside_a_system_directory_stays_out_of_sight() {
        let directory = tempfile::tempdir().unwrap();
        let usr = directory.path().canonicalize().unwrap();
        for part in ["lib", "src/app/.venv", "src/other"] {
            std::fs::create_dir_all(usr.join(part)).unwrap();
        }
        let mut config = Config::default();
        config.fs_root = Some(usr.join("src/app"));
        let mut files = Files::new(&config, vec![usr.clone()]);
        files.install([usr.join("lib"), usr.join("src/app/.venv")]);

        let mounts = [("", Access::Read), ("src/app", Access::Hidden), ("src/app/.venv", Access::Read)];
        assert_eq!(files.mounts(), mounts.map(|(part, access)| Mount { path: usr.join(part), access }));
        let mut pieces = files.readable_pieces();
        pieces.sort();
        pieces.dedup();
        assert_eq!(pieces, ["lib", "src/app/.venv", "src/other"].map(|part| usr.join(part)));

        files.grant(&[usr.join("src/app")], &[]);
        assert_eq!(files.mounts(), [Mount { path: usr, access: Access::Read }]);
    }
}
