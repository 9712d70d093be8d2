//! Keeps a sandbox open for the session, so that a command only has to enter it.
//!
//! Building one takes bubblewrap several processes and a mount for each path. So it is built once, around a shell that
//! waits for a line that never comes. Commands then join that shell's namespaces, where they also see each other.
//!
//! A sandbox serves every command that would get the same mounts. A mount keeps showing a file that has since been
//! replaced, so it counts as the same only while its path leads to the same inode.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolcrib_core::report::CommandCause;
use toolcrib_core::{Result, Session};
use toolcrib_sys::process;

use super::Sandbox;
use super::backends::Translation;
use super::draft::Draft;
use crate::child::Stream;
use crate::command::{Bind, Command, Entry};
use crate::policy::{Mount, Network};
use crate::runner::Running;

/// It says that it is in, and then waits for the server to go.
const WAIT: &str = "echo; read line";

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A project with several virtual environments needs a sandbox for each. The one that was used longest ago goes.
const MAX_SANDBOXES: usize = 4;

/// It ends when the session and each command in it have let go of it.
pub struct Lasting {
    /// Its first process.
    pub pid: u32,
    shape: Shape,
    running: parking_lot::Mutex<Running>,
}

/// All that decides what is seen inside.
#[derive(PartialEq)]
struct Shape {
    keeper: u32,
    has_host_network: bool,
    mounts: Vec<(Mount, Option<(u64, u64)>)>,
    layers: Vec<PathBuf>,
    extra_arguments: Vec<String>,
}

/// A session's sandboxes, the one that was used last at the end.
#[derive(Default)]
pub struct LastingSandboxes {
    open: tokio::sync::Mutex<Vec<Arc<Lasting>>>,
    closes_with_session: OnceLock<()>,
}

impl LastingSandboxes {
    pub fn of(session: &Session) -> Arc<Self> {
        let sandboxes = session.state::<Self>();
        sandboxes.closes_with_session.get_or_init(|| {
            let sandboxes = sandboxes.clone();
            session.on_close(async move { sandboxes.open.lock().await.clear() });
        });
        sandboxes
    }
}

impl Sandbox {
    /// The open sandbox that shows what `draft` is to see, inside the namespaces of this `keeper`.
    pub(super) async fn lasting_for(&self, draft: &mut Draft, keeper: u32) -> Result<Arc<Lasting>> {
        let mounts = draft.policy.files.mounts();
        let binds = std::mem::take(&mut draft.layers);
        let inode = |mount: &Mount| mount.path.metadata().ok().map(|about| (about.dev(), about.ino()));
        let mut layers: Vec<PathBuf> = binds.iter().map(|bind| bind.target.clone().into()).collect();
        layers.sort();
        let shape = Shape {
            keeper,
            has_host_network: draft.policy.network == Network::Host,
            mounts: mounts.iter().map(|mount| (mount.clone(), inode(mount))).collect(),
            layers,
            extra_arguments: self.config.sandbox_bwrap_extra.clone(),
        };

        let mut open = self.lasting.open.lock().await;
        open.retain(|sandbox| sandbox.shape.keeper == keeper && sandbox.running.lock().child.is_silent());
        let sandbox = match open.iter().position(|sandbox| sandbox.shape == shape) {
            Some(position) => open.remove(position),
            None => Arc::new(self.open_lasting(draft, &mounts, binds, shape).await?),
        };

        if open.len() == MAX_SANDBOXES {
            open.remove(0);
        }
        open.push(sandbox.clone());
        Ok(sandbox)
    }

    async fn open_lasting(&self, draft: &Draft, mounts: &[Mount], binds: Vec<Bind>, shape: Shape) -> Result<Lasting> {
        let mut command = Command::new("/bin/sh").args(["-c", WAIT]);
        let private_network = !shape.has_host_network;
        command.supervision.entry =
            Some(Entry { keeper: shape.keeper, private_network, binds, sandbox: None, cwd: "/".into() });

        let Draft { policy, scratch, tmp, .. } = draft;
        let translation = Translation { policy, mounts, scratch, tmp, config: &self.config, stays_open: true };
        draft.backend.translate(&mut command, &translation)?;
        let mut running = self.runner.start(command).await?;

        let mut chunk = [0; 1024];
        let answer = tokio::time::timeout(START_TIMEOUT, Stream::read(&mut running.stdout, &mut chunk)).await;
        let is_in = answer.is_ok_and(|line| !line.is_empty());
        if let Some(&pid) = process::descendants_of(running.child.pid).first().filter(|_| is_in) {
            return Ok(Lasting { pid, shape, running: running.into() });
        }

        let mut complaint = Vec::new();
        Stream::drain(&running.stderr, &mut chunk, |bytes| complaint.extend(bytes));
        Err(CommandCause::SandboxNotOpened { reason: String::from_utf8_lossy(&complaint).trim().to_owned() }.into())
    }
}
