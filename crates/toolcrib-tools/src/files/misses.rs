//! Why a search found nothing, when it may be that the request did not say what was meant.

use toolcrib_core::files::{Files, Search, Selection, Skipped, Walk, Yield};
use toolcrib_core::text::{counted, shorten};

/// Another way to take a pattern.
pub(crate) struct Reading {
    /// As a regex.
    pub pattern: String,
    pub multiline: bool,
    /// Why the request did not mean this.
    pub cause: &'static str,
}

impl Reading {
    pub fn advice(&self, files: usize) -> String {
        let (pattern, files) = (shorten(&self.pattern, 200), counted(files, "file"));
        format!("{}. The regex `{pattern}` matches in {files}", self.cause)
    }
}

/// A note on an empty search, if another glob or another reading of the pattern would have found something.
pub(crate) async fn explain(files: &Files, search: &Search, skipped: &Skipped) -> Option<String> {
    if skipped.selected_nothing {
        let what = if search.selection.file_type.is_some() { "`type` and `glob` select" } else { "`glob` selects" };
        let hint = wider_glob(files, &search.selection).await.map(|hint| format!(". {hint}")).unwrap_or_default();
        return Some(format!("{what} no file, so nothing was searched{hint}"));
    }
    for reading in readings(&search.pattern, search.literal, search.multiline) {
        let other = search.clone().pattern(&reading.pattern).literal(false).multiline(reading.multiline);
        match files.search(other.wanted(Yield::Paths).limit(1_usize)).await {
            Ok(found) if found.total_files > 0 => return Some(reading.advice(found.total_files)),
            _ => {}
        }
    }
    None
}

/// A glob near those of `selection` that does select something.
pub(super) async fn wider_glob(files: &Files, selection: &Selection) -> Option<String> {
    let glob = selection.globs.iter().find(|glob| !glob.starts_with('!'))?.trim_start_matches("./");
    let is_relative = !glob.starts_with(['/', '~']) && !glob.starts_with("../") && !glob.starts_with("**/");
    let anywhere = (is_relative && glob.trim_end_matches('/').contains('/')).then(|| format!("**/{glob}"));
    let extension = (glob.starts_with('.') && !glob.contains(['/', '*'])).then(|| format!("*{glob}"));
    let directory = (!glob.ends_with('/') && !glob.contains(['*', '.'])).then(|| format!("{glob}/"));
    let from_regex = (glob.contains(r"\.") || glob.ends_with('$'))
        .then(|| glob.trim_matches(['^', '$']).replace(".*", "*").replace(".+", "*").replace(r"\.", "."))
        .map(|plain| if plain.starts_with('.') { format!("*{plain}") } else { plain });
    let either = |c: char| match c.is_ascii_alphabetic() {
        true => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        false => c.to_string(),
    };
    let any_case = (!glob.contains(['[', '\\'])).then(|| glob.chars().map(either).collect());
    let shown = [anywhere, extension, directory, from_regex].map(|wider| (wider, true));
    for (wider, is_shown) in shown.into_iter().chain([(any_case, false)]) {
        let Some(wider) = wider else { continue };
        let walk = Walk::default().selection(selection.clone().globs(vec![wider.clone()])).limit(1_usize);
        let Ok(found) = files.walk(walk).await else { continue };
        if let Some(first) = found.entries.first() {
            let subject =
                if is_shown { format!("`{wider}` selects") } else { "In another letter case it selects".into() };
            return Some(format!("{subject} {}, such as {}", counted(found.total, "file"), first.path));
        }
    }
    None
}

/// The readings that something in the pattern hints at. Most patterns have none, and cost no second search.
pub(crate) fn readings(pattern: &str, literal: bool, multiline: bool) -> Vec<Reading> {
    let regex = if literal { regex::escape(pattern) } else { pattern.to_owned() };
    let holds = |parts: &[&str]| parts.iter().any(|part| pattern.contains(part));
    let mut readings = Vec::new();
    let mut offer = |other: Option<String>, spans: bool, cause| {
        let other = other.filter(|other| !other.is_empty() && (*other != regex || spans != multiline));
        readings.extend(other.map(|pattern| Reading { pattern, multiline: spans, cause }));
    };
    if literal {
        let meant = holds(&["|", ".*", "\\"]).then(|| pattern.to_owned());
        offer(meant, multiline, "the pattern was taken as plain text, not as a regex");
    } else {
        let basic = holds(&[r"\|", r"\+", r"\?", r"\{"]) || (holds(&[r"\("]) && holds(&[r"\)*"]));
        let cause = r"unlike in grep, `\|`, `\(` and `\+` match those very characters";
        offer(holds(&[r"\|"]).then(|| toggle_escapes(pattern, "|")), multiline, cause);
        offer(basic.then(|| toggle_escapes(pattern, "|(){}+?")), multiline, cause);
        let doubled = holds(&[r"\\"]).then(|| pattern.replace(r"\\", r"\"));
        offer(doubled, multiline, "a doubled backslash matches a backslash");
        offer(without_slashes(pattern), multiline, "a regex takes no slashes round it here");
        offer(pattern.strip_prefix(r"\v").map(str::to_owned), multiline, r"`\v` is a tab here, not Vim's switch");
        let edges = [r"\<", r"\>", "[[:<:]]", "[[:>:]]"];
        let bounded =
            holds(&edges).then(|| edges.iter().fold(pattern.to_owned(), |all, edge| all.replace(edge, r"\b")));
        offer(bounded, multiline, r"the edge of a word is `\b` here");
        let bare_class =
            (holds(&["[:"]) && !holds(&["[[:", "[^[:"])).then(|| pattern.replace("[:", "[[:").replace(":]", ":]]"));
        offer(bare_class, multiline, "a named class needs two pairs of brackets");
        let dotted = (multiline && holds(&[".*", ".+"]) && !holds(&["(?s"])).then(|| format!("(?s){pattern}"));
        offer(dotted, true, "`.` matches a line break only after `(?s)`");
        offer(holds(&[r"[\s\S]", "(?s"]).then(|| regex.clone()), true, "a match spans lines only with multiline: true");
        let is_code = pattern.trim_end_matches('$').contains(['(', '[', '$', '+', '?', '*'])
            && !holds(&["\\", ".*", ".+", "|", "(?", "]+", "]*", "]{"]);
        offer(
            is_code.then(|| regex::escape(pattern)),
            multiline,
            "characters such as `(`, `[` and `$` need a backslash",
        );
    }
    readings
}

/// Makes each of `characters` special where it has a backslash, and plain where it has none, as in grep's basic syntax.
fn toggle_escapes(pattern: &str, characters: &str) -> String {
    let (mut toggled, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match (character, (character == '\\').then(|| rest.next()).flatten()) {
            (_, Some(escaped)) if characters.contains(escaped) => toggled.push(escaped),
            (_, Some(escaped)) => toggled.extend(['\\', escaped]),
            _ if characters.contains(character) => toggled.extend(['\\', character]),
            _ => toggled.push(character),
        }
    }
    toggled
}

/// What JavaScript's `/text/i` holds.
fn without_slashes(pattern: &str) -> Option<String> {
    let (inner, flags) = pattern.strip_prefix('/')?.rsplit_once('/')?;
    let is_regex = !flags.is_empty() || inner.contains(['\\', '|', '*', '+', '[', '^']);
    let case = if flags.contains('i') { "(?i)" } else { "" };
    (is_regex && flags.chars().all(|flag| "gimsu".contains(flag))).then(|| format!("{case}{inner}"))
}
