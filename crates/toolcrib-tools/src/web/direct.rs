//! The `direct` fetcher: our own request and our own conversion.

use toolcrib_core::http::{Ending, Header, Http, HttpReply, HttpRequest};
use toolcrib_core::text::shorten;
use toolcrib_core::worker::Worker;
use toolcrib_core::{ErrorCode, Result, blocking};

use super::{FetchRequest, FetchedPage, PageFormat, content, html};
use crate::documents;

pub(super) struct Direct {
    pub http: Http,
    pub worker: Worker,
}

/// A page, and how many of its bytes were read if `max_fetch_bytes` cut it short.
pub(super) struct Fetched {
    pub page: FetchedPage,
    pub capped_at: Option<usize>,
}

impl Direct {
    pub async fn fetch(&self, FetchRequest { url, format, .. }: FetchRequest) -> Result<Fetched> {
        let accepted = match format {
            PageFormat::Markdown => "text/markdown, text/html;q=0.9, */*;q=0.8",
            _ => "text/html, */*;q=0.8",
        };
        let failed = content::failing_as(ErrorCode::FetchFailed);
        let request = HttpRequest::default().url(url).headers(vec![Header::new("accept", accepted)]);
        let reply = self.http.get(request).await.map_err(&failed)?;
        if !reply.is_success() {
            return blocking(move || Err(content::status_error(&reply))).await;
        }
        if let Ending::Failed(error) = reply.ending {
            return Err(failed(error));
        }
        let name = document_name(&reply);
        if !documents::may_be_document(&name, &reply.body) {
            let capped_at = (reply.ending == Ending::Capped).then_some(reply.body.len());
            return blocking(move || Ok(Fetched { page: page(&reply, format)?, capped_at })).await;
        }
        if reply.ending == Ending::Capped {
            return Err(ErrorCode::TooLarge
                .with(format!(
                    "{name} is over {} (max_fetch_bytes), and part of a document cannot be read",
                    self.http.config().max_fetch_bytes
                ))
                .suggest("download_file", "; save it with download_file, then read the file"));
        }
        let binary = binary_error(&reply);
        let text = documents::extract_text(&self.worker, &name, reply.body).await;
        let text = text.map_err(|error| if error.code() == ErrorCode::BinaryFile { binary } else { error })?;
        Ok(Fetched { page: FetchedPage::default().url(reply.url).content(text), capped_at: None })
    }
}

/// The URL without its query, and with the extension that its type implies.
fn document_name(reply: &HttpReply) -> String {
    let path = shorten(reply.url.split(['?', '#']).next().unwrap_or_default(), 300);
    let unmarked = content::media_type(reply).contains("wordprocessingml") && !path.ends_with(".docx");
    format!("{path}{}", if unmarked { ".docx" } else { "" })
}

fn binary_error(reply: &HttpReply) -> toolcrib_core::Error {
    let (url, kind) = (shorten(&reply.url, 300), content::describe(reply));
    ErrorCode::BinaryFile
        .with(format!("{url} is binary ({kind}), not text"))
        .suggest("download_file", "; download_file can save it")
}

fn page(reply: &HttpReply, format: PageFormat) -> Result<FetchedPage> {
    let (text, guess) = content::text(reply).ok_or_else(|| binary_error(reply))?;
    // Some servers call everything HTML.
    let is_json = || text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    let mut page = match format != PageFormat::Html && content::is_html(reply) && !is_json() {
        true => html::convert(&text, &reply.url, format),
        false => FetchedPage::default().url(&reply.url).content(text),
    };
    page.notes.extend(guess);
    Ok(page)
}
