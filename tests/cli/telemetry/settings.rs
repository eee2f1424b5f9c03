//! The `EVAL_OTEL_*` variables, and the ones that must change nothing.

use insta::assert_snapshot;

use super::collector::{Collector, accepted};
use super::{HELLO, run_with, small};
use crate::support::{Mock, Project};

fn against_us(other: &str) -> Vec<(&str, &str)> {
    let addresses = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "HTTP_PROXY",
        "all_proxy",
    ];
    let mut variables = addresses.map(|name| (name, other)).to_vec();
    variables.extend([
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=theirs,x-theirs=1"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "1"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("OTEL_TRACES_EXPORTER", "console"),
        ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "1"),
        ("OTEL_RESOURCE_ATTRIBUTES", "owner=theirs"),
        ("OTEL_SERVICE_NAME", "theirs"),
    ]);
    variables
}

#[test]
fn plain_otel_and_proxy_variables_change_nothing_on_loopback() {
    let (project, other) = (small(), Mock::start(|_| accepted()));
    run_with(&project, "--run-id a", &against_us(&other.url))
        .exits(0)
        .never_says("Exported");
    for (calm, beset) in Collector::both().into_iter().zip(Collector::both()) {
        let ours = vec![("_HEADERS", "authorization=ours")];
        run_with(&project, "export a", &[calm.variables(), ours.clone()].concat()).exits(0);
        run_with(
            &project,
            "export a",
            &[beset.variables(), ours, against_us(&other.url)].concat(),
        )
        .exits(0);
        assert_eq!(
            (calm.spans(), calm.points(), calm.resources()),
            (beset.spans(), beset.points(), beset.resources())
        );
        let headers = |collector: &Collector| {
            let mut headers = collector.deliveries().remove(0).headers;
            headers.remove("host");
            headers
        };
        assert_eq!(headers(&calm), headers(&beset));
        assert_eq!(headers(&beset)["authorization"], "ours");
    }
    assert_eq!(other.count(), 0);
}

#[test]
fn a_remote_collector_is_reached_through_the_proxy() {
    let proxy = Mock::start(|_| accepted());
    run_with(
        &small(),
        "",
        &[
            ("_ENDPOINT", "http://collector.invalid:4318"),
            ("HTTP_PROXY", &proxy.url),
        ],
    )
    .exits(0);
    assert_eq!(proxy.requests()[0].path, "http://collector.invalid:4318/v1/traces");
}

#[test]
fn each_signal_has_its_own_endpoint_headers_and_switch() {
    let project = small();
    project.run("--run-id a").exits(0);
    let requests = |variables: &[(&str, &str)]| {
        let mock = Mock::start(|_| accepted());
        let values: Vec<String> = variables
            .iter()
            .map(|(_, value)| value.replace("URL", &mock.url))
            .collect();
        let variables: Vec<_> = variables
            .iter()
            .zip(&values)
            .map(|((name, _), value)| (*name, &**value))
            .collect();
        run_with(&project, "export a", &variables).exits(0);
        let mut seen: Vec<String> = (mock.requests().iter())
            .map(|request| format!("{}{}", request.path, request.headers.get("x-key").map_or("", |key| key)))
            .collect();
        seen.dedup();
        seen
    };
    assert_eq!(
        requests(&[("_ENDPOINT", "URL/otel/?team=a")]),
        ["/otel/v1/traces?team=a", "/otel/v1/metrics?team=a"]
    );
    assert_eq!(requests(&[("_TRACES_ENDPOINT", "URL/spans")]), ["/spans"]);
    assert_eq!(
        requests(&[("_ENDPOINT", "URL"), ("_METRICS_ENDPOINT", "URL/points")]),
        ["/v1/traces", "/points"]
    );
    assert_eq!(
        requests(&[("_ENDPOINT", "URL"), ("EVAL_OTEL_METRICS_EXPORTER", "none")]),
        ["/v1/traces"]
    );
    assert_eq!(
        requests(&[("_ENDPOINT", "URL"), ("EVAL_OTEL_TRACES_EXPORTER", "none")]),
        ["/v1/metrics"]
    );
    assert_eq!(
        requests(&[
            ("_ENDPOINT", "URL"),
            ("_HEADERS", "a=b, X-Key = +a%2Cb%20c=="),
            ("_METRICS_HEADERS", "x-key=+m")
        ]),
        ["/v1/traces+a,b c==", "/v1/metrics+m"]
    );
}

#[test]
fn compression_resource_and_url_credentials_apply_over_both_protocols() {
    for (collector, encoding) in Collector::both().iter().zip(["content-encoding", "grpc-encoding"]) {
        let url = collector.url.replace("//", "//ada:planted%40password@");
        let variables = [
            ("_ENDPOINT", &*url),
            ("_PROTOCOL", collector.protocol),
            ("_COMPRESSION", "gzip"),
            ("EVAL_OTEL_SERVICE_NAME", "nightly"),
            ("EVAL_OTEL_RESOURCE_ATTRIBUTES", "team=a%20b,service.name=ignored"),
        ];
        run_with(&small(), "", &variables)
            .exits(0)
            .says("Exported 12 gauge points")
            .never_says("planted");
        assert_eq!(collector.spans().len(), 3);
        let headers = collector.deliveries().remove(0).headers;
        assert_eq!(
            [&headers[encoding], &headers["authorization"]],
            ["gzip", "Basic YWRhOnBsYW50ZWRAcGFzc3dvcmQ="]
        );
        for resource in collector.resources() {
            assert_eq!([&resource["service.name"], &resource["team"]], ["nightly", "a b"]);
        }
    }
}

#[test]
fn an_empty_endpoint_or_a_disabled_sdk_is_off() {
    let (project, collector) = (small(), Collector::http());
    let off = [
        vec![("_ENDPOINT", ""), ("_PROTOCOL", "unread")],
        vec![("_ENDPOINT", &*collector.url), ("EVAL_OTEL_SDK_DISABLED", "true")],
    ];
    for variables in off {
        run_with(&project, "--run-id a", &variables)
            .exits(0)
            .never_says("xport");
        run_with(&project, "export a", &variables)
            .exits(2)
            .says("the export is off");
    }
    assert!(collector.deliveries().is_empty());
}

#[test]
fn a_bad_setting_is_refused_before_any_agent_call() {
    let agent = Mock::echo();
    let project = Project::with(&agent.agent(), HELLO);
    let refusals = [
        ("_ENDPOINT", "ada:planted-password@127.0.0.1:4318"),
        ("_TRACES_ENDPOINT", "http://ada:planted-password@127.0.0.1:99999"),
        ("_PROTOCOL", "http/json"),
        ("_METRICS_TIMEOUT", "5s"),
        ("_TIMEOUT", "0"),
        ("_COMPRESSION", "zstd"),
        ("_HEADERS", "a=b,Bearer-planted-key"),
        ("_HEADERS", "x-key=planted%0Akey"),
        ("_CERTIFICATE", "absent.pem"),
        ("_CERTIFICATE", "s.yaml"),
        ("_CLIENT_KEY", "s.yaml"),
        ("EVAL_OTEL_TRACES_EXPORTER", "zipkin"),
        ("EVAL_OTEL_RESOURCE_ATTRIBUTES", "team"),
        ("EVAL_OTEL_SDK_DISABLED", "1"),
        ("EVAL_CAPTURE_CONTENT", "True"),
    ]
    .map(|bad| {
        run_with(&project, "", &[("_ENDPOINT", &agent.url), bad])
            .exits(2)
            .never_says("planted")
            .text()
    });
    assert_snapshot!(refusals.concat());
    assert_eq!(agent.count(), 0);
}
