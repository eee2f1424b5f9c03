//! Says what a conversation's model traffic shows of each turn, and how far that can be relied on.

use serde_json::Value;

use super::calls::{Calls, is_same};
use super::read::Api;
use crate::agent::openai::Completion;
use crate::conversation::{
    AnswerEnd, CallStatus, Coverage, Event, Fault, FaultKind, Input, Known, Origin, Source, ToolCall, Turn, Usage,
};
use crate::tape::Exchange;

const NO_TOOLS: &str = "the agent offers its model no tools, so the model proxy cannot see those that it runs; \
    have the agent report its calls, or set `traces: true`";
const UNREAD: &str = "the model proxy could not read one of the model's replies to its end; \
    have the agent report its calls, or set `traces: true`";
const UNANSWERED: &str = "the model proxy cannot tell a call that waits from one that ran without the model being told; \
    add a turn that grants or denies it, or have the agent report its calls";

/// What it remembers from turn to turn.
#[derive(Default)]
pub struct Witness {
    /// The calls that have had no answer yet.
    waiting: Vec<ToolCall>,
    /// For each turn, the calls of earlier turns that it answered.
    resumed: Vec<Vec<ToolCall>>,
    /// Otherwise the agent may read its calls out of the model's text.
    has_tools: bool,
}

pub struct Testimony {
    pub source: Source,
    /// The provider failed a request for good, so the agent's answer says nothing about the agent.
    pub outage: Option<Fault>,
}

/// One exchange, read.
struct Reading<'a> {
    exchange: &'a Exchange,
    api: Option<Api>,
    request: Value,
    /// `None` unless it is a model's whole reply.
    reply: Option<Completion>,
}

impl Witness {
    /// Reads the next turn's exchanges, and notes in each what it used and whether it is whole.
    pub fn read_turn(&mut self, input: &Input, answer: &str, exchanges: &mut [Exchange]) -> Testimony {
        let replies: Vec<Option<Completion>> = exchanges.iter_mut().map(read_reply).collect();
        let readings: Vec<Reading> = exchanges.iter().zip(replies).map(Reading::new).collect();
        let mut known = Known {
            usage: true,
            ..Known::default()
        };
        let mut outage = None;
        let mut is_all_read = true;
        for (at, reading) in readings.iter().enumerate() {
            if reading.reply.is_some() || reading.is_made_good_by(&readings[at + 1..]) {
                continue;
            }
            if let Some(fault) = reading.outage() {
                outage = Some(fault.clone().of("the agent's model"));
            } else if reading.may_hide_calls() {
                is_all_read = false;
                known.usage = false;
            }
        }
        if let Some(last) = readings.iter().rev().find_map(|reading| reading.reply.as_ref())
            && matches!(last.end, AnswerEnd::Cut(_))
            // A side request, for a title or a guardrail, is often cut on purpose.
            && answer.contains(last.text.trim())
        {
            known.answer = last.end.clone();
        }

        let calls = self.follow_calls(input, &readings);
        let leaves_doubt = calls.leaves_doubt(!readings.is_empty());
        let settled = calls.settle();
        self.waiting = settled.waiting;
        self.resumed.push(settled.resumed);
        if !self.has_tools {
            known.advice = Some(NO_TOOLS.into());
        } else if !is_all_read {
            known.advice = Some(UNREAD.into());
        } else {
            if leaves_doubt || !self.waiting.is_empty() {
                known.advice = Some(UNANSWERED.into());
            }
            if !leaves_doubt {
                known.calls_run = Coverage::All;
            }
            known.calls_proposed = Coverage::All;
        }

        let usage = total_usage(&readings);
        known.usage &= usage.total_tokens.is_some();
        let source = Source {
            origin: Origin::ModelProxy,
            events: settled.events,
            usage,
            known,
            ..Source::default()
        };
        Testimony { source, outage }
    }

    fn follow_calls(&mut self, input: &Input, readings: &[Reading]) -> Calls {
        let mut calls = Calls::new(input, std::mem::take(&mut self.waiting));
        let mut busy_until = i64::MIN;
        for reading in readings {
            let Some(api) = reading.api else { continue };
            calls.answer(api.history(&reading.request).answers);
            let Some(reply) = &reading.reply else { continue };
            if reading.offers_tools() || !reply.calls.is_empty() {
                self.has_tools = true;
                let interval = reading.exchange.interval();
                if interval.start < busy_until {
                    calls.note_race();
                }
                busy_until = busy_until.max(interval.end);
            }
            calls.propose(reply.calls.clone());
        }
        calls
    }

    /// A call whose answer came only with the user's next word had been waiting for it.
    pub fn mark_waits(&self, turns: &mut [Turn]) {
        for (next, resumed) in self.resumed.iter().enumerate() {
            for answered in resumed {
                let earlier = turns.iter_mut().take(next).rev().flat_map(|turn| &mut turn.events);
                let mut calls = earlier.filter_map(Event::call_mut);
                if let Some(call) = calls.find(|call| call.status == CallStatus::Proposed && is_same(call, answered)) {
                    call.status = CallStatus::AwaitingApproval;
                }
            }
        }
    }
}

/// A client may leave at a stream's last event, and a stream may end in an error. So the content says whether it is whole.
fn read_reply(exchange: &mut Exchange) -> Option<Completion> {
    let api = Api::of(&exchange.request.target)?;
    if !exchange.reply.is_success() {
        return None;
    }
    let mut reply = api.read(&exchange.reply).ok()?;
    exchange.usage = reply.usage;
    if let Some(error) = reply.error.take() {
        exchange.fault = Some(error.into());
    } else if reply.end != AnswerEnd::NotSeen {
        exchange.reply.is_whole = true;
        exchange.fault = None;
        return Some(reply);
    } else if exchange.reply.is_whole {
        let fault = Fault::new(FaultKind::Unavailable, "the stream ended before the reply did");
        exchange.fault = Some(fault.into());
    }
    exchange.reply.is_whole = false;
    None
}

impl<'a> Reading<'a> {
    fn new((exchange, reply): (&'a Exchange, Option<Completion>)) -> Self {
        let mut request: Value = serde_json::from_slice(&exchange.request.body).unwrap_or_default();
        // An agent that falls back on another model asks the same thing again.
        if let Some(fields) = request.as_object_mut() {
            fields.shift_remove("model");
        }
        Self {
            exchange,
            api: Api::of(&exchange.request.target),
            request,
            reply,
        }
    }

    fn offers_tools(&self) -> bool {
        ["tools", "functions"]
            .iter()
            .any(|key| self.request[key].get(0).is_some())
    }

    fn is_made_good_by(&self, later: &[Self]) -> bool {
        let is_retry = |other: &Self| other.exchange.has_succeeded() && other.request == self.request;
        !self.exchange.has_succeeded() && later.iter().any(is_retry)
    }

    /// Other traffic may well be refused, as when a client asks whether a model exists.
    fn outage(&self) -> Option<&Fault> {
        let fault = self.exchange.fault.as_deref()?;
        let is_outage = fault.kind.is_transient() || fault.kind == FaultKind::Misconfigured && self.api.is_some();
        is_outage.then_some(fault)
    }

    /// For an exchange with no reply that was read.
    fn may_hide_calls(&self) -> bool {
        let was_refused = self.exchange.reply.status >= 400;
        !was_refused && (self.api.is_some() || self.offers_tools())
    }
}

fn total_usage(readings: &[Reading]) -> Usage {
    let replies = readings.iter().filter_map(|reading| reading.reply.as_ref());
    replies.fold(Usage::ZERO, |total, reply| total + reply.usage)
}
