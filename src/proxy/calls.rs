//! Follows each call from the reply that proposes it to the request that answers it.

use serde_json::Value;

use super::read::Answer;
use crate::conversation::{CallStatus, Event, Input, ToolCall};
use crate::trace::{is_answer_tool, is_rejection};

/// The calls of one turn.
pub struct Calls {
    rejects: bool,
    /// Those that earlier turns left without an answer.
    waiting: Vec<ToolCall>,
    /// Those of `waiting` that this turn answered.
    resumed: Vec<ToolCall>,
    new: Vec<ToolCall>,
    next_batch: u32,
    /// Chance decided which of two models asked first.
    is_raced: bool,
}

/// What became of the calls by the end of a turn.
pub struct Settled {
    pub events: Vec<Event>,
    /// The calls of earlier turns that turned out to have been waiting for the user.
    pub resumed: Vec<ToolCall>,
    pub waiting: Vec<ToolCall>,
}

impl Calls {
    pub fn new(input: &Input, waiting: Vec<ToolCall>) -> Self {
        Self {
            rejects: *input == Input::Approve(false),
            waiting,
            resumed: Vec::new(),
            new: Vec::new(),
            next_batch: 1,
            is_raced: false,
        }
    }

    pub fn note_race(&mut self) {
        self.is_raced = true;
    }

    /// Takes the calls of one reply.
    pub fn propose(&mut self, mut calls: Vec<ToolCall>) {
        calls.retain(|call| !is_answer_tool(&call.name));
        let Some(last) = calls.last() else { return };
        let batches = last.batch.unwrap_or(0) + 1;
        // These come from within one of several calls that are running at once.
        let open: Vec<&ToolCall> = self
            .new
            .iter()
            .filter(|call| call.status == CallStatus::Proposed)
            .collect();
        self.is_raced |= open.windows(2).any(|pair| pair[0].batch == pair[1].batch);
        for mut call in calls {
            call.batch = Some(self.next_batch + call.batch.unwrap_or(0));
            self.new.push(call);
        }
        self.next_batch += batches;
    }

    /// Takes the answers that one request holds. Most are history, and belong to no open call.
    pub fn answer(&mut self, mut answers: Vec<Answer>) {
        for call in self.new.iter_mut().rev() {
            if call.status == CallStatus::Proposed
                && let Some(answer) = take_answer(&mut answers, call)
            {
                settle(call, answer, CallStatus::Made);
            }
        }
        for mut call in std::mem::take(&mut self.waiting).into_iter().rev() {
            match take_answer(&mut answers, &call) {
                None => self.waiting.insert(0, call),
                Some(answer) if answer.is_news => {
                    // After a rejection, a result may be the framework's own words for it.
                    let status = if self.rejects {
                        CallStatus::Proposed
                    } else {
                        CallStatus::Made
                    };
                    settle(&mut call, answer, status);
                    call.batch = Some(0);
                    self.resumed.insert(0, call);
                }
                // It was settled before this turn began, without a word to the model.
                Some(_) => {}
            }
        }
        for Answer { call, is_news } in answers {
            // The agent's own code made this one, and tells the model as if it had asked.
            let is_known = self.new.iter().chain(&self.resumed).any(|known| is_same(known, &call));
            if is_news && !is_known && !call.name.is_empty() && !is_answer_tool(&call.name) {
                self.propose(vec![call]);
            }
        }
    }

    /// Whether a call of an earlier turn may have run in this one, for all that the traffic shows.
    pub fn leaves_doubt(&self, has_requests: bool) -> bool {
        let may_have_run = |call: &ToolCall| call.status == CallStatus::Proposed;
        self.resumed.iter().any(may_have_run) || !has_requests && !self.waiting.is_empty()
    }

    pub fn settle(mut self) -> Settled {
        let mut events: Vec<Event> = self.resumed.iter().cloned().map(Event::Resumed).collect();
        for mut call in self.new {
            if self.is_raced {
                call.batch = None;
            }
            if call.status == CallStatus::Proposed {
                self.waiting.push(call.clone());
            }
            let next_agent = handed_to(&call);
            if next_agent.is_some() {
                call.status = CallStatus::HandOff;
            }
            events.push(Event::Call(call));
            if let Some(to) = next_agent {
                events.push(Event::Handoff { from: None, to });
            }
        }
        Settled {
            events,
            resumed: self.resumed,
            waiting: self.waiting,
        }
    }
}

/// The latest answer to `call`. Gemini may give no id, and some frameworks put their own in its place.
fn take_answer(answers: &mut Vec<Answer>, call: &ToolCall) -> Option<Answer> {
    let by_id = answers.iter().rposition(|answer| has_same_id(call, &answer.call));
    let by_args = || {
        let is_fresh = |answer: &Answer| answer.is_news || call.id.is_empty();
        answers
            .iter()
            .rposition(|answer| is_fresh(answer) && has_same_args(call, &answer.call))
    };
    Some(answers.remove(by_id.or_else(by_args)?))
}

/// Some servers number the calls of each reply from 1, so the id alone is not enough.
fn has_same_id(call: &ToolCall, answered: &ToolCall) -> bool {
    !call.id.is_empty() && call.id == answered.id && (answered.name.is_empty() || call.name == answered.name)
}

fn has_same_args(call: &ToolCall, answered: &ToolCall) -> bool {
    call.name == answered.name && (call.args == answered.args || call.args.is_none() || answered.args.is_none())
}

pub fn is_same(call: &ToolCall, answered: &ToolCall) -> bool {
    has_same_id(call, answered) || has_same_args(call, answered)
}

fn settle(call: &mut ToolCall, answer: Answer, status: CallStatus) {
    let result = answer.call.result.unwrap_or_default();
    call.status = if is_rejection(&result) {
        CallStatus::Rejected
    } else {
        status
    };
    call.result = Some(result);
}

/// The OpenAI Agents SDK hands off through a tool, whose result names the next agent.
fn handed_to(call: &ToolCall) -> Option<String> {
    call.name.strip_prefix("transfer_to_")?;
    let result: Value = serde_json::from_str(call.result.as_ref()?.as_str()?).ok()?;
    Some(result["assistant"].as_str()?.into())
}
