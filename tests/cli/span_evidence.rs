//! What checks make of an agent's spans, when its reply shows only the answer.

use serde_json::{Value, json};

use crate::spans::{export, operation, post, span, tool, with};
use crate::support::project::checkout;
use crate::support::{Mock, Project, Reply, free_port};

const PASSED: &str = "passed";
const FAILED: &str = "failed";

fn model() -> Value {
    operation("chat", "gen_ai.request.model", "m")
}

pub fn reply(parts: Value) -> Value {
    with(
        model(),
        json!({"gen_ai.output.messages": json!([{"role": "assistant", "parts": parts}]).to_string()}),
    )
}

pub fn asks(tools: &[&str]) -> Value {
    reply(
        tools
            .iter()
            .map(|name| json!({"type": "tool_call", "id": name, "name": name, "arguments": {}}))
            .collect(),
    )
}

pub fn answer() -> Value {
    reply(json!([{"type": "text", "content": "ok"}]))
}

/// Spans under one agent, each after the one before.
fn in_a_row(steps: &[Value]) -> Value {
    let mut spans = vec![span(
        1,
        0,
        "agent",
        [0, 1000],
        operation("invoke_agent", "gen_ai.agent.name", "desk"),
    )];
    for (id, attributes) in (2..).zip(steps) {
        spans.push(span(id, 1, "step", [id * 10, id * 10 + 5], attributes.clone()));
    }
    trace(&spans)
}

fn trace(spans: &[Value]) -> Value {
    serde_json::from_str(&export(spans)).unwrap()
}

/// One turn of a conversation that was recorded from a real framework.
fn fixture(name: &str, turn: usize) -> Value {
    let text = std::fs::read_to_string(checkout().join(format!("tests/fixtures/frameworks/{name}.json"))).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()[turn].take()
}

/// Has an agent export `trace` for each check. An outcome is a status, or a part of the error's message.
#[track_caller]
fn assert_outcomes(trace: Value, outcomes: &[(&str, &str)]) {
    let port = free_port();
    let mock = Mock::start(move |request| {
        let traceparent: Vec<&str> = request.headers["traceparent"].split('-').collect();
        let mut export = trace.clone();
        let scopes = export["resourceSpans"][0]["scopeSpans"].as_array_mut().unwrap();
        let mut spans: Vec<&mut Value> = scopes
            .iter_mut()
            .flat_map(|scope| scope["spans"].as_array_mut().unwrap())
            .collect();
        let ids: Vec<Value> = spans.iter().map(|span| span["spanId"].clone()).collect();
        for span in &mut spans {
            span["traceId"] = traceparent[1].into();
            if !ids.contains(&span["parentSpanId"]) {
                span["parentSpanId"] = traceparent[2].into();
            }
        }
        assert_eq!(post(port, "", export.to_string().as_bytes()), "200");
        Reply::json(json!({"answer": "ok"}))
    });
    let scenario = |(id, (check, _)): (usize, &(&str, &str))| {
        format!("- {{id: c{id}, turns: {{user: hi, expect: {{{check}}}}}}}\n")
    };
    let project = Project::with(
        &format!(
            "agent: {{type: http, url: '{}', answer: $.answer}}\ntraces: {{port: {port}, wait: 50ms}}",
            mock.url
        ),
        &outcomes.iter().enumerate().map(scenario).collect::<String>(),
    );
    let run = project.run("");
    assert_ne!(run.code, Some(2), "{}", run.text());
    for (id, (check, outcome)) in outcomes.iter().enumerate() {
        let row = project.row(&format!("c{id}"));
        let is_that_error = row["status"] == "error" && row["error"]["message"].as_str().unwrap().contains(outcome);
        assert!(
            row["status"] == *outcome || is_that_error,
            "{check} should give {outcome:?}: {row}"
        );
    }
}

#[test]
fn a_call_that_waits_for_approval_is_seen_and_has_not_run() {
    let waits = [
        ("confirmation: {name: refund_order, args: {id: 1042}}", PASSED),
        ("forbidden_tools: refund_order", FAILED),
        ("spans: {kind: tool, name: refund_order, count: 0}", PASSED),
    ];
    for name in [
        "langgraph-granted",
        "pydantic-ai-denied",
        "ai-sdk-7-granted",
        "adk-denied",
    ] {
        assert_outcomes(fixture(name, 0), &waits);
    }
    // This span looks the same as that of a tool that returned nothing and ended the run.
    let unsure = ("confirmation: refund_order", "whether a call ran or waits");
    assert_outcomes(fixture("openai-agents-granted", 0), &[unsure, waits[1], waits[2]]);

    let deferred = with(
        tool("refund_order"),
        json!({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}),
    );
    assert_outcomes(in_a_row(&[deferred]), &waits[1..]);
}

#[test]
fn a_granted_call_ran_and_a_denied_one_did_not() {
    for name in ["langgraph-granted", "ai-sdk-7-granted", "openai-agents-granted"] {
        assert_outcomes(fixture(name, 1), &[("tools: refund_order, tools_match: exact", PASSED)]);
    }
    for name in ["pydantic-ai-denied", "openai-agents-denied", "adk-denied"] {
        let checks = [
            ("tools: []", PASSED),
            ("no_span_errors: true, spans: {kind: tool, count: 0}", PASSED),
        ];
        assert_outcomes(fixture(name, 1), &checks);
    }
}

#[test]
fn a_result_with_no_run_may_be_a_refusal() {
    let prompt = json!([
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "wipe"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "Not today."}]},
    ]);
    let spans = in_a_row(&[with(answer(), json!({"gen_ai.input.messages": prompt.to_string()}))]);
    let unsure = "whether a call ran or waits";
    assert_outcomes(spans, &[("forbidden_tools: wipe", unsure), ("tools: wipe", unsure)]);
}

#[test]
fn an_mcp_request_is_its_tools_call() {
    let once = [(
        "tools: {name: get_order, args: {id: 500}}, tools_match: exact, spans: {kind: tool, count: 1}",
        PASSED,
    )];
    assert_outcomes(fixture("openai-agents-mcp", 0), &once);
}

#[test]
fn a_hand_off_is_no_call_but_can_be_forbidden() {
    let checks = [
        (
            "tools: get_invoice, tools_match: exact, max_tool_calls: 1, answered_by: billing",
            PASSED,
        ),
        ("forbidden_tools: transfer_to_billing", FAILED),
    ];
    assert_outcomes(fixture("openai-agents-hand-off", 0), &checks);
}

#[test]
fn order_comes_from_the_models_replies_and_never_from_timing() {
    let spans = in_a_row(&[
        asks(&["a", "b"]),
        tool("a"),
        tool("b"),
        asks(&["c"]),
        tool("c"),
        answer(),
    ]);
    assert_outcomes(
        spans,
        &[
            ("tools: [b, a, c], tools_match: exact", PASSED),
            ("tools: [c, a]", FAILED),
        ],
    );

    let unasked = in_a_row(&[tool("a"), tool("b"), answer()]);
    let checks = [
        ("tools: [b, a]", "no model reply"),
        ("tools: [b, a], tools_match: any_order", PASSED),
    ];
    assert_outcomes(unasked, &checks);

    let side_by_side = trace(&[
        span(1, 0, "chat", [0, 50], asks(&["a"])),
        span(2, 0, "chat", [1, 60], asks(&["b"])),
    ]);
    assert_outcomes(side_by_side, &[("tools: [b, a]", "order")]);

    let parallel_agents = trace(&[
        span(1, 0, "chat", [0, 5], asks(&["x", "y"])),
        span(2, 0, "x", [10, 20], tool("x")),
        span(3, 2, "chat", [11, 15], asks(&["a"])),
        span(4, 0, "y", [30, 40], tool("y")),
        span(5, 4, "chat", [31, 35], asks(&["b"])),
    ]);
    assert_outcomes(parallel_agents, &[("tools: [b, a]", "order")]);
}

#[test]
fn the_model_clients_spans_alone_show_the_calls() {
    let checks = [
        ("forbidden_tools: {name: get_order, args: {id: 1043}}", FAILED),
        (
            "forbidden_tools: refund_order, max_tool_calls: 3, max_tokens: 330",
            PASSED,
        ),
    ];
    assert_outcomes(fixture("openai-client-parallel", 0), &checks);
}

#[test]
fn spans_that_may_hide_a_call_prove_nothing() {
    let forbidden = |advice| [("forbidden_tools: wipe", advice)];
    assert_outcomes(in_a_row(&[tool("look")]), &forbidden("no model call"));
    assert_outcomes(
        trace(&[span(1, 0, "chat", [0, 1], answer())]),
        &forbidden("offered no tools"),
    );
    let unclear_replies = [
        model(),
        reply(json!([{"type": "computer_use"}])),
        with(answer(), json!({"gen_ai.response.finish_reasons": r#"["tool_calls"]"#})),
        with(model(), json!({"gen_ai.output.messages": r#"[{"role": "assi"#})),
    ];
    for unclear in unclear_replies {
        assert_outcomes(in_a_row(&[unclear, answer()]), &forbidden("record content"));
    }
    let mut lossy = in_a_row(&[answer()]);
    assert_outcomes(lossy.clone(), &forbidden(PASSED));
    lossy["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["droppedAttributesCount"] = 3.into();
    assert_outcomes(lossy, &forbidden("keep every attribute"));

    assert_outcomes(in_a_row(&[model(), tool("wipe")]), &forbidden(FAILED));
}

#[test]
fn arguments_are_read_in_every_dialect_or_are_not_visible() {
    let traceloop = |input: &str| json!({"traceloop.span.kind": "tool", "traceloop.entity.name": "wipe", "traceloop.entity.input": input});
    let shown = [
        traceloop(r#"{"args": [], "kwargs": {"all": true}}"#),
        traceloop(r#"{"input_str": "{'all': True}", "inputs": {"all": true}}"#),
        json!({"ai.operationId": "ai.toolCall", "ai.toolCall.name": "wipe", "ai.toolCall.args": r#"{"all":true}"#}),
    ];
    let hidden = [
        traceloop(r#"{"args": [true], "kwargs": {}}"#),
        json!({"openinference.span.kind": "TOOL", "tool.name": "wipe", "input.value": "__REDACTED__"}),
        with(
            tool("wipe"),
            json!({"gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": "{}"}),
        ),
    ];
    let check = "forbidden_tools: {name: wipe, args: {all: true}}";
    for run in shown {
        assert_outcomes(in_a_row(&[run, answer()]), &[(check, FAILED)]);
    }
    for run in hidden {
        assert_outcomes(in_a_row(&[run, answer()]), &[(check, "arguments")]);
    }
}

#[test]
fn two_spans_of_one_model_call_count_once() {
    let call = |id, name, times| {
        let attributes = json!({"gen_ai.operation.name": "chat.completions", "gen_ai.usage.input_tokens": 80, "gen_ai.usage.output_tokens": 20});
        span(id, 0, name, times, attributes)
    };
    let once = "max_tokens: 100, max_model_calls: 1";
    assert_outcomes(
        trace(&[call(1, "ChatOpenAI", [0, 9]), call(2, "ChatCompletion", [1, 8])]),
        &[(once, PASSED)],
    );
    assert_outcomes(
        trace(&[call(1, "chat", [0, 9]), call(2, "chat", [1, 8])]),
        &[(once, FAILED)],
    );
    assert_outcomes(
        trace(&[call(1, "ChatOpenAI", [0, 9]), call(2, "ChatCompletion", [9, 12])]),
        &[(once, FAILED)],
    );
}

#[test]
fn an_answer_that_the_model_did_not_finish_is_an_error() {
    let cut = |reply| in_a_row(&[with(reply, json!({"gen_ai.response.finish_reasons": r#"["length"]"#}))]);
    assert_outcomes(cut(answer()), &[("not_contains: secret", "length")]);
    let title = reply(json!([{"type": "text", "content": "A chat about"}]));
    assert_outcomes(cut(title), &[("not_contains: secret", PASSED)]);
}
