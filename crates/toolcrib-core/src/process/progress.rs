//! Tells a line that a program redraws from lines of data that merely end in a carriage return.
//!
//! A terminal shows only the last of both. But old Mac files, some CSV exports and HL7 end each line that way, and
//! dropping a row is far worse than keeping a stale frame. So a line is dropped only if the next one is plainly a later
//! state of the same thing:
//!
//! ```text
//! Receiving:  7% (7/100)   then   Receiving: 90% (90/100)     the same label, and a measure that has grown
//! ⠋ Linking                then   ⠙ Linking                   only a spinner has turned
//! Alice 7%                 then   Bob 90%                     data
//! ```

/// What bars and spinners are drawn with, besides the symbols outside ASCII.
const DECORATION: &str = r"#=>-*.|/\[]_+";

/// Whether `new` is a later state of `old`. `is_led` says that the line began with a carriage return, as no data does.
pub(super) fn redraws(old: &str, new: &str, is_led: bool) -> bool {
    let wipes = new.len() >= old.chars().count() && new.bytes().all(|byte| byte == b' ');
    if wipes || old.bytes().all(|byte| byte == b' ') {
        return true;
    }
    if old.contains('\t') {
        return false;
    }

    let (old, new) = (Frame::of(old), Frame::of(new));
    let only_spins = old.words == new.words && old.text != new.text && !old.has_sign && !new.has_sign;
    let only_counts = is_led && old.words.len() > 1 && fixed(&old.words).eq(fixed(&new.words));
    only_spins || only_counts || old.advances_to(&new)
}

struct Frame<'a> {
    text: &'a str,
    /// Without bars and spinners.
    words: Vec<&'a str>,
    has_bar: bool,
    /// A lone `+` or `-` stands between a word and a number, where it is no spinner.
    has_sign: bool,
}

/// How far something has got, such as `7%` or `7/100`, and which word says so.
struct Measure {
    at: usize,
    done: f64,
    total: f64,
}

impl<'a> Frame<'a> {
    fn of(text: &'a str) -> Self {
        let is_decoration =
            |word: &&str| word.chars().all(|it| DECORATION.contains(it) || ('\u{2500}'..='\u{28ff}').contains(&it));
        // tqdm puts its bar right after the percentage.
        let all =
            text.split_whitespace().flat_map(|word| word.split_inclusive("%|")).map(|word| word.trim_end_matches('|'));
        let (bars, words): (Vec<&str>, Vec<&str>) = all.partition(is_decoration);

        let words = words.into_iter().map(|word| word.trim_end_matches('.')).collect();
        let is_before_number = |sign: &str| text.split(sign).skip(1).any(|rest| rest.starts_with(char::is_numeric));
        let has_sign = is_before_number(" + ") || is_before_number(" - ");
        Self { text, words, has_bar: text.contains("%|") || bars.iter().any(|bar| bar.len() > 2), has_sign }
    }

    fn advances_to(&self, later: &Self) -> bool {
        let Some((before, after)) = self.measure().zip(later.measure()) else { return false };
        let has_grown = before.total == after.total && before.done <= after.done;
        let has_same_label = self.words[..before.at] == later.words[..after.at];

        // It is what follows that tells `Tax 5% food` from `Tax 7% toys`. A later state may add words, such as `done`.
        let kept_words = fixed(&later.words).take(if before.at > 0 { fixed(&self.words).count() } else { usize::MAX });
        let is_same_thing = self.has_bar || fixed(&self.words).eq(kept_words);
        has_grown && has_same_label && is_same_thing
    }

    fn measure(&self) -> Option<Measure> {
        self.words.iter().enumerate().find_map(|(at, word)| {
            let word = word.trim_matches(['(', ')', '[', ']']);
            let (done, total) = word.strip_suffix('%').map(|done| (done, "100")).or(word.split_once('/'))?;
            let measure = Measure { at, done: done.parse().ok()?, total: total.parse().ok()? };
            (0.0..=measure.total).contains(&measure.done).then_some(measure)
        })
    }
}

/// The words that are no figure, no blank for one such as `--:--`, and no unit of size, which changes as a figure grows.
fn fixed<'a>(words: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    let is_unit = |word: &str| {
        let unit = word.trim_end_matches(',').trim_end_matches("/s");
        unit == "bytes" || (unit.len() <= 3 && unit.ends_with('B'))
    };
    let is_fixed = move |word: &&str| {
        word.contains(char::is_alphabetic) && !word.contains(|it: char| it.is_ascii_digit()) && !is_unit(word)
    };
    words.iter().copied().filter(is_fixed)
}
