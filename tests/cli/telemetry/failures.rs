//! Every way that an export fails, and what the user is told.

use std::time::Duration;

use insta::assert_snapshot;
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;
use serde_json::json;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::collector::{Collector, accepted};
use super::{HELLO, large, run_with, small};
use crate::support::{Mock, Outcome, Project, Reply, Request, free_port, wait_until};

const PROTOBUF: &str = "application/x-protobuf";

fn partial(rejected_spans: i64, message: &str) -> Reply {
    let partial_success = Some(ExportTracePartialSuccess {
        rejected_spans,
        error_message: message.into(),
    });
    Reply::with(
        200,
        PROTOBUF,
        ExportTraceServiceResponse { partial_success }.encode_to_vec(),
    )
}

fn saved(project: Project) -> Project {
    project.run("--run-id a").exits(0);
    project
}

#[test]
fn each_refusal_is_told_with_its_cause() {
    let project = saved(small());
    let replies: [fn(&Request) -> Reply; 11] = [
        |request| {
            let message = format!(
                "bad key {} for {}",
                &request.headers["authorization"][6..],
                request.headers["x-team"]
            );
            Reply::with(
                401,
                PROTOBUF,
                tonic_types::Status {
                    message,
                    ..Default::default()
                }
                .encode_to_vec(),
            )
        },
        |_| Reply::with(404, "text/plain", "404 page not found\x1b[2J\n"),
        |_| Reply::with(413, "text/html", "<h1>Too large</h1>"),
        |_| Reply::status(307).header("location", "/elsewhere"),
        |_| Reply::status(429).header("retry-after", "600"),
        |_| partial(2, "too old"),
        |_| Reply::json(json!({"partialSuccess": {"rejectedSpans": "1"}})),
        |_| Reply::with(200, "text/html", "<html>Sign in</html>"),
        |_| Reply::json(json!({"status": "up"})),
        |_| Reply::with(200, PROTOBUF, "nonsense"),
        |_| Reply::with(415, "application/grpc", ""),
    ];
    let mut told = String::new();
    for reply in replies {
        let mock = Mock::start(reply);
        let headers = ("_HEADERS", "authorization=Token%20planted-key,x-team=planted-team");
        let outcome = run_with(&project, "export a", &[("_TRACES_ENDPOINT", &mock.url), headers]);
        told += &outcome.never_says("planted").snapshot();
        assert_eq!(mock.count(), 1, "{told}");
    }
    for answer in [
        |_| Err(Status::unauthenticated("no key")),
        |_| Err(Status::resource_exhausted("")),
        |_| Ok(1),
    ] {
        let collector = Collector::grpc(answer);
        told += &run_with(&project, "export a", &collector.variables()).snapshot();
        assert_eq!(collector.deliveries().len(), 2, "{told}");
    }
    assert_snapshot!(told);
}

#[test]
fn a_dead_port_never_changes_the_verdict() {
    let (project, url) = (small(), format!("http://127.0.0.1:{}", free_port()));
    for protocol in ["http/protobuf", "grpc"] {
        let variables = [("_ENDPOINT", &*url), ("_PROTOCOL", protocol)];
        let outcome = run_with(&project, "--run-id a", &variables)
            .exits(0)
            .says("To try again: agentops-eval export a");
        assert_eq!(outcome.stderr.matches("cannot connect: Connection refused").count(), 2);
        assert!(outcome.stdout.lines().last().unwrap().starts_with("PASS"));
        run_with(&project, "export a", &variables).exits(3);
    }
}

#[test]
fn the_wrong_protocol_for_a_port_is_named() {
    let (project, [http, grpc]) = (saved(small()), Collector::both());
    run_with(&project, "export a", &[("_ENDPOINT", &grpc.url)])
        .exits(3)
        .says("if this is the gRPC port");
    run_with(&project, "export a", &[("_ENDPOINT", &http.url), ("_PROTOCOL", "grpc")])
        .exits(3)
        .says("the HTTP port");
}

#[test]
fn a_silent_collector_costs_one_timeout_per_signal() {
    let (project, mock) = (saved(large(600)), Mock::start(|_| Reply::Stall));
    assert_snapshot!(run_with(&project, "export a", &[("_ENDPOINT", &mock.url), ("_TIMEOUT", "2000")]).snapshot());
    assert_eq!(
        mock.requests().iter().map(|request| &request.path).collect::<Vec<_>>(),
        ["/v1/traces", "/v1/metrics"]
    );

    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", deaf.local_addr().unwrap());
    let outcome = run_with(
        &project,
        "export a",
        &[("_ENDPOINT", &url), ("_PROTOCOL", "grpc"), ("_TIMEOUT", "200")],
    );
    assert_eq!(
        outcome
            .exits(3)
            .stderr
            .matches("(gRPC) failed: timed out after 200ms")
            .count(),
        2
    );
}

#[test]
fn the_verdict_gauge_is_withheld_when_a_point_is_lost() {
    let collector = Collector::grpc(|earlier| {
        if earlier == 1 {
            Err(Status::internal("disk full"))
        } else {
            Ok(0)
        }
    });
    let variables = [collector.variables(), vec![("EVAL_OTEL_TRACES_EXPORTER", "none")]].concat();
    run_with(&large(200), "", &variables)
        .exits(0)
        .says("failed after 1,000 gauge points: gRPC status Internal");
    assert!(!collector.holds("agentops.eval.run.passed"));
}

#[test]
fn passing_faults_are_retried_after_the_delay_that_was_asked_for() {
    let project = saved(small());
    let mock = Mock::start(|request| match request.number {
        0 => Reply::HangUp,
        1 => Reply::status(503),
        2 => Reply::status(429).header("retry-after", "1"),
        _ => accepted(),
    });
    run_with(&project, "export a", &[("_ENDPOINT", &mock.url)]).exits(0);
    let requests = mock.requests();
    assert!(requests[3].body == requests[0].body && requests[3].at - requests[2].at >= Duration::from_secs(1));

    let collector = Collector::grpc(|earlier| match earlier {
        0 => Err(Status::unavailable("")),
        1 => Err(Status::with_error_details(
            Code::ResourceExhausted,
            "",
            ErrorDetails::with_retry_info(Some(Duration::from_millis(1))),
        )),
        _ => Ok(0),
    });
    run_with(&project, "export a", &collector.variables()).exits(0);
    assert_eq!(collector.deliveries().len(), 5);
}

#[test]
fn a_warning_or_a_json_receipt_is_a_success() {
    let project = saved(small());
    let mock = Mock::start(|request| match request.number {
        0 => partial(0, "use gzip"),
        1 => Reply::json(json!({})),
        _ => Reply::json(json!({"name": "otel-ingestion-job", "id": "1"})),
    });
    run_with(&project, "export a -v", &[("_ENDPOINT", &mock.url)])
        .exits(0)
        .says("use gzip");
}

#[cfg(unix)]
fn interrupted(project: &Project, arguments: &str, when_called: &Mock) -> Outcome {
    let (calls, child) = (when_called.count(), project.spawn(arguments));
    wait_until("the request is made", || when_called.count() > calls);
    assert!(
        project
            .program("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    child.wait_with_output().unwrap().into()
}

#[test]
#[cfg(unix)]
fn ctrl_c_ends_an_export() {
    let mock = Mock::start(|_| Reply::Stall);
    let project = small()
        .env("EVAL_OTEL_EXPORTER_OTLP_ENDPOINT", &mock.url)
        .env("EVAL_OTEL_EXPORTER_OTLP_TIMEOUT", "30000");
    interrupted(&project, "--run-id a", &mock)
        .exits(0)
        .says("the export was interrupted")
        .says("PASS");
    interrupted(&project, "export a", &mock)
        .exits(130)
        .says("agentops-eval export a")
        .never_says("timed out");
}

#[test]
#[cfg(unix)]
fn an_interrupted_run_is_never_exported() {
    let (agent, collector) = (Mock::start(|_| Reply::Stall), Collector::http());
    let project = Project::with(&agent.agent(), HELLO).env("EVAL_OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    interrupted(&project, "--run-id a", &agent).exits(130);
    project.run("export a").exits(2).says("did not run to its end");
    assert!(collector.deliveries().is_empty());
}
