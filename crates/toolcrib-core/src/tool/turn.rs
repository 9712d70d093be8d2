//! The calls in a model's reply, and their results as the messages that its provider takes next.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::Dialect;
use super::native::{self, Form};
use crate::dispatch::ToolCall;
use crate::text::shorten;
use crate::{Error, ErrorCode, Media, Output, Result};

const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

// Servers that imitate one provider pass on the words of another, so these lists are shared.
const FINISHED: &str = "stop tool_calls function_call completed end_turn tool_use stop_sequence eos eos_token";
const OUT_OF_TOKENS: &str =
    "length model_length max_tokens max_output_tokens model_context_window_exceeded continuation";

fn is_among(reason: &str, list: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(reason))
}

/// The tool calls of one reply from a model.
#[derive(Clone, Debug)]
pub struct Turn {
    api: Api,
    calls: Vec<ToolCall>,
    requests: Vec<Request>,
    /// Gemini before version 3 refuses an image inside a function's response, and takes it beside that.
    is_early_gemini: bool,
}

/// What the model asked for once. For a provider's own tool, that may be several calls or none.
#[derive(Clone, Debug)]
struct Request {
    /// Gemini may give none.
    id: Value,
    name: String,
    form: Form,
    /// How many of the turn's calls are its own.
    calls: usize,
    /// The model ran out of output tokens in it, so that it may be incomplete.
    cut_short: bool,
}

#[derive(Clone, Copy, Debug)]
enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Turn {
    /// Reads a provider's whole response, or just the assistant's message (for Responses, the `output` list).
    /// Anything else, such as the provider's report of an error, is `model_failed`. So is a response that shows a
    /// refusal or another abnormal stop, whose calls must not run.
    pub fn parse(dialect: Dialect, reply: &Value) -> Result<Self> {
        let api = match dialect {
            Dialect::OpenAi | Dialect::OpenAiStrict => Api::Chat,
            Dialect::OpenAiResponses | Dialect::OpenAiResponsesStrict | Dialect::OpenAiResponsesNative => {
                Api::Responses
            }
            Dialect::Anthropic | Dialect::AnthropicNative => Api::Anthropic,
            Dialect::Gemini => Api::Gemini,
            Dialect::Mcp => return Err(ErrorCode::BadArguments.with("MCP has no replies; name the model's dialect")),
        };
        if let Some(reason) = api.abnormal_stop(reply) {
            return Err(ErrorCode::ModelFailed.with(format!("the model stopped abnormally: {}", shorten(&reason, 500))));
        }
        let items = api.items(reply).ok_or_else(|| {
            let seen = reply.to_string();
            ErrorCode::ModelFailed
                .with(format!("this is not a reply in the {dialect:?} dialect: {}", shorten(&seen, 300)))
        })?;
        let version = reply["modelVersion"].as_str().unwrap_or_default().trim_start_matches("models/");
        let is_early_gemini = version.starts_with("gemini-1.") || version.starts_with("gemini-2.");
        let mut turn = Self { api, calls: Vec::new(), requests: Vec::new(), is_early_gemini };
        for (index, item) in items.iter().enumerate() {
            let (id, name, (form, calls)) = match (api.call(item), dialect) {
                (Some((id, call)), Dialect::AnthropicNative) => (id, call.name.clone(), native::anthropic(call)),
                (Some((id, call)), _) => (id, call.name.clone(), (Form::Plain, vec![call])),
                (None, Dialect::OpenAiResponsesNative) if let Some(asked) = native::openai(item) => {
                    (item["call_id"].clone(), String::new(), asked)
                }
                (None, _) => continue,
            };
            let cut_short = index + 1 == items.len() && api.ran_out(reply);
            turn.requests.push(Request { id, name, form, calls: calls.len(), cut_short });
            turn.calls.extend(calls);
        }
        Ok(turn)
    }

    /// The calls to run, in the model's order. If a whole response shows that the model ran out of output tokens in its
    /// last call, that one is left out, and [`Turn::messages`] tells the model so.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls[..self.calls.len() - self.cut_short().map_or(0, |request| request.calls)]
    }

    fn cut_short(&self) -> Option<&Request> {
        self.requests.last().filter(|request| request.cut_short)
    }

    /// What to append to the conversation after the reply itself, given one result for each call, in order.
    /// Providers reject a call without a result, so one that lacks it is reported as cancelled. No messages means
    /// that the model has given its answer.
    pub fn messages(&self, results: &[Result<Output>]) -> Vec<Value> {
        let not_run = Err(ErrorCode::Cancelled.with("this call was not run"));
        let cut_short = Err(cut_short_error());
        let mut results = results.iter().chain(std::iter::repeat(&not_run));
        let answers = self.requests.iter().map(|request| {
            let own = if request.cut_short { vec![&cut_short] } else { results.by_ref().take(request.calls).collect() };
            Answer::to(request, self.api, &own)
        });
        let answers: Vec<Answer> = answers.collect();
        match self.api {
            _ if answers.is_empty() => Vec::new(),
            Api::Chat => chat(&answers),
            Api::Responses => answers.iter().map(responses).collect(),
            Api::Anthropic => {
                vec![json!({"role": "user", "content": answers.iter().map(anthropic).collect::<Value>()})]
            }
            Api::Gemini => vec![gemini(&answers, self.is_early_gemini)],
        }
    }

    /// Every call with its id, also one that was cut short.
    pub fn every_call(&self) -> Vec<(&str, &ToolCall)> {
        let ids = self.requests.iter().flat_map(|request| std::iter::repeat_n(&request.id, request.calls));
        ids.map(|id| id.as_str().unwrap_or_default()).zip(&self.calls).collect()
    }

    /// Whether `reply`, which this turn was read from, ran out of output tokens in its last call or in its answer.
    pub fn is_cut_short(&self, reply: &Value) -> bool {
        self.cut_short().is_some() || (self.calls.is_empty() && self.api.ran_out(reply))
    }
}

/// The result of a call in which the model ran out of output tokens.
pub fn cut_short_error() -> Error {
    ErrorCode::BadArguments.with("you ran out of output tokens, so this call was not run; send less at once")
}

impl Api {
    /// Why the model stopped, in its provider's word. A bare message does not say.
    fn stop_reason(self, reply: &Value) -> Option<&str> {
        let pointers: &[&str] = match self {
            Self::Chat => &["/choices/0/finish_reason"],
            Self::Responses => &["/incomplete_details/reason", "/status"],
            Self::Anthropic => &["/stop_reason"],
            Self::Gemini => &["/candidates/0/finishReason", "/promptFeedback/blockReason"],
        };
        pointers.iter().find_map(|pointer| reply.pointer(pointer)?.as_str()).filter(|reason| !reason.is_empty())
    }

    fn ran_out(self, reply: &Value) -> bool {
        self.stop_reason(reply).is_some_and(|reason| is_among(reason, OUT_OF_TOKENS))
    }

    /// The reason and the provider's explanation, unless the model finished its turn or ran out of tokens.
    fn abnormal_stop(self, reply: &Value) -> Option<String> {
        let refusal = match self {
            Self::Chat => reply.pointer("/choices/0/message").unwrap_or(reply)["refusal"].as_str(),
            Self::Responses => {
                let parts = self.items(reply).into_iter().flatten().filter_map(|item| item["content"].as_array());
                parts.flatten().find_map(|part| part["refusal"].as_str())
            }
            _ => None,
        };
        if let Some(words) = refusal.filter(|words| !words.is_empty()) {
            return Some(format!("refusal ({words})"));
        }
        let reason = self.stop_reason(reply).filter(|reason| !is_among(reason, FINISHED) && !self.ran_out(reply))?;
        let places =
            ["/stop_details/explanation", "/error/message", "/choices/0/error/message", "/candidates/0/finishMessage"];
        let explanation = places.iter().find_map(|place| reply.pointer(place)?.as_str());
        Some(explanation.map_or_else(|| reason.to_owned(), |explanation| format!("{reason} ({explanation})")))
    }

    /// The list that holds the calls, or `None` if `reply` has another shape.
    fn items(self, reply: &Value) -> Option<&[Value]> {
        let within = |pointer| reply.pointer(pointer).unwrap_or(reply);
        let (message, role, key) = match self {
            Self::Responses => return within("/output").as_array().map(Vec::as_slice),
            Self::Chat => (within("/choices/0/message"), "assistant", "tool_calls"),
            Self::Anthropic => (reply, "assistant", "content"),
            Self::Gemini => (within("/candidates/0/content"), "model", "parts"),
        };
        (message["role"] == role).then(|| message[key].as_array().map_or(&[][..], Vec::as_slice))
    }

    fn call(self, item: &Value) -> Option<(Value, ToolCall)> {
        let (id, function, arguments) = match self {
            Self::Chat => (&item["id"], &item["function"], "arguments"),
            Self::Responses if item["type"] == "function_call" => (&item["call_id"], item, "arguments"),
            Self::Anthropic if item["type"] == "tool_use" => (&item["id"], item, "input"),
            Self::Gemini => (&item["functionCall"]["id"], &item["functionCall"], "args"),
            _ => return None,
        };
        Some((id.clone(), ToolCall::new(function["name"].as_str()?, function[arguments].clone())))
    }

    fn carries(self, media: &Media) -> bool {
        match self {
            Self::Gemini => media.mime_type() != "image/gif",
            _ => IMAGES.contains(&media.mime_type()),
        }
    }
}

struct Answer<'a> {
    id: &'a Value,
    name: &'a str,
    failed: bool,
    text: String,
    media: Vec<&'a Media>,
    /// The whole item, for one of OpenAI's own tools.
    item: Option<Value>,
}

impl<'a> Answer<'a> {
    fn to(Request { id, name, form, .. }: &'a Request, api: Api, results: &[&'a Result<Output>]) -> Self {
        let mut answer = match (results.first(), form) {
            (Some(result), _) => Self::new(api, id, name, result),
            (None, Form::Settled(result) | Form::Patch(Some(result))) => Self::new(api, id, name, result),
            (None, _) => Self { id, name, failed: false, text: String::new(), media: Vec::new(), item: None },
        };
        match form {
            Form::Noted(note) => answer.text += &format!("\n[{note}]"),
            Form::Patch(_) => answer.item = Some(native::patch_output(id, answer.failed, &answer.text)),
            Form::Shell(limit) => answer.item = Some(native::shell_output(id, limit, results.iter().copied())),
            Form::Plain | Form::Settled(_) => {}
        }
        answer
    }

    fn new(api: Api, id: &'a Value, name: &'a str, result: &'a Result<Output>) -> Self {
        let (mut text, media) = match result {
            Ok(output) => (output.text().to_owned(), output.media()),
            Err(error) => (error.to_string(), &[][..]),
        };
        let (media, left_out): (Vec<&Media>, Vec<&Media>) = media.iter().partition(|media| api.carries(media));
        for media in left_out {
            text += &format!("\n[{} left out: this API takes no such result]", media.mime_type());
        }
        // Some providers reject blank text.
        if text.trim().is_empty() {
            text = "(no text)".into();
        }
        Self { id, name, failed: result.is_err(), text, media, item: None }
    }
}

fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media.mime_type(), STANDARD.encode(media.data()))
}

/// A tool message holds only text, and nothing may come between two of them, so images follow in a user message.
fn chat(answers: &[Answer]) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut images = Vec::new();
    for Answer { id, name, text, media, .. } in answers {
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": text}));
        for media in media {
            images.push(json!({"type": "text", "text": format!("From {name}, call {id}:")}));
            images.push(json!({"type": "image_url", "image_url": {"url": data_url(media)}}));
        }
    }
    if !images.is_empty() {
        messages.push(json!({"role": "user", "content": images}));
    }
    messages
}

fn responses(Answer { id, text, media, item, .. }: &Answer) -> Value {
    if let Some(item) = item {
        return item.clone();
    }
    let images = media.iter().map(|media| json!({"type": "input_image", "image_url": data_url(media)}));
    let output = match media.is_empty() {
        true => json!(text),
        false => std::iter::once(json!({"type": "input_text", "text": text})).chain(images).collect(),
    };
    json!({"type": "function_call_output", "call_id": id, "output": output})
}

fn anthropic(Answer { id, failed, text, media, .. }: &Answer) -> Value {
    let images = media.iter().map(|media| {
        let source = json!({"type": "base64", "media_type": media.mime_type(), "data": STANDARD.encode(media.data())});
        json!({"type": "image", "source": source})
    });
    let content: Value = std::iter::once(json!({"type": "text", "text": text})).chain(images).collect();
    json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed})
}

fn gemini(answers: &[Answer], is_early: bool) -> Value {
    let inline =
        |media: &Media| json!({"inlineData": {"mimeType": media.mime_type(), "data": STANDARD.encode(media.data())}});
    let (mut responses, mut beside) = (Vec::new(), Vec::new());
    for Answer { id, name, failed, text, media, .. } in answers {
        let key = if *failed { "error" } else { "output" };
        let mut response = json!({"name": name, "response": {key: text}});
        if !id.is_null() {
            response["id"] = (*id).clone();
        }
        let (inside, others): (Vec<&Media>, Vec<&Media>) =
            media.iter().partition(|media| !is_early && IMAGES.contains(&media.mime_type()));
        if !inside.is_empty() {
            response["parts"] = inside.into_iter().map(inline).collect();
        }
        responses.push(json!({"functionResponse": response}));
        beside.extend(others.into_iter().map(inline));
    }
    responses.append(&mut beside);
    json!({"role": "user", "parts": responses})
}
