//! A client's settings file, which can be changed without disturbing its comments, order or layout.
//!
//! Whatever the format, values go in and come out as JSON, and a place is a list of keys:
//!
//! ```text
//! document.set(&["features", "shell_tool"], &json!(false));
//! ```

use std::collections::HashSet;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, TableLike};
use toml_parser::lexer::TokenKind;
use toolcrib::{ErrorCode, Result};

const BOM: char = '\u{feff}';

/// JSON with comments and trailing commas, which is the most that any client takes.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Document {
    syntax: Syntax,
    has_bom: bool,
    has_crlf: bool,
    /// Those that it had before any edit.
    comments: Vec<String>,
}

enum Syntax {
    Json(CstRootNode),
    Toml(Box<DocumentMut>),
}

impl Syntax {
    fn comments(&self) -> Vec<String> {
        fn beneath(node: CstNode) -> Vec<String> {
            match node.as_comment() {
                Some(comment) => vec![comment.raw_value().trim_end().to_owned()],
                None => node.children().into_iter().flat_map(beneath).collect(),
            }
        }

        match self {
            Self::Json(root) => root.children().into_iter().flat_map(beneath).collect(),
            Self::Toml(document) => {
                let text = document.to_string();
                let source = toml_parser::Source::new(&text);
                let comments = source.lex().filter(|token| token.kind() == TokenKind::Comment);
                comments.filter_map(|token| source.get(token)).map(|raw| raw.as_str().trim_end().to_owned()).collect()
            }
        }
    }
}

/// A file's text, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            Err(ErrorCode::BadArguments.with(format!("{} is not UTF-8. Save it as that", path.display())))
        }
        Err(error) => Err(ErrorCode::IoError.with(format!("cannot read {}: {error}", path.display()))),
    }
}

/// All the settings in a file. A missing file has none.
pub fn read_value(path: &Path) -> Result<Value> {
    Ok(Document::parse(path, &read_text(path)?.unwrap_or_default())?.value())
}

impl Document {
    /// The path gives the format, and names the file in an error.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let body = text.strip_prefix(BOM).unwrap_or(text);
        let unparsed = |code: ErrorCode, reason: &str| {
            code.with(format!("cannot parse {}: {reason}. Correct the file, and try again", path.display()))
        };

        let syntax = if path.extension().is_some_and(|extension| extension == "toml") {
            // The error's own text would quote the line, which may hold a key.
            let describe = |error: toml_edit::TomlError| {
                let before = error.span().and_then(|span| body.get(..span.start)).unwrap_or_default();
                format!("{} on line {}", error.message().trim(), before.matches('\n').count() + 1)
            };
            Syntax::Toml(Box::new(body.parse().map_err(|error| unparsed(ErrorCode::BadToml, &describe(error)))?))
        } else {
            let json = if body.trim().is_empty() { "{}\n" } else { body };
            let root =
                CstRootNode::parse(json, &JSONC).map_err(|error| unparsed(ErrorCode::BadJson, &error.to_string()))?;
            if root.object_value_or_create().is_none() {
                return Err(unparsed(ErrorCode::BadJson, "it does not hold an object"));
            }
            Syntax::Json(root)
        };
        Ok(Self {
            comments: syntax.comments(),
            syntax,
            has_bom: text.starts_with(BOM),
            has_crlf: text.contains("\r\n"),
        })
    }

    /// A comment whose setting has been replaced or removed goes at the end.
    pub fn text(&self) -> String {
        let mut body = match &self.syntax {
            Syntax::Json(root) => root.to_string(),
            Syntax::Toml(document) if self.has_crlf => document.to_string().replace("\r\n", "\n").replace('\n', "\r\n"),
            Syntax::Toml(document) => document.to_string(),
        };

        let line_end = if self.has_crlf { "\r\n" } else { "\n" };
        for comment in self.displaced_comments() {
            if !body.is_empty() && !body.ends_with('\n') {
                body += line_end;
            }
            body = body + comment + line_end;
        }
        if self.has_bom { format!("{BOM}{body}") } else { body }
    }

    fn displaced_comments(&self) -> Vec<&str> {
        let in_place: HashSet<String> = self.syntax.comments().into_iter().collect();
        self.comments.iter().filter(|comment| !in_place.contains(*comment)).map(String::as_str).collect()
    }

    pub fn value(&self) -> Value {
        let value = match &self.syntax {
            Syntax::Json(root) => root.to_serde_value(),
            Syntax::Toml(document) => toml::from_str(&document.to_string()).ok(),
        };
        value.unwrap_or_else(|| json!({}))
    }

    pub fn get(&self, keys: &[String]) -> Option<Value> {
        keys.iter().try_fold(&self.value(), |value, key| value.get(key)).cloned()
    }

    /// Makes the tables above it as needed. It does nothing if one of them is some other value.
    pub fn set(&mut self, keys: &[String], value: &Value) -> Option<()> {
        let (key, above) = keys.split_last()?;
        match &mut self.syntax {
            Syntax::Json(root) => {
                let object = json_object(root, above)?;
                match object.get(key) {
                    Some(property) => property.set_value(json_input(value)),
                    None => drop(object.append(key, json_input(value))),
                }
            }
            Syntax::Toml(document) => {
                let table = toml_table(document, above)?;
                match (table.get_mut(key), toml_value(value)?) {
                    (Some(Item::Value(old)), mut new) => {
                        *new.decor_mut() = old.decor().clone();
                        *old = new;
                    }
                    (Some(Item::Table(old)), toml_edit::Value::InlineTable(new)) => {
                        old.clear();
                        old.extend(new);
                    }
                    (_, toml_edit::Value::InlineTable(new)) => drop(table.insert(key, Item::Table(new.into_table()))),
                    (_, new) => drop(table.insert(key, Item::Value(new))),
                }
            }
        }
        Some(())
    }

    /// The tables above it must exist.
    pub fn remove(&mut self, keys: &[String]) -> Option<()> {
        let (key, above) = keys.split_last()?;
        match &mut self.syntax {
            Syntax::Json(root) => json_object(root, above)?.get(key)?.remove(),
            Syntax::Toml(document) => drop(toml_table(document, above)?.remove(key)),
        }
        Some(())
    }

    /// Adds an item to a list in JSON, which is made if need be.
    pub fn push(&mut self, keys: &[String], item: &Value) -> Option<()> {
        let (Syntax::Json(root), (key, above)) = (&self.syntax, keys.split_last()?) else { return None };
        json_object(root, above)?.array_value_or_create(key)?.append(json_input(item));
        Some(())
    }

    /// Takes the last such item out of a list in JSON.
    pub fn pull(&mut self, keys: &[String], item: &Value) -> Option<()> {
        let (Syntax::Json(root), (key, above)) = (&self.syntax, keys.split_last()?) else { return None };
        let mut elements = json_object(root, above)?.array_value(key)?.elements().into_iter();
        elements.rfind(|element| element.to_serde_value().as_ref() == Some(item))?.remove();
        Some(())
    }
}

fn json_object(root: &CstRootNode, keys: &[String]) -> Option<CstObject> {
    keys.iter().try_fold(root.object_value()?, |object, key| object.object_value_or_create(key))
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), json_input(value))).collect())
        }
    }
}

fn toml_table<'a>(document: &'a mut DocumentMut, keys: &[String]) -> Option<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in keys {
        if !table.contains_key(key) {
            let mut new = toml_edit::Table::new();
            new.set_implicit(true);
            table.insert(key, Item::Table(new));
        }
        table = table.get_mut(key)?.as_table_like_mut()?;
    }
    Some(table)
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    toml::Value::try_from(value).ok()?.to_string().parse().ok()
}
