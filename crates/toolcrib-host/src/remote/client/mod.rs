//! The end that the agent talks to.
//!
//! A request goes down through these modules:
//!
//! - [`ports`] implements each of the workspace's ports by making a [`PortCall`] of each method.
//! - [`Client`], here, sends one and waits for its reply. Meanwhile it relays events and questions to the tool call.
//! - [`connection`] shares one connection among concurrent requests, and makes it again after a loss.
//! - [`transport`] runs `backend_command`.

mod connection;
mod ports;
mod transport;
mod waiters;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolcrib_core::config::{Fact, Grant};
use toolcrib_core::{Call, Config, Ports, Result, Session, blocking};
use toolcrib_workspace::Site;

use super::request::{PortCall, Request};
use super::restrictions::Restrictions;
use super::wire::{Frame, Kind, UNNUMBERED};
use connection::{Outgoing, SharedConnection};
pub(crate) use ports::install as install_route;
use transport::Transport;
use waiters::Waiter;

/// Installs ports that forward to the server, and connect on first use. It returns this machine's own site, and
/// warnings for the operator.
pub(crate) fn install(mut config: Config, session: &Session, ports: &mut Ports) -> Result<(Site, Vec<String>)> {
    let warnings = unused_settings(&config).into_iter().collect();

    // On this machine the root is only the directory in which `backend_command` and mounted servers start.
    config.fs_root = config.fs_root.filter(|root| root.is_dir());
    config.extra_read_roots.clear();
    config.extra_write_roots.clear();
    let site = Site::new(config, session)?;

    let transport = Transport::new(&site, &site.config.backend_command, "")?;
    install_route(&site, Arc::new(Client::new(&site, transport, SharedConnection::of(&site))?), ports)?;
    Ok((site, warnings))
}

/// A warning about settings that describe the workspace's machine, which only the server can give.
fn unused_settings(config: &Config) -> Option<String> {
    // An empty list says nothing, and the root defaults to the current directory.
    let current_directory = json!(std::env::current_dir().ok());
    let is_given = |name: &str, value: &Value| {
        ![&Value::Null, &json!([]), &json!({})].contains(&value) && (name != "fs_root" || *value != current_directory)
    };
    let given = config.values_with(Fact::Far).into_iter().filter(|(name, value)| is_given(name, value));
    let mut names: Vec<String> = given.map(|(name, _)| format!("`{name}`")).collect();

    let is_local =
        |grant: &Grant| !(grant.read_paths.is_empty() && grant.write_paths.is_empty() && grant.env.is_empty());
    if [&config.grants.snippets, &config.grants.authored, &config.grants.commands].into_iter().any(is_local) {
        names.push("the paths and variables of `grants`".to_owned());
    }

    (!names.is_empty()).then(|| {
        format!(
            "the workspace is at the far end of `backend_command`, and only that end's settings place it. Give these to \
             `toolcrib backend` instead: {}",
            names.join(", ")
        )
    })
}

/// Numbers requests and sets of restrictions, from 1.
fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(UNNUMBERED);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// A way to a server. [`Client`] is the plain one, and a fork in a pod has another that is built on it.
#[async_trait]
pub(crate) trait Route: Send + Sync {
    /// One round trip on behalf of `tool_call`, which returns the reply. Dropping the future cancels the request.
    async fn request(&self, tool_call: &Call, call: Arc<PortCall>) -> Result<Frame>;

    /// Sends a request that needs no reply, unless the connection that it concerns is gone.
    fn tell(&self, call: PortCall);

    /// Whether a connection has ended, and so taken its processes with it.
    fn was_lost(&self) -> bool;
}

impl dyn Route {
    /// As [`Route::request`], with the reply parsed.
    pub async fn ask<T: DeserializeOwned + Send + 'static>(&self, tool_call: &Call, call: PortCall) -> Result<T> {
        let _hold = call.is_awaited_after_cancel().then(|| tool_call.hold()).transpose()?;
        let reply = self.request(tool_call, Arc::new(call)).await?;
        blocking(move || reply.body::<Result<T>>()?).await
    }
}

/// Makes requests under one snapshot of the settings. A reload makes a new client, which shares the connection.
pub(crate) struct Client {
    connection: Arc<SharedConnection>,
    transport: Transport,
    /// What the server must have been sent before this client's first request.
    restrictions: Outgoing,
}

impl Client {
    /// A client with a connection of its own, through `command`. That is sent `preamble` before the greeting.
    pub fn through(site: &Site, command: &[String], preamble: &str) -> Result<Self> {
        Self::new(site, Transport::new(site, command, preamble)?, Arc::default())
    }

    fn new(site: &Site, transport: Transport, connection: Arc<SharedConnection>) -> Result<Self> {
        let number = next_number();
        let line = Kind::Restrictions.line(number, &Restrictions::of(&site.config))?;
        Ok(Self { connection, transport, restrictions: Outgoing { number, line } })
    }

    async fn encode(&self, tool_call: &Call, call: Arc<PortCall>) -> Result<Outgoing> {
        let carries_files = call.carries_files();
        let request = Request {
            restrictions: self.restrictions.number,
            tool: tool_call.tool().map(str::to_owned),
            agent: tool_call.agent().map(str::to_owned),
            needs_approval: tool_call.needs_approval(),
            call,
        };

        let number = next_number();
        let encode = move || Kind::Call.line(number, &request);
        let line = if carries_files { blocking(encode).await? } else { encode()? };
        Ok(Outgoing { number, line })
    }
}

#[async_trait]
impl Route for Client {
    async fn request(&self, tool_call: &Call, call: Arc<PortCall>) -> Result<Frame> {
        let effect = call.effect();
        let outgoing = self.encode(tool_call, call).await?;
        let number = outgoing.number;

        let (sender, mut frames) = mpsc::unbounded_channel();
        let waiter = Waiter::new(effect, sender);
        let pending = self.connection.send(&self.transport, &self.restrictions, outgoing, waiter)?;

        let mut is_cancelled = false;
        loop {
            let frame = tokio::select! {
                frame = frames.recv() => frame.unwrap_or_else(|| Err(connection::thread_failed(effect)))?,
                () = tool_call.cancelled(), if !is_cancelled => {
                    if pending.withdraw() {
                        tool_call.check()?;
                    }
                    // Only the server knows whether it is too late, so its reply is still the outcome.
                    pending.send(Kind::Cancel.bare(number));
                    is_cancelled = true;
                    continue;
                }
            };

            match frame.kind {
                Kind::Event => tool_call.report(frame.body()?),
                Kind::Question => {
                    let action: String = frame.body()?;
                    let answer = tool_call.approve(|| action).await;
                    pending.send(Kind::Answer.line(number, &answer)?);
                }
                _ => return Ok(frame),
            }
        }
    }

    fn tell(&self, call: PortCall) {
        let restrictions = self.restrictions.number;
        let request = Request { restrictions, tool: None, agent: None, needs_approval: false, call };
        if let Ok(line) = Kind::Call.line(UNNUMBERED, &request) {
            self.connection.send_if_known(restrictions, line);
        }
    }

    fn was_lost(&self) -> bool {
        self.connection.was_lost()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let number = self.restrictions.number;
        self.connection.send_if_known(number, Kind::Forget.bare(number));
    }
}
