//! Gemini's `generateContent`. A stream is a series of the same replies, each with the next parts.

use serde_json::{Value, json};

use super::history::History;
use super::{items, text, unfinished};
use crate::agent::openai::{Completion, reported};
use crate::conversation::{AnswerEnd, CallStatus, Fault, ToolCall, Usage};

pub fn history(request: &Value) -> History {
    let mut history = History::default();
    for content in items(&request["contents"]) {
        for part in items(&content["parts"]) {
            // The API takes either spelling, and LiteLLM sends the second.
            if let Some(answer) = part.get("functionResponse").or(part.get("function_response")) {
                history.answer(text(&answer["id"]), text(&answer["name"]), answer["response"].clone());
                continue;
            }
            history.spoke();
            if let Some(call) = part.get("functionCall").or(part.get("function_call")) {
                history.ask(text(&call["id"]), text(&call["name"]), arguments(call));
            }
        }
    }
    history
}

fn arguments(call: &Value) -> Value {
    call.get("args").cloned().unwrap_or_else(|| json!({}))
}

/// Without `alt=sse`, a stream comes as one list.
pub fn read_whole(body: &[u8]) -> Result<Completion, Fault> {
    match serde_json::from_slice(body) {
        Ok(Value::Array(chunks)) => Ok(read_chunks(&chunks)),
        Ok(reply) if reply.get("candidates").or(reply.get("promptFeedback")).is_some() => {
            let mut completion = read_chunks(&[reply]);
            if completion.end == AnswerEnd::NotSeen {
                completion.end = AnswerEnd::Whole;
            }
            Ok(completion)
        }
        _ => Err(Fault::unreadable("the reply has no candidates")),
    }
}

pub fn read_chunks(chunks: &[Value]) -> Completion {
    let mut completion = Completion {
        usage: usage(&Value::Null),
        ..unfinished()
    };
    for chunk in chunks {
        let candidate = &chunk["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            read_part(part, &mut completion);
        }
        let queries = &candidate["groundingMetadata"]["webSearchQueries"];
        if !items(queries).is_empty() && completion.calls.iter().all(|call| call.name != SEARCH) {
            completion.calls.push(hosted("", SEARCH, json!({"queries": queries})));
        }
        if let Some(reason) = candidate["finishReason"].as_str() {
            completion.end = AnswerEnd::of(reason);
        }
        if let Some(reason) = chunk["promptFeedback"]["blockReason"].as_str() {
            completion.end = AnswerEnd::Cut(reason.into());
        }
        if chunk["usageMetadata"]["promptTokenCount"].is_u64() {
            completion.usage = usage(&chunk["usageMetadata"]);
        }
        if chunk["error"].is_object() {
            completion.error = Some(reported(&chunk["error"]));
        }
    }
    completion
}

/// The names under which a request offers the provider's own tools.
const SEARCH: &str = "google_search";
const CODE: &str = "code_execution";

fn read_part(part: &Value, completion: &mut Completion) {
    if part["thought"] != true {
        completion.text += text(&part["text"]);
    }
    // Vertex can stream a call's arguments, in further parts that have no name. They are not put together.
    let call = &part["functionCall"];
    if let Some(name) = call["name"].as_str() {
        let is_streamed = call["willContinue"] == true || call.get("partialArgs").is_some();
        completion.calls.push(ToolCall {
            id: text(&call["id"]).into(),
            name: name.into(),
            args: if is_streamed { None } else { Some(arguments(call)) },
            result: None,
            status: CallStatus::Proposed,
            batch: Some(0),
            nested: false,
        });
    }
    if let Some(code) = part.get("executableCode") {
        let args = json!({"code": code["code"]});
        completion.calls.push(hosted(text(&code["id"]), CODE, args));
    }
    if let Some(call) = part.get("toolCall") {
        let name = match text(&call["toolType"]) {
            "GOOGLE_SEARCH_WEB" => SEARCH.into(),
            other => call["toolName"].as_str().map_or(other.to_lowercase(), str::to_owned),
        };
        completion.calls.push(hosted(text(&call["id"]), &name, arguments(call)));
    }
    let mut hosted_calls = completion.calls.iter_mut();
    if let Some(result) = part.get("codeExecutionResult").or(part["toolResponse"].get("response"))
        && let Some(call) = hosted_calls.find(|call| call.status == CallStatus::Made && call.result.is_none())
    {
        call.result = Some(result.clone());
    }
}

/// A call that the provider ran itself.
fn hosted(id: &str, name: &str, args: Value) -> ToolCall {
    ToolCall {
        id: id.into(),
        name: name.into(),
        args: Some(args),
        result: None,
        status: CallStatus::Made,
        batch: Some(0),
        nested: false,
    }
}

/// Gemini leaves out a count of 0, and counts thoughts and its own tools' results apart.
fn usage(tokens: &Value) -> Usage {
    let count = |key: &str| tokens[key].as_u64().unwrap_or(0);
    if tokens.is_null() {
        return Usage::of_one_call(None, None, None);
    }
    let input = count("promptTokenCount").saturating_add(count("toolUsePromptTokenCount"));
    let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
    Usage {
        cached_input_tokens: Some(count("cachedContentTokenCount")),
        ..Usage::of_one_call(Some(input), Some(output), tokens["totalTokenCount"].as_u64())
    }
}
