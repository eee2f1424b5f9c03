//! What a suite says of an `http` agent: the request's template, and where the parts of a reply are.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::path::Path;
use crate::conversation::Usage;
use crate::matcher::{as_text, for_each_text};
use crate::setting::suggest;
use crate::template;

const PLACEHOLDERS: [&str; 5] = ["message", "messages", "session_id", "state", "attachments"];

/// Any endpoint that takes a JSON POST and answers with JSON.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The request, with the placeholders `{{ message }}`, `{{ messages }}`, `{{ session_id }}`, `{{ state }}` and
    /// `{{ attachments }}`.
    #[serde(default = "plain_body")]
    pub(super) body: Value,
    pub(super) answer: Path,
    /// The list of tool calls. Without it, tool checks need the agent's spans.
    pub(super) tool_calls: Option<Path>,
    #[serde(default)]
    pub(super) usage: UsagePaths,
    /// A session id that the server chooses, to be sent back as `{{ session_id }}`.
    pub(super) session_id: Option<Path>,
    pub(super) answered_by: Option<Path>,
    /// Why the model stopped, such as `stop` or `length`.
    pub(super) finish_reason: Option<Path>,
    /// An error that the server reports with status 200.
    pub(super) error: Option<Path>,
    /// Whether a reply's lists also hold the earlier turns. Needed only where the replies do not show it.
    pub(super) whole_thread: Option<bool>,
}

fn plain_body() -> Value {
    json!({"message": "{{ message }}", "session_id": "{{ session_id }}"})
}

impl Settings {
    fn placeholders(&self) -> Vec<String> {
        let mut names = Vec::new();
        for_each_text(&self.body, &mut |text| {
            names.extend(template::names(text).map(str::to_owned))
        });
        names
    }

    pub(super) fn sends(&self, placeholder: &str) -> bool {
        self.placeholders().iter().any(|name| name == placeholder)
    }

    pub(super) fn check(&self) -> Result<()> {
        for name in self.placeholders() {
            if !PLACEHOLDERS.contains(&name.as_str()) {
                let hint = suggest(&name, PLACEHOLDERS);
                bail!("`body` has the unknown placeholder `{name}`; {hint}");
            }
        }
        ensure!(
            self.sends("message") || self.sends("messages"),
            "`body` needs \"{{{{ message }}}}\" or \"{{{{ messages }}}}\", in quotes"
        );
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UsagePaths {
    input_tokens: Option<Path>,
    output_tokens: Option<Path>,
    total_tokens: Option<Path>,
    model_calls: Option<Path>,
}

impl UsagePaths {
    pub fn read(&self, reply: &Value) -> Usage {
        let usage = Usage {
            input_tokens: sum(self.input_tokens.as_ref(), reply),
            output_tokens: sum(self.output_tokens.as_ref(), reply),
            total_tokens: sum(self.total_tokens.as_ref(), reply),
            model_calls: sum(self.model_calls.as_ref(), reply),
            cached_input_tokens: None,
        };
        usage.with_total()
    }
}

/// `None` unless the path finds something, and only whole numbers.
fn sum(path: Option<&Path>, reply: &Value) -> Option<u64> {
    let mut total = None;
    for found in path?.find(reply) {
        let count: u64 = as_text(found).parse().ok()?;
        total = Some(count.checked_add(total.unwrap_or(0))?);
    }
    total
}
