//! One sample on one timeline: messages, hand-offs, tool calls, failed checks and waterfalls.

use std::time::Duration;

use console::style;

use super::terminal::{failed_check, fault_detail};
use super::text::{duration, grouped, joined, line, mark, printable, quote};
use super::waterfall;
use crate::conversation::{CallStatus, Event, Speech, ToolCall, Turn};
use crate::privacy::{self, Content};
use crate::results::{Row, counted};
use crate::store::Record;
use crate::trace::Tree;

/// Each step of a turn as a label and its text, not yet masked.
pub fn timeline(turn: &Turn) -> Vec<(&'static str, String)> {
    let mut steps = vec![("user", turn.input.shown().to_owned())];
    let spoken = |Speech { author, text }: &Speech| {
        author
            .as_ref()
            .map_or_else(|| text.clone(), |author| format!("[{author}] {text}"))
    };
    let call_label = |call: &ToolCall| match call.status {
        CallStatus::Made => "call",
        CallStatus::AwaitingApproval => "waiting",
        CallStatus::Rejected => "rejected",
    };
    for event in &turn.events {
        steps.push(match event {
            Event::User(text) => ("user", text.clone()),
            Event::Thought(speech) => ("thought", spoken(speech)),
            Event::Remark(speech) => ("remark", spoken(speech)),
            Event::Answer(speech) => ("answer", spoken(speech)),
            Event::Call(call) | Event::Resumed(call) => (call_label(call), call.to_string()),
            Event::Handoff { from, to } => ("hand-off", format!("{} → {to}", from.as_deref().unwrap_or("?"))),
        });
        if let Event::Call(ToolCall {
            result: Some(result), ..
        })
        | Event::Resumed(ToolCall {
            result: Some(result), ..
        }) = event
        {
            steps.push(("result", result.to_string()));
        }
    }
    steps
}

/// `record` is `None` when the run's journal is not at hand.
pub fn render(out: &mut String, row: &Row, record: Option<&Record>) {
    let tokens = |total: Option<u64>| total.map(|total| format!("{} tokens", grouped(total)));
    let attempts = (row.attempts > 1).then(|| counted(row.attempts as usize, "attempt"));
    let about = joined([
        Some(format!("sample {}", row.sample)),
        Some(duration(Duration::from_millis(row.duration_ms))),
        tokens(row.usage.total_tokens),
        attempts,
    ]);
    line!(
        out,
        "{} {} {}",
        mark(row.status),
        style(printable(&row.id)).bold(),
        style(about).dim()
    );

    let failures_where = |out: &mut String, belongs: &dyn Fn(Option<u32>) -> bool| {
        for (at, failure) in row
            .failures
            .iter()
            .enumerate()
            .filter(|(_, failure)| belongs(failure.turn))
        {
            out.push_str(&mark(row.status).to_string());
            failed_check(
                out,
                failure,
                record.and_then(|record| record.misses.get(at)),
                Content::Shown,
            );
        }
    };
    let turns: Vec<&Turn> = record
        .iter()
        .flat_map(|record| record.conversation.all_turns())
        .collect();
    for (turn, number) in turns.iter().zip(1..) {
        line!(
            out,
            "\n{}",
            style(joined([
                Some(format!("Turn {number}")),
                Some(duration(turn.duration())),
                tokens(turn.usage.total_tokens)
            ]))
            .underlined()
        );
        timeline(turn)
            .iter()
            .for_each(|(label, text)| quote(out, label, &privacy::mask(text)));
        failures_where(out, &|turn| turn == Some(number));
        if !turn.spans.is_empty() {
            line!(out);
            waterfall::render(out, &Tree::new(&turn.spans));
        }
    }
    failures_where(out, &|turn| turn.is_none_or(|turn| turn as usize > turns.len()));
    if let Some(error) = &row.error {
        line!(
            out,
            "{}  {}",
            mark(crate::results::Status::Error),
            printable(&error.message)
        );
        record
            .and_then(Record::fault)
            .into_iter()
            .for_each(|fault| fault_detail(out, &fault.detail, Content::Shown));
    }
    line!(out);
}
