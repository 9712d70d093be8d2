//! Docker and Podman.
//!
//! The policy becomes the arguments of `docker run`. The supervisor's child is then only the runtime's client, so the
//! runtime enforces the caps, and the supervisor is told how to stop the container.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::SandboxRuntime;
use toolcrib_core::process::Finished;
use toolcrib_sys::user;

use super::{Backend, Candidate, Features, Found, Owner, Promises, Search, Translation};
use super::{ONLY_WHAT_EXISTS, complaint, covers_in_tmp, sandbox_user};
use crate::command::{Command, Variables};
use crate::policy::{Access, Mount, Network, Policy};

/// What tells a client where its daemon and its storage are.
const CLIENT_VARIABLES: &str = "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY CONTAINER_HOST \
                                CONTAINERS_CONF CONTAINERS_STORAGE_CONF XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME \
                                DBUS_SESSION_BUS_ADDRESS";

/// How a runtime warns that it has ignored the caps.
const CAPS_IGNORED: [&str; 2] = ["Resource limits are not supported", "Limitation discarded"];

pub const CANDIDATE: Candidate = Candidate {
    runtime: SandboxRuntime::Docker,
    suits_this_system: true,
    fix: "install Docker or Podman, and pull `docker_image`, `python_image` and `rust_image`",
    find: |search| Box::pin(find(search)),
};

#[derive(Clone)]
struct Container {
    client: PathBuf,
    client_env: Variables,
    image: String,
    is_podman: bool,
    /// The container's root is the user who runs toolcrib.
    is_rootless: bool,
    /// Otherwise limits on each process stand in for the caps.
    has_cgroups: bool,
}

/// The first client that answers and has the image. Nothing is pulled: that would be a download nobody asked for.
async fn find(search: Search<'_>) -> Found {
    let names = search.config.docker_program.as_deref().map_or(vec!["docker", "podman"], |named| vec![named]);
    let mut failures = Vec::new();
    for name in &names {
        let client = if name.starts_with('/') { Some(name.into()) } else { search.environment.trusted_program(name) };
        let Some(client) = client else { continue };
        match examine(search, client).await {
            Ok(container) => return Ok(Arc::new(container)),
            Err(reason) => failures.push(reason),
        }
    }
    Err(if failures.is_empty() { format!("{} is not installed", names.join(" or ")) } else { failures.join("; ") })
}

async fn examine(Search { environment, runner, image, .. }: Search<'_>, client: PathBuf) -> Result<Container, String> {
    let mut client_env = environment.variables().clone();
    client_env.extend(environment.inherited(CLIENT_VARIABLES.split_whitespace()));
    let ask = |args: &[&str]| {
        let command = Command::new(&client).args(args).env(&client_env);
        async move { runner.run(command).await.map_err(|error| error.message().to_owned()) }
    };

    let inspected = ask(&["image", "inspect", image]).await?;
    if inspected.exit.code != 0 {
        let name = client.file_name().unwrap_or_default().display();
        let reason = complaint(&inspected).unwrap_or_default();
        if ["no such image", "not known"].iter().any(|words| reason.to_lowercase().contains(words)) {
            return Err(format!("{name}: the image is not here; run `{name} pull {image}`"));
        }
        return Err(format!("{name}: {reason}"));
    }

    let is_podman = ask(&["--version"]).await?.stdout.text().to_lowercase().contains("podman");
    let is_rootless = !user::is_root()
        && (is_podman || ask(&["info", "--format", "{{.SecurityOptions}}"]).await?.stdout.text().contains("rootless"));
    Ok(Container { client, client_env, image: image.to_owned(), is_podman, is_rootless, has_cgroups: true })
}

impl Backend for Container {
    fn features(&self) -> Features {
        Features {
            is_container: true,
            has_own_tmp: true,
            has_own_processes: true,
            can_mask: true,
            has_guard: false,
            joins_namespaces: false,
        }
    }

    fn translate(&self, command: &mut Command, translation: &Translation) -> Result<()> {
        let Translation { policy, scratch, config, .. } = translation;
        let name = format!("toolcrib-{:016x}", fastrand::u64(..));
        let Owner { user, group } = self.owner(command, translation)?;
        let network = if policy.network == Network::Host { "host" } else { "none" };
        let mut options = format!(
            "run --rm --interactive --name {name} --pull never --log-driver none --read-only --cap-drop ALL \
             --security-opt no-new-privileges --security-opt label=disable --entrypoint= --network {network} \
             --user {user}:{group}"
        );
        if self.is_podman {
            options += " --read-only-tmpfs=false --http-proxy=false";
        }
        if command.terminal {
            options += " --tty";
        }
        options += &self.cap_options(policy);
        let mut args: Vec<OsString> = options.split_whitespace().map(OsString::from).collect();
        args.extend(mount_options(translation)?);

        // Values stay off the command line, which every user can read. A file cannot hold one with a line break, so
        // the client passes that on from its own variables.
        let mut file = Vec::new();
        for (name, value) in std::mem::replace(&mut command.env, self.client_env.clone()) {
            if value.as_bytes().contains(&b'\n') {
                args.extend(["--env".into(), name.clone()]);
                command.env.insert(name, value);
            } else {
                file.extend([name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat());
            }
        }
        args.extend(["--env-file".into(), scratch.write_private("variables", &file)?.into()]);
        args.extend(["--workdir".into(), std::mem::replace(&mut command.cwd, "/".into()).into()]);

        args.extend(config.docker_args.iter().map(OsString::from));
        // After the operator's arguments, which may hold a wider limit that the runtime needs in order to start.
        if let Some(caps) = policy.caps.filter(|_| !self.has_cgroups && self.is_rootless) {
            args.extend(["--ulimit".into(), format!("nproc={0}:{0}", caps.tasks).into()]);
        }
        args.push((&self.image).into());
        command.wrap_in(&self.client, args);

        // These would hold for the client, and not for what is in the container.
        command.supervision.caps = None;
        command.data_limit = None;
        command.keeps_children = false;
        command.supervision.teardown =
            vec![vec!["kill".into(), (&name).into()], vec!["rm".into(), "--force".into(), name.into()]];
        Ok(())
    }

    fn promises(&self, _has_namespaces: bool) -> Promises {
        let mut shortfalls = vec!["code sees the image's programs, not this machine's", ONLY_WHAT_EXISTS];
        if !self.has_cgroups {
            shortfalls.push("without cgroups, memory is capped for each process and processors not at all");
        }
        let enforces = "files, network, other processes, memory, processes, git's hooks and config, denied files";
        Promises { enforces, shortfalls }
    }

    fn corrected_by(&self, trial: &Finished) -> Option<Arc<dyn Backend>> {
        let warnings = trial.stderr.text();
        if !CAPS_IGNORED.iter().any(|warning| warnings.contains(warning)) {
            return None;
        }
        Some(Arc::new(Self { has_cgroups: false, ..self.clone() }))
    }
}

impl Container {
    fn cap_options(&self, policy: &Policy) -> String {
        if let Some(caps) = policy.caps.filter(|_| self.has_cgroups) {
            return format!(
                " --memory {0} --memory-swap {0} --pids-limit {1} --cpus {2}",
                caps.memory, caps.tasks, caps.cpus
            );
        }
        let per_process = policy.caps.map(|caps| caps.memory).or(policy.process_memory);
        per_process.map_or_else(String::new, |bytes| format!(" --ulimit data={bytes}:{bytes}"))
    }

    /// Whom the code runs as. They must be able to write its directories, and toolcrib to remove what they wrote.
    fn owner(&self, command: &Command, Translation { policy, scratch, config, .. }: &Translation) -> Result<Owner> {
        if self.is_rootless {
            return Ok(Owner { user: 0, group: 0 });
        }
        if policy.caps.is_none() || !user::is_root() {
            return Ok(Owner { user: user::id(), group: user::group_id() });
        }

        let owner = sandbox_user(config)?;
        for directory in [scratch.work(), scratch.home(), scratch.tmp()] {
            give_tree(&directory, owner);
        }
        // Sandboxed code has written what is in a lasting home, so only the directory itself is touched.
        if let Some(home) = command.variable("HOME").map(PathBuf::from)
            && policy.files.write.contains(&home)
            && home.ends_with(crate::sandbox::LASTING_HOME)
        {
            give(&home, owner);
        }
        Ok(owner)
    }
}

fn give(path: &Path, Owner { user, group }: Owner) {
    let _ = std::os::unix::fs::lchown(path, Some(user), Some(group));
}

fn give_tree(path: &Path, owner: Owner) {
    give(path, owner);
    for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
        give_tree(&entry.path(), owner);
    }
}

fn mount_options(Translation { mounts, scratch, tmp, .. }: &Translation) -> Result<Vec<OsString>> {
    let fresh_directory = |label: &str| scratch.make(&format!("{label}-{}", fastrand::u64(..)));
    let mut args = Vec::from(bind(tmp, "/tmp".as_ref(), Access::Write));
    for cover in covers_in_tmp(mounts) {
        // The runtime makes the mount points, so it must be writable.
        args.extend(bind(&fresh_directory("cover")?, &cover, Access::Write));
    }
    for Mount { path, access } in *mounts {
        args.extend(match access {
            Access::Hidden if path.is_dir() => bind(&fresh_directory("empty")?, path, Access::Read),
            Access::Hidden => bind(&scratch.mask_for(path)?, path, Access::Read),
            Access::Read | Access::Write => bind(path, path, *access),
        });
    }
    Ok(args)
}

/// The option's value is a line of CSV, so a field with a comma in it is quoted.
fn bind(source: &Path, target: &Path, access: Access) -> [OsString; 2] {
    let field = |key: &str, path: &Path| match format!("{key}={}", path.display()) {
        field if field.contains([',', '"', '\n']) => format!("\"{}\"", field.replace('"', "\"\"")),
        field => field,
    };
    let mode = if access == Access::Write { "" } else { ",readonly" };
    ["--mount".into(), format!("type=bind,{},{}{mode}", field("source", source), field("target", target)).into()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_add_options_to_its_mount() {
        let [_, value] = bind("/a,source=/\"".as_ref(), "/b:c".as_ref(), Access::Read);
        assert_eq!(value, r#"type=bind,"source=/a,source=/""",target=/b:c,readonly"#);
    }
}
