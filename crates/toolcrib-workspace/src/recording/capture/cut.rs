//! Ends a part while its command goes on, so that what it has written so far can become a change.
//!
//! A server connects to the part's socket and sends one byte. The recorder begins a new part and answers with one byte.
//! Then it lets no call through until the server hangs up, so the server sees the files as the old part left them.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;

use super::Processes;
use super::log::{Effect, Event, Part};
use super::recorder::{Noted, Recorder};
use super::saving::{SavedFiles, identity};
use super::settling::{Settled, Unsettled};
use crate::history::{ItemId, Overlay};

const SOCKET: &str = "socket";
/// A recorder that is copying a large file answers late. Its part then waits for the next request.
const MAX_WAIT_FOR_ANSWER: Duration = Duration::from_secs(5);
/// A server that has been stopped must not stop the command for good.
const MAX_PAUSE: Duration = Duration::from_secs(120);

/// The request that says that the command's call has ended. All that it writes afterwards is background work.
const CALL_HAS_ENDED: u8 = b'e';
const CALL_GOES_ON: u8 = b'c';

/// Keeps a recorder's command from changing further files until it is dropped.
pub(super) struct Pause(#[expect(dead_code, reason = "closing it ends the pause")] UnixStream);

/// Asks the recorder of a part to cut it. If the part has nothing in it, the recorder keeps it.
pub(super) fn request(part: &Path, call_has_ended: bool) -> io::Result<Pause> {
    // A socket's path may have about a hundred bytes, which the state directory's alone can exceed.
    let directory = sys::open_directory_by_path(part)?;
    let mut recorder = UnixStream::connect(sys::short_path(&directory, SOCKET))?;
    recorder.set_read_timeout(Some(MAX_WAIT_FOR_ANSWER))?;
    recorder.write_all(&[if call_has_ended { CALL_HAS_ENDED } else { CALL_GOES_ON }])?;
    recorder.read_exact(&mut [0])?;
    Ok(Pause(recorder))
}

pub(super) fn listen(part: &Part) -> io::Result<UnixListener> {
    let listener = UnixListener::bind(sys::short_path(&part.directory, SOCKET))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

impl Recorder {
    pub(super) fn answer(&mut self, mut asker: &UnixStream, processes: &dyn Processes) -> io::Result<()> {
        asker.set_nonblocking(false)?;
        asker.set_read_timeout(Some(MAX_PAUSE))?;
        let mut request = [0];
        asker.read_exact(&mut request)?;

        let goes_to_background =
            request == [CALL_HAS_ENDED] && self.can_go_to_background && !self.plan.author.in_background;
        self.cut(goes_to_background, processes)?;
        asker.write_all(&request)?;
        asker.read(&mut [0]).map(drop)
    }

    fn cut(&mut self, goes_to_background: bool, processes: &dyn Processes) -> io::Result<()> {
        self.follow_renames(&[Path::new("/")], processes)?;
        if !self.renames.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }

        self.has_new_work = false;
        let carried = self.still_being_written(processes);
        let noted = self.paths.ids().filter(|id| self.noted(*id).is_some()).count();
        let has_only_carried = noted == carried.len() && carried.iter().all(|id| !self.has_moved(*id));
        if has_only_carried && !goes_to_background && !self.part.has_news() {
            return Ok(());
        }

        self.plan.author.in_background |= goes_to_background;
        let mut part = Part::create(&self.plan)?;
        let mut paths = Overlay::default();
        let mut saved_files = SavedFiles::default();
        let mut unsettled = Unsettled::default();
        let mut last_calls: HashMap<u32, Vec<ItemId>> = HashMap::new();
        for id in carried {
            let Some((path, noted)) = self.carry(id, &mut part, &mut saved_files)? else { continue };
            let id = paths.item(&path);
            last_calls.entry(noted.last_thread).or_default().push(id);
            paths[id] = Some(noted);
            unsettled.add(id);
        }

        // The listener stays, since the broker is waiting on its descriptor.
        sys::rename(&self.part.directory, SOCKET.as_ref(), &part.directory, SOCKET.as_ref())?;
        self.part = part;
        self.paths = paths;
        self.saved = saved_files;
        self.unsettled = unsettled;
        self.last_calls = last_calls;
        self.lookup = self.classifier.lookup();
        Ok(())
    }

    /// Makes a file that is still being written the work of `other`, with what was saved of it.
    pub(super) fn hand_over(&mut self, path: &Path, other: &mut Self) -> io::Result<()> {
        let Some(id) = self.paths.get(path).filter(|id| !self.has_moved(*id)) else { return Ok(()) };
        let Some((path, noted)) = self.carry(id, &mut other.part, &mut other.saved)? else { return Ok(()) };
        self.paths[id] = None;

        let id = other.paths.item(&path);
        other.paths[id] = Some(noted);
        other.unsettled.add(id);
        other.has_new_work = true;
        Ok(())
    }

    /// Logs that `part` takes a path over from the present one, and returns what is to be noted of it there.
    fn carry(
        &mut self,
        id: ItemId,
        part: &mut Part,
        saved_files: &mut SavedFiles,
    ) -> io::Result<Option<(PathBuf, Noted)>> {
        let Some((path, noted)) = self.paths.current_path(id).zip(self.noted(id)) else { return Ok(None) };
        let saved = noted.saved.map(|name| saved_files.take_over(&self.part, name, part)).transpose()?;
        let noted =
            Noted { before: noted.before.clone(), saved, settled: noted.settled.clone(), settled_copy: None, ..*noted };
        part.write(&Event::Touched {
            path: path.as_path().into(),
            before: noted.before.clone(),
            saved,
            effect: noted.effect,
        })?;
        if let Settled::As(settlement) = &noted.settled {
            part.write(&Event::Settled { path: path.as_path().into(), left: settlement.left.clone(), saved: None })?;
        }
        self.part.write(&Event::Carried { path: path.as_path().into() })?;
        Ok(Some((path, noted)))
    }

    fn has_moved(&self, id: ItemId) -> bool {
        self.paths.original_path(id) != self.paths.current_path(id)
    }

    /// The files that can change with no further call that the broker would stop, and a background process's logs.
    fn still_being_written(&self, processes: &dyn Processes) -> Vec<ItemId> {
        let is_written = |id: &ItemId| self.noted(*id).is_some_and(|noted| noted.effect >= Effect::Content);
        let written: Vec<ItemId> = self.paths.ids().filter(is_written).collect();

        let mut has_returned = HashMap::new();
        for noted in written.iter().filter_map(|id| self.noted(*id)).filter(|noted| noted.settled == Settled::NotYet) {
            has_returned.entry(noted.last_thread).or_insert_with(|| processes.has_returned(noted.last_thread));
        }
        let open = processes.files_open_for_writing();

        let may_change = |id: &ItemId| {
            let Some((path, noted)) = self.paths.current_path(*id).zip(self.noted(*id)) else { return false };
            let is_log = self.plan.author.in_background && noted.is_only_appended_to;
            let is_in_flight = self.last_calls.get(&noted.last_thread).is_some_and(|last| last.contains(id))
                && has_returned.get(&noted.last_thread) == Some(&false);
            let is_open = || match self.find(&path) {
                Ok(Some((_, stat))) => {
                    stat.kind() == Kind::File && open.as_ref().is_none_or(|open| open.contains(&identity(&stat)))
                }
                _ => false,
            };
            is_log || is_in_flight || (!matches!(noted.settled, Settled::As(..)) && is_open())
        };
        written.into_iter().filter(may_change).collect()
    }
}
