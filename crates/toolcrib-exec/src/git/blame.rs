//! Says which commit last changed each line of a file, from `git blame --porcelain`.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::git::{Blame, BlameRequest, BlamedCommit, BlamedLine};
use toolcrib_core::report::{GitCause, GitComplaint, Note};
use toolcrib_core::text::{Encoding, binary_error, decode_output};
use toolcrib_workspace::classifier::logins::Secrets;
use toolcrib_workspace::git::{Disk, Files};

use super::decode;
use super::repository::Repository;
use super::stderr::complaint_of;

impl Repository {
    pub async fn blame(&self, request: BlameRequest) -> Result<Blame> {
        let name = self.locate_readable(Some(&request.path))?;
        let path = self.shown(&name);
        self.check_blamable(&name)?;
        let holds_secrets =
            |file: File| Secrets::in_file(&name, &file, file.metadata().map_or(0, |about| about.len())).is_some();
        if Disk.open(&self.top.join(&name)).ok().flatten().is_some_and(holds_secrets) {
            return Err(GitCause::Denied { path }.into());
        }
        let start = request.start_line.max(1);
        let end = request.end_line.unwrap_or(u64::MAX);
        if end < start {
            return Err(GitCause::LinesReversed { start, end }.into());
        }

        // One line past the window shows whether more follow.
        let last = end.min(start.saturating_add(request.max_lines));
        let command = self.git("blame").args(["--porcelain", "--no-textconv", "--no-ignore-revs-file"]);
        let blamed = command.arg(format!("-L{start},{last}")).arg("--").arg(&name).output().await;
        let output = match blamed.as_ref().err().and_then(complaint_of) {
            Some(GitComplaint::EmptyFile) if start == 1 => Vec::new(),
            Some(GitComplaint::NoHistory) => return Err(GitCause::NeverCommitted { path }.into()),
            _ => blamed?,
        };

        let content = || decode::lines(&output).filter_map(|line| line.strip_prefix(b"\t"));
        let is_binary = || Encoding::detect(&Vec::from_iter(content()).concat()).is_none_or(Encoding::is_utf16);
        if content().any(|line| line.contains(&0)) && is_binary() {
            return Err(binary_error(&path, content().next().unwrap_or_default()));
        }

        let decoded = decode_output(&output);
        let mut blame = parse(&decoded.text).path(path);
        blame.notes.extend(decoded.encoding.note().map(Note::from));
        blame.more = blame.lines.len() as u64 > request.max_lines;
        blame.lines.truncate(usize::try_from(request.max_lines).unwrap_or(usize::MAX));
        let ids = blame.commits.iter().filter_map(|commit| commit.id.as_deref());
        blame.notes.extend(self.boundary_note(ids).map(Note::from));
        Ok(blame)
    }

    fn check_blamable(&self, name: &Path) -> Result<()> {
        let path = self.shown(name);
        let limit_bytes = self.runner.config.max_file_bytes.bytes();
        let cause = match self.top.join(name).symlink_metadata() {
            Ok(found) if found.is_dir() => GitCause::IsDirectory { path },
            Ok(found) if found.len() > limit_bytes => {
                GitCause::FileTooLarge { path, limit_bytes, is_past_version: false }
            }
            Ok(_) => return Ok(()),
            Err(_) => GitCause::NoSuchFile { path },
        };
        Err(cause.into())
    }
}

/// Each line of the file is printed as a header, `<id> <old number> <number>`, and then the content after a tab. The
/// first time that a commit appears, lines of `<key> <value>` about it come between the two.
fn parse(output: &str) -> Blame {
    let mut blame = Blame::default();
    let mut commit_indexes: HashMap<String, usize> = HashMap::new();
    // The line whose header has been read, and whose content has not.
    let mut pending: Option<BlamedLine> = None;

    for line in output.lines() {
        if let Some(text) = line.strip_prefix('\t') {
            blame.lines.extend(pending.take().map(|line| line.text(text.trim_start_matches('\u{feff}'))));
            continue;
        }

        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        if let Some(pending) = &pending {
            describe(&mut blame.commits[pending.commit], key, value);
            continue;
        }

        let index = *commit_indexes.entry(key.to_owned()).or_insert_with(|| {
            // An id of zeros stands for what is not committed.
            let id = key.bytes().any(|digit| digit != b'0').then(|| key.chars().take(10).collect::<String>());
            blame.commits.push(BlamedCommit::default().id(id));
            blame.commits.len() - 1
        });
        let number: u64 = value.split(' ').nth(1).and_then(|number| number.parse().ok()).unwrap_or_default();
        pending = Some(BlamedLine::default().number(number).commit(index));
    }
    blame
}

fn describe(commit: &mut BlamedCommit, key: &str, value: &str) {
    let number: i64 = value.parse().unwrap_or_default();
    match key {
        "author" => commit.author = value.to_owned(),
        "author-time" => commit.time = number,
        // It is written as hours and minutes, such as -0130.
        "author-tz" => commit.offset_seconds = (number / 100 % 100 * 60 + number % 100) * 60,
        "summary" => commit.subject = value.to_owned(),
        _ => {}
    }
}
