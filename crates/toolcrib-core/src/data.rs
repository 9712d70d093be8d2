//! The typed data beside a result's text. It is made only if somebody asks for it.

use std::panic::{AssertUnwindSafe, UnwindSafe};
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::config::Keys;

/// A shorter text is never cut, so that paths and ids stay usable.
const MAX_UNCUT_BYTES: usize = 256;

type Make = Box<dyn FnOnce() -> (Value, bool) + Send + UnwindSafe>;

/// The data of a built-in tool whose result is only text.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Text {
    /// The whole text, without the notes and before any cut for the token budget.
    pub text: String,
}

/// The value, and whether it was cut.
#[derive(Clone)]
pub(crate) struct Data(Arc<LazyLock<(Value, bool), Make>>);

impl Data {
    pub fn new(make: impl FnOnce() -> (Value, bool) + Send + 'static) -> Self {
        let make = AssertUnwindSafe(make);
        Self(Arc::new(LazyLock::new(Box::new(make))))
    }

    pub fn get(&self) -> &(Value, bool) {
        &self.0
    }

    /// The same data with keys hidden, cut to about `max_bytes` of JSON.
    pub fn guarded(self, keys: Keys, max_bytes: usize) -> Self {
        Self::new(move || {
            let (mut value, was_cut) = self.get().clone();
            drop(self);
            keys.hide_in_data(&mut value);
            let is_cut = trim(&mut value, &mut { max_bytes });
            (value, was_cut || is_cut)
        })
    }
}

impl std::fmt::Debug for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().0.fmt(f)
    }
}

/// Keeps every field, so that the value still has its type. Lists lose their last items and long texts their ends.
fn trim(value: &mut Value, room: &mut usize) -> bool {
    match value {
        Value::String(text) => {
            let kept = text.floor_char_boundary(MAX_UNCUT_BYTES.max(*room));
            *room = room.saturating_sub(kept + 3);
            !text.split_off(kept).is_empty()
        }
        Value::Array(items) => {
            let (mut kept, mut is_cut) = (0, false);
            *room = room.saturating_sub(2);
            while kept < items.len() && *room > 0 {
                is_cut |= trim(&mut items[kept], room);
                kept += 1;
            }
            !items.split_off(kept).is_empty() || is_cut
        }
        Value::Object(fields) => fields.iter_mut().fold(false, |is_cut, (name, field)| {
            *room = room.saturating_sub(name.len() + 4);
            trim(field, room) || is_cut
        }),
        scalar => {
            *room = room.saturating_sub(scalar.to_string().len() + 1);
            false
        }
    }
}
