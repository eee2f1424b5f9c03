//! The messages on a model's span, in whichever provider's or convention's shape.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::conversation::{CallStatus, ToolCall};
use crate::matcher::as_text;
use crate::trace::raw::Attributes;

// Each field under its names in the GenAI conventions, OpenInference, OpenAI, the AI SDK, Gemini and Bedrock.
const PARTS: &[&str] = &["/parts", "/contents", "/content"];
const TEXT: &[&str] = &["/content", "/text", "/message_content/text"];
const PART_TYPE: &[&str] = &["/type", "/message_content/type"];
const CALL_WRAPPERS: &[&str] = &["/tool_call", "/function_call", "/functionCall", "/toolUse"];
const RESULT_WRAPPERS: &[&str] = &["/function_response", "/functionResponse", "/toolResult"];
const CALL_ID: &[&str] = &["/id", "/toolCallId", "/toolUseId", "/tool_use_id", "/tool_call_id"];
const TOOL: &[&str] = &["/name", "/toolName", "/function/name", "/function_call_name"];
const ARGS: &[&str] = &[
    "/arguments",
    "/input",
    "/args",
    "/function/arguments",
    "/function_call_arguments_json",
];
const RESULT: &[&str] = &["/response", "/result", "/output/value", "/output", "/content"];

const CALL_TYPES: &[&str] = &["tool_call", "tool-call", "tool_use", "server_tool_call"];
const RESULT_TYPES: &[&str] = &[
    "tool_call_response",
    "tool-result",
    "tool_result",
    "server_tool_call_response",
];
const TEXT_TYPES: &[&str] = &["text", "input_text", "output_text"];
/// Parts that are known to hold neither the answer nor a call.
const OTHER_TYPES: &[&str] = &[
    "reasoning",
    "thinking",
    "refusal",
    "image",
    "audio",
    "file",
    "blob",
    "uri",
    "source",
];

/// A flat attribute's name may nest no deeper than this.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Each has a result, and the id or name of its call.
    pub results: Vec<ToolCall>,
    /// It has a part that was not understood, and may be a call.
    pub is_unclear: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Role {
    System,
    User,
    #[default]
    Assistant,
    Tool,
}

impl Message {
    /// Some providers send a tool's result in the user's name.
    pub fn is_from_user(&self) -> bool {
        self.role == Role::User && (self.results.is_empty() || !self.text.is_empty())
    }

    /// One reply, from the messages that some dialects split it into.
    pub fn joined(messages: Vec<Self>) -> Self {
        let mut whole = Self::default();
        for message in messages {
            whole.text += &message.text;
            whole.calls.extend(message.calls);
            whole.results.extend(message.results);
            whole.is_unclear |= message.is_unclear;
        }
        whole
    }

    fn read(value: &Value) -> Self {
        let value = value.get("message").unwrap_or(value);
        let mut message = Self::default();
        match value["role"].as_str() {
            Some("system" | "developer") => message.role = Role::System,
            Some("user") => message.role = Role::User,
            Some("tool" | "function") => message.role = Role::Tool,
            Some(_) => {}
            // Strands gives a reply as its bare parts.
            None if value.get("tool_calls").is_none() && field(value, PARTS).is_none() => message.add_part(value),
            None => {}
        }
        match field(value, PARTS) {
            _ if value.get("tool_call_id").is_some() => message.results.push(read_result(value)),
            Some(Value::Array(parts)) => parts.iter().for_each(|part| message.add_part(part)),
            Some(_) if message.role == Role::Tool => message.results.push(read_result(value)),
            Some(text) => message.text = as_text(text).into_owned(),
            None => {}
        }
        for call in value["tool_calls"].as_array().into_iter().flatten() {
            message.add_call(field(call, CALL_WRAPPERS).unwrap_or(call));
        }
        if value.get("function_call_name").is_some() {
            message.add_call(value);
        }
        message
    }

    fn add_part(&mut self, part: &Value) {
        let kind = field(part, PART_TYPE).and_then(Value::as_str);
        let is_one_of = |kinds: &[&str]| kind.is_some_and(|kind| kinds.contains(&kind));
        if let Some(call) = field(part, CALL_WRAPPERS) {
            self.add_call(call);
        } else if let Some(result) = field(part, RESULT_WRAPPERS) {
            self.results.push(read_result(result));
        } else if is_one_of(CALL_TYPES) {
            self.add_call(part);
        } else if is_one_of(RESULT_TYPES) {
            self.results.push(read_result(part));
        } else if is_one_of(OTHER_TYPES) || part["thought"] == true {
        } else if is_one_of(TEXT_TYPES) || (kind.is_none() && part.get("text").is_some()) {
            self.text += field(part, TEXT).and_then(Value::as_str).unwrap_or_default();
        } else {
            self.is_unclear = true;
        }
    }

    fn add_call(&mut self, value: &Value) {
        let call = ToolCall {
            args: field(value, ARGS).map(decoded).filter(Value::is_object),
            status: CallStatus::Proposed,
            ..identified(value)
        };
        // OpenInference may list a call both among the parts and among the calls.
        let is_repeat = !call.id.is_empty() && self.calls.contains(&call);
        if call.name.is_empty() {
            self.is_unclear = true;
        } else if !is_repeat {
            self.calls.push(call);
        }
    }
}

/// Reads a list of messages, or one.
pub fn read_all(value: &Value) -> Option<Vec<Message>> {
    match value {
        Value::Array(messages) => Some(messages.iter().map(Message::read).collect()),
        Value::Object(_) => Some(vec![Message::read(value)]),
        _ => None,
    }
}

fn field<'a>(value: &'a Value, pointers: &[&str]) -> Option<&'a Value> {
    pointers
        .iter()
        .filter_map(|pointer| value.pointer(pointer))
        .find(|found| !found.is_null())
}

fn identified(value: &Value) -> ToolCall {
    let text = |pointers| {
        field(value, pointers)
            .map(|found| as_text(found).into_owned())
            .unwrap_or_default()
    };
    ToolCall {
        id: text(CALL_ID),
        name: text(TOOL),
        ..ToolCall::default()
    }
}

fn read_result(value: &Value) -> ToolCall {
    ToolCall {
        result: field(value, RESULT).map(plain_result),
        ..identified(value)
    }
}

/// JSON that came as text. Other text stays as it is.
pub fn decoded(value: &Value) -> Value {
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| value.clone())
}

/// What a tool returned, without the one text block that MCP and some providers put it in.
pub fn plain_result(value: &Value) -> Value {
    let result = decoded(value);
    let block = match result.as_array().map(Vec::as_slice) {
        Some([only]) => only,
        _ => &result,
    };
    let has_text_type = block["type"].as_str().is_some_and(|kind| TEXT_TYPES.contains(&kind));
    let is_bare_block = result.is_array() && block.as_object().is_some_and(|fields| fields.len() == 1);
    match block.get("text") {
        Some(text) if has_text_type || is_bare_block => decoded(text),
        _ => result,
    }
}

/// The list that the attributes `PREFIX0.a.b`, `PREFIX1.a.b` and so on spell out.
pub fn unflattened(attributes: &Attributes, prefix: &str) -> Option<Value> {
    let mut root = Map::new();
    for (key, value) in attributes {
        let Some(path) = key.strip_prefix(prefix) else { continue };
        if !path.starts_with(|first: char| first.is_ascii_digit()) {
            continue;
        }
        let mut steps = path.splitn(MAX_DEPTH, '.');
        let mut place = root.entry(steps.next()?).or_insert(Value::Null);
        for step in steps {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[step];
        }
        *place = value.clone();
    }
    if root.is_empty() {
        return None;
    }
    Some(with_lists(Value::Object(root)))
}

/// Turns each object whose keys are all numbers into a list.
fn with_lists(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let mut fields: Vec<(String, Value)> = fields
        .into_iter()
        .map(|(key, value)| (key, with_lists(value)))
        .collect();
    if fields.is_empty() || fields.iter().any(|(key, _)| key.parse::<usize>().is_err()) {
        return Value::Object(fields.into_iter().collect());
    }
    fields.sort_by_key(|(key, _)| key.parse::<usize>().ok());
    fields.into_iter().map(|(_, value)| value).collect()
}
