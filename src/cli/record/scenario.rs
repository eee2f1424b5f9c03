//! Writes turns as a scenario that expects what happened in them.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::conversation::{Event, Input, ToolCall, Turn};
use crate::matcher::for_each_text;
use crate::privacy::{self, MASK};
use crate::score::similarity;

/// A model words its answer anew each time, so the check on wording is loose.
const MIN_SIMILARITY: f64 = 0.5;

pub fn id_from(inputs: &[Input]) -> String {
    let first = inputs.first().map_or("", Input::shown);
    let first = privacy::mask(first).to_lowercase();
    let words = first
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut words: Vec<&str> = words.take(5).collect();
    for input in inputs {
        match input {
            Input::Approve(true) => words.push("approve"),
            Input::Approve(false) => words.push("reject"),
            Input::User(_) => {}
        }
    }
    if words.is_empty() {
        return "recorded".into();
    }
    words.join("-").chars().take(60).collect()
}

pub fn written_turns(turns: &[Turn]) -> Result<Vec<Value>> {
    let written: Vec<Value> = turns.iter().map(written_turn).collect();
    ensure!(
        written.iter().any(|turn| turn.get("expect").is_some()),
        "the agent did nothing that a scenario could expect"
    );
    Ok(written)
}

fn written_turn(turn: &Turn) -> Value {
    let mut written = match &turn.input {
        Input::User(text) => json!({"user": privacy::scrub(text)}),
        Input::Approve(approved) => json!({"approve": approved}),
    };
    let expect = expectations(turn);
    if !expect.is_empty() {
        written["expect"] = expect.into();
    }
    written
}

fn expectations(turn: &Turn) -> Map<String, Value> {
    let mut expect = Map::new();
    let calls: Vec<Value> = turn.calls().map(expected_call).collect();
    if !calls.is_empty() || turn.known.all_calls() {
        expect.insert("tools".into(), calls.into());
    }
    if turn.calls().count() > 1 && turn.calls().any(|call| call.batch.is_none()) {
        expect.insert("tools_match".into(), "any_order".into());
    }
    if let Some(call) = turn.awaiting_approval().next() {
        expect.insert("confirmation".into(), expected_call(call));
    }
    let was_routed = turn.events.iter().any(|event| matches!(event, Event::Handoff { .. }));
    if was_routed && let Some(author) = turn.answered_by() {
        expect.insert("answered_by".into(), author.into());
    }
    let facts = facts_in_answer(turn);
    if !facts.is_empty() {
        expect.insert("contains".into(), facts.into_iter().collect());
    }
    let answer = turn.answer().trim();
    let reference = privacy::mask(answer);
    if similarity::rouge_1(&reference, answer) >= MIN_SIMILARITY {
        expect.insert("similar_to".into(), json!({"text": reference, "min": MIN_SIMILARITY}));
    } else if !answer.is_empty() && reference == answer {
        expect.insert("equals".into(), answer.into());
    }
    expect
}

/// The numbers and ids that the answer took from a tool's result.
fn facts_in_answer(turn: &Turn) -> BTreeSet<String> {
    let answer = privacy::mask(turn.answer());
    let words = answer
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words: HashSet<&str> = words.collect();
    let mut facts = BTreeSet::new();
    for result in turn.calls().filter_map(|call| call.result.as_ref()) {
        for_each_text(result, &mut |text| {
            if text.contains(|c: char| c.is_ascii_digit()) && words.contains(text) {
                facts.insert(text.to_owned());
            }
        });
    }
    facts
}

fn expected_call(call: &ToolCall) -> Value {
    let args = expected_args(call);
    if args.is_empty() {
        return call.name.as_str().into();
    }
    json!({"name": call.name, "args": args})
}

/// A matcher of the arguments that have names and hold nothing private.
pub fn expected_args(call: &ToolCall) -> Map<String, Value> {
    let mut args = call
        .args
        .as_ref()
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    args.retain(|key, value| {
        let pair = json!({key: value}).to_string();
        key != ToolCall::UNNAMED_ARGUMENT && !privacy::mask(&pair).contains(MASK)
    });
    escaped_fields(args)
}

/// Doubles a key's leading `$`, which would otherwise make it an operator.
fn escaped_fields(fields: Map<String, Value>) -> Map<String, Value> {
    let mut matchers = Map::new();
    for (mut key, value) in fields {
        if key.starts_with('$') {
            key.insert(0, '$');
        }
        matchers.insert(key, escaped(value));
    }
    matchers
}

fn escaped(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(escaped).collect(),
        Value::Object(fields) => escaped_fields(fields).into(),
        scalar => scalar,
    }
}
