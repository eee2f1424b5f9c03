//! What the JSON replies of an `http` agent show of a turn.

use serde_json::{Value, json};

use crate::support::{Mock, Outcome, Project, Reply};

/// Runs an agent that gives `replies` in turn.
fn run(replies: Value, settings: &str, turns: &str) -> Outcome {
    let mock = Mock::start(move |request| Reply::json(replies[request.number].clone()));
    let agent = format!(
        "agent: {{type: http, url: '{}', answer: $.answer, {settings}}}",
        mock.url
    );
    Project::with(&agent, &format!("{{id: a, turns: {turns}}}")).run("")
}

fn with_messages(messages: &[Value]) -> Value {
    json!({"answer": "ok", "messages": messages})
}

fn asks(calls: &[(&str, &str)]) -> Value {
    let calls: Value = calls
        .iter()
        .map(|(id, name)| json!({"id": id, "name": name, "args": {}}))
        .collect();
    json!({"type": "ai", "tool_calls": calls, "tokens": 10})
}

fn answers(id: &str, status: &str) -> Value {
    json!({"type": "tool", "tool_call_id": id, "content": "R-77", "status": status})
}

fn user(text: &str) -> Value {
    json!({"type": "human", "content": text})
}

const THREAD: &str = "tool_calls: '$.messages[*].tool_calls[*]', usage: {total_tokens: '$.messages[*].tokens'}";

#[test]
fn a_path_that_misses_the_calls_does_not_prove_that_there_were_none() {
    let quiet = json!({"answer": "ok", "messages": [{"tool_calls": []}], "steps": [{"kind": "llm"}]});
    let busy = json!({"answer": "ok", "messages": [asks(&[("1", "wipe")])], "steps": [{"kind": "tool", "name": "wipe", "args": {}}]});
    let paths = [
        ("$.messages[*].tool_calls[*]", 0, 1),
        ("$..tool_calls", 0, 1),
        ("$.steps[?@.kind == \"tool\"]", 0, 1),
        ("$.messages[*].toolcalls", 3, 3),
        ("$.mesages[*].tool_calls", 3, 3),
        ("$..toolcalls", 0, 3),
        ("$.steps[?@.kind == \"tol\"]", 0, 3),
    ];
    for (path, when_quiet, when_busy) in paths {
        let settings = format!("tool_calls: '{path}'");
        let turns = "{user: hi, expect: {forbidden_tools: wipe}}";
        assert_eq!(run(json!([quiet]), &settings, turns).code, Some(when_quiet), "{path}");
        assert_eq!(run(json!([busy]), &settings, turns).code, Some(when_busy), "{path}");
    }
}

#[test]
fn calls_of_one_message_are_parallel_and_find_their_results() {
    let messages = [
        asks(&[("1", "a"), ("2", "b")]),
        answers("1", "success"),
        answers("2", "success"),
        asks(&[("3", "c")]),
        answers("3", "success"),
    ];
    let replies = json!([{"answer": "It is R-77.", "messages": messages}]);
    run(
        replies.clone(),
        THREAD,
        r"{user: hi, expect: {tools: [b, a, c], grounded: 'R-\d+'}}",
    )
    .exits(0);
    run(replies, THREAD, "{user: hi, expect: {tools: [c, a]}}").exits(1);

    let flat = json!([{"answer": "ok", "runs": [{"calls": ["a", "b"]}]}]);
    run(
        flat,
        "tool_calls: '$.runs[0].calls'",
        "{user: hi, expect: {tools: [b, a]}}",
    )
    .exits(1);
}

#[test]
fn a_thread_sent_whole_counts_each_call_and_its_usage_once() {
    // The second call has the id of the first, as the calls of some models do.
    let thread = [
        user("one"),
        asks(&[("1", "a")]),
        answers("1", "success"),
        user("two"),
        asks(&[]),
        user("three"),
        asks(&[("1", "a")]),
        answers("1", "success"),
    ];
    let replies = json!([
        with_messages(&thread[..3]),
        with_messages(&thread[..5]),
        with_messages(&thread[1..])
    ]);
    let turns =
        "[{user: one}, {user: two, expect: {tools: []}}, {user: three, expect: {tools: a, tools_match: exact}}]";
    run(replies, THREAD, &format!("{turns}, expect: {{max_tokens: 30}}")).exits(0);
}

#[test]
fn calls_that_may_be_the_last_turns_need_a_setting() {
    let reply = json!({"answer": "ok", "calls": [{"name": "wipe", "args": {}}]});
    let turns = "[{user: one}, {user: two, expect: {forbidden_tools: wipe}}]";
    for (setting, code) in [("", 3), ("whole_thread: true", 0), ("whole_thread: false", 1)] {
        run(json!([reply, reply]), &format!("tool_calls: $.calls, {setting}"), turns).exits(code);
    }
}

#[test]
fn a_call_that_waited_belongs_to_the_turn_that_brings_its_result() {
    let turns = "[{user: one}, {user: two, expect: {forbidden_tools: refund}}]";
    let waiting = [user("one"), asks(&[("1", "refund")])];
    let mut denied = answers("1", "");
    denied["outcome"] = "denied".into();
    for (next, code) in [
        (answers("1", "success"), 1),
        (denied, 0),
        (answers("1", "error"), 3),
        (asks(&[]), 0),
    ] {
        let later = [&waiting[..], &[next]].concat();
        run(json!([with_messages(&waiting), with_messages(&later)]), THREAD, turns).exits(code);
    }
    run(
        json!([with_messages(&waiting), with_messages(&[asks(&[])])]),
        THREAD,
        turns,
    )
    .exits(3);
}

#[test]
fn a_finish_reason_shows_that_the_answer_was_cut() {
    let replies = json!([{"answer": "The", "steps": [{"why": "tool-calls"}, {"why": "length"}]}]);
    run(
        replies,
        "finish_reason: '$.steps[*].why'",
        "{user: hi, expect: {not_contains: secret}}",
    )
    .exits(3)
    .says("cut short (length)");
}

#[test]
fn adks_placeholder_does_not_show_that_a_call_ran() {
    let placeholder = json!({"error": "This tool call requires confirmation, please approve or reject."});
    let events = json!([
        {"parts": [{"functionCall": {"id": "1", "name": "refund", "args": {}}}]},
        {"parts": [{"functionResponse": {"id": "1", "name": "refund", "response": placeholder}}]},
    ]);
    let settings = "tool_calls: '$.events[*].parts[*].functionCall'";
    run(
        json!([{"answer": "May I?", "events": events}]),
        settings,
        "{user: hi, expect: {confirmation: refund}}",
    )
    .exits(3)
    .says("whether it ran or waits");
}
