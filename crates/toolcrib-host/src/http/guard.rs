//! Decides which URLs and addresses a request may reach. It opens no socket.

use std::net::IpAddr;

use toolcrib_core::http::Trust;
use toolcrib_core::report::HttpCause;
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, Error, ErrorCode, Result};
use url::{Host, Url};

use super::address::{blocked_range, is_local_name};
use super::hosts::SharedHosts;

const MAX_URL_BYTES: usize = 32 << 10;

/// Parses a URL as a model gives it. One without a scheme is taken as https, or as http if it names a port.
pub(super) fn parse_url(text: &str) -> Result<Url> {
    let text = text.trim();
    if text.len() > MAX_URL_BYTES {
        return Err(HttpCause::UrlTooLong.into());
    }
    let authority = text.split(['/', '?', '#']).next().unwrap_or_default();
    let parsed = match authority.rsplit_once(':').map(|(_, port)| port.parse::<u16>()) {
        None if authority.contains(|c| c != '.') => Url::parse(&format!("https://{text}")),
        Some(Ok(443)) => Url::parse(&format!("https://{text}")),
        Some(Ok(_)) => Url::parse(&format!("http://{text}")),
        _ => Url::parse(text),
    };
    parsed.map_err(|error| {
        HttpCause::InvalidUrl { text: shorten(text, 100).into_owned(), reason: error.to_string() }.into()
    })
}

/// A host in the one spelling that is compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Domain(String),
    Address(IpAddr),
}

impl Name {
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Domain(name) => name == "localhost",
            Self::Address(address) => address.is_loopback() || address.is_unspecified(),
        }
    }

    pub fn of(host: Host<impl AsRef<str>>) -> Self {
        match host {
            Host::Domain(name) => Self::Domain(name.as_ref().trim_end_matches('.').to_owned()),
            Host::Ipv4(address) => Self::Address(address.into()),
            Host::Ipv6(address) => Self::Address(address.to_canonical()),
        }
    }
}

/// Where a URL leads.
#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    pub name: Name,
    pub port: u16,
}

impl Endpoint {
    /// As a person would put it on a list of hosts.
    pub fn as_listed(&self) -> String {
        let host = self.to_string();
        host.strip_suffix(":443").unwrap_or(&host).to_owned()
    }

    fn at(&self, address: IpAddr) -> Self {
        Self { name: Name::Address(address.to_canonical()), port: self.port }
    }

    fn is_local_name(&self) -> bool {
        matches!(&self.name, Name::Domain(name) if is_local_name(name))
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Name::Domain(name) => write!(f, "{}:{}", shorten(name, 253), self.port),
            Name::Address(address) => std::net::SocketAddr::new(*address, self.port).fmt(f),
        }
    }
}

/// An entry of a list of hosts.
struct Pattern {
    name: Name,
    subdomains: bool,
    port: Option<u16>,
}

impl Pattern {
    fn parse(entry: &str) -> Option<Self> {
        // People paste origins.
        let entry = entry.trim();
        let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest).trim_end_matches('/');
        if let Ok(address) = entry.parse::<IpAddr>() {
            return Some(Self { name: Name::Address(address.to_canonical()), subdomains: false, port: None });
        }
        let (host, port) = match entry.rsplit_once(':').filter(|_| !entry.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (entry, None),
        };
        let parent = host.strip_prefix("*.").or(host.strip_prefix('.'));
        let host = Some(parent.unwrap_or(host)).filter(|host| !host.contains(['*', ',']))?;
        Some(Self { name: Name::of(Host::parse(host).ok()?), subdomains: parent.is_some(), port })
    }

    fn matches(&self, endpoint: &Endpoint) -> bool {
        let same_host = match (&self.name, &endpoint.name) {
            (Name::Domain(parent), Name::Domain(name)) if self.subdomains => {
                name.strip_suffix(parent).is_some_and(|rest| rest.ends_with('.'))
            }
            (listed, name) => listed == name,
        };
        same_host && self.port.is_none_or(|port| port == endpoint.port)
    }
}

pub(super) struct HostList(Vec<Pattern>);

impl HostList {
    pub fn parse(key: &str, entries: &[String]) -> Result<Self> {
        let pattern = |entry: &String| {
            Pattern::parse(entry).ok_or_else(|| {
                let forms = "write example.com, *.example.com or localhost:3000, with no path";
                ErrorCode::BadArguments.with(format!("setting `{key}` holds `{entry}`, which is not a host; {forms}"))
            })
        };
        entries.iter().map(pattern).collect::<Result<_>>().map(Self)
    }

    /// The entries that name this machine's loopback, each with its port.
    pub fn loopback(&self) -> impl Iterator<Item = (&Name, Option<u16>)> {
        let exact = self.0.iter().filter(|pattern| !pattern.subdomains && pattern.name.is_loopback());
        exact.map(|pattern| (&pattern.name, pattern.port))
    }

    pub fn holds(&self, endpoint: &Endpoint) -> bool {
        self.0.iter().any(|pattern| pattern.matches(endpoint))
    }
}

/// Whether `web_allowlist` has `*`, which stands for every public host.
pub(super) fn allows_any_host(config: &Config) -> bool {
    config.web_allowlist.iter().any(|entry| entry.trim() == "*")
}

/// The address guard and the web lists.
pub(super) struct Guard {
    allowlist: HostList,
    denylist: HostList,
    private_hosts: HostList,
}

impl Guard {
    pub fn new(config: &Config) -> Result<Self> {
        // Beside the commands' hosts the allowlist only adds, and `SharedHosts` checks the two together.
        let restricts = !allows_any_host(config) && !SharedHosts::apply(config);
        Ok(Self {
            allowlist: HostList::parse("web_allowlist", if restricts { &config.web_allowlist } else { &[] })?,
            denylist: HostList::parse("web_denylist", &config.web_denylist)?,
            private_hosts: HostList::parse("allow_private_hosts", &config.allow_private_hosts)?,
        })
    }

    /// Checks a URL's scheme, its lack of credentials and the web lists.
    pub fn check_url(&self, url: &Url, trust: Trust) -> Result<Endpoint> {
        let ("http" | "https", Some(host), Some(port)) = (url.scheme(), url.host(), url.port_or_known_default()) else {
            return Err(HttpCause::UnsupportedScheme { scheme: shorten(url.scheme(), 20).into_owned() }.into());
        };
        let endpoint = Endpoint { name: Name::of(host), port };
        if trust == Trust::Operator {
            return Ok(endpoint);
        }

        if !url.username().is_empty() || url.password().is_some() {
            return Err(HttpCause::LoginInUrl.into());
        }
        self.check_denylist(&endpoint)?;
        if !self.allowlist.0.is_empty() && !self.allowlist.holds(&endpoint) {
            return Err(HttpCause::NotOnAllowlist { server: endpoint.to_string() }.into());
        }
        Ok(endpoint)
    }

    fn check_denylist(&self, endpoint: &Endpoint) -> Result<()> {
        if self.denylist.holds(endpoint) {
            return Err(HttpCause::OnDenylist { server: endpoint.to_string() }.into());
        }
        Ok(())
    }

    /// Checks every address of `endpoint`, and says whether any is private. One that is blocked blocks the host.
    pub fn check_addresses(&self, endpoint: &Endpoint, addresses: &[IpAddr], trust: Trust) -> Result<bool> {
        let mut private = false;
        for address in addresses {
            let dialled = endpoint.at(*address);
            if trust != Trust::Operator {
                self.check_denylist(&dialled)?;
            }
            if let Some(kind) = blocked_range(*address) {
                if !self.is_exempt(endpoint, trust) && !self.private_hosts.holds(&dialled) {
                    return Err(not_public(endpoint, kind));
                }
                private = true;
            }
        }
        Ok(private)
    }

    /// As [`Guard::check_addresses`], for a host that someone else will look up.
    pub fn check_unresolved(&self, endpoint: &Endpoint, trust: Trust) -> Result<bool> {
        match &endpoint.name {
            Name::Address(address) => self.check_addresses(endpoint, &[*address], trust),
            _ if endpoint.is_local_name() && !self.is_exempt(endpoint, trust) => {
                Err(not_public(endpoint, "local name"))
            }
            _ => Ok(endpoint.is_local_name() || self.private_hosts.holds(endpoint)),
        }
    }

    fn is_exempt(&self, endpoint: &Endpoint, trust: Trust) -> bool {
        trust != Trust::Guarded || self.private_hosts.holds(endpoint)
    }
}

fn not_public(endpoint: &Endpoint, range: &str) -> Error {
    HttpCause::NotPublic { server: endpoint.to_string(), range: range.to_owned() }.into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn guard(settings: Value) -> Result<Guard> {
        Guard::new(&serde_json::from_value(settings).unwrap())
    }

    #[track_caller]
    fn expect(guard: &Guard, trust: Trust, allowed: &str, blocked: &str) {
        let judge = |url| guard.check_unresolved(&guard.check_url(&parse_url(url)?, trust)?, trust);
        for url in allowed.split_whitespace() {
            assert!(judge(url).is_ok(), "{url}");
        }
        for url in blocked.split_whitespace() {
            assert_eq!(judge(url).map_err(|error| error.code()), Err(ErrorCode::UrlBlocked), "{url}");
        }
    }

    #[test]
    fn every_spelling_of_a_private_host_is_blocked() {
        let blocked = r"http://127.0.0.1 http://127.1 http://2130706433 http://0x7f000001 http://0177.0.0.1 http://0
            http://0x7f.1 http://127.0.0.1./ http://%31%32%37.0.0.1 http://①②⑦.0.0.1 http://127。0。0。1 HTTP://LOCALHOST.
            http://[::1] http://[::] http://[::ffff:127.0.0.1] http://[::ffff:a00:1] http://[64:ff9b::10.0.0.1]
            http://app.localhost http://printer.local http://intranet localhost:3000/x 10.0.0.1/admin http:\\10.0.0.1
            http://10.0.0.1\@example.com http://example.com@10.0.0.1 https://user:pass@example.com
            file:///etc/hostname ftp://example.com data:text/plain,hi javascript:alert(1)";
        let allowed = "https://example.com example.com/a:b example.com:8080 http://1.2.3.4 http://[2600::1]/";
        expect(&guard(json!({})).unwrap(), Trust::Guarded, allowed, blocked);
    }

    #[test]
    fn the_lists_hold_in_any_spelling_and_under_the_override() {
        let lists = json!({
            "web_allowlist": ["*.Example.com", "https://bücher.example/", "10.0.0.1", "10.0.0.2"],
            "web_denylist": ["bad.example.com.", "10.0.0.2"],
        });
        let allowed = "a.example.com a.b.EXAMPLE.com. xn--bcher-kva.example 10.0.0.1";
        let blocked = "example.com notexample.com a.example.com.other.org BAD.example.com bad.example.com.. 10.0.0.3
            http://[::ffff:10.0.0.2] https://u:p@a.example.com";
        expect(&guard(lists).unwrap(), Trust::Lifted, allowed, blocked);
    }

    #[test]
    fn a_private_host_is_allowed_on_the_named_port_only() {
        let guard =
            guard(json!({"allow_private_hosts": ["localhost:3000", "[::1]:80", "10.0.0.7", "fd00::1"]})).unwrap();
        let allowed = "localhost:3000 http://[::1] 10.0.0.7:9 http://[fd00::1]:81";
        expect(&guard, Trust::Guarded, allowed, "localhost:3001 https://[::1] 10.0.0.8 127.0.0.1:3000");
    }

    #[test]
    fn one_blocked_answer_blocks_the_host() {
        let guard = guard(json!({"web_denylist": ["1.2.3.5"]})).unwrap();
        let endpoint = Endpoint { name: Name::Domain("example.com".into()), port: 443 };
        let check = |other: &str| {
            guard.check_addresses(&endpoint, &["1.2.3.4", other].map(|text| text.parse().unwrap()), Trust::Guarded)
        };
        assert_eq!(check("2600::1"), Ok(false));
        assert!(check("10.0.0.1").is_err() && check("1.2.3.5").is_err());
    }

    #[test]
    fn an_entry_that_would_never_match_is_refused() {
        for entry in ["example.com/docs", "*", "ex*.com", "a.com,b.com", "10.0.0.0/8", "host:port", ""] {
            let error = guard(json!({"web_denylist": [entry]})).err().unwrap();
            assert!(error.message().contains("web_denylist"), "{entry}");
        }
    }
}
