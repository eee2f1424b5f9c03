//! Reads the traffic of the four model APIs: what a reply asks for, and which calls a request answers.

mod anthropic;
mod chat;
mod gemini;
mod history;
mod responses;

use std::pin::pin;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::Value;

pub use history::{Answer, History};

use crate::agent::openai::{self, Completion};
use crate::agent::reply::{event_data, parse};
use crate::conversation::{AnswerEnd, Fault};
use crate::tape::Reply;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Api {
    /// The API that a request's method and path belong to. `None` for other traffic, such as embeddings.
    pub fn of(target: &str) -> Option<Self> {
        Self::of_path(target.strip_prefix("POST ")?.split('?').next()?)
    }

    pub fn of_path(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        match path.rsplit(['/', ':']).next()? {
            "completions" if path.ends_with("/chat/completions") => Some(Self::Chat),
            "responses" => Some(Self::Responses),
            "messages" if !path.contains("/threads/") => Some(Self::Anthropic),
            "generateContent" | "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    pub fn history(self, request: &Value) -> History {
        match self {
            Self::Chat => chat::history(request),
            Self::Responses => responses::history(request),
            Self::Anthropic => anthropic::history(request),
            Self::Gemini => gemini::history(request),
        }
    }

    /// The `end` of a stream that stopped before its last event is [`AnswerEnd::NotSeen`].
    pub fn read(self, reply: &Reply) -> Result<Completion, Fault> {
        let body = reply.plain_body();
        // Some servers give a stream the type of plain text or JSON.
        let is_stream = !body.trim_ascii_start().starts_with(b"{") && !body.trim_ascii_start().starts_with(b"[");
        if !is_stream {
            return match self {
                Self::Chat => openai::chat::read(&body),
                Self::Responses => responses::read(&body),
                Self::Anthropic => anthropic::read(&parse(&body, "a message")?),
                Self::Gemini => gemini::read_whole(&body),
            };
        }
        let events = events(body.into_owned().into());
        match self {
            Self::Chat => chat::read_stream(&events),
            Self::Responses => responses::read_stream(&events),
            Self::Anthropic => anthropic::read_stream(&events),
            Self::Gemini => Ok(gemini::read_chunks(&events)),
        }
    }
}

/// The data of each server-sent event, up to one that was cut. What is not JSON, such as `[DONE]`, stays text.
fn events(body: Bytes) -> Vec<Value> {
    let mut frames = pin!(event_data(stream::iter([Ok(body)])));
    let mut events = Vec::new();
    while let Some(Some(Ok(frame))) = frames.next().now_or_never() {
        let as_text = |_| String::from_utf8_lossy(frame.trim_ascii()).into();
        events.push(serde_json::from_slice(&frame).unwrap_or_else(as_text));
    }
    events
}

/// A stream of which nothing can be said, since it stopped early.
fn unfinished() -> Completion {
    Completion {
        end: AnswerEnd::NotSeen,
        ..Completion::default()
    }
}

/// The items of a list. Anything else has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. Anything else has none.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
