//! Why a web request was refused, or got no complete answer. A `server` is a host with its port.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;
use crate::text::human_size;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HttpCause {
    UrlTooLong,
    InvalidUrl {
        text: String,
        reason: String,
    },
    /// The URL of a service that the operator named is too long or invalid. It may hold a password, so it is not kept.
    InvalidServiceUrl {
        code: ErrorCode,
    },
    InvalidMethod {
        method: String,
    },
    InvalidHeader {
        name: String,
        fault: HeaderFault,
    },

    UnsupportedScheme {
        scheme: String,
    },
    LoginInUrl,
    NotOnAllowlist {
        server: String,
    },
    /// It is not among the hosts that the web tools share with confined commands.
    HostNotAllowed {
        host: String,
    },
    OnDenylist {
        server: String,
    },
    /// `range` says what kind of address it is, such as `loopback`.
    NotPublic {
        server: String,
        range: String,
    },
    /// The URL names the loopback, and the session's confined commands have no server on that port.
    NoListenerInSandbox {
        port: u16,
    },

    UnknownHost {
        name: String,
        reason: String,
    },
    /// No reply began. `connected` tells a failure to connect from a server that then said nothing.
    NoReply {
        server: String,
        connected: bool,
        through_proxy: bool,
        unknown_issuer: bool,
        reason: String,
    },
    TooManyRedirects {
        count: u32,
        server: String,
        target: String,
    },
    TimedOut {
        server: String,
        stage: HttpStage,
        allowed: Duration,
    },
    BrokeOff {
        server: String,
        received_bytes: u64,
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HeaderFault {
    Name,
    Value,
    TooMany,
}

/// What an exchange was waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HttpStage {
    Head,
    WholeBody,
    /// The next part of a streamed body.
    NextPart,
}

impl HttpCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::UrlTooLong => ErrorCode::TooLarge,
            Self::InvalidServiceUrl { code } => *code,
            Self::InvalidUrl { .. } | Self::InvalidMethod { .. } | Self::InvalidHeader { .. } => {
                ErrorCode::BadArguments
            }
            Self::UnsupportedScheme { .. }
            | Self::LoginInUrl
            | Self::NotOnAllowlist { .. }
            | Self::HostNotAllowed { .. }
            | Self::OnDenylist { .. }
            | Self::NotPublic { .. }
            | Self::NoListenerInSandbox { .. } => ErrorCode::UrlBlocked,
            Self::UnknownHost { .. } | Self::NoReply { .. } | Self::TooManyRedirects { .. } | Self::BrokeOff { .. } => {
                ErrorCode::RequestFailed
            }
            Self::TimedOut { .. } => ErrorCode::Timeout,
        }
    }
}

impl fmt::Display for HttpCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UrlTooLong => f.write_str("the URL is over 32 KiB; send long data in a request body"),
            Self::InvalidUrl { text, reason } => {
                write!(f, "`{text}` is not a URL ({reason}); give one such as https://example.com/page")
            }
            Self::InvalidServiceUrl { .. } => {
                f.write_str("the request is too long, or the service's base URL in the settings is invalid")
            }
            Self::InvalidMethod { method } => {
                write!(f, "`{method}` is not a method; use GET, HEAD, POST, PUT, PATCH or DELETE")
            }
            Self::InvalidHeader { name, fault } => {
                let fault = match fault {
                    HeaderFault::Name => "has an invalid name",
                    HeaderFault::Value => "has a line break or a control character in its value",
                    HeaderFault::TooMany => "is one too many",
                };
                write!(f, "the header `{name}` {fault}")
            }

            Self::UnsupportedScheme { scheme } => write!(f, "only http and https URLs are allowed, not {scheme}:"),
            Self::LoginInUrl => f.write_str("a URL must not hold a user name or password"),
            Self::NotOnAllowlist { server } => write!(
                f,
                "{server} is not on the operator's web_allowlist; use a listed host, or ask for this one to be added"
            ),
            Self::HostNotAllowed { host } => write!(
                f,
                "{host} is not an allowed host; the user can allow it with --allow-host {host}, or for the web tools \
                 alone in `web_allowlist`"
            ),
            Self::OnDenylist { server } => write!(f, "{server} is on the operator's web_denylist; use another source"),
            Self::NotPublic { server, range } => write!(
                f,
                "{server} is not a public address ({range}). The operator can allow it with allow_private_hosts = \
                 [\"{server}\"]"
            ),
            Self::NoListenerInSandbox { port } => write!(
                f,
                "nothing in the sandbox listens on port {port}. If you started a server, wait until it is ready. A \
                 server of the user's own needs their `allow_private_hosts`, and under the coding profile --allow-host"
            ),

            Self::UnknownHost { name, reason } => write!(f, "cannot find the host {name}: {reason}. Check the URL"),
            Self::NoReply { server, connected, through_proxy, unknown_issuer, reason } => {
                let failure = if *connected { "no reply from" } else { "cannot connect to" };
                let route = if *through_proxy { " through http_proxy" } else { "" };
                let advice = if *unknown_issuer {
                    "Its certificate authority is not in the system's store; the operator can add it, or set \
                     SSL_CERT_FILE"
                } else {
                    "Check the URL, or try again later"
                };
                write!(f, "{failure} {server}{route}: {reason}. {advice}")
            }
            Self::TooManyRedirects { count, server, target } => {
                write!(f, "gave up after {count} redirects (max_redirects): {server} redirects again, to {target}")
            }
            Self::TimedOut { server, stage, allowed } => {
                let missed = match stage {
                    HttpStage::Head => "did not answer",
                    HttpStage::WholeBody => "did not finish its reply",
                    HttpStage::NextPart => "did not send the next 64 KiB",
                };
                let seconds = allowed.as_secs_f64();
                write!(f, "{server} {missed} within {seconds} s; try again, or allow more time (http_timeout)")
            }
            Self::BrokeOff { server, received_bytes, reason } => {
                let received = human_size(*received_bytes);
                write!(f, "the reply from {server} broke off after {received} ({reason}); try again")
            }
        }
    }
}
