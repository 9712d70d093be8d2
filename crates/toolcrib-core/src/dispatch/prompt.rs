use super::registry::Registry;
use crate::Tool;
use crate::config::{SandboxNetwork, ShellMode};

pub(super) fn render(registry: &Registry) -> String {
    let mut prompt = String::from(
        "Paths are relative to the workspace root. A cut result says `truncated` and how to get the rest. \
         An error names the next step. Make independent calls in one turn.\n",
    );
    // Whether a tool is offered can take a look at the disk, so it is asked once.
    let offered: Vec<&Tool> = registry.offered().collect();
    let offers = |name: &str| offered.iter().any(|tool| tool.name() == name);
    prompt.extend(bounds(registry, offers).into_iter().map(|sentence| sentence + "\n"));
    // Some names, such as `shell` and `tree`, are ordinary words too.
    let names_a_hidden_tool = |text: &str| {
        let mut words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
        words.any(|word| word.contains('_') && registry.has(word) && !offers(word))
    };
    for tool in &offered {
        if let Some(guidance) = tool.0.about.guidance.as_ref().filter(|guidance| !names_a_hidden_tool(guidance)) {
            prompt.push_str(&format!("- {}: {guidance}\n", tool.name()));
        }
    }
    prompt
}

/// What is off, so that the model does not spend turns on finding out.
fn bounds(registry: &Registry, offers: impl Fn(&str) -> bool) -> Vec<String> {
    let config = &registry.runtime.config;
    let offers_any = |tools: &[&str]| tools.iter().any(|tool| offers(tool));
    let mut sentences = Vec::new();
    if !config.enable_exec_tools {
        sentences.push("The workspace is read-only.".to_owned());
    }
    let is_confined = match offers("shell") {
        true => config.shell == ShellMode::Confined,
        false => config.confine_commands == Some(true) && offers_any(&["bash", "process_start", "run_tests"]),
    };
    if is_confined {
        let grant = &config.grants.commands;
        let network = match &grant.hosts[..] {
            _ if grant.network || config.sandbox_network != SandboxNetwork::None => String::new(),
            _ if config.ask.iter().any(|name| name == "hosts") => ", and reach only hosts that the user allows".into(),
            [] => ", and reach no other machine".to_owned(),
            hosts => format!(", and reach only {}", hosts.join(", ")),
        };
        sentences.push(format!("Commands run in a sandbox: they change nothing outside the workspace{network}."));
    }
    let abilities: [(&str, &[&str]); 2] = [
        ("running commands", &["shell", "bash", "process_start"]),
        ("the web", &["web_fetch", "http_request", "web_search"]),
    ];
    // A toolbox that was built without these tools has no setting that would bring them.
    let is_off = |tools: &[&str]| tools.iter().any(|tool| registry.has(tool)) && !offers_any(tools);
    let off: Vec<&str> = abilities.iter().filter(|(_, tools)| is_off(tools)).map(|(ability, _)| *ability).collect();
    if !off.is_empty() {
        sentences.push(format!("Off unless the user turns it on: {}.", off.join(", ")));
    }
    sentences
}
