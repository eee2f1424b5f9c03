//! An ADK event, as its servers spell it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversation::{Speech, ToolCall, Usage};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdkEvent {
    pub id: Option<String>,
    pub author: Option<String>,
    /// Such as `fan_out.left`, for an agent that runs beside others.
    pub branch: Option<String>,
    pub partial: Option<bool>,
    pub content: Option<Content>,
    /// What a workflow's node returned.
    pub output: Option<Value>,
    pub node_info: Option<NodeInfo>,
    pub usage_metadata: Option<Tokens>,
    pub finish_reason: Option<String>,
    pub actions: Option<Actions>,
    pub long_running_tool_ids: Option<Vec<String>>,
    pub error_code: Option<String>,
    pub error_message: Option<String>,
    /// The frame that follows an exception. It is not an event.
    pub error: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Content {
    pub parts: Vec<Part>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    pub text: Option<String>,
    pub thought: Option<bool>,
    pub function_call: Option<Function>,
    pub function_response: Option<Function>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Function {
    pub id: Option<String>,
    pub name: String,
    pub args: Option<Value>,
    pub response: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    /// The paths of the nodes whose output this is, such as `flow@1/step@1` and `flow@1`.
    output_for: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Actions {
    pub transfer_to_agent: Option<String>,
    skip_summarization: Option<bool>,
    escalate: Option<bool>,
}

/// Floats, because A2A turns every number into one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    prompt_token_count: Option<f64>,
    candidates_token_count: Option<f64>,
    thoughts_token_count: Option<f64>,
    total_token_count: Option<f64>,
}

impl AdkEvent {
    pub fn parts(&self) -> &[Part] {
        self.content.as_ref().map_or(&[], |content| &content.parts)
    }

    pub fn thought(&self) -> Option<Speech> {
        self.speech(Part::is_thought)
    }

    pub fn text(&self) -> Option<Speech> {
        self.speech(|part| !part.is_thought())
    }

    fn speech(&self, is_wanted: fn(&Part) -> bool) -> Option<Speech> {
        let parts = self.parts().iter().filter(|part| is_wanted(part));
        let texts: Vec<&str> = parts.filter_map(|part| part.text.as_deref()).collect();
        let text = texts.join("\n");
        if text.is_empty() {
            return None;
        }
        let author = self.author.clone();
        Some(Speech { author, text })
    }

    pub fn has_tool_part(&self) -> bool {
        self.parts().iter().any(Part::is_of_a_tool)
    }

    /// The agent stops here on purpose, although a model has yet to see a tool's result.
    pub fn ends_the_run(&self) -> bool {
        let stops = |actions: &Actions| actions.skip_summarization == Some(true) || actions.escalate == Some(true);
        self.actions.as_ref().is_some_and(stops)
    }

    pub fn starts_long_running_call(&self) -> bool {
        self.long_running_tool_ids.as_ref().is_some_and(|ids| !ids.is_empty())
    }

    /// Whether `output` is the whole workflow's, and not only that of a node on the way.
    pub fn has_final_output(&self) -> bool {
        let paths = self.node_info.as_ref().and_then(|node| node.output_for.as_ref());
        paths.is_none_or(|paths| paths.iter().any(|path| !path.contains('/')))
    }
}

impl Part {
    pub fn is_thought(&self) -> bool {
        self.thought == Some(true)
    }

    pub fn is_of_a_tool(&self) -> bool {
        self.function_call.is_some() || self.function_response.is_some()
    }
}

impl Function {
    pub fn into_call(self, batch: u32) -> ToolCall {
        ToolCall {
            id: self.id.unwrap_or_default(),
            name: self.name,
            // ADK leaves out arguments only when there are none.
            args: Some(self.args.unwrap_or_else(|| json!({}))),
            batch: Some(batch),
            ..ToolCall::default()
        }
    }

    /// Whether a response says that the call did not run. ADK's languages word the rest of it differently.
    pub fn is_rejection(&self) -> bool {
        let error = self.response.as_ref().and_then(|response| response["error"].as_str());
        error.is_some_and(|error| error.contains("call is rejected"))
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let whole = |count: Option<f64>| count.map(|count| count as u64);
        let input = whole(tokens.prompt_token_count);
        let total = whole(tokens.total_token_count);
        // Gemini leaves out a count of zero.
        let output = match (tokens.candidates_token_count, tokens.thoughts_token_count) {
            (None, None) => total.zip(input).and_then(|(total, input)| total.checked_sub(input)),
            (text, thoughts) => Some((text.unwrap_or(0.0) + thoughts.unwrap_or(0.0)) as u64),
        };
        Self::of_one_call(input, output, total)
    }
}
