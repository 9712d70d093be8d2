//! Confined commands: the workspace is writable, and the toolchains and their caches are readable.

use std::ffi::OsString;
use std::path::Path;

use toolcrib_core::process::{Finished, Origin};
use toolcrib_core::{Call, Result};
use toolcrib_workspace::recording::CapturePlan;

use super::draft::Draft;
use super::reach::Reach;
use super::repositories::{add_repository, dependencies_above};
use super::{Need, Sandbox, allowed_secrets};
use crate::command::{Command, Variables};
use crate::environment::base_python;
use crate::policy::{Kind, real_paths};

/// Runs `"$@"`, and then makes the file `$0` if any other process is left. A TERM is for the program, not for this.
const NOTE_LEFTOVERS: &str = r#"trap : TERM; exec 9>&2 2>/dev/null; (exec "$@" 2>&9 9>&-); code=$?
kill -0 -1 && true > "$0"; exit $code"#;

/// In the state directory. It lasts, so that build caches do.
pub(super) const HOME: &str = "confined-home";

impl Sandbox {
    /// Puts a command that has passed its guards in the sandbox. `call` hears of ports and hosts that cannot be had.
    pub async fn confine(&self, command: Command, call: &Call) -> Result<Command> {
        self.finish(self.draft_confined(command, call).await?).await
    }

    pub(super) async fn draft_confined(&self, mut command: Command, call: &Call) -> Result<Draft> {
        let config = &self.config;
        let grant = &config.grants.commands;
        let backend = self.choose(&config.docker_image, Need::Workspace).await?;
        let keeper = self.keeper(&*backend, Kind::Commands).await?;
        let in_container = backend.features().is_container;
        if !in_container {
            command.program = self.environment.locate(&command)?;
        } else if command.origin == Origin::Shell {
            // An image may have no bash.
            command.program = "/bin/sh".into();
        }

        let cwd = command.cwd.clone();
        let variables = std::mem::take(&mut command.env);
        let mut draft = self.draft(command, backend, Kind::Commands, grant, Some(keeper))?;
        draft.command.cwd = cwd;
        if let Some(keeper) = &draft.keeper {
            self.jail.session_tmp.show(&keeper.scratch, &draft.tmp, draft.features().has_own_tmp);
        }

        // Under their real names only: a second mount of a root would have no masks.
        let read_roots = real_paths(&config.extra_read_roots);
        let write_roots = real_paths(config.fs_root.iter().chain(&config.extra_write_roots));
        draft.policy.files.grant(&read_roots, &write_roots);
        draft.policy.files.projects.extend(read_roots.into_iter().chain(write_roots));

        let reach = Reach::of(config);
        for (root, layout) in &reach.repositories {
            add_repository(root, layout, &mut draft.policy.files);
            // The root is a mount of its own, and git would not look above one.
            draft.command.set_variable("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
        draft.policy.files.install(reach.beyond(dependencies_above(self.jail.root_path()?)));
        draft.policy.files.grant(&reach.beyond(config.allow_secrets.clone()), &[]);
        allowed_secrets::learn_values(config);

        if in_container {
            draft.command.env.extend(self.without_host_paths(variables));
        } else {
            self.add_host_environment(&mut draft, variables, &reach)?;
        }
        self.keep_home(&mut draft, &self.home)?;

        self.protect_workspace(&mut draft).await?;
        self.connect(&mut draft, call).await?;
        draft.command.env.extend(self.environment.given(&grant.env));

        let ends_its_children = in_container || !draft.command.keeps_children;
        let hides_its_processes = draft.features().has_own_processes && !draft.enters_lasting_sandbox();
        if draft.command.origin == Origin::Shell && ends_its_children && hides_its_processes {
            watch_for_leftovers(&mut draft);
        }
        Ok(draft)
    }

    /// Whether a confined command's program exists.
    pub async fn finds(&self, mut command: Command) -> Result<bool> {
        if !self.choose(&self.config.docker_image, Need::Workspace).await?.features().is_container {
            return Ok(self.environment.locate(&command).is_ok());
        }
        command.origin = Origin::Tool;
        command.args.clear();
        command.wrap_in("/bin/sh", ["-c", r#"test -x "$(command -v "$0")""#]);
        let probe = self.confine(command, &Call::default()).await?;
        Ok(self.runner.run(probe).await?.exit.code == 0)
    }

    /// Whether a confined command could follow a capture plan. It is for a caller that must begin its recording before
    /// it knows the command.
    pub async fn allows_broker(&self) -> Result<bool> {
        Ok(self.choose(&self.config.docker_image, Need::Workspace).await?.allows_broker())
    }

    /// Runs a shell script of toolcrib's own as a confined command, for a call that has already been approved and is
    /// being recorded.
    pub async fn run_script(
        &self,
        script: &str,
        stdin: Vec<u8>,
        cwd: &Path,
        call: &Call,
        capture: Option<CapturePlan>,
    ) -> Result<Finished> {
        let mut command = Command::new("/bin/sh").args(["-c", script]).env(self.environment.variables()).cwd(cwd);
        command.origin = Origin::Tool;
        command.capture = capture;
        self.environment.activate_project(&mut command);

        let command = self.confine(command, call).await?;
        self.runner.run(command.stdin(stdin).timeout(self.config.max_command_timeout).stopped_with(call)).await
    }

    /// Gives the command its variables, and this machine's toolchains, caches and registries.
    fn add_host_environment(&self, draft: &mut Draft, mut variables: Variables, reach: &Reach) -> Result<()> {
        // The host's temporary directory is out of its reach.
        variables.remove(&OsString::from("TMPDIR"));
        draft.command.env.extend(variables);
        if !draft.features().has_own_tmp {
            // Java does not read TMPDIR.
            let options = format!("\"-Djava.io.tmpdir={}\"", draft.tmp.display());
            draft.command.env.entry("JAVA_TOOL_OPTIONS".into()).or_insert(options.into());
        }

        if let Some(python) = &draft.command.python_environment {
            draft.policy.files.install(reach.beyond(base_python(python)));
        }
        self.add_toolchains(draft, reach)
    }

    /// Leaves out the variables that name paths on this machine, which mean nothing in a container.
    fn without_host_paths(&self, mut variables: Variables) -> Variables {
        let passed_through = self.environment.passed_through();
        variables.retain(|name, value| {
            let is_inherited_path = passed_through.contains_key(name) && value.as_encoded_bytes().starts_with(b"/");
            name != "PATH" && name != "VIRTUAL_ENV" && !is_inherited_path
        });
        variables
    }
}

/// A sandbox with process ids of its own ends at once with its program, so only a process inside can tell what is left.
fn watch_for_leftovers(draft: &mut Draft) {
    let name = format!(".toolcrib-left-{:016x}", fastrand::u64(..));
    draft.command.wrap_in("/bin/sh", ["-c", NOTE_LEFTOVERS, &format!("/tmp/{name}")]);
    draft.leftover_mark = Some(draft.tmp.join(name));
}
