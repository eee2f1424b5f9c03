//! One sample on one timeline: messages, hand-offs, tool calls, failed checks and waterfalls.

use std::time::Duration;

use console::style;

use super::failure::{self, fault_detail};
use super::text::{DOT, duration, joined, line, mark, printable, quote, tokens};
use super::waterfall;
use crate::conversation::{CallStatus, Event, Speech, ToolCall, Turn, Usage};
use crate::privacy::{self, Content};
use crate::results::{Row, Status, counted};
use crate::store::Record;
use crate::trace::Tree;

/// One thing that happened in a turn.
pub struct Step {
    pub label: &'static str,
    /// Not yet masked.
    pub text: String,
}

pub fn timeline(turn: &Turn) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut add = |label: &'static str, text: String| steps.push(Step { label, text });
    add("user", turn.input.shown().to_owned());
    for event in &turn.events {
        match event {
            Event::User(text) => add("user", text.clone()),
            Event::Thought(speech) => add("thought", spoken(speech)),
            Event::Remark(speech) => add("remark", spoken(speech)),
            Event::Answer(speech) => add("answer", spoken(speech)),
            Event::Call(call) | Event::Resumed(call) => {
                add(call_label(call), call.to_string());
                if let Some(result) = &call.result {
                    add("result", result.to_string());
                }
            }
            Event::Handoff { from, to } => add("hand-off", format!("{} → {to}", from.as_deref().unwrap_or("?"))),
        }
    }
    steps
}

fn spoken(speech: &Speech) -> String {
    match &speech.author {
        Some(author) => format!("[{author}] {}", speech.text),
        None => speech.text.clone(),
    }
}

fn call_label(call: &ToolCall) -> &'static str {
    match call.status {
        CallStatus::Made => "call",
        CallStatus::Proposed => "proposed",
        CallStatus::AwaitingApproval => "waiting",
        CallStatus::Rejected => "rejected",
    }
}

/// `1.2 s · 340 tokens · 2 attempts`
pub fn sample_costs(row: &Row) -> String {
    let mut parts = vec![costs(Duration::from_millis(row.duration_ms), row.usage)];
    if row.attempts > 1 {
        parts.push(counted(row.attempts as usize, "attempt"));
    }
    parts.join(DOT)
}

pub fn turn_costs(turn: &Turn) -> String {
    costs(turn.duration(), turn.usage)
}

fn costs(time: Duration, usage: Usage) -> String {
    joined([Some(duration(time)), usage.total_tokens.map(tokens)])
}

/// `record` is `None` when the run's journal is not at hand.
pub fn render(out: &mut String, row: &Row, record: Option<&Record>) {
    let about = style(format!("sample {}{DOT}{}", row.sample, sample_costs(row))).dim();
    line!(out, "{} {} {about}", mark(row.status), style(printable(&row.id)).bold());

    // Each failed check follows its turn. Those that are left are about the whole conversation.
    let mut checks: Vec<_> = failure::all_of(row, record).collect();
    let turns = record.iter().flat_map(|record| record.conversation.all_turns());
    for (turn, number) in turns.zip(1..) {
        let title = format!("Turn {number}{DOT}{}", turn_costs(turn));
        line!(out, "\n{}", style(title).underlined());
        for step in timeline(turn) {
            quote(out, step.label, &privacy::mask(&step.text));
        }
        for check in checks.extract_if(.., |check| check.failure.turn == Some(number)) {
            failed_check(out, row, &check);
        }
        if !turn.spans.is_empty() {
            line!(out);
            waterfall::render(out, &Tree::new(&turn.spans));
        }
    }
    for check in checks {
        failed_check(out, row, &check);
    }

    if let Some(error) = &row.error {
        line!(out, "{}  {}", mark(Status::Error), printable(&error.message));
        if let Some(fault) = record.and_then(Record::fault) {
            fault_detail(out, &fault.detail, Content::Shown);
        }
    }
    line!(out);
}

fn failed_check(out: &mut String, row: &Row, check: &failure::Explained) {
    out.push_str(&mark(row.status).to_string());
    check.render(out, Content::Shown);
}
