//! Holds received spans until their sample claims them, in bounded memory.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Tree;
use super::otlp::Received;
use crate::conversation::{Span, SpanKind, Turn, unix_ns};

/// The budget for spans that no sample is waiting for, and the budget for each turn's.
const MAX_BYTES: usize = 64 << 20;

/// How a span outside a turn's own trace can name the turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tie {
    Conversation(String),
    Link(u128),
}

#[derive(Default)]
struct Trace {
    spans: Vec<Span>,
    /// The spans that each tie marks. Their descendants go with them.
    ties: HashMap<Tie, HashSet<u64>>,
    bytes: usize,
    /// Its place in the order of eviction. A turn's own trace has none.
    arrival: Option<u64>,
}

#[derive(Default)]
pub struct Inbox {
    traces: HashMap<u128, Trace>,
    tied: HashMap<Tie, HashSet<u128>>,
    unclaimed: BTreeMap<u64, u128>,
    unclaimed_bytes: usize,
    arrivals: u64,
    /// When the latest export came in.
    pub last_export_ns: u64,
}

/// The spans found for one turn.
#[derive(Default)]
pub struct Found {
    pub spans: Vec<Span>,
    /// The kinds of the spans whose parent has not come.
    pub orphans: Vec<SpanKind>,
    pub over_limit: bool,
}

impl Found {
    /// One outermost span may lack its parent for good, when a gateway that exports elsewhere stands before the agent.
    pub fn is_partial(&self) -> bool {
        !matches!(self.orphans[..], [] | [SpanKind::Agent | SpanKind::Other])
    }
}

impl Inbox {
    /// Keeps a turn's trace from eviction until [`Self::forget`].
    pub fn expect(&mut self, trace_id: u128) {
        self.traces.entry(trace_id).or_default();
    }

    pub fn deliver(&mut self, batch: Vec<Received>) {
        self.last_export_ns = unix_ns(jiff::Timestamp::now());
        for Received {
            trace_id,
            conversation_id,
            linked_traces,
            span,
        } in batch
        {
            let trace = self.traces.entry(trace_id).or_insert_with(|| {
                self.arrivals += 1;
                self.unclaimed.insert(self.arrivals, trace_id);
                Trace {
                    arrival: Some(self.arrivals),
                    ..Trace::default()
                }
            });
            if trace.bytes > MAX_BYTES {
                continue;
            }
            let bytes = size_of::<Trace>()
                + size_of::<Span>()
                + 256 * linked_traces.len()
                + 64 * span.attributes.len()
                + serde_json::to_vec(&span).map_or(0, |json| json.len());
            trace.bytes += bytes;
            if trace.arrival.is_some() {
                self.unclaimed_bytes += bytes;
                for tie in conversation_id
                    .map(Tie::Conversation)
                    .into_iter()
                    .chain(linked_traces.into_iter().map(Tie::Link))
                {
                    trace.ties.entry(tie.clone()).or_default().insert(span.id);
                    self.tied.entry(tie).or_default().insert(trace_id);
                }
            }
            trace.spans.push(span);
            while self.unclaimed_bytes > MAX_BYTES
                && let Some((_, oldest)) = self.unclaimed.pop_first()
            {
                self.forget(oldest);
            }
        }
    }

    pub fn forget(&mut self, trace_id: u128) {
        let Some(trace) = self.traces.remove(&trace_id) else {
            return;
        };
        if let Some(arrival) = trace.arrival {
            self.unclaimed.remove(&arrival);
            self.unclaimed_bytes -= trace.bytes;
        }
        for tie in trace.ties.into_keys() {
            if self
                .tied
                .get_mut(&tie)
                .is_some_and(|traces| traces.remove(&trace_id) && traces.is_empty())
            {
                self.tied.remove(&tie);
            }
        }
    }

    /// The spans of each turn: by its `traceparent`, else by a link to it, else by conversation id and time.
    pub fn find(&self, conversation_id: Option<&str>, turns: &[&Turn]) -> Vec<Found> {
        let mut by_time: Vec<Vec<Span>> = vec![Vec::new(); turns.len()];
        for subtree in conversation_id
            .into_iter()
            .flat_map(|id| self.subtrees(Tie::Conversation(id.into())))
        {
            let began = subtree.first().map_or(0, |root| root.start_ns);
            // JavaScript's clock is coarse, and can date a span a moment before its request.
            let turn = turns
                .iter()
                .rposition(|turn| unix_ns(turn.started_at) <= began.saturating_add(1_000_000));
            by_time
                .get_mut(turn.unwrap_or_default())
                .into_iter()
                .for_each(|spans| spans.extend_from_slice(&subtree));
        }
        let for_turn = |(turn, by_time): (&&Turn, Vec<Span>)| {
            let Some(parent) = turn.traceparent else {
                return Found::default();
            };
            let own = self.traces.get(&parent.trace_id);
            let mut spans = own.map(|trace| trace.spans.clone()).unwrap_or_default();
            let ids: HashSet<u64> = spans.iter().map(|span| span.id).chain([parent.span_id]).collect();
            let orphans = spans
                .iter()
                .filter(|span| span.parent.is_some_and(|parent| !ids.contains(&parent)))
                .map(|span| span.kind)
                .collect();
            spans.extend(
                self.subtrees(Tie::Link(parent.trace_id))
                    .into_iter()
                    .flatten()
                    .chain(by_time),
            );
            let mut seen = HashSet::new();
            spans.retain(|span| seen.insert(span.id));
            Found {
                spans,
                orphans,
                over_limit: own.is_some_and(|trace| trace.bytes > MAX_BYTES),
            }
        };
        turns.iter().zip(by_time).map(for_turn).collect()
    }

    /// Only what hangs below a marked span, since one trace can serve many samples.
    fn subtrees(&self, tie: Tie) -> Vec<Vec<Span>> {
        let mut subtrees: Vec<Vec<Span>> = Vec::new();
        for trace in self
            .tied
            .get(&tie)
            .into_iter()
            .flatten()
            .filter_map(|id| self.traces.get(id))
        {
            let mut root_depth = None;
            for node in Tree::new(&trace.spans).nodes {
                root_depth = root_depth.filter(|depth| node.depth > *depth);
                if root_depth.is_none()
                    && trace
                        .ties
                        .get(&tie)
                        .is_some_and(|marked| marked.contains(&node.span.id))
                {
                    root_depth = Some(node.depth);
                    subtrees.push(Vec::new());
                }
                if let (Some(_), Some(subtree)) = (root_depth, subtrees.last_mut()) {
                    subtree.push(node.span.clone());
                }
            }
        }
        subtrees
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_of_no_sample_are_dropped_and_a_turns_own_are_kept() {
        let span = |trace_id: u128| {
            let span = Span {
                id: 1,
                name: "x".repeat(10_000),
                ..Span::default()
            };
            Received {
                trace_id,
                conversation_id: Some(trace_id.to_string()),
                linked_traces: vec![trace_id],
                span,
            }
        };
        let mut inbox = Inbox::default();
        inbox.expect(0);
        (0..8000).for_each(|trace_id| inbox.deliver(vec![span(trace_id)]));
        let kept = MAX_BYTES / 10_000;
        assert!(inbox.traces.len() <= kept && inbox.tied.len() <= 2 * kept && inbox.unclaimed.len() <= kept);
        assert!(
            inbox.traces[&0].spans.len() == 1 && !inbox.traces.contains_key(&1) && inbox.traces.contains_key(&7999)
        );
    }
}
