//! The verdict, the results file and the archive.

use std::process::Command;

use insta::assert_json_snapshot;
use serde_json::json;

use crate::support::{Mock, Project, Reply};

/// An agent that passes, fails or errors as each message says.
pub fn obedient() -> Mock {
    Mock::start(|request| {
        if request.message() == "error" {
            Reply::status(400)
        } else {
            Reply::answer(&request.message())
        }
    })
}

/// Scenarios c000, c001, ... with those messages.
pub fn scenarios(messages: &[&str]) -> String {
    messages
        .iter()
        .enumerate()
        .map(|(at, message)| format!("- {{id: c{at:03}, turns: {{user: {message}, expect: {{contains: pass}}}}}}\n"))
        .collect()
}

#[test]
fn errors_count_against_a_pass_and_never_toward_a_fail() {
    let mock = obedient();
    for (gate, messages, code) in [
        ("min_pass_rate: 0.75", ["pass", "pass", "pass", "fail"], 0),
        ("min_pass_rate: 0.76", ["pass", "pass", "pass", "fail"], 1),
        ("min_pass_rate: 0.5", ["pass", "pass", "error", "error"], 3),
        (
            "min_pass_rate: 0.5, max_error_rate: 0.5",
            ["pass", "pass", "error", "error"],
            0,
        ),
        (
            "min_pass_rate: 0.75, max_error_rate: 0.5",
            ["pass", "pass", "error", "error"],
            3,
        ),
        ("min_pass_rate: 0.75", ["fail", "fail", "error", "error"], 1),
        ("min_pass_rate: 0, max_error_rate: 1", ["error"; 4], 3),
        ("min_pass_rate: 0, required: c003", ["pass", "pass", "pass", "fail"], 1),
        (
            "min_pass_rate: 0, max_error_rate: 0.5, required: c003",
            ["pass", "pass", "pass", "error"],
            3,
        ),
    ] {
        let project = Project::with(&format!("{}\ngate: {{{gate}}}", mock.agent()), &scenarios(&messages));
        let outcome = project.run("").exits(code);
        let verdict = ["pass", "fail", "", "incomplete"][code as usize];
        assert_eq!(project.results()["verdict"], verdict, "{gate}");
        assert!(
            outcome
                .stdout
                .lines()
                .last()
                .unwrap()
                .starts_with(&verdict.to_uppercase())
        );
    }
}

#[test]
fn a_good_average_cannot_hide_a_case_below_its_own_minimum() {
    let mock = Mock::start(|request| Reply::answer(if request.number < 3 { "fail" } else { "pass" }));
    let scenario =
        |minimum| format!("{{id: a, min_pass_rate: {minimum}, turns: {{user: hi, expect: {{contains: pass}}}}}}");
    let project = Project::with(
        &format!("{}\nrepeat: 10\ngate: {{min_pass_rate: 0.5}}", mock.agent()),
        &scenario("8 of 10"),
    );
    project
        .run("")
        .exits(1)
        .says("below their own minimum pass rate: a")
        .says("Flaky       a")
        .says("pass@10 100% · pass^10 0%");
    let summary = &project.results()["summary"];
    assert!((summary["pass_hat_k"]["2"].as_f64().unwrap() - 7.0 * 6.0 / 90.0).abs() < 1e-12);
    assert!((summary["pass_at_k"]["2"].as_f64().unwrap() - (1.0 - 3.0 * 2.0 / 90.0)).abs() < 1e-12);
    project.run("").exits(0);
}

#[test]
fn the_results_file() {
    let settings = "name: demo\nrepeat: 2\nprices: {input_per_million: 1, output_per_million: 4}\ngate: {min_pass_rate: 0.3, max_error_rate: 0.4, required: c000}";
    let project = Project::with(
        &format!("{}\n{settings}", obedient().agent()),
        &scenarios(&["pass", "fail", "error"]),
    );
    project.run("--run-id r --label team=a=b").exits(0);
    let changing = [
        (r#""[0-9]{4}-[0-9T:.-]+Z""#, r#""[time]""#),
        (r#"_ms": \d+"#, r#"_ms": 0"#),
        (r"[0-9a-f]{8}-[0-9a-f-]{27}", "[id]"),
        (r"1:\d{4,5}", "1:[port]"),
    ];
    insta::with_settings!({filters => changing}, { assert_json_snapshot!(project.results()) });
    assert_eq!(
        project.read("results/results.json"),
        project.read("results/runs/r.json")
    );
}

#[test]
fn usage_that_was_not_reported_is_null() {
    let mock = Mock::start(|_| Reply::json(json!({"choices": [{"message": {"content": "pass"}}]})));
    let project = Project::with(&mock.agent(), &scenarios(&["x"]));
    project.run("").exits(0).says("not reported");
    assert_eq!(
        project.row("c000")["usage"],
        json!({"input_tokens": null, "output_tokens": null, "total_tokens": null, "model_calls": 1})
    );
}

#[test]
fn selection_narrows_a_run_but_not_under_a_wider_runs_name() {
    let project = Project::demo();
    project.run("--run-id all").exits(0);
    project
        .run("--run-id some --tag memory --tag routing")
        .exits(0)
        .says("3 of 3");
    project.run("--run-id some --tag memory --tag routing").exits(0);
    project
        .run("--run-id all --scenario service-status")
        .exits(2)
        .says("names a run with more cases");
    project
        .run("compare all some")
        .exits(3)
        .says("--run-id all-part")
        .never_says("loosened")
        .says("removed");
}

#[test]
fn an_unfinished_run_neither_replaces_the_last_finished_one_nor_hides_behind_it() {
    let project = Project::with(&obedient().agent(), &scenarios(&["pass"]));
    project.run("--run-id a").exits(0);
    project.run("--run-id b").exits(0);
    let kept = project.read("results/runs/b.json");
    for (file, code) in [(scenarios(&["pass", "error"]), 3), ("junk: [".into(), 2)] {
        project.write("s.yaml", file).run("--run-id b").exits(code);
        assert_eq!(project.read("results/runs/b.json"), kept);
        project
            .run("compare a b")
            .exits(2)
            .says("did not finish")
            .says("results/runs/b.json");
        project.run("compare a results/runs/b.json").exits(0);
    }
    project.write("s.yaml", scenarios(&["pass"])).run("--run-id b").exits(0);
    assert_eq!(
        project
            .files(".eval")
            .iter()
            .filter(|file| file.ends_with("samples.jsonl"))
            .count(),
        2,
        "replaced journals are removed"
    );
}

#[test]
fn the_latest_twenty_unnamed_runs_are_kept() {
    let project = Project::with("agent: demo", "{id: a, turns: {user: hi, expect: {contains: look}}}");
    let named = "00000000-0000-7000-8000-000000000000";
    project.run(&format!("--run-id {named}")).exits(0);
    let ids: Vec<String> = (0..23)
        .map(|_| project.run("").exits(0))
        .map(|_| project.results()["run_id"].as_str().unwrap().to_owned())
        .collect();
    let kept: Vec<String> = project
        .files("results/runs")
        .iter()
        .map(|file| file.file_stem().unwrap().to_str().unwrap().to_owned())
        .collect();
    assert_eq!(kept, [&[named.to_owned()], &ids[3..]].concat());
    assert!(!project.path(".eval").join(&ids[2]).exists() && project.path(".eval").join(&ids[3]).exists());
}

#[test]
fn unnamed_shards_are_pruned_but_never_by_their_siblings() {
    let project = Project::with("agent: demo", "{id: a, turns: {user: hi, expect: {contains: look}}}");
    for shard in ["2/2"].into_iter().chain(["1/2"; 23]) {
        project.run(&format!("--shard {shard}")).exits(0);
    }
    assert_eq!(project.files("results/shards").len(), 21);
    assert_eq!(
        project
            .files(".eval")
            .iter()
            .filter(|file| file.ends_with("run.json"))
            .count(),
        21
    );
}

#[test]
fn our_own_output_does_not_make_the_checkout_dirty() {
    let project = Project::demo();
    let git = |arguments: &str| {
        assert!(
            Command::new("git")
                .current_dir(project.path(""))
                .args(arguments.split(' '))
                .output()
                .unwrap()
                .status
                .success()
        )
    };
    [
        "init -b trunk",
        "add .",
        "-c user.name=t -c user.email=t@example.com commit -m t",
        "remote add origin https://u:hunter2hunter2@example.com/a/b.git",
    ]
    .into_iter()
    .for_each(git);
    project.run("--output elsewhere/out.json").exits(0);
    project.run("").exits(0);
    let source = project.results()["source"].clone();
    assert_eq!(
        source,
        json!({"revision": source["revision"].as_str().unwrap(), "dirty": false, "branch": "trunk", "repository": "https://example.com/a/b"})
    );
    project.write("prompt.txt", "new").run("").exits(0);
    assert_eq!(project.results()["source"]["dirty"], true);
}

#[test]
fn fail_fast_stops_once_a_required_case_has_failed() {
    let (mock, messages) = (obedient(), [vec!["pass"; 199], vec!["fail"]].concat());
    let project = Project::with(
        &format!("{}\ngate: {{min_pass_rate: 0.9, required: c199}}", mock.agent()),
        &scenarios(&messages),
    );
    project
        .run("--fail-fast --concurrency 64")
        .exits(1)
        .says("--fail-fast stopped the run");
    assert_eq!(mock.count(), 1);
    project
        .suite(&format!("{}\ngate: {{min_pass_rate: 0.9}}", mock.agent()))
        .run("--fail-fast")
        .exits(0)
        .says("199 of 200");
}

#[test]
fn a_closed_pipe_changes_neither_the_results_nor_the_exit_code() {
    let project = Project::demo();
    for (arguments, code) in [("--suite evals/regressed.yaml --run-id r", 1), ("show r", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        crate::support::Outcome::from(project.command(arguments).stdout(writer).output().unwrap())
            .exits(code)
            .never_says("pipe");
    }
    assert_eq!(project.results()["verdict"], "fail");
}

#[test]
fn results_of_a_later_format_are_refused_by_name() {
    Project::new()
        .write("r.json", r#"{"schema_version": 99}"#)
        .run("show r.json")
        .exits(2)
        .says("from a later release");
}
