use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::config::ShellMode;
use toolcrib_core::process::{Commands, Run};
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use super::report::{Timeout, render};
use super::request;

arguments! {
    /// Run a shell line. Each call is a new shell, and what it starts ends with it.
    pub struct Shell for "shell" {
        required {
            /// Such as `make 2>&1 | tail`
            command: String,
        }
        optional {
            cwd: String,
            /// Seconds
            timeout: Option<f64>,
            /// For a server: returns a process id at once
            background: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Run>()
        .ignore("description")
        .alias("cmd", "command")
        .alias("workdir", "cwd")
        .alias("run_in_background", "background")
        .rewrite(request::join_listed_command)
        .available_when(is_on)
        .guidance("Use shell for pipelines. If it changes files, its result gives an id for undo.")
        .example(json!({"command": "ls src | wc -l"}))
        .into()
}

fn is_on(config: &Config) -> Result<()> {
    match config.shell {
        ShellMode::Off => Err(ErrorCode::CommandDenied
            .with("the shell is off. The operator can turn it on with --profile coding, or --set shell=confined")),
        _ => Ok(()),
    }
}

async fn run(args: Shell, (commands, config): (Commands, Arc<Config>)) -> Result<Output> {
    let timeout = Timeout::new(args.timeout, config.command_timeout, &config)?;
    let request = Run::default().program(args.command).cwd(args.cwd).timeout(timeout.seconds);
    if args.background {
        let process = commands.start_shell(request).await?;
        let output = Output::new(format!("Started {}.", process.id));
        let output = output.suggest("process_output", Some("read it with process_output"));
        return Ok(output.with_data(|| results::Run { process: Some(process.id), ..Default::default() }));
    }
    render(commands.run_shell(request).await?, &timeout).await
}
