use serde_json::{Value, json};
use toolcrib::{Media, Output};
use toolcrib_testing::models::{PROVIDERS, Provider, go, with_tool};
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn a_model_name_is_sent_as_it_was_given() {
    let (workspace, provider) = (Workspace::new(), Provider::OpenAi);
    let server = Server::always(provider.says("<think>hmm</think>hello"));
    assert!(provider.tools(&workspace, &server, json!({})).ok("task", go()).starts_with("hello"));
    let sent = server.last().json();
    assert_eq!((&sent["model"], &sent["reasoning_effort"]), (&json!("scripted-medium"), &Value::Null));
}

#[test]
fn signed_reasoning_goes_back_with_its_turn() {
    for provider in PROVIDERS {
        let mut first = provider.body("", &[("tree", json!({}))]);
        match provider {
            Provider::OpenAi => first["choices"][0]["message"]["reasoning_content"] = json!("c2lnbmVk"),
            Provider::Responses => {
                let reasoning = json!({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "c2lnbmVk"});
                first["output"].as_array_mut().unwrap().insert(0, reasoning);
            }
            Provider::Gemini => first["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = json!("c2lnbmVk"),
            Provider::Anthropic => {
                let thinking = json!({"type": "thinking", "thinking": "hmm", "signature": "c2lnbmVk"});
                first["content"].as_array_mut().unwrap().insert(0, thinking);
            }
        }
        let (workspace, server) =
            (Workspace::new(), Server::in_turn(vec![provider.sends(first), provider.says("done")]));
        provider.tools(&workspace, &server, json!({})).ok("task", go());
        assert_eq!(server.last().body.matches("c2lnbmVk").count(), 1, "{provider:?}");
    }
}

#[test]
fn images_are_sent_until_the_provider_refuses_them() {
    for provider in PROVIDERS {
        let refusal = Reply::json(json!({"error": "this model takes no images"})).status(400);
        let server = Server::in_turn(vec![provider.calls("photo", json!({})), refusal, provider.says("done")]);
        let (workspace, photo) = (Workspace::new(), Media::new("image/png", b"pixels".to_vec()));
        with_tool(&workspace, provider.model(&server), "photo", Output::new("").with_media(photo)).ok("task", go());
        let with_image: Vec<bool> = server.requests().iter().map(|request| request.body.contains("cGl4ZWxz")).collect();
        assert_eq!(with_image, [false, true, false]);
        assert_contains(&provider.hear(&server.last()).results[0], "image/png cannot be shown");
    }
}

#[test]
fn geminis_signature_goes_back_through_the_compatible_route() {
    let (workspace, provider) = (Workspace::new(), Provider::OpenAi);
    let (mut first, signed) =
        (provider.body("", &[("tree", json!({}))]), json!({"google": {"thought_signature": "c2ln"}}));
    first["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signed.clone();
    first["choices"][0]["message"]["tool_calls"][0]["id"] = json!("");
    let server = Server::in_turn(vec![Reply::json(first), provider.says("done")]);
    provider.tools(&workspace, &server, json!({})).ok("task", go());
    assert_eq!(server.last().json()["messages"][2]["tool_calls"][0]["extra_content"], signed);
    assert_eq!(server.last().json()["messages"][3]["tool_call_id"], "call_0_0");
}

#[test]
fn prompt_caching_is_left_on_or_asked_for() {
    for provider in [Provider::OpenAi, Provider::Responses, Provider::Anthropic] {
        let (workspace, server) = (Workspace::new(), Server::always(provider.says("done")));
        let mut model = provider.model(&server);
        model["name"] = json!("gpt-5.6");
        workspace.tools_with(json!({"model": model})).ok("task", go());
        let sent = server.last().body;
        assert!(!sent.contains("prompt_cache"), "{sent}");
        assert_eq!(sent.contains("cache_control"), provider == Provider::Anthropic);
    }
}

#[test]
fn gemini_gets_an_image_where_its_version_takes_one() {
    let provider = Provider::Gemini;
    for (version, place) in [("gemini-3-pro", "/0/functionResponse/parts/0"), ("gemini-2.5-flash", "/1")] {
        let mut first = provider.body("", &[("photo", json!({}))]);
        first["modelVersion"] = json!(version);
        let server = Server::in_turn(vec![Reply::json(first), provider.says("done")]);
        let (workspace, photo) = (Workspace::new(), Media::new("image/png", b"pixels".to_vec()));
        with_tool(&workspace, provider.model(&server), "photo", Output::new("").with_media(photo)).ok("task", go());
        let sent = server.last().json();
        assert_eq!(
            sent.pointer(&format!("/contents/2/parts{place}/inlineData/data")),
            Some(&json!("cGl4ZWxz")),
            "{sent}"
        );
    }
}

fn unfinished(text: &str, token: &str) -> Reply {
    let mut body = Provider::Gemini.body(text, &[]);
    body["candidates"][0]["finishReason"] = json!("CONTINUATION");
    body["candidates"][0]["continuationToken"] = json!(token);
    Reply::json(body)
}

#[test]
fn gemini_is_asked_for_the_rest_of_an_unfinished_turn() {
    let (workspace, provider) = (Workspace::new(), Provider::Gemini);
    let server =
        Server::in_turn(vec![unfinished("The ans", "b25l"), unfinished("wer is ", "dHdv"), provider.says("42")]);
    let answer = provider.tools(&workspace, &server, json!({})).ok("task", go());
    assert_eq!(answer, "The answer is 42\n[1 step, 300 tokens in, 30 out]");

    let sent: Vec<Value> = server.requests().iter().map(|request| request.json()).collect();
    let tokens: Vec<Option<&str>> = sent.iter().map(|body| body["continuationToken"].as_str()).collect();
    assert_eq!(tokens, [None, Some("b25l"), Some("dHdv")]);
    assert_eq!(sent[2]["contents"], sent[0]["contents"]);
}

#[test]
fn a_turn_that_gemini_never_finishes_keeps_its_text_and_is_marked_as_cut() {
    for (token, pieces) in [("", 1), ("b25l", 17)] {
        let (workspace, server) = (Workspace::new(), Server::always(unfinished("x", token)));
        let answer = Provider::Gemini.tools(&workspace, &server, json!({})).ok("task", go());
        assert!(answer.starts_with(&format!("{}\n", "x".repeat(pieces))), "{answer}");
        assert_contains(&answer, "ran out of output tokens");
    }
}

#[test]
fn commentary_is_no_answer() {
    let says = |messages: &[(&str, &str)]| {
        let message = |(phase, text): &(&str, &str)| {
            let content = json!([{"type": "output_text", "text": text}]);
            json!({"type": "message", "role": "assistant", "phase": phase, "content": content})
        };
        Reply::json(json!({"status": "completed", "output": messages.iter().map(message).collect::<Value>()}))
    };
    let (remark, answer) = (("commentary", "Let me check."), ("final_answer", "42"));
    let workspace = Workspace::new();
    let tools = |server: &Server| Provider::Responses.tools(&workspace, server, json!({"max_steps": 2}));

    let server = Server::always(says(&[remark, answer]));
    assert!(tools(&server).ok("task", go()).starts_with("42\n[1 step"));

    let server = Server::in_turn(vec![says(&[remark]), says(&[answer])]);
    assert!(tools(&server).ok("task", go()).starts_with("42\n[2 steps"));
    assert_eq!(server.last().json()["input"][1]["phase"], "commentary");

    let server = Server::always(says(&[remark]));
    assert_contains(&tools(&server).fails(toolcrib::ErrorCode::StepLimit, "task", go()), "Let me check.");
}
