//! A2A over JSON-RPC, in versions 0.3 and 1.0.

mod card;
mod message;
pub mod task;

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use card::{Route, Version};
use task::Task;

use super::endpoint::Endpoint;
use super::nested::AgentTools;
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, attachment, new_id};
use crate::conversation::{Attachment, AttachmentContent, Fault, Input, Turn};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// An agent that speaks A2A. `url` is the agent's address, or its card's.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Use this version rather than the newest that the card lists.
    version: Option<Version>,
    /// Stream, or do not, whatever the card says.
    streaming: Option<bool>,
    #[serde(default)]
    agent_tools: AgentTools,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "a2a"
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        Ok(Rc::new(Remote {
            named: instance.endpoint()?,
            settings: self.clone(),
            route: OnceCell::new(),
        }))
    }

    fn supports(&self, feature: Feature) -> bool {
        matches!(feature, Feature::Approval | Feature::Attachments | Feature::LinkedFiles)
    }
}

struct Remote {
    named: Endpoint,
    settings: Settings,
    route: OnceCell<Rc<Route>>,
}

#[async_trait(?Send)]
impl Agent for Remote {
    async fn open(self: Rc<Self>, _: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        let discover = async || {
            let route = Route::discover(&self.named, self.settings.version, call).await?;
            Ok::<_, Fault>(Rc::new(Route {
                streaming: self.settings.streaming.unwrap_or(route.streaming),
                ..route
            }))
        };
        Ok(Box::new(Context {
            route: self.route.get_or_try_init(discover).await?.clone(),
            agent_tools: self.settings.agent_tools.clone(),
            task: Task::default(),
        }))
    }
}

struct Context {
    route: Rc<Route>,
    agent_tools: AgentTools,
    task: Task,
}

#[async_trait(?Send)]
impl Session for Context {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let mut params = json!({"message": self.message(input, attachment::to_send(turn))});
        let method = match (self.route.version, self.route.streaming) {
            (Version::V1_0, true) => "SendStreamingMessage",
            (Version::V1_0, false) => "SendMessage",
            (Version::V0_3, true) => "message/stream",
            (Version::V0_3, false) => {
                params["configuration"] = json!({"blocking": true});
                "message/send"
            }
        };
        self.task.begin(input);
        self.request(method, params, turn, call).await?;
        let poll = match self.route.version {
            Version::V1_0 => "GetTask",
            Version::V0_3 => "tasks/get",
        };
        while let Some(id) = self.task.still_running() {
            let params = json!({"id": id});
            tokio::time::sleep(POLL_INTERVAL).await;
            self.request(poll, params, turn, call).await?;
        }
        self.task.finish(&self.agent_tools, turn)
    }

    fn awaits_approval(&self) -> bool {
        self.task.awaits_approval()
    }

    fn id(&self) -> Option<&str> {
        self.task.context_id.as_deref()
    }
}

impl Context {
    fn message(&self, input: &Input, files: &[Attachment]) -> Value {
        let mut parts: Vec<Value> = match input {
            Input::User(text) => vec![json!({"text": text})],
            Input::Approve(approved) if self.task.adk.awaits_approval() => {
                let as_part = |answer| json!({"data": answer, "metadata": {"adk_type": "function_response"}});
                self.task.adk.answers(*approved).map(as_part).collect()
            }
            Input::Approve(true) => vec![json!({"text": "yes"})],
            Input::Approve(false) => vec![json!({"text": "no"})],
        };
        parts.extend(files.iter().map(|file| file_part(file, self.route.version)));
        let mut message = json!({"messageId": new_id(), "role": "ROLE_USER"});
        if self.route.version == Version::V0_3 {
            message["kind"] = "message".into();
            message["role"] = "user".into();
            for part in &mut parts {
                part["kind"] = ["text", "data", "file"]
                    .into_iter()
                    .find(|kind| part.get(kind).is_some())
                    .into();
            }
        }
        message["parts"] = parts.into();
        if let Some(id) = self.id() {
            message["contextId"] = id.into();
        }
        if let Some(id) = self.task.awaiting_input() {
            message["taskId"] = id.into();
        }
        message
    }

    async fn request(&mut self, method: &str, mut params: Value, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        if let Some(tenant) = &self.route.tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let request = json!({"jsonrpc": "2.0", "id": new_id(), "method": method, "params": params});
        let mut frames = pin!(self.route.endpoint.post(&request, call).await?.frames());
        while let Some(frame) = frames.next().await {
            self.task.frame(&frame?, turn)?;
            if self.task.has_settled() {
                // Reading to the end lets the connection be reused, but some servers never close the stream.
                let _ = tokio::time::timeout(Duration::from_millis(50), frames.count()).await;
                break;
            }
        }
        Ok(())
    }
}

fn file_part(file: &Attachment, version: Version) -> Value {
    let Attachment { name, media_type, .. } = file;
    match (version, &file.content) {
        (Version::V1_0, AttachmentContent::Bytes(bytes)) => {
            json!({"raw": attachment::base64(bytes), "mediaType": media_type, "filename": name})
        }
        (Version::V1_0, AttachmentContent::Link(url)) => json!({"url": url, "mediaType": media_type, "filename": name}),
        (Version::V0_3, AttachmentContent::Bytes(bytes)) => {
            json!({"file": {"bytes": attachment::base64(bytes), "mimeType": media_type, "name": name}})
        }
        (Version::V0_3, AttachmentContent::Link(url)) => {
            json!({"file": {"uri": url, "mimeType": media_type, "name": name}})
        }
    }
}
