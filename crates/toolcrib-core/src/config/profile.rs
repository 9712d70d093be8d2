//! Profiles: the settings for one kind of job, which lie beneath the file and the flags.

use serde_json::{Value, json};

use super::{Config, Profile};

impl Profile {
    /// What the profile sets. `given` is what the other sources come to without it.
    pub(super) fn settings(self, given: &Config) -> Value {
        match self {
            Self::Coding => {
                // Tools that the operator has added are wanted, although no preset can name them.
                let mut tools = vec!["coding", "custom"];
                tools.extend(given.mcp_servers.keys().map(String::as_str));
                tools.extend(["authoring", "authored"].into_iter().filter(|_| given.authored_tools));
                json!({
                    "enable_exec_tools": true,
                    "tools": tools,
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
}
