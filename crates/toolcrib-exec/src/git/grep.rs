use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::{FileMatches, FoundLine};
use toolcrib_core::git::{Grep, GrepRequest};
use toolcrib_core::{ErrorCode, Result, blocking};

use super::decode::{self, LineDecoder};
use super::gaps::entries;
use super::repository::{Repository, limited_to, pathspec};
use super::write::listed;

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
        let id = match &request.revision {
            Some(given) => Some(self.commit_id(Some(given)).await?),
            None => None,
        };
        let mut guard = Guard { repository: self.clone(), on_disk: id.is_none(), real_directories: HashMap::new() };
        // Even whether a pattern fails on a file says something of its content, so git is not to open these.
        let listing = match &id {
            Some(id) => self.git("ls-tree").args(["-r", id]),
            None => self.git("ls-files").arg("--stage"),
        };
        let tracked = listing.args(["-z", "--"]).arg(pathspec("literal", &name)).output().await?;
        if tracked.is_empty() && request.path.is_some() {
            let path = self.shown(&name);
            return Err(ErrorCode::NotFound.with(format!("git tracks nothing at {path}; `path` is not a glob")));
        }
        let submodules = entries(&tracked).filter(|(name, is_submodule)| *is_submodule && self.is_visible(name));
        let submodules = listed(submodules.map(|(name, _)| self.shown(name)));
        let (barred, mut guard) = blocking(move || {
            let barred = entries(&tracked).map(|(name, _)| name).filter(|name| !guard.admits(name));
            Ok((Vec::from_iter(barred.map(Path::to_owned)), guard))
        })
        .await?;
        let exclusions = barred.iter().take(MAX_EXCLUSIONS).filter(|name| self.is_visible(name));
        let mut paths = vec![pathspec("literal", &name)];
        paths.extend(exclusions.map(|name| pathspec("exclude,literal", name)));

        let mut found = self.hits("--perl-regexp", &request, id.as_deref(), &paths).await;
        if found.as_ref().is_err_and(|error| error.message().contains("USE_LIBPCRE")) {
            found = self.hits("--extended-regexp", &request, id.as_deref(), &paths).await;
        }
        let (hits, incomplete) = found.map_err(|error| match error.message().split_once("-e option, ") {
            Some((_, problem)) => ErrorCode::BadRegex.with(format!("{problem}. Escape special characters with \\")),
            None => error,
        })?;
        let by_file = hits.chunk_by(|a, b| a.name == b.name).filter(|hits| guard.admits(&hits[0].name));
        let (binary, text): (Vec<_>, Vec<_>) = by_file.partition(|hits| hits[0].number == 0);
        let files: Vec<FileMatches> = text.into_iter().map(|hits| self.file_matches(hits)).collect();
        let binary = listed(binary.iter().map(|hits| self.shown(&hits[0].name)));
        let is_sparse = id.is_none() && self.config.get("core.sparsecheckout") == Some(b"true");
        let misses_untracked = id.is_none() && files.is_empty() && self.has_untracked(&name).await?;
        let notes = [
            (!submodules.is_empty()).then(|| format!("submodules were not searched; pass one as `repo`: {submodules}")),
            (!binary.is_empty()).then(|| format!("there are matches in files that git takes for binary: {binary}")),
            is_sparse.then(|| "this is a sparse checkout; pass `ref` HEAD to search the files that it lacks".into()),
            misses_untracked.then(|| "untracked files were not searched".into()),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten());
        Ok(Grep::default().files(files).incomplete(incomplete).denied(barred.len()).notes(notes))
    }

    async fn has_untracked(&self, name: &Path) -> Result<bool> {
        let options = ["--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        Ok(!self.git("ls-files").args(options).args(limited_to(name)).output().await?.is_empty())
    }

    async fn hits(
        &self,
        syntax: &str,
        request: &GrepRequest,
        id: Option<&str>,
        paths: &[OsString],
    ) -> Result<(Vec<Hit>, bool)> {
        let command = self
            .git("grep")
            .args([syntax, "-z", "--line-number", "--column", "--no-textconv", "--no-recurse-submodules"])
            .args(["--color=never"].into_iter().chain(request.ignore_case.then_some("--ignore-case")))
            .args(["-e", &request.pattern])
            .args(id)
            .arg("--")
            .args(paths);
        let (output, stopped) = command.may_find_nothing().start_of_output(MAX_OUTPUT_BYTES).await?;
        let id_length = id.map_or(0, |id| id.len() + 1);
        let mut rest = &output[..];
        let hits: Vec<Hit> = std::iter::from_fn(|| next_hit(&mut rest, id_length)).take(MAX_MATCHES).collect();
        let stopped = stopped || !rest.is_empty();
        Ok((hits, stopped))
    }

    fn file_matches(&self, hits: &[Hit]) -> FileMatches {
        let decoder = LineDecoder::guess(hits.iter().map(|hit| &hit.line[..]));
        let lines = hits.iter().map(|hit| FoundLine::default().number(hit.number).text(decoder.decode(&hit.line)));
        let lines: Vec<FoundLine> = lines.map(|line| line.is_match(true)).collect();
        FileMatches::default().path(self.shown(&hits[0].name)).count(hits.len()).lines(lines)
    }
}

struct Guard {
    repository: Arc<Repository>,
    on_disk: bool,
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
fn next_hit(output: &mut &[u8], id_length: usize) -> Option<Hit> {
    if let Some(rest) = output.strip_prefix(b"Binary file ")
        && let Some(end) = memchr::memmem::find(rest, b" matches\n").filter(|end| !rest[..*end].contains(&0))
    {
        *output = &rest[end + " matches\n".len()..];
        let name = toolcrib_core::git::unquote(rest.get(id_length..end)?);
        return Some(Hit { name: decode::path(&name).into(), number: 0, line: Vec::new() });
    }
    let mut fields = output.get(id_length..)?.splitn(4, |byte| *byte == 0);
    let (name, number, column, rest) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
    let (line, rest) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
    *output = rest;
    let parse = |digits: &[u8]| str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0_usize);
    Some(Hit { name: decode::path(name).into(), number: parse(number) as u64, line: window(line, parse(column)) })
}

fn window(line: &[u8], column: usize) -> Vec<u8> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() <= 3 * WINDOW_BYTES {
        return line.to_vec();
    }
    let boundary = |at: usize| (at..line.len()).find(|at| line[*at] & 0xC0 != 0x80).unwrap_or(line.len());
    let start = boundary(column.saturating_sub(WINDOW_BYTES));
    let end = boundary(start + 2 * WINDOW_BYTES);
    let dots = |cut: bool| if cut { &b"..."[..] } else { b"" };
    [dots(start > 0), &line[start..end], dots(end < line.len())].concat()
}
