//! Runs the steps of action.yml as GitHub's documentation says that a runner does. The cache and the artifacts are lists.

use std::collections::HashMap;
use std::fs;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::setting;
use crate::support::project::checkout;
use crate::support::{Outcome, Project};

/// What outlives a job.
pub struct Repository {
    pub api_url: String,
    /// A key and a copy of what was saved under it, oldest first.
    pub caches: Vec<(String, Project)>,
    /// Each artifact's one file.
    pub artifacts: Vec<String>,
    /// GitHub's temporary folder has the same path in every job.
    machine: Project,
    jobs: usize,
}

/// How a job ended.
#[derive(Default)]
pub struct Job {
    pub has_failed: bool,
    pub log: String,
    /// `inputs.suite`, `steps.gate.outputs.exit-code` and so on.
    values: HashMap<String, String>,
}

impl Job {
    pub fn exit_code(&self) -> String {
        self.value("steps.gate.outputs.exit-code")
    }

    fn value(&self, name: &str) -> String {
        self.values.get(name).cloned().unwrap_or_default()
    }

    fn fill(&self, text: &Value) -> String {
        let expression = Regex::new(r"\$\{\{ (.*?) \}\}").unwrap();
        let text = text.as_str().unwrap_or_default();
        expression
            .replace_all(text, |found: &Captures| self.value(&found[1]))
            .into()
    }

    /// Knows the few forms of condition that the action uses, and panics at any other.
    fn is_due(&self, step: &Value) -> bool {
        let Some(condition) = step["if"].as_str() else {
            return !self.has_failed;
        };
        let form = Regex::new(r"^\$\{\{ (!cancelled\(\) && )?(\S+) ([!=])= '(\w*)' \}\}$").unwrap();
        let parts = form.captures(condition).unwrap();
        let is_equal = self.value(&parts[2]) == parts[4];
        (parts.get(1).is_some() || !self.has_failed) && is_equal == (&parts[3] == "=")
    }
}

impl Repository {
    pub fn new(api_url: &str) -> Self {
        Self {
            api_url: api_url.into(),
            caches: Vec::new(),
            artifacts: Vec::new(),
            machine: Project::new(),
            jobs: 0,
        }
    }

    /// A push gives its `branch` and `commit` in `event`, where GitHub has them in variables.
    pub fn run(&mut self, workspace: &Project, event: Value, with: Value) -> Job {
        let action: Value =
            serde_saphyr::from_str(&fs::read_to_string(checkout().join("action.yml")).unwrap()).unwrap();
        let mut job = Job::default();
        let mut inputs = json!({});
        for (name, input) in action["inputs"].as_object().unwrap() {
            inputs[name] = with.get(name).unwrap_or(&input["default"]).clone();
            job.values
                .insert(format!("inputs.{name}"), inputs[name].as_str().unwrap().into());
        }
        inputs["package"] = setting("WHEEL").into();
        job.values.insert("toJSON(inputs)".into(), inputs.to_string());
        job.values.insert("github.token".into(), "the-token".into());

        self.jobs += 1;
        let _ = fs::remove_dir_all(self.machine.path("temp"));
        self.machine.write("temp/event.json", event.to_string());
        for step in action["runs"]["steps"].as_array().unwrap() {
            if !job.is_due(step) {
                continue;
            }
            let outputs = match step["uses"].as_str() {
                Some(name) => self.use_action(name, &step["with"], &job),
                None => self.run_script(step, workspace, &event, &mut job),
            };
            for (name, value) in outputs.lines().map(|line| line.split_once('=').unwrap()) {
                let id = step["id"].as_str().unwrap_or_default();
                job.values.insert(format!("steps.{id}.outputs.{name}"), value.into());
            }
        }
        job
    }

    /// The folder that the last job put on `PATH`.
    pub fn added_to_path(&self) -> String {
        self.machine.read("temp/path").trim_end().into()
    }

    fn run_script(&self, step: &Value, workspace: &Project, event: &Value, job: &mut Job) -> String {
        let file = |name: &str| self.machine.path("temp").join(name);
        self.machine.write("temp/output", "");
        let mut command = workspace.program("bash");
        command
            .args(["-eo", "pipefail", "-c", &job.fill(&step["run"])])
            .envs([("CI", "true"), ("GITHUB_ACTIONS", "true"), ("PIP_NO_INDEX", "1")])
            .envs([
                ("RUNNER_OS", "Linux"),
                ("RUNNER_ARCH", "X64"),
                ("GITHUB_RUN_ATTEMPT", "1"),
            ])
            .env("RUNNER_TEMP", file(""))
            .env("GITHUB_EVENT_PATH", file("event.json"))
            .env("GITHUB_OUTPUT", file("output"))
            .env("GITHUB_PATH", file("path"))
            .env("GITHUB_ACTION_PATH", checkout())
            .env("GITHUB_API_URL", &self.api_url)
            .env("GITHUB_REPOSITORY", "team/agent")
            .env("GITHUB_RUN_ID", self.jobs.to_string())
            .env("GITHUB_REF_NAME", event["branch"].as_str().unwrap_or("7/merge"))
            .env("GITHUB_SHA", event["commit"].as_str().unwrap_or("merged"));
        for (name, value) in step["env"].as_object().unwrap() {
            command.env(name, job.fill(value));
        }
        let output = command.output().unwrap();
        job.has_failed |= !output.status.success();
        job.log += &Outcome::from(output).text();
        self.machine.read("temp/output")
    }

    fn use_action(&mut self, name: &str, with: &Value, job: &Job) -> String {
        let (path, key) = (job.fill(&with["path"]), job.fill(&with["key"]));
        match name.split_once('@').unwrap().0 {
            "actions/cache/save" => {
                let store = Project::new();
                Outcome::from(store.program("cp").args(["-a", &path, "saved"]).output().unwrap()).exits(0);
                self.caches.push((key, store));
                String::new()
            }
            "actions/cache/restore" => {
                let fallbacks = job.fill(&with["restore-keys"]);
                let newest = |prefix: &str| self.caches.iter().rfind(|(key, _)| key.starts_with(prefix));
                let Some((found, store)) = [&*key].into_iter().chain(fallbacks.lines()).find_map(newest) else {
                    return String::new();
                };
                Outcome::from(store.program("cp").args(["-a", "saved", &path]).output().unwrap()).exits(0);
                format!("cache-hit={}", *found == key)
            }
            "actions/upload-artifact" => {
                self.artifacts.push(fs::read_to_string(path).unwrap());
                format!("artifact-url={}/artifact", self.api_url)
            }
            other => panic!("no stand-in for {other}"),
        }
    }
}
