//! A real framework's agent on an instant model: started for each sample, kept warm, and called in a plain loop.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Folder, SCENARIO, heading, median, ours};

const AGENT: &str = "from pydantic_ai import Agent\n\nagent = Agent(\"openai-chat:m\")\n";
const ADAPTER: &str = include_str!("../../docs/examples/adapters/on_pydantic_ai.py");
const READY: &str = "print(json.dumps({\"ready\": True}), flush=True)\n";
const LOOP: &str = r#"import sys

from my_pydantic_agent import agent

for number in range(int(sys.argv[1])):
    assert "answer" in agent.run_sync(f"This is question number {number}.").output
"#;

fn python() -> PathBuf {
    if let Some(python) = std::env::var_os("BENCH_PYTHON") {
        return python.into();
    }
    let venv = std::env::home_dir()
        .unwrap()
        .join(".cache/agentops-eval-bench/pydantic-ai");
    let run = |command: &mut Command| assert!(command.status().unwrap().success());
    if !venv.exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv));
        run(Command::new(venv.join("bin/pip")).args(["install", "-q", "pydantic-ai-slim[openai]==2.85.0"]));
    }
    venv.join("bin/python")
}

fn write_suite(folder: &Folder, python: &Path, program_and_options: &str) {
    let agent = format!(
        "agent: {{type: command, command: ['{}', {program_and_options}}}",
        python.display()
    );
    folder.suite(&agent, "s.yaml");
}

/// One sample at a time, as in the loop. `BENCH_SAMPLES` gives a quicker, rougher figure.
pub fn run(mock: &str) {
    let samples: usize = std::env::var("BENCH_SAMPLES").map_or(200, |count| count.parse().unwrap());
    let python = python();
    let folder = Folder::new();
    folder.cases(samples);
    folder.write("s.yaml", [SCENARIO]);
    folder.write("evals/my_pydantic_agent.py", [AGENT]);
    folder.write("evals/warm.py", [ADAPTER]);
    folder.write("evals/cold.py", [ADAPTER.replace(READY, "")]);
    folder.write("evals/loop.py", [LOOP]);

    let time = |command: &mut Command| {
        let model = format!("{mock}/instant/v1");
        folder.time(command.env("OPENAI_BASE_URL", model).env("OPENAI_API_KEY", "unused"))
    };
    let in_loop = |samples: usize| time(Command::new(&python).args(["evals/loop.py", &samples.to_string()]));
    let in_harness = || time(&mut ours("--run-id r --concurrency 1"));

    let start_up = median((0..3).map(|_| in_loop(0)).collect()).wall;
    write_suite(&folder, &python, "warm.py], reuse: true");
    // Taking turns spreads any drift in the machine's speed over both.
    let (looped, warm) = (0..5).map(|_| (in_loop(samples), in_harness())).unzip();
    let looped = median(looped).wall;
    let warm = median(warm).wall;
    write_suite(&folder, &python, "cold.py]");
    // Each sample then costs one start-up, so a tenth of them shows the whole.
    let some = samples.div_ceil(10);
    folder.cases(some);
    let cold = in_harness().wall * samples as f64 / some as f64;

    heading(&[
        &format!("{samples} samples of a Pydantic AI agent"),
        "Wall time",
        "Against `reuse`",
    ]);
    let rows = [
        ("A process for each sample, scaled up from a tenth of them", cold),
        ("`reuse: true`", warm),
        ("A loop in its own process, with one start-up", looped),
        ("One start-up alone", start_up),
    ];
    for (name, wall) in rows {
        println!("| {name} | {wall:.2} s | {:.2}× |", wall / warm);
    }
}
