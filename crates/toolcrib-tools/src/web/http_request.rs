use std::sync::Arc;

use crate::results;
use serde_json::{Map, Value, json};
use toolcrib_core::http::{self, Ending, Header, HttpReply, HttpSender};
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::{Access, Bytes, Config, ErrorCode, Output, Result, Tool, arguments, blocking};

use super::content;

arguments! {
    /// Make an HTTP request and get the status, headers and raw body. For APIs; to read a page use web_fetch.
    pub struct HttpRequest for "http_request" {
        required {
            url: String,
        }
        optional {
            /// Default GET
            method: String,
            /// Each as "Name: value"
            headers: Vec<String>,
            body: Option<String>,
            /// Seconds
            #[schemars(range(min = 0.001))]
            timeout: Option<f64>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Response>()
        .rewrite(accept_objects)
        .forgoes(|args| match request(args) {
            Ok(request) if !request.only_reads() => Access::NONE,
            _ => Access::SEND,
        })
        .unsafe_override(super::LIFTS_GUARD)
        .example(json!({"url": "https://api.example.com/items", "headers": ["Accept: application/json"]}))
        .into()
}

/// Takes `headers` as an object, and `body` as JSON that is not yet text.
fn accept_objects(given: &mut Map<String, Value>) -> Result<()> {
    if let Some(headers) = given.get_mut("headers") {
        let parsed = headers.as_str().and_then(|text| serde_json::from_str::<Map<String, Value>>(text).ok());
        if let Some(named) = parsed.as_ref().or(headers.as_object()) {
            let line = |(name, value): (&String, &Value)| match value {
                Value::Null => None,
                Value::String(text) => Some(format!("{name}: {text}")),
                other => Some(format!("{name}: {other}")),
            };
            *headers = named.iter().filter_map(line).collect();
        }
    }
    if let Some(body) = given.get_mut("body").filter(|body| body.is_object() || body.is_array()) {
        *body = body.to_string().into();
    }
    Ok(())
}

fn request(args: &HttpRequest) -> Result<http::HttpRequest> {
    let header = |(index, line): (usize, &String)| match line.split_once(':') {
        Some((name, value)) => Ok(Header::new(name.trim(), value.trim())),
        None => Err(ErrorCode::BadArguments.with(format!("`headers[{index}]` must be \"Name: value\""))),
    };
    let mut headers = args.headers.iter().enumerate().map(header).collect::<Result<Vec<_>>>()?;
    let method = args.method.trim().to_ascii_uppercase();
    if method.is_empty() && args.body.is_some() {
        return Err(ErrorCode::BadArguments.with("a `body` needs a `method`, such as POST"));
    }
    let is_json = |body: &str| {
        body.trim_start().starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok()
    };
    if args.body.as_deref().is_some_and(is_json) && !headers.iter().any(|header| header.is("content-type")) {
        headers.push(Header::new("content-type", "application/json"));
    }
    // Many servers refuse these methods without a length.
    let body = args.body.clone().or(matches!(method.as_str(), "POST" | "PUT" | "PATCH").then(String::new));
    let body = body.map(|body| Bytes(body.into_bytes()));
    Ok(http::HttpRequest::default().method(method).url(&args.url).headers(headers).body(body))
}

async fn run(args: HttpRequest, (sender, config): (HttpSender, Arc<Config>)) -> Result<Output> {
    let longest = config.http_timeout.max(config.max_command_timeout);
    let clamped = args.timeout.is_some_and(|asked| asked > longest);
    let reply = sender.send(request(&args)?.timeout(args.timeout.map(|asked| asked.min(longest)))).await?;
    let output = blocking(move || render(&reply)).await?;
    Ok(output.notes(clamped.then(|| format!("`timeout` is in seconds, and was lowered to the maximum of {longest}"))))
}

fn render(reply: &HttpReply) -> Result<Output> {
    let mut text = reply.status_line();
    for Header { name, value } in &reply.headers {
        text.push_str(&format!("\n{name}: {value}"));
    }
    let (body, note) = content::text(reply)
        .unwrap_or_else(|| (String::new(), Some(format!("the body is binary ({})", content::describe(reply)))));
    if !body.is_empty() {
        text.push_str("\n\n");
        text.push_str(&body);
    }
    let redirects = counted(reply.redirects as usize, "redirect");
    let moved = (reply.redirects > 0).then(|| format!("from {}, after {redirects}", shorten(&reply.url, 500)));
    let advice = (note.is_some() || reply.ending == Ending::Capped).then_some(content::DOWNLOAD_ADVICE);
    let headers = reply.headers.iter().map(|header| (header.name.clone(), header.value.clone())).collect();
    let response = results::Response { status: reply.status, headers, body };
    match &reply.ending {
        Ending::Failed(error) => Err(error.code().with(format!("{}. So far:\n{text}", error.message()))),
        Ending::Capped => Ok(Output::new(text).note(content::cap_note(reply.body.len())).mark_truncated()),
        Ending::Complete => Ok(Output::new(text)),
    }
    .map(|output| output.notes(note).notes(moved).suggest("download_file", advice).with_data(|| response))
}
