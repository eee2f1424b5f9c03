//! ADK's REST server, over `/run_sse`.

pub mod events;
mod request;
pub mod wire;

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use events::Folder;

use super::endpoint::Endpoint;
use super::nested::AgentTools;
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, attachment, new_id};
use crate::conversation::{Fault, FaultKind, Input, Turn};
use crate::setting::{Text, is_name};

/// An agent served by `adk api_server` or `adk web`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The app's name. It may be left out when the server has one app, or an evalset names it.
    app: Option<Text>,
    #[serde(default)]
    agent_tools: AgentTools,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "adk"
    }

    fn shows_state(&self) -> bool {
        true
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        let base = instance.endpoint()?;
        Ok(Rc::new(Server {
            run: base.join(["run_sse"]),
            base,
            app: self.app.clone(),
            agent_tools: self.agent_tools.clone(),
            apps: OnceCell::new(),
        }))
    }

    fn supports(&self, feature: Feature) -> bool {
        !matches!(feature, Feature::ToolResults | Feature::SystemMessage)
    }
}

struct Server {
    base: Endpoint,
    run: Endpoint,
    app: Option<Text>,
    agent_tools: AgentTools,
    apps: OnceCell<Vec<String>>,
}

impl Server {
    async fn app(&self, setup: &Setup, call: &Call) -> Result<String, Fault> {
        if let Some(app) = &self.app {
            return Ok(app.to_string());
        }
        let list = async || {
            let reply = self.base.join(["list-apps"]).get(call).await?;
            reply.json("a list of ADK apps").await
        };
        match (self.apps.get_or_try_init(list).await?.as_slice(), &setup.app) {
            ([only], _) => Ok(only.clone()),
            (apps, Some(named)) if apps.contains(named) => Ok(named.clone()),
            (apps, _) => {
                let names: Vec<&str> = apps.iter().map(String::as_str).filter(|app| is_name(app)).collect();
                Err(Fault::new(
                    FaultKind::Misconfigured,
                    format!("set the agent's `app`; the server has [{}]", names.join(", ")),
                ))
            }
        }
    }

    /// Older servers do not tell, and there the app's name is the best guess.
    async fn root_agent(&self, app: &str, call: &Call) -> Result<String, Fault> {
        let info = match self.base.join(["apps", app, "app-info"]).get(call).await {
            Ok(reply) => reply.json("an ADK app's description").await?,
            Err(fault) if fault.kind.is_transient() => return Err(fault),
            Err(_) => Value::Null,
        };
        Ok(info["rootAgentName"].as_str().unwrap_or(app).into())
    }
}

#[async_trait(?Send)]
impl Agent for Server {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        #[derive(Deserialize)]
        struct Created {
            id: String,
            #[serde(default)]
            events: Vec<IgnoredAny>,
        }

        let app = self.app(setup, call).await?;
        let mut request = json!({"state": setup.state});
        if let Some(id) = call.fixed_session_id() {
            request["sessionId"] = id.into();
        }
        if !setup.history.is_empty() {
            let root_agent = self.root_agent(&app, call).await?;
            request["events"] = request::past_events(&setup.history, &root_agent).into();
        }
        // Sessions of one user share their `user:` state, so each sample is a new user too.
        let user = format!("eval-{}", new_id());
        let sessions = self.base.join(["apps", &app, "users", &user, "sessions"]);
        let Created { id, events } = sessions.post(&request, call).await?.json("an ADK session").await?;
        if !setup.history.is_empty() && events.is_empty() {
            let message = "the server began the session without its `history`; a newer ADK takes one";
            return Err(Fault::new(FaultKind::Rejected, message));
        }
        Ok(Box::new(RestSession {
            server: self,
            app,
            user,
            id,
            folder: Folder::default(),
        }))
    }
}

struct RestSession {
    server: Rc<Server>,
    app: String,
    user: String,
    id: String,
    folder: Folder,
}

#[async_trait(?Send)]
impl Session for RestSession {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let parts: Vec<Value> = match input {
            Input::User(text) => request::user_parts(text, attachment::to_send(turn)),
            Input::Approve(approved) => self
                .folder
                .answers(*approved)
                .map(|answer| json!({"functionResponse": answer}))
                .collect(),
        };
        let request = json!({"appName": self.app, "userId": self.user, "sessionId": self.id, "newMessage": {"role": "user", "parts": parts}});
        self.folder.begin(input);
        let reply = self.server.run.post(&request, call).await?;
        reply.for_each_frame(|frame| self.folder.frame(frame, turn)).await?;
        self.folder.finish(turn)?;
        turn.conclude(self.server.agent_tools.known_of(turn));
        Ok(())
    }

    fn awaits_approval(&self) -> bool {
        self.folder.awaits_approval()
    }

    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }

    async fn state(&mut self, call: &Call) -> Result<Value, Fault> {
        #[derive(Deserialize)]
        struct Stored {
            state: Value,
        }

        let session = self
            .server
            .base
            .join(["apps", &self.app, "users", &self.user, "sessions", &self.id]);
        let Stored { state } = session.get(call).await?.json("an ADK session").await?;
        Ok(state)
    }
}
