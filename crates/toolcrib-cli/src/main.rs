//! The `toolcrib` command.

mod backend;
mod call;
mod catalogue;
mod client;
mod completions;
mod connect;
mod doctor;
mod fork;
mod help;
mod history;
mod hook;
mod log;
mod options;
mod run;
mod serve;
mod setup;
mod signals;
mod terminal;
mod wrap;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use toolcrib::{ErrorCode, Result, Settings, Toolbox};
use toolcrib_core::Call;
use toolcrib_core::call::Event;
use toolcrib_core::report::Note;
use toolcrib_core::text::visible;

use options::Options;

/// The tools an LLM agent needs, as an MCP server and a command line. Read-only until you pass --exec.
#[derive(Parser)]
#[command(name = "toolcrib", version, after_help = help::MAIN)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the tools over MCP, on stdin and stdout or over HTTP. SIGHUP reloads the configuration file
    #[command(after_help = help::SERVE)]
    Serve(serve::Arguments),
    /// Call one tool and print its result
    #[command(after_help = help::CALL)]
    Call(call::Arguments),
    /// List the tools that the settings offer
    #[command(after_help = help::LIST)]
    List(catalogue::ListArguments),
    /// Show a tool's arguments, its gate and an example
    Describe {
        /// The tool's name
        tool: String,
    },
    /// Print which-tool-for-what guidance for a system prompt
    Prompt,
    /// Print the settings in force, with keys hidden
    Config,
    /// Check what works on this machine, and how to fix what does not
    Doctor,
    /// Add this workspace, with these flags, to an MCP client, or print what to add
    #[command(after_help = help::SETUP)]
    Setup(setup::Arguments),
    /// Run a coding agent, or any program, in the coding sandbox, with undo for each command that it starts
    #[command(after_help = help::WRAP)]
    Wrap(wrap::Arguments),
    /// Record what a client's own tool does. The hooks that `setup` makes run this
    #[command(hide = true)]
    Hook(hook::Arguments),
    #[command(flatten)]
    History(history::Command),
    /// Give each agent the whole project to itself, and merge or drop its work
    #[command(subcommand, after_help = help::FORK)]
    Fork(fork::Command),
    /// Be the far end of a remote workspace, on stdin and stdout. `backend_command` starts this
    Backend,
    /// Serve the Python or TypeScript package, which starts this
    #[command(hide = true)]
    Connect,
    /// Run one agent loop with the configured model, showing each call
    Run(run::Arguments),
    /// Print a completion script for a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How long a command that shows the tools waits for mounted servers.
const DISCOVERY_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// The exit code for a mistake in the command line or the configuration.
const USAGE_ERROR: u8 = 2;

fn main() -> ExitCode {
    toolcrib::init();
    let cli = Cli::parse();
    log::start();
    let settings = match settings_in_place(&cli) {
        Ok(settings) => settings,
        Err(error) => {
            warn(error);
            return ExitCode::from(USAGE_ERROR);
        }
    };
    // One thread starts sooner and answers one client faster. Many clients need the other cores.
    let mut builder = match &cli.command {
        Command::Serve(arguments) if arguments.http.is_some() => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().on_thread_park(toolcrib_sys::memory::return_free_memory).build();
    let outcome =
        runtime.map_err(|error| ErrorCode::IoError.with(format!("cannot start: {error}"))).and_then(|runtime| {
            let outcome = runtime.block_on(run(cli, settings));
            // A blocked read of stdin must not keep the process alive, but a change that has begun must.
            runtime.shutdown_timeout(std::time::Duration::from_secs(2));
            toolcrib_workspace::finish_commits();
            outcome
        });
    outcome.unwrap_or_else(|error| {
        warn(error);
        ExitCode::from(USAGE_ERROR)
    })
}

/// The settings, once this process is in the fork that they name. Only a process with one thread can enter one.
fn settings_in_place(Cli { command, options }: &Cli) -> Result<Settings> {
    let settings = options.clone().settings()?;
    match command {
        Command::Fork(_) | Command::Setup(_) | Command::Connect | Command::Completions { .. } => Ok(settings),
        Command::History(_) if options.fork.is_some() => {
            toolcrib_host::forks::enter(fork::in_nearest_project(settings)?)
        }
        Command::Hook(_) if options.fork.is_none() => Ok(settings),
        _ => toolcrib_host::forks::enter(settings),
    }
}

async fn run(Cli { command, options }: Cli, mut settings: Settings) -> Result<ExitCode> {
    if let Command::Completions { shell } = command {
        print(&completions::script(Cli::command(), shell));
        return Ok(ExitCode::SUCCESS);
    }
    if matches!(command, Command::Connect) {
        return connect::run().await;
    }
    if let Command::Fork(command) = command {
        return fork::run(command, settings).await;
    }
    if matches!(&command, Command::Call(call) if call.tool == "shell") {
        // No later call could read a line that went on in the background, so one that runs out of time is an error.
        settings = settings.set("disabled_tools", ["process_output"]);
    }
    if matches!(command, Command::Backend) {
        return backend::run(settings).await;
    }
    if let Command::History(command) = command {
        return history::run(command, settings).await;
    }
    if let Command::Wrap(arguments) = command {
        return wrap::run(arguments, settings).await;
    }
    if let Command::Hook(arguments) = command {
        return hook::run(arguments, settings).await.map(|()| ExitCode::SUCCESS);
    }
    let mut builder = Toolbox::builder().settings(settings.clone());
    if matches!(command, Command::Call(_) | Command::Run(_)) && terminal::is_present() {
        builder = builder.approver(terminal::ask);
    }
    let toolbox = builder.build()?;
    if matches!(command, Command::List(_) | Command::Describe { .. } | Command::Prompt | Command::Run(_)) {
        toolbox.discover(DISCOVERY_PATIENCE).await;
    }
    report_warnings(&toolbox);
    let outcome = carry_out(command, &toolbox, settings, &options).await;
    toolbox.close().await;
    outcome
}

async fn carry_out(command: Command, toolbox: &Toolbox, settings: Settings, options: &Options) -> Result<ExitCode> {
    match command {
        Command::Backend
        | Command::Connect
        | Command::Fork(_)
        | Command::Completions { .. }
        | Command::History(_)
        | Command::Hook(_)
        | Command::Wrap(_) => {
            unreachable!("these need no toolbox")
        }
        Command::Serve(arguments) => return serve::run(toolbox.clone(), settings, arguments).await,
        Command::Setup(arguments) => setup::run(toolbox, &settings, options, arguments).await?,
        Command::Call(arguments) => return call::run(toolbox, arguments).await,
        Command::Doctor => return doctor::run(toolbox, &settings).await,
        Command::Run(arguments) => return run::run(toolbox, arguments).await,
        Command::List(arguments) => print(&catalogue::list(toolbox, &arguments)),
        Command::Describe { tool } => print(&catalogue::describe(&toolbox.describe(&tool)?)),
        Command::Prompt => print(&toolbox.prompt()),
        Command::Config => print(&toolbox.config().to_toml()),
    }
    Ok(ExitCode::SUCCESS)
}

fn report_warnings(toolbox: &Toolbox) {
    toolbox.warnings().iter().for_each(|warning| warn(format_args!("warning: {warning}")));
}

/// Prints to stdout with one final newline. Unlike `println!` it does not panic when the reader has gone.
fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(text));
}

fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// A call for a person's own command, which shows on stderr how a fork's pod is doing.
fn reporting_call() -> Call {
    let show = |event: &Event| match event {
        Event::Progress(text) => warn(visible(text)),
        Event::Note(note @ Note::Host(_)) => warn(visible(&format!("toolcrib: {note}"))),
        _ => {}
    };
    Call::new(None, std::sync::Arc::new(show))
}

/// What a suggested command needs in order to mean the same fork. It starts with a space, or is empty.
fn fork_flag(fork: Option<&str>) -> String {
    fork.map(|name| format!(" --fork {name}")).unwrap_or_default()
}

/// Whether the workspace is reached through a connection. A fork can be too.
fn is_connected(toolbox: &Toolbox) -> bool {
    toolbox.config().get("backend_command").is_some_and(|command| command.get(0).is_some())
}

/// Whether the project itself is on another machine.
fn is_remote(toolbox: &Toolbox) -> bool {
    is_connected(toolbox) && toolbox.config().get("fork").is_none()
}
