//! The git port: coarse operations on plain data, and the handles through which tools use them.

mod requests;

use std::sync::Arc;

use async_trait::async_trait;

pub use requests::*;

use crate::{Access, Handle, Ports, Result, Scope};

/// Reads repositories. A backend owns the jail and the deny list, and runs nothing that a repository names.
///
/// `repo` is a directory in the repository; empty is the root. Paths in requests are literal and as the model gave
/// them. Paths in replies are relative to the root, or absolute outside it.
#[async_trait]
pub trait GitReader: Send + Sync {
    /// The current branch, and what differs between HEAD, the index and the working tree.
    async fn status(&self, repo: String) -> Result<Status>;

    /// The changes between two of the working tree, the index and commits.
    async fn diff(&self, request: DiffRequest) -> Result<Diff>;

    /// Commits, newest first.
    async fn log(&self, request: LogRequest) -> Result<Log>;

    /// A commit and its changes.
    async fn show_commit(&self, request: ShowRequest) -> Result<ShownCommit>;

    /// A file or a directory as it was at a commit.
    async fn show_path(&self, request: ShowRequest) -> Result<ShownPath>;

    /// The commit that last changed each line of a file.
    async fn blame(&self, request: BlameRequest) -> Result<Blame>;

    /// The matching lines of tracked files.
    async fn grep(&self, request: GrepRequest) -> Result<Grep>;

    /// Local branches, then remote-tracking ones if asked for.
    async fn branches(&self, repo: String, remotes: bool) -> Result<Vec<Branch>>;
}

/// Changes repositories, under the rules of [`GitReader`]. A write that has begun runs to its end.
#[async_trait]
pub trait GitWriter: Send + Sync {
    /// Stages or unstages paths.
    async fn add(&self, request: AddRequest) -> Result<Added>;

    /// Stages the request's paths, and commits what is then staged.
    async fn commit(&self, request: CommitRequest) -> Result<NewCommit>;

    /// Switches to a branch or a commit, unless that would discard local changes.
    async fn checkout(&self, request: CheckoutRequest) -> Result<Switched>;
}

/// Reads repositories.
pub struct Git(Arc<Ports>);

impl Handle for Git {
    const ACCESS: Access = Access::READ;

    fn grant(scope: &Scope) -> Self {
        Self(scope.ports.clone())
    }
}

impl Git {
    /// The backend.
    pub fn reader(&self) -> Result<Arc<dyn GitReader>> {
        self.0.get()
    }
}

/// Changes repositories, which `undo` does not cover.
pub struct GitChanges(Arc<Ports>);

impl Handle for GitChanges {
    const ACCESS: Access = Access::READ.and(Access::EXECUTE);
    const UNASKED: Access = Access::READ;

    fn grant(scope: &Scope) -> Self {
        Self(scope.ports.clone())
    }
}

impl GitChanges {
    /// The backend.
    pub fn writer(&self) -> Result<Arc<dyn GitWriter>> {
        self.0.get()
    }
}

/// A path as git prints it in a patch: in quotes, with escapes, if it would otherwise be ambiguous.
pub fn quoted(path: &str) -> std::borrow::Cow<'_, str> {
    if !path.contains(|character: char| character.is_ascii_control() || matches!(character, '"' | '\\')) {
        return path.into();
    }
    let escaped = path.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".to_owned(),
        '\t' => "\\t".to_owned(),
        _ if character.is_ascii_control() => format!("\\{:03o}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>()).into()
}

/// Undoes git's C-style quoting of a path.
pub fn unquote(name: &[u8]) -> Vec<u8> {
    let Some(mut rest) = name.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")) else {
        return name.to_vec();
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [] => return bytes,
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', tail @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), tail)
            }
            [b'\\', escaped, tail @ ..] => {
                (b"abtnvfr".iter().position(|letter| letter == escaped).map_or(*escaped, |at| 7 + at as u8), tail)
            }
            [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}
