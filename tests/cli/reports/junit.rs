use insta::assert_snapshot;

use super::{fixtures, steady};
use crate::support::{Mock, Project, Reply, wait_until};

#[test]
fn failures_and_errors_are_kept_apart() {
    let project = fixtures::mixed("");
    project.run("--run-id r --junit out/junit.xml").exits(1);
    assert_snapshot!(steady(&project.read("out/junit.xml")));
    assert_eq!(
        project.run("report r --format junit").exits(0).stdout,
        project.read("out/junit.xml")
    );
}

#[test]
fn hostile_text_stays_text() {
    let project = fixtures::hostile();
    project.run("--run-id r --junit junit.xml").exits(1);
    assert_snapshot!(steady(&project.read("junit.xml")));
}

#[test]
fn a_killed_run_is_not_green_though_every_sample_passed() {
    let mock = Mock::start(|request| {
        if request.number == 0 {
            Reply::answer("yes")
        } else {
            Reply::Stall
        }
    });
    let settings = format!("{}\nrepeat: 3\nconcurrency: 1", mock.agent());
    let project = Project::with(&settings, "{id: a, turns: [{user: hi, expect: {contains: 'yes'}}]}");
    let mut child = project.spawn("--run-id r");
    wait_until("a sample is in the journal", || {
        project.text_under(".eval").contains(r#""status":"passed""#)
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_snapshot!(steady(&project.run("report r --format junit").exits(0).stdout));
}

#[test]
fn a_shard_leaves_the_verdict_to_merge() {
    let project = Project::demo();
    for shard in 1..=2 {
        project
            .run(&format!(
                "--run-id r --shard {shard}/2 --output {shard}.json --junit shard.xml"
            ))
            .exits(0);
    }
    assert!(
        project
            .read("shard.xml")
            .contains(r#"<skipped message="shard 2/2 finished"#)
    );
    project.run("merge 1.json 2.json --junit all.xml").exits(0);
    assert!(
        project
            .read("all.xml")
            .contains(r#"tests="16" skipped="0" failures="0" errors="0""#)
    );
}

#[test]
fn a_file_that_cannot_be_written_makes_the_run_incomplete() {
    let project = Project::demo();
    project
        .run("--junit evals/default.yaml/junit.xml")
        .exits(3)
        .says("cannot write evals/default.yaml/junit.xml");
}
