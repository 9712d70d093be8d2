//! The line that starts each of the journal's files, and says which format it has.

use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::report::HistoryCause;

const PREFIX: &str = "toolcrib-journal ";
pub const VERSION: u32 = 3;

pub fn version_line() -> String {
    format!("{PREFIX}{VERSION}\n")
}

/// The version that `bytes` start with, and the rest of them.
pub fn split_version(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let rest = bytes.strip_prefix(PREFIX.as_bytes())?;
    let line_end = rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len());
    let version = str::from_utf8(&rest[..line_end]).ok()?.trim_end().parse().ok()?;
    Some((version, rest.get(line_end + 1..).unwrap_or_default()))
}

/// Refuses a file that a later release wrote. `start` is its first bytes.
pub fn check_version(path: &Path, start: &[u8]) -> Result<()> {
    match split_version(start) {
        Some((found, _)) if found > VERSION => {
            Err(HistoryCause::NewerFormat { path: path.display().to_string(), found, known: VERSION }.into())
        }
        _ => Ok(()),
    }
}
