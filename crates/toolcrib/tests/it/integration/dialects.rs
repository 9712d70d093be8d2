use serde_json::{Value, json};
use toolcrib::{BlockingToolbox, Dialect, ErrorCode, Media, Output, Tool, ToolSet, Toolbox, Turn};
use toolcrib_testing::{Tools, Workspace, assert_contains};

#[derive(serde::Deserialize, schemars::JsonSchema)]
/// Shows a word.
struct Show {
    word: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
/// Takes anything.
struct Anything {
    value: Value,
}

fn toolbox() -> BlockingToolbox {
    let show = Tool::from_fn("show", |Show { word }, (): ()| async move {
        match word.as_str() {
            "no" => Err(ErrorCode::ToolFailed.with("not that")),
            mime_type if word.contains('/') => {
                Ok(Output::new("see").with_media(Media::new(mime_type, b"abc".to_vec())))
            }
            _ => Ok(Output::new(word)),
        }
    });
    let anything = Tool::from_fn("anything", |Anything { value }, (): ()| async move { Ok(value.to_string()) });
    Toolbox::builder().builtins(ToolSet::Empty).tool(show).tool(anything).build().unwrap().blocking().unwrap()
}

const FAILED: &str = "error[tool_failed]: not that";

#[test]
fn chat_completions_get_tool_messages_and_then_the_images() {
    let call =
        |id, arguments| json!({"id": id, "type": "function", "function": {"name": "show", "arguments": arguments}});
    let calls = [call("a", r#"{"word":"image/png"}"#), call("b", r#"{"word":"no"}"#), call("c", r#"{"word":"#)];
    let message = json!({"role": "assistant", "content": null, "tool_calls": calls});
    let messages = toolbox().answer(Dialect::OpenAi, &json!({"choices": [{"message": message}]})).unwrap();
    assert_eq!(messages, toolbox().answer(Dialect::OpenAiStrict, &message).unwrap());
    assert_eq!(messages[0], json!({"role": "tool", "tool_call_id": "a", "content": "see"}));
    assert_eq!(messages[1], json!({"role": "tool", "tool_call_id": "b", "content": FAILED}));
    assert_contains(messages[2]["content"].as_str().unwrap(), "error[bad_arguments]");
    assert_eq!(
        messages[3]["content"][1],
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,YWJj"}})
    );
}

#[test]
fn responses_get_an_output_for_each_call_id() {
    let call = |id, word| {
        let arguments = json!({"word": word}).to_string();
        json!({"type": "function_call", "id": "fc", "call_id": id, "name": "show", "arguments": arguments})
    };
    let reply = json!({"output": [{"type": "reasoning"}, call("a", "image/png"), call("b", "no")]});
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,YWJj"});
    let expected = [
        json!({"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "see"}, image]}),
        json!({"type": "function_call_output", "call_id": "b", "output": FAILED}),
    ];
    assert_eq!(toolbox().answer(Dialect::OpenAiResponses, &reply).unwrap(), expected);
}

#[test]
fn anthropic_gets_one_message_with_no_blank_text() {
    let call = |word| json!({"type": "tool_use", "id": word, "name": "show", "input": {"word": word}});
    let searched = json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let reply = json!({"role": "assistant", "content": [searched, call("image/png"), call("no"), call(" "), call("audio/wav")]});
    let result =
        |id, content, failed| json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed});
    let text = |text| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "YWJj"}});
    let content = [
        result("image/png", vec![text("see"), image], false),
        result("no", vec![text(FAILED)], true),
        result(" ", vec![text("(no text)")], false),
        result("audio/wav", vec![text("see\n[audio/wav left out: this API takes no such result]")], false),
    ];
    assert_eq!(toolbox().answer(Dialect::Anthropic, &reply).unwrap(), [json!({"role": "user", "content": content})]);
}

#[test]
fn gemini_gets_an_id_only_where_it_gave_one() {
    let parts = json!([
        {"text": "Looking."},
        {"functionCall": {"name": "show", "args": {"word": "audio/wav"}}},
        {"functionCall": {"id": "b", "name": "show", "args": {"word": "no"}}},
    ]);
    let reply = json!({"candidates": [{"content": {"role": "model", "parts": parts}}]});
    let parts = json!([
        {"functionResponse": {"name": "show", "response": {"output": "see"}}},
        {"functionResponse": {"id": "b", "name": "show", "response": {"error": FAILED}}},
        {"inlineData": {"mimeType": "audio/wav", "data": "YWJj"}},
    ]);
    assert_eq!(toolbox().answer(Dialect::Gemini, &reply).unwrap(), [json!({"role": "user", "parts": parts})]);
    assert_contains(&Turn::parse(Dialect::Gemini, &reply).unwrap().messages(&[])[0].to_string(), "error[cancelled]");
}

#[test]
fn a_final_answer_gives_no_messages_and_a_providers_error_is_not_one() {
    for (dialect, last) in [
        (Dialect::OpenAi, json!({"role": "assistant", "content": "Done."})),
        (Dialect::OpenAiResponses, json!({"output": [{"type": "message"}]})),
        (Dialect::Anthropic, json!({"role": "assistant", "content": [{"type": "text", "text": "Done."}]})),
        (Dialect::Gemini, json!({"role": "model", "parts": [{"text": "Done."}]})),
    ] {
        assert!(toolbox().answer(dialect, &last).unwrap().is_empty());
        let error = toolbox().answer(dialect, &json!({"error": {"message": "overloaded"}})).unwrap_err();
        assert_contains(error.message(), "overloaded");
    }
}

/// Checks the rules of strict mode, and gives `example` as a model bound by them would send it.
fn as_strict(schema: &Value, example: &Value) -> Value {
    let admits = |kind: &str| schema["type"] == kind || schema["type"] == json!([kind, "null"]);
    let filled = if admits("object") {
        let properties = schema["properties"].as_object().unwrap();
        assert_eq!(schema["required"], properties.keys().cloned().collect::<Value>());
        assert_eq!(schema["additionalProperties"], false);
        properties.iter().map(|(name, part)| (name.clone(), as_strict(part, &example[name]))).collect()
    } else if admits("array") {
        as_strict(&schema["items"], &Value::Null);
        example.as_array().into_iter().flatten().map(|item| as_strict(&schema["items"], item)).collect()
    } else if admits("string") && example.is_object() {
        example.to_string().into()
    } else {
        example.clone()
    };
    if let Some(choices) = schema["enum"].as_array() {
        assert_eq!(choices.contains(&Value::Null), schema["type"].is_array());
    }
    if example.is_null() { Value::Null } else { filled }
}

#[test]
fn every_tool_is_strict_and_understands_the_nulls() {
    let workspace = Workspace::new();
    // The hook refuses with the arguments as the tool would get them.
    let builder = workspace.builder().exec(true).set("allow_unsafe", true).set("allowed_commands", vec!["ls"]);
    let tools = Tools::new(builder.hook(|call| async move { Err(format!("{:?}", sorted(call.arguments))) }));
    for tool in tools.toolbox.catalogue() {
        let function = tool.to_json(Dialect::OpenAiResponsesStrict);
        assert_eq!((&function["type"], &function["strict"]), (&json!("function"), &json!(true)), "{}", tool.name);
        assert_eq!(function["parameters"], tool.to_json(Dialect::OpenAiStrict)["function"]["parameters"]);
        let example = tool.example.unwrap();
        let strict = as_strict(&function["parameters"], &example);
        assert_eq!(tools.call(&tool.name, strict).unwrap_err(), tools.call(&tool.name, example).unwrap_err());
    }
}

fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

#[test]
fn what_cannot_be_strict_says_so() {
    let strictness =
        |dialect| toolbox().toolbox().definitions(dialect).iter().map(|tool| tool["strict"].clone()).collect::<Value>();
    assert_eq!(strictness(Dialect::OpenAiResponsesStrict), json!([true, false]));
    assert_eq!(strictness(Dialect::OpenAiResponses), json!([false, false]));
}

#[test]
fn a_call_that_the_token_limit_cut_off_is_not_run() {
    let arguments = |path: &str| json!({"path": path, "content": "half"});
    let both = |item: &dyn Fn(&str) -> Value| json!([item("whole"), item("cut")]);
    let chat = both(&|id| json!({"id": id, "function": {"name": "write_file", "arguments": arguments(id)}}));
    let responses =
        both(&|id| json!({"type": "function_call", "call_id": id, "name": "write_file", "arguments": arguments(id)}));
    let anthropic = both(&|id| json!({"type": "tool_use", "id": id, "name": "write_file", "input": arguments(id)}));
    let gemini = both(&|id| json!({"functionCall": {"name": "write_file", "args": arguments(id)}}));
    let chat = json!({"finish_reason": "length", "message": {"role": "assistant", "tool_calls": chat}});
    let gemini = json!({"finishReason": "MAX_TOKENS", "content": {"role": "model", "parts": gemini}});
    for (dialect, reply) in [
        (Dialect::OpenAi, json!({"choices": [chat]})),
        (Dialect::OpenAiResponses, json!({"incomplete_details": {"reason": "max_output_tokens"}, "output": responses})),
        (Dialect::Anthropic, json!({"role": "assistant", "stop_reason": "max_tokens", "content": anthropic})),
        (Dialect::Gemini, json!({"candidates": [gemini]})),
    ] {
        let workspace = Workspace::new();
        let toolbox = workspace.builder().exec(true).build().unwrap().blocking().unwrap();
        let messages = json!(toolbox.answer(dialect, &reply).unwrap()).to_string();
        assert_eq!(messages.matches("ran out of output tokens").count(), 1, "{messages}");
        assert!(workspace.path("whole").exists() && !workspace.path("cut").exists(), "{dialect:?}");
    }
}
