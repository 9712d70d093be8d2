use serde_json::json;
use toolcrib::ErrorCode::ModelFailed;
use toolcrib::{Dialect, Turn};
use toolcrib_testing::models::{PROVIDERS, Provider, events, go};
use toolcrib_testing::server::{Delivery, Reply, Server};
use toolcrib_testing::{Workspace, assert_contains};

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(json!({"error": {"message": message}})).status(status)
}

fn busy(status: u16) -> Reply {
    refusal(status, "busy").header("Retry-After", "0")
}

#[test]
fn a_busy_provider_is_asked_again_within_bounds() {
    for provider in PROVIDERS {
        let workspace = Workspace::new();
        let dated = refusal(529, "busy").header("Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT");
        let cut = provider.says("lost").delivered(Delivery::CutHalfway);
        let server = Server::in_turn(vec![cut, busy(429), busy(503), dated, provider.says("at last")]);
        assert_contains(&provider.tools(&workspace, &server, json!({})).ok("task", go()), "at last\n[1 step,");

        let server = Server::always(busy(500));
        assert_contains(
            &provider.tools(&workspace, &server, json!({})).fails(ModelFailed, "task", go()),
            "tried 5 times",
        );
        assert_eq!(server.requests().len(), 5);
    }
}

#[test]
fn what_waiting_cannot_mend_fails_at_once() {
    let elsewhere = Server::always(Reply::text(""));
    for provider in PROVIDERS {
        let cases = [
            (refusal(401, "bad key"), "bad key. No key was sent. The operator can name"),
            (busy(503).header("x-should-retry", "false"), "busy"),
            (refusal(404, "no such model"), "model.name"),
            (refusal(429, "quota").header("Retry-After", "3600"), "a wait of 3600 s"),
            (Reply::html("<h1>Welcome</h1>"), "did not answer in JSON"),
            (refusal(200, "out of credit"), "out of credit"),
            (Reply::redirect(307, &elsewhere.url("/")), "model.base_url"),
        ];
        for (reply, hint) in cases {
            let (workspace, server) = (Workspace::new(), Server::always(reply));
            assert_contains(&provider.tools(&workspace, &server, json!({})).fails(ModelFailed, "task", go()), hint);
            assert_eq!(server.requests().len(), 1);
        }
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_late_failure_tells_what_was_done() {
    let (workspace, provider) = (Workspace::new(), Provider::Anthropic);
    let write = provider.calls("write_file", json!({"path": "a.txt", "content": "x"}));
    let server = Server::in_turn(vec![write, refusal(400, "prompt is too long")]);
    let message = provider.tools(&workspace, &server, json!({})).fails(ModelFailed, "task", go());
    assert_contains(&message, "prompt is too long");
    assert_contains(&message, "- write_file {\"path\":\"a.txt\",\"content\":\"x\"}: ok");
}

#[test]
fn malformed_arguments_cost_one_step() {
    for provider in PROVIDERS {
        let workspace = Workspace::with(&[("a.txt", "text\n")]);
        let server = provider.relay(vec![("read_file", json!("{\"path\": \"a.t")), ("list_directory", json!(""))]);
        let answer = provider.tools(&workspace, &server, json!({})).ok("task", go());
        for part in ["error[bad_arguments]: the arguments are not a JSON object", "a.txt", "2 steps, 200 tokens"] {
            assert_contains(&answer, part);
        }
        assert!(!server.last().body.contains("path\\\""), "servers refuse a history that holds malformed arguments");
    }
}

#[test]
fn a_reply_that_gemini_could_not_parse_costs_one_step() {
    for reason in ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE"] {
        let (workspace, provider) = (Workspace::new(), Provider::Gemini);
        let garbled = Reply::json(json!({"candidates": [{"finishReason": reason}]}));
        let server = Server::in_turn(vec![garbled, provider.says("done")]);
        assert_contains(&provider.tools(&workspace, &server, json!({})).ok("task", go()), "done\n[2 steps");
        assert_contains(&server.last().body, "could not be read");
    }
}

#[test]
fn a_conflict_is_retried_where_the_providers_sdk_does() {
    for provider in PROVIDERS {
        let workspace = Workspace::new();
        let advised = busy(400).header("x-should-retry", "true");
        let server = Server::in_turn(vec![advised, busy(409), provider.says("done")]);
        let tools = provider.tools(&workspace, &server, json!({}));
        if provider == Provider::Gemini {
            assert_contains(&tools.fails(ModelFailed, "task", go()), "409 Conflict: busy. Try again later");
        } else {
            assert_contains(&tools.ok("task", go()), "done\n[1 step");
        }
    }
}

#[test]
fn a_call_that_was_cut_off_is_not_run() {
    let (workspace, provider) = (Workspace::new(), Provider::Anthropic);
    let write = |path: &str| ("write_file", json!({"path": path, "content": "text"}));
    let mut cut = provider.body("", &[write("whole.txt"), write("half.txt")]);
    cut["stop_reason"] = json!("max_tokens");
    let server = Server::in_turn(vec![Reply::json(cut), provider.says("done")]);
    provider.tools(&workspace, &server, json!({})).ok("task", go());
    assert!(workspace.path("whole.txt").exists() && !workspace.path("half.txt").exists());
    assert_contains(&provider.hear(&server.last()).results[1], "ran out of output tokens");
}

#[test]
fn no_compressed_reply_is_asked_for() {
    let (workspace, server) = (Workspace::new(), Server::always(Provider::OpenAi.says("done")));
    Provider::OpenAi.tools(&workspace, &server, json!({"user_agent": "ours"})).ok("task", go());
    let request = server.last();
    assert_eq!((request.header("accept-encoding"), request.header("user-agent")), (None, Some("ours")));
}

#[test]
fn no_call_runs_after_a_refusal_or_an_abnormal_stop() {
    use Provider::*;
    let refusing = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "I cannot"}]}]);
    for (provider, parent, key, value, reason) in [
        (OpenAi, "/choices/0", "finish_reason", json!("content_filter"), "content_filter"),
        (OpenAi, "/choices/0", "finish_reason", json!("error"), "error"),
        (OpenAi, "/choices/0/message", "refusal", json!("I cannot"), "refusal (I cannot)"),
        (Responses, "", "status", json!("failed"), "failed"),
        (Responses, "", "incomplete_details", json!({"reason": "content_filter"}), "content_filter"),
        (Responses, "", "output", refusing, "refusal (I cannot)"),
        (Anthropic, "", "stop_reason", json!("refusal"), "refusal"),
        (Anthropic, "", "stop_reason", json!("pause_turn"), "pause_turn"),
        (Gemini, "/candidates/0", "finishReason", json!("SAFETY"), "SAFETY"),
        (Gemini, "/candidates/0", "finishReason", json!("MISSING_THOUGHT_SIGNATURE"), "MISSING_THOUGHT_SIGNATURE"),
    ] {
        let mut body = provider.body("Sure.", &[("write_file", json!({"path": "a.txt", "content": "x"}))]);
        body.pointer_mut(parent).unwrap()[key] = value;
        let (workspace, server) = (Workspace::new(), Server::always(provider.sends(body.clone())));
        let expected = format!("stopped abnormally: {reason}");
        assert_contains(&provider.tools(&workspace, &server, json!({})).fails(ModelFailed, "task", go()), &expected);
        assert!(workspace.snapshot().is_empty());
        let dialect = match provider {
            OpenAi => Dialect::OpenAi,
            Responses => Dialect::OpenAiResponses,
            Anthropic => Dialect::Anthropic,
            Gemini => Dialect::Gemini,
        };
        assert_contains(Turn::parse(dialect, &body).unwrap_err().message(), &expected);
    }
}

#[test]
fn running_out_of_tokens_before_any_word_is_no_answer() {
    let (workspace, provider) = (Workspace::new(), Provider::OpenAi);
    let mut body = provider.body("", &[]);
    body["choices"][0]["finish_reason"] = json!("length");
    let server = Server::always(Reply::json(body));
    assert_contains(&provider.tools(&workspace, &server, json!({})).fails(ModelFailed, "task", go()), "before it said");
}

#[test]
fn geminis_delay_is_read_from_the_body() {
    let detail = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3600.5s"});
    let report = json!({"error": {"message": "quota", "details": [{}, detail]}});
    for (provider, body) in [(Provider::Gemini, report.clone()), (Provider::OpenAi, json!([report]))] {
        let (workspace, server) = (Workspace::new(), Server::always(Reply::json(body).status(429)));
        let message = provider.tools(&workspace, &server, json!({})).fails(ModelFailed, "task", go());
        assert_contains(&message, "quota. It asks for a wait of 3600 s");
    }
}

#[test]
fn a_stream_that_fails_on_the_way_runs_nothing_and_is_asked_for_again() {
    let (workspace, provider) = (Workspace::new(), Provider::Anthropic);
    let whole = events(provider.body("", &[("write_file", json!({"path": "a.txt", "content": "x"}))]));
    let start = &whole[..whole.find("event: message_delta").unwrap()];
    let overloaded = format!("{start}data: {}\n\n", json!({"type": "error", "error": {"message": "Overloaded"}}));
    let server = Server::in_turn(vec![
        refusal(400, "max_tokens: 64000 > 32000, which is the maximum allowed"),
        Reply::of("text/event-stream", start),
        Reply::of("text/event-stream", overloaded),
        provider.says("done"),
    ]);
    assert_contains(
        &provider.tools(&workspace, &server, json!({})).ok("task", go()),
        "done\n[1 step, 100 tokens in, 10 out",
    );
    assert_eq!(server.last().json()["max_tokens"], 32000);
    assert!(workspace.snapshot().is_empty());
}
