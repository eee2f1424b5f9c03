//! How each of OpenAI's two APIs spells the parts of a request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::completion::Completion;
use super::{chat, responses};
use crate::conversation::Fault;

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
    pub fn read(self, body: &[u8]) -> Result<Completion, Fault> {
        match self {
            Self::Chat => chat::read(body),
            Self::Responses => responses::read(body),
        }
    }

    /// The entries of the history that stand for a reply.
    pub(super) fn echo(self, reply: Value) -> Vec<Value> {
        match self {
            Self::Chat => chat::echo(reply),
            Self::Responses => responses::echo(reply),
        }
    }

    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
        }
    }

    pub(super) fn history_key(self) -> &'static str {
        match self {
            Self::Chat => "messages",
            Self::Responses => "input",
        }
    }

    pub(super) fn declare(self, mut function: Value) -> Value {
        match self {
            Self::Chat => json!({"type": "function", "function": function}),
            Self::Responses => {
                function["type"] = "function".into();
                // Left to itself this API is strict, which makes every optional argument required.
                function["strict"] = (function["strict"] == true).into();
                function
            }
        }
    }

    pub(super) fn tool_result(self, call_id: &str, result: &str) -> Value {
        match self {
            Self::Chat => json!({"role": "tool", "tool_call_id": call_id, "content": result}),
            Self::Responses => json!({"type": "function_call_output", "call_id": call_id, "output": result}),
        }
    }

    /// The request field that makes the reply fit a JSON Schema.
    pub(super) fn format_key(self) -> &'static str {
        match self {
            Self::Chat => "response_format",
            Self::Responses => "text",
        }
    }

    pub(super) fn format(self, schema: &Value) -> Value {
        match self {
            Self::Chat => {
                json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": true, "schema": schema}})
            }
            Self::Responses => {
                json!({"format": {"type": "json_schema", "name": "reply", "strict": true, "schema": schema}})
            }
        }
    }
}
