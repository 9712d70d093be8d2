//! Reduces JSON Schemas to the subset that every provider accepts.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

/// Nesting past this, as in a recursive type, becomes a plain object.
const MAX_DEPTH: usize = 12;

/// A type's doc comment and its simplified schema.
pub(crate) struct Described {
    pub description: String,
    pub schema: Value,
}

pub(crate) fn describe<A: JsonSchema>() -> Described {
    split_description(simplify(schemars::schema_for!(A).as_value()))
}

fn split_description(mut schema: Value) -> Described {
    let description = schema.as_object_mut().and_then(|root| root.shift_remove("description"));
    Described { description: description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(), schema }
}

/// An object schema with references inlined, one `type` a property, `items` on every array, and no `format`,
/// `default` or combinators. Of several alternatives the first stands for all.
pub fn simplify(schema: &Value) -> Value {
    let mut root = Simplifier { root: schema, open_references: Vec::new() }.node(schema, 0);
    root.insert("type".into(), json!("object"));
    root.entry("properties").or_insert_with(|| json!({}));
    Value::Object(root)
}

/// Drops the `minimum: 0` that every unsigned integer has: it is checked, but is not worth its tokens in a definition.
pub(crate) fn without_zero_minimums(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|name, value| name != "minimum" || *value != 0);
        fields.values_mut().for_each(without_zero_minimums);
    }
}

struct Simplifier<'a> {
    root: &'a Value,
    open_references: Vec<&'a str>,
}

impl<'a> Simplifier<'a> {
    fn node(&mut self, schema: &'a Value, depth: usize) -> Map<String, Value> {
        let mut simple = self.inherited(schema, depth);
        let kind = match field(schema, "type") {
            Value::Array(kinds) => kinds.iter().find(|kind| *kind != "null"),
            kind => kind.is_string().then_some(kind),
        };
        if let Some(kind) = kind {
            simple.insert("type".into(), kind.clone());
        }
        if let Some(description) = field(schema, "description").as_str() {
            simple.insert("description".into(), one_line(description).into());
        }
        if let Some(choices) = choices(schema) {
            simple.insert("enum".into(), choices.into());
        }
        for bound in ["minimum", "maximum", "minItems", "maxItems"] {
            if field(schema, bound).is_number() {
                simple.insert(bound.into(), field(schema, bound).clone());
            }
        }
        if depth < MAX_DEPTH {
            self.children(schema, depth, &mut simple);
        }
        if simple.get("type").is_some_and(|kind| kind == "array") {
            simple.entry("items").or_insert_with(|| json!({}));
        }
        simple
    }

    fn children(&mut self, schema: &'a Value, depth: usize, simple: &mut Map<String, Value>) {
        if let Some(properties) = field(schema, "properties").as_object() {
            let properties = properties.iter().map(|(name, part)| (name.clone(), self.node(part, depth + 1).into()));
            simple.insert("properties".into(), Value::Object(properties.collect()));
        }
        if field(schema, "required").as_array().is_some_and(|names| !names.is_empty()) {
            simple.insert("required".into(), field(schema, "required").clone());
        }
        for part in ["items", "additionalProperties"] {
            if field(schema, part).is_object() {
                simple.insert(part.into(), self.node(field(schema, part), depth + 1).into());
            }
        }
    }

    /// What a reference or a combinator contributes.
    fn inherited(&mut self, schema: &'a Value, depth: usize) -> Map<String, Value> {
        if let Some(reference) = field(schema, "$ref").as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let Some(target) = target.filter(|_| !self.open_references.contains(&reference)) else {
                return Map::from_iter([("type".to_owned(), json!("object"))]);
            };
            self.open_references.push(reference);
            let mut inlined = self.node(target, depth);
            self.open_references.pop();
            // A type's doc comment is for programmers; the field's own is for the model.
            inlined.shift_remove("description");
            return inlined;
        }
        let alternatives = ["anyOf", "oneOf", "allOf"].iter().find_map(|name| field(schema, name).as_array());
        let alternatives: Vec<&Value> =
            alternatives.into_iter().flatten().filter(|one| one["type"] != "null").collect();
        let mut first = alternatives.first().map(|first| self.node(first, depth)).unwrap_or_default();
        let every_choice: Option<Vec<Vec<Value>>> = alternatives.iter().map(|one| choices(one)).collect();
        if let Some(every_choice) = every_choice.filter(|choices| choices.len() > 1) {
            first.shift_remove("description");
            first.insert("enum".into(), every_choice.concat().into());
        }
        first
    }
}

fn choices(schema: &Value) -> Option<Vec<Value>> {
    let listed = field(schema, "enum").as_array().map(|all| all.iter().filter(|one| !one.is_null()).cloned().collect());
    listed.or_else(|| Some(field(schema, "const")).filter(|only| !only.is_null()).map(|only| vec![only.clone()]))
}

/// A node has a handful of keys and is asked for a dozen, so scanning beats hashing. This is much of start-up.
fn field<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema
        .as_object()
        .and_then(|node| node.iter().find(|(key, _)| *key == name))
        .map_or(&Value::Null, |(_, value)| value)
}

fn one_line(text: &str) -> String {
    if text.contains('\n') { text.split_whitespace().collect::<Vec<_>>().join(" ") } else { text.trim().to_owned() }
}
