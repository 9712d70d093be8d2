//! Which of the project's files a pod is given: all but secrets and what a tool can rebuild, unless the operator says so.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::{ErrorCode, Result};

use crate::Site;
use crate::classifier::Class;
use crate::classifier::logins::Secrets;
use crate::fork::comparison::is_environment_file;
use crate::fork::tree::{Entry, Tree};
use crate::store::AnyPath;

/// It is settled when the fork is made, and is part of the stored format. Paths are relative to the root.
#[derive(Clone, Serialize, Deserialize)]
pub struct Selection {
    /// What the operator has asked to be sent, whatever it is.
    sent: Vec<AnyPath>,
    /// The secret files that were not sent.
    pub withheld: Vec<AnyPath>,
}

impl Selection {
    pub fn new(site: &Site) -> Result<Self> {
        let root = site.jail.root_path()?;
        let inside = |path: &PathBuf| {
            let path = root.join(path);
            let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
            real.strip_prefix(root).ok().filter(|_| real.symlink_metadata().is_ok()).map(AnyPath::from)
        };

        let mut sent: Vec<AnyPath> = site.config.allow_secrets.iter().filter_map(inside).collect();
        for path in &site.config.pod.send {
            sent.push(inside(path).ok_or_else(|| {
                ErrorCode::BadArguments.with(format!(
                    "setting `pod.send` names {}, which is not in the project. Give paths from the root, such as .env",
                    path.display()
                ))
            })?);
        }
        Ok(Self { sent, withheld: Vec::new() })
    }

    fn is_sent(&self, path: &Path) -> bool {
        self.sent.iter().any(|sent| path.starts_with(&sent.0) || sent.0.starts_with(path))
    }

    /// Takes out of the parent's tree what a pod is not given. It notes the secret files, and returns the rebuildable
    /// directories.
    pub fn narrow(&mut self, site: &Site, root: &Path, tree: &mut Tree) -> Vec<OsString> {
        let classifier = site.jail.classifier();
        let mut lookup = classifier.lookup();
        let mut withheld: HashSet<PathBuf> = self.withheld.iter().map(|path| path.0.clone()).collect();
        let mut rebuildable = Vec::new();
        // A `.git` file points to a repository that the pod does not have.
        let mut dropped: HashSet<&OsStr> = HashSet::new();
        dropped.extend(tree.get(".git").filter(|entry| !entry.is_directory()).map(|_| OsStr::new(".git")));

        for (key, entry) in tree.0.iter().filter(|(path, _)| !self.is_sent(path.as_ref())) {
            let path = Path::new(key);
            let above = path.parent().unwrap_or(path);
            let absolute = root.join(path);
            let is_directory = entry.is_directory();

            if dropped.contains(above.as_os_str()) {
                // It goes with its directory.
            } else if withheld.contains(path) || classifier.is_secret(&absolute, is_directory) {
                let held = tree.beneath(key).chain([(key, entry)]).filter(|(_, entry)| !entry.is_directory());
                withheld.extend(held.map(|(path, _)| path.into()));
            } else if lookup.rebuildable_top(&absolute, is_directory).is_some() {
                if is_directory && lookup.holds_tracked(&absolute) {
                    continue;
                }
                rebuildable.extend(is_directory.then(|| key.clone()));
            } else if !is_environment_file(path, || tree.get(above.join("pyvenv.cfg")).is_some())
                || (lookup.holds_tracked(&root.join(above)) && lookup.class_of(&absolute, false) == Class::Work)
            {
                continue;
            }
            dropped.insert(key);
        }

        // An environment that held nothing else would arrive empty, and could then pass for one that is installed.
        let environments = dropped.iter().copied().map(Path::new).filter(|path| path.ends_with("pyvenv.cfg"));
        for directory in environments.filter_map(Path::parent).map(Path::as_os_str).collect::<Vec<_>>() {
            if tree.beneath(directory).all(|(path, _)| dropped.contains(&**path)) && dropped.insert(directory) {
                rebuildable.retain(|inner| !Path::new(inner).starts_with(directory));
                rebuildable.push(directory.to_owned());
            }
        }
        rebuildable.sort();

        let dropped: Vec<OsString> = dropped.into_iter().map(OsStr::to_owned).collect();
        for path in dropped {
            tree.0.remove(&path);
        }
        self.withheld = withheld.into_iter().map(AnyPath).collect();
        self.withheld.sort_by(|one, other| one.0.cmp(&other.0));
        rebuildable
    }

    /// The keys and logins in a file of the parent's that a pod must not be given.
    pub fn secrets_in(&self, root: &Path, path: &Path, content: &[u8]) -> Option<Secrets> {
        Secrets::in_bytes(&root.join(path), content).filter(|_| !self.is_sent(path))
    }

    /// Whether a pod lacks all or a part of the parent's file at `path`, because of a secret.
    pub fn withholds(&self, root: &Path, path: &OsStr, entry: &Entry) -> io::Result<bool> {
        if entry.size().is_none() || self.is_sent(path.as_ref()) {
            return Ok(false);
        }
        let (file, stat) = entry.open(path)?;
        let is_listed = self.withheld.iter().any(|withheld| withheld.0 == path);
        Ok(is_listed || Secrets::in_file(&root.join(path), &file, stat.size()).is_some())
    }
}
