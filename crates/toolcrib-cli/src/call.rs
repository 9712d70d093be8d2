use std::process::ExitCode;

use serde_json::{Map, Value, json};
use toolcrib::{ErrorCode, Output, Result, Toolbox};

use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Arguments {
    /// The tool's name
    pub tool: String,
    /// Its arguments. Repeat a key to make a list
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// The arguments as a JSON object, or - to read it from stdin
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Print the result as JSON on stdout, an error too
    #[arg(long)]
    json: bool,
    /// Also exit 1 when the tool ran a command that failed
    #[arg(long)]
    check: bool,
}

pub async fn run(toolbox: &Toolbox, arguments: Arguments) -> Result<ExitCode> {
    let (given, mut signals, mut signalled) = (tool_arguments(&arguments)?, Signals::ending()?, None);
    let is_background =
        arguments.tool == "process_start" || given["background"] == true || given["background"] == "true";
    let result = toolbox.call_until(&arguments.tool, given, async { signalled = Some(signals.next().await) }).await;
    match &result {
        _ if arguments.json => crate::print(&as_json(&result).to_string()),
        Ok(output) => {
            crate::print(output.text());
            for media in output.media() {
                crate::warn(format_args!(
                    "({}, {} bytes: --json prints the data)",
                    media.mime_type(),
                    media.data().len()
                ));
            }
        }
        Err(error) => crate::warn(error),
    }
    if is_background && result.is_ok() {
        crate::warn(
            "(it ends now, with this command: a background process lasts only under `toolcrib serve` or in a program)",
        );
    }
    let passed = result.is_ok_and(|output| !arguments.check || output.exit_code().is_none_or(|code| code == 0));
    Ok(if passed { ExitCode::SUCCESS } else { signalled.unwrap_or(ExitCode::FAILURE) })
}

fn tool_arguments(arguments: &Arguments) -> Result<Value> {
    let usage = |message: String| ErrorCode::BadArguments.with(message);
    let text = match arguments.args.as_deref() {
        Some("-") => {
            std::io::read_to_string(std::io::stdin()).map_err(|error| usage(format!("cannot read stdin: {error}")))?
        }
        text => text.unwrap_or("{}").to_owned(),
    };
    let mut given: Map<String, Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| usage(format!("--args is not a JSON object: {error}")))?;
    let mut pairs = Map::new();
    for pair in &arguments.pairs {
        let (key, value) =
            pair.split_once('=').ok_or_else(|| usage(format!("`{pair}` is not KEY=VALUE, such as path=src")))?;
        match pairs.entry(key).or_insert(Value::Null) {
            slot @ Value::Null => *slot = value.into(),
            Value::Array(values) => values.push(value.into()),
            slot => *slot = json!([slot.take(), value]),
        }
    }
    given.extend(pairs);
    Ok(Value::Object(given))
}

fn as_json(result: &Result<Output>) -> Value {
    let mut fields = Map::from_iter([("ok".to_owned(), result.is_ok().into())]);
    if let Value::Object(rest) = result.as_ref().map_or_else(|error| json!(error), |output| json!(output)) {
        fields.extend(rest);
    }
    if let Ok(output) = result {
        fields.extend(output.data().map(|data| ("data".to_owned(), data.clone())));
        fields.extend(output.data_truncated().then(|| ("data_truncated".to_owned(), true.into())));
    }
    Value::Object(fields)
}
