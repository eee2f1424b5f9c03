//! The export through the real Collector, Prometheus and Jaeger, and the files in grafana/.

mod dashboard;
mod large;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use dashboard::{Answer, ByQuery, View, expected, items, millionths, text, trace_id};
use large::large;

use crate::setting;
use crate::support::project::checkout;
use crate::support::{Mock, Outcome, Project, Reply, wait_until};

/// Each protocol, with the name that its port goes by.
const PROTOCOLS: [(&str, &str); 2] = [("http/protobuf", "HTTP"), ("grpc", "GRPC")];

fn exporting(project: Project, endpoint: &str, protocol: &str) -> Project {
    project
        .env("EVAL_OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .env("EVAL_OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
}

fn to_collector(project: Project, (protocol, port): (&str, &str)) -> Project {
    exporting(
        project,
        &format!("http://{}", setting(&format!("COLLECTOR_{port}"))),
        protocol,
    )
}

/// Runs and exports, and returns the results.
fn run(project: &Project, arguments: &str, code: i32) -> Value {
    project
        .run(arguments)
        .exits(code)
        .says("Exported")
        .never_says("warning");
    project.results()
}

fn output(command: &mut Command) -> String {
    Outcome::from(command.output().unwrap()).exits(0).stdout
}

fn get(service: &str, path: &str, parameters: &[String]) -> String {
    let parameters = parameters.iter().flat_map(|parameter| ["--data-urlencode", parameter]);
    let url = format!("http://{}{path}", setting(service));
    output(
        Command::new("curl")
            .args(["-sSG", "--noproxy", "*", &url])
            .args(parameters),
    )
}

fn prometheus(path: &str, parameters: &[String]) -> Value {
    let mut reply: Value = serde_json::from_str(&get("PROMETHEUS", path, parameters)).unwrap();
    assert_eq!(reply["status"], "success", "{parameters:?}: {reply}");
    reply["data"].take()
}

fn answer(result: &Value) -> Answer {
    let sample = |sample: &Value| {
        let value = text(&sample["value"][1]).parse().unwrap();
        (
            serde_json::from_value(sample["metric"].clone()).unwrap(),
            millionths(value),
        )
    };
    items(result).map(sample).collect()
}

fn query(expression: &str) -> Answer {
    answer(&prometheus("/api/v1/query", &[format!("query={expression}")])["result"])
}

fn eventually(what: &str, mut ready: impl FnMut() -> bool) {
    wait_until(what, || {
        std::thread::sleep(Duration::from_millis(500));
        ready()
    });
}

fn execution(run: &Value) -> String {
    format!("agentops_eval_execution_id=\"{}\"", text(&run["execution_id"]))
}

fn wait_for_scrape(run: &Value) {
    let ended = text(&run["completed_at"])
        .parse::<jiff::Timestamp>()
        .unwrap()
        .as_millisecond();
    let marker = format!(
        "agentops_eval_run_completed_at_seconds{{{}}} == {ended} / 1000",
        execution(run)
    );
    eventually("the run is scraped", || !query(&marker).is_empty());
}

fn node(project: &Project, script: &str) -> Command {
    let mut command = project.program("node");
    command.env("NODE_PATH", setting("GRAFANA_MODULES"));
    command.arg(checkout().join("tests/live/telemetry").join(script));
    command
}

/// Holds every query's answer to the results, and returns the lines that each panel would draw.
/// `exported` has all the runs of a suite, from the baseline to the candidate.
fn drawn(exported: &[&Value]) -> Value {
    exported.iter().copied().for_each(wait_for_scrape);
    let options = |selector: &str, label: &str| {
        let values = prometheus(
            &format!("/api/v1/label/{label}/values"),
            &[format!("match[]={selector}")],
        );
        items(&values).map(text).collect()
    };
    let [baseline, candidate] = [exported[0], exported[exported.len() - 1]].map(|run| text(&run["run_id"]));
    // Grafana asks all of a panel's queries about the same instant.
    let now = format!("time={}", jiff::Timestamp::now());
    let mut results = ByQuery::new();
    for (name, expression) in View::of(&baseline, &candidate, options).queries() {
        let mut data = prometheus("/api/v1/query", &[format!("query={expression}"), now.clone()]);
        results.insert(name, data["result"].take());
    }
    let answers: ByQuery<Answer> = results
        .iter()
        .map(|(name, result)| (name.clone(), answer(result)))
        .collect();
    assert_eq!(answers, expected(exported));

    let project = Project::new();
    project.write("answers.json", json!(results).to_string());
    serde_json::from_str(&output(
        node(&project, "draw.cjs").arg(dashboard::path()).arg("answers.json"),
    ))
    .unwrap()
}

/// The demo under a name of its own, since all tests share one Prometheus.
fn demo_named(name: &str) -> Project {
    let project = Project::demo();
    for suite in ["evals/default.yaml", "evals/regressed.yaml"] {
        project.write(
            suite,
            project
                .read(suite)
                .replace("name: incident-desk", &format!("name: {name}")),
        );
    }
    project
}

/// A trace from Jaeger, once it has `count` spans.
fn spans(trace: &str, count: usize) -> Vec<Value> {
    let mut spans = Vec::new();
    eventually("Jaeger has the trace", || {
        let reply: Value = serde_json::from_str(&get("JAEGER_HTTP", &format!("/api/traces/{trace}"), &[])).unwrap();
        spans = items(&reply["data"][0]["spans"]).cloned().collect();
        spans.len() >= count
    });
    assert_eq!(spans.len(), count);
    spans
}

fn score_count(run: &Value) -> usize {
    items(&run["cases"])
        .map(|row| row["scores"].as_object().unwrap().len())
        .sum()
}

fn run_trace(run: &Value) -> Vec<Value> {
    spans(&trace_id(run), 1 + items(&run["cases"]).count() + score_count(run))
}

#[test]
fn the_dashboard_draws_a_regression_that_auto_found() {
    let project = to_collector(demo_named("desk"), PROTOCOLS[0]);
    let baseline = run(&project, "--run-id baseline --repeat auto", 0);
    let project = to_collector(project, PROTOCOLS[1]);
    // An earlier use of the name, which only the trend shows, and a run of some cases, which nothing does.
    let earlier = run(&project, "--run-id candidate", 0);
    let partial = run(&project, "--run-id some --tag safety", 0);
    let regressed = "--suite evals/regressed.yaml --run-id candidate --repeat auto --baseline baseline";
    let candidate = run(&project, regressed, 1);
    let mean_tokens = candidate["comparison"]["tokens"]["candidate"].as_f64().unwrap();
    let exported = [&baseline, &earlier, &partial, &candidate];
    let panels = drawn(&exported);
    assert_eq!(
        expected(&exported)["Cost in tokens B"][&BTreeMap::new()],
        millionths(mean_tokens)
    );
    let changing = vec![(r"\d{4}-\d\d-\d\d [\d:.]+", "[time]"), ("[0-9a-f]{32}", "[trace]")];
    insta::with_settings!({filters => changing}, { insta::assert_json_snapshot!(panels) });

    eventually("span metrics are scraped", || {
        !query("traces_span_metrics_calls_total{span_name='agentops.eval.case'}").is_empty()
    });
}

#[test]
fn the_dashboard_is_right_about_flaky_errored_and_missing_samples() {
    let agent = Mock::start(|request| match request.message().as_str() {
        "crash" => Reply::status(400),
        "flip" if request.number % 2 == 0 => Reply::answer("no"),
        _ => Reply::answer("yes"),
    });
    let scenario = "{id: c, dataset: rows.csv, turns: [{user: '{{ say }}', expect: {contains: 'yes'}}]}";
    let project = to_collector(
        Project::with(&format!("name: odd\n{}", agent.agent()), scenario),
        PROTOCOLS[0],
    );
    project.write("rows.csv", "id,say\na,hi\nb,flip\nc,crash\nd,hi\ngone,hi\n");
    let flaky = run(&project, "--run-id flaky --repeat 3 --concurrency 1", 1);
    project.write("rows.csv", "id,say\na,crash\nb,hi\nc,hi\nd,hi\nnew,flip\n");
    let stopped = run(&project, "--run-id stopped --repeat 9 --concurrency 1 --fail-fast", 1);
    for (run, oddity) in [(&flaky, "errors"), (&flaky, "failed"), (&stopped, "missing")] {
        assert_ne!(run["summary"][oddity], 0);
    }
    let panels = drawn(&[&flaky, &stopped]);
    assert_eq!(
        panels["Is the difference real?"],
        json!(["These two runs were not compared"])
    );
}

#[test]
fn the_dashboard_counts_no_known_failure_and_no_replayed_token_as_spent() {
    let model = Mock::start(|request| match request.message().as_str() {
        "hard" => Reply::answer("no"),
        _ => Reply::answer("yes"),
    });
    let scenarios = |known: &str, edited: &str| {
        format!(
            "- {{id: known, known_failure: not built yet, turns: {{user: {known}, expect: {{contains: 'yes'}}}}}}\n\
             - {{id: edited, turns: {{user: {edited}, expect: {{contains: 'yes'}}}}}}\n\
             - {{id: same, turns: {{user: hi, expect: {{contains: 'yes'}}}}}}\n\
             - {{id: same-too, turns: {{user: hi, expect: {{contains: 'yes'}}}}}}"
        )
    };
    let settings = format!("name: replayed\n{}", model.agent());
    let project = to_collector(Project::with(&settings, &scenarios("easy", "a")), PROTOCOLS[0]);
    let recorded = run(&project, "--run-id recorded --repeat auto", 0);
    project.write("s.yaml", scenarios("hard", "b"));
    let replayed = run(
        &project,
        "--run-id replayed --repeat auto --baseline recorded --replay recorded",
        0,
    );
    assert_eq!(replayed["summary"]["replay"]["whole"], 2);
    assert_eq!(replayed["summary"]["known_failures"][0]["failed"], 1);

    let panels = drawn(&[&recorded, &replayed]);
    assert_eq!(panels["Case pass rate"][1], "Candidate: 100.0%");
    assert_eq!(panels["Cases that moved"], json!(["No case moved"]));
    assert_eq!(panels["Cost in tokens"][2], "Change: 0.0%");
    assert_eq!(panels["Cost in tokens"][4], "Candidate spent: 30");
}

#[test]
fn the_dashboard_shows_the_latest_export_of_a_resumed_run() {
    let is_down = Arc::new(AtomicBool::new(false));
    let outage = is_down.clone();
    let agent = Mock::start(move |request| match request.message().as_str() {
        "b" if outage.load(Ordering::Relaxed) => Reply::status(400),
        _ => Reply::json(json!({"answer": "yes"})),
    });
    let settings = format!(
        "name: resumed\nagent: {{type: http, url: '{}', body: {{messages: [{{role: user, content: '{{{{message}}}}'}}]}}, answer: $.answer}}",
        agent.url
    );
    let scenario = "{id: c, dataset: rows.csv, turns: [{user: '{{ id }}', expect: {contains: 'yes'}}]}";
    let project = to_collector(Project::with(&settings, scenario), PROTOCOLS[0]);
    project.write("rows.csv", "id\na\nb\n");
    let before = run(&project, "--run-id before", 0);
    is_down.store(true, Ordering::Relaxed);
    wait_for_scrape(&run(&project, "--run-id after --baseline before", 1));
    is_down.store(false, Ordering::Relaxed);
    let after = run(&project, "--run-id after --baseline before --resume", 0);

    let panels = drawn(&[&before, &after]);
    assert_eq!(panels["Candidate verdict"], json!(["Passed (green)"]));
    assert_eq!(
        panels["Is the difference real?"],
        json!(["No change beyond noise (green)"])
    );
    assert_eq!(panels["Cases that moved"], json!(["No case moved"]));
    assert_eq!(panels["Cost in tokens"], json!(["Not reported"]));
    assert_eq!(
        panels["The suite over time"][0],
        "Ended | Run | Pass rate | Tokens per sample"
    );
}

/// The series of `run` on the Collector's page, as promtool takes them: scraped for five minutes from `minute`.
fn scraped(run: &Value, minute: usize) -> Vec<Value> {
    let mut lines = Vec::new();
    eventually("the Collector has the run", || {
        let (page, execution) = (get("COLLECTOR_PAGE", "/metrics", &[]), execution(run));
        lines = page
            .lines()
            .filter(|line| line.contains(&execution))
            .map(str::to_owned)
            .collect();
        lines
            .iter()
            .any(|line| line.starts_with("agentops_eval_run_passed_ratio"))
    });
    let series = lines.iter().map(|line| line.rsplit_once(' ').unwrap());
    series
        .map(|(series, value)| json!({"series": series, "values": format!("_x{minute} {value}+0x4 stale")}))
        .collect()
}

#[test]
fn old_runs_reused_ids_and_odd_ids_give_the_true_values() {
    const DAYS_3: usize = 3 * 24 * 60;
    let [project, other] = PROTOCOLS.map(|protocol| to_collector(Project::demo(), protocol));
    let regressed = "--suite evals/regressed.yaml --run-id";
    let (old, fix) = (
        run(&project, "--run-id old", 0),
        run(&project, &format!("{regressed} v1.2+fix"), 1),
    );
    let lookalike = run(&project, "--run-id v1x22fix", 0);
    let first = run(&project, "--run-id twice --repeat 2", 0);
    let second = run(&other, &format!("{regressed} twice --tag safety"), 1);

    // Each has its exports with their minutes, of which the first is the baseline and the last the candidate.
    let situations = [
        (
            "a baseline three days old",
            vec![(&old, 1), (&first, DAYS_3)],
            DAYS_3 + 1,
        ),
        (
            "an id used again two minutes later",
            vec![(&old, 1), (&first, 1), (&second, 3)],
            4,
        ),
        (
            "an id used twice, three days later",
            vec![(&old, 1), (&first, 1), (&second, 3)],
            DAYS_3,
        ),
        (
            "an id that reads as a pattern",
            vec![(&old, 1), (&lookalike, 1), (&fix, 1)],
            2,
        ),
    ];
    let tests = situations.map(|(name, exports, now)| {
        let series: Vec<Value> = exports.iter().flat_map(|(run, minute)| scraped(run, *minute)).collect();
        let check = |expression: &str, answer: &Answer| {
            let samples = answer.iter().map(|(labels, value)| {
                let pairs: Vec<String> = labels
                    .iter()
                    .map(|(label, value)| format!("{label}={value:?}"))
                    .collect();
                json!({"labels": format!("{{{}}}", pairs.join(",")), "value": value})
            });
            let expression = format!("round(({expression}) * 1e6)");
            json!({"expr": expression, "eval_time": format!("{now}m"), "exp_samples": samples.collect::<Value>()})
        };
        let (baseline, candidate, mut checks) = (exports[0].0, exports[exports.len() - 1].0, Vec::new());
        let view = View::of(
            &text(&baseline["run_id"]),
            &text(&candidate["run_id"]),
            |selector, label| {
                // promtool has no label API, so the options that the results imply are checked by a query.
                let runs = exports.iter().map(|(run, _)| run);
                let options: Vec<String> = match label {
                    "eval_run_id" => runs.map(|run| text(&run["run_id"])).collect(),
                    _ => (runs.filter(|run| selector.contains(&run["run_id"].to_string())))
                        .map(|run| text(&run["execution_id"]))
                        .collect(),
                };
                let answer = options
                    .iter()
                    .map(|option| ([(label.into(), option.clone())].into(), millionths(1.0)))
                    .collect();
                checks.push(check(
                    &format!(
                        "group by ({label}) (last_over_time({selector}[{}]))",
                        dashboard::range()
                    ),
                    &answer,
                ));
                options
            },
        );
        let answers = expected(&exports.iter().map(|(run, _)| *run).collect::<Vec<_>>());
        checks.extend(
            view.queries()
                .iter()
                .map(|(name, expression)| check(expression, &answers[name])),
        );
        json!({"name": name, "interval": "1m", "input_series": series, "promql_expr_test": checks})
    });
    project.write("rules.json", json!({"tests": tests}).to_string());
    assert!(output(project.program("promtool").args(["test", "rules", "rules.json"])).contains("SUCCESS"));
}

#[test]
fn the_span_tree_is_read_back_from_jaeger() {
    let project = to_collector(Project::demo(), PROTOCOLS[1]).env("EVAL_OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
    let suite = project
        .read("evals/regressed.yaml")
        .replace("type: demo", "type: demo\n  traceparent: true");
    let results = run(project.write("evals/default.yaml", suite), "--run-id tree", 1);

    let trace = run_trace(&results);
    let tag = |span: &Value, key: &str| items(&span["tags"]).find(|tag| tag["key"] == key).unwrap()["value"].clone();
    let children = |parent: &Value, name: &str| -> Vec<&Value> {
        let is_child =
            |span: &&Value| span["references"][0]["spanID"] == parent["spanID"] && span["operationName"] == name;
        trace.iter().filter(is_child).collect()
    };
    let root = trace
        .iter()
        .find(|span| span["operationName"] == "agentops.eval.run")
        .unwrap();
    assert_eq!(
        [tag(root, "eval.run.id"), tag(root, "test.suite.run.status")],
        ["tree", "failure"]
    );
    let cases = children(root, "agentops.eval.case");
    for row in items(&results["cases"]) {
        let case = cases
            .iter()
            .find(|case| tag(case, "agentops.eval.case_id") == row["id"])
            .unwrap();
        assert_eq!(tag(case, "agentops.eval.status"), row["status"]);
        let scores = children(case, "agentops.eval.score").into_iter().map(|score| {
            (
                text(&tag(score, "gen_ai.evaluation.name")),
                tag(score, "gen_ai.evaluation.score.value").as_f64().unwrap(),
            )
        });
        assert_eq!(json!(scores.collect::<BTreeMap<_, _>>()), row["scores"]);
    }
    let linked = &cases[0]["references"][1];
    let turn = spans(&text(&linked["traceID"]), 1).remove(0);
    assert_eq!(
        [&turn["operationName"], &turn["spanID"]],
        [&json!("agentops.eval.turn"), &linked["spanID"]]
    );
}

#[test]
fn every_span_and_point_of_10_000_cases_is_stored() {
    for protocol in PROTOCOLS {
        let project = to_collector(large(10_000), protocol);
        let results = run(&project, "", 0);
        let ids: BTreeSet<String> = run_trace(&results).iter().map(|span| text(&span["spanID"])).collect();
        assert_eq!(ids.len(), 40_001);
        wait_for_scrape(&results);
        let stored = query(&format!("count({{{}}})", execution(&results)));
        assert_eq!(stored.into_values().collect::<Vec<_>>(), [millionths(60_010.0)]);
    }
}

#[test]
fn tls_needs_a_trusted_server_and_presents_the_clients_certificate() {
    let file = |name: &str| format!("{}/{name}", setting("SCRATCH"));
    for (protocol, port) in PROTOCOLS {
        let endpoint = format!("https://{}", setting(&format!("TLS_COLLECTOR_{port}")));
        let project = exporting(large(1), &endpoint, protocol);
        project
            .run("--run-id tls")
            .exits(0)
            .says("invalid peer certificate: UnknownIssuer");
        let project = project.env("EVAL_OTEL_EXPORTER_OTLP_CERTIFICATE", &file("ca.pem"));
        project
            .run("export tls")
            .exits(3)
            .never_says("UnknownIssuer")
            .never_says("Exported");
        let project = project
            .env("EVAL_OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &file("client.pem"))
            .env("EVAL_OTEL_EXPORTER_OTLP_CLIENT_KEY", &file("client.key"));
        project.run("export tls").exits(0);
        run_trace(&project.results());
    }
}

#[test]
fn the_collectors_other_port_is_named_as_the_cause() {
    for (wrong, hint) in [
        (("http/protobuf", "GRPC"), "PROTOCOL=grpc"),
        (("grpc", "HTTP"), "PROTOCOL=http/protobuf"),
    ] {
        to_collector(large(1), wrong)
            .run("")
            .exits(0)
            .says(hint)
            .never_says("Exported");
    }
}

#[test]
fn a_backend_that_takes_no_gauges_refuses_them_and_still_gets_the_spans() {
    let project = exporting(large(1), &format!("http://{}", setting("JAEGER_OTLP")), "grpc");
    project
        .run("--run-id spans-only")
        .exits(0)
        .says("Exported 5 spans")
        .says("(gRPC) failed: gRPC status Unimplemented");
    run_trace(&project.results());
}

#[test]
fn the_dashboard_fits_grafanas_schema() {
    let (project, shipped) = (Project::new(), dashboard::json());
    let mut faulty = [shipped.clone(), shipped.clone()];
    faulty[0]["panels"][0]["options"]["colorMode"] = json!("loud");
    faulty[1]["templating"]["list"][0]["refresh"] = json!("always");
    project
        .write("0", shipped.to_string())
        .write("1", faulty[0].to_string())
        .write("2", faulty[1].to_string());
    let faults = output(node(&project, "check_schema.cjs").args(["0", "1", "2"]));
    let faults: Vec<&str> = faults.lines().collect();
    assert_eq!(faults[0], "[]");
    assert!(
        faults[1].contains("colorMode") && faults[2].contains("refresh"),
        "{faults:?}"
    );

    assert_eq!(
        [&shipped["uid"], &shipped["title"]],
        ["agentops-evaluation-comparison", "AgentOps evaluation comparison"]
    );
    let ids: BTreeSet<_> = items(&shipped["panels"]).map(|panel| panel["id"].as_u64()).collect();
    assert_eq!(ids.len(), items(&shipped["panels"]).count());
    assert!(items(&shipped["panels"]).all(|panel| text(&panel["description"]).contains('?')));
}

#[test]
fn the_compose_file_has_pinned_images_loopback_ports_and_its_files() {
    let config = output(
        Command::new("docker-compose")
            .arg("config")
            .current_dir(checkout().join("grafana")),
    );
    let config: Value = serde_saphyr::from_str(&config).unwrap();
    let services = config["services"].as_object().unwrap();
    assert_eq!(
        services.keys().collect::<Vec<_>>(),
        ["collector", "grafana", "prometheus", "tempo"]
    );
    let pinned = Regex::new(r":v?\d+\.\d+\.\d+$").unwrap();
    for service in services.values() {
        assert!(pinned.is_match(&text(&service["image"])), "{service}");
        assert!(
            items(&service["ports"]).all(|port| port.to_string().contains("127.0.0.1")),
            "{service}"
        );
        let mut sources = items(&service["volumes"]).map(|volume| text(volume).split(':').next().unwrap().to_owned());
        assert!(sources.all(|source| config["volumes"].get(&source).is_some() || std::fs::exists(source).unwrap()));
    }
}
