//! Agents that stay up from one sample to the next.

use crate::processes::assert_all_ended;
use crate::support::Project;

/// A reused program that runs `serve` for each line. `reply` answers with the message, so a mix-up fails a check.
fn reused(serve: &str, settings: &str, messages: &[&str]) -> Project {
    let case =
        |message: &&str| format!("- {{id: {message}, turns: {{user: {message}, expect: {{equals: {message}}}}}}}\n");
    let project = Project::with(
        &format!("agent: {{type: command, command: sh agent.sh, reuse: true}}\n{settings}"),
        &messages.iter().map(case).collect::<String>(),
    );
    project.write(
        "evals/agent.sh",
        format!(
            r#"echo $$ >> pids; echo "$WORKER_NUMBER $SCRATCH_DIR" >> workers
reply() {{ printf '{{"answer": "%s"}}\n' "$message"; }}
echo Welcome to a library; echo '{{"ready": true}}'
while read -r line; do
  message=${{line##*\"message\":\"}}; message=${{message%%\"*}}
  {serve}
done
echo $$ >> ended"#
        ),
    );
    project
}

fn lines(project: &Project, name: &str) -> Vec<String> {
    let mut lines: Vec<String> = project.read(name).lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn a_reused_program_starts_once_for_each_worker_and_ends_with_the_run() {
    let project = reused("reply", "concurrency: 3\nrepeat: 10", &["a", "b", "c"]);
    project.run("").exits(0).says("30 of 30");
    assert_eq!(lines(&project, "evals/pids"), lines(&project, "evals/ended"));
    let workers = lines(&project, "evals/workers");
    let (numbers, mut folders): (Vec<_>, Vec<_>) = workers.iter().map(|line| line.split_once(' ').unwrap()).unzip();
    assert_eq!(numbers, ["1", "2", "3"]);
    folders.dedup();
    assert_eq!(folders.len(), 3);
    assert!(!folders.iter().any(|folder| std::path::Path::new(folder).exists()));
}

#[test]
fn an_idle_worker_starts_no_program() {
    let project = reused("reply", "concurrency: 8", &["a"]);
    project.run("").exits(0);
    assert_eq!(lines(&project, "evals/pids").len(), 1);
}

#[test]
fn start_up_is_not_the_agents_time() {
    let project = reused("reply", "timeout: 2s", &["a"]);
    project.write(
        "evals/agent.sh",
        format!("sleep 2.5\n{}", project.read("evals/agent.sh")),
    );
    project.run("").exits(0);
    assert!(project.row("a")["duration_ms"].as_f64().unwrap() < 2500.0);
}

#[test]
fn a_program_that_misbehaves_is_replaced_and_spoils_no_other_sample() {
    let misdeeds = [
        ("exit 9", "error", 2),
        ("sleep 1.5; reply", "error", 5),
        ("echo Thinking...; sleep 0.2; reply", "error", 2),
        (r#"printf '{"answer": "b"}\n{"answer": "b"}\n'"#, "error", 2),
        (r#"echo '{"answer": "b", "session_id": "other"}'"#, "error", 2),
        (r#"echo '{"error": "boom"}'"#, "error", 1),
        ("reply; echo Done.", "passed", 2),
        ("reply; exit 0", "passed", 2),
        ("reply; echo", "passed", 1),
        #[cfg(target_os = "linux")]
        ("reply; sleep 0.5; reply", "passed", 2),
    ];
    std::thread::scope(|threads| {
        for (misdeed, status, starts) in misdeeds {
            threads.spawn(move || {
                let serve = format!("if [ $message = b ]; then {misdeed}; else reply; fi");
                let project = reused(&serve, "concurrency: 1\ntimeout: 1s", &["a", "b", "c", "d"]);
                let output = project.run("").text();
                let statuses = ["a", "b", "c", "d"].map(|id| project.row(id)["status"].clone());
                assert_eq!(statuses, ["passed", status, "passed", "passed"], "{misdeed}\n{output}");
                assert!(
                    (starts.min(2)..=starts).contains(&lines(&project, "evals/pids").len()),
                    "{misdeed}"
                );
                assert_all_ended(&project);
            });
        }
    });
}

#[test]
fn a_program_that_never_gets_ready_stops_the_run_at_once() {
    let project = reused("reply", "concurrency: 1", &["a", "b", "c"]);
    project.write(
        "evals/agent.sh",
        "echo $$ >> pids; echo No module named shop >&2; exit 1",
    );
    project
        .run("")
        .exits(3)
        .says("ended before it printed {\"ready\": true}")
        .says("No module named shop");
    assert_eq!(lines(&project, "evals/pids").len(), 1);

    project.suite("agent: {type: command, command: cat, reuse: true, start_timeout: 200ms}");
    project
        .run("")
        .exits(3)
        .says("did not print {\"ready\": true} within 200ms");
}

fn served(start: &str, scenarios: &str) -> Project {
    let project = Project::with(&format!("agent: {{type: openai, model: m, {start}"), scenarios);
    let server = std::env::current_exe().unwrap();
    let script = format!(
        "echo $$ >> pids; exec '{}' --ignored --exact processes::server",
        server.display()
    );
    project.write("evals/serve.sh", script);
    project
}

#[test]
fn each_worker_has_a_server_of_its_own() {
    let project = served(
        "start: {command: sh serve.sh, per_worker: true}}\nconcurrency: 2\nrepeat: 8",
        "{id: a, turns: {user: hi, expect: {regex: '^\\d /'}}}",
    );
    project.run("").exits(0);
    assert_eq!(lines(&project, "evals/pids").len(), 2);
    assert_all_ended(&project);
}

#[test]
fn a_workers_server_is_replaced_after_a_crash_or_a_time_out() {
    for message in ["die", "hang"] {
        let project = served(
            "start: {command: sh serve.sh, per_worker: true}}\nconcurrency: 1\ntimeout: 1s",
            &format!(
                "[{{id: a, turns: {{user: {message}, expect: {{contains: x}}}}}}, \
                  {{id: b, turns: {{user: hi, expect: {{regex: '^0 /'}}}}}}]"
            ),
        );
        project.run("").exits(3);
        assert_eq!(project.row("b")["status"], "passed", "{message}");
        assert_all_ended(&project);
    }
}

#[test]
fn servers_that_would_share_an_address_are_refused() {
    let start = "url: 'http://127.0.0.1:1', start: {command: sh serve.sh, per_worker: true}}\nconcurrency: 2";
    served(start, "{id: a, turns: {user: hi, expect: {contains: x}}}")
        .run("")
        .exits(2)
        .says("each server needs an address of its own");
}
