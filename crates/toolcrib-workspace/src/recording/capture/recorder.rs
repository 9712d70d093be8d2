//! The supervisor's half of a capture.
//!
//! This file has the recorder's state, and the one operation that all else comes down to: [`Recorder::touch`], which
//! notes a path and saves what is there. [`intents`](super::intents) says which paths each call touches.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcrib_core::files::Kind;
use toolcrib_core::report::Unsaved;
use toolcrib_sys::Errno;
use toolcrib_sys::fs::Stat;

use super::log::{Effect, Event, Part, Rename};
use super::saving::SavedFiles;
use super::settling::{Settled, Unsettled};
use super::{CapturePlan, Intent, Processes, cut};
use crate::change::{Area, AreaKind, Spot};
use crate::classifier::{Classifier, Lookup};
use crate::git::{self, Role};
use crate::history::{ItemId, Overlay};
use crate::recording::{marker, why_unsaved};
use crate::store::State;

/// Saves what a command is about to destroy. The broker calls [`before`](Self::before) for each call that it stops.
pub struct Recorder {
    pub(super) plan: CapturePlan,
    pub(super) areas: Vec<Area>,
    pub(super) classifier: std::sync::Arc<Classifier>,
    pub(super) lookup: Lookup,
    pub(super) listener: UnixListener,
    pub(super) part: Part,
    /// The paths that this part has noted. It follows the command's renames.
    pub(super) paths: Overlay<Option<Noted>>,
    pub(super) saved: SavedFiles,
    /// Renames that have been let through, and may not have happened yet. Each is with its thread.
    pub(super) renames: Vec<(u32, Rename)>,
    pub(super) unsettled: Unsettled,
    /// The thread whose call is being handled.
    pub(super) thread: u32,
    /// The paths of each thread's last call, which the kernel may not have carried out yet.
    pub(super) last_calls: HashMap<u32, Vec<ItemId>>,
    /// Something has been touched since the last cut.
    pub(super) has_new_work: bool,
    /// What is written after its call has ended is background work. That is not so for a wrapped program's own writes.
    pub(super) can_go_to_background: bool,
}

/// A path that is in the log.
pub(super) struct Noted {
    pub before: State,
    pub saved: Option<u32>,
    pub effect: Effect,
    /// Every write so far went to the end of the file.
    pub is_only_appended_to: bool,
    pub last_thread: u32,
    pub settled: Settled,
    /// For a file of git's values, the saved file with what it held when it last settled.
    pub settled_copy: Option<u32>,
}

/// What a call does to one path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Touch {
    Rename,
    ChangeMode,
    Append,
    /// The bytes may be changed in place, now or under another name.
    Write,
    /// The file loses this name, and keeps its bytes.
    Unlink,
    /// As `Unlink`, and something else is moved there.
    Replace,
}

/// What is at a path.
pub(super) type Found<'a> = Option<(Spot<'a>, Stat)>;

/// Why a call must not go on.
pub(super) enum Refusal {
    OverLimit(PathBuf),
    Failed(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

impl Recorder {
    pub fn open(plan: &CapturePlan) -> io::Result<Self> {
        let open_area = |(top, kind): &(crate::store::AnyPath, AreaKind)| {
            Area::open(&top.0, *kind).ok_or_else(|| io::Error::other(format!("cannot open {}", top.0.display())))
        };
        let areas = plan.areas.iter().map(open_area).collect::<io::Result<_>>()?;
        let classifier = Classifier::new(plan.classifier.clone()).map_err(io::Error::other)?;
        let part = Part::create(plan)?;

        Ok(Self {
            plan: plan.clone(),
            areas,
            lookup: classifier.lookup(),
            classifier,
            listener: cut::listen(&part)?,
            part,
            paths: Overlay::default(),
            saved: SavedFiles::default(),
            renames: Vec::new(),
            unsettled: Unsettled::default(),
            thread: 0,
            last_calls: HashMap::new(),
            has_new_work: false,
            can_go_to_background: true,
        })
    }

    /// Saves what a call would destroy. After an error the call must fail, with that error's number.
    pub fn before(&mut self, thread_id: u32, intent: Intent, processes: &dyn Processes) -> io::Result<()> {
        self.thread = thread_id;
        self.last_calls.remove(&thread_id);
        let Err(refusal) = self.prepare_for(intent, processes) else { return Ok(()) };

        let (why, errno) = match refusal {
            Refusal::OverLimit(path) => {
                (Unsaved::OverLimit { limit: self.plan.max_saved_bytes, largest: self.shown(&path) }, Errno::DQUOT)
            }
            Refusal::Failed(error) => {
                let why = why_unsaved(self.plan.journal(), &self.shown(intent.main_path()), &error);
                (why, Errno::from_io_error(&error).unwrap_or(Errno::IO))
            }
        };
        self.part.note_refusal(&why);
        Err(errno.into())
    }

    /// How long it is until [`serve`](Self::serve) should be called, even if the descriptor is not readable.
    pub fn next_look(&self) -> Option<Duration> {
        self.unsettled.time_to_next_look()
    }

    /// Answers the servers that are asking for a cut, and notes which files the command has done with.
    pub fn serve(&mut self, processes: &dyn Processes) {
        // No thread is stopped here, so none is known to be past its last call.
        self.thread = 0;
        while let Ok((asker, _)) = self.listener.accept() {
            if let Err(error) = self.answer(&asker, processes) {
                tracing::debug!(%error, "a capture was not cut");
            }
        }
        if self.next_look() == Some(Duration::ZERO) {
            self.settle(processes);
        }
    }

    fn shown(&self, path: &Path) -> String {
        self.areas.first().and_then(|root| path.strip_prefix(&root.top).ok()).unwrap_or(path).display().to_string()
    }

    pub(super) fn area_of(&self, path: &Path) -> Option<&Area> {
        self.areas.iter().find(|area| path.starts_with(&area.top))
    }

    pub(super) fn find<'a>(&self, path: &'a Path) -> io::Result<Found<'a>> {
        let Some(area) = self.area_of(path) else { return Ok(None) };
        let Some(spot) = Spot::find_in(area, path)? else { return Ok(None) };
        Ok(spot.stat()?.map(|stat| (spot, stat)))
    }

    /// Whether undo must be able to restore a path.
    pub(super) fn is_covered(&mut self, path: &Path, is_directory: bool) -> bool {
        if self.area_of(path).is_none() || self.classifier.is_protected(path) {
            return false;
        }
        if self.lookup.rebuildable_top(path, is_directory).is_none() || self.noted_at(path).is_some() {
            return true;
        }
        // A rename above it may be all that has made it look rebuildable.
        let original = self.paths.trace_back(path).filter(|original| original != path);
        original.is_some_and(|original| self.lookup.rebuildable_top(&original, is_directory).is_none())
    }

    /// The role of a path that lies inside a git directory.
    pub(super) fn git_role(&self, path: &Path) -> Option<Role> {
        let bare = || self.area_of(path).filter(|area| area.kind == AreaKind::GitDirectory).map(|area| &*area.top);
        let within = path.strip_prefix(git::directory_of(path).or_else(bare)?).ok()?;
        (within != "").then(|| git::role(within))
    }

    pub(super) fn noted_at(&self, path: &Path) -> Option<&Noted> {
        self.paths[self.paths.get(path)?].as_ref()
    }

    /// Notes that a call is about to change a path, and saves the bytes there if it could destroy them.
    pub(super) fn touch(&mut self, path: &Path, found: &Found, touch: Touch) -> Result<(), Refusal> {
        let id = self.paths.item(path);
        if self.was_saved_by_another(id, found) {
            self.save_again(id, path, found)?;
        }

        let earlier = self.paths[id].as_ref();
        let mut before = match (earlier, found) {
            (Some(noted), _) => noted.before.clone(),
            (None, Some((spot, stat))) => spot.unread_state(stat)?.unwrap_or(State::Absent),
            (None, None) => State::Absent,
        };
        let new_effect = match touch {
            Touch::Rename => Effect::Name,
            Touch::ChangeMode => Effect::Mode,
            Touch::Append | Touch::Write | Touch::Unlink => Effect::Content,
            Touch::Replace => Effect::Arrival,
        };
        let effect = earlier.map_or(new_effect, |noted| noted.effect.max(new_effect));
        let is_in_the_log = earlier.is_some_and(|noted| noted.effect == effect && noted.settled == Settled::NotYet);
        let is_only_appended_to = touch == Touch::Append && earlier.is_none_or(|noted| noted.is_only_appended_to);
        let settled_copy = earlier.and_then(|noted| noted.settled_copy);
        let mut saved = earlier.and_then(|noted| noted.saved);

        if !is_in_the_log {
            if saved.is_none() && effect >= Effect::Content && before.kind() == Some(Kind::File) {
                (before, saved) = self.save(path, found, touch, before)?;
            }
            self.part.write(&Event::Touched { path: path.into(), before: before.clone(), saved, effect })?;
            self.unsettled.add(id);
        }

        self.has_new_work = true;
        let last_thread = self.thread;
        self.last_calls.entry(last_thread).or_default().push(id);
        self.paths[id] = Some(Noted {
            before,
            saved,
            effect,
            is_only_appended_to,
            last_thread,
            settled: Settled::NotYet,
            settled_copy,
        });
        Ok(())
    }

    /// Saves someone else's version of a file, which is now the one for an undo to bring back.
    fn save_again(&mut self, id: ItemId, path: &Path, found: &Found) -> Result<(), Refusal> {
        let Some((spot, stat)) = found else { return Ok(()) };
        self.check_limit(path, stat)?;
        let saved = self.saved.copy(&mut self.part, spot, stat)?;
        let found = State::unread_file(stat);
        self.part.write(&Event::Resaved { path: path.into(), found: found.clone(), saved })?;

        if let Some(noted) = &mut self.paths[id] {
            noted.before = found;
            noted.saved = Some(saved);
        }
        Ok(())
    }

    /// Returns the state whose bytes were saved, and the saved file's name.
    fn save(
        &mut self,
        path: &Path,
        found: &Found,
        touch: Touch,
        before: State,
    ) -> Result<(State, Option<u32>), Refusal> {
        // Someone else has taken the file away since the command moved it or set its mode.
        let Some((spot, stat)) = found.as_ref().filter(|(_, stat)| stat.kind() == Kind::File) else {
            return Ok((State::Absent, None));
        };
        if let Some(shared) = self.saved.shared(spot, stat) {
            return Ok((shared.before.clone(), Some(shared.name)));
        }

        // A repository is of no use without its objects, however large, and git never writes to one.
        let is_git_object = self.git_role(path) == Some(Role::Object);
        if !is_git_object {
            self.check_limit(path, stat)?;
        }
        let counted = self.saved.bytes;
        let can_link = matches!(touch, Touch::Unlink | Touch::Replace) && (stat.links() == 1 || is_git_object);
        let name = if can_link {
            self.saved.link(&mut self.part, spot, stat)?
        } else {
            self.saved.copy(&mut self.part, spot, stat)?
        };
        if is_git_object {
            self.saved.bytes = counted;
        }
        Ok((before, Some(name)))
    }

    pub(super) fn check_limit(&self, path: &Path, stat: &Stat) -> Result<(), Refusal> {
        if self.saved.bytes.saturating_add(stat.allocated_bytes()) > self.plan.max_saved_bytes {
            return Err(Refusal::OverLimit(path.to_owned()));
        }
        Ok(())
    }

    pub(super) fn noted(&self, id: ItemId) -> Option<&Noted> {
        self.paths[id].as_ref()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let is_awaited = self.plan.author.run.is_some_and(|run| marker::is_call_active(self.plan.journal(), run));
        if self.plan.author.in_background || !is_awaited {
            self.settle_all();
        }
    }
}

/// It is readable when a server is asking for a cut.
impl AsFd for Recorder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}
