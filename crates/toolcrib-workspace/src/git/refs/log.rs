//! Reflogs, as lists of lines in the form that git's files have:
//!
//! ```text
//! <old id> <new id> <name> <<email>> <seconds> <zone>\t<message>
//! ```
//!
//! A change to a log is the lines that it lost and gained. Undo takes out those gained and puts back those lost, and
//! leaves whatever was logged since. So a log never causes a conflict.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::git::bytes::{Bytes, split_at_byte};
use crate::git::id::ObjectId;

/// The fields of a line.
pub struct LogEntry<'a> {
    pub old: ObjectId,
    pub new: ObjectId,
    pub name: &'a [u8],
    pub email: &'a [u8],
    pub seconds: u64,
    /// Hours and minutes as one decimal number: -0130 is -130. Git puts the same number in a reftable.
    pub zone: i16,
    pub message: &'a [u8],
}

impl<'a> LogEntry<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (fields, message) = split_at_byte(line, b'\t').unwrap_or((line, b""));
        let (old, fields) = split_at_byte(fields, b' ')?;
        let (new, fields) = split_at_byte(fields, b' ')?;
        let (name, fields) = split_at_byte(fields, b'<')?;
        let (email, fields) = split_at_byte(fields, b'>')?;
        let (seconds, zone) = split_at_byte(fields.trim_ascii(), b' ')?;
        Some(Self {
            old: ObjectId::from_hex(old)?,
            new: ObjectId::from_hex(new)?,
            name: name.strip_suffix(b" ").unwrap_or(name),
            email,
            seconds: number(seconds)?,
            zone: number(zone)?,
            message,
        })
    }

    pub fn to_line(&self) -> Bytes {
        let ids = format!("{} {} ", self.old, self.new);
        let time = format!("> {} {:+05}", self.seconds, self.zone);
        let tab: &[u8] = if self.message.is_empty() { b"" } else { b"\t" };
        Bytes([ids.as_bytes(), self.name, b" <", self.email, time.as_bytes(), tab, self.message].concat())
    }
}

fn number<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// A line, and where its log had it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedLine {
    pub position: usize,
    /// How many equal lines came before it. Doing the same thing twice in one second logs the same line twice.
    pub copy: usize,
    pub text: Bytes,
}

/// The lines of `log` that `other` lacks.
pub fn only_in(log: &[Bytes], other: &[Bytes]) -> Vec<PlacedLine> {
    let shared: HashSet<(&Bytes, usize)> = with_copy_numbers(other).collect();
    let own = with_copy_numbers(log).enumerate().filter(|(_, line)| !shared.contains(line));
    own.map(|(position, (text, copy))| PlacedLine { position, copy, text: text.clone() }).collect()
}

pub fn remove(log: &mut Vec<Bytes>, lines: &[PlacedLine]) {
    // Usually they are still where they were, and then the cost does not grow with the log.
    if lines.iter().all(|line| log.get(line.position) == Some(&line.text)) {
        for line in lines.iter().rev() {
            if line.position < log.len() {
                log.remove(line.position);
            }
        }
        return;
    }

    let unwanted: HashSet<(&Bytes, usize)> = lines.iter().map(|line| (&line.text, line.copy)).collect();
    *log = with_copy_numbers(log).filter(|line| !unwanted.contains(line)).map(|(text, _)| text.clone()).collect();
}

/// Puts each line that the log lacks where it was. If older lines have gone since, it goes before any that is newer.
pub fn insert(log: &mut Vec<Bytes>, lines: &[PlacedLine]) {
    if lines.is_empty() {
        return;
    }
    let present: HashSet<(&Bytes, usize)> = with_copy_numbers(log).collect();
    let missing = lines.iter().filter(|line| !present.contains(&(&line.text, line.copy)));
    let seconds = |text: &[u8]| LogEntry::parse(text).map(|entry| entry.seconds);

    let mut merged = Vec::with_capacity(log.len() + lines.len());
    let mut others = log.iter().peekable();
    for line in missing {
        let is_newer = |other: &Bytes| seconds(other).zip(seconds(&line.text)).is_some_and(|(other, own)| other > own);
        while let Some(other) = others.next_if(|other| merged.len() < line.position && !is_newer(other)) {
            merged.push(other.clone());
        }
        merged.push(line.text.clone());
    }
    merged.extend(others.cloned());
    *log = merged;
}

fn with_copy_numbers(log: &[Bytes]) -> impl Iterator<Item = (&Bytes, usize)> {
    let mut counts: HashMap<&Bytes, usize> = HashMap::new();
    log.iter().map(move |text| {
        let count = counts.entry(text).or_default();
        *count += 1;
        (text, *count - 1)
    })
}

/// Blanks each line's old id. Dropping a stash rewrites that id in the next one, which is still the same stash.
pub fn unchain(log: &mut [Bytes]) {
    for line in log {
        if let Some(entry) = LogEntry::parse(line) {
            *line = LogEntry { old: ObjectId::null(entry.new.kind()), ..entry }.to_line();
        }
    }
}

/// The reverse of [`unchain`]: gives each line the new id of the one before as its old id.
pub fn chain(log: &mut [Bytes]) {
    let mut previous = None;
    for line in log {
        if let Some(entry) = LogEntry::parse(line) {
            let old = previous.replace(entry.new).unwrap_or(entry.old);
            *line = LogEntry { old, ..entry }.to_line();
        }
    }
}
