//! Resolves a path one name at a time, each beneath the handle of the directory before it.
//!
//! The kernel is never asked to follow a link or `..`, so whatever changes meanwhile, no handle leads outside a root.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::failure::failure;
use toolcrib_core::files::Kind;
use toolcrib_core::text::{nearest, shorten};
use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;
use unicode_normalization::UnicodeNormalization;

use super::spelling;
use super::{Jail, Root};
use crate::classifier::names;

const MAX_LINK_HOPS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// How to resolve a path.
#[derive(Clone, Copy, Default)]
pub struct Lookup {
    /// A link at the end is the result, not followed.
    pub link_itself: bool,
    /// A name that does not exist may stand for its one look-alike.
    pub look_alike: bool,
    pub outside_jail: bool,
}

/// A resolved path.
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
    /// The deepest directory on the way that exists, if that is not the root, and the names below it.
    parent: Option<OwnedFd>,
    below: Vec<OsString>,
}

impl Located {
    pub fn absolute(&self) -> PathBuf {
        self.root.path.join(&self.relative).components().collect()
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
        let shown = Path::new(&self.shown);
        let directory = shown.ancestors().nth(self.below.len()).unwrap_or(Path::new(""));
        let names = names_in(parent);
        let missing = missing.to_string_lossy();
        let hint = match nearest(&missing, names.iter().map(String::as_str)) {
            Some(near) if near == missing => format!("{} is not a directory", directory.join(near).display()),
            Some(near) => {
                let rest: PathBuf =
                    std::iter::once(OsStr::new(near)).chain(self.below[1..].iter().map(|n| &**n)).collect();
                format!("Did you mean {}?", directory.join(rest).display())
            }
            None => "Find it with glob".to_owned(),
        };
        ErrorCode::NotFound.with(format!("{} does not exist. {hint}", self.shown))
    }
}

/// A directory in the jail, held open.
pub struct OpenDirectory {
    pub handle: OwnedFd,
    /// Free of links.
    pub absolute: PathBuf,
}

impl Jail {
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
            Some(_) => Err(ErrorCode::BadPath.with(format!("{} is not a directory", located.shown))),
        }
    }

    /// The absolute path that a model named, which need not exist. Links are resolved, except one at its end.
    pub fn absolute_path(&self, given: &str) -> Result<PathBuf> {
        Ok(self.locate(given, Lookup { link_itself: true, ..Lookup::default() })?.absolute())
    }

    pub fn locate(&self, given: &str, lookup: Lookup) -> Result<Located> {
        if given.contains('\0') || given.len() > MAX_PATH_BYTES {
            let problem = if given.contains('\0') {
                "holds a NUL character"
            } else {
                "is over 4096 bytes long; give a shorter one"
            };
            return Err(ErrorCode::BadPath.with(format!("the path {:?} {problem}", shorten(given, 60))));
        }
        if let Some(path) = spelling::resolve(given) {
            return self.locate_path(&path, lookup);
        }
        let located = self.locate_path(Path::new(given), lookup)?;
        let is_new_from_the_top = located.stat.is_none() && located.parent.is_none();
        match spelling::mistaken_for(given, &located.root.path).filter(|_| is_new_from_the_top) {
            None => Ok(located),
            Some(what) => Err(ErrorCode::BadPath.with(format!(
                "{} looks like {what}. Give a path in the workspace, or start it with `./` if that really is its name",
                shorten(given, 200)
            ))),
        }
    }

    pub fn locate_path(&self, given: &Path, lookup: Lookup) -> Result<Located> {
        let mut resolver = Resolver {
            jail: self,
            given,
            lookup,
            root: self.main_root()?.clone(),
            entered: Vec::new(),
            pending: VecDeque::new(),
            aliases: Vec::new(),
            hops: 0,
            used_look_alike: false,
        };
        resolver.redirect(given)?;
        resolver.root.check_in_place()?;
        resolver.finish()
    }

    /// The root that an absolute path starts with, under any spelling, and the rest of the path.
    fn root_of<'a>(&self, absolute: &'a Path) -> Option<(Arc<Root>, &'a Path)> {
        let spelled = self.roots.iter().find_map(|root| Some((root.clone(), absolute.strip_prefix(&root.path).ok()?)));
        spelled.or_else(|| {
            let prefixes: Vec<&Path> = absolute.ancestors().collect();
            let mut existing =
                prefixes.into_iter().rev().map_while(|prefix| Some((prefix, sys::stat_path(prefix).ok()?)));
            existing.find_map(|(prefix, stat)| {
                let root = self.roots.iter().find(|root| root.stat.is_same_file(&stat))?;
                Some((root.clone(), absolute.strip_prefix(prefix).ok()?))
            })
        })
    }
}

struct Resolver<'a> {
    jail: &'a Jail,
    given: &'a Path,
    lookup: Lookup,
    root: Arc<Root>,
    entered: Vec<(OsString, OwnedFd)>,
    pending: VecDeque<OsString>,
    aliases: Vec<PathBuf>,
    hops: usize,
    used_look_alike: bool,
}

impl Resolver<'_> {
    fn here(&self) -> BorrowedFd<'_> {
        self.entered.last().map_or(&self.root.directory, |(_, handle)| handle).as_fd()
    }

    fn failure(&self, error: std::io::Error) -> Error {
        failure(&shorten(&self.given.to_string_lossy(), 200), error)
    }

    /// Goes on with `path`, then with the names that are still pending.
    fn redirect(&mut self, path: &Path) -> Result<()> {
        // The first redirection is to the path as given.
        if self.hops > MAX_LINK_HOPS {
            return Err(ErrorCode::BadPath.with(format!(
                "{} leads through a loop of links, or a chain of over {MAX_LINK_HOPS}; name the file itself",
                self.given.display()
            )));
        }
        self.hops += 1;
        let mut whole = path.to_owned();
        whole.extend(self.pending.drain(..));
        let mut rest = whole.as_path();
        if whole.is_absolute() {
            (self.root, rest) = match self.jail.root_of(&whole) {
                Some(found) => found,
                None if self.lookup.outside_jail && self.jail.allow_unsafe => {
                    (Root::open(Path::new("/"), "/", true)?, rest)
                }
                None => return Err(self.outside()),
            };
            self.entered.clear();
        }
        let names = rest.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
        self.pending = names.map(|part| part.as_os_str().to_owned()).collect();
        Ok(())
    }

    fn outside(&self) -> Error {
        let through = if self.aliases.is_empty() { "is" } else { "leads through a link to a place" };
        let root = self.jail.roots.first().map(|main| main.path.display().to_string()).unwrap_or_default();
        ErrorCode::PathDenied.with(format!(
            "{} {through} outside the workspace {root}. Use a path inside it; the operator can add more with \
             extra_read_roots or extra_write_roots",
            self.given.display()
        ))
    }

    fn finish(mut self) -> Result<Located> {
        let mut below: Vec<OsString> = Vec::new();
        let mut stat = None;
        while let Some(mut name) = self.pending.pop_front() {
            if name == ".." {
                if below.pop().is_none() && self.entered.pop().is_none() {
                    let above = self.root.path.parent().map(Path::to_owned);
                    above.map_or(Ok(()), |above| self.redirect(&above))?;
                }
                continue;
            }
            let found = if below.is_empty() { self.find(&mut name)? } else { None };
            let last = self.pending.is_empty();
            match found.as_ref().map(Stat::kind) {
                Some(Kind::Link) if !(last && self.lookup.link_itself) => {
                    let target = sys::read_link(self.here(), &name).map_err(|error| self.failure(error))?;
                    let spelling = self.entered.iter().map(|(name, _)| name).chain([&name]).chain(&self.pending);
                    self.aliases.push(self.root.path.join(spelling.collect::<PathBuf>()));
                    self.redirect(&target)?;
                }
                Some(Kind::Directory) if !last => {
                    let handle = sys::enter(self.here(), &name).map_err(|error| self.failure(error))?;
                    self.entered.push((name, handle));
                }
                _ => {
                    stat = found.filter(|_| last);
                    below.push(name);
                }
            }
        }
        if below.is_empty() {
            stat = Some(sys::stat_open(self.here()).map_err(|error| self.failure(error.into()))?);
            below.extend(self.entered.pop().map(|(name, _)| name));
        }
        let relative: PathBuf = self.entered.iter().map(|(name, _)| name).chain(&below).collect();
        let absolute = self.root.path.join(&relative);
        // Roots may overlap, and the first that holds the path decides its rights.
        let deciding = self.jail.roots.iter().find(|root| absolute.starts_with(&root.path));
        if deciding.is_some_and(|root| !Arc::ptr_eq(root, &self.root)) {
            self.redirect(&absolute)?;
            return self.finish();
        }
        Ok(Located {
            shown: self.jail.display(&absolute),
            parent: self.entered.pop().map(|(_, handle)| handle),
            root: self.root,
            relative,
            stat,
            aliases: self.aliases,
            used_look_alike: self.used_look_alike,
            below,
        })
    }

    fn find(&mut self, name: &mut OsString) -> Result<Option<Stat>> {
        let exact = sys::stat(self.here(), name).map_err(|error| self.failure(error))?;
        if exact.is_some() || !self.lookup.look_alike {
            // So that a file has one name in the journal, in results and for the guards.
            if let Some(stored) = exact.and_then(|_| names::stored(self.here(), name)) {
                *name = stored;
            }
            return Ok(exact);
        }
        let wanted = appearance(&name.to_string_lossy());
        let mut alike = names_in(self.here()).into_iter().filter(|other| appearance(other) == wanted);
        let (Some(only), None) = (alike.next(), alike.next()) else { return Ok(None) };
        *name = only.into();
        self.used_look_alike = true;
        sys::stat(self.here(), name).map_err(|error| self.failure(error))
    }
}

fn names_in(directory: BorrowedFd) -> Vec<String> {
    let entries =
        sys::open_directory(directory, Path::new("")).and_then(|listing| sys::list(&listing)).unwrap_or_default();
    let mut names: Vec<String> = entries.into_iter().filter_map(|(name, _)| name.into_string().ok()).collect();
    names.sort();
    names
}

/// A name as it looks: composed, with plain spaces and apostrophes.
fn appearance(name: &str) -> String {
    let plain = |character: char| match character {
        '\u{2018}' | '\u{2019}' => '\'',
        _ if character.is_whitespace() => ' ',
        _ => character,
    };
    name.nfc().map(plain).collect()
}
