//! The functions that a filter can call: jaq's, and our own where jaq lacks one of jq's or differs from it.

use jaq_core::load::{self, parse::Def};
use jaq_core::native::{Filter, Fun, bome, run, v};
use jaq_core::path::Opt;
use jaq_core::{Error, RunPtr, ValT, ValX};
use jaq_json::{Num, Rc, Val};

use super::jq::write_json;
use super::{Source, cells};

pub(super) type Data = jaq_core::data::JustLut<Val>;

pub(super) fn definitions<'a>(source: Source) -> impl Iterator<Item = Def<&'a str>> {
    let ours = load::parse(include_str!("builtins.jq"), |parser| parser.defs()).expect("builtins.jq is valid");
    let mut all: Vec<Def<&'a str>> =
        jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(ours).collect();
    if source == Source::Table {
        all.extend(load::parse(include_str!("cells.jq"), |parser| parser.defs()).expect("cells.jq is valid"));
    }
    all.into_iter()
}

pub(super) fn functions() -> impl Iterator<Item = Fun<Data>> {
    let ours: [Filter<RunPtr<Data>>; 7] = [
        ("_whole", v(0), |(_, value)| bome(Ok(whole(value)))),
        ("_tojson", v(0), |(_, value)| bome(Ok(json(&value).into()))),
        ("_tonumber", v(0), |(_, value)| bome(number(value))),
        ("_delpath", v(1), |(mut context, value)| {
            Box::new(std::iter::once(match context.pop_var() {
                Val::Arr(path) => delete(value, &path),
                other => Err(Error::typ(other, "path").into()),
            }))
        }),
        ("_cells_equal", v(2), |(mut context, _)| {
            bome(Ok(cells::equal(&context.pop_var(), &context.pop_var()).into()))
        }),
        ("_cells_less", v(2), |(mut context, _)| {
            let right = context.pop_var();
            bome(cells::order(context.pop_var(), right).map(|order| order.is_some_and(|it| it.is_lt()).into()))
        }),
        ("_cells_at_most", v(2), |(mut context, _)| {
            let right = context.pop_var();
            bome(cells::order(context.pop_var(), right).map(|order| order.is_some_and(|it| it.is_le()).into()))
        }),
    ];
    jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).chain(ours.map(run::<Data>))
}

pub(super) fn json(value: &Val) -> String {
    let mut json = String::new();
    write_json(&mut json, value);
    json
}

/// A string's own text, and any other value as JSON.
pub(super) fn text(value: &Val) -> String {
    match value {
        Val::TStr(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        other => json(other),
    }
}

/// jq has one kind of number, so `4 / 2` must print as `2` and work as an index.
fn whole(value: Val) -> Val {
    match value {
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < 1e15 => Val::from(number as isize),
        other => other,
    }
}

/// Unlike jaq's, it takes `007` and `.5`, and fails on an empty cell instead of dropping it.
pub(super) fn number(value: Val) -> Result<Val, Error<Val>> {
    if matches!(value, Val::Num(_)) {
        return Ok(value);
    }
    let text = text(&value);
    match text.trim().parse::<f64>() {
        Ok(float) if text.contains(|character: char| character.is_ascii_digit()) => {
            Ok(Num::from_str_radix(text.trim(), 10).map_or_else(|| whole(float.into()), Val::Num))
        }
        // Skipping `1,200` or `$5` would leave a total that is wrong.
        _ if text.contains(|character: char| character.is_ascii_digit()) => Err(Error::str(format!(
            r#"{} is not a plain number; first drop separators and units, as with gsub("[$,]"; ""), or turn a decimal comma into a point"#,
            json(&value)
        ))),
        _ => Err(Error::str(format!("{} is not a number; `tonumber?` skips such values", json(&value)))),
    }
}

/// Unlike jaq's deletion, it keeps the order of the other keys.
fn delete<'a>(value: Val, path: &[Val]) -> ValX<'a, Val> {
    match (value, path) {
        (Val::Null, _) | (_, []) => Ok(Val::Null),
        (Val::Obj(mut members), [key]) => {
            Rc::make_mut(&mut members).shift_remove(key);
            Ok(Val::Obj(members))
        }
        (Val::Obj(members), [key, ..]) if !members.contains_key(key) => Ok(Val::Obj(members)),
        (value, [index, rest @ ..]) => {
            value.map_index(index, Opt::Optional, |child| (!rest.is_empty()).then(|| delete(child, rest)).into_iter())
        }
    }
}
