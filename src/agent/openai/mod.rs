//! OpenAI-compatible endpoints. The harness keeps the history and plays the tools.

mod chat;
pub mod client;
mod responses;

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use client::{Api, Client, Item};

use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup};
use crate::conversation::{CallStatus, Event, Fault, FaultKind, Input, Known, Speech, ToolCall, Turn};
use crate::matcher::{Keys, Matcher, as_text};
use crate::setting::{Count, Text};

const DEFAULT_MAX_STEPS: u32 = 10;

/// A model or agent behind the Chat Completions or Responses API.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    api: Api,
    /// The system prompt.
    system: Option<String>,
    /// More request fields, such as `temperature`.
    #[serde(default)]
    params: Map<String, Value>,
    /// The tools to offer, and what they return.
    #[serde(default)]
    tools: Vec<Tool>,
    /// The most model calls in one turn. The default is 10.
    max_steps: Option<Count<100>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tool {
    name: Text,
    #[serde(default)]
    description: String,
    /// A JSON Schema of the arguments.
    parameters: Option<Value>,
    /// What the tool returns, unless `when` or the scenario's `tool_results` says otherwise.
    result: Option<Value>,
    /// Results for particular arguments. The first match wins.
    #[serde(default)]
    when: Vec<ResultForArgs>,
    /// Hold each call until a turn approves or rejects it.
    #[serde(default)]
    needs_approval: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResultForArgs {
    args: Matcher,
    result: Value,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "openai"
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        let model = instance
            .connection
            .model
            .as_deref()
            .context("an `openai` agent needs a `model`")?;
        let mut params = self.params.clone();
        let declared = self.tools.iter().map(|tool| {
            let parameters = tool
                .parameters
                .clone()
                .unwrap_or_else(|| json!({"type": "object", "properties": {}}));
            self.api
                .declare(json!({"name": tool.name, "description": tool.description, "parameters": parameters}))
        });
        if !self.tools.is_empty() {
            let hosted = params
                .get("tools")
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default();
            params.insert("tools".into(), declared.chain(hosted).collect());
        }
        let runs_own_tools = self.tools.is_empty() && instance.surroundings.trace_receiver.is_some();
        Ok(Rc::new(Assistant {
            client: Client::new(instance.endpoint()?, self.api, model, params)?,
            settings: self.clone(),
            runs_own_tools,
        }))
    }

    fn supports(&self, _: Feature) -> bool {
        true
    }
}

struct Assistant {
    client: Client,
    settings: Settings,
    /// A remote agent, whose tool calls only its spans show.
    runs_own_tools: bool,
}

#[async_trait(?Send)]
impl Agent for Assistant {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, _: &Call) -> Result<Box<dyn Session>, Fault> {
        let state = (!setup.state.is_empty()).then(|| format!("Session state: {}", json!(setup.state)));
        let system = self
            .settings
            .system
            .iter()
            .cloned()
            .chain(state)
            .reduce(|prompt, state| format!("{prompt}\n\n{state}"));
        let history = system
            .into_iter()
            .map(|content| Item::Text {
                role: "system",
                content,
            })
            .collect();
        Ok(Box::new(Thread {
            assistant: self,
            setup: setup.clone(),
            history,
            held: Vec::new(),
        }))
    }
}

struct Thread {
    assistant: Rc<Assistant>,
    setup: Arc<Setup>,
    history: Vec<Item>,
    /// Calls that wait for approval.
    held: Vec<ToolCall>,
}

#[async_trait(?Send)]
impl Session for Thread {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        turn.known = Known::ALL;
        for mut held in std::mem::take(&mut self.held) {
            held.status = if *input == Input::Approve(true) {
                CallStatus::Made
            } else {
                CallStatus::Rejected
            };
            let outcome = self.run(&mut held);
            turn.events.push(Event::Resumed(held));
            outcome?;
        }
        if let Input::User(text) = input {
            self.history.push(Item::Text {
                role: "user",
                content: text.clone(),
            });
        }
        let max_steps = self.assistant.settings.max_steps.map_or(DEFAULT_MAX_STEPS, Count::get);
        for _ in 0..max_steps {
            if self.step(turn, call).await? {
                let hides_calls = self.assistant.runs_own_tools && turn.calls().next().is_none();
                turn.known = if hides_calls { Known::ANSWER } else { Known::ALL };
                turn.known.usage = true;
                return Ok(());
            }
        }
        Err(Fault::new(
            FaultKind::Agent,
            format!("the model was still calling tools after {max_steps} steps (`max_steps`)"),
        ))
    }

    fn awaits_approval(&self) -> bool {
        !self.held.is_empty()
    }
}

impl Thread {
    /// One model call and the tools that it asks for. True when the turn is over.
    async fn step(&mut self, turn: &mut Turn, call: &Call) -> Result<bool, Fault> {
        let reply = self.assistant.client.complete(&self.history, None, call).await?;
        let speech = |text: String| Speech { author: None, text };
        turn.usage.count(reply.usage);
        turn.events.extend(
            Some(reply.thought)
                .filter(|text| !text.is_empty())
                .map(speech)
                .map(Event::Thought),
        );
        for hosted in reply.hosted_calls {
            turn.events.push(Event::Call(ToolCall {
                batch: Some(turn.next_batch()),
                ..hosted
            }));
        }
        if reply.calls.is_empty() {
            self.history.push(Item::Text {
                role: "assistant",
                content: reply.text.clone(),
            });
            turn.events.push(Event::Answer(speech(reply.text)));
            return Ok(true);
        }

        self.history.extend(reply.echo.into_iter().map(Item::Raw));
        turn.events.extend(
            Some(reply.text)
                .filter(|text| !text.is_empty())
                .map(speech)
                .map(Event::Remark),
        );
        let (batch, mut outcome) = (Some(turn.next_batch()), Ok(()));
        for mut asked in reply.calls.into_iter().map(|asked| ToolCall { batch, ..asked }) {
            if self.tool(&asked.name).is_some_and(|tool| tool.needs_approval) {
                asked.status = CallStatus::AwaitingApproval;
                self.held.push(asked.clone());
            } else {
                outcome = outcome.and(self.run(&mut asked));
            }
            turn.events.push(Event::Call(asked));
        }
        outcome.map(|()| !self.held.is_empty())
    }

    fn tool(&self, name: &str) -> Option<&Tool> {
        self.assistant.settings.tools.iter().find(|tool| *tool.name == *name)
    }

    fn run(&mut self, call: &mut ToolCall) -> Result<(), Fault> {
        let result = match (
            call.status,
            self.setup.tool_results.get(&call.name),
            self.tool(&call.name),
        ) {
            (CallStatus::Rejected, ..) => json!({"error": "The user did not approve this call."}),
            (_, Some(result), _) => result.clone(),
            (_, None, None) => json!({"error": "There is no such tool."}),
            (_, None, Some(tool)) => {
                let fitting = tool.when.iter().find(|when| {
                    call.args
                        .as_ref()
                        .is_some_and(|args| when.args.matches(args, Keys::Subset))
                });
                let result = fitting.map(|when| &when.result).or(tool.result.as_ref()).cloned();
                result.ok_or_else(|| {
                    Fault::ungradable(format!(
                        "neither the suite nor the scenario gives a result for this call of {}",
                        tool.name
                    ))
                })?
            }
        };
        self.history.push(Item::Raw(
            self.assistant.settings.api.tool_result(&call.id, &as_text(&result)),
        ));
        call.result = Some(result);
        Ok(())
    }
}
