//! One request of an exchange, and what a reply makes of it: a redirect or a retry.

use std::time::{Duration, SystemTime};

use cookie_store::CookieStore;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use toolcrib_core::Result;
use toolcrib_core::http::{HttpRequest, Trust};
use toolcrib_core::report::{HeaderFault, HttpCause};
use toolcrib_core::text::shorten;
use url::Url;

use super::guard::parse_url;

/// The only headers that follow a redirect to another origin.
const HARMLESS: [HeaderName; 6] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::CONTENT_TYPE,
    header::RANGE,
    header::USER_AGENT,
];

pub(super) struct Hop {
    pub method: Method,
    pub url: Url,
    headers: HeaderMap,
    pub body: Option<Vec<u8>>,
    /// What earlier replies of this exchange have set. Some sites redirect until they get a cookie back.
    cookies: CookieStore,
}

impl Hop {
    pub fn first(request: &HttpRequest) -> Result<Self> {
        let method = if request.method.is_empty() { Ok(Method::GET) } else { request.method.parse() };
        let method = method
            .ok()
            .filter(|method| method != Method::CONNECT)
            .ok_or_else(|| HttpCause::InvalidMethod { method: shorten(&request.method, 30).into_owned() })?;

        let mut headers = HeaderMap::new();
        for given in &request.headers {
            let invalid = |fault| HttpCause::InvalidHeader { name: shorten(&given.name, 40).into_owned(), fault };
            let name: HeaderName = given.name.parse().map_err(|_| invalid(HeaderFault::Name))?;
            let mut value = HeaderValue::from_bytes(given.value.as_bytes()).map_err(|_| invalid(HeaderFault::Value))?;
            value.set_sensitive(!HARMLESS.contains(&name));
            // The body's real length frames the request; another would let the body pose as a second request.
            if name != header::CONTENT_LENGTH && name != header::TRANSFER_ENCODING {
                headers.try_append(name, value).map_err(|_| invalid(HeaderFault::TooMany))?;
            }
        }

        let url = match parse_url(&request.url) {
            // The operator's URL may hold a password, so it is not quoted.
            Err(error) if request.trust == Trust::Operator => {
                return Err(HttpCause::InvalidServiceUrl { code: error.code() }.into());
            }
            parsed => parsed?,
        };
        let body = request.body.as_ref().map(|body| body.to_vec());
        Ok(Self { method, url, headers, body, cookies: CookieStore::default() })
    }

    /// The headers to send. The cookies that were set for this URL join the caller's own, and replace those of their names.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        let set: Vec<(&str, &str)> = self.cookies.get_request_values(&self.url).collect();
        if set.is_empty() {
            return headers;
        }

        let given = self.headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
        let given = given.flat_map(|value| value.split(';')).filter_map(|pair| pair.trim().split_once('='));
        let kept = given.filter(|(name, _)| set.iter().all(|(other, _)| other != name));
        let pairs: Vec<String> =
            kept.chain(set.iter().copied()).map(|(name, value)| format!("{name}={value}")).collect();
        if let Ok(mut value) = HeaderValue::from_bytes(pairs.join("; ").as_bytes()) {
            value.set_sensitive(true);
            headers.insert(header::COOKIE, value);
        }
        headers
    }

    pub fn keep_cookies(&mut self, response: &Response) {
        for value in response.headers().get_all(header::SET_COOKIE) {
            // As in a browser, one that is malformed or names another site is ignored.
            let _ = self.cookies.parse(&String::from_utf8_lossy(value.as_bytes()), &self.url);
        }
    }

    /// The URL as the server will take it, if a `Host` header names another site.
    pub fn virtual_urls(&self) -> impl Iterator<Item = Result<Url>> {
        let url = |host: &HeaderValue| format!("{}://{}", self.url.scheme(), String::from_utf8_lossy(host.as_bytes()));
        self.headers.get_all(header::HOST).iter().map(move |host| parse_url(&url(host)))
    }

    /// Where `response` redirects to, if it does.
    pub fn redirect_target(&self, response: &Response) -> Option<Url> {
        let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
        let location = response.headers().get(header::LOCATION).filter(|_| is_redirect)?;
        self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
    }

    pub fn follow(&mut self, status: StatusCode, target: Url) {
        let becomes_get = match status.as_u16() {
            303 => self.method != Method::HEAD,
            301 | 302 => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(header::CONTENT_TYPE);
        }
        if target.origin() != self.url.origin() {
            let harmless = self.headers.iter().filter(|(name, _)| HARMLESS.contains(name));
            self.headers = harmless.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        self.url = target;
    }
}

/// How long the server asks us to wait, as a number or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name: &str, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(text("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}
