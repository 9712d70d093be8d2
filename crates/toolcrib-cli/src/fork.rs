//! `toolcrib fork`, and the `--fork` flag. Like `undo`, these commands are a person's own, and need no `--exec`.

use std::process::ExitCode;

use toolcrib::{ErrorCode, Result, Settings};
use toolcrib_core::text::visible;
use toolcrib_core::{Call, Session};
use toolcrib_host::forks::Forks;
use toolcrib_workspace::state::StateDir;

use crate::history::show;
use crate::signals::Signals;
use crate::{print, warn};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fork the workspace as it is now, with its uncommitted and ignored files
    New {
        /// Letters and digits, with `-`, `_` or `.` between them
        name: String,
        /// Run it in a Kubernetes pod of this image, through your `kubectl`
        #[arg(long, value_name = "IMAGE")]
        pod: Option<String>,
        /// The pod's namespace [default: the context's]
        #[arg(long)]
        namespace: Option<String>,
        /// The context of `kubectl` to start the pod in [default: the current one]
        #[arg(long)]
        context: Option<String>,
    },
    /// List the forks, each with its age, whether it is in use, and what it has changed
    List,
    /// Show the work that a fork has not merged
    Diff {
        /// The fork
        name: String,
    },
    /// Merge a fork's work into the workspace, as one change that `undo` takes back
    Merge {
        /// The fork
        name: String,
    },
    /// Bring the workspace's work into a fork, with markers where the two conflict
    Update {
        /// The fork
        name: String,
    },
    /// Remove a fork. Its commits are kept on a branch
    Drop {
        /// The fork
        name: String,
        /// Remove it even if it holds work that was not merged
        #[arg(long)]
        force: bool,
    },
}

/// Without `--root`, makes the root the nearest directory that has forks, from the current one upwards.
pub fn in_nearest_project(settings: Settings) -> Result<Settings> {
    let config = toolcrib_host::load_settings(&settings)?;
    let Ok(here) = std::env::current_dir() else { return Ok(settings) };
    if config.fs_root.as_ref() != Some(&here) || settings.values().iter().any(|(key, _)| key == "fs_root") {
        return Ok(settings);
    }
    match here.ancestors().find(|directory| StateDir::new(&config, Some(directory)).has_forks()) {
        Some(root) if root != here => {
            warn(visible(&format!("In {}:", root.display())));
            Ok(settings.root(root))
        }
        _ => Ok(settings),
    }
}

pub async fn run(command: Command, settings: Settings) -> Result<ExitCode> {
    let settings = match &command {
        Command::New { pod, namespace, context, .. } => {
            let flags = [("pod.image", pod), ("pod.namespace", namespace), ("pod.context", context)];
            let given = flags.into_iter().filter_map(|(key, value)| Some((key, value.clone()?)));
            let settings = given.fold(settings, |settings, (key, value)| settings.set(key, value));
            if (namespace.is_some() || context.is_some())
                && toolcrib_host::load_settings(&settings)?.pod.image.is_none()
            {
                return Err(ErrorCode::BadArguments.with("--namespace and --context are for a pod; add --pod IMAGE"));
            }
            settings
        }
        _ => in_nearest_project(settings)?,
    };
    if toolcrib_host::load_settings(&settings)?.fork.is_some() {
        return Err(ErrorCode::BadArguments.with("`toolcrib fork` works on the parent, and takes no --fork"));
    }
    let settings = settings.exec(true);
    let session = Session::default();
    let (mut runtime, warnings) = toolcrib_host::local_runtime(&settings, &session)?;
    for warning in warnings {
        warn(format_args!("warning: {warning}"));
    }

    let call = crate::reporting_call();
    runtime.ports = runtime.ports.serving(&call).into();
    if matches!(command, Command::New { .. }) && runtime.config.pod.image.is_some() {
        cancel_at_a_signal(call)?;
    }

    let outcome = async { carry_out(&command, &Forks::new(settings, runtime, &session)?).await }.await;
    session.close().await;
    match outcome {
        Err(error) if error.code() != ErrorCode::BadArguments => {
            warn(visible(&error.to_string()));
            match (&command, error.code()) {
                (Command::Merge { name }, ErrorCode::Conflict) => warn(format_args!(
                    "  toolcrib fork update {name}\n  toolcrib wrap --fork {name} -- bash    # a shell in the fork"
                )),
                (
                    Command::Drop { name, force: false },
                    ErrorCode::Conflict | ErrorCode::IoError | ErrorCode::GitFailed,
                ) => {
                    warn(format_args!("To drop it whatever it holds: toolcrib fork drop {name} --force"));
                }
                _ => {}
            }
            Ok(ExitCode::FAILURE)
        }
        outcome => outcome,
    }
}

/// Lets Ctrl-C delete the pod that is being started. A second one does not wait for that.
fn cancel_at_a_signal(call: Call) -> Result<()> {
    let mut signals = Signals::ending()?;
    tokio::spawn(async move {
        signals.next_kind().await;
        call.cancel();
        std::process::exit(128 + signals.next_kind().await.as_raw_value());
    });
    Ok(())
}

async fn carry_out(command: &Command, forks: &Forks) -> Result<ExitCode> {
    let report = match command {
        Command::List => return Ok(list(forks).await),
        Command::New { name, .. } => forks.create(name, None).await?,
        Command::Diff { name } => forks.diff(name).await?,
        Command::Merge { name } => forks.merge(name).await?,
        Command::Update { name } => forks.update(name).await?,
        Command::Drop { name, force } => forks.remove(name, *force).await?,
    };
    show(&report.text);
    if let Command::New { name, .. } = command {
        warn(format_args!("To work in it, add --fork {name} to serve, call or wrap."));
    }
    Ok(ExitCode::SUCCESS)
}

/// One fork that cannot be read does not hide the others.
async fn list(forks: &Forks) -> ExitCode {
    let names = forks.names();
    if names.is_empty() {
        print("No forks yet.");
    }
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let mut code = ExitCode::SUCCESS;
    for name in names {
        let line = forks.describe(&name).await.map(|report| report.text).unwrap_or_else(|error| {
            code = ExitCode::FAILURE;
            error.to_string()
        });
        show(&format!("{name:<width$}  {line}"));
    }
    code
}
