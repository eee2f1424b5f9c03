//! Times whole processes, in a scratch folder.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use wait4::Wait4;

/// Three text checks on the mock's answer, for a dataset with the columns of [`Folder::cases`].
pub const SCENARIO: &str = r#"
id: q
dataset: cases.jsonl
turns:
  - user: "{{ input }}"
    expect: {contains: [answer, question], regex: 'number \d+'}
"#;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let seconds = |time: f64| format!("{time:.*}", if time < 0.9995 { 3 } else { 2 });
        write!(
            f,
            "{} / {} / {:.0}",
            seconds(self.wall),
            seconds(self.cpu),
            self.megabytes
        )
    }
}

pub fn median(mut costs: Vec<Cost>) -> Cost {
    let mut middle = |figure: fn(&Cost) -> f64| {
        costs.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
        figure(&costs[costs.len() / 2])
    };
    Cost {
        wall: middle(|cost| cost.wall),
        cpu: middle(|cost| cost.cpu),
        megabytes: middle(|cost| cost.megabytes),
    }
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Written piece by piece, because a child's peak memory starts from this process's.
    pub fn write(&self, name: &str, pieces: impl IntoIterator<Item = impl AsRef<str>>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = BufWriter::new(File::create(self.path(name)).unwrap());
        pieces
            .into_iter()
            .for_each(|piece| file.write_all(piece.as_ref().as_bytes()).unwrap());
    }

    pub fn cases(&self, count: usize) {
        self.write(
            "cases.jsonl",
            (0..count).map(|id| format!("{{\"id\": \"case-{id}\", \"input\": \"This is question number {id}.\"}}\n")),
        );
    }

    pub fn suite(&self, settings: &str, scenarios: &str) {
        self.write(
            "evals/default.yaml",
            [settings, "\nconcurrency: 64\nscenarios: ../", scenarios],
        );
    }

    /// Any exit code but 0 ends the benchmark, so a tool cannot look fast by failing.
    pub fn time(&self, command: &mut Command) -> Cost {
        let log = File::create(self.path("log")).unwrap();
        let start = Instant::now();
        let used = command
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap()
            .wait4()
            .unwrap();
        let wall = start.elapsed().as_secs_f64();
        assert!(
            used.status.success(),
            "{command:?}\n{}",
            fs::read_to_string(self.path("log")).unwrap()
        );
        Cost {
            wall,
            cpu: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
            megabytes: used.rusage.maxrss as f64 / 1e6,
        }
    }
}

pub fn ours(arguments: &str) -> Command {
    let mut command = Command::new(std::env::var("BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_agentops-eval").into()));
    command.args(arguments.split_whitespace());
    command
}

pub fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
