//! Folds an A2A task's messages, artifacts and states into a turn.
//!
//! The two versions differ in wrapping and spelling only, so one reader serves both.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::message::{adk_event, adk_type, content, identity, is_from_user, is_marked, list, text_of};
use crate::agent::adk::events::Folder;
use crate::agent::adk::wire::AdkEvent;
use crate::agent::nested::AgentTools;
use crate::agent::reply::parse;
use crate::conversation::{Event, Fault, FaultKind, Input, Known, Speech, Turn, Usage};
use crate::digest::{self, Digest};
use crate::matcher::as_text;

const METHOD_NOT_FOUND: i64 = -32601;
const VERSION_NOT_SUPPORTED: i64 = -32009;
const NO_CALLS: &str = "A2A carries only those of ADK agents, so set `traces` to read them from the agent's spans";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Silent,
    Running,
    Completed,
    InputRequired,
    Ended(&'static str),
}

impl State {
    fn of(status: &Value) -> Self {
        let name = status["state"].as_str().unwrap_or_default().to_ascii_lowercase();
        match name.replace('_', "-").trim_start_matches("task-state-") {
            "completed" => Self::Completed,
            "input-required" => Self::InputRequired,
            "failed" => Self::Ended("failed"),
            "canceled" | "cancelled" => Self::Ended("was cancelled"),
            "rejected" => Self::Ended("was rejected"),
            "auth-required" => Self::Ended("needs authentication"),
            _ => Self::Running,
        }
    }
}

#[derive(Debug, Default)]
pub struct Task {
    pub context_id: Option<String>,
    id: Option<String>,
    pub adk: Folder,
    /// ADK marks its messages. No other agent shows its tool calls in a known way.
    is_adk: bool,
    /// A task repeats its messages and artifacts, those of earlier turns included.
    seen: HashSet<Digest>,
    /// ADK for Go appends every event to one artifact. This counts the parts of each that have been read.
    logs: HashMap<Digest, usize>,
    this_turn: Progress,
}

#[derive(Debug, Default)]
struct Progress {
    state: State,
    /// The text of the latest status message.
    status: String,
    drafts: Vec<Draft>,
    author: Option<String>,
    /// Some events came in a whole task, which leaves out their usage.
    usage_lost: bool,
}

/// An artifact whose text so far stands in the turn as a remark, in case the turn is cut short.
#[derive(Debug)]
struct Draft {
    artifact: Digest,
    event: usize,
}

impl Task {
    pub fn begin(&mut self, input: &Input) {
        self.adk.begin(input);
        self.this_turn = Progress::default();
    }

    /// The task's id, if it waits for the user.
    pub fn awaiting_input(&self) -> Option<&str> {
        self.id_in(State::InputRequired)
    }

    /// The task's id, if it has yet to settle.
    pub fn still_running(&self) -> Option<&str> {
        self.id_in(State::Running)
    }

    fn id_in(&self, state: State) -> Option<&str> {
        if self.this_turn.state != state {
            return None;
        }
        self.id.as_deref()
    }

    /// A2A has no approvals of its own. Outside ADK, a task that asks for input is taken to ask for one.
    pub fn awaits_approval(&self) -> bool {
        self.adk.awaits_approval() || !self.is_adk && self.awaiting_input().is_some()
    }

    pub fn has_settled(&self) -> bool {
        !matches!(self.this_turn.state, State::Silent | State::Running)
    }

    pub fn frame(&mut self, frame: &[u8], turn: &mut Turn) -> Result<(), Fault> {
        let reply: Value = parse(frame, "a JSON-RPC response")?;
        if !reply["error"].is_null() {
            return Err(rpc_fault(&reply["error"]));
        }
        let result = &reply["result"];
        let wrappers = ["task", "message", "statusUpdate", "artifactUpdate"];
        let item = wrappers.iter().find_map(|key| result.get(key)).unwrap_or(result);
        self.note_names(item);

        if item.get("artifact").is_some() {
            self.artifact(&item["artifact"], item, turn);
            self.leave_silence_for(State::Running);
        } else if item.get("status").is_some() && item.get("id").is_some() {
            self.whole_task(item, turn);
        } else if item.get("status").is_some() {
            self.status(&item["status"], item, turn);
        } else if item.get("role").is_some() {
            self.message(item, item, turn);
            self.leave_silence_for(State::Completed);
        } else {
            let fault = Fault::unreadable("the reply holds no A2A task or message");
            return Err(fault.with_detail(String::from_utf8_lossy(frame)));
        }
        Ok(())
    }

    fn note_names(&mut self, item: &Value) {
        let name = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        if let Some(id) = name(&item["contextId"]) {
            self.context_id = Some(id);
        }
        if let Some(id) = name(&item["taskId"]).or_else(|| name(&item["id"])) {
            self.id = Some(id);
        }
        if let Some(author) = name(&item["metadata"]["adk_author"]) {
            self.this_turn.author = Some(author);
        }
        self.is_adk |= is_marked(item);
    }

    fn leave_silence_for(&mut self, state: State) {
        if self.this_turn.state == State::Silent {
            self.this_turn.state = state;
        }
    }

    /// Its own metadata is only that of its last event, and so is not used.
    fn whole_task(&mut self, task: &Value, turn: &mut Turn) {
        // In ADK's extension layout the artifacts are the events, with their usage, and so come first.
        let artifacts = list(&task["artifacts"]);
        for artifact in artifacts {
            self.artifact(artifact, &Value::Null, turn);
        }
        let artifacts_have_usage = artifacts.iter().any(is_marked);
        let messages = list(&task["history"]);
        let since_user = messages.iter().rposition(is_from_user).map_or(0, |at| at + 1);
        for message in &messages[since_user..] {
            self.this_turn.usage_lost |= !artifacts_have_usage && !self.has_seen(message);
            self.message(message, &Value::Null, turn);
        }

        // A resumed stream may open with the task as the last turn left it.
        let status = &task["status"];
        let is_stale =
            State::of(status) == State::InputRequired && self.has_seen(&status["message"]) && turn.events.is_empty();
        self.status(status, &Value::Null, turn);
        if is_stale {
            self.this_turn.state = State::Running;
        }
    }

    fn has_seen(&self, message: &Value) -> bool {
        self.seen.contains(&identity(message))
    }

    fn status(&mut self, status: &Value, update: &Value, turn: &mut Turn) {
        let message = &status["message"];
        self.this_turn.state = State::of(status);
        self.this_turn.status = text_of(message);
        let has_ended = matches!(self.this_turn.state, State::Ended(_));
        if !has_ended || message["metadata"].get("adk_error_code").is_some() {
            self.message(message, update, turn);
        }
    }

    fn message(&mut self, message: &Value, update: &Value, turn: &mut Turn) {
        let is_new = if message.is_null() {
            update["metadata"].get("adk_usage_metadata").is_some() && !self.has_settled()
        } else {
            self.seen.insert(identity(message))
        };
        if is_new && !is_from_user(message) {
            self.event(message, update, turn);
        }
    }

    fn event(&mut self, holder: &Value, update: &Value, turn: &mut Turn) {
        self.is_adk |= is_marked(holder) || list(&holder["parts"]).iter().any(is_marked);
        self.adk.event(adk_event(holder, update), turn);
    }

    /// `update` is null for an artifact that came in a whole task.
    fn artifact(&mut self, artifact: &Value, update: &Value, turn: &mut Turn) {
        let id = Digest::of(&(&self.id, &artifact["artifactId"]));
        let parts = list(&artifact["parts"]);
        let is_new = self.seen.insert(Digest::of(&(id, digest::sorted(&artifact["parts"]))));
        if update["metadata"].get("adk_partial").is_some() {
            *self.logs.entry(id).or_default() += parts.len();
            self.event(artifact, update, turn);
        } else if is_marked(artifact) {
            if is_new && update["lastChunk"] != false {
                self.event(artifact, &Value::Null, turn);
            }
        } else if update.is_null() && (self.logs.contains_key(&id) || parts.iter().any(|part| adk_type(part).is_some()))
        {
            self.log(id, parts, turn);
        } else if is_new || update["append"] == true || self.this_turn.drafts.iter().any(|draft| draft.artifact == id) {
            self.draft(id, artifact, update, turn);
        }
    }

    /// Splits a whole log into events again, wherever its parts change from text to calls or to results.
    fn log(&mut self, id: Digest, parts: &[Value], turn: &mut Turn) {
        let already_read = self.logs.insert(id, parts.len()).unwrap_or(0);
        let unread = parts.get(already_read..).unwrap_or_default();
        for event in unread.chunk_by(|a, b| adk_type(a) == adk_type(b)) {
            let event = AdkEvent {
                content: Some(content(event)),
                ..AdkEvent::default()
            };
            self.adk.event(event, turn);
            self.is_adk = true;
            self.this_turn.usage_lost = true;
        }
    }

    fn draft(&mut self, id: Digest, artifact: &Value, update: &Value, turn: &mut Turn) {
        let text = text_of(artifact);
        let drafts = &mut self.this_turn.drafts;
        let draft = drafts.iter().find(|draft| draft.artifact == id);
        match draft.and_then(|draft| turn.events.get_mut(draft.event)) {
            Some(Event::Remark(so_far)) if update["append"] == true => so_far.text += &text,
            Some(Event::Remark(so_far)) => so_far.text = text,
            _ => {
                drafts.push(Draft {
                    artifact: id,
                    event: turn.events.len(),
                });
                turn.events.push(Event::Remark(Speech::unsigned(text)));
            }
        }
    }

    pub fn finish(&mut self, agent_tools: &AgentTools, turn: &mut Turn) -> Result<(), Fault> {
        self.make_drafts_the_answer(turn);
        if let Some(Event::Answer(answer)) = turn.events.last_mut()
            && answer.author.is_none()
        {
            answer.author = self.this_turn.author.take();
        }
        if self.this_turn.usage_lost {
            turn.usage = Usage::default();
        }
        self.adk.settle(turn)?;
        match self.this_turn.state {
            State::Ended(how) => Err(Fault {
                message: format!("the agent's task {how}"),
                ..Fault::reported("", &self.this_turn.status)
            }),
            State::Silent | State::Running => Err(Fault::unreadable("the stream ended before the task did")),
            State::Completed | State::InputRequired if self.is_adk => {
                let mut known = agent_tools.known_of(turn);
                known.usage &= !self.this_turn.usage_lost;
                turn.conclude(known);
                Ok(())
            }
            State::Completed | State::InputRequired => {
                turn.conclude(Known::answer_only(NO_CALLS));
                Ok(())
            }
        }
    }

    fn make_drafts_the_answer(&mut self, turn: &mut Turn) {
        let mut texts = Vec::new();
        for draft in self.this_turn.drafts.drain(..).rev() {
            if let Event::Remark(Speech { text, .. }) = turn.events.remove(draft.event)
                && !text.is_empty()
            {
                texts.push(text);
            }
        }
        texts.reverse();
        let text = texts.join("\n");
        // ADK sends its answer twice: as a message, and as the artifact.
        let is_repeat = self.is_adk && !turn.answer().is_empty() || turn.answer() == text;
        if text.is_empty() || is_repeat {
            return;
        }
        let mut place = turn.events.len();
        // A question to the user outranks what the task has made so far.
        if self.this_turn.state == State::InputRequired && !self.this_turn.status.is_empty() {
            place = place.saturating_sub(1);
        }
        turn.events.insert(place, Event::Answer(Speech::unsigned(text)));
    }
}

fn rpc_fault(error: &Value) -> Fault {
    let code = error["code"].as_i64().unwrap_or_default();
    let mut fault = Fault::reported("", &as_text(error.get("message").unwrap_or(error)));
    fault.message = format!("the agent answered with JSON-RPC error {code}");
    if matches!(code, METHOD_NOT_FOUND | VERSION_NOT_SUPPORTED) {
        fault.kind = FaultKind::Misconfigured;
    }
    fault
}
