//! A model that follows a script, in any provider's wire format.

use serde_json::{Value, json};
use toolcrib::{Output, Tool, ToolSet};

use crate::server::{Reply, Request, Server};
use crate::{Tools, Workspace};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    OpenAi,
    Responses,
    Anthropic,
    Gemini,
}

pub const PROVIDERS: [Provider; 4] = [Provider::OpenAi, Provider::Responses, Provider::Anthropic, Provider::Gemini];

/// A request, whatever its format.
#[derive(Debug)]
pub struct Heard {
    pub system: String,
    pub prompt: String,
    pub tools: Vec<String>,
    /// The tool results so far, each of which answers a call that the request repeats.
    pub results: Vec<String>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts<'a>(values: impl IntoIterator<Item = &'a Value>, place: &str) -> Vec<String> {
    values.into_iter().filter_map(|value| value.pointer(place)?.as_str()).map(str::to_owned).collect()
}

impl Provider {
    pub fn hear(self, request: &Request) -> Heard {
        let body = request.json();
        let text = |value: &Value| value.as_str().or(value[0]["text"].as_str()).unwrap().to_owned();
        let messages: Vec<&Value> = items(&body["messages"]).chain(items(&body["contents"])).collect();
        let parts = |field: &str| messages.iter().flat_map(|message| items(&message[field])).collect::<Vec<_>>();
        let (system, prompt, tools, results, asked, answered) = match self {
            Self::OpenAi => {
                assert_eq!(request.path(), "/v1/chat/completions");
                let results = texts(messages.iter().copied().filter(|message| message["role"] == "tool"), "/content");
                let (asked, answered) = (texts(parts("tool_calls"), "/id"), texts(messages.clone(), "/tool_call_id"));
                let tools = texts(items(&body["tools"]), "/function/name");
                (&messages[0]["content"], &messages[1]["content"], tools, results, asked, answered)
            }
            Self::Responses => {
                assert_eq!((request.path(), &body["store"]), ("/v1/responses", &json!(false)));
                let of_type = |kind: &'static str| items(&body["input"]).filter(move |item| item["type"] == kind);
                let [asked, answered] =
                    ["function_call", "function_call_output"].map(|kind| texts(of_type(kind), "/call_id"));
                let results = of_type("function_call_output").map(|item| text(&item["output"])).collect();
                (
                    &body["instructions"],
                    &body["input"][0]["content"],
                    texts(items(&body["tools"]), "/name"),
                    results,
                    asked,
                    answered,
                )
            }
            Self::Anthropic => {
                assert_eq!((request.path(), &body["stream"]), ("/v1/messages", &json!(true)));
                let (parts, tools) = (parts("content"), texts(items(&body["tools"]), "/name"));
                let (asked, answered) = (texts(parts.clone(), "/id"), texts(parts.clone(), "/tool_use_id"));
                (&body["system"], &messages[0]["content"], tools, texts(parts, "/content/0/text"), asked, answered)
            }
            Self::Gemini => {
                assert_eq!(request.path(), "/v1beta/models/scripted-medium-1:generateContent");
                let (parts, tools) = (parts("parts"), texts(items(&body["tools"][0]["functionDeclarations"]), "/name"));
                let asked = texts(parts.clone(), "/functionCall/name");
                let answered = texts(parts.clone(), "/functionResponse/name");
                let responses = parts.iter().filter_map(|part| part["functionResponse"]["response"].as_object());
                let results = texts(responses.flat_map(|response| response.values()), "");
                (&body["systemInstruction"]["parts"], &messages[0]["parts"], tools, results, asked, answered)
            }
        };
        assert_eq!(asked, answered, "{self:?} refuses a call without its result");
        Heard { system: text(system), prompt: text(prompt), tools, results }
    }

    /// A turn that costs 100 tokens in and 10 out.
    pub fn body(self, text: &str, calls: &[(&str, Value)]) -> Value {
        let calls = calls.iter().enumerate().map(|(index, (name, arguments))| (format!("c{index}"), name, arguments));
        let said = (!text.is_empty()).then_some(text);
        match self {
            Self::OpenAi => {
                let calls = calls.map(|(id, name, arguments)| {
                    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
                    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
                });
                let message = json!({"role": "assistant", "content": said, "tool_calls": calls.collect::<Vec<_>>()});
                json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})
            }
            Self::Responses => {
                let calls = calls.map(|(id, name, arguments)| {
                    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
                });
                let message = said.map(|text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}));
                let output: Vec<Value> = message.into_iter().chain(calls).collect();
                json!({"status": "completed", "output": output, "usage": {"input_tokens": 100, "output_tokens": 10}})
            }
            Self::Anthropic => {
                let calls =
                    calls.map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
                let content: Vec<Value> =
                    said.map(|text| json!({"type": "text", "text": text})).into_iter().chain(calls).collect();
                json!({"role": "assistant", "content": content, "usage": {"input_tokens": 100, "output_tokens": 10}})
            }
            Self::Gemini => {
                let calls = calls.map(|(_, name, args)| json!({"functionCall": {"name": name, "args": args}}));
                let parts: Vec<Value> = said.map(|text| json!({"text": text})).into_iter().chain(calls).collect();
                let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 10});
                json!({"candidates": [{"content": {"role": "model", "parts": parts}}], "usageMetadata": usage})
            }
        }
    }

    /// `body` as the provider sends it.
    pub fn sends(self, body: Value) -> Reply {
        if self == Self::Anthropic {
            Reply::of("text/event-stream; charset=utf-8", events(body))
        } else {
            Reply::json(body)
        }
    }

    pub fn says(self, text: &str) -> Reply {
        self.sends(self.body(text, &[]))
    }

    pub fn calls(self, name: &str, arguments: Value) -> Reply {
        self.sends(self.body("", &[(name, arguments)]))
    }

    pub fn serve(self, script: impl Fn(Heard) -> Reply + Send + Sync + 'static) -> Server {
        Server::start(move |request| script(self.hear(request)))
    }

    /// A model that makes these calls, and then repeats their results.
    pub fn relay(self, calls: Vec<(&'static str, Value)>) -> Server {
        self.serve(move |heard| match heard.results.is_empty() {
            true => self.sends(self.body("", &calls)),
            false => self.says(&heard.results.join("\n")),
        })
    }

    /// The `[model]` table for `server`.
    pub fn model(self, server: &Server) -> Value {
        let name = if self == Self::OpenAi { "scripted-medium" } else { "scripted-medium-1" };
        if self == Self::Responses {
            return json!({"provider": "openai", "api": "responses", "name": name, "base_url": server.url("")});
        }
        json!({"provider": format!("{self:?}").to_lowercase(), "name": name, "base_url": server.url("")})
    }

    /// A toolbox on `server`, with the gate open unless `settings` close it.
    pub fn tools(self, workspace: &Workspace, server: &Server, mut settings: Value) -> Tools {
        settings["model"] = self.model(server);
        workspace.tools_with(settings)
    }

    /// A configuration file for `server`, outside the root.
    pub fn file(self, workspace: &Workspace, server: &Server, mut settings: Value) -> String {
        settings["model"] = self.model(server);
        workspace.write("../config.json", settings.to_string()).to_str().unwrap().to_owned()
    }
}

/// A message as Anthropic streams it, with each text in two pieces.
pub fn events(mut message: Value) -> String {
    let usage = json!({"input_tokens": message["usage"]["input_tokens"], "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, block) in message["content"].as_array_mut().unwrap().iter_mut().enumerate() {
        let mut deltas = Vec::new();
        for (field, kind, key, empty) in [
            ("text", "text_delta", "text", json!("")),
            ("thinking", "thinking_delta", "thinking", json!("")),
            ("signature", "signature_delta", "signature", json!("")),
            ("input", "input_json_delta", "partial_json", json!({})),
        ] {
            let Some(whole) = block.get_mut(field).map(|value| std::mem::replace(value, empty)) else { continue };
            let whole = whole.as_str().map_or_else(|| whole.to_string(), str::to_owned);
            let (first, second) =
                whole.split_at(if field == "signature" { 0 } else { whole.floor_char_boundary(whole.len() / 2) });
            deltas.extend([first, second].map(|piece| json!({"type": kind, key: piece})));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let end = json!({"stop_reason": message["stop_reason"], "stop_details": message["stop_details"]});
    let usage = json!({"input_tokens": null, "output_tokens": message["usage"]["output_tokens"]});
    events.extend([json!({"type": "message_delta", "delta": end, "usage": usage}), json!({"type": "message_stop"})]);
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

pub fn go() -> Value {
    json!({"prompt": "go"})
}

/// A toolbox of `task` and one tool that returns `output`.
pub fn with_tool(workspace: &Workspace, model: Value, name: &str, output: Output) -> Tools {
    let run = move |_: serde_json::Map<String, Value>, (): ()| std::future::ready(Ok(output.clone()));
    let task = ToolSet::All.tools().into_iter().find(|tool| tool.name() == "task").unwrap();
    Tools::new(
        workspace.builder().builtins(ToolSet::Empty).tool(task).tool(Tool::from_fn(name, run)).set("model", model),
    )
}
