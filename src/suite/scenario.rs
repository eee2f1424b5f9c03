//! Our own scenario files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::case::{Case, Scenario, SimulatedUser, checked_id, within_sample_limit};
use super::file::{Node, Problem, Source};
use super::history::WrittenMessage;
use super::plan::{Plan, Planner};
use super::shared::Shared;
use super::{dataset, fill};
use crate::agent::tools::ToolFault;
use crate::score::{Check, Expect, Threshold};
use crate::setting::{Rate, Short, Text, suggest};

/// A named conversation with expectations.
//
// A key that is the same for every row is parsed here, and passed on in `read_scenario`. One that may hold
// placeholders is only named here, and is read in `plan`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
#[expect(dead_code)]
pub struct ScenarioFile {
    id: String,
    description: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    /// A CSV, TSV, JSON Lines, JSON or YAML file. Each row fills the `{{ column }}` placeholders, and is a case.
    dataset: Option<String>,
    /// The share of its samples that each case of this scenario must pass.
    min_pass_rate: Option<Rate>,
    /// Why the scenario fails for now. It still runs and is shown, outside the gate.
    known_failure: Option<Text>,
    /// Scores that pass on their mean over the turns, rather than on every turn.
    #[serde(default)]
    thresholds: BTreeMap<String, Rate>,
    /// The session's initial state.
    #[schemars(with = "Option<Map<String, Value>>")]
    state: Option<IgnoredAny>,
    /// What the tools of `mcp` or of an `openai` agent return in this scenario, by tool name.
    #[schemars(with = "Option<Map<String, Value>>")]
    tool_results: Option<IgnoredAny>,
    /// Makes those tools fail or stall, by tool name.
    #[schemars(with = "Option<BTreeMap<String, ToolFault>>")]
    tool_faults: Option<IgnoredAny>,
    /// Any value, for the suite's `world.setup` to put in place.
    #[schemars(with = "Option<Value>")]
    fixture: Option<IgnoredAny>,
    /// Earlier messages, or a file that holds them.
    #[schemars(with = "Option<HistorySchema>")]
    history: Option<IgnoredAny>,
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
    /// Images and documents to send with the message.
    #[schemars(with = "Option<Vec<String>>")]
    attach: Option<IgnoredAny>,
    #[schemars(with = "Option<Expect>")]
    expect: Option<IgnoredAny>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code)]
enum HistorySchema {
    File(String),
    Messages(Vec<WrittenMessage>),
}

/// Adds the cases of a file that holds one scenario or a list of them.
pub fn load(source: &Source, tree: &Node, shared: &Shared, cases: &mut Vec<Case>) -> Result<()> {
    if tree.items().is_empty() {
        return Err(source.error(tree.problem("the file holds no scenario")));
    }
    for node in tree.items() {
        load_one(source, node, shared, cases)?;
    }
    Ok(())
}

fn load_one(source: &Source, node: &Node, shared: &Shared, cases: &mut Vec<Case>) -> Result<()> {
    let located = |problem| source.error(problem);
    let file: ScenarioFile = node.parse().map_err(located)?;
    let scenario = Arc::new(read_scenario(&file, source, node).map_err(located)?);
    let planner = Planner {
        source,
        scenario: node,
        shared,
        thresholds: read_thresholds(&file, source, node),
    };
    let plan = planner.plan().map_err(located)?;

    let first = cases.len();
    match &file.dataset {
        Some(path) => add_rows(&source.beside(path), &planner, &plan, &scenario, cases)?,
        None => cases.push(plan.case(scenario.id.clone(), &scenario, None).map_err(located)?),
    }
    match cases.get(first) {
        Some(case) => refuse_unused_thresholds(&planner, case).map_err(located),
        None => Ok(()),
    }
}

fn read_scenario(file: &ScenarioFile, source: &Source, node: &Node) -> Result<Scenario, Problem> {
    let id = checked_id(&file.id).map_err(|message| node.near("id").problem(message))?;
    if id.contains('/') {
        return Err(node.near("id").problem("a scenario's id cannot hold `/`"));
    }
    // `known_failure: false` must not take a scenario out of the gate.
    if let Some(reason) = node.get("known_failure")
        && (reason.is_null() || reason.parse::<bool>().is_ok())
    {
        return Err(reason.problem("`known_failure` takes the reason in words; leave the key out if there is none"));
    }
    Ok(Scenario {
        tags: file.tags.clone(),
        min_pass_rate: file.min_pass_rate,
        known_failure: file.known_failure.clone(),
        ..Scenario::new(id, source.at(node.line()))
    })
}

fn read_thresholds(file: &ScenarioFile, source: &Source, node: &Node) -> Vec<Arc<Threshold>> {
    let threshold = |(name, min): (&String, &Rate)| Threshold {
        name: name.clone(),
        min: min.get(),
        location: source.at(node.near("thresholds").line()),
    };
    file.thresholds.iter().map(threshold).map(Arc::new).collect()
}

/// Adds a case for each row of `rows`.
fn add_rows(
    rows: &Source,
    planner: &Planner,
    plan: &Plan,
    scenario: &Arc<Scenario>,
    cases: &mut Vec<Case>,
) -> Result<()> {
    let refuse = |message: &str| Err(planner.source.error(planner.scenario.near("dataset").problem(message)));
    let body = planner.scenario.only(|key| key != "description");
    let columns = fill::columns_of(&body);
    if columns.is_empty() {
        return refuse("the scenario has a dataset, but no {{ column }} placeholder");
    }
    if !rows.path.is_file() {
        return refuse(&format!("there is no file {}", rows.name));
    }
    planner.shared.was_read(rows);

    let mut ids = RowIds::default();
    dataset::for_each_row(rows, &columns, |row| {
        let id = ids.next(&row).map_err(|message| rows.error_on(row.line, message))?;
        let case = plan.case(format!("{}/{id}", scenario.id), scenario, Some(&row));
        cases.push(case.map_err(|problem| {
            let line = problem.place.unwrap_or(planner.scenario.place).line;
            rows.error_on(row.line, format!("{problem} (in {})", planner.source.at(line)))
        })?);
        within_sample_limit(cases.len())
    })
}

/// Names each row by its `id` column, or else by its number.
#[derive(Default)]
struct RowIds {
    count: usize,
    lines: HashMap<String, u32>,
}

impl RowIds {
    fn next(&mut self, row: &dataset::Row) -> Result<String, String> {
        self.count += 1;
        let Some(id) = &row.id else {
            return Ok(self.count.to_string());
        };
        let id = checked_id(id)?;
        match self.lines.insert(id.clone(), row.line) {
            Some(earlier) => Err(format!("the id `{id}` is already used on line {earlier}")),
            None => Ok(id),
        }
    }
}

fn refuse_unused_thresholds(planner: &Planner, case: &Case) -> Result<(), Problem> {
    let is_own = |check: &&Arc<Check>| !planner.shared.checks.iter().any(|shared| Arc::ptr_eq(shared, check));
    let scores: Vec<String> = case
        .checks()
        .filter(is_own)
        .filter(|check| !check.is_warning)
        .map(|check| check.score().into())
        .collect();
    for threshold in &planner.thresholds {
        let name = &threshold.name;
        if !scores.contains(name) {
            let hint = suggest(name, scores.iter().map(String::as_str));
            let message = format!("the scenario has no score `{name}`; {hint}");
            return Err(planner.scenario.near("thresholds").problem(message));
        }
    }
    Ok(())
}
