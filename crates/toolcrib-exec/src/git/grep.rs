//! Searches tracked files, in the working tree or in a commit.
//!
//! Files that may not be read are kept out twice. Git is told not to open them, since even whether a pattern fails on
//! a file says something of its content. And what git prints is filtered, in case a file changed in between.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::{FileMatches, FoundLine};
use toolcrib_core::git::{Grep, GrepRequest, unquote};
use toolcrib_core::report::{GitCause, GitComplaint, GitNote, Note, PathList};
use toolcrib_core::{Result, blocking};

use super::decode::{self, LineDecoder};
use super::names::{Listed, limited_to, pathspec};
use super::repository::Repository;
use super::runner::Output;
use super::stderr::complaint_of;

/// More matches than anyone pages through.
const MAX_MATCHES: usize = 20_000;
const MAX_OUTPUT_BYTES: usize = 32 << 20;

/// How much of a long line is shown on each side of the match's start.
const WINDOW_BYTES: usize = 100;

/// Past this many, the command line would grow too long, and only the output is filtered.
const MAX_EXCLUSIONS: usize = 2000;

struct Hit {
    name: PathBuf,
    /// 0 for a file that git calls binary, of which it only says that it matches.
    number: u64,
    line: Vec<u8>,
}

impl Repository {
    pub async fn grep(self: Arc<Self>, request: GrepRequest) -> Result<Grep> {
        let name = self.locate_readable(request.path.as_deref())?;
        let commit = match &request.revision {
            Some(given) => Some(self.commit_id(Some(given)).await?),
            None => None,
        };

        let listing = self.list_tracked(&name, commit.as_deref()).await?;
        if listing.is_empty() && request.path.is_some() {
            return Err(GitCause::NothingTracked { path: self.shown(&name) }.into());
        }
        let submodules = Listed::all(&listing).filter(|entry| entry.is_submodule() && self.is_visible(entry.name));
        let submodules = PathList::of(submodules.map(|entry| self.shown(entry.name)));

        let mut guard = Guard { repository: self.clone(), on_disk: commit.is_none(), real_directories: HashMap::new() };
        let (barred, mut guard) = blocking(move || {
            let barred = Listed::all(&listing).map(|entry| entry.name).filter(|name| !guard.admits(name));
            Ok((Vec::from_iter(barred.map(Path::to_owned)), guard))
        })
        .await?;
        let exclusions = barred.iter().take(MAX_EXCLUSIONS).filter(|name| self.is_visible(name));
        let mut pathspecs = vec![pathspec("literal", &name)];
        pathspecs.extend(exclusions.map(|name| pathspec("exclude,literal", name)));

        let output = self.run_git_grep(&request, commit.as_deref(), &pathspecs).await?;
        let prefix_length = commit.as_ref().map_or(0, |id| id.len() + 1);
        let mut unread = &output.bytes[..];
        let hits: Vec<Hit> = std::iter::from_fn(|| next_hit(&mut unread, prefix_length)).take(MAX_MATCHES).collect();

        let mut found = Grep::default().incomplete(output.is_cut || !unread.is_empty()).denied(barred.len());
        let mut binary = Vec::new();
        for hits in hits.chunk_by(|one, other| one.name == other.name).filter(|hits| guard.admits(&hits[0].name)) {
            if hits[0].number == 0 {
                binary.push(self.shown(&hits[0].name));
            } else {
                found.files.push(self.file_matches(hits));
            }
        }

        let is_sparse = commit.is_none() && self.config.get("core.sparsecheckout") == Some(b"true");
        let misses_untracked = commit.is_none() && found.files.is_empty() && self.has_untracked(&name).await?;
        let notes = [
            submodules.map(GitNote::SubmodulesNotSearched),
            PathList::of(binary).map(GitNote::BinaryMatches),
            is_sparse.then_some(GitNote::SparseCheckout),
            misses_untracked.then_some(GitNote::UntrackedNotSearched),
        ];
        found.notes.extend(notes.into_iter().flatten().map(Note::from));
        Ok(found)
    }

    /// The files that git would search, for [`Listed::all`].
    async fn list_tracked(&self, name: &Path, commit: Option<&str>) -> Result<Vec<u8>> {
        let command = match commit {
            Some(id) => self.git("ls-tree").args(["-r", id]),
            None => self.git("ls-files").arg("--stage"),
        };
        command.args(["-z", "--"]).arg(pathspec("literal", name)).output().await
    }

    async fn has_untracked(&self, name: &Path) -> Result<bool> {
        let options = ["--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        Ok(!self.git("ls-files").args(options).args(limited_to(name)).output().await?.is_empty())
    }

    /// The pattern is read in Perl's syntax, which is nearest to that of `grep_files`, if this git has it.
    async fn run_git_grep(
        &self,
        request: &GrepRequest,
        commit: Option<&str>,
        pathspecs: &[OsString],
    ) -> Result<Output> {
        let run = |syntax: &'static str| {
            self.git("grep")
                .args([syntax, "-z", "--line-number", "--column", "--no-textconv", "--no-recurse-submodules"])
                .arg("--color=never")
                .args(request.ignore_case.then_some("--ignore-case"))
                .args(["-e", &request.pattern])
                .args(commit)
                .arg("--")
                .args(pathspecs)
                .may_find_nothing()
                .start_of_output(MAX_OUTPUT_BYTES)
        };

        let mut output = run("--perl-regexp").await;
        if output.as_ref().err().and_then(complaint_of) == Some(&GitComplaint::NoPerlSyntax) {
            output = run("--extended-regexp").await;
        }
        output.map_err(|error| match complaint_of(&error) {
            Some(GitComplaint::BadPattern { problem }) => GitCause::BadPattern { problem: problem.clone() }.into(),
            _ => error,
        })
    }

    fn file_matches(&self, hits: &[Hit]) -> FileMatches {
        let decoder = LineDecoder::guess(hits.iter().map(|hit| &hit.line[..]));
        let lines = hits.iter().map(|hit| FoundLine::default().number(hit.number).text(decoder.decode(&hit.line)));
        let lines: Vec<FoundLine> = lines.map(|line| line.is_match(true)).collect();
        FileMatches::default().path(self.shown(&hits[0].name)).count(hits.len()).lines(lines)
    }
}

/// Says which tracked files may be searched.
struct Guard {
    repository: Arc<Repository>,
    /// The search is of the working tree, and not of a commit.
    on_disk: bool,
    /// For each directory met so far, whether its path is free of links.
    real_directories: HashMap<PathBuf, bool>,
}

impl Guard {
    /// Git opens a tracked file by name, even when a link has taken the place of a directory above it.
    fn admits(&mut self, name: &Path) -> bool {
        let repository = &self.repository;
        let parent = repository.top.join(name.parent().unwrap_or(name));
        let is_real = |parent: &PathBuf| parent.canonicalize().map_or(true, |real| real == *parent);
        repository.is_visible(name)
            && !repository.is_denied(name)
            && (!self.on_disk || *self.real_directories.entry(parent).or_insert_with_key(is_real))
    }
}

/// Takes `ID:NAME NUL LINE NUL COLUMN NUL TEXT LF` off the front of `output`. A name can hold a line break.
/// `prefix_length` is that of `ID:`, which only a search of a commit has.
fn next_hit(output: &mut &[u8], prefix_length: usize) -> Option<Hit> {
    if let Some(rest) = output.strip_prefix(b"Binary file ")
        && let Some(end) = memchr::memmem::find(rest, b" matches\n").filter(|end| !rest[..*end].contains(&0))
    {
        *output = &rest[end + " matches\n".len()..];
        let name = unquote(rest.get(prefix_length..end)?);
        return Some(Hit { name: decode::path(&name).into(), number: 0, line: Vec::new() });
    }

    let mut fields = output.get(prefix_length..)?.splitn(4, |byte| *byte == 0);
    let name = fields.next()?;
    let number = fields.next()?;
    let column = fields.next()?;
    let rest = fields.next()?;
    let (line, rest) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
    *output = rest;

    let parse = |digits: &[u8]| str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0_usize);
    Some(Hit { name: decode::path(name).into(), number: parse(number) as u64, line: window(line, parse(column)) })
}

/// A line without its ending. Of a long one, only the part around `column`.
fn window(line: &[u8], column: usize) -> Vec<u8> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() <= 3 * WINDOW_BYTES {
        return line.to_vec();
    }

    // A cut never falls inside a UTF-8 character.
    let boundary = |at: usize| (at..line.len()).find(|at| line[*at] & 0xC0 != 0x80).unwrap_or(line.len());
    let start = boundary(column.saturating_sub(WINDOW_BYTES));
    let end = boundary(start + 2 * WINDOW_BYTES);
    let dots = |cut: bool| if cut { &b"..."[..] } else { b"" };
    [dots(start > 0), &line[start..end], dots(end < line.len())].concat()
}
