//! The guard: keeps a sandboxed command from secrets, and from planting what would run later outside the sandbox.
//!
//! Mounts can cover only what exists, and Landlock can deny nothing beneath a directory that it allows. So the broker
//! stops each call that opens or changes a file, and judges it by the path that it really leads to.
//!
//! The guard never lets such a call continue, because another thread could change the path after the check. It makes the
//! call itself, on the directory that it checked, and hands the descriptor in. That puts it outside Landlock, so where
//! there are no mounts it also holds the command to the policy's paths.
//!
//! | Module | Its part |
//! | --- | --- |
//! | [`areas`] | Which part of the policy a path lies in |
//! | [`opening`], [`names`], [`moves`] | The calls: opening a file, making and removing a name, renaming and linking |
//! | [`secrets`], [`own`] | What is secret, and the masks that stand in for it. What the sandbox made itself is not |
//! | [`checked`] | Files such as git's settings, which may be written with some contents only |
//! | [`kernel_files`], [`fifos`] | Files that depend on who opens them, or on who has them open |
//! | [`overlay`] | Renaming a directory in a fork |
//! | [`sockets`], [`signals`] | What namespaces would have hidden, where there are none |

mod areas;
mod checked;
mod fifos;
mod kernel_files;
mod moves;
mod names;
mod opening;
mod overlay;
mod own;
mod secrets;
mod signals;
mod sockets;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::report::{CommandNote, Protection, RefusedChange};
use toolcrib_sys::fs::{self, Stat};
use toolcrib_sys::sandbox::on_behalf::Unprivileged;
use toolcrib_sys::sandbox::{Answer, Call, Filter, Notification};
use toolcrib_sys::{Errno, process};
use toolcrib_workspace::classifier::Classifier;
use toolcrib_workspace::classifier::protection::{Protections, Rule, repositories};
use toolcrib_workspace::recording::Intent;

use super::caller::Caller;
use super::calls::{self, Operation};
use super::queue::Queue;
use super::resolve::Resolved;
use super::saving::{Descendants, Record};
use crate::policy::{Area, GuardPlan, Role};
use crate::refusals::MAX_REFUSALS;
use areas::Areas;
use sockets::Sockets;

/// How often an idle broker looks whether what it waits for has happened.
const IDLE_INTERVAL: Duration = Duration::from_millis(10);

/// Takes what the command's result should say of the guard's work.
pub type Reporter = Box<dyn FnMut(CommandNote) + Send>;

pub struct Guard {
    areas: Areas,
    classifier: Arc<Classifier>,
    /// Read when the command first changes something.
    protections: Option<Protections>,
    secrets: secrets::State,
    own: own::OwnFiles,
    drafts: Vec<checked::Draft>,
    waiting_opens: Vec<fifos::WaitingOpen>,
    /// Sockets that the command is binding in a shared directory, each with the thread that is doing so.
    unclaimed_sockets: Vec<(PathBuf, u32)>,
    /// The directory that is `/` to the command. It is known from the first call on.
    root: Option<OwnedFd>,
    terminals: kernel_files::Terminals,
    sockets: Option<Sockets>,
    checks_signals: bool,
    /// See [`Turn`].
    lock: Arc<File>,
    reporter: Reporter,
    reported: Vec<CommandNote>,
}

/// How a call is answered. `None` if that is done later.
pub type Reply = Option<Answer>;

/// Has the recorder save what the guard is about to change.
pub struct Saver<'a, 'r> {
    recorder: Option<&'a mut (dyn Record + 'r)>,
    queue: &'a Queue,
    thread_id: u32,
    /// The guard acts with no more rights than the command has. Only saving needs root's.
    unprivileged: Unprivileged,
}

impl<'a, 'r> Saver<'a, 'r> {
    pub fn new(recorder: Option<&'a mut (dyn Record + 'r)>, queue: &'a Queue, thread_id: u32) -> io::Result<Self> {
        Ok(Self { recorder, queue, thread_id, unprivileged: Unprivileged::begin()? })
    }

    fn before(&mut self, intent: Intent) -> io::Result<()> {
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        self.unprivileged.except_for(|| recorder.before(self.thread_id, intent, &Descendants(self.queue)))
    }
}

/// While one broker checks and makes a change, those of the session's other commands wait. Otherwise one of them could
/// move the directory that was checked.
struct Turn(Arc<File>);

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Guard {
    /// `streams` are the command's stdin, stdout and stderr, which it may open again.
    pub fn new(plan: &GuardPlan, streams: [Stat; 3], reporter: Reporter) -> io::Result<Self> {
        Ok(Self {
            areas: Areas::new(plan),
            classifier: Classifier::new(plan.classifier.clone()).map_err(io::Error::other)?,
            protections: None,
            secrets: secrets::State::new(plan),
            own: own::OwnFiles::new(&plan.session),
            drafts: Vec::new(),
            waiting_opens: Vec::new(),
            unclaimed_sockets: Vec::new(),
            root: None,
            terminals: kernel_files::Terminals::new(streams),
            sockets: plan.network.map(|network| Sockets::new(network, &plan.session)),
            checks_signals: plan.checks_signals,
            lock: Arc::new(File::options().append(true).create(true).open(plan.session.join("turn"))?),
            reporter,
            reported: Vec::new(),
        })
    }

    pub fn add_rules(&self, filter: &mut Filter) {
        calls::stop_writes(filter);
        calls::stop_all_but_writes(filter, !self.areas.is_mounted);
        secrets::stop_stat_of_masks(filter);
        if let Some(sockets) = &self.sockets {
            sockets.add_rules(filter);
        }
        if self.checks_signals {
            signals::add_rules(filter);
        }
    }

    /// An error is the one to fail the call with.
    pub fn answer(&mut self, call: &Notification, caller: &Caller, saver: &mut Saver) -> io::Result<Reply> {
        if self.root.is_none() {
            self.root = Some(caller.root()?.handle.try_clone()?);
        }
        self.catch_up(saver);
        let reply = self.answer_by_kind(call, caller, saver);
        self.waiting_opens.retain_mut(|open| open.try_again(saver.queue.listener()));
        reply
    }

    /// How long an idle broker may wait before it calls [`Guard::catch_up`].
    pub fn next_look(&self) -> Option<Duration> {
        let is_idle = self.drafts.is_empty() && self.waiting_opens.is_empty() && self.unclaimed_sockets.is_empty();
        (!is_idle).then_some(IDLE_INTERVAL)
    }

    /// Acts on what has happened with no call that the broker sees. It also runs before each call.
    pub fn catch_up(&mut self, saver: &mut Saver) {
        self.install_closed_drafts(saver);
        self.waiting_opens.retain_mut(|open| open.try_again(saver.queue.listener()));
        self.claim_bound_sockets(saver);
    }

    fn answer_by_kind(&mut self, call: &Notification, caller: &Caller, saver: &mut Saver) -> io::Result<Reply> {
        match (call.call, &mut self.sockets) {
            (Call::Fstat | Call::Newfstatat, _) => return self.secrets.answer_stat(call, caller).map(Some),
            (Call::Socket, Some(sockets)) => return sockets.create(call).map(Some),
            (Call::Listen, Some(sockets)) => return sockets.listen(call, caller).map(Some),
            (Call::Connect, Some(sockets)) => return sockets.connect(call, caller, &self.areas, saver.queue),
            (other, _) if signals::is_stopped(other) => return signals::check(call).map(Some),
            _ => {}
        }
        if let (Call::Bind, Some(sockets)) = (call.call, &mut self.sockets)
            && sockets.binds_itself(call, caller)?
        {
            return Ok(Some(Answer::Done));
        }

        let Some(operation) = calls::decode(call, caller)? else { return Ok(Some(Answer::Continue)) };
        let _turn = if operation.only_reads() { None } else { Some(self.take_turn()?) };
        match operation {
            Operation::Open { file, flags, mode } => return self.open(call, caller, &file, flags, mode, saver),
            Operation::Create(entry, node) => return self.create(caller, &entry, &node, saver).map(Some),
            Operation::Truncate { file, length } => self.truncate(caller, &file, length, saver)?,
            Operation::Remove { entry, is_directory } => self.remove(caller, &entry, is_directory, saver)?,
            Operation::ChangeAttribute(file, change) => self.change_attribute(caller, &file, &change, saver)?,
            Operation::Link { from, to } => self.link(caller, &from, &to, saver)?,
            Operation::Rename { from, to, flags } => self.rename(caller, &from, &to, flags, saver)?,
        }
        Ok(Some(Answer::Done))
    }

    fn take_turn(&self) -> io::Result<Turn> {
        self.lock.lock()?;
        Ok(Turn(self.lock.clone()))
    }

    fn protections(&mut self) -> &mut Protections {
        self.protections.get_or_insert_with(|| self.classifier.protections())
    }

    /// The area in which a path may be changed, and what the path is there. It fails if the path is fixed.
    fn check_changeable(&mut self, path: &Path) -> io::Result<(Area, Rule)> {
        let area = self.areas.for_writing(path)?;
        let rule = if area.role >= Role::Granted {
            self.protections().rule_for(area.top(), path)
        } else if self.classifier.allows_protected(path) {
            Rule::Free
        } else {
            repositories::rule_in_scratch(&self.reachable(&area, path))
        };
        match rule {
            Rule::Fixed(protection) => Err(self.refuse(path, protection)),
            rule => Ok((area, rule)),
        }
    }

    /// A path by which the broker reaches what the command knows as `path`. Only a sandbox's own mounts differ.
    fn reachable(&self, area: &Area, path: &Path) -> PathBuf {
        match &self.root {
            Some(root) if self.areas.is_mounted && area.role < Role::Granted => {
                fs::short_path(root, "").join(path.strip_prefix("/").unwrap_or(path))
            }
            _ => path.to_owned(),
        }
    }

    /// The entry that the command knows as `path`, which has no links in it.
    fn entry_at(&self, path: &Path) -> io::Result<Resolved> {
        Resolved::beneath(self.root.as_ref().ok_or(Errno::NOENT)?, path.to_owned())
    }

    /// Notes the refusal for the result, and gives the error for the call.
    fn refuse(&mut self, path: &Path, protection: Protection) -> io::Error {
        // Agents try such writes at every start and do without. Notes on them would crowd out those that matter.
        if protection != Protection::AgentSettings {
            self.note(CommandNote::ChangeRefused(RefusedChange { path: self.classifier.shown(path), protection }));
        }
        Errno::ROFS.into()
    }

    fn note(&mut self, note: CommandNote) {
        if self.reported.len() < MAX_REFUSALS && !self.reported.contains(&note) {
            self.reported.push(note.clone());
            (self.reporter)(note);
        }
    }
}

fn umask_of(caller: &Caller) -> io::Result<u32> {
    Ok(process::umask_of(caller.thread_id()).ok_or(Errno::SRCH)?)
}
