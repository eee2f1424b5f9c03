//! The real ADK server, over REST and both versions of A2A.

use serde_json::{Value, json};

use crate::setting;
use crate::support::Project;
use crate::support::project::checkout;

const LIBRARY: &str = include_str!("suites/library.yaml");
const FAULTS: &str = include_str!("suites/library-faults.yaml");

fn rest() -> String {
    format!("agent: {{type: adk, url: '{}'}}", setting("ADK_URL"))
}

fn a2a(url: &str, more: &str) -> String {
    format!("agent: {{type: a2a, url: '{url}', {more}}}")
}

fn a2a_agents(more: &str) -> Vec<String> {
    let urls = [
        setting("TO_A2A_URL"),
        format!("{}/a2a/library_desk", setting("ADK_URL")),
    ];
    urls.iter()
        .flat_map(|url| ["0.3", "1.0"].map(|version| a2a(url, &format!("version: {version}, {more}"))))
        .collect()
}

fn records(project: &Project) -> Vec<Value> {
    let journal = project.read(&format!(
        ".eval/{}/samples.jsonl",
        project.results()["execution_id"].as_str().unwrap()
    ));
    let mut records: Vec<Value> = journal
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    records.sort_by_key(|record| (record["row"]["id"].to_string(), record["row"]["sample"].as_u64()));
    records
}

/// Each sample's scores, usage, and calls.
fn observed(project: &Project) -> Vec<Value> {
    let calls = |record: &Value| -> Value {
        let events = record["conversation"]["turns"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|turn| turn["events"].as_array().unwrap());
        events
            .filter_map(|event| event.get("call").or(event.get("resumed")))
            .map(|call| json!([call["name"], call["status"], call["args"]["title"]]))
            .collect()
    };
    records(project)
        .iter()
        .map(|record| {
            json!([
                record["row"]["id"],
                record["row"]["scores"],
                record["row"]["usage"],
                calls(record)
            ])
        })
        .collect()
}

#[test]
fn every_protocol_sees_the_same_scores_calls_and_tokens() {
    let project = Project::with(&rest(), LIBRARY);
    project.run("").exits(0);
    assert_eq!(
        project.row("tool")["usage"],
        json!({"input_tokens": 200, "output_tokens": 20, "total_tokens": 220, "model_calls": 2})
    );
    assert_eq!(project.row("thought")["usage"]["total_tokens"], 115);
    let over_rest = observed(&project);
    for agent in a2a_agents("") {
        project.suite(&agent).run("").exits(0);
        assert_eq!(observed(&project), over_rest, "{agent}");
    }
}

#[test]
fn unary_a2a_passes_too_and_leaves_usage_unknown() {
    for agent in a2a_agents("streaming: false") {
        let project = Project::with(&agent, LIBRARY);
        project.run("").exits(0);
        assert!(
            project.rows().iter().all(|row| row["usage"]["total_tokens"].is_null()),
            "{agent}"
        );
    }
}

#[test]
fn an_exception_is_an_error_and_is_not_retried() {
    for agent in [rest()].into_iter().chain(a2a_agents("")) {
        let project = Project::with(&agent, FAULTS);
        project.run("").exits(3).says("archive is offline");
        assert!(
            project
                .rows()
                .iter()
                .all(|row| row["status"] == "error" && row["attempts"] == 1),
            "{agent}"
        );
        assert_eq!(
            project.row("tool-raises")["error"]["message"],
            "the agent reported RuntimeError"
        );
    }
}

#[test]
fn initial_state_goes_over_rest_and_is_refused_over_a2a() {
    let project = Project::with(
        &rest(),
        "{id: me, state: {member: Ada}, turns: {user: who am i, expect: {equals: You are Ada.}}}",
    );
    project.run("").exits(0);
    project
        .suite(&a2a(&setting("TO_A2A_URL"), ""))
        .run("")
        .exits(2)
        .says("initial `state`");
}

#[test]
fn a_wrong_app_and_a_wrong_expectation_are_told_apart() {
    let project = Project::with(
        &rest(),
        "{id: wrong, turns: {user: find Dune, expect: {tools: {name: find_book, args: {title: Emma}}}}}",
    );
    project.run("").exits(1).says(r#"`title` is "Dune", expected "Emma""#);
    project
        .suite(&format!(
            "agent: {{type: adk, url: '{}', app: nope}}",
            setting("ADK_URL")
        ))
        .run("")
        .exits(3)
        .says("HTTP 404");
}

#[test]
fn an_evalset_runs_as_it_is() {
    let turn = |message: &str, answer: &str, calls: Value| json!({"user_content": {"parts": [{"text": message}]}, "final_response": {"parts": [{"text": answer}]}, "intermediate_data": {"tool_uses": calls}});
    let mut approval = turn("hello", "Welcome to the library desk.", json!([]));
    approval["confirmation"] = json!({"approve": true});
    let evalset = json!({"eval_set_id": "desk", "eval_cases": [
        {"eval_id": "find", "conversation": [turn("find Dune", "Dune has 2 copies on the shelf.", json!([{"name": "find_book", "args": {"title": "Dune", "max_results": 1}}]))]},
        {"eval_id": "cancel", "conversation": [turn("cancel", "", json!([{"name": "cancel_hold", "args": {"hold_id": 7}}])), approval]},
    ]});
    Project::with(&rest(), &evalset.to_string()).run("").exits(0);
}

#[test]
fn a_recorded_scenario_passes() {
    let project = Project::with(&rest(), "");
    let recorded = project
        .run("record compare cancel /approve fine")
        .exits(0)
        .says("answered_by: fines_desk");
    project.write("s.yaml", recorded.stdout).run("").exits(0);
}

fn traced(old_schema: bool) -> String {
    let (bin, agents) = (setting("ADK_BIN"), setting("ADK_AGENTS"));
    let env = if old_schema {
        "ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN: 1"
    } else {
        ""
    };
    let start = format!(
        "{bin}/adk api_server --host 127.0.0.1 --port {{{{port}}}} --no-reload --no_use_local_storage {agents}"
    );
    format!("agent: {{type: adk, start: '{start}', env: {{{env}}}}}\ntraces: true\nconcurrency: 16\nrepeat: 8")
}

#[test]
fn spans_land_in_their_own_sample_in_both_schemas() {
    let scenarios = "
- {id: tool, turns: {user: find Dune, expect: {spans: [{kind: model, count: 2}, {kind: tool, name: find_book, count: 1}], no_span_errors: true}}}
- {id: parallel, turns: {user: compare, expect: {spans: {kind: tool, count: 2}}}}
- {id: transfer, turns: {user: fine, expect: {spans: [{kind: handoff, count: 1}, {kind: agent, count: 2}]}}}
- {id: raises, turns: {user: archive, expect: {contains: shelf}}}
- id: approval
  turns:
    - {user: cancel, expect: {spans: {kind: tool, count: 0}, no_span_errors: true}}
    - {approve: true, expect: {spans: {kind: tool, count: 1}}}";
    for old_schema in [false, true] {
        let project = Project::with(&traced(old_schema), scenarios);
        project
            .run("--run-id r")
            .exits(3)
            .says("32 of 40 samples")
            .says("8 errors")
            .says("Root causes check_archive: 8 samples\n");
        for record in records(&project) {
            let turns = record["conversation"]["turns"]
                .as_array()
                .unwrap()
                .iter()
                .chain(record["conversation"].get("broken_turn"));
            let spans: Vec<&Value> = turns.flat_map(|turn| turn["spans"].as_array().unwrap()).collect();
            let sessions: Vec<&Value> = spans
                .iter()
                .filter_map(|span| span["attributes"].get("gen_ai.conversation.id"))
                .collect();
            assert!(!sessions.is_empty() && sessions.iter().all(|id| **id == record["conversation"]["id"]));
            assert_eq!(spans.iter().any(|span| span["name"] == "call_llm"), old_schema);
        }
        let count = |case: &str, text: &str| {
            project
                .run(&format!("show r {case}"))
                .exits(0)
                .stdout
                .matches(text)
                .count()
        };
        assert_eq!(count("tool", "usage: 220 tokens · 2 model calls · 1 tool run"), 8);
        assert_eq!(
            (
                count("raises", "root cause:"),
                count("raises", "root cause: check_archive")
            ),
            (8, 8)
        );
        assert_eq!(
            (
                count("transfer", "hand-off:"),
                count("transfer", "hand-off: library_desk → fines_desk")
            ),
            (8, 8)
        );
    }
}

#[test]
fn a_plain_a2a_server_can_be_graded() {
    let scenarios = r#"
- {id: message, turns: {user: hello, expect: {equals: Hello from the shop.}}}
- {id: chunks, turns: [{user: "a \"b\"\n{{ c }} ${D} 日本", expect: {equals: "You said: a \"b\"\n{{ c }} ${D} 日本"}}, {user: two, expect: {equals: "You said: two"}}]}
- {id: question, turns: [{user: buy, expect: {equals: Are you sure?}}, {approve: true, expect: {equals: "You said: yes"}}]}
- {id: x-cancelled, turns: {user: cancel, expect: {contains: x}}}
- {id: x-failed, turns: {user: failed, expect: {contains: x}}}
- {id: x-rejected, turns: {user: reject, expect: {contains: x}}}
- {id: x-tools-unseen, turns: {user: hello, expect: {forbidden_tools: wipe}}}"#;
    let server = checkout().join("tests/live/agents/plain_a2a.py");
    for (version, mode) in [("1.0", "stream"), ("1.0", "unary"), ("0.3", "stream"), ("0.3", "unary")] {
        let agent = format!(
            "agent: {{type: a2a, version: {version}, start: '{}/python {} {{{{port}}}} {mode}'}}",
            setting("ADK_BIN"),
            server.display()
        );
        let project = Project::with(&agent, scenarios);
        let outcome = project.run("").exits(3).says("3 of 7 samples").says("4 errors");
        outcome
            .says("task was cancelled")
            .says("task failed")
            .says("task was rejected")
            .says("tool calls are not visible");
    }
}
