//! ADK's eval files.

use serde_json::{Value, json};

use crate::judge::{judge_setting, lenient};
use crate::support::{Mock, Project, Reply};

/// An ADK server that answers with the parts that it is sent as JSON text.
fn puppet() -> String {
    let mock = Mock::start(
        |request| match request.json()["newMessage"]["parts"][0]["text"].as_str() {
            None => Reply::json(json!({"id": "s"})),
            Some(parts) => Reply::events(&[
                json!({"author": "a", "content": {"parts": serde_json::from_str::<Value>(parts).unwrap()}, "actions": {"skipSummarization": true}}),
            ]),
        },
    );
    format!("agent: {{type: adk, app: x, url: '{}'}}", mock.url)
}

fn turn(actual: Value, mut expected: Value) -> Value {
    expected["user_content"] = json!({"parts": [{"text": actual.to_string()}]});
    expected
}

fn answer(text: &str) -> Value {
    json!({"final_response": {"parts": [{"text": text}]}})
}

fn evalset(turns: Vec<Value>) -> String {
    json!({"eval_set_id": "set", "eval_cases": [{"eval_id": "case", "conversation": turns}]}).to_string()
}

#[test]
fn scores_equal_adks() {
    let project = Project::with(&puppet(), "");
    for recorded in include_str!("../fixtures/adk-scores.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let (score, turn, settings) = match recorded["expected"].as_str() {
            Some(reference) => (
                "similarity",
                turn(json!([{"text": recorded["actual"]}]), answer(reference)),
                json!(0),
            ),
            None => {
                let calls: Value = recorded["actual"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|call| json!({"functionCall": call}))
                    .collect();
                let settings = json!({"threshold": 0, "match_type": recorded["match_type"], "ignore_args": recorded["ignore_args"]});
                (
                    "trajectory",
                    turn(calls, json!({"intermediate_data": {"tool_uses": recorded["expected"]}})),
                    settings,
                )
            }
        };
        // A second check, since a case whose checks cannot fail is refused.
        let mut turn = turn;
        turn["deterministic_checks"] = json!({"forbidden_tools": ["none"]});
        project.write(
            "test_config.json",
            json!({"criteria": {recorded["metric"].as_str().unwrap(): settings}}).to_string(),
        );
        project.write("s.yaml", evalset(vec![turn])).run("").exits(0);
        let expected = match recorded["name"].as_str().unwrap() {
            "true_vs_one" => json!(0.0),
            _ if recorded["expected"] == "" => Value::Null,
            _ => recorded["score"].clone(),
        };
        assert_eq!(project.row("case")["scores"][score], expected, "{recorded}");
    }
}

#[test]
fn every_layout_loads_into_the_same_case() {
    let reply = json!([{"functionCall": {"name": "t", "args": {"$n": 1}}}]).to_string();
    let legacy =
        json!([{"query": reply, "expected_tool_use": [{"tool_name": "t", "tool_input": {"$n": 1}}], "reference": ""}]);
    let content = json!({"role": "user", "parts": [{"text": reply, "function_call": null}]});
    let call = json!({"name": "t", "args": {"$n": 1}, "id": "x"});
    let layouts = [
        json!([{"name": "s", "data": legacy}]),
        legacy,
        json!({"eval_set_id": "x", "eval_cases": [{"eval_id": "s", "conversation": [{"user_content": content, "intermediate_data": {"tool_uses": [call]}}]}]}),
        json!({"eval_set_id": "x", "eval_cases": [{"evalId": "s", "own": 1, "conversation": [{"userContent": content, "intermediateData": {"invocationEvents": [{"content": {"parts": [{"functionCall": call}]}}]}}]}]}),
    ];
    let project = Project::with(&puppet(), "");
    let digests = layouts.map(|layout| {
        project.write("s.yaml", format!("{layout:#}")).run("").exits(0);
        assert_eq!(
            project.run("validate --json s.yaml").stdout,
            "{\"cases\":1,\"turns\":1,\"expected_tool_calls\":1}\n"
        );
        project.row("s")["digest"].clone()
    });
    assert!(digests.iter().all(|digest| *digest == digests[0]));
}

#[test]
fn the_sibling_config_sets_thresholds_on_the_mean() {
    let said = json!([{"text": "one two"}]);
    let project = Project::with(
        &puppet(),
        &evalset(vec![
            turn(said.clone(), answer("one two")),
            turn(said, answer("one three")),
        ]),
    );
    project
        .run("")
        .exits(1)
        .says("the mean response_match_score is 0.750, below 0.8");
    project
        .write(
            "test_config.json",
            r#"{"criteria": {"response_match_score": {"threshold": 0.75}}}"#,
        )
        .run("")
        .exits(0);
    for (config, message) in [
        (r#"{"criteria": {}}"#, "checks nothing"),
        (r#"{"critera": {}}"#, "has no `criteria`"),
        (
            r#"{"criteria": {"rubric_based_tool_use_quality_v1": 1}}"#,
            "has no `rubrics`",
        ),
    ] {
        project.write("test_config.json", config).run("").exits(2).says(message);
    }
}

#[test]
fn a_criterion_that_cannot_be_run_is_named() {
    let project = Project::with(&puppet(), &evalset(vec![turn(json!([{"text": "x"}]), answer("x"))]));
    project.write(
        "test_config.json",
        "{\"criteria\": {\n\"response_match_score\": 1,\n\"my_metric\": 1,\n\"response_evaluation_score\": 4}}",
    );
    insta::assert_snapshot!(project.run("").snapshot());
    project
        .run("validate s.yaml test_config.json")
        .exits(0)
        .says("my_metric");
    project
        .write("evals/ours.json", r#"{"criteria": {"safety_v1": 1}}"#)
        .suite(&format!("{}\nadk_config: ours.json", puppet()))
        .run("")
        .exits(2)
        .says("`safety_v1` needs a `judge`");
}

#[test]
fn rubrics_and_judged_criteria_go_to_the_judge() {
    let rubric = |text: &str| json!({"rubricId": "r", "rubricContent": {"textProperty": text}});
    let mut only = turn(json!([{"text": "x"}]), answer("good"));
    only["rubrics"] = json!([rubric("good too")]);
    let judge = lenient();
    let project = Project::with(
        &format!("{}\n{}", puppet(), judge_setting(&judge)),
        &evalset(vec![only]),
    );
    for (threshold, code) in [(0.6, 0), (0.7, 1)] {
        let criteria = json!({"final_response_match_v2": 1, "rubric_based_tool_use_quality_v1": {"threshold": threshold, "rubrics": [rubric("good"), rubric("bad")]}});
        project
            .write("eval_config.json", json!({"criteria": criteria}).to_string())
            .run("")
            .exits(code);
    }
    assert_eq!(judge.count(), 8);
}

#[test]
fn a_conversation_scenario_becomes_a_simulated_user() {
    let model = Mock::start(|_| Reply::answer(r#"{"message": "More.", "done": false, "pass": true}"#));
    let scenario =
        json!({"starting_prompt": "How is login?", "conversation_plan": "Learn the status.", "user_persona": "NOVICE"});
    let project = Project::with(
        &format!("agent: demo\n{}", judge_setting(&model)),
        &json!({"eval_cases": [{"eval_id": "c", "conversation_scenario": scenario}]}).to_string(),
    );
    project
        .write(
            "test_config.json",
            r#"{"criteria": {"multi_turn_task_success_v1": 1}, "userSimulatorConfig": {"maxAllowedInvocations": 2}}"#,
        )
        .run("")
        .exits(0);
    assert!(
        model.count() == 2
            && model.requests()[0].message().contains("Who you are: A novice")
            && model.requests()[1].message().contains("More.")
    );
}

#[test]
fn the_extensions_check_and_approve() {
    let user = |text: &str| json!({"parts": [{"text": text}]});
    let turns = vec![
        json!({"user_content": user("Restart search."), "deterministic_checks": {"required_confirmation": {"name": "restart_service"}, "forbidden_output": []}}),
        json!({"user_content": user("How is search?"), "confirmation": {"approve": true, "rationale": "Fine."}, "deterministic_checks": {"required_output": ["healthy"]}}),
    ];
    let project = Project::with("agent: demo", &evalset(turns));
    project
        .write("test_config.json", r#"{"criteria": {}}"#)
        .run("")
        .exits(0);
    project
        .write("s.yaml", project.read("s.yaml").replace("true", "false"))
        .run("")
        .exits(1)
        .says("search is degraded");
}

#[test]
fn ids_that_files_share_get_the_files_name() {
    let (project, set) = (Project::new(), evalset(vec![turn(json!([{"text": "x"}]), answer("x"))]));
    project
        .write("evals/default.yaml", format!("{}\nscenarios: ../sets", puppet()))
        .write("sets/a.test.json", &set)
        .write("sets/b.test.json", &set);
    project
        .write("sets/test_config.json", r#"{"criteria": {"response_match_score": 1}}"#)
        .run("")
        .exits(0);
    assert_eq!(
        project.rows().iter().map(|row| row["id"].clone()).collect::<Value>(),
        json!(["a.case", "b.case"])
    );
}

#[test]
fn what_is_not_adks_format_is_refused() {
    let with_turn = |turn: Value| evalset(vec![turn]);
    for (file, message) in [
        (
            with_turn(json!({"user_content": {"parts": []}, "final_respons": {}})),
            "did you mean `final_response`?",
        ),
        (
            with_turn(json!({"user_content": {"role": "user", "content": "hi"}})),
            "look-alike of another framework",
        ),
        (
            with_turn(json!({"user_content": {"parts": [{"function_response": {"name": "t"}}]}})),
            "only text, files and approvals",
        ),
        (
            json!([{"id": "a", "session_input": {}}]).to_string(),
            "not an ADK evalset",
        ),
        (json!({"prompts": [], "providers": []}).to_string(), "promptfoo"),
    ] {
        Project::with("agent: demo", &file).run("").exits(2).says(message);
    }
}
