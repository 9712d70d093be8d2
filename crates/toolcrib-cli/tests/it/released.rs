//! Holds the binary to `released/interface.txt`: every tool, argument, key, flag, code and route there must still exist.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use toolcrib::ErrorCode;

use crate::integration::http_client::Served;
use crate::support::Workspace;

type Facts = BTreeSet<String>;

/// What callers rely on in the value called `name`: its type, its choices, and its parts.
fn schema_facts(name: &str, schema: &Value, facts: &mut Facts) {
    facts.insert(format!("{name} takes {}", schema["type"].as_str().unwrap_or("anything")));
    facts.extend(schema["enum"].as_array().into_iter().flatten().map(|choice| format!("{name} may be {choice}")));
    for (part, inner) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.contains(&part.as_str().into()));
        facts.insert(format!("{name}.{part} may be given"));
        if !required {
            facts.insert(format!("{name}.{part} may be left out"));
        }
        schema_facts(&format!("{name}.{part}"), inner, facts);
    }
    for (keyword, mark) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some(inner) = schema.get(keyword) {
            schema_facts(&format!("{name}{mark}"), inner, facts);
        }
    }
}

fn tool_facts(workspace: &Workspace, facts: &mut Facts) {
    for tool in workspace.builder().set("allow_unsafe", true).build().unwrap().catalogue() {
        facts.insert(format!("tool {} is in {}", tool.name, tool.group));
        if !tool.exec {
            facts.insert(format!("tool {} works with the gate closed", tool.name));
        }
        schema_facts(&format!("tool {}", tool.name), &tool.schema, facts);
    }
    for (preset, members) in toolcrib_core::dispatch::presets() {
        facts.extend(members.iter().map(|member| format!("preset {preset} holds {member}")));
    }
}

fn command_facts(workspace: &Workspace, released: &Facts, facts: &mut Facts) {
    let main_help = workspace.cli(&["-h"]).ok();
    let listed = main_help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let global = flags(&main_help);
    for command in listed.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help") {
        facts.insert(format!("command {command}"));
        let own = flags(&workspace.cli(&[command, "-h"]).ok());
        // A command's own flag may have become one of every command.
        let named = own.iter().map(|flag| (global.contains(flag), format!("command {command} {flag}")));
        facts.extend(named.filter(|(is_global, fact)| !is_global || released.contains(fact)).map(|(_, fact)| fact));
    }
    facts.extend(global.iter().map(|flag| format!("flag {flag}")));
}

/// The flags and operands in a help text, and their choices.
fn flags(help: &str) -> Facts {
    let mut found = Facts::new();
    for line in help.lines().map(str::trim_start).filter(|line| line.starts_with(['-', '<', '['])) {
        let spellings = line.split("  ").next().unwrap();
        found.extend(spellings.split(", ").map(str::to_owned));
        if let Some((_, choices)) = line.split_once("[possible values: ") {
            let choices = choices.trim_end_matches(']').split(", ");
            found.extend(choices.map(|choice| format!("{spellings} may be {choice}")));
        }
    }
    found
}

fn route_facts(workspace: &Workspace, facts: &mut Facts) {
    let served = Served::start(workspace, &[]);
    let routes = ["GET /health", "HEAD /health", "POST /mcp", "GET /mcp", "DELETE /mcp", "GET /nowhere"];
    let endpoint = served.endpoint.with_session();
    // The reply to a GET of /mcp is an endless stream unless it is refused for its `Accept`.
    let status = |route: &str| endpoint.send(route, &[("Accept", "text/plain")], "").finish().status;
    let answered = routes.into_iter().filter(|route| !matches!(status(route), 404 | 405));
    facts.extend(answered.map(|route| format!("route {route}")));
}

/// What is gone, and new parts that an old caller would have to give.
fn breaks(released: &Facts, present: &Facts) -> Vec<String> {
    let newly_required = present.difference(released).filter_map(|fact| {
        let name = fact.strip_suffix(" may be given")?;
        let owner_is_released = released.contains(&format!("{} takes object", name.rsplit_once('.')?.0));
        (owner_is_released && !present.contains(&format!("{name} may be left out")))
            .then(|| format!("new and required: {name}"))
    });
    released.difference(present).map(|fact| format!("gone: {fact}")).chain(newly_required).collect()
}

#[test]
fn all_that_was_released_is_still_there() {
    let (workspace, mut present) = (Workspace::new(), Facts::new());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../released/interface.txt");
    let released: Facts = std::fs::read_to_string(&path).unwrap().lines().map(str::to_owned).collect();
    tool_facts(&workspace, &mut present);
    command_facts(&workspace, &released, &mut present);
    route_facts(&workspace, &mut present);
    schema_facts("settings", toolcrib_core::config::key_schema(), &mut present);
    present.extend(ErrorCode::ALL.iter().map(|code| format!("code {code}")));

    let breaks = breaks(&released, &present);
    assert!(breaks.is_empty(), "this would break programs that use toolcrib: {breaks:#?}");
    if std::env::var_os("UPDATE_RELEASED").is_some() {
        return std::fs::write(path, present.iter().map(|fact| format!("{fact}\n")).collect::<String>()).unwrap();
    }
    let new: Vec<&String> = present.difference(&released).collect();
    assert!(new.is_empty(), "to promise these for good, run `UPDATE_RELEASED=1 cargo test released`: {new:#?}");
}

#[test]
fn only_additions_that_old_callers_can_ignore_pass() {
    let facts = |properties: Value, required: &[&str]| {
        let mut facts = Facts::new();
        let schema = serde_json::json!({"type": "object", "properties": properties, "required": required});
        schema_facts("tool t", &schema, &mut facts);
        facts
    };
    let with = |mode: &[&str], more: Option<&str>| {
        let mut properties = serde_json::json!({"path": {"type": "string"}, "mode": {"type": "string", "enum": mode}});
        more.into_iter().for_each(|name| properties[name] = serde_json::json!({"type": "integer"}));
        properties
    };
    let released = facts(with(&["a", "b"], None), &["path"]);
    let judged = |properties, required: &[&str]| breaks(&released, &facts(properties, required));
    assert_eq!(judged(with(&["a", "b", "c"], Some("depth")), &[]), [""; 0]);
    assert_eq!(judged(with(&["a"], None), &["path"]), ["gone: tool t.mode may be \"b\""]);
    assert_eq!(judged(with(&["a", "b"], None), &["path", "mode"]), ["gone: tool t.mode may be left out"]);
    assert_eq!(judged(with(&["a", "b"], Some("depth")), &["path", "depth"]), ["new and required: tool t.depth"]);
}
