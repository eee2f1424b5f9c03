//! The calls that a request's history answers.

use serde_json::Value;

use super::items;
use crate::conversation::ToolCall;

#[derive(Debug, Default)]
pub struct History {
    /// Oldest first.
    pub answers: Vec<Answer>,
    /// The calls read so far that have no answer yet.
    asked: Vec<ToolCall>,
}

#[derive(Debug)]
pub struct Answer {
    /// With its result. Where the provider keeps the history, it has only an id beside that.
    pub call: ToolCall,
    /// Neither the user nor the model has spoken since, so the request was made to deliver it.
    pub is_news: bool,
}

impl History {
    /// A message of the user or the model begins.
    pub(super) fn spoke(&mut self) {
        for answer in self.answers.iter_mut().rev().take_while(|answer| answer.is_news) {
            answer.is_news = false;
        }
    }

    pub(super) fn ask(&mut self, id: &str, name: &str, args: Value) {
        self.asked.push(ToolCall {
            id: id.into(),
            name: name.into(),
            args: Some(args),
            ..ToolCall::default()
        });
    }

    /// Either of `id` and `name` may be empty.
    pub(super) fn answer(&mut self, id: &str, name: &str, result: Value) {
        let is_meant = |call: &ToolCall| match id {
            "" => call.name == name,
            _ => call.id == id,
        };
        let mut call = match self.asked.iter().position(is_meant) {
            Some(at) => self.asked.remove(at),
            None => ToolCall {
                id: id.into(),
                name: name.into(),
                ..ToolCall::default()
            },
        };
        call.result = Some(result);
        self.answers.push(Answer { call, is_news: true });
    }
}

/// A tool's result as it is given to a model. A list of text parts becomes its text.
pub(super) fn result_of(content: &Value) -> Value {
    let texts: Option<Vec<&str>> = items(content).iter().map(|part| part["text"].as_str()).collect();
    match texts {
        Some(texts) if !texts.is_empty() => texts.join("\n").into(),
        _ => content.clone(),
    }
}
