//! Turns arguments as models really send them into what the schema says, or explains what is wrong.

use serde_json::{Map, Number, Value};

use crate::text::{did_you_mean, shorten};
use crate::{Error, ErrorCode, Result};

/// The arguments as an object, also when they came as JSON text or not at all.
pub(super) fn object(arguments: Value) -> Result<Map<String, Value>> {
    match arguments {
        Value::Object(given) => Ok(given),
        Value::Null => Ok(Map::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Map::new()),
        Value::String(text) => match serde_json::from_str(&text) {
            Ok(Value::Object(given)) => Ok(given),
            Ok(other) => Err(mismatch("the arguments", "a JSON object", &other)),
            Err(error) => Err(ErrorCode::BadArguments.with(format!("the arguments are not a JSON object: {error}"))),
        },
        other => Err(mismatch("the arguments", "a JSON object", &other)),
    }
}

pub(super) fn flag(name: &str, value: Value) -> Result<bool> {
    if value.is_null() || value == "" {
        return Ok(false);
    }
    boolean(&value).ok_or_else(|| mismatch(&format!("`{name}`"), "true or false", &value))
}

pub(super) fn rename(given: &mut Map<String, Value>, alias: &str, name: &str) -> Result<()> {
    let Some(value) = given.shift_remove(alias).filter(|value| !value.is_null()) else { return Ok(()) };
    match given.get(name) {
        Some(other) if !other.is_null() && other != "" && *other != value => match value == "" {
            true => Ok(()),
            false => {
                Err(ErrorCode::BadArguments.with(format!("`{alias}` is another name for `{name}`; give only one")))
            }
        },
        _ => {
            given.insert(name.to_owned(), value);
            Ok(())
        }
    }
}

pub(super) fn arguments(mut given: Map<String, Value>, schema: &Value, keep_empty: bool) -> Result<Value> {
    if schema["properties"].get("path").is_some() && schema["properties"].get("file_path").is_none() {
        rename(&mut given, "file_path", "path")?;
    }
    drop_client_keys(&mut given, schema);
    Coercer { keep_empty }.fields(given, schema, "")
}

/// Some clients add keys to every call. The model never sees them, so an error could not make it leave them out.
fn drop_client_keys(given: &mut Map<String, Value>, schema: &Value) {
    if schema.get("additionalProperties").is_some_and(|extra| *extra != false) {
        return;
    }
    // n8n sends the fields of its chat trigger along with its id of the call.
    let from_n8n = given.contains_key("toolCallId");
    given.retain(|name, _| {
        let added = name == "wait_for_previous"
            || (from_n8n && ["toolCallId", "sessionId", "chatInput", "action"].contains(&name.as_str()));
        !added || schema["properties"].get(name).is_some()
    });
}

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
impl super::Tool {
    /// The arguments as the tool's function would get them, and the schema that they were held to.
    pub fn coerced(&self, arguments: Value) -> Result<(Value, &Value)> {
        Ok((self.check(arguments)?.arguments, self.0.about.signature.schema()))
    }
}

struct Coercer {
    keep_empty: bool,
}

impl Coercer {
    fn fields(&self, given: Map<String, Value>, schema: &Value, prefix: &str) -> Result<Value> {
        let Some(properties) = schema["properties"].as_object() else { return Ok(Value::Object(given)) };
        let required: Vec<&str> =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let names = || match properties.is_empty() {
            true => "It takes none".to_owned(),
            false => {
                format!("The arguments are: {}", properties.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
            }
        };
        let open = schema.get("additionalProperties").filter(|extra| **extra != false);
        let mut fields = Map::new();
        for (name, value) in given {
            let Some(property) = properties.get(&name).or(open) else {
                let hint = did_you_mean(&name, properties.keys().map(String::as_str));
                let name = shorten(&name, 60);
                return Err(
                    ErrorCode::BadArguments.with(format!("unknown argument `{prefix}{name}`.{hint} {}", names()))
                );
            };
            let empty_is_value = required.contains(&name.as_str()) || (self.keep_empty && property["type"] == "string");
            if !value.is_null() && (value != "" || empty_is_value) {
                let value = self.value(value, property, &format!("{prefix}{}", shorten(&name, 60)))?;
                fields.insert(name, value);
            }
        }
        match required.iter().find(|name| !fields.contains_key(**name)) {
            Some(name) => Err(ErrorCode::BadArguments.with(format!("`{prefix}{name}` is required. {}", names()))),
            None => Ok(Value::Object(fields)),
        }
    }

    fn value(&self, value: Value, schema: &Value, place: &str) -> Result<Value> {
        let wrong = |expected: &str, value: &Value| mismatch(&format!("`{place}`"), expected, value);
        let value = match (schema["type"].as_str(), value) {
            (Some("string"), Value::String(text)) => Value::String(text),
            (Some("string"), scalar @ (Value::Number(_) | Value::Bool(_))) => Value::String(scalar.to_string()),
            (Some("string"), other) => return Err(wrong("a string", &other)),
            (Some("boolean"), value) => boolean(&value).ok_or_else(|| wrong("true or false", &value))?.into(),
            (Some("integer"), value) => integer(&value).ok_or_else(|| wrong("a whole number", &value))?.into(),
            (Some("number"), value) => number(&value).ok_or_else(|| wrong("a number", &value))?.into(),
            (Some("array"), value) => {
                let items = list(value, &schema["items"]).into_iter().enumerate();
                let items = items.map(|(index, item)| self.value(item, &schema["items"], &format!("{place}[{index}]")));
                Value::Array(items.collect::<Result<_>>()?)
            }
            (Some("object"), value) => {
                let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
                match (parsed, value) {
                    (Some(fields), _) | (_, Value::Object(fields)) => {
                        self.fields(fields, schema, &format!("{place}."))?
                    }
                    (_, other) => return Err(wrong("an object", &other)),
                }
            }
            (_, value) => value,
        };
        within_bounds(value, schema).map_err(|(expected, value)| wrong(&expected, &value))
    }
}

/// Checks `enum` and the bounds, which serde does not. A choice in another letter case becomes the listed one.
fn within_bounds(value: Value, schema: &Value) -> Result<Value, (String, Value)> {
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(&value)) {
        let same =
            |choice: &&Value| choice.as_str().zip(value.as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        let listed: Vec<String> = choices.iter().map(|choice| choice.to_string().replace('"', "")).collect();
        return choices.iter().find(same).cloned().ok_or((format!("one of {}", listed.join(", ")), value));
    }
    let (size, low, high, unit) = match &value {
        Value::Number(number) => (number.as_f64().unwrap_or_default(), "minimum", "maximum", ""),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " item(s)"),
        _ => return Ok(value),
    };
    if schema[low].as_f64().is_some_and(|bound| size < bound) {
        return Err((format!("at least {}{unit}", schema[low]), value));
    }
    if schema[high].as_f64().is_some_and(|bound| size > bound) {
        return Err((format!("at most {}{unit}", schema[high]), value));
    }
    Ok(value)
}

fn boolean(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::String(text) if text.eq_ignore_ascii_case("true") || text == "1" => Some(true),
        Value::String(text) if text.eq_ignore_ascii_case("false") || text == "0" => Some(false),
        _ => value.as_u64().filter(|digit| *digit <= 1).map(|digit| digit == 1),
    }
}

fn number(value: &Value) -> Option<Number> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        _ => value.as_number().cloned(),
    }
}

fn integer(value: &Value) -> Option<Number> {
    let number = number(value)?;
    if !number.is_f64() {
        return Some(number);
    }
    number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e15).map(|float| (float as i64).into())
}

fn list(value: Value, item_schema: &Value) -> Vec<Value> {
    let parsed: Option<Vec<Value>> = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    // `[12]` is a likelier glob than a list of strings.
    let parsed = parsed.filter(|items| item_schema["type"] != "string" || items.iter().all(Value::is_string));
    match (parsed, value) {
        (Some(items), _) | (_, Value::Array(items)) => items,
        (_, single) => vec![single],
    }
}

fn mismatch(what: &str, expected: &str, value: &Value) -> Error {
    ErrorCode::BadArguments.with(format!("{what} must be {expected}, not {}", shorten(&value.to_string(), 80)))
}
