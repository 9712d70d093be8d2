use super::registry::Registry;

pub(super) fn render(registry: &Registry) -> String {
    let mut prompt = String::from(
        "Paths are relative to the workspace root. A cut result says `truncated` and how to get the rest. \
         An error names the next step. Make independent calls in one turn.\n",
    );
    if !registry.runtime.config.enable_exec_tools {
        prompt.push_str("The workspace is read-only.\n");
    }
    // Some names, such as `shell` and `tree`, are ordinary words too.
    let names_a_hidden_tool = |text: &str| {
        let mut words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
        words.any(|word| word.contains('_') && registry.has(word) && !registry.offers(word))
    };
    for tool in registry.offered() {
        if let Some(guidance) = tool.0.about.guidance.as_ref().filter(|guidance| !names_a_hidden_tool(guidance)) {
            prompt.push_str(&format!("- {}: {guidance}\n", tool.name()));
        }
    }
    prompt
}
