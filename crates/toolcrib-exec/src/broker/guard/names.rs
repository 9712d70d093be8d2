//! Makes and removes names, and changes modes, owners and times.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use toolcrib_core::files::Kind;
use toolcrib_core::report::Protection;
use toolcrib_sys::sandbox::{Answer, AttributeChange, on_behalf};
use toolcrib_sys::{Errno, fs};
use toolcrib_workspace::classifier::protection::{Content, Rule, is_in_a_package, repositories};
use toolcrib_workspace::recording::{Intent, Processes};

use super::areas::is_directly_shared;
use super::checked::content_of;
use super::{Guard, Saver, umask_of};
use crate::broker::caller::Caller;
use crate::broker::calls::{Node, Target};
use crate::broker::resolve::{self, Resolved};
use crate::broker::saving::Descendants;
use crate::policy::{Area, Role};

impl Guard {
    /// Checks a name that does not exist yet.
    pub(super) fn check_new(&mut self, file: &Resolved) -> io::Result<(Area, Rule)> {
        let (area, rule) = self.check_changeable(&file.path)?;

        // A command may start a `.env` of its own, but not add to the user's `.ssh`.
        let directory = file.path.parent().unwrap_or(&file.path);
        let is_own = || file.entry().is_some_and(|(directory, _)| self.own.is_commands(directory));
        if directory != area.top() && self.is_listed(&area, directory, true) && !is_in_a_package(directory) && !is_own()
        {
            return Err(self.keep_secret(directory));
        }
        Ok((area, rule))
    }

    pub(super) fn create(
        &mut self,
        caller: &Caller,
        target: &Target,
        node: &Node,
        saver: &mut Saver,
    ) -> io::Result<Answer> {
        let file = resolve::for_guard(caller, target)?;
        let Some((directory, name)) = file.entry().filter(|_| file.stat.is_none()) else {
            return Err(if matches!(node, Node::Socket) { Errno::ADDRINUSE } else { Errno::EXIST }.into());
        };
        if file.wants_directory && !matches!(node, Node::Directory { .. }) {
            return Err(Errno::NOENT.into());
        }

        let (area, rule) = self.check_new(&file)?;
        match (node, &rule) {
            (Node::Link(destination), _) => self.check_link(&area, &rule, &file.path, destination)?,
            (Node::Directory { .. }, Rule::OnTheWay(_) | Rule::Checked(Content::GitFile | Content::Copy { .. })) => {}
            (_, Rule::Checked(content)) => return Err(self.refuse(&file.path, content.protection())),
            (_, Rule::OnTheWay(protection)) => return Err(self.refuse(&file.path, protection.clone())),
            _ => {}
        }
        self.check_reshaping(&area, &file.path, true)?;
        saver.before(Intent::Create(&file.path))?;

        match node {
            Node::Directory { mode } => {
                on_behalf::with_umask(umask_of(caller)?, || fs::create_directory(directory, name, *mode))?;
            }
            Node::Special { mode } => {
                on_behalf::with_umask(umask_of(caller)?, || on_behalf::create_node(directory, name, *mode))?;
            }
            Node::Link(destination) => fs::create_symlink(directory, name, destination)?,
            // Only the caller can bind, as the socket must keep the address that it was given. At worst, a path that
            // changes meanwhile puts a socket's file somewhere, and nothing can read or run that.
            Node::Socket => {
                if is_directly_shared(&area, &file.path) {
                    self.unclaimed_sockets.push((file.path.clone(), caller.thread_id()));
                }
                return Ok(Answer::Continue);
            }
        }
        if self.is_listed(&area, &file.path, matches!(node, Node::Directory { .. })) {
            self.own.add(file.handle()?);
        }
        self.areas.claim(&area, &file.path)?;
        Ok(Answer::Done)
    }

    /// Claims each socket whose `bind` has ended. Until then the name may still be free.
    pub(super) fn claim_bound_sockets(&mut self, saver: &Saver) {
        for (path, thread_id) in std::mem::take(&mut self.unclaimed_sockets) {
            let has_returned = thread_id == saver.thread_id || Descendants(saver.queue).has_returned(thread_id);
            match path.symlink_metadata() {
                Ok(about) if about.file_type().is_socket() => drop(self.areas.claims.add(&path)),
                Err(_) if !has_returned => self.unclaimed_sockets.push((path, thread_id)),
                _ => {}
            }
        }
    }

    /// Checks a symbolic link that is to appear at `path`.
    pub(super) fn check_link(&mut self, area: &Area, rule: &Rule, path: &Path, destination: &Path) -> io::Result<()> {
        let protection = match rule {
            Rule::Checked(Content::Copy { original, .. }) if original.read_link().is_ok_and(|it| it == destination) => {
                None
            }
            Rule::Checked(content) => Some(content.protection()),
            Rule::Fixed(protection) | Rule::OnTheWay(protection) => Some(protection.clone()),
            Rule::Data => Some(Protection::AgentSettings),
            Rule::Free if area.role < Role::Granted => None,
            Rule::Free => repositories::diverts_pointers(path, destination).then_some(Protection::GitPointer),
        };
        protection.map_or(Ok(()), |protection| Err(self.refuse(path, protection)))
    }

    pub(super) fn remove(
        &mut self,
        caller: &Caller,
        target: &Target,
        is_directory: bool,
        saver: &mut Saver,
    ) -> io::Result<()> {
        let file = resolve::for_guard(caller, target)?;
        let (directory, name) = file.entry().ok_or(Errno::INVAL)?;
        let area = self.check_leaving(&file)?;
        self.check_removable_secret(&area, &file)?;

        saver.before(Intent::Remove(&file.path))?;
        if is_directory { fs::remove_directory(directory, name) } else { fs::remove_file(directory, name) }
    }

    /// Checks a name that is about to go.
    pub(super) fn check_leaving(&mut self, file: &Resolved) -> io::Result<Area> {
        let stat = file.stat.ok_or(Errno::NOENT)?;
        let (area, rule) = self.check_changeable(&file.path)?;
        self.areas.check_movable(&file.path)?;

        // Without its own `.git`, the root would count as a part of the repository around it, and be shown that.
        let lies_in_another = || area.top().ancestors().skip(1).any(|above| above.join(".git").exists());
        if rule == Rule::Checked(Content::GitFile) && file.path.parent() == Some(area.top()) && lies_in_another() {
            return Err(self.refuse(&file.path, Protection::GitPointer));
        }
        if let Rule::Checked(content) = rule {
            let old = if stat.kind() == Kind::File { content_of(file)? } else { Vec::new() };
            content
                .check(&self.reachable(&area, &file.path), &old, b"", &self.classifier)
                .map_err(|why| self.refuse(&file.path, why))?;
        }
        self.check_reshaping(&area, &file.path, false)?;
        Ok(area)
    }

    pub(super) fn change_attribute(
        &mut self,
        caller: &Caller,
        target: &Target,
        change: &AttributeChange,
        saver: &mut Saver,
    ) -> io::Result<()> {
        let file = resolve::for_guard(caller, target)?;
        let handle = file.handle()?;

        if !file.is_in_no_directory() && !self.terminals.is_own(&file) {
            let (area, rule) = self.check_changeable(&file.path)?;
            if area.role == Role::Shared && file.path == area.top() || file.is_kernel_file() {
                return Err(Errno::PERM.into());
            }
            if (rule != Rule::Free || file.path == area.top()) && area.role >= Role::Granted {
                check_stays_readable(&file, change)?;
            }
            if !matches!(rule, Rule::Checked(_)) && !self.own.is_commands(&handle) {
                self.check_not_secret(&area, &file)?;
            }
            // Setting an access control list also sets the mode, and `cp -p` does it that way.
            if !matches!(change, AttributeChange::Times(_)) && file.has_name() {
                saver.before(Intent::ChangeMode(&file.path))?;
            }
        }
        on_behalf::change_attribute(handle.as_fd(), change)
    }
}

/// The next command's guard learns what is protected from git's settings, so it must be able to read them.
fn check_stays_readable(file: &Resolved, change: &AttributeChange) -> io::Result<()> {
    let needed = if file.stat.is_some_and(|stat| stat.kind() == Kind::Directory) { 0o500 } else { 0o400 };
    match change {
        AttributeChange::Mode(mode) if mode & needed != needed => Err(Errno::PERM.into()),
        AttributeChange::Extended { .. } => Err(Errno::OPNOTSUPP.into()),
        _ => Ok(()),
    }
}
