//! A span tree as a waterfall, and what follows from it.

use std::time::Duration;

use console::{Alignment, pad_str, style};

use super::text::{duration, grouped, joined, line, printable};
use crate::conversation::{Span, SpanKind};
use crate::privacy;
use crate::results::counted;
use crate::trace::{Handoff, TimeSplit, Tree};

const BAR_CELLS: usize = 24;
const NAME_WIDTH: usize = 44;
const DEEPEST_INDENT: usize = 10;

pub fn render(out: &mut String, tree: &Tree) {
    let (start, end) = tree.extent();
    let cell = |time: u64| {
        (time.saturating_sub(start) as f64 / (end - start).max(1) as f64 * BAR_CELLS as f64).min(BAR_CELLS as f64)
    };
    for node in &tree.nodes {
        let span = node.span;
        let first = (cell(span.start_ns) as usize).min(BAR_CELLS - 1);
        let cells = (cell(span.end_ns).round() as usize).saturating_sub(first).max(1);
        let bar = match (&span.error, span.kind) {
            (Some(_), _) => style("█".repeat(cells)).red(),
            (_, SpanKind::Model) => style("█".repeat(cells)).blue(),
            (_, SpanKind::Tool | SpanKind::Handoff) => style("█".repeat(cells)).green(),
            _ => style("▒".repeat(cells)).dim(),
        };
        let status = if span.error.is_some() {
            style("error").red()
        } else {
            style("ok   ").dim()
        };
        let name = "  ".repeat(node.depth.min(DEEPEST_INDENT)) + &printable(&name_of(span));
        let (offset, took) = (
            duration(Duration::from_nanos(span.start_ns - start)),
            duration(span.duration()),
        );
        line!(
            out,
            "  {offset:>8} {took:>8} {status} {} {}{bar}",
            pad_str(&name, NAME_WIDTH, Alignment::Left, Some("…")),
            " ".repeat(first)
        );
    }
    for (label, text) in facts(tree) {
        line!(out, "  {} {}", style(format!("{label}:")).bold(), printable(&text));
    }
}

/// The span's name, masked, with its MCP server.
pub fn name_of(span: &Span) -> String {
    privacy::mask(
        &span
            .server
            .as_ref()
            .map_or_else(|| span.name.clone(), |server| format!("{} @ {server}", span.name)),
    )
    .into()
}

/// Labelled lines that sum a tree up, with credentials masked.
pub fn facts(tree: &Tree) -> Vec<(&'static str, String)> {
    const LISTED: usize = 10;
    let (usage, TimeSplit { model, tool, other }) = (tree.usage(), tree.time_split());
    let tokens = usage.total_tokens.map(|tokens| format!("{} tokens", grouped(tokens)));
    let tools = counted(tree.runs_of(&[SpanKind::Tool]).len(), "tool run");
    let mut facts = vec![
        (
            "usage",
            joined([
                tokens,
                usage.model_calls.map(|calls| counted(calls as usize, "model call")),
                Some(tools),
            ]),
        ),
        (
            "time",
            format!(
                "model {} · tool {} · other {}",
                duration(model),
                duration(tool),
                duration(other)
            ),
        ),
    ];
    let handoff = |Handoff {
                       from,
                       to,
                       straight_back,
                   }: Handoff| {
        let note = if straight_back {
            " (straight back, having done nothing)"
        } else {
            ""
        };
        format!("{} → {}{note}", from.unwrap_or("?"), to.unwrap_or("?"))
    };
    let failure = |span: &Span| {
        joined([
            Some(span.label().into()),
            span.error.clone().filter(|error| !error.is_empty()),
        ])
    };
    let lists: [(&str, Vec<String>); 3] = [
        ("hand-off", tree.handoffs().into_iter().map(handoff).collect()),
        ("retried", tree.retried_model_calls().into_iter().map(failure).collect()),
        ("root cause", tree.root_causes().into_iter().map(failure).collect()),
    ];
    for (label, items) in lists {
        facts.extend(
            items
                .iter()
                .take(LISTED)
                .map(|text| (label, privacy::excerpt(text, 300))),
        );
        facts.extend((items.len() > LISTED).then(|| (label, format!("and {} more", items.len() - LISTED))));
    }
    facts
}
