//! Reads how far a run had got when its time ran out.
//!
//! Most runners explain failures only at the end, which such a run never reaches. So they are asked to name each test as
//! it starts and ends. Those lines say what was running and what had failed, and are taken out of a finished run's output.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;
use toolcrib_core::text::first_few;
use toolcrib_core::{Error, ErrorCode};

use crate::toolchain::pattern;
use crate::toolchain::results::blocks;

const MAX_NAMED: usize = 20;
const MAX_LAST_LINES: usize = 10;

/// How a runner reports on its way.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    Pytest,
    Unittest,
    Minitest,
    Rspec,
    Cargo,
    Go,
    Npm,
    Maven,
    Gradle,
}

#[derive(Debug, Default, PartialEq)]
struct Reached {
    running: BTreeSet<String>,
    failed: BTreeSet<String>,
    /// For a runner that names a test only when it has ended.
    last_ended: Option<String>,
}

impl Progress {
    /// `None` if the output names no test.
    pub fn timeout_error(self, runner: &str, seconds: f64, printed: &str) -> Option<Error> {
        let Reached { running, failed, last_ended } =
            Some(self.read(printed)).filter(|it| *it != Reached::default())?;
        let mut lines = vec![format!("{runner} was stopped at the time limit of {seconds} s")];
        for (heading, names) in [
            ("Still running", running),
            ("Failed before that", failed),
            ("Last to end", last_ended.into_iter().collect()),
        ] {
            let names = Vec::from_iter(names);
            lines.extend(
                (!names.is_empty()).then(|| format!("{heading}: {}", first_few(&names, MAX_NAMED, names.len()))),
            );
        }
        lines.push(
            "Run one alone with `path` or `filter`. If the tests are only slow, pass a larger `timeout`".to_owned(),
        );

        // Go's output is JSON, which says no more than the names do.
        let rest = if matches!(self, Self::Go) { String::new() } else { self.removed_from(printed) };
        let rest: Vec<&str> = rest.lines().filter(|line| !line.trim().is_empty()).collect();
        if !rest.is_empty() {
            lines.push(format!(
                "The end of its output:\n{}",
                rest[rest.len().saturating_sub(MAX_LAST_LINES)..].join("\n")
            ));
        }
        Some(ErrorCode::Timeout.with(lines.join("\n")))
    }

    /// The output without the lines that only name a test.
    pub fn removed_from(self, printed: &str) -> String {
        let lines = match self {
            Self::Pytest => pattern!(r"(?m)^(?:\[gw\d+\] .*|[^\s:]+::.*(?: |\[ *[\d/]+%?\]|PASSED|FAILED))$\n?"),
            Self::Unittest => {
                pattern!(r"(?m)^\w+ \([\w.]+\)(?:\n.*)? \.\.\. (?:ok|FAIL|ERROR|skipped .*|expected failure)?$\n?")
            }
            Self::Minitest => pattern!(r"(?m)^\S.*#test_.* = (?:[\d.]+ s = .)?$\n?"),
            _ => return printed.to_owned(),
        };
        lines.replace_all(printed, "").into_owned()
    }

    fn read(self, printed: &str) -> Reached {
        let names = |regex: &Regex| regex.captures_iter(printed).map(|found| found[1].to_owned()).collect();
        let only_failed = |regex: &Regex| Reached { failed: names(regex), ..Reached::default() };
        match self {
            Self::Pytest => pytest(printed),
            Self::Unittest => one_by_one(
                blocks(pattern!(r"(?m)^\w+ \(([\w.]+)\)"), printed),
                pattern!(r"(?m)(?:^|\.\.\. )(?:ok|FAIL|ERROR|skipped .*|expected failure|unexpected success)$"),
                pattern!(r"(?m)(?:^|\.\.\. )(?:FAIL|ERROR|unexpected success)$"),
            ),
            Self::Minitest => one_by_one(
                blocks(pattern!(r"(?m)^(\S.*?#test_.*?) = "), printed),
                pattern!(r"(?m)[\d.]+ s = .$"),
                pattern!(r"(?m)[\d.]+ s = [FE]$"),
            ),
            Self::Maven => one_by_one(
                blocks(pattern!(r"(?m)^(?:\[INFO\] )?Running ([\w.$]+)$"), printed),
                pattern!(r"Tests run: "),
                pattern!(r"<<< (?:FAILURE|ERROR)!"),
            ),
            Self::Go => go(printed),
            Self::Cargo => {
                let mut reached = only_failed(pattern!(r"(?m)^(?:test )?(\S.*?) (?:---|\.\.\.) FAILED$"));
                let unfinished = printed.rsplit("test result: ").next().unwrap_or_default();
                let slow = pattern!(r"test (\S.*?) has been running for over").captures_iter(unfinished);
                reached.running = slow.map(|found| found[1].to_owned()).collect();
                reached
            }
            Self::Npm => {
                let mut reached =
                    only_failed(pattern!(r"(?m)^ *(?:not ok \d+ -|✖|●|×|\(fail\)) (.+?)(?: [(\[]?[\d.]+m?s[)\]]?)?$"));
                reached.failed.retain(|name| !matches!(name.as_str(), "Console" | "failing tests:"));
                reached.running = names(pattern!(r"(?m)^(?:⚠|# Interrupted while running:) (\S+)"));
                let ended =
                    pattern!(r"(?m)^ *(?:(?:not )?ok \d+ -|[✔✖✓]|\((?:pass|fail)\)|PASS) (.+?)(?: \([\d.]+ms\))?$");
                reached.last_ended = ended.captures_iter(printed).last().map(|found| found[1].to_owned());
                reached
            }
            Self::Rspec => {
                // Each line is a group or an example, indented beneath its group. A report may follow them.
                let listing =
                    pattern!(r"(?m)^(?:Pending:|Failures:|Finished in )").split(printed).next().unwrap_or_default();
                let mut reached = only_failed(pattern!(r"(?m)^ +(.+) \(FAILED - \d+\)$"));
                let ended = pattern!(r"(?m)^ +(.+?)(?: \(FAILED - \d+\))?$").captures_iter(listing).last();
                reached.last_ended = ended.map(|found| found[1].to_owned());
                reached
            }
            Self::Gradle => only_failed(pattern!(r"(?m)^(\S+ > .+) FAILED$")),
        }
    }
}

/// For a runner that prints a test's name, runs it, and then prints how it ended.
fn one_by_one(tests: Vec<(&str, &str)>, ended: &Regex, failed: &Regex) -> Reached {
    let names = tests.iter().filter(|(_, rest)| failed.is_match(rest)).map(|(name, _)| (*name).to_owned());
    let last = tests.last().filter(|(_, rest)| !ended.is_match(rest)).map(|(name, _)| (*name).to_owned());
    Reached { running: last.into_iter().collect(), failed: names.collect(), last_ended: None }
}

/// A test's id starts a line. Its outcome follows it, or under xdist has a line of its own.
fn pytest(printed: &str) -> Reached {
    let mut reached = Reached::default();
    for (id, rest) in blocks(pattern!(r"(?m)^([^\s:]+::[^\s\[]+(?:\[.*?\])?)(?: |$)"), printed) {
        let own = rest.split("\n[gw").next().unwrap_or_default();
        if pattern!(r"\b(?:FAILED|ERROR)\b").is_match(own) {
            reached.failed.insert(id.to_owned());
        } else if !pattern!(r"(?:PASSED|SKIPPED|XFAIL|XPASS)\b").is_match(own) {
            reached.running.insert(id.to_owned());
        }
    }
    for found in pattern!(r"(?m)^\[gw\d+\] (?:\[.*?\] )?([A-Z]+) (.+?) *$").captures_iter(printed) {
        reached.running.remove(&found[2]);
        reached.failed.extend(matches!(&found[1], "FAILED" | "ERROR").then(|| found[2].to_owned()));
    }
    reached
}

fn go(printed: &str) -> Reached {
    let mut reached = Reached::default();
    for event in printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let Some(test) = event["Test"].as_str() else { continue };
        match event["Action"].as_str() {
            Some("run" | "cont") => drop(reached.running.insert(test.to_owned())),
            Some(action @ ("pass" | "skip" | "fail" | "pause")) => {
                reached.running.remove(test);
                reached.failed.extend((action == "fail").then(|| test.to_owned()));
            }
            _ => {}
        }
    }
    reached
}

#[cfg(fuzzing)]
pub(super) fn read_as_each(printed: &str) {
    use Progress::*;
    for progress in [Pytest, Unittest, Minitest, Rspec, Cargo, Go, Npm, Maven, Gradle] {
        drop(progress.timeout_error("", 1.0, printed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runners_that_take_long_to_start_or_to_name_a_test() {
        let xdist = "t.py::a \nt.py::b[x y] \n[gw0] [ 33%] FAILED t.py::a \nt.py::c \n[gw0] [ 66%] PASSED t.py::c ";
        let cargo = "running 2 tests\nm::a --- FAILED\ntest m::b has been running for over 60 seconds";
        let maven = "Running x.A\nTests run: 1, Failures: 1 <<< FAILURE!\n[INFO] Running x.B";
        for (progress, printed, running, failed) in [
            (Progress::Pytest, xdist, "t.py::b[x y]", "t.py::a"),
            (Progress::Cargo, cargo, "m::b", "m::a"),
            (Progress::Maven, maven, "x.B", "x.A"),
        ] {
            let expected =
                Reached { running: [running.into()].into(), failed: [failed.into()].into(), last_ended: None };
            assert_eq!(progress.read(printed), expected);
        }
    }
}
