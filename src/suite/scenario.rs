//! Our own scenario files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::case::{Case, Scenario, SimulatedUser, checked_id};
use super::dataset::{self};
use super::file::{Data, Node, Problem, Source};
use super::fill;
use super::plan::Planner;
use crate::score::{Check, Expect, Threshold};
use crate::setting::{Rate, Short, suggest};

/// A named conversation with expectations.
//
// The parts that may hold placeholders are only named here. They are read from the tree, once or once per row.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
#[expect(dead_code)]
pub struct ScenarioFile {
    id: String,
    description: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    /// A CSV, TSV or JSON Lines file. Each row fills the `{{ column }}` placeholders, and is a case.
    dataset: Option<String>,
    /// The share of its samples that each case of this scenario must pass.
    min_pass_rate: Option<Rate>,
    /// Scores that pass on their mean over the turns, rather than on every turn.
    #[serde(default)]
    thresholds: BTreeMap<String, Rate>,
    /// The session's initial state.
    #[schemars(with = "Option<Map<String, Value>>")]
    state: Option<IgnoredAny>,
    /// What an `openai` agent's tools return in this scenario, by tool name.
    #[schemars(with = "Option<Map<String, Value>>")]
    tool_results: Option<IgnoredAny>,
    /// Checked on every turn. With a simulated user, checked on the whole conversation.
    #[schemars(with = "Option<Expect>")]
    expect: Option<IgnoredAny>,
    turns: Option<Vec<TurnFile>>,
    #[schemars(with = "Option<Short<SimulatedUser>>")]
    simulated_user: Option<IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Turn")]
#[expect(dead_code)]
struct TurnFile {
    /// The user's message.
    #[schemars(with = "Option<String>")]
    user: Option<IgnoredAny>,
    /// Approves or rejects the call that is waiting for confirmation.
    #[schemars(with = "Option<bool>")]
    approve: Option<IgnoredAny>,
    #[schemars(with = "Option<Expect>")]
    expect: Option<IgnoredAny>,
}

/// The checks of an `expect` block.
pub fn read_checks(node: &Node, source: &Source) -> Result<Vec<Check>, Problem> {
    let expect: Expect = node.parse()?;
    for (key, value) in node.entries() {
        if value.is_null() {
            return Err(value.problem(format!(
                "`{key}` has no value{}",
                if key == "tools" {
                    "; `tools: []` means no call"
                } else {
                    ""
                }
            )));
        }
        if Expect::TOOLS_OPTIONS.contains(&key.as_str()) && node.get("tools").is_none() {
            return Err(value.problem(format!("`{key}` needs `tools` beside it")));
        }
    }
    Ok(expect.into_checks(&|key| source.at(node.get(key).unwrap_or(node).line), source.folder()))
}

/// Adds the cases of a file that holds one scenario or a list of them.
pub fn load(source: &Source, tree: &Node, suite_checks: &Arc<[Arc<Check>]>, cases: &mut Vec<Case>) -> Result<()> {
    if matches!(&tree.data, Data::List(items) if items.is_empty()) {
        return Err(source.error(tree.problem("the file holds no scenario")));
    }
    tree.items()
        .iter()
        .try_for_each(|node| load_one(source, node, suite_checks, cases))
}

fn load_one(source: &Source, node: &Node, suite_checks: &Arc<[Arc<Check>]>, cases: &mut Vec<Case>) -> Result<()> {
    let located = |problem| source.error(problem);
    let at_key = |key: &str, message: String| source.error(node.get(key).unwrap_or(node).problem(message));
    let file: ScenarioFile = node.parse().map_err(located)?;
    let id = checked_id(&file.id).and_then(|id| {
        if id.contains('/') {
            Err("a scenario's id cannot hold `/`".into())
        } else {
            Ok(id)
        }
    });
    let scenario = Arc::new(Scenario {
        id: id.map_err(|message| at_key("id", message))?,
        tags: file.tags,
        min_pass_rate: file.min_pass_rate,
        location: source.at(node.line),
    });
    let threshold = |(name, min): (String, Rate)| {
        Arc::new(Threshold {
            name,
            min: min.get(),
            location: source.at(node.get("thresholds").unwrap_or(node).line),
        })
    };
    let planner = Planner {
        source,
        has_dataset: file.dataset.is_some(),
        thresholds: file.thresholds.into_iter().map(threshold).collect(),
    };
    let plan = planner.plan(node).map_err(located)?;

    let first = cases.len();
    match &file.dataset {
        None => cases.push(
            plan.case(scenario.id.clone(), &scenario, None, suite_checks)
                .map_err(located)?,
        ),
        Some(path) => {
            let body = node.only(|key| key != "description");
            let (dataset, columns) = (Source::new(&source.folder().join(path)), fill::columns_of(&body));
            if columns.is_empty() {
                return Err(at_key(
                    "dataset",
                    "the scenario has a dataset, but no {{ column }} placeholder".into(),
                ));
            }
            if !dataset.path.is_file() {
                return Err(at_key("dataset", format!("there is no file {}", dataset.name)));
            }
            let mut lines = HashMap::new();
            dataset::for_each_row(&dataset, &columns, |row| {
                let row_id = row
                    .id
                    .as_deref()
                    .map_or_else(|| Ok((cases.len() - first + 1).to_string()), checked_id);
                let row_id = row_id.map_err(|message| anyhow!("{}: {message}", dataset.at(row.line)))?;
                if let Some(earlier) = row.id.as_ref().and_then(|_| lines.insert(row_id.clone(), row.line)) {
                    bail!(
                        "{}: the id `{row_id}` is already used on line {earlier}",
                        dataset.at(row.line)
                    );
                }
                let case = plan.case(format!("{}/{row_id}", scenario.id), &scenario, Some(&row), suite_checks);
                cases.push(case.map_err(|problem| {
                    anyhow!(
                        "{}: {problem} (in {})",
                        dataset.at(row.line),
                        source.at(problem.line.unwrap_or(node.line))
                    )
                })?);
                super::within_sample_limit(cases.len())
            })?;
        }
    }

    let scores: Vec<String> = cases
        .get(first)
        .into_iter()
        .flat_map(Case::checks)
        .filter(|check| !suite_checks.iter().any(|shared| Arc::ptr_eq(shared, check)))
        .map(|check| check.score().into())
        .collect();
    match planner
        .thresholds
        .iter()
        .find(|threshold| !scores.contains(&threshold.name))
    {
        Some(unused) => Err(at_key(
            "thresholds",
            format!(
                "the scenario has no score `{}`; {}",
                unused.name,
                suggest(&unused.name, scores.iter().map(String::as_str))
            ),
        )),
        None => Ok(()),
    }
}
