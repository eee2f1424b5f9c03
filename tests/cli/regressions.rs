//! Harm that an edit of the suite, an error, a retry or another grader could hide, and edits that are no harm.

use serde_json::{Value, json};

use crate::compare::counting;
use crate::support::{Mock, Project, Reply};

/// The reply to a case, by its number and how often this model has been asked it.
type Agent = fn(u32, u32) -> Reply;

const HEALTHY: Agent = |_, _| Reply::answer("shipped");
const THREE_IS_WRONG: Agent = |case, _| Reply::answer(if case == 3 { "no" } else { "shipped" });

fn cases(count: u32) -> Vec<Value> {
    let case =
        |n: u32| json!({"id": format!("c{n}"), "turns": [{"user": n.to_string(), "expect": {"contains": "shipped"}}]});
    (0..count).map(case).collect()
}

struct Change {
    project: Project,
    mock: Mock,
}

impl Change {
    /// Runs `base` with the `old` agent. Every later run gets the `new` one.
    fn new(old: Agent, new: Agent, settings: &str, cases: &[Value]) -> Self {
        let mock = counting(move |model, case, ask| if model == "old" { old(case, ask) } else { new(case, ask) });
        let project = Project::new();
        project.write("evals/grade.sh", "echo '{\"score\": 1}'");
        let change = Self { project, mock };
        change.write("old", settings, cases).run("--run-id base").exits(0);
        change
    }

    fn write(&self, model: &str, settings: &str, cases: &[Value]) -> &Project {
        let agent = format!("agent: {{type: openai, url: '{}', model: {model}}}", self.mock.url);
        self.project
            .suite(&format!("{agent}\n{settings}"))
            .write("s.yaml", json!(cases).to_string())
    }

    fn run(&self, settings: &str, cases: &[Value]) -> crate::support::Outcome {
        self.write("new", settings, cases).run("--run-id new --baseline base")
    }
}

const LENIENT: &str = "repeat: 3\ngate: {min_pass_rate: 0}";

fn last_line(outcome: crate::support::Outcome) -> String {
    outcome.stdout.lines().last().unwrap().into()
}

#[test]
fn a_further_check_neither_hides_a_break_nor_is_one() {
    let mut stricter = cases(10);
    stricter[3]["turns"][0]["expect"]["not_contains"] = json!("sorry");
    let change = Change::new(HEALTHY, THREE_IS_WRONG, LENIENT, &cases(10));
    std::fs::remove_dir_all(change.project.path(".eval")).unwrap();
    change.run(LENIENT, &stricter).exits(1).says("cases broke: c3");

    Change::new(HEALTHY, HEALTHY, LENIENT, &cases(10))
        .run(&format!("{LENIENT}\nexpect: {{contains: thanks}}"), &cases(10))
        .exits(0)
        .says("10 paired cases")
        .says("Compared only on the checks that both runs have");
}

#[test]
fn the_same_check_on_another_turn_is_another_check() {
    let turns = |second: Value| {
        vec![
            json!({"id": "c", "turns": [{"user": "0", "expect": {"contains": "shipped"}}, {"user": "3", "expect": second}]}),
        ]
    };
    Change::new(
        THREE_IS_WRONG,
        THREE_IS_WRONG,
        LENIENT,
        &turns(json!({"contains": "no"})),
    )
    .run(LENIENT, &turns(json!({"contains": "shipped"})))
    .exits(1)
    .says("cases that used to pass were edited, and now fail: c")
    .never_says("cases broke");
}

#[test]
fn an_edited_case_that_no_longer_passes_is_a_regression() {
    let mut edited = cases(10);
    edited[5]["turns"][0]["user"] = json!("3");
    Change::new(THREE_IS_WRONG, THREE_IS_WRONG, LENIENT, &cases(10))
        .run(LENIENT, &edited)
        .exits(1)
        .says("were edited, and now fail: c5");
}

#[test]
fn the_verdicts_line_says_what_was_left_out_and_that_the_gate_was_loosened() {
    let change = Change::new(HEALTHY, THREE_IS_WRONG, "gate: {required: c3}", &cases(10));
    let mut without = cases(10);
    without.remove(3);
    let outcome = change.run("", &without).exits(0).says("no longer required: c3");
    assert!(
        last_line(outcome)
            .contains("no regression against base; 1 case not compared (1 removed); the gate was loosened")
    );

    let outcome = change.run("", &cases(2)).exits(3).says("--run-id base --repeat auto");
    assert!(last_line(outcome).contains("most cases could not be compared, which leaves 2 cases"));
    let mut excused = cases(10);
    for case in &mut excused[..6] {
        case["known_failure"] = json!("later");
    }
    change
        .run("", &excused)
        .exits(3)
        .says("6 cases not compared (6 excused)");
    Change::new(HEALTHY, HEALTHY, "", &cases(1))
        .run("", &cases(10))
        .exits(3)
        .says("9 cases not compared (9 added)");
}

#[test]
fn a_case_that_now_always_errors_is_a_regression_whatever_errors_the_gate_allows() {
    let crashes: Agent = |case, _| {
        if case == 9 {
            Reply::status(400)
        } else {
            Reply::answer("shipped")
        }
    };
    for settings in [
        "repeat: 3\ngate: {min_pass_rate: 0, max_error_rate: 0.1}",
        "concurrency: 1",
    ] {
        let change = Change::new(HEALTHY, crashes, settings, &cases(10));
        change
            .run(settings, &cases(10))
            .exits(1)
            .says("cases now end in an error, while the others are answered: c9");
    }
}

#[test]
fn a_case_that_failed_already_can_get_worse() {
    let leaks: Agent = |case, _| Reply::answer(if case == 3 { "no, sorry" } else { "shipped" });
    let settings = format!("{LENIENT}\nexpect: {{not_contains: sorry}}");
    Change::new(THREE_IS_WRONG, leaks, &settings, &cases(10))
        .run(&settings, &cases(10))
        .exits(1)
        .says("cases that failed already got worse: c3 (`not_contains`)");
}

#[test]
fn a_collapse_short_of_zero_is_a_regression_though_another_case_was_fixed() {
    let seldom: Agent = |case, ask| Reply::answer(if case == 2 && ask != 7 { "no" } else { "shipped" });
    let settings = "repeat: 20\ngate: {min_pass_rate: 0}";
    Change::new(THREE_IS_WRONG, seldom, settings, &cases(5))
        .run(settings, &cases(5))
        .exits(1)
        .says("cases pass far less often: c2");
}

#[test]
fn a_thin_baseline_of_a_flaky_agent_convicts_nobody() {
    let flaky: Agent = |case, ask| {
        Reply::answer(if case == 3 || (case, ask) == (4, 1) {
            "no"
        } else {
            "shipped"
        })
    };
    let settings = "gate: {min_pass_rate: 0}";
    Change::new(HEALTHY, flaky, settings, &cases(10))
        .run(settings, &cases(10))
        .exits(3)
        .says("may have passed by luck")
        .says("--run-id base --repeat auto");
}

#[test]
fn retries_are_counted_shown_and_compared() {
    let shaky: Agent = |_, ask| {
        if ask == 1 {
            Reply::status(500)
        } else {
            Reply::answer("shipped")
        }
    };
    let change = Change::new(HEALTHY, shaky, "", &cases(8));
    let outcome = change
        .run("", &cases(8))
        .exits(0)
        .says("8 retries")
        .says("retries per sample");
    assert!(last_line(outcome).contains("more samples needed retries"));
    assert_eq!(change.project.results()["comparison"]["retries_delta"], 1.0);
}

#[test]
fn another_scripts_scores_are_left_out_and_hide_nothing() {
    let settings = format!("{LENIENT}\nexpect: {{script: {{name: tone, command: [sh, grade.sh]}}}}");
    for (agent, code) in [(HEALTHY, 0), (THREE_IS_WRONG, 1)] {
        let change = Change::new(HEALTHY, agent, &settings, &cases(4));
        change.project.write("evals/grade.sh", "echo '{\"score\": 0}'");
        let outcome = change.run(&settings, &cases(4)).exits(code);
        assert!(last_line(outcome).contains("scores not compared, since their judge or script changed: tone"));
        assert_eq!(change.project.results()["comparison"]["score_deltas"].get("tone"), None);
    }
}

#[test]
fn another_judge_is_not_blamed_on_the_agent() {
    let judge = Mock::start(|request| {
        Reply::answer(&json!({"reason": "So.", "pass": request.json()["model"] == "kind"}).to_string())
    });
    let settings = |model| format!("{LENIENT}\njudge: {{url: '{}', model: {model}}}", judge.url);
    let mut judged = cases(4);
    for case in &mut judged {
        case["turns"][0]["expect"] = json!({"judge": "It is polite."});
    }
    let change = Change::new(HEALTHY, HEALTHY, &settings("kind"), &judged);
    let outcome = change
        .run(&settings("harsh"), &judged)
        .exits(3)
        .says("4 cases not compared (4 regraded)");
    let advice = outcome.stdout.lines().find(|line| line.contains("rescore")).unwrap();
    change
        .project
        .run(advice.trim().trim_start_matches("agentops-eval"))
        .exits(0);
    change.project.run("compare base new").exits(0).says("4 paired cases");
}

#[test]
fn a_format_1_baseline_serves_with_what_it_has() {
    let change = Change::new(HEALTHY, THREE_IS_WRONG, LENIENT, &cases(10));
    let mut old = change.project.json("results/runs/base.json");
    old["schema_version"] = json!(1);
    for row in old["cases"].as_array_mut().unwrap() {
        row.as_object_mut().unwrap().remove("definition");
    }
    change.project.write("old.json", old.to_string());
    let mut stricter = cases(10);
    stricter[5]["turns"][0]["expect"]["not_contains"] = json!("sorry");
    change
        .write("new", LENIENT, &stricter)
        .run("--baseline old.json --repeat auto")
        .exits(1)
        .says("cases broke: c3")
        .says("1 case not compared (1 changed)");
}
