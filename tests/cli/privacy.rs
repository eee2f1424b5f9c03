//! Where conversation text and credentials may go, and where they may not.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Mock, Project, Reply};

const SCENARIOS: &str = "
- {id: a, turns: {user: PLANTED prompt, expect: {contains: PLANTED wish, tools: {name: t, args: {k: PLANTED value}}, tools_match: exact, grounded: 'PLANTED \\w+', json: {}}}}
- {id: b, turns: {user: PLANTED crash, expect: {contains: x}}}
- {id: c, turns: {user: PLANTED prompt, expect: {tools: [], forbidden_output: PLANTED answer}}}";

fn talkative() -> Mock {
    Mock::start(
        |request| match (request.message().contains("crash"), request.follows_tool()) {
            (true, _) => Reply::with(
                400,
                "text/plain",
                format!("PLANTED error {:?} {}", request.headers, request.path),
            ),
            (_, false) => Reply::calls(&[
                ("PLANTED name", json!({})),
                ("t", json!({"k": "PLANTED argument", "seen": request.headers})),
            ]),
            (_, true) => Reply::answer(&format!("PLANTED answer {}", json!(request.headers))),
        },
    )
}

#[test]
fn conversations_stay_out_of_results_and_out_of_a_ci_log() {
    let project = Project::with(&talkative().agent(), SCENARIOS);
    project
        .run("--run-id r")
        .exits(1)
        .says("PLANTED answer")
        .says("PLANTED error");
    assert!(!project.text_under("results").contains("PLANTED") && project.text_under(".eval").contains("PLANTED"));
    let project = project.env("CI", "true");
    project.run("-v").exits(1).never_says("PLANTED").says("s.yaml:2");
    project
        .env("EVAL_CAPTURE_CONTENT", "true")
        .run("")
        .says("PLANTED answer");
}

#[test]
fn credentials_appear_nowhere_even_when_the_agent_repeats_them() {
    let mock = talkative();
    let with_password = mock.url.replace("//", "//ada:hunter%402hunter2@");
    for agent in [
        format!(
            "url: '{}?key=hunter2inquery', api_key: '${{KEY}}', headers: {{X-Api-Key: 'hunter2\"quoted', Cookie: a=hunter2cookie}}",
            mock.url
        ),
        format!("url: '{with_password}'"),
        format!("url: '{}/${{KEY}}'", mock.url),
        "url: 'http://ada:hunter2hunter2@127.0.0.1:1', timeout: 1".into(),
        "url: 'http://ada:hunter2hunter2@bad host'".into(),
        format!("url: '{}', headers: 'Authorization: hunter2hunter2'", mock.url),
        format!("url: '{}', api_key: hunter2hunter2: [", mock.url),
    ] {
        let project = Project::with(&format!("agent: {{type: openai, model: m, {agent}}}"), SCENARIOS)
            .env("KEY", "hunter2hunter2");
        let everything = ["--run-id r -v", "show r", "validate"]
            .map(|command| project.run(command).text())
            .concat()
            + &project.text_under("results")
            + &project.text_under(".eval");
        assert!(
            !everything.contains("hunter") && !everything.contains("YWRhOmh1bnRlc"),
            "{agent}\n{everything}"
        );
    }
    let sent: Vec<String> = mock
        .requests()
        .iter()
        .filter_map(|request| request.headers.get("authorization").cloned())
        .collect();
    assert!(
        sent.contains(&"Bearer hunter2hunter2".into()) && sent.contains(&"Basic YWRhOmh1bnRlckAyaHVudGVyMg==".into())
    );
}

#[test]
fn the_journal_is_private_and_ignored_by_git() {
    let project = Project::demo();
    project.run("").exits(0);
    let journal = project
        .path(".eval")
        .join(project.results()["execution_id"].as_str().unwrap());
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [
            mode(&journal),
            mode(&journal.join("samples.jsonl")),
            mode(&journal.join("run.json"))
        ],
        [0o700, 0o600, 0o600]
    );
    assert_eq!(project.read(".eval/.gitignore"), "*\n");
}

#[test]
fn redirects_are_not_followed_and_loopback_skips_the_proxy() {
    let elsewhere = Mock::echo();
    let target = elsewhere.url.clone();
    let mock = Mock::start(move |_| Reply::status(307).header("location", &target));
    Project::with(&mock.agent(), SCENARIOS)
        .env("HTTP_PROXY", &elsewhere.url)
        .env("ALL_PROXY", &elsewhere.url)
        .run("")
        .exits(3)
        .says("redirects are not followed");
    assert_eq!((mock.count(), elsewhere.count()), (3, 0));
}

#[test]
fn a_remote_agent_is_reached_through_the_proxy() {
    let proxy = Mock::start(|request| match request.number {
        0 => Reply::Cut("{".into()),
        1 => Reply::status(503),
        _ => Reply::answer(&request.message()),
    });
    let project = Project::with(
        "agent: {type: openai, url: 'http://agent.invalid/v1', model: m}",
        "{id: a, turns: {user: hi, expect: {equals: hi}}}",
    );
    project.env("HTTP_PROXY", &proxy.url).run("").exits(0);
    assert_eq!(proxy.requests()[0].path, "http://agent.invalid/v1/chat/completions");
}

#[test]
fn an_agents_text_stays_text_in_a_terminal() {
    let mock = Mock::start(|_| {
        Reply::answer("\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}1m\u{202E}\rPASS r\n::error::x\n  ##[group]y")
    });
    let project = Project::with(&mock.agent(), "{id: a, turns: {user: hi, expect: {equals: hi}}}");
    for outcome in [project.run("--run-id r").exits(1), project.run("show r")] {
        let text = outcome.says("\\u{1b}[2J").never_says("##[").text();
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202E}'));
        assert!(
            text.lines()
                .all(|line| !line.trim_start().starts_with("::") && !line.starts_with("PASS"))
        );
    }
}
