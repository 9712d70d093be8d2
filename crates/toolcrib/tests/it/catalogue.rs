//! Rules that every tool's definition must keep.

use serde_json::{Value, json};
use toolcrib::ErrorCode;
use toolcrib_testing::{Tools, Workspace};

/// Arguments whose name says it all.
const SELF_EVIDENT: &[&str] = &[
    "path",
    "paths",
    "content",
    "source",
    "destination",
    "url",
    "message",
    "code",
    "name",
    "id",
    "ignore_case",
    "dry_run",
    "old_string",
    "new_string",
    "replace_all",
    "overwrite",
    "recursive",
    "append",
    "start_line",
    "end_line",
    "stdin",
    "cwd",
    "args",
    "status",
    "author",
    "query",
    "prompt",
    "thought",
    "old",
    "new",
    "method",
    "body",
    "format",
    "version",
];

fn lint(place: &str, schema: &Value, problems: &mut Vec<String>) {
    for banned in ["$ref", "$schema", "$defs", "format", "oneOf", "anyOf", "allOf", "default"] {
        if schema.get(banned).is_some() {
            problems.push(format!("{place} has {banned}"));
        }
    }
    match schema["type"].as_str() {
        Some("array") => lint(&format!("{place}[]"), &schema["items"], problems),
        Some(_) => {}
        None => problems.push(format!("{place} lacks a single type")),
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if property["description"].is_null() && !SELF_EVIDENT.contains(&name.as_str()) {
            problems.push(format!("{place}.{name} lacks a description"));
        }
        lint(&format!("{place}.{name}"), property, problems);
    }
}

#[test]
fn every_schema_suits_every_provider() {
    let workspace = Workspace::new();
    let mut problems = Vec::new();
    for tool in workspace.tools_with(json!({"allow_unsafe": true})).toolbox.catalogue() {
        lint(&tool.name, &tool.schema, &mut problems);
        if tool.schema["type"] != "object" || !tool.schema["properties"].is_object() {
            problems.push(format!("{} is not an object with properties", tool.name));
        }
        if !(10..=600).contains(&tool.description.len()) {
            problems.push(format!("{}'s description is {} bytes long", tool.name, tool.description.len()));
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
}

#[test]
fn every_example_is_accepted() {
    let workspace = Workspace::new();
    // The hook comes after the arguments are checked and before anything runs.
    let tools = Tools::new(workspace.builder().exec(true).hook(|_| async { Err("only checking".to_owned()) }));
    for tool in tools.toolbox.catalogue() {
        let example = tool.example.unwrap_or_else(|| panic!("{} has no example", tool.name));
        // The tools that reach a running process answer even when they are not offered.
        let always_answers = tool.name.starts_with("process_") && tool.name != "process_start";
        let refusal = tool.hidden.filter(|_| !always_answers);
        tools.fails(refusal.map_or(ErrorCode::Refused, |reason| reason.code()), &tool.name, example);
    }
}

/// `cargo test definitions_are_lean -- --nocapture` prints the figures.
#[test]
fn definitions_are_lean() {
    let workspace = Workspace::new();
    let tokenizer = workspace.tokenizer();
    let costs = |preset: &str| -> Vec<usize> {
        let catalogue = workspace.tools_with(json!({"tools": [preset]})).toolbox.catalogue().into_iter();
        let chosen =
            catalogue.filter(|tool| tool.hidden.as_ref().is_none_or(|why| why.code() != ErrorCode::ToolDisabled));
        chosen.map(|tool| tokenizer.count(&tool.to_json(toolcrib::Dialect::Anthropic).to_string())).collect()
    };
    let (all, core) = (costs("all"), costs("core"));
    let (average, core_total) = (all.iter().sum::<usize>() / all.len(), core.iter().sum::<usize>());
    println!("{} tools average {average} tokens; the {} of `core` total {core_total}", all.len(), core.len());
    assert!(core.len() == 16 && average <= 110 && core_total <= 2000);
    let coding: usize = costs("coding").iter().sum();
    println!("those of `coding` total {coding}");
    assert!(coding <= 2400, "those of `coding` total {coding}");
}
