use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolcrib_core::process::Programs;
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use super::project::command;
use crate::commands::report::{Timeout, render};

/// What `bundle` may be asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BundleSubcommand {
    /// Installs what the Gemfile names.
    Install,
    /// Moves gems to their newest allowed versions.
    Update,
    /// Adds gems to the Gemfile.
    Add,
    /// Removes gems from the Gemfile.
    Remove,
    /// Lists gems that have newer versions.
    Outdated,
    /// Lists the gems.
    List,
    /// Says whether all are installed.
    Check,
    /// Describes one gem.
    Info,
    /// Writes the lock file without installing.
    Lock,
}

arguments! {
    /// Manage a Ruby project's gems with Bundler.
    pub struct Bundle for "bundle" {
        required {
            /// What to do.
            subcommand: BundleSubcommand,
        }
        optional {
            args: Vec<String>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).returns::<crate::results::Run>().example(json!({"subcommand": "add", "args": ["rake"]})).into()
}

async fn run(args: Bundle, (programs, config): (Programs, Arc<Config>)) -> Result<Output> {
    let timeout = Timeout::new(None, config.max_command_timeout, &config)?;
    let subcommand = format!("{:?}", args.subcommand).to_lowercase();
    let request = command(["bundle".to_owned(), subcommand].into_iter().chain(args.args));
    render(programs.run(request.timeout(timeout.seconds)).await?, &timeout).await
}
