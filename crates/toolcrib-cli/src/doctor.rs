use std::process::ExitCode;

use toolcrib::{Result, Settings, Toolbox};
use toolcrib_core::report::Cause;
use toolcrib_exec::{Finding, Health, diagnose};

/// Exits 1 if something that the settings ask for cannot work.
pub async fn run(toolbox: &Toolbox, settings: &Settings) -> Result<ExitCode> {
    let remote = crate::is_remote(toolbox);
    let mut findings = if remote {
        vec![far_end(toolbox).await]
    } else {
        diagnose(toolcrib_host::load_settings(settings)?, toolcrib_host::SANDBOX_PROXY).await?
    };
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
