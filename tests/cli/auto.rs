//! `repeat: auto` and `max_samples`.

use serde_json::json;

use crate::compare::counting;
use crate::faults::numbered;
use crate::support::{Mock, Project, Reply};

/// Whether a case goes wrong, by its number and how often this model has been asked it.
type Fails = fn(u32, u32) -> bool;

const NEVER: Fails = |_, _| false;
/// Half the cases fail every third time.
const FLAKY: Fails = |case, ask| case < 10 && (case + ask) % 3 == 0;
const MUCH_WORSE: Fails = |case, ask| (case + ask) % 3 != 1;

/// Twenty cases. The model is `old` until `MODEL` says otherwise, and `down` refuses each case the second time.
fn project(gate: &str, old: Fails, new: Fails) -> (Project, Mock) {
    let mock = counting(move |model, case, ask| {
        let is_wrong = if model == "old" { old(case, ask) } else { new(case, ask) };
        if model == "down" && ask == 2 {
            return Reply::status(400);
        }
        Reply::answer(&if is_wrong { "wrong".into() } else { format!("[{case}]") })
    });
    let settings = format!(
        "agent: {{type: openai, url: '{}', model: '${{MODEL}}'}}\nrepeat: auto\nconcurrency: 1\n\
         gate: {{min_pass_rate: 0, {gate}}}",
        mock.url
    );
    (numbered(&settings, 20).env("MODEL", "old"), mock)
}

fn with_baseline(gate: &str, old: Fails, new: Fails) -> (Project, Mock) {
    let (project, mock) = project(gate, old, new);
    project.run("--run-id base").exits(0);
    (project.env("MODEL", "new"), mock)
}

fn extra_samples(project: &Project) -> usize {
    project.results()["extra_samples"].as_array().map_or(0, Vec::len)
}

#[test]
fn a_baseline_has_three_samples_of_each_case_unless_one_varies() {
    for (fails, flags, repeat) in [(NEVER, "", 3), (FLAKY, "", 10), (FLAKY, "--max-samples 130", 6)] {
        let (project, mock) = project("", fails, NEVER);
        project
            .run(&format!("--run-id base {flags}"))
            .exits(0)
            .says("Running up to");
        assert_eq!(project.results()["repeat"], repeat);
        assert_eq!([project.rows().len(), mock.count()], [20 * repeat; 2]);

        project.run(&format!("--run-id base {flags} --resume")).exits(0);
        project.run("rescore base --run-id again").exits(0);
        assert_eq!([project.rows().len(), mock.count()], [20 * repeat; 2]);
    }
}

#[test]
fn an_agent_that_never_varies_costs_one_sample_a_case() {
    let (project, mock) = with_baseline("", NEVER, NEVER);
    project.run("--baseline base").exits(0).says("because no case varied");
    assert_eq!(mock.count(), 60 + 20);
}

#[test]
fn only_a_broken_case_is_sampled_again() {
    let (project, _mock) = with_baseline("", NEVER, |case, _| case == 7);
    project.run("--baseline base").exits(1).says("cases broke: n/7");
    let results = project.results();
    assert!(
        results["extra_samples"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["id"] == "n/7")
    );
    assert_eq!(results["summary"]["pass_rate"], 0.95);
}

#[test]
fn an_unchanged_flaky_agent_passes_and_is_told_what_could_be_missed() {
    let (project, _mock) = with_baseline("", FLAKY, FLAKY);
    project
        .run("--run-id new --baseline base")
        .exits(0)
        .says("Sampling further rounds, to find or rule out a drop in pass rate")
        .says("samples, because a drop that matters would have shown by then.")
        .says("points, spread over many cases, could have been missed.");
    assert_eq!(project.rows().len(), 20);
}

#[test]
fn spread_harm_is_caught_and_the_files_alone_give_the_same_verdict() {
    let (project, mock) = with_baseline("", FLAKY, |case, ask| {
        FLAKY(case, ask) || ((case + ask) % 4 == 0 && (ask > 1 || case > 14))
    });
    let fell = "the chance to pass fell across the cases";
    project.run("--run-id new --baseline base").exits(1).says(fell);
    let (calls, extra) = (mock.count(), extra_samples(&project));
    assert!(extra > 0);

    project.run("compare base new").exits(1).says(fell);
    project.run("--run-id new --baseline base --resume").exits(1).says(fell);
    project.run("rescore new --run-id again").exits(0);
    project.run("compare base again").exits(1).says(fell);
    assert_eq!((mock.count(), extra_samples(&project)), (calls, extra));
}

#[test]
fn the_cap_holds_and_says_that_it_ended_the_run() {
    let (project, mock) = with_baseline("", FLAKY, |case, ask| FLAKY(case, ask) || (case, ask) == (15, 1));
    project
        .run("--baseline base --max-samples 25")
        .exits(0)
        .says("because `max_samples` allows no further round")
        .says("could have been missed");
    assert!(mock.count() <= 200 + 25);
    project
        .run("--baseline base --max-samples 19")
        .exits(2)
        .says("`max_samples` is 19, but this run takes at least 20 samples");
}

#[test]
fn a_cap_that_leaves_a_case_in_doubt_is_no_pass() {
    let (project, _mock) = with_baseline("", FLAKY, |case, ask| FLAKY(case, ask) || case == 15);
    let outcome = project.run("--run-id new --baseline base --max-samples 22").exits(3);
    let advice = outcome
        .stdout
        .lines()
        .find(|line| line.contains("--max-samples"))
        .unwrap();
    project
        .run(advice.trim().trim_start_matches("agentops-eval"))
        .exits(1)
        .says("cases broke: n/15");
}

#[test]
fn a_required_case_gets_as_many_samples_as_the_baseline_has_and_still_weighs_one() {
    let (project, _mock) = with_baseline("required: n/7", NEVER, |case, ask| (case, ask) == (7, 3));
    project
        .run("--run-id new --baseline base")
        .exits(1)
        .says("required cases failed: n/7");
    let results = project.results();
    assert_eq!(
        json!([results["repeat"], results["expected_case_samples"]]),
        json!([1, 22])
    );
    assert_eq!(results["summary"]["pass_rate"], 59.0 / 60.0);
    assert!((results["summary"]["scores"]["answer"].as_f64().unwrap() - 59.0 / 60.0).abs() < 1e-9);
    project.run("report new --format junit").exits(0).says("n/7 (sample 3)");
}

#[test]
fn fail_fast_takes_no_rounds_once_the_gate_is_lost() {
    let (project, mock) = with_baseline("", FLAKY, MUCH_WORSE);
    project.run("--baseline base --min-pass-rate 0.9 --fail-fast").exits(1);
    assert!(mock.count() < 200 + 20);
}

#[test]
fn errors_that_cut_the_rounds_short_are_no_pass_and_can_be_resumed() {
    let (project, _mock) = with_baseline("", FLAKY, |case, ask| FLAKY(case, ask) || (case, ask) == (15, 1));
    let project = project.env("MODEL", "down");
    project
        .run("--run-id new --baseline base")
        .exits(3)
        .says("errors left too few samples");
    project.run("--run-id new --baseline base --resume").exits(0);
}

#[test]
fn merge_takes_what_the_shards_could_not_know_was_needed() {
    let (project, mock) = project("", FLAKY, |case, ask| FLAKY(case, ask) || case == 15);
    let shards = |project: &Project, flags: &str| {
        for shard in 1..=2 {
            project
                .run(&format!("--shard {shard}/2 --output {shard}.json {flags}"))
                .exits(0);
        }
    };
    shards(&project, "--run-id base");
    assert_eq!(mock.count(), 60);
    project.run("merge 1.json 2.json").exits(0);
    assert_eq!([project.rows().len(), mock.count()], [200; 2]);

    let project = project.env("MODEL", "new");
    shards(&project, "--run-id new --baseline base");
    assert_eq!(mock.count(), 220);
    project.run("merge 1.json 2.json").exits(2).says("`merge` needs it too");
    project
        .run("merge 1.json 2.json --baseline base")
        .exits(1)
        .says("cases broke: n/15");

    shards(&project, "--run-id other");
    project
        .run("merge 1.json 2.json --baseline base")
        .exits(1)
        .says("cases broke: n/15");
    assert_eq!(project.rows().len(), 60);
    project
        .run("--shard 1/2 --repeat 1 --baseline base")
        .exits(2)
        .says("give --baseline to `merge`");
}
