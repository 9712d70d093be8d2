//! Joins a job to what the session shares: its keeper, the proxy, and the published ports.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_core::{Call, ErrorCode, Result};

use super::view::Mount;
use super::{Backend, Job, Sandbox, Scratch, caches};
use crate::keeper::ports::{Listener, Purpose, Refusals};
use crate::keeper::{Keeper, Keepers, Kind, Setup};
use crate::plan::{Bind, Entry};
use async_trait::async_trait;
use toolcrib_workspace::Site;

/// The way out of a sandbox that has no network of its own. It speaks HTTP, so the host crate implements it.
#[async_trait]
pub trait Proxy: Send + Sync {
    /// The host's own ports that are allowed.
    fn forwards(&self) -> Vec<Purpose>;

    /// Opens the proxy for one program on the keeper's loopback, and returns its listener and its port.
    async fn open(
        self: Arc<Self>,
        keeper: &Arc<Keeper>,
        call: &Call,
        refusals: Refusals,
    ) -> std::io::Result<(Listener, u16)>;
}

/// Makes the proxy for one kind of sandboxed code. A build without HTTP gives none, and so lets no host through.
pub type MakeProxy = fn(&Site, Kind) -> Result<Option<Arc<dyn Proxy>>>;

pub struct Proxies(HashMap<Kind, Arc<dyn Proxy>>);

impl Proxies {
    /// It also closes the doors that these settings no longer allow.
    pub fn new(site: &Site, keepers: &Keepers, make_proxy: MakeProxy) -> Result<Self> {
        let mut proxies = HashMap::new();
        for kind in [Kind::Snippets, Kind::Authored, Kind::Commands] {
            let grant = kind.grant(&site.config);
            for (key, is_given, own) in [
                ("publish", !grant.publish.is_empty(), Kind::Commands),
                ("workspace", grant.workspace.is_some(), Kind::Authored),
            ] {
                if is_given && kind != own {
                    let (wrong, right) = (kind.name(), own.name());
                    return Err(ErrorCode::BadArguments
                        .with(format!("`{key}` belongs in `grants.{right}`, not `grants.{wrong}`")));
                }
            }
            let mut wanted: HashSet<Purpose> = grant.publish.iter().copied().map(Purpose::Publish).collect();
            if (kind == Kind::Commands || !grant.hosts.is_empty())
                && let Some(proxy) = make_proxy(site, kind)?
            {
                wanted.extend(proxy.forwards());
                proxies.insert(kind, proxy);
            }
            keepers.allow_only(kind, wanted);
        }
        Ok(Self(proxies))
    }
}

impl Sandbox {
    /// The session's keeper for this kind of code.
    pub async fn keeper(&self, backend: &Backend, kind: Kind) -> Result<Arc<Keeper>> {
        let wants_namespaces = matches!(backend, Backend::Bubblewrap(_) | Backend::Landlock);
        let start = async {
            let scratch = Scratch::new(&self.jail, &self.state)?;
            let caches = match kind == Kind::Commands && wants_namespaces {
                true => caches::of_user(&self.guards),
                false => Vec::new(),
            };
            let layers = (!caches.is_empty()).then(|| self.state.make("cache-layers").ok()).flatten();
            let setup = Setup { scratch: scratch.top().to_owned(), wants_namespaces, caches, layers };
            let keeper = Keeper::start(self.runner.supervisor().cloned().unwrap_or_default().as_path(), setup).await?;
            scratch.hand_over();
            Ok(keeper)
        };
        self.keepers.get_or_start((kind, wants_namespaces), start).await
    }

    /// Gives a job that lacks the host's network its way out, and the person their way in.
    pub async fn connect(&self, job: &mut Job, kind: Kind, call: &Call) -> Result<()> {
        let grant = kind.grant(&self.config);
        if job.network {
            return Ok(());
        }
        let Some(keeper) = job.namespaces().cloned() else {
            if let Some(reason) = job.keeper.as_ref().and_then(|keeper| keeper.failure.as_ref())
                && !(grant.hosts.is_empty() && grant.publish.is_empty())
            {
                call.note(format!("no host is allowed and no port is published here: {reason}"));
            }
            return Ok(());
        };
        for port in &grant.publish {
            if let Err(error) = keeper.publish(*port).await {
                call.note(format!("port {port} is not published: {error}"));
            }
        }
        if let Some(proxy) = self.proxies.0.get(&kind) {
            let (door, port) =
                (proxy.clone().open(&keeper, call, job.limits.refusals.clone()).await).map_err(|error| {
                    ErrorCode::SandboxUnavailable.with(format!("cannot open the sandbox's proxy: {error}"))
                })?;
            job.limits.proxy = Some(Arc::new(door));
            let address = format!("http://127.0.0.1:{port}");
            for (name, value) in
                [("http_proxy", &*address), ("https_proxy", &address), ("no_proxy", "localhost,127.0.0.1,::1,0.0.0.0")]
            {
                job.env.extend([name.to_owned(), name.to_uppercase()].map(|name| (name.into(), value.into())));
            }
        }
        self.keepers.close_forbidden(kind);
        Ok(())
    }
}

/// How the job's supervisor joins the keeper. It takes over from `mounts` those that protect the workspace: Landlock
/// cannot make them, and bubblewrap can neither cover a link nor take thousands.
pub fn entry(job: &mut Job, mounts: &mut Vec<(PathBuf, Mount)>) -> Result<Option<Entry>> {
    let Some(keeper) = job.namespaces().map(|keeper| keeper.pid) else { return Ok(None) };
    let view = &job.view;
    let protected: HashSet<&PathBuf> =
        view.masked.iter().chain(&view.frozen).chain(&view.pinned).chain(&view.own).collect();
    let (mut binds, mut all) = (std::mem::take(&mut job.binds), std::mem::take(mounts).into_iter().peekable());
    while let Some((path, mount)) = all.next() {
        // What is hidden or read-only could not give way to a mount inside it.
        let holds_another = all.peek().is_some_and(|(next, _)| next.starts_with(&path));
        if protected.contains(&path) && (mount == Mount::Write || !holds_another) && !view.write.contains(&path) {
            let source = if mount == Mount::Hide { job.scratch.mask_for(&path)? } else { path.clone() };
            binds.push(Bind { source: source.into(), target: path.into(), read_only: mount != Mount::Write });
        } else {
            mounts.push((path, mount));
        }
    }
    Ok(Some(Entry { keeper, private_network: !job.network, binds, cwd: job.cwd.clone() }))
}
