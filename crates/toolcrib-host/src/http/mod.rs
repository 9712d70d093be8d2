//! The HTTP backend. Each hop's host is resolved once and checked, and only the checked addresses can be dialled.

mod address;
mod body;
mod clients;
mod guard;
mod hop;
mod hosts;
pub(crate) mod proxy;

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Response;
use tokio::time::{sleep, timeout, timeout_at};
use toolcrib_core::http::{BodyPart, Header, HttpBackend, HttpReply, HttpRequest, Screened, Trust};
use toolcrib_core::report::{HttpCause, HttpStage};
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, Error, ErrorCode, Ports, Result};

use body::{Deadline, Incoming};
pub use clients::operator_client;
use clients::{Clients, Route};
use guard::{Endpoint, Guard, Name};
use hop::Hop;
pub use hop::retry_after;
use hosts::{Asking, SharedHosts};
use toolcrib_exec::keeper::{Keepers, Kind};
use toolcrib_workspace::Site;

const FIRST_BACKOFF: Duration = Duration::from_millis(400);
const MAX_TIMEOUT_SECONDS: f64 = 86400.0;

pub(crate) fn install(site: &Site, ports: &mut Ports) -> Result<()> {
    let http = LocalHttp::new(site.config.clone(), Arc::new(SystemResolver))?;
    let shared_hosts = SharedHosts::new(&site.config, site.session.state())?;
    let http = Arc::new(LocalHttp { keepers: Some(Keepers::of(&site.session)), shared_hosts, ..http });
    ports.set_per_call::<dyn HttpBackend>(move |call| Arc::new(Asking { http: http.clone(), call: call.clone() }));
    Ok(())
}

/// Looks up host names.
#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, name: &str) -> std::io::Result<Vec<IpAddr>>;
}

struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> std::io::Result<Vec<IpAddr>> {
        if name == "localhost" || name.ends_with(".localhost") {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }
}

/// Makes requests from this machine.
pub struct LocalHttp {
    config: Arc<Config>,
    guard: Guard,
    shared_hosts: Option<SharedHosts>,
    clients: Clients,
    resolver: Arc<dyn Resolver>,
    streams: Mutex<HashMap<u64, Incoming>>,
    next_stream: AtomicU64,
    /// With these, `localhost` is first of all the loopback of the session's confined commands.
    keepers: Option<Arc<Keepers>>,
}

impl LocalHttp {
    pub fn new(config: Arc<Config>, resolver: Arc<dyn Resolver>) -> Result<Self> {
        let (guard, clients) = (Guard::new(&config)?, Clients::new(&config)?);
        Ok(Self {
            shared_hosts: SharedHosts::new(&config, Arc::default())?,
            config,
            guard,
            clients,
            resolver,
            streams: Mutex::default(),
            next_stream: AtomicU64::new(0),
            keepers: None,
        })
    }

    fn streams(&self) -> MutexGuard<'_, HashMap<u64, Incoming>> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn resolve(&self, endpoint: &Endpoint) -> Result<Vec<IpAddr>> {
        let name = match &endpoint.name {
            Name::Address(address) => return Ok(vec![*address]),
            Name::Domain(name) => name,
        };
        let reason = match self.resolver.resolve(name).await {
            Ok(addresses) if !addresses.is_empty() => return Ok(addresses),
            Ok(_) => "it has no address".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(HttpCause::UnknownHost { name: shorten(name, 253).into_owned(), reason }.into())
    }

    /// The way to a server that a confined command runs. What the operator named, and may get keys, is never one.
    async fn route_into_sandbox(&self, endpoint: &Endpoint, trust: Trust) -> Option<Route> {
        let keeper = self.keepers.as_ref()?.running(Kind::Commands);
        let keeper = keeper.filter(|_| endpoint.name.is_loopback() && trust != Trust::Operator)?;
        keeper.socket_path(endpoint.port).await.map(Route::Sandbox)
    }

    /// A model that has started a server is most likely too early, or wrong about the port.
    fn explain_blocked(&self, endpoint: &Endpoint, error: Error) -> Error {
        let has_sandbox = self.keepers.as_ref().is_some_and(|keepers| keepers.running(Kind::Commands).is_some());
        if has_sandbox && endpoint.name.is_loopback() {
            return HttpCause::NoListenerInSandbox { port: endpoint.port }.into();
        }
        error
    }

    /// Applies the address guard. A private host that is allowed is dialled directly, since a proxy's loopback is not ours.
    async fn route(&self, endpoint: &Endpoint, trust: Trust, deadline: Deadline) -> Result<Route> {
        let proxied = self.clients.has_proxy();
        let through_proxy = || self.guard.check_unresolved(endpoint, trust).map(|_| Route::Proxy);
        let addresses = if proxied {
            // Where a proxy is the only way out, it is often the only one that can look up names.
            let Ok(Ok(addresses)) = timeout(deadline.allowed / 3, self.resolve(endpoint)).await else {
                return through_proxy();
            };
            addresses
        } else {
            self.resolve(endpoint).await?
        };

        let private = self.guard.check_addresses(endpoint, &addresses, trust)?;
        // The name is checked again for the proxy, whose own answer for a local name is a machine near it.
        if proxied && !private { through_proxy() } else { Ok(Route::Direct(addresses)) }
    }

    /// Sends one hop, and returns the head of the reply and the server's name for messages.
    async fn dial(&self, hop: &Hop, request: &HttpRequest, deadline: Deadline) -> Result<(Response, String)> {
        let endpoint = self.guard.check_url(&hop.url, request.trust)?;
        let mut named = vec![endpoint.clone()];
        for url in hop.virtual_urls() {
            named.push(self.guard.check_url(&url?, request.trust)?);
        }
        let server = endpoint.to_string();
        let attempt = async {
            let route = match self.route_into_sandbox(&endpoint, request.trust).await {
                Some(route) => route,
                None => {
                    named.iter().try_for_each(|host| self.check_shared_hosts(host, request.trust))?;
                    let route = self.route(&endpoint, request.trust, deadline).await;
                    route.map_err(|error| self.explain_blocked(&endpoint, error))?
                }
            };
            let proxied = route == Route::Proxy;
            let client = self.clients.get(&hop.url, route, !request.keep_encoding).await?;
            let mut outgoing = client.request(hop.method.clone(), hop.url.clone()).headers(hop.headers());
            if let Some(body) = &hop.body {
                outgoing = outgoing.header(reqwest::header::CONTENT_LENGTH, body.len()).body(body.clone());
            }
            outgoing.send().await.map_err(|error| body::unanswered(&server, proxied, error))
        };
        let response = timeout_at(deadline.at, attempt).await;
        Ok((response.map_err(|_| deadline.missed(&server, HttpStage::Head))??, server))
    }

    /// Follows redirects and retries, up to the reply that counts.
    async fn exchange(&self, request: &HttpRequest, deadline: Deadline) -> Result<(HttpReply, Incoming)> {
        let mut hop = Hop::first(request)?;
        let mut redirects = 0;
        let mut retries = 0;
        loop {
            let (response, server) = match self.dial(&hop, request, deadline).await {
                Err(error) if redirects > 0 => return Err(error.context("after a redirect")),
                dialled => dialled?,
            };
            let status = response.status();
            hop.keep_cookies(&response);

            let may_follow = |target: &url::Url| {
                self.config.max_redirects > 0
                    && (request.trust != Trust::Operator || target.origin() == hop.url.origin())
            };
            if let Some(target) = hop.redirect_target(&response).filter(may_follow) {
                if redirects == self.config.max_redirects {
                    let target = shorten(&target[url::Position::BeforeHost..], 200).into_owned();
                    return Err(HttpCause::TooManyRedirects { count: redirects, server, target }.into());
                }
                hop.follow(status, target);
                redirects += 1;
                continue;
            }

            let asked_wait = hop::retry_after(response.headers());
            if retries < request.retries && (status.as_u16() == 429 || status.is_server_error()) {
                let wait = asked_wait.unwrap_or(FIRST_BACKOFF * (1 << retries.min(8)));
                // The next attempt needs time too, and this reply says more than a timeout would.
                if wait < deadline.left().mul_f64(0.8) {
                    drop(response);
                    sleep(wait).await;
                    retries += 1;
                    continue;
                }
            }

            let headers = response.headers().iter();
            let headers =
                headers.map(|(name, value)| Header::new(name.as_str(), String::from_utf8_lossy(value.as_bytes())));
            let reply = HttpReply::default()
                .url(hop.url.as_str())
                .redirects(redirects)
                .status(status.as_u16())
                .reason(status.canonical_reason().unwrap_or_default())
                .headers(headers.collect::<Vec<_>>())
                .retry_after(asked_wait.map(|wait| wait.as_secs_f64()));
            return Ok((reply, Incoming::new(response, server, deadline)));
        }
    }
}

#[async_trait]
impl HttpBackend for LocalHttp {
    async fn screen(&self, request: HttpRequest) -> Result<Screened> {
        let url = guard::parse_url(&request.url)?;
        let endpoint = self.guard.check_url(&url, request.trust)?;
        let private = self.route_into_sandbox(&endpoint, request.trust).await.is_some() || {
            self.check_shared_hosts(&endpoint, request.trust)?;
            let checked = self.guard.check_unresolved(&endpoint, request.trust);
            checked.map_err(|error| self.explain_blocked(&endpoint, error))?
        };
        Ok(Screened::default().url(url.as_str()).private(private))
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpReply> {
        let seconds = request.timeout.unwrap_or(self.config.http_timeout).min(MAX_TIMEOUT_SECONDS);
        let deadline = Deadline::after(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let (reply, incoming) = self.exchange(&request, deadline).await?;
        if request.streamed {
            let stream = self.next_stream.fetch_add(1, Ordering::Relaxed);
            self.streams().insert(stream, incoming);
            return Ok(reply.stream(stream));
        }
        let (body, ending) = incoming.read_all(request.max_bytes.unwrap_or(self.config.max_fetch_bytes.bytes())).await;
        Ok(reply.body(body).ending(ending))
    }

    async fn read(&self, stream: u64) -> Result<BodyPart> {
        let incoming = self.streams().remove(&stream);
        let mut incoming = incoming.ok_or_else(|| ErrorCode::Internal.with("the body has already been closed"))?;
        let part = incoming.read_part().await?;
        self.streams().insert(stream, incoming);
        Ok(part)
    }

    fn release(&self, stream: u64) {
        self.streams().remove(&stream);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct AllPublic;

    #[async_trait]
    impl Resolver for AllPublic {
        async fn resolve(&self, _: &str) -> std::io::Result<Vec<IpAddr>> {
            Ok(vec![[1, 2, 3, 4].into()])
        }
    }

    /// Choosing a route opens no socket.
    #[tokio::test]
    async fn a_local_name_goes_to_the_proxy_only_if_it_is_allowed() {
        let settings = serde_json::json!({"http_proxy": "127.0.0.1:1", "allow_private_hosts": ["wiki"]});
        let http = LocalHttp::new(Arc::new(serde_json::from_value(settings).unwrap()), Arc::new(AllPublic)).unwrap();
        for (name, expected) in [
            ("intranet", Err(ErrorCode::UrlBlocked)),
            ("printer.local", Err(ErrorCode::UrlBlocked)),
            ("wiki", Ok(Route::Proxy)),
            ("example.com", Ok(Route::Proxy)),
        ] {
            let endpoint = Endpoint { name: Name::Domain(name.into()), port: 80 };
            let route = http.route(&endpoint, Trust::Guarded, Deadline::after(Duration::from_secs(600))).await;
            assert_eq!(route.map_err(|error| error.code()), expected, "{name}");
        }
    }
}
