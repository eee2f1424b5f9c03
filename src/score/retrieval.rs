//! `retrieved`: a search tool found the documents that the question needs.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::call_pattern::as_json;
use super::evidence::{Evidence, Scope};
use super::grade::{Grade, tool_name};
use super::rule::Rule;
use crate::conversation::Fault;
use crate::matcher::as_text;
use crate::setting::{Count, List, Rate, Text};

/// Enough of these ids are among what a tool returned.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retrieved {
    tool: Text,
    /// A JSONPath to the ids in the tool's result, such as `$.hits[*].id`.
    #[schemars(with = "String")]
    path: JsonPath,
    ids: List<Text>,
    /// Only the first `k` that were returned count. By default all do.
    k: Option<Count<1_000_000>>,
    /// The lowest share of `ids` that passes. The default is 1.
    min: Option<Rate>,
}

impl Retrieved {
    /// The ids that the tool returned, call after call.
    fn returned(&self, seen: &mut Evidence) -> Vec<String> {
        let mut calls = seen.calls(Scope::RunsOf(&self.tool));
        calls.retain(|call| call.name == *self.tool);
        let mut returned = Vec::new();
        for &call in &calls {
            match seen.result_of(call) {
                Ok(Some(result)) => returned.extend(self.ids_in(&as_json(result))),
                Ok(None) => {}
                Err(gap) => seen.note_gap(gap),
            }
        }
        if let Some(k) = self.k
            && returned.len() > k.get() as usize
        {
            if calls.len() > 1 && calls.iter().any(|call| call.batch.is_none()) {
                seen.note_hidden_order("leave out `k`");
            }
            returned.truncate(k.get() as usize);
        }
        returned
    }

    fn ids_in(&self, result: &Value) -> Vec<String> {
        let mut ids = Vec::new();
        for found in self.path.query(result) {
            let items = found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
            ids.extend(items.iter().map(|id| as_text(id).into_owned()));
        }
        ids
    }

    fn min(&self) -> f64 {
        self.min.unwrap_or(Rate::ALL).get()
    }
}

impl Rule for Retrieved {
    fn score(&self) -> &'static str {
        "retrieval"
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let returned = self.returned(seen);
        let wanted: HashSet<&str> = self.ids.iter().map(|id| &**id).collect();
        let found: HashSet<&str> = returned
            .iter()
            .map(String::as_str)
            .filter(|id| wanted.contains(id))
            .collect();
        let recall = found.len() as f64 / wanted.len() as f64;
        if recall >= self.min() {
            return Ok(Grade::PASS.with_value(recall));
        }

        let among = self
            .k
            .map_or(String::new(), |k| format!(" among its first {}", k.get()));
        let tool = tool_name(&self.tool);
        let message = format!(
            "{tool} returned {} of the {} expected ids{among}",
            found.len(),
            wanted.len()
        );
        let expected: Vec<&str> = self.ids.iter().map(|id| &**id).collect();
        let actual = if returned.is_empty() {
            format!("no result of {tool} has anything at {}", self.path)
        } else {
            returned.join(", ")
        };
        Ok(Grade::fail(message, &expected.join(", "), &actual).with_value(recall))
    }

    fn cannot_fail(&self) -> bool {
        self.min() == 0.0
    }
}
