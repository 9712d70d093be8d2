//! Holds the web tools to the hosts that confined commands may reach.
//!
//! A URL can carry data out as well as a command can. So under the coding profile both have one list: the hosts of
//! `grants.commands`, and those that a person has allowed in this session. `web_allowlist` gives the web tools more.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use toolcrib_core::config::{Profile, SandboxNetwork};
use toolcrib_core::http::{BodyPart, HttpBackend, HttpReply, HttpRequest, Screened, Trust};
use toolcrib_core::report::HttpCause;
use toolcrib_core::{Call, Config, Result};

use super::LocalHttp;
use super::guard::{Endpoint, HostList, allows_any_host, parse_url};

/// What a person has said of each host in this session.
#[derive(Default)]
pub struct Answers {
    given: Mutex<HashMap<String, bool>>,
    /// Held during a question, to keep a second one back.
    asking: tokio::sync::Mutex<()>,
}

impl Answers {
    /// Whether a person allows `endpoint`. They are asked if the settings say so, and only once.
    pub(super) async fn ask(&self, endpoint: &Endpoint, call: &Call, config: &Config) -> bool {
        if !config.ask.iter().any(|name| name == "hosts") {
            return false;
        }

        let _asking = self.asking.lock().await;
        let host = endpoint.to_string();
        let is_new = !self.given.lock().contains_key(&host);
        if is_new && let Some(answer) = call.ask_about_host(&host).await {
            self.given.lock().insert(host, answer);
        }
        self.allow(endpoint)
    }

    fn allow(&self, endpoint: &Endpoint) -> bool {
        self.given.lock().get(&endpoint.to_string()) == Some(&true)
    }
}

/// The only hosts that the web tools may reach, besides the sandbox's own servers.
pub(super) struct SharedHosts {
    listed: [HostList; 2],
    answers: Arc<Answers>,
}

impl SharedHosts {
    /// Whether the web tools have such a list. They have none where commands have the whole network.
    pub fn apply(config: &Config) -> bool {
        let commands_reach_all = config.grants.commands.network || config.sandbox_network != SandboxNetwork::None;
        config.profile == Some(Profile::Coding) && !commands_reach_all && !allows_any_host(config)
    }

    pub fn new(config: &Config, answers: Arc<Answers>) -> Result<Option<Self>> {
        if !Self::apply(config) {
            return Ok(None);
        }
        let of_commands = HostList::parse("grants.commands.hosts", &config.grants.commands.hosts)?;
        Ok(Some(Self { listed: [of_commands, HostList::parse("web_allowlist", &config.web_allowlist)?], answers }))
    }

    fn hold(&self, endpoint: &Endpoint) -> bool {
        self.listed.iter().any(|list| list.holds(endpoint)) || self.answers.allow(endpoint)
    }
}

impl LocalHttp {
    /// It must pass before the name is looked up, since a lookup can carry data out too.
    pub(super) fn check_shared_hosts(&self, endpoint: &Endpoint, trust: Trust) -> Result<()> {
        if trust == Trust::Operator || self.shared_hosts.as_ref().is_none_or(|hosts| hosts.hold(endpoint)) {
            return Ok(());
        }
        Err(self.explain_blocked(endpoint, HttpCause::HostNotAllowed { host: endpoint.as_listed() }.into()))
    }
}

/// The HTTP backend for one call. With `--ask hosts`, it asks about a new host before the request's time begins.
pub(super) struct Asking {
    pub http: Arc<LocalHttp>,
    pub call: Call,
}

impl Asking {
    async fn ask(&self, request: &HttpRequest) {
        let http = &self.http;
        // A URL that the guard refuses is left for the request to report.
        if let Some(hosts) = http.shared_hosts.as_ref().filter(|_| request.trust != Trust::Operator)
            && let Ok(endpoint) = parse_url(&request.url).and_then(|url| http.guard.check_url(&url, request.trust))
            && !hosts.hold(&endpoint)
            && http.guard.check_unresolved(&endpoint, request.trust).is_ok()
        {
            hosts.answers.ask(&endpoint, &self.call, &http.config).await;
        }
    }
}

#[async_trait]
impl HttpBackend for Asking {
    async fn screen(&self, request: HttpRequest) -> Result<Screened> {
        self.ask(&request).await;
        self.http.screen(request).await
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpReply> {
        self.ask(&request).await;
        self.http.send(request).await
    }

    async fn read(&self, stream: u64) -> Result<BodyPart> {
        self.http.read(stream).await
    }

    fn release(&self, stream: u64) {
        self.http.release(stream);
    }
}
