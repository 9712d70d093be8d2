//! Files that may be written with some contents and not with others, such as git's settings.
//!
//! The broker sees a file opened, but not what is then written to it. So the command never gets a descriptor for writing
//! to such a file. If it opens one, it gets a *draft* in memory, which is checked when it has been closed. If it renames
//! another file there, that one is read and checked. Either way the guard then writes the bytes to a new file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use toolcrib_sys::sandbox::abi::{O_CREAT, O_EXCL, O_NONBLOCK, O_TRUNC};
use toolcrib_sys::sandbox::{Answer, on_behalf};
use toolcrib_sys::{Errno, fs};
use toolcrib_workspace::classifier::logins::{MAX_SEARCHED_BYTES, Secrets};
use toolcrib_workspace::classifier::protection::repositories::{self, CHECKED_FILES};
use toolcrib_workspace::classifier::protection::{Content, Rule};
use toolcrib_workspace::recording::Intent;

use super::opening::Request;
use super::{Guard, Saver};
use crate::broker::resolve::Resolved;
use crate::policy::{Area, Role};

/// The largest file that is checked, and how many drafts may be open at once.
const MAX_CHECKED_BYTES: u64 = 4 << 20;
const MAX_DRAFTS: usize = 64;

pub struct Draft {
    path: PathBuf,
    /// The command's descriptor holds a lock on it, so it can be locked once that is closed.
    file: File,
    /// What it held at first. A draft that still does changes nothing.
    first_content: Option<Vec<u8>>,
    /// An empty file stands at the path meanwhile, and goes again if the draft is refused.
    has_placeholder: bool,
}

/// All of a file, if it is small enough to be checked.
pub fn read_small(file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::from(on_behalf::reopen(file, O_NONBLOCK, 0)?).take(MAX_CHECKED_BYTES + 1).read_to_end(&mut content)?;
    if content.len() as u64 > MAX_CHECKED_BYTES { Err(Errno::FBIG.into()) } else { Ok(content) }
}

/// A missing file counts as empty.
pub fn content_of(file: &Resolved) -> io::Result<Vec<u8>> {
    if file.stat.is_none() { Ok(Vec::new()) } else { read_small(&file.handle()?.into()) }
}

impl Guard {
    pub(super) fn open_draft(
        &mut self,
        file: &Resolved,
        content: Content,
        request: Request,
        saver: &mut Saver,
    ) -> io::Result<Answer> {
        if self.drafts.len() >= MAX_DRAFTS {
            return Err(Errno::MFILE.into());
        }
        let area = self.areas.for_writing(&file.path)?;
        if content != Content::GitConfig {
            self.check_not_secret(&area, file)?;
        }

        let real = content_of(file)?;
        let shown = Secrets::in_bytes(&file.path, &real).map_or(real, |logins| logins.replaced_by(""));
        let draft = on_behalf::file_in_memory("draft", if request.has(O_TRUNC) { b"" } else { &shown })?;
        let given = File::from(on_behalf::reopen(&draft, request.flags & !(O_CREAT | O_EXCL), 0)?);
        given.lock()?;
        fs::set_permissions(&draft, file.stat.map_or(request.mode, |stat| stat.permissions()) | 0o400)?;

        // Programs list a directory with no call that the broker sees. An empty pointer would break the repository, though.
        let has_placeholder = file.stat.is_none() && matches!(content, Content::GitConfig | Content::Copy { .. });
        if has_placeholder {
            saver.before(Intent::Create(&file.path))?;
            replace(file, b"", request.mode)?;
        }

        let first_content = file.stat.map(|_| shown);
        self.drafts.push(Draft { path: file.path.clone(), file: draft, first_content, has_placeholder });
        Ok(request.answer_with(given))
    }

    pub(super) fn install_closed_drafts(&mut self, saver: &mut Saver) {
        let closed: Vec<Draft> = self.drafts.extract_if(.., |draft| draft.file.try_lock().is_ok()).collect();
        for draft in closed {
            let Ok(_turn) = self.take_turn() else { continue };
            // The command can no longer be told. A refusal has been noted for the result.
            if let Err(error) = self.install_draft(&draft, saver) {
                tracing::debug!(%error, path = %draft.path.display(), "a draft was not installed");
                let _ = self.remove_placeholder(&draft, saver);
            }
        }
    }

    fn install_draft(&mut self, draft: &Draft, saver: &mut Saver) -> io::Result<()> {
        let file = self.entry_at(&draft.path)?;
        let (area, rule) = self.check_changeable(&file.path)?;
        let Rule::Checked(content) = rule else { return Err(Errno::NOENT.into()) };
        let bytes = read_small(&draft.file).map_err(|_| self.refuse(&file.path, content.protection()))?;
        if draft.first_content.as_ref() == Some(&bytes) {
            return Ok(());
        }

        let bytes = self.check_content(&area, &file, &content, bytes)?;
        saver.before(Intent::Write { path: &file.path, only_appends: false })?;
        replace(&file, &bytes, fs::stat_open(&draft.file)?.permissions())
    }

    /// Checks what a file is to hold. It returns that with the logins back in, which the command was not shown.
    pub(super) fn check_content(
        &mut self,
        area: &Area,
        file: &Resolved,
        content: &Content,
        mut new: Vec<u8>,
    ) -> io::Result<Vec<u8>> {
        let old = content_of(file)?;
        if let Some(logins) = Secrets::in_bytes(&file.path, &old) {
            new = logins.restored_in(&new);
            // In a larger file nobody would look for them.
            if new.len() as u64 > MAX_SEARCHED_BYTES {
                return Err(self.keep_secret(&file.path));
            }
        }
        content
            .check(&self.reachable(area, &file.path), &old, &new, &self.classifier)
            .map_err(|why| self.refuse(&file.path, why))?;
        self.check_reshaping(area, &file.path, true)?;
        Ok(new)
    }

    /// Checks an entry that is about to come or go, since that may decide whether git takes its directory for its own.
    pub(super) fn check_reshaping(&mut self, area: &Area, entry: &Path, will_exist: bool) -> io::Result<()> {
        let directory = entry.parent().unwrap_or(entry);
        if self.classifier.allows_protected(directory) {
            return Ok(());
        }
        if will_exist && area.role >= Role::Granted && repositories::is_named_git(entry) {
            self.protections().check_new_working_tree(directory).map_err(|why| self.refuse(entry, why))?;
        }

        let reachable = self.reachable(area, entry);
        let check = |guard: &mut Self| {
            repositories::check_reshaping(&reachable, will_exist, &guard.classifier)
                .map_err(|why| guard.refuse(directory, why))
        };
        if !check(self)? || !will_exist {
            return Ok(());
        }

        // The command may have these open from the time when they were ordinary files, and may be writing to them now.
        for name in CHECKED_FILES {
            let file = self.entry_at(&directory.join(name))?;
            if let Some(stat) = file.stat {
                replace(&file, &content_of(&file)?, stat.permissions())?;
            }
        }
        check(self).map(drop)
    }

    fn remove_placeholder(&self, draft: &Draft, saver: &mut Saver) -> io::Result<()> {
        let file = self.entry_at(&draft.path)?;
        let is_placeholder = draft.has_placeholder && file.stat.is_some_and(|stat| stat.size() == 0);
        let Some((directory, name)) = file.entry().filter(|_| is_placeholder) else { return Ok(()) };
        saver.before(Intent::Remove(&file.path))?;
        fs::remove_file(directory, name)
    }
}

/// Puts a new file in place, to which no other process has a descriptor.
pub fn replace(file: &Resolved, content: &[u8], permissions: u32) -> io::Result<()> {
    let (directory, name) = file.entry().ok_or(Errno::INVAL)?;
    let temporary = std::ffi::OsString::from(format!(".toolcrib-{:016x}.lock", fastrand::u64(..)));
    let mut new = fs::create_file(directory, &temporary, 0o600)?;
    let installed = (new.write_all(content))
        .and_then(|()| fs::set_permissions(&new, permissions | 0o400))
        .and_then(|()| fs::rename(directory, &temporary, directory, name));
    installed.inspect_err(|_| {
        let _ = fs::remove_file(directory, &temporary);
    })
}
