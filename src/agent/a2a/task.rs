//! Folds an A2A task's messages, artifacts and states into a turn.
//!
//! The two versions differ in wrapping and spelling only, so one reader serves both.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use crate::agent::adk::events::{AdkEvent, Content, Folder, Part};
use crate::agent::reply::parse;
use crate::conversation::{Event, Fault, FaultKind, Input, Known, Speech, Turn, Usage};
use crate::digest::{self, Digest};
use crate::matcher::as_text;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Silent,
    Running,
    Completed,
    InputRequired,
    Ended(&'static str),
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
    this_turn: Progress,
}

#[derive(Debug, Default)]
struct Progress {
    state: State,
    /// The text of the latest status message.
    status: String,
    /// Each artifact's id, and where in the turn its text so far stands as a remark, in case the turn is cut short.
    artifacts: Vec<(String, usize)>,
    author: Option<String>,
    /// Some messages came in a task's history, which leaves out their usage.
    usage_lost: bool,
}

impl Task {
    pub fn begin(&mut self, input: &Input) {
        self.adk.begin(input);
        self.this_turn = Progress::default();
    }

    pub fn awaiting_input(&self) -> Option<&str> {
        self.id
            .as_deref()
            .filter(|_| self.this_turn.state == State::InputRequired)
    }

    /// A2A has no approvals of its own. Outside ADK, a task that asks for input is taken to ask for one.
    pub fn awaits_approval(&self) -> bool {
        self.adk.awaits_approval() || !self.is_adk && self.awaiting_input().is_some()
    }

    pub fn still_running(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| self.this_turn.state == State::Running)
    }

    pub fn has_settled(&self) -> bool {
        !matches!(self.this_turn.state, State::Silent | State::Running)
    }

    pub fn frame(&mut self, frame: &[u8], turn: &mut Turn) -> Result<(), Fault> {
        let reply: Value = parse(frame, "a JSON-RPC response")?;
        if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
            let fault = Fault::reported("", &as_text(error.get("message").unwrap_or(error)));
            let code = error["code"].as_i64().unwrap_or_default();
            let kind = if matches!(code, -32601 | -32009) {
                FaultKind::Misconfigured
            } else {
                fault.kind
            };
            return Err(Fault {
                kind,
                message: format!("the agent answered with JSON-RPC error {code}"),
                ..fault
            });
        }
        let result = &reply["result"];
        let unwrapped = ["task", "message", "statusUpdate", "artifactUpdate"]
            .iter()
            .find_map(|key| result.get(key));
        let item = unwrapped.unwrap_or(result);
        let text = |key: &str| item[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        self.context_id = text("contextId").or(self.context_id.take());
        self.id = text("taskId").or_else(|| text("id")).or(self.id.take());
        self.is_adk |= is_marked(&item["metadata"]);
        self.this_turn.author = item["metadata"]["adk_author"]
            .as_str()
            .map(str::to_owned)
            .or(self.this_turn.author.take());

        if let Some(artifact) = item.get("artifact") {
            self.artifact(artifact, item["append"] == true, item["lastChunk"] != false, turn);
            if self.this_turn.state == State::Silent {
                self.this_turn.state = State::Running;
            }
        } else if let Some(status) = item.get("status") {
            // A whole task's metadata is only that of its last event.
            let is_whole_task = item.get("id").is_some();
            if is_whole_task {
                self.history(item, turn);
            }
            self.status(
                status,
                if is_whole_task { &Value::Null } else { &item["metadata"] },
                is_whole_task,
                turn,
            );
        } else if item.get("role").is_some() {
            self.message(item, &item["metadata"], turn);
            if self.this_turn.state == State::Silent {
                self.this_turn.state = State::Completed;
            }
        } else {
            return Err(
                Fault::unreadable("the reply holds no A2A task or message").with_detail(String::from_utf8_lossy(frame))
            );
        }
        Ok(())
    }

    fn history(&mut self, task: &Value, turn: &mut Turn) {
        let messages = list(&task["history"]);
        let since_user = messages.iter().rposition(is_from_user).map_or(0, |at| at + 1);
        let artifacts = list(&task["artifacts"]);
        // In ADK's extension layout the artifacts are the events, and so come first.
        artifacts
            .iter()
            .for_each(|artifact| self.artifact(artifact, false, true, turn));
        for message in &messages[since_user..] {
            self.this_turn.usage_lost |= self.message(message, &Value::Null, turn)
                && artifacts.iter().all(|artifact| !is_marked(&artifact["metadata"]));
        }
    }

    fn status(&mut self, status: &Value, metadata: &Value, is_whole_task: bool, turn: &mut Turn) {
        let name = status["state"]
            .as_str()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .replace('_', "-");
        let state = match name.trim_start_matches("task-state-") {
            "completed" => State::Completed,
            "input-required" => State::InputRequired,
            "failed" => State::Ended("failed"),
            "canceled" | "cancelled" => State::Ended("was cancelled"),
            "rejected" => State::Ended("was rejected"),
            "auth-required" => State::Ended("needs authentication"),
            _ => State::Running,
        };
        let message = &status["message"];
        // A resumed stream may open with the task as the last turn left it.
        let is_stale = is_whole_task
            && state == State::InputRequired
            && self.seen.contains(&identity(message))
            && turn.events.is_empty();
        self.this_turn.state = if is_stale { State::Running } else { state };
        self.this_turn.status = text_of(message);
        if !matches!(state, State::Ended(_)) || message["metadata"].get("adk_error_code").is_some() {
            self.message(message, metadata, turn);
        }
    }

    /// True if the message is new.
    fn message(&mut self, message: &Value, metadata: &Value, turn: &mut Turn) -> bool {
        let is_new = if message.is_null() {
            metadata.get("adk_usage_metadata").is_some() && !self.has_settled()
        } else {
            self.seen.insert(identity(message))
        };
        if is_new && !is_from_user(message) {
            self.event(message, metadata, turn);
        }
        is_new
    }

    fn event(&mut self, holder: &Value, metadata: &Value, turn: &mut Turn) {
        let field = |key: &str| {
            holder["metadata"]
                .get(key)
                .or(metadata.get(key))
                .unwrap_or(&Value::Null)
        };
        self.is_adk |=
            is_marked(&holder["metadata"]) || list(&holder["parts"]).iter().any(|part| is_marked(&part["metadata"]));
        let error_code = field("adk_error_code").as_str().map(str::to_owned);
        let event = AdkEvent {
            author: field("adk_author").as_str().map(str::to_owned),
            partial: field("adk_partial").as_bool(),
            content: error_code.is_none().then(|| Content {
                parts: list(&holder["parts"]).iter().map(read_part).collect(),
            }),
            usage_metadata: Deserialize::deserialize(field("adk_usage_metadata")).unwrap_or_default(),
            actions: Deserialize::deserialize(field("adk_actions")).unwrap_or_default(),
            error_message: error_code.as_ref().map(|_| text_of(holder)),
            error_code,
            ..AdkEvent::default()
        };
        self.adk.event(event, turn);
    }

    fn artifact(&mut self, artifact: &Value, append: bool, is_last: bool, turn: &mut Turn) {
        let id = artifact["artifactId"].as_str().unwrap_or_default();
        let is_new = self
            .seen
            .insert(Digest::of(&(&self.id, id, digest::sorted(&artifact["parts"]))));
        if is_marked(&artifact["metadata"]) {
            if is_last && is_new {
                self.event(artifact, &Value::Null, turn);
            }
            return;
        }
        let text = text_of(artifact);
        let known = self.this_turn.artifacts.iter().find(|(known, _)| known == id);
        match known.and_then(|(_, at)| turn.events.get_mut(*at)) {
            Some(Event::Remark(so_far)) if append => so_far.text.push_str(&text),
            Some(Event::Remark(so_far)) => so_far.text = text,
            _ if is_new || append => {
                self.this_turn.artifacts.push((id.into(), turn.events.len()));
                turn.events.push(Event::Remark(Speech { author: None, text }));
            }
            _ => {}
        }
    }

    pub fn finish(&mut self, turn: &mut Turn) -> Result<(), Fault> {
        let Progress {
            state,
            status,
            artifacts,
            author,
            usage_lost,
        } = &mut self.this_turn;
        let mut texts = Vec::new();
        for (_, at) in artifacts.drain(..).rev() {
            if let Event::Remark(Speech { text, .. }) = turn.events.remove(at)
                && !text.is_empty()
            {
                texts.push(text);
            }
        }
        texts.reverse();
        let text = texts.join("\n");
        // A question to the user outranks what the task has made so far.
        let asks = *state == State::InputRequired && !status.is_empty();
        // ADK sends its answer twice: as a message, and as the artifact.
        let is_repeat = self.is_adk && !turn.answer().is_empty() || turn.answer() == text;
        if !text.is_empty() && !is_repeat {
            let at = turn.events.len().saturating_sub(usize::from(asks));
            turn.events.insert(at, Event::Answer(Speech { author: None, text }));
        }
        if let Some(Event::Answer(Speech {
            author: unknown @ None, ..
        })) = turn.events.last_mut()
        {
            *unknown = author.take();
        }
        if *usage_lost {
            turn.usage = Usage::default();
        }
        turn.known = if self.is_adk { Known::ALL } else { Known::ANSWER };

        match (*state, self.adk.take_error()) {
            (_, Some(fault)) => Err(fault),
            (State::Ended(how), None) => Err(Fault {
                message: format!("the agent's task {how}"),
                ..Fault::reported("", status)
            }),
            (State::Silent | State::Running, None) => Err(Fault::unreadable("the stream ended before the task did")),
            (State::Completed | State::InputRequired, None) => Ok(()),
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn identity(message: &Value) -> Digest {
    Digest::of(&(
        &message["messageId"],
        list(&message["parts"])
            .iter()
            .map(|part| &part["text"])
            .collect::<Vec<_>>(),
    ))
}

fn is_from_user(message: &Value) -> bool {
    message["role"] == "user" || message["role"] == "ROLE_USER"
}

fn is_marked(metadata: &Value) -> bool {
    metadata
        .as_object()
        .is_some_and(|metadata| metadata.keys().any(|key| key.starts_with("adk_")))
}

fn read_part(part: &Value) -> Part {
    let function = || Deserialize::deserialize(&part["data"]).ok();
    match part["metadata"]["adk_type"].as_str() {
        Some("function_call") => Part {
            function_call: function(),
            ..Part::default()
        },
        Some("function_response") => Part {
            function_response: function(),
            ..Part::default()
        },
        Some(_) => Part::default(),
        None => {
            let text = part
                .get("text")
                .or(part.get("data"))
                .map(|value| as_text(value).into_owned());
            Part {
                text,
                thought: part["metadata"]["adk_thought"].as_bool(),
                ..Part::default()
            }
        }
    }
}

/// The text and data of a message or artifact, without thoughts. Parts are pieces of one text, as chunks are.
fn text_of(holder: &Value) -> String {
    list(&holder["parts"])
        .iter()
        .map(read_part)
        .filter(|part| part.thought != Some(true))
        .filter_map(|part| part.text)
        .collect()
}
