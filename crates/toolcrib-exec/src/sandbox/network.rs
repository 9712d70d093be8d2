//! The ways into and out of a sandbox that lacks the host's network.
//!
//! Such a sandbox has only the loopback of the session's keeper. The server listens there for each command, as an HTTP
//! proxy that leads to the allowed hosts, and forwards each published port from the host's loopback inwards.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::config::Grant;
use toolcrib_core::report::{CommandCause, CommandNote};
use toolcrib_core::{Call, ErrorCode, Result};
use toolcrib_workspace::Site;

use super::Sandbox;
use super::draft::Draft;
use crate::environment::use_proxy;
use crate::keeper::ports::{Listener, Purpose};
use crate::keeper::{Keeper, Keepers};
use crate::policy::{Kind, Network};
use crate::refusals::Refusals;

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
    /// Checks the grants. After a reload, it also closes the listeners that the new settings no longer allow.
    pub fn new(site: &Site, keepers: &Keepers, make_proxy: MakeProxy) -> Result<Self> {
        let mut proxies = HashMap::new();
        for kind in Kind::ALL {
            let grant = kind.grant(&site.config);
            check_keys(kind, grant)?;

            let mut allowed: HashSet<Purpose> = grant.publish.iter().copied().map(Purpose::Publish).collect();
            // Commands have a proxy even with no host allowed, so that a refusal can name the host, or ask about it.
            if (kind == Kind::Commands || !grant.hosts.is_empty())
                && let Some(proxy) = make_proxy(site, kind)?
            {
                allowed.extend(proxy.forwards());
                proxies.insert(kind, proxy);
            }
            keepers.allow_only(kind, allowed);
        }
        Ok(Self(proxies))
    }
}

/// All grants have one shape, but two of its keys suit one kind of code only.
fn check_keys(kind: Kind, grant: &Grant) -> Result<()> {
    let misplaced = |key: &str, right: Kind| {
        Err(ErrorCode::BadArguments.with(format!(
            "`{key}` belongs in `grants.{}`, not `grants.{}`",
            right.name(),
            kind.name()
        )))
    };
    if !grant.publish.is_empty() && kind != Kind::Commands {
        return misplaced("publish", Kind::Commands);
    }
    if grant.workspace.is_some() && kind != Kind::Authored {
        return misplaced("workspace", Kind::Authored);
    }
    Ok(())
}

impl Sandbox {
    /// Gives a command that lacks the host's network its way out, and the person their way in.
    pub(super) async fn connect(&self, draft: &mut Draft, call: &Call) -> Result<()> {
        let kind = draft.policy.kind;
        let grant = kind.grant(&self.config);
        let Some(keeper) = draft.keeper.clone().filter(|_| draft.policy.network != Network::Host) else {
            return Ok(());
        };
        if let Some(reason) = keeper.failure.clone().filter(|_| !draft.is_guarded_alone()) {
            if !grant.hosts.is_empty() || !grant.publish.is_empty() {
                call.note(CommandNote::NoPrivateNetwork { reason });
            }
            return Ok(());
        }

        for &port in &grant.publish {
            if let Err(error) = keeper.publish(port).await {
                call.note(CommandNote::PortNotPublished { port, reason: error.to_string() });
            }
        }

        if let Some(proxy) = self.proxies.0.get(&kind) {
            let opened = proxy.clone().open(&keeper, call, draft.refusals.clone()).await;
            let (listener, port) =
                opened.map_err(|error| CommandCause::ProxyNotOpened { reason: error.to_string() })?;
            draft.held.push(Box::new(listener));
            draft.policy.network = Network::Proxied;
            use_proxy(&mut draft.command, port);
        }
        self.keepers.close_forbidden(kind);
        Ok(())
    }
}
