//! Chat Completions: a request's history, and a stream put together as the reply that it stands for.

use serde_json::{Value, json};

use super::history::{History, result_of};
use super::{items, text, unfinished};
use crate::agent::openai::{Completion, chat};
use crate::conversation::{Fault, ToolCall};

pub fn history(request: &Value) -> History {
    let mut history = History::default();
    for message in items(&request["messages"]) {
        match text(&message["role"]) {
            "tool" | "function" => {
                let result = result_of(&message["content"]);
                history.answer(text(&message["tool_call_id"]), text(&message["name"]), result);
            }
            "user" | "assistant" => history.spoke(),
            _ => {}
        }
        for call in items(&message["tool_calls"]) {
            let function = call.get("function").unwrap_or(&call["custom"]);
            history.ask(text(&call["id"]), text(&function["name"]), arguments(function));
        }
        if let Some(name) = message["function_call"]["name"].as_str() {
            history.ask("", name, arguments(&message["function_call"]));
        }
    }
    history
}

fn arguments(function: &Value) -> Value {
    match function.get("input") {
        Some(input) => json!({"input": input}),
        None => ToolCall::decode_args(function["arguments"].clone()),
    }
}

pub fn read_stream(events: &[Value]) -> Result<Completion, Fault> {
    let mut reply = Streamed::default();
    for event in events {
        reply.add(event);
    }
    let has_ended = !reply.finish_reason.is_null() || events.last().is_some_and(|last| last == "[DONE]");
    if !has_ended && reply.error.is_null() {
        return Ok(unfinished());
    }
    let calls: Vec<Value> = reply.calls.iter().map(StreamedCall::whole).collect();
    let choice =
        json!({"message": {"content": reply.content, "tool_calls": calls}, "finish_reason": reply.finish_reason});
    let whole = json!({"choices": [choice], "usage": reply.usage, "error": reply.error});
    chat::read(whole.to_string().as_bytes())
}

#[derive(Default)]
struct Streamed {
    content: String,
    calls: Vec<StreamedCall>,
    finish_reason: Value,
    usage: Value,
    error: Value,
}

#[derive(Default)]
struct StreamedCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// What a custom tool takes in place of arguments.
    input: Option<String>,
}

impl Streamed {
    fn add(&mut self, chunk: &Value) {
        keep(&mut self.usage, &chunk["usage"]);
        keep(&mut self.error, &chunk["error"]);
        let is_first = |choice: &&Value| choice["index"].as_u64().unwrap_or(0) == 0;
        let Some(choice) = items(&chunk["choices"]).iter().find(is_first) else {
            return;
        };
        keep(&mut self.finish_reason, &choice["finish_reason"]);
        let delta = &choice["delta"];
        self.content += text(&delta["content"]);
        self.content += text(&delta["refusal"]);
        for piece in items(&delta["tool_calls"]) {
            let function = piece.get("function").unwrap_or(&piece["custom"]);
            self.add_to_call(piece["index"].as_u64(), text(&piece["id"]), function);
        }
        if delta["function_call"].is_object() {
            self.add_to_call(None, "", &delta["function_call"]);
        }
    }

    /// Some servers give every call the same index, or none, and tell them apart by id.
    fn add_to_call(&mut self, index: Option<u64>, id: &str, function: &Value) {
        let name = text(&function["name"]);
        let is_continued = |call: &StreamedCall| {
            call.index == index && (id.is_empty() || call.id.is_empty() || call.id == id || name.is_empty())
        };
        let at = self.calls.iter().rposition(is_continued).unwrap_or_else(|| {
            self.calls.push(StreamedCall {
                index,
                ..StreamedCall::default()
            });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.id.is_empty() {
            call.id = id.into();
        }
        // Some repeat the name in each piece.
        if call.name != name {
            call.name += name;
        }
        match &function["arguments"] {
            Value::Null => {}
            Value::String(piece) => call.arguments += piece,
            whole => call.arguments = whole.to_string(),
        }
        if let Some(piece) = function["input"].as_str() {
            *call.input.get_or_insert_default() += piece;
        }
    }
}

impl StreamedCall {
    fn whole(&self) -> Value {
        json!({"id": self.id, "function": {"name": self.name, "arguments": self.arguments, "input": self.input}})
    }
}

/// Takes a later chunk's value, if it has one.
fn keep(kept: &mut Value, later: &Value) {
    if !later.is_null() && later != "" {
        *kept = later.clone();
    }
}
