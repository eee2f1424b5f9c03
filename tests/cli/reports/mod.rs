//! JUnit, Markdown, HTML and GitHub Actions output.

mod fixtures;
mod github;
mod html;
mod junit;
mod markdown;

use insta::assert_snapshot;
use regex::Regex;

use crate::support::Project;

/// A report without what changes from run to run.
fn steady(text: &str) -> String {
    let changing = [
        (r#"(time|timestamp)="[^"]*""#, r#"$1="…""#),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[id]"),
        (r"(?m)^(Time |\| time per sample).*\n", ""),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    ];
    let replace = |text: String, (pattern, with)| Regex::new(pattern).unwrap().replace_all(&text, with).into_owned();
    changing.into_iter().fold(text.into(), replace)
}

fn markdown_of(project: &Project, arguments: &str) -> String {
    project
        .run(&format!("report {arguments} --format markdown"))
        .exits(0)
        .stdout
}

#[test]
fn bad_requests_are_refused() {
    let project = fixtures::demo();
    let refusals = [
        "report candidat",
        "report candidate --baseline nowhere",
        "report baseline --baseline baseline",
        "report candidate --format pdf",
        "report candidate --output results/pages/report.html",
        "report candidate --output evals/../results/report.html",
        "report candidate --format junit --output results/runs/baseline.json",
        "--junit results/runs/baseline.xml",
    ];
    assert_snapshot!(
        refusals
            .map(|line| format!("$ {line}\n{}", project.run(line).exits(2).stderr))
            .join("\n")
    );
    project
        .env("EVAL_CAPTURE_CONTENT", "1")
        .run("report candidate --format junit")
        .exits(2)
        .says("must be `true`");
}

#[test]
fn the_verdict_follows_the_gate_and_the_comparison_that_is_shown() {
    let project = Project::demo();
    let lenient = "agent: {type: demo, variant: regressed}\nscenarios: [../scenarios/lookup.yaml]\n\
        gate: {min_pass_rate: 0, max_token_increase: 5%}";
    project
        .write("evals/default.yaml", lenient.replace(", variant: regressed", ""))
        .write("evals/costly.yaml", lenient);
    project.run("--run-id cheap").exits(0);
    project.run("--suite evals/costly.yaml --run-id alone").exits(0);
    project
        .run("--suite evals/costly.yaml --run-id compared --baseline cheap")
        .exits(1);

    for (arguments, verdict, comparison) in [
        ("alone", "PASS", None),
        (
            "alone --baseline cheap",
            "FAIL",
            Some("### REGRESSED alone against cheap"),
        ),
        ("compared", "FAIL", Some("### REGRESSED compared against cheap")),
        (
            "compared --baseline alone",
            "PASS",
            Some("### NO CHANGE compared against alone"),
        ),
    ] {
        let report = markdown_of(&project, arguments);
        assert!(report.lines().next().unwrap().contains(verdict), "{report}");
        assert_eq!(
            report
                .lines()
                .find(|line| line.starts_with("###") && line.contains("against")),
            comparison
        );
        let junit = project
            .run(&format!("report {arguments} --format junit"))
            .exits(0)
            .stdout;
        assert_eq!(junit.contains(r#"type="fail""#), verdict == "FAIL", "{junit}");
    }
}

#[test]
fn an_unfinished_run_gets_a_report_that_says_so() {
    let project = fixtures::mixed("");
    project.run("--run-id earlier --scenario good").exits(0);
    project.run("--run-id cut --scenario good --scenario refused").exits(3);
    assert_snapshot!(steady(&markdown_of(&project, "cut --baseline earlier")));
    project
        .run("report earlier --baseline cut")
        .exits(2)
        .says("did not finish");
}

#[test]
fn conversation_text_leaves_only_when_asked_for() {
    let outputs = |capture: &str| {
        let project = fixtures::mixed("")
            .env("EVAL_CAPTURE_CONTENT", capture)
            .env("CI", "true");
        let project = project
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", "summary.md");
        let annotations = github::commands(&project.run("--run-id r --junit junit.xml").exits(1).stdout);
        [
            annotations,
            project.read("junit.xml"),
            project.read("summary.md"),
            markdown_of(&project, "r"),
        ]
    };
    for output in outputs("") {
        assert!(
            output.contains("the answer lacks") && !output.contains("private"),
            "{output}"
        );
    }
    for output in outputs("true") {
        assert!(output.contains("private answer for [masked], key [masked]"), "{output}");
    }
}
