//! Builds a child's variables. A child inherits nothing but what is named here or in `env_passthrough`.

use std::ffi::OsString;

use toolcrib_core::Config;
use toolcrib_core::config::{Secret, key_schema};
use toolcrib_sys::platform::IS_MACOS;

use super::Environment;
use crate::command::{Command, Variables};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

const NO_PROXY: &str = "localhost,127.0.0.1,::1,0.0.0.0";

/// Keys that are not settings.
const OTHER_KEYS: [&str; 4] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "TOOLCRIB_TOKEN"];

const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    // Git then goes on with the message that it has, and stops if it has none.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Git's housekeeping would detach itself, and be ended halfway when the command exits.
    ("GIT_CONFIG_PARAMETERS", "'gc.autoDetach=false'"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("LANG", if IS_MACOS { "en_US.UTF-8" } else { "C.UTF-8" }),
];

/// Tells programs that nobody is there to page, edit or type a password, and that output should come as it is printed.
pub fn unattended() -> Variables {
    UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// For a program that carries a connection, such as `ssh` or `kubectl`. It gets all of toolcrib's own variables but the
/// keys, since any of them may be how it finds its way.
pub fn transport_variables(config: &Config) -> impl Iterator<Item = (String, Secret)> {
    let keys = config.keys();
    let model_key = config.model.as_ref().map(|model| model.key_variable());
    let names_a_key = move |name: &String| {
        let is_setting = name.ends_with("_API_KEY") && key_schema()["properties"].get(name.to_lowercase()).is_some();
        is_setting || OTHER_KEYS.contains(&name.as_str()) || model_key.as_ref() == Some(name)
    };
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(move |(name, value)| !names_a_key(name) && !keys.are_in(value))
        .map(|(name, value)| (name, Secret::new(value)))
}

/// Sends a command's HTTP and HTTPS to the proxy on `port` of its loopback.
pub fn use_proxy(command: &mut Command, port: u16) {
    let address = format!("http://127.0.0.1:{port}");
    for (name, value) in [("http_proxy", &*address), ("https_proxy", &address), ("no_proxy", NO_PROXY)] {
        command.set_variable(name, value);
        command.set_variable(name.to_uppercase(), value);
    }

    // Node, Yarn since version 2, Java, and Maven since 3.9 each pass over those unless they are told.
    command.set_variable("NODE_USE_ENV_PROXY", "1");
    command.set_variable("YARN_HTTP_PROXY", &address);
    command.set_variable("YARN_HTTPS_PROXY", &address);
    for scheme in ["http", "https"] {
        add_java_options(command, &format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"));
    }
    append(command, "MAVEN_OPTS", "-Daether.connector.http.useSystemProperties=true");
}

/// Adds options for every Java virtual machine that the command starts.
pub fn add_java_options(command: &mut Command, options: &str) {
    append(command, "JAVA_TOOL_OPTIONS", options);
}

fn append(command: &mut Command, variable: &str, words: &str) {
    let value = command.env.entry(variable.into()).or_default();
    if !value.is_empty() {
        value.push(" ");
    }
    value.push(words);
}

impl Environment {
    /// What every command gets.
    pub(crate) fn variables(&self) -> &Variables {
        self.variables.get_or_init(|| {
            let mut variables = unattended();
            variables.insert("PATH".into(), DEFAULT_PATH.into());
            variables.extend(self.passed_through());
            variables.extend(self.given(&self.config.env));
            variables
        })
    }

    /// Those of toolcrib's own variables that `env_passthrough` names.
    pub(crate) fn passed_through(&self) -> Variables {
        self.inherited(self.config.env_passthrough.iter().map(String::as_str))
    }

    /// Those of toolcrib's own variables that have these names and hold no key.
    pub(crate) fn inherited<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Variables {
        self.without_keys(names.into_iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))))
    }

    /// Those variables of a table in the settings that hold no key.
    pub(crate) fn given<'a>(&self, table: impl IntoIterator<Item = (&'a String, &'a Secret)>) -> Variables {
        self.without_keys(table.into_iter().map(|(name, value)| (name.into(), value.expose().into())))
    }

    fn without_keys(&self, variables: impl Iterator<Item = (OsString, OsString)>) -> Variables {
        let keys = self.config.own_keys();
        variables.filter(|(_, value)| !keys.are_in(&value.to_string_lossy())).collect()
    }
}
