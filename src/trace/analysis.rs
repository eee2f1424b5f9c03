//! What a span tree says: where a failure began, where the time went, and who handed off to whom.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::tree::Tree;
use crate::conversation::{Span, SpanKind};

/// Wall time by what the agent was doing. The three add up to the tree's extent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeSplit {
    pub model: Duration,
    pub tool: Duration,
    pub other: Duration,
}

#[derive(Debug, PartialEq)]
pub struct Handoff<'a> {
    pub from: Option<&'a str>,
    pub to: Option<&'a str>,
    /// It returns to the previous agent, and the one that hands back has used no tool.
    pub straight_back: bool,
}

/// A model or tool span. Deeper ones sort later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Activity {
    depth: usize,
    position: usize,
    kind: SpanKind,
}

impl<'a> Tree<'a> {
    /// The failed spans with no failed span below them. Every other failure only passes one of these on.
    pub fn root_causes(&self) -> Vec<&'a Span> {
        let mut has_failure_below = vec![false; self.nodes.len()];
        let mut causes = Vec::new();
        for (at, node) in self.nodes.iter().enumerate().rev() {
            let has_failed = node.span.error.is_some();
            if has_failed && !has_failure_below[at] {
                causes.push(node.span);
            }
            if let Some(parent) = node.parent {
                has_failure_below[parent] |= has_failed || has_failure_below[at];
            }
        }
        causes.reverse();
        causes
    }

    /// Each moment goes to the deepest model or tool span that was running, so that overlaps count once.
    pub fn time_split(&self) -> TimeSplit {
        let mut starts_and_ends = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            let span = node.span;
            if matches!(span.kind, SpanKind::Model | SpanKind::Tool) && span.start_ns < span.end_ns {
                let activity = Activity {
                    depth: node.depth,
                    position,
                    kind: span.kind,
                };
                starts_and_ends.extend([(span.start_ns, activity), (span.end_ns, activity)]);
            }
        }
        starts_and_ends.sort_unstable();

        let (mut since, end) = self.extent();
        let mut split = TimeSplit::default();
        let mut running: BTreeSet<Activity> = BTreeSet::new();
        for (time, activity) in starts_and_ends {
            let passed = Duration::from_nanos(time - since);
            match running.last() {
                Some(deepest) if deepest.kind == SpanKind::Model => split.model += passed,
                Some(_) => split.tool += passed,
                None => split.other += passed,
            }
            since = time;
            if !running.remove(&activity) {
                running.insert(activity);
            }
        }
        split.other += Duration::from_nanos(end - since);
        split
    }

    /// The failed model calls that were followed by another call to the same model.
    pub fn retried_model_calls(&self) -> Vec<&'a Span> {
        let mut calls = self.runs_of(&[SpanKind::Model]);
        let last_starts: HashMap<&str, u64> = calls.iter().map(|call| (call.label(), call.start_ns)).collect();
        calls.retain(|call| {
            let last_start = last_starts[call.label()];
            call.error.is_some() && last_start > call.start_ns && last_start >= call.end_ns
        });
        calls
    }

    pub fn handoffs(&self) -> Vec<Handoff<'a>> {
        let agents = self.nearest_ancestors(|span| span.kind == SpanKind::Agent);
        let runs = self.runs_of(&[SpanKind::Agent, SpanKind::Tool, SpanKind::Handoff]);
        let mut handoffs = Vec::new();
        // The agent that handed off last, until a tool runs.
        let mut just_left = None;
        for (at, span) in runs.iter().enumerate() {
            if span.kind == SpanKind::Tool {
                just_left = None;
            } else if span.kind == SpanKind::Handoff {
                let from = agents.get(&span.id).map(|agent| agent.label());
                let to = target_of(span, &runs[at + 1..]);
                handoffs.push(Handoff {
                    from,
                    to,
                    straight_back: to.is_some() && to == just_left,
                });
                just_left = from;
            }
        }
        handoffs
    }
}

/// The agent that a hand-off names, or else the next to begin.
fn target_of<'a>(handoff: &'a Span, later: &[&'a Span]) -> Option<&'a str> {
    let in_arguments = handoff.args.as_ref().and_then(|args| args["agent_name"].as_str());
    if let Some(named) = in_arguments.or(handoff.name.strip_prefix("handoff to ")) {
        return Some(named);
    }
    let next = later.iter().find(|span| span.kind != SpanKind::Tool)?;
    (next.kind == SpanKind::Agent).then(|| next.label())
}
