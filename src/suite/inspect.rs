//! Checks any one file by itself, and counts what it holds.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::file::{Problem, Source};
use super::kind::FileKind;
use super::shared::Shared;
use super::{Case, Suite, adk, calibration, history, scenario, vet};

pub struct Contents {
    pub kind: &'static str,
    pub counts: Counts,
    /// What is well-formed, but would stop a run or be left out of it.
    pub notes: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub cases: usize,
    pub turns: usize,
    pub expected_tool_calls: usize,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.cases += other.cases;
        self.turns += other.turns;
        self.expected_tool_calls += other.expected_tool_calls;
    }
}

impl Contents {
    fn new(kind: &'static str, cases: &[Case], notes: Vec<String>) -> Self {
        let counts = Counts {
            cases: cases.len(),
            turns: cases.iter().map(|case| case.steps().len()).sum(),
            expected_tool_calls: cases.iter().map(Case::expected_tool_calls).sum(),
        };
        Self { kind, counts, notes }
    }
}

pub fn inspect(path: &Path) -> Result<Contents> {
    let source = Source::new(path);
    let tree = source.tree()?;
    let located = |problem| source.error(problem);
    let notes = |problems: Vec<Problem>| {
        problems
            .into_iter()
            .map(|problem| located(problem).to_string())
            .collect()
    };
    Ok(match FileKind::of(&tree) {
        FileKind::Suite => {
            let suite = Suite::load_without_credentials(path)?;
            suite.check_sharing()?;
            Contents::new("suite", &suite.cases, suite.notes)
        }
        FileKind::Scenarios => {
            let mut cases = Vec::new();
            scenario::load(&source, &tree, &Shared::default(), &mut cases)?;
            Contents::new("scenarios", &vet::cases(cases)?, Vec::new())
        }
        FileKind::Evalset(layout) => {
            let (cases, obstacles) = adk::inspect(&source, &tree, layout).map_err(located)?;
            Contents::new("ADK evalset", &cases, notes(obstacles))
        }
        FileKind::AdkConfig => {
            let config = adk::Config::read(&source, &tree).map_err(located)?;
            Contents::new("ADK config", &[], notes(config.obstacles))
        }
        FileKind::AgentsCliConfig => Contents::new(
            "agents-cli config",
            &[],
            notes(vec![tree.problem(adk::AGENTS_CLI_METRICS)]),
        ),
        FileKind::AdkSession => Contents::new("ADK session", &[], Vec::new()),
        FileKind::Messages => {
            history::read(&tree, &source).map_err(located)?;
            Contents::new("history", &[], Vec::new())
        }
        FileKind::Calibration => {
            let mut contents = Contents::new("judge calibration", &[], Vec::new());
            contents.counts.cases = calibration::load(path)?.len();
            contents
        }
        FileKind::LookAlike(what) => return Err(located(tree.problem(what))),
    })
}
