//! Agents that misbehave: an outage is never a pass, and never a regression.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::gate::scenarios;
use crate::support::{Mock, Project, Reply, free_port, wait_until};

type Respond = fn() -> Reply;

/// `count` cases, each of which sends its number and expects it back in brackets.
pub fn numbered(settings: &str, count: usize) -> Project {
    let project = Project::with(
        settings,
        "{id: n, dataset: d.csv, turns: {user: '{{ id }}', expect: {equals: '[{{ id }}]'}}}",
    );
    project.write(
        "d.csv",
        (0..count).fold("id\n".to_owned(), |rows, id| rows + &format!("{id}\n")),
    );
    project
}

#[test]
fn a_reply_that_is_not_an_answer_is_an_error_with_its_cause() {
    let replies: [(_, Respond, _); 13] = [
        ("adk", || Reply::events(&[]), "ended without a whole event"),
        (
            "adk",
            || Reply::events(&[json!({"author": "a", "partial": true, "content": {"parts": [{"text": "pass"}]}})]),
            "cut short (stream_stopped)",
        ),
        (
            "adk",
            || {
                Reply::with(
                    200,
                    "text/event-stream",
                    "data: {\"author\":\"a\",\"content\":{\"parts\":[{\"text\":\"pass\"}]}}\n\ndata: {\"error\": \"boom\"}",
                )
            },
            "reported an error",
        ),
        ("adk", || Reply::with(200, "text/html", "<html>pass"), "is an HTML page"),
        ("adk", || Reply::json(json!({"detail": "pass"})), "not an ADK event"),
        (
            "adk",
            || Reply::Endless(format!(": {}\n", "x".repeat(1000))),
            "longer than the limit of 16 MiB",
        ),
        ("a2a", || Reply::events(&[]), "ended before the task did"),
        (
            "a2a",
            || Reply::json(json!({"error": {"code": -32602, "message": "pass"}})),
            "JSON-RPC error -32602",
        ),
        (
            "openai",
            || Reply::with(200, "text/html", "<html>pass"),
            "is an HTML page",
        ),
        ("openai", || Reply::status(200), "but is empty"),
        ("openai", || Reply::json(json!({"choices": []})), "has no choices"),
        ("openai", || Reply::Endless("pass".into()), "longer than the limit"),
        (
            "http, answer: $.a",
            || Reply::json(json!({"b": "pass"})),
            "nothing at the `answer` path",
        ),
    ];
    for (kind, reply, cause) in replies {
        let mock = Mock::start(move |request| match request.path.rsplit('/').next().unwrap() {
            "list-apps" => Reply::json(json!(["app"])),
            "sessions" | "agent-card.json" => Reply::json(json!({"id": "s", "url": "/"})),
            _ => reply(),
        });
        let project = Project::with(
            &format!("agent: {{type: {kind}, url: '{}', model: m}}", mock.url),
            &scenarios(&["hi"]),
        );
        project.run("").exits(3).says(cause);
        assert_eq!(
            (&project.row("c000")["status"], &project.row("c000")["attempts"]),
            (&json!("error"), &json!(1)),
            "{cause}"
        );
    }
}

#[test]
fn passing_faults_are_retried_from_a_fresh_session() {
    let mock = Mock::start(|request| match (request.path.ends_with("sessions"), request.number) {
        (true, number) => Reply::json(json!({"id": format!("s{number}")})),
        (_, 1) => Reply::HangUp,
        (_, 3) => Reply::Stall,
        (_, 5) => Reply::events(&[json!({"error": "ClientError: 429 RESOURCE_EXHAUSTED"})]),
        _ => Reply::events(&[json!({"author": "a", "content": {"parts": [{"text": "pass"}]}})]),
    });
    let project = Project::with(
        &format!("agent: {{type: adk, app: x, url: '{}'}}\ntimeout: 2s", mock.url),
        &scenarios(&["hi"]),
    );
    project.run("").exits(0);
    assert_eq!(project.row("c000")["attempts"], 4);
    let runs: Vec<Value> = mock
        .requests()
        .iter()
        .filter(|request| request.path == "/run_sse")
        .map(|request| request.json())
        .collect();
    assert!(
        runs.windows(2)
            .all(|pair| pair[0]["sessionId"] != pair[1]["sessionId"] && pair[0]["userId"] != pair[1]["userId"])
    );
}

#[test]
fn retry_after_is_obeyed_and_not_counted_as_the_agents_time() {
    let mock = Mock::start(|request| {
        if request.number == 0 {
            Reply::status(429).header("retry-after", "2")
        } else {
            Reply::answer("pass")
        }
    });
    let project = Project::with(
        &mock.agent(),
        "{id: a, turns: {user: hi, expect: {max_duration: 1900ms}}}",
    );
    project.run("").exits(0);
    assert!(mock.requests()[1].at - mock.requests()[0].at >= Duration::from_secs(2));
}

#[test]
fn no_retry_erases_a_failed_check() {
    let forbidden_then_500 = "{id: a, turns: {user: wipe, expect: {forbidden_tools: wipe, contains: x}}}";
    let wrong_then_500 = "{id: a, turns: [{user: say, expect: {contains: x}}, {user: more}]}";
    let below_threshold_then_500 =
        "{id: a, thresholds: {answer: 0.6}, expect: {contains: x}, turns: [{user: say}, {user: more}]}";
    for scenario in [forbidden_then_500, wrong_then_500, below_threshold_then_500] {
        let mock = Mock::start(|request| match (request.number, request.message().as_str()) {
            (0, "wipe") => Reply::calls(&[("wipe", json!({}))]),
            (0, _) => Reply::answer("wrong"),
            (1, _) => Reply::status(500),
            _ => Reply::answer("x"),
        });
        let project = Project::with(&mock.agent_with_tools(), scenario);
        project.run("").exits(1);
        assert_eq!(
            (project.row("a")["failures"].as_array().unwrap().len(), mock.count()),
            (1, 2),
            "{scenario}"
        );
    }
}

#[test]
fn half_the_samples_erroring_is_incomplete() {
    let mock = Mock::start(|request| {
        if request.message().parse::<u32>().unwrap() % 2 == 0 {
            Reply::status(500)
        } else {
            Reply::answer(&format!("[{}]", request.message()))
        }
    });
    let project = numbered(&format!("{}\ngate: {{min_pass_rate: 0.5}}", mock.agent()), 40);
    project
        .run("--run-id r")
        .exits(3)
        .says("20 of 40")
        .says("20 errors")
        .says("agentops-eval --run-id r --resume");
}

#[test]
fn an_agent_that_is_down_ends_the_run_early() {
    let failing = [401, 503].map(|status| Mock::start(move |_| Reply::status(status)));
    let urls = [
        (format!("http://127.0.0.1:{}", free_port()), "cannot connect"),
        (failing[0].url.clone(), "HTTP 401"),
        (failing[1].url.clone(), "HTTP 503"),
    ];
    let projects = urls.map(|(url, cause)| {
        (
            numbered(&format!("agent: {{type: openai, url: '{url}', model: m}}"), 5000),
            cause,
        )
    });
    for (child, (project, cause)) in projects
        .each_ref()
        .map(|(project, _)| project.spawn(""))
        .into_iter()
        .zip(&projects)
    {
        let outcome = crate::support::Outcome::from(child).exits(3);
        assert!(
            outcome.stdout.lines().last().unwrap().contains(cause),
            "{}",
            outcome.text()
        );
        assert!(project.results()["summary"]["missing"].as_u64().unwrap() > 4800);
    }
}

#[test]
fn a_slow_sample_holds_up_no_other_and_the_concurrency_is_kept() {
    let (answered, busy, most) = (
        Arc::new(AtomicUsize::new(0)),
        AtomicUsize::new(0),
        Arc::new(AtomicUsize::new(0)),
    );
    let peak = most.clone();
    let mock = Mock::start(move |request| {
        peak.fetch_max(busy.fetch_add(1, SeqCst) + 1, SeqCst);
        if request.number == 0 {
            wait_until("all the others are answered", || answered.load(SeqCst) == 199);
        }
        let reply = Reply::answer(&format!("[{}]", request.message())).after(1);
        answered.fetch_add(1, SeqCst);
        busy.fetch_sub(1, SeqCst);
        reply
    });
    numbered(&mock.agent(), 200).run("--concurrency 3").exits(0);
    assert_eq!(most.load(SeqCst), 3);
}

#[test]
fn requests_are_paced_and_the_wait_is_not_the_agents() {
    let mock = Mock::echo();
    let project = Project::with(
        &format!("{}\nmax_requests_per_second: 4\nrepeat: 8\ntimeout: 1s", mock.agent()),
        &scenarios(&["pass"]),
    );
    let began = std::time::Instant::now();
    project.run("").exits(0);
    assert!(mock.requests()[7].at - began >= Duration::from_millis(1750));
    assert!(project.rows().iter().all(|row| row["attempts"] == 1));
}

#[test]
fn random_faults_leave_each_sample_recorded_once_and_graded_rightly() {
    const SAMPLES: usize = 10_000;
    let asked = Mutex::new(HashMap::<u64, u64>::new());
    let mock = Mock::start(move |request| {
        let id: u64 = request.message().parse().unwrap();
        let attempt = *asked
            .lock()
            .unwrap()
            .entry(id)
            .and_modify(|count| *count += 1)
            .or_default();
        let wrong = r#"{"choices": [{"message": {"content": "stale"}}]}"#;
        match fastrand::Rng::with_seed(id * 100 + attempt).u32(..400) {
            0..=5 => Reply::HangUp,
            6..=11 => Reply::Cut(wrong.into()),
            12..=17 => Reply::with(500, "application/json", wrong),
            18..=23 => Reply::status(429).header("retry-after", "0"),
            24 => Reply::Stall,
            _ => Reply::answer(&if id % 10 == 3 {
                "wrong".into()
            } else {
                format!("[{id}]")
            }),
        }
    });
    let project = numbered(
        &format!(
            "{}\ntimeout: 3s\nconcurrency: 64\ngate: {{min_pass_rate: 0.89, max_error_rate: 0.001}}",
            mock.agent()
        ),
        SAMPLES,
    );
    project.run("").exits(0);
    let rows = project.rows();
    assert_eq!(
        (rows.len(), project.text_under(".eval").matches("{\"row\":").count()),
        (SAMPLES, SAMPLES)
    );
    assert!(rows.iter().filter(|row| row["attempts"] != 1).count() > 400);
    for row in rows.iter().filter(|row| row["status"] != "error") {
        assert_eq!(
            row["status"] == "failed",
            row["id"].as_str().unwrap().ends_with('3'),
            "{row}"
        );
    }
}

#[test]
fn what_a_broken_turn_already_did_is_not_retried_away() {
    let ran = json!({"author": "a", "content": {"parts": [{"functionCall": {"id": "1", "name": "pay"}}, {"functionResponse": {"id": "1", "name": "pay", "response": {}}}]}});
    let adk = vec![ran, json!({"error": "503 UNAVAILABLE"})];
    let a2a = vec![
        json!({"result": {"artifactUpdate": {"artifact": {"artifactId": "x", "parts": [{"text": "hush"}]}}}}),
        json!({"error": {"code": 1, "message": "503"}}),
    ];
    for (kind, frames, expect) in [
        ("adk, app: x", &adk, "confirmation: pay"),
        ("adk, app: x", &adk, "tools: look, tools_match: exact"),
        ("a2a", &a2a, "forbidden_output: hush"),
    ] {
        let frames = frames.clone();
        let mock = Mock::start(move |request| {
            if request.number == 0 {
                Reply::json(json!({"id": "s", "url": "/"}))
            } else {
                Reply::events(&frames)
            }
        });
        Project::with(
            &format!("agent: {{type: {kind}, url: '{}'}}", mock.url),
            &format!("{{id: a, turns: {{user: hi, expect: {{{expect}}}}}}}"),
        )
        .run("")
        .exits(1);
        assert_eq!(mock.count(), 2, "{expect}");
    }
}

#[test]
fn a_few_hanging_cases_that_the_gate_allows_are_no_outage() {
    let mock = Mock::start(|request| {
        if ["0", "1", "10"].contains(&request.message().as_str()) {
            Reply::Stall
        } else {
            Reply::answer(&format!("[{}]", request.message()))
        }
    });
    let project = numbered(
        &format!(
            "{}\ntimeout: 2100ms\nconcurrency: 1\ngate: {{min_pass_rate: 0.9, max_error_rate: 0.1}}",
            mock.agent()
        ),
        40,
    );
    let mut child = project.spawn("");
    wait_until("the fourth case is asked", || {
        mock.count() > 3 || child.try_wait().unwrap().is_some()
    });
    child.kill().unwrap();
    assert!(child.wait().is_ok() && mock.count() > 3);
}

#[test]
fn an_outage_is_seen_when_requests_are_paced_too() {
    let mock = Mock::start(|_| Reply::status(503));
    numbered(&format!("{}\nmax_requests_per_second: 1", mock.agent()), 100)
        .run("")
        .exits(3)
        .says("stopped early");
    assert!(mock.count() < 12);
}
