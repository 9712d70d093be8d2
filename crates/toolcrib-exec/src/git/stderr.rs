//! What git's own error messages mean.
//!
//! Git's exit codes do not tell its failures apart, so a few are known by their words, which the runner has git print
//! in English. This is the only code that reads them. Callers match on the [`GitComplaint`].

use toolcrib_core::Error;
use toolcrib_core::report::{Cause, GitCause, GitComplaint};

/// What git complained of, if it was git that failed and its message is a known one.
pub fn complaint_of(error: &Error) -> Option<&GitComplaint> {
    match error.cause()? {
        Cause::Git(GitCause::Failed { complaint, .. }) => complaint.as_ref(),
        _ => None,
    }
}

/// Git's message without its prefixes, and without its hints, which name commands that a model may not have.
pub fn tidy(stderr: &str) -> String {
    let lines = stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("hint:"));
    Vec::from_iter(lines.map(|line| line.trim_start_matches("fatal: ").trim_start_matches("error: "))).join("\n")
}

/// `message` has been through [`tidy`].
pub fn recognise(subcommand: &str, message: &str) -> Option<GitComplaint> {
    let says = |words: &str| message.contains(words);
    Some(match subcommand {
        "rev-parse" if says("not a git repository (or any") => GitComplaint::NotARepository,
        "commit" if says("Please tell me who you are") => GitComplaint::UnknownIdentity,
        "blame" if says("has only 0 lines") => GitComplaint::EmptyFile,
        "blame" if says("no such path") || says("no such ref") => GitComplaint::NoHistory,
        "update-index" => {
            let (before, _) = message.split_once(": is a directory - add files inside")?;
            GitComplaint::RepositoryWithoutCommits { name: before.lines().last()?.into() }
        }
        _ => return None,
    })
}
