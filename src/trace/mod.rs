//! The agent's own spans: receiving them, reading their dialects, and what follows from their tree.

mod analysis;
mod dialect;
mod inbox;
pub mod otlp;
mod receiver;
mod tree;

pub use analysis::{Handoff, TimeSplit};
pub use receiver::Receiver;
pub use tree::Tree;

use crate::conversation::{CallStatus, Event, Known, Origin, Source, Span, SpanKind, ToolCall, Turn};

/// Gives `turn` its spans, and fills in from them what the agent's protocol hid.
pub fn attach(turn: &mut Turn, mut spans: Vec<Span>) {
    // ADK opens a tool span even for a call that only asks for approval, or is rejected.
    let did_not_run = |span: &Span| {
        turn.events.iter().any(|event| matches!(event, Event::Call(call) | Event::Resumed(call) if call.status != CallStatus::Made && span.call_id.as_ref() == Some(&call.id)))
    };
    for span in spans.iter_mut().filter(|span| did_not_run(span)) {
        (span.kind, span.error) = (SpanKind::Other, None);
    }

    let tree = Tree::new(&spans);
    // Spans of a web framework alone say nothing about tools.
    if spans.iter().any(|span| span.kind != SpanKind::Other) {
        turn.merge(Source {
            origin: Origin::Spans,
            events: calls_of(&tree),
            usage: tree.usage(),
            known: Known::ALL,
            answered_by: tree.last_speaker().map(str::to_owned),
        });
    }
    turn.spans = spans;
}

fn calls_of(tree: &Tree) -> Vec<Event> {
    let (mut batch, mut batch_end) = (0, 0);
    let to_call = |span: &Span| {
        // Runs that overlap were parallel.
        batch += u32::from(span.start_ns >= batch_end);
        batch_end = span.end_ns.max(batch_end);
        let id = span.call_id.clone().unwrap_or_default();
        Event::Call(ToolCall {
            id,
            name: span.label().into(),
            args: span.args.as_deref().cloned(),
            result: span.result.as_deref().cloned(),
            status: CallStatus::Made,
            batch: Some(batch),
        })
    };
    tree.runs_of(&[SpanKind::Tool, SpanKind::Handoff])
        .into_iter()
        .map(to_call)
        .collect()
}
