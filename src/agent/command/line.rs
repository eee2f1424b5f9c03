//! The line that a program prints for a turn.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::agent::new_id;
use crate::agent::reply::parse;
use crate::conversation::{AnswerEnd, CallStatus, Event, Fault, Input, Known, Speech, ToolCall, Turn, Usage};

const NO_CALLS: &str = "report `tool_calls` in each of the program's replies, even when empty, or set `traces`";

#[derive(Deserialize)]
struct Line {
    session_id: Option<Value>,
    answer: Option<String>,
    /// Each entry is a call, or a list of parallel ones.
    tool_calls: Option<Vec<Value>>,
    usage: Option<Usage>,
    answered_by: Option<String>,
    finish_reason: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportedCall {
    id: Option<String>,
    name: String,
    #[serde(alias = "arguments")]
    args: Option<Value>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Value>,
    #[serde(default)]
    awaiting_approval: bool,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// Whether a program meant this line as its reply to a turn.
pub fn is_reply(output: &[u8]) -> bool {
    parse::<Line>(output, "a reply")
        .is_ok_and(|line| line.answer.is_some() || line.tool_calls.is_some() || line.error.is_some())
}

/// Reads a conversation's lines, and remembers the calls that wait for approval.
pub struct Reader {
    /// Set for a program that serves other sessions too. A line that names a session must name this one.
    session_id: Option<String>,
    held: Vec<ToolCall>,
}

impl Reader {
    pub fn new(session_id: Option<String>) -> Self {
        Self {
            session_id,
            held: Vec::new(),
        }
    }

    pub fn awaits_approval(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn read(&mut self, output: &[u8], input: &Input, turn: &mut Turn) -> Result<(), Fault> {
        let line: Line = parse(output, "one JSON line with an `answer` (logs go to stderr)")?;
        if let (Some(ours), Some(named)) = (&self.session_id, &line.session_id)
            && named != ours
        {
            return Err(Fault::unreadable(
                "the reply has the `session_id` of another conversation",
            ));
        }
        turn.usage.count(line.usage.unwrap_or_default().with_total());
        let known = Known {
            usage: line.usage.is_some(),
            ..match line.tool_calls {
                Some(_) => Known::ALL,
                None => Known::answer_only(NO_CALLS),
            }
        };
        self.read_calls(line.tool_calls.unwrap_or_default(), input, turn)?;

        if let Some(error) = line.error {
            if let Some(text) = line.answer {
                turn.events.push(Event::Remark(Speech::unsigned(text)));
            }
            return Err(Fault::reported("", &error));
        }
        let has_answer = line.answer.is_some();
        if let Some(text) = line.answer {
            let author = line.answered_by;
            turn.events.push(Event::Answer(Speech { author, text }));
        }
        if let Some(AnswerEnd::Cut(reason)) = line.finish_reason.as_deref().map(AnswerEnd::of) {
            return Err(turn.cut_short(&reason));
        }
        if !has_answer && !self.awaits_approval() {
            return Err(Fault::unreadable("the reply has no `answer`").with_detail(String::from_utf8_lossy(output)));
        }
        turn.conclude(known);
        Ok(())
    }

    fn read_calls(&mut self, entries: Vec<Value>, input: &Input, turn: &mut Turn) -> Result<(), Fault> {
        let mut waiting = std::mem::take(&mut self.held);
        for entry in entries {
            let batch = turn.next_batch();
            let parallel = match entry {
                Value::Array(calls) => calls,
                call => vec![call],
            };
            for reported in parallel {
                let mut call = read_call(&reported, batch)?;
                let earlier = waiting.iter().position(|held| is_same_call(held, &call));
                let earlier = earlier.map(|at| waiting.remove(at));
                if call.status == CallStatus::AwaitingApproval {
                    if call.id.is_empty() {
                        call.id = new_id();
                    }
                    self.held.push(call.clone());
                    turn.events.push(Event::Call(call));
                } else if let Some(earlier) = earlier {
                    call.id = earlier.id;
                    call.args = call.args.or(earlier.args);
                    turn.events.push(Event::Resumed(call));
                } else {
                    turn.events.push(Event::Call(call));
                }
            }
        }
        if *input == Input::Approve(false) {
            for mut rejected in waiting {
                rejected.status = CallStatus::Rejected;
                rejected.batch = Some(turn.next_batch());
                turn.events.push(Event::Resumed(rejected));
            }
        }
        Ok(())
    }
}

fn is_same_call(held: &ToolCall, call: &ToolCall) -> bool {
    if held.name != call.name {
        return false;
    }
    match &call.args {
        Some(_) => held.args == call.args,
        None => held.id == call.id,
    }
}

fn read_call(entry: &Value, batch: u32) -> Result<ToolCall, Fault> {
    let reported = ReportedCall::deserialize(entry).map_err(|error| {
        Fault::unreadable("a tool call in the reply should have a `name`, and may have `id`, `args`, `result` and `awaiting_approval`")
            .with_detail(format!("{error}: {entry}"))
    })?;
    let mut call = ToolCall {
        id: reported.id.unwrap_or_default(),
        name: reported.name,
        args: reported.args.map(ToolCall::decode_args),
        result: reported.result,
        status: CallStatus::Made,
        batch: Some(batch),
        nested: false,
    };
    if reported.awaiting_approval {
        call.status = CallStatus::AwaitingApproval;
        call.result = None;
    }
    Ok(call)
}
