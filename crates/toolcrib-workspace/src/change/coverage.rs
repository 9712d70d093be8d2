//! The places whose files undo saves and restores.
//!
//! Those are the writable roots, the paths that the operator lets commands write, and the git directory of a root whose
//! repository lies outside it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use toolcrib_core::report::ChangeCause;
use toolcrib_core::{Config, Error};

use crate::git::{self, Layout};
use crate::jail::{Jail, Root};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum AreaKind {
    Root,
    /// One of `grants.commands.write_paths`.
    Granted,
    GitDirectory,
}

/// One covered tree, or one covered file.
#[derive(Clone)]
pub struct Area {
    pub top: PathBuf,
    pub kind: AreaKind,
    /// The directory that it is reached through. For anything but a root that is its parent, so that the area itself can
    /// be a file, or be deleted and come back.
    pub base: Arc<Root>,
}

impl Area {
    pub fn open(top: &Path, kind: AreaKind) -> Option<Self> {
        let base = if kind == AreaKind::Root { top } else { top.parent().unwrap_or(top) };
        let base = Root::open(base, "", true).ok().filter(|opened| opened.path == base)?;
        Some(Self { top: top.to_owned(), kind, base })
    }

    /// The path from the base to something in the area.
    pub fn relative<'a>(&self, absolute: &'a Path) -> &'a Path {
        absolute.strip_prefix(&self.base.path).unwrap_or(absolute)
    }
}

pub struct Coverage {
    jail: Arc<Jail>,
    roots: Vec<Area>,
    granted: Vec<PathBuf>,
    /// Most changes stay in the roots, so the other areas are opened when they are first needed.
    others: OnceLock<Vec<Area>>,
}

impl Coverage {
    pub fn new(jail: &Arc<Jail>, config: &Config) -> Self {
        let as_area = |root: &Arc<Root>| Area { top: root.path.clone(), kind: AreaKind::Root, base: root.clone() };
        Self {
            jail: jail.clone(),
            roots: jail.roots.iter().filter(|root| root.writable).map(as_area).collect(),
            granted: config.grants.commands.write_paths.clone(),
            others: OnceLock::new(),
        }
    }

    /// Covers more paths, as if they were granted. Call it before any other method.
    pub fn add(&mut self, tops: Vec<PathBuf>) {
        self.granted.extend(tops);
    }

    /// Every area that does not lie in another, the main root first.
    pub fn areas(&self) -> Vec<&Area> {
        let all: Vec<&Area> = self.roots.iter().chain(self.others()).collect();
        let is_inside_another = |at: usize, area: &Area| {
            let holds_it = |(other_at, other): (usize, &&Area)| {
                area.top.starts_with(&other.top) && (other.top != area.top || other_at < at)
            };
            at > 0 && all.iter().enumerate().any(holds_it)
        };
        all.iter().enumerate().filter(|(at, area)| !is_inside_another(*at, area)).map(|(_, area)| *area).collect()
    }

    fn others(&self) -> &[Area] {
        self.others.get_or_init(|| {
            let repositories = self.roots.iter().filter_map(|root| Layout::above(&root.top));
            let git_directories = repositories.map(|layout| (layout.common_dir, AreaKind::GitDirectory));
            let granted = self.granted.iter().filter_map(|path| Some((path.canonicalize().ok()?, AreaKind::Granted)));
            git_directories.chain(granted).filter_map(|(top, kind)| Area::open(&top, kind)).collect()
        })
    }

    /// The area through which a step may reach a path.
    pub fn area_of(&self, absolute: &Path) -> io::Result<Area> {
        let holds_it = |area: &&Area| absolute.starts_with(&area.top);
        if let Some(area) = self.roots.iter().find(holds_it).or_else(|| self.others().iter().find(holds_it)) {
            return Ok(area.clone());
        }

        // Only a recorded change leads here. What it did to a repository outside may be why that is no longer recognised.
        let repository = git::directory_of(absolute).and_then(|top| Area::open(top, AreaKind::GitDirectory));
        let is_read_only = self.jail.roots.iter().any(|root| absolute.starts_with(&root.path));
        let anywhere =
            || Area::open(Path::new("/"), AreaKind::Root).filter(|_| self.jail.allow_unsafe && !is_read_only);
        repository.or_else(anywhere).ok_or_else(|| {
            io::Error::other(Error::from(ChangeCause::OutsideWritableRoots { path: self.jail.display(absolute) }))
        })
    }

    /// The git directory that a path is or lies in. A bare repository's is known only if a root belongs to it.
    pub fn git_directory_of<'a>(&'a self, absolute: &'a Path) -> Option<&'a Path> {
        git::directory_of(absolute).or_else(|| {
            let holds_it = |area: &&Area| area.kind == AreaKind::GitDirectory && absolute.starts_with(&area.top);
            Some(&self.others().iter().find(holds_it)?.top)
        })
    }
}
