//! Reads one of git's configuration files, by the grammar in git's manual.
//!
//! It follows no `include`. The sandbox decides by this reader which settings a command may write, so it must find every
//! setting that git would. Where git would report an error, so does [`Config::is_valid`].

use std::io;
use std::iter::Peekable;
use std::path::Path;

use super::files::Files;
use super::id::HashKind;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// `section.name` or `section.subsection.name`. Only the subsection keeps its capitals.
    pub key: String,
    /// `None` for a bare key, which means true.
    pub value: Option<Vec<u8>>,
}

pub struct Config {
    /// In the file's order. After an error, those that came before it.
    pub settings: Vec<Setting>,
    pub is_valid: bool,
}

impl Config {
    /// A missing file has no settings.
    pub fn read(file: &Path, files: &dyn Files) -> io::Result<Self> {
        Ok(Self::parse(&files.read(file)?.unwrap_or_default()))
    }

    pub fn parse(text: &[u8]) -> Self {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let is_start_of_crlf = |at: &usize| text[*at..].starts_with(b"\r\n");
        let bytes = (0..text.len()).filter(|at| !is_start_of_crlf(at)).map(|at| text[at]);

        let mut settings = Vec::new();
        let is_parsed = Parser(bytes.peekable()).read_settings(&mut settings).is_some();
        // Git ends a key at a NUL, and would see another key than we do.
        Self { settings, is_valid: is_parsed && !text.contains(&0) }
    }

    pub fn hash_kind(&self) -> HashKind {
        match self.get("extensions.objectformat") {
            Some(b"sha256") => HashKind::Sha256,
            _ => HashKind::Sha1,
        }
    }

    pub fn uses_reftable(&self) -> bool {
        self.get("extensions.refstorage") == Some(b"reftable")
    }

    /// The last value of `key`.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.settings.iter().rfind(|setting| setting.key == key)?.value.as_deref()
    }
}

/// Each method gives `None` at a syntax error.
struct Parser<I: Iterator<Item = u8>>(Peekable<I>);

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'-'
}

impl<I: Iterator<Item = u8>> Parser<I> {
    fn read_settings(&mut self, settings: &mut Vec<Setting>) -> Option<()> {
        let mut section = String::new();
        while let Some(&byte) = self.0.peek() {
            match byte {
                b'#' | b';' => drop(self.take_while(|byte| *byte != b'\n')),
                b' ' | b'\t' | b'\r' | b'\n' => drop(self.0.next()),
                b'[' => section = self.read_heading()?,
                _ if byte.is_ascii_alphabetic() => settings.push(self.read_setting(&section)?),
                _ => return None,
            }
        }
        Some(())
    }

    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> Vec<u8> {
        std::iter::from_fn(|| self.0.next_if(&is_wanted)).collect()
    }

    fn next_in_line(&mut self) -> Option<u8> {
        self.0.next().filter(|byte| *byte != b'\n')
    }

    /// `[section]` or `[section "subsection"]`.
    fn read_heading(&mut self) -> Option<String> {
        self.0.next();
        let mut section = self.take_while(|byte| is_in_name(byte) || *byte == b'.').to_ascii_lowercase();

        if !self.take_while(is_blank).is_empty() {
            self.0.next_if_eq(&b'"')?;
            section.push(b'.');
            loop {
                match self.next_in_line()? {
                    b'"' => break,
                    b'\\' => section.push(self.next_in_line()?),
                    byte => section.push(byte),
                }
            }
        }
        self.0.next_if_eq(&b']')?;
        (!section.is_empty()).then(|| String::from_utf8_lossy(&section).into_owned())
    }

    fn read_setting(&mut self, section: &str) -> Option<Setting> {
        let name = self.take_while(is_in_name).to_ascii_lowercase();
        let key = format!("{section}.{}", String::from_utf8_lossy(&name));

        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
        match self.0.next() {
            None | Some(b'\n') => Some(Setting { key, value: None }),
            Some(b'=') => Some(Setting { key, value: Some(self.read_value()?) }),
            Some(_) => None,
        }
    }

    /// The rest of the line without its quotes, its escapes and its comment.
    fn read_value(&mut self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        let mut is_quoted = false;
        // Blanks outside quotes count only between other things.
        let mut blanks = Vec::new();

        while let Some(byte) = self.next_in_line() {
            if !is_quoted && is_blank(&byte) {
                blanks.extend((!value.is_empty()).then_some(byte));
                continue;
            }
            if !is_quoted && matches!(byte, b'#' | b';') {
                self.take_while(|byte| *byte != b'\n');
                break;
            }

            value.append(&mut blanks);
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.0.next() {
                    None | Some(b'\n') => {}
                    Some(b'n') => value.push(b'\n'),
                    Some(b't') => value.push(b'\t'),
                    Some(b'b') => value.push(0x08),
                    Some(escaped @ (b'\\' | b'"')) => value.push(escaped),
                    Some(_) => return None,
                },
                _ => value.push(byte),
            }
        }
        (!is_quoted).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_value_of_the_plain_section_counts() {
        let text = b"[core]\nworktree = a\n[Core] WorkTree = \"b #\\\"\" c ; no\n[core \"x\"]\nworktree = d\n";
        let config = Config::parse(text);
        assert_eq!(config.get("core.worktree").unwrap(), b"b #\" c");
        assert_eq!(config.get("core.bare"), None);
    }

    #[test]
    fn it_finds_what_git_finds_and_fails_where_git_fails() {
        const PIECES: [&str; 20] = [
            "[core]",
            "[A.b]",
            "[a \"B\\\"c\"]",
            "[",
            "]",
            "\n",
            "\n",
            "\r\n",
            "\r",
            " ",
            "k",
            "K-1",
            " = ",
            "=v",
            "\"",
            "\\\n",
            "\\n",
            "\\",
            "#",
            ";",
        ];
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("config");
        let mut random = fastrand::Rng::with_seed(7);
        let mut valid = 0;

        for _ in 0..400 {
            let pieces = (0..random.usize(1..8)).map(|_| PIECES[random.usize(..PIECES.len())]);
            let text = format!("\u{feff}[s]\nx=1{}", pieces.collect::<String>());
            std::fs::write(&file, &text).unwrap();
            let mut git = std::process::Command::new("git");
            let listed = git.args(["config", "--list", "--name-only", "--file"]).arg(&file).output().unwrap();

            let config = Config::parse(text.as_bytes());
            assert_eq!(config.is_valid, listed.status.success(), "{text:?}");
            if config.is_valid {
                let keys: String = config.settings.iter().map(|setting| format!("{}\n", setting.key)).collect();
                assert_eq!(keys, String::from_utf8_lossy(&listed.stdout), "{text:?}");
                valid += 1;
            }
        }
        assert!(valid > 100, "{valid}");
    }
}
