use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::{DEFAULT_SUITE, Exit, print};
use crate::conversation::{Event, Fault, Input, ToolCall, Turn};
use crate::matcher::for_each_text;
use crate::privacy::{self, Content};
use crate::report::progress::note;
use crate::report::terminal::fault_detail;
use crate::report::text::printable;
use crate::run::{self, Stop};
use crate::score::similarity;
use crate::setting::Location;
use crate::suite::{Case, Dialogue, Scenario, Step, Suite};

/// Talk to the suite's agent, and print a scenario that expects what it did
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  agentops-eval record --id restart 'Restart the search service.' /approve > scenarios/restart.yaml"
)]
pub struct Args {
    /// One message a turn; /approve or /reject answers a call that waits for approval
    #[arg(value_name = "MESSAGE", required = true)]
    messages: Vec<String>,
    /// The scenario's id [default: made from the first message]
    #[arg(long)]
    id: Option<String>,
    /// The suite that names the agent
    #[arg(long, value_name = "FILE", default_value = DEFAULT_SUITE)]
    suite: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut suite = Suite::load_without_cases(&args.suite)?;
    let id = args.id.unwrap_or_else(|| id_from(&args.messages));
    let step = |message: &String| {
        let input = match message.as_str() {
            "/approve" | "/reject" => Input::Approve(message == "/approve"),
            _ => Input::User(message.clone()),
        };
        Step {
            input,
            follow_up: None,
            attachments: Vec::new(),
            checks: Vec::new(),
            line: 1,
        }
    };
    let scenario = Arc::new(Scenario {
        known_failure: None,
        id: id.clone(),
        tags: Vec::new(),
        min_pass_rate: None,
        location: Location {
            file: suite.file.clone(),
            line: 1,
        },
    });
    let dialogue = Dialogue::Scripted(args.messages.iter().map(step).collect());
    let case = Case::new(
        id.clone(),
        scenario,
        Arc::default(),
        dialogue,
        Arc::default(),
        Vec::new(),
    );

    suite.cases = vec![case];
    let conversation = match run::converse(suite)? {
        (_, Stop::Signal(number)) => return Ok(Exit::Signal(number)),
        (Some(conversation), _) => conversation,
        (None, Stop::Outage(fault)) => return report_fault(&fault),
        (None, _) => bail!("the conversation was stopped"),
    };
    if let Some(fault) = &conversation.fault {
        return report_fault(fault);
    }
    let turns = &conversation.turns;
    ensure!(
        turns.len() == args.messages.len(),
        "message {} has nothing to answer: no call is waiting for approval",
        turns.len() + 1
    );
    let turns: Vec<Value> = turns.iter().map(as_written).collect();
    ensure!(
        turns.iter().any(|turn| turn.get("expect").is_some()),
        "the agent did nothing that a scenario could expect"
    );
    print(serde_saphyr::to_string(&json!({"id": id, "turns": turns}))?)
}

fn report_fault(fault: &Fault) -> Result<Exit> {
    let mut out = format!("error: {}\n", printable(&privacy::mask(&fault.message)));
    fault_detail(&mut out, &fault.detail, Content::for_run_output()?);
    note(out.trim_end());
    Ok(Exit::Incomplete)
}

fn id_from(messages: &[String]) -> String {
    let first = privacy::mask(messages.first().map_or("", String::as_str)).to_lowercase();
    let words: Vec<&str> = first
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(5)
        .chain(
            messages
                .iter()
                .filter_map(|message| message.strip_prefix('/'))
                .filter(|word| ["approve", "reject"].contains(word)),
        )
        .collect();
    if words.is_empty() {
        "recorded".into()
    } else {
        words.join("-").chars().take(60).collect()
    }
}

fn as_written(turn: &Turn) -> Value {
    let mut expect = Map::new();
    if turn.known.all_calls() {
        expect.insert("tools".into(), turn.calls().map(expected_call).collect());
    }
    expect.extend(
        turn.awaiting_approval()
            .next()
            .map(|call| ("confirmation".into(), expected_call(call))),
    );
    let was_routed = turn.events.iter().any(|event| matches!(event, Event::Handoff { .. }));
    expect.extend(
        turn.answered_by()
            .filter(|_| was_routed)
            .map(|author| ("answered_by".into(), author.into())),
    );
    let facts = facts_in_answer(turn);
    expect.extend((!facts.is_empty()).then(|| ("contains".into(), facts.into_iter().collect())));
    // A model words its answer anew each time, so the check on wording is loose.
    let (answer, reference) = (turn.answer().trim(), privacy::mask(turn.answer().trim()));
    if similarity::rouge_1(&reference, answer) >= 0.5 {
        expect.insert("similar_to".into(), json!({"text": reference, "min": 0.5}));
    } else if !answer.is_empty() && reference == answer {
        expect.insert("equals".into(), answer.into());
    }

    let mut written = match &turn.input {
        Input::User(text) => json!({"user": privacy::scrub(text)}),
        Input::Approve(approved) => json!({"approve": approved}),
    };
    if !expect.is_empty() {
        written["expect"] = expect.into();
    }
    written
}

/// The numbers and ids that the answer took from a tool's result.
fn facts_in_answer(turn: &Turn) -> BTreeSet<String> {
    let words: HashSet<&str> = turn
        .answer()
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .collect();
    let mut facts = BTreeSet::new();
    for result in turn.calls().filter_map(|call| call.result.as_ref()) {
        for_each_text(result, &mut |text| {
            let is_fact = text.contains(|c: char| c.is_ascii_digit()) && words.contains(text);
            facts.extend((is_fact && privacy::mask(turn.answer()).contains(text)).then(|| text.to_owned()));
        });
    }
    facts
}

fn expected_call(call: &ToolCall) -> Value {
    let is_public = |(key, value): &(&String, &Value)| {
        let pair = json!({*key: value}).to_string();
        privacy::mask(&pair) == pair
    };
    let args = call
        .args
        .as_ref()
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .filter(is_public);
    match as_matcher(&Value::Object(
        args.map(|(key, value)| (key.clone(), value.clone())).collect(),
    )) {
        args if args == json!({}) => call.name.as_str().into(),
        args => json!({"name": call.name, "args": args}),
    }
}

/// Doubles a key's leading `$`, which would otherwise make it an operator.
fn as_matcher(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(as_matcher).collect(),
        Value::Object(map) => Value::Object(
            map.iter()
                .map(|(key, value)| {
                    (
                        if key.starts_with('$') {
                            format!("${key}")
                        } else {
                            key.clone()
                        },
                        as_matcher(value),
                    )
                })
                .collect(),
        ),
        scalar => scalar.clone(),
    }
}
