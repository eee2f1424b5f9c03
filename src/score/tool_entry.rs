//! An entry of `tools`: a call, what it returned, and how often it was made.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call_pattern::{ExpectedCall, as_json, listed};
use super::evidence::Evidence;
use super::times::Times;
use crate::conversation::{Fault, ToolCall};
use crate::matcher::{Keys, Matcher};
use crate::setting::{MainKey, Text};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenEntry {
    name: Text,
    args: Option<Matcher>,
    args_match: Option<Keys>,
    /// What the call must have returned, as a subset.
    result: Option<Matcher>,
    /// Exactly this many such calls.
    count: Option<usize>,
    min_count: Option<usize>,
    max_count: Option<usize>,
}

/// An entry of `tools`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenEntry")]
#[schemars(rename = "ToolEntry", with = "WrittenEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub(super) call: ExpectedCall,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Matcher>,
    #[serde(flatten)]
    pub(super) times: Times,
}

impl MainKey for Entry {
    const MAIN_KEY: &'static str = "name";
}

impl TryFrom<WrittenEntry> for Entry {
    type Error = &'static str;

    fn try_from(written: WrittenEntry) -> Result<Self, Self::Error> {
        let times = Times {
            count: written.count,
            min_count: written.min_count,
            max_count: written.max_count,
        };
        Ok(Self {
            call: ExpectedCall {
                name: written.name,
                args: written.args,
                args_match: written.args_match,
            },
            result: written.result,
            times: times.checked()?,
        })
    }
}

impl From<ExpectedCall> for Entry {
    fn from(call: ExpectedCall) -> Self {
        Self {
            call,
            result: None,
            times: Times::default(),
        }
    }
}

impl Entry {
    /// An `Err` when that depends on a part of the call that is not visible.
    pub(super) fn accepts<'a>(&self, call: &'a ToolCall, seen: &Evidence<'a>) -> Result<bool, Fault> {
        let fits = self.call.accepts(call, seen);
        if fits == Ok(false) || self.result_problem(call, seen)?.is_some() {
            return Ok(false);
        }
        fits
    }

    pub(super) fn result_problem<'a>(&self, call: &'a ToolCall, seen: &Evidence<'a>) -> Result<Option<String>, Fault> {
        let Some(expected) = &self.result else { return Ok(None) };
        let Some(result) = seen.result_of(call)? else {
            return Ok(Some("it did not run".into()));
        };
        let json = as_json(result);
        let differences = expected.differences(Some(&json), Keys::Subset);
        if differences.is_empty() || expected.matches(result, Keys::Subset) {
            return Ok(None);
        }
        Ok(Some(listed(&differences)))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.call)?;
        if let Some(result) = &self.result {
            write!(f, " returns {result}")?;
        }
        if self.times.is_given() {
            write!(f, " ({})", self.times)?;
        }
        Ok(())
    }
}
