//! The few settings that say how a repository is stored.
//!
//! Git reads these from the repository's own `config` alone and follows no `include` for them, so neither does this.

use std::io;
use std::path::Path;

use super::bytes::{lines, split_at_byte};
use super::files::Files;
use super::id::HashKind;

pub struct Config {
    text: Vec<u8>,
}

impl Config {
    /// A missing file has no settings.
    pub fn read(file: &Path, files: &dyn Files) -> io::Result<Self> {
        Ok(Self { text: files.read(file)?.unwrap_or_default() })
    }

    pub fn hash_kind(&self) -> HashKind {
        match self.get("extensions", "objectformat").as_deref() {
            Some(b"sha256") => HashKind::Sha256,
            _ => HashKind::Sha1,
        }
    }

    pub fn uses_reftable(&self) -> bool {
        self.get("extensions", "refstorage").is_some_and(|format| format == b"reftable")
    }

    /// The last value of `key` in a section that has no subsection.
    pub fn get(&self, section: &str, key: &str) -> Option<Vec<u8>> {
        let mut is_in_section = false;
        let mut found = None;
        for line in lines(&self.text) {
            let mut line = line.trim_ascii();
            if let Some((header, rest)) = line.strip_prefix(b"[").and_then(|line| split_at_byte(line, b']')) {
                is_in_section = header.eq_ignore_ascii_case(section.as_bytes());
                line = rest;
            }
            if is_in_section
                && let Some((name, value)) = split_at_byte(line, b'=')
                && name.trim_ascii().eq_ignore_ascii_case(key.as_bytes())
            {
                found = Some(value);
            }
        }
        found.map(unquote)
    }
}

/// A value without its quotes, its escapes and the comment after it.
fn unquote(written: &[u8]) -> Vec<u8> {
    let mut value = Vec::new();
    let mut is_quoted = false;
    // Spaces count only if something follows them, or in quotes.
    let mut length = 0;
    let mut bytes = written.trim_ascii().iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'#' | b';' if !is_quoted => break,
            b'\\' => value.extend(bytes.next().map(|escaped| match escaped {
                b'n' => b'\n',
                b't' => b'\t',
                other => other,
            })),
            other => value.push(other),
        }
        if is_quoted || !byte.is_ascii_whitespace() {
            length = value.len();
        }
    }
    value.truncate(length);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_value_of_the_plain_section_counts() {
        let text = b"[core]\nworktree = a\n[Core] WorkTree = \"b #\\\"\" c ; no\n[core \"x\"]\nworktree = d\n";
        let config = Config { text: text.to_vec() };
        assert_eq!(config.get("core", "worktree").unwrap(), b"b #\" c");
        assert_eq!(config.get("core", "bare"), None);
    }
}
