//! Failed tests, and what explains each of them, said once.

use std::collections::HashSet;
use std::fmt::Write;

use toolcrib_core::files::ReadLines;
use toolcrib_core::text::{counted, shorten};

use super::project::Project;
use crate::results::Problem;

const MAX_LISTED: usize = 50;
/// Later failures get one line each.
const MAX_EXPLAINED: usize = 10;
/// Later failures come without the line of their test.
const MAX_QUOTED: usize = 3;
const MAX_DETAIL_LINES: usize = 20;
const MAX_DETAIL_CHARS: usize = 500;
const MAX_PRINTED_LINES: usize = 10;
const MAX_NAMED_ALIKE: usize = 3;
pub(super) const MAX_MESSAGE_CHARS: usize = 200;
const MAX_PLACES_TRIED: usize = 20;

/// Directories of other people's code, where a failure is seldom to be mended.
const LIBRARIES: [&str; 3] = ["site-packages/", "node_modules/", "vendor/"];

#[derive(Debug, Default)]
pub(super) struct Failure {
    pub name: String,
    /// The start of what the runner said, as one line.
    pub message: String,
    /// Files and lines as the runner printed them, the most telling first.
    pub places: Vec<(String, usize)>,
    /// What the runner said, if `message` is not all of it.
    said: Vec<String>,
    /// The last lines that the test printed.
    printed: Vec<String>,
}

fn filled<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    lines.filter(|line| !line.trim().is_empty()).map(|line| line.trim_end().to_owned()).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Failure {
    /// A failure whose message is the first few of `lines` that are not blank.
    pub fn new<'a>(name: &str, lines: impl Iterator<Item = &'a str>, places: Vec<(String, usize)>) -> Self {
        let mut said = filled(lines);
        let message = shorten(&one_line(&said[..said.len().min(3)].join(" ")), MAX_MESSAGE_CHARS).into_owned();
        if message == one_line(&said.join(" ")) {
            said.clear();
        }
        Self { name: one_line(name), message, places, said, printed: Vec::new() }
    }

    /// Adds lines that go beneath the message.
    pub fn detailed<'a>(mut self, lines: impl Iterator<Item = &'a str>) -> Self {
        if self.said.is_empty() {
            self.said.push(self.message.clone());
        }
        self.said.extend(filled(lines));
        self
    }

    pub fn having_printed<'a>(mut self, lines: impl Iterator<Item = &'a str>) -> Self {
        self.printed = filled(lines);
        if let Some(earlier @ 2..) = self.printed.len().checked_sub(MAX_PRINTED_LINES) {
            self.printed.splice(..earlier, [format!("… {}", counted(earlier, "earlier line"))]);
        }
        self
    }

    /// The first line of what was said, and the others with their common indentation taken off.
    fn told(&self) -> (String, Vec<String>) {
        let Some((first, rest)) = self.said.split_first() else { return (self.message.clone(), Vec::new()) };
        let indent = rest.iter().map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min().unwrap_or(0);
        let shown =
            rest.iter().take(MAX_DETAIL_LINES).map(|line| shorten(&line[indent..], MAX_DETAIL_CHARS).into_owned());
        let more = rest.len().checked_sub(MAX_DETAIL_LINES).filter(|more| *more > 0);
        let more = more.map(|more| format!("… {}", counted(more, "more line")));
        (shorten(&one_line(first), MAX_DETAIL_CHARS).into_owned(), shown.chain(more).collect())
    }
}

type Place = (String, usize);

/// Lines that each start with a line end, and the failures as data. Failures that say the same at one place are told once.
pub(super) async fn explain(project: &Project, failures: Vec<Failure>) -> (String, Vec<Problem>) {
    let mut placed = Vec::new();
    for failure in failures {
        placed.push((own_place(project, failure.places.iter().collect()).await, failure));
    }
    let (mut groups, mut unlisted) = (Vec::<(&(Option<Place>, Failure), Vec<&str>)>::new(), 0);
    for entry @ (place, failure) in &placed {
        let is_alike = |(other_place, other): &(Option<Place>, Failure)| {
            place.is_some() && (place, &failure.message, &failure.said) == (other_place, &other.message, &other.said)
        };
        match groups.iter().position(|(first, _)| is_alike(first)) {
            Some(at) => groups[at].1.push(&failure.name),
            None if groups.len() < MAX_LISTED => groups.push((entry, Vec::new())),
            None => unlisted += 1,
        }
    }
    let shown = |place: &Option<Place>, failure: &Failure| {
        place.clone().or(failure.places.first().filter(|(path, _)| !path.starts_with("**/")).cloned())
    };
    let (mut text, mut quoted) = (String::new(), HashSet::new());
    for (index, ((place, failure), alike)) in groups.into_iter().enumerate() {
        let (first, mut details) =
            if index < MAX_EXPLAINED { failure.told() } else { (failure.message.clone(), Vec::new()) };
        let at = shown(place, failure).map(|(path, line)| format!("{path}:{line}")).unwrap_or_default();
        let parts: Vec<&str> =
            [&at, &failure.name, &first].into_iter().map(String::as_str).filter(|it| !it.is_empty()).collect();
        let _ = write!(text, "\n{}", parts.join(": "));
        if index < MAX_EXPLAINED {
            let source = if index < MAX_QUOTED { source_line(project, failure, place.as_ref()).await } else { None };
            let source = source.filter(|line| quoted.insert(line.clone()));
            details.extend(
                source
                    .into_iter()
                    .chain(failure.printed.iter().map(|line| format!("printed: {}", shorten(line, MAX_DETAIL_CHARS)))),
            );
        }
        if !alike.is_empty() {
            let more = alike
                .len()
                .checked_sub(MAX_NAMED_ALIKE)
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"));
            details.push(format!(
                "also: {}{}",
                alike[..alike.len().min(MAX_NAMED_ALIKE)].join(", "),
                more.unwrap_or_default()
            ));
        }
        details.iter().for_each(|line| text.extend(["\n  ", line]));
    }
    if unlisted > 0 {
        let _ = write!(text, "\nand {unlisted} more");
    }
    let problem = |(place, failure): (Option<Place>, Failure)| {
        let (path, line) = shown(&place, &failure).unzip();
        Problem { path, line: line.map(|line| line as u64), name: failure.name, message: failure.message }
    };
    (text, placed.into_iter().map(problem).collect())
}

/// The first of `places` that is in the project's own code, with its path from the root.
async fn own_place(project: &Project, places: Vec<&Place>) -> Option<Place> {
    let own = places.into_iter().filter(|(path, _)| !LIBRARIES.iter().any(|library| path.contains(library)));
    for (path, line) in own.take(MAX_PLACES_TRIED).collect::<Vec<_>>() {
        if let Some(path) = project.resolve(path).await {
            return Some((path, *line));
        }
    }
    None
}

/// The line of the test that failed, unless the runner has said what it is.
async fn source_line(project: &Project, failure: &Failure, told: Option<&Place>) -> Option<String> {
    let (path, line) = own_place(project, failure.places.iter().rev().collect()).await?;
    let request = ReadLines::default().path(&path).start_line(line.max(1) as u64).end_line(line.max(1) as u64);
    let source = project.files.read_lines(request).await.ok()?.lines.pop()?.text;
    let source = shorten(source.trim(), MAX_MESSAGE_CHARS);
    if told != Some(&(path.clone(), line)) {
        return Some(format!("from {path}:{line}: {source}"));
    }
    // pytest spells an assertion out, with its values, and the place of a doctest is only its fence.
    let is_said = failure.message.starts_with("assert ")
        || source.contains("```")
        || failure.said.iter().any(|line| line.contains(&*source));
    (!is_said && !source.is_empty() && !source.ends_with(['(', '{'])).then(|| format!("> {source}"))
}
