//! `compare`, and `--baseline`.

use std::collections::HashMap;
use std::sync::Mutex;

use insta::assert_snapshot;
use serde_json::json;

use crate::faults::numbered;
use crate::support::{Mock, Project, Reply};

/// `reply` gets the model, the number that is the message, and how often that model has now been asked it.
pub fn counting(reply: impl Fn(&str, u32, u32) -> Reply + Send + Sync + 'static) -> Mock {
    let asked = Mutex::new(HashMap::<(String, u32), u32>::new());
    Mock::start(move |request| {
        let model = request.json()["model"].as_str().unwrap().to_owned();
        let case = request.message().parse().unwrap();
        let mut asked = asked.lock().unwrap();
        let ask = asked.entry((model.clone(), case)).or_default();
        *ask += 1;
        reply(&model, case, *ask)
    })
}

/// Twenty cases and a baseline that passed them all. In model `new`, `fails` says which asks of which cases go wrong.
pub fn with_baseline(repeat: u32, gate: &str, fails: fn(u32, u32) -> bool) -> (Project, Mock) {
    let mock = counting(move |model, case, ask| {
        let is_wrong = model == "new" && fails(case, ask);
        Reply::answer(&if is_wrong { "wrong".into() } else { format!("[{case}]") })
    });
    let settings = format!(
        "agent: {{type: openai, url: '{}', model: '${{MODEL}}'}}\nrepeat: {repeat}\ngate: {{min_pass_rate: 0, {gate}}}",
        mock.url
    );
    let project = numbered(&settings, 20).env("MODEL", "old");
    project.run("--run-id base").exits(0);
    (project.env("MODEL", "new"), mock)
}

#[test]
fn one_broken_case_is_sampled_until_it_is_certain() {
    for (repeat, extra) in [(3, 24), (1, 29)] {
        let (project, mock) = with_baseline(repeat, "", |case, _| case == 7);
        project
            .run("--run-id new --baseline base")
            .exits(1)
            .says("cases broke: n/7");
        assert_eq!(
            (
                mock.count(),
                project.results()["extra_samples"].as_array().unwrap().len()
            ),
            (40 * repeat as usize + extra, extra)
        );
        assert_eq!(project.results()["summary"]["pass_rate"], 0.95);
        project.run("compare base new").exits(1);
    }
}

#[test]
fn an_unlucky_case_is_cleared_by_a_pass() {
    let (project, mock) = with_baseline(3, "", |case, ask| case == 7 && ask <= 4);
    assert_snapshot!(project.run("--run-id new --baseline base").snapshot());
    assert_eq!(mock.count(), 123);
}

#[test]
fn harm_spread_over_many_cases_needs_no_extra_samples() {
    let (project, mock) = with_baseline(3, "", |case, ask| case < 8 && ask == 1 || case == 9);
    project
        .run("--run-id new --baseline base")
        .exits(1)
        .says("more than chance explains");
    assert_eq!(mock.count(), 120);
    project.run("compare new base").exits(0).says("IMPROVED");
}

#[test]
fn compare_alone_names_the_command_that_settles_a_doubt() {
    let (project, mock) = with_baseline(1, "", |case, ask| case == 7 && ask == 1);
    project.run("--run-id new").exits(0);
    let outcome = project.run("compare base new --output c.json").exits(3);
    assert_snapshot!(outcome.snapshot());
    let written = project.json("c.json");
    assert_eq!(
        json!([written["verdict"], written["p_value"], written["broken"]]),
        json!(["inconclusive", 0.5, ["n/7"]])
    );
    assert!((written["score_deltas"]["answer"].as_f64().unwrap() + 0.05).abs() < 1e-9);

    project
        .run(
            outcome
                .stdout
                .lines()
                .last()
                .unwrap()
                .trim()
                .trim_start_matches("agentops-eval"),
        )
        .exits(0);
    assert_eq!(mock.count(), 41);
    project.run("compare base new").exits(0).says("newly flaky");
}

#[test]
fn a_run_that_missed_its_gate_is_sampled_again_only_when_asked() {
    let (project, mock) = with_baseline(1, "", |case, _| case == 7);
    project.run("--run-id new --min-pass-rate 1 --baseline base").exits(1);
    assert_eq!(mock.count(), 40);
    project
        .run("--run-id new --min-pass-rate 1 --baseline base --resume")
        .exits(1);
    project.run("compare base new").exits(1);
}

#[test]
fn compare_alone_is_sure_only_of_a_steady_agent() {
    let only_seven: fn(u32, u32) -> bool = |case, _| case == 7;
    for (repeat, gate, fails, code) in [
        (1, "required: n/7", only_seven, 3),
        (2, "", only_seven, 3),
        (3, "", only_seven, 1),
        (2, "", |case, ask| case == 7 || (case, ask) == (8, 1), 3),
    ] {
        let (project, _mock) = with_baseline(repeat, gate, fails);
        project.run("--run-id new");
        project.run("compare base new").exits(code);
    }
}

#[test]
fn added_removed_and_changed_cases_are_listed_and_left_out() {
    let one = |id: &str, text: &str| format!("- {{id: {id}, turns: {{user: hi, expect: {{contains: {text}}}}}}}\n");
    let kept = [one("kept", "hi"), one("kept-too", "hi")].concat();
    let project = Project::with(
        &format!("{}\ngate: {{min_pass_rate: 0}}", Mock::echo().agent()),
        &[kept.clone(), one("edited", "hi"), one("gone", "hi")].concat(),
    );
    project.run("--run-id a").exits(0);
    project
        .write("s.yaml", [kept, one("edited", "h"), one("new", "no")].concat())
        .run("--run-id b --repeat 2")
        .exits(0);
    project
        .run("compare a b --output c.json")
        .exits(0)
        .says("NO CHANGE b against a; 3 cases not compared (1 added, 1 removed, 1 changed)\n");
    let written = project.json("c.json");
    assert_eq!(
        json!([written["added"], written["removed"], written["changed"]]),
        json!([["new"], ["gone"], ["edited"]])
    );

    project
        .write("s.yaml", one("other", "hi"))
        .run("--run-id c --baseline a")
        .exits(2)
        .says("no case in common");
    project.run("--run-id c").exits(0);
    project
        .run("compare a c --output c.json")
        .exits(2)
        .says("no case in common");
    assert!(!project.path("c.json").exists());
    project
        .run("compare a results/runs/a.json")
        .exits(2)
        .says("its own baseline");
}

#[test]
fn an_outage_is_not_a_regression() {
    // One case fails once, or everything fails from some moment on.
    let outages: [fn(usize) -> bool; 2] = [|number| number == 27, |number| number >= 39];
    for (is_down, tolerated) in outages.into_iter().zip([0, 3]) {
        let start = || {
            let mock = Mock::start(move |request| match is_down(request.number) {
                true => Reply::status(400),
                false => Reply::answer(&format!("[{}]", request.message())),
            });
            let project = numbered(&mock.agent(), 20);
            project.run("--run-id base").exits(0);
            (project, mock)
        };
        let (project, _mock) = start();
        project
            .run("--run-id new --baseline base")
            .exits(3)
            .never_says("REGRESSED")
            .says("not compared with base");
        project
            .run("compare base results/results.json")
            .exits(2)
            .says("not finished");

        let (project, mock) = start();
        project
            .suite(&format!(
                "{}\ngate: {{min_pass_rate: 0.9, max_error_rate: 0.1}}",
                mock.agent()
            ))
            .run("--baseline base")
            .exits(tolerated)
            .says("19 paired cases")
            .says("1 case not compared (1 ungraded)");
    }
}

#[test]
fn several_candidates_share_one_table_and_one_allowance_of_false_alarms() {
    let (project, _mock) = with_baseline(3, "", |case, ask| matches!((case, ask), (0..5, 1) | (0..12, 4)));
    for name in ["few", "many", "none"] {
        project.run(&format!("--run-id {name}")).exits(0);
    }
    project.run("compare base few").exits(1).says("p = 0.031");
    project.run("compare base few none").exits(0);

    let outcome = project.run("compare base few many none --output c.json").exits(1);
    assert_snapshot!(regex::Regex::new(" +").unwrap().replace_all(&outcome.snapshot(), " "));
    assert_eq!(project.json("c.json")["comparisons"][1]["verdict"], "regressed");

    project
        .run("compare base few few --output c.json")
        .exits(2)
        .says("given twice");
    assert!(!project.path("c.json").exists());
}

#[test]
fn tokens_can_be_gated() {
    let project = Project::demo();
    project.run("--run-id base --tag routing").exits(0);
    project
        .run("--suite evals/regressed.yaml --tag routing --baseline base")
        .exits(1)
        .says("tokens rose by 38.4%, over the limit of 20%");
}
