use std::ops::Add;

use serde::{Deserialize, Serialize};

/// What a turn or sample spent. A figure that the agent did not report is `None`, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub total_tokens: Option<u64>,
    pub model_calls: Option<u64>,
    /// The part of `input_tokens` that the provider read from its cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input_tokens: Option<u64>,
}

impl Usage {
    pub const ZERO: Self = Self {
        input_tokens: Some(0),
        output_tokens: Some(0),
        total_tokens: Some(0),
        model_calls: Some(0),
        cached_input_tokens: Some(0),
    };

    pub fn of_one_call(input_tokens: Option<u64>, output_tokens: Option<u64>, total_tokens: Option<u64>) -> Self {
        Self {
            input_tokens,
            output_tokens,
            total_tokens,
            model_calls: Some(1),
            cached_input_tokens: None,
        }
        .with_total()
    }

    /// Fills in a missing total from its parts.
    pub fn with_total(self) -> Self {
        Self {
            total_tokens: self.total_tokens.or(sum(self.input_tokens, self.output_tokens)),
            ..self
        }
    }

    /// Takes from `other` each figure that is missing.
    pub(super) fn or(self, other: Self) -> Self {
        self.combine(other, Option::or)
    }

    /// Raises each figure to that of `other`, which may have seen more model calls. A missing one stays missing.
    pub(super) fn raised_to(self, other: Self) -> Self {
        self.combine(other, |ours, theirs| Some(ours?.max(theirs.unwrap_or(0))))
    }

    /// Each figure's sum over the parts that have it.
    pub fn total(parts: impl IntoIterator<Item = Self>) -> Self {
        let add = |total: Self, part| total.combine(part, |a, b| sum(a, b).or(a).or(b));
        parts.into_iter().fold(Self::default(), add)
    }

    /// What is left of each figure without `part` of it.
    pub fn without(self, part: Self) -> Self {
        self.combine(part, |whole, part| Some(whole?.saturating_sub(part.unwrap_or(0))))
    }

    fn combine(self, other: Self, figure: fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        Self {
            input_tokens: figure(self.input_tokens, other.input_tokens),
            output_tokens: figure(self.output_tokens, other.output_tokens),
            total_tokens: figure(self.total_tokens, other.total_tokens),
            model_calls: figure(self.model_calls, other.model_calls),
            cached_input_tokens: figure(self.cached_input_tokens, other.cached_input_tokens),
        }
    }

    /// Adds `more` to a count that may not have begun yet.
    pub fn count(&mut self, more: Self) {
        *self = if *self == Self::default() { more } else { *self + more };
    }
}

/// A sum is known only when both parts are.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, sum)
    }
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    Some(a?.saturating_add(b?))
}
