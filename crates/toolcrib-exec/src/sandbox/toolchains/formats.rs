//! Cuts a settings file down to what a confined command may have, in each format that package managers use.
//!
//! Only the keys that the caller names are kept, so an unknown way to store a login is left behind too. Within those,
//! a key that names a login is dropped, and a URL loses its user name and password:
//!
//! ```text
//! registry=https://me:secret@a.example/         registry=https://a.example/
//! //a.example/:_authToken=secret           ->
//! ```
//!
//! A file that does not parse gives nothing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use quick_xml::events::Event as Xml;
use regex::Regex;
use saphyr_parser::{Event as Yaml, Parser, ScalarStyle};
use serde_json::{Map, Value};

/// No setting that is carried lies deeper.
const MAX_YAML_DEPTH: usize = 32;

static USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s<]*@"));
/// What is left of a login whose password holds a slash.
static ODD_USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^\s<]*[^/\s<]@"));
/// The user's proxy is out of the sandbox's reach, and would be taken in place of the sandbox's own.
static PRIVATE_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)token|secret|passw|auth|username|credential|key|proxy"));

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap_or_else(|error| unreachable!("{error}"))
}

#[derive(Clone, Copy)]
pub enum Format {
    /// One setting on each line. It keeps the lines that start with a match for this regular expression.
    Lines(&'static str),
    /// Sections of keys, as Python reads them. It keeps these keys in each section.
    Ini(&'static [&'static str]),
    /// It keeps these keys, which may have dots. With none, it keeps all.
    Toml(&'static [&'static str]),
    Yaml(&'static [&'static str]),
    /// It keeps these children of the root.
    Xml(&'static [&'static str]),
}

impl Format {
    /// One file that says what all of `texts` may pass on, or nothing. A later text overrides an earlier one.
    pub fn carried(self, texts: &[String]) -> String {
        match self {
            Self::Lines(start) => lines(&pattern(&format!(r"(?i)^\s*(?:{start})")), texts),
            Self::Ini(keys) => ini(keys, texts),
            Self::Toml(keys) => {
                let tables =
                    texts.iter().filter_map(|text| serde_json::to_value(text.parse::<toml::Table>().ok()?).ok());
                pick(keys, tables).and_then(|kept| toml::to_string(&kept).ok()).unwrap_or_default()
            }
            // Each value is written as JSON, which is YAML too. A key such as gem's `:sources` must not be quoted.
            Self::Yaml(keys) => {
                let kept = pick(keys, texts.iter().filter_map(|text| parse_yaml(text))).unwrap_or_default();
                kept.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}\n")).collect()
            }
            Self::Xml(elements) => texts.last().and_then(|text| xml(elements, text)).unwrap_or_default(),
        }
    }
}

/// Whether a file may hold a login anywhere, even in a comment.
pub fn may_hold_login(text: &str) -> bool {
    PRIVATE_NAME.is_match(text) || USER_IN_URL.is_match(text) || ODD_USER_IN_URL.is_match(text)
}

/// A value without the logins in its URLs. `None` if it needs a variable, which would be a login that is not passed on.
pub fn without_login(value: &str) -> Option<String> {
    without_users(value).filter(|value| !value.contains("${"))
}

fn without_users(text: &str) -> Option<String> {
    Some(USER_IN_URL.replace_all(text, "://").into_owned()).filter(|text| !ODD_USER_IN_URL.is_match(text))
}

fn lines(start: &Regex, texts: &[String]) -> String {
    let all = texts.iter().flat_map(|text| text.split(['\n', '\r']));
    all.filter(|line| start.is_match(line)).filter_map(without_login).map(|line| line + "\n").collect()
}

fn ini(keys: &[&str], texts: &[String]) -> String {
    // By section and then by key. Python refuses a file that has either twice.
    let mut sections = BTreeMap::<&str, BTreeMap<String, String>>::new();
    for text in texts {
        let mut section = "global";
        let mut open_key: Option<(String, usize)> = None;
        for line in text.split(['\n', '\r']) {
            let content = line.trim();
            let indent = line.len() - line.trim_start().len();
            if content.is_empty() || content.starts_with(['#', ';']) {
                continue;
            }

            // A line that is indented further goes on with the value above it.
            if let Some((key, _)) = open_key.as_ref().filter(|(_, above)| indent > *above) {
                let value = sections.entry(section).or_default().entry(key.clone()).or_default();
                value.extend(without_login(content).map(|more| format!("\n    {more}")));
            } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                section = name;
                open_key = None;
            } else if let Some((key, value)) = content.split_once(['=', ':']) {
                let key = key.trim().to_lowercase().replace('_', "-");
                let value = without_login(value.trim()).unwrap_or_default();
                sections.entry(section).or_default().insert(key.clone(), value);
                open_key = Some((key, indent));
            }
        }
    }

    let mut kept = String::new();
    for (section, mut values) in sections {
        values.retain(|key, value| keys.contains(&key.as_str()) && !value.is_empty());
        if !values.is_empty() {
            kept += &format!("[{section}]\n");
            kept.extend(values.iter().map(|(key, value)| format!("{key} = {value}\n")));
        }
    }
    kept
}

/// The values of `keys` in any of the documents, without logins.
fn pick(keys: &[&str], documents: impl Iterator<Item = Value>) -> Option<Value> {
    let mut kept = Value::Object(Map::new());
    for document in documents.filter_map(without_logins).filter(Value::is_object) {
        if keys.is_empty() {
            kept = document;
            continue;
        }
        for key in keys {
            if let Some(value) = key.split('.').try_fold(&document, |table, name| table.get(name)) {
                *key.split('.').fold(&mut kept, |table, name| &mut table[name]) = value.clone();
            }
        }
    }
    kept.as_object().is_some_and(|kept| !kept.is_empty()).then_some(kept)
}

fn without_logins(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) => without_login(&text).map(Value::String),
        Value::Array(items) => Some(items.into_iter().filter_map(without_logins).collect()),
        Value::Object(table) => {
            // A table or a scope may well be named `@auth0`.
            let is_login =
                |key: &str, value: &Value| PRIVATE_NAME.is_match(key) && !key.starts_with('@') && !value.is_object();
            let entries = table.into_iter().filter(|(key, value)| !is_login(key, value));
            Some(entries.filter_map(|(key, value)| Some((without_login(&key)?, without_logins(value)?))).collect())
        }
        other => Some(other),
    }
}

/// The first document. Its scalars are text, but for `true` and `false`, and an alias is null.
pub fn parse_yaml(text: &str) -> Option<Value> {
    // The items of each collection that is still open. Those of a mapping are its keys and values in turn.
    let mut open: Vec<Vec<Value>> = Vec::new();
    for event in Parser::new_from_str(text) {
        let value = match event.ok()?.0 {
            Yaml::MappingStart(..) | Yaml::SequenceStart(..) if open.len() == MAX_YAML_DEPTH => return None,
            Yaml::MappingStart(..) | Yaml::SequenceStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Yaml::SequenceEnd => Value::Array(open.pop()?),
            Yaml::MappingEnd => {
                let items = open.pop()?;
                items.chunks_exact(2).filter_map(|pair| Some((pair[0].as_str()?, pair[1].clone()))).collect()
            }
            Yaml::Scalar(text, ScalarStyle::Plain, ..) if matches!(&*text, "" | "~" | "null") => Value::Null,
            Yaml::Scalar(text, ScalarStyle::Plain, ..) => text.parse().map_or_else(|_| (*text).into(), Value::Bool),
            Yaml::Scalar(text, ..) => (*text).into(),
            Yaml::Alias(_) => Value::Null,
            _ => continue,
        };
        match open.last_mut() {
            Some(items) => items.push(value),
            None => return Some(value),
        }
    }
    None
}

/// The root with only those children that `elements` names. A profile's `properties` may hold a passphrase.
fn xml(elements: &[&str], text: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut kept = String::new();
    let mut depth = 0_usize;
    let mut has_child = false;
    loop {
        let start = reader.buffer_position() as usize;
        let is_kept = match reader.read_event().ok()? {
            Xml::Eof => return without_users(&kept).filter(|_| has_child && depth == 0),
            Xml::Start(tag) => {
                let is_named = |name: &&str| tag.local_name().as_ref() == *name;
                if is_named(&"properties") || (depth == 1 && !elements.iter().any(is_named)) {
                    reader.read_to_end(tag.name()).ok()?;
                    continue;
                }
                has_child |= depth == 1;
                depth += 1;
                true
            }
            Xml::End(_) => {
                depth = depth.checked_sub(1)?;
                true
            }
            Xml::Text(_) | Xml::CData(_) | Xml::GeneralRef(_) | Xml::Empty(_) => depth > 1,
            _ => false,
        };
        if is_kept {
            kept += text.get(start..reader.buffer_position() as usize)?;
        }
    }
}

/// What each format passes on of `text`, if only `registry` is wanted.
#[cfg(any(test, fuzzing))]
pub fn carried_in_each_format(text: &str) -> [String; 5] {
    const KEYS: &[&str] = &["registry"];
    [Format::Lines(r"registry\s*="), Format::Ini(KEYS), Format::Toml(KEYS), Format::Yaml(KEYS), Format::Xml(KEYS)]
        .map(|format| format.carried(&[text.to_owned()]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_keeps_the_registry_and_no_login() {
        let texts = [
            "registry=https://me:MARKER@a.example/\r\n//a.example/:_authToken=MARKER\rregistry=http://me:MARKER/x@b\n  _auth=MARKER",
            "[global]\nproxy =\n  http://MARKER\nRegistry:\n  https://MARKER@a.example/\n  https://b/${MARKER}\n# MARKER",
            "other = 'MARKER'\n[registry]\nurl = 'https://MARKER@a.example/'\ntoken = 'MARKER' # MARKER",
            "other: MARKER\nregistry:\n  own: {url: 'https://me:MARKER@a.example/', npmAuthIdent: MARKER}",
            "<?xml version='1.0'?><s><!-- MARKER --><servers><p>MARKER</p></servers><registry>\
             <url>https://me:MARKER&amp;@a.example/</url><properties><p>MARKER</p></properties></registry></s>",
        ];
        for (index, text) in texts.into_iter().enumerate() {
            let carried = &carried_in_each_format(text)[index];
            assert!(carried.contains("https://a.example/") && !carried.contains("MARKER"), "{carried}");
        }
    }

    #[test]
    fn a_later_ini_file_overrides_key_by_key() {
        let texts = ["[global]\na = 1\nb = 2\n[install]\na = 3", "  [global]\n  b = 4\n  c = 5"].map(String::from);
        assert_eq!(Format::Ini(&["a", "b"]).carried(&texts), "[global]\na = 1\nb = 4\n[install]\na = 3\n");
    }
}
