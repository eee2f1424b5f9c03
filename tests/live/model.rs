//! A real, very small model. These tests are about the protocol and the accounting, not its wit.

use serde_json::Value;

use crate::setting;
use crate::support::project::checkout;
use crate::support::{Mock, Project};

fn model(params: &str) -> String {
    format!(
        "url: '{}', model: smollm2, params: {{temperature: 0, {params}}}",
        setting("MODEL_URL")
    )
}

fn judged_demo() -> String {
    format!(
        "agent: {{type: demo}}\nconcurrency: 1\njudge: {{{}}}",
        model("seed: 1, max_tokens: 200")
    )
}

#[test]
fn both_apis_hold_a_conversation_and_count_its_tokens() {
    let scenarios = r"
- {id: one, turns: {user: What is the capital of France?, expect: {regex: '\w', max_model_calls: 1}}}
- {id: two, turns: [{user: What is the capital of France?}, {user: And of Spain?, expect: {regex: '\w', max_tokens: 1000}}]}";
    for (api, limit) in [("chat", "max_tokens: 200"), ("responses", "max_output_tokens: 200")] {
        let project = Project::with(
            &format!(
                "agent: {{type: openai, api: {api}, system: You are a helpful AI assistant named SmolLM., {}}}",
                model(limit)
            ),
            scenarios,
        );
        project.run("").exits(0);
        let count = |id: &str, what: &str| project.row(id)["usage"][what].as_u64().unwrap();
        assert_eq!((count("one", "model_calls"), count("two", "model_calls")), (1, 2));
        assert_eq!(
            count("two", "total_tokens"),
            count("two", "input_tokens") + count("two", "output_tokens")
        );
        assert!((1..200).contains(&count("one", "output_tokens")));
        assert!(
            count("two", "input_tokens") > 2 * count("one", "input_tokens"),
            "the history is sent again"
        );
    }
}

#[test]
fn a_reply_that_meets_the_token_limit_is_an_error() {
    let agent = format!("agent: {{type: openai, {}}}", model("max_tokens: 2"));
    Project::with(
        &agent,
        "{id: a, turns: {user: Tell me about Paris., expect: {not_contains: London}}}",
    )
    .run("")
    .exits(3)
    .says("cut short (length)");
}

#[test]
fn an_unknown_model_is_an_error() {
    let agent = format!(
        "agent: {{type: openai, url: '{}', model: absent}}",
        setting("MODEL_URL")
    );
    Project::with(&agent, "{id: a, turns: {user: Hi, expect: {contains: x}}}")
        .run("")
        .exits(3)
        .says("HTTP 404");
}

#[test]
fn the_judge_gives_a_verdict() {
    let project = Project::with(
        &judged_demo(),
        "{id: a, turns: {user: How is payments?, expect: {judge: The answer says whether payments works.}}}",
    );
    let outcome = project.run("");
    let score = project.row("a")["scores"]["judge"]
        .as_f64()
        .unwrap_or_else(|| panic!("{}", outcome.text()));
    outcome.exits(if score == 1.0 { 0 } else { 1 });
    assert!(project.text_under(".eval").contains(r#""verdicts":[{"#));
}

#[test]
fn calibration_accounts_for_every_case() {
    let project = Project::with(&judged_demo(), "");
    let outcome = project.run(&format!(
        "calibrate --json {}",
        checkout().join("evals/judge-calibration.json").display()
    ));
    let found: Value = serde_json::from_str(&outcome.stdout).unwrap();
    std::io::Write::write_all(&mut std::io::stderr(), outcome.stdout.as_bytes()).unwrap();
    let count = |list: &str| found[list].as_array().unwrap().len() as f64;
    let judged = found["judged"].as_f64().unwrap();
    assert!(judged > 0.0 && judged + count("errors") == found["cases"].as_f64().unwrap());
    assert_eq!(
        found["agreement"],
        (judged - count("false_passes") - count("false_fails")) / judged
    );
    outcome.exits(if count("errors") == 0.0 { 0 } else { 3 });
}

#[test]
fn the_model_plays_a_user() {
    let scenario = "{id: a, simulated_user: {goal: Ask whether the payments service is healthy., max_turns: 2}, expect: {forbidden_tools: delete_logs}}";
    let project = Project::with(&judged_demo(), scenario);
    project.run("--run-id r").exits(0);
    project.run("show r a").says("Turn 1").never_says("Turn 3");
}

#[test]
fn real_sdks_reach_it_through_the_proxy_and_then_replay() {
    let ways = ["openai", "openai-stream", "anthropic-stream"];
    let program = checkout().join("tests/live/agents/proxy/on_model.py");
    let settings = |upstream: &str| {
        let env = "{OPENAI_API_KEY: none, ANTHROPIC_API_KEY: none}";
        let command = format!("['{}', '{}']", setting("SDK_PYTHON"), program.display());
        let agent = format!("{{type: command, command: {command}, reuse: true, env: {env}}}");
        format!("agent: {agent}\nconcurrency: 1\nmodel_proxy: {{upstream: '{upstream}'}}")
    };
    let case = |way| format!("- {{id: {way}, turns: {{user: {way}, expect: {{max_model_calls: 1}}}}}}\n");
    let project = Project::with(&settings(&setting("MODEL_URL")), &ways.map(case).concat());
    let noted = || ways.map(|way| project.json(&format!("evals/{way}.json")));
    project.run("--run-id live").exits(0);
    let first = noted();
    for (way, seen) in ways.iter().zip(&first) {
        assert!(seen["tokens"].as_u64() > Some(0));
        assert_eq!(project.row(way)["usage"]["total_tokens"], seen["tokens"], "{way}");
        project.write(&format!("evals/{way}.json"), "null");
    }

    let idle = Mock::echo();
    project.suite(&settings(&idle.url)).run("--replay live").exits(0);
    assert_eq!((noted(), idle.count()), (first, 0));
}
