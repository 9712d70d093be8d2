//! What the providers share: their keys, their requests, and the wording of their failures.

use serde_json::Value;
use toolcrib_core::config::Secret;
use toolcrib_core::http::{Ending, Header, Http, HttpReply, HttpRequest};
use toolcrib_core::text::shorten;
use toolcrib_core::{Bytes, Config, Error, ErrorCode, Result, blocking};
use url::form_urlencoded;

use crate::web::content;
use crate::web::html::one_line;

const RETRIES: u32 = 2;
/// Room for what a reply holds beside a page: its other formats, its metadata and JSON's escapes.
const SPARE_REPLY_BYTES: u64 = 8 << 20;

pub(super) enum Auth {
    Bearer,
    OptionalBearer,
    Header(&'static str),
    /// A server of the operator's own, which takes no key and has no default URL.
    OwnServer,
}

pub(super) struct Vendor {
    pub name: &'static str,
    pub default_url: &'static str,
    pub auth: Auth,
    /// The key and the base URL that the operator set.
    pub settings: fn(&Config) -> (Option<&Secret>, Option<&str>),
}

impl Vendor {
    fn key<'a>(&self, config: &'a Config) -> Option<&'a str> {
        (self.settings)(config).0.map(|key| key.expose().trim()).filter(|key| !key.is_empty())
    }

    fn url<'a>(&self, config: &'a Config) -> &'a str {
        (self.settings)(config).1.map(str::trim).filter(|url| !url.is_empty()).unwrap_or(self.default_url)
    }

    fn variable(&self) -> String {
        let suffix = if matches!(self.auth, Auth::OwnServer) { "URL" } else { "API_KEY" };
        format!("{}_{suffix}", self.name.to_uppercase())
    }

    /// `no_api_key`, unless the settings hold what this vendor needs.
    pub fn check(&self, config: &Config) -> Result<()> {
        let ready = match self.auth {
            Auth::OptionalBearer => true,
            Auth::OwnServer => !self.url(config).is_empty(),
            Auth::Bearer | Auth::Header(_) => self.key(config).is_some(),
        };
        ready.then_some(()).ok_or_else(|| {
            let (name, variable) = (self.name, self.variable());
            ErrorCode::NoApiKey
                .with(format!("{name} needs {variable}; the operator can set it, or choose another provider"))
        })
    }
}

/// A vendor, for one call.
pub(super) struct Service {
    vendor: &'static Vendor,
    http: Http,
    code: ErrorCode,
}

impl Service {
    pub fn for_search(vendor: &'static Vendor, http: &Http) -> Self {
        Self { vendor, http: http.clone(), code: ErrorCode::SearchFailed }
    }

    pub fn for_fetch(vendor: &'static Vendor, http: &Http) -> Self {
        Self { vendor, http: http.clone(), code: ErrorCode::FetchFailed }
    }

    pub fn base_url(&self) -> &str {
        self.vendor.url(self.http.config()).trim_end_matches('/')
    }

    /// A GET of `path` with these parameters.
    pub fn get(&self, path: &str, parameters: &[(&str, String)]) -> HttpRequest {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        HttpRequest::default().url(format!("{}{path}?{query}", self.base_url()))
    }

    /// A POST of `body`, without its nulls and empty lists.
    pub fn post(&self, path: &str, mut body: Value) -> HttpRequest {
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
        }
        let request = HttpRequest::default().method("POST").url(format!("{}{path}", self.base_url()));
        request
            .headers(vec![Header::new("content-type", "application/json")])
            .body(Bytes(body.to_string().into_bytes()))
    }

    /// The JSON of a reply that reports no failure.
    pub async fn ask(&self, request: HttpRequest) -> Result<Value> {
        self.accept(self.send(request).await?).await
    }

    pub async fn send(&self, mut request: HttpRequest) -> Result<HttpReply> {
        let config = self.http.config();
        self.vendor.check(config)?;
        request.headers.push(Header::new("accept", "application/json"));
        request.headers.extend(self.vendor.key(config).map(|key| match self.vendor.auth {
            Auth::Header(name) => Header::new(name, key),
            _ => Header::new("authorization", format!("Bearer {key}")),
        }));
        let max_bytes = config.max_fetch_bytes.bytes().saturating_add(SPARE_REPLY_BYTES);
        let failed = |error| content::failing_as(self.code)(error).context(self.vendor.name);
        let reply = self.http.ask_service(request.retries(RETRIES).max_bytes(max_bytes)).await.map_err(failed)?;
        match reply.ending {
            Ending::Complete => Ok(reply),
            Ending::Capped => Err(ErrorCode::TooLarge.with(format!(
                "{}'s reply is far over max_fetch_bytes; ask for less, or have the operator raise it",
                self.vendor.name
            ))),
            Ending::Failed(error) => Err(failed(error)),
        }
    }

    pub async fn accept(&self, reply: HttpReply) -> Result<Value> {
        let (reply, json, said) = blocking(move || {
            let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            let said = complaint(&json)
                .unwrap_or_else(|| if reply.is_success() { String::new() } else { content::excerpt(&reply) });
            Ok((reply, json, said))
        })
        .await?;
        // Some providers put the real status inside a 200.
        let inner =
            ["code", "statusCode"].iter().find_map(|key| json[key].as_u64()).filter(|code| (400..600).contains(code));
        let reports_failure = json["success"] == false || json["error"].is_object() || !json["detail"].is_null();
        if !reply.is_success() {
            Err(self.refusal(reply.status.into(), reply.retry_after, &said))
        } else if let Some(status) = inner {
            Err(self.refusal(status, reply.retry_after, &said))
        } else if reports_failure || json["error"].as_str().is_some_and(|error| !error.is_empty()) {
            Err(self.failure("reported a failure", &said))
        } else if json.is_object() {
            Ok(json)
        } else {
            Err(self.malformed())
        }
    }

    fn refusal(&self, status: u64, retry_after: Option<f64>, said: &str) -> Error {
        let (name, variable, words) = (self.vendor.name, self.vendor.variable(), said.to_lowercase());
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let own_server = matches!(self.vendor.auth, Auth::OwnServer);
        let problem = match status {
            403 if own_server => {
                "refuses JSON; the operator must add json to search.formats in its settings.yml".to_owned()
            }
            // Its limiter takes any program for a bot, so waiting does not help.
            429 if own_server && retry_after.is_none() => {
                "has its limiter on, which blocks programs; the operator must set server.limiter to \
                                  false in its settings.yml, or add this address to pass_ip in its limiter.toml"
                    .to_owned()
            }
            402 | 432 | 433 => "has no credit left for this key; the operator must add some".to_owned(),
            400 | 403 | 429 if mentions(&["credits", "quota", "balance"]) => {
                "has no credit left for this key; the operator must add some".to_owned()
            }
            // What a provider says of a bad key often quotes part of it.
            401 | 403 | 422 if status != 422 || mentions(&["subscription_token"]) => {
                return self
                    .code
                    .with(format!("{name} rejected the key (HTTP {status}); the operator must check {variable}"));
            }
            429 => match retry_after {
                Some(seconds) if seconds > 0.0 => format!("is rate limiting; try again in {} s", seconds.ceil()),
                _ => "is rate limiting; try again later".to_owned(),
            },
            300..=399 => format!(
                "redirects elsewhere, which is not followed; the operator should check {}_url",
                name.to_lowercase()
            ),
            408 | 500.. => "failed; try again later".to_owned(),
            _ => "refused the request".to_owned(),
        };
        self.failure(&format!("{problem} (HTTP {status})"), said)
    }

    /// An error that quotes the provider, less our key.
    pub fn failure(&self, problem: &str, said: &str) -> Error {
        let said =
            self.vendor.key(self.http.config()).map_or_else(|| said.to_owned(), |key| said.replace(key, "<hidden>"));
        let said = if said.is_empty() { said } else { format!(": {}", shorten(&one_line(&said), 300)) };
        self.code.with(format!("{} {problem}{said}", self.vendor.name))
    }

    /// The error for a page that the provider could not get, with the status that the page's server gave, if known.
    pub fn page_failure(&self, status: Option<u64>, said: &str) -> Error {
        match status.filter(|status| *status >= 400) {
            Some(status) => {
                ErrorCode::HttpError.with(self.failure(&format!("got HTTP {status} from the page"), said).message())
            }
            None => self.failure("could not fetch the page", said),
        }
    }

    pub fn malformed(&self) -> Error {
        let setting = self.vendor.name.to_lowercase();
        self.failure(&format!("sent a malformed reply; try again, or have the operator check {setting}_url"), "")
    }

    /// The items of a list that a good reply always has.
    pub fn list<'a>(&self, list: &'a Value) -> Result<&'a [Value]> {
        list.as_array().map(Vec::as_slice).ok_or_else(|| self.malformed())
    }

    /// As [`Service::list`], for one that is left out when empty. `witness` is a field that is there regardless.
    pub fn optional_list<'a>(&self, list: &'a Value, witness: &Value) -> Result<&'a [Value]> {
        if list.is_null() && !witness.is_null() { Ok(&[]) } else { self.list(list) }
    }

    /// Text that a good reply always has.
    pub fn string<'a>(&self, text: &'a Value) -> Result<&'a str> {
        text.as_str().ok_or_else(|| self.malformed())
    }
}

/// What a reply says is wrong, wherever its vendor puts that.
fn complaint(json: &Value) -> Option<String> {
    let places = ["/error/code", "/error/detail", "/error/message", "/error", "/detail/error", "/detail", "/message"];
    let parts: Vec<&str> = places.iter().filter_map(|place| json.pointer(place)?.as_str()).collect();
    (!parts.is_empty()).then(|| parts.join(": "))
}
