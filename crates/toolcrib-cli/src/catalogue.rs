//! `list` and `describe`.

use serde_json::Value;
use toolcrib::{Definition, Dialect, Toolbox};

#[derive(clap::Args)]
pub struct ListArguments {
    /// A table, or the JSON definitions that a client or a provider takes
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Include the tools that the settings hide
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Mcp,
    Openai,
    OpenaiStrict,
    OpenaiResponses,
    OpenaiResponsesStrict,
    OpenaiResponsesNative,
    Anthropic,
    AnthropicNative,
    Gemini,
}

impl Format {
    pub fn dialect(self) -> Option<Dialect> {
        Some(match self {
            Self::Table => return None,
            Self::Mcp => Dialect::Mcp,
            Self::Openai => Dialect::OpenAi,
            Self::OpenaiStrict => Dialect::OpenAiStrict,
            Self::OpenaiResponses => Dialect::OpenAiResponses,
            Self::OpenaiResponsesStrict => Dialect::OpenAiResponsesStrict,
            Self::OpenaiResponsesNative => Dialect::OpenAiResponsesNative,
            Self::Anthropic => Dialect::Anthropic,
            Self::AnthropicNative => Dialect::AnthropicNative,
            Self::Gemini => Dialect::Gemini,
        })
    }
}

pub fn list(toolbox: &Toolbox, arguments: &ListArguments) -> String {
    let mut tools = toolbox.catalogue();
    tools.retain(|tool| arguments.all || tool.hidden.is_none());
    let Some(dialect) = arguments.format.dialect() else { return table(tools.iter().map(summary_row).collect()) };
    let defer = toolbox.config().get("defer_tools") == Some(true.into());
    format!("{:#}", Value::from(toolcrib_core::tool::tool_list(&tools, dialect, defer)))
}

fn summary_row(tool: &Definition) -> Vec<String> {
    let state = tool.hidden.as_ref().map_or(if tool.exec { "exec" } else { "" }, |reason| reason.code().as_str());
    let summary = tool.description.lines().next().and_then(|line| line.split(". ").next()).unwrap_or_default();
    [&tool.name, &tool.group, state, summary.trim_end_matches('.')].map(str::to_owned).to_vec()
}

pub fn describe(tool: &Definition) -> String {
    let gate = match (tool.exec, tool.annotations.read_only) {
        (true, _) => "needs --exec",
        (false, true) => "read-only",
        (false, false) => "works without --exec, except for calls that change something outside this session",
    };
    let mut text = format!("{} (group {}; {gate})\n\n{}\n", tool.name, tool.group, tool.description);
    let rows = argument_rows(&tool.schema, "  ");
    if !rows.is_empty() {
        text += &format!("\nArguments:\n{}", table(rows));
    }
    if let Some(example) = &tool.example {
        let (exec, quoted) = (if tool.exec { " --exec" } else { "" }, example.to_string().replace('\'', r"'\''"));
        text += &format!("\nExample:\n  toolcrib call {}{exec} --args '{quoted}'\n", tool.name);
    }
    if let Some(reason) = &tool.hidden {
        text += &format!("\nNot offered under these settings: {}\n", reason.message());
    }
    text
}

fn argument_rows(schema: &Value, indent: &str) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|listed| listed == name));
        let kind = match property["enum"].as_array() {
            Some(choices) => {
                choices.iter().map(|choice| choice.to_string().replace('"', "")).collect::<Vec<_>>().join("|")
            }
            None => property["type"].as_str().unwrap_or("any").to_owned(),
        };
        let about = property["description"].as_str().unwrap_or_default().to_owned();
        rows.push(vec![format!("{indent}{name}"), kind, if required { "required" } else { "" }.to_owned(), about]);
        rows.extend(argument_rows(&property["items"], &format!("{indent}  ")));
    }
    rows
}

fn table(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).filter(|(_, width)| **width > 0).map(|(cell, width)| format!("{cell:width$}"));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
