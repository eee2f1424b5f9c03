use insta::assert_snapshot;

use super::{fixtures, markdown_of, steady};
use crate::support::Project;

fn in_actions(project: Project) -> Project {
    project
        .env("GITHUB_ACTIONS", "true")
        .env("CI", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md")
}

/// The lines that a runner would obey.
pub fn commands(output: &str) -> String {
    let lines = output
        .split(['\n', '\r'])
        .filter(|line| line.trim_start().starts_with("::") || line.contains("##["));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn annotations_name_the_line_from_the_workspace() {
    let project = in_actions(fixtures::demo());
    let folder = project.path("").canonicalize().unwrap();
    let project = project.env("GITHUB_WORKSPACE", folder.parent().unwrap().to_str().unwrap());
    project.write("summary.md", "An earlier command's words");
    let run = project
        .run(&format!("{} --baseline baseline", fixtures::REGRESSED))
        .exits(1);
    assert_snapshot!(commands(&run.stdout).replace(folder.file_name().unwrap().to_str().unwrap(), "subfolder"));
    assert_eq!(
        project.read("summary.md"),
        format!("An earlier command's words\n{}", markdown_of(&project, "candidate"))
    );
}

#[test]
fn failures_that_the_gate_allows_are_warnings_and_a_file_outside_the_workspace_is_not_named() {
    let project = fixtures::mixed("gate: {min_pass_rate: 0.1, max_error_rate: 0.5}");
    let run = in_actions(project).env("GITHUB_WORKSPACE", "evals").run("").exits(0);
    assert_snapshot!(commands(&run.stdout));
}

#[test]
fn hostile_text_cannot_forge_a_command() {
    let run = in_actions(fixtures::hostile()).run("--run-id r").exits(1);
    assert_snapshot!(steady(&commands(&run.text())));
}

#[test]
fn there_are_no_more_annotations_than_github_shows() {
    let scenario = |n| format!("- {{id: s{n}, turns: [{{user: hi, expect: {{equals: never}}}}]}}\n");
    let project = Project::with("agent: {type: demo}", &(0..30).map(scenario).collect::<String>());
    assert_eq!(commands(&project.run("").exits(1).stdout), "");
    assert_eq!(
        commands(&in_actions(project).run("").exits(1).stdout).lines().count(),
        10
    );
}

#[test]
fn the_summary_stays_within_its_limit_and_never_changes_the_verdict() {
    const LIMIT: usize = 1 << 20;
    let project = in_actions(Project::demo());
    project
        .write("summary.md", "x".repeat(LIMIT - 300))
        .run("")
        .exits(0)
        .never_says("warning");
    let summary = project.read("summary.md");
    assert!(summary.len() <= LIMIT && summary.contains("PASS") && summary.contains("left out for length"));

    project
        .write("summary.md", "x".repeat(LIMIT))
        .run("")
        .exits(0)
        .says("job summary summary.md: it is full");
    project
        .env("GITHUB_STEP_SUMMARY", "evals")
        .run("")
        .exits(0)
        .says("warning: cannot add to the job summary");
}
