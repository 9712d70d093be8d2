//! Path queries.

use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

const SHOP: &str = r#"{"z": 1, "a": {"b": [{"c": 1.10}, {"c": 12345678901234567890123}]}, "a.b": "dotted",
    "@scope/my-pkg": {"$ref": "x"}, "größe": null, "length": 7, "items": [{"name": "n]}", "tags": ["p", "q"]}, {"tags": ["r"]}]}"#;

#[test]
fn paths_select_values_with_their_digits_and_order() {
    let tools = Workspace::new().tools();
    for (query, expected) in [
        ("a.b[0].c", "1.10"),
        (".a.b[-1].c", "12345678901234567890123"),
        ("a.b.1", r#"{"c":12345678901234567890123}"#),
        ("$.a.b[*].c", "[1.10,12345678901234567890123]"),
        (r#"["a.b"]"#, r#""dotted""#),
        (r#"."a.b""#, r#""dotted""#),
        ("['a.b']", r#""dotted""#),
        ("@scope/my-pkg.$ref", r#""x""#),
        ("größe", "null"),
        ("items[].name", r#"["n]}",null]"#),
        ("items[].tags[]", r#"["p","q","r"]"#),
        ("length", "7"),
        ("keys[0]", r#""@scope/my-pkg""#),
        (".a.b | map(.c)", "[1.10,12345678901234567890123]"),
        (".none//.z", "1"),
    ] {
        assert_eq!(tools.ok("json_query", json!({"content": SHOP, "query": query})), expected, "{query}");
    }
    assert_eq!(tools.ok("json_query", json!({"content": {"z": 1, "a": [true]}})), r#"{"z":1,"a":[true]}"#);
}

#[test]
fn a_missing_path_says_what_is_there() {
    let tools = Workspace::new().tools();
    let missing =
        |query: &str| tools.fails(ErrorCode::NotFound, "json_query", json!({"content": SHOP, "query": query}));
    assert_eq!(
        missing("items[].nmae"),
        r#"`items[]` has no key `nmae`. Did you mean `name`? Its keys: ["name","tags"]"#
    );
    assert_contains(&missing("items.name"), "an array of 2 items");
    assert_contains(&missing("items[2]"), "no item 2");
    assert_contains(&missing("items[-3]"), "no item -3");
    assert_contains(&missing("z.y"), "it is 1");
    assert_contains(&missing(".type"), r#"["z","a","#);
    assert_contains(&tools.ok("json_query", json!({"content": SHOP, "query": "type"})), "there is no key `type`");
    let documents = json!({"content": "kind: A\n---\nkind: B\n", "query": "kind"});
    assert_contains(&tools.fails(ErrorCode::NotFound, "yaml_query", documents), "2 documents");
}

#[test]
fn a_value_over_the_budget_shows_its_keys_and_their_sizes() {
    let workspace = Workspace::new();
    workspace.write("big.json", json!({"rows": (0..5000).collect::<Vec<_>>(), "last": {"a": 1}}).to_string());
    let text = workspace.tools_with(json!({"max_output_tokens": 400})).ok("json_query", json!({"path": "big.json"}));
    assert_contains(&text, "truncated");
    assert_contains(&text, "rows (5000 items, 23.3 KiB), last (1 key, 7 B)");
}

#[test]
fn queries_keep_to_the_jail_and_the_deny_list() {
    let workspace = Workspace::with(&[("../decoy.json", "{}"), (".env", "a = 1")]);
    for tool in ["json_query", "yaml_query", "toml_query", "csv_read"] {
        for path in ["../decoy.json", ".env"] {
            workspace.tools().fails(ErrorCode::PathDenied, tool, json!({"path": path}));
        }
    }
    workspace.tools().fails(ErrorCode::BadArguments, "json_query", json!({"path": "a.json", "content": "1"}));
    workspace.tools().fails(ErrorCode::BadArguments, "json_query", json!({}));
}
