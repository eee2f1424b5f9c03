//! Any JSON endpoint: a body template goes out, and JSONPaths pick the reply apart.

mod calls;
mod path;
mod reader;
mod settings;
mod stream;
mod thread;

use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use reader::Reader;
pub use settings::Settings;
use thread::LastTurn;

use super::endpoint::Endpoint;
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, attachment};
use crate::conversation::{Fault, Input, Message, ToolCall, Turn};
use crate::matcher::as_text;
use crate::template;

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "http"
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        self.check()?;
        Ok(Rc::new(Service {
            endpoint: instance.endpoint()?,
            settings: self.clone(),
        }))
    }

    fn supports(&self, feature: Feature) -> bool {
        match feature {
            Feature::State => self.sends("state"),
            Feature::History | Feature::SystemMessage => self.sends("messages"),
            Feature::Attachments | Feature::LinkedFiles => self.sends("attachments"),
            _ => false,
        }
    }
}

struct Service {
    endpoint: Endpoint,
    settings: Settings,
}

#[async_trait(?Send)]
impl Agent for Service {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        let session_id = match self.settings.session_id {
            Some(_) => Value::Null,
            None => call.session_id().into(),
        };
        let as_message = |past: &Message| json!({"role": past.role, "content": past.content});
        let messages: Value = setup.history.iter().map(as_message).collect();
        Ok(Box::new(Chat {
            service: self,
            values: json!({"messages": messages, "session_id": session_id, "state": setup.state}),
            last_turn: None,
            unanswered: Vec::new(),
        }))
    }
}

struct Chat {
    service: Rc<Service>,
    /// The value of each placeholder.
    values: Value,
    last_turn: Option<LastTurn>,
    unanswered: Vec<ToolCall>,
}

impl Chat {
    fn note(&mut self, role: &str, content: &str) {
        if let Some(messages) = self.values["messages"].as_array_mut() {
            messages.push(json!({"role": role, "content": content}));
        }
    }

    fn fill(&self, template: &Value) -> Value {
        match template {
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, value)| (key, self.fill(value))).collect(),
            Value::String(text) => {
                if let Some(name) = template::sole_name(text) {
                    return self.values[name].clone();
                }
                let Ok(filled) = template::fill::<Infallible>(text, |name| Ok(as_text(&self.values[name])));
                filled.into()
            }
            other => other.clone(),
        }
    }
}

#[async_trait(?Send)]
impl Session for Chat {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let Input::User(message) = input else {
            return Err(Fault::ungradable("an `http` agent cannot take an approval"));
        };
        self.values["message"] = message.as_str().into();
        self.values["attachments"] = attachment::to_send(turn).iter().map(attachment::plain).collect();
        self.note("user", message);
        let Service { endpoint, settings } = &*self.service;
        let reply = endpoint.post(&self.fill(&settings.body), call).await?;
        if reply.is_event_stream() {
            return Err(stream::wrong_type(reply).await);
        }
        let reply: Value = reply.json("JSON").await?;

        let reader = Reader::new(settings, self.last_turn.as_ref(), &reply);
        reader.read_into(turn, &mut self.unanswered)?;
        if let Some(path) = &settings.session_id
            && let Some(id) = path.find(&reply).next()
        {
            self.values["session_id"] = id.clone();
        }
        if self.values["session_id"].is_null() {
            return Err(reader.unreadable("the reply has nothing at the `session_id` path"));
        }
        self.note("assistant", turn.answer());
        self.last_turn = Some(LastTurn {
            message: message.clone(),
            reply,
        });
        Ok(())
    }

    fn id(&self) -> Option<&str> {
        self.values["session_id"].as_str()
    }
}
