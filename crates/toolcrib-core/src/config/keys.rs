//! Keeps the operator's credentials out of everything that is shown or stored.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde_json::Value;

use super::{Config, Fact, Secret};

/// Hiding a shorter key would garble ordinary text.
const MIN_KEY_BYTES: usize = 8;
/// The least of a key's start or end that is hidden where text was cut.
const MIN_PIECE_BYTES: usize = 4;
/// What follows the text before a cut, and what precedes the text after one.
const AFTER_A_HEAD: [&str; 2] = ["…", "\n[truncated"];
const BEFORE_A_TAIL: [&str; 2] = ["…", "too much to keep]\n"];

/// The credentials in the settings.
#[derive(Clone, Default)]
pub struct Keys(Vec<String>);

/// Values to hide that are learnt after the settings were read. Clones share them.
#[derive(Clone, Default, Serialize)]
pub struct SecretValues(#[serde(skip)] Arc<Mutex<BTreeSet<String>>>);

impl SecretValues {
    pub fn add(&self, values: impl IntoIterator<Item = String>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(values);
    }
}

impl Keys {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `text` holds a whole key.
    pub fn are_in(&self, text: &str) -> bool {
        self.iter().any(|key| text.contains(key))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Hides each key, and each piece of one that touches the marker of a cut.
    pub fn hide(&self, text: String) -> String {
        self.hide_moving(text, false, [])
    }

    /// As [`Keys::hide`], for a piece of a stream, which may start or end within a key.
    pub fn hide_in_piece(&self, bytes: &[u8]) -> Vec<u8> {
        let mut hidden = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            hidden.extend(self.hide_moving(chunk.valid().to_owned(), true, []).as_bytes());
            hidden.extend(chunk.invalid());
        }
        hidden
    }

    /// Hides the keys in every text of `value`.
    pub fn hide_in_data(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => *text = self.hide(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_data(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.hide_in_data(field));
                *fields = std::mem::take(fields).into_iter().map(|(name, field)| (self.hide(name), field)).collect();
            }
            _ => {}
        }
    }

    /// How many bytes at the end of `bytes` could be the start of a key.
    pub fn unfinished(&self, bytes: &[u8]) -> usize {
        self.iter().filter_map(|key| start_of(key, bytes)).max().unwrap_or(0)
    }

    /// Hides keys, and moves each of `offsets` to the same place in the result.
    pub(crate) fn hide_moving<'a>(
        &self,
        text: String,
        ends_are_cuts: bool,
        offsets: impl IntoIterator<Item = &'a mut usize>,
    ) -> String {
        let spans = self.spans(&text, ends_are_cuts);
        if spans.is_empty() {
            return text;
        }
        let (mut hidden, mut new_ends, mut done) = (String::new(), Vec::new(), 0);
        for span in &spans {
            hidden.extend([&text[done..span.start], Secret::HIDDEN]);
            new_ends.push(hidden.len());
            done = span.end;
        }
        for offset in offsets {
            if let Some(last) = spans.partition_point(|span| span.start < *offset).checked_sub(1) {
                *offset = new_ends[last].saturating_add(offset.saturating_sub(spans[last].end));
            }
        }
        hidden + &text[done..]
    }

    /// What to hide, in order and without overlaps.
    fn spans(&self, text: &str, ends_are_cuts: bool) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        for key in self.iter() {
            spans.extend(text.match_indices(key).map(|(at, _)| at..at + key.len()));
            let heads = AFTER_A_HEAD.iter().flat_map(|marker| text.match_indices(marker)).map(|(at, _)| at);
            for end in heads.chain(ends_are_cuts.then_some(text.len())) {
                spans.extend(start_of(key, &text.as_bytes()[..end]).map(|length| end - length..end));
            }
            let tails = BEFORE_A_TAIL.iter().flat_map(|marker| text.match_indices(marker));
            for start in tails.map(|(at, marker)| at + marker.len()).chain(ends_are_cuts.then_some(0)) {
                let mut pieces = key.char_indices().map(|(at, _)| &key[at..]);
                let piece = pieces.find(|piece| piece.len() >= MIN_PIECE_BYTES && text[start..].starts_with(piece));
                spans.extend(piece.map(|piece| start..start + piece.len()));
            }
        }
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        spans
    }
}

/// The length of the longest start of `key`, short of all of it, that `bytes` end with.
fn start_of(key: &str, bytes: &[u8]) -> Option<usize> {
    (MIN_PIECE_BYTES..key.len()).rev().find(|length| bytes.ends_with(&key.as_bytes()[..*length]))
}

/// The `user:password` in a URL.
fn login_in(url: &str) -> Option<&str> {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    Some(after_scheme.split('/').next()?.rsplit_once('@')?.0)
}

impl Config {
    /// All that must never be shown: the settings' own keys, and the values in the secrets that commands may read.
    pub fn keys(&self) -> Keys {
        let Keys(mut keys) = self.own_keys();
        keys.extend(self.secret_values.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned());
        Keys(keys)
    }

    /// The keys in the settings themselves, which no child process gets.
    pub fn own_keys(&self) -> Keys {
        let credential = |(name, _): &(&String, &Secret)| {
            ["auth", "key", "token", "secret", "password", "cookie"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
        };
        let mounted = self.mcp_servers.values().flat_map(|server| server.headers.iter().chain(&server.env));
        let tokens = mounted.filter(credential).filter_map(|(_, value)| value.expose().rsplit(' ').next());
        let passwords = self.urls().filter_map(|url| login_in(url)?.rsplit(':').next());
        let keys = self.having(Fact::Key).filter_map(|(_, key)| key.text()).chain(tokens).chain(passwords);
        Keys(keys.filter(|key| key.len() >= MIN_KEY_BYTES).map(str::to_owned).collect())
    }

    fn urls(&self) -> impl Iterator<Item = &str> {
        let model = self.model.iter().map(|model| &model.base_url);
        let in_tables = self.mcp_servers.values().map(|server| &server.url).chain(model).flatten();
        self.having(Fact::Url).filter_map(|(_, url)| url.text()).chain(in_tables.map(String::as_str))
    }

    /// Hides the login and the query of each of the settings' URLs in `text`.
    pub(super) fn without_logins(&self, text: String) -> String {
        let hide = |text: String, login| text.replace(&format!("{login}@"), &format!("{}@", Secret::HIDDEN));
        let text = self.urls().filter_map(login_in).filter(|login| !login.is_empty()).fold(text, hide);
        let queries = self.urls().filter_map(|url| url.split_once('?')).filter(|(_, query)| !query.is_empty());
        queries.fold(text, |text, (_, query)| text.replace(&format!("?{query}"), &format!("?{}", Secret::HIDDEN)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "tvly-0123456789é0123";

    #[test]
    fn no_cut_leaves_more_than_three_bytes_of_a_key() {
        let keys = Keys(vec![KEY.into()]);
        for (at, _) in KEY.char_indices().skip(1) {
            let shown = |piece: &'static str| if piece.len() < 4 { piece } else { "<hidden>" };
            let (head, tail) = KEY.split_at(at);
            assert_eq!(keys.hide(format!("a {head}…{tail} b")), format!("a {}…{} b", shown(head), shown(tail)));
            let piece = keys.hide_in_piece(format!("{tail} {head}").as_bytes());
            assert_eq!(piece, format!("{} {}", shown(tail), shown(head)).as_bytes());
        }
        assert_eq!(keys.hide("tvly-0123 is no key".into()), "tvly-0123 is no key");
    }

    #[test]
    fn offsets_follow_the_text() {
        let mut starts = [0, KEY.len() + 1, KEY.len() + 3];
        let hidden = Keys(vec![KEY.into()]).hide_moving(format!("{KEY}\na\n{KEY}"), false, &mut starts);
        assert_eq!((hidden.as_str(), starts), ("<hidden>\na\n<hidden>", [0, 9, 11]));
    }
}
