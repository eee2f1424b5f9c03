//! What is exported, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use insta::assert_snapshot;
use opentelemetry_proto::tonic::trace::v1::Span;
use regex::Regex;
use serde_json::{Value, json};

use super::collector::{Collector, attributes, hex};
use super::{HELLO, large, run_with, small};
use crate::support::{Mock, Project, Reply};

const MIXED: &str = "
- {id: broken, turns: [{user: crash, expect: {contains: x}}]}
- {id: good, turns: [{user: hi, expect: {contains: hi}}]}
- {id: wrong, turns: [{user: hi, expect: {contains: bye, forbidden_tools: wipe}}]}";

fn crashing_agent() -> Mock {
    Mock::start(|request| {
        if request.message() == "crash" {
            Reply::status(400)
        } else {
            Reply::answer("hi")
        }
    })
}

fn tree(out: &mut String, spans: &[Span], parent: &[u8], indent: &str) {
    for span in spans.iter().filter(|span| span.parent_span_id == parent) {
        let status = span.status.clone().unwrap();
        writeln!(
            out,
            "{}",
            format!("{indent}{} {:?} {}", span.name, status.code(), status.message).trim_end()
        )
        .unwrap();
        attributes(&span.attributes)
            .iter()
            .for_each(|(key, value)| writeln!(out, "{indent}| {key}={value}").unwrap());
        for event in &span.events {
            writeln!(
                out,
                "{indent}| event {} {:?}",
                event.name,
                attributes(&event.attributes)
            )
            .unwrap();
        }
        tree(out, spans, &span.span_id, &format!("{indent}    "));
    }
}

#[test]
fn a_red_run_is_exported_as_a_span_tree_and_gauges() {
    let (agent, collector) = (crashing_agent(), Collector::http());
    let project = Project::with(&format!("name: mixed\n{}", agent.agent_with_tools()), MIXED);
    for arguments in [
        "init -q -b trunk",
        "remote add origin https://ada:planted-password@example.com/team/agent.git",
        "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m start",
    ] {
        assert!(
            project
                .program("git")
                .args(arguments.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }
    let outcome = run_with(&project, "--run-id red --label prompt=v2", &collector.variables()).exits(1);

    let (spans, execution) = (
        collector.spans(),
        project.results()["execution_id"].as_str().unwrap().to_owned(),
    );
    assert!(
        spans
            .iter()
            .all(|span| hex(&span.trace_id) == execution.replace('-', ""))
    );
    assert!(!collector.holds("planted-password"));
    let mut out = outcome.stderr.replace(&hex(&spans[0].trace_id), "[trace]");
    tree(&mut out, &spans, &[], "");
    let mut points = collector.points();
    assert_eq!(points.last().unwrap().name, "agentops.eval.run.passed");
    let ended: jiff::Timestamp = project.results()["completed_at"].as_str().unwrap().parse().unwrap();
    let completed_at = points.remove(points.len() - 2);
    assert_eq!(completed_at.value, ended.as_millisecond() as f64 / 1000.0);
    points.sort_by_key(|point| (point.name.clone(), point.attributes.clone()));
    for point in points {
        writeln!(
            out,
            "{} [{}] = {} {:?}",
            point.name, point.unit, point.value, point.attributes
        )
        .unwrap();
    }
    let changing = Regex::new(r#"([="])[0-9a-f]{16,40}\b|(127\.0\.0\.1:)\d+"#).unwrap();
    assert_snapshot!(changing.replace_all(&out.replace(&execution, "[execution]"), "$1$2[..]"));
}

#[test]
fn exporting_again_sends_the_same_spans_with_the_runs_own_times() {
    let (project, [first, second]) = (
        Project::with("agent: {type: demo, traceparent: true}", HELLO),
        Collector::both(),
    );
    run_with(&project, "--run-id a --repeat 2", &first.variables()).exits(0);
    run_with(&project, "export a", &second.variables()).exits(0);
    let spans = first.spans();
    assert_eq!(spans, second.spans());
    assert_eq!(spans.iter().map(|span| &span.span_id).collect::<BTreeSet<_>>().len(), 7);

    let nanoseconds = |time: &Value| {
        time.as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_nanosecond() as u64
    };
    let (results, row) = (project.results(), &project.rows()[0]);
    assert_eq!(spans[0].start_time_unix_nano, nanoseconds(&results["started_at"]));
    assert_eq!(spans[0].end_time_unix_nano, nanoseconds(&results["completed_at"]));
    assert_eq!(spans[1].start_time_unix_nano, nanoseconds(&row["started_at"]));
    assert_eq!(
        (spans[1].end_time_unix_nano - spans[1].start_time_unix_nano) / 1_000_000,
        row["duration_ms"]
    );
}

#[test]
fn a_turn_roots_the_trace_that_the_agent_and_the_log_were_given() {
    let (agent, collector) = (Mock::echo(), Collector::http());
    let project = Project::with(
        &agent.agent().replace('}', ", traceparent: true}"),
        "{id: two, turns: [{user: one}, {user: two, expect: {contains: two}}]}",
    );
    let outcome = run_with(&project, "--log-format json", &collector.variables()).exits(0);

    let spans = collector.spans();
    let case = spans.iter().find(|span| span.name == "agentops.eval.case").unwrap();
    let turns: Vec<&Span> = spans.iter().filter(|span| span.name == "agentops.eval.turn").collect();
    let logs = outcome
        .stderr
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let logs: Vec<Value> = logs.filter(|log| log["message"] == "turn ended").collect();
    assert_eq!((turns.len(), case.links.len(), logs.len()), (2, 2, 2));
    for (at, turn) in turns.iter().enumerate() {
        let (trace, span) = (hex(&turn.trace_id), hex(&turn.span_id));
        assert_eq!(
            agent.requests()[at].headers["traceparent"],
            format!("00-{trace}-{span}-01")
        );
        assert_eq!([&logs[at]["trace_id"], &logs[at]["span_id"]], [&trace, &span]);
        assert_eq!(
            (&case.links[at].trace_id, &case.links[at].span_id),
            (&turn.trace_id, &turn.span_id)
        );
        assert!(turn.parent_span_id.is_empty() && turn.links[0].span_id == case.span_id);
        let conversation = |span: &Span| attributes(&span.attributes)["gen_ai.conversation.id"].clone();
        assert_eq!(conversation(turn), conversation(case));
    }
}

#[test]
fn every_span_and_point_of_10_000_cases_arrives_in_small_requests() {
    let project = large(10_000);
    project.run("--run-id big").exits(0);
    for collector in Collector::both() {
        run_with(&project, "export big", &collector.variables())
            .exits(0)
            .says("40,001 spans")
            .says("60,010 gauge points");
        assert_eq!(
            collector
                .spans()
                .iter()
                .map(|span| &span.span_id)
                .collect::<BTreeSet<_>>()
                .len(),
            40_001
        );
        let points = collector.points();
        assert_eq!(
            points
                .iter()
                .map(|point| (&point.name, &point.attributes))
                .collect::<BTreeSet<_>>()
                .len(),
            60_010
        );
        assert!(
            collector
                .deliveries()
                .iter()
                .all(|delivery| delivery.message.len() < 4 << 20)
        );
    }
}

#[test]
fn the_console_exporter_prints_otlp_json_and_the_verdict_stays_last() {
    let project = small();
    let console = [
        ("EVAL_OTEL_TRACES_EXPORTER", "console"),
        ("EVAL_OTEL_METRICS_EXPORTER", "console"),
    ];
    let outcome = run_with(&project, "--run-id a", &console)
        .exits(0)
        .says("3 spans to stdout");
    assert!(
        outcome.stdout.lines().last().unwrap().starts_with("PASS"),
        "{}",
        outcome.stdout
    );
    let requests: Vec<Value> = outcome
        .stdout
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    assert_eq!(
        requests[0]["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["name"],
        "agentops.eval.run"
    );
    let of_run = requests[2]["resourceMetrics"][0]["scopeMetrics"][0]["metrics"].as_array();
    assert_eq!(of_run.unwrap().last().unwrap()["name"], "agentops.eval.run.passed");

    project.write(
        "trace.json",
        run_with(&project, "export a", &console[..1]).exits(0).stdout,
    );
    project.run("trace trace.json").exits(0).says("agentops.eval.case");
}

#[test]
fn shards_are_exported_only_by_merge() {
    let (project, collector) = (large(4), Collector::http());
    for shard in ["1/2", "2/2"] {
        run_with(&project, &format!("--run-id a --shard {shard}"), &collector.variables()).exits(0);
    }
    let shards = "results/shards/a.1-of-2.json results/shards/a.2-of-2.json";
    run_with(&project, "export results/shards/a.1-of-2.json", &collector.variables())
        .exits(2)
        .says("one shard");
    assert!(collector.deliveries().is_empty());
    run_with(&project, &format!("merge {shards}"), &collector.variables()).exits(0);
    assert_eq!(collector.spans().len(), 17);
    let execution = &project.results()["execution_id"];
    assert!(
        collector
            .points()
            .iter()
            .all(|point| *execution == point.attributes["agentops.eval.execution_id"])
    );
}

#[test]
fn samples_that_settle_a_comparison_have_spans_and_no_points() {
    let (project, collector) = (Project::demo(), Collector::http());
    project.run("--run-id baseline").exits(0);
    let mut results = project.results();
    let mut extra = results["cases"][0].clone();
    extra["sample"] = json!(2);
    results["extra_samples"] = json!([extra]);
    project.write("with-extra.json", results.to_string());
    run_with(&project, "export with-extra.json", &collector.variables()).exits(0);

    let is_second =
        |attributes: &BTreeMap<String, String>| attributes.get("agentops.eval.sample").is_some_and(|n| n == "2");
    assert!(!collector.points().iter().any(|point| is_second(&point.attributes)));
    let spans: Vec<_> = collector
        .spans()
        .iter()
        .map(|span| attributes(&span.attributes))
        .collect();
    assert!(spans.iter().any(is_second));
    assert!(
        spans
            .iter()
            .all(|span| is_second(span) == span.contains_key("agentops.eval.extra_sample"))
    );
}

#[test]
fn a_run_that_stopped_early_tells_how_many_samples_it_lacks() {
    let (project, collector) = (large(40), Collector::http());
    project.write(
        "s.yaml",
        project.read("s.yaml").replace("contains: down", "contains: never"),
    );
    run_with(&project, "--fail-fast --concurrency 1", &collector.variables()).exits(1);
    let missing = collector
        .points()
        .into_iter()
        .find(|point| point.name == "agentops.eval.run.missing_samples");
    assert_eq!(missing.unwrap().value, (40 - project.rows().len()) as f64);
}

#[test]
fn extreme_figures_in_a_results_file_are_no_crash() {
    let (project, collector) = (small(), Collector::http());
    project.run("").exits(0);
    let mut results = project.results();
    results["started_at"] = json!("0001-01-01T00:00:00Z");
    results["cases"][0]["started_at"] = json!("9000-01-01T00:00:00Z");
    results["cases"][0]["duration_ms"] = json!(u64::MAX);
    results["cases"][0]["usage"]["total_tokens"] = json!(u64::MAX);
    project.write("odd.json", results.to_string());
    run_with(&project, "export odd.json", &collector.variables()).exits(0);
    assert!(
        collector
            .spans()
            .iter()
            .map(|span| span.start_time_unix_nano <= span.end_time_unix_nano)
            .eq([true; 3])
    );
}
