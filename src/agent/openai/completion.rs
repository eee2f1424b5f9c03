//! What one reply of a model holds, in whichever API it came.

use serde_json::{Value, json};

use crate::conversation::{AnswerEnd, Fault, FaultKind, ToolCall, Usage};
use crate::matcher::as_text;

#[derive(Debug, Default)]
pub struct Completion {
    pub thought: String,
    /// Text that the model marked as being on the way to its answer.
    pub commentary: String,
    pub text: String,
    /// `Proposed` ones are the client's to run. The provider ran the others, or holds them for approval.
    /// Their batches count from 0.
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    pub end: AnswerEnd,
    /// The error that the reply ended with. What came before it is still in the other fields.
    pub error: Option<Fault>,
    /// A call needs a client that can do more than answer a function, such as work a screen.
    pub needs_special_client: bool,
}

impl Completion {
    /// Open reasoning models put their thoughts at the head of the text. Some leave `<think>` to the prompt.
    pub(super) fn separate_thought(&mut self) {
        let text = self.text.trim_start();
        // A structured reply may quote the tag.
        let is_structured = text.starts_with(['{', '`']);
        let (thought, rest) = match (text.strip_prefix("<think>"), text.split_once("</think>")) {
            (Some(opened), _) => opened.split_once("</think>").unwrap_or((opened, "")),
            (None, Some((before, after))) if !is_structured && !before.contains("<think>") => (before, after),
            (None, _) => return,
        };
        self.thought += thought.trim();
        self.text = rest.trim_start().into();
    }
}

/// An error in a reply whose status was 200.
pub fn reported(error: &Value) -> Fault {
    let code = if error["code"].is_null() {
        error["type"].as_str().unwrap_or_default().into()
    } else {
        as_text(&error["code"])
    };
    let mut fault = Fault::reported(&code, &as_text(error.get("message").unwrap_or(error)));
    if ["server_error", "vector_store_timeout", "500"].contains(&&*code) {
        fault.kind = FaultKind::Unavailable;
    }
    fault
}

/// Arguments are JSON text, though some servers send the object itself.
pub(super) fn arguments(given: &Value) -> Value {
    match given {
        Value::Null => json!({}),
        other => ToolCall::decode_args(other.clone()),
    }
}

/// Some servers send blank arguments for a tool that takes none, and then refuse to get them back.
pub(super) fn fill_blank_arguments(function: &mut Value) {
    if let Some(Value::String(text)) = function.get_mut("arguments")
        && text.trim().is_empty()
    {
        *text = "{}".into();
    }
}

/// The text of a list of content parts.
pub(super) fn text_of(parts: &Value) -> String {
    let parts = parts.as_array().into_iter().flatten();
    parts
        .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
        .collect()
}
