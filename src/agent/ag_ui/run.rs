//! Folds the events of one AG-UI run into a turn, and into the thread that the next run is sent.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::messages::{Messages, calls_of};
use crate::agent::nested::AgentTools;
use crate::agent::new_id;
use crate::agent::reply::{STREAM_STOPPED, parse};
use crate::agent::scribe::Scribe;
use crate::conversation::{CallStatus, Event, Fault, Input, Speech, ToolCall, Turn};
use crate::matcher::as_text;
use crate::trace::is_rejection;

/// What the client keeps from one run to the next.
pub struct Thread {
    pub messages: Messages,
    pub state: Value,
    /// The ids of the open interrupts.
    pub interrupts: Vec<String>,
    /// The calls that they hold.
    held: Vec<ToolCall>,
}

impl Thread {
    pub fn new(messages: Messages, state: Value) -> Self {
        Self {
            messages,
            state,
            interrupts: Vec::new(),
            held: Vec::new(),
        }
    }
}

pub struct Run<'a> {
    thread: &'a mut Thread,
    scribe: Scribe<'a>,
    /// The ids of the calls that the user has just denied.
    denied: HashSet<String>,
    /// The name of each subagent, by the id of its run.
    subagents: HashMap<String, String>,
    /// The name that a message's first event gave its author.
    authors: HashMap<String, String>,
    /// What a chunk without an id goes on with.
    last_message_id: String,
    last_call_id: String,
    /// The message that asked for the last call, and whether a result has come since.
    last_parent_id: Option<String>,
    has_had_result: bool,
    /// `RUN_FINISHED`, once it has come.
    ending: Option<Value>,
}

impl<'a> Run<'a> {
    pub fn begin(thread: &'a mut Thread, input: &Input, turn: &'a mut Turn) -> Self {
        let held = std::mem::take(&mut thread.held);
        thread.interrupts.clear();
        let mut scribe = Scribe::new(turn);
        let mut denied = HashSet::new();
        if *input == Input::Approve(true) {
            scribe.resume(held, CallStatus::Proposed);
        } else {
            denied.extend(held.iter().map(|call| call.id.clone()));
            scribe.resume(held, CallStatus::Rejected);
        }
        Self {
            thread,
            scribe,
            denied,
            subagents: HashMap::new(),
            authors: HashMap::new(),
            last_message_id: new_id(),
            last_call_id: String::new(),
            last_parent_id: None,
            has_had_result: false,
            ending: None,
        }
    }

    pub fn frame(&mut self, frame: &[u8]) -> Result<(), Fault> {
        let event: Value = parse(frame, "a stream of AG-UI events")?;
        let text = |key: &str| event[key].as_str().unwrap_or_default();
        match text("type") {
            "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK" => self.text(&event),
            "TEXT_MESSAGE_END" => self.scribe.end_text(text("messageId")),
            "REASONING_MESSAGE_START" | "REASONING_MESSAGE_CONTENT" | "REASONING_MESSAGE_CHUNK" => self.thought(&event),
            "THINKING_TEXT_MESSAGE_CONTENT" => self.scribe.write("thinking", Event::Thought, None, text("delta")),
            "REASONING_ENCRYPTED_VALUE" => {
                let messages = &mut self.thread.messages;
                messages.set_encrypted_value(text("entityId"), &event["encryptedValue"]);
            }
            "TOOL_CALL_START" => self.start_call(&event),
            "TOOL_CALL_ARGS" => self.scribe.add_to_arguments(text("toolCallId"), text("delta")),
            "TOOL_CALL_CHUNK" => self.call_chunk(&event),
            "TOOL_CALL_END" => self.end_call(text("toolCallId")),
            "TOOL_CALL_RESULT" => {
                self.result(text("toolCallId"), &event["content"]);
                let messages = &mut self.thread.messages;
                messages.add_result(text("messageId"), text("toolCallId"), &event["content"]);
            }
            "MESSAGES_SNAPSHOT" => self.snapshot(event["messages"].as_array().map_or(&[], Vec::as_slice)),
            "STATE_SNAPSHOT" => self.thread.state = event["snapshot"].clone(),
            "STATE_DELTA" => self.patch_state(&event["delta"])?,
            "SUBAGENT_STARTED" => {
                self.subagents.insert(text("subagentRunId").into(), text("name").into());
            }
            "RUN_FINISHED" => self.ending = Some(event),
            "RUN_ERROR" => {
                self.count_usage(&event);
                return Err(Fault::reported(text("code"), text("message")));
            }
            // Every type of AG-UI's is in capitals.
            other if other.is_empty() || other.contains(char::is_lowercase) => {
                let fault = Fault::unreadable("the reply holds JSON that is not an AG-UI event");
                return Err(fault.with_detail(String::from_utf8_lossy(frame)));
            }
            _ => {}
        }
        Ok(())
    }

    fn message_id(&mut self, event: &Value) -> String {
        if let Some(id) = event["messageId"].as_str() {
            self.last_message_id = id.into();
        }
        self.last_message_id.clone()
    }

    fn text(&mut self, event: &Value) {
        let id = self.message_id(event);
        let subagent = event["subagentRunId"].as_str().and_then(|run| self.subagents.get(run));
        if let Some(author) = event["name"].as_str().or(subagent.map(String::as_str)) {
            self.authors.insert(id.clone(), author.into());
        }
        let Some(piece) = event["delta"].as_str() else { return };
        let author = self.authors.get(&id).map(String::as_str);
        self.scribe.write(&id, Event::Remark, author, piece);
        self.thread.messages.add_text(&id, "assistant", piece);
    }

    fn thought(&mut self, event: &Value) {
        let id = self.message_id(event);
        let piece = event["delta"].as_str().unwrap_or_default();
        self.scribe.write(&format!("thought {id}"), Event::Thought, None, piece);
        self.thread.messages.add_text(&id, "reasoning", piece);
    }

    fn start_call(&mut self, event: &Value) {
        let id = event["toolCallId"].as_str().unwrap_or_default();
        let name = event["toolCallName"].as_str().unwrap_or_default();
        self.last_call_id = id.into();
        // Some servers announce a call again when it resumes.
        if self.scribe.call(id).is_some_and(|call| call.result.is_none()) {
            return;
        }
        self.scribe.ask(id, name);
        self.scribe.add_to_arguments(id, "");

        // A message that asks for more after a result is either one reply with a quick tool, or several under one id.
        let parent_id = event["parentMessageId"].as_str();
        let has_same_parent = parent_id.is_some() && parent_id == self.last_parent_id.as_deref();
        if !has_same_parent {
            self.has_had_result = false;
        } else if self.has_had_result
            && let Some(call) = self.scribe.call(id)
        {
            call.batch = None;
        }
        self.last_parent_id = parent_id.map(str::to_owned);
        self.thread.messages.add_call(parent_id, id, name);
    }

    /// The short form, in which a call ends when something else begins.
    fn call_chunk(&mut self, event: &Value) {
        if event["toolCallId"].as_str().is_some_and(|id| id != self.last_call_id) {
            self.end_call(&self.last_call_id.clone());
            self.start_call(event);
        }
        let piece = event["delta"].as_str().unwrap_or_default();
        self.scribe.add_to_arguments(&self.last_call_id, piece);
    }

    fn end_call(&mut self, id: &str) {
        if let Some(arguments) = self.scribe.end_arguments(id) {
            self.thread.messages.set_arguments(id, &arguments);
        }
    }

    fn result(&mut self, id: &str, content: &Value) {
        self.end_call(id);
        self.scribe.end_batch();
        self.has_had_result = true;
        // Servers answer a denied call too, and AG-UI has no mark that tells such an answer from the tool's own.
        if !self.denied.contains(id) {
            self.scribe.set_result(id, decoded(content));
        } else if !is_rejection(&decoded(content)) {
            self.scribe.set_status(id, CallStatus::Proposed);
        }
    }

    /// Takes the thread as the server has it, and from it whatever this run has not streamed.
    fn snapshot(&mut self, messages: &[Value]) {
        self.end_call(&self.last_call_id.clone());
        let known = std::mem::take(&mut self.thread.messages);
        let known = since_user(known.all());
        let known_texts: HashSet<&Value> = known.iter().map(|message| &message["content"]).collect();
        let known_calls: HashSet<&Value> = known.iter().flat_map(calls_of).map(|call| &call["id"]).collect();
        for message in since_user(messages) {
            let text = |key: &str| message[key].as_str().unwrap_or_default();
            if message["role"] == "tool" && self.scribe.call(text("toolCallId")).is_some_and(lacks_result) {
                self.result(text("toolCallId"), &message["content"]);
            }
            if message["role"] != "assistant" {
                continue;
            }
            if !known_texts.contains(&message["content"]) {
                let author = message["name"].as_str();
                self.scribe.write(&new_id(), Event::Remark, author, text("content"));
            }
            self.scribe.end_batch();
            for call in calls_of(message)
                .iter()
                .filter(|call| !known_calls.contains(&call["id"]))
            {
                let id = call["id"].as_str().unwrap_or_default();
                self.scribe
                    .ask(id, call["function"]["name"].as_str().unwrap_or_default());
                self.scribe
                    .add_to_arguments(id, &as_text(&call["function"]["arguments"]));
                self.scribe.end_arguments(id);
            }
        }
        self.thread.messages.replace(messages);
    }

    fn patch_state(&mut self, delta: &Value) -> Result<(), Fault> {
        let unreadable = |error: &dyn std::fmt::Display| {
            Fault::unreadable("a STATE_DELTA event does not fit the agent's state").with_detail(error.to_string())
        };
        let patch = json_patch::Patch::deserialize(delta).map_err(|error| unreadable(&error))?;
        json_patch::patch(&mut self.thread.state, &patch).map_err(|error| unreadable(&error))
    }

    /// False if the event has none. It lists what was spent on each model, and not how many calls that took.
    fn count_usage(&mut self, event: &Value) -> bool {
        let entries = event["usage"].as_array().map_or(&[][..], Vec::as_slice);
        for entry in entries {
            self.scribe.count_usage(entry);
        }
        !entries.is_empty()
    }

    pub fn finish(mut self, agent_tools: &AgentTools) -> Result<(), Fault> {
        self.end_call(&self.last_call_id.clone());
        let Some(ending) = self.ending.take() else {
            self.scribe.make_answer("\n");
            return Err(self.scribe.turn.cut_short(STREAM_STOPPED));
        };
        let has_usage = self.count_usage(&ending);
        let interrupts = ending["outcome"]["interrupts"].as_array();
        let mut questions = Vec::new();
        for interrupt in interrupts.into_iter().flatten() {
            self.thread.interrupts.push(as_text(&interrupt["id"]).into());
            if let Some(id) = interrupt["toolCallId"].as_str() {
                self.scribe.set_status(id, CallStatus::AwaitingApproval);
            }
            questions.extend(interrupt["message"].as_str());
        }
        self.thread.held = self.scribe.waiting();

        if !self.scribe.make_answer("\n") {
            let text = match &ending["result"] {
                Value::Null => questions.join("\n"),
                result => as_text(result).into(),
            };
            self.scribe.turn.events.push(Event::Answer(Speech::unsigned(text)));
        }
        if ending["outcome"]["type"] == "cancelled" {
            return Err(self.scribe.turn.cut_short("cancelled"));
        }
        let mut known = self.scribe.known(agent_tools);
        known.usage &= has_usage;
        self.scribe.turn.conclude(known);
        Ok(())
    }
}

fn since_user(messages: &[Value]) -> &[Value] {
    let start = messages.iter().rposition(|message| message["role"] == "user");
    &messages[start.map_or(0, |at| at + 1)..]
}

fn lacks_result(call: &mut ToolCall) -> bool {
    call.result.is_none()
}

/// A result is sent as text, which is JSON if the tool returned anything else.
fn decoded(content: &Value) -> Value {
    let parsed = content.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| content.clone())
}
