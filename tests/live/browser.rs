//! The reports as others read them: HTML in Chromium, JUnit in junitparser, and Markdown in GitHub's cmark-gfm.

#[path = "../cli/reports/fixtures.rs"]
mod fixtures;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::setting;
use crate::support::project::checkout;
use crate::support::{Mock, Outcome, Project, Reply, wait_until};

fn python(project: &Project, script: &str, arguments: [&str; 2]) -> String {
    let mut command = project.program(&setting("BROWSER_PYTHON"));
    command
        .arg(checkout().join("tests/live/browser").join(script))
        .args(arguments);
    Outcome::from(command.output().unwrap()).exits(0).stdout
}

/// Writes a report, takes the `visit` of that name in browser/visits.py, and returns what that printed.
fn browse(project: &Project, report: &str, visit: &str) -> String {
    let path = project.run(&format!("report {report} --format html")).exits(0).stdout;
    python(project, "visits.py", [visit, path.trim_end()])
}

#[test]
fn a_regression_is_explained() {
    browse(&fixtures::demo(), "candidate --baseline baseline", "regression");
}

#[test]
fn the_keyboard_reaches_flaky_samples_and_errors() {
    let project = fixtures::mixed("");
    project.run("--run-id r").exits(1);
    browse(&project, "r", "keyboard");
}

#[test]
fn it_fits_a_phone_and_has_a_dark_theme() {
    browse(&fixtures::demo(), "candidate --baseline baseline", "narrow_and_dark");
}

#[test]
fn back_returns_to_the_case_and_the_search_before() {
    browse(&fixtures::demo(), "candidate", "back_and_forward");
}

#[test]
fn the_address_follows_the_screen() {
    browse(&fixtures::demo(), "candidate", "address_follows_the_screen");
}

#[test]
fn search_can_keep_to_answers_and_says_where_it_matched() {
    let mock = Mock::start(|request| match request.message().as_str() {
        "status" => Reply::answer("Thank you for waiting so long for this. Your Refund is on its way."),
        _ => Reply::answer("Thank you."),
    });
    let scenarios = "
        - {id: answered, turns: {user: status, expect: {contains: thank}}}
        - {id: asked, turns: {user: a refund, expect: {contains: thank}}}
        - {id: expected, turns: {user: hi, expect: {contains: refund}}}
        - {id: refund-named, turns: {user: hi, expect: {contains: thank}}}
        - {id: unrelated, turns: {user: hi, expect: {contains: thank}}}";
    let project = Project::with(&mock.agent(), scenarios);
    project.run("--run-id r").exits(1);
    browse(&project, "r", "search_in_answers");
}

/// The cases `row/1` and so on, which ask for their number and expect `yes`.
fn numbered(agent: &Mock, cases: usize) -> Project {
    let scenario = "{id: row, dataset: rows.csv, turns: {user: '{{ n }}', expect: {contains: 'yes'}}}";
    let project = Project::with(&format!("{}\nconcurrency: 1", agent.agent()), scenario);
    let rows: String = (1..=cases).map(|n| format!("{n}\n")).collect();
    project.write("rows.csv", format!("n\n{rows}"));
    project
}

#[test]
fn the_slow_sample_and_the_costly_one_are_found_among_those_that_passed() {
    let seventeens = AtomicUsize::new(0);
    let mock = Mock::start(move |request| match request.message().as_str() {
        "17" if seventeens.fetch_add(1, Ordering::Relaxed) == 1 => Reply::answer("yes").after(3000),
        "23" => Reply::json(json!({
            "choices": [{"message": {"role": "assistant", "content": "yes"}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 8000, "completion_tokens": 1000, "total_tokens": 9000},
        })),
        _ => Reply::answer("yes"),
    });
    let project = numbered(&mock, 30);
    project.run("--run-id r --repeat 2").exits(0);
    browse(&project, "r", "sorting");
}

#[test]
fn the_failed_tool_and_the_slowest_hops_lead_to_their_samples() {
    browse(&fixtures::demo(), "baseline", "hops_and_root_causes");
}

#[test]
fn names_are_whole_on_a_phone_and_beside_a_baseline() {
    browse(&fixtures::demo(), "candidate --baseline baseline", "nothing_is_cut");
}

#[test]
fn an_interrupted_run_has_no_verdict_and_its_command_resumes_it() {
    let mock = Mock::start(|request| match request.number {
        3 => Reply::Stall,
        _ => Reply::answer("yes"),
    });
    let project = numbered(&mock, 40);
    let mut child = project.spawn("--run-id r");
    wait_until("three samples are in the journal", || {
        mock.count() == 4 && project.run("show r").stdout.contains("3 of 40")
    });
    child.kill().unwrap();
    child.wait().unwrap();
    let command = browse(&project, "r", "interrupted");
    project.run(command.strip_prefix("agentops-eval ").unwrap()).exits(0);
    assert_eq!(mock.count(), 41);
}

#[test]
fn the_next_case_opens_at_its_top() {
    browse(
        &fixtures::demo(),
        "candidate --baseline baseline",
        "next_case_from_the_foot",
    );
}

#[test]
fn hebrew_with_latin_words_reads_from_the_right() {
    let mock = Mock::start(|_| Reply::answer("iPhone שלך נשלח עם DHL, והוא יגיע מחר."));
    let scenario = "{id: a, turns: {user: 'Is שלום polite?', expect: {contains: 'החזר דרך PayPal אושר'}}}";
    let project = Project::with(&mock.agent(), scenario);
    project.run("--run-id r").exits(1);
    browse(&project, "r", "right_to_left");
}

#[test]
fn better_opens_on_the_improvement() {
    let answers = ["yes", "no", "no", "no", "yes", "yes"];
    let mock = Mock::start(move |request| Reply::answer(answers[request.number]));
    let settings = format!("{}\nrepeat: 3\nconcurrency: 1", mock.agent());
    let project = Project::with(&settings, "{id: shaky, turns: {user: hi, expect: {contains: 'yes'}}}");
    project.run("--run-id before").exits(1);
    project.run("--run-id after").exits(1);
    browse(&project, "after --baseline before", "improvement");
}

#[test]
fn tags_warnings_known_failures_and_retries_are_shown() {
    let mock = Mock::start(|request| match request.number {
        0 => Reply::status(503),
        _ => Reply::answer("yes"),
    });
    let scenarios = r#"
        - {id: a-retried, tags: [billing], turns: {user: hi, expect: {contains: 'yes'}}}
        - {id: known, known_failure: not built yet, turns: {user: hi, expect: {contains: never}}}
        - {id: warned, tags: [billing], turns: {user: hi, expect: {contains: 'yes', warn: {contains: please}}}}
        - {id: written, tags: [safety], turns: {user: hi, expect: {json: {z: 1, a: 2}, contains: 'say "שָׁלוֹם"'}}}"#;
    let settings = format!("{}\nconcurrency: 1\ngate: {{tags: {{safety: 100%}}}}", mock.agent());
    let project = Project::with(&settings, scenarios);
    project.run("--run-id r --repeat auto").exits(1);
    browse(&project, "r", "beyond_pass_and_fail");
}

#[test]
fn replayed_samples_and_why_auto_stopped_are_shown() {
    let model = Mock::start(|_| Reply::answer("yes"));
    let project = numbered(&model, 4);
    project.run("--run-id main --repeat auto").exits(0);
    project.write("rows.csv", "n\n1\n2\n3\nanother\n");
    project
        .run("--run-id r --repeat auto --baseline main --replay main")
        .exits(0);
    browse(&project, "r", "replayed");
}

#[test]
fn without_a_journal_it_shows_the_scores() {
    let project = fixtures::demo();
    std::fs::remove_dir_all(project.path(".eval")).unwrap();
    browse(&project, "candidate --baseline baseline", "no_journal");
}

#[test]
fn a_run_without_a_sample_opens() {
    let mock = Mock::start(|_| Reply::Stall);
    let project = Project::with(&mock.agent(), "{id: a, turns: [{user: hi, expect: {equals: fine}}]}");
    let mut child = project.spawn("--run-id r");
    wait_until("the agent is called", || mock.count() > 0);
    child.kill().unwrap();
    child.wait().unwrap();
    browse(&project, "r", "empty");
}

#[test]
fn search_reaches_the_last_of_many_long_conversations() {
    let project = fixtures::failing(450, "word ".repeat(5000));
    project.run("--run-id r").exits(1);
    browse(&project, "r", "large");
}

#[test]
fn hostile_text_stays_text_in_the_page() {
    let project = fixtures::hostile();
    project.run("--run-id r").exits(1);
    browse(&project, "r", "hostile");
}

#[test]
fn junitparser_reads_failures_errors_and_hostile_text() {
    let read = |project: Project| -> Vec<Value> {
        project.run("--junit junit.xml").exits(1);
        serde_json::from_str(&python(&project, "read.py", ["junit", "junit.xml"])).unwrap()
    };
    let kinds: Value = read(fixtures::mixed(""))
        .iter()
        .map(|test| test["kind"].clone())
        .collect();
    assert_eq!(
        kinds,
        json!([
            "Failure", null, "Failure", null, null, "Error", "Error", "Failure", "Failure"
        ])
    );

    let tests = read(fixtures::hostile());
    assert_eq!(tests[2]["name"], format!("says/{}", fixtures::HOSTILE_ID));
    for text in tests[1..].iter().map(|test| test["text"].as_str().unwrap()) {
        assert!(
            text.contains("</script><script>") && text.contains(r"\u{ffff}\u{202e} ]]> &amp;"),
            "{text}"
        );
    }
}

#[test]
fn hostile_text_stays_text_in_rendered_markdown() {
    let project = fixtures::hostile();
    project.write(
        "s.yaml",
        project.read("s.yaml").replace("id: says", "id: www.example.com"),
    );
    project.run("--run-id r").exits(1);
    project.run("report r --format markdown --output comment.md").exits(0);
    let rendered: Value = serde_json::from_str(&python(&project, "read.py", ["markdown", "comment.md"])).unwrap();
    assert_eq!(
        rendered["tags"],
        json!(["b", "code", "h2", "h3", "li", "p", "pre", "ul"])
    );
    let text = rendered["text"].as_str().unwrap().replace('\u{2060}', "");
    assert!(
        text.contains(fixtures::HOSTILE_ID) && text.contains("│ # Heading"),
        "{text}"
    );
}
