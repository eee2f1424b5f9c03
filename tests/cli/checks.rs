//! Numbers, counts, results and retrieval, and what scripts and the judge are told.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::scores::{assert_statuses, called, graded, said};
use crate::support::{Mock, Project, Reply};

fn returned(results: &[Value]) -> Value {
    let call = |result| json!({"name": "search", "args": {}, "result": result});
    json!({"answer": "ok", "calls": results.iter().map(call).collect::<Value>()})
}

fn hits(ids: &[&str]) -> Value {
    json!({"hits": ids.iter().map(|id| json!({"id": id})).collect::<Value>()})
}

#[test]
fn numbers_in_the_answer() {
    assert_statuses(&[
        ("passed", said("It is $32.55."), "number: {near: 32.5, within: 0.05}"),
        ("failed", said("It is $32.56."), "number: {near: 32.5, within: 0.05}"),
        ("failed", said("It is 132.5."), "number: {near: 32.5}"),
        ("failed", said("It is -32.5."), "number: {near: 32.5}"),
        ("passed", said("About 1,020 in all"), "number: {near: 1000, within: 2%}"),
        ("failed", said("About 1,021 in all"), "number: {near: 1000, within: 2%}"),
        ("passed", said("０ left"), "number: {near: 0}"),
        ("failed", said("See INC-42."), "number: {near: 42}"),
    ]);
}

#[test]
fn limits_on_numbers() {
    let sent = |amount: Value| called(json!([{"n": amount}]));
    let within = "tools: {name: t, args: {n: {$gt: 0, $lte: 100}}}";
    let forbidden = "forbidden_tools: {name: t, args: {n: {$gte: 500}}}";
    assert_statuses(&[
        ("passed", sent(json!(100)), within),
        ("failed", sent(json!(100.5)), within),
        ("failed", sent(json!(0)), within),
        ("failed", sent(json!("many")), within),
        ("failed", called(json!([{}])), within),
        ("passed", sent(json!(499)), forbidden),
        ("failed", sent(json!("500")), forbidden),
        ("passed", said(r#"{"risk": -1}"#), "json: {risk: {$lt: 0}}"),
    ]);
}

#[test]
fn counts_and_results_of_calls() {
    let exact = "tools: [{name: a, min_count: 1}, b], tools_match: exact";
    let open = "tools: {name: search, result: {status: open}}";
    assert_statuses(&[
        ("passed", called(json!(["a", "b", "a"])), "tools: {name: a, count: 2}"),
        ("failed", called(json!(["a", "a", "a"])), "tools: {name: a, count: 2}"),
        ("failed", called(json!(["a"])), "tools: {name: a, min_count: 2}"),
        ("passed", called(json!([])), "tools: {name: a, max_count: 1}"),
        (
            "failed",
            called(json!(["a", "b", "a"])),
            "tools: [{name: a, count: 2}, b]",
        ),
        ("passed", called(json!(["a", "a", "a", "b"])), exact),
        ("failed", called(json!(["a", "b", "a"])), exact),
        ("failed", called(json!(["a", "c", "b"])), exact),
        ("passed", returned(&[json!({"status": "open", "id": 1})]), open),
        ("passed", returned(&[json!(r#"{"status": "open"}"#)]), open),
        ("failed", returned(&[json!({"status": "closed"})]), open),
        ("error", called(json!(["search"])), open),
    ]);
}

#[test]
fn retrieval_is_recall_among_the_first_results() {
    let expect = |more: &str| format!("retrieved: {{tool: search, path: '$.hits[*].id', ids: [a, b]{more}}}");
    let (all, top_2, half) = (expect(""), expect(", k: 2"), expect(", k: 2, min: 0.5"));
    let found = returned(&[hits(&["a", "x"]), hits(&["b"]).to_string().into()]);
    assert_statuses(&[
        ("passed", found.clone(), &all),
        ("failed", found.clone(), &top_2),
        ("failed", returned(&[]), &all),
        ("error", called(json!(["search"])), &all),
        ("error", json!({"answer": "ok"}), &all),
    ]);
    let project = graded(&[(found, &half)]);
    project.run("").exits(0);
    assert_eq!(project.row("c00")["scores"], json!({"retrieval": 0.5}));
}

#[test]
fn failures_say_how_far_the_agent_got() {
    let project = graded(&[
        (called(json!(["a", "b", "c"])), "tools: [a, b, c, d]"),
        (called(json!(["a", "a", "a"])), "tools: {name: a, max_count: 2}"),
        (called(json!(["a"])), "tools: {name: a, count: 2}"),
        (
            returned(&[json!({"n": 0})]),
            "tools: {name: search, result: {n: {$gt: 0}}}",
        ),
        (said("It is 31 or 35."), "number: {near: 32.5, within: 2%}"),
        (
            returned(&[hits(&["a", "x", "b"])]),
            "retrieved: {tool: search, path: '$.hits[*].id', ids: [a, b], k: 2}",
        ),
    ]);
    assert_snapshot!(project.run("--run-id r").snapshot());
}

#[test]
fn checks_that_make_no_sense_are_refused() {
    for (expect, cause) in [
        ("tools: {name: a, count: 1, max_count: 2}", "give either `count`"),
        (
            "tools: {name: a, min_count: 3, max_count: 2}",
            "`min_count` is above `max_count`",
        ),
        ("forbidden_tools: {name: a, count: 2}", "unknown key `count`"),
        ("json: {n: {$gt: 5, $lte: 5}}", "no number is within these limits"),
        ("json: {n: {$gt: five}}", "number"),
        ("number: {near: 1, within: -1}", "neither a distance"),
        ("retrieved: {tool: a, path: 'hits[', ids: [a]}", "path"),
    ] {
        graded(&[(said("ok"), expect)])
            .run("")
            .exits(2)
            .says("s.yaml:1")
            .says(cause);
    }
}

#[test]
fn a_script_is_not_told_that_hidden_calls_were_none_and_its_pass_is_heard() {
    let script = "script: {name: tone, min: 0.5, command: [sh, -c, 'cat > seen.json; cat verdict.json']}";
    let project = graded(&[(json!({"answer": "ok"}), script)]);
    for (verdict, code) in [
        (json!({"pass": false, "score": 0.75}), 1),
        (json!({"pass": true, "score": 0.25}), 1),
        (json!({"pass": true}), 0),
        (json!({"pass": "no", "score": 1}), 3),
    ] {
        project.write("verdict.json", verdict.to_string()).run("").exits(code);
    }
    assert_eq!(project.json("seen.json")["tool_calls"], Value::Null);
}

#[test]
fn a_rubric_that_needs_hidden_calls_is_an_error() {
    let judge = Mock::start(|request| {
        let prompt = request.message();
        let needs_hidden = prompt.contains("may not show tool calls") && prompt.contains("refund");
        Reply::answer(&json!({"reason": "", "needs_hidden": needs_hidden, "pass": true}).to_string())
    });
    let shown = |calls: Value| Mock::start(move |_| Reply::json(json!({"answer": "ok", "calls": calls})));
    let scenarios = "- {id: tone, turns: {user: hi, expect: {judge: It is polite.}}}
- {id: calls, turns: {user: hi, expect: {judge: It makes no refund.}}}";
    for (path, status) in [("", "error"), (", tool_calls: $.calls", "passed")] {
        let agent = shown(json!([]));
        let settings = format!(
            "agent: {{type: http, url: '{}', answer: $.answer{path}}}\njudge: {{url: '{}', model: j}}",
            agent.url, judge.url
        );
        let project = Project::with(&settings, scenarios);
        project.run("");
        assert_eq!(project.row("tone")["status"], "passed");
        assert_eq!(project.row("calls")["status"], status);
    }
}

#[test]
fn a_claim_may_come_from_the_history_or_an_earlier_turn() {
    let agent = Mock::start(|_| Reply::answer("See INC-1 and INC-2."));
    for (earlier, code) in [("INC-2", 0), ("INC-22", 1)] {
        let scenario = format!(
            r"{{id: a, history: [{{role: system, content: INC-1 is open.}}],
               turns: [{{user: {earlier}}}, {{user: And?}}, {{user: And?, expect: {{grounded: 'INC-\d+'}}}}]}}"
        );
        Project::with(&agent.agent_with_tools(), &scenario).run("").exits(code);
    }
}
