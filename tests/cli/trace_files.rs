//! Saved traces: their formats, and `record --from-trace`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::span_evidence::{answer, asks, reply};
use crate::spans::{drawn, export, span, tool, with};
use crate::support::project::checkout;
use crate::support::{Outcome, Project};

fn recorded(file: impl AsRef<[u8]>) -> Outcome {
    Project::new().write("t.json", file).run("record --from-trace t.json")
}

/// A model span that was sent `prompt`, a list of roles and texts, and answered `said`.
fn chat(id: u64, prompt: &[[&str; 2]], said: &str) -> Value {
    let message = |[role, text]: &[&str; 2]| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let prompt: Value = prompt.iter().map(message).collect();
    let attributes = with(
        reply(json!([{"type": "text", "content": said}])),
        json!({"gen_ai.input.messages": prompt.to_string()}),
    );
    span(id, 0, "chat", [id * 10, id * 10 + 5], attributes)
}

#[test]
fn each_frameworks_trace_becomes_a_scenario_that_loads() {
    let mut all = String::new();
    for file in glob::glob(checkout().join("tests/fixtures/frameworks/*.json").to_str().unwrap())
        .unwrap()
        .flatten()
    {
        let trace = std::fs::read_to_string(&file).unwrap();
        let scenario = recorded(&trace).exits(0).stdout;
        Project::new()
            .write("s.yaml", &scenario)
            .run("validate s.yaml")
            .exits(0);
        all += &format!("\n=== {}\n", file.file_stem().unwrap().display());
        let drawing = drawn(trace);
        let usage = drawing.lines().filter(|line| line.contains("usage:"));
        for line in usage.chain(scenario.lines().skip(1)) {
            all += &format!("{line}\n");
        }
    }
    assert_snapshot!(all);
}

#[test]
fn a_recorded_trace_holds_no_credential_or_address() {
    let prompt = [
        ["system", "Be brief."],
        ["user", "I am ann@example.com."],
        ["assistant", "Hello, ann@example.com."],
        [
            "user",
            "bob@example.com uses sk-aaaaaaaaaaaaaaaaaaaaaaaa for {{ x }} and ${Y}.",
        ],
    ];
    let run = json!({
        "gen_ai.tool.call.arguments": r#"{"to": "bob@example.com", "password": "abc", "$limit": 2}"#,
        "gen_ai.tool.call.result": r#"{"bob@example.com": {"api_key": "short", "plan": "free"}}"#,
    });
    let spans = [
        span(9, 0, "t", [1, 2], with(tool("look_up"), run)),
        chat(1, &prompt, "I wrote to bob@example.com just now."),
    ];
    let scenario = recorded(export(&spans))
        .exits(0)
        .never_says("example")
        .never_says("aaaa");
    Project::new()
        .write("s.yaml", &scenario.stdout)
        .run("validate s.yaml")
        .exits(0);
    assert_snapshot!(scenario.stdout);
}

#[test]
fn one_trace_may_hold_several_turns() {
    let spans = [
        chat(1, &[["user", "One"]], "Uno"),
        span(9, 0, "t", [17, 18], tool("count")),
        chat(2, &[["user", "One"], ["assistant", "Uno"], ["user", "Two"]], "Dos"),
    ];
    let scenario: Value = serde_saphyr::from_str(&recorded(export(&spans)).exits(0).stdout).unwrap();
    assert_eq!(scenario["turns"][0]["user"], "One");
    assert_eq!(scenario["turns"][1]["user"], "Two");
    assert_eq!(scenario["turns"][1]["expect"]["tools"], json!(["count"]));
}

#[test]
fn a_trace_that_cannot_be_recorded_says_what_is_missing() {
    let fixture = |name: &str| std::fs::read_to_string(checkout().join("tests/fixtures").join(name)).unwrap();
    let two_turns: Value = serde_json::from_str(&fixture("frameworks/langgraph-granted.json")).unwrap();
    let stranger = with(chat(2, &[["user", "Bye"]], "Bye"), json!({"traceId": "cd".repeat(16)}));
    let files = [
        export(&[span(1, 0, "GET /", [0, 1], json!({}))]),
        fixture("otlp/transfer.json"),
        two_turns[1].to_string(),
        export(&[chat(1, &[["user", "Hi"]], "Hi"), stranger]),
        "[]".into(),
    ];
    assert_snapshot!(files.map(|file| recorded(file).snapshot()).join("\n"));
}

#[test]
fn a_list_of_exports_and_jaegers_json_draw_the_same() {
    let spans = [
        span(1, 0, "chat", [0, 5], asks(&["archive"])),
        span(2, 1, "run", [1, 2], with(tool("archive"), json!({"error": "offline"}))),
        span(3, 1, "chat", [3, 4], answer()),
    ];
    let expected = drawn(export(&spans));
    assert!(expected.contains("root cause: archive · offline"));
    assert_eq!(
        drawn(format!(
            "\u{feff} [{},\r\n{}]",
            export(&spans[..1]),
            export(&spans[1..])
        )),
        expected
    );
    assert_eq!(drawn(format!(r#"{{"result": {}}}"#, export(&spans))), expected);

    let in_jaeger = spans.map(|span| {
        let micros = |key: &str| span[key].as_str().unwrap().parse::<u64>().unwrap() / 1000;
        let mut tags = Vec::new();
        let mut logs = Vec::new();
        for pair in span["attributes"].as_array().unwrap() {
            let value = &pair["value"]["stringValue"];
            if pair["key"] == "error" {
                tags.push(json!({"key": "error", "type": "bool", "value": true}));
                logs.push(json!({"fields": [{"key": "event", "value": "exception"}, {"key": "exception.message", "value": value}]}));
            } else {
                tags.push(json!({"key": pair["key"], "type": "string", "value": value}));
            }
        }
        json!({
            "traceID": span["traceId"],
            "spanID": span["spanId"],
            "operationName": span["name"],
            "references": [{"refType": "CHILD_OF", "traceID": span["traceId"], "spanID": span["parentSpanId"]}],
            "startTime": micros("startTimeUnixNano"),
            "duration": micros("endTimeUnixNano") - micros("startTimeUnixNano"),
            "tags": tags,
            "logs": logs,
        })
    });
    assert_eq!(
        drawn(json!({"data": [{"spans": in_jaeger}], "errors": null}).to_string()),
        expected
    );
    assert_eq!(drawn(json!({"spans": in_jaeger}).to_string()), expected);
}
