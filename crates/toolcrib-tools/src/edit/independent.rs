//! Makes many edits in one pass over a file, where that is sure to give what making them in turn would.

use aho_corasick::AhoCorasick;
use toolcrib_core::text::Encoding;

use super::document::{Document, Splice};
use super::matching::Edit;

/// Fewer are made as quickly one by one.
const MIN_EDITS: usize = 8;

/// `None` unless each edit's text is there exactly once, and no edit makes or touches the text of another.
pub(super) fn apply(edits: &[Edit], bytes: &[u8], encoding: Encoding) -> Option<Vec<u8>> {
    let is_plain = |(old, new): (&str, &str)| {
        !old.is_empty() && old != new && ![old, new].iter().any(|text| text.contains(['\r', '\u{feff}']))
    };
    (edits.len() >= MIN_EDITS && edits.iter().map(Edit::strings).all(is_plain)).then_some(())?;
    let document = Document::new(bytes, encoding);
    let (text, olds) = (document.text(), || edits.iter().map(|edit| edit.strings().0));
    let (finder, reach) = (AhoCorasick::new(olds()).ok()?, olds().map(str::len).max()?);
    let mut found: Vec<_> = finder.find_overlapping_iter(text).take(edits.len() + 1).collect();
    found.sort_by_key(|place| place.pattern());
    let is_each_once = found.iter().map(|place| place.pattern().as_usize()).eq(0..edits.len());
    found.sort_by_key(|place| place.start());
    // With this much between them, no text that is looked for can span two edits.
    (is_each_once && found.windows(2).all(|pair| pair[0].end() + reach <= pair[1].start())).then_some(())?;
    let mut splices = Vec::new();
    for place in found {
        let new = edits[place.pattern()].strings().1;
        let (before, after) = (&text.as_bytes()[..place.start()], &text.as_bytes()[place.end()..]);
        let around =
            [&before[before.len().saturating_sub(reach - 1)..], new.as_bytes(), &after[..after.len().min(reach - 1)]];
        if finder.find_overlapping_iter(&around.concat()).any(|made| made.pattern() > place.pattern()) {
            return None;
        }
        splices.push(Splice::new(place.range(), new));
    }
    // A new line takes the ending of the next, which with mixed endings another edit could change.
    let stored = document.stored(0..text.len());
    let is_uniform = !stored.contains('\r') || stored.matches("\r\n").count() == text.matches('\n').count();
    document.apply(is_uniform.then_some(splices)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_what_one_edit_after_another_gives() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let ending = ["\n", "\r\n"][random.usize(..2)];
            let text: String = (0..10).map(|line| format!("<{line}> and more{ending}")).collect();
            let mut word =
                |rare: &[&str], usual: String| rare.get(random.usize(..60)).map_or(usual, |rare| rare.to_string());
            let mut edit = |line: usize| {
                let old = word(&["and", "> and more\n<3", "<5>", "new"], format!("<{}>", line * 7 % 10));
                Edit::new(old, word(&["<4>", "", "<9", "new"], format!("{line}\n")))
            };
            let edits: Vec<Edit> = (0..9).map(&mut edit).collect();
            let Some(at_once) = apply(&edits, text.as_bytes(), Encoding::UTF8) else { continue };
            let in_turn =
                |bytes: Vec<u8>, edit: &Edit| edit.apply(&bytes, Encoding::UTF8, 1 << 20).map(|edited| edited.bytes);
            assert_eq!(edits.iter().try_fold(text.into_bytes(), in_turn), Ok(at_once), "{edits:?}");
            taken += 1;
        }
        assert!((500..1500).contains(&taken), "{taken}");
    }
}
