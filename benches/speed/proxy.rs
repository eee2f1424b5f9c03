//! What the model proxy adds to a request, and what replay saves on a real framework's agent.

#[path = "../../tests/live/agents/proxy/mod.rs"]
mod desk;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use url::{Position, Url};

use crate::measure::{Folder, heading, ours};
use desk::{CHANGES, Change, Providers};

const TIMED_REQUESTS: usize = 2000;
const CONNECTIONS: usize = 16;
const REQUESTS_EACH: usize = 500;

pub fn run(mock: &str) {
    let folder = Folder::new();
    let upstream = format!("{mock}/instant/v1");
    let agent = json!({"type": "command", "command": [std::env::current_exe().unwrap(), "load", upstream]});
    folder.write("s.yaml", ["{id: load, turns: {user: Go., expect: {contains: Done}}}"]);
    folder.suite(
        &format!("agent: {agent}\nmodel_proxy: {{upstream: '{upstream}'}}"),
        "s.yaml",
    );
    folder.time(&mut ours("--run-id r"));
    heading(&[
        "Requests of 4 kB",
        "Median to the first byte",
        "To the last",
        "Requests a second",
    ]);
    println!("{}", std::fs::read_to_string(folder.path("evals/rows")).unwrap());
    replay();
}

/// The `command` agent. It times the mock directly and through the proxy, and leaves the table's rows in a file.
pub fn load(upstream: &str) {
    std::io::stdin().lines().next();
    let routes = [
        ("Direct", upstream.to_owned()),
        ("Through the proxy", std::env::var("OPENAI_BASE_URL").unwrap()),
    ];
    let mut rows = String::new();
    for (name, base) in routes {
        let mut client = Client::to(&base);
        let times: Vec<Times> = (0..TIMED_REQUESTS).map(|_| client.ask()).collect();
        let median = |part: fn(&Times) -> Duration| {
            let mut all: Vec<Duration> = times.iter().map(part).collect();
            all.sort_unstable();
            all[all.len() / 2].as_micros()
        };
        let first = median(|times| times.first_byte);
        let last = median(|times| times.last_byte);
        rows += &format!(
            "| {name} | {first} µs | {last} µs | {:.0} |\n",
            requests_a_second(&base)
        );
    }
    std::fs::write("rows", rows).unwrap();
    println!("{}", json!({"answer": "Done"}));
}

fn requests_a_second(base: &str) -> f64 {
    let start = Instant::now();
    std::thread::scope(|threads| {
        for _ in 0..CONNECTIONS {
            threads.spawn(|| {
                let mut client = Client::to(base);
                for _ in 0..REQUESTS_EACH {
                    client.ask();
                }
            });
        }
    });
    (CONNECTIONS * REQUESTS_EACH) as f64 / start.elapsed().as_secs_f64()
}

/// One connection, which is kept alive as an SDK's is.
struct Client {
    stream: TcpStream,
    request: String,
}

struct Times {
    first_byte: Duration,
    last_byte: Duration,
}

impl Client {
    fn to(base: &str) -> Self {
        let url = Url::parse(base).unwrap();
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let stream = TcpStream::connect(host).unwrap();
        stream.set_nodelay(true).unwrap();
        let body = json!({"model": "m", "messages": [{"role": "user", "content": "A word. ".repeat(500)}]}).to_string();
        let headers = format!(
            "host: {host}\r\nauthorization: Bearer key-of-the-bench-1\r\ncontent-length: {}",
            body.len()
        );
        let request = format!(
            "POST {}/chat/completions HTTP/1.1\r\n{headers}\r\n\r\n{body}",
            url.path()
        );
        Self { stream, request }
    }

    fn ask(&mut self) -> Times {
        let start = Instant::now();
        self.stream.write_all(self.request.as_bytes()).unwrap();
        let mut reply = [0; 4096];
        let mut length = self.stream.read(&mut reply).unwrap();
        let first_byte = start.elapsed();
        assert!(reply.starts_with(b"HTTP/1.1 200"));
        // The mock's reply ends with its usage.
        while !reply[..length].ends_with(b"}}") {
            let more = self.stream.read(&mut reply[length..]).unwrap();
            assert_ne!(more, 0);
            length += more;
        }
        Times {
            first_byte,
            last_byte: start.elapsed(),
        }
    }
}

fn replay() {
    let python = std::env::var("BENCH_PYTHON").unwrap_or_else(|_| install());
    let providers = Providers::start();
    let folder = Folder::new();
    heading(&[
        "Change",
        "Flags",
        "Model calls",
        "Tokens spent",
        "Cases replayed whole",
        "Exit code",
    ]);
    for change in [None].into_iter().chain(CHANGES.iter().map(Some)) {
        let before = providers.count();
        let mut command = ours("");
        providers.run_desk(&mut command, &python, change);
        let exit_code = command
            .current_dir(folder.path(""))
            .output()
            .unwrap()
            .status
            .code()
            .unwrap();
        let results = std::fs::read(folder.path("results/results.json")).unwrap();
        let summary = &serde_json::from_slice::<serde_json::Value>(&results).unwrap()["summary"];
        let (what, flags) = match change {
            None => ("The first run", ""),
            Some(Change {
                what, offline: true, ..
            }) => (*what, "`--replay --offline`"),
            Some(Change { what, .. }) => (*what, "`--replay`"),
        };
        let calls = providers.count() - before;
        let tokens = &summary["usage"]["total_tokens"];
        let whole = summary["replay"]["whole"].as_u64().unwrap_or(0);
        println!("| {what} | {flags} | {calls} | {tokens} | {whole} | {exit_code} |");
        assert!(change.is_none_or(|change| (calls, exit_code) == (change.model_calls, change.exit_code)));
    }
}

/// The Python of an environment with the agent's framework.
fn install() -> String {
    let venv = std::env::home_dir().unwrap().join(".cache/agentops-eval-bench/desk");
    assert!(
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(&venv)
            .status()
            .unwrap()
            .success()
    );
    let packages = ["install", "-q", "pydantic-ai-slim[openai]==2.85.0"];
    assert!(
        Command::new(venv.join("bin/pip"))
            .args(packages)
            .status()
            .unwrap()
            .success()
    );
    venv.join("bin/python").display().to_string()
}
