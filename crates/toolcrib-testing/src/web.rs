//! Toolboxes that may reach a loopback [`Server`], and what the search providers would answer.

use std::net::IpAddr;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcrib::{Result, ToolSet};
use toolcrib_core::dispatch::{Assembler, Assembly, Dispatcher, Observers};
use toolcrib_core::http::HttpBackend;
use toolcrib_host::http::{LocalHttp, Resolver};

use crate::server::Server;
use crate::{Tools, Workspace};

/// `settings`, with `server` allowed and a timeout that a loaded machine won't hit.
pub fn allowing(server: &Server, settings: Value) -> Value {
    let mut all = json!({"allow_private_hosts": [server.address.to_string()], "http_timeout": 60});
    all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    all
}

/// A toolbox that may reach `server`.
pub fn tools_for(server: &Server, settings: Value) -> (Workspace, Tools) {
    let workspace = Workspace::new();
    let tools = workspace.tools_with(allowing(server, settings));
    (workspace, tools)
}

pub const KEY: &str = "k3y-7";

pub const PROVIDERS: [&str; 8] = ["tavily", "brave", "searxng", "exa", "serper", "firecrawl", "jina", "perplexity"];

/// A toolbox whose `setting` is `provider`, at `server`. The key is too short for the dispatcher to hide it.
pub fn tools_using(setting: &str, provider: &str, server: &Server) -> (Workspace, Tools) {
    let mut settings = json!({setting: provider, format!("{provider}_url"): server.url("/"), "http_timeout": 60});
    if provider != "searxng" {
        settings[format!("{provider}_api_key")] = KEY.into();
    }
    let workspace = Workspace::new();
    let tools = workspace.tools_with(settings);
    (workspace, tools)
}

/// A reply in `provider`'s shape that holds a hit for each URL.
pub fn found(provider: &str, urls: &[&str]) -> Value {
    let items = |url: &str, snippet: &str, date: &str, when: &str| -> Vec<Value> {
        urls.iter().map(|link| json!({"title": "Title", url: link, snippet: "Vec<T> &\n more", date: when})).collect()
    };
    match provider {
        "tavily" => {
            json!({"answer": null, "results": items("url", "content", "published_date", "Thu, 15 Jan 2099 08:00:00 GMT")})
        }
        "brave" if urls.is_empty() => json!({"type": "search", "query": {"original": "q"}}),
        "brave" => {
            json!({"query": {}, "web": {"results": items("url", "description", "page_age", "2099-01-15T08:00:00")}})
        }
        "searxng" => json!({"results": items("url", "content", "publishedDate", "2099-01-15 08:00:00"), "answers": []}),
        "exa" => json!({"results": items("url", "text", "publishedDate", "2099-01-15T08:00:00.000Z")}),
        "serper" => json!({"searchParameters": {}, "organic": items("link", "snippet", "date", "Jan 15, 2099")}),
        "firecrawl" => json!({"success": true, "data": {"web": items("url", "description", "position", "1")}}),
        "jina" => {
            json!({"code": 200, "status": 20000, "data": items("url", "description", "date", "January 15, 2099")})
        }
        _ => json!({"id": "1", "results": items("url", "snippet", "date", "2099-01-15")}),
    }
}

/// Answers look-ups from a function, so that no name server is asked.
struct Names<F>(F);

#[async_trait::async_trait]
impl<F: Fn(&str) -> Vec<IpAddr> + Send + Sync> Resolver for Names<F> {
    async fn resolve(&self, name: &str) -> std::io::Result<Vec<IpAddr>> {
        Ok(self.0(name))
    }
}

/// The built-in tools on a resolver of the test's own. It returns a function that makes calls.
pub fn resolving(
    settings: Value,
    names: impl Fn(&str) -> Vec<IpAddr> + Send + Sync + 'static,
) -> impl Fn(&str, Value) -> Result<String> {
    let (workspace, resolver) = (Workspace::new(), Arc::new(Names(names)));
    let pairs = settings.as_object().unwrap().clone();
    let settings = pairs.into_iter().fold(workspace.settings().exec(true), |all, (key, value)| all.set(key, value));
    let assembler: Assembler = Box::new(move |settings, session| {
        let (mut runtime, warnings) = toolcrib_host::local_runtime(settings, session)?;
        let http = LocalHttp::new(runtime.config.clone(), resolver.clone())?;
        Arc::make_mut(&mut runtime.ports).set::<dyn HttpBackend>(Arc::new(http));
        Ok(Assembly { runtime, tools: ToolSet::All.tools(), own_runtimes: Vec::new(), sources: Vec::new(), warnings })
    });
    let dispatcher = Dispatcher::new(&settings, assembler, Observers::default()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    move |tool, arguments| {
        let _kept = &workspace;
        runtime.block_on(dispatcher.call(tool, arguments)).map(|output| output.text().to_owned())
    }
}
