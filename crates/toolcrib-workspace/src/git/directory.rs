//! One git directory as a [`Files`] shows it: a repository's own, a linked worktree's or a submodule's.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::bytes::{Bytes, lines, malformed, unless_malformed};
use super::config::Config;
use super::files::Files;
use super::id::{HashKind, ObjectId};
use super::index::Index;
use super::refs::{FileStore, RefStore, Reftables, Target};

pub struct GitDir<'a> {
    pub files: &'a dyn Files,
    pub path: PathBuf,
    /// Where the objects, the settings and the shared refs are.
    pub common: PathBuf,
    pub hash: HashKind,
    pub uses_reftable: bool,
}

impl<'a> GitDir<'a> {
    pub fn open(path: &Path, files: &'a dyn Files) -> io::Result<Self> {
        // What `commondir` says is not followed, since it could lead anywhere.
        let common = match path.parent().filter(|parent| parent.ends_with("worktrees")).and_then(Path::parent) {
            Some(common) if files.read(&path.join("commondir"))?.is_some() => common,
            _ => path,
        };
        let config = Config::read(&common.join("config"), files)?;
        Ok(Self {
            files,
            path: path.to_owned(),
            common: common.to_owned(),
            hash: config.hash_kind(),
            uses_reftable: config.uses_reftable(),
        })
    }

    pub fn is_linked_worktree(&self) -> bool {
        self.path != self.common
    }

    pub fn read(&self, name: impl AsRef<Path>) -> io::Result<Option<Vec<u8>>> {
        self.files.read(&self.path.join(name))
    }

    pub fn index(&self) -> io::Result<Index> {
        Index::read(&self.path, self.hash, self.files)
    }

    /// The commits whose parents a shallow clone does not have.
    pub fn shallow(&self) -> io::Result<BTreeSet<ObjectId>> {
        let text = self.read("shallow")?.unwrap_or_default();
        lines(&text).map(|line| ObjectId::from_hex(line).ok_or_else(|| malformed("list of shallow commits"))).collect()
    }

    /// The refs that this directory itself holds. A linked worktree's has little more than its `HEAD`.
    pub fn refs(&self) -> io::Result<Box<dyn RefStore + 'a>> {
        Ok(if self.uses_reftable {
            Box::new(Reftables::read(&self.path.join("reftable"), self.hash, self.files)?)
        } else {
            Box::new(FileStore::read(&self.path, self.files)?)
        })
    }

    /// The git directories of all the repository's worktrees, the main one first.
    pub fn worktrees(&self) -> io::Result<Vec<PathBuf>> {
        let linked = self.common.join("worktrees");
        let names = self.files.list(&linked)?.into_iter();
        Ok(std::iter::once(self.common.clone()).chain(names.map(|(name, _)| linked.join(name))).collect())
    }
}

/// The branch that is checked out in the worktree with this git directory.
pub fn branch_of(git_dir: &Path, files: &dyn Files) -> io::Result<Option<Bytes>> {
    let directory = GitDir::open(git_dir, files)?;
    let head = if directory.uses_reftable {
        unless_malformed(directory.refs().and_then(|refs| refs.target(b"HEAD")))?.flatten()
    } else {
        // This spares reading the packed refs, which never hold it.
        directory.read("HEAD")?.map(Target::of_loose_file)
    };
    Ok(match head {
        Some(Target::Symbolic(branch)) => Some(branch),
        _ => None,
    })
}
