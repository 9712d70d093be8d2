use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::tables::{Grants, PodSettings};
use super::{Config, Fact};
use crate::text::{decode, did_you_mean};
use crate::{Error, ErrorCode, Result};

/// The schema of every key, with its description.
pub fn key_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| crate::tool::schema::describe::<Config>().schema);
    &SCHEMA
}

/// Checked keys from one source.
pub struct Layer(Value);

impl Default for Layer {
    fn default() -> Self {
        Self(serde_json::json!({"deny_paths": super::words(super::DENIED_PATHS)}))
    }
}

impl Layer {
    /// Parses a TOML or JSON file, in any encoding that `read_file` takes.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = decode(name, bytes, None)?.text;
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n").into() };
        let keys = if name.to_lowercase().ends_with(".json") || text.trim_start().starts_with('{') {
            serde_json::from_str(&text).map_err(|error| ErrorCode::BadJson.with(format!("{name}: {error}")))?
        } else {
            toml::from_str(&text).map_err(|error| {
                // The parser's own rendering quotes the line, which may hold a key.
                let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
                let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
                let line = before.matches('\n').count() + 1;
                // Text pasted from a web page has these, and they look like spaces.
                let pasted = text.lines().nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
                let hint = if pasted { "; that line holds a no-break space, so type its spaces again" } else { "" };
                ErrorCode::BadToml.with(format!("{name}: {} at line {line} column {column}{hint}", error.message()))
            })?
        };
        Self::checked(keys).map_err(|error| error.context(name))
    }

    /// One key, which may be dotted.
    pub fn single(key: &str, value: Value) -> Result<Self> {
        // What `--root` and `--exec` give needs no checking, so most starts never build the schema of all the keys.
        if matches!((key, &value), ("fs_root", Value::String(_)) | ("enable_exec_tools", Value::Bool(_))) {
            return Ok(Self(Map::from_iter([(key.to_owned(), value)]).into()));
        }
        let nest = |inner: Value, part: &str| Map::from_iter([(part.to_owned(), inner)]).into();
        match key.rsplit('.').fold(value, nest) {
            Value::Object(keys) => Self::checked(keys),
            _ => unreachable!("splitting yields at least one part"),
        }
    }

    pub fn checked(keys: Map<String, Value>) -> Result<Self> {
        let mut keys = Value::Object(keys);
        conform(&mut keys, key_schema(), "")?;
        for (key, value) in keys.as_object().into_iter().flatten() {
            let alone = Value::Object(Map::from_iter([(key.clone(), value.clone())]));
            let config = Config::deserialize(alone).map_err(|error| invalid(key, &format!("is invalid: {error}")))?;
            if (1..20).contains(&config.max_output_tokens) {
                return Err(invalid(key, "must be 0, for no limit, or at least 20"));
            }
        }
        Ok(Self(keys))
    }

    /// Makes the layer's paths absolute: `~` is `home`, and a relative path is taken from `base`.
    #[must_use]
    pub fn anchored(mut self, base: &Path, home: Option<&Path>) -> Self {
        let anchor = |value: &mut Value| {
            let Some(path) = value.as_str().map(Path::new) else { return };
            let path =
                path.strip_prefix("~").ok().zip(home).map_or_else(|| base.join(path), |(rest, home)| home.join(rest));
            *value = path.components().collect::<std::path::PathBuf>().to_string_lossy().into();
        };
        let in_tables = Grants::path_pointers().chain(PodSettings::PATH_POINTERS.map(str::to_owned));
        for key in Fact::Path.settings().map(|key| format!("/{key}")).chain(in_tables) {
            match self.0.pointer_mut(&key) {
                Some(Value::Array(paths)) => paths.iter_mut().for_each(anchor),
                Some(path) => anchor(path),
                None => {}
            }
        }
        self
    }

    /// Lays `later` over this layer. Tables merge, lists that forbid add up unless the later is empty, and other values
    /// are replaced.
    pub fn overlay(&mut self, mut later: Self) {
        for key in Fact::AddsUp.settings() {
            if let (Some(Value::Array(earlier)), Some(Value::Array(added))) = (self.0.get(key), later.0.get_mut(key))
                && !added.is_empty()
            {
                let kept: Vec<Value> = earlier.iter().filter(|entry| !added.contains(entry)).cloned().collect();
                added.splice(..0, kept);
            }
        }
        merge(&mut self.0, later.0);
    }

    /// The settings that the layer comes to, with those of its profile beneath them.
    pub fn into_config(self) -> Result<Config> {
        let read = |keys: &Value| {
            Config::deserialize(keys)
                .map_err(|error| ErrorCode::BadArguments.with(format!("invalid settings: {error}")))
        };
        let given = read(&self.0)?;
        let Some(profile) = given.profile else { return Ok(given) };
        let mut keys = profile.settings();
        merge(&mut keys, self.0);

        let mut config = read(&keys)?;
        profile.add_operators_tools(&mut config);
        Ok(config)
    }
}

fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            later.into_iter().for_each(|(key, value)| merge(earlier.entry(key).or_insert(Value::Null), value));
        }
        (earlier, later) => *earlier = later,
    }
}

/// Checks names, types and ranges. Its messages never quote a value, which may be a key.
fn conform(value: &mut Value, schema: &Value, key: &str) -> Result<()> {
    match (schema["type"].as_str(), &mut *value) {
        (Some("object"), Value::Object(table)) => {
            table.retain(|_, value| !value.is_null());
            for (name, value) in table {
                let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
                let Some(schema) = schema["properties"].get(name).or(schema.get("additionalProperties")) else {
                    let known = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
                    let hint = did_you_mean(name, known);
                    let advice = if hint.is_empty() { " `toolcrib config` lists the keys." } else { &hint };
                    return Err(ErrorCode::BadArguments.with(format!("unknown setting `{key}`.{advice}")));
                };
                conform(value, schema, &key)?;
            }
        }
        (Some("object"), _) => return Err(invalid(key, "must be a table")),
        (Some("array"), Value::Array(items)) => {
            items.iter_mut().try_for_each(|item| conform(item, &schema["items"], key))?
        }
        (Some("array"), Value::String(_)) => *value = Value::Array(vec![value.take()]),
        (Some("array"), _) => return Err(invalid(key, "must be a list")),
        (Some("string"), Value::Number(_) | Value::Bool(_)) => *value = value.to_string().into(),
        (Some("string"), Value::String(_)) | (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) => {
        }
        (Some("string"), _) => return Err(invalid(key, "must be a string")),
        (Some("boolean" | "number" | "integer"), Value::String(text))
            if matches!(serde_json::from_str(text), Ok(Value::Number(_) | Value::Bool(_))) =>
        {
            return Err(invalid(key, "must be written without quotes"));
        }
        (Some("boolean"), _) => return Err(invalid(key, "must be true or false")),
        (Some("number"), _) => return Err(invalid(key, "must be a number")),
        (Some("integer"), whole) if !whole.is_u64() => return Err(invalid(key, "must be a whole number, 0 or more")),
        _ => {}
    }
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        return Err(invalid(key, &format!("must be one of {}", choices.join(", "))));
    }
    match (value.as_f64(), schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(number), Some(low), _) if number < low => Err(invalid(key, &format!("must be at least {low}"))),
        (Some(number), _, Some(high)) if number > high => Err(invalid(key, &format!("must be at most {high}"))),
        _ => Ok(()),
    }
}

fn invalid(key: &str, problem: &str) -> Error {
    ErrorCode::BadArguments.with(format!("setting `{key}` {problem}"))
}
