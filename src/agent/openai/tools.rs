//! The tools that a suite declares, and what each call of them returns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::Setup;
use crate::conversation::{Fault, ToolCall};
use crate::matcher::{Keys, Matcher};
use crate::setting::Text;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: Text,
    #[serde(default)]
    description: String,
    /// A JSON Schema of the arguments.
    parameters: Option<Value>,
    /// Ask the provider to hold the model to `parameters` exactly.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
    /// What the tool returns, unless `when` or the scenario's `tool_results` says otherwise.
    result: Option<Value>,
    /// Results for particular arguments. The first match wins.
    #[serde(default)]
    when: Vec<ResultForArgs>,
    /// Hold each call until a turn approves or rejects it.
    #[serde(default)]
    pub needs_approval: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResultForArgs {
    args: Matcher,
    result: Value,
}

impl Tool {
    /// As a model is told of it.
    pub fn function(&self) -> Value {
        let no_parameters = json!({"type": "object", "properties": {}});
        let parameters = self.parameters.as_ref().unwrap_or(&no_parameters);
        let mut function = json!({"name": self.name, "description": self.description, "parameters": parameters});
        if self.strict {
            function["strict"] = true.into();
        }
        function
    }

    fn result_for(&self, args: &Value) -> Option<&Value> {
        match self.when.iter().find(|when| when.args.matches(args, Keys::Subset)) {
            Some(when) => Some(&when.result),
            None => self.result.as_ref(),
        }
    }
}

pub fn find<'a>(tools: &'a [Tool], name: &str) -> Option<&'a Tool> {
    tools.iter().find(|tool| *tool.name == *name)
}

/// What `call` returns. No result is ever made up.
pub fn play(tools: &[Tool], setup: &Setup, call: &ToolCall) -> Result<Value, Fault> {
    if let Some(result) = setup.tool_results.get(&call.name) {
        return Ok(result.clone());
    }
    let Some(tool) = find(tools, &call.name) else {
        return Ok(json!({"error": "There is no such tool."}));
    };
    match tool.result_for(call.args.as_ref().unwrap_or(&Value::Null)) {
        Some(result) => Ok(result.clone()),
        None => Err(Fault::ungradable(format!(
            "neither the suite nor the scenario gives a result for this call of {}",
            tool.name
        ))),
    }
}
