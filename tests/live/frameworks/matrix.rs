//! Tries the checks of turns.yaml on a route, and holds the table in docs/agents.md to the outcome.

use std::collections::BTreeSet;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::setting;
use crate::support::Project;

const MANUAL: &str = include_str!("../../../docs/agents.md");
/// What services/frameworks.sh sets for the agents.
const AGENT_VARIABLES: [&str; 6] = [
    "OPENAI_BASE_URL",
    "OPENAI_API_KEY",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_API_KEY",
    "LANGSMITH_TRACING",
    "PYTHONPATH",
];

pub struct Framework {
    pub name: &'static str,
    /// The situations for which the framework has no means.
    pub lacks: &'static [&'static str],
}

pub struct Route {
    pub name: &'static str,
    /// A suite's keys, apart from its scenarios.
    pub suite: Value,
    pub approval: Approval,
}

#[derive(Clone, Copy)]
pub enum Approval {
    /// As an `approve` turn.
    Sent,
    /// As the message "Yes." or "No."
    Typed,
}

#[derive(Deserialize)]
struct Situation {
    name: String,
    turns: Vec<Value>,
    must_pass: Vec<Value>,
    must_fail: Vec<Value>,
}

struct Probe<'a> {
    check: &'a Value,
    /// The status of a sample that is graded rightly.
    truth: &'static str,
}

/// What became of one situation's probes on one route.
#[derive(Default)]
struct Cell {
    /// The keys of the checks that were errors, and said what to set.
    unseen: BTreeSet<String>,
    wrong: BTreeSet<String>,
}

impl Framework {
    pub fn check(&self, routes: &[Route]) {
        let all: Vec<Situation> = serde_saphyr::from_str(include_str!("turns.yaml")).unwrap();
        let names: Vec<&str> = all.iter().map(|situation| situation.name.as_str()).collect();
        let header = format!("| Framework | Route | {} |", names.join(" | "));
        let situations: Vec<&Situation> = all
            .iter()
            .filter(|it| !self.lacks.contains(&it.name.as_str()))
            .collect();
        let wanted = std::env::var("MATRIX_ROUTE").unwrap_or_default();

        let mut wrong = Vec::new();
        let mut table = vec![header];
        for route in routes.iter().filter(|route| route.name.contains(&wanted)) {
            let mut row = vec!["–".to_owned(); all.len()];
            for (situation, cell) in situations.iter().zip(route.try_on(&situations)) {
                let place = format!("{}, {}, {}", self.name, route.name, situation.name);
                wrong.extend(cell.wrong.iter().map(|what| format!("{place}: {what}")));
                let column = names.iter().position(|name| *name == situation.name).unwrap();
                row[column] = cell.shown();
            }
            table.push(format!("| {} | {} | {} |", self.name, route.name, row.join(" | ")));
        }

        let seen = table.join("\n");
        assert!(wrong.is_empty(), "{}\n\n{seen}", wrong.join("\n"));
        let is_documented = |row: &String| MANUAL.lines().any(|line| line == row);
        assert!(table.iter().all(is_documented), "docs/agents.md should say:\n{seen}");
        let start = format!("| {} |", self.name);
        let documented = MANUAL.lines().filter(|line| line.starts_with(&start)).count();
        assert!(
            !wanted.is_empty() || documented == routes.len(),
            "docs/agents.md has rows that were not tried"
        );
    }
}

impl Route {
    /// Holds each conversation `MATRIX_REPEAT` times, and then grades the records again for each probe.
    fn try_on(&self, situations: &[&Situation]) -> Vec<Cell> {
        let repeat: usize = std::env::var("MATRIX_REPEAT").map_or(20, |count| count.parse().unwrap());
        let mut project = Project::new();
        for name in AGENT_VARIABLES {
            project = project.env(name, &setting(name));
        }
        let mut suite = self.suite.clone();
        suite["scenarios"] = json!(["../s.yaml"]);
        suite["repeat"] = repeat.into();
        suite["timeout"] = "5m".into();
        project.write("evals/default.yaml", suite.to_string());

        self.write_scenarios(&project, situations, |_| json!({"max_duration": "1h"}));
        project.run("--run-id talks").exits(0);

        let mut cells: Vec<Cell> = situations.iter().map(|_| Cell::default()).collect();
        let rounds = situations
            .iter()
            .map(|situation| situation.probes().len())
            .max()
            .unwrap();
        for round in 0..rounds {
            self.write_scenarios(&project, situations, |situation| situation.probe(round).check.clone());
            let rescored = project.run(&format!("rescore talks --run-id round-{round}"));
            assert_ne!(rescored.code, Some(2), "{}", rescored.text());
            let rows = project.rows();
            for (situation, cell) in situations.iter().zip(&mut cells) {
                let samples: Vec<&Value> = rows.iter().filter(|row| row["id"] == situation.id()).collect();
                assert_eq!(samples.len(), repeat, "{}", rescored.text());
                cell.enter(&situation.probe(round), &samples);
            }
        }
        cells
    }

    fn write_scenarios(&self, project: &Project, situations: &[&Situation], expect: impl Fn(&Situation) -> Value) {
        let mut scenarios = Vec::new();
        for situation in situations {
            let mut turns: Vec<Value> = situation.turns.iter().map(|turn| self.turn(turn)).collect();
            turns.last_mut().unwrap()["expect"] = expect(situation);
            scenarios.push(json!({"id": situation.id(), "turns": turns}));
        }
        project.write("s.yaml", Value::from(scenarios).to_string());
    }

    fn turn(&self, input: &Value) -> Value {
        match (input, self.approval) {
            (Value::Bool(approved), Approval::Sent) => json!({"approve": approved}),
            (Value::Bool(true), Approval::Typed) => json!({"user": "Yes."}),
            (Value::Bool(false), Approval::Typed) => json!({"user": "No."}),
            (message, _) => json!({"user": message}),
        }
    }
}

impl Situation {
    fn id(&self) -> String {
        self.name.to_lowercase().replace(' ', "-")
    }

    fn probes(&self) -> Vec<Probe<'_>> {
        let passing = self.must_pass.iter().map(|check| Probe { check, truth: "passed" });
        let failing = self.must_fail.iter().map(|check| Probe { check, truth: "failed" });
        passing.chain(failing).collect()
    }

    /// A situation with fewer probes than there are rounds starts over.
    fn probe(&self, round: usize) -> Probe<'_> {
        let mut probes = self.probes();
        probes.swap_remove(round % probes.len())
    }
}

impl Cell {
    fn enter(&mut self, probe: &Probe, samples: &[&Value]) {
        let advice = Regex::new(r"; .*\b(set|add|report|use|instrument)\b").unwrap();
        let says_what_to_set = |row: &&Value| {
            let error = &row["error"];
            row["status"] == "error"
                && error["kind"] == "ungradable"
                && advice.is_match(error["message"].as_str().unwrap())
        };
        let Some(odd) = samples.iter().find(|row| row["status"] != probe.truth) else {
            return;
        };
        if samples.iter().all(says_what_to_set) {
            let key = probe.check.as_object().unwrap().keys().next().unwrap();
            self.unseen.insert(key.clone());
            return;
        }
        let right = samples.iter().filter(|row| row["status"] == probe.truth).count();
        self.wrong.insert(format!(
            "{} {} in {right} of {} samples. One is {}: {} {}",
            probe.check,
            probe.truth,
            samples.len(),
            odd["status"],
            odd["failures"][0]["message"].as_str().unwrap_or_default(),
            odd["error"]["message"].as_str().unwrap_or_default(),
        ));
    }

    fn shown(&self) -> String {
        if !self.wrong.is_empty() {
            return "WRONG".into();
        }
        if self.unseen.is_empty() {
            return "✓".into();
        }
        let keys: Vec<String> = self.unseen.iter().map(|key| format!("`{key}`")).collect();
        keys.join(", ")
    }
}
