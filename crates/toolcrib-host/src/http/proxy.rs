//! The only way out of a sandbox that has no network of its own.
//!
//! It is an HTTP proxy that listens on the sandbox's private loopback, on a port of its own for each command, so that a
//! refusal is reported with the right result. It checks each host against the grant and the address guard, and dials
//! the address that it checked.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hyper::body::Incoming;
use hyper::header::{self, HeaderMap};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use toolcrib_core::audit::{AuditLog, AuditRecord};
use toolcrib_core::http::Trust;
use toolcrib_core::report::CommandCause;
use toolcrib_core::{Call, Error, ErrorCode, Result};
use url::Url;

use super::body::Deadline;
use super::clients::Route;
use super::guard::{Endpoint, HostList, Name};
use super::hosts::Answers;
use super::{LocalHttp, SystemResolver};
use crate::audit_log::JsonLines;
use toolcrib_exec::Refusals;
use toolcrib_exec::keeper::ports::{Listener, Purpose, splice};
use toolcrib_exec::keeper::{Keeper, Kind, loopback};
use toolcrib_workspace::Site;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The rules for one kind of sandboxed code, under one snapshot of the settings.
pub(crate) struct Proxy {
    kind: Kind,
    hosts: HostList,
    http: LocalHttp,
    answers: Arc<Answers>,
    session: String,
}

/// One program's use of the proxy.
struct Caller {
    proxy: Arc<Proxy>,
    call: Call,
    refusals: Refusals,
}

pub fn make(site: &Site, kind: Kind) -> Result<Option<Arc<dyn toolcrib_exec::Proxy>>> {
    Ok(Some(Arc::new(Proxy::new(site, kind)?)))
}

impl Proxy {
    fn new(site: &Site, kind: Kind) -> Result<Self> {
        let key = format!("grants.{}.hosts", kind.name());
        let grant = kind.grant(&site.config);
        let hosts = HostList::parse(&key, &grant.hosts)?;
        if let Some((_, port)) =
            hosts.loopback().find(|(_, port)| port.is_none_or(|port| grant.publish.contains(&port)))
        {
            return Err(ErrorCode::BadArguments.with(match port {
                Some(port) => format!("port {port} is in both `{key}` and `publish`, and can lead only one way"),
                None => format!("setting `{key}` needs a port for this machine, such as localhost:5432"),
            }));
        }
        let http = LocalHttp::new(site.config.clone(), Arc::new(SystemResolver))?;
        Ok(Self { kind, hosts, http, answers: site.session.state(), session: site.session.id().to_owned() })
    }

    fn caller(self: &Arc<Self>, call: &Call, refusals: Refusals) -> Arc<Caller> {
        Arc::new(Caller { proxy: self.clone(), call: call.clone(), refusals })
    }
}

#[async_trait::async_trait]
impl toolcrib_exec::Proxy for Proxy {
    /// A database client knows of no proxy, so each of these ports gets a listener of its own.
    fn forwards(&self) -> Vec<Purpose> {
        self.hosts
            .loopback()
            .filter_map(|(name, port)| {
                Some(Purpose::Forward(if let Name::Address(address) = name { Some(*address) } else { None }, port?))
            })
            .collect()
    }

    /// Opens the proxy for one program, and any of the lasting doors that is not open yet. It returns the port.
    async fn open(
        self: Arc<Self>,
        keeper: &Arc<Keeper>,
        call: &Call,
        refusals: Refusals,
    ) -> std::io::Result<(Listener, u16)> {
        for purpose in self.forwards().into_iter().filter(|purpose| !keeper.ports.is_open(*purpose)) {
            let Purpose::Forward(address, port) = purpose else { continue };
            let endpoint = Endpoint { name: address.map_or(Name::Domain("localhost".into()), Name::Address), port };
            let mut doors = Vec::new();
            for own in address.map_or(loopback(port).to_vec(), |address| vec![SocketAddr::new(address, port)]) {
                let caller = self.caller(&Call::default(), Refusals::default());
                let endpoint = endpoint.clone();
                let serve = move |stream| caller.clone().forward(stream, endpoint.clone());
                doors.extend(keeper.open_outward(own, serve).await.ok().map(|(door, _)| door));
            }
            if !doors.is_empty() {
                keeper.ports.keep(purpose, doors);
            }
        }

        let caller = self.caller(call, refusals);
        keeper.open_outward((Ipv4Addr::LOCALHOST, 0).into(), move |stream| caller.clone().serve(stream)).await
    }
}

impl Caller {
    async fn forward(self: Arc<Self>, stream: TcpStream, endpoint: Endpoint) {
        if let Ok(outside) = async { self.dial(&endpoint, self.admit(&endpoint).await?).await }.await {
            splice(stream, outside).await;
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) {
        // A tunnel is run here and not on a task of its own, so that it ends with its door.
        let tunnel = Mutex::new(None);
        let service = hyper::service::service_fn(async |mut request: Request<Incoming>| {
            let answer = if request.method() == Method::CONNECT {
                self.connect(&request).await.map(|outside| {
                    *tunnel.lock() = Some((hyper::upgrade::on(&mut request), outside));
                    Response::new(Body::from(""))
                })
            } else {
                self.relay(request).await
            };
            Ok::<_, Infallible>(answer.unwrap_or_else(|error| self.refusal(&error)))
        });

        let builder = hyper::server::conn::http1::Builder::new();
        let _ = builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await;

        if let Some((upgrade, outside)) = tunnel.into_inner()
            && let Ok(inside) = upgrade.await
        {
            splice(TokioIo::new(inside), outside).await;
        }
    }

    fn refusal(&self, error: &Error) -> Response<Body> {
        self.refusals.add(error);
        let mut response = Response::new(Body::from(format!("toolcrib: {}\n", error.message())));
        *response.status_mut() =
            if error.code() == ErrorCode::UrlBlocked { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
        response
    }

    async fn connect(&self, request: &Request<Incoming>) -> Result<Box<dyn Stream>> {
        let (_, endpoint) = target(&format!("https://{}", request.uri().authority().map_or("", |host| host.as_str())))?;
        self.dial(&endpoint, self.admit(&endpoint).await?).await
    }

    async fn relay(&self, request: Request<Incoming>) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let (url, endpoint) = target(&head.uri.to_string())?;
        let client = self.proxy.http.clients.get(&url, self.admit(&endpoint).await?, false).await?;
        let outgoing = client.request(head.method, url).headers(end_to_end(head.headers)).body(Body::wrap(body));
        let answer = outgoing.send().await.map_err(|error| unreachable(&endpoint, &error.without_url()))?;
        let (mut head, body) = Response::from(answer).into_parts();
        head.headers = end_to_end(head.headers);
        Ok(Response::from_parts(head, body))
    }

    /// The way to `endpoint`, if it is allowed. Either way the audit log hears of it.
    async fn admit(&self, endpoint: &Endpoint) -> Result<Route> {
        let Proxy { kind, http, session, .. } = &*self.proxy;
        let route = self.check(endpoint).await;
        if let Some(log) = http.config.audit_log.as_deref() {
            let outcome = route.as_ref().map_or_else(|error| error.code().as_str(), |_| "ok");
            let arguments = serde_json::json!({"host": endpoint.to_string(), "grant": kind.name()});
            let time = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
            JsonLines::open(Some(log))?.record(&AuditRecord::of_proxy(
                time,
                session,
                self.call.id(),
                arguments,
                outcome,
            ));
        }
        route
    }

    async fn check(&self, endpoint: &Endpoint) -> Result<Route> {
        let Proxy { kind, hosts, http, .. } = &*self.proxy;
        // Not even the name is looked up before this, since a lookup can carry data out.
        if !hosts.holds(endpoint) && !self.is_approved(endpoint).await {
            return Err(CommandCause::HostRefused { host: endpoint.as_listed(), grant: kind.name().to_owned() }.into());
        }

        // Whoever allows an address knows where it leads. A name may lead anywhere.
        let is_explicit = endpoint.name.is_loopback() || matches!(endpoint.name, Name::Address(_));
        http.route(endpoint, if is_explicit { Trust::Lifted } else { Trust::Guarded }, self.deadline()).await
    }

    async fn is_approved(&self, endpoint: &Endpoint) -> bool {
        let Proxy { kind, http, answers, .. } = &*self.proxy;
        *kind == Kind::Commands && answers.ask(endpoint, &self.call, &http.config).await
    }

    fn deadline(&self) -> Deadline {
        Deadline::after(Duration::from_secs_f64(self.proxy.http.config.http_timeout))
    }

    async fn dial(&self, endpoint: &Endpoint, route: Route) -> Result<Box<dyn Stream>> {
        let attempt = async {
            if let Route::Direct(addresses) = &route {
                let addresses: Vec<_> =
                    addresses.iter().map(|address| SocketAddr::new(*address, endpoint.port)).collect();
                let stream = TcpStream::connect(&addresses[..]).await.map_err(|error| unreachable(endpoint, &error))?;
                return Ok(Box::new(stream) as Box<dyn Stream>);
            }
            let (url, _) = target(&format!("http://{endpoint}"))?;
            let client = self.proxy.http.clients.get(&url, route, false).await?;
            let tunnel =
                async { client.request(Method::CONNECT, url).send().await?.error_for_status()?.upgrade().await };
            Ok(Box::new(tunnel.await.map_err(|error| unreachable(endpoint, &error.without_url()))?))
        };
        tokio::time::timeout_at(self.deadline().at, attempt).await.map_err(|late| unreachable(endpoint, &late))?
    }
}

fn target(text: &str) -> Result<(Url, Endpoint)> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let endpoint = |url: &Url| Some(Endpoint { name: Name::of(url.host()?), port: url.port_or_known_default()? });
    let found = url.and_then(|url| endpoint(&url).map(|endpoint| (url, endpoint)));
    found.ok_or_else(|| CommandCause::BadProxyRequest.into())
}

fn unreachable(endpoint: &Endpoint, cause: &dyn std::fmt::Display) -> Error {
    CommandCause::HostUnreachable { host: endpoint.to_string(), reason: cause.to_string() }.into()
}

/// Without the headers that are about one connection, and `Host`, which must be the host that was checked.
fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in
        [header::HOST, header::CONNECTION, header::PROXY_AUTHORIZATION, header::TRANSFER_ENCODING, header::UPGRADE]
    {
        headers.remove(name);
    }
    for name in ["proxy-connection", "keep-alive"] {
        headers.remove(name);
    }
    headers
}
