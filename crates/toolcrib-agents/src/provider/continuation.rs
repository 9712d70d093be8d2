//! Gemini's long turns, which come in pieces.
//!
//! A response that reaches the limit for one request carries a token. The same request, sent again with that token,
//! brings the next piece. The pieces are joined here into the one response that they stand for.

use serde_json::Value;

/// The token that asks for the rest of `response`, if it is unfinished.
pub(super) fn token(response: &Value) -> Option<&str> {
    let candidate = &response["candidates"][0];
    let is_unfinished = candidate["finishReason"].as_str().is_none_or(|reason| reason == "CONTINUATION");
    candidate["continuationToken"].as_str().filter(|token| is_unfinished && !token.is_empty())
}

/// One response with the parts and the token counts of both, which ends as `next` does.
pub(super) fn join(earlier: &Value, mut next: Value) -> Value {
    let parts = |response: &Value| response["candidates"][0]["content"]["parts"].as_array().cloned();
    let parts: Vec<Value> = [earlier, &next].into_iter().filter_map(parts).flatten().collect();
    let Some(candidate) = next.pointer_mut("/candidates/0").and_then(Value::as_object_mut) else {
        // It reports an error, or that the prompt was blocked.
        return next;
    };
    candidate.insert("content".into(), serde_json::json!({"role": "model", "parts": parts}));

    let sum = |key: &str| {
        let counts = [earlier, &next].map(|response| response["usageMetadata"][key].as_u64().unwrap_or(0));
        (key.to_owned(), Value::from(counts[0].saturating_add(counts[1])))
    };
    let usage: Value =
        ["promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount"].into_iter().map(sum).collect();
    next["usageMetadata"] = usage;
    next
}
