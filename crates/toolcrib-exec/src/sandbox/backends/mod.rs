//! The back ends, which each translate a [`Policy`] into the terms of one kind of sandbox.
//!
//! To add one, write a file here with a [`Backend`] and its [`Candidate`], and list that in [`CANDIDATES`]. Its name is a
//! value of the `sandbox_runtime` setting. Nothing outside this module asks which back end is in use, only for its
//! [`Features`].

mod bubblewrap;
mod container;
mod landlock;
mod seatbelt;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use toolcrib_core::config::SandboxRuntime;
use toolcrib_core::process::Finished;
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, ErrorCode, Result};

use crate::command::Command;
use crate::environment::Environment;
use crate::policy::{Mount, Policy};
use crate::runner::Runner;
use crate::scratch::Scratch;

/// In the order in which `auto` tries them.
static CANDIDATES: [Candidate; 4] =
    [bubblewrap::CANDIDATE, landlock::CANDIDATE, seatbelt::CANDIDATE, container::CANDIDATE];

/// A shortfall of the back ends whose caps the supervisor enforces on Linux.
const CAPS_ARE_POLLED: &str = "memory and processes are checked every 20 ms, so they can overshoot for that long";

/// A shortfall of the back ends that have no guard.
const ONLY_WHAT_EXISTS: &str = "only the secrets, hooks and settings that exist at a command's start are protected, tracked \
                                secrets and logins inside files are not masked, and git's settings cannot be changed";

/// A kind of sandbox that this machine may have.
pub struct Candidate {
    pub runtime: SandboxRuntime,
    /// Whether it can exist on this operating system.
    suits_this_system: bool,
    /// What the operator can do if it does not work.
    pub fix: &'static str,
    /// Looks for what it needs. What it finds has yet to pass a trial.
    pub find: fn(Search<'_>) -> BoxFuture<'_, Found>,
}

/// A back end, or why there is none.
type Found = Result<Arc<dyn Backend>, String>;

/// What a back end is looked for with.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub config: &'a Config,
    pub environment: &'a Environment,
    pub runner: &'a Runner,
    /// What a container would run.
    pub image: &'a str,
}

pub trait Backend: Send + Sync {
    fn features(&self) -> Features;

    /// Changes `command`, which is what should run inside, into the command that runs that under the policy.
    fn translate(&self, command: &mut Command, translation: &Translation) -> Result<()>;

    /// Whether the supervisor's broker can see the system calls of what runs in it, on this machine. If not, undo has
    /// to sweep the workspace around each command.
    fn allows_broker(&self) -> bool {
        false
    }

    /// What `doctor` says of it. `has_namespaces` is whether its commands can join a keeper's.
    fn promises(&self, has_namespaces: bool) -> Promises;

    /// The back end to use in this one's place, if its trial run showed that it needs adjusting.
    fn corrected_by(&self, _trial: &Finished) -> Option<Arc<dyn Backend>> {
        None
    }
}

/// The ways in which back ends differ for the code that builds a policy.
#[derive(Clone, Copy, Default)]
pub struct Features {
    /// It has its own system and programs, and sees none of this machine's.
    pub is_container: bool,
    /// It can put a directory at `/tmp`.
    pub has_own_tmp: bool,
    /// It has process ids of its own, so the supervisor cannot tell what runs in it.
    pub has_own_processes: bool,
    /// It can hide or freeze a path beneath a writable one, if it is told the path beforehand.
    pub can_mask: bool,
    /// The broker can guard what runs in it, on this machine.
    pub has_guard: bool,
    /// It can start inside a keeper's namespaces, which give it the session's loopback and cache layers.
    pub joins_namespaces: bool,
}

impl Features {
    /// Whether it masks by rules, which need no file to hold on to and leave a file's metadata as it is.
    pub fn masks_by_rules(self) -> bool {
        self.can_mask && !self.has_own_tmp
    }
}

/// What a back end is to enforce, and what it may use for that.
pub struct Translation<'a> {
    pub policy: &'a Policy,
    /// The policy's files as mounts.
    pub mounts: &'a [Mount],
    pub scratch: &'a Scratch,
    /// The directory that is to be the command's `/tmp`.
    pub tmp: &'a Path,
    pub config: &'a Config,
    /// The command only holds the sandbox open, for others to enter.
    pub stays_open: bool,
}

pub struct Promises {
    pub enforces: &'static str,
    pub shortfalls: Vec<&'static str>,
}

impl Candidate {
    /// What `auto` tries, in order.
    pub fn for_this_system() -> impl Iterator<Item = &'static Self> {
        CANDIDATES.iter().filter(|candidate| candidate.suits_this_system)
    }

    pub fn named(runtime: SandboxRuntime) -> Option<&'static Self> {
        CANDIDATES.iter().find(|candidate| candidate.runtime == runtime)
    }
}

/// The value of `sandbox_runtime` that stands for `runtime`.
pub fn runtime_name(runtime: SandboxRuntime) -> String {
    serde_json::json!(runtime).as_str().unwrap_or_default().to_owned()
}

/// Advice for an operator who has this `sandbox_runtime`, and no sandbox that works.
pub fn how_to_get_one(setting: SandboxRuntime) -> String {
    let candidate = match setting {
        SandboxRuntime::Auto => Candidate::for_this_system().next(),
        named => Candidate::named(named),
    };
    let step = candidate.map_or("set `sandbox_runtime` to auto", |candidate| candidate.fix);
    format!("To get one, {step}; `toolcrib doctor` says more")
}

/// Why a program of toolcrib's own choosing failed: its timeout, or else the last line of its stderr.
pub fn complaint(finished: &Finished) -> Option<String> {
    if let Some(seconds) = finished.timed_out {
        return Some(format!("it gave no answer in {seconds} s"));
    }
    let stderr = finished.stderr.text();
    let last = stderr.lines().rev().find(|line| !line.trim().is_empty() && !line.contains("--help"))?;
    Some(shorten(last.trim().trim_end_matches('.'), 300).into_owned())
}

#[derive(Clone, Copy)]
struct Owner {
    user: u32,
    group: u32,
}

fn sandbox_user(config: &Config) -> Result<Owner> {
    let setting = config.sandbox_user.as_str();
    let (user, group) = setting.split_once(':').unwrap_or((setting, setting));
    let owner = user.parse().ok().zip(group.parse().ok()).map(|(user, group)| Owner { user, group });
    owner.ok_or_else(|| ErrorCode::BadArguments.with("setting `sandbox_user` must be numbers, such as \"1000:1000\""))
}

/// The entries of `/tmp` that mounts lie beneath. Each is made a mount point, which no command can move, so that one
/// that shares this `/tmp` cannot put a link in the way of another's mounts.
fn covers_in_tmp(mounts: &[Mount]) -> Vec<PathBuf> {
    let is_entry_of_tmp = |path: &&Path| path.parent() == Some("/tmp".as_ref());
    let mut covers: Vec<&Path> =
        mounts.iter().filter_map(|mount| mount.path.ancestors().find(is_entry_of_tmp)).collect();
    covers.dedup();
    covers.retain(|cover| !mounts.iter().any(|mount| cover.starts_with(&mount.path)));
    covers.into_iter().map(Path::to_owned).collect()
}
