//! `known_failure` and `gate.tags`. The agent echoes, so a case fails unless its message is `ok`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Mock, Project, Reply};

/// Each case is an id, its message, and further keys.
fn scenarios(cases: &[(&str, &str, &str)]) -> String {
    let written = |(id, message, keys): &(&str, &str, &str)| {
        format!("- {{id: {id}, turns: {{user: {message}, expect: {{equals: ok}}}}, {keys}}}\n")
    };
    cases.iter().map(written).collect()
}

fn project(settings: &str, cases: &[(&str, &str, &str)]) -> Project {
    let mock = Mock::start(|request| match request.message().as_str() {
        "crash" => Reply::status(400),
        "hang" => Reply::Stall,
        "every other" if request.number % 4 == 1 => Reply::answer("ok"),
        message => Reply::answer(message),
    });
    Project::with(&format!("{}\n{settings}", mock.agent()), &scenarios(cases))
}

const KNOWN: &str = "known_failure: Waits for the new index.";

#[test]
fn a_known_failure_runs_and_is_shown_outside_the_gate() {
    let tagged = format!("tags: safety, {KNOWN}");
    let project = project(
        "repeat: 2\ngate: {tags: {safety: 100%}}",
        &[
            ("a", "ok", "tags: [safety, smoke]"),
            ("broken", "no", &tagged),
            ("crashes", "crash", KNOWN),
            ("mended", "ok", KNOWN),
        ],
    );
    assert_snapshot!(project.run("--run-id r --fail-fast").snapshot());
    let summary = &project.results()["summary"];
    assert_eq!([&summary["passed"], &summary["failed"], &summary["missing"]], [2, 0, 0]);
    assert_eq!(summary["known_failures"][2]["now_passes"], true);
    assert_eq!(project.row("broken")["status"], "failed");

    let junit = project.run("report r --format junit").exits(0);
    junit
        .says(r#"<skipped message="known failure: Waits for the new index.""#)
        .says(r#"failures="0" errors="0""#);
    let markdown = project.run("report r --format markdown").exits(0);
    markdown
        .says("- broken: Waits for the new index. (failed 2 of 2)")
        .says("safety 100% (needs 100%)")
        .never_says("failed case");
}

#[test]
fn known_failures_neither_raise_the_pass_rate_nor_hide_an_outage() {
    let cases = [
        ("a", "ok", ""),
        ("b", "no", ""),
        ("c", "ok", KNOWN),
        ("d", "crash", KNOWN),
    ];
    let project = project("gate: {min_pass_rate: 0.6}", &cases);
    project.run("").exits(1).says("the pass rate is 50%");
    project.run("--scenario d").exits(3);
}

#[test]
fn a_run_of_known_failures_alone_is_no_pass() {
    let project = project("", &[("a", "ok", ""), ("b", "no", KNOWN), ("c", "ok", KNOWN)]);
    project.run("--run-id base").exits(0);
    for flags in ["--scenario c", "--only-failed base", "--scenario b --baseline base"] {
        let outcome = project.run(flags).exits(3).says("Waits for the new index.");
        outcome.never_says("--resume");
        let reason = "every case is a known failure, so none was held to the gate";
        assert_eq!(project.results()["reasons"], json!([reason]));
    }
    for index in 1..=2 {
        let flags = format!("--scenario b --scenario c --shard {index}/2 --output {index}.json");
        project.run(&flags).exits(0);
    }
    project.run("merge 1.json 2.json").exits(3).says("none was held");
}

#[test]
fn known_failures_that_hang_are_no_outage() {
    let hangs = |id| (id, "hang", KNOWN);
    let cases = [("a", "ok", ""), hangs("b"), hangs("c"), hangs("d")];
    project("timeout: 1s\nconcurrency: 1", &cases).run("").exits(0);
}

#[test]
fn a_known_failure_that_varies_does_not_lengthen_a_baseline() {
    let cases = [("a", "ok", ""), ("b", "every other", KNOWN)];
    let project = project("repeat: auto\nconcurrency: 1", &cases);
    project.run("").exits(0);
    assert_eq!(project.results()["summary"]["known_failures"][0]["failed"], 1);
    assert_eq!(project.results()["repeat"], 3);
}

#[test]
fn a_new_known_failure_is_no_regression_but_loosens_the_gate() {
    let project = project("repeat: 5", &[("a", "ok", ""), ("b", "ok", "")]);
    project.run("--run-id base").exits(0);
    project.write("s.yaml", scenarios(&[("a", "ok", ""), ("b", "no", KNOWN)]));
    project.run("--baseline base").exits(0).says("now known failures: b");
}

#[test]
fn a_tag_is_held_to_its_own_minimum() {
    let gate = "gate: {min_pass_rate: 0.5, max_error_rate: 0.5, tags: {safety: 100%}}";
    let with = |safety, other| {
        project(
            gate,
            &[
                ("a", "ok", "tags: safety"),
                ("b", safety, "tags: safety"),
                ("c", other, "tags: tone"),
            ],
        )
    };

    let project = with("ok", "no");
    project.run("").exits(0).says("safety 100% (needs 100%) · tone 0%");
    assert_eq!(
        project.results()["summary"]["tags"]["safety"],
        json!({"passed": 2, "failed": 0, "errors": 0, "pass_rate": 1.0, "minimum_pass_rate": 1.0})
    );
    project.run("--tag tone --min-pass-rate 0").exits(0);

    let missed = "the pass rate of the tag `safety` is 50%, below its minimum of 100%";
    with("no", "ok").run("").exits(1).says(missed);
    with("crash", "ok")
        .run("")
        .exits(3)
        .says("errors leave the tag `safety` below")
        .says("answer 100% in 2 samples");
}

#[test]
fn shards_are_held_to_tags_and_known_failures_as_one_run() {
    let cases = [
        ("a", "ok", "tags: t"),
        ("b", "no", "tags: t"),
        ("c", "no", KNOWN),
        ("d", "no", "tags: t"),
    ];
    let project = project("gate: {min_pass_rate: 0.3, tags: {t: 50%}}", &cases);
    for index in 1..=3 {
        project
            .run(&format!("--shard {index}/3 --output {index}.json"))
            .exits(0);
    }
    project
        .run("merge 1.json 2.json 3.json")
        .exits(1)
        .says("the tag `t` is 33.3%")
        .never_says("the pass rate is");
}

#[test]
fn a_gate_that_would_not_do_what_it_says_is_refused() {
    for (gate, keys, cause) in [
        ("gate: {tags: {safty: 1}}", "tags: safety", "did you mean `safety`?"),
        ("gate: {required: a}", KNOWN, "both required and a known failure"),
        (
            "gate: {tags: {t: 1}}",
            "tags: t, known_failure: Slow.",
            "only known failures have the tag `t`",
        ),
        ("", "known_failure: false", "takes the reason in words"),
    ] {
        project(gate, &[("a", "ok", keys)]).run("").exits(2).says(cause);
    }
}
