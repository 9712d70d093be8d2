//! `toolcrib wrap`: runs a program as it is, in the coding sandbox and with undo.
//!
//! `needs` says what a known agent must have there, `relay` connects it to the terminal, and [`Wrapped`] runs it. This file
//! puts those together, passes signals on, and prints the summary. For a fork in a pod, `pod` has it all happen there.

mod needs;
mod pod;
mod relay;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::signal::unix::SignalKind;
use toolcrib::{ErrorCode, Result, Settings};
use toolcrib_core::call::Event;
use toolcrib_core::files::Change;
use toolcrib_core::process::Exit;
use toolcrib_core::report::{Cause, CommandCause, HistoryNote, Note};
use toolcrib_core::text::{counted, visible};
use toolcrib_core::{Call, Config, Session};
use toolcrib_exec::{Splitting, Surroundings, Wrap, Wrapped};
use toolcrib_sys::process;
use toolcrib_tools::history::{Reader, describe};
use toolcrib_workspace::Site;
use toolcrib_workspace::recording::WRAP;
use toolcrib_workspace::state::StateDir;

use crate::client::{Client, Home};
use crate::setup::status::{HookStatus, Status};
use crate::signals::Signals;
use crate::warn;
use needs::Needs;
use relay::Relay;

/// What every wrapped program gets of the user's variables, besides those in `env_passthrough`. A `*` ends a name's start.
const PERSONAL_VARIABLES: &str = "TERM TERM_PROGRAM* COLORTERM COLORFGBG NO_COLOR FORCE_COLOR CLICOLOR* LC_* LANGUAGE \
                                  SHELL USER LOGNAME EDITOR VISUAL PAGER LESS GIT_EDITOR GIT_PAGER";

const MAX_LISTED_CHANGES: usize = 5;

/// The exit codes by which a shell says that a program cannot be run, or does not exist.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent that PROGRAM starts, if its name does not say so
    #[arg(long)]
    client: Option<Client>,
    /// In a fork's pod, the fork's name for the summary
    #[arg(long, hide = true)]
    in_fork: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

pub async fn run(arguments: Arguments, settings: Settings) -> Result<ExitCode> {
    let session = Session::default();
    let outcome = run_in(&session, arguments, settings).await;
    session.close().await;

    outcome.or_else(|error| {
        let code = match error.cause() {
            Some(Cause::Command(CommandCause::NotInstalled { .. } | CommandCause::NoProgramAt { .. })) => NOT_FOUND,
            Some(Cause::Command(CommandCause::NotExecutable { .. })) => CANNOT_RUN,
            _ => return Err(error),
        };
        warn(error);
        Ok(code.into())
    })
}

async fn run_in(session: &Session, arguments: Arguments, settings: Settings) -> Result<ExitCode> {
    let Arguments { client, in_fork, mut words } = arguments;
    let program = words.remove(0);
    let name = Path::new(&program).file_name().unwrap_or(&program).to_string_lossy().into_owned();
    let named_client = Client::AGENTS.into_iter().find(|client| client.program() == name);
    let client = client.or(named_client).filter(|client| Client::AGENTS.contains(client));

    let mut config = load_settings(settings.clone())?;
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    let root = config.fs_root.as_ref().and_then(|root| root.canonicalize().ok());
    let root =
        root.ok_or_else(|| ErrorCode::BadArguments.with("run wrap in the project's directory, or pass --root DIR"))?;
    let is_in_project = here.starts_with(&root);
    let cwd = if is_in_project { here.clone() } else { root.clone() };
    if toolcrib_host::forks::is_elsewhere(&config)? {
        words.insert(0, program);
        return pod::run(&config, session, &cwd, client, &words).await;
    }

    // The program starts in the root if the user stands outside it, but a path that they typed starts where they are.
    let is_found_from_cwd = is_in_project || name.as_str() == program;
    let program =
        if is_found_from_cwd { program } else { Path::new(&program).canonicalize().map_or(program, Into::into) };

    client.map_or(Ok(()), |client| check_has_own_tools(client, &root))?;
    let needs = client.map(|client| Needs::of(client, &Home::find()?, &root, &cwd)).transpose()?.unwrap_or_default();
    if named_client.is_some() {
        words.splice(..0, needs.arguments.iter().map(OsString::from));
    }
    let surroundings = provide(needs, client, &mut config);
    let site = Site::new(config, session)?;

    let notes = Arc::new(Mutex::new(Vec::new()));
    let agent = client.map_or(name, |client| client.name().to_owned());
    let call = noting_call(notes.clone()).made_by(Some(agent.clone()));

    let io_error = |error| ErrorCode::IoError.with(format!("cannot connect the program to the terminal: {error}"));
    let (streams, mut relay) = relay::open().map_err(io_error)?;
    let request = Wrap {
        program,
        arguments: words,
        cwd,
        surroundings,
        splitting: client.map_or(Splitting::Children, |client| Splitting::Shells { agent: client.program().into() }),
        streams,
        has_terminal: relay.is_some(),
    };

    let mut signals = Signals::watch(&PASSED_SIGNALS)?;
    let mut wrapped = Wrapped::start(&site, toolcrib_host::SANDBOX_PROXY, request, &call).await?;
    relay.as_mut().map(Relay::start).transpose().map_err(io_error)?;
    let exit = attend(&mut wrapped, &mut relay, &mut signals).await;
    if let Some(relay) = relay {
        relay.finish();
    }

    // The program has run, so its exit code stands whatever becomes of the summary.
    let changes = wrapped.finish(&exit).await;
    for note in notes.lock().unwrap_or_else(PoisonError::into_inner).iter().chain(&exit.notes) {
        warn(visible(&format!("toolcrib: {note}")));
    }
    match changes {
        Ok(_) if !site.config.undo_commands => warn("toolcrib: nothing was recorded, since `undo_commands` is off"),
        Ok(changes) => {
            let fork_flag = crate::fork_flag(in_fork.as_deref().or(site.config.fork.as_deref()));
            let flags = history_flags(&settings, &site.config, &root, &here) + &fork_flag;
            warn(visible(&summary(&agent, &changes, &flags)));
        }
        Err(error) => warn(error),
    }
    Ok(u8::try_from(exit.code).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// The user's settings over the coding profile.
fn load_settings(settings: Settings) -> Result<Config> {
    if settings.values().iter().any(|(key, profile)| key == "profile" && profile != "coding") {
        return Err(ErrorCode::BadArguments.with("wrap always lets its program write the project; leave out --profile"));
    }
    let config = toolcrib_host::load_settings(&settings.set("profile", "coding").exec(true))?;
    if !config.backend_command.is_empty() {
        let reason =
            "wrap runs on this machine's files, and `backend_command` names a workspace elsewhere; run it there";
        return Err(ErrorCode::BadArguments.with(reason));
    }
    Ok(config)
}

/// After `setup --write` an agent has only toolcrib's tools, and those cannot start a sandbox inside this one.
fn check_has_own_tools(client: Client, root: &Path) -> Result<()> {
    let Ok(status) = Status::of(client, root, &Home::find()?) else { return Ok(()) };
    let (title, remove) = (client.title(), format!("toolcrib setup {} --remove", client.name()));
    if status.server.is_some() && status.own_tools.is_empty() {
        return Err(ErrorCode::BadArguments.with(format!(
            "{title} uses toolcrib's tools in this project, so it has the sandbox and undo already. Start it without \
             wrap, or first run `{remove}`"
        )));
    }

    if status.is_in_project && (status.server.is_some() || !matches!(status.hooks, HookStatus::Missing)) {
        warn(format_args!(
            "toolcrib: {title} may report that toolcrib's server or hooks fail, since they cannot run inside wrap. The \
             sandbox and undo work without them, and `{remove}` takes them out"
        ));
    }
    Ok(())
}

/// Adds to the settings what they can hold of an agent's needs, and returns the rest.
fn provide(needs: Needs, client: Option<Client>, config: &mut Config) -> Surroundings {
    let mut links = Vec::new();
    for (in_home, mut directory) in needs.directories {
        // The agent could not make it at its first run, since it sees nothing above.
        if !directory.data.is_empty() {
            let _ = std::fs::create_dir_all(&directory.path);
        }
        if let Ok(real) = directory.path.canonicalize() {
            links.push((in_home, real.clone()));
            directory.path = real;
            config.agent_directories.push(directory);
        }
    }
    config.grants.commands.hosts.extend(needs.hosts);

    let patterns: Vec<&str> =
        PERSONAL_VARIABLES.split_whitespace().chain(needs.variables.iter().map(AsRef::as_ref)).collect();
    let is_wanted = |name: &str| {
        patterns
            .iter()
            .any(|pattern| pattern.strip_suffix('*').map_or(*pattern == name, |start| name.starts_with(start)))
    };
    let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_wanted));
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let paths = needs.paths.into_iter().map(|(name, path)| (name.into(), real(path).into()));
    let overrides = needs.overrides.into_iter().map(|(name, value)| (name.into(), value.into()));

    Surroundings {
        home: client.map(Client::name),
        links,
        copies: needs.copies,
        hidden: needs.hidden,
        variables: inherited.chain(paths).chain(overrides).collect(),
        derived_variables: needs.derived_variables,
    }
}

/// A call whose notes are kept for the summary.
fn noting_call(notes: Arc<Mutex<Vec<Note>>>) -> Call {
    let listener = move |event: &Event| match event {
        Event::Note(Note::History(HistoryNote::Changed { .. })) => {}
        Event::Note(note) => notes.lock().unwrap_or_else(PoisonError::into_inner).push(note.clone()),
        _ => {}
    };
    Call::new(Some(WRAP.to_owned()), Arc::new(listener))
}

const PASSED_SIGNALS: [SignalKind; 7] = [
    SignalKind::hangup(),
    SignalKind::interrupt(),
    SignalKind::quit(),
    SignalKind::terminate(),
    SignalKind::user_defined1(),
    SignalKind::user_defined2(),
    SignalKind::window_change(),
];

/// Waits for the program to end, and meanwhile passes on what happens to toolcrib.
async fn attend(wrapped: &mut Wrapped, relay: &mut Option<Relay>, signals: &mut Signals) -> Exit {
    loop {
        let ctrl_z = async {
            match relay {
                Some(relay) => relay.ctrl_z().await,
                None => std::future::pending().await,
            }
        };
        let signal = tokio::select! {
            exit = wrapped.wait() => return exit,
            signal = signals.next_kind() => Some(signal),
            () = ctrl_z => None,
        };

        let Some(program) = wrapped.pid() else { continue };
        // A failure means that the program has just ended.
        let _ = match (signal, &mut *relay) {
            (None, relay) => relay.as_mut().map_or(Ok(()), |relay| relay.suspend(program)),
            (Some(kind), Some(relay)) if kind == SignalKind::window_change() => relay.resize(),
            // A terminal would have sent these to all of a job's processes.
            (Some(kind), _) if [SignalKind::interrupt(), SignalKind::quit(), SignalKind::hangup()].contains(&kind) => {
                process::kill_group(program, kind.as_raw_value())
            }
            (Some(kind), _) => process::kill(program, kind.as_raw_value()),
        };
    }
}

/// The flags without which the suggested `undo` could meet another history, whose changes have the same numbers.
fn history_flags(settings: &Settings, config: &Config, root: &Path, here: &Path) -> String {
    let is_project =
        |directory: &Path| directory.join(".git").exists() || StateDir::new(config, Some(directory)).has_history();
    let is_unclear = here != root || root.ancestors().skip(1).any(is_project);
    let state_dir = config.state_dir.as_ref().filter(|_| settings.values().iter().any(|(key, _)| key == "state_dir"));

    let flags = [
        ("--root", is_unclear.then(|| root.display().to_string())),
        ("--config", settings.named_file().and_then(|file| Some(file.canonicalize().ok()?.display().to_string()))),
        ("--set", state_dir.map(|directory| format!("state_dir={}", directory.display()))),
    ];
    let spell = |(flag, value): (&str, Option<String>)| Some(format!(" {flag} {}", shlex::try_quote(&value?).ok()?));
    flags.into_iter().filter_map(spell).collect()
}

/// `flags` are those that `undo` needs in order to find the history.
fn summary(agent: &str, changes: &[Change], flags: &str) -> String {
    let Some(first) = changes.iter().find(|change| !change.undone) else {
        let what = if changes.is_empty() { "changed nothing" } else { "has no change that is not undone" };
        return format!("toolcrib: {agent} {what}");
    };

    let mut text = format!("toolcrib: {agent} made {}", counted(changes.len(), "change"));
    if changes.len() > MAX_LISTED_CHANGES {
        text += &format!(". These are the last {MAX_LISTED_CHANGES}, and `toolcrib changes` lists all");
    }
    text += ":\n";
    for change in &changes[changes.len().saturating_sub(MAX_LISTED_CHANGES)..] {
        text += &format!("  {}\n", describe(change, Reader::Person));
    }

    text + &format!("To take it all back: toolcrib undo --since {}{flags}", first.id)
}
