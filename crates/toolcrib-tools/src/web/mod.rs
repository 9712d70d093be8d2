//! The `web` group.

mod content;
mod direct;
mod download_file;
mod gem;
mod html;
mod http_request;
mod provider;
mod providers;
mod web_fetch;
mod web_search;

use toolcrib_core::Tool;

pub use provider::{
    FetchProvider, FetchRequest, FetchedPage, PageFormat, Recency, SearchHit, SearchProvider, SearchQuery,
    SearchResults,
};

#[cfg(fuzzing)]
pub fn page_as_markdown(page: &str) -> String {
    html::convert(page, "https://example.com/", PageFormat::Markdown).content
}

/// What `unsafe: true` does for the tools that take it.
const LIFTS_GUARD: &str = "Allow a private address for this call";

pub(crate) mod args {
    pub use super::download_file::DownloadFile;
    pub use super::gem::Gem;
    pub use super::http_request::HttpRequest;
    pub use super::web_fetch::WebFetch;
    pub use super::web_search::WebSearch;
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![web_fetch::tool(), http_request::tool(), download_file::tool(), web_search::tool(), gem::tool()]
}

pub(crate) fn jobs() -> Vec<toolcrib_core::worker::Job> {
    Vec::new()
}
