use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use toolcrib_core::authoring::{Version, Workshop};
use toolcrib_core::process::ScratchFile;
use toolcrib_core::text::{counted, decode};
use toolcrib_core::{Config, Output, Result, Tool, arguments, blocking};

use super::report;
use toolcrib_core::text::diff::unified;

arguments! {
    /// List the published versions of the authored tools, newest first.
    pub struct ToolVersions for "tool_versions" {
        optional {
            /// Show this one's tools and its diff from the one before.
            #[schemars(range(min = 1))]
            version: Option<u64>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).available_when(super::is_switched_on).example(json!({"version": 2})).into()
}

async fn run(args: ToolVersions, (workshop, config): (Workshop, Arc<Config>)) -> Result<Output> {
    let history = workshop.history().await?;
    let offered = history.offered.filter(|_| !config.tools_live);
    if let Some(number) = args.version {
        let previous = history.numbers.iter().rfind(|other| **other < number);
        return show(&workshop, number, previous.copied(), offered).await;
    }
    let mut lines = Vec::new();
    for &number in history.numbers.iter().rev() {
        lines.push(match workshop.version(number).await {
            Ok(version) => heading(&version, offered, version.message.lines().next().unwrap_or_default()),
            Err(error) => format!("{number} cannot be read: {}", error.message()),
        });
    }
    Ok(Output::new(if lines.is_empty() { "Nothing has been published yet.".to_owned() } else { lines.join("\n") }))
}

fn heading(version: &Version, offered: Option<u64>, message: &str) -> String {
    let time = i64::try_from(version.time).ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    let in_use = if offered == Some(version.number) { ", in use" } else { "" };
    let tools = counted(version.tools.len(), "tool");
    format!("{} {} ({tools}{in_use}): {message}", version.number, time.unwrap_or_default())
}

async fn show(workshop: &Workshop, number: u64, previous: Option<u64>, offered: Option<u64>) -> Result<Output> {
    let (version, files) = (workshop.version(number).await?, workshop.files(number).await?);
    let before = match previous {
        Some(previous) => workshop.files(previous).await,
        None => Ok(Vec::new()),
    };
    let note = before.as_ref().err().map(|error| format!("every file is shown as new: {}", error.message()));
    let mut lines = vec![heading(&version, offered, &version.message)];
    lines.extend(version.tools.iter().map(report::signature));
    let diff = blocking(move || Ok(diff(&before.unwrap_or_default(), &files))).await?;
    lines.push(if diff.is_empty() {
        "No file changed.".to_owned()
    } else {
        format!("\n{}", diff.trim_end_matches('\n'))
    });
    Ok(Output::new(lines.join("\n")).notes(note))
}

fn diff(old: &[ScratchFile], new: &[ScratchFile]) -> String {
    let mut sides: BTreeMap<&str, [Option<&[u8]>; 2]> = BTreeMap::new();
    for (side, files) in [old, new].into_iter().enumerate() {
        files.iter().for_each(|file| sides.entry(&file.path).or_default()[side] = Some(&file.content));
    }
    let changed = sides.into_iter().filter(|(_, [old, new])| old != new);
    changed.map(|(path, [old, new])| file_diff(path, old, new)).collect()
}

fn file_diff(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let label =
        |side: &str, content: Option<&[u8]>| content.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"));
    let hunks = match [old, new].map(|content| decode(path, content.unwrap_or_default(), None)) {
        [Ok(old), Ok(new)] => unified(&old.text, &new.text, 3),
        _ => "Binary content differs\n".to_owned(),
    };
    format!("--- {}\n+++ {}\n{hunks}", label("a", old), label("b", new))
}
