//! Between our conversation and each provider's JSON. [`Turn`] reads the calls and writes their results.
//!
//! The model's own turns go back as they came, so whatever a provider signs or encrypts in them stays intact.

use serde_json::{Value, json};
use toolcrib_core::tool::{Dialect, Turn};
use toolcrib_core::{Output, Result};

use crate::model::{Call, Conversation, Reply, Step, Usage};

const GARBLED: &str = "Your reply could not be read. Send it again. A call's arguments must be one valid JSON object.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

/// What a request may hold. A provider that refuses it is asked again with less.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub images: bool,
    /// Only Anthropic insists on being told.
    pub output_tokens: u64,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn items_mut(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

/// OpenAI gives arguments as JSON text. What is not JSON stays as it is.
fn parsed(arguments: &Value) -> Value {
    arguments.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| arguments.clone())
}

impl Api {
    fn dialect(self) -> Dialect {
        match self {
            Self::Chat => Dialect::OpenAi,
            Self::Responses => Dialect::OpenAiResponses,
            Self::Anthropic => Dialect::Anthropic,
            Self::Gemini => Dialect::Gemini,
        }
    }

    /// From the base URL.
    pub fn path(self, model: &str) -> String {
        match self {
            Self::Chat => "chat/completions".into(),
            Self::Responses => "responses".into(),
            Self::Anthropic => "messages".into(),
            Self::Gemini => format!("models/{}:generateContent", model.trim_start_matches("models/")),
        }
    }

    pub fn request(self, model: &str, conversation: &Conversation, allowed: Allowed) -> Value {
        let Conversation { system, prompt, tools, steps } = conversation;
        let mut messages = vec![self.user(prompt)];
        for step in steps {
            messages.extend(self.said(&step.reply.native));
            messages.extend(self.answers(step, allowed.images));
        }
        let mut body = match self {
            Self::Chat => {
                messages.insert(0, json!({"role": "system", "content": system}));
                json!({"model": model, "messages": messages})
            }
            // OpenAI caches the start of a prompt unasked, and encrypts the reasoning that it does not store.
            Self::Responses => json!({"model": model, "instructions": system, "input": messages, "store": false}),
            Self::Anthropic => {
                // Each step sends all the earlier ones again, and Anthropic caches only when asked.
                if let Some(last) = items_mut(messages.last_mut().and_then(|last| last.get_mut("content"))).last() {
                    last["cache_control"] = json!({"type": "ephemeral"});
                }
                let limit = allowed.output_tokens;
                json!({"model": model, "system": system, "messages": messages, "max_tokens": limit, "stream": true})
            }
            Self::Gemini => json!({"systemInstruction": {"parts": [{"text": system}]}, "contents": messages}),
        };
        // An empty list is refused.
        if !tools.is_empty() {
            let tools: Value = tools.iter().map(|tool| tool.to_json(self.dialect())).collect();
            body["tools"] = if self == Self::Gemini { json!([{"functionDeclarations": tools}]) } else { tools };
        }
        body
    }

    fn user(self, text: &str) -> Value {
        match self {
            Self::Chat | Self::Responses => json!({"role": "user", "content": text}),
            Self::Anthropic => json!({"role": "user", "content": [{"type": "text", "text": text}]}),
            Self::Gemini => json!({"role": "user", "parts": [{"text": text}]}),
        }
    }

    /// The model's own turn, in a form that its provider takes back: no blank text, and arguments that are objects.
    fn said(self, response: &Value) -> Vec<Value> {
        let mend = |call: &mut Value, key: &str, as_text: bool| {
            let Some(arguments) = call.get_mut(key) else { return };
            let object = Some(parsed(arguments)).filter(Value::is_object).unwrap_or(json!({}));
            *arguments = if as_text { object.to_string().into() } else { object };
        };
        match self {
            Self::Chat => {
                let mut message = response["choices"][0]["message"].clone();
                let functions = items_mut(message.get_mut("tool_calls")).filter_map(|call| call.get_mut("function"));
                functions.for_each(|function| mend(function, "arguments", true));
                // Strict servers refuse the other fields that they themselves send.
                let kept = ["role", "content", "tool_calls", "reasoning_content", "reasoning_details", "extra_content"];
                message.as_object_mut().into_iter().for_each(|fields| {
                    fields.retain(|key, value| kept.contains(&key.as_str()) && (key == "content" || !value.is_null()));
                });
                vec![message]
            }
            Self::Responses => {
                let mut output: Vec<Value> = items(&response["output"]).cloned().collect();
                output.iter_mut().for_each(|item| mend(item, "arguments", true));
                output
            }
            Self::Anthropic => {
                let is_blank = |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
                let mut content: Vec<Value> = items(&response["content"]).filter(|it| !is_blank(it)).cloned().collect();
                content.iter_mut().for_each(|block| mend(block, "input", false));
                vec![json!({"role": "assistant", "content": content})]
            }
            Self::Gemini => {
                let mut content = response["candidates"][0]["content"].clone();
                let calls = items_mut(content.get_mut("parts")).filter_map(|part| part.get_mut("functionCall"));
                calls.for_each(|call| mend(call, "args", false));
                Vec::from_iter(content.is_object().then_some(content))
            }
        }
    }

    fn answers(self, step: &Step, images: bool) -> Vec<Value> {
        let Ok(turn) = Turn::parse(self.dialect(), &step.reply.native) else { return vec![self.user(GARBLED)] };
        let results: Vec<Result<Output>> = step
            .results
            .iter()
            .map(|result| result.as_ref().map(|it| shown(it, images)).map_err(Clone::clone))
            .collect();
        turn.messages(&results)
    }

    /// The reply in a response. `step` makes up ids for calls that lack one.
    pub fn reply(self, mut response: Value, step: usize) -> Result<Reply> {
        let count = |keys: &[&str]| {
            let usage = response.get("usage").unwrap_or(&response["usageMetadata"]);
            keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
        };
        let cached = if self == Self::Anthropic {
            count(&["cache_creation_input_tokens", "cache_read_input_tokens"])
        } else {
            0
        };
        let [read, written]: [&[&str]; 2] = match self {
            Self::Chat => [&["prompt_tokens"], &["completion_tokens"]],
            Self::Responses | Self::Anthropic => [&["input_tokens"], &["output_tokens"]],
            Self::Gemini => [&["promptTokenCount"], &["candidatesTokenCount", "thoughtsTokenCount"]],
        };
        let usage = Usage { input_tokens: count(read).saturating_add(cached), output_tokens: count(written) };
        let stop = response["candidates"][0]["finishReason"].as_str();
        if matches!(stop, Some("MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL")) {
            return Ok(Reply { usage, garbled: true, ..Reply::default() });
        }
        // Small servers leave out what OpenAI always sends.
        if let Some(message) = response.pointer_mut("/choices/0/message").filter(|message| message.is_object()) {
            message["role"] = "assistant".into();
            for (index, call) in items_mut(message.get_mut("tool_calls")).enumerate() {
                if call["id"].as_str().is_none_or(str::is_empty) {
                    call["id"] = format!("call_{step}_{index}").into();
                }
                if !call["function"]["name"].is_string() {
                    call["function"] = json!({"name": "unnamed", "arguments": "{}"});
                }
            }
        }
        let turn = Turn::parse(self.dialect(), &response)?;
        let calls = turn.every_call().into_iter();
        let calls = calls.map(|(id, call)| Call::default().id(id).name(&call.name).arguments(parsed(&call.arguments)));
        let cut_short = turn.is_cut_short(&response);
        let commentary = self == Self::Responses && is_only_commentary(&response);
        let text = self.text(&response, commentary);
        Ok(Reply { text, calls: calls.collect(), usage, cut_short, garbled: false, commentary, native: response })
    }

    /// What the model said, without its reasoning. OpenAI's commentary is left out unless `commentary` asks for it.
    fn text(self, response: &Value, commentary: bool) -> String {
        let parts: Vec<&Value> = match self {
            Self::Chat => {
                let content = &response["choices"][0]["message"]["content"];
                items(content).chain([content]).collect()
            }
            Self::Responses => {
                let wanted = messages(response).filter(|message| commentary || !is_commentary(message));
                wanted.flat_map(|message| items(&message["content"])).collect()
            }
            Self::Anthropic => items(&response["content"]).collect(),
            Self::Gemini => items(&response["candidates"][0]["content"]["parts"]).collect(),
        };
        let spoken = parts.into_iter().filter(|part| part["thought"] != true);
        // Gemini may end a part in the middle of a word.
        let separator = if self == Self::Gemini { "" } else { "\n\n" };
        let text = Vec::from_iter(spoken.filter_map(|part| part.as_str().or(part["text"].as_str()))).join(separator);
        let after_thinking = text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
        after_thinking.map_or(text.as_str(), |(_, answer)| answer).trim().to_owned()
    }
}

/// The messages of a reply from OpenAI's Responses API.
fn messages(response: &Value) -> impl Iterator<Item = &Value> {
    items(&response["output"]).filter(|item| item["type"] == "message")
}

fn is_commentary(message: &Value) -> bool {
    message["phase"] == "commentary"
}

fn is_only_commentary(response: &Value) -> bool {
    messages(response).next().is_some() && messages(response).all(is_commentary)
}

/// The result with only the media that are sent, and a word on the rest.
fn shown(output: &Output, images: bool) -> Output {
    let (sent, withheld): (Vec<_>, Vec<_>) = output.media().iter().partition(|media| images && is_image(media));
    let notes = withheld.iter().map(|media| format!("\n[{} cannot be shown to this model]", media.mime_type()));
    sent.into_iter()
        .cloned()
        .fold(Output::new(output.text().to_owned() + &notes.collect::<String>()), Output::with_media)
}

fn is_image(media: &toolcrib_core::Media) -> bool {
    media.mime_type().starts_with("image/")
}

pub(super) fn has_images(conversation: &Conversation) -> bool {
    conversation.steps.iter().flat_map(|step| step.results.iter().flatten()).flat_map(Output::media).any(is_image)
}
