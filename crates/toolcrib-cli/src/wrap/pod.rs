//! `toolcrib wrap --fork` for a fork in a pod, which hands the whole command to the toolcrib there.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use toolcrib::{ErrorCode, Result};
use toolcrib_core::{Config, Session};
use toolcrib_host::forks::WrappedInPod;

use crate::client::Client;
use crate::signals::Signals;
use crate::warn;

pub async fn run(
    config: &Config,
    session: &Session,
    cwd: &Path,
    client: Option<Client>,
    words: &[OsString],
) -> Result<ExitCode> {
    let mut arguments = vec![format!("--in-fork={}", config.fork.as_deref().unwrap_or_default())];
    arguments.extend(client.map(|client| format!("--client={}", client.name())));
    arguments.push("--".to_owned());
    for word in words {
        let word = word.to_str().ok_or_else(|| ErrorCode::BadArguments.with("arguments for a pod must be UTF-8"))?;
        arguments.push(word.to_owned());
    }

    let wrapped = WrappedInPod::start(config, session, cwd, &arguments, &crate::reporting_call()).await?;
    let mut signals = Signals::ending()?;
    let code = wrapped.wait(async || signals.next_kind().await.as_raw_value()).await;
    let code = code.inspect_err(|error| warn(error)).ok().flatten().and_then(|code| u8::try_from(code).ok());
    if code == Some(super::NOT_FOUND) {
        warn("toolcrib: this fork runs in a pod, so its image must have the programs that you run");
    }
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
