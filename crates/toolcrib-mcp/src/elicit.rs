//! A question for approval as an MCP elicitation, and its answer.

use rmcp::RoleServer;
use rmcp::model::{InputRequiredResult, ServerRequest};
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use toolcrib_core::call::{Approval, Question};

/// The name of our one request in a result that asks for input.
pub(crate) const KEY: &str = "approval";
/// From this revision on, a server sends no requests: the client repeats its own, with the answer.
const STATELESS_REVISION: &str = "2026-07-28";

/// Whether the client can show its user a form.
pub(crate) fn is_supported(context: &RequestContext<RoleServer>) -> bool {
    let offer = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    offer.is_some_and(|offer| offer.form.is_some() || offer.url.is_none())
}

pub(crate) fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= STATELESS_REVISION)
}

fn request(question: &Question) -> Value {
    let decision = json!({
        "type": "string",
        "title": "Allow it?",
        "description": "once: only what is shown. session: this tool, until toolcrib stops. no: refuse.",
        "enum": ["once", "session", "no"],
        "default": "once",
    });
    let reason = json!({"type": "string", "title": "If not, why?", "description": "The model reads this."});
    let schema = json!({"type": "object", "properties": {"decision": decision, "reason": reason}});
    json!({
        "method": "elicitation/create",
        "params": {"mode": "form", "message": question.to_string(), "requestedSchema": schema},
    })
}

/// Asks a client that takes requests. `None` if it gave no answer.
pub(crate) async fn ask(context: &RequestContext<RoleServer>, question: &Question) -> Option<Approval> {
    let request: ServerRequest = serde_json::from_value(request(question)).ok()?;
    read(&json!(context.peer.send_request(request).await.ok()?))
}

/// Asks a stateless client, which is to come back with `ticket`.
pub(crate) fn input_required(question: &Question, ticket: String) -> serde_json::Result<InputRequiredResult> {
    let request = serde_json::from_value(request(question))?;
    Ok(InputRequiredResult::new(Some([(KEY.to_owned(), request)].into()), Some(ticket)))
}

/// Anything but a clear yes is a no.
pub(crate) fn read(result: &Value) -> Option<Approval> {
    let content = &result["content"];
    let decision = if content["decision"].is_null() { Some("once") } else { content["decision"].as_str() };
    Some(match (result["action"].as_str()?, decision) {
        ("accept", Some("once")) => Approval::Once,
        ("accept", Some("session")) => Approval::Session,
        _ => Approval::No(content["reason"].as_str().unwrap_or_default().to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_yes_approves() {
        let answer = |action, decision| read(&json!({"action": action, "content": {"decision": decision}}));
        assert_eq!(answer("accept", Value::Null), Some(Approval::Once));
        for (action, decision) in [("accept", json!(false)), ("accept", json!("yes")), ("cancel", json!("once"))] {
            assert_eq!(answer(action, decision), Some(Approval::No(String::new())));
        }
    }
}
