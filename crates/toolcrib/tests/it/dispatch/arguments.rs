use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib::ErrorCode::*;
use toolcrib::Tool;
use toolcrib_testing::{Tools, Workspace, assert_contains};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Echo {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 9))]
    count: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flag: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    names: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inner: Option<Box<Echo>>,
}

fn echo(workspace: &Workspace) -> Tools {
    Tools::new(
        workspace
            .builder()
            .tool(Tool::from_fn("echo", |echo: Echo, (): ()| async move { Ok(json!(echo).to_string()) })),
    )
}

#[test]
fn arguments_are_taken_as_models_send_them() {
    let workspace = Workspace::new();
    let tools = echo(&workspace);
    for (sent, taken) in [
        (json!({"text": "", "count": "5", "flag": "True"}), json!({"text": "", "count": 5, "flag": true})),
        (json!({"text": 5, "count": 5.0, "flag": null, "names": ""}), json!({"text": "5", "count": 5})),
        (json!({"text": "[1]", "names": "[1]"}), json!({"text": "[1]", "names": ["[1]"]})),
        (json!({"text": "null", "names": "[\"a\", \"b\"]"}), json!({"text": "null", "names": ["a", "b"]})),
        (json!(r#"{"text": "x", "inner": "{\"text\": \"y\"}"}"#), json!({"text": "x", "inner": {"text": "y"}})),
    ] {
        assert_eq!(tools.ok("echo", sent).parse::<Value>().unwrap(), taken);
    }
}

#[test]
fn a_mistake_names_the_argument_and_the_fix() {
    let workspace = Workspace::new();
    let tools = echo(&workspace);
    for (sent, message) in [
        (
            json!({"text": "x", "cuont": 1}),
            "unknown argument `cuont`. Did you mean `count`? The arguments are: text, count",
        ),
        (json!({}), "`text` is required"),
        (json!({"text": {"a": 1}}), "`text` must be a string"),
        (json!({"text": "x", "count": "many"}), "`count` must be a whole number"),
        (json!({"text": "x", "count": 1.5}), "`count` must be a whole number"),
        (json!({"text": "x", "count": 10}), "`count` must be at most 9"),
        (json!([1]), "must be a JSON object"),
        (json!("{\"text\": "), "not a JSON object"),
    ] {
        assert_contains(&tools.fails(BadArguments, "echo", sent), message);
    }
    assert_contains(
        &tools.fails(BadArguments, "read_file", json!({"path": "f", "start_line": -1})),
        "`start_line` must be at least 0",
    );
    assert_contains(
        &tools.fails(BadArguments, "grep_files", json!({"pattern": "x", "mode": "all"})),
        "one of content, files, count",
    );
    assert_contains(&tools.fails(UnknownTool, "readfile", json!({})), "Did you mean `read_file`?");
}

#[test]
fn a_refusal_does_not_repeat_a_long_mistake() {
    let workspace = Workspace::new();
    let (tools, long) = (echo(&workspace), "x".repeat(2000));
    for (tool, sent) in [
        ("echo", json!(json!(long).to_string())),
        ("echo", json!({"text": "x", &long: 1})),
        ("echo", json!({"text": "x", "count": long})),
    ] {
        let message = tools.fails(BadArguments, tool, sent);
        assert!(message.len() < 400, "{message}");
    }
}
