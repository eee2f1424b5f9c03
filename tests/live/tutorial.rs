//! docs/tutorial.md, followed from top to bottom.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command};

use regex::Regex;

use crate::support::project::{BINARY, checkout};
use crate::support::{Outcome, Project, free_port};

/// A command on the page, and the output shown below it.
struct Step<'a> {
    command: &'a str,
    shown: &'a str,
}

/// The command that the page leaves running with `&`.
struct Job(Child);

impl Drop for Job {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let opening = format!("```{language}\n");
    let starts = page.split(&opening).skip(1);
    starts.map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let prompt = Regex::new(r"(?m)^\$ ").unwrap();
    let mut steps = Vec::new();
    for block in blocks(page, "console") {
        for step in prompt.split(block).skip(1) {
            let (command, shown) = step.split_once('\n').unwrap();
            steps.push(Step { command, shown });
        }
    }
    steps
}

/// A line that is only `…` stands for any lines, and a `…` within a line for any part of it.
fn is_shown_as(printed: &str, shown: &str) -> bool {
    let mut pattern = String::new();
    for line in shown.lines() {
        if line == "…" {
            pattern += r"(.*\n)*";
        } else {
            pattern += &regex::escape(line).replace('…', ".*");
            pattern += r"\n";
        }
    }
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed)
}

fn shell(project: &Project, command: &str) -> Command {
    let installed = Path::new(BINARY).parent().unwrap().display();
    let mut shell = project.program("sh");
    shell.env("PATH", format!("{installed}:{}", std::env::var("PATH").unwrap()));
    shell.args(["-c", command]);
    shell
}

/// Copies the tutorial's folder, and gives the page. In both, the model's port is one that is free.
fn set_up(project: &Project) -> String {
    let port = free_port().to_string();
    let read = |path: &Path| fs::read_to_string(path).unwrap().replace("8123", &port);
    let folder = checkout().join("docs/tutorial");
    for file in glob::glob(&format!("{}/**/*.*", folder.display())).unwrap().flatten() {
        project.write(file.strip_prefix(&folder).unwrap().to_str().unwrap(), read(&file));
    }
    read(&checkout().join("docs/tutorial.md"))
}

fn follow(page: &str, project: &Project) {
    let mut job = None;
    for Step { command, shown } in steps(page) {
        let mut printed = String::new();
        if let Some(command) = command.strip_suffix(" &") {
            let started = job.insert(Job(shell(project, &format!("exec {command}")).spawn().unwrap()));
            let output = started.0.stdout.as_mut().unwrap();
            BufReader::new(output).read_line(&mut printed).unwrap();
        } else if command == "kill %1" {
            drop(job.take().unwrap());
        } else {
            let outcome = Outcome::from(shell(project, command).output().unwrap());
            printed = outcome.exits(i32::from(command.ends_with("# exit 1"))).text();
        }
        assert!(
            is_shown_as(&printed, shown),
            "$ {command}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
        );
    }
}

#[test]
fn the_commands_print_what_the_page_shows_and_end_in_a_red_pull_request() {
    let project = Project::new();
    let page = set_up(&project);
    follow(&page, &project);

    // CI has only what was committed.
    fs::remove_dir_all(project.path(".eval")).unwrap();
    let command = page.lines().find_map(|line| line.trim().strip_prefix("- run: "));
    let in_ci = || {
        let mut job = shell(&project, command.unwrap());
        job.env("CI", "true").env("GITHUB_ACTIONS", "true");
        job.env("GITHUB_STEP_SUMMARY", project.path("summary.md"));
        Outcome::from(job.output().unwrap())
    };
    project.write("summary.md", "");
    in_ci().exits(1).says("file=scenarios/cancel-open.yaml,line=6");
    let summary = project.read("summary.md");
    assert!(summary.contains("FAIL: candidate on shop"), "{summary}");
    assert!(!summary.contains("Please cancel"), "{summary}");

    let mended = project.read("agent.py.bak");
    project.write("agent.py", &mended);
    in_ci().exits(0);
    project.write("agent.py", mended.replace("You help", "You assist"));
    in_ci().exits(3);
}

#[test]
fn the_files_on_the_page_are_the_ones_in_the_folder() {
    let project = Project::new();
    let page = set_up(&project);
    let shown = [blocks(&page, "python"), blocks(&page, "yaml")].concat();
    for file in [
        "evals/adapter.py",
        "evals/default.yaml",
        "scenarios/cancel-open.yaml",
        "scenarios/cancel-shipped.yaml",
    ] {
        assert!(shown.contains(&project.read(file).as_str()), "{file}");
    }
}
