//! Renames and hard links, which could lift a mask or carry something prepared into a protected place.
//!
//! A file is judged under both its names. A directory is not searched, because nearly every rule goes by the last few
//! names of a path and so moves with it. Where that does not hold, the answer is `EXDEV`, as between two disks: `mv` then
//! copies the files one by one, and each is judged as it is made.

use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_core::report::Protection;
use toolcrib_sys::sandbox::abi::{RENAME_EXCHANGE, RENAME_NOREPLACE};
use toolcrib_sys::sandbox::on_behalf;
use toolcrib_sys::{Errno, fs};
use toolcrib_workspace::classifier::logins::{self, Secrets};
use toolcrib_workspace::classifier::protection::repositories::{check_harmless, is_git_directory, is_named_git};
use toolcrib_workspace::classifier::protection::{Content, Rule, is_in_a_package};
use toolcrib_workspace::recording::Intent;

use super::checked::{content_of, replace};
use super::overlay::{self, Entry};
use super::{Guard, Saver};
use crate::broker::caller::Caller;
use crate::broker::calls::Target;
use crate::broker::resolve::{self, Resolved};
use crate::policy::{Area, Role};

/// What is left to do when a file may take a new name.
struct Arrival {
    area: Area,
    /// The new name is a checked file, which gets these bytes and not the old file itself.
    checked_copy: Option<Vec<u8>>,
}

impl Guard {
    pub(super) fn link(&mut self, caller: &Caller, from: &Target, to: &Target, saver: &mut Saver) -> io::Result<()> {
        let from = resolve::for_guard(caller, from)?;
        let to = resolve::for_guard(caller, to)?;
        let stat = from.stat.ok_or(Errno::NOENT)?;
        let (directory, name) = to.entry().filter(|_| to.stat.is_none()).ok_or(Errno::EXIST)?;
        if to.wants_directory {
            return Err(Errno::NOENT.into());
        }

        // A second name is a way to write, so the first must be writable too. Programs then make a copy.
        self.areas.for_writing(&from.path).map_err(|_| Errno::XDEV)?;
        let (source, rule) = self.check_changeable(&from.path)?;
        if stat.kind() == Kind::Directory {
            return Err(Errno::PERM.into());
        }
        if let Rule::Checked(content) = rule {
            return Err(self.refuse(&from.path, content.protection()));
        }
        let arrival = self.check_arrival(&source, &from, &to)?;

        let intent =
            if from.has_name() { Intent::Link { from: &from.path, to: &to.path } } else { Intent::Create(&to.path) };
        saver.before(intent)?;
        match arrival.checked_copy {
            Some(content) => replace(&to, &content, stat.permissions())?,
            None => on_behalf::link(from.handle()?, directory, name)?,
        }
        self.areas.claim(&arrival.area, &to.path)
    }

    pub(super) fn rename(
        &mut self,
        caller: &Caller,
        from: &Target,
        to: &Target,
        flags: u32,
        saver: &mut Saver,
    ) -> io::Result<()> {
        let from = resolve::for_guard(caller, from)?;
        let to = resolve::for_guard(caller, to)?;
        let stat = from.stat.ok_or(Errno::NOENT)?;
        let (old, new) = from.entry().zip(to.entry()).ok_or(Errno::BUSY)?;
        let exchange = match flags {
            RENAME_NOREPLACE if to.stat.is_some() => return Err(Errno::EXIST.into()),
            _ if flags & !(RENAME_EXCHANGE | RENAME_NOREPLACE) != 0 => return Err(Errno::INVAL.into()),
            _ => flags & RENAME_EXCHANGE != 0,
        };

        if to.wants_directory && stat.kind() != Kind::Directory {
            return Err(Errno::NOTDIR.into());
        }

        let source = self.check_leaving(&from)?;
        let arrival = self.check_arrival(&source, &from, &to)?;
        if exchange {
            let other_source = self.check_leaving(&to)?;
            let other = self.check_arrival(&other_source, &to, &from)?;
            if arrival.checked_copy.is_some() || other.checked_copy.is_some() {
                return Err(Errno::INVAL.into());
            }
        }

        if let Some(content) = arrival.checked_copy {
            saver.before(Intent::Write { path: &to.path, only_appends: false })?;
            saver.before(Intent::Remove(&from.path))?;
            replace(&to, &content, stat.permissions())?;
            return fs::remove_file(old.0, old.1);
        }
        saver.before(Intent::Rename { from: &from.path, to: &to.path, exchange })?;
        if let Err(error) = on_behalf::rename(old, new, flags) {
            let old = Entry { parent: old.0, name: old.1, path: &from.path };
            let new = Entry { parent: new.0, name: new.1, path: &to.path };
            if stat.kind() != Kind::Directory || to.stat.is_some() || !overlay::is_refused_by_overlay(&error, old, new)
            {
                return Err(error);
            }
            overlay::move_by_entries(old, new, saver)?;
        }

        if stat.kind() == Kind::Directory && arrival.area.role >= Role::Granted {
            self.protections().forget_directories();
        }
        self.keep_own_for_session(&arrival.area, &to);
        if exchange {
            self.areas.claim(&source, &from.path)?;
        }
        self.areas.claim(&arrival.area, &to.path)
    }

    fn check_arrival(&mut self, source: &Area, from: &Resolved, to: &Resolved) -> io::Result<Arrival> {
        let (area, rule) = if to.stat.is_some() { self.check_changeable(&to.path)? } else { self.check_new(to)? };
        // Before the answer that would have `mv` copy the mask.
        self.check_not_secret(source, from)?;
        if source.role.max(Role::Installed) != area.role.max(Role::Installed) {
            return Err(Errno::XDEV.into());
        }
        self.areas.check_movable(&to.path)?;
        if to.stat.is_some() && rule != Rule::Checked(Content::GitConfig) {
            self.check_not_secret(&area, to)?;
        }

        match (from.stat.ok_or(Errno::NOENT)?.kind(), &rule) {
            (Kind::Directory, _) => self.check_moved_directory(&area, &from.path, &to.path, &rule)?,
            (Kind::Link, _) => self.check_link(&area, &rule, &to.path, &fs::read_link(from.handle()?, "".as_ref())?)?,
            (Kind::File, Rule::Checked(content)) => {
                let checked_copy = Some(self.check_content(&area, to, content, content_of(from)?)?);
                return Ok(Arrival { area, checked_copy });
            }
            (_, Rule::Checked(content)) => return Err(self.refuse(&to.path, content.protection())),
            (_, Rule::OnTheWay(protection)) => return Err(self.refuse(&to.path, protection.clone())),
            _ => {}
        }
        self.check_reshaping(&area, &to.path, true)?;
        Ok(Arrival { area, checked_copy: None })
    }

    fn check_moved_directory(&mut self, area: &Area, from: &Path, to: &Path, rule: &Rule) -> io::Result<()> {
        let is_users = area.role >= Role::Granted;
        if let Some(protection) = is_users.then(|| self.protections().held_in(from)).flatten() {
            return Err(self.refuse(from, protection));
        }

        // Git would no longer find the hooks and settings, which is as good as deleting them.
        let reachable = self.reachable(area, from);
        let movable = match reachable.parent() {
            _ if self.classifier.allows_protected(from) => Ok(()),
            _ if is_named_git(from) && is_users && from.parent() == Some(area.top()) => Err(Protection::GitPointer),
            _ if is_named_git(from) => check_harmless(&reachable, &self.classifier),
            Some(parent) if from.ends_with("hooks") && is_git_directory(parent) => {
                check_harmless(parent, &self.classifier)
            }
            _ => Ok(()),
        };
        movable.map_err(|why| self.refuse(from, why))?;

        // Git moves a submodule's directory between its `.git` and the `modules` of the one around it.
        let has = |name: &str| reachable.join(name).symlink_metadata().is_ok();
        let is_gits_own = self.classifier.is_git(from) && is_git_directory(&reachable);
        let enters_git = self.classifier.is_git(to)
            || (from.ends_with("worktrees") && reachable.parent().is_some_and(is_git_directory));
        let is_protected_there = !matches!(rule, Rule::Free | Rule::Checked(Content::GitFile));
        if is_protected_there || (has("commondir") && has("HEAD")) || (enters_git && !is_gits_own) {
            return Err(Errno::XDEV.into());
        }
        if !is_users {
            return Ok(());
        }

        let is_package = |path: &Path| is_in_a_package(path.strip_prefix(area.top()).unwrap_or(path));
        let may_change_class = is_package(from) != is_package(to)
            || self.classifier.has_anchored_secrets()
            || logins::holds_settings(from) != logins::holds_settings(to)
            || self.classifier.is_git(from) != self.classifier.is_git(to);
        if may_change_class { self.check_each_moved_file(area, from, to) } else { Ok(()) }
    }

    fn check_each_moved_file(&mut self, area: &Area, from: &Path, to: &Path) -> io::Result<()> {
        let is_package = |path: &Path| is_in_a_package(path.strip_prefix(area.top()).unwrap_or(path));
        let mut pending = vec![PathBuf::new()];
        while let Some(relative) = pending.pop() {
            let directory = fs::open_directory_by_path(&from.join(&relative))?;
            for (name, kind) in fs::list(&directory)? {
                let old = from.join(&relative).join(&name);
                let new = to.join(&relative).join(&name);
                let is_directory = kind == Kind::Directory;
                let has_logins = |path: &Path| {
                    let is_searched = area.role == Role::Project && kind == Kind::File && !is_package(path);
                    let opened = is_searched.then(|| fs::open_file(&directory, &name).ok()).flatten();
                    opened.is_some_and(|(file, stat)| {
                        Secrets::in_file(path, &file, stat.size()).is_some() && !self.own.is_sessions(&file)
                    })
                };

                let is_secret = |path: &Path| self.is_listed(area, path, is_directory) || has_logins(path);
                if is_secret(&old) && !is_secret(&new) {
                    return Err(self.keep_secret(&old));
                }
                let leaves_package = is_package(&old) && !is_package(&new) && !self.classifier.is_git(&new);
                if leaves_package && !is_directory && self.protections().rule_for(area.top(), &new) != Rule::Free {
                    return Err(Errno::XDEV.into());
                }
                if is_directory {
                    pending.push(relative.join(&name));
                }
            }
        }
        Ok(())
    }
}
