//! Agents that are called as tools. An event stream shows the call of one, but none of the calls that it makes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::{CallStatus, Event, Known, ToolCall, Turn};
use crate::setting::{Text, is_name};

/// What frameworks call the one argument of an agent that is a tool.
const BRIEF_KEYS: [&str; 4] = ["request", "input", "task", "prompt"];

/// The tools that are agents with tools of their own. By default they are told by their names and arguments.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct AgentTools(Option<Vec<Text>>);

impl AgentTools {
    /// What is known of `turn` from a stream that shows all that the agent itself did.
    pub fn known_of(&self, turn: &Turn) -> Known {
        let mut calls = turn.events.iter().filter_map(Event::call);
        let Some(nested) = calls.find(|call| call.status == CallStatus::Made && self.includes(call)) else {
            return Known {
                own_calls: true,
                ..Known::ALL
            };
        };
        let tool = if is_name(&nested.name) { &nested.name } else { "a tool" };
        let advice = match self.0 {
            Some(_) => format!("{tool} is an agent, so set `traces` or `model_proxy` to see what it calls"),
            None => format!(
                "{tool} looks like an agent, so set `traces` or `model_proxy` to see what it calls, \
                 or set the agent's `agent_tools: []` if it is a plain tool"
            ),
        };
        Known {
            own_calls: true,
            ..Known::answer_only(advice)
        }
    }

    fn includes(&self, call: &ToolCall) -> bool {
        match &self.0 {
            Some(names) => names.iter().any(|name| **name == call.name),
            None => is_named_like_an_agent(&call.name) || call.args.as_ref().is_some_and(is_a_brief),
        }
    }
}

/// After a transfer, the stream goes on to show the other agent.
fn is_named_like_an_agent(tool: &str) -> bool {
    let tool = tool.to_ascii_lowercase();
    (tool.starts_with("agent") || tool.ends_with("agent")) && !tool.starts_with("transfer_to_")
}

fn is_a_brief(args: &Value) -> bool {
    let is_one_argument = args.as_object().is_some_and(|args| args.len() == 1);
    is_one_argument && BRIEF_KEYS.iter().any(|key| args[key].is_string())
}
