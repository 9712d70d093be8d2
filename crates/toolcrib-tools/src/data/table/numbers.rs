//! Decides which columns of a table are numbers, so that a query can sort, add and compare them.
//!
//! A column is numbers only if every cell that has a value is one, written in the same way. A single `007` keeps the
//! whole column as text, since it is then a column of codes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// What people and programs write in a column of numbers where there is no value.
const MISSING: [&str; 9] = ["", "-", "–", "NA", "N/A", "#N/A", "NaN", "null", "None"];
/// A longer whole number is an id, whose last digits many readers of JSON would change.
const MAX_DIGITS: usize = 15;

/// How a column writes its numbers.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Notation {
    /// `1234.5`
    Plain,
    /// `1,234.5`
    Grouped,
    /// `1.234,5` or `1234,5`
    DecimalComma,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Kind {
    Text,
    /// `missing` cells have no value, and become `null`.
    Numbers {
        notation: Notation,
        missing: usize,
        /// Every point in it could also part thousands, as in `1.200`.
        has_ambiguous_points: bool,
    },
    /// Text that could be taken for numbers, with a cell that shows why it is not.
    AlmostNumbers {
        example: String,
    },
}

impl Kind {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let values = || cells.clone().map(str::trim).filter(|cell| !is_missing(cell));
        let fits = |notation: Notation| values().all(|cell| notation.read(cell).is_some());
        let count = values().count();

        let notation = if count == 0 {
            None
        } else if fits(Notation::Plain) {
            if let Some(version) = same_but_for_zeros(values()) {
                return Self::AlmostNumbers { example: version.chars().take(40).collect() };
            }
            Some(Notation::Plain)
        } else {
            match (fits(Notation::Grouped), fits(Notation::DecimalComma)) {
                // `1,200` alone could be either, but `1 200` is the same in both.
                (true, true) if values().any(|cell| cell.contains([',', '.'])) => None,
                (true, _) => Some(Notation::Grouped),
                (false, true) => Some(Notation::DecimalComma),
                (false, false) => None,
            }
        };
        if let Some(notation) = notation {
            let has_points = notation == Notation::Plain && values().any(|cell| cell.contains('.'));
            let has_ambiguous_points = has_points && fits(Notation::DecimalComma);
            return Self::Numbers { notation, missing: cells.clone().count() - count, has_ambiguous_points };
        }

        // Codes of one length, such as postcodes, sort the same either way.
        let length = values().next().map(str::len);
        if values().all(|cell| Some(cell.len()) == length && cell.bytes().all(|byte| byte.is_ascii_digit())) {
            return Self::Text;
        }
        let is_mostly_amounts = values().filter(|cell| looks_like_amount(cell)).count() * 2 >= count;
        match values().find(|cell| Notation::Plain.read(cell).is_none()) {
            Some(example) if is_mostly_amounts => Self::AlmostNumbers { example: example.chars().take(40).collect() },
            _ => Self::Text,
        }
    }
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// A value such as `3.10` in a column that also has `3.1`. Those are versions or sections, which numbers would merge.
fn same_but_for_zeros<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let decimals = values.filter(|cell| cell.contains('.') && !cell.contains(['e', 'E']));
    let mut padded = decimals.clone().filter(|cell| cell.ends_with('0') && !cell.ends_with(".0")).peekable();
    padded.peek()?;

    let unpadded: HashSet<&str> = decimals.filter(|cell| !cell.ends_with('0')).collect();
    padded.find(|cell| unpadded.contains(cell.trim_end_matches('0')))
}

/// Such as `$5`, `12 kg` or `(30)`. Dates and times are not, since they sort well as text.
fn looks_like_amount(cell: &str) -> bool {
    let number = cell.trim_matches(|c: char| !c.is_ascii_digit());
    !number.is_empty()
        && cell.len() - number.len() <= 5
        && number.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'’".contains(c))
}

impl Notation {
    /// The cell as a JSON number with the same digits, or `None` if it is no number in this notation.
    pub fn read(self, cell: &str) -> Option<String> {
        let (point, separators): (char, &[char]) = match self {
            Self::Plain => ('.', &[]),
            Self::Grouped => ('.', &[',', '\'', '’', '\u{a0}', '\u{202f}']),
            Self::DecimalComma => (',', &['.', ' ', '\u{a0}', '\u{202f}']),
        };
        let cell = cell.trim();
        let (sign, unsigned) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) =
            mantissa.split_once(point).map_or((mantissa, None), |(left, right)| (left, Some(right)));

        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let mut groups = whole.split(separators);
        let first = groups.next().filter(|first| !first.is_empty() || fraction.is_none()).unwrap_or("0");
        let mut digits = first.to_owned();
        for group in groups {
            if group.len() != 3 || first.len() > 3 {
                return None;
            }
            digits.push_str(group);
        }

        let is_code = digits.len() > 1 && digits.starts_with('0');
        // `12E3` is more often a part number than twelve thousand, which programs write as `1.2E+04` or `1e4`.
        let is_odd_exponent = !exponent.is_empty() && digits.len() > 1;
        let is_id = fraction.is_none() && digits.len() > MAX_DIGITS;
        if !is_digits(&digits) || !fraction.is_none_or(is_digits) || is_code || is_odd_exponent || is_id {
            return None;
        }
        let point = if fraction.is_some() { "." } else { "" };
        let number = [sign, &digits, point, fraction.unwrap_or_default(), exponent].concat();
        (exponent.is_empty() || number.parse::<f64>().is_ok_and(f64::is_finite)).then_some(number)
    }
}
