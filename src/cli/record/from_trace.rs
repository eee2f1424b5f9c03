//! A scenario from a saved trace. It comes from real users, so their e-mail addresses are masked too.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::{Map, Value, json};

use super::scenario;
use crate::cli::trace;
use crate::conversation::{Event, Input, ToolCall, Turn};
use crate::privacy::{self, MASK};
use crate::trace::Transcript;

const HEADER: &str = "# This is what the agent did in the trace. Edit `expect` to say what it should have done.\n";
const ABOUT_RESULTS: &str =
    "# `tool_results` needs tools that the harness plays (`openai` or `mcp`). Otherwise delete it.\n";
const ABOUT_WHEN: &str = "# These tools gave several results. To play them, add this to the suite's tools:\n";

pub fn scenario(file: &Path, id: Option<String>) -> Result<String> {
    let received = trace::read(file)?;
    let Transcript { history, mut turns } =
        Transcript::of(&trace::by_trace(&received)).with_context(|| format!("cannot record {}", file.display()))?;
    turns.iter_mut().for_each(mask_turn);
    let inputs: Vec<Input> = turns.iter().map(|turn| turn.input.clone()).collect();
    let mocks = Mocks::of(&turns);

    let mut text = HEADER.to_owned();
    let mut written = json!({"id": id.unwrap_or_else(|| scenario::id_from(&inputs))});
    if !history.is_empty() {
        written["history"] = masked(&serde_json::to_value(history)?);
    }
    written["turns"] = scenario::written_turns(&turns)?.into();
    text += &serde_saphyr::to_string(&written)?;
    if !mocks.fixed.is_empty() {
        text += ABOUT_RESULTS;
        text += &serde_saphyr::to_string(&json!({"tool_results": mocks.fixed}))?;
    }
    if !mocks.by_args.is_empty() {
        text += ABOUT_WHEN;
        for line in serde_saphyr::to_string(&mocks.by_args)?.lines() {
            text += &format!("#   {line}\n");
        }
    }
    Ok(text)
}

#[derive(Default)]
struct Mocks {
    /// The tools that always gave the same result, which is all that a scenario can say.
    fixed: Map<String, Value>,
    /// The others, as a suite's tools.
    by_args: Vec<Value>,
}

impl Mocks {
    fn of(turns: &[Turn]) -> Self {
        let mut by_tool: BTreeMap<&str, Vec<&ToolCall>> = BTreeMap::new();
        for call in turns.iter().flat_map(Turn::calls).filter(|call| call.result.is_some()) {
            by_tool.entry(&call.name).or_default().push(call);
        }
        let mut mocks = Self::default();
        for (name, calls) in by_tool {
            if calls.iter().all(|call| call.result == calls[0].result) {
                mocks.fixed.insert(name.into(), json!(calls[0].result));
            } else {
                let when = |call: &ToolCall| json!({"args": scenario::expected_args(call), "result": call.result});
                let when: Vec<Value> = calls.into_iter().map(when).collect();
                mocks.by_args.push(json!({"name": name, "when": when}));
            }
        }
        mocks
    }
}

fn mask_turn(turn: &mut Turn) {
    if let Input::User(text) = &mut turn.input {
        *text = privacy::mask_personal(text).into();
    }
    for event in &mut turn.events {
        if let Event::Answer(speech) = event {
            speech.text = privacy::mask_personal(&speech.text).into();
        } else if let Some(call) = event.call_mut() {
            call.args = call.args.as_ref().map(masked);
            call.result = call.result.as_ref().map(masked);
        }
    }
}

fn masked(value: &Value) -> Value {
    match value {
        Value::String(text) => privacy::mask_personal(text).into(),
        Value::Array(items) => items.iter().map(masked).collect(),
        Value::Object(fields) => {
            let mut masked_fields = Map::new();
            for (key, value) in fields {
                let value = if privacy::is_credential(key) {
                    MASK.into()
                } else {
                    masked(value)
                };
                masked_fields.insert(privacy::mask_personal(key).into(), value);
            }
            masked_fields.into()
        }
        other => other.clone(),
    }
}
