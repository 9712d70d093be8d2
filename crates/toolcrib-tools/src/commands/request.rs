//! What `bash` and `process_start` share.

use serde_json::{Map, Value};
use toolcrib_core::config::ShellMode;
use toolcrib_core::process::{Run, words};
use toolcrib_core::{Config, ErrorCode, Result};

/// The program and its arguments: the words of `command`, then `args` exactly as they are.
pub(super) fn command(command: &str, args: Vec<String>) -> Result<Run> {
    // With `args`, a path is taken whole, spaces and all.
    let is_path = !args.is_empty() && command.starts_with(['/', '.']) && !command.contains(" -");
    let is_path = is_path && command.rsplit(' ').next().is_some_and(|last| last.contains('/'));
    let mut words = if is_path { vec![command.to_owned()] } else { words::split(command)? }.into_iter();
    let program = words.next().unwrap_or_default();
    if program.split_once('=').is_some_and(|(name, _)| !name.contains('/')) {
        return Err(ErrorCode::CommandDenied
            .with("the command sets a variable, but no shell runs it. The operator can set variables in `[env]`"));
    }
    Ok(Run::default().program(program).args(words.chain(args).collect::<Vec<_>>()))
}

/// Accepts `command` as a list of words, as some models send it.
pub(super) fn join_listed_command(given: &mut Map<String, Value>) -> Result<()> {
    if let Some(command) = given.get_mut("command")
        && let Ok(listed) = serde_json::from_value::<Vec<String>>(command.clone())
    {
        *command = words::join(&listed).into();
    }
    Ok(())
}

pub(super) fn something_is_allowed(config: &Config) -> Result<()> {
    match config.allowed_commands.is_empty() {
        true => Err(ErrorCode::CommandDenied
            .with("no command is allowed yet. The operator can allow some with --allow-command or `allowed_commands`")),
        false => Ok(()),
    }
}

/// A process from before a reload may still be running, so the tools that reach one answer even when this fails.
pub(super) fn a_process_can_start(config: &Config) -> Result<()> {
    match config.shell == ShellMode::Off && !config.allow_unsafe {
        true => something_is_allowed(config).map_err(|error| error.context("nothing can start a process")),
        false => Ok(()),
    }
}

/// Linux drops the rest of a longer line, unless the program on the terminal reads single keys.
const MAX_TYPED_LINE_BYTES: usize = 4095;

/// The note for `input` that a terminal may have cut without a sign.
pub(super) fn long_line_note(input: &str) -> Option<&'static str> {
    let has_long_line = input.split(['\n', '\r']).any(|line| line.len() > MAX_TYPED_LINE_BYTES);
    has_long_line
        .then_some("with `pty`, most programs get only the first 4,095 bytes of a line; put long input in a file")
}
