//! Follows a path one name at a time, each beneath the handle of the directory before it.
//!
//! The kernel is never asked to follow a link or `..`. A link's target is read and put in front of the names that are
//! still to come, and `..` goes back to the handle before. So whatever changes meanwhile, no handle leads outside a root.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::Kind;
use toolcrib_core::report::FileCause;
use toolcrib_core::text::shorten;
use toolcrib_core::{Error, Result};
use toolcrib_sys::fs::{self as sys, Stat};
use unicode_normalization::UnicodeNormalization;

use super::locate::{Located, Lookup};
use super::{Jail, Root};
use crate::classifier::names;
use crate::failure::failure;

const MAX_LINK_HOPS: usize = 40;

pub(super) fn resolve(jail: &Jail, given: &Path, lookup: Lookup) -> Result<Located> {
    let mut resolver = Resolver {
        jail,
        given,
        lookup,
        root: jail.main_root()?.clone(),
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

struct Resolver<'a> {
    jail: &'a Jail,
    given: &'a Path,
    lookup: Lookup,
    root: Arc<Root>,
    /// The directories from the root down to where the resolver is.
    entered: Vec<Entered>,
    /// The names that are still to be followed.
    pending: VecDeque<OsString>,
    aliases: Vec<PathBuf>,
    /// How often the path has been redirected. The first time is to the path as given.
    hops: usize,
    used_look_alike: bool,
}

struct Entered {
    name: OsString,
    handle: OwnedFd,
}

/// Where the names ran out.
struct End {
    /// The names below the last directory that was entered.
    below: Vec<OsString>,
    stat: Option<Stat>,
}

impl Resolver<'_> {
    fn here(&self) -> BorrowedFd<'_> {
        self.entered.last().map_or(&self.root.directory, |entered| &entered.handle).as_fd()
    }

    fn entered_names(&self) -> impl Iterator<Item = &OsString> {
        self.entered.iter().map(|entered| &entered.name)
    }

    fn failure(&self, error: io::Error) -> Error {
        failure(&shorten(&self.given.to_string_lossy(), 200), error)
    }

    /// Goes on with `path`, and then with the names that are still pending.
    fn redirect(&mut self, path: &Path) -> Result<()> {
        if self.hops > MAX_LINK_HOPS {
            return Err(FileCause::TooManyLinks { path: self.given.display().to_string(), max: MAX_LINK_HOPS }.into());
        }
        self.hops += 1;

        let mut whole = path.to_owned();
        whole.extend(self.pending.drain(..));
        let rest = if whole.is_absolute() { self.restart_at_root_of(&whole)? } else { &whole };

        let names = rest.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
        self.pending = names.map(|part| part.as_os_str().to_owned()).collect();
        Ok(())
    }

    /// Moves to the root that an absolute path lies in, and returns the rest of the path.
    fn restart_at_root_of<'p>(&mut self, absolute: &'p Path) -> Result<&'p Path> {
        self.entered.clear();
        if let Some((root, rest)) = root_of(&self.jail.roots, absolute) {
            self.root = root.clone();
            return Ok(rest);
        }
        if self.lookup.outside_jail && self.jail.allow_unsafe {
            self.root = Root::open(Path::new("/"), "/", true)?;
            return Ok(absolute);
        }
        if self.given.is_absolute()
            && let Some((root, rest)) = self.jail.session_tmp.root_of(absolute)
        {
            self.root = root;
            return Ok(rest);
        }
        Err(self.outside_roots())
    }

    fn outside_roots(&self) -> Error {
        let path = self.given.display().to_string();
        let root = self.jail.root_path().map(|root| root.display().to_string()).unwrap_or_default();
        FileCause::OutsideRoots { path, root, through_link: !self.aliases.is_empty() }.into()
    }

    fn finish(mut self) -> Result<Located> {
        let End { below, stat } = self.follow_pending()?;
        let relative: PathBuf = self.entered_names().chain(&below).collect();
        let absolute = self.root.path.join(&relative);

        // Roots may overlap, and the first that holds the path decides its rights.
        let deciding = self.jail.roots.iter().find(|root| absolute.starts_with(&root.path));
        if deciding.is_some_and(|root| !Arc::ptr_eq(root, &self.root)) {
            self.redirect(&absolute)?;
            return self.finish();
        }
        if !self.jail.session_tmp.admits(&self.root, &relative) {
            return Err(self.outside_roots());
        }

        Ok(Located {
            shown: self.jail.display(&absolute),
            parent: self.entered.pop().map(|entered| entered.handle),
            root: self.root,
            relative,
            stat,
            aliases: self.aliases,
            used_look_alike: self.used_look_alike,
            below,
        })
    }

    fn follow_pending(&mut self) -> Result<End> {
        let mut end = End { below: Vec::new(), stat: None };
        while let Some(mut name) = self.pending.pop_front() {
            if name == ".." {
                if end.below.pop().is_none() {
                    self.go_up()?;
                }
                continue;
            }

            // Beneath a name that is missing, or is a file, there is nothing to find.
            let found = if end.below.is_empty() { self.find(&mut name)? } else { None };
            let is_last = self.pending.is_empty();
            match found.as_ref().map(Stat::kind) {
                Some(Kind::Link) if !(is_last && self.lookup.link_itself) => self.follow_link(&name)?,
                Some(Kind::Directory) if !is_last => {
                    let handle = sys::enter(self.here(), &name).map_err(|error| self.failure(error))?;
                    self.entered.push(Entered { name, handle });
                }
                _ => {
                    end.stat = found.filter(|_| is_last);
                    end.below.push(name);
                }
            }
        }

        // The path ended in a directory that was entered, as `a/b/..` does. Step out, so that it too has a parent and a name.
        if end.below.is_empty() {
            end.stat = Some(sys::stat_open(self.here()).map_err(|error| self.failure(error))?);
            end.below.extend(self.entered.pop().map(|entered| entered.name));
        }
        Ok(end)
    }

    /// Above the root the path goes on as an absolute one, which may lead back in, or into another root.
    fn go_up(&mut self) -> Result<()> {
        if self.entered.pop().is_none()
            && let Some(above) = self.root.path.parent().map(Path::to_owned)
        {
            self.redirect(&above)?;
        }
        Ok(())
    }

    fn follow_link(&mut self, name: &OsString) -> Result<()> {
        let target = sys::read_link(self.here(), name).map_err(|error| self.failure(error))?;
        let spelling: PathBuf = self.entered_names().chain([name]).chain(&self.pending).collect();
        self.aliases.push(self.root.path.join(spelling));
        self.redirect(&target)
    }

    /// Looks for `name` here, and changes it to the directory's own spelling.
    fn find(&mut self, name: &mut OsString) -> Result<Option<Stat>> {
        if let Some(stat) = sys::stat(self.here(), name).map_err(|error| self.failure(error))? {
            // So that a file has one name in the history, in results and for the guards.
            if let Some(stored) = names::stored(self.here(), name) {
                *name = stored;
            }
            return Ok(Some(stat));
        }
        if !self.lookup.look_alike {
            return Ok(None);
        }

        let wanted = appearance(&name.to_string_lossy());
        let mut alike = names_in(self.here()).into_iter().filter(|other| appearance(other) == wanted);
        let (Some(only), None) = (alike.next(), alike.next()) else { return Ok(None) };
        *name = only.into();
        self.used_look_alike = true;
        sys::stat(self.here(), name).map_err(|error| self.failure(error))
    }
}

/// The root that an absolute path starts with, under any spelling, and the rest of the path.
fn root_of<'r, 'p>(roots: &'r [Arc<Root>], absolute: &'p Path) -> Option<(&'r Arc<Root>, &'p Path)> {
    for root in roots {
        if let Ok(rest) = absolute.strip_prefix(&root.path) {
            return Some((root, rest));
        }
    }

    // The path may reach a root through a link, as `/tmp/x` reaches `/private/tmp/x` on macOS.
    let prefixes: Vec<&Path> = absolute.ancestors().collect();
    for prefix in prefixes.into_iter().rev() {
        let stat = sys::stat_path(prefix).ok()?;
        if let Some(root) = roots.iter().find(|root| root.stat.is_same_file(&stat)) {
            return Some((root, absolute.strip_prefix(prefix).ok()?));
        }
    }
    None
}

/// The names in a directory that are UTF-8, in order. There are none if it cannot be listed.
pub(super) fn names_in(directory: BorrowedFd) -> Vec<String> {
    let entries = sys::open_directory(directory, Path::new("")).and_then(|handle| sys::list(&handle));
    let mut names: Vec<String> =
        entries.into_iter().flatten().filter_map(|(name, _)| name.into_string().ok()).collect();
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
