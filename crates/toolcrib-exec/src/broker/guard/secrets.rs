//! Keeps the command from reading, changing or moving a secret.
//!
//! A read does not fail, since most programs would stop there. It gets a *mask*: a file in memory that is empty, or that
//! has the settings without the logins. The result then says so. What the command has itself made is no secret to it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_core::report::CommandNote;
use toolcrib_sys::sandbox::abi::{O_CLOEXEC, O_NONBLOCK};
use toolcrib_sys::sandbox::{Action, Answer, Argument, Call, Filter, Notification, on_behalf};
use toolcrib_sys::{Errno, fs};
use toolcrib_workspace::classifier::logins::{self, Secrets};
use toolcrib_workspace::classifier::protection::is_in_a_package;
use toolcrib_workspace::git::{Layout, Staged};

use super::Guard;
use super::opening::Request;
use super::own::Identity;
use crate::broker::caller::Caller;
use crate::broker::resolve::{FollowedLink, Resolved};
use crate::policy::{Area, GuardPlan, Role};

/// Masks are given under these numbers, so that the filter can stop an `fstat` of one and of hardly anything else.
/// `cp` refuses a file whose inode is not the one that its path had. They are the last that `select` can take.
const MASK_DESCRIPTORS: std::ops::Range<i32> = 1016..1024;

/// How many masks can be described at one time. An older one looks like the file in memory that it is.
const REMEMBERED_MASKS: usize = 256;

pub struct State {
    allowed: Vec<PathBuf>,
    emptied: Vec<PathBuf>,
    /// The files that the command has been given a mask for.
    masked: HashSet<Identity>,
    /// The inode of each mask, and what `fstat` is to say of it.
    masks: VecDeque<(u64, Vec<u8>)>,
    /// By the top of each repository that the command has begun to delete.
    staged: HashMap<PathBuf, Option<Staged>>,
}

pub fn stop_stat_of_masks(filter: &mut Filter) {
    let numbers: Vec<u32> = MASK_DESCRIPTORS.map(i32::unsigned_abs).collect();
    for call in [Call::Fstat, Call::Newfstatat] {
        filter.add_if(call, Argument::at(0).is_one_of(&numbers), Action::Notify);
    }
}

impl State {
    pub fn new(plan: &GuardPlan) -> Self {
        Self {
            allowed: plan.allowed_secrets.iter().map(PathBuf::from).collect(),
            emptied: plan.emptied.iter().map(PathBuf::from).collect(),
            masked: HashSet::new(),
            masks: VecDeque::new(),
            staged: HashMap::new(),
        }
    }

    pub fn allows(&self, path: &Path) -> bool {
        self.allowed.iter().any(|allowed| path.starts_with(allowed))
    }

    fn mask(&mut self, caller: &Caller, file: &Resolved, content: &[u8], request: Request) -> io::Result<Answer> {
        let mask = on_behalf::reopen(on_behalf::file_in_memory("masked", content)?, 0, 0)?;
        let stat = on_behalf::stat_with_size(file.handle()?, content.len() as u64)?;
        self.masked.extend(Identity::of(file.handle()?));
        self.masks.truncate(REMEMBERED_MASKS);
        self.masks.push_front((fs::stat_open(&mask)?.inode(), stat));

        let is_free = |number: &i32| caller.shown_path(*number).is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
        let number = MASK_DESCRIPTORS.rev().find(is_free).filter(|number| caller.can_have_descriptor(*number));
        Ok(Answer::Give { file: mask, closes_on_exec: request.has(O_CLOEXEC), number })
    }

    /// Describes a mask as the file that it stands for. Any other descriptor is left to the kernel.
    pub fn answer_stat(&self, call: &Notification, caller: &Caller) -> io::Result<Answer> {
        let [descriptor, second, third, ..] = call.arguments;
        let open = fs::stat_open(caller.open(descriptor as i32)?)?;
        let mask = self.masks.iter().find(|(inode, _)| *inode == open.inode() && open.links() == 0);
        let Some((_, stat)) = mask else { return Ok(Answer::Continue) };

        let address = if call.call == Call::Fstat { second } else { third };
        on_behalf::write_memory(caller.thread_id(), address, stat, || caller.confirm())?;
        Ok(Answer::Done)
    }
}

impl Guard {
    pub(super) fn open_for_reading(
        &mut self,
        caller: &Caller,
        file: &Resolved,
        request: Request,
    ) -> io::Result<Answer> {
        if !self.areas.is_mounted && self.secrets.emptied.contains(&file.path) {
            return self.secrets.mask(caller, file, b"", request);
        }
        let area = self.areas.for_reading(&file.path)?;
        let opened = File::from(request.open(file)?);

        let is_listed = self.is_listed_secret(area, file);
        let logins = if is_listed { None } else { self.logins_in(area, file, &opened) };
        let is_directory = file.stat.is_some_and(|stat| stat.kind() == Kind::Directory);
        if is_directory || !(is_listed || logins.is_some()) || self.secrets.allows(&file.path) {
            return Ok(request.answer_with(opened));
        }

        let path = self.classifier.shown(self.secret_link_to(file).unwrap_or(&file.path));
        let is_gits_settings = self.classifier.is_git(&file.path) || file.path.ends_with(".gitconfig");
        if !is_gits_settings && caller.runs("git") {
            // Git must never record a mask. What its index holds already, it may as well read.
            if self.is_staged(file) {
                return Ok(request.answer_with(opened));
            }
            self.note(CommandNote::PathMasked { path });
            return Err(Errno::ACCESS.into());
        }

        match logins {
            Some(logins) => {
                // Every git command reads its settings, and few of them need the login.
                if !(is_gits_settings && caller.runs("git")) {
                    self.note(CommandNote::LoginsMasked { path });
                }
                self.secrets.mask(caller, file, &logins.replaced_by(""), request)
            }
            None => {
                self.note(CommandNote::PathMasked { path });
                self.secrets.mask(caller, file, b"", request)
            }
        }
    }

    /// Whether the deny list holds a path, as far as this area goes by it.
    pub(super) fn is_listed(&self, area: &Area, path: &Path, is_directory: bool) -> bool {
        matches!(area.role, Role::Project | Role::Installed) && self.classifier.is_secret(path, is_directory)
    }

    /// The same for a file that exists, by its own name or that of a link which led to it, unless the command made it.
    pub(super) fn is_listed_secret(&self, area: &Area, file: &Resolved) -> bool {
        let is_directory = file.stat.is_some_and(|stat| stat.kind() == Kind::Directory);
        let is_listed = self.is_listed(area, &file.path, is_directory) || self.secret_link_to(file).is_some();
        is_listed && !file.handle().is_ok_and(|handle| self.own.is_commands(handle))
    }

    fn secret_link_to<'a>(&self, file: &'a Resolved) -> Option<&'a Path> {
        let is_listed = |link: &&FollowedLink| {
            self.areas
                .for_reading(&link.path)
                .is_ok_and(|area| self.is_listed(area, &link.path, link.leads_to_directory))
        };
        file.links.iter().find(is_listed).map(|link| link.path.as_path())
    }

    fn logins_in(&self, area: &Area, file: &Resolved, opened: &File) -> Option<Secrets> {
        let stat = file.stat.filter(|stat| stat.kind() == Kind::File)?;
        if area.role != Role::Project || is_in_a_package(file.path.strip_prefix(area.top()).ok()?) {
            return None;
        }
        Secrets::in_file(&file.path, opened, stat.size()).filter(|_| !self.own.is_sessions(opened))
    }

    /// Checks a file that is to be changed, replaced or given another name.
    pub(super) fn check_not_secret(&mut self, area: &Area, file: &Resolved) -> io::Result<()> {
        let has_logins = || {
            let is_file = area.role == Role::Project && file.stat.is_some_and(|stat| stat.kind() == Kind::File);
            is_file && file.open(O_NONBLOCK, 0).is_ok_and(|opened| self.logins_in(area, file, &opened.into()).is_some())
        };
        if !self.is_listed_secret(area, file) && !has_logins() {
            return Ok(());
        }
        if file.handle().is_ok_and(|handle| self.own.is_sessions(handle)) {
            Ok(())
        } else {
            Err(self.keep_secret(&file.path))
        }
    }

    /// Lets later commands use a file that is named like a secret, if this one or an earlier one made it.
    pub(super) fn keep_own_for_session(&mut self, area: &Area, file: &Resolved) {
        let is_named_so = area.role == Role::Project
            && (self.is_listed(area, &file.path, false) || logins::is_named_as_secret(&file.path));
        if let Some(handle) = is_named_so.then(|| file.handle().ok()).flatten().filter(|it| self.own.is_sessions(it)) {
            self.own.add(&handle);
            self.own.keep_for_session(handle);
        }
    }

    /// A listed secret may be removed where that loses nothing: git has it, a package or the session brought it, or it is
    /// empty. No secret may be removed by a command that has read its mask, since that is how `mv` works between disks.
    pub(super) fn check_removable_secret(&mut self, area: &Area, file: &Resolved) -> io::Result<()> {
        self.remember_index_before_removing(&file.path);
        let is_empty = file.stat.is_some_and(|stat| stat.kind() == Kind::Directory || stat.size() == 0);
        let identity = || Identity::of(file.handle().ok()?);
        let was_masked =
            !self.secrets.masked.is_empty() && identity().is_some_and(|it| self.secrets.masked.contains(&it));
        if is_empty || !(was_masked || self.is_listed_secret(area, file)) {
            return Ok(());
        }

        let is_sessions = || file.handle().is_ok_and(|handle| self.own.is_sessions(handle));
        if !was_masked && (is_in_a_package(&file.path) || is_sessions() || self.is_staged(file)) {
            return Ok(());
        }
        Err(self.keep_secret(&file.path))
    }

    /// Whether the file's repository has this very content in its index.
    fn is_staged(&self, file: &Resolved) -> bool {
        let Ok(content) = super::checked::content_of(file) else { return false };
        file.path.ancestors().skip(1).any(|top| {
            let holds = |staged: &Staged| staged.holds(file.path.strip_prefix(top).unwrap_or(&file.path), &content);
            match self.secrets.staged.get(top) {
                Some(remembered) => remembered.as_ref().is_some_and(holds),
                None => staged_in(top).as_ref().is_some_and(holds),
            }
        })
    }

    /// `rm -r` may come to a repository's `.git` before it comes to the files.
    fn remember_index_before_removing(&mut self, path: &Path) {
        let git = path.ancestors().take(2).find(|above| above.ends_with(".git"));
        let is_needed = [".git", "HEAD", "index", "config"].iter().any(|name| path.ends_with(name));
        if let Some(top) = git.and_then(Path::parent).filter(|_| is_needed) {
            self.secrets.staged.entry(top.to_owned()).or_insert_with(|| staged_in(top));
        }
    }

    /// Notes the refusal for the result, and gives the error for the call.
    pub(super) fn keep_secret(&mut self, path: &Path) -> io::Error {
        self.note(CommandNote::SecretKept { path: self.classifier.shown(path) });
        Errno::ACCESS.into()
    }
}

fn staged_in(top: &Path) -> Option<Staged> {
    Staged::of(&Layout::claimed_by(top)?).ok()
}
