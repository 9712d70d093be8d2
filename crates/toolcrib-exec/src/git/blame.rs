use std::collections::HashMap;

use toolcrib_core::git::{Blame, BlameRequest, BlamedCommit, BlamedLine};
use toolcrib_core::text::{Encoding, binary_error, human_size};
use toolcrib_core::{ErrorCode, Result};

use super::decode::{self, LineDecoder};
use super::repository::Repository;

impl Repository {
    pub async fn blame(&self, request: BlameRequest) -> Result<Blame> {
        let name = self.locate_readable(Some(&request.path))?;
        let path = self.shown(&name);
        let limit = self.runner.config.max_file_bytes.bytes();
        match self.top.join(&name).symlink_metadata() {
            Ok(found) if found.is_dir() => return Err(ErrorCode::BadPath.with(format!("{path} is a directory"))),
            Ok(found) if found.len() > limit => {
                return Err(
                    ErrorCode::TooLarge.with(format!("{path} is over `max_file_bytes` ({})", human_size(limit)))
                );
            }
            Ok(_) => {}
            Err(_) => return Err(ErrorCode::NotFound.with(format!("{path} does not exist. Find it with glob"))),
        }
        let first = request.start_line.max(1);
        let asked = request.end_line.unwrap_or(u64::MAX);
        if asked < first {
            return Err(ErrorCode::BadArguments.with(format!("`end_line` {asked} is before `start_line` {first}")));
        }
        // One line past the window shows whether more follow.
        let last = asked.min(first.saturating_add(request.max_lines));
        let command = self.git("blame").args(["--porcelain", "--no-textconv", "--no-ignore-revs-file"]);
        let blamed = command.arg(format!("-L{first},{last}")).arg("--").arg(&name).output().await;
        let output = match blamed {
            Err(error) if first == 1 && error.message().contains("has only 0 lines") => Vec::new(),
            Err(error) if error.message().contains("no such path") || error.message().contains("no such ref") => {
                return Err(ErrorCode::GitFailed.with(format!("{path} has never been committed, so it has no history")));
            }
            blamed => blamed?,
        };
        let content = || decode::lines(&output).filter_map(|line| line.strip_prefix(b"\t"));
        let is_binary = || Encoding::detect(&Vec::from_iter(content()).concat()).is_none_or(Encoding::is_utf16);
        if content().any(|line| line.contains(&0)) && is_binary() {
            return Err(binary_error(&path, content().next().unwrap_or_default()));
        }
        let mut blame = parse(&output, &LineDecoder::guess(content())).path(path);
        blame.more = blame.lines.len() as u64 > request.max_lines;
        blame.lines.truncate(usize::try_from(request.max_lines).unwrap_or(usize::MAX));
        blame.notes.extend(self.cut_off_note(blame.commits.iter().filter_map(|commit| commit.id.as_deref())));
        Ok(blame)
    }
}

fn parse(output: &[u8], decoder: &LineDecoder) -> Blame {
    let mut blame = Blame::default();
    let mut known: HashMap<String, usize> = HashMap::new();
    let mut pending: Option<BlamedLine> = None;
    for line in decode::lines(output).map(|line| line.strip_suffix(b"\n").unwrap_or(line)) {
        if let Some(content) = line.strip_prefix(b"\t") {
            let text = decoder.decode(content.strip_suffix(b"\r").unwrap_or(content));
            blame.lines.extend(pending.take().map(|line| line.text(text.trim_start_matches('\u{feff}'))));
            continue;
        }
        let line = decode::text(line);
        let (key, value) = line.split_once(' ').unwrap_or((&line, ""));
        let Some(commit) = pending.as_ref().and_then(|line| blame.commits.get_mut(line.commit)) else {
            let index = *known.entry(key.to_owned()).or_insert_with(|| {
                let id = key.bytes().any(|digit| digit != b'0').then(|| key.chars().take(10).collect::<String>());
                blame.commits.push(BlamedCommit::default().id(id));
                blame.commits.len() - 1
            });
            let number: u64 = value.split(' ').nth(1).and_then(|number| number.parse().ok()).unwrap_or_default();
            pending = Some(BlamedLine::default().number(number).commit(index));
            continue;
        };
        let number: i64 = value.parse().unwrap_or_default();
        match key {
            "author" => commit.author = value.to_owned(),
            "author-time" => commit.time = number,
            "author-tz" => commit.offset_seconds = (number / 100 % 100 * 60 + number % 100) * 60,
            "summary" => commit.subject = value.to_owned(),
            _ => {}
        }
    }
    blame
}
