//! Turns a scenario into cases, reading once whatever its dataset rows share.

use std::sync::Arc;

use anyhow::Result;

use super::case::{Case, Checks, Dialogue, MAX_TURNS, Scenario, SimulatedUser, Step};
use super::dataset::Row;
use super::file::{Node, Problem, Source};
use super::fill;
use super::scenario::read_checks;
use crate::agent::Setup;
use crate::conversation::Input;
use crate::score::{Check, Expect, Threshold};
use crate::setting::Short;

type Reader<'a, T> = Box<dyn Fn(&Node) -> Result<T, Problem> + 'a>;

/// A part of a scenario. One without placeholders is read once, and shared by all rows.
enum Part<'a, T> {
    Fixed(T),
    PerRow {
        node: Node,
        is_expectation: bool,
        read: Reader<'a, T>,
    },
}

impl<T: Clone> Part<'_, T> {
    fn for_row(&self, row: Option<&Row>) -> Result<T, Problem> {
        match (self, row) {
            (Self::Fixed(value), _) => Ok(value.clone()),
            (
                Self::PerRow {
                    node,
                    is_expectation,
                    read,
                },
                Some(row),
            ) => read(&fill::with_row(node, row, *is_expectation)?),
            (Self::PerRow { node, read, .. }, None) => read(node),
        }
    }
}

/// A scenario that is ready to become cases.
pub struct Plan<'a> {
    setup: Part<'a, Arc<Setup>>,
    steps: Vec<PlannedStep<'a>>,
    simulated_user: Option<Part<'a, SimulatedUser>>,
    expect: Vec<Part<'a, Checks>>,
}

struct PlannedStep<'a> {
    input: Part<'a, Input>,
    expect: Vec<Part<'a, Checks>>,
    line: u32,
}

pub struct Planner<'a> {
    pub source: &'a Source,
    pub has_dataset: bool,
    pub thresholds: Vec<Arc<Threshold>>,
}

impl<'a> Planner<'a> {
    fn part<T>(
        &self,
        node: Node,
        is_expectation: bool,
        read: impl Fn(&Node) -> Result<T, Problem> + 'a,
    ) -> Result<Part<'a, T>, Problem> {
        match self.has_dataset && !fill::columns_of(&node).is_empty() {
            true => Ok(Part::PerRow {
                node,
                is_expectation,
                read: Box::new(read),
            }),
            false => read(&node).map(Part::Fixed),
        }
    }

    fn expect(&'a self, expect: Option<&Node>) -> Result<Vec<Part<'a, Checks>>, Problem> {
        let Some(expect) = expect else { return Ok(Vec::new()) };
        let read = |node: &Node| {
            let held = |check: Check| match self.thresholds.iter().find(|threshold| threshold.name == check.score()) {
                Some(threshold) => check.held_to(threshold.clone()),
                None => check,
            };
            Ok(read_checks(node, self.source)?
                .into_iter()
                .map(held)
                .map(Arc::new)
                .collect())
        };
        if !self.has_dataset || expect.entries().is_empty() {
            return Ok(vec![Part::Fixed(read(expect)?)]);
        }
        let commands = expect
            .get("script")
            .into_iter()
            .flat_map(Node::items)
            .filter_map(|script| script.get("command"));
        if let Some(line) = commands
            .into_iter()
            .find(|command| command.text().is_some() && !fill::columns_of(command).is_empty())
        {
            return Err(
                line.problem("write a `command` with placeholders as a list, so that each cell stays one argument")
            );
        }
        let group = |key: &str| {
            if Expect::TOOLS_OPTIONS.contains(&key) {
                "tools".to_owned()
            } else {
                key.to_owned()
            }
        };
        let leaders = expect
            .entries()
            .iter()
            .filter(|(key, _)| group(key) == *key || expect.get("tools").is_none());
        leaders
            .map(|(leader, _)| self.part(expect.only(|key| group(key) == group(leader)), true, read))
            .collect()
    }

    fn step(&'a self, turn: &Node, is_first: bool) -> Result<PlannedStep<'a>, Problem> {
        let input = match (turn.get("user"), turn.get("approve")) {
            (Some(user), None) => self.part(user.clone(), false, |node| {
                node.parse().map(Input::User).map_err(|problem| problem.under("user"))
            })?,
            (None, Some(approve)) if is_first => return Err(approve.problem("the first turn has nothing to approve")),
            (None, Some(approve)) => self.part(approve.clone(), false, |node| {
                node.parse()
                    .map(Input::Approve)
                    .map_err(|problem| problem.under("approve"))
            })?,
            _ => return Err(turn.problem("a turn has either `user` or `approve`")),
        };
        Ok(PlannedStep {
            input,
            expect: self.expect(turn.get("expect"))?,
            line: turn.line,
        })
    }

    pub fn plan(&'a self, node: &Node) -> Result<Plan<'a>, Problem> {
        let turns = node.get("turns").map(Node::items).unwrap_or_default();
        if turns.is_empty() == node.get("simulated_user").is_none() {
            return Err(node.problem("a scenario has either `turns` or `simulated_user`"));
        }
        if turns.len() > MAX_TURNS as usize {
            return Err(node.problem(format!("a scenario has at most {MAX_TURNS} turns")));
        }
        let read_setup = |node: &Node| {
            let map = |key| {
                node.get(key)
                    .map(Node::parse)
                    .transpose()
                    .map_err(|problem| problem.under(key))
                    .map(Option::unwrap_or_default)
            };
            Ok(Arc::new(Setup {
                state: map("state")?,
                tool_results: map("tool_results")?,
                app: None,
            }))
        };
        let read_user = |node: &Node| node.parse().map(|Short(user)| user);
        Ok(Plan {
            setup: self.part(
                node.only(|key| ["state", "tool_results"].contains(&key)),
                false,
                read_setup,
            )?,
            steps: turns
                .iter()
                .enumerate()
                .map(|(at, turn)| self.step(turn, at == 0))
                .collect::<Result<_, _>>()?,
            simulated_user: node
                .get("simulated_user")
                .map(|user| self.part(user.clone(), false, read_user))
                .transpose()?,
            expect: self.expect(node.get("expect"))?,
        })
    }
}

impl Plan<'_> {
    pub fn case(
        &self,
        id: String,
        scenario: &Arc<Scenario>,
        row: Option<&Row>,
        suite_checks: &Arc<[Arc<Check>]>,
    ) -> Result<Case, Problem> {
        let checks = |parts: &[Part<Checks>]| {
            parts
                .iter()
                .try_fold(Checks::with_capacity(parts.len()), |mut all, part| {
                    all.extend(part.for_row(row)?);
                    Ok::<_, Problem>(all)
                })
        };
        let own = checks(&self.expect)?;
        let (dialogue, every_turn, whole) = match &self.simulated_user {
            Some(user) => (
                Dialogue::Simulated(user.for_row(row)?.into()),
                suite_checks.clone(),
                own,
            ),
            None => {
                let mut steps = Vec::with_capacity(self.steps.len());
                for PlannedStep { input, expect, line } in &self.steps {
                    steps.push(Step {
                        input: input.for_row(row)?,
                        follow_up: None,
                        checks: checks(expect)?,
                        line: *line,
                    });
                }
                let every_turn = if own.is_empty() {
                    suite_checks.clone()
                } else {
                    suite_checks.iter().cloned().chain(own).collect()
                };
                (Dialogue::Scripted(steps), every_turn, Vec::new())
            }
        };
        Ok(Case::new(
            id,
            scenario.clone(),
            self.setup.for_row(row)?,
            dialogue,
            every_turn,
            whole,
        ))
    }
}
