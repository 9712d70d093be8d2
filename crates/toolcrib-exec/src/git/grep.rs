//! Searches tracked files, in the working tree or in a commit.
//!
//! Git only lists the files, and gives the bytes of those in a commit. The workspace's own search finds the matches, so
//! they are those of `grep_files`. A file that may not be read is never opened.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::{Found, Search};
use toolcrib_core::git::{Grep, GrepRequest};
use toolcrib_core::report::{Cause, FileCause, GitCause, GitNote, Note, PathList};
use toolcrib_core::{Error, Result, blocking};
use toolcrib_workspace::{ListedFile, add_skipped, search_listed};

use super::names::{Listed, limited_to, pathspec};
use super::repository::Repository;

/// More matches than anyone pages through.
const MAX_MATCHES: usize = 20_000;
/// About how much of a commit is in memory at once.
const BATCH_BYTES: u64 = 32 << 20;
/// What `cat-file --batch` prints round each file is shorter than this.
const HEADER_BYTES: u64 = 128;

/// A regular file that may be searched.
struct Tracked {
    name: PathBuf,
    /// Its object id and its size, if it is a commit's.
    id: String,
    size: u64,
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
        let (admitted, barred): (Vec<_>, Vec<_>) =
            blocking(move || Ok(regular_files(&listing).into_iter().partition(|file| guard.admits(&file.name))))
                .await?;

        let mut found = Grep::default().denied(barred.len());
        if commit.is_some() {
            self.search_commit(&request, admitted, &mut found).await?;
        } else {
            let files = admitted.iter().map(|file| ListedFile { absolute: self.top.join(&file.name), content: None });
            self.search(&request, files.collect(), &mut found).await?;
        }

        let is_sparse = commit.is_none() && self.config.get("core.sparsecheckout") == Some(b"true");
        let misses_untracked = commit.is_none() && found.files.is_empty() && self.has_untracked(&name).await?;
        let notes = [
            submodules.map(GitNote::SubmodulesNotSearched),
            is_sparse.then_some(GitNote::SparseCheckout),
            misses_untracked.then_some(GitNote::UntrackedNotSearched),
        ];
        found.notes.extend(notes.into_iter().flatten().map(Note::from));
        Ok(found)
    }

    /// The files that git tracks, for [`Listed::all`].
    async fn list_tracked(&self, name: &Path, commit: Option<&str>) -> Result<Vec<u8>> {
        let command = match commit {
            Some(id) => self.git("ls-tree").args(["-r", "--long", id]),
            None => self.git("ls-files").arg("--stage"),
        };
        command.args(["-z", "--"]).arg(pathspec("literal", name)).output().await
    }

    async fn has_untracked(&self, name: &Path) -> Result<bool> {
        let options = ["--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        Ok(!self.git("ls-files").args(options).args(limited_to(name)).output().await?.is_empty())
    }

    async fn search_commit(&self, request: &GrepRequest, files: Vec<Tracked>, found: &mut Grep) -> Result<()> {
        let limit = self.runner.config.max_file_bytes;
        let (files, too_large): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.size <= limit.bytes());
        found.skipped.unreadable = too_large.len();
        found.skipped.first_unreadable = too_large.first().map(|file| {
            FileCause::TooLargeToSearch { path: self.shown(&file.name), limit: limit.to_string() }.to_string()
        });

        let mut rest = &files[..];
        while !rest.is_empty() && !found.incomplete {
            let mut count = 0;
            let mut bytes = 0;
            while count < rest.len() && bytes < BATCH_BYTES {
                bytes += rest[count].size + HEADER_BYTES;
                count += 1;
            }
            let batch;
            (batch, rest) = rest.split_at(count);

            let ids: String = batch.iter().flat_map(|file| [&file.id, "\n"]).collect();
            let output = self.git("cat-file").arg("--batch").stdin(ids).output_up_to(bytes as usize).await?;
            let mut unread = &output[..];
            let mut listed = Vec::new();
            for file in batch {
                let Some(content) = next_object(&mut unread) else {
                    found.skipped.unreadable += 1;
                    let missing = || format!("{}: this clone lacks its content", self.shown(&file.name));
                    found.skipped.first_unreadable.get_or_insert_with(missing);
                    continue;
                };
                listed.push(ListedFile { absolute: self.top.join(&file.name), content: Some(content.to_vec()) });
            }
            self.search(request, listed, found).await?;
        }
        Ok(())
    }

    /// Adds the matches in `files` to `found`, as far as [`MAX_MATCHES`] allows.
    async fn search(&self, request: &GrepRequest, files: Vec<ListedFile>, found: &mut Grep) -> Result<()> {
        let search = Search::default().pattern(&request.pattern).ignore_case(request.ignore_case).notebook_cells(true);
        let searched =
            search_listed(self.runner.jail.clone(), self.runner.config.clone(), search.limit(MAX_MATCHES), files);
        let Found { files, mut total_matches, skipped, .. } = searched.await.map_err(in_own_terms)?;
        add_skipped(&mut found.skipped, skipped);

        let mut room = MAX_MATCHES - found.files.iter().map(|file| file.count).sum::<usize>();
        for mut file in files {
            file.lines.truncate(room);
            file.count = file.lines.len();
            room -= file.count;
            total_matches -= file.count;
            found.files.extend((file.count > 0).then_some(file));
        }
        found.incomplete = total_matches > 0;
        Ok(())
    }
}

/// The advice that goes with a search's own complaints names arguments that only `grep_files` has.
fn in_own_terms(error: Error) -> Error {
    match error.cause() {
        Some(Cause::File(cause @ (FileCause::BadRegex { .. } | FileCause::LineBreakInPattern))) => {
            GitCause::BadPattern { problem: cause.to_string() }.into()
        }
        _ => error,
    }
}

/// Each regular file of a listing once. The index lists a file in conflict up to three times.
fn regular_files(listing: &[u8]) -> Vec<Tracked> {
    let mut files = Vec::new();
    for entry in Listed::all(listing).filter(|entry| entry.details.starts_with("100")) {
        // `ls-tree --long` gives the mode, the type, the id and the size.
        let mut details = entry.details.split_whitespace().skip(2);
        let id = details.next().unwrap_or_default().to_owned();
        let size = details.next().and_then(|size| size.parse().ok()).unwrap_or(0);
        files.push(Tracked { name: entry.name.to_owned(), id, size });
    }
    files.dedup_by(|one, other| one.name == other.name);
    files
}

/// Takes `ID blob SIZE LF CONTENT LF` off the front of `output`. A line `ID missing` gives `None`.
fn next_object<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (header, rest) = output.split_at(memchr::memchr(b'\n', output)? + 1);
    *output = rest;
    let size = str::from_utf8(header).ok()?.split_whitespace().nth(2)?.parse().ok()?;
    let (content, rest) = rest.split_at_checked(size)?;
    *output = rest.get(1..)?;
    Some(content)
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
    /// A link may have taken the place of a directory above a tracked file.
    fn admits(&mut self, name: &Path) -> bool {
        let repository = &self.repository;
        let parent = repository.top.join(name.parent().unwrap_or(name));
        let is_real = |parent: &PathBuf| parent.canonicalize().map_or(true, |real| real == *parent);
        repository.is_visible(name)
            && !repository.is_denied(name)
            && (!self.on_disk || *self.real_directories.entry(parent).or_insert_with_key(is_real))
    }
}
