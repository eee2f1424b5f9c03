//! The messages of a thread, which an AG-UI client keeps and sends with every run.

use serde_json::{Value, json};

use crate::agent::attachment::base64;
use crate::agent::new_id;
use crate::conversation::{Attachment, AttachmentContent, Message};
use crate::matcher::as_text;

#[derive(Default)]
pub struct Messages(Vec<Value>);

impl Messages {
    pub fn of(history: &[Message]) -> Self {
        let mut messages = Self::default();
        for message in history {
            let id = new_id();
            messages
                .0
                .push(json!({"id": id, "role": message.role, "content": message.content}));
            for call in &message.calls {
                messages.add_call(Some(&id), &call.id, &call.name);
                messages.set_arguments(&call.id, &call.args.to_string());
            }
            for call in &message.calls {
                messages.add_result(&new_id(), &call.id, &as_text(&call.result).into());
            }
        }
        messages
    }

    pub fn all(&self) -> &[Value] {
        &self.0
    }

    pub fn replace(&mut self, snapshot: &[Value]) {
        self.0 = snapshot.to_vec();
    }

    pub fn add_user(&mut self, text: &str, files: &[Attachment]) {
        let mut content = Value::from(text);
        if !files.is_empty() {
            let mut parts = vec![json!({"type": "text", "text": text})];
            parts.extend(files.iter().map(file_part));
            content = parts.into();
        }
        self.0.push(json!({"id": new_id(), "role": "user", "content": content}));
    }

    /// The message of this id and role, which is added if it is new.
    fn message(&mut self, id: &str, role: &str) -> &mut Value {
        let is_it = |message: &Value| message["id"] == id && message["role"] == role;
        // An id from before the user's last message, or a tool's, is being used again.
        let is_boundary = |message: &Value| message["role"] == "user" || message["role"] == "tool";
        let at = match self
            .0
            .iter()
            .rposition(|message| is_it(message) || is_boundary(message))
        {
            Some(at) if is_it(&self.0[at]) => at,
            _ => {
                self.0.push(json!({"id": id, "role": role}));
                self.0.len() - 1
            }
        };
        &mut self.0[at]
    }

    pub fn add_text(&mut self, id: &str, role: &str, piece: &str) {
        match &mut self.message(id, role)["content"] {
            Value::String(so_far) => *so_far += piece,
            content => *content = piece.into(),
        }
    }

    /// A call that names no message joins the last one, if that is the assistant's.
    pub fn add_call(&mut self, message_id: Option<&str>, id: &str, name: &str) {
        let message_id = match (message_id, self.0.last()) {
            (Some(id), _) => id.to_owned(),
            (None, Some(last)) if last["role"] == "assistant" => as_text(&last["id"]).into(),
            (None, _) => new_id(),
        };
        let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
        match &mut self.message(&message_id, "assistant")["toolCalls"] {
            Value::Array(calls) => calls.push(call),
            calls => *calls = json!([call]),
        }
    }

    fn call(&mut self, id: &str) -> Option<&mut Value> {
        let lists = self.0.iter_mut().rev();
        let mut calls = lists
            .filter_map(|message| message.get_mut("toolCalls")?.as_array_mut())
            .flatten();
        calls.find(|call| call["id"] == id)
    }

    pub fn set_arguments(&mut self, call_id: &str, text: &str) {
        if let Some(call) = self.call(call_id)
            && let Some(arguments) = call.pointer_mut("/function/arguments")
            && !text.trim().is_empty()
        {
            *arguments = text.into();
        }
    }

    /// A result goes right after the message that asked for it and that message's other results, as models demand.
    pub fn add_result(&mut self, message_id: &str, call_id: &str, content: &Value) {
        let asks = |message: &Value| calls_of(message).iter().any(|call| call["id"] == call_id);
        let after_call = self.0.iter().rposition(asks).map_or(self.0.len(), |at| at + 1);
        let results = self.0[after_call..]
            .iter()
            .take_while(|message| message["role"] == "tool");
        let place = after_call + results.count();
        let result = json!({"id": message_id, "role": "tool", "toolCallId": call_id, "content": content});
        self.0.insert(place, result);
    }

    /// Keeps what the server wants back with a message or a call, such as a model's signed reasoning.
    pub fn set_encrypted_value(&mut self, entity_id: &str, value: &Value) {
        let entity = match self.0.iter().rposition(|message| message["id"] == entity_id) {
            Some(at) => self.0.get_mut(at),
            None => self.call(entity_id),
        };
        if let Some(entity) = entity {
            entity["encryptedValue"] = value.clone();
        }
    }
}

pub fn calls_of(message: &Value) -> &[Value] {
    message["toolCalls"].as_array().map_or(&[], Vec::as_slice)
}

fn file_part(file: &Attachment) -> Value {
    let mut kinds = ["image", "audio", "video"].into_iter();
    let kind = kinds
        .find(|kind| file.media_type.starts_with(kind))
        .unwrap_or("document");
    let source = match &file.content {
        AttachmentContent::Bytes(bytes) => json!({"type": "data", "value": base64(bytes), "mimeType": file.media_type}),
        AttachmentContent::Link(url) => json!({"type": "url", "value": url, "mimeType": file.media_type}),
    };
    json!({"type": kind, "source": source, "metadata": {"filename": file.name}})
}
