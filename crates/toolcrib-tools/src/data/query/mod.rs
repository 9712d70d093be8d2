//! The query engine: a path runs in process, and any other query is a jq filter for the worker.

mod builtins;
mod cells;
pub(super) mod jq;
mod path;
mod rewrite;

use crate::results::Values;
use toolcrib_core::text::{counted, human_size, shorten};
use toolcrib_core::worker::Worker;
use toolcrib_core::{Output, Result, blocking};

use super::compact::{array, children, is_container, unquote};
use super::formats::Document;
use path::Path;

/// A query's results, each a line of compact JSON.
pub(super) struct Answer {
    results: String,
    notes: Vec<String>,
}

/// Where the data came from. A table's cells have no types of their own, so a filter compares them more loosely.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Document,
    Table,
}

enum Plan {
    Done(String),
    Filter { json: String },
}

pub(super) async fn answer(document: Document, source: Source, query: String, worker: &Worker) -> Result<Answer> {
    let Document { json, mut notes } = document;
    let path = Path::parse(&query);
    let (plan, notes) = blocking(move || {
        let Some(path) = path else { return Ok((Plan::Filter { json }, notes)) };
        if let Some(function) = path.jq_function(&json) {
            // Few files have a key `keys` or `length`, but a missing `type` must not pass for "object".
            if json.starts_with('{') && !["keys", "keys_unsorted", "length", "to_entries"].contains(&function) {
                notes.push(format!("there is no key `{function}`, so this is jq's function of that name"));
            }
            return Ok((Plan::Filter { json }, notes));
        }
        match path.follow(&json, &mut notes) {
            Ok(found) => Ok((Plan::Done(found), notes)),
            // That several documents form an array is often the reason.
            Err(error) => Err(error.code().with(format!("{}{}", error.message(), bracketed(&notes)))),
        }
    })
    .await?;
    let results = match plan {
        Plan::Done(found) => found,
        Plan::Filter { json } => jq::run(worker, &query, source, json)
            .await
            .map_err(|error| error.code().with(format!("{}{}", error.message(), bracketed(&notes))))?,
    };
    Ok(Answer { results, notes })
}

/// What `query` selects in the file `name`, which holds `text`. `None` if it is no path, or `name` is no data file's.
#[cfg(fuzzing)]
pub fn follow_path(name: &str, text: &str, query: &str) -> Option<Result<String>> {
    let (path, format) = (Path::parse(query)?, super::formats::Format::of(name)?);
    Some(format.read(name, text).and_then(|mut document| path.follow(&document.json, &mut document.notes)))
}

fn bracketed(notes: &[String]) -> String {
    notes.iter().map(|note| format!("\n[{note}]")).collect()
}

impl Answer {
    /// Keeps a window of the results, or of the items of the one result if that is an array.
    pub fn page(&mut self, offset: usize, limit: usize) {
        let listed = self.results.starts_with('[') && !self.results.contains('\n');
        let all: Vec<&str> = match listed {
            true => children(&self.results).map(|(_, item)| item).collect(),
            false => self.results.lines().collect(),
        };
        let window: Vec<&str> = all.iter().copied().skip(offset).take(limit).collect();
        if window.len() < all.len() {
            self.notes.push(format!("{} of {}, from offset {offset}", window.len(), counted(all.len(), "result")));
            self.results = if listed { array(window) } else { window.join("\n") };
        }
    }

    /// The results, with an overview that is shown if they are over `budget` tokens.
    pub async fn into_output(self, budget: usize) -> Result<Output> {
        let Self { results, notes } = self;
        let lines = results.clone();
        let data = move || Values::new(&lines);
        if results.is_empty() {
            return Ok(Output::new("No results.").notes(notes).with_data(data));
        }
        if budget == 0 || results.len() <= budget {
            return Ok(Output::new(results).notes(notes).with_data(data));
        }
        blocking(move || {
            let overview = overview(&results, (budget / 80).clamp(3, 100));
            Ok(Output::new(results).notes(notes).when_cut(overview).with_data(data))
        })
        .await
    }
}

fn overview(results: &str, most_keys: usize) -> String {
    if results.contains('\n') {
        return format!("{} in all", counted(results.lines().count(), "result"));
    }
    let sized = |value| {
        let size = |(key, value): (&str, &str)| format!("{} ({})", shorten(&unquote(key), 60), measure(value));
        let mut members = children(value);
        let listed = members.by_ref().take(most_keys).map(size).collect::<Vec<_>>().join(", ");
        if members.next().is_some() { listed + ", …" } else { listed }
    };
    let whole = measure(results);
    match children(results).next() {
        Some(("", first)) if first.starts_with('{') => format!("{whole}. Query a part. [0] has: {}", sized(first)),
        Some(("", _)) | None => format!("{whole}. Query a part, such as .[:100]"),
        Some(_) => format!("{whole}. Query a part: {}", sized(results)),
    }
}

fn measure(value: &str) -> String {
    let size = human_size(value.len() as u64);
    match is_container(value) {
        true => {
            let unit = if value.starts_with('{') { "key" } else { "item" };
            format!("{}, {size}", counted(children(value).count(), unit))
        }
        false => size,
    }
}
