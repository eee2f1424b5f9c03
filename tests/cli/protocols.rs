//! What each type of HTTP agent is sent, and how its replies are read.

use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

pub const AWKWARD: &str = "\"q\" 'a' \\ \n\t{{ message }} ${HOME} $(id) 日本語 😀";

type Respond = fn(&Value) -> Reply;

pub fn awkward_echo() -> String {
    json!({"id": "a", "turns": {"user": AWKWARD, "expect": {"equals": AWKWARD}}}).to_string()
}

fn a2a_card(version: &str, url: &str, streaming: bool) -> Reply {
    Reply::json(
        json!({"supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}], "capabilities": {"streaming": streaming}}),
    )
}

#[test]
fn awkward_text_reaches_every_agent_unchanged() {
    let agents: [(_, _, Respond); 5] = [
        ("openai", "/messages/0/content", |text| {
            Reply::answer(text.as_str().unwrap())
        }),
        ("openai, api: responses", "/input/0/content", |text| {
            Reply::json(json!({"output": [{"type": "message", "content": [{"text": text}]}]}))
        }),
        ("adk, app: x", "/newMessage/parts/0/text", |text| {
            Reply::events(&[json!({"content": {"parts": [{"text": text}]}})])
        }),
        ("a2a", "/params/message/parts/0/text", |text| {
            Reply::json(json!({"result": {"message": {"role": "ROLE_AGENT", "parts": [{"text": text}]}}}))
        }),
        (
            "http, answer: $.a, body: {q: ['<{{ message }}>', '{{ message }}']}",
            "/q/1",
            |text| Reply::json(json!({"a": text})),
        ),
    ];
    for (kind, pointer, reply) in agents {
        let mock = Mock::start(move |request| {
            request
                .json()
                .pointer(pointer)
                .map_or_else(|| Reply::json(json!({"id": "s", "url": "/"})), reply)
        });
        Project::with(
            &format!("agent: {{type: {kind}, model: m, url: '{}'}}", mock.url),
            &awkward_echo(),
        )
        .run("")
        .exits(0);
        assert_eq!(
            mock.requests().last().unwrap().json().pointer(pointer).unwrap(),
            AWKWARD,
            "{kind}"
        );
    }
}

const TOOLS: &str = "tools:
    - {name: find, description: Finds., result: nothing, when: {args: {id: 1}, result: {found: 1}}}
    - {name: refund, needs_approval: true, result: done}";

#[test]
fn chat_completions_loop_over_tools_and_hold_a_call_for_approval() {
    let mock = Mock::start(|request| match request.number {
        0 => Reply::calls(&[("find", json!({"id": 1})), ("find", json!({"id": 2}))]),
        1 => Reply::calls(&[("refund", json!({}))]),
        _ => Reply::answer("<think>Hmm.</think> Refunded."),
    });
    let agent = format!(
        "agent:\n  type: openai\n  url: {}/v1/\n  model: m\n  system: Help.\n  params: {{temperature: 0}}\n  {TOOLS}",
        mock.url
    );
    let scenario = "
id: a
state: {member: Ada}
tool_results: {refund: {amount: 5}}
turns:
  - {user: Refund., expect: {tools: [{name: find, args: {id: 2}}, {name: find, args: {id: 1}}], confirmation: refund, max_model_calls: 2}}
  - {approve: true, expect: {tools: refund, equals: Refunded.}}
  - {user: Thanks.}";
    let project = Project::with(&agent, scenario);
    project.run("").exits(0);
    assert_eq!(
        (
            mock.requests()[3].path.as_str(),
            &project.row("a")["usage"]["total_tokens"]
        ),
        ("/v1/chat/completions", &json!(60))
    );
    insta::assert_json_snapshot!(mock.requests()[3].json());
}

#[test]
fn the_responses_api_gets_its_own_items_back() {
    let items = json!([{"type": "reasoning", "summary": [{"text": "Hmm."}]}, {"type": "web_search_call", "action": {"query": "q"}}, {"type": "function_call", "call_id": "c", "name": "find", "arguments": "{\"id\":1}"}]);
    let first = items.clone();
    let mock = Mock::start(move |request| {
        let output = if request.number == 0 {
            first.clone()
        } else {
            json!([{"type": "message", "content": [{"type": "output_text", "text": "Found."}]}])
        };
        Reply::json(
            json!({"status": "completed", "output": output, "error": null, "usage": {"input_tokens": 3, "output_tokens": 4}}),
        )
    });
    let project = Project::with(
        &format!(
            "agent:\n  type: openai\n  api: responses\n  url: {}\n  model: m\n  {TOOLS}",
            mock.url
        ),
        "{id: a, turns: {user: Go., expect: {tools: [web_search, find], equals: Found.}}}",
    );
    project.run("").exits(0).says("14 · 6 in, 8 out · 2 model calls");
    let sent = mock.requests()[1].json();
    assert_eq!(
        sent["input"],
        json!([{"role": "user", "content": "Go."}, items[0], items[1], items[2], {"type": "function_call_output", "call_id": "c", "output": "{\"found\":1}"}])
    );
    assert_eq!(
        (&sent["tools"][0]["type"], &sent["tools"][0]["name"]),
        (&json!("function"), &json!("find"))
    );
}

#[test]
fn the_tool_loop_has_a_limit_and_invents_no_result() {
    let mock = Mock::start(|_| Reply::calls(&[("t", json!({}))]));
    let agent = |tool: &str| {
        format!(
            "agent: {{type: openai, url: '{}', model: m, max_steps: 3, tools: {tool}}}",
            mock.url
        )
    };
    let project = Project::with(&agent("{name: t, result: 1}"), &awkward_echo());
    project.run("").exits(3).says("still calling tools after 3 steps");
    assert_eq!(mock.count(), 3);
    project
        .suite(&agent("{name: t}"))
        .run("")
        .exits(3)
        .says("gives a result for this call of t");
}

#[test]
fn recorded_adk_streams_count_partial_events_once() {
    let mock = Mock::start(|request| {
        let stream = match request.json()["newMessage"]["parts"][0]["text"].as_str() {
            _ if request.path.ends_with("sessions") => return Reply::json(json!({"id": "s"})),
            Some("parallel") => include_str!("../fixtures/adk/parallel.sse"),
            Some("thought") => include_str!("../fixtures/adk/thought.sse"),
            Some("cancel") => include_str!("../fixtures/adk/confirm_request.sse"),
            Some(_) => include_str!("../fixtures/adk/tool_raises.sse"),
            None => include_str!("../fixtures/adk/confirm_answer.sse"),
        };
        Reply::with(200, "text/event-stream", stream)
    });
    let scenarios = "
- {id: a, state: {k: v}, turns: {user: parallel, expect: {tools: [find_book, find_book], tools_match: exact, not_contains: Let me check}}}
- {id: b, turns: {user: thought, expect: {equals: We open at nine.}}}
- {id: c, turns: [{user: cancel, expect: {confirmation: cancel_hold}}, {approve: true, expect: {tools: cancel_hold, contains: cancelled}}]}
- {id: d, turns: {user: raise, expect: {contains: x}}}
- {id: e, turns: {user: raise, expect: {forbidden_tools: check_archive}}}";
    let project = Project::with(
        &format!("agent: {{type: adk, app: desk, url: '{}'}}\nconcurrency: 1", mock.url),
        scenarios,
    );
    project.run("").exits(1);
    let rows: Value = project
        .rows()
        .iter()
        .map(|row| json!([row["status"], row["usage"]["total_tokens"]]))
        .collect();
    assert_eq!(
        rows,
        json!([
            ["passed", 220],
            ["passed", 115],
            ["passed", 220],
            ["error", 110],
            ["failed", 110]
        ])
    );
    assert_eq!(mock.requests()[0].json(), json!({"state": {"k": "v"}}));
}

#[test]
fn a2a_credentials_go_only_to_the_origin_that_the_suite_names() {
    let done = || Reply::json(json!({"result": {"message": {"role": "ROLE_AGENT", "parts": [{"text": AWKWARD}]}}}));
    let elsewhere = Mock::start(move |_| done());
    let listed = format!("{}/rpc", elsewhere.url);
    let named = Mock::start(move |request| {
        if request.method == "GET" {
            a2a_card("1.0", &listed, false)
        } else {
            done()
        }
    });
    let agent =
        |url: &str| format!("agent: {{type: a2a, url: '{url}', api_key: hunter2hunter2, headers: {{x-team: t}}}}");
    let project = Project::with(&agent(&named.url), &awkward_echo());
    project.run("").exits(0);
    assert_eq!(
        (
            elsewhere.count(),
            named.requests()[1].path.as_str(),
            named.requests()[1].headers["a2a-version"].as_str()
        ),
        (0, "/rpc", "1.0")
    );
    project
        .suite(&agent(&format!("{}/card.json", named.url)))
        .run("")
        .exits(0);
    assert!(
        named
            .requests()
            .iter()
            .all(|request| request.headers.contains_key("authorization"))
    );
    assert!(
        ["authorization", "x-team"]
            .iter()
            .all(|name| !elsewhere.requests()[0].headers.contains_key(*name))
    );
}

#[test]
fn an_a2a_task_that_is_still_working_is_polled() {
    let mock = Mock::start(|request| {
        let task = |state: &str, artifacts: Value| {
            Reply::json(
                json!({"result": {"kind": "task", "id": "t", "contextId": "c", "status": {"state": state}, "artifacts": artifacts}}),
            )
        };
        match request.number {
            0 => a2a_card("0.3", "/", false),
            1 | 2 => task("working", json!([])),
            _ => task(
                "completed",
                json!([{"artifactId": "x", "parts": [{"kind": "data", "data": {"n": 1.0}}]}]),
            ),
        }
    });
    Project::with(
        &format!("agent: {{type: a2a, url: '{}'}}", mock.url),
        "{id: a, turns: {user: hi, expect: {json: {n: 1}}}}",
    )
    .run("")
    .exits(0);
    assert_eq!(
        mock.requests()[1..]
            .iter()
            .map(|request| request.json()["method"].clone())
            .collect::<Value>(),
        json!(["message/send", "tasks/get", "tasks/get"])
    );
}

#[test]
fn an_http_agent_keeps_the_servers_session_and_sums_its_usage() {
    let mock = Mock::start(|request| {
        let steps = json!([{"kind": "llm", "tokens": 3}, {"kind": "tool", "function": {"name": "t", "arguments": "{\"a\": 1}"}}, {"kind": "llm", "tokens": 4}]);
        Reply::json(
            json!({"thread": 7, "out": {"text": "ok"}, "steps": if request.number == 0 { steps } else { json!([]) }}),
        )
    });
    let paths = r#"answer: $.out.text, session_id: $.thread, tool_calls: "$.steps[?@.kind=='tool']", usage: {total_tokens: "$.steps[*].tokens"}"#;
    let agent = format!(
        "agent: {{type: http, url: '{}', body: {{thread: '{{{{ session_id }}}}', history: '{{{{ messages }}}}', state: '{{{{ state }}}}'}}, {paths}}}",
        mock.url
    );
    let project = Project::with(
        &agent,
        "{id: a, state: {k: 1}, turns: [{user: one, expect: {tools: {name: t, args: {a: 1}}, max_tokens: 7}}, {user: two, expect: {tools: []}}]}",
    );
    project.run("").exits(0);
    let history = json!([{"role": "user", "content": "one"}, {"role": "assistant", "content": "ok"}, {"role": "user", "content": "two"}]);
    assert_eq!(
        mock.requests()[1].json(),
        json!({"thread": 7, "history": history, "state": {"k": 1}})
    );
    project
        .suite(&agent.replace("$.steps[?", "$.stesp[?"))
        .run("")
        .exits(3)
        .says("tool calls are not visible");
}
