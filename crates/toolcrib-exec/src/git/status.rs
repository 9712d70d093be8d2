//! What is staged, changed and untracked, from `git status --porcelain=v2`. Staging and committing read the same entries.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::git::{ChangeKind, ChangedFile, Status};
use toolcrib_core::report::Note;

use super::decode::{self, records};
use super::names::limited_to;
use super::repository::Repository;

/// Looking inside a submodule would start a git that obeys the submodule's configuration.
pub const NOT_INSIDE_SUBMODULES: &str = "--ignore-submodules=dirty";

/// A file in the git directory, and the operation that is under way while it exists.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

/// One path of `git status`.
#[derive(Default)]
pub struct Entry {
    /// That of an untracked directory ends in `/`.
    pub name: PathBuf,
    pub old_name: Option<PathBuf>,
    pub staged: Option<ChangeKind>,
    pub unstaged: Option<ChangeKind>,
    pub untracked: bool,
}

impl Entry {
    pub fn is_conflicted(&self) -> bool {
        self.unstaged == Some(ChangeKind::Conflicted)
    }

    fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.old_name.iter().chain([&self.name])
    }
}

impl Repository {
    /// The branch headers and the entries of a `git status` with these arguments, also those outside the jail.
    pub async fn entries(&self, options: &[&str], pathspecs: &[OsString]) -> Result<(Status, Vec<Entry>)> {
        let command = self.git("status").args(["--porcelain=v2", "-z", NOT_INSIDE_SUBMODULES]);
        Ok(parse(&command.args(options).args(pathspecs).output().await?))
    }

    pub async fn status(&self) -> Result<Status> {
        let options = ["--branch", "--ahead-behind", "--untracked-files=normal", "--find-renames"];
        let (mut status, entries) = self.entries(&options, &limited_to(&self.scope)).await?;

        for entry in entries.iter().filter(|entry| entry.names().all(|name| self.is_visible(name))) {
            if let Some(kind) = entry.staged {
                status.staged.push(self.changed(kind, entry));
            }
            match entry.unstaged {
                Some(kind @ ChangeKind::Conflicted) => status.conflicted.push(self.changed(kind, entry)),
                Some(kind) => status.unstaged.push(self.changed(kind, entry)),
                None if entry.untracked => status.untracked.push(self.shown_untracked(&entry.name)),
                None => {}
            }
        }

        let operation = OPERATIONS.into_iter().find(|(marker, _)| self.git_dir.join(marker).exists());
        status.operation = operation.map(|(_, name)| name.to_owned());
        status.notes.extend(self.working_tree_notes().into_iter().map(Note::from));
        Ok(status)
    }

    pub fn changed(&self, kind: ChangeKind, entry: &Entry) -> ChangedFile {
        let old_name = entry.old_name.as_ref().filter(|_| kind == ChangeKind::Renamed);
        ChangedFile::default().kind(kind).path(self.shown(&entry.name)).old_path(old_name.map(|old| self.shown(old)))
    }

    /// As [`Repository::shown`], but a directory keeps its slash.
    pub fn shown_untracked(&self, name: &Path) -> String {
        let slash = if name.as_os_str().as_encoded_bytes().ends_with(b"/") { "/" } else { "" };
        format!("{}{slash}", self.shown(name).trim_end_matches('/'))
    }
}

/// A record's first letter says how many fields come before its name: `1` is a change, `2` a rename, whose old name is
/// the next record, `u` a conflict and `?` an untracked path.
fn parse(output: &[u8]) -> (Status, Vec<Entry>) {
    let mut status = Status::default();
    let mut entries = Vec::new();
    let mut records = records(output);
    while let Some(record) = records.next() {
        let name_after = |fields: usize| {
            decode::path(record.splitn(fields + 1, |byte| *byte == b' ').last().unwrap_or_default()).to_owned()
        };
        let tracked = |fields| Entry {
            name: name_after(fields),
            staged: kind(record.get(2)),
            unstaged: kind(record.get(3)),
            ..Entry::default()
        };

        match record.first() {
            Some(b'#') => read_header(&String::from_utf8_lossy(record), &mut status),
            Some(b'1') => entries.push(tracked(8)),
            Some(b'2') => {
                entries.push(Entry { old_name: records.next().map(|old| decode::path(old).into()), ..tracked(9) })
            }
            Some(b'u') => entries.push(Entry { staged: None, unstaged: Some(ChangeKind::Conflicted), ..tracked(10) }),
            Some(b'?') => entries.push(Entry { name: name_after(1), untracked: true, ..Entry::default() }),
            _ => {}
        }
    }
    (status, entries)
}

fn kind(letter: Option<&u8>) -> Option<ChangeKind> {
    match letter? {
        b'.' => None,
        b'A' | b'C' => Some(ChangeKind::Added),
        b'D' => Some(ChangeKind::Deleted),
        b'R' => Some(ChangeKind::Renamed),
        _ => Some(ChangeKind::Modified),
    }
}

fn read_header(header: &str, status: &mut Status) {
    match header.strip_prefix("# branch.").and_then(|rest| rest.split_once(' ')) {
        Some(("oid", id)) if id != "(initial)" => status.head = Some(id.chars().take(10).collect()),
        Some(("head", name)) if name != "(detached)" => status.branch = Some(name.to_owned()),
        Some(("upstream", name)) => status.upstream = Some(name.to_owned()),
        Some(("ab", counts)) => {
            let counts = counts.split_once(" -");
            status.ahead_behind = counts.and_then(|(ahead, behind)| ahead.parse().ok().zip(behind.parse().ok()));
        }
        _ => {}
    }
}
