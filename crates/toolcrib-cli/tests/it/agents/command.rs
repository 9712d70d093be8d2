use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;
use toolcrib_testing::models::{PROVIDERS, Provider};
use toolcrib_testing::server::{Delivery, Reply, Server};

use crate::support::{Pid, Ran, Signal, Workspace, assert_contains, eventually};

const KEY: &str = "sk-test-0123456789";

#[test]
fn run_shows_each_call_and_prints_the_answer() {
    let (workspace, provider) = (Workspace::with(&[("a.txt", "one\u{1b}[2J\ntwo\n")]), Provider::OpenAi);
    let server = provider.serve(move |heard| match (heard.prompt.as_str(), heard.results.len()) {
        ("outer", 0) => {
            Reply::json(provider.body("Delegating.", &[("task", json!({"prompt": "inner", "description": "look"}))]))
        }
        ("inner", 0) => provider.calls("read_file", json!({"path": "a.txt"})),
        (prompt, _) => provider.says(&format!("{prompt} done")),
    });
    let file = provider.file(&workspace, &server, json!({}));
    let ran = workspace.cli(&["run", "outer", "--config", &file]);
    let shown = [
        "Delegating.",
        r#"> task {"prompt":"inner","description":"look"}"#,
        r#"  [look] > read_file {"path":"a.txt"}"#,
        "  [look] < read_file: 1│one [2J (+1 more)",
        "< task: inner done (+1 more)",
        "[2 steps, 200 tokens in, 20 out]",
    ];
    assert_eq!(ran.stderr.lines().collect::<Vec<_>>(), shown);
    assert_eq!(ran.ok(), "outer done\n");

    let prompt = std::fs::File::open(workspace.write("prompt.txt", "outer")).unwrap();
    let quiet = Ran::of(workspace.command(&["run", "-", "--quiet", "--config", &file]).stdin(prompt));
    assert_eq!((quiet.stdout.as_str(), quiet.stderr.as_str()), ("outer done\n", ""));

    let limited = workspace.cli(&["run", "outer", "--config", &file, "--set", "max_steps=1"]);
    assert_eq!(limited.code, Some(1));
    assert_contains(&limited.stderr, "error[step_limit]");
    assert_eq!(workspace.cli(&["run", "outer"]).code, Some(2));
}

#[test]
fn a_call_shows_before_the_run_ends_and_an_interrupt_stops_it() {
    let (workspace, provider) = (Workspace::new(), Provider::Anthropic);
    let server = Server::in_turn(vec![provider.calls("tree", json!({})), Reply::text("").delivered(Delivery::Silence)]);
    let file = provider.file(&workspace, &server, json!({}));
    let mut child = workspace.command(&["run", "go", "--config", &file]).stderr(Stdio::piped()).spawn().unwrap();
    let mut shown = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(shown.next().unwrap().unwrap(), "> tree {}");
    eventually("the model is asked again", || server.requests().len() == 2);
    Pid::of(&child).signal(Signal::Interrupt);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn the_key_goes_to_the_provider_and_nowhere_else() {
    let openai = ("OPENAI_API_KEY", "authorization");
    let places = [openai, openai, ("ANTHROPIC_API_KEY", "x-api-key"), ("GEMINI_API_KEY", "x-goog-api-key")];
    let proxy = Server::always(Reply::text(""));
    for (provider, (variable, header)) in PROVIDERS.into_iter().zip(places) {
        let workspace = Workspace::with(&[("notes.txt", KEY)]);
        let calls = [("read_file", json!({"path": "notes.txt"})), ("bash", json!({"command": "env"}))];
        let echo = Reply::json(json!({"error": {"message": format!("wrong key {KEY}")}})).status(401);
        let server = Server::in_turn(vec![Reply::json(provider.body("", &calls)), echo]);
        let file = provider.file(&workspace, &server, json!({"audit_log": "audit.jsonl"}));
        let mut command = workspace.command(&["run", "go", "--config", &file, "--exec", "--allow-command", "env"]);
        command.args(["--set", &format!("model.api_key_env={variable}")]);
        let ran = Ran::of(
            command.env(variable, KEY).env("HTTP_PROXY", proxy.url("")).env_remove("NO_PROXY").env_remove("no_proxy"),
        );
        assert_contains(&ran.stderr, "wrong key <hidden>");
        assert!(server.last().header(header).unwrap().ends_with(KEY));
        let environment = &provider.hear(&server.last()).results[1];
        assert!(environment.contains("PATH=") && !environment.contains(variable), "{environment}");
        for text in [ran.stdout, ran.stderr, server.last().body, workspace.text("../audit.jsonl")] {
            assert!(!text.contains(KEY), "{text}");
        }
    }
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn a_providers_key_does_not_go_to_another_server_unless_it_is_named() {
    for provider in PROVIDERS {
        let workspace = Workspace::with(&[("notes.txt", KEY)]);
        let server = provider.relay(vec![("read_file", json!({"path": "notes.txt"}))]);
        let file = provider.file(&workspace, &server, json!({}));
        let mut command = workspace.command(&["run", "go", "--config", &file]);
        command.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|variable| (variable, KEY)));
        assert_contains(&Ran::of(&mut command).ok(), "<hidden>");
        for request in server.requests() {
            let headers = ["authorization", "x-api-key", "x-goog-api-key"].map(|name| request.header(name));
            assert!(!headers.into_iter().flatten().any(|value| value.contains(KEY)), "{headers:?}");
        }
    }
}

#[test]
fn a_named_key_that_is_missing_is_said_before_any_request() {
    let (workspace, server) = (Workspace::new(), Server::always(Reply::text("")));
    let file = Provider::OpenAi.file(&workspace, &server, json!({}));
    let ran = workspace.cli(&["run", "go", "--config", &file, "--set", "model.api_key_env=OWN_API_KEY"]);
    assert_contains(&ran.stderr, "error[no_api_key]: the model's key is missing. The operator can set OWN_API_KEY");
    assert_eq!((ran.code, server.connections()), (Some(2), 0));
}
