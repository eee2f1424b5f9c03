//! Folds the chunks of one UI message stream into a turn.

use serde_json::{Value, json};

use super::message::UiMessage;
use crate::agent::nested::AgentTools;
use crate::agent::reply::{STREAM_STOPPED, parse};
use crate::agent::scribe::Scribe;
use crate::conversation::{AnswerEnd, CallStatus, Event, Fault, ToolCall};

pub struct Stream<'a> {
    message: &'a mut UiMessage,
    scribe: Scribe<'a>,
    /// The stream marks each reply of the model, so a quick result does not come between parallel calls.
    has_steps: bool,
    end: AnswerEnd,
    /// What the app put in the last chunk's metadata. The stream itself has no usage.
    tokens: Option<Value>,
}

impl<'a> Stream<'a> {
    pub fn new(message: &'a mut UiMessage, scribe: Scribe<'a>) -> Self {
        Self {
            message,
            scribe,
            has_steps: false,
            end: AnswerEnd::NotSeen,
            tokens: None,
        }
    }

    pub fn frame(&mut self, frame: &[u8]) -> Result<(), Fault> {
        if frame.trim_ascii() == b"[DONE]" {
            // A stream that an app writes by hand may have no `finish`.
            if self.end == AnswerEnd::NotSeen && !self.message.has_open_text() && !self.has_steps {
                self.end = AnswerEnd::Whole;
            }
            return Ok(());
        }
        let chunk: Value = parse(frame, "an AI SDK UI message stream")?;
        let text = |key: &str| chunk[key].as_str().unwrap_or_default();
        let kind = text("type");
        if !kind.starts_with(char::is_lowercase) {
            let fault = Fault::unreadable("the reply holds JSON that is not a chunk of a UI message stream");
            return Err(fault.with_detail(String::from_utf8_lossy(frame)));
        }
        self.message.apply(kind, &chunk);
        let thought_id = || format!("thought {}", text("id"));
        match kind {
            "start-step" => {
                self.has_steps = true;
                self.scribe.end_batch();
            }
            "reset-step" => self.scribe.withdraw_text(),
            "text-delta" => self.scribe.write(text("id"), Event::Remark, None, text("delta")),
            "text-end" => self.scribe.end_text(text("id")),
            "reasoning-delta" => self.scribe.write(&thought_id(), Event::Thought, None, text("delta")),
            "reasoning-end" => self.scribe.end_text(&thought_id()),
            "finish" => self.read_finish(&chunk),
            "abort" => self.end = AnswerEnd::Cut("abort".into()),
            "error" => return Err(Fault::reported("", text("errorText"))),
            _ if kind.starts_with("tool-") => self.tool(kind, &chunk),
            _ => {}
        }
        Ok(())
    }

    fn tool(&mut self, kind: &str, chunk: &Value) {
        let id = chunk["toolCallId"].as_str().unwrap_or_default();
        if let Some(name) = chunk["toolName"].as_str() {
            self.scribe.ask(id, name);
        }
        if let Some(input) = chunk.get("input")
            && let Some(call) = self.scribe.call(id)
        {
            call.args = Some(ToolCall::decode_args(input.clone()));
        }
        match kind {
            "tool-output-available" => self.scribe.set_result(id, chunk["output"].clone()),
            "tool-output-error" => self.scribe.set_result(id, json!({"error": chunk["errorText"]})),
            "tool-output-denied" => self.scribe.set_status(id, CallStatus::Rejected),
            "tool-approval-request" => self.scribe.set_status(id, CallStatus::AwaitingApproval),
            // The app has decided by itself.
            "tool-approval-response" => {
                let id = self.message.call_of_approval(&chunk["approvalId"]).unwrap_or_default();
                match chunk["approved"] {
                    Value::Bool(true) => self.scribe.set_status(id, CallStatus::Proposed),
                    _ => self.scribe.set_status(id, CallStatus::Rejected),
                }
            }
            _ => {}
        }
        if kind.starts_with("tool-output") && !self.has_steps {
            self.scribe.end_batch();
        }
    }

    fn read_finish(&mut self, chunk: &Value) {
        if !matches!(self.end, AnswerEnd::Cut(_)) {
            self.end = AnswerEnd::of(chunk["finishReason"].as_str().unwrap_or("stop"));
        }
        let metadata = &chunk["messageMetadata"];
        let places = [&metadata["totalUsage"], &metadata["usage"], metadata];
        let has_tokens = |place: &&Value| place["totalTokens"].is_u64() || place["inputTokens"].is_u64();
        if let Some(tokens) = places.into_iter().find(has_tokens) {
            self.tokens = Some(tokens.clone());
        }
    }

    /// Gives the calls that now wait for approval.
    pub fn finish(mut self, agent_tools: &AgentTools) -> Result<Vec<ToolCall>, Fault> {
        if let Some(tokens) = &self.tokens {
            self.scribe.count_usage(tokens);
        }
        // Parts are pieces of one text, which a provider may split at each citation.
        self.scribe.make_answer("");
        match &self.end {
            AnswerEnd::NotSeen => return Err(self.scribe.turn.cut_short(STREAM_STOPPED)),
            AnswerEnd::Cut(reason) => return Err(self.scribe.turn.cut_short(reason)),
            AnswerEnd::Whole => {}
        }
        let mut known = self.scribe.known(agent_tools);
        known.usage &= self.tokens.is_some();
        self.scribe.turn.conclude(known);
        Ok(self.scribe.waiting())
    }
}
