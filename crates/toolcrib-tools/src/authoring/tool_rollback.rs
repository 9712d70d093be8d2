use std::sync::Arc;

use serde_json::json;
use toolcrib_core::authoring::{Publish, Publisher, Workshop};
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use super::{layout, report};

arguments! {
    /// Publish an earlier version of the authored tools again. Their data and the working copy stay as they are.
    pub struct ToolRollback for "tool_rollback" {
        required {
            #[schemars(range(min = 1))]
            version: u64,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).available_when(super::is_switched_on).additive().example(json!({"version": 1})).into()
}

async fn run(args: ToolRollback, (workshop, publisher, config): (Workshop, Publisher, Arc<Config>)) -> Result<Output> {
    let (target, files) = (workshop.version(args.version).await?, workshop.files(args.version).await?);
    let (wanted, newest) = (target.number, workshop.history().await?.numbers.last().copied().unwrap_or_default());
    if newest <= wanted {
        return Err(ErrorCode::NoChange.with(format!("version {wanted} is the newest; name the one to go back to")));
    }
    // A damaged version is a good reason to roll back, so it need not be readable.
    let undone = workshop.version(newest).await.unwrap_or_default();
    let which =
        if newest == wanted + 1 { format!("version {newest}") } else { format!("versions {} to {newest}", wanted + 1) };
    let why = undone.message.lines().next().map(|subject| format!(" ({})", shorten(subject, 80))).unwrap_or_default();
    let message = format!("Roll back to version {wanted}, undoing {which}{why}");

    let differs = workshop.working_copy().await.is_ok_and(|copy| !layout::same_files(&copy.files, &files));
    let number =
        publisher.publish(Publish::default().message(&message).tools(target.tools.clone()).files(files)).await?;
    let heading = format!("Published version {number}: {message}.");
    let output = report::published(&heading, &target.tools, &undone.tools, &config, &publisher);
    let caution = "the working copy differs from this version, and the next tool_publish publishes it as it is";
    Ok(output.notes(differs.then(|| caution.to_owned())))
}
