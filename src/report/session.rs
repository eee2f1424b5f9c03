//! One sample on one timeline: messages, hand-offs, tool calls, failed checks and waterfalls.

use std::time::Duration;

use console::style;

use super::failure::{self, fault_detail};
use super::text::{DOT, duration, joined, line, mark, printable, quote, tokens};
use super::waterfall;
use crate::conversation::{CallStatus, Event, Fault, Speech, ToolCall, Turn, Usage};
use crate::privacy::{self, Content};
use crate::results::{Replay, Row, Status, counted};
use crate::store::Record;
use crate::tape::Exchange;
use crate::trace::Tree;

/// One thing that happened in a turn.
pub struct Step<'a> {
    pub label: &'static str,
    /// The agent that spoke, if it is known.
    pub author: Option<&'a str>,
    /// Not yet masked.
    pub text: String,
}

impl<'a> Step<'a> {
    fn new(label: &'static str, text: impl ToString) -> Self {
        Self {
            label,
            author: None,
            text: text.to_string(),
        }
    }

    fn spoken(label: &'static str, speech: &'a Speech) -> Self {
        Self {
            author: speech.author.as_deref(),
            ..Self::new(label, &speech.text)
        }
    }
}

/// The requests to its model that the agent made in a turn, if the model proxy saw them.
pub fn model_calls(record: &Record, turn: u32) -> Vec<Step<'_>> {
    let exchanges = record.tape.iter().flat_map(|tape| tape.agent.iter());
    let of_turn = exchanges.filter(|exchange| exchange.turn == turn);
    of_turn
        .map(|exchange| Step::new("model", model_call(exchange)))
        .collect()
}

/// Why a replayed sample went on live, unless that was its error.
pub fn replay_miss(record: &Record) -> Option<&Fault> {
    let miss = record.tape.as_ref()?.miss.as_deref()?;
    let is_the_error = record.row.error.as_ref().is_some_and(|error| error.kind == miss.kind);
    (!is_the_error).then_some(miss)
}

pub fn timeline(turn: &Turn) -> Vec<Step<'_>> {
    let mut steps = vec![Step::new("user", turn.input.shown())];
    for attachment in &turn.attachments {
        steps.push(Step::new("attached", &attachment.name));
    }
    for event in &turn.events {
        match event {
            Event::User(text) => steps.push(Step::new("user", text)),
            Event::Thought(speech) => steps.push(Step::spoken("thought", speech)),
            Event::Remark(speech) => steps.push(Step::spoken("remark", speech)),
            Event::Answer(speech) => steps.push(Step::spoken("answer", speech)),
            Event::Call(call) | Event::Resumed(call) => {
                steps.push(Step::new(call_label(call), call));
                if let Some(result) = &call.result {
                    steps.push(Step::new("result", result));
                }
            }
            Event::Handoff { from, to } => {
                let from = from.as_deref().unwrap_or("?");
                steps.push(Step::new("hand-off", format!("{from} → {to}")));
            }
        }
    }
    steps
}

fn call_label(call: &ToolCall) -> &'static str {
    match call.status {
        CallStatus::Made | CallStatus::HandOff => "call",
        CallStatus::Proposed => "proposed",
        CallStatus::AwaitingApproval => "waiting",
        CallStatus::Rejected => "rejected",
    }
}

/// `1.2 s · 340 tokens · 2 attempts`
pub fn sample_costs(row: &Row) -> String {
    let mut parts = vec![costs(Duration::from_millis(row.duration_ms), row.usage)];
    match row.replay {
        Some(Replay::Whole) => parts.push("replayed".into()),
        Some(Replay::Partly) => parts.push("partly replayed".into()),
        None => {}
    }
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

/// `POST /chat/completions · 1.2 s · 340 tokens`
fn model_call(exchange: &Exchange) -> String {
    let time = if exchange.replayed {
        "replayed".into()
    } else {
        duration(Duration::from_micros(exchange.duration_us))
    };
    let trouble = match exchange.reply.status {
        _ if exchange.has_succeeded() => None,
        0..300 => Some("no whole reply".into()),
        status => Some(format!("HTTP {status}")),
    };
    let target = privacy::mask(&exchange.request.target).into();
    joined([
        Some(target),
        Some(time),
        exchange.usage.total_tokens.map(tokens),
        trouble,
    ])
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
        let requests = record.map(|record| model_calls(record, number));
        for step in timeline(turn).into_iter().chain(requests.unwrap_or_default()) {
            let author = step.author.map(|author| format!("[{author}] ")).unwrap_or_default();
            quote(out, step.label, &privacy::mask(&(author + &step.text)));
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

    for warning in failure::warnings_of(row, record) {
        line!(out, "\n{}", style("warning").yellow().bold());
        warning.render(out, Content::Shown);
    }

    if let Some(miss) = record.and_then(replay_miss) {
        line!(out, "~  run live: {}", printable(&miss.message));
        fault_detail(out, &miss.detail, Content::Shown);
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
