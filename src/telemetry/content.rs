//! Conversation text for spans. This is the only file of the export that reads any.

use opentelemetry::KeyValue;

use crate::conversation::{Event, Turn};
use crate::privacy;
use crate::score::judge;
use crate::store::Record;

/// How the conversation began and ended.
pub fn of_case(record: &Record) -> impl Iterator<Item = KeyValue> {
    let turns = || record.conversation.all_turns();
    exported([
        ("input.value", turns().next().map(input).unwrap_or_default()),
        (
            "output.value",
            turns().last().map(Turn::answer).unwrap_or_default().into(),
        ),
        (
            "agentops.eval.error.detail",
            record.fault().map(|fault| fault.detail.clone()).unwrap_or_default(),
        ),
    ])
}

pub fn of_turn(turn: &Turn) -> impl Iterator<Item = KeyValue> {
    let calls = turn.calls().map(|call| match &call.result {
        Some(result) => format!("{call} -> {result}"),
        None => call.to_string(),
    });
    exported([
        ("input.value", input(turn)),
        ("output.value", turn.answer().into()),
        ("agentops.eval.tool_calls", lines(calls)),
    ])
}

/// Expected beside actual, or the judge's reasons for a pass.
pub fn of_score(record: &Record, score: &str) -> impl Iterator<Item = KeyValue> {
    let misses = record
        .failures()
        .filter(|(failure, _)| failure.score == score)
        .map(|(_, miss)| miss);
    let mut explanation =
        lines(misses.map(|miss| format!("expected: {}\nactual: {}\n{}", miss.expected, miss.actual, miss.note)));
    if explanation.is_empty() && score == judge::SCORE {
        explanation = lines(record.verdicts.iter().map(|verdict| verdict.reason.clone()));
    }
    exported([("gen_ai.evaluation.explanation", explanation)])
}

fn input(turn: &Turn) -> String {
    let further = turn.events.iter().filter_map(|event| {
        if let Event::User(text) = event {
            Some(&**text)
        } else {
            None
        }
    });
    lines([turn.input.shown()].into_iter().chain(further).map(str::to_owned))
}

fn lines(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join("\n")
}

fn exported<const N: usize>(texts: [(&'static str, String); N]) -> impl Iterator<Item = KeyValue> {
    let present = texts.into_iter().filter(|(_, text)| !text.is_empty());
    present.map(|(key, text)| KeyValue::new(key, privacy::for_export(text.trim_end())))
}
