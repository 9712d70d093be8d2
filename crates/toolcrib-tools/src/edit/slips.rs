//! Signs that a change wrote what a model saw, or its shorthand for that, in place of the file's real text.
//!
//! Such a change is refused before anything is written. The signs can be wrong, so the same change is made when the
//! session asks for it again. That works for any client, even one whose arguments are fixed by a schema, and costs the
//! tools' definitions nothing. A caller with no lasting session passes `insist`, which only the error names.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use regex::Regex;
use toolcrib_core::config::Secret;
use toolcrib_core::files::Changes;
use toolcrib_core::text::diff::common_ends;
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::{ErrorCode, Output, Result};

/// A remark in place of code: `// ... existing code ...`, `# rest of the file unchanged`.
static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let (dots, thing) =
        (r"(?:\.\.\.|…)", "code|file|class|functions?|methods?|implementation|contents?|imports|tests|logic");
    let kept = "unchanged|omitted|the same|same as (?:before|above)|as before|as is|goes here|for brevity";
    let which = "rest|remainder|remaining|existing|other|previous|original";
    let phrases = [
        format!(r"{dots}.*\b(?:{which}|{kept})\b"),
        format!(r"{dots}.*\b(?:more (?:lines|{thing})|snip|truncated)\b"),
        r"^\W*(?:snip|truncated)\W*$|^\W*(?:[a-z0-9_()]+,? ){1,4}unchanged\W*$".to_owned(),
        format!(r"\b(?:{which})\b.*(?:{dots}|\b(?:{kept})\b)"),
        format!(r"\b(?:{thing})\b.{{0,20}}\b(?:{kept})\W*$"),
        format!(r"^\W*(?:(?:keep |the )?(?:rest of|existing|remaining) (?:the )?(?:{thing})(?: here)?|{kept})\W*$"),
    ];
    Regex::new(&phrases.join("|").replace(r"\b", r"(?-u:\b)").replace(r"\W", "[^a-z0-9]")).ok()
});
const MAX_WARNINGS: usize = 5;
const COMMENT_STARTS: [&str; 12] = ["//", "#", "/*", "{/*", "<!--", "--", ";", "%", "...", "…", "[", "("];
/// How a placeholder starts in a docstring, or in a file that has no comments.
const PROSE_STARTS: [&str; 7] = ["\"\"\"", "'''", "*(", "_(", "<rest ", "Rest of ", "The rest of the file "];

/// The unlisted argument that has a change made at the first asking.
pub(super) const INSIST: &str = "insist";

/// What is probably a mistake in the change to one file.
pub(super) struct Slip {
    problem: String,
    /// Tells this change from any other.
    fingerprint: u64,
    /// A new or empty file has nothing to lose, so it gets only a warning.
    is_harmless: bool,
}

impl Slip {
    pub fn new(problem: String, before: &str, after: &str) -> Self {
        let fingerprint = fingerprint((&problem, before, after));
        Self { problem, fingerprint, is_harmless: before.is_empty() }
    }
}

fn fingerprint(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// How the caller wants a change made.
#[derive(Clone, Copy)]
pub(super) struct Asking {
    pub dry_run: bool,
    pub insist: bool,
}

/// Refuses a change that has slips, unless the caller insists. If it goes ahead, `output` warns of them.
pub(super) fn check(
    output: Output,
    slips: impl IntoIterator<Item = Slip>,
    asking: Asking,
    changes: &Changes,
) -> Result<Output> {
    let slips: Vec<Slip> = slips.into_iter().collect();
    let all = fingerprint(Vec::from_iter(slips.iter().map(|slip| slip.fingerprint)));
    if let Some(slip) = slips.iter().find(|slip| !slip.is_harmless)
        && !asking.dry_run
        && !asking.insist
        && !changes.is_asked_again(all)
    {
        return Err(ErrorCode::BadArguments.with(format!(
            "nothing was written: {}. Send the file's real text. If you do mean this text, repeat the call unchanged \
             (from a new process, add `{INSIST}: true`)",
            slip.problem
        )));
    }
    Ok(output.notes(slips.iter().take(MAX_WARNINGS).map(|slip| format!("warning: {}", slip.problem))))
}

/// A new file's `before` is empty.
pub(super) fn find(path: &str, before: &str, after: &str) -> Option<Slip> {
    let (prefix, suffix) = common_ends(before, after);
    let start = after[..prefix].rfind('\n').map_or(0, |at| at + 1);
    let suffix = after[after.len() - suffix..].find('\n').map_or(0, |at| suffix - at);
    let (old, new) = (&before[start..before.len() - suffix], &after[start..after.len() - suffix]);
    let known = LazyCell::new(|| old.lines().map(str::trim).collect::<HashSet<&str>>());
    let first_line = memchr::memchr_iter(b'\n', &after.as_bytes()[..start]).count() + 1;
    let added = |is_odd: fn(&str) -> bool| {
        (first_line..).zip(new.lines()).find(|(_, line)| is_odd(line) && !known.contains(line.trim()))
    };
    let slip = |(number, line): (usize, &str), problem: &str| {
        Slip::new(format!("line {number} of {path}, `{}`, {problem}", shorten(line.trim(), 80)), before, after)
    };

    if let Some(found) = added(is_numbered).filter(|_| !before.lines().any(is_numbered)) {
        return Some(slip(found, "starts with a line number from a tool's output"));
    }
    if let Some(found) = added(is_conflict_marker).filter(|(_, marker)| !before.lines().any(|line| line == *marker)) {
        return Some(slip(found, "is a new marker of a merge conflict"));
    }
    if old.is_empty() {
        return None;
    }
    if let Some(found) = added(is_cut_mark) {
        return Some(slip(found, "has the mark of shortened output, and not the text that it stands for"));
    }
    if let Some(found) = added(|line| line.contains(Secret::HIDDEN)).filter(|_| !before.contains(Secret::HIDDEN)) {
        return Some(slip(found, "has the mark that results show in place of a key, and not the key itself"));
    }
    let found = added(is_placeholder)?;
    let kept: HashSet<&str> = new.lines().map(str::trim).collect();
    let is_lost = |line: &&str| !line.is_empty() && !kept.contains(line) && !is_comment(line);
    let lost = old.lines().map(str::trim).filter(is_lost).count();
    let problem = format!("is a placeholder, and takes the place of {}", counted(lost, "line"));
    (lost > 0).then(|| slip(found, &problem))
}

/// As `read_file` and other agents' tools number a line, or as `cat -n` does: in six columns, before a tab.
fn is_numbered(line: &str) -> bool {
    let unpadded = line.trim_start();
    let rest = unpadded.trim_start_matches(|character: char| character.is_ascii_digit());
    let is_from_cat = line.starts_with(' ') && line.len() - rest.len() == 6 && rest.starts_with('\t');
    rest.len() < unpadded.len() && (is_from_cat || rest.starts_with(['│', '→']))
}

/// `=======` is left out, since it also underlines headings.
fn is_conflict_marker(line: &str) -> bool {
    matches!(line.split(' ').next(), Some("<<<<<<<" | ">>>>>>>"))
}

/// The end of a long line as `read_file` shows it, or the note below a result that was cut.
fn is_cut_mark(line: &str) -> bool {
    (line.ends_with("B]") && line.contains("… [+"))
        || line.starts_with("[truncated: ")
        || line.contains("… [truncated: ")
}

fn is_comment(line: &str) -> bool {
    COMMENT_STARTS[..8].iter().any(|start| line.starts_with(start))
}

fn is_placeholder(line: &str) -> bool {
    let line = line.trim();
    // A line of code may end in the remark: `def f(): ...  # unchanged`, `fn f() { /* ... as before */ }`.
    let inline = ["/* ...", "// ...", "# ...", "...  #", "pass  #"].iter().find_map(|start| line.find(start));
    let inline = inline.map(|at| if line[at..].starts_with("pass") { at + "pass".len() } else { at });
    let is_remark = COMMENT_STARTS.iter().chain(&PROSE_STARTS).any(|start| line.starts_with(start));
    let remark = if is_remark { Some(0) } else { inline };
    let Some(remark) = remark.map(|at| &line[at..]).filter(|remark| remark.len() <= 160) else { return false };
    let only_dots = is_comment(remark) && matches!(remark.trim_matches(|c| "/#*<!->{} ".contains(c)), "..." | "…");
    // In `[...rest]` and `...other,` the dots are code.
    let spreads = !is_comment(remark) && remark.split("...").skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
    only_dots || (!spreads && PLACEHOLDER.as_ref().is_some_and(|phrases| phrases.is_match(&remark.to_lowercase())))
}
