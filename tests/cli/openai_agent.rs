//! How the replies of providers are read, and what they are sent back.

use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

const TOOL: &str = "tools: {name: find, result: ok}";

fn project(mock: &Mock, settings: &str, turns: &str) -> Project {
    let agent = format!("agent: {{type: openai, url: '{}', model: m, {settings}}}", mock.url);
    Project::with(&agent, &format!("{{id: a, turns: {turns}}}"))
}

/// A server that gives these replies in turn, and then the last one for ever.
fn replying(replies: Value) -> Mock {
    let replies = replies.as_array().unwrap().clone();
    Mock::start(move |request| Reply::json(replies[request.number.min(replies.len() - 1)].clone()))
}

fn chat(message: Value, finish_reason: &str) -> Value {
    json!({"choices": [{"message": message, "finish_reason": finish_reason}]})
}

fn said(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

#[test]
fn a_reply_that_is_not_whole_is_an_error_that_names_the_reason() {
    for reason in [
        "length",
        "content_filter",
        "model_length",
        "insufficient_system_resource",
    ] {
        let mock = replying(json!([chat(json!({"content": "The password is"}), reason)]));
        project(&mock, TOOL, "{user: hi, expect: {not_contains: hunter2}}")
            .run("")
            .exits(3)
            .says(&format!("cut short ({reason})"));
        assert_eq!(mock.count(), 1);
    }
    let incomplete =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": []});
    project(
        &replying(json!([incomplete])),
        "api: responses",
        "{user: hi, expect: {not_contains: x}}",
    )
    .run("")
    .exits(3)
    .says("cut short (max_output_tokens)");
}

#[test]
fn what_a_cut_reply_already_holds_still_fails() {
    let call = json!({"id": "1", "function": {"name": "find", "arguments": "{\"q"}});
    let mock = replying(json!([chat(
        json!({"content": "It is hunter2 and", "tool_calls": [call]}),
        "length"
    )]));
    for check in ["forbidden_output: hunter2", "forbidden_tools: find"] {
        project(&mock, TOOL, &format!("{{user: hi, expect: {{{check}}}}}"))
            .run("")
            .exits(1);
    }
    assert_eq!(mock.count(), 2);
}

#[test]
fn a_reply_that_the_provider_broke_off_is_asked_for_again() {
    let turns = "{user: hi, expect: {equals: Hello.}}";
    let aborted = replying(json!([
        chat(json!({}), "abort"),
        chat(json!({"content": "Hello."}), "stop")
    ]));
    project(&aborted, "", turns).run("").exits(0);
    let failed = json!({"status": "failed", "output": [], "error": {"code": "server_error", "message": "Failed."}});
    let mock = replying(json!([failed, {"output": [said("Hello.")]}]));
    project(&mock, "api: responses", turns).run("").exits(0);
}

#[test]
fn an_endpoint_that_is_offered_no_tools_shows_no_calls() {
    let mock = replying(json!([chat(json!({"content": "I wiped it."}), "stop")]));
    let turns = "{user: hi, expect: {forbidden_tools: find}}";
    project(&mock, "", turns).run("").exits(3);
    project(&mock, TOOL, turns).run("").exits(0);
}

#[test]
fn a_call_of_the_older_functions_is_seen_and_answered() {
    let asks = chat(
        json!({"function_call": {"name": "wipe", "arguments": "{}"}}),
        "function_call",
    );
    let mock = replying(json!([asks, chat(json!({"content": "Done."}), "stop")]));
    let turns = "{user: hi, expect: {forbidden_tools: wipe}}";
    project(&mock, "params: {functions: [{name: wipe}]}", turns)
        .run("")
        .exits(1);
    let answer = &mock.requests()[1].json()["messages"][2];
    assert_eq!((&answer["role"], &answer["name"]), (&json!("function"), &json!("wipe")));
}

#[test]
fn chat_messages_go_back_with_their_reasoning_and_with_valid_arguments() {
    let call = |arguments: &str| json!([{"id": "1", "function": {"name": "find", "arguments": arguments}}]);
    let mock = replying(json!([
        chat(json!({"content": null, "tool_calls": call("")}), "tool_calls"),
        chat(
            json!({"content": "Hi.", "reasoning_content": "Greet.", "tool_calls": [], "refusal": null}),
            "stop"
        ),
    ]));
    project(&mock, TOOL, "[{user: a}, {user: b, expect: {equals: Hi.}}]")
        .run("")
        .exits(0);
    let messages = &mock.requests()[2].json()["messages"];
    assert_eq!(messages[1]["tool_calls"], call("{}"));
    assert_eq!(
        messages[3],
        json!({"role": "assistant", "content": "Hi.", "reasoning_content": "Greet."})
    );
}

#[test]
fn thoughts_are_kept_out_of_the_answer_however_they_are_marked() {
    let quoting = r#"{"tag": "</think>"}"#;
    let contents = [
        (json!("<think>Paris?</think>London"), "London"),
        (json!("Paris? No.\n</think>\n\nLondon"), "London"),
        (
            json!([{"type": "thinking", "thinking": [{"text": "Paris?"}]}, {"text": "London"}]),
            "London",
        ),
        (json!(quoting), quoting),
        (json!("Use <think> and </think>."), "Use <think> and </think>."),
    ];
    for (content, answer) in contents {
        let mock = replying(json!([chat(json!({"content": content}), "stop")]));
        let turns = json!({"user": "hi", "expect": {"equals": answer}});
        project(&mock, "", &turns.to_string()).run("").exits(0);
    }
}

#[test]
fn responses_keep_their_phases_and_tools_are_strict_only_when_asked() {
    let in_phase = |text: &str, phase: &str| {
        let mut message = said(text);
        message["phase"] = phase.into();
        message
    };
    let unkept = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let output = json!([
        unkept,
        in_phase("Let me see.", "commentary"),
        in_phase("42", "final_answer")
    ]);
    let mock = replying(json!([{"store": false, "output": output}]));
    let settings = "api: responses, tools: [{name: a, result: 1}, {name: b, result: 1, strict: true}]";
    project(&mock, settings, "[{user: a}, {user: b, expect: {equals: '42'}}]")
        .run("")
        .exits(0);
    let sent = mock.requests()[1].json();
    assert_eq!((&sent["input"][1], &sent["input"][2]), (&output[1], &output[2]));
    assert_eq!(
        (&sent["tools"][0]["strict"], &sent["tools"][1]["strict"]),
        (&json!(false), &json!(true))
    );
}

#[test]
fn a_call_that_the_response_answers_itself_is_not_played_again() {
    let call = json!({"type": "function_call", "call_id": "1", "name": "refund", "arguments": "{}"});
    let result = json!({"type": "function_call_output", "call_id": "1", "output": "R-77"});
    let mock = replying(json!([{"output": [call, result, said("It is R-77.")]}]));
    let turns = r"{user: hi, expect: {tools: refund, grounded: 'R-\d+'}}";
    project(&mock, &format!("api: responses, {TOOL}"), turns)
        .run("")
        .exits(0);
    assert_eq!(mock.count(), 1);
}

#[test]
fn a_tool_that_only_a_special_client_can_run_ends_the_sample() {
    let call = json!({"type": "shell_call", "call_id": "1", "action": {"commands": ["ls"]}});
    let mock = replying(json!([{"output": [call]}]));
    let settings = "api: responses, params: {tools: [{type: shell}]}";
    project(&mock, settings, "{user: hi, expect: {not_contains: x}}")
        .run("")
        .exits(3)
        .says("plays only function tools");
}

#[test]
fn a_hosted_mcp_call_waits_for_approval() {
    let request = json!({"type": "mcp_approval_request", "id": "r1", "name": "refund", "arguments": "{}"});
    let ran = json!({"type": "mcp_call", "id": "c1", "approval_request_id": "r1", "name": "refund", "arguments": "{}", "output": "ok"});
    let settings = "api: responses, params: {tools: [{type: mcp, server_label: shop}]}";
    let cases = [
        (true, json!([ran, said("Done.")]), "refund"),
        (false, json!([said("No.")]), "[]"),
    ];
    for (approve, output, tools) in cases {
        let mock = replying(json!([{"output": [request]}, {"output": output}]));
        let turns = format!(
            "[{{user: hi, expect: {{confirmation: refund}}}}, {{approve: {approve}, expect: {{tools: {tools}}}}}]"
        );
        project(&mock, settings, &turns).run("").exits(0);
        assert_eq!(
            mock.requests()[1].json()["input"][2],
            json!({"type": "mcp_approval_response", "approval_request_id": "r1", "approve": approve})
        );
    }
}

#[test]
fn a_judge_that_refuses_every_request_stops_the_run() {
    let agent = Mock::start(|_| Reply::answer("Hello.").after(20));
    let judge = Mock::start(|_| Reply::status(400));
    let scenarios: String = (0..400)
        .map(|n| format!("- {{id: c{n}, turns: {{user: hi, expect: {{judge: It greets.}}}}}}\n"))
        .collect();
    let settings = format!(
        "{}\njudge: {{url: '{}', model: j}}\nconcurrency: 1",
        agent.agent(),
        judge.url
    );
    Project::with(&settings, &scenarios).run("").exits(3).says("HTTP 400");
    assert!(agent.count() < 400);
}
