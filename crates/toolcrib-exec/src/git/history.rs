//! Commits, their files, and branches.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use toolcrib_core::git::{Branch, Commit, Log, LogRequest, ShowRequest, ShownCommit, ShownPath};
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::{ErrorCode, Result};

use super::decode::{self, records};
use super::gaps::SHALLOW;
use super::repository::{Repository, limited_to, on_deny_list};
use super::revision::Revisions;
use super::runner::Command;

const COMMIT_FORMAT: &str = "--format=%h%x00%p%x00%aN%x00%aE%x00%aI%x00%D%x00%s%x00";

impl Repository {
    fn log_command(&self, with_body: bool) -> Command<'_> {
        let format = format!("{COMMIT_FORMAT}{}", if with_body { "%b" } else { "" });
        self.git("log").args(["-z", "--no-show-signature", "--no-notes", "--encoding=UTF-8", &format])
    }

    pub async fn describe_commit(&self, id: &str) -> Result<Commit> {
        let output = self.log_command(true).args(["--max-count=1", id, "--"]).output().await?;
        commits(&output).pop().ok_or_else(|| ErrorCode::GitFailed.with(format!("git did not describe commit {id}")))
    }

    pub async fn log(&self, request: LogRequest) -> Result<Log> {
        let name = self.locate(request.path.as_deref())?;
        let start = match &request.revision {
            Some(given) => match self.revisions(given).await? {
                Revisions::One(id) => id,
                Revisions::Range { from, to, symmetric } => {
                    format!("{from}{}{to}", if symmetric { "..." } else { ".." })
                }
            },
            None => match self.find_commit("HEAD").await? {
                Some(head) => head,
                None => return Ok(Log::default().unborn(true)),
            },
        };
        let since = match &request.since {
            Some(since) => Some(format!("--max-age={}", self.moment(since).await?)),
            None => None,
        };
        // A file may have been renamed from outside the jail.
        let follow = !self.is_partly_hidden() && self.top.join(&name).is_file();
        let limit = request.limit.min(1 << 30);
        let command = self
            .log_command(false)
            .args([&format!("--max-count={}", limit + 1), "--fixed-strings", "--regexp-ignore-case"])
            .args(request.search.map(|text| format!("--grep={text}")))
            .args(request.author.map(|text| format!("--author={text}")))
            .args(since)
            .args(follow.then_some("--follow"));
        let mut commits = commits(&command.arg(start).args(limited_to(&name)).output().await?);
        let more = commits.len() > limit;
        commits.truncate(limit);
        let shown = self.shown(&name);
        let mut notes = Vec::from_iter((!more && !self.cut_off_commits().is_empty()).then(|| SHALLOW.to_owned()));
        if self.inner_repository(std::iter::once(&*name)).is_some() {
            notes.push(format!("{shown} is another repository; for its own commits, pass it as `repo`"));
        } else if commits.is_empty() && self.top.join(&name).symlink_metadata().is_err() {
            notes.push(format!("{shown} does not exist; `path` is a file or a directory, not a glob"));
        }
        Ok(Log::default().commits(commits).more(more).notes(notes))
    }

    /// A date in Unix seconds. Git reads nonsense as now, and gives a bare day the present time of day.
    async fn moment(&self, given: &str) -> Result<u64> {
        let is_day = given.len() == 10 && given.split('-').map(str::len).eq([4, 2, 2]);
        let spelled = match given {
            "today" => "midnight".to_owned(),
            _ if is_day => format!("{given} 00:00:00"),
            _ => given.to_owned(),
        };
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let asked_at = now();
        let answer = self.git("rev-parse").arg(format!("--since={spelled}")).text().await?;
        let moment = answer.strip_prefix("--max-age=").and_then(|seconds| seconds.parse().ok());
        moment.filter(|moment| !(asked_at.saturating_sub(1)..=now()).contains(moment)).ok_or_else(|| {
            let given = shorten(given, 60);
            ErrorCode::BadArguments.with(format!("`since` is not a date: `{given}`. Try 2024-01-15 or `2 weeks ago`"))
        })
    }

    pub async fn show_commit(&self, request: ShowRequest) -> Result<ShownCommit> {
        let id = self.commit_id(request.revision.as_deref()).await?;
        let commit = self.describe_commit(&id).await?;
        let mut diff = self.commit_diff(&id, commit.parents.len() > 1, false).await?;
        diff.notes.extend(self.cut_off_note(std::iter::once(&*id)));
        Ok(ShownCommit::default().commit(commit).diff(diff))
    }

    pub async fn show_path(&self, request: ShowRequest) -> Result<ShownPath> {
        let name = self.locate_readable(Some(&request.path))?;
        let id = self.commit_id(request.revision.as_deref()).await?;
        let path = self.shown(&name);
        let shown = ShownPath::default().path(&path);
        if name.as_os_str().is_empty() {
            return Ok(shown.entries(self.names_in(&id).await?));
        }
        let listed = self.git("ls-tree").args(["-z", "--long", &id]).args(limited_to(&name)).output().await?;
        let Some((about, _)) = records(&listed).filter_map(tree_entry).find(|(_, found)| *found == name) else {
            let revision = request.revision.as_deref().unwrap_or("HEAD");
            return Err(ErrorCode::NotFound.with(format!(
                "{path} is not in {revision}. git_log with this `path` lists the commits that touch it"
            )));
        };
        let limit = self.runner.config.max_file_bytes.bytes();
        match about.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "tree", tree, _] => Ok(shown.entries(self.names_in(tree).await?)),
            // In the working tree the name may be a directory, which the deny list judges differently.
            _ if self.is_denied(&name) => Err(on_deny_list(&path)),
            [_, "blob", _, size] if size.parse().is_ok_and(|size: u64| size > limit) => {
                Err(ErrorCode::TooLarge.with(format!("{path} was over `max_file_bytes` ({})", human_size(limit))))
            }
            [mode, "blob", blob, _] => {
                let bytes = self
                    .git("cat-file")
                    .args(["blob", blob])
                    .output_up_to(limit.try_into().unwrap_or(usize::MAX))
                    .await?;
                let link = (mode == "120000").then(|| "a symbolic link: this is its target".to_owned());
                Ok(shown.bytes(bytes).notes(Vec::from_iter(link)))
            }
            _ => Err(ErrorCode::BadPath.with(format!("{path} is a submodule ({about}); pass it as `repo`"))),
        }
    }

    async fn names_in(&self, tree: &str) -> Result<Vec<String>> {
        let listed = self.git("ls-tree").args(["-z", tree]).output().await?;
        let describe = |(about, name): (&str, &Path)| {
            format!("{}{}", name.display(), if about.contains("blob") { "" } else { "/" })
        };
        Ok(records(&listed).filter_map(tree_entry).map(describe).collect())
    }

    pub async fn branches(&self, remotes: bool) -> Result<Vec<Branch>> {
        let format = "--format=%(HEAD)%00%(refname:lstrip=2)%00%(objectname:short)%00%(upstream:short)%00\
                      %(upstream:track,nobracket)%00%(symref)%00%(contents:subject)";
        let command = self.git("for-each-ref").args([format, "refs/heads"]).args(remotes.then_some("refs/remotes"));
        let parse = |line: &str| {
            let fields: Vec<&str> = line.split('\0').collect();
            let [head, name, id, upstream, tracking, "", subject] = fields[..] else { return None };
            let upstream = (!upstream.is_empty()).then(|| upstream.to_owned());
            let branch = Branch::default().name(name).current(head == "*").id(id);
            Some(branch.upstream(upstream).tracking(tracking).subject(subject))
        };
        let mut branches: Vec<Branch> = command.text().await?.lines().filter_map(parse).collect();
        if !branches.iter().any(|branch| branch.current) {
            let current = match self.current_branch().await? {
                Some(unborn) => Branch::default().name(unborn),
                None => {
                    let head = self.describe_commit("HEAD").await?;
                    Branch::default().name("(detached)").id(head.id).subject(head.subject)
                }
            };
            branches.insert(0, current.current(true));
        }
        Ok(branches)
    }
}

fn tree_entry(record: &[u8]) -> Option<(&str, &Path)> {
    let tab = memchr::memchr(b'\t', record)?;
    Some((str::from_utf8(&record[..tab]).ok()?, decode::path(&record[tab + 1..])))
}

fn commits(output: &[u8]) -> Vec<Commit> {
    let fields: Vec<String> = records(output).map(decode::text).collect();
    let commit = |[id, parents, author, email, time, refs, subject, body]: &[String; 8]| {
        let commit = Commit::default().id(id).parents(Vec::from_iter(parents.split_whitespace().map(str::to_owned)));
        commit.author(author).email(email).time(time).refs(refs).subject(subject).body(body.trim_end())
    };
    fields.as_chunks().0.iter().map(commit).collect()
}
