//! A person's own commands for the undo history. They need no `--exec`, since no model stands behind them.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::builder::styling::{AnsiColor, Style};
use toolcrib::{Result, Settings};
use toolcrib_core::Session;
use toolcrib_core::files::{FileBackend, Review, Undo};
use toolcrib_core::text::{human_size, visible};
use toolcrib_tools::history::{describe, describe_undo};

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
        limit: std::num::NonZeroUsize,
    },
    /// Take back a change by a file tool, a command or git
    #[command(after_help = help::UNDO)]
    Undo {
        /// The change [default: the newest that stands and is not marked `outside`]
        #[arg(conflicts_with = "since")]
        id: Option<String>,
        /// Take back this change and all later ones, but for those marked `outside`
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
    /// List the saved state of workspaces that no longer exist, or remove it
    Prune {
        /// Remove it: the undo history, the published tools and their data
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(command: Command, settings: Settings) -> Result<ExitCode> {
    if let Command::Prune { yes } = command {
        return prune(&settings, yes).map(|()| ExitCode::SUCCESS);
    }
    let session = Session::default();
    let (runtime, _) = toolcrib_host::local_runtime(&settings.exec(true), &session)?;
    let outcome = carry_out(command, &*runtime.ports.get::<dyn FileBackend>()?).await;
    session.close().await;
    Ok(outcome.inspect_err(|error| warn(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

async fn carry_out(command: Command, files: &dyn FileBackend) -> Result<()> {
    match command {
        Command::Changes { id: None, since: None, limit } => {
            let lines: Vec<String> = files.changes(limit.get()).await?.iter().map(describe).collect();
            show(&if lines.is_empty() { "No changes yet.".to_owned() } else { lines.join("\n") });
        }
        Command::Changes { id, since, .. } => {
            let reviewed = files.review(Review::default().id(id).since(since).diff(true)).await?;
            show(&reviewed.changes.iter().map(describe).chain([reviewed.diff]).collect::<Vec<_>>().join("\n"));
        }
        Command::Undo { id, since, path, dry_run } => {
            let id = match (id, &since) {
                (None, None) => newest_by_an_agent(files).await?,
                (id, _) => id,
            };
            let request = Undo::default().id(id).since(since).path(path).dry_run(dry_run);
            let undone = files.undo(request.clone()).await?;
            show(&describe_undo(&request, &undone));
            undone.committed.notes.iter().for_each(|note| warn(visible(note)));
            undone.committed.id.iter().for_each(|id| warn(format_args!("To redo it: toolcrib undo {id}")));
        }
        Command::Checkpoint { outside } => {
            let committed = files.checkpoint(outside).await?;
            committed.id.iter().for_each(|id| print(id));
            committed.notes.iter().for_each(|note| warn(visible(note)));
        }
        Command::Prune { .. } => unreachable!("it needs no workspace"),
    }
    Ok(())
}

/// A person who has just seen a command go wrong means that command, whichever session ran it.
async fn newest_by_an_agent(files: &dyn FileBackend) -> Result<Option<String>> {
    let mut changes = files.changes(usize::MAX).await?.into_iter();
    let stands = changes.find(|change| {
        !change.undone
            && change.undoes.is_none()
            && change.conflicts.is_empty()
            && !matches!(&*change.tool, "outside" | "undo")
    });
    Ok(stands.map(|change| change.id).filter(|id| id != "pending"))
}

fn prune(settings: &Settings, yes: bool) -> Result<()> {
    let leftovers = toolcrib_workspace::state::leftovers(&toolcrib_host::load_settings(settings)?)?;
    for leftover in &leftovers {
        if yes {
            leftover.remove()?;
        }
        let verb = if yes { "Removed" } else { "Would remove" };
        show(&format!("{verb} {} of state for {}", human_size(leftover.bytes), leftover.root.display()));
    }
    match leftovers.is_empty() {
        true => print("No state is left of a workspace that is gone."),
        false if yes => {}
        false => warn("A workspace on a drive that is not mounted looks gone too. To remove these, add --yes."),
    }
    Ok(())
}

/// Prints what may come from a model's files, with a diff's colours if a person is looking.
fn show(text: &str) {
    let has_colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|no| no.is_empty());
    let paint = |line: &str| {
        let style = match line.as_bytes() {
            _ if !has_colour => Style::new(),
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Style::new().bold(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    print(&visible(text).lines().map(paint).collect::<String>());
}
