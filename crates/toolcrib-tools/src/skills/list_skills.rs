use serde_json::json;
use toolcrib_core::skills::Skills;
use toolcrib_core::{Result, Tool, arguments};

arguments! {
    /// List the skills: written instructions for particular kinds of task.
    pub struct ListSkills for "list_skills" {}
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .available_given(super::has_skills)
        .guidance("Before a task, call list_skills, and load_skill for one that fits.")
        .example(json!({}))
        .into()
}

async fn run(_: ListSkills, skills: Skills) -> Result<String> {
    let list = skills.list().await?;
    let mut lines = Vec::new();
    for skill in &list.skills {
        lines.push(format!("{}: {}", skill.name, skill.description));
        lines.extend(skill.warnings.iter().map(|warning| format!("  warning: {warning}")));
    }
    if list.skills.is_empty() {
        lines.push("No skill can be loaded.".to_owned());
    }
    lines.extend(list.skipped.iter().map(|skipped| format!("skipped {}: {}", skipped.directory, skipped.reason)));
    Ok(lines.join("\n"))
}
