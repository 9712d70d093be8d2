//! Wherever a writing call is cancelled or signalled, the files, the journal, the audit log and the reply agree.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use toolcrib::ErrorCode;
use toolcrib::data::Changes;

use crate::support::{McpClient, Pid, Signal, Workspace, assert_contains, eventually, have};

const FILES: usize = 40;

struct Trial {
    workspace: Workspace,
    audit: String,
}

impl Trial {
    fn new() -> Self {
        let workspace = Workspace::new();
        (0..FILES).for_each(|number| drop(workspace.write(&format!("src/{number}.txt"), "old\n")));
        Self { audit: workspace.base.join("audit.jsonl").display().to_string(), workspace }
    }

    fn setting(&self) -> String {
        format!("audit_log={}", self.audit)
    }

    fn replacing() -> Value {
        json!({"pattern": "old", "replacement": "new", "glob": "*.txt"})
    }

    /// Whether the change was made, once every witness is seen to say the same.
    fn agrees(&self, reply: Option<bool>, case: &str) -> bool {
        // The files come first: starting a toolbox would repair half a change.
        let changed = (0..FILES).filter(|number| self.workspace.text(&format!("src/{number}.txt")) == "new\n").count();
        assert!(changed == 0 || changed == FILES, "{changed} files changed: {case}");
        assert_eq!(self.workspace.path("src").read_dir().unwrap().count(), FILES, "{case}");
        let listed: Changes = self.workspace.tools().call("list_changes", json!({})).unwrap().data_as().unwrap();
        assert_eq!(listed.changes.len(), changed / FILES, "{case}");
        let log = std::fs::read_to_string(&self.audit).unwrap_or_default();
        let records: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let made: Vec<_> =
            records.iter().filter(|record| record["outcome"] == "ok" || !record["change"].is_null()).collect();
        assert_eq!(made.len(), changed / FILES, "{log}: {case}");
        assert!(made.iter().all(|record| record["outcome"] == "ok" && record["change"] == "chg_1"), "{log}: {case}");
        assert!(reply.is_none_or(|succeeded| succeeded == (changed > 0)), "{case}");
        changed > 0
    }

    fn through_the_library(&self, delay: Duration, drops: bool) -> Option<bool> {
        let tools = self.workspace.tools_with(json!({"audit_log": self.audit}));
        tools.runtime.block_on(async {
            let (toolbox, stop) = (&tools.toolbox, tokio::time::sleep(delay));
            let reply = match drops {
                true => tokio::time::timeout(delay, toolbox.call("replace_in_files", Self::replacing())).await.ok(),
                false => Some(toolbox.call_until("replace_in_files", Self::replacing(), stop).await),
            };
            toolbox.close().await;
            reply.map(|reply| reply.is_ok())
        })
    }

    fn through_serve(&self, delay: Duration, signal: Option<Signal>) -> Option<bool> {
        let mut client = self.workspace.serve(&["--exec", "--set", &self.setting()]);
        let id = client.send_call("replace_in_files", Self::replacing());
        std::thread::sleep(delay);
        match signal {
            Some(signal) => client.signal(signal),
            None => {
                client.notify("notifications/cancelled", json!({"requestId": id}));
                client.close_stdin();
            }
        }
        client.child.wait().unwrap();
        None
    }

    fn through_call(&self, delay: Duration, signal: Signal) -> Option<bool> {
        let arguments = Self::replacing().to_string();
        let mut command = self.workspace.command(&[
            "call",
            "replace_in_files",
            "--args",
            &arguments,
            "--exec",
            "--set",
            &self.setting(),
        ]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(delay);
        Pid::of(&child).signal(signal);
        Some(!child.wait_with_output().unwrap().stdout.is_empty())
    }
}

#[test]
fn a_change_is_whole_or_absent_wherever_it_is_interrupted() {
    type Way = fn(&Trial, Duration) -> Option<bool>;
    let ways: [Way; 8] = [
        |trial, delay| trial.through_the_library(delay, false),
        |trial, delay| trial.through_the_library(delay, true),
        |trial, delay| trial.through_serve(delay, None),
        |trial, delay| trial.through_serve(delay, Some(Signal::Interrupt)),
        |trial, delay| trial.through_serve(delay, Some(Signal::Terminate)),
        |trial, delay| trial.through_call(delay, Signal::Interrupt),
        |trial, delay| trial.through_call(delay, Signal::Terminate),
        |trial, delay| trial.through_call(delay, Signal::Hangup),
    ];
    let mut rng = fastrand::Rng::with_seed(12);
    for (index, way) in ways.into_iter().enumerate() {
        // The delay doubles until the call wins, so the moments cover all of it on a machine of any speed.
        let mut delay = Duration::from_micros(100);
        let attempt = |delay: Duration| {
            let trial = Trial::new();
            trial.agrees(way(&trial, delay), &format!("way {index} after {delay:?}"))
        };
        while !attempt(delay) {
            assert!(delay < Duration::from_secs(30), "way {index} never made its change");
            delay *= 2;
        }
        (0..8).for_each(|_| _ = attempt(delay.mul_f64(rng.f64() * 2.0)));
    }
}

#[test]
fn a_call_that_is_cancelled_while_it_waits_for_the_lock_is_never_made() {
    let workspace = Workspace::with(&[("f", "")]);
    let (tools, lock) = (workspace.tools(), std::fs::File::open(&workspace.root).unwrap());
    lock.lock().unwrap();
    let append = json!({"path": "f", "content": "once\n", "append": true});
    for (tool, arguments) in [("write_file", append.clone()), ("delete_file", json!({"path": "f"}))] {
        let stop = async { tokio::time::sleep(Duration::from_millis(200)).await };
        let reply = tools.runtime.block_on(tools.toolbox.call_until(tool, arguments, stop));
        assert_eq!(reply.unwrap_err().code(), ErrorCode::Cancelled);
    }
    drop(lock);
    tools.ok("write_file", append);
    tools.runtime.block_on(tools.toolbox.close());
    assert_eq!(workspace.text("f"), "once\n");
}

#[test]
fn git_never_stages_half_a_change() {
    if !have(&["git"]) {
        return;
    }
    let Trial { workspace, .. } = Trial::new();
    (FILES..600).for_each(|number| drop(workspace.write(&format!("src/{number}.txt"), "old\n")));
    workspace.git(&["init", "-q"]);
    let mut client = workspace.serve(&["--exec"]);
    let id = client.send_call("replace_in_files", Trial::replacing());
    eventually("the commit begins", || {
        workspace.path("src").read_dir().unwrap().count() > 600 || workspace.text("src/0.txt") == "new\n"
    });
    client.notify("notifications/cancelled", json!({"requestId": id}));
    client.ok("git_add", json!({"paths": ["."]}));
    assert_eq!(workspace.git(&["ls-files"]).lines().count(), 600);
    assert_eq!(workspace.git(&["grep", "--cached", "-l", "new"]).lines().count(), 600);
}

#[test]
fn a_command_is_recorded_when_it_starts() {
    let trial = Trial::new();
    let mut client = trial.workspace.serve(&["--exec", "--set", &trial.setting(), "--set", "allowed_commands=sleep"]);
    client.send_call("bash", json!({"command": "sleep 600"}));
    let log = || std::fs::read_to_string(&trial.audit).unwrap_or_default();
    eventually("the start is recorded", || log().contains(r#""outcome":"started""#));
    client.signal(Signal::Interrupt);
    client.child.wait().unwrap();
    assert_contains(&log(), r#""outcome":"cancelled""#);
}

#[test]
fn many_git_calls_at_once_fit_in_1024_descriptors() {
    if !have(&["git", "prlimit"]) {
        return;
    }
    let workspace = Workspace::with(&[("f", "x")]);
    workspace.git(&["init", "-q"]);
    let (plain, mut limited) = (workspace.command(&["serve"]), std::process::Command::new("prlimit"));
    limited.arg("--nofile=1024:1024").arg(plain.get_program()).args(plain.get_args()).current_dir(&workspace.root);
    limited.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut client = McpClient::start(&mut limited);
    let calls: Vec<u64> = (0..64).map(|_| client.send_call("git_status", json!({}))).collect();
    for id in calls {
        assert_contains(&client.result(id)["content"][0]["text"].to_string(), "Untracked");
    }
}
