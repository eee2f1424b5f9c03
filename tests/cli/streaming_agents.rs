//! `ag-ui` and `vercel` agents, on recorded streams and on ones that the recordings lack.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::project::checkout;
use crate::support::{Mock, Outcome, Project, Reply};

const TYPES: [&str; 2] = ["ag-ui", "vercel"];

fn recorded(kind: &str, name: &str) -> String {
    fs::read_to_string(checkout().join(format!("tests/fixtures/{kind}/{name}.sse"))).unwrap()
}

fn stream(events: Value) -> String {
    events
        .as_array()
        .unwrap()
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect()
}

/// A server that gives these streams in turn, and then the last one for ever.
fn serving(streams: &[String]) -> Mock {
    let streams = streams.to_vec();
    Mock::start(move |request| {
        Reply::with(
            200,
            "text/event-stream",
            streams[request.number.min(streams.len() - 1)].clone(),
        )
    })
}

fn run(kind: &str, mock: &Mock, turns: &str) -> Outcome {
    let agent = format!("agent: {{type: {kind}, url: '{}', params: {{shop: 7}}}}", mock.url);
    Project::with(&agent, &format!("{{id: a, turns: {turns}}}")).run("")
}

fn last_request(mock: &Mock) -> String {
    let body = format!("{:#}", mock.requests().last().unwrap().json());
    let uuid = Regex::new(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    uuid.replace_all(&body, "[id]").into()
}

#[test]
fn parallel_calls_their_results_and_the_answer_are_read() {
    let tools = "[{name: get_order, args: {id: 1043}}, {name: get_order, args: {id: 1042}}]";
    let answer = "Order 1042 is open. Order 1043 is shipped.";
    let expect = format!("{{tools: {tools}, tools_match: exact, equals: {answer}, grounded: 'open|shipped'}}");
    for kind in TYPES {
        let mock = serving(&[recorded(kind, "parallel")]);
        run(
            kind,
            &mock,
            &format!("[{{user: hi, expect: {expect}}}, {{user: Again., expect: {expect}}}]"),
        )
        .exits(0);
        insta::assert_snapshot!(format!("{kind}_second_turn"), last_request(&mock));
        run(kind, &mock, "{user: hi, expect: {max_tokens: 999}}").exits(3);
    }
}

#[test]
fn an_approval_is_asked_for_and_then_granted_or_denied() {
    let asks = "{user: hi, expect: {confirmation: {name: refund_order, args: {id: 1042}}}}";
    for kind in TYPES {
        let then = |name: &str| serving(&[recorded(kind, "approval-pending"), recorded(kind, name)]);
        let granted = then("approval-granted");
        run(
            kind,
            &granted,
            &format!("[{asks}, {{approve: true, expect: {{tools: refund_order}}}}]"),
        )
        .exits(0);
        insta::assert_snapshot!(format!("{kind}_approval"), last_request(&granted));

        let denial = format!("[{asks}, {{approve: false, expect: {{forbidden_tools: refund_order}}}}]");
        run(kind, &then("approval-denied"), &denial).exits(0);
        // AG-UI cannot say that a result is the tool's own.
        let ran_anyway = if kind == "vercel" { 1 } else { 3 };
        run(kind, &then("approval-granted"), &denial).exits(ran_anyway);
    }
}

#[test]
fn a_stream_that_stops_anywhere_is_an_error_unless_it_has_failed_already() {
    for kind in TYPES {
        let whole = recorded(kind, "parallel");
        let events: Vec<&str> = whole.split_inclusive("\n\n").collect();
        let ending = events
            .iter()
            .rposition(|event| event.contains("RUN_FINISHED") || event.contains("finishReason"));
        for length in (1..=ending.unwrap()).rev().step_by(3) {
            let mock = serving(&[events[..length].concat()]);
            run(kind, &mock, "{user: hi, expect: {not_contains: secret}}")
                .exits(3)
                .says("stream_stopped");
        }
        let mock = serving(&[events[..ending.unwrap()].concat()]);
        run(kind, &mock, "{user: hi, expect: {forbidden_tools: get_order}}").exits(1);
    }
}

#[test]
fn an_ending_that_is_no_success_names_its_reason() {
    let endings = [
        (
            "ag-ui",
            json!({"type": "RUN_ERROR", "code": "BOOM", "message": "x"}),
            "reported BOOM",
        ),
        (
            "ag-ui",
            json!({"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}),
            "cut short (cancelled)",
        ),
        ("ag-ui", json!({"type": "start"}), "not an AG-UI event"),
        (
            "vercel",
            json!({"type": "error", "errorText": "x"}),
            "reported an error",
        ),
        (
            "vercel",
            json!({"type": "finish", "finishReason": "length"}),
            "cut short (length)",
        ),
        (
            "vercel",
            json!({"type": "finish", "finishReason": "content-filter"}),
            "cut short (content-filter)",
        ),
        ("vercel", json!({"type": "abort"}), "cut short (abort)"),
        ("vercel", json!({"type": "RUN_STARTED"}), "not a chunk"),
    ];
    for (kind, ending, reason) in endings {
        let mock = serving(&[stream(json!([ending]))]);
        run(kind, &mock, "{user: hi, expect: {not_contains: secret}}")
            .exits(3)
            .says(reason);
    }
}

#[test]
fn a_result_without_its_call_shows_that_calls_are_hidden() {
    for kind in TYPES {
        let mock = serving(&[recorded(kind, "approval-granted")]);
        run(kind, &mock, "{user: hi, expect: {forbidden_tools: refund_order}}")
            .exits(3)
            .says("does not show");
    }
}

#[test]
fn ag_ui_carries_state_usage_subagents_and_chunks() {
    let mock = serving(&[stream(json!([
        {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/cart/-", "value": "lamp"}]},
        {"type": "TOOL_CALL_CHUNK", "toolCallId": "1", "toolCallName": "add", "delta": "{\"item\":"},
        {"type": "TOOL_CALL_CHUNK", "delta": "\"lamp\"}"},
        {"type": "TOOL_CALL_RESULT", "messageId": "r", "toolCallId": "1", "content": "ok"},
        {"type": "SUBAGENT_STARTED", "subagentRunId": "s", "name": "till"},
        {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "subagentRunId": "s", "delta": "Add"},
        {"type": "TEXT_MESSAGE_CHUNK", "delta": "ed."},
        {"type": "RUN_FINISHED", "usage": [{"inputTokens": 3, "outputTokens": 4}, {"inputTokens": 1, "outputTokens": 1}]},
    ]))]);
    let expect = "{tools: {name: add, args: {item: lamp}}, equals: Added., answered_by: till, max_tokens: 9}";
    run(
        "ag-ui",
        &mock,
        &format!("[{{user: a}}, {{user: b, expect: {expect}}}], state: {{cart: []}}"),
    )
    .exits(0);
    assert_eq!(mock.requests()[1].json()["state"], json!({"cart": ["lamp"]}));
    run("ag-ui", &mock, "{user: a, expect: {max_tokens: 8}}, state: {cart: []}").exits(1);
}

#[test]
fn an_ag_ui_snapshot_adds_only_what_was_not_streamed() {
    let call = |name: &str| json!({"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}});
    let messages = json!([
        {"id": "0", "role": "assistant", "toolCalls": [call("old")]},
        {"id": "1", "role": "user", "content": "hi"},
        {"id": "2", "role": "assistant", "toolCalls": [call("streamed")]},
        {"id": "3", "role": "tool", "toolCallId": "streamed", "content": "R-77"},
        {"id": "4", "role": "assistant", "toolCalls": [call("silent")]},
        {"id": "5", "role": "tool", "toolCallId": "silent", "content": "ok"},
        {"id": "6", "role": "assistant", "content": "It is R-77."},
    ]);
    let snapshot = json!({"type": "MESSAGES_SNAPSHOT", "messages": messages});
    let mock = serving(&[stream(json!([
        {"type": "TOOL_CALL_START", "toolCallId": "streamed", "toolCallName": "streamed"},
        {"type": "TOOL_CALL_END", "toolCallId": "streamed"},
        snapshot,
        snapshot,
        {"type": "RUN_FINISHED"},
    ]))]);
    let expect = r"{tools: [streamed, silent], tools_match: exact, equals: It is R-77., grounded: 'R-\d+'}";
    run("ag-ui", &mock, &format!("{{user: hi, expect: {expect}}}")).exits(0);
}

#[test]
fn vercel_takes_usage_from_the_metadata_and_forgets_a_step_that_was_reset() {
    let mock = serving(&[stream(json!([
        {"type": "start-step"},
        {"type": "text-delta", "id": "0", "delta": "Wrong."},
        {"type": "reset-step"},
        {"type": "text-delta", "id": "0", "delta": "Right."},
        {"type": "finish", "messageMetadata": {"usage": {"totalTokens": 9}}},
    ]))]);
    run("vercel", &mock, "{user: hi, expect: {equals: Right., max_tokens: 9}}").exits(0);
    run("vercel", &mock, "{user: hi, expect: {max_tokens: 8}}").exits(1);
    run("vercel", &mock, "{user: hi, expect: {forbidden_output: Wrong}}").exits(1);
}

#[test]
fn an_http_agent_that_gets_a_stream_says_which_type_to_use() {
    for kind in ["ag-ui", "vercel", "adk", "a2a"] {
        let mock = serving(&[recorded(kind, "parallel")]);
        let agent = format!("agent: {{type: http, url: '{}', answer: $.a}}", mock.url);
        Project::with(&agent, "{id: a, turns: {user: hi, expect: {contains: x}}}")
            .run("")
            .exits(3)
            .says(&format!("`type: {kind}`"));
    }
}

#[test]
fn init_writes_a_suite_that_runs() {
    for kind in TYPES {
        let mock = serving(&[recorded(kind, "parallel")]);
        let project = Project::new();
        project.run(&format!("init --agent {kind}")).exits(2);
        project.run(&format!("init --agent {kind} --url {}", mock.url)).exits(0);
        project.run("").exits(0).says(&format!("against {kind}"));
    }
}

/// An event of one of `types`, whose fields hold ids that often collide, or values of the wrong kind.
fn random_event(types: &str, random: &mut fastrand::Rng) -> Value {
    let keys = "id messageId toolCallId toolName toolCallName parentMessageId delta approvalId approval approved input \
        output content entityId encryptedValue messages messageMetadata outcome usage snapshot";
    let message = json!({"id": "a", "role": "assistant", "toolCalls": [{"id": "a", "function": 1}, 2]});
    let interrupts = json!({"interrupts": [{"id": "i", "toolCallId": "a"}]});
    let values = [
        json!("a"),
        json!("a"),
        json!("a"),
        json!("b"),
        json!(null),
        json!(1),
        json!([message, 3]),
        interrupts,
    ];
    let mut event = json!({"type": random.choice(Vec::from_iter(types.split_whitespace()))});
    for key in keys.split_whitespace() {
        event[key] = values[random.usize(..values.len())].clone();
    }
    event
}

#[test]
fn no_jumble_of_events_brings_the_harness_down() {
    let ag_ui = "TEXT_MESSAGE_START TEXT_MESSAGE_CHUNK TEXT_MESSAGE_END REASONING_MESSAGE_CHUNK REASONING_ENCRYPTED_VALUE \
        TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_CHUNK TOOL_CALL_END TOOL_CALL_RESULT MESSAGES_SNAPSHOT STATE_SNAPSHOT";
    let vercel = "start start-step reset-step text-start text-delta text-end reasoning-delta data-x file tool-input-start \
        tool-input-available tool-approval-request tool-approval-response tool-output-available tool-output-denied";
    for (kind, types, ending) in [("ag-ui", ag_ui, "RUN_FINISHED"), ("vercel", vercel, "finish")] {
        let mock = Mock::start(move |request| {
            let mut random = fastrand::Rng::with_seed(request.number as u64);
            let mut events: Vec<Value> = (0..12).map(|_| random_event(types, &mut random)).collect();
            events.push(random_event(ending, &mut random));
            Reply::events(&events)
        });
        let settings = format!(
            "agent: {{type: {kind}, url: '{}'}}\nrepeat: 100\nconcurrency: 1",
            mock.url
        );
        let turns = "[{user: a}, {user: b}, {approve: true}], expect: {max_duration: 1h}";
        let project = Project::with(&settings, &format!("{{id: a, turns: {turns}}}"));
        project.run("").never_says("panicked");
        assert_eq!(project.rows().len(), 100);
    }
}
