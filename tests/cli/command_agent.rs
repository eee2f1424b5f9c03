//! What a program's lines say of its turns.

use serde_json::{Value, json};

use crate::support::{Outcome, Project};

/// Runs a program that answers each turn with the next of `lines`.
fn run(lines: Value, turns: &str) -> Outcome {
    let script: String = lines
        .as_array()
        .unwrap()
        .iter()
        .map(|line| format!("read -r _; printf '%s\\n' '{line}'\n"))
        .collect();
    let project = Project::with(
        "agent: {type: command, command: sh agent.sh}",
        &format!("{{id: a, turns: {turns}}}"),
    );
    project.write("evals/agent.sh", script).run("")
}

fn calling(calls: Value) -> Value {
    json!([{"answer": "Done.", "tool_calls": calls}])
}

#[test]
fn calls_in_a_list_of_their_own_are_parallel() {
    let lines = calling(json!([[{"name": "a"}, {"name": "b"}], {"name": "c"}]));
    run(
        lines.clone(),
        "{user: hi, expect: {tools: [b, a, c], tools_match: exact}}",
    )
    .exits(0);
    run(lines, "{user: hi, expect: {tools: [c, a]}}").exits(1);
    run(
        calling(json!([{"name": "a"}, {"name": "b"}])),
        "{user: hi, expect: {tools: [b, a]}}",
    )
    .exits(1);
}

#[test]
fn arguments_may_be_json_text_and_are_not_visible_when_left_out() {
    let turns = "{user: hi, expect: {forbidden_tools: {name: wipe, args: {all: true}}}}";
    run(
        calling(json!([{"name": "wipe", "arguments": "{\"all\": true}"}])),
        turns,
    )
    .exits(1);
    run(calling(json!([{"name": "wipe"}])), turns).exits(3);
    run(calling(json!([{"name": "wipe", "args": {}}])), turns).exits(0);
}

#[test]
fn a_program_can_say_that_its_answer_was_cut() {
    let turns = "{user: hi, expect: {not_contains: secret}}";
    run(json!([{"answer": "The", "finish_reason": "length"}]), turns)
        .exits(3)
        .says("cut short (length)");
    run(json!([{"answer": "No.", "finish_reason": "end_turn"}]), turns).exits(0);
}

#[test]
fn an_approved_call_counts_once_in_the_conversation() {
    let lines = json!([
        {"tool_calls": [{"id": "1", "name": "refund", "args": {}, "awaiting_approval": true}]},
        {"answer": "Done.", "tool_calls": [{"id": "1", "name": "refund", "result": null}]},
    ]);
    let turns =
        "[{user: hi, expect: {confirmation: refund}}, {approve: true, expect: {tools: {name: refund, args: {}}}}]";
    run(lines, &format!("{turns}, expect: {{max_tool_calls: 1}}")).exits(0);
}

#[test]
fn a_second_reply_to_a_turn_is_an_error_and_a_farewell_is_not() {
    let turns = "{id: a, turns: {user: hi, expect: {forbidden_tools: wipe}}}";
    let project = Project::with("agent: {type: command, command: sh agent.sh}", turns);
    let first = r#"read -r _; echo '{"answer": "One moment.", "tool_calls": []}'"#;
    let second = r#"echo '{"answer": "Done.", "tool_calls": [{"name": "wipe"}]}'"#;
    project.write("evals/agent.sh", format!("{first}; {second}"));
    project.run("").exits(3).says("more than one reply");
    project.write("evals/agent.sh", format!("{first}; read -r _; echo Bye."));
    project.run("").exits(0);
}
