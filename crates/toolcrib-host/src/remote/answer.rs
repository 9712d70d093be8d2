//! One request at the far end: this end's consent, then the local backend.

use std::sync::Arc;

use serde::Serialize;
use toolcrib_core::authoring::AuthoringBackend;
use toolcrib_core::dispatch::is_enabled;
use toolcrib_core::files::FileBackend;
use toolcrib_core::git::{GitReader, GitWriter};
use toolcrib_core::process::{ProcessBackend, Service};
use toolcrib_core::skills::SkillBackend;
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, ErrorCode, Ports, Result, blocking};

use super::calls::{Call, Effect};
use super::wire::Kind;

/// The backends under one set of terms.
#[derive(Clone)]
pub(super) struct Backends {
    /// What both ends consent to.
    pub config: Arc<Config>,
    pub ports: Ports,
    /// Each built-in tool, and whether this end's `tools` and `disabled_tools` leave it on.
    pub builtins: Arc<[(String, bool)]>,
}

impl Backends {
    /// The checks that the dispatcher makes for a local call. The backends make the rest.
    pub fn admit(&self, tool: Option<&str>, call: &Call) -> Result<()> {
        if let Some(tool) = tool.filter(|tool| !self.is_on(tool)) {
            return Err(ErrorCode::ToolDisabled.with(format!(
                "{} is switched off by the `tools` or `disabled_tools` setting of the remote workspace; use another tool",
                shorten(tool, 64)
            )));
        }
        if call.effect() != Effect::None && !self.config.enable_exec_tools {
            return Err(ErrorCode::ExecDisabled.with(
                "the remote workspace is read-only. The operator can allow changes and commands by giving \
                 `toolcrib backend` --exec too",
            ));
        }
        if call.lifts_guard() && !self.config.allow_unsafe {
            return Err(ErrorCode::Refused
                .with("`unsafe` needs --allow-unsafe at the remote workspace too, where it is off; call without it"));
        }
        Ok(())
    }

    fn skills(&self) -> Result<Arc<dyn SkillBackend>> {
        let skills = self.ports.get::<dyn SkillBackend>()?;
        skills.check_any().map(|()| skills)
    }

    fn authoring(&self) -> Result<Arc<dyn AuthoringBackend>> {
        match self.config.authored_tools {
            true => self.ports.get(),
            false => Err(ErrorCode::ToolDisabled.with("the remote workspace needs authored_tools = true too")),
        }
    }

    fn is_on(&self, tool: &str) -> bool {
        if let Some((_, is_on)) = self.builtins.iter().find(|(name, _)| name == tool) {
            return *is_on;
        }
        is_enabled(tool, if tool.contains("__") { "authored" } else { "" }, &self.config)
    }

    /// The reply to the request `number`, as a line.
    pub async fn answer(&self, number: u64, call: Call) -> Result<Vec<u8>> {
        let (config, ports) = (&self.config, &self.ports);
        let (files, processes) = (ports.get::<dyn FileBackend>()?, ports.get::<dyn ProcessBackend>()?);
        let (git, git_writer) = (ports.get::<dyn GitReader>()?, ports.get::<dyn GitWriter>()?);
        let encode = match call {
            Call::Resolve(paths) => reply(files.resolve(paths).await?),
            Call::ReadLines(mut request) => {
                request.max_lines = request.max_lines.min(config.max_lines);
                request.max_bytes = request.max_bytes.min(config.max_read_bytes.bytes());
                reply(files.read_lines(request).await?)
            }
            Call::ReadBytes(mut request) => {
                let is_media = request.limit_name == "max_media_bytes";
                let limit = if is_media { config.max_media_bytes } else { config.max_file_bytes };
                if limit.bytes() < request.max_bytes {
                    let key = if is_media { "max_media_bytes" } else { "max_file_bytes" };
                    (request.max_bytes, request.limit_name) = (limit.bytes(), format!("{key} of the remote workspace"));
                }
                reply(files.read_bytes(request).await?)
            }
            Call::Walk(request) => reply(files.walk(request).await?),
            Call::Search(request) => reply(files.search(request).await?),
            Call::Commit(change) => reply(files.commit(change).await?),
            Call::Spool(id, bytes) => reply(files.spool(id, bytes).await?),
            Call::ReleaseSpool(id) => {
                files.release(id);
                reply(())
            }
            Call::Changes(limit) => reply(files.changes(limit).await?),
            Call::Undo(request) => reply(files.undo(request).await?),
            Call::Review(request) => reply(files.review(request).await?),
            Call::Checkpoint(outside) => reply(files.checkpoint(outside).await?),

            Call::Run(request) => reply(processes.run(request).await?),
            Call::RunSnippet(request) => reply(processes.run_snippet(request).await?),
            Call::Finds(request) => reply(processes.finds(request).await?),
            Call::Start(request) => reply(processes.start(request).await?),
            Call::Poll(request) => reply(processes.poll(request).await?),
            Call::Write(request) => processes.write(request).await.map(reply)?,
            Call::Processes => reply(processes.list().await?),
            Call::Kill(id) => reply(processes.kill(id).await?),
            Call::OpenWorker(worker) => {
                self.authoring()?;
                reply(processes.open(Service::Authored(worker)).await?)
            }
            Call::Receive(id, wait) => reply(processes.receive(id, wait).await?),
            Call::ReleaseService(id) => {
                processes.release(&id);
                reply(())
            }

            Call::GitStatus(repo) => reply(git.status(repo).await?),
            Call::GitDiff(request) => reply(git.diff(request).await?),
            Call::GitLog(request) => reply(git.log(request).await?),
            Call::GitShowCommit(request) => reply(git.show_commit(request).await?),
            Call::GitShowPath(request) => reply(git.show_path(request).await?),
            Call::GitBlame(mut request) => {
                request.max_lines = request.max_lines.min(config.max_lines);
                reply(git.blame(request).await?)
            }
            Call::GitGrep(request) => reply(git.grep(request).await?),
            Call::GitBranches(repo, remotes) => reply(git.branches(repo, remotes).await?),
            Call::GitAdd(request) => reply(git_writer.add(request).await?),
            Call::GitCommit(request) => reply(git_writer.commit(request).await?),
            Call::GitCheckout(request) => reply(git_writer.checkout(request).await?),

            Call::Skills() => reply(self.skills()?.list().await?),
            Call::LoadSkill(name) => reply(self.skills()?.load(name).await?),
            Call::ReadSkill(name, path) => reply(self.skills()?.read(name, path).await?),

            Call::WorkingCopy() => reply(self.authoring()?.working_copy().await?),
            Call::Versions() => reply(self.authoring()?.history().await?),
            Call::Version(number) => reply(self.authoring()?.version(number).await?),
            Call::VersionFiles(number) => reply(self.authoring()?.files(number).await?),
            Call::Publish(request) => reply(self.authoring()?.publish(request).await?),
            Call::PrepareData() => self.authoring()?.prepare_data().await.map(reply)?,
        };
        blocking(move || encode(number)).await
    }
}

/// A value of any type, waiting to be encoded off the async threads.
type Reply = Box<dyn FnOnce(u64) -> Result<Vec<u8>> + Send>;

fn reply(value: impl Serialize + Send + 'static) -> Reply {
    Box::new(move |number| Kind::Reply.line(number, &Result::<_>::Ok(value)))
}
