//! The agent's own spans: `trace`, the receiver, and what is read from them.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::project::checkout;
use crate::support::{Mock, Project, Reply, Request, free_port};

/// A span from `start` to `end` milliseconds. An `error` attribute sets its status.
pub fn span(id: u64, parent: u64, name: &str, [start, end]: [u64; 2], attributes: Value) -> Value {
    let pairs: Value = attributes.as_object().unwrap().iter().map(|(key, value)| json!({"key": key, "value": if value.is_u64() { json!({"intValue": value.to_string()}) } else { json!({"stringValue": value}) }})).collect();
    let status = attributes
        .get("error")
        .map_or(json!({}), |message| json!({"code": 2, "message": message}));
    let [start, end] = [start, end].map(|ms| (ms * 1_000_000).to_string());
    json!({"traceId": "ab".repeat(16), "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"), "name": name, "startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": pairs, "status": status})
}

pub fn export(spans: &[Value]) -> String {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string()
}

pub fn operation(name: &str, key: &str, subject: &str) -> Value {
    json!({"gen_ai.operation.name": name, key: subject})
}

pub fn tool(name: &str) -> Value {
    operation("execute_tool", "gen_ai.tool.name", name)
}

pub fn with(mut attributes: Value, more: Value) -> Value {
    attributes
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    attributes
}

pub fn drawn(file: String) -> String {
    Project::new().write("t.json", file).run("trace t.json").exits(0).stdout
}

#[test]
fn recorded_adk_traces() {
    let fixtures = ["schema1_tool_raises", "transfer", "parallel"].map(|name| {
        drawn(std::fs::read_to_string(checkout().join(format!("tests/fixtures/otlp/{name}.json"))).unwrap())
    });
    assert_snapshot!(fixtures.join("\n"));
}

#[test]
fn overlaps_retries_bounces_and_mcp() {
    let agent = |name: &str| operation("invoke_agent", "gen_ai.agent.name", name);
    let model = || operation("chat", "gen_ai.request.model", "m");
    let transfer = |to: &str| {
        with(
            tool("transfer_to_agent"),
            json!({"gen_ai.tool.call.arguments": json!({"agent_name": to}).to_string()}),
        )
    };
    assert_snapshot!(drawn(export(&[
        span(
            1,
            0,
            "front",
            [0, 700],
            with(agent("front"), json!({"error": "passed on"}))
        ),
        span(2, 1, "chat", [0, 100], with(model(), json!({"error": "429"}))),
        span(
            3,
            1,
            "chat",
            [100, 200],
            with(
                model(),
                json!({"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5})
            )
        ),
        span(4, 1, "search", [200, 500], tool("search")),
        span(
            5,
            4,
            "tools/call search",
            [210, 490],
            json!({"mcp.method.name": "tools/call", "gen_ai.tool.name": "search", "server.address": "docs"})
        ),
        span(6, 1, "healthy step", [300, 600], json!({})),
        span(
            7,
            6,
            "fetch",
            [300, 600],
            json!({"openinference.span.kind": "TOOL", "tool.name": "fetch", "error": "refused sk-aaaaaaaaaaaaaaaaaaaaaaaa"})
        ),
        span(8, 1, "transfer", [690, 700], transfer("back")),
        span(9, 0, "back", [700, 1000], agent("back")),
        span(
            10,
            9,
            "check",
            [700, 900],
            json!({"openinference.span.kind": "GUARDRAIL"})
        ),
        span(11, 9, "transfer", [990, 1000], transfer("front")),
    ])));
}

#[test]
fn tempos_form_draws_the_same() {
    let spans = [
        span(1, 0, "a", [0, 5], json!({})),
        span(2, 1, "b", [1, 2], json!({"error": "x"})),
    ];
    let tempo = spans.clone().map(|mut span| {
        for key in ["traceId", "spanId", "parentSpanId"] {
            let hex = span[key].as_str().unwrap();
            span[key] = BASE64_STANDARD
                .encode(&u128::from_str_radix(hex, 16).unwrap().to_be_bytes()[16 - hex.len() / 2..])
                .into();
        }
        span["status"]["code"] = if span["status"]["code"] == 2 {
            "STATUS_CODE_ERROR"
        } else {
            "STATUS_CODE_UNSET"
        }
        .into();
        span
    });
    assert_eq!(
        drawn(json!({"batches": [{"instrumentationLibrarySpans": [{"spans": tempo}]}]}).to_string()),
        drawn(export(&spans))
    );
    Project::new()
        .write("t.json", "{\"data\": [{}]}")
        .run("trace t.json")
        .exits(2)
        .says("expected OTLP/JSON");
}

#[test]
fn a_tangled_or_very_deep_tree_is_still_drawn() {
    let plain = |id, parent| span(id, parent, "s", [9, 3], json!({}));
    assert!(
        drawn(export(&[
            plain(2, 1),
            plain(1, 2),
            plain(3, 3),
            plain(4, 99),
            plain(4, 99),
            plain(5, 2)
        ]))
        .contains("5 spans")
    );
    let chain: Vec<Value> = (1..=10_000)
        .rev()
        .map(|id| span(id, id - 1, &format!("s{id}"), [id, 30_000 - id], json!({"error": "x"})))
        .collect();
    assert_eq!(
        drawn(export(&chain)).split("root cause: ").skip(1).collect::<Vec<_>>(),
        ["s10000 · x\n"]
    );
}

/// The status that the receiver answers with.
pub fn post(port: u16, headers: &str, body: &[u8]) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let head = format!(
        "POST /v1/traces HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-type: application/json\r\n{headers}content-length: {}\r\n\r\n",
        body.len()
    );
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
    let mut reply = [0; 12];
    stream.read_exact(&mut reply).unwrap();
    String::from_utf8_lossy(&reply[9..]).into()
}

/// An `http` agent that hides its work, and sends the spans that `make` gives a moment after it answers.
fn traced(scenarios: &str, make: fn(&Request, &str, u64, u64) -> Vec<Value>) -> Project {
    let port = free_port();
    let mock = Mock::start(move |request| {
        let parent: Vec<&str> = request.headers["traceparent"].split('-').collect();
        let spans = make(
            request,
            parent[1],
            u64::from_str_radix(parent[2], 16).unwrap(),
            jiff::Timestamp::now().as_millisecond() as u64,
        );
        std::thread::spawn(move || {
            spans
                .chunks(1)
                .for_each(|span| assert_eq!(post(port, "", export(span).as_bytes()), "200"))
        });
        Reply::json(json!({"answer": "ok"})).after(5)
    });
    Project::with(
        &format!(
            "agent: {{type: http, url: '{}', answer: $.answer}}\ntraces: {{port: {port}, wait: 2s}}\nrepeat: 10",
            mock.url
        ),
        scenarios,
    )
}

#[test]
fn spans_find_their_turn_by_traceparent_conversation_or_link() {
    let turns = "[{user: one, expect: {tools: one, tools_match: exact, max_tokens: 15, spans: {name: one, attributes: {n: 1}, max_duration: 5ms}}}, {user: two, expect: {tools: two, tools_match: exact}}]";
    let scenarios: String = ["parent", "conversation", "link"]
        .map(|by| {
            format!(
                "- {{id: {by}, turns: {}}}\n",
                turns.replace("user: ", &format!("user: {by} "))
            )
        })
        .concat();
    let project = traced(&scenarios, |request, trace, parent, now| {
        let body = request.json();
        let (by, name) = body["message"].as_str().unwrap().split_once(' ').unwrap();
        let root = fastrand::u64(1..u64::MAX - 2);
        let marks = if by == "conversation" {
            json!({"session.id": body["session_id"]})
        } else {
            json!({})
        };
        let mut spans = vec![
            span(root + 1, root, "t", [now, now + 1], with(tool(name), json!({"n": 1}))),
            span(
                root + 2,
                root,
                "m",
                [now, now + 1],
                json!({"openinference.span.kind": "LLM", "llm.token_count.prompt": 10, "llm.token_count.completion": 5, "llm.output_messages.0.message.content": "ok"}),
            ),
            span(root, parent, "root", [now, now + 1], marks),
        ];
        // The other two ways leave every sample's spans in one shared trace.
        spans
            .iter_mut()
            .filter(|_| by == "parent")
            .for_each(|span| span["traceId"] = trace.into());
        spans[2]["links"] = if by == "link" {
            json!([{"traceId": trace}])
        } else {
            json!([])
        };
        spans
    });
    // All these spans come, so a long wait costs nothing and spares a busy machine.
    let suite = project.read("evals/default.yaml").replace("wait: 2s", "wait: 1m");
    project
        .write("evals/default.yaml", suite)
        .run("")
        .exits(0)
        .says("30 of 30")
        .says("900 · 600 in, 300 out · 60 model calls");
    assert!(!project.text_under("results").contains("openinference"));
}

#[test]
fn a_check_that_needs_spans_says_what_to_set_when_none_come() {
    traced(
        "{id: a, turns: {user: hi, expect: {no_span_errors: true}}}",
        |_, _, _, _| Vec::new(),
    )
    .run("--concurrency 1")
    .exits(3)
    .says("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
}

#[test]
fn a_failed_span_fails_the_trace_score() {
    let project = traced(
        "{id: a, turns: {user: hi, expect: {no_span_errors: true, spans: {kind: tool, count: 2}}}}",
        |_, trace, parent, now| {
            vec![with(
                span(
                    1,
                    parent,
                    "t",
                    [now, now],
                    with(tool("archive"), json!({"error": "offline"})),
                ),
                json!({"traceId": trace}),
            )]
        },
    );
    project
        .run("")
        .exits(1)
        .says("the span of archive failed")
        .says("matches 1 spans, fewer than 2")
        .says("archive: 10 samples");
}

#[test]
fn oversized_and_broken_exports_are_refused() {
    let port = free_port();
    let mock = Mock::start(move |_| {
        let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        bomb.write_all(&[b' '; 1 << 20]).unwrap();
        let bomb = bomb.finish().unwrap().repeat(33);
        let gzip = "content-encoding: gzip\r\n";
        Reply::answer(
            &[
                post(port, gzip, &bomb),
                post(port, "", &vec![b' '; (32 << 20) + 1]),
                post(port, gzip, b"junk"),
                post(port, "", b"["),
            ]
            .join(" "),
        )
    });
    Project::with(
        &format!("{}\ntraces: {{port: {port}, wait: 10ms}}", mock.agent()),
        "{id: a, turns: {user: hi, expect: {equals: 413 413 400 400}}}",
    )
    .run("")
    .exits(0);
}

#[test]
fn a_part_of_a_trace_proves_nothing() {
    let scenarios = "[{id: a, turns: {user: hi, expect: {forbidden_tools: wipe}}}, {id: b, turns: {user: hi, expect: {no_span_errors: true}}}]";
    let project = traced(scenarios, |_, trace, _, now| {
        vec![with(
            span(1, 2, "m", [now, now], json!({"openinference.span.kind": "LLM"})),
            json!({"traceId": trace}),
        )]
    });
    project
        .run("")
        .exits(3)
        .says("20 errors")
        .says("only some of the agent's spans came");
}
