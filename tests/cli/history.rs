//! How each protocol is sent a scenario's `history` and a turn's `attach`.

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

const WITH_CALL: &str = r#"history:
  - {role: user, content: "Where is 1042?"}
  - role: assistant
    content: Let me see.
    tool_calls: [{id: c1, type: function, function: {name: get_order, arguments: '{"id": 1042}'}}]
  - {role: tool, tool_call_id: c1, content: lost}
  - {role: assistant, content: It is lost.}"#;
const TEXT_ONLY: &str = "history: [{role: user, content: Hello.}, {role: assistant, content: Hi.}]";

fn project(agent: &str, history: &str) -> Project {
    let turns = "turns: {user: See these., attach: [box.png, bill.pdf], expect: {equals: Seen.}}";
    let project = Project::with(agent, &format!("id: a\n{history}\n{turns}"));
    project
        .write("box.png", b"\x89PNG\r\n\x1a\n")
        .write("bill.pdf", "%PDF-1.7");
    project
}

/// The bodies that the agent is sent. It answers each with `reply`.
fn requests(settings: &str, history: &str, reply: fn(&str) -> Reply) -> String {
    let mock = Mock::start(move |request| reply(&request.path));
    let project = project(&format!("agent: {{url: '{}', type: {settings}}}", mock.url), history);
    project.run("").exits(0);
    assert!(!project.text_under(".eval").contains("JVBERi0xLjc"));
    let bodies: Vec<Value> = mock.requests().iter().map(|request| request.json()).collect();
    let uuid = Regex::new(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    uuid.replace_all(&format!("{:#}", json!(bodies)), "[id]").into()
}

#[test]
fn openai() {
    insta::assert_snapshot!(
        "chat",
        requests("openai, model: m", WITH_CALL, |_| Reply::answer("Seen."))
    );
    let reply = |_: &str| Reply::json(json!({"output": [{"type": "message", "content": [{"text": "Seen."}]}]}));
    insta::assert_snapshot!(
        "responses",
        requests("openai, api: responses, model: m", WITH_CALL, reply)
    );
}

fn adk_reply(path: &str) -> Reply {
    match path.rsplit('/').next() {
        Some("app-info") => Reply::json(json!({"rootAgentName": "desk"})),
        Some("sessions") => Reply::json(json!({"id": "s", "events": [{}]})),
        _ => Reply::events(&[json!({"content": {"parts": [{"text": "Seen."}]}})]),
    }
}

#[test]
fn adk() {
    insta::assert_snapshot!(requests("adk, app: shop", WITH_CALL, adk_reply));

    let forgetful = Mock::start(|_| Reply::json(json!({"id": "s", "events": []})));
    project(
        &format!("agent: {{type: adk, app: shop, url: '{}'}}", forgetful.url),
        TEXT_ONLY,
    )
    .run("")
    .exits(3)
    .says("without its `history`");
}

#[test]
fn a2a() {
    let reply = |path: &str| match path {
        "/" => Reply::json(json!({"result": {"message": {"role": "agent", "parts": [{"text": "Seen."}]}}})),
        _ => Reply::json(json!({"url": "/"})),
    };
    insta::assert_snapshot!("a2a_0_3", requests("a2a, version: 0.3", "", reply));
    insta::assert_snapshot!("a2a_1_0", requests("a2a, version: 1.0", "", reply));
}

#[test]
fn ag_ui() {
    let reply = |_: &str| Reply::events(&[json!({"type": "RUN_FINISHED", "result": "Seen."})]);
    insta::assert_snapshot!(requests("ag-ui", WITH_CALL, reply));
}

#[test]
fn vercel() {
    let reply = |_: &str| {
        Reply::events(&[
            json!({"type": "text-delta", "delta": "Seen."}),
            json!({"type": "finish"}),
        ])
    };
    insta::assert_snapshot!(requests("vercel", WITH_CALL, reply));
}

#[test]
fn http() {
    let settings = "http, answer: $.a, body: {thread: '{{ messages }}', files: '{{ attachments }}'}";
    insta::assert_snapshot!(requests(settings, TEXT_ONLY, |_| Reply::json(json!({"a": "Seen."}))));
}

#[test]
fn command() {
    let project = project("agent: {type: command, command: sh agent.sh}", WITH_CALL);
    project.write("evals/agent.sh", r#"head -n 1 >line.json; echo '{"answer": "Seen."}'"#);
    project.run("").exits(0);
    let line = project.json("evals/line.json");
    insta::assert_snapshot!(format!("{:#}", json!([line["history"], line["attachments"]])));
}

#[test]
fn the_demo_remembers_an_incident_from_the_history() {
    let scenario = "{id: a, history: [{role: user, content: See INC-102.}, {role: assistant, content: Ok.}],
        turns: {user: Which runbook?, expect: {contains: stale-index}}}";
    Project::with("agent: {type: demo}", scenario).run("").exits(0);
}

#[test]
fn a_protocol_that_cannot_carry_them_refuses_before_the_run() {
    let mock = Mock::echo();
    let cases = [
        ("a2a", TEXT_ONLY, "history"),
        ("http, answer: $.a, body: ['{{ messages }}']", TEXT_ONLY, "attach"),
        (
            "http, answer: $.a, body: ['{{ message }}', '{{ attachments }}']",
            TEXT_ONLY,
            "history",
        ),
        ("adk", "history: [{role: system, content: Be brief.}]", "system"),
    ];
    for (settings, history, refused) in cases {
        let agent = format!("agent: {{url: '{}', type: {settings}}}", mock.url);
        project(&agent, history).run("").exits(2).says(refused);
    }
    assert_eq!(mock.count(), 0);
}
