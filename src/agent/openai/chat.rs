//! Reads a Chat Completions reply.

use serde::Deserialize;
use serde_json::Value;

use super::client::{Completion, arguments, reported, text_of};
use crate::agent::new_id;
use crate::agent::reply::parse;
use crate::conversation::{Fault, ToolCall, Usage};

const WHAT: &str = "a chat completion";

#[derive(Deserialize)]
struct Reply {
    choices: Option<Vec<Choice>>,
    usage: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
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
}

#[derive(Deserialize)]
struct Asked {
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default, Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

pub fn read(body: &[u8]) -> Result<Completion, Fault> {
    let reply: Reply = parse(body, WHAT)?;
    let choice = reply.choices.into_iter().flatten().next();
    if let Some(error) = reply
        .error
        .as_ref()
        .or(choice.as_ref().and_then(|choice| choice.error.as_ref()))
    {
        return Err(reported(error));
    }
    let Some(Choice {
        message, finish_reason, ..
    }) = choice
    else {
        return Err(
            Fault::unreadable(format!("the reply should be {WHAT}, but has no choices"))
                .with_detail(String::from_utf8_lossy(body)),
        );
    };
    let to_call = |Asked { id, function }: Asked| ToolCall {
        id: id.unwrap_or_else(new_id),
        name: function.name,
        args: Some(arguments(function.arguments)),
        ..ToolCall::default()
    };
    let calls: Vec<ToolCall> = message.tool_calls.into_iter().flatten().map(to_call).collect();
    let echo = match calls.is_empty() {
        true => Vec::new(),
        false => parse::<Value>(body, WHAT)?
            .pointer("/choices/0/message")
            .cloned()
            .into_iter()
            .collect(),
    };
    let tokens = reply.usage.unwrap_or_default();
    Ok(Completion {
        thought: text_of(if message.reasoning.is_null() {
            message.reasoning_content
        } else {
            message.reasoning
        }),
        text: message
            .refusal
            .filter(|refusal| !refusal.is_empty())
            .unwrap_or_else(|| text_of(message.content)),
        calls,
        hosted_calls: Vec::new(),
        echo,
        usage: Usage::of_one_call(tokens.prompt_tokens, tokens.completion_tokens, tokens.total_tokens),
        cut_off: finish_reason.is_some_and(|reason| reason == "length" || reason == "content_filter"),
    })
}
