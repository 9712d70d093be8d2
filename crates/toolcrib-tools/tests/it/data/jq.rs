//! jq filters, against the `jq` program.

use std::process::Command;

use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Ran, Workspace, assert_contains, have};

const TEAM: &str = r#"{"created": "2024-01-15T10:00:00Z", "deps": {"react": "^18.2.0", "left-pad": "1.3.x", "a": "^1"}, "users": [
    {"name": "Ada", "age": 36, "team": "red", "admin": true, "email": "ada@example.com", "tags": ["dev", "ops"],
     "address": {"city": "Köln", "zip": "50667"}, "bio": "likes  <b>é</b> &\ttabs"},
    {"name": "Bo \"B\"", "age": 25, "team": "blue", "admin": false, "email": null, "tags": []},
    {"name": "Cy", "age": 47, "team": "red", "admin": false, "tags": ["dev"]}]}"#;

#[test]
fn everyday_filters_agree_with_jq() {
    if !have(&["jq"]) {
        return;
    }
    let workspace = Workspace::new();
    let (file, tools) = (workspace.write("team.json", TEAM), workspace.tools());
    let mut differences = Vec::new();
    for filter in include_str!("filters.jq").lines() {
        let theirs = Ran::of(Command::new("jq").args(["-c", filter]).arg(&file)).ok();
        let theirs = if theirs.is_empty() { "No results." } else { theirs.trim_end() };
        let ours = tools.call("json_query", json!({"content": TEAM, "query": filter}));
        let ours = ours.map_or_else(|error| error.to_string(), |output| output.text().to_owned());
        if ours != theirs {
            differences.push(format!("{filter}\n  jq:   {theirs}\n  ours: {ours}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_bad_filter_says_how_to_mend_it() {
    let tools = Workspace::new().tools();
    let bad = |query: &str| tools.fails(ErrorCode::BadQuery, "json_query", json!({"content": TEAM, "query": query}));
    assert_contains(&bad(".users | map("), "expected");
    assert_contains(&bad("$.users[?(@.age > 30)]"), "select(");
    assert_contains(&bad("users | length"), "(.users)");
    assert_contains(&bad(".deps.left-pad | length"), "quotes");
    assert_contains(&bad(".users | .name"), "cannot index");
    assert_contains(&bad(r#"["1", ""] | map(tonumber)"#), r#""" is not a number"#);
}
