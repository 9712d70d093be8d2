//! Docker and Podman.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toolcrib_core::{Config, ErrorCode, Result};

use super::view::{Mount, covers_in_tmp};
use super::{Job, Sandbox, complaint, sandbox_user};
use crate::plan::Environment;
use crate::runner::Program;

/// What tells a client where its daemon and its storage are.
const CLIENT_VARIABLES: &str = "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY CONTAINER_HOST \
                                CONTAINERS_CONF CONTAINERS_STORAGE_CONF XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME \
                                DBUS_SESSION_BUS_ADDRESS";

#[derive(Clone)]
pub struct Client {
    pub path: PathBuf,
    env: Environment,
    is_podman: bool,
    /// The container's root is the user who runs us.
    rootless: bool,
    /// Otherwise limits on each process stand in for the caps.
    pub has_cgroups: bool,
}

impl Sandbox {
    /// The first client that answers and has `image`. Nothing is pulled: that would be a download nobody asked for.
    pub async fn container_client(&self, image: &str) -> Result<Client, String> {
        let names = self.config.docker_program.as_deref().map_or(vec!["docker", "podman"], |named| vec![named]);
        let locate = |name: &&str| if name.starts_with('/') { Some(name.into()) } else { self.guards.find(name) };
        let mut env = self.guards.environment();
        env.extend(self.guards.inherited(CLIENT_VARIABLES.split_whitespace()));
        let mut failures = Vec::new();
        for path in names.iter().filter_map(locate) {
            match self.examine(&path, &env, image).await {
                Ok(client) => return Ok(client),
                Err(error) => failures.push(error.message().to_owned()),
            }
        }
        Err(if failures.is_empty() { format!("{} is not installed", names.join(" or ")) } else { failures.join("; ") })
    }

    async fn examine(&self, path: &Path, env: &Environment, image: &str) -> Result<Client> {
        let ask = |args: &[&str]| self.runner.run(Program::new(path).args(args).env(env));
        let name = path.file_name().unwrap_or_default().display();
        let inspected = ask(&["image", "inspect", image]).await?;
        if inspected.exit.code != 0 {
            let reason = complaint(&inspected).unwrap_or_default();
            let missing = ["no such image", "not known"].iter().any(|words| reason.to_lowercase().contains(words));
            let reason = if missing { format!("the image is not here; run `{name} pull {image}`") } else { reason };
            return Err(ErrorCode::SandboxUnavailable.with(format!("{name}: {reason}")));
        }
        let is_podman = ask(&["--version"]).await?.stdout.text().to_lowercase().contains("podman");
        let rootless = match is_podman {
            _ if rustix::process::geteuid().is_root() => false,
            true => true,
            false => ask(&["info", "--format", "{{.SecurityOptions}}"]).await?.stdout.text().contains("rootless"),
        };
        Ok(Client { path: path.to_owned(), env: env.clone(), is_podman, rootless, has_cgroups: true })
    }
}

impl Client {
    /// Heeds a trial's warning that its caps were ignored.
    pub fn learn_from(&mut self, warnings: &str) {
        self.has_cgroups =
            !["Resource limits are not supported", "Limitation discarded"].iter().any(|w| warnings.contains(w));
    }

    pub fn program(&self, job: &Job, mounts: &[(PathBuf, Mount)], config: &Config) -> Result<Program> {
        let name = format!("toolcrib-{:016x}", fastrand::u64(..));
        let mut options = format!(
            "run --rm --interactive --name {name} --pull never --log-driver none --read-only --cap-drop ALL \
             --security-opt no-new-privileges --security-opt label=disable --entrypoint= --network {} --user {}",
            if job.network { "host" } else { "none" },
            self.user(job, config)?,
        );
        if self.is_podman {
            options += " --read-only-tmpfs=false --http-proxy=false";
        }
        if job.terminal {
            options += " --tty";
        }
        options += &match job.caps {
            Some(caps) if self.has_cgroups => {
                format!(
                    " --memory {0} --memory-swap {0} --pids-limit {1} --cpus {2}",
                    caps.memory, caps.tasks, caps.cpus
                )
            }
            _ => job
                .caps
                .map(|caps| caps.memory)
                .or(job.data_limit)
                .map_or_else(String::new, |bytes| format!(" --ulimit data={bytes}:{bytes}")),
        };
        let mut program = Program::new(&self.path).args(options.split_whitespace()).env(&self.env);
        program = program.args(bind(&job.tmp, "/tmp".as_ref(), false));
        for cover in covers_in_tmp(mounts) {
            // The runtime makes the mount points, so it must be writable.
            program = program.args(bind(&job.scratch.make(&format!("cover-{}", fastrand::u64(..)))?, &cover, false));
        }
        for (path, mount) in mounts {
            program = program.args(match mount {
                Mount::Hide if path.is_dir() => {
                    bind(&job.scratch.make(&format!("empty-{}", fastrand::u64(..)))?, path, true)
                }
                Mount::Hide => bind(&job.scratch.mask_for(path)?, path, true),
                _ => bind(path, path, *mount == Mount::Read),
            });
        }
        // Values stay off the command line, which every user can read.
        let mut variables = Vec::new();
        for (name, value) in &job.env {
            match value.as_bytes().contains(&b'\n') {
                true => program = program.args(["--env".as_ref(), &**name]).env([(name, value)]),
                false => variables.extend([name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat()),
            }
        }
        let variables = job.scratch.write_private("variables", &variables)?;
        program = program
            .args([Path::new("--env-file"), &variables, "--workdir".as_ref(), &job.cwd])
            .args(&config.docker_args);
        // After the operator's arguments, which may hold a wider limit that the runtime needs in order to start.
        if let Some(caps) = job.caps.filter(|_| !self.has_cgroups && self.rootless) {
            program = program.args(["--ulimit".to_owned(), format!("nproc={0}:{0}", caps.tasks)]);
        }
        program.plan.teardown =
            vec![vec!["kill".into(), (&name).into()], vec!["rm".into(), "--force".into(), name.into()]];
        Ok(program.args([job.image.as_ref(), job.program.as_os_str()]).args(&job.args))
    }

    /// Whoever it is, they must be able to write the job's directories, and we to remove what they wrote.
    fn user(&self, job: &Job, config: &Config) -> Result<String> {
        let own = (rustix::process::geteuid(), rustix::process::getegid());
        let (user, group) = match job.caps {
            _ if self.rootless => (0, 0),
            Some(_) if own.0.is_root() => {
                let (user, group) = sandbox_user(config)?;
                let home = job.env.get(std::ffi::OsStr::new("HOME")).map(PathBuf::from);
                let ours =
                    home.filter(|home| job.view.write.contains(home) && home.ends_with(super::snippets::LASTING_HOME));
                for directory in [job.scratch.work(), job.scratch.home(), job.scratch.tmp()].iter().chain(&ours) {
                    give(directory, user, group, directory.starts_with(job.scratch.top()));
                }
                (user, group)
            }
            _ => (own.0.as_raw(), own.1.as_raw()),
        };
        Ok(format!("{user}:{group}"))
    }
}

/// Gives away a directory of ours, and with `whole` all that is in it.
fn give(path: &Path, user: u32, group: u32, whole: bool) {
    let _ = std::os::unix::fs::lchown(path, Some(user), Some(group));
    for entry in std::fs::read_dir(path).into_iter().filter(|_| whole).flatten().flatten() {
        give(&entry.path(), user, group, true);
    }
}

/// The option's value is a line of CSV, so a field with a comma in it is quoted.
fn bind(source: &Path, target: &Path, read_only: bool) -> [OsString; 2] {
    let field = |key: &str, path: &Path| match format!("{key}={}", path.display()) {
        field if field.contains([',', '"', '\n']) => format!("\"{}\"", field.replace('"', "\"\"")),
        field => field,
    };
    let mode = if read_only { ",readonly" } else { "" };
    ["--mount".into(), format!("type=bind,{},{}{mode}", field("source", source), field("target", target)).into()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_add_options_to_its_mount() {
        let [_, value] = bind("/a,source=/\"".as_ref(), "/b:c".as_ref(), true);
        assert_eq!(value, r#"type=bind,"source=/a,source=/""",target=/b:c,readonly"#);
    }
}
