//! Folds ADK's events into a turn, whether they came over REST or inside A2A messages.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::reply::parse;
use crate::conversation::{CallStatus, Event, Fault, Input, Known, Speech, ToolCall, Turn, Usage};
use crate::matcher::as_text;

pub const CONFIRMATION_CALL: &str = "adk_request_confirmation";
pub const CREDENTIAL_CALL: &str = "adk_request_credential";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdkEvent {
    pub author: Option<String>,
    pub partial: Option<bool>,
    pub content: Option<Content>,
    pub usage_metadata: Option<Tokens>,
    pub finish_reason: Option<String>,
    pub actions: Option<Actions>,
    pub error_code: Option<String>,
    pub error_message: Option<String>,
    /// The frame that follows an exception. It is not an event.
    pub error: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Content {
    pub parts: Vec<Part>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    pub text: Option<String>,
    pub thought: Option<bool>,
    pub function_call: Option<Function>,
    pub function_response: Option<Function>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Function {
    id: Option<String>,
    name: String,
    args: Option<Value>,
    response: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Actions {
    transfer_to_agent: Option<String>,
}

/// Floats, because A2A turns every number into one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    prompt_token_count: Option<f64>,
    candidates_token_count: Option<f64>,
    thoughts_token_count: Option<f64>,
    total_token_count: Option<f64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let output = [tokens.candidates_token_count, tokens.thoughts_token_count]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
        let [input, output, total] =
            [tokens.prompt_token_count, output, tokens.total_token_count].map(|count| count.map(|count| count as u64));
        // Gemini leaves out a count of zero.
        Self::of_one_call(input, output.or_else(|| total?.checked_sub(input?)), total)
    }
}

/// A call that waits for approval, and the id under which ADK expects the answer.
#[derive(Debug)]
struct Held {
    request_id: String,
    call: ToolCall,
}

#[derive(Debug, Default)]
pub struct Folder {
    held: Vec<Held>,
    /// The calls that this turn approved or rejected, and so may report on.
    answered: Vec<ToolCall>,
    /// The latest error, until an answer shows that the agent recovered from it.
    error: Option<Fault>,
    saw_event: bool,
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
        let answered = match input {
            Input::Approve(_) => self.held.drain(..).map(|held| held.call).collect(),
            Input::User(_) => self.held.iter().map(|held| held.call.clone()).collect(),
        };
        *self = Self {
            held: std::mem::take(&mut self.held),
            answered,
            ..Self::default()
        };
    }

    pub fn frame(&mut self, frame: &[u8], turn: &mut Turn) -> Result<(), Fault> {
        let event: AdkEvent = parse(frame, "a stream of ADK events")?;
        if let Some(error) = &event.error {
            let text = as_text(error);
            return Err(self.error.take().unwrap_or_else(|| Fault::reported("", &text)));
        }
        if event.author.is_none() && event.content.is_none() {
            return Err(Fault::unreadable("the stream holds JSON that is not an ADK event")
                .with_detail(String::from_utf8_lossy(frame)));
        }
        turn.known = Known::ALL;
        self.event(event, turn);
        Ok(())
    }

    pub fn event(&mut self, event: AdkEvent, turn: &mut Turn) {
        // A whole event repeats its partial ones, usage included.
        if event.partial == Some(true) {
            return;
        }
        self.saw_event = true;
        if event.usage_metadata.is_some() || event.finish_reason.is_some() {
            turn.usage.count(event.usage_metadata.unwrap_or_default().into());
        }
        if event.error_code.is_some() || event.error_message.is_some() {
            self.error = Some(Fault::reported(
                &event.error_code.unwrap_or_default(),
                &event.error_message.unwrap_or_default(),
            ));
        }

        let parts = event.content.unwrap_or_default().parts;
        let speech = |thought: bool| {
            let texts: Vec<&str> = parts
                .iter()
                .filter(|part| part.thought.unwrap_or_default() == thought)
                .filter_map(|part| part.text.as_deref())
                .collect();
            Some(Speech {
                author: event.author.clone(),
                text: texts.join("\n"),
            })
            .filter(|speech| !speech.text.is_empty())
        };
        turn.events.extend(speech(true).map(Event::Thought));
        match speech(false) {
            Some(text)
                if parts
                    .iter()
                    .any(|part| part.function_call.is_some() || part.function_response.is_some()) =>
            {
                turn.events.push(Event::Remark(text))
            }
            Some(text) => {
                self.error = None;
                turn.events.push(Event::Answer(text));
            }
            None => {}
        }
        let batch = turn.next_batch();
        for part in parts {
            part.function_call
                .into_iter()
                .for_each(|call| self.call(call, batch, turn));
            part.function_response
                .into_iter()
                .for_each(|response| self.response(response, turn));
        }
        if let Some(to) = event.actions.and_then(|actions| actions.transfer_to_agent) {
            turn.events.push(Event::Handoff { from: event.author, to });
        }
    }

    fn call(&mut self, function: Function, batch: u32, turn: &mut Turn) {
        let as_call = |function: Function| ToolCall {
            id: function.id.unwrap_or_default(),
            name: function.name,
            args: function.args.or(Some(json!({}))),
            batch: Some(batch),
            ..ToolCall::default()
        };
        let asked = as_call(function);
        match asked.name.as_str() {
            CREDENTIAL_CALL => {}
            CONFIRMATION_CALL if self.held.iter().any(|held| held.request_id == asked.id) => {}
            CONFIRMATION_CALL => {
                let original = asked
                    .args
                    .as_ref()
                    .and_then(|args| Function::deserialize(args.get("originalFunctionCall")?).ok());
                let Some(call) = original.map(as_call) else { return };
                let status = CallStatus::AwaitingApproval;
                let made = calls_mut(turn).find(|made| made.id == call.id);
                match made {
                    Some(made) => (made.status, made.result) = (status, None),
                    None => turn.events.push(Event::Call(ToolCall { status, ..call.clone() })),
                }
                self.held.push(Held {
                    request_id: asked.id,
                    call,
                });
            }
            _ => turn.events.push(Event::Call(asked)),
        }
    }

    fn response(&mut self, function: Function, turn: &mut Turn) {
        let id = function.id.unwrap_or_default();
        let error = function
            .response
            .as_ref()
            .and_then(|response| response["error"].as_str())
            .unwrap_or_default();
        let status = if error.starts_with("This tool call is rejected") {
            CallStatus::Rejected
        } else {
            CallStatus::Made
        };
        if let Some(call) =
            calls_mut(turn).find(|call| call.id == id && call.name == function.name && call.result.is_none())
        {
            // A waiting call's result is only a placeholder.
            if call.status == CallStatus::Made {
                call.result = function.response;
            }
        } else if let Some(at) = self.answered.iter().position(|call| call.id == id) {
            let call = self.answered.swap_remove(at);
            self.held.retain(|held| held.call.id != id);
            turn.events.push(Event::Resumed(ToolCall {
                result: function.response,
                status,
                batch: Some(0),
                ..call
            }));
        }
    }

    /// The error that the turn ended with, if it did.
    pub fn take_error(&mut self) -> Option<Fault> {
        self.error.take()
    }

    pub fn finish(&mut self) -> Result<(), Fault> {
        match self.take_error() {
            Some(fault) => Err(fault),
            None if self.saw_event => Ok(()),
            None => Err(Fault::unreadable("the stream ended without a whole event")),
        }
    }
}

fn calls_mut(turn: &mut Turn) -> impl Iterator<Item = &mut ToolCall> {
    turn.events.iter_mut().filter_map(|event| match event {
        Event::Call(call) => Some(call),
        _ => None,
    })
}
