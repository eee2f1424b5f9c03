//! What every protocol folds into and every score reads.

mod fault;
mod span;
mod usage;

use std::ops::Not;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use fault::{Fault, FaultKind};
pub use span::{Span, SpanKind, TraceParent, unix_ns};
pub use usage::Usage;

/// What the user does to begin a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    User(String),
    /// Approves or rejects the calls that wait for confirmation.
    Approve(bool),
}

impl Input {
    /// As a transcript shows it.
    pub fn shown(&self) -> &str {
        match self {
            Self::User(text) => text,
            Self::Approve(true) => "(approves)",
            Self::Approve(false) => "(rejects)",
        }
    }
}

/// One message and all that the agent did about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub input: Input,
    pub events: Vec<Event>,
    pub usage: Usage,
    /// The protocol does not show tool calls, so seeing none proves nothing.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub calls_hidden: bool,
    pub started_at: Timestamp,
    /// The agent's own time, without any waiting that the harness caused.
    pub duration_us: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<TraceParent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    /// Some spans never came, so the others prove nothing.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub spans_partial: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A further user message within the turn.
    User(String),
    Thought(Speech),
    /// Text on the way to an answer, such as the lead-in to a tool call.
    Remark(Speech),
    Answer(Speech),
    Call(ToolCall),
    /// The outcome of a call that had been waiting for approval.
    Resumed(ToolCall),
    Handoff {
        from: Option<String>,
        to: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speech {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `None` when the call was seen but its arguments were not.
    pub args: Option<Value>,
    pub result: Option<Value>,
    pub status: CallStatus,
    /// Calls made in parallel share a batch, and have no order among themselves.
    pub batch: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    #[default]
    Made,
    AwaitingApproval,
    Rejected,
}

impl Turn {
    pub fn new(input: Input) -> Self {
        Self {
            input,
            events: Vec::new(),
            usage: Usage::default(),
            calls_hidden: false,
            started_at: Timestamp::now(),
            duration_us: 0,
            traceparent: None,
            spans: Vec::new(),
            spans_partial: false,
        }
    }

    /// A conversation as one turn, whose answer is every answer given.
    pub fn joined(turns: &[&Self]) -> Option<Self> {
        let (&first, rest) = turns.split_first()?;
        let mut whole = first.clone();
        for turn in rest {
            let first_batch = whole.next_batch();
            if let Input::User(text) = &turn.input {
                whole.events.push(Event::User(text.clone()));
            }
            whole.events.extend(turn.events.iter().cloned().map(|mut event| {
                if let Event::Call(call) | Event::Resumed(call) = &mut event {
                    call.batch += first_batch;
                }
                event
            }));
            whole.usage = whole.usage + turn.usage;
            whole.calls_hidden |= turn.calls_hidden;
            whole.duration_us += turn.duration_us;
            whole.spans_partial |= turn.spans_partial || turn.spans.is_empty() != first.spans.is_empty();
            whole.spans.extend_from_slice(&turn.spans);
        }
        let answers: Vec<&str> = turns.iter().map(|turn| turn.answer()).collect();
        let author = turns.last().and_then(|turn| turn.answered_by()).map(str::to_owned);
        whole.events.push(Event::Answer(Speech {
            author,
            text: answers.join("\n"),
        }));
        Some(whole)
    }

    fn final_answer(&self) -> Option<&Speech> {
        let since_user = self
            .events
            .iter()
            .rev()
            .take_while(|event| !matches!(event, Event::User(_)));
        since_user.into_iter().find_map(|event| match event {
            Event::Answer(speech) => Some(speech),
            _ => None,
        })
    }

    /// The final answer, without thoughts. Empty if there was none.
    pub fn answer(&self) -> &str {
        self.final_answer().map_or("", |speech| &speech.text)
    }

    pub fn answered_by(&self) -> Option<&str> {
        self.final_answer()?.author.as_deref()
    }

    /// The calls that the agent asked for in this turn.
    pub fn new_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.events.iter().filter_map(|event| match event {
            Event::Call(call) => Some(call),
            _ => None,
        })
    }

    /// [`Self::new_calls`], and calls from an earlier turn that ran in this one.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.events.iter().filter_map(|event| match event {
            Event::Call(call) => Some(call),
            Event::Resumed(call)
                if call.status == CallStatus::Made && self.new_calls().all(|new| new.id != call.id) =>
            {
                Some(call)
            }
            _ => None,
        })
    }

    pub fn awaiting_approval(&self) -> impl Iterator<Item = &ToolCall> {
        self.new_calls()
            .filter(|call| call.status == CallStatus::AwaitingApproval)
    }

    /// A batch number that no call of this turn has yet.
    pub fn next_batch(&self) -> u32 {
        self.events.len() as u32
    }

    pub fn duration(&self) -> Duration {
        Duration::from_micros(self.duration_us)
    }
}

impl ToolCall {
    /// The key of a call's only argument, when its name is not known.
    pub const UNNAMED_ARGUMENT: &str = "(unnamed)";

    /// Reads arguments that came as JSON text. Broken JSON stays text, and so matches no expected argument.
    pub fn parse_args(text: &str) -> Value {
        serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).unwrap_or_else(|_| text.into())
    }
}

impl std::fmt::Display for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.args {
            Some(args) => write!(f, "{} {args}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// One attempt at a case, as far as it got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The session id that the agent knows this conversation by, if it keeps sessions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub turns: Vec<Turn>,
    /// The turn that `fault` cut short, with whatever was seen of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken_turn: Option<Box<Turn>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
}

impl Conversation {
    /// Every turn that was begun, a broken one included.
    pub fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(self.broken_turn.as_deref())
    }
}
