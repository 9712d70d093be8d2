//! Confined commands: the workspace is writable, and the toolchains and their caches are readable.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use toolcrib_core::{Call, Result};

use super::reach::Reach;
use super::toolchains::python_of;
use super::view::real;
use super::{Backend, Job, Sandbox};
use crate::guards::Command;
use crate::keeper::Kind;
use crate::runner::Program;

/// Runs `"$@"`, and then makes the file `$0` if any other process is left. A TERM is for the program, not for this.
const NOTE_LEFTOVERS: &str = r#"trap : TERM; exec 9>&2 2>/dev/null; (exec "$@" 2>&9 9>&-); code=$?
kill -0 -1 && true > "$0"; exit $code"#;

impl Sandbox {
    pub async fn confine(&self, command: Command, cwd: PathBuf, call: &Call) -> Result<Program> {
        let (config, grant) = (&self.config, &self.config.grants.commands);
        let backend = self.choose(&config.docker_image).await?;
        let keeper = self.keeper(&backend, Kind::Commands).await?;
        let mut job = self.job(&backend, grant, &config.docker_image, Some(&keeper.scratch))?;
        job.keeper = Some(keeper);
        let reach = Reach::of(config);
        // Under their real names only: a second mount of a root would have no masks.
        let (read, write) =
            (real(&config.extra_read_roots), real(config.fs_root.iter().chain(&config.extra_write_roots)));
        job.view.grant(&read, &write);
        if backend.is_container() {
            job.program = command.program_in_container().into();
            let of_this_machine = self.guards.inherited(config.env_passthrough.iter().map(String::as_str));
            let is_local = |name: &OsStr, value: &OsStr| {
                name == "PATH"
                    || name == "VIRTUAL_ENV"
                    || (of_this_machine.contains_key(name) && value.as_encoded_bytes().starts_with(b"/"))
            };
            job.env.extend(command.env.into_iter().filter(|(name, value)| !is_local(name, value)));
        } else {
            job.program = self.guards.locate(&command, &cwd)?;
            let temporary = job.env.remove_entry(OsStr::new("TMPDIR"));
            job.env.extend(command.env.into_iter().chain(temporary));
            self.add_toolchains(&mut job, &reach);
            let python = command.python_environment.iter().flat_map(|environment| python_of(environment));
            job.view.install(reach.beyond(python.collect()));
            let mut words = command.args.iter().chain([&command.program]);
            let has_lock = |place: &Path| place.join("pnpm-lock.yaml").exists();
            self.add_caches(&mut job, words.any(|word| word.contains("pnpm")) || cwd.ancestors().any(has_lock));
            self.add_registries(&mut job)?;
            if !matches!(backend, Backend::Bubblewrap(_)) {
                // Java does not read TMPDIR.
                let options = format!("\"-Djava.io.tmpdir={}\"", job.tmp.display());
                job.env.entry("JAVA_TOOL_OPTIONS".into()).or_insert(options.into());
            }
        }
        // It lasts, so that build caches do.
        self.keep_home(&mut job, "confined-home")?;
        for (root, common) in &reach.main_repositories {
            let can_freeze = job.can_mask(&backend);
            super::survey::add_main_repository(root, common.clone(), can_freeze, &mut job.view);
        }
        self.protect_workspace(&mut job, &[read, write].concat(), &backend).await?;
        self.connect(&mut job, Kind::Commands, call).await?;
        job.env.extend(self.guards.given(&grant.env));
        job.args = command.args.into_iter().map(Into::into).collect();
        (job.cwd, job.terminal, job.data_limit) = (cwd, command.terminal, command.data_limit);
        job.keeps_children = command.keeps_children;
        let is_foreground_line = command.is_shell && command.data_limit.is_none() && !command.keeps_children;
        if is_foreground_line && matches!(backend, Backend::Bubblewrap(_) | Backend::Container(_)) {
            watch_for_leftovers(&mut job);
        }
        self.wrap(&backend, job)
    }

    /// Whether a confined command's program exists.
    pub async fn finds(&self, command: Command, cwd: PathBuf) -> Result<bool> {
        if !self.choose(&self.config.docker_image).await?.is_container() {
            return Ok(self.guards.locate(&command, &cwd).is_ok());
        }
        let args = ["-c", r#"test -x "$(command -v "$0")""#, &command.program].map(str::to_owned).to_vec();
        let probe = self
            .confine(Command { program: "/bin/sh".to_owned(), args, is_shell: false, ..command }, cwd, &Call::default())
            .await?;
        Ok(self.runner.run(probe).await?.exit.code == 0)
    }
}

/// A sandbox with process ids of its own ends at once with its program, so only a process inside can tell what is left.
fn watch_for_leftovers(job: &mut Job) {
    let name = format!(".toolcrib-left-{:016x}", fastrand::u64(..));
    let program = std::mem::replace(&mut job.program, "/bin/sh".into());
    job.args.splice(..0, ["-c".into(), NOTE_LEFTOVERS.into(), format!("/tmp/{name}").into(), program.into()]);
    job.limits.left_mark = Some(job.tmp.join(name));
}
