//! Finds the secrets in files that are not on the deny list: private keys, and logins among ordinary settings.
//!
//! Source code is full of words such as `token`, and its tests hold made-up keys. So logins are looked for only in the
//! files where package managers and other programs keep them, and a key only in a file that is one.
//!
//! ```text
//! registry=https://example.com/               registry=https://example.com/
//! //example.com/:_authToken=npm_4f2a…    ▶    //example.com/:_authToken=<hidden>
//! ```

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use toolcrib_core::config::Secret;

/// A larger file is no file of settings or keys, and is not searched.
pub const MAX_SEARCHED_BYTES: u64 = 256 << 10;

/// Every JSON file could be a service account's key. Those are small, and so only small ones are searched.
const MAX_JSON_BYTES: u64 = 16 << 10;

const SETTINGS_NAMES: &str = ".npmrc .pnpmrc auth.ini .yarnrc .yarnrc.yml bunfig.toml .bunfig.toml .envrc pip.conf \
    pip.ini uv.toml auth.toml auth.json credentials credentials.toml credentials.json settings.xml gradle.properties \
    nuget.config .gitconfig .mcp.json mcp.json kubeconfig .condarc .gemrc";
const SETTINGS_EXTENSIONS: [&str; 2] = ["env", "tfvars"];
const KEY_EXTENSIONS: [&str; 5] = ["pem", "key", "crt", "p8", "asc"];

/// In these directories, a file named `config` is one of settings too.
const SETTINGS_DIRECTORIES: [&str; 3] = [".git", ".cargo", ".docker"];

/// How a file of any name starts if it is a key. OpenSSL puts `Bag Attributes` before one that it has exported.
const KEY_STARTS: [&str; 4] = ["-----BEGIN ", "Bag Attributes", "PuTTY-User-Key-File", "# created: "];

/// The last group that matched is the secret.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    compile(&[
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*((?s:.)*?)\s*(?:-----END |\z)",
        r"Private-Lines: \d+\s+((?s:.)*?)\s*(?:Private-MAC|\z)",
        r"AGE-SECRET-KEY-(\w+)",
    ])
});
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    const NAME_ENDS: &str = "token|password|passwd|passphrase|secret|api[-_]?key|_key|key-data|_auth|\"auth|authident|\
                             extraheader|authorization";
    compile(&[
        &format!(
            r#"(?i:{NAME_ENDS})["']?[ \t]*(?:[=:>]|" value=)[ \t]*(?:"([^"\r\n]+)"|'([^'\r\n]+)'|([^\s<"'{{\[][^\r\n<]*))"#
        ),
        r#"://([^/\s@"':]*:[^/\s"']+@|[^/\s@"':]{20,}@)"#,
    ])
});

fn compile(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?-u){}", alternatives.join("|"))).expect("the pattern is valid")
}

/// What a file's name says that it may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    Settings,
    Key,
    Json,
    Anything,
}

impl Expected {
    fn of(path: &Path) -> Self {
        let lower = |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let name = lower(path.file_name());
        let extension = lower(path.extension());
        let is_config = lower(path.file_stem()) == "config" && path.parent().is_some_and(holds_settings);

        if is_config
            || SETTINGS_NAMES.split(' ').any(|known| known == name)
            || SETTINGS_EXTENSIONS.contains(&&*extension)
        {
            Self::Settings
        } else if KEY_EXTENSIONS.contains(&&*extension) {
            Self::Key
        } else if extension == "json" {
            Self::Json
        } else {
            Self::Anything
        }
    }
}

/// Whether a file's name is one under which keys or logins are usually kept.
pub fn is_named_as_secret(path: &Path) -> bool {
    matches!(Expected::of(path), Expected::Settings | Expected::Key)
}

/// Whether a directory's name is what marks a file in it as one of settings.
pub fn holds_settings(directory: &Path) -> bool {
    let is_submodules = || directory.ancestors().any(|above| above.ends_with(".git/modules"));
    SETTINGS_DIRECTORIES.iter().any(|name| directory.ends_with(name)) || is_submodules()
}

/// Whether a file is worth searching, by its name, its size and its first bytes.
fn may_hold_secrets(path: &Path, size: u64, start: impl FnOnce() -> Vec<u8>) -> bool {
    let starts_as_a_key = || {
        let start = without_nuls(&start());
        let text = start.iter().position(u8::is_ascii_graphic).map_or(&[][..], |first| &start[first..]);
        KEY_STARTS.iter().chain(&["AGE-SECRET-KEY-"]).any(|known| text.starts_with(known.as_bytes()))
    };
    (1..=MAX_SEARCHED_BYTES).contains(&size)
        && match Expected::of(path) {
            Expected::Settings | Expected::Key => true,
            Expected::Json => size <= MAX_JSON_BYTES,
            Expected::Anything => starts_as_a_key(),
        }
}

/// Makes ASCII of the ASCII in UTF-16, which is how some Windows programs save text.
fn without_nuls(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(|byte| *byte != 0).collect()
}

/// The content of a file that holds secrets, and where they are.
pub struct Secrets {
    content: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Secrets {
    /// The secrets in an open file, if it has any. It does not move the file's position.
    pub fn in_file(path: &Path, file: &File, size: u64) -> Option<Self> {
        let read = |length: u64| {
            let mut bytes = vec![0; length as usize];
            let count = file.read_at(&mut bytes, 0).unwrap_or(0);
            bytes.truncate(count);
            bytes
        };
        may_hold_secrets(path, size, || read(64)).then(|| Self::search(path, &read(size)))?
    }

    /// The same for content that has been read.
    pub fn in_bytes(path: &Path, content: &[u8]) -> Option<Self> {
        let start = || content.iter().copied().take(64).collect();
        may_hold_secrets(path, content.len() as u64, start).then(|| Self::search(path, content))?
    }

    fn search(path: &Path, content: &[u8]) -> Option<Self> {
        let has = |text: &str, content: &[u8]| memchr::memmem::find(content, text.as_bytes()).is_some();
        let content = match content {
            [0xFF, 0xFE, rest @ ..] | [0xFE, 0xFF, rest @ ..] => without_nuls(rest),
            _ => content.to_vec(),
        };

        let patterns: &[&LazyLock<Regex>] = match Expected::of(path) {
            Expected::Settings => &[&PRIVATE_KEY, &LOGIN],
            Expected::Json if !has("\"private_key\"", &content) => &[],
            _ => &[&PRIVATE_KEY],
        };
        let found = patterns.iter().flat_map(|pattern| pattern.captures_iter(&content));
        let secrets = found.filter_map(|groups| groups.iter().skip(1).flatten().last());
        let mut spans: Vec<_> = secrets.filter(|it| !is_placeholder(it.as_bytes())).map(|it| it.range()).collect();

        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        (!spans.is_empty()).then_some(Self { content, spans })
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.content[span.clone()])
    }

    /// The content with `stand_in` in place of each secret. Every line keeps its number.
    pub fn replaced_by(&self, stand_in: &str) -> Vec<u8> {
        let mut replaced = Vec::new();
        let mut done = 0;
        for (span, secret) in self.spans.iter().zip(self.values()) {
            replaced.extend(&self.content[done..span.start]);
            replaced.extend(stand_in.as_bytes());
            replaced.extend(secret.iter().filter(|byte| **byte == b'\n'));

            let is_login_of_url = secret.ends_with(b"@") && self.content[..span.start].ends_with(b"://");
            if is_login_of_url && !stand_in.is_empty() {
                replaced.push(b'@');
            }
            done = span.end;
        }
        replaced.extend(&self.content[done..]);
        replaced
    }

    /// Puts the secrets back into `edited`, which a program made from the copy that lacked them.
    pub fn restored_in(&self, edited: &[u8]) -> Vec<u8> {
        let lines = |text| <[u8]>::split_inclusive(text, |byte| *byte == b'\n');
        let shown = self.replaced_by("");
        let mut hidden: Vec<_> =
            lines(&shown).zip(lines(&self.content)).filter(|(shown, real)| shown != real).collect();

        let mut restored = Vec::new();
        for line in lines(edited) {
            let position = hidden.iter().position(|(shown, _)| *shown == line);
            restored.extend(position.map_or(line, |position| hidden.remove(position).1));
        }
        restored
    }
}

/// A file's content as a tool may show it. It is borrowed if there was nothing to hide.
pub fn hidden_in<'a>(path: &Path, content: &'a [u8]) -> Cow<'a, [u8]> {
    Secrets::in_bytes(path, content).map_or(content.into(), |secrets| secrets.replaced_by(Secret::HIDDEN).into())
}

/// Whether a value only says where the secret is to come from, as `${NPM_TOKEN}` does, or is a switch.
fn is_placeholder(value: &[u8]) -> bool {
    let value = value.trim_ascii();
    let password = value.rsplit(|byte| *byte == b':').next().unwrap_or_default();
    let last_word = value.rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
    let is_reference = |text: &[u8]| text.starts_with(b"${") || text.starts_with(b"$(") || is_variable(text);
    [value, password, last_word].into_iter().any(is_reference) || matches!(value, b"" | b"true" | b"false")
}

fn is_variable(text: &[u8]) -> bool {
    let is_in_name = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_@".contains(byte);
    text.strip_prefix(b"$").is_some_and(|name| name.iter().all(is_in_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "-----BEGIN EC PRIVATE KEY-----\nMARKER\nMARKER\n-----END EC PRIVATE KEY-----\n";
    const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\npublic\n-----END CERTIFICATE-----\n";

    fn shown(name: &str, content: impl AsRef<[u8]>) -> Option<String> {
        let secrets = Secrets::in_bytes(name.as_ref(), content.as_ref())?;
        Some(String::from_utf8_lossy(&secrets.replaced_by("#")).into_owned())
    }

    #[test]
    fn a_login_goes_and_the_settings_around_it_stay() {
        for (name, content, expected) in [
            (".npmrc", "a=1\r\n//h/:_authToken=MARKER\r\n", "a=1\r\n//h/:_authToken=#\r\n"),
            (".envrc", "use nix\nexport API_KEY='MARKER'\n", "use nix\nexport API_KEY='#'\n"),
            (".yarnrc.yml", "npmAuthToken: \"MARKER==\"\n", "npmAuthToken: \"#\"\n"),
            ("settings.xml", "<password>MARKER</password><id>a</id>", "<password>#</password><id>a</id>"),
            (
                "NuGet.Config",
                "<add key=\"ClearTextPassword\" value=\"MARKER\" />",
                "<add key=\"ClearTextPassword\" value=\"#\" />",
            ),
            ("pip.conf", "index-url = https://me:MAR@KER@h/simple\n", "index-url = https://#@h/simple\n"),
            ("a/.cargo/config.toml", "[registry]\ntoken = \"MARKER\"\n", "[registry]\ntoken = \"#\"\n"),
            (".git/config", "\textraheader = AUTHORIZATION: basic MARKER\n", "\textraheader = #\n"),
            (
                ".docker/config.json",
                "{\"auths\": {\"h\": {\"auth\": \"MARKER\"}}}",
                "{\"auths\": {\"h\": {\"auth\": \"#\"}}}",
            ),
        ] {
            assert_eq!(shown(name, content).as_deref(), Some(expected), "{name}");
        }
    }

    #[test]
    fn a_private_key_goes_under_any_name_and_its_certificate_stays() {
        let utf16: Vec<u8> = format!("\u{feff}{KEY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let account = format!("{{\"private_key\": {KEY:?}}}");
        for (name, content) in [("deploy", KEY.as_bytes()), ("a.txt", &utf16), ("project-123.json", account.as_bytes())]
        {
            assert!(!shown(name, content).unwrap().contains("MARKER"), "{name}");
        }

        let both = shown("both.pem", format!("{CERTIFICATE}{KEY}")).unwrap();
        assert_eq!(both, format!("{CERTIFICATE}{}", KEY.replace("MARKER\nMARKER", "#\n")));
    }

    #[test]
    fn what_only_looks_like_a_secret_is_left() {
        for (name, content) in [
            (".npmrc", "//h/:_authToken=${NPM_TOKEN}\nalways-auth=true\n"),
            (".envrc", "export TOKEN_URL=https://h/\nexport A_TOKEN=$(pass a)\n"),
            (".git/config", "url = ssh://git@h/r.git\n"),
            (".mcp.json", "{\"Authorization\": \"Bearer ${TOKEN}\"}"),
            ("cert.pem", CERTIFICATE),
            ("config.toml", "password = \"test\"\n"),
            ("test_keys.py", &format!("KEY = '''{KEY}'''")),
        ] {
            assert_eq!(shown(name, content), None, "{name}");
        }
    }

    #[test]
    fn an_edit_of_the_copy_loses_no_login() {
        let secrets = Secrets::in_bytes(".git/config".as_ref(), b"[a]\nurl = https://me:MARKER@h/r\n").unwrap();
        let edited = [&secrets.replaced_by("")[..], b"[b]\n"].concat();
        assert_eq!(edited, b"[a]\nurl = https://h/r\n[b]\n");
        assert_eq!(secrets.restored_in(&edited), b"[a]\nurl = https://me:MARKER@h/r\n[b]\n");
    }
}
