//! AG-UI: each turn is one run, which is sent the whole thread and answers with a stream of events.

mod messages;
mod run;

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use run::{Run, Thread};

use super::endpoint::Endpoint;
use super::nested::AgentTools;
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, attachment, check_params, new_id};
use crate::conversation::{Fault, Input, Turn};

/// An agent that speaks AG-UI.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// More request fields, such as `forwardedProps` or `context`.
    #[serde(default)]
    params: Map<String, Value>,
    #[serde(default)]
    agent_tools: AgentTools,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "ag-ui"
    }

    fn shows_state(&self) -> bool {
        true
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        check_params(&self.params, &["threadId", "runId", "messages", "state", "resume"])?;
        Ok(Rc::new(Server {
            endpoint: instance.endpoint()?.with_header("accept", "text/event-stream"),
            settings: self.clone(),
        }))
    }

    fn supports(&self, feature: Feature) -> bool {
        feature != Feature::ToolResults
    }
}

struct Server {
    endpoint: Endpoint,
    settings: Settings,
}

#[async_trait(?Send)]
impl Agent for Server {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        let thread = Thread::new(messages::Messages::of(&setup.history), setup.state.clone().into());
        Ok(Box::new(Chat {
            server: self,
            id: call.session_id(),
            thread,
        }))
    }
}

struct Chat {
    server: Rc<Server>,
    id: String,
    thread: Thread,
}

#[async_trait(?Send)]
impl Session for Chat {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let Server { endpoint, settings } = &*self.server;
        if let Input::User(text) = input {
            self.thread.messages.add_user(text, attachment::to_send(turn));
        }
        // Servers from before version 1.0 require even the empty fields.
        let mut request = json!({
            "threadId": self.id,
            "runId": new_id(),
            "messages": self.thread.messages.all(),
            "state": self.thread.state,
            "tools": [],
            "context": [],
            "forwardedProps": {},
        });
        if self.awaits_approval() {
            request["resume"] = self.thread.interrupts.iter().map(|id| resume(id, input)).collect();
        }
        for (key, value) in &settings.params {
            request[key] = value.clone();
        }

        let reply = endpoint.post(&request, call).await?;
        let mut run = Run::begin(&mut self.thread, input, turn);
        reply.for_each_frame(|frame| run.frame(frame)).await?;
        run.finish(&settings.agent_tools)
    }

    fn awaits_approval(&self) -> bool {
        !self.thread.interrupts.is_empty()
    }

    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }

    async fn state(&mut self, _: &Call) -> Result<Value, Fault> {
        Ok(self.thread.state.clone())
    }
}

/// A run must answer every open interrupt, so a message in place of an approval cancels them.
fn resume(interrupt_id: &str, input: &Input) -> Value {
    match input {
        Input::Approve(approved) => {
            json!({"interruptId": interrupt_id, "status": "resolved", "payload": {"approved": approved}})
        }
        Input::User(_) => json!({"interruptId": interrupt_id, "status": "cancelled"}),
    }
}
