//! Starts providers.py, and lists the changes to desk.py that replay is held to. The benchmark uses it too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/agents/proxy");

pub struct Change {
    pub what: &'static str,
    /// The value of CHANGE.
    pub name: &'static str,
    /// An offline run is given no key.
    pub offline: bool,
    pub exit_code: i32,
    /// The judge's too.
    pub model_calls: usize,
}

/// The first run makes 100 calls for the agent, and 50 for the judge.
pub const CHANGES: [Change; 5] = [
    Change {
        what: "None",
        name: "",
        offline: true,
        exit_code: 0,
        model_calls: 0,
    },
    Change {
        what: "One tool's output, used by 5 cases",
        name: "tool",
        offline: false,
        exit_code: 0,
        model_calls: 10,
    },
    // The answers come out the same, so the judge's replies still replay.
    Change {
        what: "The system prompt",
        name: "prompt",
        offline: false,
        exit_code: 0,
        model_calls: 100,
    },
    Change {
        what: "The system prompt",
        name: "prompt",
        offline: true,
        exit_code: 3,
        model_calls: 0,
    },
    Change {
        what: "The agent's code after the last model call",
        name: "code",
        offline: true,
        exit_code: 1,
        model_calls: 0,
    },
];

pub struct Providers {
    pub url: String,
    process: Child,
}

impl Providers {
    pub fn start() -> Self {
        let script = format!("{FOLDER}/providers.py");
        let mut process = Command::new("python3")
            .arg(script)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self { url, process }
    }

    /// How many requests it has had.
    pub fn count(&self) -> usize {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream
            .write_all(b"GET / HTTP/1.1\r\nconnection: close\r\n\r\n")
            .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply.lines().last().unwrap().parse().unwrap()
    }

    /// Makes `command` a run of the desk's suite: the first, or a replay of that after `change`.
    pub fn run_desk(&self, command: &mut Command, python: &str, change: Option<&Change>) {
        command
            .args(["--suite", &format!("{FOLDER}/suite.yaml")])
            .env("PYTHON", python)
            .env("MODEL_URL", &self.url);
        match change {
            None => command.args(["--run-id", "main"]),
            Some(change) => command
                .args(["--replay", "main", "--baseline", "main"])
                .env("CHANGE", change.name),
        };
        if change.is_some_and(|change| change.offline) {
            command
                .arg("--offline")
                .env_remove("OPENAI_API_KEY")
                .env_remove("JUDGE_KEY");
        } else {
            command
                .env("OPENAI_API_KEY", "agent-key-1")
                .env("JUDGE_KEY", "judge-key-2");
        }
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
