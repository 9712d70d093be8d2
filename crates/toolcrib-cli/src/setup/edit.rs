//! One change to a client's settings, and how to take it back.
//!
//! Making an [`Edit`] gives a [`Made`], which remembers what was there before. Taking that back leaves alone whatever
//! the user has changed since.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::Document;
use super::hooks::is_own_hook;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub keys: Vec<String>,
    action: Action,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Set(Value),
    /// Sets a value only if there is none.
    Default(Value),
    /// Sets a value among patterns of which the last that matches wins, as in opencode's permissions.
    Override(Value),
    /// Adds an item to a list.
    Add(Value),
    /// Adds a hook or a plugin to a list, in place of any of toolcrib's that is there with other flags.
    Hook(Value),
    /// Writes opencode's short form `"allow"` as `{"*": "allow"}`, so that more rules can follow.
    Expand,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Made {
    pub edit: Edit,
    previous: Option<Value>,
    /// How many of the keys led to something beforehand. The tables beyond those were made for this edit.
    existing_keys: usize,
    /// Nobody saw it made, so the user may have set the same value.
    is_assumed: bool,
}

/// A setting that has no room for an edit, such as a list where a table should be.
pub struct InTheWay;

impl Edit {
    pub fn set(keys: &[&str], value: impl Into<Value>) -> Self {
        Self::new(keys, Action::Set(value.into()))
    }

    pub fn default(keys: &[&str], value: impl Into<Value>) -> Self {
        Self::new(keys, Action::Default(value.into()))
    }

    pub fn overriding(keys: &[&str], value: impl Into<Value>) -> Self {
        Self::new(keys, Action::Override(value.into()))
    }

    pub fn add(keys: &[&str], item: impl Into<Value>) -> Self {
        Self::new(keys, Action::Add(item.into()))
    }

    pub fn hook(event: &str, item: Value) -> Self {
        Self::new(&["hooks", event], Action::Hook(item))
    }

    pub fn plugin(path: String) -> Self {
        Self::new(&["plugin"], Action::Hook(path.into()))
    }

    pub fn expand(keys: &[&str]) -> Self {
        Self::new(keys, Action::Expand)
    }

    fn new(keys: &[&str], action: Action) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), action }
    }

    /// `None` if the document needed no change.
    pub fn make(&self, document: &mut Document) -> Result<Option<Made>, InTheWay> {
        if self.holds_in(document) {
            return Ok(None);
        }
        let keys = &self.keys[..];
        let previous = document.get(keys);
        let existing_keys = (1..=keys.len()).take_while(|count| document.get(&keys[..*count]).is_some()).count();

        match &self.action {
            Action::Set(value) | Action::Default(value) => document.set(keys, value),
            Action::Override(value) => {
                if self.is_followed_by_a_pattern(document) {
                    document.remove(keys);
                }
                document.set(keys, value)
            }
            Action::Add(item) => document.push(keys, item),
            Action::Hook(item) => {
                pull_own_hooks(document, keys);
                document.push(keys, item)
            }
            Action::Expand => document.set(keys, &json!({"*": previous})),
        };

        // This also catches a key that the file has twice, where the client reads the other one.
        if !self.holds_in(document) {
            return Err(InTheWay);
        }
        let previous = previous.filter(|_| !matches!(self.action, Action::Add(_) | Action::Hook(_)));
        Ok(Some(Made { edit: self.clone(), previous, existing_keys, is_assumed: false }))
    }

    fn holds_in(&self, document: &Document) -> bool {
        let Some(found) = document.get(&self.keys) else { return self.action == Action::Expand };
        match &self.action {
            Action::Set(value) => found == *value,
            Action::Default(_) => true,
            Action::Override(value) => found == *value && !self.is_followed_by_a_pattern(document),
            Action::Add(item) | Action::Hook(item) => found.as_array().is_some_and(|items| items.contains(item)),
            Action::Expand => !found.is_string(),
        }
    }

    fn is_followed_by_a_pattern(&self, document: &Document) -> bool {
        let Some((key, above)) = self.keys.split_last() else { return false };
        let Some(Value::Object(rules)) = document.get(above) else { return false };
        let mut later = rules.keys().skip_while(|name| *name != key).skip(1);
        later.any(|name| name.strip_suffix('*').is_some_and(|start| key.starts_with(start)))
    }

    /// Whether it is the server's own entry, which is toolcrib's whatever it holds by now.
    fn is_the_server(&self) -> bool {
        self.keys.last().is_some_and(|key| key == "toolcrib")
    }
}

/// A group that also has a hook of the user's stays.
fn pull_own_hooks(document: &mut Document, keys: &[String]) {
    let Some(Value::Array(items)) = document.get(keys) else { return };
    for item in items {
        let hooks = item["hooks"].as_array().map_or(std::slice::from_ref(&item), Vec::as_slice);
        if !hooks.is_empty() && hooks.iter().all(is_own_hook) {
            document.pull(keys, &item);
        }
    }
}

impl Made {
    /// For an edit of which there is no record: it is taken to have replaced nothing.
    pub fn assumed(edit: Edit) -> Self {
        Self { edit, previous: None, existing_keys: 0, is_assumed: true }
    }

    pub fn take_back(&self, document: &mut Document) {
        let keys = &self.edit.keys[..];
        let Some(found) = document.get(keys) else { return };
        let is_still_ours = match &self.edit.action {
            // The rest of the file may need it.
            Action::Default(value) if self.is_assumed => document.value() == json!({keys.concat(): value}),
            Action::Set(value) | Action::Default(value) | Action::Override(value) => {
                found == *value || self.edit.is_the_server()
            }
            Action::Expand => found == json!({"*": self.previous}),
            Action::Add(item) => {
                document.pull(keys, item);
                false
            }
            Action::Hook(_) => {
                pull_own_hooks(document, keys);
                false
            }
        };
        if is_still_ours {
            match &self.previous {
                Some(previous) => document.set(keys, previous),
                None => document.remove(keys),
            };
        }

        for count in (self.existing_keys + 1..=keys.len()).rev() {
            if document.get(&keys[..count]).is_some_and(|left| left == json!({}) || left == json!([])) {
                document.remove(&keys[..count]);
            }
        }
    }

    /// Takes over the duty to remove the tables that `earlier` made and this edit also lies in.
    pub fn inherit_tables(&mut self, earlier: &Self) {
        let shared_keys = self.edit.keys.iter().zip(&earlier.edit.keys).take_while(|(own, other)| own == other).count();
        if earlier.existing_keys < shared_keys {
            self.existing_keys = self.existing_keys.min(earlier.existing_keys);
        }
    }
}
