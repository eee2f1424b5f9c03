//! A message as the AI SDK's client builds it from a stream's chunks, and then sends it back.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::agent::{attachment, new_id};
use crate::conversation::{Attachment, Input, Message, Role};

#[derive(Serialize)]
pub struct UiMessage {
    pub id: String,
    pub role: Role,
    parts: Vec<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    metadata: Map<String, Value>,
    /// The place of each text or reasoning part that has not ended, by its type and id.
    #[serde(skip)]
    open_texts: HashMap<String, usize>,
}

impl UiMessage {
    pub fn new(role: Role) -> Self {
        Self {
            id: new_id(),
            role,
            parts: Vec::new(),
            metadata: Map::new(),
            open_texts: HashMap::new(),
        }
    }

    pub fn of_user(text: &str, files: &[Attachment]) -> Self {
        let mut message = Self::new(Role::User);
        message.parts.push(json!({"type": "text", "text": text}));
        for file in files {
            let url = attachment::url(file);
            let part = json!({"type": "file", "mediaType": file.media_type, "filename": file.name, "url": url});
            message.parts.push(part);
        }
        message
    }

    pub fn of_history(past: &Message) -> Self {
        let mut message = Self::new(past.role);
        if !past.content.is_empty() || past.calls.is_empty() {
            message.parts.push(json!({"type": "text", "text": past.content}));
        }
        for call in &past.calls {
            message.parts.push(json!({
                "type": format!("tool-{}", call.name),
                "toolCallId": call.id,
                "state": "output-available",
                "input": call.args,
                "output": call.result,
            }));
        }
        message
    }

    /// A model needs an answer to every call, so a message in place of an approval denies it.
    pub fn answer_approval(&mut self, call_id: &str, input: &Input) {
        let Some(part) = self.tool_part(call_id) else { return };
        part["approval"]["approved"] = (*input == Input::Approve(true)).into();
        part["state"] = match input {
            Input::Approve(_) => "approval-responded".into(),
            Input::User(_) => "output-denied".into(),
        };
    }

    pub fn has_open_text(&self) -> bool {
        !self.open_texts.is_empty()
    }

    /// The id of the call that an approval is for.
    pub fn call_of_approval(&self, approval_id: &Value) -> Option<&str> {
        let part = self.parts.iter().rfind(|part| part["approval"]["id"] == *approval_id)?;
        part["toolCallId"].as_str()
    }

    pub fn apply(&mut self, kind: &str, chunk: &Value) {
        if let Some(metadata) = chunk["messageMetadata"].as_object() {
            self.metadata.extend(metadata.clone());
        }
        match kind.split_once('-').unwrap_or((kind, "")) {
            ("start", "") => {
                if let Some(id) = chunk["messageId"].as_str() {
                    self.id = id.into();
                }
            }
            ("start", "step") => self.parts.push(json!({"type": "step-start"})),
            ("reset", "step") => {
                let step = self.parts.iter().rposition(|part| part["type"] == "step-start");
                self.parts.truncate(step.map_or(0, |at| at + 1));
                self.open_texts.clear();
            }
            (part_type @ ("text" | "reasoning"), stage @ ("start" | "delta" | "end")) => {
                self.text(part_type, stage, chunk);
            }
            ("tool", stage) => self.tool(stage, chunk),
            ("data", _) if chunk["transient"] != true => self.data(chunk),
            ("file" | "source" | "custom" | "reasoning", _) => self.parts.push(chunk.clone()),
            _ => {}
        }
    }

    fn text(&mut self, part_type: &str, stage: &str, chunk: &Value) {
        let key = format!("{part_type} {}", chunk["id"]);
        let at = *self.open_texts.entry(key.clone()).or_insert_with(|| {
            self.parts.push(json!({"type": part_type, "text": "", "state": "done"}));
            self.parts.len() - 1
        });
        let part = &mut self.parts[at];
        if let (Value::String(so_far), Some(piece)) = (&mut part["text"], chunk["delta"].as_str()) {
            *so_far += piece;
        }
        copy(chunk, "providerMetadata", part, "providerMetadata");
        if stage == "end" {
            self.open_texts.remove(&key);
        }
    }

    fn data(&mut self, chunk: &Value) {
        let is_same = |part: &&mut Value| part["type"] == chunk["type"] && part.get("id") == Some(&chunk["id"]);
        match self.parts.iter_mut().rfind(is_same) {
            Some(part) => *part = chunk.clone(),
            None => self.parts.push(chunk.clone()),
        }
    }

    fn tool_part(&mut self, call_id: &str) -> Option<&mut Value> {
        let is_tool = |kind: &str| kind.starts_with("tool-") || kind == "dynamic-tool";
        let is_it = |part: &Value| part["toolCallId"] == call_id && part["type"].as_str().is_some_and(is_tool);
        self.parts.iter_mut().rfind(|part| is_it(part))
    }

    fn tool(&mut self, stage: &str, chunk: &Value) {
        let approved_call = self.call_of_approval(&chunk["approvalId"]).map(str::to_owned);
        let Some(call_id) = chunk["toolCallId"].as_str().or(approved_call.as_deref()) else {
            return;
        };
        let is_under_way = self.tool_part(call_id).is_some_and(|part| !has_output(part));
        if let Some(name) = chunk["toolName"].as_str()
            && !is_under_way
        {
            let mut part = json!({"type": format!("tool-{name}"), "toolCallId": call_id, "state": "input-streaming"});
            if chunk["dynamic"] == true {
                part["type"] = "dynamic-tool".into();
                part["toolName"] = name.into();
            }
            self.parts.push(part);
        }
        let Some(part) = self.tool_part(call_id) else { return };
        part["state"] = match stage {
            "input-available" | "output-available" | "output-error" | "output-denied" => stage.into(),
            "input-error" => "output-error".into(),
            "approval-request" => "approval-requested".into(),
            "approval-response" => "approval-responded".into(),
            _ => part["state"].take(),
        };
        for key in [
            "input",
            "output",
            "errorText",
            "providerExecuted",
            "title",
            "toolMetadata",
        ] {
            copy(chunk, key, part, key);
        }
        match stage.split('-').next() {
            Some("input") => copy(chunk, "providerMetadata", part, "callProviderMetadata"),
            Some("output") => copy(chunk, "providerMetadata", part, "resultProviderMetadata"),
            Some("approval") => note_approval(chunk, &mut part["approval"]),
            _ => {}
        }
    }
}

fn has_output(part: &Value) -> bool {
    part["state"].as_str().is_some_and(|state| state.starts_with("output"))
}

fn note_approval(chunk: &Value, approval: &mut Value) {
    copy(chunk, "approvalId", approval, "id");
    copy(chunk, "approvalDescriptor", approval, "descriptor");
    for key in ["signature", "isAutomatic", "inputSchemaInput", "approved"] {
        copy(chunk, key, approval, key);
    }
}

fn copy(chunk: &Value, key: &str, part: &mut Value, part_key: &str) {
    if let Some(value) = chunk.get(key) {
        part[part_key] = value.clone();
    }
}
