//! The reports as others read them: HTML in Chromium, JUnit in junitparser, and Markdown in GitHub's cmark-gfm.

#[path = "../cli/reports/fixtures.rs"]
mod fixtures;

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

/// Writes a report, and takes the `visit` of that name in browser/visits.py.
fn browse(project: &Project, report: &str, visit: &str) {
    let path = project.run(&format!("report {report} --format html")).exits(0).stdout;
    python(project, "visits.py", [visit, path.trim_end()]);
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
