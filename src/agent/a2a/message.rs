//! The parts of an A2A message or artifact, and the marks that ADK puts on them.

use serde::Deserialize;
use serde_json::Value;

use crate::agent::adk::wire::{AdkEvent, Content, Part};
use crate::digest::Digest;
use crate::matcher::as_text;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The same for each copy of a message, whatever happened to its numbers and metadata on the way.
pub fn identity(message: &Value) -> Digest {
    let texts: Vec<&Value> = list(&message["parts"]).iter().map(|part| &part["text"]).collect();
    Digest::of(&(&message["messageId"], texts))
}

pub fn is_from_user(message: &Value) -> bool {
    message["role"] == "user" || message["role"] == "ROLE_USER"
}

/// Whether ADK has marked this update, task, message, artifact or part.
pub fn is_marked(holder: &Value) -> bool {
    let metadata = holder["metadata"].as_object();
    metadata.is_some_and(|metadata| metadata.keys().any(|key| key.starts_with("adk_")))
}

/// Such as `function_call`, for a part that is not text.
pub fn adk_type(part: &Value) -> Option<&str> {
    part["metadata"]["adk_type"].as_str()
}

/// The ADK event that a message or artifact stands for. Its marks are on itself, or on the `update` that carried it.
pub fn adk_event(holder: &Value, update: &Value) -> AdkEvent {
    let mark = |key: &str| holder["metadata"].get(key).unwrap_or(&update["metadata"][key]);
    let text = |key: &str| mark(key).as_str().map(str::to_owned);
    let mut event = AdkEvent {
        author: text("adk_author"),
        branch: text("adk_branch"),
        partial: mark("adk_partial").as_bool(),
        usage_metadata: Deserialize::deserialize(mark("adk_usage_metadata")).unwrap_or_default(),
        actions: Deserialize::deserialize(mark("adk_actions")).unwrap_or_default(),
        error_code: text("adk_error_code"),
        ..AdkEvent::default()
    };
    match event.error_code {
        Some(_) => event.error_message = Some(text_of(holder)),
        None => event.content = Some(content(list(&holder["parts"]))),
    }
    event
}

pub fn content(parts: &[Value]) -> Content {
    Content {
        parts: parts.iter().map(read_part).collect(),
    }
}

fn read_part(given: &Value) -> Part {
    let mut part = Part::default();
    match adk_type(given) {
        Some("function_call") => part.function_call = Deserialize::deserialize(&given["data"]).ok(),
        Some("function_response") => part.function_response = Deserialize::deserialize(&given["data"]).ok(),
        Some(_) => {}
        None => {
            part.text = given
                .get("text")
                .or(given.get("data"))
                .map(|value| as_text(value).into());
            part.thought = given["metadata"]["adk_thought"].as_bool();
        }
    }
    part
}

/// The text and data of a message or artifact, without thoughts. Parts are pieces of one text, as chunks are.
pub fn text_of(holder: &Value) -> String {
    let parts = list(&holder["parts"]).iter().map(read_part);
    parts
        .filter(|part| !part.is_thought())
        .filter_map(|part| part.text)
        .collect()
}
