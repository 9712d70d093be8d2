//! Anthropic's stream of events, put together as the response that it stands for.
//!
//! Anthropic wants a turn that may be long to be streamed: a silent connection is dropped on the way.

use serde_json::{Map, Value};

/// The whole message, or the event that reports an error. `None` means that the stream broke off.
pub fn assemble(stream: &str) -> Option<Value> {
    let (mut message, mut usage) = (Map::new(), Map::new());
    // Each block, with the text of its arguments.
    let mut blocks: Vec<(Map<String, Value>, String)> = Vec::new();
    let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let counts = |value: &Value| fields(value).into_iter().filter(|(_, count)| !count.is_null());
    for data in stream.lines().filter_map(|line| line.strip_prefix("data:")) {
        let event: Value = serde_json::from_str(data).ok()?;
        match event["type"].as_str()? {
            "message_start" => {
                message = fields(&event["message"]);
                usage.extend(counts(&event["message"]["usage"]));
            }
            "content_block_start" => blocks.push((fields(&event["content_block"]), String::new())),
            "content_block_delta" => {
                let (block, arguments) = blocks.get_mut(usize::try_from(event["index"].as_u64()?).ok()?)?;
                *arguments += event["delta"]["partial_json"].as_str().unwrap_or_default();
                for key in ["text", "thinking", "signature"] {
                    let Some(more) = event["delta"][key].as_str() else { continue };
                    match block.get_mut(key) {
                        Some(Value::String(text)) => *text += more,
                        _ => _ = block.insert(key.to_owned(), more.into()),
                    }
                }
            }
            "message_delta" => {
                message.extend(fields(&event["delta"]));
                usage.extend(counts(&event["usage"]));
            }
            "message_stop" => {
                message.insert("content".into(), blocks.into_iter().map(with_arguments).collect());
                message.insert("usage".into(), usage.into());
                return Some(message.into());
            }
            "error" => return Some(event),
            _ => {}
        }
    }
    None
}

/// Arguments that are not JSON stay as text, so that the call fails with the reason.
fn with_arguments((mut block, arguments): (Map<String, Value>, String)) -> Value {
    if !arguments.is_empty() {
        block.insert("input".into(), serde_json::from_str(&arguments).unwrap_or_else(|_| arguments.into()));
    }
    block.into()
}
