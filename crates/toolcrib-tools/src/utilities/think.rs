use serde_json::json;
use toolcrib_core::{Result, Session, Tool, arguments};

arguments! {
    /// Write down your reasoning before you act. It looks nothing up and changes nothing.
    pub struct Think for "think" {
        required {
            thought: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .in_order()
        .example(json!({"thought": "The test fails only in UTC, so the date is parsed as local."}))
        .into()
}

async fn run(args: Think, session: Session) -> Result<&'static str> {
    session.add_thought(args.thought);
    Ok("Recorded.")
}
