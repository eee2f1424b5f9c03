//! The AI SDK's UI message stream: each turn posts the whole chat, as `useChat` does.

mod message;
mod stream;

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use message::UiMessage;
use stream::Stream;

use super::endpoint::Endpoint;
use super::nested::AgentTools;
use super::scribe::Scribe;
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, attachment, check_params};
use crate::conversation::{CallStatus, Fault, Input, Role, ToolCall, Turn};

/// A route that the AI SDK's `useChat` can talk to, such as `/api/chat`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// More request fields, as the app gives `useChat` in its `body`.
    #[serde(default)]
    params: Map<String, Value>,
    #[serde(default)]
    agent_tools: AgentTools,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "vercel"
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        check_params(&self.params, &["id", "messages", "trigger", "messageId"])?;
        Ok(Rc::new(Route {
            endpoint: instance.endpoint()?,
            settings: self.clone(),
        }))
    }

    fn supports(&self, feature: Feature) -> bool {
        !matches!(feature, Feature::State | Feature::ToolResults)
    }
}

struct Route {
    endpoint: Endpoint,
    settings: Settings,
}

#[async_trait(?Send)]
impl Agent for Route {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        Ok(Box::new(Chat {
            route: self,
            id: call.session_id(),
            messages: setup.history.iter().map(UiMessage::of_history).collect(),
            held: Vec::new(),
        }))
    }
}

struct Chat {
    route: Rc<Route>,
    id: String,
    messages: Vec<UiMessage>,
    /// The calls in the last message that wait for approval.
    held: Vec<ToolCall>,
}

#[async_trait(?Send)]
impl Session for Chat {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let mut request = json!({"id": self.id, "trigger": "submit-message"});
        let held = std::mem::take(&mut self.held);
        if let Some(last) = self.messages.last_mut() {
            for waiting in &held {
                last.answer_approval(&waiting.id, input);
            }
        }
        if let Input::User(text) = input {
            self.messages.push(UiMessage::of_user(text, attachment::to_send(turn)));
        }
        request["messages"] = json!(self.messages);
        // After an approval, the assistant's message goes on.
        let mut message = match self.messages.pop_if(|last| last.role == Role::Assistant) {
            Some(message) => {
                request["messageId"] = message.id.as_str().into();
                message
            }
            None => UiMessage::new(Role::Assistant),
        };
        let Route { endpoint, settings } = &*self.route;
        for (key, value) in &settings.params {
            request[key] = value.clone();
        }

        let reply = endpoint.post(&request, call).await?;
        let mut scribe = Scribe::new(turn);
        match input {
            Input::Approve(true) => scribe.resume(held, CallStatus::Proposed),
            _ => scribe.resume(held, CallStatus::Rejected),
        }
        let mut stream = Stream::new(&mut message, scribe);
        reply.for_each_frame(|frame| stream.frame(frame)).await?;
        self.held = stream.finish(&settings.agent_tools)?;
        self.messages.push(message);
        Ok(())
    }

    fn awaits_approval(&self) -> bool {
        !self.held.is_empty()
    }

    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }
}
