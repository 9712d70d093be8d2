use serde_json::json;
use toolcrib_core::skills::Skills;
use toolcrib_core::text::decode;
use toolcrib_core::{Output, Result, Tool, arguments, blocking};

arguments! {
    /// Read one of a skill's text files.
    pub struct ReadSkillResource for "read_skill_resource" {
        required {
            /// The skill's name.
            name: String,
            /// From the skill's directory.
            path: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("skill", "name")
        .available_given(super::has_skills)
        .example(json!({"name": "review", "path": "references/checklist.md"}))
        .into()
}

async fn run(args: ReadSkillResource, skills: Skills) -> Result<Output> {
    let file = skills.read(args.name, args.path).await?;
    blocking(move || {
        let decoded = decode(&file.path, &file.bytes, None)?;
        let text = if decoded.text.is_empty() { "The file is empty." } else { &decoded.text };
        Ok(Output::new(text).notes(file.notes.clone()).notes(decoded.encoding.note()))
    })
    .await
}
