//! Word's fields: links that are written as an instruction, and the older form fields, which store a state and no text.

use std::rc::Rc;

use super::package::Attributes;

/// A field that has begun.
#[derive(Default)]
pub(super) struct Field {
    /// Such as `HYPERLINK "https://example.com" \l "part"`.
    pub instruction: String,
    /// Where the field's text leads, once its instruction is complete.
    pub link: Option<Rc<str>>,
    /// It has text of its own, which says more than its state.
    pub has_text: bool,
    is_check_box: bool,
    choices: Vec<String>,
    default: usize,
    chosen: Option<usize>,
}

impl Field {
    /// Takes in an element of the field's `ffData`.
    pub fn read(&mut self, name: &str, attributes: Attributes<'_>) {
        let state = || attributes.get("val").parse().unwrap_or(usize::from(attributes.is_on()));
        match name {
            "checkBox" => self.is_check_box = true,
            "listEntry" => self.choices.push(attributes.get("val")),
            "default" => self.default = state(),
            "checked" | "result" => self.chosen = Some(state()),
            _ => {}
        }
    }

    pub fn end_instruction(&mut self) {
        let Some(rest) = self.instruction.trim_start().strip_prefix("HYPERLINK") else { return };
        let rest = rest.trim_start();
        // One that starts with a switch leads to a place in this document.
        let url = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split_whitespace().next().filter(|word| !word.starts_with('\\')),
        };
        let anchor = rest.split_once("\\l \"").and_then(|(_, anchor)| anchor.split('"').next());
        self.link = url.and_then(|url| link(url, anchor.unwrap_or_default()));
    }

    /// What a form field without text shows.
    pub fn shown(&self) -> &str {
        match self.chosen.unwrap_or(self.default) {
            _ if self.has_text => "",
            0 if self.is_check_box => "☐",
            _ if self.is_check_box => "☒",
            index => self.choices.get(index).map_or("", String::as_str),
        }
    }
}

/// Word keeps the part of an address after `#` apart from the rest.
pub(super) fn link(url: &str, anchor: &str) -> Option<Rc<str>> {
    (!url.is_empty()).then(|| if anchor.is_empty() { url.into() } else { format!("{url}#{anchor}").into() })
}
