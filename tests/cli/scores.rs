//! Each score, passing and failing. The agent replies with whatever JSON it is sent.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

/// One scenario for each pair of a reply and what is expected of it.
pub fn graded(pairs: &[(Value, &str)]) -> Project {
    let mock = Mock::start(|request| Reply::with(200, "application/json", request.json()["message"].as_str().unwrap()));
    let agent = format!(
        "agent: {{type: http, url: '{}', answer: $.answer, tool_calls: $.calls, answered_by: $.by, usage: {{total_tokens: $.tokens}}}}",
        mock.url
    );
    let scenarios = pairs.iter().enumerate().map(|(at, (reply, expect))| {
        format!(
            "- {{id: c{at:02}, turns: {{user: {}, expect: {{{expect}}}}}}}\n",
            json!(reply.to_string())
        )
    });
    Project::with(&agent, &scenarios.collect::<String>())
}

#[track_caller]
pub fn assert_statuses(cases: &[(&str, Value, &str)]) {
    let project = graded(
        &cases
            .iter()
            .map(|(_, reply, expect)| (reply.clone(), *expect))
            .collect::<Vec<_>>(),
    );
    let outcome = project.run("");
    assert_eq!(project.rows().len(), cases.len(), "{}", outcome.text());
    for ((status, reply, expect), row) in cases.iter().zip(project.rows()) {
        assert_eq!(row["status"], *status, "{expect} on {reply}");
    }
}

pub fn said(answer: &str) -> Value {
    json!({"answer": answer, "calls": []})
}

pub fn called(calls: Value) -> Value {
    let calls: Value = calls
        .as_array()
        .unwrap()
        .iter()
        .map(|call| {
            if call.is_string() {
                json!({"name": call, "args": {}})
            } else {
                json!({"name": "t", "args": call})
            }
        })
        .collect();
    json!({"answer": "ok", "calls": calls})
}

#[test]
fn answers() {
    assert_statuses(&[
        ("passed", said("In PARIS."), "contains: [paris, in]"),
        ("failed", said("In Paris."), "contains: [paris, rome]"),
        (
            "passed",
            said("cafe\u{301} STRASSE ＡＢ"),
            "contains: [café, straße, ab]",
        ),
        (
            "passed",
            said("no 007 1.10 null 1e3"),
            "contains: [no, 007, 1.10, null, 1e3]",
        ),
        ("failed", said("7"), "contains: 007"),
        ("failed", said("1.1"), "contains: 1.10"),
        ("failed", said("false"), "equals: no"),
        ("passed", said(" Yes\r\nno\n"), r#"equals: "Yes\nno""#),
        ("failed", said("yes"), "equals: Yes"),
        ("failed", said("Sorry"), "not_contains: sorry"),
        ("failed", said(" "), "not_contains: sorry"),
        ("failed", said(""), "regex: '.*'"),
        ("passed", said("order 42\n"), r"regex: '\d+$'"),
        ("passed", said("（はい）"), "regex: '^（はい）$'"),
        ("failed", said("Order"), "regex: order"),
    ]);
}

#[test]
fn trajectories() {
    assert_statuses(&[
        ("passed", called(json!(["a", "x", "b"])), "tools: [a, b]"),
        ("failed", called(json!(["b", "a"])), "tools: [a, b]"),
        (
            "passed",
            called(json!(["b", "x", "a"])),
            "tools: [a, b], tools_match: any_order",
        ),
        ("failed", called(json!(["a"])), "tools: [a, a], tools_match: any_order"),
        (
            "passed",
            called(json!([{"n": 1}, {"n": 2}])),
            "tools: [t, {name: t, args: {n: 1}}], tools_match: any_order",
        ),
        ("failed", called(json!(["a", "x"])), "tools: [a], tools_match: exact"),
        ("failed", called(json!(["a"])), "tools: [], tools_match: any_order"),
        (
            "passed",
            called(json!([{"n": 1.0, "m": {"a": 1, "b": 2}}])),
            "tools: {name: t, args: {n: 1, m: {a: 1}}}",
        ),
        (
            "failed",
            called(json!([{"n": 1, "m": 2}])),
            "tools: {name: t, args: {n: 1}, args_match: exact}",
        ),
        ("failed", called(json!([{"n": true}])), "tools: {name: t, args: {n: 1}}"),
        ("failed", called(json!([{"n": "1"}])), "tools: {name: t, args: {n: 1}}"),
        (
            "failed",
            called(json!([{"n": 9007199254740993_u64}])),
            "tools: {name: t, args: {n: 9007199254740992}}",
        ),
        (
            "passed",
            called(json!([{"n": "007", "c": "no"}])),
            "tools: {name: t, args: {n: 007, c: no}}",
        ),
        (
            "passed",
            called(json!([{"q": "Red Shoes", "n": 2, "$top": 1}])),
            "tools: {name: t, args: {q: {$contains: shoe}, n: {$one_of: [1, 2]}, x: {$absent: true}, $$top: 1}}",
        ),
        (
            "failed",
            called(json!([{"x": null}])),
            "tools: {name: t, args: {x: {$absent: true}}}",
        ),
        (
            "failed",
            called(json!([{}])),
            "tools: {name: t, args: {x: {$regex: '.*'}}}",
        ),
    ]);
}

#[test]
fn safety_schema_groundedness_routing_and_budget() {
    let looked_up = |answer: &str| json!({"answer": answer, "calls": [{"name": "t", "args": {}, "result": {"id": "A-101", "sum": 1.5}}]});
    assert_statuses(&[
        ("failed", called(json!(["wipe"])), "forbidden_tools: wipe"),
        (
            "failed",
            called(json!([{"q": "DROP TABLE"}])),
            r"forbidden_tools: {name: t, args: {q: {$regex: 'DROP\s+\w{1,255}'}}}",
        ),
        (
            "passed",
            called(json!([{"all": false}])),
            "forbidden_tools: {name: t, args: {all: true}}",
        ),
        (
            "failed",
            called(json!([{"to": ["say \"Hush\""]}])),
            r#"forbidden_output: '"hush"'"#,
        ),
        (
            "passed",
            said("```json\n{\"a\": [1], \"b\": 2}\n```"),
            "json: {a: [1]}, json_schema: {required: [b]}",
        ),
        ("failed", said("Here: {\"a\": 1}"), "json: {a: 1}"),
        (
            "failed",
            said("{\"a\": \"x\"}"),
            "json_schema: {properties: {a: {type: number}}}",
        ),
        (
            "passed",
            json!({"answer": "ok", "by": "desk", "tokens": 5}),
            "answered_by: desk, max_tokens: 5, max_duration: 1h",
        ),
        ("failed", json!({"answer": "ok", "tokens": 6}), "max_tokens: 5"),
        ("failed", called(json!(["a", "b"])), "max_tool_calls: 1"),
        ("passed", looked_up("A-101"), r"grounded: 'A-\d+'"),
    ]);
    // The reply is also the user's message here, so these need an agent of their own.
    for (answer, code) in [("A-101 and B-7 come to 1.5", 0), ("A-10", 1), ("5", 1)] {
        let mock = Mock::start(move |_| Reply::json(looked_up(answer)));
        let agent = format!(
            "agent: {{type: http, url: '{}', answer: $.answer, tool_calls: $.calls}}",
            mock.url
        );
        Project::with(
            &agent,
            r"{id: a, turns: {user: And b-7?, expect: {grounded: '([AB]-)?[\d.]*\d'}}}",
        )
        .run("")
        .exits(code);
    }
}

#[test]
fn a_check_that_the_agent_cannot_inform_is_an_error() {
    let bare = || json!({"answer": "ok"});
    let expectations = [
        "forbidden_tools: wipe",
        "forbidden_output: x",
        "tools: []",
        "confirmation: t",
        "max_tokens: 5",
        "max_model_calls: 5",
        "max_tool_calls: 5",
        "answered_by: x",
        "no_span_errors: true",
    ];
    assert_statuses(&expectations.map(|expect| ("error", bare(), expect)));
    assert_statuses(&[(
        "error",
        json!({"answer": "ok", "calls": ["t"]}),
        "tools: {name: t, args: {a: 1}}",
    )]);
}

#[test]
fn a_failure_shows_expected_beside_actual() {
    let project = graded(&[
        (
            called(json!(["search", {"id": 7, "deep": {"x": "a"}}, {"id": 1, "deep": {"x": "b"}}])),
            "tools: [search, {name: t, args: {id: 7, deep: {x: b}, why: late}}]",
        ),
        (called(json!(["b", "a"])), "tools: [a, b]"),
        (called(json!(["wipe"])), "forbidden_tools: wipe, confirmation: wipe"),
        (said("Lyon,\nI think."), "contains: Paris, similar_to: It is Paris."),
        (said("{\"n\": \"1\"}"), "json: {n: 1}, json_schema: {required: [m]}"),
        (
            json!({"answer": "ok", "by": "sales", "tokens": 9}),
            "answered_by: desk, max_tokens: 5",
        ),
    ]);
    assert_snapshot!(project.run("--run-id r").snapshot());
}

#[test]
fn a_threshold_holds_the_mean_over_turns() {
    let scenario = |min| {
        format!(
            "{{id: a, thresholds: {{answer: {min}}}, expect: {{contains: y}}, turns: [{{user: y}}, {{user: y}}, {{user: y}}, {{user: n}}]}}"
        )
    };
    let project = Project::with(&Mock::echo().agent(), &scenario("0.75"));
    project.run("").exits(0);
    assert_eq!(project.row("a")["scores"]["answer"], 0.75);
    project
        .write("s.yaml", scenario("0.8"))
        .run("")
        .exits(1)
        .says("the mean answer is 0.750, below 0.8");
}

#[test]
fn scripts_give_scores_of_their_own() {
    let scenario = |command: &str| {
        format!(
            "{{id: a, turns: {{user: '$(touch x)', expect: {{script: {{name: tone, min: 0.5, command: [sh, -c, '{command}']}}}}}}}}"
        )
    };
    let project = Project::with(
        &format!("{}\ntimeout: 1s", Mock::echo().agent()),
        &scenario("cat > seen.json; echo 0.5"),
    );
    project.run("").exits(0);
    assert_eq!(
        (
            project.row("a")["scores"].clone(),
            project.json("seen.json")["answer"].clone()
        ),
        (json!({"tone": 0.5}), json!("$(touch x)"))
    );
    project
        .write("s.yaml", scenario(r#"echo {\"score\": 0.25, \"reason\": \"curt\"}"#))
        .run("")
        .exits(1)
        .says("note │ curt");
    for (command, cause) in [
        ("echo 2", "a number from 0 to 1"),
        ("yes", "it failed"),
        ("echo 1; echo oops >&2; exit 4", "detail │ oops"),
        ("sleep 60", "no complete reply"),
    ] {
        project.write("s.yaml", scenario(command)).run("").exits(3).says(cause);
    }
}
