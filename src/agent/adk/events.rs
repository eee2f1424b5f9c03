//! Folds ADK's events into a turn, whether they came over REST or inside A2A messages.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{AdkEvent, Function};
use crate::agent::reply::{STREAM_STOPPED, parse};
use crate::conversation::{AnswerEnd, CallStatus, Event, Fault, Input, Speech, ToolCall, Turn};
use crate::matcher::as_text;

pub const CONFIRMATION_CALL: &str = "adk_request_confirmation";
pub const CREDENTIAL_CALL: &str = "adk_request_credential";

/// A call that waits for approval, and the id under which ADK expects the answer.
#[derive(Debug)]
struct Held {
    request_id: String,
    call: ToolCall,
}

#[derive(Debug, Default)]
pub struct Folder {
    held: Vec<Held>,
    this_turn: Progress,
}

#[derive(Debug, Default)]
struct Progress {
    /// The calls that had been waiting, of which this turn may bring the outcome.
    resumable: Vec<ToolCall>,
    /// The latest, until a whole answer shows that the agent recovered from it.
    setback: Option<Setback>,
    stage: Stage,
    last_event_id: Option<String>,
    has_answer: bool,
    /// A call, such as a request for approval or credentials, is the client's to answer.
    waits_for_client: bool,
    /// What a workflow returned, which is the answer if no agent gives one.
    output: Option<Speech>,
    /// The batches of calls that each branch made.
    branches: BTreeMap<String, BTreeSet<u32>>,
}

#[derive(Debug)]
enum Setback {
    Error(Fault),
    /// With the finish reason.
    Cut(String),
}

/// What it would mean if the stream ended here. It has no end marker.
#[derive(Debug, Default)]
enum Stage {
    #[default]
    NoEvent,
    /// With the text so far.
    MidEvent(Speech),
    /// A tool or a model has yet to answer.
    MidStep,
    Done,
}

impl Folder {
    /// The function responses that approve or reject every waiting call.
    pub fn answers(&self, approved: bool) -> impl Iterator<Item = Value> {
        self.held.iter().map(
            move |held| json!({"id": held.request_id, "name": CONFIRMATION_CALL, "response": {"confirmed": approved}}),
        )
    }

    pub fn awaits_approval(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn begin(&mut self, input: &Input) {
        self.this_turn = Progress {
            resumable: self.held.iter().map(|held| held.call.clone()).collect(),
            ..Progress::default()
        };
        // A message leaves the calls waiting.
        if matches!(input, Input::Approve(_)) {
            self.held.clear();
        }
    }

    pub fn frame(&mut self, frame: &[u8], turn: &mut Turn) -> Result<(), Fault> {
        let event: AdkEvent = parse(frame, "a stream of ADK events")?;
        if let Some(error) = &event.error {
            return Err(match self.this_turn.setback.take() {
                Some(Setback::Error(fault)) => fault,
                _ => Fault::reported("", &as_text(error)),
            });
        }
        if event.author.is_none() && event.content.is_none() {
            return Err(Fault::unreadable("the stream holds JSON that is not an ADK event")
                .with_detail(String::from_utf8_lossy(frame)));
        }
        self.event(event, turn);
        Ok(())
    }

    pub fn event(&mut self, mut event: AdkEvent, turn: &mut Turn) {
        // A whole event repeats its partial ones, usage included.
        if event.partial == Some(true) {
            self.this_turn.note_piece(&event);
            return;
        }
        // An event that saves an artifact comes a second time, without its content.
        if event.id.is_some() && event.id == self.this_turn.last_event_id && event.content.is_none() {
            return;
        }
        self.this_turn.last_event_id = event.id.take();
        if event.usage_metadata.is_some() || event.finish_reason.is_some() {
            turn.usage.count(event.usage_metadata.take().unwrap_or_default().into());
            self.this_turn.stage = Stage::Done;
        }
        self.this_turn.note_stage(&event);
        self.this_turn.read_text(&event, turn);
        self.this_turn.note_setback(&event);

        let batch = turn.next_batch();
        if let Some(branch) = event.branch.take()
            && event.parts().iter().any(|part| part.function_call.is_some())
        {
            self.this_turn.branches.entry(branch).or_default().insert(batch);
        }
        for part in event.content.unwrap_or_default().parts {
            if let Some(function) = part.function_call {
                self.call(function.into_call(batch), turn);
            }
            if let Some(function) = part.function_response {
                self.response(function, batch, turn);
            }
        }
        if let Some(to) = event.actions.and_then(|actions| actions.transfer_to_agent) {
            turn.events.push(Event::Handoff { from: event.author, to });
        }
    }

    fn call(&mut self, call: ToolCall, turn: &mut Turn) {
        match call.name.as_str() {
            CREDENTIAL_CALL => {}
            CONFIRMATION_CALL => self.hold(call, turn),
            _ => turn.events.push(Event::Call(call)),
        }
    }

    fn hold(&mut self, request: ToolCall, turn: &mut Turn) {
        if self.held.iter().any(|held| held.request_id == request.id) {
            return;
        }
        let args = request.args.unwrap_or_default();
        let Ok(original) = Function::deserialize(&args["originalFunctionCall"]) else {
            return;
        };
        let mut call = original.into_call(turn.next_batch());
        call.status = CallStatus::AwaitingApproval;
        let seen = new_calls_mut(turn).find(|seen| seen.id == call.id);
        match seen {
            Some(seen) => {
                seen.status = CallStatus::AwaitingApproval;
                seen.result = None;
            }
            None => turn.events.push(Event::Call(call.clone())),
        }
        self.held.push(Held {
            request_id: request.id,
            call,
        });
    }

    fn response(&mut self, function: Function, batch: u32, turn: &mut Turn) {
        let id = function.id.as_deref().unwrap_or_default();
        let is_answered = |call: &ToolCall| call.id == id && call.name == function.name && call.result.is_none();
        if let Some(call) = new_calls_mut(turn).find(|call| is_answered(call)) {
            // A waiting call's result is only a placeholder.
            if call.status == CallStatus::Made {
                call.result = function.response;
            }
            return;
        }
        let Some(at) = self.this_turn.resumable.iter().position(|call| call.id == id) else {
            return;
        };
        self.held.retain(|held| held.call.id != id);
        let mut call = self.this_turn.resumable.swap_remove(at);
        call.status = if function.is_rejection() {
            CallStatus::Rejected
        } else {
            CallStatus::Made
        };
        call.result = function.response;
        call.batch = Some(batch);
        turn.events.push(Event::Resumed(call));
    }

    /// Ends a turn whose carrier says by itself whether the turn is over.
    pub fn settle(&mut self, turn: &mut Turn) -> Result<(), Fault> {
        self.this_turn.forget_order_between_branches(turn);
        match self.this_turn.output.take() {
            Some(output) if self.this_turn.has_answer => turn.events.push(Event::Remark(output)),
            Some(output) => turn.events.push(Event::Answer(output)),
            None => {}
        }
        match self.this_turn.setback.take() {
            Some(Setback::Error(fault)) => Err(fault),
            Some(Setback::Cut(reason)) => Err(turn.cut_short(&reason)),
            None => Ok(()),
        }
    }

    /// Ends a turn at the end of its stream of events.
    pub fn finish(&mut self, turn: &mut Turn) -> Result<(), Fault> {
        self.settle(turn)?;
        match std::mem::take(&mut self.this_turn.stage) {
            Stage::Done => Ok(()),
            Stage::MidStep if self.this_turn.waits_for_client || self.awaits_approval() => Ok(()),
            Stage::MidStep => Err(turn.cut_short(STREAM_STOPPED)),
            Stage::MidEvent(so_far) => {
                turn.events.push(Event::Answer(so_far));
                Err(turn.cut_short(STREAM_STOPPED))
            }
            Stage::NoEvent => Err(Fault::unreadable("the stream ended without a whole event")),
        }
    }
}

impl Progress {
    fn note_piece(&mut self, event: &AdkEvent) {
        let piece = event.text().unwrap_or_else(|| Speech::unsigned(String::new()));
        match &mut self.stage {
            Stage::MidEvent(so_far) => so_far.text += &piece.text,
            stage => *stage = Stage::MidEvent(piece),
        }
    }

    fn note_stage(&mut self, event: &AdkEvent) {
        self.waits_for_client |= event.starts_long_running_call();
        if event.has_tool_part() && !event.ends_the_run() {
            self.stage = Stage::MidStep;
        } else if event.content.is_some() || event.output.is_some() || matches!(self.stage, Stage::NoEvent) {
            self.stage = Stage::Done;
        }
    }

    fn read_text(&mut self, event: &AdkEvent, turn: &mut Turn) {
        if let Some(thought) = event.thought() {
            turn.events.push(Event::Thought(thought));
        }
        match (event.text(), &event.output) {
            (Some(text), _) if event.has_tool_part() => turn.events.push(Event::Remark(text)),
            (Some(text), _) => {
                self.setback = None;
                self.has_answer = true;
                turn.events.push(Event::Answer(text));
            }
            (None, Some(output)) if event.has_final_output() => {
                self.output = Some(Speech {
                    author: event.author.clone(),
                    text: as_text(output).into(),
                });
            }
            (None, _) => {}
        }
    }

    fn note_setback(&mut self, event: &AdkEvent) {
        if event.error_code.is_some() || event.error_message.is_some() {
            let code = event.error_code.as_deref().unwrap_or_default();
            let message = event.error_message.as_deref().unwrap_or_default();
            self.setback = Some(Setback::Error(Fault::reported(code, message)));
        } else if let Some(AnswerEnd::Cut(reason)) = event.finish_reason.as_deref().map(AnswerEnd::of) {
            self.setback = Some(Setback::Cut(reason));
        }
    }

    /// The events of agents that run side by side are in the order that their timing gave them.
    fn forget_order_between_branches(&self, turn: &mut Turn) {
        for (branch, batches) in &self.branches {
            if self
                .branches
                .keys()
                .all(|other| is_within(branch, other) || is_within(other, branch))
            {
                continue;
            }
            for call in new_calls_mut(turn) {
                call.batch.take_if(|batch| batches.contains(batch));
            }
        }
    }
}

fn is_within(branch: &str, outer: &str) -> bool {
    let rest = branch.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn new_calls_mut(turn: &mut Turn) -> impl Iterator<Item = &mut ToolCall> {
    turn.events.iter_mut().filter_map(|event| match event {
        Event::Call(call) => Some(call),
        _ => None,
    })
}
