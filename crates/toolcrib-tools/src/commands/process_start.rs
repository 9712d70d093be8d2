use crate::results;
use serde_json::json;
use toolcrib_core::process::{Commands, Exit, Processes};
use toolcrib_core::{Output, Result, Tool, arguments};

use super::report::render_early_end;
use super::request;

arguments! {
    /// Start an allowlisted program in the background, without a shell. Returns its id.
    pub struct ProcessStart for "process_start" {
        required {
            /// Such as `npm run dev`
            command: String,
        }
        optional {
            args: Vec<String>,
            cwd: String,
            name: Option<String>,
            /// Give it a terminal, as a REPL needs
            pty: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Processes>()
        .ignore("description")
        .rewrite(request::join_listed_command)
        .unsafe_override("Skip the allowlist")
        .available_when(request::something_is_allowed)
        .guidance("Start servers and REPLs with process_start, then wait with process_output's `until`.")
        .example(json!({"command": "npm run dev", "name": "web"}))
        .into()
}

async fn run(args: ProcessStart, (commands, processes): (Commands, Processes)) -> Result<Output> {
    let request = request::command(&args.command, args.args)?.cwd(args.cwd).name(args.name).pty(args.pty);
    let process = commands.start(request).await?;

    let output = render_early_end(&process.id, &processes).await?.unwrap_or_else(|| {
        let output = Output::new(format!("Started {} (pid {}).", process.id, process.pid));
        output.suggest("process_output", Some("read it with process_output"))
    });
    let exit = output.exit_code().map(|code| Exit::default().code(code));
    Ok(output.with_data(|| results::Processes::new(vec![process.exit(exit)])))
}
