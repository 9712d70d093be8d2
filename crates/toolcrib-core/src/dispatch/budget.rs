//! Fits every result, markers and errors included, to `max_output_tokens`.

use std::sync::Arc;

use serde_json::json;

use super::wording::Wording;
use super::{Dispatcher, Runtime};
use crate::call::Done;
use crate::config::Keys;
use crate::output::Shape;
use crate::outputs::{MAX_STORED_BYTES, OutputStore, rows};
use crate::text::{counted, human_size};
use crate::{Heading, Output, Pages, Result, Tokenizer, blocking};

/// No real text averages more bytes a token, so longer text is cut without being counted.
const MAX_BYTES_PER_TOKEN: usize = 16;

/// The most that a result spends on outlines of what was cut.
const MAX_OUTLINE_BYTES: usize = 4000;

/// Claude Code cuts the middle out of an error of over 10 KB. This leaves room for the marker and the notes.
const MAX_ERROR_BYTES: usize = 8000;

const BARE_MARKER: &str = "[truncated]";

/// Turns an outcome into what the caller gets: with what the call has `done`, keys hidden, and within the limits.
pub(super) async fn render(
    result: Result<Output>,
    done: Done,
    runtime: Runtime,
    dispatcher: &Dispatcher,
) -> Result<Output> {
    let keys = runtime.config.keys();
    let wording = Wording::new(&runtime, dispatcher);
    let (mut output, code) = match result {
        Ok(output) => (output, None),
        Err(error) => (Output::new(wording.error(&error)).keep_ends(), Some(error.code())),
    };
    if code.is_some() && runtime.config.max_output_tokens > 0 {
        output.shape.max_bytes = Some(MAX_ERROR_BYTES);
    }
    let advice = output.shape.advice.drain(..).filter(|(tool, _)| dispatcher.offers(tool));
    let notes = output.shape.reported.drain(..).chain(advice.map(|(_, advice)| advice.into())).chain(done.notes);
    output.shape.notes = notes.map(|note| wording.note(&note)).collect();
    output.change = done.change;
    let store = || runtime.ports.get::<dyn OutputStore>().ok().filter(|_| dispatcher.offers("read_output"));
    if let Some(log) = output.shape.log.take() {
        let (store, keys, gap) = (store(), keys.clone(), if output.text.contains('\n') { '\n' } else { ' ' });
        output.text += &blocking(move || {
            let log = keys.hide(log);
            Ok(match store.and_then(|store| store.put(&storable(&log)).ok()) {
                Some(id) => format!("{gap}[log: {id}]"),
                None => format!("\n\n{log}"),
            })
        })
        .await?;
    }
    let max_data_bytes = usize::try_from(runtime.config.max_data_bytes.bytes()).unwrap_or(usize::MAX);
    output.data = output.data.map(|data| data.guarded(keys.clone(), max_data_bytes));
    let mut draft = Draft {
        prefix: code.map(|code| code.with("").to_string()).unwrap_or_default(),
        body: std::mem::take(&mut output.text),
        shape: std::mem::take(&mut output.shape),
    };
    draft.hide(&keys, output.truncated);
    let limit = Some(runtime.config.max_output_tokens).filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let budget = Budget { limit, tokenizer: runtime.ports.get().ok() };
    // A token is at least a byte, so a short result needs neither the tokenizer nor another thread.
    let short = (draft.body.len() <= limit).then(|| draft.whole()).flatten().filter(|text| text.len() <= limit);
    let (text, cut) = match short {
        Some(text) => (text, false),
        None => {
            let store = store();
            blocking(move || Ok(draft.fit(&budget, store))).await?
        }
    };
    output.text = text;
    output.truncated |= cut;
    match code {
        Some(code) => {
            let mut error = code.with(&output.text[code.with("").to_string().len()..]);
            error.change = output.change;
            Err(error)
        }
        None => Ok(output),
    }
}

struct Budget {
    limit: usize,
    tokenizer: Option<Arc<dyn Tokenizer>>,
}

impl Budget {
    fn max_bytes(&self) -> usize {
        self.limit.saturating_mul(MAX_BYTES_PER_TOKEN)
    }

    fn allows(&self, text: &str) -> bool {
        text.len() <= self.limit
            || (text.len() <= self.max_bytes() && self.tokenizer.as_ref().is_some_and(|t| t.count(text) <= self.limit))
    }

    /// The fullest `render(kept bytes)` that fits, to within a few per cent.
    fn fullest(&self, most: usize, render: impl Fn(usize) -> Option<String>) -> Option<String> {
        let (mut low, mut high) = (0, most.min(self.max_bytes()));
        let mut best = render(high).filter(|text| self.allows(text));
        if best.is_some() {
            return best;
        }
        while high - low > (low / 64).max(1) {
            let middle = low.midpoint(high);
            match render(middle) {
                Some(text) if !self.allows(&text) => high = middle,
                fitting => (low, best) = (middle, fitting.or(best)),
            }
        }
        best
    }
}

struct Draft {
    /// `error[code]: `, which counts against the budget.
    prefix: String,
    body: String,
    shape: Shape,
}

impl Draft {
    fn hide(&mut self, keys: &Keys, was_cut: bool) {
        let Shape { max_bytes, pages, notes, summary, .. } = &mut self.shape;
        let offsets = max_bytes.iter_mut().chain(pages.iter_mut().flat_map(|pages| &mut pages.starts));
        self.body = keys.hide_moving(std::mem::take(&mut self.body), was_cut, offsets);
        let names = pages.iter_mut().flat_map(|pages| &mut pages.outline).map(|heading| &mut heading.name);
        for note in notes.iter_mut().chain(summary).chain(names) {
            *note = keys.hide(std::mem::take(note));
        }
    }

    /// The text, when neither the tool's own limit nor its window leaves anything out.
    fn whole(&self) -> Option<String> {
        let capped = self.shape.max_bytes.is_some_and(|max| max < self.body.len());
        (!capped && self.next_page().is_none()).then(|| self.assemble(&[&self.body], false))
    }

    /// The markers for what follows the tool's own windows, if anything does.
    fn next_page(&self) -> Option<String> {
        let markers = self.shape.pages.iter().filter_map(|pages| page_marker(pages, pages.starts.len()));
        markers.reduce(|all, marker| format!("{all}\n{marker}"))
    }

    fn assemble(&self, parts: &[&str], cut: bool) -> String {
        let remarks = self.shape.summary.iter().filter(|_| cut).chain(&self.shape.notes);
        let remarks: Vec<String> = remarks.map(|remark| format!("[{remark}]")).collect();
        let mut text = self.prefix.clone();
        for part in parts.iter().copied().chain(remarks.iter().map(String::as_str)).filter(|part| !part.is_empty()) {
            if text.len() > self.prefix.len() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(part);
        }
        text
    }

    fn fit(mut self, budget: &Budget, store: Option<Arc<dyn OutputStore>>) -> (String, bool) {
        let whole = (self.body.len() <= budget.max_bytes()).then(|| self.whole()).flatten();
        if let Some(text) = whole.filter(|text| budget.allows(text)) {
            return (text, false);
        }
        let for_outlines = (budget.limit / 2).min(MAX_OUTLINE_BYTES);
        let has_outlines = self.shape.pages.iter().any(|pages| !pages.outline.is_empty());
        let outlined = has_outlines.then(|| self.cut_at_a_page(budget, for_outlines)).flatten();
        if let Some(text) = outlined.or_else(|| self.cut_at_a_page(budget, 0)) {
            return (text, true);
        }
        if let Some(marker) = self.next_page() {
            self.body = format!("{}\n{marker}", self.body.trim_end_matches('\n'));
        }
        // Remarks that would crowd out the text are cut with it.
        if !budget.allows(&self.assemble(&[], true).repeat(3)) {
            self.body = self.assemble(&[&self.body], true).split_off(self.prefix.len());
            (self.shape.notes, self.shape.summary) = (Vec::new(), None);
        }
        let id = store
            .ok_or_else(|| "Ask for less".to_owned())
            .and_then(|store| store.put(&storable(&self.body)).map_err(|e| e.message().into()));
        let most = self.shape.max_bytes.unwrap_or(usize::MAX).min(self.body.len().saturating_sub(1));
        let lines = memchr::memchr_iter(b'\n', self.body.as_bytes()).count() + usize::from(!self.body.ends_with('\n'));
        let marked = |kept: usize, marker: &dyn Fn(&str, &str) -> String| {
            let (head, tail) = self.ends(kept);
            Some(self.assemble(&[head, &marker(head, tail), tail], true))
        };
        let full = |head: &str, tail: &str| {
            let missing_lines = lines.saturating_sub(head.matches('\n').count() + tail.lines().count()).max(1);
            let size = human_size((self.body.len() - head.len() - tail.len()) as u64);
            let missing = format!("{} ({size}) not shown", counted(missing_lines, "line"));
            match &id {
                Ok(id) => format!("[truncated: {missing}. Next: {}]", self.read_on(id, head.len())),
                Err(reason) => format!("[truncated: {missing}, and not kept. {reason}]"),
            }
        };
        let terse = |head: &str, _: &str| match &id {
            Ok(id) => format!("[truncated: {}]", self.read_on(id, head.len())),
            Err(_) => BARE_MARKER.to_owned(),
        };
        let text = budget
            .fullest(most, |kept| marked(kept, &full))
            .or_else(|| budget.fullest(most, |kept| marked(kept, &terse)))
            .or_else(|| budget.fullest(most, |kept| marked(kept, &|_, _| BARE_MARKER.to_owned())));
        (text.unwrap_or_else(|| format!("{}{BARE_MARKER}", self.prefix)), true)
    }

    /// Each window gets the same number of bytes, and what a short one leaves goes to the others.
    fn cut_at_a_page(&self, budget: &Budget, for_outlines: usize) -> Option<String> {
        let windows = &self.shape.pages;
        let start_of = |index: usize| windows.get(index).and_then(|pages| pages.starts.first().copied());
        let for_each_outline = for_outlines.checked_div(windows.len())?;
        budget.fullest(self.body.len(), |kept| {
            let mut parts = Vec::new();
            for (index, pages) in windows.iter().enumerate() {
                let (start, end) = (start_of(index)?, start_of(index + 1).unwrap_or(self.body.len()));
                let begun = pages.starts.partition_point(|at| *at <= start + kept);
                let lines = if start + kept >= end { pages.starts.len() } else { begun.saturating_sub(1) };
                let shown = self.body.get(start..pages.starts.get(lines).copied().unwrap_or(end));
                parts.push(shown.filter(|_| lines > 0)?.to_owned());
                if let Some(marker) = page_marker(pages, lines) {
                    parts.extend([marker, outline_of_rest(pages, lines, for_each_outline)]);
                }
            }
            Some(self.assemble(&parts.iter().map(String::as_str).collect::<Vec<_>>(), true))
        })
    }

    /// The start and the end that `kept` bytes buy. Each stops at a line's edge unless that wastes over half of it.
    fn ends(&self, kept: usize) -> (&str, &str) {
        let body = self.body.as_str();
        let for_head = if self.shape.keep_ends { kept * 2 / 5 } else { kept };
        let head = &body[..body.floor_char_boundary(for_head)];
        let head = head.rfind('\n').filter(|at| at * 2 >= head.len()).map_or(head, |at| &head[..=at]);
        let tail = &body[body.ceil_char_boundary(body.len() - (kept - for_head))..];
        let tail = tail.find('\n').filter(|at| at * 2 <= tail.len()).map_or(tail, |at| &tail[at + 1..]);
        (head, tail)
    }

    fn read_on(&self, id: &str, shown_bytes: usize) -> String {
        let mut end = 0;
        let shown_rows = rows(&self.body).take_while(|row| {
            end += row.len();
            end <= shown_bytes
        });
        format!("read_output {}", json!({"id": id, "start_line": shown_rows.count() + 1}))
    }
}

/// The text, less its middle if it is too big to keep.
fn storable(body: &str) -> std::borrow::Cow<'_, str> {
    if body.len() <= MAX_STORED_BYTES {
        return body.into();
    }
    let head = &body[..body.floor_char_boundary(MAX_STORED_BYTES / 2)];
    let tail = &body[body.ceil_char_boundary(body.len() - MAX_STORED_BYTES / 2)..];
    let lost = human_size((body.len() - head.len() - tail.len()) as u64);
    format!("{head}\n[truncated: {lost} here was too much to keep]\n{tail}").into()
}

/// The definitions that follow the first `shown` lines of a window, as many levels deep as fit in `room` bytes.
fn outline_of_rest(pages: &Pages, shown: usize, room: usize) -> String {
    let (next, last) = (pages.first_line + shown as u64, pages.last_line.unwrap_or(u64::MAX));
    let mut rest: Vec<&Heading> =
        pages.outline.iter().filter(|heading| heading.last_line >= next && heading.first_line <= last).collect();
    let entry = |heading: &&Heading| format!("\n{}{} {}", " ".repeat(heading.depth), heading.lines(), heading.name);
    let size = |headings: &[&Heading]| headings.iter().map(|heading| heading.name.len() + 12).sum::<usize>();
    // The methods of the one class that is left say more than the class alone.
    while size(&rest) > room
        && let Some(deepest) = rest.iter().map(|heading| heading.depth).max()
        && rest.iter().filter(|heading| heading.depth < deepest).count() > deepest
    {
        rest.retain(|heading| heading.depth < deepest);
    }
    let mut used = 0;
    let fitting = rest.iter().map(entry).take_while(|entry| {
        used += entry.len();
        used <= room
    });
    let entries: Vec<String> = fitting.collect();
    match (entries.len(), rest.len() - entries.len()) {
        (0, _) => String::new(),
        (_, 0) => format!("[they hold:{}]", entries.concat()),
        (_, more) => format!("[they hold:{}\nand {more} more]", entries.concat()),
    }
}

/// The marker for a window that shows `shown` lines, or `None` if nothing that was asked for follows them.
fn page_marker(pages: &Pages, shown: usize) -> Option<String> {
    let next = pages.first_line + shown as u64;
    let missing = match (pages.last_line, &pages.rest) {
        (Some(last), _) if last == next => format!("line {next}"),
        (Some(last), _) if last > next => format!("lines {next}-{last}"),
        (None, Some(rest)) => format!("lines from {next} on (about {rest})"),
        _ => return None,
    };
    let mut arguments = pages.arguments.clone();
    arguments["start_line"] = next.into();
    Some(format!("[truncated: {missing} not shown. Next: {} {arguments}]", pages.tool))
}
