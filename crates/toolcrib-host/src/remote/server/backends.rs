//! The server's local backends under one set of restrictions, and the checks that stand before them.
//!
//! A request skips the server's dispatcher, so [`Backends::admit`] makes the checks that a dispatcher would. The jail,
//! the deny list, the allowlist and the sandbox are the backends' own work, here as anywhere.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use toolcrib_core::authoring::AuthoringBackend;
use toolcrib_core::config::Settings;
use toolcrib_core::dispatch::is_enabled;
use toolcrib_core::files::{FileBackend, SizeLimit};
use toolcrib_core::git::{GitReader, GitWriter};
use toolcrib_core::process::{ProcessBackend, Service};
use toolcrib_core::report::{PossibleEffect, RemoteCause};
use toolcrib_core::skills::SkillBackend;
use toolcrib_core::text::shorten;
use toolcrib_core::{Call, Config, Ports, Result, Session, blocking};
use toolcrib_workspace::Site;

use crate::remote::request::{CopyBack, PortCall};
use crate::remote::restrictions::Restrictions;
use crate::remote::wire::Kind;
use crate::{local, settings};

/// Says of each built-in tool whether the settings leave it on. This crate knows no tools itself.
pub type ListBuiltins = fn(&Settings) -> Result<HashMap<String, bool>>;

/// The server's own settings, before any client narrows them.
#[derive(Clone)]
pub(super) struct OwnSettings {
    config: Config,
    builtin_is_on: Arc<HashMap<String, bool>>,
}

impl OwnSettings {
    pub fn load(sources: &Settings, list_builtins: ListBuiltins) -> Result<Self> {
        // Both ends may read one file, as with a shared home directory. The workspace is here all the same.
        let sources = sources.clone().set("backend_command", Vec::<String>::new());
        Ok(Self { config: settings::load(&sources)?, builtin_is_on: Arc::new(list_builtins(&sources)?) })
    }

    /// Adds the backends to `ports`. It also returns warnings for the operator.
    pub fn build_backends(
        self,
        restrictions: Restrictions,
        session: &Session,
        mut ports: Ports,
    ) -> Result<(Backends, Vec<String>)> {
        let site = Site::new(restrictions.narrow(self.config)?, session)?;
        let warnings = local::install(&site, &mut ports)?;
        Ok((Backends { config: site.config, ports, builtin_is_on: self.builtin_is_on }, warnings))
    }
}

#[derive(Clone)]
pub(super) struct Backends {
    /// What both ends consent to.
    config: Arc<Config>,
    ports: Ports,
    builtin_is_on: Arc<HashMap<String, bool>>,
}

impl Backends {
    /// The same backends, reporting to `call`.
    pub fn serving(&self, call: &Call) -> Self {
        Self { ports: self.ports.serving(call), ..self.clone() }
    }

    /// Refuses a request that this end's list of tools, its gate or its lack of `allow_unsafe` forbids.
    pub fn admit(&self, tool: Option<&str>, call: &PortCall) -> Result<()> {
        if let Some(tool) = tool.filter(|tool| !self.is_on(tool)) {
            return Err(RemoteCause::ToolSwitchedOff { tool: shorten(tool, 64).into_owned() }.into());
        }
        if call.effect() != PossibleEffect::Reads && !self.config.enable_exec_tools {
            return Err(RemoteCause::GateClosed.into());
        }
        if call.lifts_guard() && !self.config.allow_unsafe {
            return Err(RemoteCause::UnsafeNotAllowed.into());
        }
        Ok(())
    }

    fn is_on(&self, tool: &str) -> bool {
        if let Some(is_on) = self.builtin_is_on.get(tool) {
            return *is_on;
        }
        // Mounted tools never come here, so a tool named `SOURCE__tool` is an authored one.
        is_enabled(tool, if tool.contains("__") { "authored" } else { "" }, &self.config)
    }

    fn skills(&self) -> Result<Arc<dyn SkillBackend>> {
        let skills = self.ports.get::<dyn SkillBackend>()?;
        skills.check_any()?;
        Ok(skills)
    }

    fn authoring(&self) -> Result<Arc<dyn AuthoringBackend>> {
        if !self.config.authored_tools {
            return Err(RemoteCause::AuthoringOff.into());
        }
        self.ports.get()
    }

    /// Carries out `call`, within this end's limits. It returns the reply to the request `number`, as a line.
    pub async fn answer(&self, number: u64, call: PortCall) -> Result<Vec<u8>> {
        let config = &self.config;
        let files = self.ports.get::<dyn FileBackend>()?;
        let processes = self.ports.get::<dyn ProcessBackend>()?;
        let git = self.ports.get::<dyn GitReader>()?;
        let git_writer = self.ports.get::<dyn GitWriter>()?;

        let encode = match call {
            PortCall::Resolve(paths) => reply(files.resolve(paths).await?),
            PortCall::ReadLines(mut request) => {
                request.max_lines = request.max_lines.min(config.max_lines);
                request.max_bytes = request.max_bytes.min(config.max_read_bytes.bytes());
                reply(files.read_lines(request).await?)
            }
            PortCall::ReadBytes(mut request) => {
                let is_media = request.limit.is_for_media();
                let limit = if is_media { config.max_media_bytes } else { config.max_file_bytes };
                if limit.bytes() < request.max_bytes {
                    request.max_bytes = limit.bytes();
                    request.limit = if is_media { SizeLimit::RemoteMedia } else { SizeLimit::RemoteFile };
                }
                reply(files.read_bytes(request).await?)
            }
            PortCall::Walk(request) => reply(files.walk(request).await?),
            PortCall::Search(request) => reply(files.search(request).await?),
            PortCall::Commit(change) => reply(files.commit(change).await?),
            PortCall::Spool(id, bytes) => reply(files.spool(id, bytes).await?),
            PortCall::ReleaseSpool(id) => {
                files.release(id);
                reply(())
            }
            PortCall::Changes(limit) => reply(files.changes(limit).await?),
            PortCall::Undo(request) => reply(files.undo(request).await?),
            PortCall::Review(request) => reply(files.review(request).await?),
            PortCall::Checkpoint(request) => reply(files.checkpoint(request).await?),

            PortCall::Run(request) => reply(processes.run(request).await?),
            PortCall::RunSnippet(request) => reply(processes.run_snippet(request).await?),
            PortCall::Finds(request) => reply(processes.finds(request).await?),
            PortCall::ProjectProgram(request) => reply(processes.project_program(request).await?),
            PortCall::Start(request) => reply(processes.start(request).await?),
            PortCall::Poll(request) => reply(processes.poll(request).await?),
            PortCall::Write(request) => processes.write(request).await.map(reply)?,
            PortCall::Processes => reply(processes.list().await?),
            PortCall::Kill(id) => reply(processes.kill(id).await?),
            PortCall::OpenWorker(worker) => {
                self.authoring()?;
                reply(processes.open(Service::Authored(worker)).await?)
            }
            PortCall::Send(id, bytes) => processes.send(id, bytes).await.map(reply)?,
            PortCall::StopService(id) => reply(processes.stop(id).await?),
            PortCall::Receive(id, wait) => reply(processes.receive(id, wait).await?),
            PortCall::ReleaseService(id) => {
                processes.release(id);
                reply(())
            }

            PortCall::GitStatus(repo) => reply(git.status(repo).await?),
            PortCall::GitDiff(request) => reply(git.diff(request).await?),
            PortCall::GitLog(request) => reply(git.log(request).await?),
            PortCall::GitShowCommit(request) => reply(git.show_commit(request).await?),
            PortCall::GitShowPath(request) => reply(git.show_path(request).await?),
            PortCall::GitBlame(mut request) => {
                request.max_lines = request.max_lines.min(config.max_lines);
                reply(git.blame(request).await?)
            }
            PortCall::GitGrep(request) => reply(git.grep(request).await?),
            PortCall::GitBranches(repo, remotes) => reply(git.branches(repo, remotes).await?),
            PortCall::GitAdd(request) => reply(git_writer.add(request).await?),
            PortCall::GitCommit(request) => reply(git_writer.commit(request).await?),
            PortCall::GitCheckout(request) => reply(git_writer.checkout(request).await?),

            PortCall::Skills() => reply(self.skills()?.list().await?),
            PortCall::LoadSkill(name) => reply(self.skills()?.load(name).await?),
            PortCall::ReadSkill(name, path) => reply(self.skills()?.read(name, path).await?),

            PortCall::WorkingCopy() => reply(self.authoring()?.working_copy().await?),
            PortCall::Versions() => reply(self.authoring()?.history().await?),
            PortCall::Version(number) => reply(self.authoring()?.version(number).await?),
            PortCall::VersionFiles(number) => reply(self.authoring()?.files(number).await?),
            PortCall::Publish(request) => reply(self.authoring()?.publish(request).await?),
            PortCall::PrepareData() => self.authoring()?.prepare_data().await.map(reply)?,

            PortCall::CopyBack(since) => reply(self.ports.get::<dyn CopyBack>()?.piece(since).await?),
        };
        blocking(move || encode(number)).await
    }
}

/// A value of any type, waiting to be encoded off the async threads.
type Reply = Box<dyn FnOnce(u64) -> Result<Vec<u8>> + Send>;

fn reply(value: impl Serialize + Send + 'static) -> Reply {
    Box::new(move |number| Kind::Reply.line(number, &Result::<_>::Ok(value)))
}
