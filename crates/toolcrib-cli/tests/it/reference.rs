//! Generates the reference pages from the definitions, and checks that the committed ones are current.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolcrib::{Definition, ErrorCode};
use toolcrib_core::Config;

use crate::support::{Ran, Workspace};

const NOTICE: &str = "<!-- Generated from the definitions by `UPDATE_DOCS=1 cargo test reference`. -->";

fn reference() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference")
}

fn check_page(name: &str, title: &str, body: &str) {
    let path = reference().join(name);
    let page = format!("{NOTICE}\n\n# {title}\n{body}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &page).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(committed == page, "docs/reference/{name} is out of date: run `UPDATE_DOCS=1 cargo test reference`");
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

fn kind(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(choices), _) => {
            choices.iter().map(|choice| format!("`{}`", choice.as_str().unwrap())).collect::<Vec<_>>().join(", ")
        }
        (_, Some("array")) => format!("list of {}", kind(&schema["items"])),
        (_, kind) => kind.unwrap_or("size").to_owned(),
    }
}

/// The sentences in `docs/reference/arguments.toml`, and which of them no argument has taken yet.
struct Sentences {
    tables: BTreeMap<String, BTreeMap<String, String>>,
    unused: BTreeSet<(String, String)>,
}

impl Sentences {
    fn read() -> Self {
        let text = std::fs::read_to_string(reference().join("arguments.toml")).unwrap();
        let tables: BTreeMap<String, BTreeMap<String, String>> = toml::from_str(&text).unwrap();
        let entries = tables.iter().flat_map(|(table, names)| names.keys().map(|name| (table.clone(), name.clone())));
        Self { unused: entries.collect(), tables }
    }

    fn about(&mut self, tool: &Definition, argument: &str) -> String {
        let mut tables = [&tool.name, &tool.group].into_iter();
        let found = tables.find_map(|table| Some((table, self.tables.get(table)?.get(argument)?)));
        let (table, sentence) = found.filter(|(_, sentence)| sentence.ends_with('.')).unwrap_or_else(|| {
            panic!("give `{argument}` a sentence under [{}] in docs/reference/arguments.toml", tool.name)
        });
        self.unused.remove(&(table.clone(), argument.to_owned()));
        cell(sentence)
    }

    fn rows(&mut self, tool: &Definition, schema: &Value, prefix: &str) -> String {
        let row = |(name, property): (&String, &Value)| {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let (required, name) = (if required { "yes" } else { "" }, format!("{prefix}{name}"));
            let about = self.about(tool, &name);
            let nested = self.rows(tool, &property["items"], &format!("{name}[]."));
            format!("| `{name}` | {} | {required} | {about} |\n{nested}", kind(property))
        };
        schema["properties"].as_object().into_iter().flatten().map(row).collect()
    }
}

fn type_link(name: &str, page: &str) -> String {
    format!("[`{name}`]({page}#{})", name.to_lowercase())
}

fn tool_section(tool: &Definition, sentences: &mut Sentences) -> String {
    let gate = if tool.exec { " Needs `--exec`." } else { "" };
    let data = type_link(tool.data_schema().unwrap()["title"].as_str().unwrap(), "data-types.md");
    let rows = sentences.rows(tool, &tool.schema, "");
    let header =
        if rows.is_empty() { "" } else { "\n| Argument | Type | Required | Meaning |\n| --- | --- | --- | --- |\n" };
    let (name, about, example) = (&tool.name, &tool.description, tool.example.as_ref().unwrap());
    format!("\n## `{name}`\n\n{about}{gate} Its data is {data}.\n{header}{rows}\n```json\n{example}\n```\n")
}

fn catalogue() -> Vec<Definition> {
    Workspace::new().tools_with(json!({"allow_unsafe": true})).toolbox.catalogue()
}

#[test]
fn the_tool_pages_are_current() {
    let (mut groups, mut sentences) = (BTreeMap::<String, String>::new(), Sentences::read());
    for tool in catalogue() {
        groups.entry(tool.group.clone()).or_default().push_str(&tool_section(&tool, &mut sentences));
    }
    assert!(sentences.unused.is_empty(), "no argument takes these from arguments.toml: {:?}", sentences.unused);
    for (group, body) in &groups {
        check_page(&format!("{group}.md"), &format!("The `{group}` tools"), body);
    }
}

fn field_kind(schema: &Value) -> String {
    if let Some(target) = schema["$ref"].as_str() {
        return type_link(target.rsplit('/').next().unwrap(), "");
    }
    let choices: Vec<String> = match (&schema["anyOf"], &schema["type"]) {
        (Value::Array(choices), _) => choices.iter().map(field_kind).collect(),
        (_, Value::Array(kinds)) => kinds.iter().map(|kind| kind.as_str().unwrap().to_owned()).collect(),
        _ if schema["prefixItems"].as_array().is_some_and(|items| items.len() == 2) => vec!["pair".to_owned()],
        (_, kind) if kind == "array" => vec![format!("list of {}", field_kind(&schema["items"]))],
        (_, kind) => vec![kind.as_str().unwrap_or("any value").to_owned()],
    };
    choices.join(" or ")
}

#[test]
fn the_data_page_is_current() {
    let mut types = BTreeMap::new();
    for schema in catalogue().iter().filter_map(Definition::data_schema) {
        types.extend(schema["$defs"].as_object().cloned().unwrap_or_default());
        types.insert(schema["title"].as_str().unwrap().to_owned(), schema);
    }
    let about = |schema: &Value| cell(schema["description"].as_str().unwrap());
    let row = |(name, field): (&String, &Value)| format!("| `{name}` | {} | {} |\n", field_kind(field), about(field));
    let mut body =
        "\nThe [typed data](results.md#typed-data) of results. In Rust these types are in `toolcrib::data`. Paths \
                    are relative\nto the root, and lines count from 1. A value that is absent is `null`.\n"
            .to_owned();
    for (name, schema) in &types {
        let rows: String = schema["properties"].as_object().unwrap().iter().map(row).collect();
        body +=
            &format!("\n## `{name}`\n\n{}\n\n| Field | Type | Meaning |\n| --- | --- | --- |\n{rows}", about(schema));
    }
    check_page("data-types.md", "Data types", &body);
}

/// One paragraph of a help text as Markdown. clap's lists become tables.
fn help_paragraph(paragraph: &str) -> String {
    let (heading, lines) = paragraph.split_once(":\n").unwrap_or_default();
    let is_list = |line: &str| heading == "Commands" || line.trim_start().starts_with(['-', '<', '[']);
    if let Some(usage) = paragraph.strip_prefix("Usage: ") {
        format!("\nUsage: `{usage}`\n")
    } else if lines.is_empty() {
        format!("\n{}.\n", paragraph.trim_end_matches('.'))
    } else if lines.lines().all(is_list) {
        let entries = lines.lines().map(|line| line.trim().split_once("  ").unwrap_or((line.trim(), "")));
        let row = |(name, about): (&str, &str)| format!("| `{}` | {} |\n", cell(name), cell(about.trim()));
        match entries.filter(|(name, _)| *name != "-h, --help").map(row).collect::<String>() {
            rows if rows.is_empty() => rows,
            rows => format!("\n| {heading} | Meaning |\n| --- | --- |\n{rows}"),
        }
    } else {
        let lines: Vec<&str> = lines.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
        format!("\n{heading}:\n\n```text\n{}\n```\n", lines.join("\n"))
    }
}

/// The help of a command and of those beneath it. The settings, which all of them take, are given once.
fn command_section(workspace: &Workspace, command: &[&str]) -> String {
    let help = workspace.cli(&[command, &["-h"]].concat()).ok();
    let paragraphs = || help.trim_end().split("\n\n");
    let own = paragraphs().filter(|paragraph| command.is_empty() || !paragraph.starts_with("Settings:"));
    let mut section: String = own.map(help_paragraph).collect();
    let listed = paragraphs().filter_map(|paragraph| paragraph.strip_prefix("Commands:\n")).flat_map(str::lines);
    for name in listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        let command = [command, &[name]].concat();
        section += &format!("\n## `toolcrib {}`\n{}", command.join(" "), command_section(workspace, &command));
    }
    section
}

#[test]
fn the_command_line_page_is_current() {
    check_page("command-line.md", "The command line", &command_section(&Workspace::new(), &[]));
}

#[test]
fn each_invariant_names_a_test_that_exists() {
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rh", "-A1", "--include=*.rs", r"^ *#\[\(tokio::\)\{0,1\}test"]).arg(reference().join("../../crates"));
    let listing = Ran::of(&mut grep).ok();
    let page = std::fs::read_to_string(reference().join("../internals/contributing.md")).unwrap();
    let table = page.split_once("| Invariant | Test |").unwrap().1.split("\n\n").next().unwrap();
    for row in table.lines().skip(2) {
        for name in row.rsplit('|').nth(1).unwrap().split(',') {
            let name = name.trim().trim_matches('`');
            assert!(listing.contains(&format!("fn {name}()")), "contributing.md names `{name}`, which is no test");
        }
    }
}

fn key_rows(schema: &Value, defaults: &Value, prefix: &str) -> String {
    let row = |(name, property): (&String, &Value)| {
        let key = format!("{prefix}{name}");
        let about = cell(property["description"].as_str().unwrap_or_else(|| panic!("{key} lacks a description")));
        let (table, inner) = match &property["additionalProperties"] {
            named if named["properties"].is_object() => (named, format!("{key}.NAME.")),
            _ => (property, format!("{key}.")),
        };
        let default = match &defaults[name] {
            Value::Null | Value::Object(_) => String::new(),
            Value::Array(items) => {
                items.iter().map(|item| format!("`{}`", item.as_str().unwrap())).collect::<Vec<_>>().join(" ")
            }
            value => format!("`{value}`"),
        };
        let kind = kind(property).replace("object", "table");
        format!("| `{key}` | {kind} | {default} | {about} |\n{}", key_rows(table, &defaults[name], &inner))
    };
    schema["properties"].as_object().into_iter().flatten().map(row).collect()
}

#[test]
fn the_settings_page_is_current() {
    let rows = key_rows(toolcrib_core::config::key_schema(), &json!(Config::default()), "");
    let introduction = "Times are seconds. A size is a number of bytes, or text such as `\"256m\"` (powers of 1024).";
    let body = format!("\n{introduction}\n\n| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |\n{rows}");
    check_page("settings.md", "Settings", &body);
}

#[test]
fn the_error_page_is_current() {
    let rows: String = ErrorCode::ALL.iter().map(|code| format!("| `{code}` | {} |\n", code.meaning())).collect();
    check_page("errors.md", "Error codes", &format!("\n| Code | Meaning |\n| --- | --- |\n{rows}"));
}
