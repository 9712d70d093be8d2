//! Puts a toolbox in the fork that its `fork` setting names. There are two ways.
//!
//! A toolcrib process that serves only this toolbox calls [`enter`] at its start, and then uses its local backends.
//! A program that embeds the library cannot move, since it has threads and other toolboxes. It [`connect`]s to a helper
//! process that has entered the fork, as it would to any remote backend. A fork in a pod is always reached that way.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};
use toolcrib_core::config::{Fact, Secret, Settings};
use toolcrib_core::{Config, Error, ErrorCode, Ports, Result, Session};
use toolcrib_exec::helper;
use toolcrib_pod::layout::{SERVE_MARKER, UNPACK_MARKER};
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::{Fork, Form, Presence, Store, python_path_for, try_overlay};

use super::pod;
use crate::{remote, settings};

const BACKEND_MARKER: &str = "__toolcrib-fork";
const TRIAL_MARKER: &str = "__toolcrib-overlay";

/// The fork that this process has entered.
static ENTERED: OnceLock<(String, Presence)> = OnceLock::new();

pub(super) fn find(config: &Config, name: &str) -> Result<(Site, Fork)> {
    if !config.backend_command.is_empty() {
        return Err(ErrorCode::BadArguments.with("with `backend_command`, give --fork to `toolcrib backend` instead"));
    }
    let site = Site::new(config.clone(), &Session::default())?;
    let fork = Store::open(&site)?.get(name)?;
    Ok((site, fork))
}

/// Moves this process into the fork that `settings` name, if they name one, and returns the settings to use there.
/// The process must not have started a thread.
pub fn enter(settings: Settings) -> Result<Settings> {
    let config = settings::load(&settings)?;
    let Some(name) = &config.fork else { return Ok(settings) };
    let (site, fork) = find(&config, name)?;
    if fork.is_in_pod() {
        return Ok(settings);
    }
    let root = site.jail.root_path()?;
    let here = std::env::current_dir().unwrap_or_else(|_| "/".into());

    // From another directory, the same settings must mean the same.
    let mut settings = match settings.named_file().filter(|file| !file.starts_with("~")).map(|file| here.join(file)) {
        Some(file) => settings.file(file),
        None => settings,
    };
    let copy = fork.other_path().map(|copy| copy.canonicalize().unwrap_or(copy));
    let new_root = copy.as_deref().unwrap_or(root);
    if copy.is_some() {
        settings = relocated(settings, &config, root, new_root).set("state_dir", json!(fork.state_directory()));
    }

    let presence = fork.enter()?;
    ENTERED.get_or_init(|| (name.clone(), presence));
    // Until it is entered again, the current directory is the parent's.
    std::env::set_current_dir(moved(&here, root, new_root))
        .or_else(|_| std::env::set_current_dir(new_root))
        .map_err(|error| ErrorCode::IoError.with(format!("cannot enter the fork `{name}`: {error}")))?;
    Ok(settings.root(new_root))
}

fn moved(path: &Path, old_root: &Path, new_root: &Path) -> PathBuf {
    // A link or a `..` may lead into the root, or out of it.
    let real = path.is_absolute().then(|| path.canonicalize().ok()).flatten();
    let inside = real.as_deref().unwrap_or(path).strip_prefix(old_root);
    inside.map_or_else(|_| path.to_owned(), |inside| new_root.iter().chain(inside).collect())
}

/// Points the settings and the commands' variables that lead into the parent at the copy.
fn relocated(mut settings: Settings, config: &Config, old_root: &Path, new_root: &Path) -> Settings {
    let far = config.values_with(Fact::Far);
    for (key, value) in config.values_with(Fact::Path) {
        let place = |path: &Value| match path.as_str() {
            Some(path) if far.contains_key(&key) => json!(moved(path.as_ref(), old_root, new_root)),
            _ => path.clone(),
        };
        match &value {
            Value::Null => {}
            Value::Array(paths) => settings = settings.set(&key, paths.iter().map(place).collect::<Value>()),
            path => settings = settings.set(&key, place(path)),
        }
    }

    let paths_in = |name: &str| -> Vec<PathBuf> {
        let passed = || std::env::var_os(name).filter(|_| config.env_passthrough.iter().any(|passed| passed == name));
        let value = config.env.get(name).map(|value| Secret::expose(value).into()).or_else(passed);
        value.iter().flat_map(std::env::split_paths).collect()
    };
    let mut environments: Vec<PathBuf> = paths_in("PATH").iter().filter_map(|bin| Some(bin.parent()?.into())).collect();
    environments.extend(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(paths_in));
    environments.extend(std::env::home_dir().map(|home| home.join(".local")));
    environments.retain(|prefix| prefix.canonicalize().is_ok_and(|real| !real.starts_with(old_root)));

    let names = config.env.keys().chain(&config.env_passthrough).map(String::as_str).chain(["PYTHONPATH"]);
    for name in names.filter(|name| *name != "HOME" && !name.contains('.')) {
        let old = paths_in(name);
        let mut new: Vec<PathBuf> = old.iter().map(|path| moved(path, old_root, new_root)).collect();
        if name == "PYTHONPATH" {
            new.extend(python_path_for(&environments, old_root, new_root));
        }
        if let Some(value) = std::env::join_paths(&new).ok().filter(|_| new != old) {
            settings = settings.set(format!("env.{name}"), value.to_string_lossy());
        }
    }
    settings
}

/// Whether the settings name a fork that this process is not in, so that the workspace is reached through a connection.
pub fn is_elsewhere(config: &Config) -> Result<bool> {
    match ENTERED.get() {
        None => Ok(config.fork.is_some()),
        Some((name, _)) if config.fork.as_ref() == Some(name) => Ok(false),
        Some((name, _)) => Err(ErrorCode::BadArguments.with(format!("this process stays in the fork `{name}`"))),
    }
}

/// What the helper reads its settings from.
#[derive(Serialize, Deserialize)]
struct Handover {
    directory: PathBuf,
    file: Option<PathBuf>,
    reads_user_file: bool,
    values: Vec<(String, Value)>,
}

/// A session's handovers, by their text. A reload that changes nothing keeps its helper.
#[derive(Default)]
struct Handovers(Mutex<HashMap<String, NamedTempFile>>);

/// Installs ports that forward to a helper in the fork, which starts at their first use. It returns this process's site.
pub(crate) fn connect(mut config: Config, settings: &Settings, session: &Session, ports: &mut Ports) -> Result<Site> {
    let (site, fork) = find(&config, config.fork.as_deref().unwrap_or_default())?;
    // A server that was started on this side would work on the parent's files.
    config.mcp_servers.retain(|_, server| server.command.is_none());
    if fork.is_in_pod() {
        return pod::connect(config, &fork, session, ports);
    }
    let program = helper::program_for_forks(&site)?;

    // Keys, models and mounted servers stay on this side, and so does the choice of tools.
    let is_for_this_side = |key: &str| {
        let table = key.split('.').next().unwrap_or(key);
        Fact::Key.settings().chain(["model", "mcp_servers", "tools", "disabled_tools", "ask"]).any(|it| it == table)
    };
    let mut values: Vec<_> = settings.values().iter().filter(|(key, _)| !is_for_this_side(key)).cloned().collect();
    values.extend([("tools".to_owned(), json!(["all"])), ("state_dir".to_owned(), json!(config.state_dir))]);
    values.push(("fs_root".to_owned(), json!(site.jail.root_path()?)));
    let handover = Handover {
        directory: std::env::current_dir().unwrap_or_else(|_| "/".into()),
        file: settings.named_file().map(Path::to_owned),
        reads_user_file: settings.reads_user_file(),
        values,
    };

    let failed = |error: std::io::Error| ErrorCode::IoError.with(format!("cannot open `{}`: {error}", fork.name()));
    let text = serde_json::to_string(&handover).map_err(|error| failed(error.into()))?;
    let handovers = session.state::<Handovers>();
    let mut handovers = handovers.0.lock();
    if !handovers.contains_key(&text) {
        let mut file = NamedTempFile::new_in(fork.state_directory()).map_err(failed)?;
        file.write_all(text.as_bytes()).map_err(failed)?;
        handovers.insert(text.clone(), file);
    }

    let words = [program.as_path(), BACKEND_MARKER.as_ref(), handovers[&text].path()];
    config.backend_command = words.map(|word| word.to_string_lossy().into_owned()).into();
    if fork.other_path().is_some() {
        // The far end protects this end's state, and a copy lies inside its parent's.
        config.state_dir = Some(fork.state_directory());
    }
    Ok(remote::client::install(config, session, ports)?.0)
}

/// An overlay, if a helper can mount one in this empty directory.
pub(super) fn local_form(program: &Path, directory: &Path) -> Form {
    let mut trial = Command::new(program);
    trial.arg(TRIAL_MARKER).arg(directory).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if trial.status().is_ok_and(|status| status.success()) { Form::Overlay } else { Form::Copy }
}

/// Runs one of the forks' helpers and exits, if this process was started as one.
pub fn run_if_helper() {
    let mut arguments = std::env::args_os().skip(1);
    let (Some(marker), Some(argument)) = (arguments.next(), arguments.next()) else { return };
    let outcome = match marker.to_str() {
        Some(TRIAL_MARKER) => try_overlay(argument.as_ref()).map_err(failed),
        Some(BACKEND_MARKER) => serve(argument.as_ref()),
        Some(UNPACK_MARKER) => pod::unpack(argument.as_ref()),
        Some(SERVE_MARKER) => pod::serve(&argument.to_string_lossy()),
        _ => return,
    };
    let outcome = outcome.inspect_err(|error| _ = writeln!(std::io::stderr(), "{}", error.message()));
    std::process::exit(outcome.is_err().into());
}

fn failed(error: std::io::Error) -> Error {
    ErrorCode::IoError.with(format!("cannot open the fork: {error}"))
}

fn serve(handover: &Path) -> Result<()> {
    let read = std::fs::read(handover).and_then(|json| Ok(serde_json::from_slice::<Handover>(&json)?));
    let Handover { directory, file, reads_user_file, values } = read.map_err(failed)?;

    let _ = std::env::set_current_dir(directory);
    let settings = if reads_user_file { Settings::new().user_file() } else { Settings::new() };
    let settings = file.into_iter().fold(settings, Settings::file);
    let settings = enter(values.into_iter().fold(settings, |settings, (key, value)| settings.set(key, value)))?;
    serve_on_stdio(Session::default(), Ports::default(), settings)
}

/// Serves as a remote backend, until the client leaves or SIGTERM comes.
pub(super) fn serve_on_stdio(session: Session, more_ports: Ports, settings: Settings) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let outcome = runtime.block_on(async {
        let mut terminations = signal(SignalKind::terminate()).map_err(failed)?;
        let stop = async move { _ = terminations.recv().await };
        remote::server::serve_in(session, more_ports, settings, |_| Ok(HashMap::new()), stop).await
    });
    // A blocked read of stdin must not keep the process alive, but a change that has begun must.
    runtime.shutdown_background();
    toolcrib_workspace::finish_commits();
    outcome
}
