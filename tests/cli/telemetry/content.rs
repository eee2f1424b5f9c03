//! Conversation text stays out of the export unless it is asked for, and credentials stay out even then.

use serde_json::json;

use super::collector::{Collector, attributes};
use super::{large, run_with};
use crate::support::{Mock, Project, Reply};

const CAPTURE: (&str, &str) = ("EVAL_CAPTURE_CONTENT", "true");
const TEXTS: [&str; 6] = [
    "planted prompt",
    "planted answer",
    "planted argument",
    "planted result",
    "planted error",
    "planted expectation",
];
const SECRETS: [&str; 5] = [
    "suite-own-credential",
    "sk-abcdefghij0123456789",
    "hunter2",
    "ada@example.com",
    "collector-team-credential",
];

fn planted() -> (Project, Mock) {
    let leak = format!(
        "{} {} password={} {} {}",
        SECRETS[0], SECRETS[1], SECRETS[2], SECRETS[3], SECRETS[4]
    );
    let scenarios = format!(
        "- id: talks
  turns:
    - user: planted prompt {leak}
      expect: {{contains: planted expectation, tools: [{{name: find, args: {{q: planted expectation}}}}]}}
- {{id: crashes, turns: [{{user: crash, expect: {{contains: x}}}}]}}"
    );
    let tools = format!("tools: [{{name: find, result: 'planted result {leak}'}}]");
    let agent = Mock::start(move |request| match request.message().as_str() {
        "crash" => Reply::with(400, "text/plain", format!("planted error {leak}")),
        _ if request.follows_tool() => Reply::answer(&format!("planted answer {leak}")),
        _ => Reply::calls(&[("find", json!({"q": format!("planted argument {leak}")}))]),
    });
    let settings = agent
        .agent()
        .replace('}', &format!(", api_key: {}, traceparent: true, {tools}}}", SECRETS[0]));
    let headers = format!("x-honeycomb-team={}", SECRETS[4]);
    (
        Project::with(&settings, &scenarios).env("EVAL_OTEL_EXPORTER_OTLP_HEADERS", &headers),
        agent,
    )
}

#[test]
fn text_leaves_only_when_asked_for_and_credentials_never() {
    let ((project, _agent), [closed, open]) = (planted(), Collector::both());
    run_with(&project, "--run-id a", &closed.variables()).exits(1);
    run_with(&project, "export a", &[open.variables(), vec![CAPTURE]].concat()).exits(0);
    assert_eq!(closed.spans().len(), open.spans().len());
    assert!(!closed.holds("planted"));
    for text in TEXTS {
        assert!(open.holds(text), "{text}");
    }
    for secret in SECRETS {
        assert!(!closed.holds(secret) && !open.holds(secret), "{secret}");
    }
}

#[test]
fn long_content_is_cut_and_still_goes_in_small_requests() {
    let (project, collector) = (large(0), Collector::grpc(|_| Ok(0)));
    project.write(
        "rows.csv",
        format!("service\n{}", format!("{}\n", "𝔵".repeat(2100)).repeat(300)),
    );
    run_with(&project, "", &[collector.variables(), vec![CAPTURE]].concat())
        .exits(1)
        .never_says("warning");
    let inputs = collector
        .spans()
        .into_iter()
        .filter_map(|span| attributes(&span.attributes).remove("input.value"));
    assert_eq!(
        inputs.map(|input| input.chars().count()).collect::<Vec<_>>(),
        [2048; 300]
    );
    let sizes: Vec<usize> = collector
        .deliveries()
        .iter()
        .map(|delivery| delivery.message.len())
        .collect();
    assert!(sizes.iter().sum::<usize>() > 4 << 20 && sizes.iter().all(|size| *size < 2 << 20));
}

#[test]
fn without_its_journal_a_run_is_exported_bare() {
    let (project, collector) = (large(1), Collector::http());
    project.run("--run-id a").exits(0);
    std::fs::remove_dir_all(project.path(".eval")).unwrap();
    run_with(&project, "export a", &[collector.variables(), vec![CAPTURE]].concat())
        .exits(0)
        .says("carry no content");
    assert_eq!(collector.spans().len(), 5);
}
