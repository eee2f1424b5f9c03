//! A program in any language: one JSON line each way per turn. It serves one sample, or with `reuse` one after another.

mod child;
mod line;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Not;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{sleep, timeout};

use child::Child;
use line::Reader;

use super::process::{Process, START_TIMEOUT};
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, Surroundings, attachment};
use crate::conversation::{Fault, FaultKind, Input, Turn};
use crate::setting::{Argv, Period};

/// How long a reused program may stay busy after its last reply, before it is replaced.
const AFTERWORK: Duration = Duration::from_secs(5);
/// How long a new program is watched for a second reply, so that one that always prints two never passes.
const PROBATION: Duration = Duration::from_millis(50);

/// A program that reads one JSON line per turn and prints one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    command: Argv,
    /// Start the program once for each worker. It prints `{"ready": true}`, and then serves one conversation after
    /// another; a new `session_id` begins one.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reuse: bool,
    /// With `reuse`, how long the program may take to become ready. The default is 1m.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    start_timeout: Option<Period>,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "command"
    }

    fn supports(&self, feature: Feature) -> bool {
        feature != Feature::ToolResults
    }

    fn command(&self) -> Option<&Argv> {
        Some(&self.command)
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        instance.without_endpoint()?;
        ensure!(
            self.reuse || self.start_timeout.is_none(),
            "`start_timeout` needs `reuse: true`"
        );
        Ok(Rc::new(Program {
            settings: self.clone(),
            env: instance.connection.env.clone(),
            surroundings: instance.surroundings.clone(),
            idle: RefCell::default(),
            is_new: Cell::default(),
        }))
    }
}

struct Program {
    settings: Settings,
    env: BTreeMap<String, String>,
    surroundings: Surroundings,
    /// With `reuse`, the process between two conversations.
    idle: RefCell<Option<Child>>,
    /// That process has not finished a conversation yet.
    is_new: Cell<bool>,
}

impl Program {
    fn spawn(&self) -> Result<Child, Fault> {
        let argv = &self.settings.command;
        Child::of(Process::agent(argv, None, &self.env, &self.surroundings)?)
    }
}

#[async_trait(?Send)]
impl Agent for Program {
    async fn start(&self) -> Result<(), Fault> {
        if !self.settings.reuse {
            return Ok(());
        }
        if let Some(mut child) = self.idle.take() {
            let is_listening = timeout(AFTERWORK, child.wait_until_listening()).await.is_ok();
            if is_listening && !child.has_exited() && !child.has_said_more().await {
                self.idle.replace(Some(child));
                return Ok(());
            }
            tracing::info!(worker = self.surroundings.worker, "replacing the agent's program");
        }
        let mut child = self.spawn()?;
        let limit = self.settings.start_timeout.unwrap_or(START_TIMEOUT);
        child.wait_until_ready(limit).await?;
        self.idle.replace(Some(child));
        self.is_new.set(true);
        Ok(())
    }

    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        let child = match self.idle.take() {
            Some(child) => child,
            None => self.spawn()?,
        };
        let id = call.session_id();
        Ok(Box::new(Running {
            reader: Reader::new(self.settings.reuse.then(|| id.clone())),
            id,
            setup: setup.clone(),
            program: self,
            child: Some(child),
            progress: Progress::NotAsked,
        }))
    }

    async fn shut_down(&self) {
        if let Some(child) = self.idle.take() {
            let _ = child.finish().await;
        }
    }
}

struct Running {
    id: String,
    setup: Arc<Setup>,
    program: Rc<Program>,
    /// `None` once the session has closed.
    child: Option<Child>,
    reader: Reader,
    progress: Progress,
}

#[derive(PartialEq)]
enum Progress {
    NotAsked,
    /// The program may still be at work on a turn.
    Asked,
    Replied,
}

#[async_trait(?Send)]
impl Session for Running {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let Some(child) = &mut self.child else {
            return Err(Fault::ungradable("the session has closed"));
        };
        let mut request = json!({"session_id": self.id, "state": self.setup.state, "traceparent": call.traceparent()});
        match input {
            Input::User(text) => request["message"] = text.as_str().into(),
            Input::Approve(approved) => request["approve"] = (*approved).into(),
        }
        if !self.setup.history.is_empty() {
            request["history"] = json!(self.setup.history);
        }
        if let files @ [_, ..] = attachment::to_send(turn) {
            request["attachments"] = files.iter().map(attachment::plain).collect();
        }
        call.pace().await;
        let before = std::mem::replace(&mut self.progress, Progress::Asked);
        if self.program.settings.reuse && before == Progress::Replied {
            child.wait_until_listening().await;
            if child.has_said_more().await {
                return Err(Fault::unreadable(
                    "the program printed more than one line for a turn; logs belong on standard error",
                ));
            }
        }
        let reply = child.ask(format!("{request}\n").as_bytes()).await?;
        let outcome = self.reader.read(&reply, input, turn);
        if !matches!(&outcome, Err(fault) if fault.kind == FaultKind::Unreadable) {
            self.progress = Progress::Replied;
        }
        outcome
    }

    fn awaits_approval(&self) -> bool {
        self.reader.awaits_approval()
    }

    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }

    async fn close(&mut self) -> Result<(), Fault> {
        let Some(mut child) = self.child.take() else {
            return Ok(());
        };
        let program = &self.program;
        if !program.settings.reuse || self.progress == Progress::Asked {
            return child.finish().await;
        }
        if program.is_new.take() {
            sleep(PROBATION).await;
        }
        if child.has_said_more().await {
            return child.finish().await;
        }
        program.idle.replace(Some(child));
        Ok(())
    }
}
