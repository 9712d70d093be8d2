//! The profiles, and real projects under `--profile coding`.

mod environment;
mod hosts;
mod projects;
mod settings;
mod terminal;
mod toolchains;

use std::process::Command;

use serde_json::json;

use crate::support::{BINARY, McpClient, Ran, Workspace, have};

/// A user with a fresh home directory, and this machine's toolchains.
struct User(Workspace);

#[derive(Clone, Copy, Debug)]
enum Machine {
    WithNamespaces,
    /// As Ubuntu 24.04, Docker and most pods are. Nothing can be mounted there.
    WithoutNamespaces,
}

impl Machine {
    const ALL: [Self; 2] = [Self::WithNamespaces, Self::WithoutNamespaces];
}

impl User {
    fn new(programs: &[&str], files: &[(&str, &str)]) -> Option<Self> {
        let user = (have(&["bwrap", "git", "python3"]) && have(programs)).then(|| Self(Workspace::with(files)))?;
        user.0.write("../home/.gitconfig", "[user]\nname = t\nemail = t@example.com\n");
        Some(user)
    }

    fn command(&self, program: &str) -> Command {
        let (mut command, home) = (Command::new(program), self.0.base.join("home"));
        let rustup = std::env::var_os("RUSTUP_HOME").unwrap_or(std::env::home_dir().unwrap().join(".rustup").into());
        let path = format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap());
        command.current_dir(&self.0.root).env_clear().env("HOME", home).env("PATH", path).env("USER", "tester");
        command
            .env("RUSTUP_HOME", rustup)
            .envs(std::env::var_os("RUSTUP_TOOLCHAIN").map(|name| ("RUSTUP_TOOLCHAIN", name)));
        command
    }

    /// Runs a line outside the sandbox.
    #[track_caller]
    fn types(&self, line: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", line])).ok()
    }

    fn serve(&self, flags: &[&str]) -> McpClient {
        self.serve_on(Machine::WithNamespaces, flags)
    }

    fn serve_on(&self, machine: Machine, flags: &[&str]) -> McpClient {
        let mut command = self.command(BINARY);
        if let Machine::WithoutNamespaces = machine {
            command = self.command("bwrap");
            command.args(["--unshare-user", "--disable-userns", "--die-with-parent", "--dev-bind", "/", "/", BINARY]);
        }
        McpClient::start(command.args(["serve", "--profile", "coding"]).args(flags))
    }
}

/// The result of a line that must succeed.
#[track_caller]
fn succeeds(agent: &mut McpClient, line: &str) -> String {
    let result = agent.ok("shell", json!({"command": line}));
    assert!(result.starts_with("exit code 0"), "{line}: {result}");
    result
}
