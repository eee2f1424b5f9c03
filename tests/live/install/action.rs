//! The GitHub Action, with the real wheel, on stand-ins for the runner and for GitHub's API.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::runner::Repository;
use crate::support::{Mock, Project, Reply};

type Comments = Arc<Mutex<Vec<Value>>>;

/// The comments of pull request 7.
fn api(comments: Comments) -> Mock {
    Mock::start(move |request| {
        assert_eq!(request.headers["authorization"], "Bearer the-token");
        let mut comments = comments.lock().unwrap();
        let path = request.path.strip_prefix("/repos/team/agent/issues/").unwrap();
        let number_after = |prefix: &str| path.strip_prefix(prefix).unwrap().parse::<usize>().unwrap();
        let body = request.json()["body"].take();
        match request.method.as_str() {
            "GET" => {
                let page = comments
                    .chunks(100)
                    .nth(number_after("7/comments?per_page=100&page=") - 1);
                return Reply::json(json!(page.unwrap_or_default()));
            }
            "POST" if path == "7/comments" => {
                let id = comments.len();
                comments.push(json!({"id": id, "user": {"type": "Bot"}, "body": body}));
            }
            "PATCH" => comments[number_after("comments/")]["body"] = body,
            other => panic!("{other} {path}"),
        }
        Reply::json(json!({}))
    })
}

fn last_comment(comments: &Comments) -> String {
    comments.lock().unwrap().last().unwrap()["body"]
        .as_str()
        .unwrap()
        .into()
}

fn push(branch: &str, commit: &str) -> Value {
    json!({"branch": branch, "commit": commit})
}

fn pull_request(branch: &str, commit: &str) -> Value {
    json!({"pull_request": {"number": 7, "base": {"ref": branch, "sha": commit}}})
}

fn regressed() -> Project {
    let project = Project::demo();
    project.write("evals/default.yaml", project.read("evals/regressed.yaml"));
    project
}

#[test]
fn main_keeps_the_baseline_and_a_pull_request_gets_one_comment() {
    let comments = Comments::default();
    let mut repository = Repository::new(&api(comments.clone()).url);
    let first = repository.run(&Project::demo(), push("main", "a"), json!({}));
    assert!(
        !first.has_failed && first.log.contains("Successfully installed"),
        "{}",
        first.log
    );

    let red = repository.run(&regressed(), pull_request("main", "a"), json!({}));
    assert!(
        red.has_failed && !red.log.contains("Successfully installed"),
        "{}",
        red.log
    );
    assert_eq!(red.exit_code(), "1");
    let comment = last_comment(&comments);
    assert!(comment.contains("REGRESSED candidate against baseline"), "{comment}");
    assert!(!comment.contains("payments") && repository.artifacts.is_empty());

    // A page of people's comments comes before ours, and each begins as ours does.
    let mut thread: Vec<Value> = (0..100)
        .map(|id| json!({"id": id, "user": {"type": "User"}, "body": comment}))
        .collect();
    thread.push(json!({"id": 100, "user": {"type": "Bot"}, "body": comment}));
    *comments.lock().unwrap() = thread;
    let green = repository.run(
        &Project::demo(),
        pull_request("main", "a"),
        json!({"upload-report": "true"}),
    );
    assert!(!green.has_failed, "{}", green.log);
    assert_eq!(comments.lock().unwrap().len(), 101);
    let comment = last_comment(&comments);
    assert!(comment.contains("PASS") && comment.contains("/artifact)"), "{comment}");
    assert!(repository.artifacts[0].contains("<title>PASS candidate"));

    let broken = Project::demo();
    broken.write("scenarios/broken.yaml", "id: [");
    assert_eq!(
        repository
            .run(&broken, pull_request("main", "a"), json!({}))
            .exit_code(),
        "2"
    );
    assert!(last_comment(&comments).contains("No verdict"));
    assert_eq!(repository.caches.len(), 2, "the tool and one baseline");
}

#[test]
fn the_baseline_is_the_base_commits_or_else_the_branchs_latest_pass() {
    let mut repository = Repository::new(&api(Comments::default()).url);
    let mut executions = Vec::new();
    for (workspace, branch, commit) in [
        (Project::demo(), "main", "a"),
        (Project::demo(), "main", "b"),
        (regressed(), "main", "red"),
        (Project::demo(), "main-2", "c"),
    ] {
        repository.run(&workspace, push(branch, commit), json!({}));
        executions.push(workspace.results()["execution_id"].clone());
    }
    let queued = json!({"merge_group": {"base_ref": "refs/heads/main", "base_sha": "a"}});
    for (event, expected) in [
        (pull_request("main", "a"), 0),
        (pull_request("main", "red"), 1),
        (queued, 0),
    ] {
        let workspace = Project::demo();
        let job = repository.run(&workspace, event, json!({}));
        assert!(!job.has_failed, "{}", job.log);
        assert_eq!(
            workspace.results()["comparison"]["baseline"]["execution_id"],
            executions[expected]
        );
    }
    let other_job = repository.run(&Project::demo(), pull_request("main", "a"), json!({"name": "other"}));
    assert_eq!(other_job.exit_code(), "2");
}

#[test]
fn a_pull_request_without_a_baseline_fails_unless_that_is_allowed() {
    let comments = Comments::default();
    let mut repository = Repository::new(&api(comments.clone()).url);
    let mut run = |workspace: &Project, with: Value| repository.run(workspace, pull_request("main", "a"), with);
    assert!(run(&Project::demo(), json!({})).has_failed);
    assert!(last_comment(&comments).contains("There is no baseline to compare with"));

    let allowed = run(&Project::demo(), json!({"require-baseline": "false"}));
    assert!(!allowed.has_failed && allowed.log.contains("::warning::There is no baseline"));
    assert!(last_comment(&comments).contains("held to the gate alone"));
    let mistyped = run(&Project::demo(), json!({"require-baseline": "no"}));
    assert!(mistyped.has_failed && mistyped.log.contains("must be true or false"));

    let workspace = Project::new();
    workspace.write("my agent/.keep", "");
    let inside = |arguments: &str| {
        workspace
            .command(arguments)
            .current_dir(workspace.path("my agent"))
            .output()
    };
    assert!(inside("init").unwrap().status.success());
    assert!(inside("--repeat 3 --output kept.json").unwrap().status.success());
    let with = json!({"working-directory": "my agent", "baseline": "kept.json", "args": "--label 'note=$(id) b'"});
    let job = run(&workspace, with);
    assert!(!job.has_failed, "{}", job.log);
    let results = workspace.json("my agent/results/results.json");
    assert_eq!(results["labels"]["note"], "$(id) b");
    assert_eq!(results["comparison"]["verdict"], "no_change");
}

#[test]
fn a_comment_that_is_refused_leaves_the_verdict_alone() {
    let forbidding = Mock::start(|_| Reply::status(403));
    let mut repository = Repository::new(&forbidding.url);
    repository.run(&Project::demo(), push("main", "a"), json!({}));
    repository.run(&Project::demo(), pull_request("main", "a"), json!({"comment": "false"}));
    assert_eq!(forbidding.count(), 0);
    let job = repository.run(&Project::demo(), pull_request("main", "a"), json!({}));
    assert!(
        !job.has_failed && job.log.contains("::warning::Cannot comment (HTTP Error 403"),
        "{}",
        job.log
    );
}

#[test]
fn install_only_puts_the_command_on_the_path_and_runs_nothing() {
    let api = Mock::start(|_| Reply::status(500));
    let (mut repository, workspace) = (Repository::new(&api.url), Project::demo());
    let job = repository.run(&workspace, pull_request("main", "a"), json!({"install-only": "true"}));
    assert!(
        !job.has_failed && api.count() == 0 && !workspace.path("results").exists(),
        "{}",
        job.log
    );
    let mut command = workspace.program("agentops-eval");
    assert!(
        command
            .env("PATH", repository.added_to_path())
            .output()
            .unwrap()
            .status
            .success()
    );
}
