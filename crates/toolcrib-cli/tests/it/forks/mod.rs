//! Forks, through the command line and the library, as overlays and as copies.

mod commits;
mod format;
mod lives;
mod merging;
mod moves;
mod pods;
mod programs;
mod projects;
mod property;
mod undoing;

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{IDENTITY, McpClient, Ran, Workspace, have};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Overlay,
    /// What macOS gets.
    Copy,
}

struct Project {
    workspace: Workspace,
    form: Form,
}

impl Deref for Project {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

fn in_each_form(files: &[(&str, &str)], case: impl Fn(&Project)) {
    for form in [Form::Overlay, Form::Copy] {
        eprintln!("as {form:?}");
        case(&Project::new(form, files));
    }
}

impl Project {
    fn new(form: Form, files: &[(&str, &str)]) -> Self {
        let workspace = Workspace::with(files);
        workspace.write("../home/.gitconfig", IDENTITY);
        Self { workspace, form }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.workspace.command(arguments);
        command.env("HOME", self.base.join("home"));
        command.envs((self.form == Form::Copy).then_some(("TOOLCRIB_TEST_AS_MACOS", "1")));
        command
    }

    /// Runs a command line whose words have no spaces.
    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(&line.split(' ').collect::<Vec<_>>()))
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line).ok()
    }

    /// The stderr of a command line that must exit with 1.
    #[track_caller]
    fn fails(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(1), "{ran:#?}");
        ran.stderr
    }

    #[track_caller]
    fn fork(&self, name: &str) {
        let said = self.ok(&format!("fork new {name}"));
        assert_eq!(said.contains("it is a copy"), self.form == Form::Copy, "{said}");
    }

    /// What a shell line prints in the parent.
    #[track_caller]
    fn in_parent(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        Ran::of(shell.args(["-ec", line]).current_dir(&self.root).env("HOME", self.base.join("home"))).ok()
    }

    /// What a shell line prints in a fork, outside any sandbox.
    #[track_caller]
    fn in_fork(&self, name: &str, line: &str) -> String {
        let printed = self.base.join("printed");
        let line = format!("command=set -e; exec > '{}'; {line}", printed.display());
        let flags = ["--exec", "--set=shell=host", "--set=undo_commands=false", "--check"];
        Ran::of(self.command(&["call", "shell", "--fork", name, &line]).args(flags)).ok();
        String::from_utf8_lossy(&std::fs::read(printed).unwrap()).into_owned()
    }

    fn serve_fork(&self, name: &str, flags: &[&str]) -> McpClient {
        McpClient::start(self.command(&["serve", "--fork", name]).args(flags))
    }

    /// The directory that holds the forks.
    fn store(&self) -> PathBuf {
        self.journal().with_file_name("forks")
    }

    /// Makes a stored fork named `old` the project's only one.
    fn install_fixture(&self, fixture: &str) {
        self.fork("placeholder");
        // Git keeps neither empty directories nor exact modes.
        let store = self.store().display().to_string();
        self.in_parent(&format!(
            "chmod 644 *; rm -r '{store}'; cp -r '{fixture}' '{store}'; cd '{store}'; find . -type f -exec chmod 644 {{}} +; \
             mkdir -p named/old/users named/old/files/work"
        ));
    }

    /// Commits all that is there. Without git the test is skipped.
    fn init_git(&self) -> bool {
        have(&["git"]) && self.in_parent("git init -qb main; git add -A; git commit -qm start").is_empty()
    }
}

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}
