//! A call as a check describes it.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::evidence::Evidence;
use crate::conversation::{Fault, ToolCall};
use crate::matcher::{Difference, Keys, Matcher};
use crate::setting::{MainKey, Text};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedCall {
    pub name: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Matcher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args_match: Option<Keys>,
}

impl MainKey for ExpectedCall {
    const MAIN_KEY: &'static str = "name";
}

impl ExpectedCall {
    /// An `Err` when that depends on arguments that are not visible.
    pub fn accepts(&self, call: &ToolCall, seen: &Evidence) -> Result<bool, Fault> {
        if *self.name != call.name {
            return Ok(false);
        }
        if self.args.is_some() && call.args.is_none() {
            return Err(seen.hidden_arguments(call));
        }
        Ok(self.differences(call).is_empty())
    }

    fn differences<'a>(&'a self, call: &'a ToolCall) -> Vec<Difference<'a>> {
        let (Some(expected), Some(actual)) = (&self.args, &call.args) else {
            return Vec::new();
        };
        let keys = self.args_match.unwrap_or_default();
        if let Some(only_argument) = actual.get(ToolCall::UNNAMED_ARGUMENT)
            && let Some(expected) = expected.only_field()
        {
            return expected.differences(Some(only_argument), keys);
        }
        expected.differences(Some(actual), keys)
    }

    /// How the most similar call of this tool differs. Each call comes with its place in the turn.
    pub fn nearest_miss<'a>(&self, calls: impl Iterator<Item = (usize, &'a ToolCall)>) -> Option<String> {
        let (at, differences) = calls
            .filter(|(_, call)| call.name == *self.name)
            .map(|(at, call)| (at, self.differences(call)))
            .filter(|(_, differences)| !differences.is_empty())
            .min_by_key(|(_, differences)| differences.len())?;
        Some(format!("nearest is call {}: {}", at + 1, listed(&differences)))
    }
}

impl fmt::Display for ExpectedCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.args {
            Some(args) => write!(f, "{} {args}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub fn listed(differences: &[Difference]) -> String {
    let described: Vec<String> = differences.iter().map(Difference::to_string).collect();
    described.join("; ")
}

/// Most protocols carry a tool's result as text, even when it is JSON.
pub fn as_json(result: &Value) -> Cow<'_, Value> {
    match result.as_str().map(serde_json::from_str) {
        Some(Ok(json)) => Cow::Owned(json),
        _ => Cow::Borrowed(result),
    }
}
