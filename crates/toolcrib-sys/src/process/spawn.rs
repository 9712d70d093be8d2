//! Starts a program in a session of its own, and confines it before its first instruction.
//!
//! Everything in a [`Setup`] is applied by the child, between `fork` and `exec`. The parent keeps its own namespaces,
//! rights and limits. The child has a socket to the parent meanwhile, for its seccomp listener or the step that failed.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::linux;
use super::records::Mark;
use crate::descriptor;
use crate::resource::{self, Resource};
use crate::sandbox::{Filter, Landlock, Listener, Namespaces, system};

/// What the child writes to its socket if it could not enter the namespaces.
const NAMESPACES_FAILED: u8 = 1;

/// What is done to a child before its program starts.
pub struct Setup {
    pub directory: OwnedFd,
    /// Entering them also replaces `directory`.
    pub namespaces: Option<Namespaces>,
    /// Its stdin is a terminal, which becomes its controlling one.
    pub takes_terminal: bool,
    /// Hard limits. One that the system refuses is passed over.
    pub limits: Vec<(Resource, u64)>,
    /// Lets [`super::kill_marked`] find it and its descendants.
    pub mark: Option<Mark>,
    /// How many processors it may run on. macOS can't enforce this.
    pub processors: Option<usize>,
    /// With this it also loses all capabilities, so that root can't undo the rules.
    pub landlock: Option<Landlock>,
    pub filter: Option<Filter>,
}

impl Setup {
    /// A child that starts in `directory`, and is not confined.
    pub fn new(directory: OwnedFd) -> Self {
        Self {
            directory,
            namespaces: None,
            takes_terminal: false,
            limits: Vec::new(),
            mark: None,
            processors: None,
            landlock: None,
            filter: None,
        }
    }
}

pub struct Spawned {
    pub pid: u32,
    /// Where the calls arrive that the filter stops, if it stops any.
    pub listener: Option<Listener>,
}

#[derive(Debug)]
pub enum SpawnError {
    /// The child could not enter the namespaces, or make its mounts there.
    Namespaces(io::Error),
    Other(io::Error),
}

/// Starts `command`. Collect the child with [`super::reap`]. On Linux it is killed when the calling thread ends.
pub fn spawn(mut command: Command, setup: Setup) -> Result<Spawned, SpawnError> {
    let (mut ours, theirs) = UnixStream::pair().map_err(SpawnError::Other)?;

    // SAFETY: `prepare` makes system calls and allocates. It takes no lock but the allocator's, which the C library
    // leaves usable in a forked child.
    unsafe { command.pre_exec(move || prepare(&setup, &theirs)) };
    let spawned = command.spawn();
    // This closes our copy of the child's socket, so that neither read below can block.
    drop(command);

    match spawned {
        Ok(child) => {
            let listener = descriptor::receive(&ours).ok().map(|[listener]| Listener::new(listener));
            Ok(Spawned { pid: child.id(), listener })
        }
        Err(error) => {
            let mut step = [0];
            let _ = ours.read(&mut step);
            Err(if step == [NAMESPACES_FAILED] { SpawnError::Namespaces(error) } else { SpawnError::Other(error) })
        }
    }
}

/// As [`spawn`], for a filter that stops `exec`. The child cannot start until that call is answered, so `listen` gets the
/// listener at once, on another thread. It returns the child's id, and what `listen` returned.
pub fn spawn_listening<T: Send>(
    mut command: Command,
    setup: Setup,
    listen: impl FnOnce(Listener) -> T + Send,
) -> io::Result<(u32, Option<T>)> {
    let (ours, theirs) = UnixStream::pair()?;

    // SAFETY: as in `spawn`.
    unsafe { command.pre_exec(move || prepare(&setup, &theirs)) };
    std::thread::scope(|scope| {
        let receive = || descriptor::receive(&ours).ok().map(|[listener]| listen(Listener::new(listener)));
        let listening = std::thread::Builder::new().spawn_scoped(scope, receive)?;
        let spawned = command.spawn();
        // This closes our copy of the child's socket, so that the thread cannot wait for ever.
        drop(command);

        let listened = listening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((spawned?.id(), listened))
    })
}

/// Has this process lead a session, and end with its parent.
fn begin_session() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    Ok(())
}

/// Runs in the child. Only the number of an error reaches the parent.
fn prepare(setup: &Setup, mut parent: &UnixStream) -> io::Result<()> {
    match &setup.namespaces {
        None => rustix::process::fchdir(&setup.directory)?,
        Some(namespaces) => system::enter_namespaces(namespaces).inspect_err(|_| {
            let _ = parent.write(&[NAMESPACES_FAILED]);
        })?,
    }

    if let Some(mark) = setup.mark {
        linux::set_mark(mark);
    }
    begin_session()?;
    if setup.namespaces.as_ref().is_some_and(|namespaces| namespaces.sandbox.is_some()) {
        system::fork_into_namespace()?;
        system::drop_capabilities()?;
        begin_session()?;
    }
    if setup.takes_terminal {
        rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
    }

    for (resource, value) in &setup.limits {
        let _ = resource::lower_hard_limit(*resource, *value);
    }
    if let Some(count) = setup.processors {
        system::keep_to_processors(count)?;
    }

    if let Some(landlock) = &setup.landlock {
        system::enforce_landlock(landlock)?;
    }
    if let Some(filter) = &setup.filter
        && let Some(listener) = system::install_filter(filter)?
    {
        descriptor::send(parent, &[listener.as_fd()])?;
    }
    Ok(())
}
