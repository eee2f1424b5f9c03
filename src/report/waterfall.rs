//! A span tree as a waterfall, and what follows from it.

use std::ops::Range;
use std::time::Duration;

use console::{Alignment, pad_str, style};

use super::text::{DOT, duration, joined, line, model_calls, printable, tokens};
use crate::conversation::{Span, SpanKind};
use crate::privacy;
use crate::results::counted;
use crate::trace::{Handoff, Tree};

const BAR_CELLS: usize = 24;
const NAME_WIDTH: usize = 44;
const DEEPEST_INDENT: usize = 10;
const LISTED_FACTS: usize = 10;
const FACT_CHARS: usize = 300;

pub fn render(out: &mut String, tree: &Tree) {
    let (start, end) = tree.extent();
    for node in &tree.nodes {
        let span = node.span;
        let offset = duration(Duration::from_nanos(span.start_ns - start));
        let took = duration(span.duration());
        let status = match span.error {
            Some(_) => style("error").red(),
            None => style("ok   ").dim(),
        };
        let name = "  ".repeat(node.depth.min(DEEPEST_INDENT)) + &printable(&name_of(span));
        let name = pad_str(&name, NAME_WIDTH, Alignment::Left, Some("…"));
        line!(out, "  {offset:>8} {took:>8} {status} {name} {}", bar(span, start..end));
    }
    for Fact { label, text } in facts(tree) {
        line!(out, "  {} {}", style(format!("{label}:")).bold(), printable(&text));
    }
}

/// Where a span begins and ends within the `whole` of its tree, as shares from 0 to 1.
pub fn position(span: &Span, whole: Range<u64>) -> Range<f64> {
    let length = (whole.end - whole.start).max(1) as f64;
    let share = |time: u64| (time.saturating_sub(whole.start) as f64 / length).min(1.0);
    share(span.start_ns)..share(span.end_ns)
}

fn bar(span: &Span, whole: Range<u64>) -> String {
    let position = position(span, whole);
    let first = ((position.start * BAR_CELLS as f64) as usize).min(BAR_CELLS - 1);
    let end = (position.end * BAR_CELLS as f64).round() as usize;
    let cells = end.saturating_sub(first).max(1);
    let solid = style("█".repeat(cells));
    let bar = match span.kind {
        _ if span.error.is_some() => solid.red(),
        SpanKind::Model => solid.blue(),
        SpanKind::Tool | SpanKind::Handoff => solid.green(),
        _ => style("▒".repeat(cells)).dim(),
    };
    format!("{}{bar}", " ".repeat(first))
}

/// The span's name, masked, with its MCP server.
pub fn name_of(span: &Span) -> String {
    match &span.server {
        Some(server) => privacy::mask(&format!("{} @ {server}", span.name)).into(),
        None => privacy::mask(&span.name).into(),
    }
}

/// A labelled line, with credentials masked.
pub struct Fact {
    pub label: &'static str,
    pub text: String,
}

/// The lines that sum a tree up.
pub fn facts(tree: &Tree) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut add = |label: &'static str, mut texts: Vec<String>| {
        if texts.len() > LISTED_FACTS {
            let unlisted = texts.split_off(LISTED_FACTS).len();
            texts.push(format!("and {unlisted} more"));
        }
        for text in texts {
            let text = privacy::excerpt(&text, FACT_CHARS);
            facts.push(Fact { label, text });
        }
    };
    add("usage", vec![usage(tree)]);
    add("time", vec![time_split(tree)]);
    add("hand-off", tree.handoffs().into_iter().map(handoff).collect());
    add("retried", tree.retried_model_calls().into_iter().map(failure).collect());
    add("root cause", tree.root_causes().into_iter().map(failure).collect());
    facts
}

fn usage(tree: &Tree) -> String {
    let usage = tree.usage();
    joined([
        usage.total_tokens.map(tokens),
        usage.model_calls.map(model_calls),
        Some(counted(tree.runs_of(&[SpanKind::Tool]).len(), "tool run")),
    ])
}

fn time_split(tree: &Tree) -> String {
    let split = tree.time_split();
    let [model, tool, other] = [split.model, split.tool, split.other].map(duration);
    format!("model {model}{DOT}tool {tool}{DOT}other {other}")
}

fn handoff(handoff: Handoff) -> String {
    let mut text = format!("{} → {}", handoff.from.unwrap_or("?"), handoff.to.unwrap_or("?"));
    if handoff.straight_back {
        text += " (straight back, having done nothing)";
    }
    text
}

fn failure(span: &Span) -> String {
    match &span.error {
        Some(error) if !error.is_empty() => format!("{}{DOT}{error}", span.label()),
        _ => span.label().into(),
    }
}
