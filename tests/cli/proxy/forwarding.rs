//! What passes through the proxy, where it goes, and whom the proxy serves.

use std::io::Write;

use serde_json::json;

use super::{KEY, chat, sender, shop, shop_reply, user};
use crate::support::{Mock, Project, Reply, free_port};

#[test]
fn status_headers_and_bytes_pass_unchanged() {
    let upstream = Mock::start(|request| match request.number {
        0 => Reply::with(429, "text/plain", "slow down").header("retry-after-ms", "20"),
        _ => Reply::with(201, "audio/x", b"\xff\x00 raw".to_vec()).header("x-request-id", "r-1"),
    });
    let request = json!({"path": "/audio/speech?a=%20b", "text": "{ \"input\" : 1 }", "headers": {"x-team": "blue"}});
    let project = sender(&upstream, &[json!([request, request])], json!({"contains": "open"}));
    project.run("--run-id first").exits(0);

    let sent = &upstream.requests()[1];
    assert_eq!(sent.path, "/v1/audio/speech?a=%20b");
    assert_eq!(sent.body, b"{ \"input\" : 1 }");
    assert_eq!(sent.headers["x-team"], "blue");
    assert_eq!(format!("http://{}", sent.headers["host"]), upstream.url);
    let got = project.json("got.json");
    let headers = json!({"content-type": "text/plain", "retry-after-ms": "20", "content-length": "9"});
    assert_eq!(got[0], json!({"status": 429, "headers": headers, "body": "slow down"}));
    let headers = json!({"content-type": "audio/x", "x-request-id": "r-1", "content-length": "6"});
    assert_eq!(got[1], json!({"status": 201, "headers": headers, "body": "ÿ\0 raw"}));

    super::send(&project, &[json!([request])]);
    project.run("--replay first --offline").exits(0);
    assert_eq!(project.json("got.json")[0]["body"], "ÿ\0 raw");
    assert_eq!(upstream.count(), 2);
}

#[test]
fn a_stream_reaches_the_agent_before_it_has_ended() {
    let upstream = Mock::start(|_| Reply::Endless("data: {}\n\n".into()));
    let request = json!({"path": "/other", "read": 10});
    let project = sender(&upstream, &[json!([request])], json!({"contains": "open"}));
    project.run("").exits(0);
    assert_eq!(project.json("got.json")[0]["body"], "data: {}\n\n");
}

#[test]
fn a_reply_that_breaks_off_does_so_for_the_agent_too() {
    let upstream = Mock::start(|request| match request.number {
        0 => Reply::Cut("{\"choices\"".into()),
        _ => Reply::answer("Hello"),
    });
    let request = chat(json!([user("Hi")]));
    let project = sender(
        &upstream,
        &[json!([request, request])],
        json!({"tools": [], "max_tokens": 15}),
    );
    project.run("").exits(0);
    assert_eq!(project.json("got.json")[0]["body"], "(cut)");
}

#[test]
fn a_reply_that_is_compressed_all_the_same_is_read_and_replayed() {
    let upstream = Mock::start(|_| {
        let reply = json!({"choices": [{"message": {"tool_calls": [{"id": "1", "function": {"name": "look"}}]}}]});
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(reply.to_string().as_bytes()).unwrap();
        Reply::with(200, "application/json", encoder.finish().unwrap()).header("content-encoding", "gzip")
    });
    let project = sender(&upstream, &[json!([chat(json!([]))])], json!({"tools": "look"}));
    project.run("--run-id first").exits(0);
    assert_eq!(project.json("got.json")[0]["headers"]["content-encoding"], "gzip");
    project.run("--replay first --offline").exits(0);
}

#[test]
fn each_request_goes_where_its_variable_pointed() {
    let [openai, anthropic, gemini] = [(); 3].map(|()| Mock::start(|_| Reply::json(json!({}))));
    let requests = json!([
        {"by": "OPENAI_API_BASE", "path": "/embeddings"},
        {"by": "ANTHROPIC_BASE_URL", "path": "/v1/messages/count_tokens"},
        {"by": "GOOGLE_GEMINI_BASE_URL", "path": "/v1beta/models/m:embedContent"},
        {"by": "MY_URL", "path": "/v1/moderations"},
    ]);
    let project = sender(&openai, &[requests], json!({"contains": "open"}))
        .env("OPENAI_BASE_URL", &format!("{}/gateway/v1", openai.url))
        .env("ANTHROPIC_BASE_URL", &openai.url)
        .env("GOOGLE_GEMINI_BASE_URL", &gemini.url);
    let env = format!(
        "{{ANTHROPIC_BASE_URL: '{}', MY_URL: '{{{{model_proxy}}}}'}}",
        anthropic.url
    );
    project.suite(&format!(
        "agent: {{type: command, command: [python3, sender.py], env: {env}}}\nmodel_proxy: true"
    ));
    project.run("").exits(0);

    let paths = |mock: &Mock| -> Vec<String> { mock.requests().into_iter().map(|request| request.path).collect() };
    assert_eq!(paths(&openai), ["/gateway/v1/embeddings", "/gateway/v1/moderations"]);
    assert_eq!(paths(&anthropic), ["/v1/messages/count_tokens"]);
    assert_eq!(paths(&gemini), ["/v1beta/models/m:embedContent"]);
}

#[test]
fn it_serves_only_its_own_agent_and_forwards_only_upstream() {
    let upstream = Mock::echo();
    let elsewhere = Mock::echo();
    let requests = json!([
        {"whole_path": "/v1/chat/completions"},
        {"whole_path": format!("{}/v1/chat/completions", elsewhere.url)},
        {"path": "/chat/completions", "headers": {"origin": elsewhere.url}},
        {"path": "/chat/completions", "headers": {"host": "pages.test"}},
        {"path": "/chat/completions", "headers": {"host": elsewhere.url.strip_prefix("http://")}},
    ]);
    let project = sender(&upstream, &[requests], json!({"contains": "open"}));
    project.run("").exits(0);
    let got = project.json("got.json");
    let statuses: Vec<_> = got.as_array().unwrap().iter().map(|reply| &reply["status"]).collect();
    assert_eq!(statuses, [403, 403, 403, 403, 200]);
    assert_eq!((upstream.count(), elsewhere.count()), (1, 0));
}

#[test]
fn no_credential_reaches_a_tape_or_a_log() {
    let keys = [
        "bearer-key-0000001",
        "anthropic-key-0002",
        "google-key-0000003",
        "query-key-00000004",
    ];
    let upstream = Mock::start(move |_| Reply::answer(&keys.join(" ")).header("set-cookie", "session=cookie-000005"));
    let request = json!({
        "path": format!("/chat/completions?key={}", keys[3]),
        "headers": {"authorization": format!("Bearer {}", keys[0]), "x-api-key": keys[1], "x-goog-api-key": keys[2]},
        "body": {"messages": [user(&keys.join(" "))]},
    });
    let project = sender(&upstream, &[json!([request])], json!({"contains": "open"}));
    let outcome = project
        .run("--run-id first --save-tapes tapes --log-format json")
        .exits(0);
    assert_eq!(upstream.requests()[0].headers["x-api-key"], keys[1]);
    let written = [outcome.text(), project.text_under(".eval"), project.text_under("tapes")].concat();
    for secret in keys.into_iter().chain(["cookie-000005"]) {
        assert!(!written.contains(secret), "{secret}");
    }
    // Masked, the reply could pass a check that the real one failed.
    project.run("--replay tapes --offline").exits(3).says("no whole reply");
    project.run("rescore first --run-id again").exits(0);
}

#[test]
fn a_sample_that_made_no_request_is_an_error() {
    let project = sender(&Mock::echo(), &[json!([])], json!({"contains": "open"}));
    project.run("").exits(3).says("made no request through the model proxy");
}

#[test]
fn an_outage_that_the_agent_papers_over_is_an_error_and_is_retried() {
    let model = Mock::start(|request| match request.message().as_str() {
        "a" if request.number == 0 => Reply::status(503),
        "b" => Reply::status(401),
        _ => shop_reply(request),
    });
    let project = shop(&model);
    project
        .run("--concurrency 1")
        .exits(3)
        .says("the agent's model: http://127.0.0.1");
    assert_eq!(
        (&project.row("a")["status"], &project.row("a")["attempts"]),
        (&json!("passed"), &json!(2))
    );
    assert_eq!(project.row("b")["error"]["kind"], "misconfigured");
    assert_eq!(model.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn an_agent_that_is_already_running_needs_a_fixed_port_and_one_worker() {
    let model = Mock::start(|_| Reply::calls(&[("look", json!({}))]));
    let port = free_port();
    let agent = Mock::start(move |_| {
        let mut proxy = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: 2";
        write!(proxy, "{head}\r\n\r\n{{}}").unwrap();
        std::io::copy(&mut proxy, &mut std::io::sink()).unwrap();
        Reply::json(json!({"answer": "Done"}))
    });
    let settings = |more: &str| {
        let agent = format!("agent: {{type: http, url: '{}', answer: $.answer}}", agent.url);
        format!("{agent}\nmodel_proxy: {{upstream: '{}', {more}}}", model.url)
    };
    let project = Project::with(&settings(""), "{id: a, turns: {user: Hi, expect: {tools: look}}}");
    project.run("").exits(2).says("fixed `port`");
    project.suite(&settings(&format!("port: {port}")));
    project.run("").exits(2).says("cannot tell apart");
    project.run("--concurrency 1").exits(0);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let model = Mock::echo();
    let project = shop(&model);
    for (setting, problem) in [
        ("ignore: '('", "not a regular expression"),
        ("ignore: '.*'", "matches any text"),
        ("port: many", "not true, false or a port"),
        ("ignroe: x", "did you mean `ignore`"),
    ] {
        project.suite(&super::shop_settings(&model, setting));
        project
            .run("validate")
            .exits(2)
            .says("evals/default.yaml:3")
            .says(problem);
    }
}
