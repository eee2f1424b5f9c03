//! `any_of` and `warn`.

use insta::assert_snapshot;
use serde_json::json;

use crate::scores::{assert_statuses, called, graded, said};
use crate::support::{Mock, Project, Reply};

#[test]
fn one_block_must_hold_and_an_ungraded_one_might_have() {
    let hidden = |answer: &str| json!({"answer": answer});
    let asks_or_looks = "any_of: [{contains: which, tools: []}, {tools: [search]}]";
    let says_or_looks = "any_of: [{contains: which}, {tools: [search]}]";
    assert_statuses(&[
        ("passed", said("Which one?"), asks_or_looks),
        ("passed", called(json!(["search"])), asks_or_looks),
        ("failed", said("No."), asks_or_looks),
        ("failed", json!({"answer": "Which?", "calls": ["buy"]}), asks_or_looks),
        ("passed", hidden("Which one?"), says_or_looks),
        ("error", hidden("No."), says_or_looks),
        (
            "failed",
            hidden("No."),
            "any_of: [{contains: which, tools: []}, {equals: Yes}]",
        ),
        (
            "passed",
            said("c"),
            "any_of: [{equals: a}, {any_of: [{equals: b}, {equals: c}]}]",
        ),
        (
            "passed",
            said("c"),
            "any_of: [{equals: a}, {script: {name: s, command: echo 1}}]",
        ),
    ]);
}

#[test]
fn the_judge_is_asked_only_when_it_could_decide() {
    let judge = Mock::start(|_| Reply::answer(r#"{"reason": "", "pass": true}"#));
    let settings = format!("{}\njudge: {{url: '{}', model: j}}", Mock::echo().agent(), judge.url);
    let project = Project::with(&settings, "");
    for (message, code, questions) in [("sure", 0, 0), ("never", 1, 0), ("maybe", 0, 1)] {
        let expect = "any_of: [{not_contains: never, judge: It agrees.}, {contains: sure}]";
        let scenario = format!("{{id: a, turns: {{user: {message}, expect: {{{expect}}}}}}}");
        project.write("s.yaml", scenario).run("").exits(code);
        assert_eq!(judge.requests().len(), questions);
    }
}

#[test]
fn a_warning_is_reported_everywhere_and_changes_nothing() {
    let expect = "contains: ok, warn: {not_contains: sorry, max_tokens: 5}";
    let project = graded(&[(said("ok, sorry"), expect)]);
    project.run("--run-id r").exits(0).says("warning (1 sample: c00)");
    let row = project.row("c00");
    assert_eq!(
        (&row["status"], &row["scores"]),
        (&json!("passed"), &json!({"answer": 1.0}))
    );
    assert_eq!(row["warnings"][0]["check"], "not_contains");
    assert!(
        row["warnings"][1]["message"]
            .as_str()
            .unwrap()
            .starts_with("not checked: ")
    );

    project.run("show r c00").says("expected │ does not contain \"sorry\"");
    for format in ["markdown", "junit"] {
        let report = project.run(&format!("report r --format {format}")).exits(0);
        report.says("Warnings").says("the answer holds the unwanted text");
    }
}

#[test]
fn a_failure_names_each_alternative() {
    let project = graded(&[
        (said("No."), "any_of: [{contains: which}, {tools: [search]}]"),
        (
            said("No."),
            "any_of: [{contains: yes}, {number: {near: 1}}], warn: {equals: Yes}",
        ),
    ]);
    assert_snapshot!(project.run("--run-id r").snapshot());
}

#[test]
fn blocks_that_could_not_fail_are_refused() {
    for (expect, cause) in [
        ("any_of: {contains: a, equals: b}", "two or more blocks"),
        ("any_of: [{contains: a}, {}]", "has no check"),
        ("any_of: [{contains: a}, {warn: {contains: b}}]", "cannot stand inside"),
        (
            "any_of: [{contains: a}, {similar_to: {text: b, min: 0}}]",
            "checks nothing",
        ),
        ("any_of: [{contains: a}, {judge: It is kind.}]", "needs a `judge`"),
        ("warn: {contains: a}", "outside `warn`"),
    ] {
        graded(&[(said("ok"), expect)])
            .run("")
            .exits(2)
            .says("s.yaml:1")
            .says(cause);
    }
}
