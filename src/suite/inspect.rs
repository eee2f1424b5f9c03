//! Checks any one file by itself, and counts what it holds.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::discover::FileKind;
use super::file::Source;
use super::{Case, Suite, adk, calibration, checked, scenario};

#[derive(Debug, Default, Serialize)]
pub struct Contents {
    #[serde(skip)]
    pub kind: &'static str,
    pub cases: usize,
    pub turns: usize,
    pub expected_tool_calls: usize,
    /// What is well-formed, but would stop a run.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Contents {
    fn of(kind: &'static str, cases: &[Case]) -> Self {
        let turns = cases.iter().map(|case| case.steps().len()).sum();
        Self {
            kind,
            cases: cases.len(),
            turns,
            expected_tool_calls: cases.iter().map(Case::expected_tool_calls).sum(),
            notes: Vec::new(),
        }
    }
}

pub fn inspect(path: &Path) -> Result<Contents> {
    let source = Source::new(path);
    let tree = source.tree()?;
    let located = |problem| source.error(problem);
    let notes = |problems: Vec<_>| {
        problems
            .into_iter()
            .map(|problem| located(problem).to_string())
            .collect()
    };
    Ok(match FileKind::of(&tree) {
        FileKind::Suite => Contents::of("suite", &Suite::load(path)?.cases),
        FileKind::Scenarios => {
            let mut cases = Vec::new();
            scenario::load(&source, &tree, &Arc::default(), &mut cases)?;
            Contents::of("scenarios", &checked(cases)?)
        }
        FileKind::Evalset(layout) => {
            let (cases, obstacles) = adk::inspect(&source, &tree, layout).map_err(located)?;
            Contents {
                notes: notes(obstacles),
                ..Contents::of("ADK evalset", &cases)
            }
        }
        FileKind::AdkConfig => Contents {
            notes: notes(adk::Config::read(&source, &tree).map_err(located)?.obstacles),
            ..Contents::of("ADK config", &[])
        },
        FileKind::AdkSession => Contents::of("ADK session", &[]),
        FileKind::Calibration => Contents {
            cases: calibration::load(path)?.len(),
            ..Contents::of("judge calibration", &[])
        },
        FileKind::LookAlike(what) => return Err(located(tree.problem(what))),
    })
}
