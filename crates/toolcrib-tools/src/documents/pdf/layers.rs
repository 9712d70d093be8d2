//! Which layers (optional content) a viewer shows when it opens the file.

use std::collections::HashSet;

use pdf_extract::{Dictionary, Document, Object, ObjectId};

/// Expressions may refer to one another in a circle.
const MAX_EXPRESSION_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Layers {
    off: HashSet<ObjectId>,
}

impl Layers {
    pub fn of(document: &Document) -> Self {
        let entry = |dictionary: Option<_>, key: &[u8]| Dictionary::get_deref(dictionary?, key, document).ok();
        let dictionary = |dictionary, key: &[u8]| entry(dictionary, key)?.as_dict().ok();
        let name = |dictionary, key: &[u8]| entry(dictionary, key)?.as_name().ok();
        let ids = |dictionary, key: &[u8]| -> HashSet<ObjectId> {
            let list = entry(dictionary, key).and_then(|list| list.as_array().ok());
            list.into_iter().flatten().filter_map(|layer| layer.as_reference().ok()).collect()
        };
        let properties = dictionary(document.catalog().ok(), b"OCProperties");
        let settings = dictionary(properties, b"D");

        let mut off = ids(settings, b"OFF");
        let on = ids(settings, b"ON");
        for layer in ids(properties, b"OCGs") {
            // Such as a watermark that is only for printing.
            let view = dictionary(dictionary(document.get_dictionary(layer).ok(), b"Usage"), b"View");
            let starts_off = name(settings, b"BaseState").is_some_and(|state| state == b"OFF") && !on.contains(&layer);
            if starts_off || name(view, b"ViewState").is_some_and(|state| state == b"OFF") {
                off.insert(layer);
            }
        }
        Self { off }
    }

    /// Whether content that belongs to `owner` is shown. That is a layer, or a rule about several.
    pub fn shows(&self, document: &Document, owner: &Object) -> bool {
        self.holds(document, owner, 0)
    }

    fn holds(&self, document: &Document, condition: &Object, depth: usize) -> bool {
        let Some((id, object)) = document.dereference(condition).ok().filter(|_| depth < MAX_EXPRESSION_DEPTH) else {
            return true;
        };
        let holds = |inner: &Object| self.holds(document, inner, depth + 1);
        match object {
            _ if id.is_some_and(|id| self.off.contains(&id)) => false,
            Object::Array(expression) => match expression.split_first() {
                Some((Object::Name(name), operands)) if name == b"Not" => !operands.iter().all(holds),
                Some((Object::Name(name), operands)) if name == b"Or" => operands.iter().any(holds),
                _ => expression.iter().all(holds),
            },
            Object::Dictionary(rule) => {
                let Ok(layers) = rule.get(b"VE").or_else(|_| rule.get(b"OCGs")) else { return true };
                let list = document.dereference(layers).and_then(|(_, list)| list.as_array());
                let layers = match list {
                    _ if rule.has(b"VE") => return holds(layers),
                    Ok(list) => list.as_slice(),
                    Err(_) => std::slice::from_ref(layers),
                };
                match rule.get(b"P").and_then(Object::as_name).unwrap_or_default() {
                    _ if layers.is_empty() => true,
                    b"AllOn" => layers.iter().all(holds),
                    b"AnyOff" => !layers.iter().all(holds),
                    b"AllOff" => !layers.iter().any(holds),
                    _ => layers.iter().any(holds),
                }
            }
            _ => true,
        }
    }
}
