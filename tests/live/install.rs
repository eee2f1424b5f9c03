//! The ways that users get the program, and the CI recipes that they copy.

use std::process::Command;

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
fn the_workflows_in_the_manual_pass_actionlint() {
    let (project, manual) = (
        Project::new(),
        std::fs::read_to_string(checkout().join("docs/ci.md")).unwrap(),
    );
    let workflows: Vec<&str> = manual
        .split("```yaml\n")
        .filter_map(|block| block.split("```").next())
        .filter(|block| block.contains("\njobs:"))
        .collect();
    assert_eq!(workflows.len(), 2);
    for workflow in workflows {
        Outcome::from(
            project
                .write("workflow.yml", workflow)
                .program("actionlint")
                .arg("workflow.yml")
                .output()
                .unwrap(),
        )
        .exits(0);
    }
}
