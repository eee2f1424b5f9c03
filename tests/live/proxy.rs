//! The model proxy and replay, under the providers' real SDKs and a real framework. The model is scripted.

#[path = "agents/proxy/mod.rs"]
mod desk;

use serde_json::{Value, json};

use crate::setting;
use crate::support::{Outcome, Project};
use desk::{CHANGES, FOLDER, Providers};

const KEYS: [&str; 3] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"];
const KEY: &str = "key-of-the-agent-4711";

/// Streamed and not, with and without a 429 for the SDK to retry.
fn is_seen_and_replayed(api: &str) {
    let providers = Providers::start();
    let call = |id: u32| json!({"name": "get_order", "args": {"id": id}});
    let expect = json!({"tools": [call(2), call(1)], "tools_match": "exact", "contains": "order 2 is open", "grounded": "order \\d is open"});
    let case = |id: &str| json!({"id": id, "turns": {"user": format!("Orders 1 and 2? {id}"), "expect": expect}});
    let agent = json!({"type": "command", "command": [setting("SDK_PYTHON"), format!("{FOLDER}/on_sdks.py"), api], "reuse": true});
    let cases = Value::from_iter(["whole", "stream", "busy", "busy-stream"].map(case));
    let project = Project::with(
        &format!("agent: {agent}\nconcurrency: 1\nmodel_proxy: true"),
        &cases.to_string(),
    )
    .env("OPENAI_BASE_URL", &format!("{}/v1", providers.url))
    .env("ANTHROPIC_BASE_URL", &providers.url)
    .env("GOOGLE_GEMINI_BASE_URL", &providers.url);

    let mut with_keys = project.command("--save-tapes tapes");
    Outcome::from(with_keys.envs(KEYS.map(|name| (name, KEY))).output().unwrap()).exits(0);
    let usage = json!({"input_tokens": 200, "output_tokens": 20, "total_tokens": 220, "model_calls": 2, "cached_input_tokens": 80});
    for row in project.rows() {
        assert_eq!((&row["usage"], &row["attempts"]), (&usage, &json!(1)), "{row}");
    }
    assert_eq!(providers.count(), 12);
    assert!(!(project.text_under("tapes") + &project.text_under(".eval")).contains(KEY));

    project
        .run("--replay tapes --offline")
        .exits(0)
        .says("4 of 4 samples · saved 880 tokens");
    project.write("s.yaml", cases.to_string().replace("Orders", "And orders"));
    project
        .run("--replay tapes --offline")
        .exits(3)
        .says("the request differs from the tape at");
    assert!(project.rows().iter().all(|row| row["error"]["kind"] == "not_recorded"));
    assert_eq!(providers.count(), 12);
}

#[test]
fn openai_chat_completions() {
    is_seen_and_replayed("chat");
}

#[test]
fn openai_responses() {
    is_seen_and_replayed("responses");
}

#[test]
fn anthropic() {
    is_seen_and_replayed("anthropic");
}

#[test]
fn google_genai() {
    is_seen_and_replayed("gemini");
}

#[test]
fn a_change_pays_only_for_the_cases_that_it_touches() {
    let providers = Providers::start();
    let project = Project::new();
    let run = |change| {
        let mut command = project.command("");
        providers.run_desk(&mut command, &setting("SDK_PYTHON"), change);
        Outcome::from(command.output().unwrap())
    };
    run(None).exits(0);
    assert_eq!(providers.count(), 150);

    for change in &CHANGES {
        let before = providers.count();
        run(Some(change)).exits(change.exit_code);
        assert_eq!(providers.count() - before, change.model_calls, "{}", change.what);
        let rows = project.rows();
        let missed = rows.iter().filter(|row| row["replay"] != "whole");
        let ids: Vec<&str> = missed.map(|row| row["id"].as_str().unwrap()).collect();
        match change.name {
            "tool" => assert_eq!(ids, [110, 120, 130, 140, 150].map(|id| format!("look-up/{id}"))),
            "prompt" => assert_eq!(ids.len(), 50),
            _ => assert_eq!(ids.len(), 0),
        }
    }
}
