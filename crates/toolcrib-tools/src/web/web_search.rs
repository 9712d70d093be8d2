use crate::results;
use serde_json::json;
use toolcrib_core::http::Http;
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};
use url::Url;

use super::html::one_line;
use super::provider::Installed;
use super::{Recency, SearchHit, SearchProvider, SearchQuery, SearchResults, providers};

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 100;
const MAX_SNIPPET_CHARS: usize = 500;

arguments! {
    /// Search the web. Gives titles, URLs, dates and snippets.
    pub struct WebSearch for "web_search" {
        required {
            query: String,
        }
        optional {
            /// Default 5
            #[schemars(range(min = 1))]
            max_results: Option<usize>,
            /// Only from the last…
            recency: Option<Recency>,
            /// Only these sites
            allowed_domains: Vec<String>,
            /// Never these sites
            blocked_domains: Vec<String>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Hits>()
        .alias("num_results", "max_results")
        .alias("count", "max_results")
        .alias("include_domains", "allowed_domains")
        .alias("exclude_domains", "blocked_domains")
        .available_given(|config, ports| match ports.get::<dyn SearchProvider>() {
            Ok(_) => Ok(()),
            Err(_) => providers::check_search(config),
        })
        .example(json!({"query": "rust async cancellation", "recency": "year"}))
        .into()
}

async fn run(args: WebSearch, (http, Installed(own)): (Http, Installed<dyn SearchProvider>)) -> Result<Output> {
    let query = SearchQuery::default()
        .query(one_line(&args.query))
        .max_results(args.max_results.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS))
        .recency(args.recency)
        .allowed_domains(domains("allowed_domains", &args.allowed_domains)?)
        .blocked_domains(domains("blocked_domains", &args.blocked_domains)?);
    if query.query.is_empty() {
        return Err(ErrorCode::BadArguments.with("`query` is empty; say what to search for"));
    }
    let provider = own.unwrap_or_else(|| providers::searcher(&http));
    let lowered = args.max_results.filter(|asked| *asked > MAX_RESULTS);
    let lowered = lowered.map(|_| format!("a search gives at most {MAX_RESULTS} results"));
    Ok(render(provider.search(query.clone()).await?, &query).notes(lowered))
}

/// Bare host names, from entries such as `Example.com`, `*.example.com` or `https://example.com/`.
fn domains(argument: &str, entries: &[String]) -> Result<Vec<String>> {
    let host = |entry: &str| {
        let bare = entry.split_once("://").map_or(entry, |(_, rest)| rest).trim_start_matches(['*', '.']);
        let url = Url::parse(&format!("https://{bare}")).ok().filter(|url| url.path() == "/");
        let host = url.as_ref().and_then(Url::host_str).map(|host| host.trim_end_matches('.').to_owned());
        // The name may become part of a query, where other characters are operators.
        host.filter(|host| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))).ok_or_else(
            || {
                let entry = shorten(entry, 80);
                ErrorCode::BadArguments
                    .with(format!("`{argument}` takes hosts such as example.com, with no path, not `{entry}`"))
            },
        )
    };
    entries
        .iter()
        .flat_map(|entry| entry.split(','))
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .map(host)
        .collect()
}

fn passes_filters(hit: &SearchHit, query: &SearchQuery) -> bool {
    let url = Url::parse(&hit.url).ok();
    let host = url.as_ref().and_then(Url::host_str).unwrap_or_default().trim_end_matches('.');
    let within = |domain: &String| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    (query.allowed_domains.is_empty() || query.allowed_domains.iter().any(within))
        && !query.blocked_domains.iter().any(within)
}

fn render(SearchResults { answer, mut hits, mut notes, .. }: SearchResults, query: &SearchQuery) -> Output {
    hits.retain(|hit| !hit.url.trim().is_empty());
    let found = hits.len();
    hits.retain(|hit| passes_filters(hit, query));
    if hits.len() < found.min(query.max_results) {
        notes.push(format!("left out {} that failed the domain filters", counted(found - hits.len(), "result")));
    }
    let answer = answer.filter(|answer| !answer.trim().is_empty()).map(|answer| format!("Answer: {}", answer.trim()));
    let mut blocks = Vec::from_iter(answer);
    if hits.is_empty() {
        blocks.push("No results. Try other words or fewer filters.".to_owned());
    }
    for (index, hit) in hits.iter().take(query.max_results).enumerate() {
        let title = Some(one_line(&hit.title)).filter(|title| !title.is_empty()).unwrap_or_else(|| "(no title)".into());
        let date = hit.date.as_deref().map(providers::show_date).unwrap_or_default();
        let snippet = shorten(&one_line(&hit.snippet), MAX_SNIPPET_CHARS).into_owned();
        let lines = [format!("{}. {}", index + 1, shorten(&title, 200)), one_line(&hit.url), date, snippet];
        blocks.push(lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"));
    }
    hits.truncate(query.max_results);
    let hit = |SearchHit { title, url, snippet, .. }| results::Hit { title, url, snippet };
    let output = Output::new(blocks.join("\n\n")).notes(notes);
    output.with_data(move || results::Hits { hits: hits.into_iter().map(hit).collect() })
}
