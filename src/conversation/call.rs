use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A call of a tool. Each part that is `None` was not visible.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Empty if the source gave none.
    pub id: String,
    pub name: String,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    pub status: CallStatus,
    /// Its place in the order of the turn's calls. Calls made in parallel share a batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// An agent that was called as a tool made it, where the protocol lets that be told.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nested: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    #[default]
    Made,
    /// A model asked for it, and no source saw it run or wait.
    Proposed,
    AwaitingApproval,
    Rejected,
    /// Not a tool's run, but the way that a framework passes the conversation to another agent.
    HandOff,
}

impl ToolCall {
    /// The key of a call's only argument, when its name is not known.
    pub const UNNAMED_ARGUMENT: &str = "(unnamed)";

    /// Reads arguments that came as JSON text. Broken JSON stays text, and so matches no expected argument.
    pub fn parse_args(text: &str) -> Value {
        if text.trim().is_empty() {
            return Value::Object(serde_json::Map::new());
        }
        serde_json::from_str(text).unwrap_or_else(|_| text.into())
    }

    /// Reads arguments that came either as an object or as JSON text.
    pub fn decode_args(given: Value) -> Value {
        match given {
            Value::String(text) => Self::parse_args(&text),
            other => other,
        }
    }

    /// It ran, or may have, and what it returned was not shown.
    pub fn hides_result(&self) -> bool {
        self.result.is_none() && matches!(self.status, CallStatus::Made | CallStatus::Proposed)
    }
}

impl fmt::Display for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.args {
            Some(args) => write!(f, "{} {args}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A tool may return `null`, which is not the same as a result that was not seen.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
