//! The ways that users get the program, and the CI recipes that they copy.

mod action;
mod runner;

use std::fs;
use std::process::Command;

use crate::setting;
use crate::support::project::checkout;
use crate::support::{Outcome, Project};

/// Both installs share a target folder, so that the dependencies are built once.
fn cargo(arguments: &str) {
    let output = Command::new(env!("CARGO"))
        .args(shlex::split(arguments).unwrap())
        .env("CARGO_TARGET_DIR", checkout().join("target/install"))
        .output();
    Outcome::from(output.unwrap()).exits(0);
}

fn installs_and_runs(source: &str) {
    let project = Project::new();
    cargo(&format!(
        "install --locked --debug --root '{}' {source}",
        project.path("tools").display()
    ));
    for (program, arguments) in [("agentops-eval", "init"), ("eval", "--run-id=baseline")] {
        Outcome::from(
            project
                .program(project.path("tools/bin").join(program).to_str().unwrap())
                .arg(arguments)
                .output()
                .unwrap(),
        )
        .exits(0);
    }
    assert_eq!(project.results()["verdict"], "pass");
}

#[test]
fn it_installs_from_its_package_and_from_git() {
    cargo("package --locked --no-verify --allow-dirty");
    let (unpacked, name) = (Project::new(), concat!("agentops-eval-", env!("CARGO_PKG_VERSION")));
    let archive = checkout().join(format!("target/install/package/{name}.crate"));
    Outcome::from(unpacked.program("tar").arg("-xmzf").arg(archive).output().unwrap()).exits(0);
    installs_and_runs(&format!("--path '{}'", unpacked.path(name).display()));
    installs_and_runs(&format!("--git 'file://{}'", checkout().display()));
}

#[test]
fn the_wheel_is_small_and_runs_the_main_job_in_a_new_environment() {
    let mut command = Project::new().program("python3");
    command
        .current_dir(checkout())
        .args([".ci/try_wheel.py", &setting("WHEEL")]);
    Outcome::from(command.output().unwrap())
        .exits(0)
        .says("works, and takes");
}

fn shipped(file: &str) -> String {
    fs::read_to_string(checkout().join(file)).unwrap()
}

#[test]
fn the_workflows_and_the_action_pass_their_linters() {
    let manual = shipped("docs/ci.md");
    let blocks = manual.split("```yaml\n").filter_map(|block| block.split("```").next());
    let mut workflows: Vec<String> = blocks
        .filter(|block| block.contains("\njobs:"))
        .map(str::to_owned)
        .collect();
    assert!(workflows.len() >= 2);
    workflows.push(shipped(".github/workflows/release.yml"));

    let project = Project::new();
    let run = |program: &str, arguments: &str| {
        Outcome::from(project.program(program).args(arguments.split(' ')).output().unwrap())
    };
    run("git", "init -q").exits(0);
    project.write("action.yml", shipped("action.yml"));
    run("check-jsonschema", "--builtin-schema vendor.github-actions action.yml").exits(0);
    for workflow in workflows {
        // actionlint checks the inputs of an action that is in the same repository.
        let workflow = workflow.replace("OWNER/agentops-eval@main", "./");
        project.write(".github/workflows/w.yml", workflow);
        run("actionlint", "-oneline").exits(0);
    }
}
