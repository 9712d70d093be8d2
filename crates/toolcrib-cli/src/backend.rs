use std::collections::HashMap;
use std::io::IsTerminal;
use std::process::ExitCode;

use toolcrib::{ErrorCode, Result, Settings, Toolbox};

pub async fn run(settings: Settings) -> Result<ExitCode> {
    if std::io::stdin().is_terminal() {
        return Err(ErrorCode::BadArguments.with(
            "`toolcrib backend` is for another toolcrib's `backend_command`, and cannot work on a terminal. If that \
             command has a -t, drop it",
        ));
    }
    let mut signals = crate::signals::Signals::ending()?;
    let stop = async move { _ = signals.next().await };
    toolcrib_host::serve_backend(settings, builtins, stop).await.map(|()| ExitCode::SUCCESS)
}

/// Building a toolbox also checks the settings. With its gate closed it touches nothing.
fn builtins(settings: &Settings) -> Result<HashMap<String, bool>> {
    // `authored_tools` is checked by itself, so that its refusal names it.
    let settings = settings.clone().exec(false).set("authored_tools", true);
    let catalogue = Toolbox::builder().settings(settings).build()?.catalogue();
    let is_on = |hidden: Option<toolcrib::Error>| hidden.is_none_or(|reason| reason.code() != ErrorCode::ToolDisabled);
    Ok(catalogue.into_iter().map(|tool| (tool.name, is_on(tool.hidden))).collect())
}
