//! The words for changes, which the tools and the command line share.
//!
//! A change is one line. What is known of its origin follows its paths, in brackets:
//!
//! ```text
//! chg_4 2031-05-06T09:30:00Z shell: a.txt [`rm a.txt; exit 3`, exit 3, by codex]
//! Undid chg_4 (shell): a.txt [`rm a.txt; exit 3`, exit 3, by codex in an ended session, at 2031-05-06T09:30:00Z]
//! ```

use toolcrib_core::files::{Change, Owner, Undo, Undone};
use toolcrib_core::text::{first_few, shorten, visible};

const MAX_NAMED_PATHS: usize = 5;
const MAX_AGENT_CHARS: usize = 40;

/// Who will read a line.
#[derive(Clone, Copy)]
pub enum Reader {
    /// It pays for each token, and mostly wrote the command lines itself.
    Model,
    Person,
}

impl Reader {
    fn max_command_chars(self) -> usize {
        match self {
            Self::Model => 40,
            Self::Person => 200,
        }
    }
}

/// One line of the history.
pub fn describe(change: &Change, reader: Reader) -> String {
    let undoes = change.undoes.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
    let state = if change.id == "pending" {
        " (interrupted, so the files may hold part of it until the next change or start with --exec)".to_owned()
    } else if change.undone {
        " (undone)".to_owned()
    } else if change.conflicts.is_empty() {
        String::new()
    } else {
        format!(" (interrupted and taken back, except for a conflict in {})", change.conflicts.join(", "))
    };

    // In a list, only a running session is worth naming: a bare undo passes over its changes.
    let mut origin = command(change, reader);
    origin.extend(author(change, change.owner == Owner::RunningSession));
    format!("{} {} {}{undoes}: {}{state}{}", change.id, time(change), change.tool, paths(change), bracketed(&origin))
}

/// What an undo did, or in a dry run what it would do.
pub fn describe_undo(request: &Undo, Undone { change, diff, .. }: &Undone, reader: Reader) -> String {
    let verb = if request.dry_run { "Would undo" } else { "Undid" };
    let later = if request.since.is_some() { " and all after it" } else { "" };

    // A caller that names a change of its own knows where that came from.
    let is_named = request.id.is_some() || request.since.is_some();
    let is_own = change.owner == Owner::ThisSession;
    let mut origin = Vec::new();
    if !(is_named && is_own) {
        origin = command(change, reader);
        origin.extend(author(change, true));
    }
    if !is_own {
        origin.push(format!("at {}", time(change)));
    }

    let heading = format!("{verb} {} ({}){later}: {}{}", change.id, change.tool, paths(change), bracketed(&origin));
    format!("{heading}\n{diff}").trim_end().to_owned()
}

/// The command line, and how the command ran.
fn command(change: &Change, reader: Reader) -> Vec<String> {
    let line = change.command.as_ref().map(|line| format!("`{}`", one_line(line, reader.max_command_chars())));
    let background = change.in_background.then(|| "in the background".to_owned());
    let exit = change.exit_code.map(|code| format!("exit {code}"));
    [line, background, exit].into_iter().flatten().collect()
}

/// Such as `by codex`, or with the session `by codex in an ended session`.
fn author(change: &Change, with_session: bool) -> Option<String> {
    let agent = change.agent.as_ref().map(|agent| one_line(agent, MAX_AGENT_CHARS));
    let session = match change.owner {
        Owner::ThisSession => "this session",
        Owner::RunningSession => "another running session",
        Owner::EndedSession => "an ended session",
        _ => return with_session.then(|| "by no agent".to_owned()),
    };
    match agent {
        Some(agent) if with_session => Some(format!("by {agent} in {session}")),
        Some(agent) => Some(format!("by {agent}")),
        None => with_session.then(|| format!("by {session}")),
    }
}

/// Makes a model's or a client's text safe to show: it cannot start a line that looks like another change's, or steer
/// a terminal.
fn one_line(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    for character in visible(&shorten(text.trim(), max_chars)).chars() {
        match character {
            '\n' | '\t' | '\u{2028}' | '\u{2029}' => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

fn bracketed(parts: &[String]) -> String {
    if parts.is_empty() { String::new() } else { format!(" [{}]", parts.join(", ")) }
}

fn time(change: &Change) -> jiff::Timestamp {
    i64::try_from(change.time).ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()).unwrap_or_default()
}

fn paths(change: &Change) -> String {
    first_few(&change.paths, MAX_NAMED_PATHS, change.path_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removal() -> Change {
        let change = Change::default().id("chg_4").time(60_u64).tool("shell").paths(["a"]).path_count(1_usize);
        change.command("rm a; exit 3").exit_code(3).agent("codex")
    }

    #[test]
    fn a_line_gives_the_command_its_exit_code_its_agent_and_its_time() {
        let line = |change: Change| describe(&change, Reader::Model);
        assert_eq!(line(removal()), "chg_4 1970-01-01T00:01:00Z shell: a [`rm a; exit 3`, exit 3, by codex]");

        let running = removal().exit_code(None).in_background(true).owner(Owner::RunningSession);
        assert!(line(running).ends_with("exit 3`, in the background, by codex in another running session]"));
    }

    #[test]
    fn a_command_line_stays_one_short_line_and_cannot_steer_a_terminal() {
        let forged = format!("true\nchg_9 \x1b[2J\r\u{202e}\u{2028}{}", "x".repeat(500));
        let change = removal().command(forged).agent("a\nb");
        let line = describe(&change, Reader::Model);
        assert!(line.contains(r"[`true\nchg_9 \u{1b}[2J\r\u{202e}\u{2028}xxx"), "{line}");
        assert!(line.ends_with(r"x…`, exit 3, by a\nb]"), "{line}");
        assert!(line.len() < 130 && describe(&change, Reader::Person).len() > 250);
    }

    #[test]
    fn an_undo_says_whose_change_it_chose_and_when_another_session_made_it() {
        let said = |request: Undo, owner: Owner| {
            describe_undo(&request, &Undone::default().change(removal().owner(owner)), Reader::Model)
        };
        let named = || Undo::default().id("chg_4");
        assert_eq!(said(named(), Owner::ThisSession), "Undid chg_4 (shell): a");
        assert!(said(Undo::default(), Owner::ThisSession).ends_with("exit 3, by codex in this session]"));
        for request in [Undo::default(), named()] {
            let said = said(request, Owner::EndedSession);
            assert!(said.ends_with("by codex in an ended session, at 1970-01-01T00:01:00Z]"), "{said}");
        }
    }
}
