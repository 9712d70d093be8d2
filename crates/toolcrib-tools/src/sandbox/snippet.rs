//! What the three snippet tools share.

use std::sync::Arc;

use toolcrib_core::config::SandboxRuntime;
use toolcrib_core::files::Changes;
use toolcrib_core::process::{Commands, ScratchFile, Snippet};
use toolcrib_core::{Config, ErrorCode, Output, Result};

use crate::commands::report::{Timeout, render};

pub(super) type Handles = (Commands, Changes, Arc<Config>);

/// Defines a snippet tool's arguments, which are the same for every language.
macro_rules! snippet_arguments {
    ($(#[$meta:meta])* $name:ident for $tool:literal) => {
        toolcrib_core::arguments! {
            $(#[$meta])*
            pub struct $name for $tool {
                required {
                    code: String,
                }
                optional {
                    stdin: String,
                    /// Workspace files to copy in, at the same relative paths
                    files: Vec<String>,
                    /// Globs of files that it writes, to copy into the workspace
                    save: Vec<String>,
                    /// Seconds
                    timeout: Option<f64>,
                }
            }
        }

        impl $name {
            async fn run_as(
                self,
                language: toolcrib_core::process::Language,
                handles: super::snippet::Handles,
            ) -> toolcrib_core::Result<toolcrib_core::Output> {
                let snippet = toolcrib_core::process::Snippet::default().language(language).code(self.code);
                let snippet = snippet.save(self.save);
                super::snippet::run(snippet.stdin(self.stdin.into_bytes()), self.files, self.timeout, handles).await
            }
        }
    };
}

pub(super) use snippet_arguments;

pub(super) fn sandbox_is_on(config: &Config) -> Result<()> {
    match config.sandbox_runtime {
        SandboxRuntime::Disabled => {
            Err(ErrorCode::SandboxUnavailable.with("the operator has switched the sandbox off (`sandbox_runtime`)"))
        }
        _ => Ok(()),
    }
}

pub(super) async fn run(
    mut snippet: Snippet,
    paths: Vec<String>,
    timeout: Option<f64>,
    (commands, changes, config): Handles,
) -> Result<Output> {
    let timeout = Timeout::new(timeout, config.command_timeout, &config)?;
    let (mut copied, mut total, mut notes) = (Vec::new(), 0, Vec::new());
    for given in paths {
        let file = changes.files().read(&given).await?;
        // A link keeps the name that the code will use for it.
        let plain = Some(given.trim_start_matches("./"))
            .filter(|path| path.split('/').all(|part| !matches!(part, "" | "." | ".." | "~")));
        let path = match plain {
            Some(path) => path,
            None if file.path.starts_with('/') => file.path.rsplit('/').next().unwrap_or_default(),
            None => &file.path,
        };
        if plain.is_none() {
            notes.push(format!("{given} was copied in as {path}"));
        }
        let copy = (file.path.clone(), path.to_owned());
        if copied.contains(&copy) {
            continue;
        }
        total += file.bytes.len() as u64;
        if total > config.max_file_bytes.bytes() {
            let limit = config.max_file_bytes;
            return Err(
                ErrorCode::TooLarge.with(format!("`files` come to more than {limit} (`max_file_bytes`); pass fewer"))
            );
        }
        snippet.files.push(ScratchFile::default().path(&copy.1).content(file.bytes));
        copied.push(copy);
    }
    let wanted = !snippet.save.is_empty();
    let mut finished = commands.run_snippet(snippet.timeout(timeout.seconds)).await?;
    let (left, succeeded) = (std::mem::take(&mut finished.left), finished.exit.code == 0);
    let output = render(finished, &timeout).await?.notes(notes);
    super::left_files::bring_back(output, left, (wanted, succeeded), &changes, &config).await
}
