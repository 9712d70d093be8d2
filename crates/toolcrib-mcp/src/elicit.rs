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
    Some(match (result["action"].as_str()?, content["decision"].as_str().unwrap_or("once")) {
        ("accept", "once") => Approval::Once,
        ("accept", "session") => Approval::Session,
        _ => Approval::No(content["reason"].as_str().unwrap_or_default().to_owned()),
    })
}
