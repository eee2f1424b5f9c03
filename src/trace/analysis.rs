//! What a span tree says: where a failure began, what was spent, and who handed off to whom.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::Tree;
use crate::conversation::{Span, SpanKind, Usage};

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

impl<'a> Tree<'a> {
    /// The failed spans with no failed span below them. Every other failure only passes one of these on.
    pub fn root_causes(&self) -> Vec<&'a Span> {
        let mut inherited = vec![false; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                inherited[parent] |= inherited[at] || node.span.error.is_some();
            }
        }
        self.spans()
            .zip(inherited)
            .filter(|(span, inherited)| span.error.is_some() && !inherited)
            .map(|(span, _)| span)
            .collect()
    }

    /// For each node, the outermost span that describes the same operation. Instrumentation often nests
    /// several: `call_llm` around `generate_content`, or a tool around its MCP request.
    fn outermost(&self) -> Vec<usize> {
        let above = self.nearest_ancestors(|span| span.kind != SpanKind::Other);
        let mut outermost: Vec<usize> = Vec::with_capacity(above.len());
        for (at, (span, above)) in self.spans().zip(above).enumerate() {
            let is_same = |outer: &Span| {
                outer.kind == span.kind && (span.kind == SpanKind::Model || outer.label() == span.label())
            };
            outermost.push(
                above
                    .filter(|&above| is_same(self.nodes[above].span))
                    .map_or(at, |above| outermost[above]),
            );
        }
        outermost
    }

    /// Each model call's innermost spans, by the position of its outermost. Several mean that it was retried.
    fn model_calls(&self) -> BTreeMap<usize, Vec<&'a Span>> {
        let (outermost, above) = (
            self.outermost(),
            self.nearest_ancestors(|span| span.kind == SpanKind::Model),
        );
        let models = || (0..self.nodes.len()).filter(|&at| self.nodes[at].span.kind == SpanKind::Model);
        let wrappers: BTreeSet<usize> = models()
            .filter(|&at| outermost[at] != at)
            .filter_map(|at| above[at])
            .collect();
        let mut calls: BTreeMap<usize, Vec<&Span>> = BTreeMap::new();
        for at in models().filter(|at| !wrappers.contains(at)) {
            calls.entry(outermost[at]).or_default().push(self.nodes[at].span);
        }
        calls
    }

    /// One span for each run of the given kinds, in the order they began.
    pub fn runs_of(&self, kinds: &[SpanKind]) -> Vec<&'a Span> {
        let outer = self
            .spans()
            .zip(self.outermost())
            .enumerate()
            .filter(|(at, (span, outermost))| at == outermost && span.kind != SpanKind::Model);
        let inner_models = kinds
            .contains(&SpanKind::Model)
            .then(|| self.model_calls().into_values().flatten());
        let mut runs: Vec<&Span> = outer
            .map(|(_, (span, _))| span)
            .chain(inner_models.into_iter().flatten())
            .filter(|span| kinds.contains(&span.kind))
            .collect();
        runs.sort_by_key(|span| span.start_ns);
        runs
    }

    /// Usage rolled up from the model calls, each counted once.
    pub fn usage(&self) -> Usage {
        let of = |span: &Span| {
            // A call that failed and reports no tokens spent none.
            let none = span.error.as_ref().map(|_| 0);
            Usage::of_one_call(span.input_tokens.or(none), span.output_tokens.or(none), None)
        };
        let per_call = self.model_calls().into_iter().filter_map(|(outermost, attempts)| {
            let inner = attempts.into_iter().map(of).reduce(|a, b| a + b)?;
            Some(if inner.total_tokens.is_some() {
                inner
            } else {
                Usage {
                    model_calls: inner.model_calls,
                    ..of(self.nodes[outermost].span)
                }
            })
        });
        per_call.reduce(|a, b| a + b).unwrap_or_default()
    }

    /// Each moment goes to the deepest model or tool span that was running, so that overlaps count once.
    pub fn time_split(&self) -> TimeSplit {
        let timed = self.nodes.iter().enumerate().filter(|(_, node)| {
            matches!(node.span.kind, SpanKind::Model | SpanKind::Tool) && node.span.start_ns < node.span.end_ns
        });
        let mut edges: Vec<(u64, (usize, usize))> = timed
            .flat_map(|(at, node)| [node.span.start_ns, node.span.end_ns].map(|time| (time, (node.depth, at))))
            .collect();
        edges.sort_unstable();

        let (mut split, mut running) = (TimeSplit::default(), BTreeSet::<(usize, usize)>::new());
        let (start, end) = self.extent();
        let mut since = start;
        for (time, span) in edges {
            if let Some(&(_, deepest)) = running.last() {
                let share = if self.nodes[deepest].span.kind == SpanKind::Model {
                    &mut split.model
                } else {
                    &mut split.tool
                };
                *share += Duration::from_nanos(time - since);
            }
            since = time;
            if !running.remove(&span) {
                running.insert(span);
            }
        }
        TimeSplit {
            other: Duration::from_nanos(end - start).saturating_sub(split.model + split.tool),
            ..split
        }
    }

    /// The failed model calls that were followed by another call to the same model.
    pub fn retried_model_calls(&self) -> Vec<&'a Span> {
        let calls = self.runs_of(&[SpanKind::Model]);
        let last_start: HashMap<&str, u64> = calls.iter().map(|call| (call.label(), call.start_ns)).collect();
        calls
            .into_iter()
            .filter(|call| {
                call.error.is_some()
                    && last_start
                        .get(call.label())
                        .is_some_and(|start| *start > call.start_ns && *start >= call.end_ns)
            })
            .collect()
    }

    pub fn handoffs(&self) -> Vec<Handoff<'a>> {
        let owners = self.owners();
        let steps = self.runs_of(&[SpanKind::Agent, SpanKind::Tool, SpanKind::Handoff]);
        let mut handoffs: Vec<(Handoff, bool)> = Vec::new();
        for span in steps {
            match (span.kind, handoffs.last_mut()) {
                (SpanKind::Handoff, _) => {
                    let named = span
                        .args
                        .as_ref()
                        .and_then(|args| args["agent_name"].as_str())
                        .or(span.name.strip_prefix("handoff to "));
                    handoffs.push((
                        Handoff {
                            from: owners.get(&span.id).copied(),
                            to: named,
                            straight_back: false,
                        },
                        false,
                    ));
                }
                (SpanKind::Agent, Some((handoff, _))) => handoff.to = handoff.to.or(Some(span.label())),
                (SpanKind::Tool, Some((_, used_tool))) => *used_tool = true,
                _ => {}
            }
        }
        for at in 1..handoffs.len() {
            let (there, used_tool) = &handoffs[at - 1];
            handoffs[at].0.straight_back = !used_tool && there.from.is_some() && handoffs[at].0.to == there.from;
        }
        handoffs.into_iter().map(|(handoff, _)| handoff).collect()
    }

    /// The agent that made the last model call.
    pub fn last_speaker(&self) -> Option<&'a str> {
        self.owners().get(&self.runs_of(&[SpanKind::Model]).last()?.id).copied()
    }

    /// The agent in whose span each span ran, by span id.
    fn owners(&self) -> HashMap<u64, &'a str> {
        let agents = self.nearest_ancestors(|span| span.kind == SpanKind::Agent);
        self.spans()
            .zip(agents)
            .filter_map(|(span, agent)| Some((span.id, self.nodes[agent?].span.label())))
            .collect()
    }
}
