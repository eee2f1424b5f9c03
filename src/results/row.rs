//! One sample's outcome.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Definition, Replay};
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
    /// Only on a case's first sample, and not in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Box<Definition>>,
    pub status: Status,
    pub scores: Scores,
    pub failures: Vec<Failure>,
    /// The checks under `warn` that did not pass. They change no score or status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Failure>,
    /// Why the sample could not be graded in full. A sample that also failed a check is `failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Box<SampleError>>,
    /// All that the conversation used, whether it was paid for or `saved`.
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// Covers the replies of the agent's model, and so tells which sample a replay is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape: Option<Digest>,
    /// The part of `usage` that came from a tape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<Box<Usage>>,
    /// Where the first request that the tape could not answer differs from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_miss: Option<Box<str>>,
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
    /// The check's. An `approve` turn that found no call waiting has none, and nor has format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// From 1. `None` for a check on the whole conversation.
    pub turn: Option<u32>,
    pub file: Arc<str>,
    pub line: u32,
    pub message: String,
}

impl Failure {
    /// The `check` of an `approve` turn that found no call waiting, which ends the conversation.
    pub const APPROVE: &str = "approve";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleError {
    pub kind: FaultKind,
    pub message: String,
    /// The conversation was whole, and a check, a script or the judge could not grade it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_grading: bool,
}

impl SampleError {
    /// Whether the agent could have caused it on one case, and not on the others.
    pub fn is_the_agents(&self) -> bool {
        use FaultKind::{Agent, Rejected, Timeout, Unavailable, Unreadable};
        !self.in_grading && matches!(self.kind, Agent | Rejected | Timeout | Unavailable | Unreadable)
    }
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

    pub fn retries(&self) -> u32 {
        self.attempts.saturating_sub(1)
    }

    /// Whether a check that has no failure here was passed, rather than never graded.
    pub fn reached_every_check(&self) -> bool {
        self.status != Status::Error
            && self.error.is_none()
            && self.failures.iter().all(|failure| failure.check != Failure::APPROVE)
    }

    /// How many checks and scores its case has, as far as this row tells.
    pub(super) fn parts(&self) -> usize {
        let Some(definition) = &self.definition else { return 0 };
        definition.checks.iter().map(|(_, checks)| 1 + checks.len()).sum()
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

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
        Self::mean(rows.into_iter().map(|row| &row.scores))
    }

    /// Each score's mean over those of `all` that have it.
    pub fn mean(all: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        let mut totals: Scores<Total> = Scores::default();
        for scores in all {
            for (name, value) in scores.borrow().iter() {
                let total = totals.entry(name, Total::default());
                total.sum += value;
                total.count += 1.0;
            }
        }
        totals.map(|total| total.sum / total.count)
    }
}

#[derive(Default)]
struct Total {
    sum: f64,
    count: f64,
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
