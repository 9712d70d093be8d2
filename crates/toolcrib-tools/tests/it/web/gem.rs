//! `gem`, against a stand-in for the RubyGems API.

use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, FetchFailed, NotFound};
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn a_gem_is_described_or_its_absence_explained() {
    let server = Server::start(|request| match request.path() {
        "/api/v1/gems/crate.json" => Reply::json(json!({
            "version": "2.1.0", "version_created_at": "2024-03-01T10:00:00.000Z", "info": "Boxes\n things.",
            "licenses": ["MIT"], "homepage_uri": "https://example.com", "source_code_uri": null,
            "metadata": {"source_code_uri": "https://example.com/src"},
            "dependencies": {"runtime": [{"name": "rack", "requirements": ">= 2, < 4"}], "development": []},
        })),
        "/api/v2/rubygems/crate/versions/1.0.0.json" => Reply::json(json!({"version": "1.0.0", "licenses": null})),
        "/api/v1/versions/crate.json" => Reply::json(json!([
            {"number": "2.1.0", "created_at": "2024-03-01T10:00:00.000Z", "platform": "ruby"},
            {"number": "2.1.0", "created_at": "2024-03-01T10:00:00.000Z", "platform": "java"},
            {"number": "1.0.0"},
        ])),
        "/api/v1/gems/portal.json" => Reply::html("<p>Sign in</p>"),
        _ => Reply::text("This rubygem could not be found.").status(404),
    });
    let workspace = Workspace::new();
    let tools = workspace.tools_with(json!({"rubygems_url": server.url("/"), "http_timeout": 60}));
    let expected = "crate 2.1.0 (2024-03-01)\nAbout: Boxes things.\nLicence: MIT\nHomepage: https://example.com\n\
                    Source: https://example.com/src\nDependencies: rack >= 2, < 4\nLatest versions: 2.1.0 (2024-03-01), 1.0.0";
    assert_eq!(tools.ok("gem", json!({"name": "crate"})), expected);
    assert_contains(&tools.ok("gem", json!({"name": "crate", "version": "v1.0.0"})), "crate 1.0.0\nDependencies: none");
    assert_contains(&tools.fails(NotFound, "gem", json!({"name": "crate", "version": "9"})), "The latest are: 2.1.0");
    assert_contains(&tools.fails(NotFound, "gem", json!({"name": "absent"})), "no gem `absent`");
    assert_contains(&tools.fails(FetchFailed, "gem", json!({"name": "portal"})), "rubygems_url");
    let asked = server.connections();
    for name in ["..", "a/../b", "a?b", "a b", ""] {
        tools.fails(BadArguments, "gem", json!({"name": name}));
    }
    assert_eq!(server.connections(), asked);
}
