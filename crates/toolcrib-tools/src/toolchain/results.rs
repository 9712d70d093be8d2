//! What a runner reported, and the helpers with which each framework reads that.

use regex::Regex;

use super::failures::Failure;
use super::pattern;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// Failures outside any test, or in setting one up.
    pub errors: usize,
}

impl Counts {
    /// Adds the likes of `2 failed, 1 passed` to the counts.
    pub fn add(mut self, summary: &str) -> Self {
        for found in pattern!(r"(\d+) (\w+)").captures_iter(summary) {
            let count = match &found[2] {
                "passed" | "xpassed" | "passing" | "pass" => &mut self.passed,
                "failed" | "failing" | "fail" | "failure" | "failures" => &mut self.failed,
                "skipped" | "skips" | "skip" | "xfailed" | "ignored" | "pending" | "todo" => &mut self.skipped,
                "error" | "errors" => &mut self.errors,
                _ => continue,
            };
            *count = count.saturating_add(number(&found[1]));
        }
        self
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
            errors: self.errors.saturating_add(other.errors),
        }
    }

    /// For runners that give the number of tests in place of the number that passed.
    pub fn out_of(self, total: usize) -> Self {
        Self {
            passed: total.saturating_sub(self.failed).saturating_sub(self.skipped).saturating_sub(self.errors),
            ..self
        }
    }
}

#[derive(Default)]
pub(super) struct Results {
    /// `None` if the runner gave none.
    pub counts: Option<Counts>,
    pub failures: Vec<Failure>,
    /// What to keep of the runner's output, when that is not all of it.
    pub output: Option<String>,
}

pub(super) fn number(digits: &str) -> usize {
    digits.parse().unwrap_or_default()
}

/// Each match of a regex whose two groups are a file and a line.
pub(super) fn places(place: &Regex, text: &str) -> Vec<(String, usize)> {
    place.captures_iter(text).map(|found| (found[1].to_owned(), number(&found[2]))).collect()
}

/// For each match of `heading`, its first group and the text up to the next match.
pub(super) fn blocks<'a>(heading: &Regex, text: &'a str) -> Vec<(&'a str, &'a str)> {
    let found: Vec<_> = heading.captures_iter(text).filter_map(|found| Some((found.get(0)?, found.get(1)?))).collect();
    let ends = found.iter().skip(1).map(|(whole, _)| whole.start()).chain([text.len()]);
    found.iter().zip(ends).map(|((whole, title), end)| (title.as_str(), &text[whole.end()..end])).collect()
}
