//! Finding runs again: `runs`, short ids, the latest run, and `--only-failed`.

use regex::Regex;

use crate::faults::numbered;
use crate::support::{Mock, Project, Reply};

#[test]
fn runs_lists_finished_and_unfinished_runs_newest_first() {
    let project = Project::demo();
    project.run("runs").exits(0).says("no run in this folder yet");
    project.run("--run-id baseline").exits(0);
    project.run("--suite evals/regressed.yaml --run-id candidate").exits(1);
    project.run("--run-id part --shard 1/2").exits(0);
    project.write("results/runs/damaged.json", "{");

    let listed = project.run("runs").exits(0).snapshot();
    insta::assert_snapshot!(
        Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d")
            .unwrap()
            .replace_all(&listed, "[date and time] ")
    );
    let json: serde_json::Value = serde_json::from_str(&project.run("runs --json").exits(0).stdout).unwrap();
    let candidate = project.json("results/runs/candidate.json");
    assert_eq!(json[1]["execution_id"], candidate["execution_id"]);
    assert_eq!(json[1]["verdict"], "fail");
    assert_eq!(json[1]["pass_rate"], candidate["summary"]["pass_rate"]);
    assert_eq!(json[1]["total_tokens"], candidate["summary"]["usage"]["total_tokens"]);
}

#[test]
fn an_unnamed_run_goes_by_a_short_id() {
    let mock = Mock::start(|request| match request.number {
        0 => Reply::status(400),
        _ => Reply::answer(&format!("[{}]", request.message())),
    });
    let project = numbered(&mock.agent(), 2);
    let first = project.run("").exits(3);
    let id = project.results()["run_id"].as_str().unwrap().to_owned();
    let short = &id[28..];
    first.never_says(&id).says(&format!("--run-id {short} --resume"));

    project
        .run(&format!("--run-id {short} --resume"))
        .exits(0)
        .says(&format!("PASS {short}:"));
    assert_eq!((mock.count(), project.results()["run_id"].as_str()), (3, Some(&*id)));
    project.run(&format!("show {short}")).exits(0);
    project.run(&format!("--baseline {short}")).exits(0).never_says(&id);
}

#[test]
fn commands_default_to_the_latest_run() {
    let project = Project::demo();
    project.run("show").exits(2).says("no run in this folder yet");
    project.run("--run-id z").exits(0);
    project.run("--suite evals/regressed.yaml --run-id a").exits(1);
    project.run("show").exits(0).says("FAIL a:");
    project
        .run("report --format markdown")
        .exits(0)
        .says("restart-approved");
    project.run("--run-id z --resume").exits(0);
    project.run("show").exits(0).says("PASS z:");
    // An older pass must not stand in for a run that could not begin.
    project.run("--run-id z --tag nope").exits(2);
    project.run("show").exits(2).says("never started");
}

#[test]
fn only_failed_takes_what_failed_errored_or_was_never_reached() {
    let mock = Mock::start(|request| match (request.number, request.message().as_str()) {
        (..5, "1") => Reply::answer("wrong"),
        (..5, "3") => Reply::status(400),
        (_, message) => Reply::answer(&format!("[{message}]")),
    });
    let project = numbered(&format!("{}\nconcurrency: 1", mock.agent()), 5);
    let ids = || {
        project
            .rows()
            .iter()
            .map(|row| row["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    project.run("--run-id all").exits(1);
    project
        .run("--only-failed all --run-id all")
        .exits(2)
        .says("more cases");
    project.run("--only-failed all --scenario n/3").exits(0);
    assert_eq!(ids(), ["n/3"]);
    project.run("--only-failed all --run-id again").exits(0);
    assert_eq!(ids(), ["n/1", "n/3"]);
    project
        .run("--only-failed results/results.json")
        .exits(2)
        .says("none of them failed in `again`");

    project.suite(&format!(
        "{}\nconcurrency: 1\nexpect: {{not_contains: '2'}}",
        mock.agent()
    ));
    project.run("--run-id short --fail-fast").exits(1);
    project.run("--only-failed short").exits(1);
    assert_eq!(ids(), ["n/2", "n/3", "n/4"]);
}
