//! Who may speak to the server: decided from the headers alone, before any of the body is read.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, Uri};
use subtle::ConstantTimeEq;
use toolcrib_core::{ErrorCode, Result};

use super::HttpOptions;

pub(super) type Refusal = (StatusCode, &'static str);

const FOREIGN_HOST: Refusal =
    (StatusCode::FORBIDDEN, "this Host is not allowed; the operator can add it with --server-name");
const FOREIGN_ORIGIN: Refusal =
    (StatusCode::FORBIDDEN, "this Origin is not allowed; the operator can add it with --allow-origin");
const NO_TOKEN: Refusal =
    (StatusCode::UNAUTHORIZED, "send the server's token in the header `Authorization: Bearer TOKEN`");

pub(super) struct Gate {
    token: Option<String>,
    hosts: Vec<Authority>,
    origins: Vec<Origin>,
}

impl Gate {
    /// The gate of a server that is to listen on `address`.
    pub fn new(options: &HttpOptions, address: IpAddr) -> Result<Self> {
        let bad = |message: String| ErrorCode::BadArguments.with(message);
        match &options.token {
            None if !address.to_canonical().is_loopback() => {
                return Err(bad(format!(
                    "{address} is not a loopback address, so it needs a token: set TOOLCRIB_TOKEN and drop --no-auth"
                )));
            }
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(bad("the token must be printable ASCII without spaces, and not empty".into()));
            }
            _ => {}
        }
        let host = |text: &String| {
            let hint = || bad(format!("`{text}` is not a host; give a name such as tools.example.com, or name:port"));
            authority(text).ok_or_else(hint)
        };
        let origin = |text: &String| {
            let hint = || bad(format!("`{text}` is not an origin; give one such as https://app.example.com"));
            Origin::parse(text).ok_or_else(hint)
        };
        Ok(Self {
            token: options.token.clone(),
            hosts: options.hosts.iter().map(host).collect::<Result<_>>()?,
            origins: options.origins.iter().map(origin).collect::<Result<_>>()?,
        })
    }

    /// Keeps out web pages, also those whose name has been pointed at this machine. `local` is the address dialled.
    pub fn check_source(&self, headers: &HeaderMap, local: IpAddr) -> Result<(), Refusal> {
        let host = only(headers, HOST).and_then(authority).filter(|host| self.knows(host, local));
        let host = host.ok_or(FOREIGN_HOST)?;
        if !headers.contains_key(ORIGIN) {
            return Ok(());
        }
        let origin = only(headers, ORIGIN).and_then(Origin::parse).ok_or(FOREIGN_ORIGIN)?;
        let is_own = Origin::parse(&format!("http://{host}")).as_ref() == Some(&origin);
        if is_own || self.origins.contains(&origin) { Ok(()) } else { Err(FOREIGN_ORIGIN) }
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.token else { return Ok(()) };
        let (scheme, given) = only(headers, AUTHORIZATION).and_then(|value| value.split_once(' ')).ok_or(NO_TOKEN)?;
        let same = bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()));
        if same && scheme.eq_ignore_ascii_case("bearer") { Ok(()) } else { Err(NO_TOKEN) }
    }

    fn knows(&self, host: &Authority, local: IpAddr) -> bool {
        let name = host.host();
        let literal = name.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical());
        let listed = |allowed: &Authority| {
            allowed.host().eq_ignore_ascii_case(name)
                && allowed.port_u16().is_none_or(|port| host.port_u16() == Some(port))
        };
        name.eq_ignore_ascii_case("localhost")
            || literal.is_ok_and(|address| address.is_loopback() || address == local.to_canonical())
            || self.hosts.iter().any(listed)
    }
}

/// The header's text, unless it is missing or repeated.
fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// `name` or `name:port`, and nothing more.
fn authority(text: &str) -> Option<Authority> {
    let parsed: Authority = text.parse().ok().filter(|_| !text.contains(['@', '*', ',']))?;
    (parsed.host() == text || parsed.port_u16().is_some()).then_some(parsed)
}

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.to_ascii_lowercase().parse().ok().filter(|uri: &Uri| uri.path() == "/")?;
        let (scheme, authority) = (uri.scheme_str()?, authority(uri.authority()?.as_str())?);
        let port = authority.port_u16().filter(|port| !matches!((scheme, port), ("http", 80) | ("https", 443)));
        Some(Self { scheme: scheme.to_owned(), host: authority.host().to_owned(), port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_a_token() {
        let open =
            |address: &str| Gate::new(&HttpOptions::without_auth(), address.parse().expect("an address")).is_ok();
        assert!(["127.0.0.1", "127.8.8.8", "::1", "::ffff:127.0.0.1"].into_iter().all(open));
        assert!(!["0.0.0.0", "::", "192.0.2.7"].into_iter().any(open));
    }

    #[test]
    fn the_address_dialled_is_a_known_host() {
        let gate = Gate::new(&HttpOptions::with_token("t"), [0, 0, 0, 0].into()).expect("a gate");
        let knows = |host| gate.knows(&Authority::from_static(host), [192, 0, 2, 7].into());
        assert!(knows("192.0.2.7:8080") && !knows("192.0.2.8:8080") && !knows("0.0.0.0:8080"));
    }
}
