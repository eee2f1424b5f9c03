//! `tools`: which calls were made, with which arguments, in which order.

use std::fmt;
use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grade, Rule, TurnView, numbered, tool_name};
use crate::conversation::{Fault, ToolCall};
use crate::matcher::{Difference, Keys, Matcher};
use crate::setting::{MainKey, Short, Text};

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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedCall {
    pub name: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Matcher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args_match: Option<Keys>,
}

impl MainKey for ExpectedCall {
    const MAIN_KEY: &'static str = "name";
}

impl ExpectedCall {
    fn differences<'a>(&'a self, call: &'a ToolCall) -> Vec<Difference<'a>> {
        let keys = self.args_match.unwrap_or_default();
        match (
            &self.args,
            call.args.as_ref().and_then(|args| args.get(ToolCall::UNNAMED_ARGUMENT)),
        ) {
            (Some(Matcher::Object(named)), Some(only)) if named.len() == 1 => named
                .values()
                .flat_map(|want| want.differences(Some(only), keys))
                .collect(),
            (Some(args), _) => args.differences(call.args.as_ref(), keys),
            (None, _) => Vec::new(),
        }
    }

    pub fn accepts(&self, call: &ToolCall) -> Result<bool, Fault> {
        if *self.name == call.name && self.args.is_some() && call.args.is_none() {
            let advice =
                "its spans need content capture on (OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY)";
            return Err(Fault::ungradable(format!(
                "the agent does not show the arguments of {}; {advice}",
                tool_name(&self.name)
            )));
        }
        Ok(*self.name == call.name && self.differences(call).is_empty())
    }

    /// How the most similar call of this tool differs.
    pub fn nearest_miss<'a>(&self, calls: impl Iterator<Item = (usize, &'a ToolCall)>) -> Option<String> {
        let same_tool = calls
            .filter(|(_, call)| call.name == *self.name)
            .map(|(at, call)| (at, self.differences(call)));
        let (at, differences) = same_tool
            .filter(|(_, differences)| !differences.is_empty())
            .min_by_key(|(_, differences)| differences.len())?;
        Some(format!(
            "nearest is call {}: {}",
            at + 1,
            differences
                .iter()
                .map(Difference::to_string)
                .collect::<Vec<_>>()
                .join("; ")
        ))
    }
}

impl fmt::Display for ExpectedCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.args.iter().try_for_each(|args| write!(f, " {args}"))
    }
}

#[derive(Debug, Serialize)]
pub struct Tools {
    pub calls: Vec<ExpectedCall>,
    pub order: Order,
    /// As ADK counts: parallel calls keep their order, and an approved call belongs only to the turn that asked for it.
    #[serde(skip_serializing_if = "Not::not")]
    pub as_adk: bool,
}

impl Tools {
    pub fn written(calls: Vec<Short<ExpectedCall>>, order: Option<Order>, args_match: Option<Keys>) -> Self {
        let order = if calls.is_empty() {
            Order::Exact
        } else {
            order.unwrap_or_default()
        };
        let calls = calls.into_iter().map(|Short(call)| ExpectedCall {
            args_match: call.args_match.or(args_match).filter(|keys| *keys == Keys::Exact),
            ..call
        });
        Self {
            calls: calls.collect(),
            order,
            as_adk: false,
        }
    }

    /// Pairs as many expected calls as the order allows, each with a call of its own.
    fn pair(&self, calls: &[&ToolCall], fitting: &[Vec<usize>]) -> Pairing {
        let mut pairing = Pairing {
            owners: vec![None; calls.len()],
            unmet: None,
        };
        if self.order == Order::AnyOrder {
            pairing.unmet = (0..fitting.len())
                .filter(|&want| !pairing.add(want, fitting, &|_| true))
                .min();
            return pairing;
        }
        // Taking the longest run of expectations that a batch can serve never harms a later one.
        let mut next = 0;
        let mut start = 0;
        for batch in calls.chunk_by(|a, b| a.batch == b.batch && !self.as_adk) {
            let within = start..start + batch.len();
            while next < fitting.len() && pairing.add(next, fitting, &|call| within.contains(&call)) {
                next += 1;
            }
            start = within.end;
        }
        pairing.unmet = (next < fitting.len()).then_some(next);
        pairing
    }
}

struct Pairing {
    /// The expectation that each call serves.
    owners: Vec<Option<usize>>,
    unmet: Option<usize>,
}

impl Pairing {
    /// Finds a call for `want`, moving earlier pairs aside if it must (Kuhn's augmenting path).
    fn add(&mut self, want: usize, fitting: &[Vec<usize>], allowed: &dyn Fn(usize) -> bool) -> bool {
        let mut tried = vec![false; self.owners.len()];
        self.augment(want, fitting, allowed, &mut tried)
    }

    fn augment(
        &mut self,
        want: usize,
        fitting: &[Vec<usize>],
        allowed: &dyn Fn(usize) -> bool,
        tried: &mut [bool],
    ) -> bool {
        let candidates = || fitting[want].iter().copied().filter(|&call| allowed(call));
        let free = candidates().find(|&call| self.owners[call].is_none());
        let found = free.or_else(|| {
            candidates().find(|&call| {
                !std::mem::replace(&mut tried[call], true)
                    && self.owners[call].is_some_and(|owner| self.augment(owner, fitting, allowed, tried))
            })
        });
        found.inspect(|&call| self.owners[call] = Some(want)).is_some()
    }
}

impl Rule for Tools {
    fn score(&self) -> &'static str {
        "trajectory"
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let all = seen.calls()?;
        let calls: Vec<&ToolCall> = if self.as_adk {
            seen.turn.new_calls().collect()
        } else {
            all.collect()
        };
        let fits = |want: &ExpectedCall| {
            calls
                .iter()
                .enumerate()
                .filter_map(|(at, call)| want.accepts(call).map(|fits| fits.then_some(at)).transpose())
                .collect()
        };
        let fitting: Vec<Vec<usize>> = self.calls.iter().map(fits).collect::<Result<_, Fault>>()?;
        let Pairing { owners, unmet } = self.pair(&calls, &fitting);
        let spare = || {
            calls
                .iter()
                .copied()
                .enumerate()
                .filter(|(at, _)| owners[*at].is_none())
        };

        let fits_nothing = |at: usize| fitting.iter().all(|fitting| !fitting.contains(&at));
        let has_stray_call =
            self.order == Order::Exact && (calls.len() > self.calls.len() || spare().any(|(at, _)| fits_nothing(at)));

        let (message, note) = match (unmet, spare().next()) {
            (Some(at), _) => {
                let want = &self.calls[at];
                let nearest = want.nearest_miss(spare());
                let problem = match &nearest {
                    _ if fitting[at].iter().any(|call| owners[*call].is_none()) => "was made out of order",
                    Some(_) => "was made with other arguments",
                    None if fitting[at].is_empty() => "was not made",
                    None => "was not made often enough",
                };
                (
                    format!("call {}, {}, {problem}", at + 1, tool_name(&want.name)),
                    nearest,
                )
            }
            (None, Some((at, call))) if self.order == Order::Exact => (
                format!("call {}, {}, was not expected", at + 1, tool_name(&call.name)),
                None,
            ),
            (None, _) => return Ok(Grade::PASS),
        };
        Ok(
            Grade::fail(message, &numbered(&self.calls, "no call"), &numbered(&calls, "no call"))
                .with_note(&note.unwrap_or_default())
                .final_if(has_stray_call),
        )
    }

    fn cannot_fail(&self) -> bool {
        self.calls.is_empty() && self.order != Order::Exact
    }

    fn expected_tool_calls(&self) -> usize {
        self.calls.len()
    }
}
