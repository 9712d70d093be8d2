//! What an operation on a fork did, in words and as data. People and models get the same words.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolcrib_core::text::{counted, first_few};
use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_exec::Imported;
use toolcrib_pod::Pod;
use toolcrib_workspace::fork::{Comparison, Created, Direction, Exchange, Fork};

/// How many paths a sentence names.
const NAMED: usize = 8;

/// The outcome of an operation on a fork.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The fork's name.
    pub name: String,
    /// All of this in words, uncut. For a diff, the diff.
    pub text: String,
    /// The files that a diff shows, or that a merge or an update changed.
    pub paths: Vec<String>,
    /// The files in which an update met a conflict.
    pub conflicts: Vec<String>,
    /// The files that a merge or an update did not carry across.
    pub left_out: Vec<String>,
    /// The parent's branches that were given the fork's commits.
    pub branches: Vec<String>,
    /// The side that received the work must install its dependencies again.
    pub needs_install: bool,
}

impl Report {
    pub(super) fn new(name: &str, text: String) -> Self {
        Self { name: name.to_owned(), text, ..Self::default() }
    }

    pub(super) fn add(&mut self, line: String) {
        self.text = format!("{}\n{line}", self.text.trim_end());
    }

    pub(super) fn add_branch(&mut self, Imported { branch, commits }: Imported, repository: &str) {
        let place = if repository == ".git" { String::new() } else { format!(" of {repository}") };
        self.add(format!("The branch {branch}{place} has its {}.", counted(commits, "new commit")));
        self.branches.push(branch);
    }
}

fn some_of(paths: &[String]) -> String {
    first_few(paths, NAMED, paths.len())
}

pub(super) fn created(Created { fork, unreadable, lacks_git, .. }: &Created) -> Report {
    let mut report = Report::new(fork.name(), format!("Made the fork {}.", fork.name()));
    if let Some(path) = fork.other_path() {
        report.add(format!(
            "This system cannot show it at the project's own path, so it is a copy at {}",
            path.display()
        ));
    }
    if *lacks_git {
        report.add("It has no git, because the repository lies outside the root.".to_owned());
    }
    if !unreadable.is_empty() {
        report.add(format!("It lacks what you may not read: {}", some_of(unreadable)));
    }
    report.left_out.clone_from(unreadable);
    report
}

pub(super) fn created_in_pod(made: &Created, pod: &Pod, blanked: &[String]) -> Result<Report> {
    let mut report = created(made);
    report.add(format!("It runs in the pod {} {}.", pod.name(), pod.kubectl()?.place()));
    if let Some(time) = pod.time_left() {
        let time = roughly(time);
        report.add(format!("The pod has a deadline, and ends in {time}. The next call after that starts a new one."));
    }

    for (what, paths) in [("secrets", &made.secrets), ("rebuildable directories", &made.rebuildable)] {
        if !paths.is_empty() {
            report.add(format!(
                "These {what} were not sent (name them in `pod.send` when you make a fork): {}",
                some_of(paths)
            ));
            report.left_out.extend_from_slice(paths);
        }
    }
    if !blanked.is_empty() {
        report.add(format!("These were sent without the keys or logins in them: {}", some_of(blanked)));
    }
    Ok(report)
}

/// As in "3 hours".
fn roughly(time: Duration) -> String {
    let seconds = time.as_secs() as usize;
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "second"));
    counted((seconds + length / 2) / length, unit)
}

pub(super) fn listed(fork: &Fork, pod: Option<&Pod>) -> Result<Report> {
    let users = if fork.users().is_empty() { "idle" } else { "in use" };

    let comparison = fork.compare()?;
    let paths = comparison.changed_paths()?;
    let mut work = match paths.len() {
        0 => "no changes to merge".to_owned(),
        count => format!("{} changed: {}", counted(count, "file"), first_few(&paths, 3, count)),
    };
    if has_commits(&comparison) {
        work += "; has commits";
    }
    if let Some((pod, time)) = pod.and_then(|pod| Some((pod.name(), pod.time_left()?))) {
        let deadline = if time.is_zero() {
            "its deadline has passed".to_owned()
        } else {
            format!("its deadline is in {}", roughly(time))
        };
        work += &format!("; it was last in the pod {pod}, and {deadline}");
    }
    let age = roughly(fork.created().elapsed().unwrap_or_default()) + " old";
    Ok(Report { paths, ..Report::new(fork.name(), format!("{age:<14}  {users:<6}  {work}")) })
}

fn has_commits(comparison: &Comparison) -> bool {
    comparison.commits().is_ok_and(|commits| !commits.is_empty())
}

pub(super) fn diff(name: &str, comparison: &Comparison) -> Result<Report> {
    Ok(Report { paths: comparison.changed_paths()?, ..Report::new(name, comparison.diff()?) })
}

fn conflict_lines(exchange: &Exchange) -> String {
    exchange.conflicts.iter().map(|conflict| format!("\n  {}: {}", conflict.path, conflict.reason)).collect()
}

pub(super) fn refusal(name: &str, exchange: &Exchange) -> Error {
    ErrorCode::Conflict.with(format!(
        "`{name}` conflicts with its parent in {}, so nothing was changed:{}\nUpdate the fork if you have not yet, \
         resolve them there, and merge again",
        counted(exchange.conflicts.len(), "file"),
        conflict_lines(exchange)
    ))
}

pub(super) fn exchanged(name: &str, direction: Direction, exchange: &Exchange, change: Option<String>) -> Report {
    let files = format!("{}: {}", counted(exchange.paths.len(), "file"), some_of(&exchange.paths));
    let (text, receiver) = match (direction, change) {
        (Direction::Merge, Some(id)) => (format!("Merged {name} as {id}, which changed {files}"), "parent"),
        (Direction::Merge, None) => (format!("{name} has no changes to merge."), "parent"),
        (Direction::Update, Some(id)) => (format!("Updated {name} as its {id}, which changed {files}"), "fork"),
        (Direction::Update, None) => (format!("No file of {name} needed a change."), "fork"),
    };
    let mut report = Report::new(name, text);

    if !exchange.conflicts.is_empty() {
        let count = counted(exchange.conflicts.len(), "conflict");
        report.add(format!("Resolve {count} in the fork:{}", conflict_lines(exchange)));
    }
    let mut by_reason = std::collections::BTreeMap::<&str, Vec<String>>::new();
    for finding in &exchange.left_out {
        by_reason.entry(&finding.reason).or_default().push(finding.path.clone());
    }
    for (reason, paths) in by_reason {
        report.add(format!("Left out {}: {reason}.", some_of(&paths)));
    }
    if !exchange.stale_dependencies.is_empty() {
        let changed = some_of(&exchange.stale_dependencies);
        report.add(format!("Dependencies may need installing again in the {receiver}, since {changed} changed."));
    }

    Report {
        paths: exchange.paths.clone(),
        conflicts: exchange.conflicts.iter().map(|finding| finding.path.clone()).collect(),
        left_out: exchange.left_out.iter().map(|finding| finding.path.clone()).collect(),
        needs_install: !exchange.stale_dependencies.is_empty(),
        ..report
    }
}
