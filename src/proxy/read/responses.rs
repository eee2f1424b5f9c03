//! The Responses API: a request's history, and the response that a stream ends with.

use serde_json::{Value, json};

use super::history::{History, result_of};
use super::{items, text, unfinished};
use crate::agent::openai::{Completion, responses};
use crate::conversation::{AnswerEnd, Fault, ToolCall};

pub fn history(request: &Value) -> History {
    let mut history = History::default();
    for item in items(&request["input"]) {
        let kind = text(&item["type"]);
        if matches!(text(&item["role"]), "user" | "assistant") || kind.ends_with("_call") {
            history.spoke();
        }
        let Some(id) = item["call_id"].as_str() else { continue };
        if kind == "function_call" {
            let args = ToolCall::decode_args(item["arguments"].clone());
            history.ask(id, text(&item["name"]), args);
        } else if kind.ends_with("_output") {
            history.answer(id, "", result_of(&item["output"]));
        }
    }
    history
}

pub fn read(body: &[u8]) -> Result<Completion, Fault> {
    let completion = responses::read(body)?;
    if matches!(&completion.end, AnswerEnd::Cut(status) if status == "queued" || status == "in_progress") {
        return Err(Fault::unreadable("the response runs in the background"));
    }
    Ok(completion)
}

pub fn read_stream(events: &[Value]) -> Result<Completion, Fault> {
    let mut output = Vec::new();
    for event in events {
        let mut response = match text(&event["type"]) {
            "response.output_item.done" => {
                output.push(event["item"].clone());
                continue;
            }
            "response.completed" | "response.incomplete" | "response.failed" => event["response"].clone(),
            "error" => json!({"status": "failed", "error": event.get("error").unwrap_or(event)}),
            _ => continue,
        };
        // Some servers do not repeat the items at the end.
        if response.is_object() && items(&response["output"]).is_empty() {
            response["output"] = output.into();
        }
        return read(response.to_string().as_bytes());
    }
    Ok(unfinished())
}
