//! The same work in agentops-eval, evalcore and pydantic-evals, side by side.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Folder, SCENARIO, heading, median, ours};

/// A name, the mock's behaviour, the number of cases, and how often to time it.
const WORKLOADS: [(&str, &str, usize, usize); 5] = [
    ("1 case", "instant", 1, 15),
    ("1,000, instant", "instant", 1000, 15),
    ("10,000, instant", "instant", 10_000, 9),
    ("1,000 at 200 ms (ideal 3.2 s)", "steady", 1000, 3),
    ("1,000, every 20th 2 s, others 100 ms (ideal 4.5 s)", "uneven", 1000, 1),
];

fn install() -> (PathBuf, PathBuf) {
    let cache = std::env::home_dir().unwrap().join(".cache/agentops-eval-bench");
    let run = |program: &Path, arguments: &str| {
        assert!(
            Command::new(program)
                .args(arguments.split(' '))
                .current_dir(&cache)
                .status()
                .unwrap()
                .success()
        )
    };
    std::fs::create_dir_all(&cache).unwrap();
    if !cache.join("bin/evalcore").exists() {
        run("cargo".as_ref(), "install evalcore --version 0.7.5 --root .");
    }
    if !cache.join("pydantic").exists() {
        run("python3".as_ref(), "-m venv pydantic");
        run(
            &cache.join("pydantic/bin/pip"),
            "install -q pydantic-evals==2.85.0 aiohttp",
        );
    }
    (cache.join("bin/evalcore"), cache.join("pydantic/bin/python"))
}

pub fn run(mock: &str) {
    let (evalcore, python) = install();
    heading(&["Workload", "agentops-eval", "evalcore 0.7.5", "pydantic-evals 2.85"]);
    for (name, behaviour, cases, times) in WORKLOADS {
        let (folder, url) = (Folder::new(), format!("{mock}/{behaviour}/v1"));
        folder.cases(cases);
        folder.write("s.yaml", [SCENARIO]);
        folder.suite(&format!("agent: {{type: openai, url: '{url}', model: m}}"), "s.yaml");
        folder.write("evalcore.yaml", [include_str!("evalcore.yaml").replace("URL", &url)]);
        folder.write("pydantic_peer.py", [include_str!("pydantic_peer.py")]);

        let arguments = "run evalcore.yaml --cache off --no-history --reporter json --output out.json";
        // Taking turns spreads any drift in the machine's speed over both.
        let (own, theirs) = (0..times)
            .map(|_| {
                (
                    folder.time(&mut ours("--run-id r")),
                    folder.time(Command::new(&evalcore).args(arguments.split(' '))),
                )
            })
            .unzip();
        let pydantic = (0..times.min(3))
            .map(|_| folder.time(Command::new(&python).args(["pydantic_peer.py", &url])))
            .collect();
        println!(
            "| {name} | {} | {} | {} |",
            median(own),
            median(theirs),
            median(pydantic)
        );
    }
}
