//! What the traffic shows of an agent that reports only its answer. The real SDKs are in the live group `proxy`.

use serde_json::{Value, json};

use super::{chat, sender, user};
use crate::support::{Mock, Project, Reply};

/// A model that gives these replies in turn. A list is a stream of events.
fn scripted(replies: &[Value]) -> Mock {
    let replies = replies.to_vec();
    Mock::start(move |request| match &replies[request.number % replies.len()] {
        Value::Array(events) => Reply::events(events),
        whole => Reply::json(whole.clone()),
    })
}

/// Grades the recorded conversation again, with other checks on its last turn.
#[track_caller]
fn regrade(project: &Project, expect: Value, code: i32) -> crate::support::Outcome {
    let mut scenario = project.json("s.yaml");
    scenario["turns"].as_array_mut().unwrap().last_mut().unwrap()["expect"] = expect;
    project.write("s.yaml", scenario.to_string());
    project.run("rescore seen --run-id again").exits(code)
}

fn seen(replies: &[Value], turns: &[Value]) -> Project {
    let project = sender(&scripted(replies), turns, json!({"contains": "open"}));
    project.run("--run-id seen").exits(0);
    project
}

fn asks(calls: &[(&str, &str)]) -> Value {
    let call = |(id, name): &(&str, &str)| json!({"id": id, "function": {"name": name, "arguments": "{}"}});
    json!({"role": "assistant", "tool_calls": calls.iter().map(call).collect::<Value>()})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn completion(message: Value) -> Value {
    json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})
}

fn says(text: &str) -> Value {
    completion(json!({"content": text}))
}

/// The model asks for orders 1 and 2 at once, and answers when it has them. Each reply is 100 + 10 tokens, 40 cached.
fn shows_two_parallel_calls(replies: &[Value], requests: Value) {
    let project = seen(replies, &[requests]);
    let usage = json!({"input_tokens": 200, "output_tokens": 20, "total_tokens": 220, "model_calls": 2, "cached_input_tokens": 80});
    assert_eq!(project.row("a")["usage"], usage);
    let call = |id: u32, result: &str| json!({"name": "get_order", "args": {"id": id}, "result": {"status": result}});
    regrade(
        &project,
        json!({"tools": [call(2, "sent"), call(1, "open")], "tools_match": "exact"}),
        0,
    );
    regrade(&project, json!({"tools": call(1, "sent")}), 1);
}

const OPEN: &str = r#"{"status": "open"}"#;
const SENT: &str = r#"{"status": "sent"}"#;

#[test]
fn chat_completions_streamed() {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}}});
    let piece = |call: Value| json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]});
    let end = |reason: &str| json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
    let interleaved = json!([
        piece(json!({"index": 0, "id": "a", "function": {"name": "get_order", "arguments": "{\"id\""}})),
        piece(json!({"index": 1, "id": "b", "function": {"name": "get_order", "arguments": "{\"id\": 2}"}})),
        piece(json!({"index": 0, "function": {"arguments": ": 1}"}})),
        end("tool_calls"),
        usage
    ]);
    let under_one_index = json!([
        piece(json!({"index": 0, "id": "a", "function": {"name": "get_order", "arguments": "{\"id\": 1}"}})),
        piece(json!({"index": 0, "id": "b", "function": {"name": "get_order", "arguments": "{\"id\": 2}"}})),
        end("stop"),
        usage
    ]);
    for calls in [interleaved, under_one_index] {
        let requests = json!([chat(json!([])), chat(json!([result("b", SENT), result("a", OPEN)]))]);
        shows_two_parallel_calls(&[calls, json!([end("stop"), usage])], requests);
    }
}

#[test]
fn responses_whose_history_the_provider_keeps() {
    let call = |id: &str, order: u32| json!({"type": "function_call", "call_id": id, "name": "get_order", "arguments": json!({"id": order}).to_string()});
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 40}});
    let replies = [
        json!([
            {"type": "response.output_item.done", "item": call("a", 1)},
            {"type": "response.output_item.done", "item": call("b", 2)},
            {"type": "response.completed", "response": {"status": "completed", "output": [], "usage": usage}},
        ]),
        json!({"output": [{"type": "message", "content": [{"text": "Done"}]}], "usage": usage}),
    ];
    let output = |id: &str, text: &str| json!({"type": "function_call_output", "call_id": id, "output": text});
    let requests = json!([
        {"path": "/responses", "body": {"input": "Hi"}},
        {"path": "/responses", "body": {"previous_response_id": "r", "input": [output("a", OPEN), output("b", SENT)]}},
    ]);
    shows_two_parallel_calls(&replies, requests);
}

#[test]
fn anthropic_messages() {
    let usage = json!({"input_tokens": 35, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 25, "output_tokens": 10});
    let call = |id: &str, input: Value| json!({"type": "tool_use", "id": id, "name": "get_order", "input": input});
    let piece = |json: &str| json!({"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": json}});
    let replies = [
        json!([
            {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 35, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 25, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": call("a", json!({"id": 1}))},
            {"type": "ping"},
            {"type": "content_block_start", "index": 1, "content_block": call("b", json!({}))},
            piece("{\"id\":"),
            piece("2}"),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10, "input_tokens": null}},
            {"type": "message_stop"},
        ]),
        json!({"content": [{"type": "text", "text": "Done"}], "stop_reason": "end_turn", "usage": usage}),
    ];
    let results = json!([
        {"type": "tool_result", "tool_use_id": "a", "content": OPEN},
        {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "text", "text": SENT}]},
    ]);
    let requests = json!([
        {"by": "ANTHROPIC_BASE_URL", "path": "/v1/messages"},
        {"by": "ANTHROPIC_BASE_URL", "path": "/messages", "body": {"messages": [{"role": "user", "content": results}]}},
    ]);
    shows_two_parallel_calls(&replies, requests);
}

#[test]
fn gemini_whose_calls_have_no_ids() {
    let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 4, "thoughtsTokenCount": 6});
    let call = |id: u32| json!({"functionCall": {"name": "get_order", "args": {"id": id}}});
    let answer = |status: &str| json!({"functionResponse": {"name": "get_order", "response": {"status": status}}});
    let replies = [
        json!([
            {"candidates": [{"content": {"parts": [call(1)]}}]},
            {"candidates": [{"content": {"parts": [call(2)]}, "finishReason": "STOP"}], "usageMetadata": usage},
        ]),
        json!({"candidates": [{"content": {"parts": [{"text": "Done"}]}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ];
    let contents = json!([{"parts": [call(1), call(2)]}, {"parts": [answer("open"), answer("sent")]}]);
    let requests = json!([
        {"by": "GOOGLE_GEMINI_BASE_URL", "path": "/v1beta/models/m:streamGenerateContent?alt=sse"},
        {"by": "GOOGLE_GEMINI_BASE_URL", "path": "/v1beta/models/m:generateContent", "body": {"contents": contents}},
    ]);
    shows_two_parallel_calls(&replies, requests);
}

#[test]
fn a_tool_that_the_provider_runs_is_a_call() {
    let anthropic = json!({"stop_reason": "end_turn", "content": [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": {"hits": 3}},
    ]});
    let parts = json!([{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}]);
    let requests = json!([
        {"by": "ANTHROPIC_BASE_URL", "path": "/v1/messages"},
        {"by": "GOOGLE_GEMINI_BASE_URL", "path": "/v1beta/models/m:generateContent"},
    ]);
    let project = seen(
        &[anthropic, json!({"candidates": [{"content": {"parts": parts}}]})],
        &[requests],
    );
    let calls =
        json!([{"name": "web_search", "result": {"hits": 3}}, {"name": "code_execution", "result": {"output": "1"}}]);
    regrade(&project, json!({"tools": calls, "tools_match": "exact"}), 0);
}

#[test]
fn a_nested_agents_calls_come_after_the_call_that_runs_it() {
    let outer = asks(&[("1", "warehouse")]);
    let inner = asks(&[("1", "count")]);
    let replies = [
        completion(outer.clone()),
        completion(inner.clone()),
        says("3"),
        says("Done"),
    ];
    let requests = json!([
        chat(json!([])),
        chat(json!([user("Count")])),
        chat(json!([inner, result("1", "three")])),
        chat(json!([outer, result("1", "in stock")])),
    ]);
    let project = seen(&replies, &[requests]);
    let calls = json!([{"name": "warehouse", "result": "in stock"}, {"name": "count", "result": "three"}]);
    regrade(&project, json!({"tools": calls, "tools_match": "exact"}), 0);
    regrade(&project, json!({"tools": ["count", "warehouse"]}), 1);
}

#[test]
fn calls_of_nested_agents_that_run_at_once_have_no_order() {
    let replies = [
        asks(&[("1", "north"), ("2", "south")]),
        asks(&[("3", "count")]),
        asks(&[("4", "weigh")]),
    ];
    let project = seen(
        &replies.map(completion),
        &[json!([chat(json!([])), chat(json!([])), chat(json!([]))])],
    );
    regrade(&project, json!({"tools": ["weigh", "count"]}), 3).says("any_order");
    regrade(
        &project,
        json!({"tools": ["weigh", "count"], "tools_match": "any_order"}),
        0,
    );
}

#[test]
fn a_call_waited_if_its_result_comes_only_with_the_users_next_word() {
    let refund = asks(&[("1", "refund")]);
    let run = |history: Value| {
        let model = scripted(&[completion(refund.clone()), says("Done")]);
        let project = sender(
            &model,
            &[json!([chat(json!([]))]), json!([chat(history)])],
            json!({"tools": "refund"}),
        );
        let mut scenario = project.json("s.yaml");
        scenario["turns"][0]["expect"] = json!({"confirmation": "refund"});
        project.write("s.yaml", scenario.to_string()).run("")
    };
    run(json!([refund, result("1", "R-77")])).exits(0);
    run(json!([refund, result("1", "The tool call was denied.")]))
        .exits(1)
        .says("refund, was not made")
        .never_says("confirmation:");
    // A tool whose result goes straight to the user has run in the first turn.
    run(json!([refund, result("1", "R-77"), user("Thanks")]))
        .exits(1)
        .says("add a turn that grants or denies it");
}

#[test]
fn nothing_is_known_of_calls_that_the_traffic_could_hide() {
    let no_tools = json!({"path": "/chat/completions", "body": {"messages": []}});
    let project = seen(&[says("Action: refund")], &[json!([no_tools])]);
    regrade(&project, json!({"forbidden_tools": "refund"}), 3).says("offers its model no tools");
    regrade(&project, json!({"max_tokens": 15}), 0);

    let unknown_api = json!({"path": "/interactions", "body": {"tools": [{}]}});
    let project = seen(&[says("Done")], &[json!([chat(json!([])), unknown_api])]);
    regrade(&project, json!({"forbidden_tools": "refund"}), 3).says("could not read");
    regrade(&project, json!({"max_tokens": 1000}), 3);

    let project = seen(&[says("Done")], &[json!([chat(json!([])), {"path": "/embeddings"}])]);
    regrade(&project, json!({"forbidden_tools": "refund", "max_model_calls": 1}), 0);
}

#[test]
fn an_answer_that_the_model_did_not_finish_is_an_error() {
    let cut = |text: &str| json!({"choices": [{"message": {"content": text}, "finish_reason": "length"}]});
    let run = |reply: Value| {
        sender(
            &scripted(&[reply]),
            &[json!([chat(json!([]))])],
            json!({"contains": "open"}),
        )
        .run("")
    };
    run(cut("It is open")).exits(3).says("cut short (length)");
    run(cut("A title for the")).exits(0);
    run(json!([{"choices": [{"delta": {"content": "It is open"}}]}]))
        .exits(3)
        .says("the stream ended before the reply did");
}
