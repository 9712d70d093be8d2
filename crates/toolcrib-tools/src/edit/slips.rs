//! Signs that a change wrote what a model saw, or its shorthand for that, in place of the file's real text.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use toolcrib_core::Output;
use toolcrib_core::config::Secret;
use toolcrib_core::text::diff::common_ends;
use toolcrib_core::text::{counted, shorten};

/// A remark in place of code: `// ... existing code ...`, `# rest of the file unchanged`.
static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let (dots, thing) =
        (r"(?:\.\.\.|…)", "code|file|class|functions?|methods?|implementation|contents?|imports|tests|logic");
    let kept = "unchanged|omitted|the same|same as (?:before|above)|as before|as is|goes here|for brevity";
    let which = "rest|remainder|remaining|existing|other|previous|original";
    let phrases = [
        format!(r"{dots}.*\b(?:{which}|{kept})\b"),
        format!(r"\b(?:{which})\b.*(?:{dots}|\b(?:{kept})\b)"),
        format!(r"\b(?:{thing})\b.{{0,20}}\b(?:{kept})\W*$"),
        format!(r"^\W*(?:(?:keep |the )?(?:rest of|existing|remaining) (?:the )?(?:{thing})(?: here)?|{kept})\W*$"),
    ];
    Regex::new(&phrases.join("|").replace(r"\b", r"(?-u:\b)").replace(r"\W", "[^a-z0-9]")).ok()
});
const COMMENT_STARTS: [&str; 12] = ["//", "#", "/*", "{/*", "<!--", "--", ";", "%", "...", "…", "[", "("];

/// What the result of a change must warn of. A new file's `before` is empty.
pub(super) fn find(path: &str, before: &str, after: &str) -> Option<String> {
    let (prefix, suffix) = common_ends(before, after);
    let start = after[..prefix].rfind('\n').map_or(0, |at| at + 1);
    let suffix = after[after.len() - suffix..].find('\n').map_or(0, |at| suffix - at);
    let (old, new) = (&before[start..before.len() - suffix], &after[start..after.len() - suffix]);
    let known = LazyCell::new(|| old.lines().map(str::trim).collect::<HashSet<&str>>());
    let first_line = memchr::memchr_iter(b'\n', &after.as_bytes()[..start]).count() + 1;
    let added = |is_odd: fn(&str) -> bool| {
        (first_line..).zip(new.lines()).find(|(_, line)| is_odd(line) && !known.contains(line.trim()))
    };
    let warn = |(number, line): (usize, &str), problem: &str| {
        format!("warning: line {number} of {path}, `{}`, {problem}", shorten(line.trim(), 80))
    };

    if let Some(found) = added(is_numbered).filter(|_| !before.lines().any(is_numbered)) {
        return Some(warn(found, "starts with a line number from a tool's output, which is now part of the file"));
    }
    if old.is_empty() {
        return None;
    }
    if let Some(found) = added(is_cut_mark) {
        return Some(warn(found, "has the mark of shortened output, and the text that it stood for is gone"));
    }
    if let Some(found) = added(|line| line.contains(Secret::HIDDEN)).filter(|_| !before.contains(Secret::HIDDEN)) {
        return Some(warn(found, "has the mark that results show in place of a key, and not the key itself"));
    }
    let found = added(is_placeholder)?;
    let kept: HashSet<&str> = new.lines().map(str::trim).collect();
    let is_lost = |line: &&str| !line.is_empty() && !kept.contains(line) && !is_comment(line);
    let lost = old.lines().map(str::trim).filter(is_lost).count();
    let problem = format!("is a placeholder. It was written as it stands, in place of {}", counted(lost, "line"));
    (lost > 0).then(|| warn(found, &problem))
}

/// Adds the warnings to a result, with the way back.
pub(super) fn report(output: Output, warnings: impl IntoIterator<Item = String>, dry_run: bool) -> Output {
    let warnings: Vec<String> = warnings.into_iter().collect();
    let undo = (!warnings.is_empty() && !dry_run).then_some("if that was not meant, undo takes this change back");
    output.notes(warnings).suggest("undo", undo)
}

fn is_numbered(line: &str) -> bool {
    let line = line.trim_start();
    let rest = line.trim_start_matches(|character: char| character.is_ascii_digit());
    rest.len() < line.len() && rest.starts_with(['│', '→'])
}

/// The end of a long line as `read_file` shows it, or the note below a result that was cut.
fn is_cut_mark(line: &str) -> bool {
    (line.ends_with("B]") && line.contains("… [+")) || line.starts_with("[truncated: ")
}

fn is_comment(line: &str) -> bool {
    COMMENT_STARTS[..8].iter().any(|start| line.starts_with(start))
}

fn is_placeholder(line: &str) -> bool {
    let line = line.trim();
    // A line of code may end in the remark: `def f(): ...  # unchanged`, `fn f() { /* ... as before */ }`.
    let inline = ["/* ...", "// ...", "# ...", "...  #"].iter().find_map(|start| line.find(start));
    let remark = if COMMENT_STARTS.iter().any(|start| line.starts_with(start)) { Some(0) } else { inline };
    let Some(remark) = remark.map(|at| &line[at..]).filter(|remark| remark.len() <= 160) else { return false };
    let only_dots = is_comment(remark) && matches!(remark.trim_matches(|c| "/#*<!->{} ".contains(c)), "..." | "…");
    // In `[...rest]` and `...other,` the dots are code.
    let spreads = !is_comment(remark) && remark.split("...").skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
    only_dots || (!spreads && PLACEHOLDER.as_ref().is_some_and(|phrases| phrases.is_match(&remark.to_lowercase())))
}
