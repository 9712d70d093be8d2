use serde_json::json;
use toolcrib_core::skills::{LoadedSkill, Skills};
use toolcrib_core::{Output, Result, Tool, arguments};

arguments! {
    /// Load a skill's instructions and the names of its files.
    pub struct LoadSkill for "load_skill" {
        required {
            name: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).alias("skill", "name").available_given(super::has_skills).example(json!({"name": "review"})).into()
}

async fn run(args: LoadSkill, skills: Skills) -> Result<Output> {
    let LoadedSkill { skill, body, files, unlisted_files, .. } = skills.load(args.name).await?;
    let mut text = if body.is_empty() { skill.description } else { body };
    if !files.is_empty() {
        text += &format!("\n\nFiles in {}, for read_skill_resource:\n{}", skill.directory, files.join("\n"));
    }
    if unlisted_files > 0 {
        text += &format!("\nand {unlisted_files} more");
    }
    let needs = skill.compatibility.map(|needs| format!("compatibility: {needs}"));
    Ok(Output::new(text).notes(needs).notes(skill.warnings.iter().map(|warning| format!("warning: {warning}"))))
}
