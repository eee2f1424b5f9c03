//! One sample's outcome.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::conversation::{FaultKind, TraceParent, Usage};
use crate::digest::Digest;
use crate::score::{SCORES, judge};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The case: `scenario`, or `scenario/row`.
    pub id: String,
    /// From 1.
    pub sample: u32,
    pub digest: Digest,
    pub status: Status,
    pub scores: Scores,
    pub failures: Vec<Failure>,
    /// Why the sample could not be graded in full. A sample that also failed a check is `failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Box<SampleError>>,
    pub usage: Usage,
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    /// Only when the agent was sent a `traceparent`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<TurnTrace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    Error,
    Passed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub score: Cow<'static, str>,
    /// The `expect` key, or ADK's criterion.
    pub check: Cow<'static, str>,
    /// From 1. `None` for a check on the whole conversation.
    pub turn: Option<u32>,
    pub file: Arc<str>,
    pub line: u32,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleError {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnTrace {
    pub traceparent: TraceParent,
    pub started_at: Timestamp,
    pub duration_us: u64,
}

impl Row {
    pub fn key(&self) -> (&str, u32) {
        (&self.id, self.sample)
    }

    pub fn scenario(&self) -> &str {
        scenario_of(&self.id)
    }

    /// Whether `id` is this sample's case or scenario.
    pub fn answers_to(&self, id: &str) -> bool {
        self.id == id || self.scenario() == id
    }

    /// Failed on more than a judge's opinion.
    pub fn failed_a_rule(&self) -> bool {
        self.status == Status::Failed
            && (self.failures.is_empty() || self.failures.iter().any(|failure| failure.score != judge::SCORE))
    }
}

pub(super) fn scenario_of(case: &str) -> &str {
    case.split_once('/').map_or(case, |(scenario, _)| scenario)
}

/// Splits sorted rows into cases.
pub fn by_case(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a.id == b.id)
}

/// Values by score name, built-in scores first. It is a list because a map would be most of a row's memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores<T = f64>(Vec<(Cow<'static, str>, T)>);

impl<T> Scores<T> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value))
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// The value for `name`, which begins as `initial`.
    pub fn entry(&mut self, name: &str, initial: T) -> &mut T {
        let rank = |name: &str| SCORES.iter().position(|known| *known == name).unwrap_or(SCORES.len());
        let at = self.0.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            let at = self
                .0
                .partition_point(|(known, _)| (rank(known), known.as_ref()) < (rank(name), name));
            self.0.reserve_exact(1);
            self.0.insert(
                at,
                (
                    SCORES
                        .get(rank(name))
                        .map_or_else(|| name.to_owned().into(), |known| (*known).into()),
                    initial,
                ),
            );
            at
        });
        &mut self.0[at].1
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Scores<U> {
        Scores(
            self.0
                .iter()
                .map(|(name, value)| (name.clone(), convert(value)))
                .collect(),
        )
    }
}

impl Scores {
    /// Each score's mean over the rows that have it.
    pub fn mean_of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut totals: Scores<(f64, f64)> = Scores::default();
        for (name, value) in rows.into_iter().flat_map(|row| row.scores.iter()) {
            let (sum, count) = totals.entry(name, (0.0, 0.0));
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        totals.map(|(sum, count)| sum / count)
    }
}

impl<T> Default for Scores<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Serialize> Serialize for Scores<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Scores<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut scores = Self::default();
        for (name, value) in BTreeMap::<String, T>::deserialize(deserializer)? {
            scores.entry(&name, value);
        }
        Ok(scores)
    }
}
