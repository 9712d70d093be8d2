//! Clients that can each dial only what the guard checked. Nothing is built or loaded before its first use.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Proxy, redirect};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::OnceCell;
use toolcrib_core::{Config, Error, ErrorCode, Result, blocking};
use url::Url;

/// Clients are kept for the sake of their open connections.
const KEPT_CLIENTS: usize = 8;

/// How a request travels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// To one of these addresses, whatever the URL's host would resolve to by then.
    Direct(Vec<IpAddr>),
    Proxy,
    /// Over this Unix socket, to a port of the sandbox's loopback.
    Sandbox(std::path::PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
struct Kind {
    route: Route,
    tls: bool,
    decompress: bool,
}

pub(super) struct Clients {
    user_agent: String,
    proxy: Option<Url>,
    system_trust: OnceCell<ClientConfig>,
    recent: Mutex<VecDeque<(Kind, Client)>>,
}

impl Clients {
    pub fn new(config: &Config) -> Result<Self> {
        let user_agent = config.user_agent.clone().unwrap_or(concat!("toolcrib/", env!("CARGO_PKG_VERSION")).into());
        if user_agent.contains(char::is_control) {
            return Err(ErrorCode::BadArguments.with("setting `user_agent` must be one line of text"));
        }
        let proxy = config.http_proxy.as_ref().map(|url| url.expose().trim()).filter(|url| !url.is_empty());
        let proxy = proxy.map(parse_proxy).transpose()?;
        Ok(Self { user_agent, proxy, system_trust: OnceCell::new(), recent: Mutex::default() })
    }

    pub fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    pub async fn get(&self, url: &Url, route: Route, decompress: bool) -> Result<Client> {
        let proxy = self.proxy.as_ref().filter(|_| route == Route::Proxy);
        let kind = Kind { tls: proxy.into_iter().chain([url]).any(|url| url.scheme() == "https"), route, decompress };
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = recent().iter().find(|(kept, _)| *kept == kind) {
            return Ok(client.clone());
        }
        let tls = match kind.tls {
            true => self.system_trust.get_or_try_init(|| blocking(|| tls_config(true))).await?.clone(),
            false => tls_config(false)?,
        };
        let client = self.build(&kind, tls).map_err(unusable)?;
        let mut recent = recent();
        recent.truncate(KEPT_CLIENTS - 1);
        recent.push_front((kind, client.clone()));
        Ok(client)
    }

    /// It follows no redirect, which would take keys to another host, and reads no proxy variable.
    fn builder(&self, tls: ClientConfig) -> ClientBuilder {
        let builder = Client::builder().tls_backend_preconfigured(tls).user_agent(&self.user_agent);
        builder.redirect(redirect::Policy::none()).no_proxy()
    }

    fn build(&self, kind: &Kind, tls: ClientConfig) -> reqwest::Result<Client> {
        let builder = (self.builder(tls))
            .gzip(kind.decompress)
            .brotli(kind.decompress)
            .deflate(kind.decompress)
            .zstd(kind.decompress)
            .pool_max_idle_per_host(2)
            .pool_idle_timeout(Duration::from_secs(30));
        match (&kind.route, &self.proxy) {
            (Route::Proxy, Some(proxy)) => builder.proxy(Proxy::all(proxy.clone())?),
            (Route::Proxy, None) => builder.dns_resolver(Pinned(Vec::new())),
            (Route::Sandbox(socket), _) => builder.unix_socket(socket.clone()),
            (Route::Direct(addresses), _) => builder.dns_resolver(Pinned(addresses.clone())),
        }
        .build()
    }
}

/// A client for a server that the operator named, such as a model's, to which no address guard applies. Only HTTPS goes
/// through the proxy, and only HTTPS blocks to read the system's certificates.
pub fn operator_client(url: &Url, config: &Config, timeout: Option<Duration>) -> Result<Client> {
    let (clients, secure) = (Clients::new(config)?, url.scheme() == "https");
    let mut builder =
        clients.builder(tls_config(secure)?).connect_timeout(Duration::from_secs_f64(config.http_timeout));
    // A reply then takes no more memory than the server took the trouble to send.
    builder = builder.no_gzip().no_brotli().no_deflate().no_zstd();
    if let Some(proxy) = clients.proxy.filter(|_| secure) {
        builder = builder.proxy(Proxy::https(proxy).map_err(unusable)?);
    }
    timeout.into_iter().fold(builder, ClientBuilder::timeout).build().map_err(unusable)
}

fn unusable(error: reqwest::Error) -> Error {
    ErrorCode::Unavailable.with(format!("cannot set up an HTTP client: {}", error.without_url()))
}

fn parse_proxy(text: &str) -> Result<Url> {
    let parsed = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    // The text may hold a password, so it is not quoted.
    parsed.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        ErrorCode::BadArguments.with("setting `http_proxy` must be an http or https URL, such as http://proxy:3128")
    })
}

/// The provider is named here so that the program's own default, or its lack of one, is left alone.
fn tls_config(trust_system: bool) -> Result<ClientConfig> {
    let unavailable = |error: rustls::Error| {
        ErrorCode::Unavailable.with(format!(
            "HTTPS cannot be set up ({error}). The operator can install ca-certificates or set SSL_CERT_FILE"
        ))
    };
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(unavailable)?;
    let builder = match trust_system {
        true => builder.with_platform_verifier().map_err(unavailable)?,
        false => builder.with_root_certificates(RootCertStore::empty()),
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

struct Pinned(Vec<IpAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        // Port 0 stands for the URL's.
        let addresses: Addrs = Box::new(self.0.clone().into_iter().map(|address| SocketAddr::new(address, 0)));
        Box::pin(std::future::ready(Ok(addresses)))
    }
}
