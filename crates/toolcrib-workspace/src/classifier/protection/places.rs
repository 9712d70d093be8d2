//! Finds the protected paths that no name gives away.
//!
//! Git's settings can put the hooks anywhere and include any file, and a hook or a client's settings may be a link to an
//! ordinary file. A command cannot change those settings or links, so reading them once for each command is enough.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::report::Protection;

use super::{CLIENT_SETTINGS, Protections};
use crate::classifier::names::{folded, relative_to};
use crate::git::{Config, Disk, Layout, key_fits};

/// Git follows no more includes in a chain, and Linux no more links in a path.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_LINKS: usize = 40;

/// A protected file, or a directory with all that is in it.
pub(super) struct Place {
    pub path: PathBuf,
    pub folded: PathBuf,
    pub protection: Protection,
    /// The top of the repository whose settings named it. If that moves, it is found again at its new place.
    pub repository: Option<PathBuf>,
}

impl Place {
    pub fn holds(&self, folded: &Path) -> bool {
        relative_to(&self.folded, folded).is_some()
    }
}

impl Protections {
    pub(super) fn add_root(&mut self, root: &Path) {
        for name in CLIENT_SETTINGS {
            self.add_place_from(root, name.as_ref(), &Protection::ClientSettings);
        }
        self.searched.insert(root.to_owned());
        // A command can break a repository for a while, or make another inside it. Neither must lift a protection.
        for layout in root.ancestors().filter_map(Layout::claimed_by) {
            self.add_repository(&layout);
        }

        // The user's own settings would hold for a repository that a command starts here.
        if Layout::claimed_by(root).is_none() {
            for file in self.classifier.clone().settings.git_config_files() {
                self.add_named_in(file, root, 0);
            }
        }
    }

    /// Reads each repository between `top` and `absolute` that has not been read.
    pub(super) fn search_above(&mut self, top: &Path, absolute: &Path) {
        for directory in absolute.ancestors().skip(1).take_while(|directory| directory.starts_with(top)) {
            if self.searched.contains(directory) {
                return;
            }
            self.searched.insert(directory.to_owned());
            // A linked worktree has the settings of its main one. Its hooks are copies, and are matched by name.
            if let Some(layout) = Layout::claimed_by(directory).filter(|layout| !layout.is_linked_worktree()) {
                self.add_repository(&layout);
            }
        }
    }

    fn add_repository(&mut self, Layout { top, git_dir, common_dir }: &Layout) {
        let first_new = self.places.len();
        let hooks = common_dir.join("hooks");
        if hooks.is_symlink() {
            self.add_place(&hooks, &Protection::GitHook);
        } else {
            self.add_links_in(&hooks, &Protection::GitHook);
        }

        let classifier = self.classifier.clone();
        let own = [common_dir.join("config"), git_dir.join("config.worktree")];
        for file in classifier.settings.git_config_files().chain(own.iter().map(PathBuf::as_path)) {
            if !own.iter().any(|own| own == file) || file.is_symlink() {
                self.add_place(file, &Protection::GitSettings { key: None });
            }
            self.add_named_in(file, top, 0);
        }

        for place in &mut self.places[first_new..] {
            place.repository = Some(top.clone());
        }
    }

    /// Adds what a file of settings names. Every include counts, whatever its condition, since that can change.
    fn add_named_in(&mut self, file: &Path, top: &Path, depth: usize) {
        let Ok(config) = file.canonicalize().and_then(|real| Config::read(&real, &Disk)) else { return };
        for setting in config.settings {
            let value = Path::new(OsStr::from_bytes(setting.value.as_deref().unwrap_or_default()));
            let in_home = value.strip_prefix("~").ok().zip(self.classifier.settings.home());
            let named = in_home.map_or_else(|| value.to_owned(), |(rest, home)| home.join(rest));

            if key_fits(&setting.key, "include.path includeif.*.path") && depth < MAX_INCLUDE_DEPTH {
                let included = file.parent().unwrap_or(file).join(named);
                self.add_place(&included, &Protection::GitSettings { key: None });
                self.add_named_in(&included, top, depth + 1);
            } else if setting.key == "core.hookspath" && !named.as_os_str().is_empty() {
                self.add_hook_directory(top, &named);
            }
        }
    }

    fn add_hook_directory(&mut self, top: &Path, named: &Path) {
        // Husky's hooks only call the scripts in the directory above them.
        let named = if named.ends_with(".husky/_") { named.parent().unwrap_or(named) } else { named };
        let directory: PathBuf = named.components().filter(|name| *name != Component::CurDir).collect();

        if top.join(&directory) == top {
            for hook in HOOK_NAMES.split_whitespace() {
                self.add_place(&top.join(hook), &Protection::GitHook);
            }
            return;
        }
        self.add_place(&top.join(&directory), &Protection::GitHook);
        let name = folded(&directory);
        if directory.is_relative() && !self.hook_directories.contains(&name) {
            self.hook_directories.push(name);
        }
    }

    pub(super) fn add_place(&mut self, absolute: &Path, protection: &Protection) {
        self.add_place_from("/".as_ref(), absolute, protection);
    }

    /// Adds where `path` leads from the real directory `start`, and where the links in it lead if it is a directory.
    fn add_place_from(&mut self, start: &Path, path: &Path, protection: &Protection) {
        let end = self.add_way(start, path, protection);
        self.add_links_in(&end, protection);
    }

    fn add_links_in(&mut self, directory: &Path, protection: &Protection) {
        for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
            if !entry.file_name().as_bytes().ends_with(b".sample") {
                self.add_way(directory, entry.file_name().as_ref(), protection);
            }
        }
    }

    /// Follows a path that need not exist. It adds each link on the way and the end, which it returns.
    fn add_way(&mut self, start: &Path, path: &Path, protection: &Protection) -> PathBuf {
        let mut current = start.to_owned();
        let mut pending: Vec<PathBuf> = path.iter().rev().map(PathBuf::from).collect();
        let mut links = 0;

        while let Some(name) = pending.pop() {
            if name == Path::new("..") {
                current.pop();
            } else if name != Path::new(".") {
                current.push(name);
            }
            let Ok(about) = current.symlink_metadata() else { continue };
            if about.is_file() && about.nlink() > 1 {
                self.linked_files.insert((about.dev(), about.ino()));
            }
            if about.is_symlink() && links < MAX_LINKS {
                links += 1;
                self.push_place(&current, protection);
                pending.extend(current.read_link().unwrap_or_default().iter().rev().map(PathBuf::from));
                current.pop();
            }
        }
        self.push_place(&current, protection);
        current
    }

    fn push_place(&mut self, path: &Path, protection: &Protection) {
        let folded = folded(path);
        // A link to the root itself must not freeze the whole project.
        let holds_a_root = self.classifier.holds_a_root(path);
        if !holds_a_root && !self.places.iter().any(|place| place.holds(&folded)) {
            self.places.push(Place { path: path.to_owned(), folded, protection: protection.clone(), repository: None });
        }
    }
}

/// The hooks that git runs in a working tree. They are needed only where the hooks lie among the project's own files.
const HOOK_NAMES: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push reference-transaction pre-auto-gc post-rewrite \
    sendemail-validate fsmonitor-watchman post-index-change";
