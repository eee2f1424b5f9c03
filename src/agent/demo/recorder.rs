//! Writes what the demo agent does into a turn: its events, estimated usage and spans.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::desk::Desk;
use crate::conversation::{CallStatus, Event, Known, Span, SpanKind, Speech, ToolCall, Turn, Usage, unix_ns};

const FRONT_DESK: &str = "incident_desk";
const MODEL: &str = "demo-rules";

pub struct Recorder<'a> {
    turn: &'a mut Turn,
    desk: &'a mut Desk,
    /// The characters that a model would have had to read so far.
    context: &'a mut usize,
    /// The span of the agent that is speaking.
    agent: Span,
    clock: u64,
}

impl<'a> Recorder<'a> {
    pub fn new(turn: &'a mut Turn, desk: &'a mut Desk, context: &'a mut usize) -> Self {
        turn.known = Known::ALL;
        let clock = unix_ns(Timestamp::now());
        Self {
            turn,
            desk,
            context,
            agent: agent_span(FRONT_DESK, clock),
            clock,
        }
    }

    /// Notes the time since the last step as a span.
    fn span(&mut self, kind: SpanKind, operation: &str, subject: &str, rest: Span) {
        let start_ns = std::mem::replace(&mut self.clock, unix_ns(Timestamp::now()));
        self.turn.spans.push(Span {
            id: fastrand::u64(1..),
            parent: Some(self.agent.id),
            name: format!("{operation} {subject}"),
            kind,
            subject: Some(subject.into()),
            start_ns,
            end_ns: self.clock,
            ..rest
        });
    }

    /// Counts the model call that would have written `output`, at four characters to a token.
    fn generate(&mut self, output: &str) {
        let [input_tokens, output_tokens] = [*self.context, output.len()].map(|length| Some(length.div_ceil(4) as u64));
        *self.context += output.len();
        self.turn
            .usage
            .count(Usage::of_one_call(input_tokens, output_tokens, None));
        self.span(
            SpanKind::Model,
            "chat",
            MODEL,
            Span {
                input_tokens,
                output_tokens,
                ..Span::default()
            },
        );
    }

    /// Decides on a call, which is yet to run.
    pub fn plan(&mut self, name: &str, args: Value) -> ToolCall {
        let call = ToolCall {
            id: format!("call-{}", self.context),
            name: name.into(),
            args: Some(args),
            batch: Some(self.turn.next_batch()),
            ..ToolCall::default()
        };
        self.generate(&call.to_string());
        call
    }

    fn run(&mut self, mut call: ToolCall, kind: SpanKind, event: fn(ToolCall) -> Event) -> Result<Value, String> {
        let argument = call
            .args
            .as_ref()
            .and_then(|args| args.as_object()?.values().next()?.as_str());
        let outcome = self.desk.run(&call.name, argument.unwrap_or_default());
        let result = outcome.clone().unwrap_or_else(|error| json!({"error": error}));
        *self.context += result.to_string().len();
        self.span(
            kind,
            "execute_tool",
            &call.name,
            Span {
                error: outcome.clone().err(),
                args: call.args.clone().map(Box::new),
                ..Span::default()
            },
        );
        call.result = Some(result);
        self.turn.events.push(event(call));
        outcome
    }

    pub fn call(&mut self, name: &str, args: Value) -> Result<Value, String> {
        let call = self.plan(name, args);
        self.run(call, SpanKind::Tool, Event::Call)
    }

    pub fn hold(&mut self, call: &ToolCall) {
        self.turn.events.push(Event::Call(ToolCall {
            status: CallStatus::AwaitingApproval,
            ..call.clone()
        }));
    }

    pub fn approve(&mut self, call: ToolCall) -> Result<Value, String> {
        self.run(ToolCall { batch: Some(0), ..call }, SpanKind::Tool, Event::Resumed)
    }

    pub fn reject(&mut self, call: ToolCall) {
        self.turn.events.push(Event::Resumed(ToolCall {
            status: CallStatus::Rejected,
            ..call
        }));
    }

    pub fn hand_off(&mut self, to: &str) -> Result<(), String> {
        let call = self.plan("transfer_to_agent", json!({"agent_name": to}));
        self.run(call, SpanKind::Handoff, Event::Call)?;
        self.turn.events.push(Event::Handoff {
            from: self.agent.subject.clone(),
            to: to.into(),
        });
        let done = std::mem::replace(&mut self.agent, agent_span(to, self.clock));
        self.turn.spans.push(Span {
            end_ns: self.clock,
            ..done
        });
        Ok(())
    }

    pub fn finish(mut self, answer: Option<String>) {
        if let Some(text) = answer {
            self.generate(&text);
            self.turn.events.push(Event::Answer(Speech {
                author: self.agent.subject.clone(),
                text,
            }));
        }
        self.turn.spans.push(Span {
            end_ns: self.clock,
            ..self.agent
        });
    }
}

fn agent_span(name: &str, start_ns: u64) -> Span {
    Span {
        id: fastrand::u64(1..),
        name: format!("invoke_agent {name}"),
        kind: SpanKind::Agent,
        subject: Some(name.into()),
        start_ns,
        ..Span::default()
    }
}
