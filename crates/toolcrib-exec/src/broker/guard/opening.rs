//! Opens a file for the command, or something in its place: a mask for a secret, or a draft for a checked file.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use toolcrib_core::files::Kind;
use toolcrib_core::report::Protection;
use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::abi::{
    O_APPEND, O_CLOEXEC, O_CREAT, O_EXCL, O_NONBLOCK, O_RDWR, O_TMPFILE, O_TRUNC, O_WRONLY,
};
use toolcrib_sys::sandbox::{Answer, Notification, on_behalf};
use toolcrib_workspace::classifier::protection::Rule;
use toolcrib_workspace::recording::Intent;

use super::fifos::WaitingOpen;
use super::{Guard, Reply, Saver, kernel_files, umask_of};
use crate::broker::caller::Caller;
use crate::broker::calls::Target;
use crate::broker::resolve::{self, Resolved};

/// The arguments of one `open`.
#[derive(Clone, Copy)]
pub struct Request {
    pub flags: u32,
    pub mode: u32,
}

impl Request {
    pub fn has(self, wanted: u32) -> bool {
        self.flags & wanted == wanted
    }

    pub fn writes(self) -> bool {
        self.flags & (O_WRONLY | O_RDWR | O_TRUNC) != 0
    }

    fn intent(self, path: &Path) -> Intent<'_> {
        if self.has(O_CREAT | O_EXCL) {
            return Intent::Create(path);
        }
        Intent::Write { path, only_appends: self.has(O_APPEND) && !self.has(O_TRUNC) }
    }

    pub fn answer_with(self, file: impl Into<OwnedFd>) -> Answer {
        Answer::Give { file: file.into(), closes_on_exec: self.has(O_CLOEXEC), number: None }
    }

    /// Opens a file that exists. Should it be gone by now, no other is made in its place.
    pub fn open(self, file: &Resolved) -> io::Result<OwnedFd> {
        file.open(self.flags & !O_CREAT, 0)
    }
}

impl Guard {
    pub(super) fn open(
        &mut self,
        call: &Notification,
        caller: &Caller,
        target: &Target,
        flags: u32,
        mode: u32,
        saver: &mut Saver,
    ) -> io::Result<Reply> {
        let request = Request { flags, mode };
        let file = resolve::for_guard(caller, target)?;
        let Some(stat) = file.stat else { return self.open_new(caller, &file, request, saver).map(Some) };
        if request.has(O_CREAT | O_EXCL) {
            return Err(Errno::EXIST.into());
        }
        if request.has(O_CREAT) && stat.kind() == Kind::Directory {
            return Err(Errno::ISDIR.into());
        }

        if let Some(opened) = self.open_kernel_file(caller, &file, request)? {
            return Ok(Some(request.answer_with(opened)));
        }
        if request.has(O_TMPFILE) {
            self.areas.for_writing(&file.path)?;
            let opened = on_behalf::with_umask(umask_of(caller)?, || file.open(flags, mode))?;
            self.own.add(&opened);
            return Ok(Some(request.answer_with(opened)));
        }
        if stat.kind() == Kind::Special {
            return self.open_special(call, file, request);
        }

        if request.writes() {
            return self.open_for_writing(&file, request, saver).map(Some);
        }
        self.open_for_reading(caller, &file, request).map(Some)
    }

    fn open_new(
        &mut self,
        caller: &Caller,
        file: &Resolved,
        request: Request,
        saver: &mut Saver,
    ) -> io::Result<Answer> {
        if !request.has(O_CREAT) {
            return Err(Errno::NOENT.into());
        }
        if file.wants_directory {
            return Err(Errno::ISDIR.into());
        }
        let (area, rule) = self.check_new(file)?;
        let umask = umask_of(caller)?;
        match rule {
            Rule::Checked(content) => {
                return self.open_draft(file, content, Request { mode: request.mode & !umask, ..request }, saver);
            }
            Rule::OnTheWay(protection) => return Err(self.refuse(&file.path, protection)),
            _ => {}
        }

        self.check_reshaping(&area, &file.path, true)?;
        saver.before(request.intent(&file.path))?;
        // A file that someone outside has made since the check must not be taken for the command's own.
        let opened = on_behalf::with_umask(umask, || file.open(request.flags | O_EXCL, request.mode))?;
        self.own.add(&opened);
        self.keep_own_for_session(&area, file);
        self.areas.claim(&area, &file.path)?;
        Ok(request.answer_with(opened))
    }

    fn open_special(&mut self, call: &Notification, file: Resolved, request: Request) -> io::Result<Reply> {
        let area =
            if request.writes() { &self.areas.for_writing(&file.path)? } else { self.areas.for_reading(&file.path)? };
        // Some password managers serve `.env` through a FIFO.
        if self.is_listed_secret(area, &file) && !self.secrets.allows(&file.path) {
            return Err(self.keep_secret(&file.path));
        }

        let is_fifo = file.stat.is_some_and(|stat| stat.is_fifo());
        if is_fifo && request.flags & (O_NONBLOCK | O_RDWR) == 0 {
            self.waiting_opens.push(WaitingOpen::begin(call, request, file)?);
            return Ok(None);
        }
        if !is_fifo && !self.areas.is_mounted && !kernel_files::is_harmless_device(&file.path) {
            return Err(Errno::ACCESS.into());
        }
        Ok(Some(request.answer_with(request.open(&file)?)))
    }

    fn open_for_writing(&mut self, file: &Resolved, request: Request, saver: &mut Saver) -> io::Result<Answer> {
        if let Rule::Checked(content) = self.check_rewritable(file)? {
            return self.open_draft(file, content, request, saver);
        }
        if file.has_name() {
            saver.before(request.intent(&file.path))?;
        }
        Ok(request.answer_with(request.open(file)?))
    }

    pub(super) fn truncate(
        &mut self,
        caller: &Caller,
        target: &Target,
        length: u64,
        saver: &mut Saver,
    ) -> io::Result<()> {
        let file = resolve::for_guard(caller, target)?;
        if file.stat.ok_or(Errno::NOENT)?.kind() == Kind::Special || file.is_in_no_directory() {
            return Err(Errno::INVAL.into());
        }
        if let Rule::Checked(content) = self.check_rewritable(&file)? {
            return Err(self.refuse(&file.path, content.protection()));
        }
        saver.before(Intent::Write { path: &file.path, only_appends: false })?;
        File::from(file.open(O_WRONLY, 0)?).set_len(length)
    }

    /// Checks a file whose bytes are to change in place.
    fn check_rewritable(&mut self, file: &Resolved) -> io::Result<Rule> {
        let stat = file.stat.ok_or(Errno::NOENT)?;
        match stat.kind() {
            Kind::Directory => return Err(Errno::ISDIR.into()),
            Kind::Link => return Err(Errno::LOOP.into()),
            // Its other name may be protected, or be the very link by which it was saved.
            _ if file.has_unknown_name => return Err(Errno::ACCESS.into()),
            _ => {}
        }

        let (area, rule) = self.check_changeable(&file.path)?;
        if matches!(rule, Rule::Checked(_)) {
            return Ok(rule);
        }
        if stat.links() > 1 && self.protections().is_linked(stat.device(), stat.inode()) {
            return Err(self.refuse(&file.path, Protection::GitHook));
        }
        self.check_not_secret(&area, file)?;
        self.keep_own_for_session(&area, file);
        Ok(rule)
    }
}
