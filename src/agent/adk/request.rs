//! The messages and events that ADK is sent.

use serde_json::{Value, json};

use crate::agent::attachment::base64;
use crate::agent::new_id;
use crate::conversation::{Attachment, AttachmentContent, Message, Role};

pub fn user_parts(text: &str, files: &[Attachment]) -> Vec<Value> {
    let mut parts = Vec::new();
    // Gemini refuses an empty text.
    if !text.is_empty() || files.is_empty() {
        parts.push(json!({"text": text}));
    }
    for file in files {
        parts.push(match &file.content {
            AttachmentContent::Bytes(bytes) => {
                json!({"inlineData": {"mimeType": file.media_type, "data": base64(bytes)}})
            }
            AttachmentContent::Link(url) => json!({"fileData": {"mimeType": file.media_type, "fileUri": url}}),
        });
    }
    parts
}

/// The events that begin a session. ADK takes those of any other author than `root_agent` for another agent's.
pub fn past_events(history: &[Message], root_agent: &str) -> Vec<Value> {
    let mut events = Vec::new();
    let mut invocation = new_id();
    for message in history {
        if message.role == Role::User {
            invocation = new_id();
        }
        let mut add = |author: &str, role: &str, parts: Vec<Value>| {
            let content = json!({"role": role, "parts": parts});
            events.push(json!({"id": new_id(), "invocationId": invocation, "author": author, "content": content}));
        };
        let mut parts = Vec::new();
        if !message.content.is_empty() {
            parts.push(json!({"text": message.content}));
        }
        if message.role == Role::User {
            add("user", "user", parts);
            continue;
        }
        let mut results = Vec::new();
        for call in &message.calls {
            // A response must be an object, and this is how ADK wraps any other result.
            let response = match &call.result {
                object @ Value::Object(_) => object.clone(),
                other => json!({"result": other}),
            };
            parts.push(json!({"functionCall": {"id": call.id, "name": call.name, "args": call.args}}));
            results.push(json!({"functionResponse": {"id": call.id, "name": call.name, "response": response}}));
        }
        let author = message.author.as_deref().unwrap_or(root_agent);
        add(author, "model", parts);
        if !results.is_empty() {
            add(author, "user", results);
        }
    }
    events
}
