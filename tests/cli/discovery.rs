//! No file in a scenario folder is passed over in silence.

use serde_json::json;

use crate::support::Project;

const SCENARIO: &str = r#"{"id": "b", "turns": [{"user": "hi", "expect": {"contains": "zzz"}}]}"#;

fn project() -> Project {
    let project = Project::new();
    project
        .write("evals/default.yaml", "agent: demo\nscenarios: ../cases")
        .write("cases/a.yaml", "{id: a, turns: {user: hi, expect: {contains: look}}}");
    project
}

fn evalset() -> serde_json::Value {
    let turn = json!({"user_content": {"parts": [{"text": "hi"}]}, "final_response": {"parts": [{"text": "zzz"}]}});
    json!({"eval_set_id": "e", "agent": "billing", "eval_cases": [{"eval_id": "b", "conversation": [turn]}]})
}

#[test]
fn a_scenario_under_another_name_or_wrapping_is_refused() {
    for (name, content) in [
        ("b.yaml.txt", SCENARIO.to_owned()),
        ("b.ymal", "id: b\nturns:\n  - user: a: b".to_owned()),
        ("b", SCENARIO.to_owned()),
        ("b.jsonl", format!("{SCENARIO}\n{SCENARIO}\n")),
        ("b.evalset", evalset().to_string()),
        ("b.yaml", format!("agent: billing\nscenarios: [{SCENARIO}]")),
        ("b.yaml", "{id: b, agent: billing, turn: {user: hi}}".to_owned()),
    ] {
        project()
            .write(&format!("cases/{name}"), content)
            .run("")
            .exits(2)
            .says(&format!("cases/{name}"));
    }
    project()
        .write("cases/b.json", evalset().to_string())
        .run("")
        .exits(1)
        .says("1 of 2");
}

#[test]
fn other_files_are_left_alone_and_one_set_aside_is_named() {
    let project = project();
    project
        .write(
            "cases/README.md",
            "Write:\n\n```yaml\nid: b\nturns:\n  - user: hi\n```\n",
        )
        .write("cases/questions.jsonl", r#"{"id": 1, "turns": ["Hello", "Bye"]}"#)
        .write(
            "cases/initial.session.json",
            r#"{"id": "s", "app_name": "desk", "state": {}}"#,
        )
        .write("cases/logo.png", [0x89, 0xFF, 0])
        .write("cases/chat.json", r#"[{"role": "user", "content": "hi"}]"#)
        .write("cases/other-suite.yaml", "agent: demo\nscenarios: [.]");
    project.run("").exits(0).never_says("note:");
    project
        .write("cases/b.yaml.off", SCENARIO)
        .write("cases/test_config.json", r#"{"criteria": {"response_match_score": 1}}"#);
    for command in ["", "validate"] {
        project
            .run(command)
            .exits(0)
            .says("cases/b.yaml.off is left out")
            .says("cases/test_config.json looks like an ADK config, but applies to no evalset");
    }
}

#[test]
fn the_nearest_eval_config_above_an_evalset_applies() {
    let project = Project::new();
    let config = |criterion: &str| json!({"criteria": {criterion: 1}}).to_string();
    project
        .write(
            "evals/default.yaml",
            "agent: demo\nscenarios: ../tests/eval/sets/b.json",
        )
        .write("tests/eval/sets/b.json", evalset().to_string());
    project.run("").exits(1);
    project.write("tests/eval_config.json", config("safety_v1"));
    project
        .run("")
        .exits(2)
        .says("tests/eval_config.json:1: `safety_v1` needs a `judge`");
    project.write("tests/eval/eval_config.json", config("tool_trajectory_avg_score"));
    project.run("").exits(0).never_says("note:");
}
