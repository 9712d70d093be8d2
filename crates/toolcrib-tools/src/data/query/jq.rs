//! jq filters. They can recurse or allocate without end and cannot be interrupted, so they run only in the worker.

use jaq_core::compile::Undefined;
use jaq_core::load::parse::Def;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::{Num, Val};
use serde_json::{Value, json};
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::worker::{Job, Worker};
use toolcrib_core::{Error, ErrorCode, Result};

use super::builtins::{self, Data};
use super::{Source, rewrite};
use crate::data::compact::push_quoted;

pub(crate) const JOB: Job = Job::new("jq", evaluate)
    .subject("the filter")
    .advice("Check it for endless recursion or growth, or select less data.")
    .crash_code(ErrorCode::BadQuery);

/// Each cap is a base and so much for the input.
const BASE_SECONDS: u64 = 3;
const BYTES_PER_SECOND: u64 = 500_000;
const BASE_MEMORY: u64 = 256 << 20;
const MEMORY_PER_BYTE: u64 = 30;
const BASE_OUTPUT: usize = 16 << 20;
const OUTPUT_PER_BYTE: usize = 2;

/// The results of `filter` on `json`, one a line.
pub(super) async fn run(worker: &Worker, filter: &str, source: Source, json: String) -> Result<String> {
    let size = json.len() as u64;
    let job = JOB.seconds(BASE_SECONDS + size / BYTES_PER_SECOND).memory(BASE_MEMORY + size * MEMORY_PER_BYTE);
    worker.run_text(job, json!({"filter": filter, "table": source == Source::Table}), json.into_bytes()).await
}

fn evaluate(request: Value, json: Vec<u8>) -> Result<Vec<u8>> {
    let source = if request["table"] == true { Source::Table } else { Source::Document };
    let filter = compile(request["filter"].as_str().unwrap_or_default(), source)?;
    let most = BASE_OUTPUT + json.len() * OUTPUT_PER_BYTE;
    let input = jaq_json::read::parse_single(&json)
        .map_err(|error| ErrorCode::BadQuery.with(format!("jq cannot take this data ({error}); use a path")))?;
    drop(json);
    // The process is about to end, and freeing millions of values one by one takes a while.
    std::mem::forget(input.clone());
    let mut output = String::new();
    for result in filter.id.run((Ctx::<Data>::new(&filter.lut, Vars::new([])), input)) {
        let value = match result.map_err(|exception| exception.get_err()) {
            Ok(value) => value,
            Err(Ok(error)) => return Err(failure(error.into_val())),
            Err(Err(_halt)) => break,
        };
        output.push_str(if output.is_empty() { "" } else { "\n" });
        write_json(&mut output, &value);
        if output.len() > most {
            let most = human_size(most as u64);
            return Err(ErrorCode::TooLarge.with(format!("the filter gave more than {most}; use limit(n; f)")));
        }
    }
    Ok(output.into_bytes())
}

/// jaq's messages quote whole values, so the middle of a long one is dropped.
fn failure(error: Val) -> Error {
    let mut message = builtins::text(&error);
    if message.len() > 400 {
        message
            .replace_range(message.floor_char_boundary(200)..message.floor_char_boundary(message.len() - 150), " … ");
    }
    if message.starts_with("cannot index [") {
        message += ". That is an array: use map(…) or .[] to reach its items";
    }
    ErrorCode::BadQuery.with(format!("the filter failed: {message}"))
}

fn compile(code: &str, source: Source) -> Result<Filter<Data>> {
    let arena = Arena::default();
    let hint = match code.contains("[?") {
        true => "JSONPath's a[?(@.id == 1)] is written .a[] | select(.id == 1)",
        false => r#"An unusual key is written .["my key"]"#,
    };
    // The loader takes a syntax tree only as a definition. Code that does not parse goes to it for the explanation.
    let rewritten = load::parse(code, |parser| parser.term()).map(|mut body| {
        rewrite::as_in_jq(&mut body);
        if source == Source::Table {
            rewrite::compare_as_cells(&mut body);
        }
        Def { name: "_query", args: Vec::new(), body }
    });
    let code = rewritten.as_ref().map_or(code, |definition| definition.name);
    let modules = Loader::new(builtins::definitions(source).chain(rewritten))
        .load(&arena, File { code, path: () })
        .map_err(|errors| {
            let (expected, found) = match errors.first().map(|(_, error)| error) {
                Some(load::Error::Lex(errors)) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
                Some(load::Error::Parse(errors)) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
                _ => return ErrorCode::BadQuery.with("a filter cannot import modules or files"),
            }
            .unwrap_or_default();
            let found = if found.is_empty() { "its end".to_owned() } else { format!("`{}`", shorten(found, 40)) };
            ErrorCode::BadQuery
                .with(format!("the query is neither a path nor a jq filter: expected {expected} at {found}. {hint}"))
        })?;
    Compiler::default().with_funs(builtins::functions()).compile(modules).map_err(|errors| {
        ErrorCode::BadQuery.with(match errors.iter().flat_map(|(_, errors)| errors).next() {
            Some(("input" | "inputs", _)) => {
                "there is one input; JSON Lines and several documents form an array".into()
            }
            Some((name, Undefined::Filter(0))) => format!(
                "jq has no function `{name}`. In a filter a key needs its dot (.{name}), and one with `-` needs quotes \
                 (.[\"a-b\"])"
            ),
            Some((name, Undefined::Filter(arity))) => format!("jq has no function `{name}/{arity}`"),
            Some((name, kind)) => format!("the {} `{name}` is not defined", kind.as_str()),
            None => "the filter does not compile".into(),
        })
    })
}

/// Writes compact JSON as jq does. jaq's own writer gives `2.0` for `4/2`, and things that are not JSON.
pub(super) fn write_json(json: &mut String, value: &Val) {
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => push_quoted(json, &String::from_utf8_lossy(bytes)),
        Val::Num(Num::Float(number)) if number.is_nan() => json.push_str("null"),
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < 1e17 => {
            json.push_str(&number.to_string());
        }
        Val::Num(Num::Float(number)) => json.push_str(&Num::Float(number.clamp(f64::MIN, f64::MAX)).to_string()),
        Val::Arr(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                write_json(json, item);
            }
            json.push(']');
        }
        Val::Obj(members) => {
            json.push('{');
            for (index, (key, member)) in members.iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                push_quoted(json, &builtins::text(key));
                json.push(':');
                write_json(json, member);
            }
            json.push('}');
        }
        scalar => json.push_str(&scalar.to_string()),
    }
}
