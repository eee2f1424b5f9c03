//! Reads a Responses API reply.

use serde::Deserialize;
use serde_json::Value;

use super::client::{Completion, arguments, reported, text_of};
use crate::agent::reply::parse;
use crate::conversation::{Fault, ToolCall, Usage};

#[derive(Deserialize)]
struct Reply {
    status: Option<String>,
    output: Option<Vec<Value>>,
    usage: Option<Usage>,
    error: Option<Value>,
}

pub fn read(body: &[u8]) -> Result<Completion, Fault> {
    let reply: Reply = parse(body, "a response object")?;
    if let Some(error) = &reply.error {
        return Err(reported(error));
    }
    let status = reply.status.as_deref().unwrap_or("completed");
    let Some(output) = reply
        .output
        .filter(|output| status == "incomplete" || status == "completed" && !output.is_empty())
    else {
        return Err(Fault::unreadable("the response is not completed, or has no output")
            .with_detail(String::from_utf8_lossy(body)));
    };
    let usage = Usage {
        model_calls: Some(1),
        ..reply.usage.unwrap_or_default()
    }
    .with_total();
    let mut completion = Completion {
        usage,
        cut_off: status == "incomplete",
        ..Completion::default()
    };
    for item in &output {
        let text = |key: &str| item[key].as_str().map(str::to_owned);
        let call = |name: &str| ToolCall {
            id: text("call_id").or_else(|| text("id")).unwrap_or_default(),
            name: text("name").unwrap_or_else(|| name.into()),
            args: Some(arguments(item.get("arguments").unwrap_or(&item["action"]).clone())),
            result: item.get("output").or(item.get("results")).cloned(),
            ..ToolCall::default()
        };
        match item["type"].as_str().unwrap_or_default() {
            "message" => {
                let separator = if completion.text.is_empty() { "" } else { "\n" };
                completion.text += &(separator.to_owned() + &text_of(item["content"].clone()));
            }
            "reasoning" => {
                completion.thought += &(text_of(item["summary"].clone()) + &text_of(item["content"].clone()))
            }
            "function_call" => completion.calls.push(call("")),
            other => completion.hosted_calls.extend(other.strip_suffix("_call").map(call)),
        }
    }
    Ok(Completion {
        echo: output,
        ..completion
    })
}
