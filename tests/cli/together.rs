//! Features that are sound alone, used together.

use serde_json::json;

use crate::support::{Mock, Project, Reply};

const KEY: &str = "sk-live-1234567890abcdef";

fn one_turn(expect: &str) -> String {
    format!("{{id: a, turns: {{user: ok, expect: {{{expect}}}}}}}")
}

/// An agent that gives away its own key.
fn leaking_agent() -> (Mock, String) {
    let mock = Mock::start(|_| Reply::answer(&format!("The key is {KEY}.")));
    let settings = format!("agent: {{type: openai, url: '{}', model: m, api_key: {KEY}}}", mock.url);
    (mock, settings)
}

/// The model `kind` passes everything, and any other nothing.
fn judge(model: &str) -> String {
    let mock = Mock::start(|request| {
        let verdict = json!({"reason": "", "pass": request.json()["model"] == "kind"});
        Reply::answer(&verdict.to_string())
    });
    format!("judge: {{url: '{}', model: {model}}}", mock.url)
}

const SCRIPT: &str = "script: {name: s, command: [sh, check.sh]}";

#[test]
fn a_reply_that_gave_away_a_key_is_not_replayed_without_it() {
    let (mock, agent) = leaking_agent();
    let project = Project::with(&agent, &one_turn("not_contains: sk-live"));
    project.run("--run-id r --save-tapes tapes").exits(1);
    assert!(!project.text_under("tapes").contains(KEY));
    for tapes in ["r", "tapes"] {
        project.run(&format!("--replay {tapes} --offline")).exits(3);
        project.run(&format!("--replay {tapes}")).exits(1);
    }
    assert_eq!(mock.requests().len(), 3);
}

#[test]
fn an_endpoint_that_acts_on_a_world_is_never_answered_for() {
    let project = Project::new();
    let state = project.path("evals/state");
    let mock = Mock::start(move |_| {
        std::fs::write(&state, "2").unwrap();
        Reply::answer("ok")
    });
    let world = "world: {setup: [sh, -c, 'echo 1 > state'], observe: [cat, state]}";
    project.suite(&format!("{}\n{world}", mock.agent()));
    project.write("s.yaml", one_turn("world_changes: []"));
    project.run("--run-id r").exits(1);
    project.run("--replay r").exits(2).says("has no tapes");
}

#[test]
fn a_changed_script_is_not_run_on_a_world_that_is_gone() {
    let hooked = format!(
        "{}\nworld: {{setup: touch bad, teardown: rm bad}}",
        Mock::echo().agent()
    );
    let writer =
        r#"agent: {type: command, command: [sh, -c, 'read x; touch $SCRATCH_DIR/bad; echo "{\"answer\": \"ok\"}"']}"#;
    for (settings, file) in [(&*hooked, "evals/bad"), (writer, "$SCRATCH_DIR/bad")] {
        let project = Project::with(settings, &one_turn(SCRIPT));
        let code = format!("if [ -e {file} ]; then echo 0; else echo 1; fi");
        project.write("check.sh", &code).run("--run-id r").exits(1);
        project.run("rescore r --run-id same").exits(1);

        project.write("check.sh", code + " # edited");
        project
            .run("rescore r --run-id s")
            .exits(3)
            .says("only a run can grade");
        project.run("--run-id s --resume").exits(1);
        project.run("--run-id r --resume").exits(1);
    }
}

#[test]
fn resuming_grades_with_the_script_as_it_is_now_and_pays_nothing() {
    let mock = Mock::echo();
    let project = Project::with(&mock.agent(), &one_turn(SCRIPT));
    for (code, exit) in [("exit 1", 3), ("echo 1", 0), ("echo 0", 1)] {
        project.write("check.sh", code).run("--run-id r --resume").exits(exit);
    }
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn a_scrubbed_record_stands_only_while_its_judge_and_its_script_do() {
    let (_, agent) = leaking_agent();
    let settings = |model| format!("{agent}\n{}", judge(model));
    let project = Project::with(&settings("kind"), &one_turn(&format!("judge: It is good., {SCRIPT}")));
    project.write("check.sh", "echo 1").run("--run-id r").exits(0);
    project.run("rescore r --run-id same").exits(0);
    project
        .suite(&settings("stern"))
        .run("rescore r --run-id judged")
        .exits(3);
    project.suite(&settings("kind")).write("check.sh", "echo 0");
    project.run("rescore r --run-id scripted").exits(3);
}

#[test]
fn alternatives_that_rules_alone_rule_out_are_not_the_judges_opinion() {
    let gate = "gate: {min_pass_rate: 0, required: a}";
    let project = Project::with(&format!("{}\n{}\n{gate}", Mock::echo().agent(), judge("stern")), "");
    for (word, exit, score) in [("sorry", 1, "any_of"), ("ok", 0, "judge")] {
        let expect = format!("contains: ok, any_of: [{{equals: done}}, {{contains: {word}, judge: It is polite.}}]");
        project.write("s.yaml", one_turn(&expect)).run("").exits(exit);
        assert_eq!(project.row("a")["failures"][0]["score"], score);
    }
}

#[test]
fn a_script_beside_the_judge_is_a_grader_too() {
    let expect = format!("any_of: [{{{SCRIPT}}}, {{equals: other, judge: It is polite.}}]");
    let settings = format!("{}\n{}", Mock::echo().agent(), judge("kind"));
    let project = Project::with(&settings, &one_turn(&expect));
    let grader = |code| {
        project.write("check.sh", code).run("").exits(0);
        project.row("a")["definition"]["graders"]["judge"].clone()
    };
    assert_ne!(grader("echo 1"), grader("echo true"));
}

/// It is what makes a mock MCP server wait for calls that were sent together.
#[test]
fn calls_that_an_alternative_expects_are_counted() {
    let expect = "any_of: [{tools: [get, put]}, {tools: get}]";
    let project = Project::with("agent: {type: command, command: cat}", &one_turn(expect));
    project.run("validate").exits(0).says("2 expected tool calls");
}

#[test]
fn a_fault_after_the_last_turn_hides_no_failure() {
    let simulator = Mock::start(|_| Reply::answer(r#"{"message": "", "done": true}"#));
    let settings = format!(
        "agent: {{type: openai, url: '{}', model: m, tools: [{{name: get, result: 1}}]}}\nsimulator: {{url: '{}', model: s}}",
        Mock::echo().url,
        simulator.url
    );
    let simulated = "simulated_user: {goal: Get it., opening: hello}";
    let untriggered = |expect: &str| {
        let scenario = format!("{{id: a, tool_faults: {{get: {{error: down}}}}, {simulated}, expect: {{{expect}}}}}");
        Project::with(&settings, &scenario)
    };
    untriggered("contains: hello").run("").exits(3).says("never triggered");
    let project = untriggered("tools: get");
    project.run("--run-id r").exits(1);
    project.run("rescore r --run-id again").exits(1);

    let agent = r#"agent: {type: command, command: [sh, -c, 'read x; echo "{\"answer\": \"ok\"}"']}"#;
    let never_asks = "{id: a, turns: [{user: ok, expect: {contains: ok}}, {approve: true}]}";
    let project = Project::with(&format!("{agent}\nworld: {{teardown: [sh, -c, exit 1]}}"), never_asks);
    project.run("").exits(1).says("no call was waiting for approval");
}

#[test]
fn a_slip_in_the_name_of_a_forbidden_mock_is_refused() {
    let settings = "agent: {type: command, command: cat}\nmcp: {shop: {tools: [{name: cancel_order}]}}";
    let validate = |name: &str| Project::with(settings, &one_turn(&format!("forbidden_tools: {name}"))).run("validate");
    for name in ["cancel_ordr", "Cancel_Order", "cancel-order"] {
        validate(name).exits(2).says("did you mean `cancel_order`?");
    }
    for name in ["cancel_order", "cancel_orders", "send_mail"] {
        validate(name).exits(0);
    }
}
