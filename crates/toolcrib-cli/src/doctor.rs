use std::path::Path;
use std::process::ExitCode;

use toolcrib::{Result, Settings, Toolbox};
use toolcrib_core::report::Cause;
use toolcrib_exec::{Finding, Health, diagnose};

use crate::client::{Client, Home};
use crate::setup::status::{HookStatus, Status, other_root};

/// Exits 1 if something that the settings ask for cannot work.
pub async fn run(toolbox: &Toolbox, settings: &Settings) -> Result<ExitCode> {
    let remote = crate::is_connected(toolbox);
    let mut findings = if remote {
        vec![far_end(toolbox).await]
    } else {
        diagnose(toolcrib_host::load_settings(settings)?, toolcrib_host::SANDBOX_PROXY).await?
    };
    findings.extend(clients(toolbox));
    findings.extend(tools(toolbox));
    for Finding { health, subject, summary, details } in &findings {
        let mark = match health {
            Health::Works => "ok",
            Health::Lacking => "--",
            Health::Broken => "FAIL",
        };
        crate::print(&format!("{mark:<5}{subject:<13}{summary}"));
        details.iter().for_each(|detail| crate::print(&format!("{:18}{detail}", "")));
    }
    let broken = findings.iter().any(|finding| finding.health == Health::Broken);
    Ok(if broken { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// This machine's workspace and sandboxes say nothing about a remote backend's.
async fn far_end(toolbox: &Toolbox) -> Finding {
    match toolbox.call("list_directory", serde_json::json!({})).await {
        Ok(_) => Finding::new(Health::Works, "backend", "the far end answers")
            .detail("next", "run `toolcrib doctor` there for its workspace and sandboxes"),
        Err(error) if error.code() == toolcrib::ErrorCode::ToolDisabled => {
            Finding::new(Health::Lacking, "backend", "not tried, since list_directory is switched off")
        }
        Err(error) => Finding::new(Health::Broken, "backend", error.message()),
    }
}

/// One finding for each client that is installed.
fn clients(toolbox: &Toolbox) -> Vec<Finding> {
    let root = toolbox.config().root().and_then(|root| root.canonicalize().ok());
    let (Some(root), Ok(home)) = (root, Home::find()) else { return Vec::new() };

    let installed = Client::AGENTS.into_iter().filter(|client| is_installed(client.program()));
    let finding = |client: Client| match Status::of(client, &root, &home) {
        Ok(status) => describe_client(client, status, &root),
        Err(error) => Finding::new(Health::Lacking, client.name(), error.message()),
    };
    installed.map(finding).collect()
}

fn describe_client(client: Client, status: Status, root: &Path) -> Finding {
    let found = |health, summary: &str| Finding::new(health, client.name(), summary);
    let setup = format!("toolcrib setup {} --profile coding --write", client.name());
    if let Some(reason) = &status.ignores_project {
        return found(Health::Broken, reason).detail("fix", setup);
    }

    let own_tools = format!("its own tools go round toolcrib: {}", status.own_tools.join(", "));
    let mut finding = match status.server.as_deref() {
        Some([program, ..]) if !is_installed(program) => {
            found(Health::Broken, &format!("it is set up to start {program}, which is gone"))
        }
        Some(words) if let Some(other) = other_root(words, root) => {
            found(Health::Lacking, &format!("toolcrib is not set up in this project: its server works on {other}"))
        }
        Some(_) if status.own_tools.is_empty() => {
            found(Health::Works, "toolcrib is set up in this project, and the client's own tools are off")
        }
        Some(_) => found(Health::Lacking, &format!("toolcrib is set up in this project, but {own_tools}")),
        None if status.own_tools.is_empty() => found(Health::Lacking, "toolcrib is not set up in this project"),
        None => found(Health::Lacking, &format!("toolcrib is not set up in this project, and {own_tools}")),
    };

    finding = match status.hooks {
        HookStatus::Skipped(why) => finding.detail("hooks", format_args!("not run. {why}")),
        HookStatus::Elsewhere(other) => {
            finding.detail("hooks", format_args!("they work on {other}, and not on this project. Run setup again"))
        }
        HookStatus::Running if !status.own_tools.is_empty() => finding.detail("hooks", "undo covers its own tools"),
        HookStatus::Running | HookStatus::Missing => finding,
    };
    if finding.health == Health::Works { finding } else { finding.detail("fix", setup) }
}

/// `program` is a name on the PATH, or an absolute path.
fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|place| place.join(program).is_file())
}

/// How many tools are offered, and what hides the others.
fn tools(toolbox: &Toolbox) -> Vec<Finding> {
    let catalogue = toolbox.catalogue();
    let offered = catalogue.iter().filter(|tool| tool.hidden.is_none()).count();
    let mut hidden: Vec<(String, Vec<&str>)> = Vec::new();
    for tool in &catalogue {
        let Some(reason) = &tool.hidden else { continue };
        // Without the tool's name, the same reason serves for several.
        let reason = match reason.cause() {
            Some(Cause::Host(cause)) => cause.without_tool_name(),
            _ => reason.message().to_owned(),
        };
        match hidden.iter_mut().find(|(same, _)| *same == reason) {
            Some((_, names)) => names.push(&tool.name),
            None => hidden.push((reason, vec![&tool.name])),
        }
    }
    let summary = Finding::new(Health::Works, "tools", format!("{offered} of {} are offered", catalogue.len()));
    let explain = |(reason, names): (String, Vec<&str>)| {
        Finding::new(Health::Lacking, "not offered", names.join(", ")).detail("why", reason)
    };
    std::iter::once(summary).chain(hidden.into_iter().map(explain)).collect()
}
