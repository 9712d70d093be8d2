//! Mistakes in a filter over a table that jq does not object to: it gives a wrong answer that looks right.

use regex::Regex;
use toolcrib_core::text::{counted, shorten};

use super::numbers::{Kind, Notation};
use super::{Table, no_such_column};
use crate::data::compact::{quote, unquote};

/// A key in any of its spellings, or else a string, whose dots start no key.
const KEY: &str = r#"\.(?<bare>[\pL_]\w*)|\.\[?(?<quoted>"(?:[^"\\]|\\.)*")\]?|"(?:[^"\\]|\\.)*""#;
/// Functions that make keys which the query does not spell out.
const KEY_MAKERS: &str = r"_entries|fromjson|INDEX|match|capture|\(.*\)\s*:";
/// Functions and operators that work on text too, with another result than on numbers.
const ARITHMETIC: &str = r"(^|[^.\w])(add|(sort|min|max)(_by)?)\b|[+*<>]";

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}

/// Remarks on columns that are not there, and on how those that the filter names were read.
pub(crate) fn remarks(query: &str, table: &Table) -> Vec<String> {
    let Ok(keys) = Regex::new(KEY) else { return Vec::new() };
    let mut unknown = None;
    let mut remarks = Vec::new();
    for found in keys.captures_iter(query).take(100) {
        let Some(key) = found.name("bare").or(found.name("quoted")) else { continue };
        let name = if key.as_str().starts_with('"') { unquote(key.as_str()) } else { key.as_str().into() };
        let after = &query[found.get_match().end()..];
        let spelled = regex::escape(key.as_str().trim_matches('"'));
        if let Some(index) = table.columns.iter().position(|column| *column == name) {
            let remark = on_column(&shorten(&name, 80), &table.kinds[index], query, after);
            remarks.extend(remark.filter(|remark| !remarks.contains(remark)));
        } else {
            // A path's bare key may go on, as in `[].first-name`.
            let goes_on = after.starts_with(['-', '/', '@', '$'])
                && table
                    .columns
                    .iter()
                    .any(|column| column.len() > key.len() && query[key.start()..].starts_with(column));
            let made = format!(r#"\b{spelled}"?\]?\s*(:|[+|]?=[^=])|\${spelled}|{KEY_MAKERS}"#);
            if unknown.is_none() && !goes_on && !matches(&made, query) {
                unknown = Some(no_such_column(&table.columns, &name));
            }
        }
    }
    unknown.into_iter().chain(remarks).collect()
}

/// What the author of `query` may not expect of a column that it names. `after` is the query's text after that name.
fn on_column(name: &str, kind: &Kind, query: &str, after: &str) -> Option<String> {
    match kind {
        Kind::Numbers { .. } if matches(r"^\s*\|\s*length\b", after) => {
            Some(format!("`{name}` is numbers, whose `length` is their value; `tostring | length` counts characters"))
        }
        Kind::Numbers { notation, missing, has_ambiguous_points } => {
            let commas = (*notation == Notation::DecimalComma).then(|| "was read with decimal commas".to_owned());
            let nulls = (*missing > 0).then(|| format!("has no value (null) in {}", counted(*missing, "row")));
            let points = has_ambiguous_points.then(|| "was read with decimal points, so 1.200 is not 1200".to_owned());
            let facts: Vec<String> = commas.into_iter().chain(points).chain(nulls).collect();
            (!facts.is_empty()).then(|| format!("`{name}` {}", facts.join(", and ")))
        }
        Kind::AlmostNumbers { example } if !query.contains("tonumber") && matches(ARITHMETIC, query) => Some(format!(
            "`{name}` is text, because of values such as {}. To sort or add it as numbers, clean it and use tonumber",
            quote(example)
        )),
        _ => None,
    }
}
