//! Prepares a server's schema for `simplify`, so that the simple form refuses no call that the server would take.

use serde_json::{Map, Value, json};
use toolcrib_core::text::shorten;
use toolcrib_core::tool::schema::simplify;

/// Past this many nodes, references are not inlined: a few types that name each other expand without bound.
const MAX_INLINED_NODES: usize = 20_000;
const MAX_REFERENCE_DEPTH: usize = 32;
const MAX_NESTING: usize = 200;
const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

pub(super) struct Adapted {
    pub schema: Value,
    /// Arguments that the server requires but lets be null. They are optional for the model, and null when left out.
    pub nullable: Vec<String>,
}

pub(super) fn adapt(mut original: Value) -> Adapted {
    visit(&mut original, &mut keep_meaning);
    let unmerged = original.clone();
    let mut budget = MAX_INLINED_NODES;
    visit(&mut original, &mut |node| merge_objects(node, &unmerged, &mut budget));
    if !inlines_within(&original, &original, &mut Vec::new(), 0, &mut { MAX_INLINED_NODES }) {
        visit(&mut original, &mut |node| drop(node.shift_remove("$ref")));
    }
    let mut schema = simplify(original.clone());
    let mut nullable = Vec::new();
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        let names = required.iter().filter_map(Value::as_str);
        nullable = names.filter(|name| takes_null(&original["properties"][name])).map(str::to_owned).collect();
        required.retain(|name| !nullable.iter().any(|nullable| name == nullable));
    }
    Adapted { schema, nullable }
}

/// Applies `change` to every schema in `schema`, the inner ones first.
fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    for (key, part) in node.iter_mut() {
        match (key.as_str(), part) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|inner| visit(inner, change));
            }
            (key, Value::Array(listed)) if COMBINATORS.contains(&key) => {
                listed.iter_mut().for_each(|inner| visit(inner, change));
            }
            ("items" | "additionalProperties", inner) => visit(inner, change),
            _ => {}
        }
    }
    change(node);
}

/// Restates what `simplify` would drop in terms that it keeps.
fn keep_meaning(node: &mut Map<String, Value>) {
    let extra = node.get("additionalProperties");
    let says_nothing = node.get("properties").is_some_and(|named| *named == json!({})) && extra.is_none();
    if says_nothing || node.contains_key("patternProperties") || extra.is_some_and(|extra| *extra == true) {
        node.insert("additionalProperties".into(), json!({}));
    }
    let first_choice = node.get("enum").and_then(|choices| choices.get(0)).or(node.get("const"));
    let implied = match first_choice {
        Some(Value::String(_)) => Some("string"),
        _ if node.contains_key("properties") => Some("object"),
        _ => node.contains_key("items").then_some("array"),
    };
    if let Some(kind) = implied {
        node.entry("type").or_insert(kind.into());
    }
    let described = node.get("description").and_then(Value::as_str).unwrap_or_default();
    if let Some(default) = node.get("default").filter(|default| !default.is_null())
        && !described.to_lowercase().contains("default")
    {
        let description = format!("{described} (default {})", shorten(&default.to_string(), 60));
        node.insert("description".into(), description.into());
    }
}

fn target<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// Makes one object of several, since `simplify` would keep the first and the others' fields would be refused.
fn merge_objects(node: &mut Map<String, Value>, root: &Value, budget: &mut usize) {
    let Some((combinator, listed)) = COMBINATORS.iter().find_map(|name| Some((*name, node.get(*name)?.as_array()?)))
    else {
        return;
    };
    let own = Value::Object(
        node.iter().filter(|(key, _)| *key == "properties").map(|(k, v)| (k.clone(), v.clone())).collect(),
    );
    let parts: Vec<&Value> =
        listed.iter().filter(|part| part["type"] != "null").map(|part| target(part, root).unwrap_or(part)).collect();
    let is_single = parts.len() < 2 && own["properties"].is_null();
    if is_single || !parts.iter().all(|part| part["properties"].is_object()) {
        return;
    }
    let mut properties = Map::new();
    for (name, property) in [&own].iter().chain(&parts).filter_map(|part| part["properties"].as_object()).flatten() {
        if !inlines_within(property, &Value::Null, &mut Vec::new(), 0, budget) {
            return;
        }
        let known = properties.entry(name).or_insert_with(|| property.clone());
        // The field that tells the shapes apart has one value in each.
        if let (Some(mut choices), Some(more)) = (choices(known), choices(property)) {
            choices.retain(|choice| !more.contains(choice));
            known["enum"] = [choices, more].concat().into();
        }
    }
    let requires = |list: Option<&Value>, name: &str| {
        list.and_then(Value::as_array).is_some_and(|list| list.contains(&json!(name)))
    };
    let is_required = |name: &&String| {
        let mut in_parts = parts.iter().map(|part| requires(part.get("required"), name));
        requires(node.get("required"), name)
            || if combinator == "allOf" { in_parts.any(|it| it) } else { in_parts.all(|it| it) }
    };
    let required = json!(properties.keys().filter(is_required).collect::<Vec<_>>());
    let kind = if listed.iter().any(takes_null) { json!(["object", "null"]) } else { json!("object") };
    node.shift_remove(combinator);
    node.extend([("type".into(), kind), ("properties".into(), properties.into()), ("required".into(), required)]);
}

fn choices(schema: &Value) -> Option<Vec<Value>> {
    schema["enum"].as_array().cloned().or_else(|| Some(vec![schema.get("const")?.clone()]))
}

fn takes_null(schema: &Value) -> bool {
    let is_null = |schema: &Value| match &schema["type"] {
        Value::Array(kinds) => kinds.contains(&json!("null")),
        kind => kind == "null",
    };
    is_null(schema) || ["anyOf", "oneOf"].iter().filter_map(|name| schema[name].as_array()).flatten().any(is_null)
}

/// Whether `value`, with its references inlined, has no more nodes than are left in `budget`.
fn inlines_within<'a>(
    value: &'a Value,
    root: &'a Value,
    open: &mut Vec<&'a Value>,
    depth: usize,
    budget: &mut usize,
) -> bool {
    if *budget == 0 || open.len() > MAX_REFERENCE_DEPTH || depth > MAX_NESTING {
        return false;
    }
    *budget -= 1;
    if let Some(target) = target(value, root).filter(|_| !open.contains(&&value["$ref"])) {
        open.push(&value["$ref"]);
        if !inlines_within(target, root, open, depth + 1, budget) {
            return false;
        }
        open.pop();
    }
    let mut fits = |inner| inlines_within(inner, root, open, depth + 1, budget);
    match value {
        Value::Array(items) => items.iter().all(fits),
        // The root's definitions count where they are used.
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !std::ptr::eq(value, root) || !matches!(key.as_str(), "$defs" | "definitions"))
            .all(|(_, inner)| fits(inner)),
        _ => true,
    }
}
