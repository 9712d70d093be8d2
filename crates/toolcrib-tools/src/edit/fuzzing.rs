//! The patch parser and the differ, without the files round them.

use toolcrib_core::Result;
use toolcrib_core::text::diff;

use super::{document, patch};

/// What each file's part of `text` makes of a file that holds `bytes`.
pub fn patched(text: &str, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (files, encoding) = (patch::parse(text)?, document::detect("file", bytes)?);
    files.iter().map(|file| Ok(patch::apply(bytes, encoding, &file.hunks, &Default::default())?.0)).collect()
}

/// The hunks that lead from `old` to `new`.
pub fn hunks(old: &str, new: &str, context: usize) -> String {
    diff::unified(old, new, context)
}

/// What an edit makes of a notebook.
pub fn edited_notebook(json: &str, old: &str, new: &str) -> Result<Vec<u8>> {
    let encoding = toolcrib_core::text::Encoding::UTF8;
    Ok(super::cells::apply(&super::matching::Edit::new(old, new), json.as_bytes(), encoding, 1 << 20)?.bytes)
}
