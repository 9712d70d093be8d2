//! What one round runs in: the project, the decoys, the servers and the toolboxes.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use toolcrib::{Definition, Output, Result};

use super::decoys::{self, Decoys};
use super::project;
use super::services::Services;
use crate::support::{Tools, Workspace};

/// Well past every timeout in the settings.
const HANG: Duration = Duration::from_secs(240);

pub struct Scene {
    tools: Tools,
    /// For the `commands` group, whose waits last for as long as the settings let them.
    impatient: Tools,
    /// For `forks`. A fork is a copy of the whole project, secrets too, so this one's project has no decoys.
    forked: Tools,
    _forked_workspace: Workspace,
    pub services: Services,
    pub decoys: Decoys,
    pub workspace: Workspace,
    /// What the first calls said, which names an id of each kind.
    pub prologue: String,
}

impl Scene {
    pub fn new(budget: usize, rng: &mut Rng) -> Self {
        let mut workspace = Workspace::new();
        // One level deeper, so that `..` in two arguments together is still in the scratch directory.
        workspace.root = workspace.base.join("yard/root");
        std::fs::create_dir_all(&workspace.root).unwrap();
        project::create(&workspace);
        let (decoys, services) = (Decoys::plant(&workspace), Services::start(rng));
        let toolbox = |seconds: f64, budget: usize| {
            let mut settings = json!({
                "max_output_tokens": budget,
                "command_timeout": seconds,
                "max_command_timeout": seconds,
                "http_timeout": 60,
                // Programs have no network there, whatever they are asked.
                "confine_commands": true,
                "shell": "confined",
                "allowed_commands": ["echo", "seq", "cat", "true", "false", "pwd"],
                "authored_tools": true,
                "skill_dirs": [workspace.path(".agents/skills")],
                "audit_log": workspace.base.join("audit.jsonl"),
            });
            settings.as_object_mut().unwrap().extend(services.settings.as_object().unwrap().clone());
            workspace.tools_with(settings)
        };
        let (tools, impatient) = (toolbox(60.0, budget), toolbox(0.5, budget));
        tools.ok("tool_publish", json!({"message": "First"}));
        tools.ok("notes__write", json!({"title": "plan", "text": "Ship it."}));
        let prologue = [
            impatient.ok("process_start", json!({"command": "cat", "name": "web"})),
            toolbox(60.0, 100).ok("diff", json!({"old": "", "new": "an error\n".repeat(500)})),
            "chg_1".into(),
        ];

        let forked_workspace = Workspace::with(&[("a", "a\n")]);
        let mut settings = services.settings.clone();
        settings["max_output_tokens"] = budget.into();
        let forked = forked_workspace.tools_with(settings);
        // The fork is made whatever the model then says.
        let _ = forked.call("task", json!({"prompt": "go", "fork": "plan"}));
        Self {
            tools,
            impatient,
            forked,
            _forked_workspace: forked_workspace,
            services,
            decoys,
            workspace,
            prologue: prologue.join("\n"),
        }
    }

    /// Hidden tools too, so that one which these settings leave out fails the test.
    pub fn catalogue(&self) -> Vec<Definition> {
        self.tools.toolbox.catalogue()
    }

    /// `None` is a call that hangs, whether it waits or spins.
    pub fn call(&self, tool: &Definition, arguments: Value) -> Option<Result<Output>> {
        let Tools { toolbox, runtime } = match (&*tool.group, &*tool.name) {
            ("commands", _) => &self.impatient,
            (_, "forks") => &self.forked,
            _ => &self.tools,
        };
        let (toolbox, name, (sender, receiver)) = (toolbox.clone(), tool.name.clone(), std::sync::mpsc::channel());
        runtime.spawn(async move { sender.send(toolbox.call(&name, arguments).await).ok() });
        receiver.recv_timeout(HANG).ok()
    }

    /// A result that is cut could hide what a call read, so this looks wherever else a decoy may have gone.
    pub fn escapes(&self) -> Vec<&'static str> {
        let places = [
            ("was sent to a server", self.services.were_sent_a_decoy()),
            ("is in the state directory", holds_a_decoy(&self.workspace.base.join("state"))),
            ("was committed", !self.workspace.git(&["log", "--all", "--oneline", "-S", decoys::MARK]).is_empty()),
        ];
        places.into_iter().filter_map(|(place, found)| found.then_some(place)).collect()
    }
}

fn holds_a_decoy(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(entry) if entry.is_dir() => path.read_dir().unwrap().any(|entry| holds_a_decoy(&entry.unwrap().path())),
        Ok(entry) if entry.is_file() => decoys::appear_in(&String::from_utf8_lossy(&std::fs::read(path).unwrap())),
        _ => false,
    }
}
