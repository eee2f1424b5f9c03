//! Tells which protocol an event stream speaks, for a suite that expected JSON.

use std::pin::pin;

use futures_util::StreamExt;
use serde_json::Value;

use crate::agent::reply::Reply;
use crate::conversation::{Fault, FaultKind};

/// The fault for a reply that is an event stream. It says which type of agent to use.
pub async fn wrong_type(reply: Reply) -> Fault {
    let first_frame = match pin!(reply.frames()).next().await {
        Some(Ok(frame)) => frame,
        Some(Err(_)) | None => Default::default(),
    };
    let event: Value = serde_json::from_slice(&first_frame).unwrap_or_default();
    let advice = match type_for(&event) {
        Some(name) => format!("set the agent's `type: {name}`, which reads this kind"),
        None => "ask the server for plain JSON, or use `type: ag-ui`, `vercel`, `adk` or `a2a` if it speaks one of \
                 those, or else a `command` agent that reads the stream"
            .into(),
    };
    let message = format!("the reply is an event stream, and an `http` agent reads only JSON; {advice}");
    Fault::new(FaultKind::Misconfigured, message).with_detail(String::from_utf8_lossy(&first_frame))
}

fn type_for(first_event: &Value) -> Option<&'static str> {
    let has = |key: &str| first_event.get(key).is_some();
    match first_event["type"].as_str() {
        Some("RUN_STARTED" | "RUN_ERROR") => Some("ag-ui"),
        Some("start" | "start-step" | "text-start") => Some("vercel"),
        Some("response.created") => Some("openai"),
        _ if has("choices") => Some("openai"),
        _ if has("jsonrpc") => Some("a2a"),
        _ if has("invocationId") => Some("adk"),
        _ => None,
    }
}
