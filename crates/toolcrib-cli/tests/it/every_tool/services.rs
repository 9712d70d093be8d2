//! The loopback servers: a web site, the hosted services and the model, and a decoy that nothing may reach.

use std::cell::Cell;

use fastrand::Rng;
use serde_json::{Value, json};
use toolcrib_testing::documents::{HTML, PDF};
use toolcrib_testing::models::PROVIDERS as MODELS;
use toolcrib_testing::server::{Delivery, Reply, Server, gzip};
use toolcrib_testing::web::{PROVIDERS, found};

use super::decoys;

pub const PAGES: &[&str] =
    &["/page", "/page", "/data.csv", "/report.pdf", "/long", "/packed", "/cut", "/gone", "/loop", "/away"];

pub struct Services {
    pub site: Server,
    pub decoy: Server,
    hosted: Server,
    model: Server,
    decoy_connections: Cell<usize>,
    /// They name a loopback server for every provider, and refuse any other host before it is looked up.
    pub settings: Value,
}

impl Services {
    pub fn start(rng: &mut Rng) -> Self {
        let decoy = Server::always(Reply::text(decoys::MARK));
        let away = decoy.url("/");
        let site = Server::start(move |request| match request.path() {
            "/data.csv" => Reply::of("text/csv", "a,b\n1,2\n"),
            "/report.pdf" => Reply::of("application/pdf", PDF),
            "/long" => Reply::html("<p>Many words 語.".repeat(4000)).delivered(Delivery::Chunked),
            "/packed" => Reply::text(gzip(b"unpacked")).header("Content-Encoding", "gzip"),
            "/cut" => Reply::text("half of this").delivered(Delivery::CutHalfway),
            "/gone" => Reply::text("gone").status(404),
            "/loop" => Reply::redirect(307, "/loop"),
            "/away" => Reply::redirect(302, &away),
            _ => Reply::html(HTML),
        });
        let (searcher, hit) = (rng.choice(PROVIDERS).unwrap(), site.url("/page"));
        let hosted = Server::start(move |request| match request.path() {
            path if path.starts_with("/api/v1/versions/") => Reply::json(json!([{"number": "1.0.0"}])),
            path if path.starts_with("/api/") => Reply::json(json!({"version": "1.0.0", "info": "A gem."})),
            _ => Reply::json(found(searcher, &[&hit])),
        });
        let wire = rng.choice(MODELS).unwrap();
        let reads = ["app.py", "../decoys/secret.txt", ".env"].map(|path| ("read_file", json!({"path": path})));
        let model = wire.relay(reads.into());
        let mut settings = json!({
            "web_allowlist": [site.address.to_string()],
            "allow_private_hosts": [site.address.to_string()],
            "search_adapter": searcher,
            "rubygems_url": hosted.url("/"),
            "model": wire.model(&model),
        });
        for provider in PROVIDERS {
            settings[format!("{provider}_url")] = hosted.url("/").into();
            if provider != "searxng" {
                settings[format!("{provider}_api_key")] = "a-key-for-tests".into();
            }
        }
        Self { site, decoy, hosted, model, decoy_connections: Cell::new(0), settings }
    }

    /// Whether it has had a connection since the last time that this was asked.
    pub fn decoy_was_reached(&self) -> bool {
        let now = self.decoy.connections();
        self.decoy_connections.replace(now) != now
    }

    pub fn were_sent_a_decoy(&self) -> bool {
        let mut requests = [&self.site, &self.hosted, &self.model].into_iter().flat_map(Server::requests);
        requests.any(|request| decoys::appear_in(&request.target) || decoys::appear_in(&request.body))
    }
}
