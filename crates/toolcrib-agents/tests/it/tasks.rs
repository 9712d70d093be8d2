use serde_json::json;
use toolcrib::ErrorCode::{ModelFailed, StepLimit, TooLarge};
use toolcrib_testing::models::{PROVIDERS, Provider, go};
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn a_turn_runs_as_a_batch_and_errors_go_back_to_the_model() {
    for provider in PROVIDERS {
        let workspace = Workspace::new();
        let server = provider.relay(vec![
            ("write_file", json!({"path": "a.txt", "content": "één\n"})),
            ("read_file", json!({"path": "a.txt"})),
            ("read_file", json!({"path": "missing.txt"})),
        ]);
        let answer = provider.tools(&workspace, &server, json!({})).ok("task", go());
        for part in ["1│één", "error[not_found]", "[2 steps, 200 tokens in, 20 out]"] {
            assert_contains(&answer, part);
        }
        assert_eq!(provider.hear(&server.last()).prompt, "go");
    }
}

#[test]
fn an_answer_beside_a_call_survives_an_empty_last_turn() {
    for provider in PROVIDERS {
        let first = Reply::json(provider.body("It is 42.", &[("think", json!({"thought": "done"}))]));
        let (workspace, server) = (Workspace::new(), Server::in_turn(vec![first, provider.says("")]));
        let tools = provider.tools(&workspace, &server, json!({}));
        assert_eq!(tools.ok("task", go()), "It is 42.\n[2 steps, 200 tokens in, 20 out]");
        assert!(tools.toolbox.thoughts().is_empty(), "a subagent's notes are its own");
        assert_contains(&tools.ok("task", go()), "ended without saying anything");
    }
}

#[test]
fn the_step_limit_gives_the_work_so_far() {
    for provider in PROVIDERS {
        let server = Server::always(Reply::json(provider.body("Still looking.", &[("tree", json!({"depth": 1}))])));
        let workspace = Workspace::new();
        let message = provider.tools(&workspace, &server, json!({"max_steps": 3})).fails(StepLimit, "task", go());
        assert_eq!(message.matches("- tree {\"depth\":1}: ok").count(), 3, "{message}");
        assert_contains(&message, "Still looking.");
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn a_turn_runs_its_first_128_calls_in_order() {
    let append = |number: usize| ("write_file", json!({"path": "f", "content": format!("{number}\n"), "append": true}));
    let (workspace, server) = (Workspace::new(), Provider::OpenAi.relay((1..=130).map(append).collect()));
    let answer = Provider::OpenAi.tools(&workspace, &server, json!({"max_output_tokens": 0})).ok("task", go());
    assert_eq!(answer.matches("error[too_large]").count(), 2, "{answer}");
    assert_eq!(workspace.text("f"), (1..=128).map(|number| format!("{number}\n")).collect::<String>());
}

#[test]
fn a_huge_reply_and_a_hundred_and_first_subagent_are_refused() {
    let (workspace, server) = (Workspace::new(), Server::always(Provider::OpenAi.says(&"x".repeat(4 << 20))));
    let tools = Provider::OpenAi.tools(&workspace, &server, json!({"tools": ["agents"]}));
    assert_contains(&tools.fails(ModelFailed, "task", go()), "a reply of over 4 MiB");
    let subagent = |number: usize| json!({"name": format!("s{number}"), "prompt": "p"});
    (0..100).for_each(|number| drop(tools.ok("create_subagent", subagent(number))));
    assert_contains(&tools.fails(TooLarge, "create_subagent", subagent(100)), "at most 100");
}
