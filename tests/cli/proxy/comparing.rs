//! A replay against its baseline: identical, broken, or sampled afresh.

use serde_json::json;

use super::{shop, shop_reply};
use crate::support::{Mock, Project};

const LENIENT: &str = "--min-pass-rate 0 --repeat auto";

fn with_baseline() -> (Project, Mock) {
    let model = Mock::start(shop_reply);
    let project = shop(&model);
    project.run("--run-id main --repeat auto").exits(0);
    assert_eq!(model.count(), 18);
    (project, model)
}

#[test]
fn an_unchanged_case_is_identical_and_is_not_sampled() {
    let (project, model) = with_baseline();
    project
        .run(&format!("--replay main --baseline main {LENIENT}"))
        .exits(0)
        .says("because every case was replayed")
        .says("no regression against main; 3 cases replayed");
    assert_eq!(project.results()["comparison"]["identical"], json!(["a", "b", "c"]));
    assert_eq!(model.count(), 18);
}

#[test]
fn a_case_that_replays_to_worse_grades_is_broken_at_once() {
    let (project, model) = with_baseline();
    project.write("shop.json", r#"{"answer": "{:.5}"}"#);
    project
        .run(&format!("--replay main --baseline main {LENIENT}"))
        .exits(1)
        .says("cases broke on the same replies from the model: a, b, c");
    assert_eq!(model.count(), 18);

    // Another run's tapes may have failed all along, so they prove nothing about this baseline.
    project
        .write("shop.json", r#"{"a": "open now"}"#)
        .run("--run-id other")
        .exits(0);
    project.write("shop.json", r#"{"a": "open now", "answer": "{:.5}"}"#);
    project
        .run(&format!("--replay other --baseline main {LENIENT}"))
        .exits(1)
        .says("on the same replies from the model: b, c");
}

#[test]
fn only_the_case_that_missed_is_sampled_again() {
    let (project, _model) = with_baseline();
    project.write("shop.json", r#"{"b": "shut"}"#);
    project
        .run(&format!("--replay main --baseline main {LENIENT}"))
        .exits(1)
        .says("cases broke: b");
    let results = project.results();
    assert_eq!(results["comparison"]["identical"], json!(["a", "c"]));
    let extra = results["extra_samples"].as_array().unwrap();
    assert!(extra.iter().all(|row| row["id"] == "b" && row["replay"].is_null()));
}
