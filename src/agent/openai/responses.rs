//! Reads a Responses API reply.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::completion::{Completion, arguments, fill_blank_arguments, reported, text_of};
use crate::agent::reply::parse;
use crate::conversation::{AnswerEnd, CallStatus, Fault, ToolCall, Usage};

#[derive(Deserialize)]
struct Reply {
    status: Option<String>,
    #[serde(default)]
    incomplete_details: Value,
    output: Option<Vec<Value>>,
    #[serde(default)]
    usage: Value,
    error: Option<Value>,
}

pub fn read(body: &[u8]) -> Result<Completion, Fault> {
    let reply: Reply = parse(body, "a response object")?;
    let status = reply.status.as_deref().unwrap_or("completed");
    let count = |key: &str| reply.usage[key].as_u64();
    let mut completion = Completion {
        usage: Usage {
            cached_input_tokens: reply.usage["input_tokens_details"]["cached_tokens"].as_u64(),
            ..Usage::of_one_call(count("input_tokens"), count("output_tokens"), count("total_tokens"))
        },
        end: AnswerEnd::of(reply.incomplete_details["reason"].as_str().unwrap_or(status)),
        error: reply.error.as_ref().map(reported),
        ..Completion::default()
    };
    let output = reply.output.unwrap_or_default();
    if output.is_empty() && completion.end == AnswerEnd::Whole && completion.error.is_none() {
        return Err(Fault::unreadable("the response has no output").with_detail(String::from_utf8_lossy(body)));
    }
    read_text(&output, &mut completion);
    read_calls(&output, &mut completion);
    Ok(completion)
}

fn kind(item: &Value) -> &str {
    item["type"].as_str().unwrap_or_default()
}

fn read_text(output: &[Value], completion: &mut Completion) {
    for item in output {
        match kind(item) {
            "reasoning" => {
                add_line(&mut completion.thought, &text_of(&item["summary"]));
                add_line(&mut completion.thought, &text_of(&item["content"]));
            }
            "message" if item["phase"] == "commentary" => {
                add_line(&mut completion.commentary, &text_of(&item["content"]));
            }
            "message" => add_line(&mut completion.text, &text_of(&item["content"])),
            _ => {}
        }
    }
    completion.separate_thought();
}

fn add_line(text: &mut String, line: &str) {
    if !text.is_empty() && !line.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
}

fn read_calls(output: &[Value], completion: &mut Completion) {
    // A call that has a `call_id` is answered by an item of its own: the provider's, if one is here, or the client's.
    let answers: HashMap<&str, &Value> = output
        .iter()
        .filter(|item| kind(item).ends_with("_output"))
        .filter_map(|item| Some((item["call_id"].as_str()?, item)))
        .collect();
    let mut batch = 0;
    for item in output {
        let Some(mut call) = read_call(item) else {
            batch += 1;
            continue;
        };
        call.batch = Some(batch);
        match item["call_id"].as_str().map(|id| answers.get(id)) {
            Some(Some(answer)) => call.result = answer.get("output").cloned(),
            Some(None) => {
                call.status = CallStatus::Proposed;
                completion.needs_special_client |= kind(item) != "function_call";
            }
            None if kind(item) == "mcp_approval_request" => call.status = CallStatus::AwaitingApproval,
            None if kind(item) == "function_call" => call.status = CallStatus::Proposed,
            // It holds its own result, so it had ended before the next began.
            None => batch += 1,
        }
        completion.calls.push(call);
    }
}

/// `None` if the item is not a call.
fn read_call(item: &Value) -> Option<ToolCall> {
    let first_of = |keys: &[&str]| keys.iter().map(|key| &item[key]).find(|value| !value.is_null());
    let built_in_tool = match kind(item) {
        "mcp_approval_request" => "mcp",
        other => other.strip_suffix("_call")?,
    };
    // An approved call is known by the id under which it waited.
    let id = first_of(&["call_id", "approval_request_id", "id"]);
    Some(ToolCall {
        id: id.and_then(Value::as_str).unwrap_or_default().into(),
        name: item["name"].as_str().unwrap_or(built_in_tool).into(),
        args: read_arguments(item),
        result: first_of(&["output", "outputs", "results", "error"]).cloned(),
        ..ToolCall::default()
    })
}

/// Each built-in tool has its own field for them.
fn read_arguments(item: &Value) -> Option<Value> {
    if let Some(given) = item.get("arguments") {
        return Some(arguments(given));
    }
    let keys = ["action", "actions", "operation", "input", "queries", "code"];
    let key = keys.into_iter().find(|key| !item[key].is_null())?;
    match &item[key] {
        Value::Object(_) => Some(item[key].clone()),
        other => Some(json!({key: other})),
    }
}

/// The reply's items, as the next request holds them. Providers want their reasoning and phases back unchanged.
pub(super) fn echo(mut reply: Value) -> Vec<Value> {
    let Some(Value::Array(mut items)) = reply.get_mut("output").map(Value::take) else {
        return Vec::new();
    };
    // Such an item only points to reasoning that the provider did not keep.
    if reply["store"] == false {
        let holds_reasoning = |item: &Value| item["encrypted_content"].is_string() || item["content"][0].is_object();
        items.retain(|item| kind(item) != "reasoning" || holds_reasoning(item));
    }
    items.iter_mut().for_each(fill_blank_arguments);
    items
}
