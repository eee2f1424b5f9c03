//! A scratch folder in which the real binary runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_agentops-eval");

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            env: Vec::new(),
        }
    }

    /// What `init` writes: the demo agent, its scenarios, and evals/regressed.yaml.
    pub fn demo() -> Self {
        let project = Self::new();
        project.run("init").exits(0);
        project
    }

    /// A default suite with `settings` and the one file s.yaml.
    pub fn with(settings: &str, scenarios: &str) -> Self {
        let project = Self::new();
        project.suite(settings).write("s.yaml", scenarios);
        project
    }

    pub fn suite(&self, settings: &str) -> &Self {
        self.write("evals/default.yaml", format!("{settings}\nscenarios: [../s.yaml]\n"))
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn results(&self) -> Value {
        self.json("results/results.json")
    }

    pub fn rows(&self) -> Vec<Value> {
        self.results()["cases"].as_array().unwrap().clone()
    }

    pub fn row(&self, id: &str) -> Value {
        self.rows()
            .into_iter()
            .find(|row| row["id"] == id)
            .unwrap_or_else(|| panic!("no row {id}"))
    }

    /// Every file at or below `name`.
    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        let pattern = format!("{}/**/*", self.path(name).display());
        glob::glob(&pattern)
            .unwrap()
            .flatten()
            .filter(|path| path.is_file())
            .collect()
    }

    /// The text of every file below `name`.
    pub fn text_under(&self, name: &str) -> String {
        self.files(name)
            .iter()
            .map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())
            .collect()
    }

    /// `program` in this folder, with none of the caller's own settings.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .envs(
                ["PATH", "HOME"]
                    .iter()
                    .filter_map(|name| Some((name, std::env::var_os(name)?))),
            )
            .envs(self.env.clone());
        command
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }
}

impl From<Child> for Outcome {
    fn from(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }
}

impl Outcome {
    pub fn text(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "expected {text:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.text().contains(text),
            "did not expect {text:?} in:\n{}",
            self.text()
        );
        self
    }

    /// The exit code and output, without what changes from run to run.
    pub fn snapshot(&self) -> String {
        let changing = [
            (r"(?m)^(Slowest| {11}) +(tool|model) .*\n", ""),
            (r"(?m)^time per sample .*\n", ""),
            (r" *\b\d+(\.\d+)? (µs|ms|s)\b", " [time]"),
            (r" *[█▒]+", " [bar]"),
            (r"\b[0-9a-f]{8}((-[0-9a-f]{4}){3}-[0-9a-f]{12})?\b", "[id]"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
        ];
        let text = format!("exit {}\n{}", self.code.unwrap_or(-1), self.text());
        changing.iter().fold(text, |text, (pattern, with)| {
            Regex::new(pattern).unwrap().replace_all(&text, *with).into_owned()
        })
    }
}
