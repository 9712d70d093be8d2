//! Takes a path as a model gave it, and says where it leads. The work of following it is in `resolver.rs`.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::Kind;
use toolcrib_core::report::{FileCause, NotFoundHint};
use toolcrib_core::text::{nearest, shorten};
use toolcrib_core::{Error, Result};
use toolcrib_sys::fs::{self as sys, Stat};

use super::{Jail, Root, resolver, spelling};
use crate::failure::failure;

const MAX_PATH_BYTES: usize = 4096;

/// How to resolve a path.
#[derive(Clone, Copy, Default)]
pub struct Lookup {
    /// A link at the end is the result, and is not followed.
    pub link_itself: bool,
    /// A name that does not exist may stand for the one name that looks the same.
    pub look_alike: bool,
    /// The call asked to leave the roots. It may if the operator allows that too.
    pub outside_jail: bool,
}

/// A resolved path, which need not exist.
pub struct Located {
    pub root: Arc<Root>,
    /// From the root, free of links.
    pub relative: PathBuf,
    /// As results show it.
    pub shown: String,
    /// `None` if it does not exist.
    pub stat: Option<Stat>,
    /// The absolute spellings that led here through links.
    pub aliases: Vec<PathBuf>,
    pub used_look_alike: bool,
    /// The deepest directory on the way that exists, unless that is the root.
    pub(super) parent: Option<OwnedFd>,
    /// The names below that directory: one for a path that exists, and none for the root itself.
    pub(super) below: Vec<OsString>,
}

impl Located {
    pub fn absolute(&self) -> PathBuf {
        if self.relative.as_os_str().is_empty() { self.root.path.clone() } else { self.root.path.join(&self.relative) }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.stat.as_ref().map(Stat::kind)
    }

    /// For a path that exists, the directory that holds it and its name there.
    pub fn entry(&self) -> (BorrowedFd<'_>, &OsStr) {
        let parent = self.parent.as_ref().unwrap_or(&self.root.directory);
        (parent.as_fd(), self.below.first().map_or(OsStr::new("."), OsString::as_os_str))
    }

    /// The real path and every name that it was reached by.
    pub fn names(&self) -> impl Iterator<Item = PathBuf> {
        self.aliases.iter().cloned().chain([self.absolute()])
    }

    /// `not_found`, with the nearest name that does exist.
    pub fn not_found(&self) -> Error {
        let (parent, missing) = self.entry();
        let missing = missing.to_string_lossy();
        let shown_parent = Path::new(&self.shown).ancestors().nth(self.below.len()).unwrap_or(Path::new(""));

        let names = resolver::names_in(parent);
        let hint = match nearest(&missing, names.iter().map(String::as_str)) {
            None => NotFoundHint::Nothing,
            Some(same) if same == missing => NotFoundHint::FileOnTheWay(shown_parent.join(same).display().to_string()),
            Some(similar) => {
                let mut path = shown_parent.join(similar);
                path.extend(self.below.iter().skip(1));
                NotFoundHint::Similar(path.display().to_string())
            }
        };
        FileCause::NotFound { path: self.shown.clone(), hint }.into()
    }
}

/// A directory in the jail, held open.
pub struct OpenDirectory {
    pub handle: OwnedFd,
    /// Free of links.
    pub absolute: PathBuf,
}

impl Jail {
    /// Resolves a path that a model gave. It may be relative to the main root, absolute, or a `file:` URI, or start with `~/`.
    pub fn locate(&self, given: &str, lookup: Lookup) -> Result<Located> {
        if given.contains('\0') {
            return Err(FileCause::NulInPath { path: shorten(given, 60).into() }.into());
        }
        if given.len() > MAX_PATH_BYTES {
            return Err(FileCause::PathTooLong { path: shorten(given, 60).into(), max_bytes: MAX_PATH_BYTES }.into());
        }
        if let Some(path) = spelling::expand(given) {
            return self.locate_path(&path, lookup);
        }

        // Taken literally, `C:\x` or `$HOME/x` would make an odd directory. One that exists already is no mistake.
        let located = self.locate_path(Path::new(given), lookup)?;
        let is_new_from_the_top = located.stat.is_none() && located.parent.is_none();
        if is_new_from_the_top && let Some(looks_like) = spelling::mistaken_for(given, &located.root.path) {
            return Err(FileCause::NotAPath { path: shorten(given, 200).into(), looks_like }.into());
        }
        Ok(located)
    }

    /// As [`Jail::locate`], for a path that is to be taken literally.
    pub fn locate_path(&self, given: &Path, lookup: Lookup) -> Result<Located> {
        resolver::resolve(self, given, lookup)
    }

    /// Opens a directory that a model named, such as a command's `cwd`.
    pub fn open_directory(&self, given: &str) -> Result<OpenDirectory> {
        let located = self.locate(given, Lookup::default())?;
        match located.kind() {
            None => Err(located.not_found()),
            Some(Kind::Directory) => {
                let (parent, name) = located.entry();
                let handle = sys::open_directory(parent, Path::new(name)).map_err(|e| failure(&located.shown, e))?;
                Ok(OpenDirectory { handle, absolute: located.absolute() })
            }
            Some(_) => Err(FileCause::NotADirectory { path: located.shown }.into()),
        }
    }

    /// The absolute path that a model named, which need not exist. Links are resolved, except one at its end.
    pub fn absolute_path(&self, given: &str) -> Result<PathBuf> {
        Ok(self.locate(given, Lookup { link_itself: true, ..Lookup::default() })?.absolute())
    }

    /// A model's path as one relative to the main root, if it is so plain that nothing but a link could give it another meaning.
    pub(crate) fn plainly_in_main_root<'a>(&self, given: &'a str) -> Option<&'a str> {
        let root = self.roots.first()?.path.to_str()?;
        let relative = given.strip_prefix(root).and_then(|rest| rest.strip_prefix('/')).unwrap_or(given);
        let is_plain = relative.is_ascii()
            && !relative.contains('\0')
            && relative.split('/').all(|name| !matches!(name, "" | "." | ".."))
            && spelling::expand(given).is_none();
        is_plain.then_some(relative)
    }
}
