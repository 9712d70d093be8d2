//! Compares names and paths.
//!
//! macOS and some other file systems take names that differ only in letter case or Unicode form for one file. A guard
//! that compared bytes could be passed there by spelling a name in capitals.

use std::ffi::{OsStr, OsString};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toolcrib_sys::fs as sys;
use unicode_normalization::UnicodeNormalization;

/// The same for all the spellings that such a file system may take for one.
pub fn folded(path: &Path) -> PathBuf {
    if path.as_os_str().is_ascii() {
        return path.as_os_str().to_ascii_lowercase().into();
    }
    // By way of the capitals, `ſ` becomes `s` and `ß` becomes `ss`.
    let text = path.to_string_lossy();
    let lower = text.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    lower.nfc().collect::<String>().into()
}

/// The directory's own spelling of `name`, which exists in it, if that is another.
pub fn stored(directory: BorrowedFd, name: &OsStr) -> Option<OsString> {
    // Where no other spelling leads anywhere, this one is right, and the directory need not be listed.
    let exists = |other: &String| matches!(sys::stat(directory, other.as_ref()), Ok(Some(_)));
    if !other_spellings(name.to_str()?).iter().any(exists) {
        return None;
    }

    let entries = sys::list(&sys::open_directory(directory, Path::new("")).ok()?).ok()?;
    if entries.iter().any(|(entry, _)| entry == name) {
        return None;
    }
    let wanted = folded(name.as_ref());
    entries.into_iter().map(|(entry, _)| entry).find(|entry| folded(entry.as_ref()) == wanted)
}

/// Enough other spellings of `name` that a file system which folds names will find the file under one of them.
pub fn other_spellings(name: &str) -> Vec<String> {
    if name.is_ascii() {
        let has_lower_case = name.bytes().any(|byte| byte.is_ascii_lowercase());
        let other = if has_lower_case { name.to_ascii_uppercase() } else { name.to_ascii_lowercase() };
        return if other == name { Vec::new() } else { vec![other] };
    }
    let spellings = [name.to_uppercase(), name.to_lowercase(), name.nfc().collect(), name.nfd().collect()];
    spellings.into_iter().filter(|other| other != name).collect()
}

/// Whether `name` is `.git`, or one of the names that HFS+, NTFS or FAT takes for it.
pub(super) fn is_git_name(name: &OsStr) -> bool {
    if name.is_ascii() && !matches!(name.as_bytes().first(), Some(b'.' | b'g' | b'G')) {
        return false;
    }
    let is_invisible =
        |c: char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let visible = folded(name.as_ref()).to_string_lossy().replace(is_invisible, "");
    matches!(visible.trim_end_matches(['.', ' ']), ".git" | "git~1")
}

/// The rest of `path` after `top`, if it is `top` or lies beneath it.
///
/// It is [`Path::strip_prefix`] for paths with no `.` and no doubled `/`. It compares bytes, which is many times faster.
pub fn relative_to<'a>(top: &Path, path: &'a Path) -> Option<&'a Path> {
    let top = top.as_os_str().as_bytes();
    let rest = match path.as_os_str().as_bytes().strip_prefix(top.strip_suffix(b"/").unwrap_or(top))? {
        [] => &[],
        [b'/', rest @ ..] => rest,
        _ => return None,
    };
    Some(Path::new(OsStr::from_bytes(rest)))
}
