//! A turn's tool calls: what the model asked for, joined with what ran and what the model was told of it.

use std::collections::HashMap;

use serde_json::Value;

use super::dialects::{self, Mark, Message, Role};
use super::steps::{Step, Steps};
use crate::conversation::{CallStatus, SpanKind, ToolCall};

pub struct SeenCall<'a> {
    pub call: ToolCall,
    pub cause: Cause,
    pub run: Option<&'a Step<'a>>,
}

/// Why a call was made.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// It had been waiting for approval.
    EarlierTurn,
    /// The model call at this position asked for it.
    Reply(usize),
    /// The agent's code made it, or a reply that is not shown.
    Unknown,
}

/// The calls have no batches yet.
pub fn calls_of<'a>(steps: &'a Steps<'a>) -> Vec<SeenCall<'a>> {
    let mut calls = Calls {
        steps,
        seen: Vec::new(),
    };
    calls.add_requests();
    calls.add_runs();
    calls.add_results();
    calls.add_resumed();

    let mut seen = calls.seen;
    seen.retain(|seen| seen.run.is_some() || !dialects::is_answer_tool(&seen.call.name));
    if steps.has_paused {
        for seen in &mut seen {
            if seen.call.status == CallStatus::Proposed && seen.cause != Cause::EarlierTurn {
                seen.call.status = CallStatus::AwaitingApproval;
            }
        }
    }
    seen
}

struct Calls<'a> {
    steps: &'a Steps<'a>,
    seen: Vec<SeenCall<'a>>,
}

impl<'a> Calls<'a> {
    fn add_requests(&mut self) {
        for (at, model_call) in self.steps.model_calls.iter().enumerate() {
            let Some(reply) = model_call.reply() else { continue };
            for call in &reply.calls {
                let mut seen = SeenCall {
                    call: call.clone(),
                    cause: Cause::Reply(at),
                    run: None,
                };
                // The provider's own tools are answered within the reply.
                if let Some(answer) = reply.results.iter().find(|answer| answers(answer, call)) {
                    seen.take_answer(answer);
                }
                self.seen.push(seen);
            }
        }
    }

    fn add_runs(&mut self) {
        let requests = self.seen.len();
        let mut next_request = 0;
        // The requests so far that no run has served.
        let mut open: Vec<usize> = Vec::new();
        let mut by_id: HashMap<(&str, &str), usize> = HashMap::new();
        for run in &self.steps.runs {
            while next_request < requests && self.was_asked_before(next_request, run) {
                open.push(next_request);
                next_request += 1;
            }
            let request = self.request_of(run, &open).map(|at| open.remove(at));
            if is_bare_handoff(run) {
                if let Some(request) = request {
                    self.seen[request].call.status = CallStatus::HandOff;
                    self.seen[request].run = Some(run);
                }
                continue;
            }
            let id = run.span.call_id.as_deref().map(|id| (run.span.label(), id));
            let earlier_try = id.and_then(|id| by_id.get(&id).copied());
            let earlier_try = earlier_try.filter(|&at| self.seen[at].call.args.as_ref() == run.span.args.as_deref());
            let at = request.or(earlier_try).unwrap_or_else(|| self.add_unasked(run));
            self.seen[at].take_run(run, status_of(run, self.steps));
            if let Some(id) = id {
                by_id.insert(id, at);
            }
        }
    }

    fn was_asked_before(&self, request: usize, run: &Step) -> bool {
        match self.seen[request].cause {
            Cause::Reply(at) => self.steps.model_calls[at].span.start_ns <= run.span.start_ns,
            Cause::EarlierTurn | Cause::Unknown => true,
        }
    }

    /// The place in `open` of the request that `run` serves. Ids are often missing, or made up on one side.
    fn request_of(&self, run: &Step, open: &[usize]) -> Option<usize> {
        let last_reply = self.steps.model_call_before(run).map(Cause::Reply);
        let mut best = None;
        for (place, &at) in open.iter().enumerate() {
            let SeenCall { call, cause, .. } = &self.seen[at];
            let is_from_last_reply = Some(*cause) == last_reply;
            let could_be = if is_bare_handoff(run) {
                is_from_last_reply
            } else {
                call.name == run.span.label()
            };
            // In order of weight.
            let likeness = [
                run.span.call_id.as_ref() == Some(&call.id),
                is_from_last_reply,
                call.args.is_some() && call.args.as_ref() == run.span.args.as_deref(),
                call.name.starts_with("transfer_to_"),
            ];
            if could_be && best.is_none_or(|(_, best)| likeness > best) {
                best = Some((place, likeness));
            }
        }
        best.map(|(place, _)| place)
    }

    fn add_unasked(&mut self, run: &Step) -> usize {
        let cause = match self.steps.model_call_before(run) {
            Some(at) if self.steps.model_calls[at].has(Mark::SpansEveryCall) => Cause::Reply(at),
            None if run.has(Mark::OpenedToAsk) && (run.has(Mark::Rejected) || run.span.error.is_some()) => {
                Cause::EarlierTurn
            }
            _ => Cause::Unknown,
        };
        self.seen.push(SeenCall {
            call: ToolCall {
                name: run.span.label().into(),
                ..ToolCall::default()
            },
            cause,
            run: None,
        });
        self.seen.len() - 1
    }

    /// A prompt ends with the results of the calls that an earlier reply asked for.
    fn add_results(&mut self) {
        let mut unanswered: Vec<usize> = Vec::new();
        let mut next = 0;
        for (at, model_call) in self.steps.model_calls.iter().enumerate() {
            while self
                .seen
                .get(next)
                .is_some_and(|seen| matches!(seen.cause, Cause::Reply(reply) if reply < at))
            {
                unanswered.push(next);
                next += 1;
            }
            for answer in after_last_reply(model_call.prompt())
                .iter()
                .flat_map(|message| &message.results)
            {
                if let Some(place) = unanswered.iter().position(|&at| answers(answer, &self.seen[at].call)) {
                    self.seen[unanswered.remove(place)].take_answer(answer);
                }
            }
        }
    }

    /// Results that end the turn's first prompt are those of calls that had been waiting for approval.
    fn add_resumed(&mut self) {
        let Some(first) = self.steps.model_calls.first() else {
            return;
        };
        let last_messages = after_last_reply(first.prompt());
        if last_messages.iter().any(Message::is_from_user) {
            return;
        }
        for answer in last_messages.iter().flat_map(|message| &message.results) {
            let requests = first.prompt().iter().flat_map(|message| &message.calls);
            let request = requests.rev().find(|call| answers(answer, call)).unwrap_or(answer);
            let has_run = |seen: &&mut SeenCall| seen.cause == Cause::Unknown && seen.call.name == request.name;
            if let Some(seen) = self.seen.iter_mut().find(has_run) {
                seen.cause = Cause::EarlierTurn;
                seen.take_request(request);
                seen.take_answer(answer);
            } else if !self.seen.iter().any(|seen| is_refused_run_of(seen, request)) {
                // With no span of a run, an answer may just as well be a refusal in the application's own words.
                let is_refused = answer.result.as_ref().is_some_and(dialects::is_rejection);
                self.seen.push(SeenCall {
                    call: ToolCall {
                        status: if is_refused {
                            CallStatus::Rejected
                        } else {
                            CallStatus::Proposed
                        },
                        result: None,
                        ..request.clone()
                    },
                    cause: Cause::EarlierTurn,
                    run: None,
                });
            }
        }
    }
}

impl<'a> SeenCall<'a> {
    fn take_run(&mut self, run: &'a Step<'a>, status: CallStatus) {
        self.run = Some(run);
        self.call.status = status;
        if let Some(id) = &run.span.call_id {
            self.call.id = id.clone();
        }
        // What ran counts, since a person or a hook may have changed the arguments on the way.
        if let Some(args) = run.parts.iter().find_map(|part| part.span.args.as_deref())
            && (self.call.args.is_none() || !is_unnamed(args))
        {
            self.call.args = Some(args.clone());
        }
        if status == CallStatus::Made {
            self.call.result = run.parts.iter().find_map(|part| part.span.result.as_deref()).cloned();
        }
    }

    fn take_request(&mut self, request: &ToolCall) {
        if self.call.id.is_empty() {
            self.call.id = request.id.clone();
        }
        if request.args.is_some() && self.call.args.as_ref().is_none_or(is_unnamed) {
            self.call.args = request.args.clone();
        }
    }

    fn take_answer(&mut self, answer: &ToolCall) {
        if self.call.status == CallStatus::Proposed {
            let is_refused = answer.result.as_ref().is_some_and(dialects::is_rejection);
            self.call.status = if is_refused {
                CallStatus::Rejected
            } else {
                CallStatus::Made
            };
        }
        if self.call.status == CallStatus::Made && self.call.result.is_none() {
            self.call.result = answer.result.clone();
        }
    }
}

/// `Proposed` where the span leaves open whether the tool ran.
fn status_of(run: &Step, steps: &Steps) -> CallStatus {
    if run.has(Mark::Waits) {
        return CallStatus::AwaitingApproval;
    }
    if run.has(Mark::Rejected) {
        return CallStatus::Rejected;
    }
    if !run.has(Mark::OpenedToAsk) || run.span.kind != SpanKind::Tool || run.span.result.is_some() {
        return CallStatus::Made;
    }
    let may_wait = run.span.error.is_none() && !steps.has_model_call_after(run);
    let may_be_refused = run.span.error.is_some() && steps.model_call_before(run).is_none();
    if may_wait || may_be_refused {
        CallStatus::Proposed
    } else {
        CallStatus::Made
    }
}

/// The span of a hand-off that does not name the tool through which the model asked for it.
fn is_bare_handoff(run: &Step) -> bool {
    run.span.kind == SpanKind::Handoff && run.span.subject.is_none()
}

fn is_refused_run_of(seen: &SeenCall, request: &ToolCall) -> bool {
    seen.cause == Cause::EarlierTurn && seen.run.is_some() && seen.call.name == request.name
}

fn is_unnamed(args: &Value) -> bool {
    args.get(ToolCall::UNNAMED_ARGUMENT).is_some()
}

/// Gemini's calls have no ids.
fn answers(answer: &ToolCall, call: &ToolCall) -> bool {
    if answer.id.is_empty() {
        answer.name == call.name
    } else {
        answer.id == call.id
    }
}

fn after_last_reply(prompt: &[Message]) -> &[Message] {
    let last_reply = prompt.iter().rposition(|message| message.role == Role::Assistant);
    &prompt[last_reply.map_or(0, |at| at + 1)..]
}
