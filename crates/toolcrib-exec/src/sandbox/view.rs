//! What sandboxed code sees of the host's files.

use std::path::{Path, PathBuf};

use toolcrib_core::Config;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /home/linuxbrew/.linuxbrew /opt/homebrew /opt/local \
                      /System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks \
                      /Applications/Xcode.app /private/var/select /private/var/db/timezone /private/var/db/dyld";

/// Not all of /etc: it holds password hashes, keys and registry tokens, which root may read.
const ETC: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone passwd group nsswitch.conf hosts \
                   resolv.conf gai.conf services protocols mime.types os-release fonts terminfo gitconfig perl rubocop \
                   ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/tls/certs pki/tls/cert.pem \
                   pki/tls/openssl.cnf pki/ca-trust crypto-policies maven gradle groovy php R erlang mono";

/// The parts of an installation that shares its directory with other things.
pub const INSTALLED_PARTS: [&str; 6] = ["bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"];

/// Where paths nest, the deeper one decides.
#[derive(Clone, Default)]
pub struct View {
    /// The system and the toolchains, to read. A container has its own.
    pub installed: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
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

/// One step in building a view from mounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mount {
    Hide,
    Read,
    Write,
}

impl View {
    pub fn new(config: &Config, installed: Vec<PathBuf>) -> Self {
        let home = std::env::home_dir().filter(|home| home.parent().is_some());
        let roots = config.fs_root.iter().chain(&config.extra_read_roots).chain(&config.extra_write_roots);
        let own = config.state_dir.iter().chain(&config.audit_log).chain(&config.config_files);
        Self { installed, private: real(roots.chain(&home)), own: real(own), ..Self::default() }
    }

    /// Adds those of the paths that exist.
    pub fn grant(&mut self, read: &[PathBuf], write: &[PathBuf]) {
        self.read.extend(spellings(read));
        self.write.extend(spellings(write));
    }

    /// Adds programs and their libraries. Of a directory that is or holds a private one, only the usual parts.
    pub fn install(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let is_shared = |path: &Path| {
            let holds_private = |real: PathBuf| self.private.iter().any(|private| private.starts_with(&real));
            path.ends_with(".local") || path.parent().is_none() || path.canonicalize().is_ok_and(holds_private)
        };
        let parts = paths.into_iter().flat_map(|path| match is_shared(&path) {
            true => INSTALLED_PARTS.map(|part| path.join(part)).to_vec(),
            false => vec![path],
        });
        let found = spellings(&parts.filter(|path| path.is_absolute()).collect::<Vec<_>>());
        self.installed.extend(found);
    }

    /// What must be taken out again of the paths that are shown.
    fn hidden(&self, with_installed: bool) -> Vec<PathBuf> {
        let inside =
            |path: &Path, shown: &[PathBuf]| shown.iter().any(|outer| path != outer && path.starts_with(outer));
        let granted = |path: &Path| self.read.iter().chain(&self.write).any(|outer| path.starts_with(outer));
        let installed = |path: &Path| with_installed && inside(path, &self.installed);
        let private = self.private.iter().filter(|path| installed(path) && !granted(path));
        let own =
            self.own.iter().filter(|path| installed(path) || inside(path, &self.read) || inside(path, &self.write));
        private.chain(own).cloned().collect()
    }

    /// The mounts that make the view, outer ones first, with none that would change nothing.
    pub fn mounts(&self, with_installed: bool) -> Vec<(PathBuf, Mount)> {
        let installed = self.installed.iter().filter(|_| with_installed);
        let is_writable = |path: &&PathBuf| self.write.iter().any(|outer| path.starts_with(outer));
        let readable = installed.chain(&self.read).filter(|path| !is_writable(path)).chain(&self.frozen);
        let hidden = self.hidden(with_installed).into_iter().chain(self.masked.iter().cloned());
        let mut all: Vec<(PathBuf, Mount)> = hidden.map(|path| (path, Mount::Hide)).collect();
        all.extend(readable.map(|path| (path.clone(), Mount::Read)));
        all.extend(self.write.iter().chain(&self.pinned).map(|path| (path.clone(), Mount::Write)));
        all.sort();
        // `around` holds the places in `needed` of the mounts that the next path may lie in.
        let (mut needed, mut around) = (Vec::<(PathBuf, Mount)>::new(), Vec::<usize>::new());
        for (path, mount) in all {
            while around.pop_if(|outer| !path.starts_with(&needed[*outer].0)).is_some() {}
            if around.last().map_or(Mount::Hide, |outer| needed[*outer].1) != mount || self.pinned.contains(&path) {
                around.push(needed.len());
                needed.push((path, mount));
            }
        }
        needed
    }

    /// The readable paths for a sandbox that can only add: a tree with something hidden in it is given piece by piece.
    pub fn readable_pieces(&self) -> Vec<PathBuf> {
        let hidden = self.hidden(true);
        let mut pending: Vec<PathBuf> = self.installed.iter().chain(&self.read).cloned().collect();
        pending.sort();
        pending.dedup();
        let mut pieces = Vec::new();
        // Every link is listed with its target, or else leads to what should not be shown.
        while let Some(path) = pending.pop() {
            match hidden.iter().any(|inner| *inner != path && inner.starts_with(&path)) {
                _ if path.is_symlink() => {}
                false => pieces.push(path),
                true => {
                    let entries = std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
                    pending.extend(entries.filter(|entry| !hidden.contains(entry)));
                }
            }
        }
        pieces
    }
}

/// The entries of `/tmp` that mounts lie beneath. Each is made a mount point, which no command can move, so that one
/// that shares this `/tmp` cannot put a link in the way of another's mounts.
pub fn covers_in_tmp(mounts: &[(PathBuf, Mount)]) -> Vec<PathBuf> {
    let tops = mounts.iter().filter_map(|(path, _)| path.ancestors().find(|top| top.parent() == Some("/tmp".as_ref())));
    let mut covers: Vec<&Path> = tops.collect();
    covers.dedup();
    covers.retain(|cover| !mounts.iter().any(|(path, _)| cover.starts_with(path)));
    covers.into_iter().map(Path::to_owned).collect()
}

/// The system's directories and settings that exist here.
pub fn system() -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let versioned = std::fs::read_dir(etc).into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name();
        ["python", "java", "ld-musl"].iter().any(|start| name.to_string_lossy().starts_with(start))
    });
    let named = SYSTEM.split_whitespace().map(PathBuf::from).chain(ETC.split_whitespace().map(|name| etc.join(name)));
    let mut all = spellings(&named.chain(versioned.map(|entry| entry.path())).collect::<Vec<_>>());
    all.sort();
    all.dedup_by(|inner, outer| inner.starts_with(outer));
    all
}

pub fn real<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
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
        let mut view = View::new(&config, vec![usr.clone()]);
        view.install([usr.join("lib"), usr.join("src/app/.venv")]);

        let mounts = [("", Mount::Read), ("src/app", Mount::Hide), ("src/app/.venv", Mount::Read)];
        assert_eq!(view.mounts(true), mounts.map(|(part, mount)| (usr.join(part), mount)));
        let mut pieces = view.readable_pieces();
        pieces.sort();
        pieces.dedup();
        assert_eq!(pieces, ["lib", "src/app/.venv", "src/other"].map(|part| usr.join(part)));

        view.grant(&[usr.join("src/app")], &[]);
        assert_eq!(view.mounts(true), [(usr, Mount::Read)]);
    }
}
