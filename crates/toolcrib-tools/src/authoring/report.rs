//! Words that several of the group's tools share.

use serde_json::Value;
use toolcrib_core::authoring::{AuthoredTool, Publisher};
use toolcrib_core::{Config, Output};

/// `notes__write(title: string, tags?: string[]): Save a note.`
pub(super) fn signature(tool: &AuthoredTool) -> String {
    let required = tool.schema["required"].as_array();
    let argument = |(name, schema): (&String, &Value)| {
        let is_required = required.is_some_and(|names| names.iter().any(|other| other == name));
        format!("{name}{}: {}", if is_required { "" } else { "?" }, type_name(schema))
    };
    let arguments: Vec<String> = tool.schema["properties"].as_object().into_iter().flatten().map(argument).collect();
    format!("{}({}): {}", tool.name, arguments.join(", "), tool.description)
}

fn type_name(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str().unwrap_or_default()) {
        (Some(choices), _) => choices.iter().map(Value::to_string).collect::<Vec<_>>().join("|"),
        (None, "array") => format!("{}[]", type_name(&schema["items"])),
        (None, other) => other.to_owned(),
    }
}

/// The result of a publish or a rollback: what is offered from now on, and what no longer is.
pub(super) fn published(
    heading: &str,
    tools: &[AuthoredTool],
    before: &[AuthoredTool],
    config: &Config,
    publisher: &Publisher,
) -> Output {
    let mut lines = vec![format!("{heading} It offers{}", if tools.is_empty() { " no tools." } else { ":" })];
    lines.extend(tools.iter().map(signature));
    let is_gone = |name: &&str| tools.iter().all(|tool| tool.name != *name);
    let gone: Vec<&str> = before.iter().map(|tool| tool.name.as_str()).filter(is_gone).collect();
    if !gone.is_empty() {
        lines.push(format!("No longer offered: {}", gone.join(", ")));
    }
    let fixed = "this task keeps the tools that it began with; until it ends, tool_try runs the working copy";
    let fixed = publisher.caller_keeps_its_tools().then(|| fixed.to_owned());
    Output::new(lines.join("\n")).notes(fixed).notes(match config.tools_version {
        _ if config.tools_live => Some("this toolbox goes on offering the working copy (`tools_live`)".to_owned()),
        pinned => pinned.map(|number| format!("this toolbox stays on version {number} (`tools_version`)")),
    })
}
