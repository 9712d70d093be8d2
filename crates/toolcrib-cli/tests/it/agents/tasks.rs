use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use toolcrib::ErrorCode::{AlreadyExists, BadArguments, NotFound};
use toolcrib::ToolCall;
use toolcrib_testing::models::{PROVIDERS, Provider, go};

use crate::support::{Pid, Workspace, assert_contains, eventually};

#[test]
fn tasks_run_in_parallel() {
    for provider in PROVIDERS {
        let arrived = Arc::new(AtomicUsize::new(0));
        let server = provider.serve(move |heard| {
            arrived.fetch_add(1, Ordering::SeqCst);
            eventually("all three are waiting for the model", || arrived.load(Ordering::SeqCst) >= 3);
            provider.says(&format!("did {}", heard.prompt))
        });
        let workspace = Workspace::new();
        let tools = provider.tools(&workspace, &server, json!({}));
        let batch = ["a", "b", "c"].map(|prompt| ToolCall::new("task", json!({"prompt": prompt})));
        let results = tools.runtime.block_on(tools.toolbox.call_batch(batch));
        let answers: Vec<String> = results.into_iter().map(|result| result.unwrap().text()[..5].to_owned()).collect();
        assert_eq!(answers, ["did a", "did b", "did c"]);
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn cancelling_a_task_ends_its_command_and_its_loop() {
    for provider in PROVIDERS {
        let workspace = Workspace::with(&[("wait.sh", "echo $$ > pid.new; mv pid.new pid; exec sleep 600\n")]);
        let server = provider.relay(vec![("bash", json!({"command": "sh", "args": ["wait.sh"], "timeout": 300}))]);
        let file = provider.file(&workspace, &server, json!({"audit_log": "audit.jsonl"}));
        let mut client = workspace.serve(&["--config", &file, "--exec", "--allow-command", "sh"]);
        let id = client.send_call("task", go());
        eventually("the command runs", || workspace.path("pid").exists());
        client.notify("notifications/cancelled", json!({"requestId": id}));
        let pid = Pid::parse(&workspace.text("pid")).unwrap();
        eventually("the command is gone", || pid.is_gone());
        eventually("both are on record", || workspace.text("../audit.jsonl").matches("\"cancelled\"").count() == 2);
        client.ok("tree", json!({}));
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn subagents_are_configured_or_defined() {
    let provider = Provider::OpenAi;
    let server = provider.serve(move |heard| provider.says(&format!("{} {:?}", heard.system, heard.tools)));
    let workspace = Workspace::new();
    let subagents = json!({"reader": {"prompt": "You only read.", "tools": ["read_file", "gone"]}});
    let tools = provider.tools(&workspace, &server, json!({"subagents": subagents}));
    assert_contains(&tools.toolbox.describe("task").unwrap().description, "Subagent reader: You only read.");
    let answer = tools.ok("task", json!({"prompt": "go", "subagent": "reader"}));
    for part in ["You only read.", "[\"read_file\"]", "without `gone`"] {
        assert_contains(&answer, part);
    }

    let define = |name: &str| json!({"name": name, "prompt": "You add.", "tools": "calculator"});
    assert_contains(&tools.ok("create_subagent", define("adder")), "1 tool.");
    for taken in ["adder", "reader", "general"] {
        tools.fails(AlreadyExists, "create_subagent", define(taken));
    }
    tools.fails(BadArguments, "create_subagent", define(" "));
    tools.fails(BadArguments, "task", json!({"prompt": " "}));
    assert_contains(&tools.fails(NotFound, "task", json!({"prompt": "go", "subagent": "x"})), "general, reader, adder");

    tools.toolbox.reload(&workspace.settings().set("model", provider.model(&server))).unwrap();
    assert_contains(&tools.ok("task", json!({"prompt": "go", "subagent_type": "adder"})), "[\"calculator\"]");
}

#[test]
fn eight_tasks_work_at_once_and_the_rest_wait() {
    let (arrived, answered) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let server = Provider::OpenAi.serve(move |_| {
        let number = arrived.fetch_add(1, Ordering::SeqCst) + 1;
        let working = number.saturating_sub(answered.load(Ordering::SeqCst));
        eventually("eight are waiting for the model", || arrived.load(Ordering::SeqCst) >= 8);
        // Time for a ninth to arrive, if it could.
        std::thread::sleep(std::time::Duration::from_millis(100));
        answered.fetch_add(1, Ordering::SeqCst);
        Provider::OpenAi.says(if working <= 8 { "within" } else { "over" })
    });
    let workspace = Workspace::new();
    let tools = Provider::OpenAi.tools(&workspace, &server, json!({}));
    for result in tools.runtime.block_on(tools.toolbox.call_batch(vec![ToolCall::new("task", go()); 20])) {
        assert_contains(result.unwrap().text(), "within");
    }
}
