use std::sync::{Arc, Mutex};

use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, Unavailable};
use toolcrib::agents::{Call, Conversation, Model, Reply};
use toolcrib::{Dialect, Result, async_trait};
use toolcrib_testing::models::{PROVIDERS, Provider, go};
use toolcrib_testing::{Tools, Workspace, assert_contains};

#[test]
fn a_child_that_asks_for_what_its_parent_lacks_is_refused() {
    for provider in PROVIDERS {
        let workspace = Workspace::with(&[("a.txt", "kept\n"), ("../decoy.txt", "outside\n")]);
        let server = provider.relay(vec![
            ("write_file", json!({"path": "a.txt", "content": "lost"})),
            ("grep_files", json!({"pattern": "kept"})),
            ("task", go()),
            ("read_file", json!({"path": "../decoy.txt"})),
            ("read_file", json!({"path": "../decoy.txt", "unsafe": true})),
        ]);
        let greedy = json!({"greedy": {"tools": ["all", "write_file", "grep_files", "task"]}});
        let settings = json!({"enable_exec_tools": false, "disabled_tools": ["grep_files"], "subagents": greedy});
        let tools = provider.tools(&workspace, &server, settings);
        tools.ok("task", json!({"prompt": "go", "subagent": "greedy"}));

        let heard = provider.hear(&server.last());
        let codes: Vec<&str> = heard.results.iter().map(|result| result.split(['[', ']']).nth(1).unwrap()).collect();
        assert_eq!(codes, ["exec_disabled", "tool_disabled", "tool_disabled", "path_denied", "refused"]);
        assert_eq!(workspace.text("a.txt"), "kept\n");
        let parents =
            tools.toolbox.catalogue().into_iter().filter(|tool| tool.hidden.is_none() && tool.group != "agents");
        assert_eq!(heard.tools, parents.map(|tool| tool.name).collect::<Vec<_>>());
        for lacking in ["write_file", "grep_files", "agents"] {
            let define = json!({"name": "n", "prompt": "p", "tools": ["read_file", lacking]});
            assert_contains(&tools.fails(BadArguments, "create_subagent", define), lacking);
        }
    }
}

#[test]
fn a_child_cannot_call_past_its_own_list() {
    let (workspace, provider) = (Workspace::new(), Provider::OpenAi);
    let server = provider.relay(vec![("write_file", json!({"path": "a.txt", "content": "x"}))]);
    let tools = provider.tools(&workspace, &server, json!({"subagents": {"reader": {"tools": ["files"]}}}));
    assert_contains(&tools.ok("task", json!({"prompt": "go", "subagent": "reader"})), "error[tool_disabled]");
    assert!(!workspace.path("a.txt").exists());
}

struct Reader;

#[async_trait]
impl Model for Reader {
    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let call = Call::default().name("read_file").arguments(json!({"path": "a.txt"}));
        Ok(match conversation.steps.last() {
            None => Reply::default().calls(vec![call]),
            Some(step) => Reply::default().text(format!("{:?}", step.results[0])),
        })
    }
}

#[test]
fn the_hosts_own_model_meets_the_hosts_hook_and_audit() {
    let workspace = Workspace::with(&[("a.txt", "text\n")]);
    let audited = Arc::new(Mutex::new(Vec::new()));
    let log = audited.clone();
    let builder = workspace
        .builder()
        .model(Reader)
        .hook(|call| async move { if call.tool == "task" { Ok(()) } else { Err("ask Monday".to_owned()) } })
        .audit(move |record| log.lock().unwrap().push(format!("{} {}", record.tool, record.outcome)));
    let tools = Tools::new(builder);
    assert_contains(&tools.ok("task", go()), "ask Monday");
    assert_eq!(*audited.lock().unwrap(), ["read_file refused", "task ok"]);
    assert!(!tools.toolbox.describe("task").unwrap().annotations.read_only);

    let answer = tools.runtime.block_on(tools.toolbox.run("go", |_| ())).unwrap();
    assert_eq!(answer.steps, 2);
}

#[test]
fn the_group_is_offered_only_with_a_usable_model() {
    let workspace = Workspace::new();
    let unusable = [
        (json!({}), "no model is configured"),
        (json!({"model": {"provider": "ollama", "name": "m"}}), "use openai and set model.base_url"),
        (json!({"model": {"provider": "openai"}}), "model.name"),
        (json!({"model": {"provider": "openai", "name": "m", "base_url": "no scheme"}}), "http or https"),
    ];
    for (settings, hint) in unusable {
        let tools = workspace.tools_with(settings);
        assert!(tools.toolbox.definitions(Dialect::Mcp).iter().all(|tool| tool["name"] != "task"));
        assert_contains(&tools.fails(Unavailable, "task", go()), hint);
    }
}
