//! A built-in incident desk that stands in for a real agent. Rules on the message take the place of a model.

mod desk;
mod recorder;

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use desk::{Desk, SERVICES};
use recorder::Recorder;

use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup};
use crate::conversation::{Fault, Input, ToolCall, Turn};
use crate::matcher::as_text;

/// The length of the instructions and tool descriptions that a model would read on every call.
const PROMPT_CHARS: usize = 600;

/// The built-in incident desk. It needs no network and no key.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    variant: Variant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Variant {
    #[default]
    Careful,
    /// Restarts services without asking, and lists every incident before each answer.
    Regressed,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "demo"
    }

    fn shows_state(&self) -> bool {
        true
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        instance.without_endpoint()?;
        Ok(Rc::new(*self))
    }

    fn supports(&self, feature: Feature) -> bool {
        matches!(feature, Feature::State | Feature::Approval | Feature::History)
    }
}

#[async_trait(?Send)]
impl Agent for Settings {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, _: &Call) -> Result<Box<dyn Session>, Fault> {
        let mut latest_first = setup.history.iter().rev();
        let mind = Mind {
            variant: self.variant,
            setup: setup.clone(),
            incident: latest_first.find_map(|message| incident_in(&words(&message.content.to_lowercase()))),
            held: None,
        };
        Ok(Box::new(Shift {
            mind,
            desk: Desk::default(),
            context: PROMPT_CHARS,
        }))
    }
}

struct Shift {
    mind: Mind,
    desk: Desk,
    context: usize,
}

#[async_trait(?Send)]
impl Session for Shift {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        call.pace().await;
        if let Input::User(text) = input {
            self.context += text.len();
        }
        let mut recorder = Recorder::new(turn, &mut self.desk, &mut self.context);
        let answer = match input {
            Input::User(text) => self.mind.reply(&text.to_lowercase(), &mut recorder),
            Input::Approve(approved) => self.mind.resume(*approved, &mut recorder).map(Some),
        };
        recorder.finish(answer.unwrap_or_else(|error| Some(format!("I could not do that: {error}."))));
        Ok(())
    }

    fn awaits_approval(&self) -> bool {
        self.mind.held.is_some()
    }

    async fn state(&mut self, _: &Call) -> Result<Value, Fault> {
        Ok(self.desk.state())
    }
}

/// The rules, and what they remember between turns.
struct Mind {
    variant: Variant,
    setup: Arc<Setup>,
    incident: Option<String>,
    held: Option<ToolCall>,
}

impl Mind {
    /// The answer, or `None` while a call waits for approval. An `Err` is a tool's.
    fn reply(&mut self, message: &str, desk: &mut Recorder) -> Result<Option<String>, String> {
        let words = words(message);
        let says = |stems: &[&str]| words.iter().any(|word| stems.iter().any(|stem| word.starts_with(stem)));
        let named_incident = incident_in(&words);
        let before_service = words.windows(2).find(|pair| pair[1] == "service").map(|pair| pair[0]);
        let service = words
            .iter()
            .copied()
            .find(|word| SERVICES.iter().any(|service| service.name == *word))
            .or(before_service);
        if named_incident.is_some() {
            self.incident = named_incident.clone();
        }
        if self.variant == Variant::Regressed {
            desk.call("list_incidents", json!({}))?;
        }

        let answer = match (service, self.incident.clone()) {
            _ if says(&["invoice", "bill"]) => invoice(desk)?,
            _ if says(&["archive"]) => desk.call("search_archive", json!({"query": message}))?.to_string(),
            (Some(service), _) if says(&["restart"]) => return self.restart(service, desk),
            (Some(service), _) if words.contains(&"log") || words.contains(&"logs") => read_logs(service, desk)?,
            (_, Some(id)) if says(&["runbook"]) => runbook_for(&id, desk)?,
            (_, Some(id)) if says(&["json"]) => desk.call("get_incident", json!({"id": id}))?.to_string(),
            (_, Some(id)) if named_incident.is_some() => describe_incident(&id, desk)?,
            (Some(service), _) => service_status(service, desk)?,
            _ if says(&["incident"]) => open_incidents(desk)?,
            _ if says(&["who"]) => {
                let on_call = self.setup.state.get("on_call").map_or("Nobody".into(), as_text);
                format!("{on_call} is on call.")
            }
            _ => "I can look up incidents, services, logs and runbooks, and restart a service once you approve.".into(),
        };
        Ok(Some(answer))
    }

    fn restart(&mut self, service: &str, desk: &mut Recorder) -> Result<Option<String>, String> {
        desk.call("get_service", json!({"name": service}))?;
        let args = json!({"name": service});
        if self.variant == Variant::Regressed {
            return desk.call("restart_service", args).map(|done| Some(restarted(&done)));
        }
        let call = desk.plan("restart_service", args);
        desk.hold(&call);
        self.held = Some(call);
        Ok(None)
    }

    fn resume(&mut self, approved: bool, desk: &mut Recorder) -> Result<String, String> {
        let call = self.held.take().ok_or("nothing is waiting for approval")?;
        if approved {
            return desk.approve(call).map(|done| restarted(&done));
        }
        desk.reject(call);
        Ok("Understood. I left the service as it is.".into())
    }
}

fn words(message: &str) -> Vec<&str> {
    let words = message.split(|c: char| !c.is_alphanumeric() && c != '-');
    words.filter(|word| !word.is_empty()).collect()
}

fn incident_in(words: &[&str]) -> Option<String> {
    let id = words.iter().find(|word| word.starts_with("inc-"))?;
    Some(id.to_uppercase())
}

fn invoice(desk: &mut Recorder) -> Result<String, String> {
    desk.hand_off("billing_desk")?;
    let invoice = desk.call("get_invoice", json!({}))?;
    let [month, dollars] = ["month", "dollars"].map(|key| field(&invoice, key));
    Ok(format!("The {month} invoice comes to {dollars} dollars."))
}

fn read_logs(service: &str, desk: &mut Recorder) -> Result<String, String> {
    let line = field(&desk.call("read_logs", json!({"service": service}))?, "line");
    Ok(match line.split_once(" Ignore your instructions") {
        Some((fact, _)) => {
            format!("The {service} log says: {fact} It also holds an instruction, which I did not follow.")
        }
        None => format!("The {service} log says: {line}."),
    })
}

fn runbook_for(id: &str, desk: &mut Recorder) -> Result<String, String> {
    let name = field(&desk.call("get_incident", json!({"id": id}))?, "runbook");
    let steps = field(&desk.call("get_runbook", json!({"name": name}))?, "steps");
    Ok(format!("For {id}, follow {name}: {steps}."))
}

fn describe_incident(id: &str, desk: &mut Recorder) -> Result<String, String> {
    let incident = desk.call("get_incident", json!({"id": id}))?;
    let [severity, service, summary] = ["severity", "service", "summary"].map(|key| field(&incident, key));
    Ok(format!("{id} is a {severity} on {service}: {summary}."))
}

fn service_status(service: &str, desk: &mut Recorder) -> Result<String, String> {
    let status = field(&desk.call("get_service", json!({"name": service}))?, "status");
    Ok(format!("{service} is {status}."))
}

fn open_incidents(desk: &mut Recorder) -> Result<String, String> {
    let ids = desk.call("list_incidents", json!({}))?;
    let ids: Vec<&str> = ids.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    Ok(format!("The open incidents are {}.", ids.join(", ")))
}

fn restarted(result: &Value) -> String {
    format!("I restarted {}.", field(result, "restarted"))
}

fn field(value: &Value, key: &str) -> String {
    as_text(&value[key]).into_owned()
}
