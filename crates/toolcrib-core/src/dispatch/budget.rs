//! Fits every result, markers and errors included, to `max_output_tokens`.

use std::sync::Arc;

use serde_json::json;

use super::{Dispatcher, Runtime};
use crate::call::Done;
use crate::config::Keys;
use crate::output::Shape;
use crate::outputs::{MAX_STORED_BYTES, OutputStore, rows};
use crate::text::{counted, human_size};
use crate::{Output, Pages, Result, Tokenizer, blocking};

/// No real text averages more bytes a token, so longer text is cut without being counted.
const MAX_BYTES_PER_TOKEN: usize = 16;

const BARE_MARKER: &str = "[truncated]";

/// Turns an outcome into what the caller gets: with what the call has `done`, keys hidden, and within the limits.
pub(super) async fn render(
    result: Result<Output>,
    done: Done,
    runtime: Runtime,
    dispatcher: &Dispatcher,
) -> Result<Output> {
    let keys = runtime.config.keys();
    let (mut output, code) = match result {
        Ok(output) => (output, None),
        Err(error) => (Output::new(error.message()).keep_ends(), Some(error.code())),
    };
    let advice = output.shape.advice.drain(..).filter(|(tool, _)| dispatcher.offers(tool));
    output.shape.notes.extend(advice.map(|(_, advice)| advice).chain(done.notes));
    output.change = done.change;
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
            let store = runtime.ports.get().ok().filter(|_| dispatcher.offers("read_output"));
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
        for note in notes.iter_mut().chain(summary) {
            *note = keys.hide(std::mem::take(note));
        }
    }

    /// The text, when neither the tool's own limit nor its window leaves anything out.
    fn whole(&self) -> Option<String> {
        let capped = self.shape.max_bytes.is_some_and(|max| max < self.body.len());
        (!capped && self.next_page().is_none()).then(|| self.assemble(&[&self.body], false))
    }

    /// The marker for what follows the tool's own window, if anything does.
    fn next_page(&self) -> Option<String> {
        self.shape.pages.as_ref().and_then(|pages| page_marker(pages, pages.starts.len()))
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
        if let Some(text) = self.cut_at_a_page(budget) {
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
            .and_then(|store| store.put(&self.storable()).map_err(|e| e.message().into()));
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

    fn cut_at_a_page(&self, budget: &Budget) -> Option<String> {
        let pages = self.shape.pages.as_ref()?;
        let end_of = |lines: usize| pages.starts.get(lines).copied().unwrap_or(self.body.len());
        budget.fullest(self.body.len(), |kept| {
            let begun = pages.starts.partition_point(|start| *start <= kept);
            let lines = if kept == self.body.len() { pages.starts.len() } else { begun.saturating_sub(1) };
            let marker = page_marker(pages, lines).unwrap_or_default();
            let shown = self.body.get(..end_of(lines)).filter(|_| lines > 0)?;
            Some(self.assemble(&[shown, &marker], true))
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

    /// The body, less its middle if it is too big to keep.
    fn storable(&self) -> std::borrow::Cow<'_, str> {
        let body = self.body.as_str();
        if body.len() <= MAX_STORED_BYTES {
            return body.into();
        }
        let head = &body[..body.floor_char_boundary(MAX_STORED_BYTES / 2)];
        let tail = &body[body.ceil_char_boundary(body.len() - MAX_STORED_BYTES / 2)..];
        let lost = human_size((body.len() - head.len() - tail.len()) as u64);
        format!("{head}\n[truncated: {lost} here was too much to keep]\n{tail}").into()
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
