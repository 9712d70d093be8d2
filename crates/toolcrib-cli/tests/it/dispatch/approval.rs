//! A call that `ask` names waits for a person, who sees what will really be done.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib::{Approval, Question};
use toolcrib_testing::server::{Reply, Server};

use crate::integration::http_client::{Served, TOKEN};
use crate::support::{BINARY, Ran, Tools, Workspace, assert_contains, have, tool_python};

/// Tools that ask about every call that needs the gate, and what the person was shown.
fn asking(
    workspace: &Workspace,
    person: impl Fn(&Question) -> Approval + Send + Sync + 'static,
) -> (Tools, Arc<Mutex<Vec<String>>>) {
    let shown = Arc::new(Mutex::new(Vec::new()));

    let seen = shown.clone();
    let builder = workspace.builder().exec(true).set("ask", ["exec"]).set("allowed_commands", ["touch"]).approver(
        move |question| {
            seen.lock().unwrap().push(question.action.clone());
            std::future::ready(person(&question))
        },
    );
    (Tools::new(builder), shown)
}

#[test]
fn the_person_sees_the_diff_or_the_command_and_a_no_changes_nothing() {
    let workspace = Workspace::with(&[("f", "one\n")]);
    let (before, (tools, shown)) = (workspace.snapshot(), asking(&workspace, |_| Approval::No("not today".into())));
    assert_contains(&tools.fails(Refused, "write_file", json!({"path": "f", "content": "two\n"})), "not today");
    tools.fails(Refused, "bash", json!({"command": "touch made"}));
    tools.ok("read_file", json!({"path": "f"}));
    assert_eq!(workspace.snapshot(), before);
    let shown = shown.lock().unwrap();
    assert_eq!(shown.len(), 2);
    assert_contains(&shown[0], "-one\n+two");
    assert_contains(&shown[1], "touch made");
}

#[test]
fn nobody_is_asked_about_a_call_that_a_guard_refuses() {
    let workspace = Workspace::new();
    let (tools, shown) = asking(&workspace, |_| Approval::Once);
    for path in ["../decoy", ".env"] {
        assert!(tools.call("write_file", json!({"path": path, "content": "x"})).is_err());
    }
    assert!(tools.call("bash", json!({"command": "mkdir d"})).is_err());
    assert!(shown.lock().unwrap().is_empty());
}

#[test]
fn an_answer_for_the_session_covers_that_tool_alone() {
    let workspace = Workspace::new();
    let (tools, shown) = asking(&workspace, |_| Approval::Session);
    for path in ["a", "b"] {
        tools.ok("write_file", json!({"path": path, "content": "x"}));
    }
    assert_eq!(shown.lock().unwrap().len(), 1);
    tools.ok("delete_file", json!({"path": "a"}));
    assert_eq!(shown.lock().unwrap().len(), 2);
}

#[test]
fn no_lock_is_held_while_a_person_thinks_and_only_what_they_saw_is_done() {
    let workspace = Arc::new(Workspace::with(&[("f", "one\n")]));
    let meddler = workspace.clone();
    let (tools, shown) = asking(&workspace, move |question| {
        if question.action.contains("-theirs") {
            return Approval::No(String::new());
        }
        meddler.cli(&["call", "write_file", "path=f", "content=theirs", "--exec"]).ok();
        Approval::Once
    });
    assert!(tools.call("write_file", json!({"path": "f", "content": "two\n"})).is_err());
    assert_contains(&workspace.text("f"), "theirs");
    assert_contains(&shown.lock().unwrap()[0], "-one");
}

#[test]
fn with_nobody_to_ask_the_call_is_refused_and_approval_opens_no_gate() {
    let (workspace, write) = (Workspace::new(), json!({"path": "f", "content": "x"}));
    assert_contains(
        &workspace.tools_with(json!({"ask": ["edit"]})).fails(Refused, "write_file", write.clone()),
        "nobody",
    );
    workspace.serve(&["--exec", "--ask", "write_file"]).fails(Refused, "write_file", write.clone());
    let closed = workspace.builder().set("ask", ["exec"]);
    Tools::new(closed.approver(|_| async { Approval::Once })).fails(ExecDisabled, "write_file", write);
}

#[test]
fn the_official_client_approves_and_declines_in_both_generations() {
    let Some(python) = tool_python("mcp") else { return };
    for over_http in [false, true] {
        let workspace = Workspace::with(&[("auto", "one\n"), ("legacy", "one\n")]);
        let flags = ["--exec", "--ask", "edit"];
        let served = over_http.then(|| Served::start(&workspace, &flags));
        let mut command = Command::new(&python);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/dispatch/approving_client.py"));
        match &served {
            Some(served) => command.args([&format!("http://{}/mcp", served.endpoint.address), TOKEN]),
            None => command
                .args([BINARY, "serve", "--root"])
                .arg(&workspace.root)
                .args(flags)
                .arg("--set")
                .arg(format!("state_dir={}", workspace.base.join("state").display())),
        };
        let printed = Ran::of(&mut command).ok();
        for generation in ["2026-07-28", "2025-11-25"] {
            assert_contains(
                &printed,
                &format!("{generation} rash True error[refused]: the user declined this call: too rash"),
            );
            assert_contains(&printed, &format!("{generation} good False"));
        }
        assert_eq!([workspace.text("auto"), workspace.text("legacy")], ["good\n", "good\n"]);
    }
}

#[test]
fn a_person_at_a_terminal_approves_and_declines() {
    if !have(&["script"]) {
        return;
    }
    let workspace = Workspace::with(&[("app.py", "RETRIES = 3\n")]);
    let answering = |answer: &str| {
        let call = "call edit_file --exec --ask edit path=app.py old_string=3 new_string=5";
        let mut command = Command::new("script");
        command.args(["-qec", &format!("'{BINARY}' {call} < /dev/null"), "/dev/null"]).current_dir(&workspace.root);
        command.envs(workspace.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        let shown = command.stdin(std::fs::File::open(workspace.write("../answer", answer)).unwrap()).output().unwrap();
        String::from_utf8_lossy(&shown.stdout).replace('\r', "")
    };
    let declined = answering("too many\n");
    assert_contains(
        &declined,
        "Allow this edit_file call? (6 lines follow)\nchange app.py\n--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-RETRIES = 3\n+RETRIES = 5",
    );
    assert_contains(&declined, "error[refused]: the user declined this call: too many");
    assert_eq!(workspace.text("app.py"), "RETRIES = 3\n");
    assert_contains(&answering("y\n"), "[change chg_1]");
    assert_eq!(workspace.text("app.py"), "RETRIES = 5\n");
}

#[test]
fn a_call_that_only_reads_asks_once_however_many_requests_it_makes() {
    let server = Server::always(Reply::json(json!({"version": "1.0.0"})));
    let (workspace, asked) = (Workspace::new(), Arc::new(Mutex::new(0)));
    let counter = asked.clone();
    let builder = workspace.builder().set("ask", ["web"]).set("rubygems_url", server.url("/")).approver(move |_| {
        *counter.lock().unwrap() += 1;
        std::future::ready(Approval::Once)
    });
    Tools::new(builder).ok("gem", json!({"name": "rack"}));
    assert_eq!((server.requests().len(), *asked.lock().unwrap()), (2, 1));
}
