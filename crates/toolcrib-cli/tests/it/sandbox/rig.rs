//! A server with one particular sandbox, run as root or as an ordinary user.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::support::{BINARY, McpClient, Pid, Ran, Signal, Workspace, have, is_root};

const NOBODY: u32 = 65534;

/// Podman with storage of its own.
const PODMAN: &str = r#"#!/bin/sh
here=$(realpath "${0%/*}")
export HOME="$here" XDG_RUNTIME_DIR="$here"
exec podman --root "$here/s" --runroot "$here/r" --tmpdir "$here/t" --storage-driver vfs --runtime runc \
    --cgroup-manager cgroupfs --events-backend none "$@"
"#;

/// An image that is only a frame for this machine's /usr, so that nothing has to be downloaded.
const MAKE_IMAGE: &str = "cd ../podman && mkdir -p image/usr image/etc image/tmp && \
    for name in bin sbin lib lib64; do ln -s usr/$name image/$name; done && \
    tar --owner=0 --group=0 -C image -cf image.tar . && ./podman import image.tar localhost/frame";

/// Stands for a runtime: `auto`, on a machine like Ubuntu 24.04 or a Docker container.
pub const WITHOUT_NAMESPACES: &str = "without user namespaces";

/// Runs its arguments where no further user namespace can be made. The limit is that of the test's own namespace.
const FORBID_NAMESPACES: &str =
    r#"echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --inh-caps=-all --ambient-caps=-all "$@""#;

/// Runs a test with user namespaces and without. Each is a new workspace, whose user has a name for git.
pub fn on_both_machines(files: &[(&str, &str)], test: impl Fn(&Rig)) {
    let files = [&[("../home/.gitconfig", "[user]\nname = t\nemail = t@example.com\n")], files].concat();
    for runtime in ["bubblewrap", WITHOUT_NAMESPACES] {
        eprintln!("on this machine: {runtime}");
        Rig::new(runtime, false, &files).inspect(&test);
    }
}

pub fn shell(client: &mut McpClient, line: &str) -> String {
    client.ok("shell", json!({"command": line, "timeout": 120}))
}

pub struct Rig {
    pub workspace: Workspace,
    pub runtime: &'static str,
    switches_user: bool,
    /// It is root only in a user namespace.
    fakes_root: bool,
}

fn can_fake_root() -> bool {
    Command::new("unshare").args(["--map-root-user", "true"]).output().is_ok_and(|ran| ran.status.success())
}

impl Rig {
    /// `files` are from the root. `None` if the test has to be skipped.
    pub fn new(runtime: &'static str, as_root: bool, files: &[(&str, &str)]) -> Option<Self> {
        let is_root = is_root();
        let fakes_root = as_root && !is_root;
        // Podman would know a user namespace for what it is, and run rootless.
        if fakes_root && (runtime == "docker" || !can_fake_root()) {
            // Not `skip`: that fails in CI, where nothing can be installed to make this user root.
            let _ = writeln!(std::io::stderr(), "SKIPPED {runtime} as root: the tests are not run as root");
            return None;
        }
        let needed: &[&str] = match runtime {
            "bubblewrap" | "auto" => &["python3", "git", "bwrap"],
            "docker" => &["python3", "git", "podman", "runc"],
            WITHOUT_NAMESPACES => &["python3", "git", "unshare", "setpriv"],
            _ => &["python3", "git"],
        };
        let rig = have(needed).then(|| Self {
            workspace: Workspace::with(files),
            runtime,
            switches_user: is_root && !as_root,
            fakes_root,
        })?;
        let workspace = &rig.workspace;
        workspace.write("../podman/podman", PODMAN);
        workspace.set_mode("../podman/podman", 0o755);
        std::fs::create_dir(workspace.base.join("scratch")).unwrap();
        if rig.switches_user {
            Ran::of(Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(&workspace.base)).ok();
        }
        // The build directory may be closed to other users.
        let binary = workspace.base.join("toolcrib");
        if std::fs::hard_link(BINARY, &binary).is_err() {
            // Were it open for writing here, another test's fork could make it "text file busy".
            Ran::of(Command::new("cp").arg(BINARY).arg(&binary)).ok();
        }
        if runtime == "docker" {
            rig.shell(MAKE_IMAGE);
        }
        Some(rig)
    }

    /// `program` in the root, as the server's user.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let (mut command, base) = (Command::new(&program), &self.workspace.base);
        if self.fakes_root {
            command = Command::new("unshare");
            command.arg("--map-root-user").arg(program);
        }
        command.current_dir(&self.workspace.root).env_clear().env("PATH", "/usr/bin:/bin:/usr/sbin");
        command.env("HOME", base.join("home")).env("TMPDIR", base.join("scratch")).env("PARENT_ONLY", "parent-decoy");
        if self.switches_user {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Runs a line outside any sandbox, as the server's user.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        Ran::of(self.command("/bin/sh").args(["-c", line])).ok()
    }

    /// The flags that choose this sandbox, and then `settings`.
    pub fn flags(&self, settings: &[&str]) -> Vec<String> {
        let base = &self.workspace.base;
        let own = [
            &format!("sandbox_runtime={}", self.runtime.replace(WITHOUT_NAMESPACES, "auto")),
            &format!("docker_program={}/podman/podman", base.display()),
            "docker_image=localhost/frame",
            "python_image=localhost/frame",
            r#"docker_args=["-v","/usr:/usr:ro","--ulimit","nofile=1024:1024","--ulimit","nproc=1024:1024"]"#,
        ];
        own.iter().chain(settings).flat_map(|setting| ["--set", *setting]).map(str::to_owned).collect()
    }

    /// The `toolcrib` command, on this rig's kind of machine.
    pub fn toolcrib(&self) -> Command {
        let binary = self.workspace.base.join("toolcrib");
        if self.runtime != WITHOUT_NAMESPACES {
            return self.command(binary);
        }
        let mut command = self.command("unshare");
        command.args(["--map-current-user", "--keep-caps", "sh", "-c", FORBID_NAMESPACES, "sh"]).arg(binary);
        command
    }

    pub fn serve(&self, settings: &[&str]) -> McpClient {
        McpClient::start(self.toolcrib().args(["serve", "--exec"]).args(self.flags(settings)))
    }

    pub fn serve_coding(&self, flags: &[&str]) -> McpClient {
        McpClient::start(self.toolcrib().args(["serve", "--profile", "coding"]).args(self.flags(&[])).args(flags))
    }

    /// Whether its sandbox is made of mounts. Podman puts that file in each container, where bubblewrap cannot work.
    pub fn has_mounts(&self) -> bool {
        let is_bubblewrap = self.runtime == "auto" && !std::path::Path::new("/run/.containerenv").exists();
        is_bubblewrap || ["bubblewrap", "docker"].contains(&self.runtime)
    }

    pub fn scratch_is_empty(&self) -> bool {
        let mut entries = std::fs::read_dir(self.workspace.base.join("scratch")).unwrap().flatten();
        !entries.any(|entry| entry.file_name().to_string_lossy().starts_with("toolcrib-"))
    }
}

impl Drop for Rig {
    /// Rootless Podman leaves a process to hold its namespace.
    fn drop(&mut self) {
        let pause = std::fs::read_to_string(self.workspace.base.join("podman/t/pause.pid")).unwrap_or_default();
        if let Some(pid) = Pid::parse(&pause) {
            pid.try_signal(Signal::Kill);
        }
    }
}
