//! Holds received spans until their sample claims them, in bounded memory.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::dialects::{Message, Received, Role};
use super::tree::Tree;
use crate::conversation::{Span, SpanKind, TraceParent, unix_ns};

/// The budget for spans that no sample is waiting for, and the budget for each turn's.
const MAX_BYTES: usize = 64 << 20;
/// JavaScript's clock is coarse, and can date a span a moment before its request.
const CLOCK_ERROR_NS: u64 = 1_000_000;

/// How a span outside a turn's own trace can name the turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tie {
    Conversation(String),
    Link(u128),
}

#[derive(Default)]
struct Trace {
    spans: Vec<Received>,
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

/// What a conversation's spans are found by.
pub struct Query {
    pub conversation_id: Option<String>,
    pub turns: Vec<TurnStart>,
}

pub struct TurnStart {
    pub traceparent: Option<TraceParent>,
    pub time_ns: u64,
}

/// The spans found for one turn.
#[derive(Default)]
pub struct Found<'a> {
    pub spans: Vec<&'a Received>,
    /// The kinds of the spans whose parent has not come.
    pub orphans: Vec<SpanKind>,
    pub over_limit: bool,
}

impl Found<'_> {
    /// One outermost span may lack its parent for good, when a gateway that exports elsewhere stands before the agent.
    pub fn is_partial(&self) -> bool {
        !matches!(self.orphans[..], [] | [SpanKind::Agent | SpanKind::Other])
    }
}

impl Inbox {
    /// Keeps a turn's trace from eviction until [`Self::forget`].
    pub fn expect(&mut self, trace_id: u128) {
        let trace = self.traces.entry(trace_id).or_default();
        if let Some(arrival) = trace.arrival.take() {
            self.unclaimed.remove(&arrival);
            self.unclaimed_bytes -= trace.bytes;
        }
    }

    pub fn deliver(&mut self, batch: Vec<Received>) {
        self.last_export_ns = unix_ns(jiff::Timestamp::now());
        for mut received in batch {
            drop_history(&mut received.prompt);
            self.add(received);
            while self.unclaimed_bytes > MAX_BYTES
                && let Some((_, oldest)) = self.unclaimed.pop_first()
            {
                self.forget(oldest);
            }
        }
    }

    fn add(&mut self, received: Received) {
        let trace_id = received.trace_id;
        if !self.traces.contains_key(&trace_id) {
            self.arrivals += 1;
            self.unclaimed.insert(self.arrivals, trace_id);
        }
        let trace = self.traces.entry(trace_id).or_insert_with(|| Trace {
            arrival: Some(self.arrivals),
            ..Trace::default()
        });
        if trace.bytes > MAX_BYTES {
            return;
        }
        let bytes = bytes_of(&received);
        trace.bytes += bytes;
        if trace.arrival.is_some() {
            self.unclaimed_bytes += bytes;
            for tie in ties_of(&received) {
                trace.ties.entry(tie.clone()).or_default().insert(received.span.id);
                self.tied.entry(tie).or_default().insert(trace_id);
            }
        }
        trace.spans.push(received);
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
            let Some(traces) = self.tied.get_mut(&tie) else {
                continue;
            };
            traces.remove(&trace_id);
            if traces.is_empty() {
                self.tied.remove(&tie);
            }
        }
    }

    /// The spans of each turn: by its `traceparent`, by a link to it, and by conversation id and time.
    pub fn find(&self, query: &Query) -> Vec<Found<'_>> {
        let mut found: Vec<Found> = query.turns.iter().map(|turn| self.find_by_trace(turn)).collect();
        if let Some(id) = &query.conversation_id {
            for subtree in self.subtrees(&Tie::Conversation(id.clone())) {
                let began = subtree[0].span.start_ns.saturating_add(CLOCK_ERROR_NS);
                let turn = query.turns.iter().rposition(|turn| turn.time_ns <= began);
                if let Some(found) = found.get_mut(turn.unwrap_or(0)) {
                    found.spans.extend(subtree);
                }
            }
        }
        for found in &mut found {
            let mut ids = HashSet::new();
            found.spans.retain(|one| ids.insert(one.span.id));
        }
        found
    }

    fn find_by_trace(&self, turn: &TurnStart) -> Found<'_> {
        let mut found = Found::default();
        let Some(traceparent) = turn.traceparent else {
            return found;
        };
        if let Some(own) = self.traces.get(&traceparent.trace_id) {
            let ids: HashSet<u64> = own.spans.iter().map(|one| one.span.id).collect();
            let is_orphan = |span: &&Span| {
                span.parent
                    .is_some_and(|id| id != traceparent.span_id && !ids.contains(&id))
            };
            found.orphans = own
                .spans
                .iter()
                .map(|one| &one.span)
                .filter(is_orphan)
                .map(|span| span.kind)
                .collect();
            found.spans.extend(&own.spans);
            found.over_limit = own.bytes > MAX_BYTES;
        }
        found
            .spans
            .extend(self.subtrees(&Tie::Link(traceparent.trace_id)).into_iter().flatten());
        found
    }

    /// Each marked span with what hangs below it, and no more, since one trace can serve many samples.
    fn subtrees(&self, tie: &Tie) -> Vec<Vec<&Received>> {
        let mut subtrees: Vec<Vec<&Received>> = Vec::new();
        for trace_id in self.tied.get(tie).into_iter().flatten() {
            let Some(trace) = self.traces.get(trace_id) else {
                continue;
            };
            let Some(marked) = trace.ties.get(tie) else { continue };
            let by_id: HashMap<u64, &Received> = trace.spans.iter().map(|one| (one.span.id, one)).collect();
            let tree = Tree::new(trace.spans.iter().map(|one| &one.span));
            let mut nodes = tree.nodes.iter().peekable();
            while let Some(root) = nodes.find(|node| marked.contains(&node.span.id)) {
                let mut subtree = vec![by_id[&root.span.id]];
                while let Some(below) = nodes.next_if(|node| node.depth > root.depth) {
                    subtree.push(by_id[&below.span.id]);
                }
                subtrees.push(subtree);
            }
        }
        subtrees
    }
}

fn ties_of(received: &Received) -> impl Iterator<Item = Tie> {
    let conversation = received.conversation_id.clone().map(Tie::Conversation);
    received
        .linked_traces
        .iter()
        .copied()
        .map(Tie::Link)
        .chain(conversation)
}

/// Each prompt repeats all before it. A turn needs only the model's last reply and what followed.
fn drop_history(prompt: &mut Vec<Message>) {
    let is_reply = |message: &Message| message.role == Role::Assistant;
    let Some(end) = prompt.iter().rposition(is_reply) else {
        return prompt.clear();
    };
    let before_reply = prompt[..end].iter().rposition(|message| !is_reply(message));
    prompt.drain(..before_reply.map_or(0, |at| at + 1));
    prompt.shrink_to_fit();
}

/// About how much memory it takes to keep.
fn bytes_of(received: &Received) -> usize {
    let as_json = serde_json::to_vec(&(&received.span, &received.prompt, &received.reply));
    size_of::<Trace>()
        + size_of::<Received>()
        + 256 * received.linked_traces.len()
        + 64 * received.span.attributes.len()
        + as_json.map_or(0, |json| json.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_of_no_sample_are_dropped_and_a_turns_own_are_kept() {
        let span = |trace_id: u128| Received {
            trace_id,
            conversation_id: Some(trace_id.to_string()),
            linked_traces: vec![trace_id],
            span: Span {
                id: 1,
                name: "x".repeat(10_000),
                ..Span::default()
            },
            ..Received::default()
        };
        let mut inbox = Inbox::default();
        inbox.expect(0);
        inbox.deliver(vec![span(1)]);
        inbox.expect(1);
        for trace_id in 0..8000 {
            inbox.deliver(vec![span(trace_id)]);
        }
        let kept = MAX_BYTES / 10_000;
        assert!(inbox.traces.len() <= kept && inbox.tied.len() <= 2 * kept && inbox.unclaimed.len() <= kept);
        assert_eq!(inbox.traces[&0].spans.len(), 1);
        assert_eq!(inbox.traces[&1].spans.len(), 2);
        assert!(!inbox.traces.contains_key(&2) && inbox.traces.contains_key(&7999));
    }
}
