//! A person's own commands for the undo history. They need no `--exec`, since no model stands behind them.
//!
//! They call the file backend as the tools do, and describe changes in the same words. What differs is that they find
//! the project from a subdirectory, and that their next steps name flags where a tool's name arguments.

mod next_steps;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::styling::{AnsiColor, Style};
use toolcrib::{ErrorCode, Result, Settings};
use toolcrib_core::files::{Checkpoint, FileBackend, Review, Undo};
use toolcrib_core::text::{human_size, visible};
use toolcrib_core::{Config, Session};
use toolcrib_tools::history::{Reader, describe, describe_undo};
use toolcrib_workspace::state::{StateDir, leftovers};

use crate::{help, print, warn};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workspace's changes, or show what one did
    #[command(after_help = help::CHANGES)]
    Changes {
        /// Show this change as a diff
        #[arg(conflicts_with = "since")]
        id: Option<String>,
        /// Show this change and all later ones as one diff
        #[arg(long, value_name = "ID")]
        since: Option<String>,
        /// How many changes to list
        #[arg(long, value_name = "N", default_value = "20")]
        limit: NonZeroUsize,
    },
    /// Take back a change by a file tool, a command or git
    #[command(after_help = help::UNDO)]
    Undo {
        /// The change [default: the newest that stands, but for your own and a running session's]
        #[arg(conflicts_with = "since")]
        id: Option<String>,
        /// Take back this change and all later ones, but for your own and any other running session's
        #[arg(long, value_name = "ID")]
        since: Option<String>,
        /// Take back only what happened at or beneath this path
        #[arg(long)]
        path: Option<String>,
        /// Show what would happen, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Record what has changed since the last look, and print the id that undoes it
    Checkpoint {
        /// Mark the change as a person's work, which `undo --since` leaves alone
        #[arg(long)]
        outside: bool,
    },
    /// Give this workspace the history and the published tools that it had at an earlier path
    #[command(after_help = help::ADOPT)]
    Adopt {
        /// Where the workspace was
        old_path: PathBuf,
    },
    /// List the saved state of workspaces that no longer exist, or remove it
    Prune {
        /// Remove it: the undo history, the published tools and their data
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(mut command: Command, mut settings: Settings) -> Result<ExitCode> {
    let mut config = toolcrib_host::load_settings(&settings)?;
    if let Command::Prune { yes } = command {
        return prune(&config, yes).map(|()| ExitCode::SUCCESS);
    }

    if matches!(command, Command::Changes { .. } | Command::Undo { .. })
        && let Some(Subdirectory { root, here }) = find_project(&settings, &config)
    {
        warn(visible(&format!("In {}:", root.display())));
        settings = settings.root(&root);
        config.fs_root = Some(root);
        if let Command::Undo { path: Some(path), .. } = &mut command {
            *path = here.join(&*path).to_string_lossy().into_owned();
        }
    }

    let session = Session::default();
    let (runtime, _) = toolcrib_host::local_runtime(&settings.exec(true), &session)?;
    let files = runtime.ports.serving(&crate::reporting_call()).get::<dyn FileBackend>()?;
    let outcome = carry_out(command, &*files, &config).await;
    session.close().await;
    if let Err(error) = outcome {
        warn(visible(&next_steps::for_error(&error, &command_start(&config))));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// How a suggested command must start in order to mean the same history.
fn command_start(config: &Config) -> String {
    format!("toolcrib{}", crate::fork_flag(config.fork.as_deref()))
}

/// Where the person stands, beneath the root whose history they mean.
struct Subdirectory {
    root: PathBuf,
    here: PathBuf,
}

/// Without `--root`, looks for the project above the current directory.
fn find_project(settings: &Settings, config: &Config) -> Option<Subdirectory> {
    if settings.values().iter().any(|(key, _)| key == "fs_root") {
        return None;
    }
    let here = std::env::current_dir().ok()?.canonicalize().ok()?;
    let configured = local_root(config)?;
    let root = if configured == here {
        let mut roots = here.ancestors().filter(|directory| StateDir::new(config, Some(directory)).has_history());
        let nearest = roots.next()?.to_owned();
        if let Some(outer) = roots.next() {
            let outer = outer.display();
            warn(visible(&format!("{outer} has a history too, which is a separate one. Pass --root to use that.")));
        }
        nearest
    } else {
        configured
    };
    (root != here && here.starts_with(&root)).then_some(Subdirectory { root, here })
}

/// The root's real path, if its history is on this machine.
fn local_root(config: &Config) -> Option<PathBuf> {
    config.fs_root.as_ref().filter(|_| config.backend_command.is_empty())?.canonicalize().ok()
}

async fn carry_out(command: Command, files: &dyn FileBackend, config: &Config) -> Result<()> {
    match command {
        Command::Changes { id: None, since: None, limit } => {
            let changes = files.changes(limit.get()).await?;
            for change in &changes {
                show(&describe(change, Reader::Person));
            }
            if changes.is_empty() {
                print("No changes yet.");
                suggest_adoption(config);
            }
        }
        Command::Changes { id, since, .. } => {
            let reviewed = files.review(Review::default().id(id).since(since).diff(true)).await?;
            for change in &reviewed.changes {
                show(&describe(change, Reader::Person));
            }
            show(&reviewed.diff);
        }
        Command::Undo { id, since, path, dry_run } => {
            let request = Undo::default().id(id).since(since).path(path).dry_run(dry_run);
            let undone = files.undo(request.clone()).await.inspect_err(|_| suggest_adoption(config))?;
            show(&describe_undo(&request, &undone, Reader::Person));
            for note in &undone.committed.notes {
                warn(visible(&next_steps::for_note(note, &undone.change.id, &command_start(config))));
            }
            if let Some(id) = &undone.committed.id {
                warn(format_args!("To redo it: {} undo {id}", command_start(config)));
            }
        }
        Command::Checkpoint { outside } => {
            let committed = files.checkpoint(Checkpoint::default().outside(outside)).await?;
            if let Some(id) = &committed.id {
                print(id);
            }
            for note in &committed.notes {
                warn(visible(&note.to_string()));
            }
        }
        Command::Adopt { old_path } => adopt(&old_path, files, config).await?,
        Command::Prune { .. } => unreachable!("it needs no workspace"),
    }
    Ok(())
}

async fn adopt(old_path: &Path, files: &dyn FileBackend, config: &Config) -> Result<()> {
    let root = local_root(config).ok_or_else(|| {
        ErrorCode::Unavailable.with("run this in the project, on the machine that holds it, or pass --root DIR")
    })?;
    if !files.changes(1).await?.is_empty() {
        return Err(
            ErrorCode::Conflict.with("this workspace has a history of its own by now, and two cannot be joined")
        );
    }
    let old_root = former_real_path(old_path);
    StateDir::new(config, Some(&root)).adopt(&old_root)?;
    show(&format!("{} now has the history of {}", root.display(), old_root.display()));
    Ok(())
}

/// Resolves the links in as much of `path` as still exists.
fn former_real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|ancestor| {
        let rest = path.strip_prefix(ancestor).ok()?;
        Some(ancestor.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    resolved.unwrap_or(path)
}

/// In a project with no history, names each lost project of the same name. It may have moved here from another disk.
fn suggest_adoption(config: &Config) {
    let Some(root) = local_root(config).filter(|root| !StateDir::new(config, Some(root)).has_history()) else { return };
    for leftover in leftovers(config, |old| old != root && old.file_name() == root.file_name()).unwrap_or_default() {
        let old = leftover.root.to_string_lossy();
        let quoted = shlex::try_quote(&old).unwrap_or_default();
        warn(visible(&format!("If this project was moved here, this brings its history: toolcrib adopt {quoted}")));
    }
}

fn prune(config: &Config, yes: bool) -> Result<()> {
    let leftovers = leftovers(config, |_| true)?;
    for leftover in &leftovers {
        let size = human_size(leftover.bytes());
        if leftover.has_forks() {
            let root = leftover.root.display();
            show(&format!(
                "Kept {size} for {root}, which has forks. To reach them, `toolcrib adopt` it in a directory"
            ));
            continue;
        }
        if yes {
            leftover.remove()?;
        }
        let verb = if yes { "Removed" } else { "Would remove" };
        show(&format!("{verb} {size} of state for {}", leftover.root.display()));
    }

    if leftovers.is_empty() {
        print("No state is left of a workspace that is gone.");
    } else if !yes {
        warn(
            "A workspace looks gone too if its drive is not mounted, or if it was moved far and `toolcrib changes` has \
             not been run in it since. To remove these, add --yes.",
        );
    }
    Ok(())
}

/// Prints what may come from a model's files, with a diff's colours if a person is looking.
pub fn show(text: &str) {
    let has_colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|no| no.is_empty());
    for line in visible(text).lines() {
        let style = match line.as_bytes() {
            _ if !has_colour => Style::new(),
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Style::new().bold(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        print(&format!("{style}{line}{style:#}"));
    }
}
