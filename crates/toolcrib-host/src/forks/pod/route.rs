//! Carries a toolbox's requests to its fork's pod, and keeps their work safe from the pod's end.
//!
//! A request that may have changed files is not answered until the changes are on this machine. A connection is made at
//! the first request, and again after a loss. If the pod is gone by then, a new one is started, and the call is told.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use toolcrib_core::report::{Cause, HostCause, HostNote, PossibleEffect, RemoteCause};
use toolcrib_core::text::{first_few, human_size};
use toolcrib_core::{Call, Config, Error, ErrorCode, Ports, Result, Session, blocking};
use toolcrib_pod::layout::{LAUNCHER, SERVE_MARKER};
use toolcrib_pod::{Kubectl, Pod, Progress};
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::pod::Mirror;
use toolcrib_workspace::fork::{Fork, Presence};

use super::settings;
use crate::remote::client::{Client, Route, install_route};
use crate::remote::request::{Piece, PortCall};
use crate::remote::wire::{Frame, VERSION};

/// A session's routes, by their fork and their settings. A reload that changes nothing keeps the pod's processes.
#[derive(Default)]
struct Routes(Mutex<HashMap<(String, String), Weak<PodRoute>>>);

/// Installs ports that forward to the fork's pod, and returns this machine's site.
pub fn connect(mut config: Config, fork: &Fork, session: &Session, ports: &mut Ports) -> Result<Site> {
    // To the rest of toolcrib, this says that the workspace is elsewhere.
    config.backend_command = vec!["kubectl".to_owned(), "exec".to_owned()];
    let site = Site::new(config, session)?;
    install_route(&site, PodRoute::of(&site, fork)?, ports)?;
    Ok(site)
}

/// Fetches what only the pod has, such as the work of a call whose process was killed. It fails if a pod that still runs
/// has work that this machine lacks.
pub async fn copy_back_leftovers(site: &Site, pod: Pod, call: &Call) -> Result<()> {
    let pod = Arc::new(pod);
    let copied = async { Link::new(site, pod.clone(), &preamble(site)?)?.copy_back(call).await };
    let problem = match copied.await {
        Ok(unreadable) if unreadable.is_empty() => return Ok(()),
        Ok(unreadable) => format!("it may not read {}", first_few(&unreadable, 5, unreadable.len())),
        Err(_) if matches!(pod.find_loss().await, Ok(Some(_))) => return Ok(()),
        Err(error) => reason_in(&error),
    };
    Err(ErrorCode::IoError.with(format!("cannot fetch the last of the work from the pod {}: {problem}", pod.name())))
}

fn preamble(site: &Site) -> Result<String> {
    Ok(format!("{}\n", settings::for_pod(&site.config, site.jail.root_path()?)))
}

/// One connection to one pod.
pub struct Link {
    pub pod: Arc<Pod>,
    /// Names the settings that the pod keeps for it.
    pub id: String,
    client: Client,
}

impl Link {
    fn new(site: &Site, pod: Arc<Pod>, preamble: &str) -> Result<Self> {
        let id = format!("{:016x}", fastrand::u64(..));
        let command = pod.kubectl()?.words(&Kubectl::exec(pod.name(), &[LAUNCHER, SERVE_MARKER, &id]));
        Ok(Self { client: Client::through(site, &command, preamble)?, pod, id })
    }

    /// Connects, and asks for the pod's changes. Only the pod that has the fork's files can answer that.
    async fn open(site: &Site, pod: Arc<Pod>, preamble: &str, call: &Call) -> Result<Self> {
        let link = Self::new(site, pod, preamble)?;
        match link.copy_back(call).await {
            // It is the right pod, and the next call may be the one that deletes what is too large to copy.
            Err(error) if matches!(remote_cause(&error), Some(RemoteCause::NotCopiedBack { .. })) => Ok(link),
            copied => copied.map(|_| link),
        }
    }

    /// Returns the paths that the pod may not read.
    pub async fn copy_back(&self, call: &Call) -> Result<Vec<String>> {
        let fork = self.pod.fork.clone();
        let mirror = blocking(move || fork.mirror()).await?;
        self.fetch_into(mirror, call)
            .await
            .map_err(|error| if remote_cause(&error).is_some() { error } else { not_copied(&error) })
    }

    async fn fetch_into(&self, mut mirror: Mirror, call: &Call) -> Result<Vec<String>> {
        let mut since = Some(mirror.generation().to_owned());
        let mut progress = Progress::new(call);
        let mut received = 0;
        loop {
            // A cancelled call's work must be copied too.
            let piece = <dyn Route>::ask(&self.client, &Call::default(), PortCall::CopyBack(since.take())).await?;
            match piece {
                Piece::More(bytes) => {
                    received += bytes.len() as u64;
                    progress.report(|| format!("Copied {} back from the pod", human_size(received)));
                    mirror = blocking(move || mirror.receive(&bytes).map(|()| mirror)).await?;
                }
                Piece::Last { bytes, unreadable } => {
                    if received > 0 || !bytes.is_empty() {
                        blocking(move || mirror.receive(&bytes).and_then(|()| mirror.finish())).await?;
                    }
                    return Ok(unreadable);
                }
                Piece::WrongPod => return Err(self.lost("no longer had the fork's files".to_owned())),
            }
        }
    }

    fn lost(&self, loss: String) -> Error {
        RemoteCause::PodLost { pod: self.pod.name().to_owned(), loss }.into()
    }
}

pub struct PodRoute {
    site: Site,
    fork: Fork,
    /// The settings, as the pod reads them.
    preamble: String,
    link: Mutex<Option<Arc<Link>>>,
    connecting: tokio::sync::Mutex<()>,
    was_lost: AtomicBool,
    /// The pod that this route's callers believe that they are in.
    known_pod: Mutex<String>,
    /// It is given up when the session is closed.
    presence: Mutex<Option<Presence>>,
}

impl PodRoute {
    pub fn of(site: &Site, fork: &Fork) -> Result<Arc<Self>> {
        let preamble = preamble(site)?;
        let key = (fork.name().to_owned(), preamble.clone());
        let routes = site.session.state::<Routes>();
        let mut routes = routes.0.lock();
        routes.retain(|_, route| route.strong_count() > 0);
        if let Some(route) = routes.get(&key).and_then(Weak::upgrade) {
            return Ok(route);
        }

        let route = Arc::new(Self {
            presence: Mutex::new(Some(fork.attend()?)),
            known_pod: Mutex::new(read_pod(site, fork)?.name().to_owned()),
            site: site.clone(),
            fork: fork.clone(),
            preamble,
            link: Mutex::default(),
            connecting: Default::default(),
            was_lost: AtomicBool::new(false),
        });
        let closing = Arc::downgrade(&route);
        routes.insert(key, closing.clone());
        site.session.on_close(async move {
            if let Some(route) = closing.upgrade() {
                route.close().await;
            }
        });
        Ok(route)
    }

    /// Background processes may have written since the last call.
    async fn close(&self) {
        let link = self.link.lock().take();
        if let Some(link) = link.filter(|link| !link.client.was_lost()) {
            let _ = link.copy_back(&Call::default()).await;
        }
        self.presence.lock().take();
    }

    /// A live connection to the fork's pod.
    pub async fn link(&self, call: &Call) -> Result<Arc<Link>> {
        let _connecting = self.connecting.lock().await;
        let earlier = self.link.lock().clone();
        let link = match earlier {
            Some(link) if !link.client.was_lost() => link,
            earlier => {
                self.was_lost.fetch_or(earlier.is_some(), Ordering::Relaxed);
                let link = Arc::new(self.connect(call).await.map_err(|error| self.unreachable(error))?);
                self.link.lock().insert(link).clone()
            }
        };

        // Work outside any call has no result to carry the note, so it is kept for the next call.
        let mut known_pod = self.known_pod.lock();
        if *known_pod != link.pod.name() && call.id() != Call::default().id() {
            link.pod.name().clone_into(&mut known_pod);
            call.note(HostNote::PodReplaced { loss: link.pod.earlier_loss(), pod: known_pod.clone() });
        }
        Ok(link.clone())
    }

    async fn connect(&self, call: &Call) -> Result<Link> {
        loop {
            let tried = Arc::new(read_pod(&self.site, &self.fork)?);
            let mut failure = None;
            if tried.is_filled() {
                match Link::open(&self.site, tried.clone(), &self.preamble, call).await {
                    Ok(link) => return Ok(link),
                    Err(error) if remote_cause(&error).is_none() => return Err(error),
                    Err(error) => failure = Some(error),
                }
            }

            let fork = self.fork.clone();
            let _lock = tokio::select! {
                lock = blocking(move || fork.lock_pod()) => lock?,
                () = call.cancelled() => return Err(ErrorCode::Cancelled.with("the call was cancelled")),
            };
            let mut pod = read_pod(&self.site, &self.fork)?;
            // Another process has started one meanwhile.
            if !pod.is_same_as(&tried) {
                continue;
            }

            if pod.has_other_version() && self.fork.users().iter().any(|pid| *pid != std::process::id()) {
                return Err(ErrorCode::Unavailable.with("another version of toolcrib is working in it; end that first"));
            }

            let loss = match failure.as_ref().and_then(remote_cause) {
                Some(RemoteCause::PodLost { loss, .. }) => Some(loss.clone()),
                _ => pod.find_loss().await?,
            };
            let Some(loss) = loss else {
                let reason = failure.as_ref().map(reason_in).unwrap_or_default();
                return Err(ErrorCode::IoError.with(format!("{reason}. If it is deleted, a new one takes its place")));
            };
            let context = format!("it {loss}, and no new one could be started");
            pod.replace(loss, call).await.map_err(|error| error.context(context))?;
            return Link::open(&self.site, Arc::new(pod), &self.preamble, call).await;
        }
    }

    fn unreachable(&self, error: Error) -> Error {
        if error.code() == ErrorCode::Cancelled {
            return error;
        }
        RemoteCause::PodUnreachable { pod: self.known_pod.lock().clone(), reason: reason_in(&error) }.into()
    }

    fn forget(&self, link: &Arc<Link>) {
        self.was_lost.store(true, Ordering::Relaxed);
        self.link.lock().take_if(|current| Arc::ptr_eq(current, link));
    }

    /// Says what became of the pod, if it has ended. Otherwise only the connection was lost.
    async fn check_alive(&self, link: &Arc<Link>) -> Result<()> {
        self.forget(link);
        match link.pod.find_loss().await {
            Ok(Some(loss)) => Err(link.lost(loss)),
            _ => Ok(()),
        }
    }

    /// Copies back what a request through `link` has changed.
    pub async fn save_work(&self, link: &Arc<Link>, call: &Call) -> Result<()> {
        let mut copied = link.copy_back(call).await;
        if let Some(RemoteCause::ConnectionLost { .. } | RemoteCause::Unreachable { .. }) =
            copied.as_ref().err().and_then(remote_cause)
        {
            self.check_alive(link).await?;
            copied = Link::new(&self.site, link.pod.clone(), &self.preamble)?.copy_back(call).await;
        }

        match copied {
            Ok(paths) if paths.is_empty() => {}
            Ok(paths) => call.note(HostNote::UnreadableInPod { paths }),
            Err(error) if matches!(remote_cause(&error), Some(RemoteCause::PodLost { .. })) => {
                self.forget(link);
                return Err(error);
            }
            Err(error) => return Err(not_copied(&error)),
        }
        Ok(())
    }
}

#[async_trait]
impl Route for PodRoute {
    async fn request(&self, tool_call: &Call, call: Arc<PortCall>) -> Result<Frame> {
        let mut link = self.link(tool_call).await?;
        let mut reply = link.client.request(tool_call, call.clone()).await;

        let is_safe_to_repeat = match reply.as_ref().err().and_then(remote_cause) {
            Some(RemoteCause::ConnectionLost { effect, .. }) => *effect == PossibleEffect::Reads,
            cause => matches!(cause, Some(RemoteCause::Unreachable { .. })),
        };
        if is_safe_to_repeat {
            self.forget(&link);
            link = self.link(tool_call).await?;
            reply = link.client.request(tool_call, call.clone()).await;
        }

        match &reply {
            Ok(_) if call.may_leave_changes() => self.save_work(&link, tool_call).await?,
            Err(error) if matches!(remote_cause(error), Some(RemoteCause::ConnectionLost { .. })) => {
                self.check_alive(&link).await?;
            }
            _ => {}
        }
        reply
    }

    fn tell(&self, call: PortCall) {
        if let Some(link) = &*self.link.lock() {
            link.client.tell(call);
        }
    }

    fn was_lost(&self) -> bool {
        self.was_lost.load(Ordering::Relaxed)
    }
}

fn read_pod(site: &Site, fork: &Fork) -> Result<Pod> {
    Pod::of(site, fork, VERSION)?.ok_or_else(|| {
        ErrorCode::Unavailable
            .with(format!("`{}` has not been given a pod yet; if none is starting, drop it", fork.name()))
    })
}

fn not_copied(error: &Error) -> Error {
    RemoteCause::NotCopiedBack { reason: reason_in(error) }.into()
}

pub fn remote_cause(error: &Error) -> Option<&RemoteCause> {
    match error.cause()? {
        Cause::Host(HostCause::Remote(cause)) => Some(cause),
        _ => None,
    }
}

/// What went wrong, without the advice that a connection's errors end with.
fn reason_in(error: &Error) -> String {
    match remote_cause(error) {
        Some(
            RemoteCause::Unreachable { reason }
            | RemoteCause::ConnectionLost { reason, .. }
            | RemoteCause::NotCopiedBack { reason },
        ) => reason.clone(),
        _ => error.message().to_owned(),
    }
}
