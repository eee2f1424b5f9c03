//! Any JSON endpoint: a body template goes out, and JSONPaths pick the reply apart.

use std::borrow::Cow;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_json_path::JsonPath;

use super::endpoint::Endpoint;
use super::{Agent, Call, Feature, Instance, Protocol, Session, Setup, new_id};
use crate::conversation::{Event, Fault, Input, Known, Speech, ToolCall, Turn, Usage};
use crate::matcher::{as_text, for_each_text};
use crate::setting::suggest;
use crate::template;

const PLACEHOLDERS: [&str; 4] = ["message", "messages", "session_id", "state"];

/// Any endpoint that takes a JSON POST and answers with JSON.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The request, with the placeholders `{{ message }}`, `{{ messages }}`, `{{ session_id }}` and `{{ state }}`.
    #[serde(default = "plain_body")]
    body: Value,
    answer: Path,
    /// The list of tool calls. Without it, tool checks need the agent's spans.
    tool_calls: Option<Path>,
    #[serde(default)]
    usage: UsagePaths,
    /// A session id that the server chooses, to be sent back as `{{ session_id }}`.
    session_id: Option<Path>,
    answered_by: Option<Path>,
    /// An error that the server reports with status 200.
    error: Option<Path>,
}

fn plain_body() -> Value {
    json!({"message": "{{ message }}", "session_id": "{{ session_id }}"})
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UsagePaths {
    input_tokens: Option<Path>,
    output_tokens: Option<Path>,
    total_tokens: Option<Path>,
    model_calls: Option<Path>,
}

/// A JSONPath into the reply, such as `$.output.text`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Path {
    #[schemars(skip)]
    whole: JsonPath,
    /// The part before any wildcard or filter. If even this finds nothing, the path is wrong rather than the list empty.
    #[schemars(skip)]
    stem: JsonPath,
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = |path: &str| {
            JsonPath::parse(path).map_err(|error| format!("`{text}` is not a JSONPath such as `$.reply.text`: {error}"))
        };
        let whole = parse(&text)?;
        let stem_end = ["[*", "[?", ".*", ".."].iter().filter_map(|mark| text.find(mark)).min();
        Ok(Self {
            stem: stem_end
                .and_then(|end| parse(&text[..end]).ok())
                .unwrap_or_else(|| whole.clone()),
            whole,
        })
    }
}

impl Path {
    fn find<'a>(&self, reply: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.whole.query(reply).into_iter().filter(|value| !value.is_null())
    }
}

impl Settings {
    fn placeholders(&self) -> Vec<String> {
        let mut names = Vec::new();
        for_each_text(&self.body, &mut |text| {
            names.extend(template::names(text).map(str::to_owned))
        });
        names
    }
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "http"
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        let names = self.placeholders();
        if let Some(unknown) = names.iter().find(|name| !PLACEHOLDERS.contains(&name.as_str())) {
            bail!(
                "`body` has the unknown placeholder `{unknown}`; {}",
                suggest(unknown, PLACEHOLDERS)
            );
        }
        ensure!(
            names.iter().any(|name| name.starts_with("message")),
            "`body` needs \"{{{{ message }}}}\" or \"{{{{ messages }}}}\", in quotes"
        );
        Ok(Rc::new(Service {
            endpoint: instance.endpoint()?,
            settings: self.clone(),
        }))
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::State && self.placeholders().iter().any(|name| name == "state")
    }
}

struct Service {
    endpoint: Endpoint,
    settings: Settings,
}

#[async_trait(?Send)]
impl Agent for Service {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, _: &Call) -> Result<Box<dyn Session>, Fault> {
        let session_id = if self.settings.session_id.is_some() {
            Value::Null
        } else {
            new_id().into()
        };
        let values = json!({"message": "", "messages": [], "session_id": session_id, "state": setup.state});
        Ok(Box::new(Chat { service: self, values }))
    }
}

struct Chat {
    service: Rc<Service>,
    /// The value of each placeholder.
    values: Value,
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
            Value::Object(map) => {
                Value::Object(map.iter().map(|(key, value)| (key.clone(), self.fill(value))).collect())
            }
            Value::String(text) => template::sole_name(text).map_or_else(
                || {
                    let Ok(filled) = template::fill::<Infallible>(text, |name| Ok(as_text(&self.values[name])));
                    filled.into()
                },
                |name| self.values[name].clone(),
            ),
            other => other.clone(),
        }
    }
}

#[async_trait(?Send)]
impl Session for Chat {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let Input::User(text) = input else {
            return Err(Fault::ungradable("an `http` agent cannot take an approval"));
        };
        self.values["message"] = text.as_str().into();
        self.note("user", text);
        let service = self.service.clone();
        let settings = &service.settings;
        let reply: Value = service
            .endpoint
            .post(&self.fill(&settings.body), call)
            .await?
            .json("JSON")
            .await?;
        let first = |path: &Option<Path>| path.as_ref()?.find(&reply).next();
        let unreadable = |problem: &str| Fault::unreadable(problem).with_detail(reply.to_string());

        let calls = settings
            .tool_calls
            .as_ref()
            .filter(|path| !path.stem.query(&reply).is_empty());
        turn.known = if calls.is_some() { Known::ALL } else { Known::ANSWER };
        turn.known.usage = true;
        for found in calls.into_iter().flat_map(|path| path.find(&reply)) {
            for entry in found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice) {
                let call = read_call(entry, turn.next_batch())
                    .ok_or_else(|| unreadable("a tool call in the reply has no `name`"))?;
                turn.events.push(Event::Call(call));
            }
        }
        let total = |path: &Option<Path>| {
            path.as_ref()?
                .find(&reply)
                .map(|count| as_text(count).parse::<u64>().ok())
                .reduce(|a, b| a?.checked_add(b?))?
        };
        let UsagePaths {
            input_tokens,
            output_tokens,
            total_tokens,
            model_calls,
        } = &settings.usage;
        let usage = Usage {
            input_tokens: total(input_tokens),
            output_tokens: total(output_tokens),
            total_tokens: total(total_tokens),
            model_calls: total(model_calls),
        };
        turn.usage.count(usage.with_total());
        let pieces: Vec<Cow<str>> = settings.answer.find(&reply).map(as_text).collect();
        if let Some(error) = first(&settings.error).filter(|error| **error != false && **error != "") {
            turn.events.extend(pieces.iter().map(|text| {
                Event::Remark(Speech {
                    author: None,
                    text: text.to_string(),
                })
            }));
            return Err(Fault::reported("", &as_text(error)));
        }
        if let Some(id) = first(&settings.session_id) {
            self.values["session_id"] = id.clone();
        } else if self.values["session_id"].is_null() {
            return Err(unreadable("the reply has nothing at the `session_id` path"));
        }

        if pieces.is_empty() {
            return Err(unreadable("the reply has nothing at the `answer` path"));
        }
        let answer = Speech {
            author: first(&settings.answered_by).map(|name| as_text(name).into()),
            text: pieces.join("\n"),
        };
        self.note("assistant", &answer.text);
        turn.events.push(Event::Answer(answer));
        Ok(())
    }

    fn id(&self) -> Option<&str> {
        self.values["session_id"].as_str()
    }
}

/// Reads a call under the names that OpenAI, Anthropic, LangChain and the AI SDK give its parts.
fn read_call(entry: &Value, batch: u32) -> Option<ToolCall> {
    let entry = entry
        .get("function")
        .filter(|function| function.is_object())
        .unwrap_or(entry);
    let field = |names: &[&str]| names.iter().find_map(|name| entry.get(name));
    let name = entry
        .as_str()
        .or_else(|| field(&["name", "tool", "tool_name", "toolName"])?.as_str())?;
    let args = field(&["args", "arguments", "input", "tool_input", "parameters"]).map(|args| match args {
        Value::String(text) => ToolCall::parse_args(text),
        other => other.clone(),
    });
    Some(ToolCall {
        name: name.into(),
        args,
        result: field(&["result", "output", "response"]).cloned(),
        batch: Some(batch),
        ..ToolCall::default()
    })
}
