//! Reads what linters and type checkers print.

use std::collections::HashSet;

use serde_json::Value;

use super::linters::Linter;
use super::pattern;

pub(super) struct Finding {
    /// As it was printed.
    pub path: String,
    /// `12:5`, or only the line.
    pub position: String,
    /// Further lines are indented.
    pub message: String,
}

/// Each finding once, and the lines that are neither a finding nor a mere count of them.
pub(super) fn read(linter: Linter, printed: &str) -> (Vec<Finding>, Vec<String>) {
    let printed = match linter {
        Linter::Eslint => printed.lines().map(eslint_lines).collect(),
        Linter::Tsc => pattern!(r"(?m)^(\S.*?)\((\d+),(\d+)\): ").replace_all(printed, "$1:$2:$3: ").into_owned(),
        Linter::Pyright => pattern!(r"(?m)^  (\S.*?:\d+:\d+) - ").replace_all(printed, "$1: ").into_owned(),
        _ => printed.to_owned(),
    };
    let is_summary = pattern!(r"^(All checks passed|Found \d+ errors?\.$|\d+ errors?, \d+ warning|/\S+\.pyi?$)");
    let (mut findings, mut rest, mut seen, mut is_open) = (Vec::<Finding>::new(), Vec::new(), HashSet::new(), false);
    for line in printed.lines().filter(|line| !line.trim().is_empty()) {
        let found = pattern!(r"^(?:vet: )?(\S.*?):((?:cell \d+:)?\d+(?::\d+)?): (.*)").captures(line);
        let note = found
            .as_ref()
            .and_then(|found| found.get(3))
            .filter(|it| linter == Linter::Mypy && it.as_str().starts_with("note: "));
        let more = note.map(|note| note.as_str()).or(line.starts_with(' ').then(|| line.trim()));
        match (found, findings.last_mut().filter(|_| is_open).zip(more)) {
            (_, Some((finding, more))) => finding.message.extend(["\n  ", more]),
            (Some(found), None) if more.is_none() => {
                is_open = seen.insert(line);
                let [path, position, message] = [1, 2, 3].map(|group| found[group].to_owned());
                findings.extend(is_open.then_some(Finding { path, position, message }));
            }
            _ => {
                is_open = false;
                rest.extend((!is_summary.is_match(line)).then(|| line.to_owned()));
            }
        }
    }
    (findings, rest)
}

/// ESLint's JSON report as lines like those of the other linters. Any other line stays as it is.
fn eslint_lines(line: &str) -> String {
    let Ok(files) = serde_json::from_str::<Vec<Value>>(line) else { return format!("{line}\n") };
    let text = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let mut lines = String::new();
    for file in &files {
        for found in file["messages"].as_array().into_iter().flatten() {
            let [line, column] = ["line", "column"].map(|key| found[key].as_u64().unwrap_or(1));
            let level = if found["severity"] == 2 { "error" } else { "warning" };
            let rule = found["ruleId"].as_str().map(|rule| format!(" ({rule})")).unwrap_or_default();
            lines +=
                &format!("{}:{line}:{column}: {level}: {}{rule}\n", text(&file["filePath"]), text(&found["message"]));
        }
    }
    lines
}
