//! JSON with comments, trailing commas and several values, checked and compacted in one pass.

use std::ops::Range;

use toolcrib_core::text::{counted, shorten};

use super::{Document, Fault, MAX_DEPTH, line_at};
use crate::data::compact::{number_length, push_quoted};

/// Reads one value, or several as an array. With `lines`, the file is a list of records however many it has.
pub(super) fn convert(text: &str, lines: bool) -> Result<Document, Fault> {
    let mut scanner = Scanner::new(text);
    let mut notes = Vec::new();
    let count = match scanner.values() {
        Ok(count) => count,
        Err(fault) => {
            scanner = Scanner::new(text);
            let records = scanner.records();
            if !records.are_plausible(lines) {
                return Err(fault);
            }
            notes.extend(records.note(text));
            records.whole
        }
    };

    let Scanner { mut json, repeated_key, non_finite, .. } = scanner;
    match count {
        0 if !lines => return Err(Fault::at(0, "it is empty")),
        1 if !lines => {}
        1 if json.starts_with('[') => notes.push("the file holds one array, not one value a line".to_owned()),
        _ => {
            json.insert(0, '[');
            json.push(']');
            notes.extend((!lines).then(|| format!("{count} values, read as one array")));
        }
    }
    notes.extend(repeated_key.map(|(key, offset)| {
        format!("line {}: the key {key} is repeated; a query sees only its last value", line_at(text, offset))
    }));
    notes.extend(non_finite.map(|offset| {
        format!("line {}: JSON has no NaN or Infinity, so they are given as text", line_at(text, offset))
    }));
    Ok(Document { json, notes })
}

/// Also rejects a trailing comma, unless comments show that the file is meant for a lenient reader, and a second
/// value, unless the file is one of `lines`.
pub(super) fn check_plain(text: &str, lines: bool) -> Result<(), Fault> {
    let mut scanner = Scanner::new(text);
    if lines {
        scanner.values()?;
    } else {
        scanner.value(0)?;
        if scanner.peek()?.is_some() {
            return Err(scanner.expected("the end of the file"));
        }
    }
    match scanner.trailing_comma.filter(|_| !scanner.has_comments) {
        Some(offset) => Err(Fault::at(offset, "plain JSON allows no comma after the last item")),
        None => Ok(()),
    }
}

/// What came of reading each line by itself.
#[derive(Default)]
struct Records {
    whole: usize,
    broken: usize,
    first_fault: Option<Fault>,
    starts_broken: bool,
}

impl Records {
    /// Whether this is a log with some lines cut, as a crash or a running writer leaves it, and not one damaged value.
    fn are_plausible(&self, is_named_as_lines: bool) -> bool {
        self.whole >= self.broken.max(1) && (is_named_as_lines || (self.whole > 1 && !self.starts_broken))
    }

    fn note(&self, text: &str) -> Option<String> {
        let Fault { offset, message, .. } = self.first_fault.as_ref()?;
        let (count, line) = (counted(self.broken, "cut or damaged line"), line_at(text, *offset));
        Some(format!("{count} left out, the first on line {line}: {message}"))
    }
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    json: String,
    /// The keys of the open objects: where each is in `json`, and where in `text`.
    keys: Vec<(Range<usize>, usize)>,
    repeated_key: Option<(String, usize)>,
    non_finite: Option<usize>,
    trailing_comma: Option<usize>,
    has_comments: bool,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, json: String::with_capacity(text.len() + 2), ..Self::default() }
    }

    /// Reads all the values at the top, with commas between them, and counts them.
    fn values(&mut self) -> Result<usize, Fault> {
        let (mut count, mut previous_end) = (0, 0);
        while let Some(next) = self.peek()? {
            if count > 0 {
                let apart = matches!(next, b'{' | b'[') || self.text[previous_end..self.at].contains(['\n', '\r']);
                if !apart {
                    return Err(self.expected("the end, or another value on a new line"));
                }
                self.json.push(',');
            }
            self.value(0)?;
            (count, previous_end) = (count + 1, self.at);
        }
        Ok(count)
    }

    /// Reads an object or an array from each line, and passes over the lines that hold no whole one.
    fn records(&mut self) -> Records {
        let (text, mut records) = (self.text, Records::default());
        let mut end = 0;
        for line in text.split_inclusive(['\n', '\r']) {
            self.at = end;
            end += line.len();
            self.text = &text[..end - usize::from(line.ends_with(['\n', '\r']))];
            if matches!(self.peek(), Ok(None)) {
                continue;
            }

            let length = self.json.len();
            self.json.push_str(if records.whole > 0 { "," } else { "" });
            match self.record() {
                Ok(()) => records.whole += 1,
                Err(fault) => {
                    self.json.truncate(length);
                    self.keys.clear();
                    records.starts_broken |= records.whole == 0;
                    records.broken += 1;
                    records.first_fault.get_or_insert(fault);
                }
            }
        }
        records
    }

    fn record(&mut self) -> Result<(), Fault> {
        if !matches!(self.peek()?, Some(b'{' | b'[')) {
            return Err(self.expected("an object or an array"));
        }
        self.value(0)?;
        match self.peek()? {
            Some(_) => Err(self.expected("the end of the line")),
            None => Ok(()),
        }
    }

    /// The next byte that is neither white space nor part of a comment.
    fn peek(&mut self) -> Result<Option<u8>, Fault> {
        let bytes = self.text.as_bytes();
        loop {
            match bytes.get(self.at) {
                Some(b' ' | b'\n' | b'\t' | b'\r') => self.at += 1,
                Some(b'/') => self.comment()?,
                next => return Ok(next.copied()),
            }
        }
    }

    fn comment(&mut self) -> Result<(), Fault> {
        let rest = &self.text[self.at..];
        self.at += match rest.get(..2) {
            Some("//") => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            Some("/*") => rest[2..].find("*/").ok_or_else(|| Fault::at(self.at, "this comment is never closed"))? + 4,
            _ => return Err(Fault::at(self.at, "a comment starts with `//` or `/*`")),
        };
        self.has_comments = true;
        Ok(())
    }

    fn expected(&self, what: &str) -> Fault {
        let found = match self.text[self.at..].chars().next() {
            None => "the end; the text may have been cut short".to_owned(),
            Some('\'' | '“' | '”') => "another kind of quote; JSON strings take plain double quotes".to_owned(),
            Some(visible) if visible.is_ascii_graphic() || visible.is_alphanumeric() => format!("`{visible}`"),
            Some(other) => format!("U+{:04X}", u32::from(other)),
        };
        Fault::at(self.at, format!("expected {what}, found {found}"))
    }

    fn copy(&mut self, length: usize) {
        self.json.push_str(&self.text[self.at..self.at + length]);
        self.at += length;
    }

    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        match self.peek()? {
            Some(b'"') => self.string(),
            Some(b'{' | b'[') if depth >= MAX_DEPTH => Err(Fault::too_deep(self.at)),
            Some(b'{') => self.container(b'}', depth),
            Some(b'[') => self.container(b']', depth),
            _ => self.word(),
        }
    }

    fn container(&mut self, close: u8, depth: usize) -> Result<(), Fault> {
        let first_key = self.keys.len();
        self.copy(1);
        let mut more = self.peek()? != Some(close);
        while more {
            if close == b'}' {
                self.key()?;
            }
            self.value(depth + 1)?;
            match self.peek()? {
                Some(b',') => {
                    let comma = self.at;
                    self.at += 1;
                    more = self.peek()? != Some(close);
                    match more {
                        true => self.json.push(','),
                        false => self.trailing_comma = self.trailing_comma.or(Some(comma)),
                    }
                }
                Some(next) if next == close => more = false,
                _ => return Err(self.expected(&format!("`,` or `{}`", char::from(close)))),
            }
        }
        self.copy(1);
        self.close_keys(first_key);
        Ok(())
    }

    fn key(&mut self) -> Result<(), Fault> {
        if self.peek()? != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let (start, offset) = (self.json.len(), self.at);
        self.string()?;
        self.keys.push((start..self.json.len(), offset));
        if self.peek()? != Some(b':') {
            return Err(self.expected("`:`"));
        }
        self.copy(1);
        Ok(())
    }

    /// Forgets the keys of the object that just ended, and records the first that is found twice.
    fn close_keys(&mut self, first: usize) {
        if self.repeated_key.is_none() {
            let spelling = |key: &(Range<usize>, usize)| (key.0.len(), &self.json.as_bytes()[key.0.clone()]);
            let keys = &mut self.keys[first..];
            keys.sort_unstable_by(|a, b| spelling(a).cmp(&spelling(b)));
            self.repeated_key = keys
                .windows(2)
                .find(|pair| spelling(&pair[0]) == spelling(&pair[1]))
                .map(|pair| (shorten(&self.json[pair[0].0.clone()], 60).into_owned(), pair[0].1.max(pair[1].1)));
        }
        self.keys.truncate(first);
    }

    fn string(&mut self) -> Result<(), Fault> {
        let bytes = &self.text.as_bytes()[self.at..];
        let (mut end, mut respell) = (1, false);
        loop {
            end += bytes[end..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            end += match bytes[end..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'/', ..] => {
                    respell = true;
                    2
                }
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                    respell = true;
                    6
                }
                [b'\\', ..] => return Err(Fault::at(self.at + end, "unknown escape; a backslash is written `\\\\`")),
                [] | [b'\n' | b'\r', ..] => return Err(Fault::at(self.at, "this string is not closed on its line")),
                _ => return Err(Fault::at(self.at + end, "a tab or control character in a string must be escaped")),
            };
        }
        // One spelling for each text lets keys be compared as bytes. Half a surrogate pair stays as it was written.
        let spelled = &self.text[self.at..=self.at + end];
        match respell.then(|| serde_json::from_str::<String>(spelled).ok()).flatten() {
            Some(text) => push_quoted(&mut self.json, &text),
            None => self.json.push_str(spelled),
        }
        self.at += spelled.len();
        Ok(())
    }

    fn word(&mut self) -> Result<(), Fault> {
        let rest = &self.text[self.at..];
        let length = number_length(rest.as_bytes());
        if length > 0 && rest.as_bytes().get(length).is_some_and(u8::is_ascii_digit) {
            return Err(Fault::at(self.at, "a number cannot have a leading zero; put it in quotes"));
        } else if length > 0 {
            self.copy(length);
        } else if let Some(word) = ["true", "false", "null"].iter().find(|word| rest.starts_with(**word)) {
            self.copy(word.len());
        } else if let Some(word) = ["NaN", "Infinity", "-Infinity"].iter().find(|word| rest.starts_with(**word)) {
            self.non_finite.get_or_insert(self.at);
            push_quoted(&mut self.json, word);
            self.at += word.len();
        } else {
            return Err(self.expected("a value"));
        }
        Ok(())
    }
}
