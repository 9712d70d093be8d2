use serde_json::json;
use toolcrib_core::authoring::{Publish, Publisher};
use toolcrib_core::text::counted;
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use super::survey::{Depth, Survey};
use super::worker::Means;
use super::{layout, report};

const MAX_MESSAGE_BYTES: usize = 4000;

arguments! {
    /// Check the tools that you wrote, run their test_* functions, and publish them as a new version. The files that
    /// tools.toml lists (offer = ["notes.py"]) are offered from then on.
    pub struct ToolPublish for "tool_publish" {
        required {
            /// What changed and why.
            message: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).available_when(super::is_switched_on).additive().example(json!({"message": "Add notes"})).into()
}

async fn run(args: ToolPublish, (means, publisher): (Means, Publisher)) -> Result<Output> {
    let (_, workshop, config) = &means;
    let message = args.message.trim();
    if !(1..=MAX_MESSAGE_BYTES).contains(&message.len()) {
        let rule = format!("`message` must say what changed, in 1 to {MAX_MESSAGE_BYTES} bytes");
        return Err(ErrorCode::BadArguments.with(rule));
    }
    // Read once: what is checked is what is stored, whatever happens to the files meanwhile.
    let copy = workshop.working_copy().await?;
    if copy.files.is_empty() {
        let notes: String = copy.notes.iter().map(|note| format!(" ({note})")).collect();
        let lesson = layout::lesson(&copy.directory);
        return Err(ErrorCode::PublishRefused.with(format!("there is nothing to publish{notes}. {lesson}")));
    }
    let survey = Survey::of(&copy.files, Depth::Everything, &means).await?;
    if !survey.problems.is_empty() {
        let count = counted(survey.problems.len(), "problem");
        let notes = copy.notes.iter().map(ToString::to_string);
        let details: String = survey.problems.iter().cloned().chain(notes).map(|line| format!("\n- {line}")).collect();
        let directory = &copy.directory;
        return Err(
            ErrorCode::PublishRefused.with(format!("nothing was published. Fix {count} in {directory}:{details}"))
        );
    }

    let before = match workshop.history().await?.numbers.last() {
        Some(&newest) => workshop.version(newest).await.map(|version| version.tools).unwrap_or_default(),
        None => Vec::new(),
    };
    let request = Publish::default().message(message).tools(survey.tools.clone()).files(copy.files);
    let number = publisher.publish(request).await?;
    let tests = match survey.tests_passed {
        0 => "no tests".to_owned(),
        count => format!("{} passed", counted(count, "test")),
    };
    let heading = format!("Published version {number} ({tests}).");
    let output = report::published(&heading, &survey.tools, &before, config, &publisher);
    Ok(output.notes(survey.warnings.iter().map(|warning| format!("warning: {warning}"))).notes(copy.notes))
}
