//! Reads a Chat Completions reply.

use serde::Deserialize;
use serde_json::{Value, json};

use super::completion::{Completion, arguments, fill_blank_arguments, reported, text_of};
use crate::agent::reply::parse;
use crate::conversation::{AnswerEnd, CallStatus, Fault, ToolCall, Usage};

#[derive(Deserialize)]
struct Reply {
    choices: Option<Vec<Choice>>,
    usage: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Message>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    content: Value,
    refusal: Option<String>,
    reasoning: Value,
    reasoning_content: Value,
    tool_calls: Option<Vec<Asked>>,
    /// What a request with the older `functions` gets in place of `tool_calls`.
    function_call: Option<Function>,
}

#[derive(Deserialize)]
struct Asked {
    id: Option<String>,
    #[serde(alias = "custom")]
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default)]
    arguments: Value,
    /// What a custom tool takes in place of arguments.
    input: Option<String>,
}

#[derive(Default, Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    #[serde(default)]
    prompt_tokens_details: Value,
}

pub fn read(body: &[u8]) -> Result<Completion, Fault> {
    let unreadable = |problem: &str| Fault::unreadable(problem).with_detail(String::from_utf8_lossy(body));
    let reply: Reply = parse(body, "a chat completion")?;
    let Some(choice) = reply.choices.into_iter().flatten().next() else {
        return Err(match &reply.error {
            Some(error) => reported(error),
            None => unreadable("the reply should be a chat completion, but has no choices"),
        });
    };
    let finish_reason = choice.finish_reason.as_deref().unwrap_or("stop");
    let end = AnswerEnd::of(finish_reason);
    let error = reply.error.or(choice.error).as_ref().map(reported);
    if choice.message.is_none() && end == AnswerEnd::Whole && error.is_none() {
        return Err(unreadable("the reply should be a chat completion, but has no message"));
    }
    let tokens = reply.usage.unwrap_or_default();
    let completion = Completion {
        usage: Usage {
            cached_input_tokens: tokens.prompt_tokens_details["cached_tokens"].as_u64(),
            ..Usage::of_one_call(tokens.prompt_tokens, tokens.completion_tokens, tokens.total_tokens)
        },
        end,
        error,
        ..choice.message.unwrap_or_default().into()
    };
    if completion.calls.is_empty() && matches!(finish_reason, "tool_calls" | "function_call") {
        return Err(unreadable("the reply says that it calls a tool, but holds no call"));
    }
    Ok(completion)
}

impl From<Message> for Completion {
    fn from(message: Message) -> Self {
        let mut completion = Self::default();
        if let Some(thought) = message.reasoning.as_str().or(message.reasoning_content.as_str()) {
            completion.thought = thought.into();
        }
        match (message.refusal, message.content) {
            (Some(refusal), _) if !refusal.is_empty() => completion.text = refusal,
            (_, Value::String(text)) => completion.text = text,
            (_, parts) => {
                completion.text = text_of(&parts);
                // Mistral puts its thoughts among the parts.
                for part in parts.as_array().into_iter().flatten() {
                    completion.thought += &text_of(&part["thinking"]);
                }
            }
        }
        completion.separate_thought();
        for asked in message.tool_calls.into_iter().flatten() {
            completion.calls.push(asked.function.proposed(asked.id));
        }
        if let Some(function) = message.function_call
            && completion.calls.is_empty()
        {
            completion.calls.push(function.proposed(None));
        }
        completion
    }
}

impl Function {
    fn proposed(self, id: Option<String>) -> ToolCall {
        let args = match self.input {
            Some(input) => json!({"input": input}),
            None => arguments(&self.arguments),
        };
        ToolCall {
            id: id.unwrap_or_default(),
            name: self.name,
            args: Some(args),
            result: None,
            status: CallStatus::Proposed,
            batch: Some(0),
            nested: false,
        }
    }
}

/// The reply's message, as the next request holds it. Providers want their reasoning and signatures back unchanged.
pub(super) fn echo(mut reply: Value) -> Vec<Value> {
    let Some(Value::Object(mut message)) = reply.pointer_mut("/choices/0/message").map(Value::take) else {
        return Vec::new();
    };
    // Some servers send an empty `tool_calls`, which others refuse.
    message.retain(|key, value| key == "content" || !value.is_null() && *value != json!([]));
    message.entry("role").or_insert("assistant".into());
    let has_call = message.contains_key("tool_calls") || message.contains_key("function_call");
    if !has_call && message.get("content").is_none_or(Value::is_null) {
        message.insert("content".into(), "".into());
    }
    if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
        for function in calls.iter_mut().filter_map(|call| call.get_mut("function")) {
            fill_blank_arguments(function);
        }
    }
    vec![message.into()]
}
