//! Profiles: the settings for one kind of job, which lie beneath the file and the flags.

use serde_json::{Value, json};

use super::{Config, Profile};

impl Profile {
    /// What the profile sets.
    pub(super) fn settings(self) -> Value {
        match self {
            Self::Coding => {
                json!({
                    "enable_exec_tools": true,
                    "tools": ["coding"],
                    "shell": "confined",
                    "confine_commands": true,
                    "command_timeout": 300,
                    "max_command_timeout": 1800,
                    "line_numbers": "sparse",
                    "edit_diffs": false,
                })
            }
            Self::Review => json!({"tools": ["review"]}),
        }
    }

    /// Under the coding profile, the `coding` preset brings the tools that the operator has added, which no preset can
    /// name.
    pub(super) fn add_operators_tools(self, config: &mut Config) {
        let has_preset = |tools: &&mut Vec<String>| self == Self::Coding && tools.iter().any(|name| name == "coding");
        let Some(tools) = config.tools.as_mut().filter(has_preset) else { return };

        let authored = ["authoring", "authored"].into_iter().filter(|_| config.authored_tools);
        for name in ["custom"].into_iter().chain(config.mcp_servers.keys().map(String::as_str)).chain(authored) {
            if !tools.iter().any(|listed| listed == name) {
                tools.push(name.to_owned());
            }
        }
    }
}
