//! Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::history::{History, result_of};
use super::{items, text, unfinished};
use crate::agent::openai::{Completion, reported};
use crate::conversation::{AnswerEnd, CallStatus, Fault, ToolCall, Usage};

pub fn history(request: &Value) -> History {
    let mut history = History::default();
    for message in items(&request["messages"]) {
        if message["content"].is_string() || message["role"] == "assistant" {
            history.spoke();
        }
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "tool_use" => history.ask(text(&block["id"]), text(&block["name"]), block["input"].clone()),
                "tool_result" => history.answer(text(&block["tool_use_id"]), "", result_of(&block["content"])),
                _ => history.spoke(),
            }
        }
    }
    history
}

pub fn read(message: &Value) -> Result<Completion, Fault> {
    let Some(blocks) = message["content"].as_array() else {
        return Err(Fault::unreadable("the reply should be a message, but has no content"));
    };
    let mut completion = Completion {
        usage: usage(&message["usage"]),
        end: AnswerEnd::of(text(&message["stop_reason"])),
        ..Completion::default()
    };
    let mut batch = 0;
    for block in blocks {
        let call = |status| ToolCall {
            id: text(&block["id"]).into(),
            name: text(&block["name"]).into(),
            args: Some(block["input"].clone()),
            result: None,
            status,
            batch: Some(batch),
            nested: false,
        };
        match text(&block["type"]) {
            "text" => completion.text += text(&block["text"]),
            "tool_use" => completion.calls.push(call(CallStatus::Proposed)),
            // The provider runs these itself, and the result follows in the same reply.
            "server_tool_use" | "mcp_tool_use" => completion.calls.push(call(CallStatus::Made)),
            kind if kind.ends_with("_tool_result") => {
                let mut calls = completion.calls.iter_mut();
                if let Some(call) = calls.rfind(|call| block["tool_use_id"] == *call.id) {
                    call.result = Some(result_of(&block["content"]));
                }
                batch += 1;
            }
            _ => {}
        }
    }
    Ok(completion)
}

/// `input_tokens` leaves out the tokens that were written to the cache or read from it.
fn usage(tokens: &Value) -> Usage {
    let count = |key: &str| tokens[key].as_u64();
    let cached = count("cache_read_input_tokens").unwrap_or(0);
    let through_cache = cached.saturating_add(count("cache_creation_input_tokens").unwrap_or(0));
    let input = count("input_tokens").map(|uncached| uncached.saturating_add(through_cache));
    Usage {
        cached_input_tokens: input.and(Some(cached)),
        ..Usage::of_one_call(input, count("output_tokens"), None)
    }
}

pub fn read_stream(events: &[Value]) -> Result<Completion, Fault> {
    let mut blocks: BTreeMap<u64, Block> = BTreeMap::new();
    let mut tokens = Map::new();
    let mut stop_reason = Value::Null;
    for event in events {
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => {
                count(&mut tokens, &event["message"]["usage"]);
                // A call that the provider's own code made comes whole, with the start.
                stop_reason = event["message"]["stop_reason"].clone();
                blocks.extend((0..).zip(items(&event["message"]["content"]).iter().map(Block::new)));
            }
            "content_block_start" => drop(blocks.insert(index, Block::new(&event["content_block"]))),
            "content_block_delta" => blocks.entry(index).or_default().add(&event["delta"]),
            "message_delta" => {
                count(&mut tokens, &event["usage"]);
                stop_reason = event["delta"]["stop_reason"].clone();
            }
            "error" => {
                return Ok(Completion {
                    error: Some(reported(&event["error"])),
                    ..unfinished()
                });
            }
            _ => {}
        }
    }
    if stop_reason.is_null() && events.iter().all(|event| event["type"] != "message_stop") {
        return Ok(unfinished());
    }
    let content: Vec<Value> = blocks.into_values().map(Block::whole).collect();
    read(&json!({"content": content, "usage": tokens, "stop_reason": stop_reason}))
}

/// A later count is a total, and leaves out what has not changed.
fn count(tokens: &mut Map<String, Value>, later: &Value) {
    for (key, count) in later.as_object().into_iter().flatten() {
        if !count.is_null() {
            tokens.insert(key.clone(), count.clone());
        }
    }
}

#[derive(Default)]
struct Block {
    start: Map<String, Value>,
    text: String,
    input: String,
}

impl Block {
    fn new(start: &Value) -> Self {
        Self {
            start: start.as_object().cloned().unwrap_or_default(),
            text: text(&start["text"]).into(),
            input: String::new(),
        }
    }

    fn add(&mut self, delta: &Value) {
        self.text += text(&delta["text"]);
        self.input += text(&delta["partial_json"]);
    }

    fn whole(mut self) -> Value {
        self.start.insert("text".into(), self.text.into());
        if !self.input.is_empty() {
            self.start.insert("input".into(), ToolCall::parse_args(&self.input));
        }
        self.start.into()
    }
}
