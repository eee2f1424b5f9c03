//! `tools`: which calls were made, with which arguments and results, how often and in which order.

use std::ops::{Not, Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::call_pattern::ExpectedCall;
use super::evidence::{Evidence, Scope};
use super::grade::{Grade, numbered, tool_name};
use super::pairing::{Demand, Pairing};
use super::rule::Rule;
use super::times::times;
use super::tool_entry::Entry;
use crate::conversation::{Fault, ToolCall};
use crate::matcher::Keys;
use crate::setting::Short;

/// How the expected calls must occur. Calls made in parallel have no order among themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// In this order. Other calls may come between.
    #[default]
    InOrder,
    /// Each by a call of its own. Other calls may be made.
    AnyOrder,
    /// In this order, with no other call.
    Exact,
}

#[derive(Debug, Serialize)]
pub struct Tools {
    pub calls: Vec<Entry>,
    pub order: Order,
    /// As ADK counts: parallel calls keep their order, and an approved call belongs only to the turn that asked for it.
    #[serde(skip_serializing_if = "Not::not")]
    pub as_adk: bool,
}

impl Tools {
    pub fn written(entries: Vec<Short<Entry>>, order: Option<Order>, args_match: Option<Keys>) -> Self {
        let mut calls: Vec<Entry> = entries.into_iter().map(|Short(entry)| entry).collect();
        for Entry { call, .. } in &mut calls {
            // The default is left out, so that writing it changes no digest.
            call.args_match = call.args_match.or(args_match).filter(|keys| *keys == Keys::Exact);
        }
        let order = if calls.is_empty() {
            Order::Exact
        } else {
            order.unwrap_or_default()
        };
        Self {
            calls,
            order,
            as_adk: false,
        }
    }

    fn read_calls<'a>(&self, seen: &mut Evidence<'a>) -> Vec<&'a ToolCall> {
        if self.as_adk {
            let mut calls = seen.new_calls(Scope::OwnCalls);
            calls.retain(|call| !call.nested);
            return calls;
        }
        if self.order == Order::Exact {
            seen.need_calls(Scope::AllTools);
        }
        let names: Vec<&str> = self.calls.iter().map(|entry| &*entry.call.name).collect();
        seen.calls(Scope::Tools(&names))
    }

    /// Whether a further call could turn a pass into a failure.
    fn limits_calls(&self) -> bool {
        self.order == Order::Exact || self.calls.iter().any(|entry| entry.times.most().is_some())
    }
}

impl Rule for Tools {
    fn score(&self) -> &'static str {
        "trajectory"
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let calls = self.read_calls(seen);
        let shows_every_call = seen.is_complete();
        let trajectory = Trajectory::read(self, calls, seen);

        if let Some(excess) = trajectory.excess() {
            return Ok(trajectory.failure(excess).into_final());
        }
        let in_any_order = Pairing::in_any_order(&trajectory.possible, trajectory.calls.len());
        if let Some(problem) = trajectory.shortfall(&in_any_order, seen) {
            // Hidden arguments and results have had the benefit of the doubt.
            let is_certain = shows_every_call && seen.is_whole();
            return Ok(trajectory
                .failure(problem)
                .final_if(is_certain || trajectory.has_stray_call()));
        }
        let certain = trajectory.pair(&trajectory.certain);
        let Some(problem) = trajectory.shortfall(&certain, seen) else {
            return Ok(Grade::PASS.final_if(!self.limits_calls()));
        };
        if trajectory.order_is_hidden() {
            seen.note_hidden_order("set `tools_match: any_order`");
        }
        Ok(trajectory.failure(problem).final_if(trajectory.has_stray_call()))
    }

    fn cannot_fail(&self) -> bool {
        self.order != Order::Exact && self.calls.iter().all(|entry| entry.times.allows_any_number())
    }

    fn expected_tool_calls(&self) -> usize {
        let fewest = self.calls.iter().map(|entry| entry.times.fewest());
        fewest.fold(0, usize::saturating_add)
    }
}

/// A turn's calls beside the entries that they fit.
struct Trajectory<'a, 'r> {
    rule: &'r Tools,
    calls: Vec<&'a ToolCall>,
    /// For each entry, the calls that are known to fit.
    certain: Vec<Demand>,
    /// Those too that may fit, for all that their hidden parts show.
    possible: Vec<Demand>,
}

struct Problem {
    message: String,
    note: String,
}

impl<'a, 'r> Trajectory<'a, 'r> {
    fn read(rule: &'r Tools, calls: Vec<&'a ToolCall>, seen: &mut Evidence<'a>) -> Self {
        let mut trajectory = Self {
            rule,
            calls,
            certain: Vec::new(),
            possible: Vec::new(),
        };
        for entry in &rule.calls {
            let mut certain = Vec::new();
            let mut possible = Vec::new();
            for (at, call) in trajectory.calls.iter().enumerate() {
                match entry.accepts(call, seen) {
                    Ok(false) => continue,
                    Ok(true) => certain.push(at),
                    Err(gap) => seen.note_gap(gap),
                }
                possible.push(at);
            }
            let mut times = entry.times.fewest();
            if rule.order == Order::Exact && entry.times.is_given() {
                times = times.max(certain.len());
            }
            trajectory.certain.push(Demand {
                fitting: certain,
                times,
            });
            trajectory.possible.push(Demand {
                fitting: possible,
                times,
            });
        }
        trajectory
    }

    fn pair<'d>(&self, demands: &'d [Demand]) -> Pairing<'d> {
        if self.order_matters() {
            Pairing::in_order(demands, self.calls.len(), &self.batches())
        } else {
            Pairing::in_any_order(demands, self.calls.len())
        }
    }

    /// There is no order among entries that the same calls fit.
    fn order_matters(&self) -> bool {
        let mut needed = self.certain.iter().filter(|demand| demand.times > 0);
        let Some(first) = needed.next() else { return false };
        self.rule.order != Order::AnyOrder && needed.any(|other| other.fitting != first.fitting)
    }

    fn order_is_hidden(&self) -> bool {
        let mut fitting = self.possible.iter().flat_map(|demand| &demand.fitting);
        self.order_matters() && fitting.any(|&at| self.calls[at].batch.is_none())
    }

    /// The runs of parallel calls. A call whose place is not known is in none.
    fn batches(&self) -> Vec<Range<usize>> {
        let mut batches = Vec::new();
        let mut start = 0;
        for batch in self.calls.chunk_by(|a, b| a.batch == b.batch && !self.rule.as_adk) {
            if batch[0].batch.is_some() {
                batches.push(start..start + batch.len());
            }
            start += batch.len();
        }
        batches
    }

    /// A call that was made more often than its entry allows.
    fn excess(&self) -> Option<Problem> {
        for (at, (entry, demand)) in self.rule.calls.iter().zip(&self.certain).enumerate() {
            let made = demand.fitting.len();
            if entry.times.most().is_some_and(|most| made > most) {
                let name = tool_name(&entry.call.name);
                return Some(Problem {
                    message: format!(
                        "call {}, {name}, was made {}, expected {}",
                        at + 1,
                        times(made),
                        entry.times
                    ),
                    note: String::new(),
                });
            }
        }
        None
    }

    /// An entry that `pairing` leaves without its calls or, with `exact`, a call without an entry.
    fn shortfall(&self, pairing: &Pairing, seen: &Evidence<'a>) -> Option<Problem> {
        if let Some(at) = pairing.unmet {
            return Some(self.describe_unmet(at, pairing, seen));
        }
        let (at, call) = self.spare_calls(pairing).find(|&(at, _)| self.is_unwanted(at))?;
        Some(Problem {
            message: format!("call {}, {}, was not expected", at + 1, tool_name(&call.name)),
            note: String::new(),
        })
    }

    /// Whether a call that no entry took breaks `exact`. One that may belong to an entry with a count does not.
    fn is_unwanted(&self, call: usize) -> bool {
        let mut entries = self.rule.calls.iter().zip(&self.possible);
        self.rule.order == Order::Exact
            && !entries.any(|(entry, demand)| entry.times.is_given() && demand.fitting.binary_search(&call).is_ok())
    }

    fn spare_calls(&self, pairing: &Pairing) -> impl Iterator<Item = (usize, &'a ToolCall)> {
        let calls = self.calls.iter().copied().enumerate();
        calls.filter(|(at, _)| pairing.owners[*at].is_none())
    }

    /// With `exact`, a call that no further call could make right.
    fn has_stray_call(&self) -> bool {
        let most_paired = Pairing::in_any_order(&self.possible, self.calls.len());
        self.spare_calls(&most_paired).any(|(at, _)| self.is_unwanted(at))
    }

    fn describe_unmet(&self, at: usize, pairing: &Pairing, seen: &Evidence<'a>) -> Problem {
        let entry = &self.rule.calls[at];
        let fitting = &self.possible[at].fitting;
        let other_result = self.spare_calls(pairing).find_map(|(at, call)| {
            if entry.call.accepts(call, seen) != Ok(true) {
                return None;
            }
            let problem = entry.result_problem(call, seen).ok()??;
            Some(format!("in the result of call {}: {problem}", at + 1))
        });
        let other_arguments = entry.call.nearest_miss(self.spare_calls(pairing));

        let problem = if fitting.iter().any(|&call| pairing.owners[call].is_none()) {
            "was made out of order".into()
        } else if other_result.is_some() {
            "returned something else".into()
        } else if other_arguments.is_some() {
            "was made with other arguments".into()
        } else if fitting.is_empty() {
            "was not made".into()
        } else if fitting.len() < entry.times.fewest() {
            format!("was made {}, expected {}", times(fitting.len()), entry.times)
        } else {
            "was not made often enough".into()
        };
        Problem {
            message: format!("call {}, {}, {problem}", at + 1, tool_name(&entry.call.name)),
            note: other_result.or(other_arguments).unwrap_or_default(),
        }
    }

    fn failure(&self, Problem { mut message, note }: Problem) -> Grade {
        let expected = self
            .certain
            .iter()
            .map(|demand| demand.times)
            .fold(0, usize::saturating_add);
        let most_paired = Pairing::in_any_order(&self.certain, self.calls.len());
        let made = most_paired.owners.iter().flatten().count();
        if self.rule.calls.len() > 1 && made < expected {
            let verb = if made == 1 { "was" } else { "were" };
            message += &format!("; {made} of {expected} expected calls {verb} made");
        }
        let expected = numbered(&self.rule.calls, "no call");
        Grade::fail(message, &expected, &numbered(&self.calls, "no call")).with_note(&note)
    }
}
