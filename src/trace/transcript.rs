//! The conversation that saved traces hold.

use anyhow::{Result, bail, ensure};

use super::dialects::{self, Received, Role};
use super::evidence::SpanEvidence;
use super::steps::{Step, Steps};
use crate::conversation::{self, CallStatus, Event, Input, Message, Speech, Turn};

pub struct Transcript {
    /// What had been said before the first trace.
    pub history: Vec<Message>,
    pub turns: Vec<Turn>,
}

/// What the model calls of one turn show of it.
struct Exchange<'a> {
    trace_id: u128,
    conversation_id: Option<&'a str>,
    spans: Vec<&'a Received>,
    first_prompt: &'a [dialects::Message],
    last_reply: Option<&'a dialects::Message>,
}

impl Transcript {
    /// `traces` are in the order they began.
    pub fn of(traces: &[Vec<&Received>]) -> Result<Self> {
        let exchanges: Vec<Exchange> = traces.iter().flat_map(|spans| exchanges_in(spans)).collect();
        let Some(first) = exchanges.first() else {
            bail!("it has no span of a model call; instrument the agent's framework or its model client");
        };
        let mut turns = Vec::new();
        for exchange in &exchanges {
            turns.push(exchange.turn()?);
        }
        for (earlier, later) in exchanges.iter().zip(&exchanges[1..]) {
            ensure!(
                later.continues(earlier),
                "the traces {:032x} and {:032x} are of different conversations; save one of them in a file of its own",
                earlier.trace_id,
                later.trace_id
            );
        }
        ensure!(
            matches!(turns[0].input, Input::User(_)),
            "it begins with the answer to a request for approval; add the trace of the turn before it"
        );
        Ok(Self {
            history: first.history(),
            turns,
        })
    }
}

/// A trace is mostly one turn, but a program may keep one open for a whole conversation.
fn exchanges_in<'a>(spans: &[&'a Received]) -> Vec<Exchange<'a>> {
    let steps = Steps::new(spans);
    let own_calls: Vec<&Step> = steps
        .model_calls
        .iter()
        .filter(|step| step.inside_tool.is_none())
        .collect();
    let mut rest = spans.to_vec();
    rest.sort_by_key(|one| one.span.start_ns);

    let mut exchanges = Vec::new();
    let mut turns = own_calls
        .chunk_by(|earlier, later| !is_answered_by_user(earlier, later))
        .peekable();
    while let Some(calls) = turns.next() {
        let last = calls[calls.len() - 1];
        let count = match turns.peek() {
            Some(_) => rest.partition_point(|one| one.span.start_ns <= last.span.start_ns),
            None => rest.len(),
        };
        let spans: Vec<&Received> = rest.drain(..count).collect();
        exchanges.push(Exchange {
            trace_id: last.parts[0].trace_id,
            conversation_id: spans.iter().find_map(|one| one.conversation_id.as_deref()),
            spans,
            first_prompt: calls[0].prompt(),
            last_reply: last.reply(),
        });
    }
    exchanges
}

/// Whether `later` was sent the answer that `earlier` gave, and then a user's message.
fn is_answered_by_user(earlier: &Step, later: &Step) -> bool {
    match (earlier.reply(), later.prompt()) {
        (Some(reply), [.., answer, next]) => {
            reply.calls.is_empty() && answer.role == Role::Assistant && answer.text == reply.text && next.is_from_user()
        }
        _ => false,
    }
}

impl Exchange<'_> {
    /// The position in the first prompt of the user's latest message.
    fn message_at(&self) -> Option<usize> {
        self.first_prompt.iter().rposition(dialects::Message::is_from_user)
    }

    fn message(&self) -> Option<&str> {
        let text = &self.first_prompt[self.message_at()?].text;
        (!text.is_empty()).then_some(text)
    }

    fn turn(&self) -> Result<Turn> {
        let Some(message) = self.message() else {
            bail!(
                "its model spans hold no text from the user; set the agent's instrumentation to record content \
                (often OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY)"
            );
        };
        let mut turn = Turn::new(Input::User(message.into()));
        if let Some(reply) = self.last_reply
            && reply.calls.is_empty()
        {
            turn.events.push(Event::Answer(Speech::unsigned(reply.text.clone())));
        }
        SpanEvidence::of(&self.spans).attach_to(&mut turn);
        if let Some(Event::Resumed(call)) = turn.events.first() {
            turn.input = Input::Approve(call.status != CallStatus::Rejected);
        }
        Ok(turn)
    }

    fn continues(&self, earlier: &Self) -> bool {
        let has_same_id = self.conversation_id.is_some() && self.conversation_id == earlier.conversation_id;
        let before_last = &self.first_prompt[..self.first_prompt.len().saturating_sub(1)];
        has_same_id
            || before_last
                .iter()
                .any(|message| Some(message.text.as_str()) == earlier.message())
    }

    /// Only what was said, since the agent brings its own instructions and few protocols can carry earlier calls.
    fn history(&self) -> Vec<Message> {
        let mut history = Vec::new();
        for message in &self.first_prompt[..self.message_at().unwrap_or(0)] {
            let role = match message.role {
                Role::User => conversation::Role::User,
                Role::Assistant => conversation::Role::Assistant,
                Role::System | Role::Tool => continue,
            };
            if !message.text.is_empty() && message.calls.is_empty() {
                history.push(Message::new(role, message.text.clone()));
            }
        }
        history
    }
}
