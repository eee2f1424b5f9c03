//! The tool calls in a reply, under the names that OpenAI, Anthropic, Gemini, LangChain, Pydantic AI and the AI SDK use.

use std::collections::HashMap;

use serde_json::Value;

use super::path::Path;
use crate::conversation::{CallStatus, ToolCall};
use crate::trace::is_rejection;

const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "toolName"];
const ARGUMENT_KEYS: [&str; 4] = ["args", "arguments", "input", "tool_input"];
const RESULT_KEYS: [&str; 3] = ["result", "output", "response"];
/// How a result that stands apart from its call points to it.
const CALL_ID_KEYS: [&str; 4] = ["tool_call_id", "toolCallId", "tool_use_id", "call_id"];

/// The calls that `path` finds, with batches that count from 0. `None` if it finds something else.
pub fn read(path: &Path, reply: &Value) -> Option<Vec<ToolCall>> {
    let entries = path.entries(reply);
    if entries.is_empty() {
        return Some(Vec::new());
    }
    let results = results_by_id(reply);
    let mut calls = Vec::new();
    let mut batch = 0;
    for (at, entry) in entries.iter().enumerate() {
        let is_parallel = entry.inner_list.is_some() && at > 0 && entry.inner_list == entries[at - 1].inner_list;
        if !is_parallel {
            batch = at as u32;
        }
        let mut call = read_call(entry.value)?;
        call.batch = Some(batch);
        if call.result.is_none() {
            call.result = results.get(call.id.as_str()).map(|answer| answer.result.clone());
        }
        // A model's message only asks for a call, which may still be waiting.
        if call.result.is_none() && entry.inner_list.is_some() && !call.id.is_empty() {
            call.status = CallStatus::Proposed;
        }
        calls.push(call);
    }
    Some(calls)
}

fn read_call(entry: &Value) -> Option<ToolCall> {
    if let Some(name) = entry.as_str() {
        return Some(ToolCall {
            name: name.into(),
            ..ToolCall::default()
        });
    }
    let function = match &entry["function"] {
        function @ Value::Object(_) => function,
        _ => entry,
    };
    let id = field(entry, &CALL_ID_KEYS).unwrap_or(&entry["id"]);
    let args = field(function, &ARGUMENT_KEYS).or(field(function, &["parameters"]));
    Some(ToolCall {
        id: id.as_str().unwrap_or_default().into(),
        name: field(function, &NAME_KEYS)?.as_str()?.into(),
        args: args.cloned().map(ToolCall::decode_args),
        result: field(function, &RESULT_KEYS).or(field(entry, &RESULT_KEYS)).cloned(),
        ..ToolCall::default()
    })
}

fn field<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().map(|key| &object[key]).find(|value| !value.is_null())
}

/// A result that is a message or part of its own.
pub struct Answer<'a> {
    holder: &'a Value,
    pub result: &'a Value,
}

impl Answer<'_> {
    /// What became of a call that had waited. Frameworks answer a denied call too, and only some mark which it was.
    pub fn status(&self) -> Option<CallStatus> {
        if self.holder["outcome"] == "denied" || is_rejection(self.result) {
            return Some(CallStatus::Rejected);
        }
        if self.holder["outcome"] == "success" || self.holder["status"] == "success" {
            return Some(CallStatus::Made);
        }
        None
    }
}

/// An id that two different results share tells nothing.
pub fn results_by_id(reply: &Value) -> HashMap<&str, Answer<'_>> {
    let mut results = HashMap::new();
    let mut shared_ids = Vec::new();
    for_each_object(reply, &mut |holder| {
        let (id, result) = match &holder["functionResponse"] {
            Value::Null => (
                field(holder, &CALL_ID_KEYS),
                field(holder, &RESULT_KEYS).or(holder.get("content")),
            ),
            response => (response.get("id"), response.get("response")),
        };
        if let (Some(Value::String(id)), Some(result)) = (id, result)
            && !is_placeholder(result)
            && results.entry(id.as_str()).or_insert(Answer { holder, result }).result != result
        {
            shared_ids.push(id.as_str());
        }
    });
    for id in shared_ids {
        results.remove(id);
    }
    results
}

/// ADK gives a call that waits for approval a result that says so.
fn is_placeholder(result: &Value) -> bool {
    let error = result["error"].as_str();
    error.is_some_and(|error| error.contains("requires confirmation"))
}

/// Whether anything in the reply has the shape of a call, or is a list that is named like one of calls.
pub fn seem_present(reply: &Value) -> bool {
    let mut found = false;
    for_each_object(reply, &mut |object| {
        found |= field(object, &NAME_KEYS).is_some_and(Value::is_string) && field(object, &ARGUMENT_KEYS).is_some();
        found |= ["tool_calls", "toolCalls"].iter().any(|key| object[key][0].is_object());
    });
    found
}

fn for_each_object<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    match value {
        Value::Object(fields) => {
            visit(value);
            fields.values().for_each(|field| for_each_object(field, visit));
        }
        Value::Array(items) => items.iter().for_each(|item| for_each_object(item, visit)),
        _ => {}
    }
}
