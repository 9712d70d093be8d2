//! Learns the values in the secret files that commands may read, so that no result shows them.

use std::path::{Path, PathBuf};

use toolcrib_core::Config;
use toolcrib_workspace::classifier::logins::{MAX_SEARCHED_BYTES, Secrets};

/// A shorter value, such as a port, would garble ordinary output. One that is named as a secret may be shorter.
const MIN_VALUE_BYTES: usize = 6;
const MIN_SECRET_BYTES: usize = 4;

/// These are in many a `.env`, and in all that a development server prints.
const EVERYDAY_VALUES: [&str; 8] =
    ["localhost", "127.0.0.1", "0.0.0.0", "development", "production", "staging", "testing", "postgres"];

/// How many files of an allowed directory are read.
const MAX_FILES: usize = 256;

/// Reads the files as they are now. Values that they had before stay hidden.
pub fn learn_values(config: &Config) {
    let mut pending: Vec<PathBuf> = config.allow_secrets.clone();
    for _ in 0..MAX_FILES {
        let Some(path) = pending.pop() else { return };
        pending.extend(std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        if path.metadata().is_ok_and(|about| about.is_file() && about.len() <= MAX_SEARCHED_BYTES) {
            config.secret_values.add(values_in(&path, &std::fs::read(&path).unwrap_or_default()));
        }
    }
}

pub fn values_in(path: &Path, content: &[u8]) -> Vec<String> {
    // In a file of settings only the logins are secret. Any other file is searched as one of those too.
    let is_of_settings = Secrets::in_bytes(path, content).is_some();
    let logins = Secrets::in_bytes(if is_of_settings { path } else { "values.env".as_ref() }, content);
    let mut values = Vec::new();
    for login in logins.iter().flat_map(Secrets::values).map(String::from_utf8_lossy) {
        let password = login.strip_suffix('@').and_then(|login| Some(login.split_once(':')?.1));
        let lines = login.split("\\n").flat_map(str::lines).chain(password).map(str::trim);
        values.extend(lines.filter(|line| line.len() >= MIN_SECRET_BYTES).map(str::to_owned));
    }

    if !is_of_settings {
        let text = String::from_utf8_lossy(content);
        let is_worth_hiding = |value: &&str| value.len() >= MIN_VALUE_BYTES && !EVERYDAY_VALUES.contains(value);
        values.extend(text.lines().flat_map(values_of_line).filter(is_worth_hiding).map(str::to_owned));
    }
    values
}

/// What follows the name, with and without a comment after it. A line with no name is a value as a whole.
fn values_of_line(line: &str) -> Vec<&str> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let named = [line.split_once('='), line.split_once(": ")].into_iter().flatten().min_by_key(|(name, _)| name.len());
    let value = match named {
        // Base64 may end in `=`.
        Some((_, value)) if !value.trim_matches('=').is_empty() || line.len() < 32 => value,
        _ if line.starts_with(['#', '[']) => return Vec::new(),
        _ => line,
    };
    let before_comment = value.split(" #").next().unwrap_or(value);
    [value, before_comment].map(|value| value.trim().trim_end_matches(',').trim_matches(['"', '\''])).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_and_everyday_words_are_not() {
        let dotenv = "\u{feff}export A='one value' # why\r\nPORT=3000\nHOST=localhost\nPIN_SECRET=1234\n# a comment\n\
                      URL=postgres://me:hunter2@db/app\nEMPTY=\n";
        let mut values = values_in(".env".as_ref(), dotenv.as_bytes());
        values.retain(|value| !value.contains('#'));
        values.sort();
        values.dedup();
        assert_eq!(values, ["1234", "hunter2", "me:hunter2@", "one value", "postgres://me:hunter2@db/app"]);

        assert_eq!(values_in(".npmrc".as_ref(), b"registry=https://example.com/\n_authToken=MARKER\n"), ["MARKER"]);
    }
}
