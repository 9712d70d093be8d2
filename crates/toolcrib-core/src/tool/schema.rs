//! Reduces JSON Schemas to the subset that every provider accepts.
//!
//! Making the schemas is the largest part of a server's start, so a schema is pruned in place and not copied.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

/// Nesting past this, as in a recursive type, becomes a plain object.
const MAX_DEPTH: usize = 12;

/// A type's doc comment and its simplified schema.
#[derive(Clone)]
pub(crate) struct Described {
    pub description: String,
    pub schema: Value,
}

pub(crate) fn describe<A: JsonSchema>() -> Described {
    split_description(simplify(schemars::schema_for!(A).to_value()))
}

fn split_description(mut schema: Value) -> Described {
    let description = schema.as_object_mut().and_then(|root| root.shift_remove("description"));
    Described { description: description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(), schema }
}

/// An object schema with references inlined, one `type` a property, `items` on every array, and no `format`,
/// `default` or combinators. Of several alternatives the first stands for all.
pub fn simplify(schema: Value) -> Value {
    // A reference can point anywhere in the schema, so one that has any is also kept as it was.
    let original = if has_reference(&schema) { schema.clone() } else { Value::Null };
    let mut root = Simplifier { original: &original, open_references: Vec::new() }.node(schema, 0);
    root.insert("type".into(), json!("object"));
    root.entry("properties").or_insert_with(|| json!({}));
    Value::Object(root)
}

fn has_reference(schema: &Value) -> bool {
    match schema {
        Value::Object(node) => node.iter().any(|(keyword, value)| keyword == "$ref" || has_reference(value)),
        Value::Array(items) => items.iter().any(has_reference),
        _ => false,
    }
}

/// Drops the `minimum: 0` that every unsigned integer has: it is checked, but is not worth its tokens in a definition.
pub(crate) fn without_zero_minimums(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|name, value| name != "minimum" || *value != 0);
        fields.values_mut().for_each(without_zero_minimums);
    }
}

struct Simplifier<'a> {
    original: &'a Value,
    /// The references that are being inlined. Meeting one of them again means that the type is recursive.
    open_references: Vec<String>,
}

impl Simplifier<'_> {
    fn node(&mut self, schema: Value, depth: usize) -> Map<String, Value> {
        let inherited = self.inherited(&schema, depth);
        let choices = choices(&schema);
        let Value::Object(mut node) = schema else { return Map::new() };

        node.retain(|keyword, value| self.keyword(keyword, value, depth));
        if let Some(choices) = choices {
            node.insert("enum".into(), choices.into());
        }

        // The node's own keywords win over those that it inherits.
        if let Some(mut inherited) = inherited {
            inherited.extend(node);
            node = inherited;
        }
        if node.iter().any(|(keyword, kind)| keyword == "type" && kind == "array") {
            node.entry("items").or_insert_with(|| json!({}));
        }
        node
    }

    /// Simplifies one keyword's value, and says whether the keyword stays.
    fn keyword(&mut self, keyword: &str, value: &mut Value, depth: usize) -> bool {
        match (keyword, &mut *value) {
            ("type", Value::String(_)) | ("minimum" | "maximum" | "minItems" | "maxItems", Value::Number(_)) => {}
            ("type", Value::Array(kinds)) => {
                let Some(kind) = kinds.iter_mut().find(|kind| **kind != "null") else { return false };
                *value = kind.take();
            }
            ("description", Value::String(text)) => make_one_line(text),
            _ if depth >= MAX_DEPTH => return false,
            ("required", Value::Array(names)) => return !names.is_empty(),
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut() {
                    *property = self.node(property.take(), depth + 1).into();
                }
            }
            ("items" | "additionalProperties", Value::Object(_)) => *value = self.node(value.take(), depth + 1).into(),
            _ => return false,
        }
        true
    }

    /// What a reference or a combinator contributes, if the schema has either.
    fn inherited(&mut self, schema: &Value, depth: usize) -> Option<Map<String, Value>> {
        if let Some(reference) = field(schema, "$ref").as_str() {
            return Some(self.inlined(reference, depth));
        }

        let alternatives = ["anyOf", "oneOf", "allOf"].iter().find_map(|name| field(schema, name).as_array())?;
        let alternatives: Vec<&Value> = alternatives.iter().filter(|one| one["type"] != "null").collect();
        let mut first = self.node(Value::clone(alternatives.first()?), depth);

        // This is how an enum whose variants have doc comments is spelled.
        let every_choice: Option<Vec<Vec<Value>>> = alternatives.iter().map(|one| choices(one)).collect();
        if let Some(every_choice) = every_choice.filter(|choices| choices.len() > 1) {
            first.shift_remove("description");
            first.insert("enum".into(), every_choice.concat().into());
        }
        Some(first)
    }

    fn inlined(&mut self, reference: &str, depth: usize) -> Map<String, Value> {
        let target = reference.strip_prefix('#').and_then(|pointer| self.original.pointer(pointer));
        let Some(target) = target.filter(|_| !self.open_references.iter().any(|open| open == reference)) else {
            return Map::from_iter([("type".to_owned(), json!("object"))]);
        };

        self.open_references.push(reference.to_owned());
        let mut inlined = self.node(target.clone(), depth);
        self.open_references.pop();

        // A type's doc comment is for programmers; the field's own is for the model.
        inlined.shift_remove("description");
        inlined
    }
}

/// The values of `enum` but for null, or the one of `const`.
fn choices(schema: &Value) -> Option<Vec<Value>> {
    let listed = field(schema, "enum").as_array().map(|all| all.iter().filter(|one| !one.is_null()).cloned().collect());
    listed.or_else(|| Some(field(schema, "const")).filter(|only| !only.is_null()).map(|only| vec![only.clone()]))
}

/// A node has only a handful of keys, so scanning them is quicker than hashing the name.
fn field<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema
        .as_object()
        .and_then(|node| node.iter().find(|(key, _)| *key == name))
        .map_or(&Value::Null, |(_, value)| value)
}

fn make_one_line(text: &mut String) {
    if text.contains('\n') {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    } else if text.trim().len() < text.len() {
        *text = text.trim().to_owned();
    }
}
