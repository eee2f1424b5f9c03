//! Writes a turn from a stream that sends text and calls in pieces, each piece as it comes.

use std::collections::HashMap;

use serde_json::Value;

use super::nested::AgentTools;
use crate::conversation::{CallStatus, Event, Known, Speech, ToolCall, Turn, Usage};

const UNCLEAR_OUTCOME: &str =
    "the stream does not show whether a call that had waited for approval ran, so set `traces` to see it";
const STRAY_RESULT: &str = "the stream has the result of a call that it does not show, so set `traces` to see it";

pub struct Scribe<'a> {
    pub turn: &'a mut Turn,
    /// Where this reply's events begin.
    first_event: usize,
    /// Where the text that can be the answer begins.
    first_text: usize,
    /// The place among the events of each text that may go on, by its id.
    texts: HashMap<String, usize>,
    /// The place of each call, by its id.
    calls: HashMap<String, usize>,
    /// The arguments that have come so far, for each call that is not yet complete.
    argument_texts: HashMap<String, String>,
    /// That of the calls which the model is asking for now.
    batch: Option<u32>,
    /// A result came for a call that the stream has not shown.
    has_stray_result: bool,
}

impl<'a> Scribe<'a> {
    pub fn new(turn: &'a mut Turn) -> Self {
        Self {
            first_event: turn.events.len(),
            first_text: turn.events.len(),
            turn,
            texts: HashMap::new(),
            calls: HashMap::new(),
            argument_texts: HashMap::new(),
            batch: None,
            has_stray_result: false,
        }
    }

    /// Adds `piece` to the text of this `id`. `kind` makes the event, if the text is new.
    pub fn write(&mut self, id: &str, kind: fn(Speech) -> Event, author: Option<&str>, piece: &str) {
        match self.texts.get(id).and_then(|at| self.turn.events.get_mut(*at)) {
            Some(Event::Remark(so_far) | Event::Thought(so_far)) => so_far.text += piece,
            _ if piece.is_empty() => {}
            _ => {
                self.texts.insert(id.into(), self.turn.events.len());
                self.turn.events.push(kind(Speech {
                    author: author.map(str::to_owned),
                    text: piece.into(),
                }));
            }
        }
    }

    /// Lets a later text have the same id.
    pub fn end_text(&mut self, id: &str) {
        self.texts.remove(id);
    }

    /// The model begins its reply anew. The text so far was sent, but is no part of the answer.
    pub fn withdraw_text(&mut self) {
        self.texts.clear();
        self.first_text = self.turn.events.len();
    }

    /// Calls that are asked for from now on come after all so far.
    pub fn end_batch(&mut self) {
        self.batch = None;
    }

    /// Takes up calls from an earlier turn, with the status that they have unless the stream says more.
    pub fn resume(&mut self, calls: impl IntoIterator<Item = ToolCall>, status: CallStatus) {
        let batch = Some(self.turn.next_batch());
        for call in calls {
            self.calls.insert(call.id.clone(), self.turn.events.len());
            self.turn
                .events
                .push(Event::Resumed(ToolCall { status, batch, ..call }));
        }
    }

    /// Notes that the model asks for a call, unless that has been noted and the call has not yet returned.
    pub fn ask(&mut self, id: &str, name: &str) {
        if self
            .call(id)
            .is_some_and(|call| call.name == name && call.result.is_none())
        {
            return;
        }
        let batch = *self.batch.get_or_insert(self.turn.next_batch());
        self.calls.insert(id.into(), self.turn.events.len());
        self.turn.events.push(Event::Call(ToolCall {
            id: id.into(),
            name: name.into(),
            status: CallStatus::Proposed,
            batch: Some(batch),
            ..ToolCall::default()
        }));
    }

    pub fn call(&mut self, id: &str) -> Option<&mut ToolCall> {
        self.turn.events.get_mut(*self.calls.get(id)?)?.call_mut()
    }

    pub fn add_to_arguments(&mut self, id: &str, piece: &str) {
        *self.argument_texts.entry(id.into()).or_default() += piece;
    }

    /// Reads the pieces of a call's arguments, and gives their text.
    pub fn end_arguments(&mut self, id: &str) -> Option<String> {
        let text = self.argument_texts.remove(id)?;
        self.call(id)?.args = Some(ToolCall::parse_args(&text));
        Some(text)
    }

    pub fn set_status(&mut self, id: &str, status: CallStatus) {
        if let Some(call) = self.call(id) {
            call.status = status;
        }
    }

    /// A result shows that its call ran.
    pub fn set_result(&mut self, id: &str, result: Value) {
        let Some(call) = self.call(id) else {
            self.has_stray_result = true;
            return;
        };
        call.status = CallStatus::Made;
        call.result = Some(result);
    }

    /// Counts tokens under the names that both AG-UI and the AI SDK give them.
    pub fn count_usage(&mut self, tokens: &Value) {
        let usage = Usage {
            input_tokens: tokens["inputTokens"].as_u64(),
            output_tokens: tokens["outputTokens"].as_u64(),
            total_tokens: tokens["totalTokens"].as_u64(),
            model_calls: None,
            cached_input_tokens: None,
        };
        self.turn.usage.count(usage.with_total());
    }

    /// This reply's calls that wait for approval.
    pub fn waiting(&self) -> Vec<ToolCall> {
        let calls = self.turn.events[self.first_event..].iter().filter_map(Event::call);
        calls
            .filter(|call| call.status == CallStatus::AwaitingApproval)
            .cloned()
            .collect()
    }

    /// Makes the text after the last call the answer, or else the last text. `separator` goes between its parts.
    ///
    /// No piece may be written after this. False if there was no text.
    pub fn make_answer(&mut self, separator: &str) -> bool {
        let events = &mut self.turn.events[self.first_text..];
        let Some(last) = events.iter().rposition(|event| matches!(event, Event::Remark(_))) else {
            return false;
        };
        let mut answer = Speech::unsigned(String::new());
        let mut parts = Vec::new();
        for event in events[..=last].iter_mut().rev() {
            match event {
                Event::Remark(part) if parts.is_empty() || part.author == answer.author => {
                    answer.author = part.author.take();
                    parts.push(std::mem::take(&mut part.text));
                }
                Event::Thought(_) => {}
                _ => break,
            }
        }
        parts.reverse();
        answer.text = parts.join(separator);
        events[last] = Event::Answer(answer);
        let is_emptied = |event: &Event| matches!(event, Event::Remark(part) if part.text.is_empty());
        self.turn.events.retain(|event| !is_emptied(event));
        true
    }

    /// What the stream has shown, now that it has ended as it should.
    pub fn known(&self, agent_tools: &AgentTools) -> Known {
        let is_unclear = |event: &Event| matches!(event, Event::Resumed(call) if call.status == CallStatus::Proposed);
        if self.turn.events[self.first_event..].iter().any(is_unclear) {
            return Known::answer_only(UNCLEAR_OUTCOME);
        }
        if self.has_stray_result {
            return Known::answer_only(STRAY_RESULT);
        }
        agent_tools.known_of(self.turn)
    }
}
