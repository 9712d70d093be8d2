//! Lists and describes commits.

use std::time::{SystemTime, UNIX_EPOCH};

use toolcrib_core::Result;
use toolcrib_core::git::{Commit, Log, LogRequest};
use toolcrib_core::report::{GitCause, GitNote};
use toolcrib_core::text::shorten;

use super::decode::{self, records};
use super::names::limited_to;
use super::repository::Repository;
use super::revision::Revisions;
use super::runner::GitCommand;

/// The fields that [`parse_commits`] reads. The last, which is the body, is left empty.
const WITHOUT_BODY: &str = "--format=%h%x00%p%x00%aN%x00%aE%x00%aI%x00%D%x00%s%x00";

impl Repository {
    pub async fn describe_commit(&self, id: &str) -> Result<Commit> {
        let output = self.git_log(&format!("{WITHOUT_BODY}%b")).args(["--max-count=1", id, "--"]).output().await?;
        parse_commits(&output).pop().ok_or_else(|| GitCause::CommitNotDescribed { id: id.into() }.into())
    }

    pub async fn log(&self, request: LogRequest) -> Result<Log> {
        let name = self.locate(request.path.as_deref())?;
        let Some(start) = self.start_of_log(request.revision.as_deref()).await? else {
            return Ok(Log::default().unborn(true));
        };
        let since = match &request.since {
            Some(since) => Some(self.parse_date(since).await?),
            None => None,
        };
        // Renames are not followed where a file may have come from outside the jail.
        let follows_renames = !self.is_partly_hidden() && self.top.join(&name).is_file();
        let limit = request.limit.min(1 << 30);

        // One commit past the limit shows whether there are more.
        let command = self
            .git_log(WITHOUT_BODY)
            .args([&format!("--max-count={}", limit + 1), "--fixed-strings", "--regexp-ignore-case"])
            .args(request.search.map(|text| format!("--grep={text}")))
            .args(request.author.map(|text| format!("--author={text}")))
            .args(since.map(|seconds| format!("--max-age={seconds}")))
            .args(follows_renames.then_some("--follow"));
        let mut log =
            Log::default().commits(parse_commits(&command.arg(start).args(limited_to(&name)).output().await?));
        log.more = log.commits.len() > limit;
        log.commits.truncate(limit);

        if !log.more && self.is_shallow() {
            log.notes.push(GitNote::ShallowClone.into());
        }
        if self.inner_repository([name.as_path()]).is_some() {
            log.notes.push(GitNote::IsAnotherRepository { path: self.shown(&name) }.into());
        } else if log.commits.is_empty() && !self.is_on_disk(&name) {
            log.notes.push(GitNote::NoSuchPath { path: self.shown(&name) }.into());
        }
        Ok(log)
    }

    fn git_log(&self, format: &str) -> GitCommand<'_> {
        self.git("log").args(["-z", "--no-show-signature", "--no-notes", "--encoding=UTF-8", format])
    }

    /// A commit or a range, in ids. `None` for HEAD before the first commit.
    async fn start_of_log(&self, revision: Option<&str>) -> Result<Option<String>> {
        let Some(given) = revision else { return self.find_commit("HEAD").await };
        Ok(Some(match self.revisions(given).await? {
            Revisions::One(id) => id,
            Revisions::Range { from, to, symmetric: false } => format!("{from}..{to}"),
            Revisions::Range { from, to, symmetric: true } => format!("{from}...{to}"),
        }))
    }

    /// A date in Unix seconds.
    async fn parse_date(&self, given: &str) -> Result<u64> {
        // Git would give a bare day the present time of day.
        let is_day = given.len() == 10 && given.split('-').map(str::len).eq([4, 2, 2]);
        let spelled = match given {
            "today" => "midnight".to_owned(),
            _ if is_day => format!("{given} 00:00:00"),
            _ => given.to_owned(),
        };

        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let asked_at = now();
        let answer = self.git("rev-parse").arg(format!("--since={spelled}")).text().await?;

        // Git refuses no date: it reads nonsense as the present moment.
        match answer.strip_prefix("--max-age=").and_then(|seconds| seconds.parse().ok()) {
            Some(seconds) if !(asked_at.saturating_sub(1)..=now()).contains(&seconds) => Ok(seconds),
            _ => Err(GitCause::NotADate { given: shorten(given, 60).into() }.into()),
        }
    }
}

fn parse_commits(output: &[u8]) -> Vec<Commit> {
    let fields: Vec<String> = records(output).map(decode::text).collect();
    let commit = |[id, parents, author, email, time, refs, subject, body]: &[String; 8]| {
        Commit::default()
            .id(id)
            .parents(Vec::from_iter(parents.split_whitespace().map(str::to_owned)))
            .author(author)
            .email(email)
            .time(time)
            .refs(refs)
            .subject(subject)
            .body(body.trim_end())
    };
    fields.as_chunks().0.iter().map(commit).collect()
}
