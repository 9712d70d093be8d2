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
use toolcrib_core::text::human_size;
use toolcrib_core::{Call, Config, Error, ErrorCode, Ports, Result, Session, blocking};
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::{Fork, Presence};

use super::kubectl::Kubectl;
use super::lifecycle::Pod;
use super::transfer::Progress;
use super::{LAUNCHER, SERVE_MARKER, settings};
use crate::remote::client::{Client, Route, install_route};
use crate::remote::request::{Piece, PortCall};
use crate::remote::wire::Frame;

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

/// Fetches what only the pod has, such as the work of a call whose process was killed. It starts no new pod.
pub async fn copy_back_leftovers(site: &Site, pod: Pod, call: &Call) -> Result<()> {
    let preamble = preamble(site)?;
    Link::open(site, Arc::new(pod), &preamble, call).await.map(drop)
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
    /// Its first request is for the pod's changes. Only the pod that has the fork's files can answer that.
    async fn open(site: &Site, pod: Arc<Pod>, preamble: &str, call: &Call) -> Result<Self> {
        let id = format!("{:016x}", fastrand::u64(..));
        let command = pod.kubectl()?.words(&Kubectl::exec(pod.name(), &[LAUNCHER, SERVE_MARKER, &id]));
        let link = Self { client: Client::through(site, &command, preamble)?, pod, id };
        link.copy_back(call).await.map(|()| link)
    }

    pub async fn copy_back(&self, call: &Call) -> Result<()> {
        let fork = self.pod.fork.clone();
        let mut mirror = blocking(move || fork.mirror()).await?;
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
                    if !unreadable.is_empty() {
                        call.note(HostNote::UnreadableInPod { paths: unreadable });
                    }
                    if received > 0 || !bytes.is_empty() {
                        blocking(move || mirror.receive(&bytes).and_then(|()| mirror.finish())).await?;
                    }
                    return Ok(());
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
            let _lock = blocking(move || fork.lock_pod()).await?;
            let mut pod = read_pod(&self.site, &self.fork)?;
            // Another process has started one meanwhile.
            if !pod.is_same_as(&tried) {
                continue;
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
        let Err(error) = link.copy_back(call).await else { return Ok(()) };
        let not_copied = |error: &Error| RemoteCause::NotCopiedBack { reason: reason_in(error) }.into();
        match remote_cause(&error) {
            Some(RemoteCause::PodLost { .. }) => {
                self.forget(link);
                Err(error)
            }
            Some(RemoteCause::ConnectionLost { .. } | RemoteCause::Unreachable { .. }) => {
                self.check_alive(link).await?;
                let again = Link::open(&self.site, link.pod.clone(), &self.preamble, call).await;
                again.map(drop).map_err(|error| not_copied(&error))
            }
            _ => Err(not_copied(&error)),
        }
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
    Pod::of(site, fork)?.ok_or_else(|| {
        ErrorCode::Unavailable
            .with(format!("`{}` has not been given a pod yet; if none is starting, drop it", fork.name()))
    })
}

fn remote_cause(error: &Error) -> Option<&RemoteCause> {
    match error.cause()? {
        Cause::Host(HostCause::Remote(cause)) => Some(cause),
        _ => None,
    }
}

/// What went wrong, without the advice about `backend_command` that a connection's errors end with.
fn reason_in(error: &Error) -> String {
    match remote_cause(error) {
        Some(RemoteCause::Unreachable { reason } | RemoteCause::ConnectionLost { reason, .. }) => reason.clone(),
        _ => error.message().to_owned(),
    }
}
