use crate::results;
use serde_json::json;
use toolcrib_core::process::{ProcessInfo, Processes};
use toolcrib_core::text::shorten;
use toolcrib_core::{Output, Result, Tool, arguments};

use super::report::status;

arguments! {
    /// List the background processes.
    pub struct ProcessList for "process_list" {}
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Processes>()
        .paths(|_| Vec::new())
        .offered_when(super::request::a_process_can_start)
        .example(json!({}))
        .into()
}

async fn run(_: ProcessList, processes: Processes) -> Result<Output> {
    let all = processes.list().await?;
    let lines: Vec<String> = all.iter().map(describe).collect();
    let text = if lines.is_empty() { "There are no background processes.".to_owned() } else { lines.join("\n") };
    Ok(Output::new(text).with_data(|| results::Processes::new(all)))
}

fn describe(process: &ProcessInfo) -> String {
    let name = process.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let age = match process.age as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{}m", seconds / 3600, seconds / 60 % 60),
    };
    let (status, command) = (status(process.exit.as_ref()), process.command.replace('\n', "\\n"));
    format!("{}{name}: {status}, pid {}, started {age} ago: {}", process.id, process.pid, shorten(&command, 200))
}
