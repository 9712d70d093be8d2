use serde_json::json;
use toolcrib_core::process::{Commands, Input};
use toolcrib_core::text::counted;
use toolcrib_core::{Output, Result, Tool, arguments};

arguments! {
    /// Write to a background process's stdin.
    pub struct ProcessInput for "process_input" {
        required {
            id: String,
            /// Sent as it is: end a line with \n
            text: String,
        }
        optional {
            /// Then end its input
            close: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("input", "text")
        .offered_when(super::request::a_process_can_start)
        .example(json!({"id": "proc_1", "text": "1 + 1\n"}))
        .into()
}

async fn run(args: ProcessInput, commands: Commands) -> Result<Output> {
    let unfinished = !args.close && args.text.ends_with(|last: char| !last.is_control());
    let sent = format!("Wrote {} to {}", counted(args.text.len(), "byte"), args.id);
    commands.write(Input::default().id(args.id).bytes(args.text.into_bytes()).close(args.close)).await?;
    let output = Output::new(sent + if args.close { " and closed its input." } else { "." });
    Ok(output.notes(unfinished.then(|| "no line break was sent, and most programs wait for one".to_owned())))
}
