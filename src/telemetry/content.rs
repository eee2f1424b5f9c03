//! Conversation text for spans. This is the only file of the export that reads any.

use super::attributes::Attributes;
use crate::conversation::{Event, Turn};
use crate::privacy;
use crate::score::judge;
use crate::store::Record;

/// How the conversation began and ended.
pub fn add_of_case(attributes: &mut Attributes, record: &Record) {
    if let Some(first) = record.conversation.all_turns().next() {
        add(attributes, "input.value", &input(first));
    }
    if let Some(last) = record.conversation.all_turns().last() {
        add(attributes, "output.value", last.answer());
    }
    if let Some(fault) = record.fault() {
        add(attributes, "agentops.eval.error.detail", &fault.detail);
    }
}

pub fn add_of_turn(attributes: &mut Attributes, turn: &Turn) {
    let mut calls = Vec::new();
    for call in turn.calls() {
        calls.push(match &call.result {
            Some(result) => format!("{call} -> {result}"),
            None => call.to_string(),
        });
    }
    add(attributes, "input.value", &input(turn));
    add(attributes, "output.value", turn.answer());
    add(attributes, "agentops.eval.tool_calls", &calls.join("\n"));
}

/// Expected beside actual, or the judge's reasons for a pass.
pub fn add_of_score(attributes: &mut Attributes, record: &Record, score: &str) {
    let mut reasons = Vec::new();
    for (failure, miss) in record.failures() {
        if failure.score == score {
            reasons.push(format!(
                "expected: {}\nactual: {}\n{}",
                miss.expected, miss.actual, miss.note
            ));
        }
    }
    if reasons.is_empty() && score == judge::SCORE {
        reasons.extend(record.verdicts.iter().map(|judgement| judgement.reason.clone()));
    }
    add(attributes, "gen_ai.evaluation.explanation", &reasons.join("\n"));
}

fn input(turn: &Turn) -> String {
    let mut messages = vec![turn.input.shown()];
    for event in &turn.events {
        if let Event::User(text) = event {
            messages.push(text);
        }
    }
    messages.join("\n")
}

fn add(attributes: &mut Attributes, key: &str, text: &str) {
    if !text.is_empty() {
        attributes.text(key, &privacy::for_export(text.trim_end()));
    }
}
