//! `toolcrib setup`: gives a client toolcrib's server and hooks, by printing them or by writing the client's files.
//!
//! | Module | Job |
//! | --- | --- |
//! | `portable`, `server`, `hooks` | The commands that the client is to run, in the form that it takes them |
//! | `plan` | The edits that each client's files need |
//! | `document`, `edit` | One file, and one edit to it that can be taken back |
//! | `install`, `files` | All the files together, and the receipt for `--remove` |
//! | `write` | Leads `--write` and `--remove` through those steps |
//! | `status` | What a client will do with its files as they are. `doctor` asks this too |

pub mod document;
mod edit;
pub mod files;
mod hooks;
mod install;
mod plan;
mod portable;
mod server;
pub mod status;
mod write;

use serde_json::json;
use toolcrib::{Result, Settings, Toolbox};

use crate::client::Client;
use crate::options::Options;
use hooks::Hooks;
use plan::OwnTools;
use server::{Server, command};
use write::{Installation, Offer};

/// The directory in a root's state for what `setup` and the hooks keep.
pub const STATE_PART: &str = "clients";

/// Lets toolcrib's own timeout, whose result has the output so far, come before the client's.
const TIMEOUT_MARGIN_SECONDS: f64 = 10.0;

/// Claude Desktop gives up on a call after a time that cannot be set: a minute in some versions, four in others.
const DESKTOP_CALL_SECONDS: f64 = 60.0;
/// It also refuses a result of over 1 MB. This much media is less, even as base64.
const DESKTOP_MEDIA_BYTES: u64 = 700_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The client
    client: Client,
    /// Change this project's settings for the client: add the server and the hooks, approve its tools, and switch off
    /// the client's own
    #[arg(long)]
    write: bool,
    /// With --write, leave the client's own tools on
    #[arg(long, requires = "write")]
    keep_tools: bool,
    /// Take back what --write did
    #[arg(long, conflicts_with = "keep_tools")]
    remove: bool,
    /// Print, write or remove only the hooks, which make the client's own edits and commands undoable
    #[arg(long)]
    hooks: bool,
}

pub async fn run(toolbox: &Toolbox, settings: &Settings, options: &Options, arguments: Arguments) -> Result<()> {
    let client = arguments.client;
    let mut options = options.clone();
    let mut advice = portable::make_portable(&mut options, toolbox);
    let hooks = || Hooks::new(client, command("hook", toolbox, &options)?);
    let server = if arguments.hooks {
        None
    } else {
        Some(fit_server(client, toolbox, settings, options.clone(), &mut advice).await?)
    };

    if arguments.write || arguments.remove {
        let installation = Installation::new(client, &toolcrib_host::load_settings(settings)?)?;
        let offer = Offer { server: server.as_ref(), hooks: &hooks()? };
        if arguments.remove {
            return installation.remove(&offer);
        }
        let own_tools = if arguments.keep_tools { OwnTools::Keep } else { OwnTools::SwitchOff };
        advice.extend(installation.write(&offer, own_tools)?);
    } else if let Some(server) = server {
        crate::print(&server.snippet(client)?);
        advice.insert(0, where_the_server_goes(client).to_owned());
    } else {
        let hooks = hooks()?;
        crate::print(&hooks.snippet()?);
        let next = "Then `toolcrib changes` lists what the agent did, and `toolcrib undo` takes it back.";
        advice.insert(0, format!("Put that in {} in the project, or add --write. {next}", hooks.file()));
        advice.extend((client == Client::Codex).then(|| format!("{}.", status::HOW_TO_TRUST_CODEX_HOOKS)));
    }

    for line in advice {
        crate::warn(line);
    }
    Ok(())
}

/// The server with the flags that this client and this project need, and `advice` on what the user might change.
async fn fit_server(
    client: Client,
    toolbox: &Toolbox,
    settings: &Settings,
    mut options: Options,
    advice: &mut Vec<String>,
) -> Result<Server> {
    let config = toolbox.config();
    if config.get("profile").is_none() {
        let limit = match config.get("enable_exec_tools") == Some(true.into()) {
            true => "",
            false => "The tools are read-only. ",
        };
        advice.push(format!(
            "{limit}With --profile coding the model can edit, test, commit and run any command in a sandbox. With \
             --profile review it only reads code and history."
        ));
    }
    if config.get("tools").is_none() {
        advice.push(
            "Every definition costs tokens on every turn: a profile offers only those that its job needs.".into(),
        );
    }
    if config.get("shell") == Some("confined".into()) && !crate::is_remote(toolbox) {
        advice.extend(
            toolcrib_exec::sandbox_advice(toolcrib_host::load_settings(settings)?, toolcrib_host::SANDBOX_PROXY)
                .await?,
        );
        // Hosts that the user has chosen are not added to.
        if config.get("profile").is_some() && config.get("grants.commands.hosts") == Some(json!([])) {
            options.allow_host = toolcrib_exec::registry_hosts(toolcrib_host::load_settings(settings)?).await?;
            advice.extend((!options.allow_host.is_empty()).then(|| {
                let hosts = options.allow_host.join(", ");
                format!("Commands may reach {hosts}, which your package managers use here. Take out any that you do not want.")
            }));
        }
    }

    let longest_call = config.get("max_command_timeout").and_then(|seconds| seconds.as_f64()).unwrap_or_default();
    if client == Client::ClaudeDesktop {
        let seconds = DESKTOP_CALL_SECONDS - TIMEOUT_MARGIN_SECONDS;
        if longest_call > seconds {
            options.set.push(format!("max_command_timeout={seconds}"));
            advice.push(format!(
                "Claude Desktop may give up on a call after a minute, so commands get {seconds} s. Longer ones can run in the background."
            ));
        }
        if config.get("max_sent_media_bytes").is_none() {
            options.set.push(format!("max_sent_media_bytes={DESKTOP_MEDIA_BYTES}"));
        }
    }

    Ok(Server {
        words: command("serve", toolbox, &options)?,
        call_seconds: (longest_call + TIMEOUT_MARGIN_SECONDS).ceil() as u64,
        has_chosen_tools: config.get("tools").is_some(),
    })
}

fn where_the_server_goes(client: Client) -> &'static str {
    match client {
        Client::ClaudeCode => "Run that command in the project's directory.",
        Client::ClaudeDesktop => {
            "Merge that into claude_desktop_config.json (Settings, Developer, Edit Config), and restart the app."
        }
        Client::Cursor => "Merge that into .cursor/mcp.json in the project, or ~/.cursor/mcp.json.",
        Client::Vscode => "Merge that into .vscode/mcp.json in the project.",
        Client::Opencode => "Merge that into opencode.json in the project.",
        Client::Codex => "Add that to ~/.codex/config.toml.",
        Client::Gemini => {
            "Merge that into .gemini/settings.json in the project, or ~/.gemini/settings.json. Gemini CLI starts \
                 no server in a folder that it does not trust: trust this one with its /permissions command."
        }
    }
}
