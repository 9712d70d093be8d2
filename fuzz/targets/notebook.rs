//! Notebooks. The input is an edit's two strings and a notebook, with `~` between them.
#![no_main]

use toolcrib_core::text::notebook::{Notebook, Outputs};
use toolcrib_tools::fuzzing::edited_notebook;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [old, new, json] = text.splitn(3, '~').collect::<Vec<_>>()[..] else { return };
    let Some(before) = Notebook::parse(json) else { return };
    assert!(before.text(Outputs::Short).lines().count() <= before.text(Outputs::Whole).lines().count());
    let numbers = before.searchable().numbers;
    assert_eq!(numbers.last().copied().unwrap_or(0), before.rows(Outputs::Short).len() as u64);
    let Ok(edited) = edited_notebook(json, old, new) else { return };
    let holders: Vec<usize> = (0..before.cells.len()).filter(|at| before.cells[*at].source.contains(old)).collect();
    let is_plain = !format!("{old}{new}").contains(['\\', '\r', '%']) && !before.text(Outputs::None).contains('\r');
    let ([holder], true) = (&holders[..], is_plain) else { return };

    let edited = String::from_utf8(edited).unwrap();
    let after = Notebook::parse(&edited).unwrap();
    let (was, is) = (&before.cells[*holder], &after.cells[*holder]);
    // The line end that follows the last line is only shown.
    assert_eq!(is.source.trim_end_matches('\n'), was.source.replacen(old, new, 1).trim_end_matches('\n'));
    assert_eq!(edited[..is.source_range.start], json[..was.source_range.start]);
    assert_eq!(edited[is.source_range.end..], json[was.source_range.end..]);
});
