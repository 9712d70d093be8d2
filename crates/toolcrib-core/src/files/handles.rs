use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::stage::report;
use super::{
    Change, Expect, FileBackend, FileBytes, Found, Lines, Listing, Operation, ReadBytes, ReadLines, Search, Stage,
    Undo, Walk, Write,
};
use super::{Review, Reviewed, Undone};
use crate::ports::open_owned;
use crate::{Access, Bytes, Config, ErrorCode, Handle, Ports, Result, Scope, text};

/// Reads the workspace, inside the jail and short of the deny list.
#[derive(Clone)]
pub struct Files {
    ports: Arc<Ports>,
    config: Arc<Config>,
    outside_jail: bool,
    may_change: bool,
}

impl Handle for Files {
    const ACCESS: Access = Access::READ;

    fn grant(scope: &Scope) -> Self {
        Self {
            ports: scope.ports.clone(),
            config: scope.config.clone(),
            outside_jail: scope.lifts_jail(),
            may_change: scope.access.intersects(Access::CHANGE),
        }
    }
}

impl Files {
    fn backend(&self) -> Result<Arc<dyn FileBackend>> {
        self.ports.get()
    }

    fn whole(&self, path: &str) -> ReadBytes {
        ReadBytes::default().path(path).max_bytes(self.config.max_file_bytes.bytes())
    }

    /// A whole file, up to `max_file_bytes`.
    pub async fn read(&self, path: &str) -> Result<FileBytes> {
        self.read_bytes(self.whole(path)).await
    }

    /// As [`Files::read`], for a file that the model will see: see [`ReadLines::remember`].
    pub async fn read_to_show(&self, path: &str) -> Result<FileBytes> {
        self.read_bytes(self.whole(path).remember(true)).await
    }

    /// A whole text file, in whichever encoding it has.
    pub async fn read_text(&self, path: &str) -> Result<String> {
        let file = self.read(path).await?;
        crate::blocking(move || Ok(text::decode(&file.path, &file.bytes, None)?.text.into_owned())).await
    }

    /// Part of a file of any size. A stream of these should check that `version` stays the same.
    pub async fn read_range(&self, path: &str, offset: u64, length: u64) -> Result<FileBytes> {
        self.read_bytes(ReadBytes::default().path(path).offset(offset).length(length)).await
    }

    /// A window of lines. A limit that is left at 0 comes from the settings.
    pub async fn read_lines(&self, mut request: ReadLines) -> Result<Lines> {
        fill(&mut request.max_lines, self.config.max_lines);
        fill(&mut request.max_bytes, self.config.max_read_bytes.bytes());
        fill(&mut request.max_line_length, self.config.max_line_length);
        self.backend()?.read_lines(request.outside_jail(self.outside_jail)).await
    }

    /// The entries beneath a directory. A `limit` that is left at 0 is `max_glob_matches`.
    pub async fn walk(&self, mut request: Walk) -> Result<Listing> {
        fill(&mut request.limit, self.config.max_glob_matches);
        self.backend()?.walk(request).await
    }

    /// The matches of a pattern. A `limit` that is left at 0 is `max_grep_matches`.
    pub async fn search(&self, mut request: Search) -> Result<Found> {
        fill(&mut request.limit, self.config.max_grep_matches);
        self.backend()?.search(request.for_change(self.may_change)).await
    }

    /// Whether this call was given both keys of the unsafe override.
    pub fn is_unjailed(&self) -> bool {
        self.outside_jail
    }

    /// The absolute path that `path` leads to, whether or not anything is there.
    pub async fn resolve(&self, path: &str) -> Result<String> {
        Ok(self.backend()?.resolve(vec![path.to_owned()]).await?.concat())
    }

    /// Bytes, with every option of the request.
    pub async fn read_bytes(&self, request: ReadBytes) -> Result<FileBytes> {
        self.backend()?.read_bytes(request.outside_jail(self.outside_jail)).await
    }

    /// The undo journal, newest first.
    pub async fn changes(&self, limit: usize) -> Result<Vec<Change>> {
        self.backend()?.changes(limit).await
    }

    /// Some changes, and perhaps their diff.
    pub async fn review(&self, request: Review) -> Result<Reviewed> {
        self.backend()?.review(request).await
    }
}

fn fill<T: Default + PartialEq>(limit: &mut T, setting: T) {
    if *limit == T::default() {
        *limit = setting;
    }
}

/// Stages changes to the workspace. They are committed together, undoably, when the tool returns success.
///
/// If a file changed after it was loaded, a tool that takes only file handles is run again.
#[derive(Clone)]
pub struct Changes {
    files: Files,
    stage: Arc<Stage>,
    refusals: Arc<Refusals>,
}

/// The fingerprints of the session's latest changes that were refused as likely mistakes.
#[derive(Default)]
struct Refusals(Mutex<VecDeque<u64>>);

const MAX_REFUSALS: usize = 100;

impl Handle for Changes {
    const ACCESS: Access = Access::READ.and(Access::CHANGE);
    const UNASKED: Access = Access::READ;

    fn grant(scope: &Scope) -> Self {
        Self { files: Files::grant(scope), stage: scope.stage.clone(), refusals: scope.session.state() }
    }
}

impl Changes {
    /// The handle for reading.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// Reads a file in order to change it.
    pub async fn load(&self, path: &str) -> Result<FileBytes> {
        self.files.read_bytes(self.files.whole(path).for_change(true)).await
    }

    /// As [`Changes::load`], with `None` for a file that does not exist.
    pub async fn load_if_present(&self, path: &str) -> Result<Option<FileBytes>> {
        match self.load(path).await {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            loaded => loaded.map(Some),
        }
    }

    /// As [`Changes::load_if_present`], for a tool that replaces all of the file. It is `conflict` if someone else has
    /// changed the file since this session read it.
    pub async fn load_to_overwrite(&self, path: &str) -> Result<Option<FileBytes>> {
        match self.files.read_bytes(self.files.whole(path).for_change(true).to_overwrite(true)).await {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            loaded => loaded.map(Some),
        }
    }

    /// Notes that a change with this fingerprint is refused, and says whether the session has asked for it before.
    #[doc(hidden)]
    pub fn is_asked_again(&self, fingerprint: u64) -> bool {
        let mut refusals = self.refusals.0.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.contains(&fingerprint) {
            return true;
        }
        refusals.push_front(fingerprint);
        refusals.truncate(MAX_REFUSALS);
        false
    }

    /// Replaces a loaded file's bytes, provided that it is still as it was loaded.
    pub fn replace(&self, loaded: &FileBytes, content: Vec<u8>) {
        self.write(&loaded.path, Some(loaded), content);
    }

    /// Writes `path`, provided that it is still as [`Changes::load_if_present`] found it.
    pub fn write(&self, path: &str, loaded: Option<&FileBytes>, content: Vec<u8>) {
        let expect = Expect::as_loaded(loaded);
        self.stage(Operation::Write(Write::default().path(path).content(content).expect(expect)));
    }

    /// Stages any operation.
    pub fn stage(&self, operation: Operation) {
        self.stage.lock().operations.push(operation);
    }

    /// As [`Changes::load`], but a link is loaded as the text of its target.
    pub async fn load_link(&self, path: &str) -> Result<FileBytes> {
        self.files.read_bytes(self.files.whole(path).for_change(true).link_itself(true)).await
    }

    /// Has the staged operations checked and not carried out.
    pub fn set_dry_run(&self, dry_run: bool) {
        self.stage.lock().dry_run = dry_run;
    }

    /// Fails now, as the commit would, if `operation` cannot be carried out. It stages nothing.
    pub async fn check(&self, operation: Operation) -> Result<()> {
        let trial = super::ChangeSet::default().operations(vec![operation]).dry_run(true);
        self.files.backend()?.commit(trial.outside_jail(self.files.outside_jail)).await.map(drop)
    }

    /// Starts content that is too big to hold in memory.
    pub async fn spool(&self) -> Result<Spool> {
        let backend = self.files.backend()?;
        open_owned(async move { Ok(Spool { id: backend.spool(None, Bytes::default()).await?, backend }) }).await
    }

    /// Writes `path` from spooled content.
    pub fn write_spooled(&self, path: &str, spool: Spool, expect: Expect) {
        self.stage(Operation::Write(Write::default().path(path).spool(spool.id).expect(expect)));
        self.stage.lock().spools.push(spool);
    }

    /// Reverses a change at once, and returns it.
    pub async fn undo(&self, request: Undo) -> Result<Undone> {
        let ports = &self.files.ports;
        let _hold = ports.call().hold()?;
        let undone = self.files.backend()?.undo(request).await?;
        report(ports.call(), undone.committed.clone());
        Ok(undone)
    }
}

/// Content on its way to a file, held on disk outside the workspace. Dropping it leaves nothing behind.
pub struct Spool {
    id: u64,
    backend: Arc<dyn FileBackend>,
}

impl Spool {
    /// Adds to the end.
    pub async fn append(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.backend.spool(Some(self.id), Bytes(bytes)).await.map(drop)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.backend.release(self.id);
    }
}
