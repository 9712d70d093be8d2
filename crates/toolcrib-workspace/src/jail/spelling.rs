//! Paths that are spelled as something else: a URI, a shell's shorthand, or another system's path.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use toolcrib_core::report::MistakenFor;

/// The path that `~/x` or a `file:` URI stands for. Taken literally, either would make an odd directory.
pub fn expand(given: &str) -> Option<PathBuf> {
    if let Ok(rest) = Path::new(given).strip_prefix("~") {
        return Some(std::env::home_dir()?.join(rest));
    }

    let rest = given.strip_prefix("file:")?;
    let path = rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).unwrap_or(rest);
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(path).collect();
    (path.starts_with('/') && !bytes.contains(&0)).then(|| OsString::from_vec(bytes).into())
}

/// What a relative path looks like, if that is not the name of a file in `root`.
pub fn mistaken_for(given: &str, root: &Path) -> Option<MistakenFor> {
    let (first, rest) = given.split_once('/').map_or((given, None), |(first, rest)| (first, Some(rest)));
    let is_variable = |name: &str| name.len() > 1 && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let is_quoted = |quote: &char| given.len() > 2 && given.starts_with(*quote) && given.ends_with(*quote);

    Some(match first.as_bytes() {
        [] | [b'.'] => return None,
        [drive, b':'] | [drive, b':', b'\\', ..] if drive.is_ascii_alphabetic() => MistakenFor::WindowsDrive,
        [.., b':'] if rest.is_some_and(|rest| rest.starts_with('/')) => MistakenFor::Url,
        _ if first.starts_with("file:") => MistakenFor::RelativeUri,
        [b'@', _, ..] if rest.is_some() && root.join(&first[1..]).is_dir() => MistakenFor::Mention,
        [b'~', ..] if rest.is_some() => MistakenFor::HomeOfUser,
        [b'$', b'{' | b'(', ..] => MistakenFor::Variable,
        [b'$', ..] if is_variable(&first[1..]) => MistakenFor::Variable,
        [b'%', .., b'%'] => MistakenFor::Variable,
        _ if ['"', '\'', '`'].iter().any(is_quoted) => MistakenFor::Quoted,
        _ if rest.is_none() && given.rsplit_once('\\').is_some_and(|(_, name)| name.contains('.')) => {
            MistakenFor::WindowsSeparators
        }
        _ if root.components().count() > 2 && Path::new("/").join(given).starts_with(root) => {
            MistakenFor::AbsoluteWithoutSlash
        }
        _ => return None,
    })
}
