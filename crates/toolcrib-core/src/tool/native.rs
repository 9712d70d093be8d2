//! The tools that Anthropic and OpenAI define and train their models on, as calls of ours.

use serde_json::{Value, json};

use super::Dialect;
use crate::dispatch::ToolCall;
use crate::process::words;
use crate::{ErrorCode, Output, Result};

/// The unlisted calls that the text editor's `view` and `insert` become. No tool's name can hold a dot.
pub const VIEW: &str = "read_file.view";
pub const INSERT: &str = "edit_file.insert";

const EDITOR: &str = "str_replace_based_edit_tool";
/// The name of our `bash` where Anthropic's has taken its own.
pub(super) const RENAMED_BASH: &str = "run_program";
const FRESH_SHELL: &str = "each command gets a new shell in the workspace's root, so put `cd` and `export` in the \
                           command that needs them";

/// The provider's tool that takes the place of our `tool`, if one does.
pub(super) fn declaration(dialect: Dialect, tool: &str) -> Option<Value> {
    Some(match (dialect, tool) {
        (Dialect::AnthropicNative, "edit_file") => json!({"type": "text_editor_20250728", "name": EDITOR}),
        (Dialect::AnthropicNative, "shell") => json!({"type": "bash_20250124", "name": "bash"}),
        (Dialect::OpenAiResponsesNative, "apply_patch") => json!({"type": "apply_patch"}),
        (Dialect::OpenAiResponsesNative, "shell") => json!({"type": "shell", "environment": {"type": "local"}}),
        _ => return None,
    })
}

/// How the results of a request's calls become its answer.
#[derive(Clone, Debug)]
pub(super) enum Form {
    /// The one result, as for any function.
    Plain,
    /// The one result, and a remark.
    Noted(&'static str),
    /// It has no calls, and this is the answer.
    Settled(Result<Output>),
    /// An `apply_patch_call_output`, of this result if it has no call.
    Patch(Option<Result<Output>>),
    /// A `shell_call_output` with a result for each command, and the `max_output_length` that was asked for.
    Shell(Value),
}

/// What a `tool_use` block asks for.
pub(super) fn anthropic(call: ToolCall) -> (Form, Vec<ToolCall>) {
    let ToolCall { name, mut arguments } = call;
    match name.as_str() {
        RENAMED_BASH => (Form::Plain, vec![ToolCall::new("bash", arguments)]),
        "bash" if arguments["restart"] == true && arguments["command"].is_null() => {
            (Form::Settled(Ok(Output::new(format!("There is nothing to restart: {FRESH_SHELL}")))), Vec::new())
        }
        "bash" => {
            // Anthropic's shell keeps its state, which a line that ends in one of these counts on.
            let last = words::simple_commands(arguments["command"].as_str().unwrap_or_default()).pop();
            let sets_state = |program: &String| ["cd", "export", "source", "."].contains(&program.as_str());
            let counts_on_state = last.is_some_and(|words| words.first().is_some_and(sets_state));
            let form = if counts_on_state { Form::Noted(FRESH_SHELL) } else { Form::Plain };
            (form, vec![ToolCall::new("shell", json!({"command": arguments["command"]}))])
        }
        EDITOR => {
            let command = arguments.as_object_mut().and_then(|given| given.shift_remove("command")).unwrap_or_default();
            let path = &arguments["path"];
            let call = match command.as_str() {
                Some("view") => ToolCall::new(VIEW, arguments),
                Some("insert") => ToolCall::new(INSERT, arguments),
                Some("create") => ToolCall::new("write_file", json!({"path": path, "content": arguments["file_text"]})),
                Some("str_replace") => {
                    let new = if arguments["new_str"].is_null() { &json!("") } else { &arguments["new_str"] };
                    ToolCall::new(
                        "edit_file",
                        json!({"path": path, "old_string": arguments["old_str"], "new_string": new}),
                    )
                }
                _ => {
                    let error = ErrorCode::BadArguments.with("`command` must be view, create, str_replace or insert");
                    return (Form::Settled(Err(error)), Vec::new());
                }
            };
            (Form::Plain, vec![call])
        }
        _ => (Form::Plain, vec![ToolCall::new(name, arguments)]),
    }
}

/// What an item of a response's `output` asks for, if it calls one of OpenAI's tools and is ours to answer.
pub(super) fn openai(item: &Value) -> Option<(Form, Vec<ToolCall>)> {
    match item["type"].as_str()? {
        "apply_patch_call" => Some(match patch(&item["operation"]) {
            Ok(patch) => (Form::Patch(None), vec![ToolCall::new("apply_patch", json!({"patch": patch}))]),
            Err(error) => (Form::Patch(Some(Err(error))), Vec::new()),
        }),
        // One in a container of OpenAI's has been run there.
        "shell_call" if item["environment"]["type"].as_str().is_none_or(|place| place == "local") => {
            let action = &item["action"];
            let timeout = action["timeout_ms"].as_f64().map(|milliseconds| milliseconds / 1000.0);
            let call = |command| ToolCall::new("shell", json!({"command": command, "timeout": timeout}));
            let calls = action["commands"].as_array().into_iter().flatten().map(call).collect();
            Some((Form::Shell(action["max_output_length"].clone()), calls))
        }
        _ => None,
    }
}

/// One operation in the `*** Begin Patch` format. It must not be able to name a second file.
fn patch(operation: &Value) -> Result<String> {
    let invalid = |problem: &str| Err(ErrorCode::BadArguments.with(problem));
    let (diff, moved) = (operation["diff"].as_str().unwrap_or_default(), operation["move_to"].as_str());
    let path = operation["path"].as_str().unwrap_or_default();
    if [Some(path), moved]
        .iter()
        .flatten()
        .any(|path| path.is_empty() || path.trim() != *path || path.contains(['\n', '\r']))
    {
        return invalid("`path` must be one line, with no space at its ends");
    }
    let diff = diff.trim_end_matches('\n');
    let diff = diff.strip_suffix("*** End Patch").unwrap_or(diff);
    if diff.split(['\n', '\r']).any(|line| line.starts_with("*** ") && line.trim_end() != "*** End of File") {
        return invalid("`diff` must hold only the hunks of this one file, with no `***` headers");
    }
    let section = match operation["type"].as_str() {
        Some("create_file") => format!("Add File: {path}\n{diff}"),
        Some("update_file") => {
            format!("Update File: {path}\n{}{diff}", moved.map(|to| format!("*** Move to: {to}\n")).unwrap_or_default())
        }
        Some("delete_file") => format!("Delete File: {path}"),
        _ => return invalid("the operation must be create_file, update_file or delete_file"),
    };
    Ok(format!("*** Begin Patch\n*** {section}\n*** End Patch\n"))
}

pub(super) fn patch_output(id: &Value, failed: bool, text: &str) -> Value {
    let status = if failed { "failed" } else { "completed" };
    json!({"type": "apply_patch_call_output", "call_id": id, "status": status, "output": text})
}

pub(super) fn shell_output<'a>(id: &Value, limit: &Value, results: impl Iterator<Item = &'a Result<Output>>) -> Value {
    let output: Value = results.map(command_output).collect();
    let mut item = json!({"type": "shell_call_output", "call_id": id, "output": output});
    if !limit.is_null() {
        item["max_output_length"] = limit.clone();
    }
    item
}

fn command_output(result: &Result<Output>) -> Value {
    let exit = |code| json!({"type": "exit", "exit_code": code});
    let (stdout, stderr, outcome) = match result {
        Ok(output) => {
            let (stdout, stderr) = streams(output).unwrap_or_else(|| (output.text().to_owned(), String::new()));
            (stdout, stderr, exit(output.exit_code().unwrap_or(0)))
        }
        Err(error) if error.code() == ErrorCode::Timeout => {
            (String::new(), error.to_string(), json!({"type": "timeout"}))
        }
        // As a shell reports a command that it could not run.
        Err(error) => (String::new(), error.to_string(), exit(126)),
    };
    json!({"stdout": stdout, "stderr": stderr, "outcome": outcome})
}

/// The two streams, with the result's remarks after the second. Only the text of a result that was cut fits the budget.
fn streams(output: &Output) -> Option<(String, String)> {
    let data = output.data().filter(|_| !output.truncated() && !output.data_truncated())?;
    let (stdout, stderr) = (data["stdout"].as_str()?, data["stderr"].as_str()?);
    let last = if stderr.is_empty() { stdout } else { stderr }.lines().last();
    let mut remarks: Vec<&str> =
        output.text().lines().rev().take_while(|line| line.starts_with('[') && Some(*line) != last).collect();
    remarks.reverse();
    let gap = if remarks.is_empty() || stderr.is_empty() || stderr.ends_with('\n') { "" } else { "\n" };
    Some((stdout.to_owned(), format!("{stderr}{gap}{}", remarks.join("\n"))))
}
