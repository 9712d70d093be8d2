use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::process::Commands;
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use super::report::{Timeout, render};
use super::request;

arguments! {
    /// Run one allowlisted program. No shell: no pipes, redirects, globs or variables.
    pub struct Bash for "bash" {
        required {
            /// Such as `git log -3`
            command: String,
        }
        optional {
            args: Vec<String>,
            cwd: String,
            stdin: String,
            /// Seconds
            timeout: Option<f64>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Run>()
        .ignore("description")
        .alias("cmd", "command")
        .alias("workdir", "cwd")
        .rewrite(request::join_listed_command)
        .unsafe_override("Skip the allowlist")
        .available_when(request::something_is_allowed)
        .guidance("Use bash only for what no other tool does.")
        .example(json!({"command": "git log -3"}))
        .into()
}

async fn run(args: Bash, (commands, config): (Commands, Arc<Config>)) -> Result<Output> {
    let timeout = Timeout::new(args.timeout, config.command_timeout, &config)?;
    let request = request::command(&args.command, args.args)?.cwd(args.cwd).stdin(args.stdin.into_bytes());
    render(commands.run(request.timeout(timeout.seconds)).await?, &timeout).await
}
