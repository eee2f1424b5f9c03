//! Agents that the harness runs itself.

use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::protocols::awkward_echo;
use crate::support::{Outcome, Project, wait_until};

/// A `command` agent that runs `script` after starting a grandchild, and notes both process ids.
fn shell_agent(script: &str, settings: &str) -> Project {
    let project = Project::with(
        &format!("agent: {{type: command, command: sh agent.sh}}\n{settings}"),
        &awkward_echo(),
    );
    project.write("evals/agent.sh", format!("sleep 600 & echo $$ $! >> pids\n{script}"));
    project
}

pub fn signal(name: &str, pid: u32) {
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -{name} {pid}")])
            .status()
            .unwrap()
            .success()
    );
}

pub fn assert_all_ended(project: &Project) {
    let is_running =
        |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    let pids = project.read("evals/pids");
    assert!(!pids.is_empty());
    wait_until("every process has ended", || !pids.split_whitespace().any(is_running));
}

#[test]
fn a_command_gets_awkward_text_unchanged() {
    let project = shell_agent(
        r#"read -r line; printf '%s\n' "$line" | sed 's/"message":/"answer":/'"#,
        "",
    );
    project.run("").exits(0);
    assert_all_ended(&project);
}

#[test]
fn a_command_reports_calls_usage_and_approvals() {
    let first = json!({"tool_calls": [{"name": "pay", "args": {"n": 1}, "awaiting_approval": true}], "usage": {"input_tokens": 1, "output_tokens": 2}});
    let second = json!({"answer": "Paid.", "answered_by": "till", "tool_calls": [{"name": "pay"}], "usage": {"input_tokens": 1, "output_tokens": 2}});
    let project = shell_agent(
        &format!("read -r line; echo '{first}'; read -r line; echo \"$line\" > second.json; echo; echo '{second}'"),
        "",
    );
    project.write("s.yaml", "{id: a, state: {k: 1}, turns: [{user: Pay., expect: {confirmation: pay}}, {approve: yes, expect: {tools: pay, answered_by: till}}]}");
    project.run("").exits(0).says("6 · 2 in, 4 out");
    assert_eq!(
        (
            &project.json("evals/second.json")["approve"],
            &project.json("evals/second.json")["state"]
        ),
        (&json!(true), &json!({"k": 1}))
    );
}

#[test]
fn a_command_that_misbehaves_is_an_error_and_leaves_nothing_running() {
    let scripts = [
        ("sleep 600", "no complete reply within 1s"),
        (
            "read -r line; printf '{\"answ'; echo 'KeyError: x' >&2; exit 7",
            "detail │ KeyError: x",
        ),
        ("echo Starting up...; sleep 600", "but is not JSON"),
        ("echo '{\"reply\": \"x\"}'", "has no `answer`"),
        ("echo '{\"error\": \"boom\"}'", "detail │ boom"),
        ("cat /dev/zero", "longer than the limit"),
        ("yes noise >&2 & while :; do echo; done", "no complete reply"),
    ];
    std::thread::scope(|threads| {
        for (script, cause) in scripts {
            threads.spawn(move || {
                let project = shell_agent(
                    script,
                    if cause.starts_with("no complete") {
                        "timeout: 1s"
                    } else {
                        ""
                    },
                );
                project.run("").exits(3).says(cause);
                assert_all_ended(&project);
            });
        }
    });
    Project::with("agent: {type: command, command: ./absent}", &awkward_echo())
        .run("")
        .exits(3)
        .says("cannot start `./absent`");
}

#[test]
fn a_child_gets_neither_our_settings_nor_the_judges_key_nor_telemetry() {
    let judge = "judge: {url: 'http://127.0.0.1:1', model: m, api_key: '${JUDGE_KEY}'}";
    let project = shell_agent("env > env.txt; touch \"$SCRATCH_DIR/x\"", judge)
        .env("EVAL_ANY", "1")
        .env("JUDGE_KEY", "hunter2hunter2")
        .env("ALIAS", "hunter2hunter2");
    let project = project
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
        .env("OWN_KEY", "kept");
    project.run("");
    let env = project.read("evals/env.txt");
    assert!(
        ["EVAL_", "hunter2", "OTLP_ENDPOINT"]
            .iter()
            .all(|text| !env.contains(text)),
        "{env}"
    );
    assert!(env.contains("OWN_KEY=kept") && env.contains("OTEL_SDK_DISABLED=true"));
    assert!(!std::path::Path::new(env.lines().find_map(|line| line.strip_prefix("SCRATCH_DIR=")).unwrap()).exists());

    project
        .suite("agent: {type: command, command: sh agent.sh, env: {OTEL_SERVICE_NAME: mine}}")
        .run("");
    assert!(
        project.read("evals/env.txt").contains("OTLP_ENDPOINT") && !project.read("evals/env.txt").contains("DISABLED")
    );
}

/// The test binary doubles as an agent's server, so that these tests need no other language.
#[test]
#[ignore = "a server for other tests"]
fn server() {
    let port: u16 = std::env::var("PORT").unwrap().parse().unwrap();
    let _mock = crate::support::Mock::start_on(port, |request| match request.message().as_str() {
        "hang" => crate::support::Reply::Stall,
        "die" => std::process::exit(1),
        _ => crate::support::Reply::answer(&format!("{} {}", request.number, std::env::var("SCRATCH_DIR").unwrap())),
    });
    std::thread::park();
}

fn served(options: &str, message: &str) -> Project {
    let agent = format!("agent: {{type: openai, model: m, start: {{command: sh serve.sh, {options}}}}}\nrepeat: 3");
    let project = Project::with(
        &agent,
        &format!("{{id: a, turns: {{user: {message}, expect: {{regex: '^0 /'}}}}}}"),
    );
    let server = std::env::current_exe().unwrap();
    project.write(
        "evals/serve.sh",
        format!(
            "sleep 600 & echo $$ $! >> pids; echo Listening; exec '{}' --ignored --exact processes::server",
            server.display()
        ),
    );
    project
}

#[test]
fn a_server_is_started_once_or_for_each_sample() {
    for (options, passed, servers) in [("", "1 of 3", 1), ("per_sample: true", "3 of 3", 3)] {
        let project = served(options, "hi");
        project.run("").says(passed);
        assert_eq!(project.read("evals/pids").lines().count(), servers);
        assert_all_ended(&project);
    }
}

#[test]
fn a_server_that_does_not_come_up_or_stay_up_explains_itself() {
    let project = served("timeout: 1s", "die");
    project.write("evals/broken.sh", "echo No module named agent >&2; exit 1");
    project
        .run("")
        .exits(3)
        .says("the agent's server has exited")
        .says("Listening");
    project
        .suite("agent: {type: adk, start: sh broken.sh}")
        .run("")
        .exits(3)
        .says("ended before it was ready")
        .says("No module named agent");
    project
        .suite("agent: {type: adk, start: {command: sleep 600, timeout: 200ms}}")
        .run("")
        .exits(3)
        .says("was not ready");
    assert_all_ended(&project);
}

#[test]
fn a_signal_ends_the_server_and_leaves_the_run_incomplete() {
    for (name, code) in [("HUP", 129), ("INT", 130), ("QUIT", 131), ("TERM", 143)] {
        let project = served("", "hang");
        let mut command = project.command("--run-id r");
        // SAFETY: `signal` may be called between fork and exec. The tests themselves may run under `nohup`.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        let child = command.spawn().unwrap();
        wait_until("the server has started", || {
            std::fs::read(project.path("evals/pids")).is_ok_and(|pids| !pids.is_empty())
        });
        signal(name, child.id());
        Outcome::from(child)
            .exits(code)
            .says("agentops-eval --run-id r --resume")
            .says("INCOMPLETE r: interrupted");
        assert_eq!(project.results()["verdict"], "incomplete");
        assert_all_ended(&project);
    }
}

#[test]
fn a_killed_harness_leaves_no_grandchild_running() {
    let project = served("", "hang");
    let mut child = project.spawn("");
    // The line comes once the server is ready.
    let mut line = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(child.stderr.take().unwrap()), &mut line).unwrap();
    assert!(line.starts_with("Running"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_all_ended(&project);
}

#[test]
fn a_cancelled_sample_gets_to_clean_up() {
    let project = shell_agent("read -r line; touch asked; read -r end; touch cleaned", "");
    let child = project.spawn("");
    wait_until("the agent has its message", || project.path("evals/asked").exists());
    signal("INT", child.id());
    Outcome::from(child).exits(130);
    assert!(project.path("evals/cleaned").exists());
    assert_all_ended(&project);
}
