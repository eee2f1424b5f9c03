//! One request to a model, in either of OpenAI's two APIs.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{chat, responses};
use crate::agent::Call;
use crate::agent::endpoint::Endpoint;
use crate::conversation::{Fault, ToolCall, Usage};
use crate::matcher::as_text;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// `/chat/completions`
    #[default]
    Chat,
    /// `/responses`
    Responses,
}

impl Api {
    pub fn declare(self, mut function: Value) -> Value {
        match self {
            Self::Chat => json!({"type": "function", "function": function}),
            Self::Responses => {
                function["type"] = "function".into();
                function
            }
        }
    }

    pub fn tool_result(self, call_id: &str, result: &str) -> Value {
        match self {
            Self::Chat => json!({"role": "tool", "tool_call_id": call_id, "content": result}),
            Self::Responses => json!({"type": "function_call_output", "call_id": call_id, "output": result}),
        }
    }

    /// The request field that makes the reply fit a JSON Schema.
    fn reply_format(self, schema: &Value) -> (&'static str, Value) {
        match self {
            Self::Chat => (
                "response_format",
                json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": true, "schema": schema}}),
            ),
            Self::Responses => (
                "text",
                json!({"format": {"type": "json_schema", "name": "reply", "strict": true, "schema": schema}}),
            ),
        }
    }
}

/// An entry of the history.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Item {
    Text { role: &'static str, content: String },
    Raw(Value),
}

#[derive(Debug, Default)]
pub struct Completion {
    pub thought: String,
    pub text: String,
    /// Calls for the harness to answer.
    pub calls: Vec<ToolCall>,
    /// Calls that the provider ran itself.
    pub hosted_calls: Vec<ToolCall>,
    /// The model's output as it came. Providers want it back unchanged, signatures and all, with the tools' results.
    pub echo: Vec<Value>,
    pub usage: Usage,
    pub cut_off: bool,
}

pub struct Client {
    endpoint: Endpoint,
    api: Api,
    params: Map<String, Value>,
}

impl Client {
    pub fn new(base: Endpoint, api: Api, model: &str, mut params: Map<String, Value>) -> Result<Self> {
        let is_ours = |(key, value): &(&String, &Value)| {
            ["model", "messages", "input"].contains(&key.as_str()) || *key == "stream" && **value != false
        };
        if let Some((key, _)) = params.iter().find(is_ours) {
            bail!("`params` cannot set `{key}`");
        }
        params.shift_insert(0, "model".into(), model.into());
        let path = match api {
            Api::Chat => "chat/completions",
            Api::Responses => "responses",
        };
        let endpoint = if base.url.path().trim_end_matches('/').ends_with(path) {
            base
        } else {
            base.join(path.split('/'))
        };
        Ok(Self { endpoint, api, params })
    }

    pub async fn complete(&self, history: &[Item], schema: Option<&Value>, call: &Call) -> Result<Completion, Fault> {
        let body = self
            .endpoint
            .post(
                &Request {
                    client: self,
                    history,
                    schema,
                },
                call,
            )
            .await?
            .bytes()
            .await?;
        let mut completion = match self.api {
            Api::Chat => chat::read(&body)?,
            Api::Responses => responses::read(&body)?,
        };
        // Open reasoning models put their thoughts at the head of the text.
        if let Some(thinking) = completion.text.trim_start().strip_prefix("<think>") {
            let (thought, text) = thinking.split_once("</think>").unwrap_or((thinking, ""));
            completion.thought += thought.trim();
            completion.text = text.trim_start().into();
        }
        Ok(completion)
    }
}

struct Request<'a> {
    client: &'a Client,
    history: &'a [Item],
    schema: Option<&'a Value>,
}

impl Serialize for Request<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Client { api, params, .. } = self.client;
        let mut body = serializer.serialize_map(None)?;
        // A null in `params` leaves that field out.
        params
            .iter()
            .filter(|(_, value)| !value.is_null())
            .try_for_each(|(key, value)| body.serialize_entry(key, value))?;
        if let Some((key, format)) = self
            .schema
            .map(|schema| api.reply_format(schema))
            .filter(|(key, _)| !params.contains_key(*key))
        {
            body.serialize_entry(key, &format)?;
        }
        body.serialize_entry(
            if matches!(api, Api::Chat) { "messages" } else { "input" },
            self.history,
        )?;
        body.end()
    }
}

/// An error in a reply whose status was 200.
pub fn reported(error: &Value) -> Fault {
    let code = ["code", "type"]
        .iter()
        .find_map(|key| error.get(key).filter(|code| !code.is_null()));
    Fault::reported(
        &code.map(as_text).unwrap_or_default(),
        &as_text(error.get("message").unwrap_or(error)),
    )
}

/// Arguments are JSON text, though some servers send the object itself.
pub fn arguments(given: Value) -> Value {
    match given {
        Value::String(text) => ToolCall::parse_args(&text),
        Value::Null => json!({}),
        object => object,
    }
}

/// The text of a string, or of a list of content parts.
pub fn text_of(content: Value) -> String {
    match content {
        Value::String(text) => text,
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
            .collect(),
        _ => String::new(),
    }
}
