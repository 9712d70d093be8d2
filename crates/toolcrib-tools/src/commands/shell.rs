use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::config::ShellMode;
use toolcrib_core::dispatch::is_enabled;
use toolcrib_core::process::words::{self, Token};
use toolcrib_core::process::{Commands, Handover, Processes, Run};
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use super::report::{Timeout, render, render_early_end};
use super::request;

/// Programs that print nothing until their input ends, or until they have a buffer full.
const HOLD_BACK: [&str; 13] =
    ["tail", "head", "sort", "uniq", "wc", "tac", "grep", "sed", "awk", "cut", "tr", "jq", "column"];

arguments! {
    /// Run a shell line. Each call is a new shell, and what it starts ends with it.
    pub struct Shell for "shell" {
        required {
            /// For bash
            command: String,
        }
        optional {
            cwd: String,
            stdin: String,
            /// Give it a terminal
            pty: bool,
            /// Seconds, then it is killed
            timeout: Option<f64>,
            /// For a server: returns a process id
            background: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Run>()
        .ignore("description")
        .alias("cmd", "command")
        .alias("tty", "pty")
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

async fn run(args: Shell, (commands, processes, config): (Commands, Processes, Arc<Config>)) -> Result<Output> {
    let timeout = Timeout::new(args.timeout, config.command_timeout, &config)?;
    let holder = holder_in(&args.command);
    let handover = handover(&args, &config);
    let may_be_cut = request::long_line_note(&args.stdin).filter(|_| args.pty);
    let request = Run::default().program(args.command).cwd(args.cwd).stdin(args.stdin.into_bytes()).pty(args.pty);

    if args.background {
        let id = commands.start_shell(request).await?.id;
        return Ok(render_early_end(&id, &processes).await?.unwrap_or_else(|| {
            let output =
                Output::new(format!("Started {id}.")).suggest("process_output", Some("read it with process_output"));
            let ignored = args.timeout.map(|_| "`timeout` does not end a background process; process_kill does");
            output
                .notes(ignored)
                .notes(may_be_cut)
                .with_data(|| results::Run { process: Some(id), ..Default::default() })
        }));
    }

    let mut finished = commands.run_shell(request.timeout(timeout.seconds).handover(handover)).await?;
    if let Some(holder) = holder.filter(|_| finished.timed_out.is_some() || finished.goes_on_as.is_some()) {
        let note = format!("`{holder}` holds its input back until the end, so there may be more than this shows");
        finished.exit.notes.push(note.into());
    }
    Ok(render(finished, &timeout).await?.notes(may_be_cut))
}

fn handover(args: &Shell, config: &Config) -> Handover {
    // A process that no tool can read would only be lost.
    if !is_enabled("process_output", "commands", config) {
        Handover::Never
    } else if args.timeout.is_some_and(|seconds| seconds != 0.0) {
        Handover::AtPrompt
    } else {
        Handover::AtPromptOrTimeout
    }
}

/// The last program in the line that holds back what is piped into it.
fn holder_in(line: &str) -> Option<String> {
    let (tokens, _) = words::tokens(line);
    tokens.windows(3).rev().find_map(|three| match three {
        [before, Token::Syntax('|'), Token::Word(program)] if *before != Token::Syntax('|') => {
            HOLD_BACK.contains(&program.as_str()).then(|| program.clone())
        }
        _ => None,
    })
}
