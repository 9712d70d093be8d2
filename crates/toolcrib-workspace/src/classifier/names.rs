//! Names that differ only in letter case or Unicode form, which macOS and some other file systems take for one file.

use std::ffi::{OsStr, OsString};
use std::os::fd::BorrowedFd;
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
    let text = name.to_str()?;
    // Where no other spelling leads anywhere, this one is right, and the directory need not be listed.
    let spellings = [text.to_uppercase(), text.to_lowercase(), text.nfc().collect(), text.nfd().collect()];
    let mut others = spellings.iter().filter(|other| *other != text).take(if text.is_ascii() { 1 } else { 4 });
    if !others.any(|other| matches!(sys::stat(directory, other.as_ref()), Ok(Some(_)))) {
        return None;
    }
    let entries = sys::list(&sys::open_directory(directory, Path::new("")).ok()?).ok()?;
    if entries.iter().any(|(entry, _)| entry == name) {
        return None;
    }
    let wanted = folded(name.as_ref());
    entries.into_iter().map(|(entry, _)| entry).find(|entry| folded(entry.as_ref()) == wanted)
}
