//! Word's older form fields, which store a state and no text.

use super::package::Attributes;

#[derive(Default)]
pub(super) struct Field {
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

    pub fn shown(&self) -> &str {
        match self.chosen.unwrap_or(self.default) {
            0 if self.is_check_box => "☐",
            _ if self.is_check_box => "☒",
            index => self.choices.get(index).map_or("", String::as_str),
        }
    }
}
