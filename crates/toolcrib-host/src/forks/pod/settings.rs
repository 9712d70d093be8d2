//! The settings of the toolcrib in a pod. It has no operator of its own, so it takes those of the one that connects.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};
use toolcrib_core::Config;
use toolcrib_core::config::{Fact, Grants, Secret};
use toolcrib_pod::layout::{LAUNCHER, TOP};

/// The settings that are about this machine, or about work that stays on it. Providers' keys and URLs are not sent either.
const FOR_THIS_SIDE: &str = "fork pod ask audit_log backend_command disabled_tools mcp_servers model subagents \
                             docker_program docker_args sandbox_bwrap_extra sandbox_seatbelt_profile";

/// What is sent, as a configuration file in JSON.
pub fn for_pod(config: &Config, root: &Path) -> Value {
    let Value::Object(mut keys) = json!(config) else { return Value::Null };
    for key in Fact::Key.settings().chain(Fact::Url.settings()).chain(FOR_THIS_SIDE.split_whitespace()) {
        keys.remove(key);
    }
    if keys["sandbox_runtime"] != "disabled" {
        keys.remove("sandbox_runtime");
    }

    let mut keys = Value::Object(keys);
    keys["fs_root"] = json!(root);
    keys["tools"] = json!(["all"]);
    keys["state_dir"] = state_directory().into();
    keys["worker_program"] = LAUNCHER.into();

    // The operator has set these variables for commands, and the commands run there.
    let exposed = |variables: &BTreeMap<String, Secret>| -> Map<String, Value> {
        variables.iter().map(|(name, value)| (name.clone(), value.expose().into())).collect()
    };
    keys["env"] = exposed(&config.env).into();
    let Grants { snippets, authored, commands, .. } = &config.grants;
    for (kind, grant) in [("snippets", snippets), ("authored", authored), ("commands", commands)] {
        keys["grants"][kind]["env"] = exposed(&grant.env).into();
    }
    keys
}

/// In the pod, takes out the directories that only the other machine has. A template may have mounted some.
pub fn drop_missing_paths(keys: &mut Value) {
    let lists = ["/extra_read_roots", "/extra_write_roots", "/allow_secrets"].map(str::to_owned);
    for pointer in lists.into_iter().chain(Grants::path_pointers()) {
        if let Some(Value::Array(paths)) = keys.pointer_mut(&pointer) {
            paths.retain(|path| path.as_str().is_some_and(|path| Path::new(path).exists()));
        }
    }
}

pub fn state_directory() -> String {
    format!("{TOP}/state")
}

/// Where the server of one connection keeps them.
pub fn file_of(connection: &str) -> String {
    format!("{TOP}/home/settings-{connection}.json")
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use toolcrib_core::config::Layer;

    use super::*;

    #[test]
    fn the_pod_gets_the_guards_and_the_variables_but_no_key() {
        let given = json!({
            "shell": "confined", "blocked_commands": ["rm"], "env": {"MODE": "test"}, "brave_api_key": "MARKER",
            "http_proxy": "http://me:MARKER@proxy", "mcp_servers": {"a": {"url": "http://MARKER"}},
            "sandbox_runtime": "bubblewrap", "extra_read_roots": ["/", "/no/such/directory"],
        });
        let mut keys = for_pod(&Config::deserialize(given).unwrap(), "/project".as_ref());
        assert!(!keys.to_string().contains("MARKER") && !keys.to_string().contains(Secret::HIDDEN), "{keys}");

        drop_missing_paths(&mut keys);
        let config = Layer::parse("a.json", keys.to_string().as_bytes()).unwrap().into_config().unwrap();
        assert_eq!(config.env["MODE"].expose(), "test");
        assert_eq!(config.extra_read_roots, [Path::new("/")]);
        assert_eq!(
            json!([config.shell, config.blocked_commands, config.sandbox_runtime]),
            json!(["confined", ["rm"], "auto"])
        );
    }
}
