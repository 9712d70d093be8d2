//! A command with its streams as it printed them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use toolcrib_core::config::Keys;
use toolcrib_core::process::{self, Captured, Commands, Finished, words};
use toolcrib_core::text::human_size;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use crate::commands::report::{Timeout, status};

arguments! {
    /// Run a shell line, or a program with its arguments. Running out of time is a result, not an error.
    pub struct Run for "shell" {
        optional {
            command: Option<String>,
            argv: Vec<String>,
            cwd: String,
            env: BTreeMap<String, String>,
            /// Seconds. Default `max_command_timeout`.
            timeout: Option<f64>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).keep_empty_strings().into()
}

async fn run(args: Run, (commands, config): (Commands, Arc<Config>)) -> Result<Output> {
    let timeout = Timeout::new(args.timeout, config.max_command_timeout, &config)?;
    let request = process::Run::default().program(line(&args)?).cwd(args.cwd).timeout(timeout.seconds);
    let Finished { exit, timed_out, stdout, stderr, .. } = commands.run_shell(request.keeps_children(true)).await?;
    let (output, keys) = (Output::new(status(Some(&exit))).with_exit_code(exit.code), config.keys());
    let output = if stdout.dropped + stderr.dropped > 0 { output.mark_truncated() } else { output };
    Ok(output.notes(exit.notes).with_data(move || {
        json!({"exit_code": exit.code, "timed_out": timed_out, "stdout": text(stdout, &keys), "stderr": text(stderr, &keys)})
    }))
}

/// The variables are part of the line, so that they take effect only inside the sandbox, and an approver sees them.
fn line(Run { command, argv, env, .. }: &Run) -> Result<String> {
    let command = match (command, argv.is_empty()) {
        (Some(command), true) => command.clone(),
        (None, false) => words::join(argv),
        _ => return Err(ErrorCode::BadArguments.with("give either `command` or `argv`")),
    };
    let is_name = |name: &&String| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    if let Some(name) = env.keys().find(|name| !is_name(name)) {
        return Err(ErrorCode::BadArguments.with(format!("{name:?} in `env` must be letters, digits and `_`")));
    }
    let exports = env.iter().map(|(name, value)| format!("export {name}={}\n", words::join([value])));
    Ok(exports.chain([command]).collect())
}

fn text(stream: Captured, keys: &Keys) -> String {
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match stream.dropped {
        0 => lossy(&stream.into_bytes()),
        dropped => {
            let [head, tail] = [stream.head, stream.tail].map(|end| lossy(&keys.hide_in_piece(&end)));
            format!("{head}\n[truncated: {} here was too much to keep]\n{tail}", human_size(dropped))
        }
    }
}
