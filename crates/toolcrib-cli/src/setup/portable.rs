//! Makes the `--set` flags that `setup` was given fit for a client's settings: with no key, and with no relative path.

use std::path::Path;

use serde_json::Value;
use toolcrib::Toolbox;

use crate::options::Options;

/// Returns a line of advice for each flag that it has left out.
pub fn make_portable(options: &mut Options, toolbox: &Toolbox) -> Vec<String> {
    let mut advice = Vec::new();
    // A client's configuration is often committed, and a command line is public.
    for pair in options.set.extract_if(.., |pair| may_hold_key(pair)) {
        let key = pair.split('=').next().unwrap_or_default();
        advice.push(format!("`--set {key}` is left out, as it may hold a key: put it in toolcrib's config.toml."));
    }
    for pair in &mut options.set {
        if let Some(anchored) = with_absolute_paths(pair, toolbox) {
            *pair = anchored;
        }
    }
    advice
}

/// `KEY=VALUE` with its paths as the settings in force have them, or `None` if it holds no relative one.
fn with_absolute_paths(pair: &str, toolbox: &Toolbox) -> Option<String> {
    let (key, text) = pair.split_once('=')?;
    let typed: toml::Value = text.parse().unwrap_or_else(|_| text.into());
    let mut anchored = typed.clone();
    anchor(&mut anchored, &toolbox.config().get(key.trim())?);
    match anchored {
        _ if anchored == typed => None,
        toml::Value::String(path) => Some(format!("{key}={path}")),
        several => Some(format!("{key}={several}")),
    }
}

/// A value is a relative path if the settings in force hold it as taken from the current directory.
fn anchor(typed: &mut toml::Value, in_force: &Value) {
    match typed {
        toml::Value::Array(items) => items.iter_mut().for_each(|item| anchor(item, in_force)),
        toml::Value::Table(table) => table.iter_mut().for_each(|(key, value)| anchor(value, &in_force[key.as_str()])),
        _ => {
            let text = typed.as_str().map_or_else(|| typed.to_string(), str::to_owned);
            let Ok(from_here) = std::path::absolute(text) else { return };
            let held = in_force.as_array().map_or(std::slice::from_ref(in_force), Vec::as_slice);
            if let Some(path) = held.iter().filter_map(Value::as_str).find(|path| Path::new(path) == from_here) {
                *typed = path.into();
            }
        }
    }
}

fn may_hold_key(pair: &str) -> bool {
    let key = pair.split('=').next().unwrap_or_default().trim();
    let has_login_or_query = (pair.contains("://") || key == "http_proxy") && pair.contains(['@', '?']);
    let sets_variables = key.split('.').any(|part| part == "env");
    let for_a_server = key.starts_with("mcp_servers") && (pair.contains("headers") || pair.contains("env"));
    let grants_variables =
        key.starts_with("grants") && ["env=", "env."].iter().any(|mark| pair.replace(' ', "").contains(mark));
    key.ends_with("_api_key") || has_login_or_query || sets_variables || for_a_server || grants_variables
}
