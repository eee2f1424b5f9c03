//! results.json, and all that follows from its rows: the gate, statistics, comparison and merging.
//!
//! Nothing here holds conversation text, and nothing here does any input or output.

pub mod compare;
mod gate;
mod merge;
mod row;
mod run_id;
pub mod stats;
mod summary;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use compare::Comparison;
pub use gate::{Gate, Tally};
pub use merge::merge;
pub use row::{Failure, Row, SampleError, Scores, Status, TurnTrace, by_case};
pub use run_id::RunId;
pub use summary::{CaseConsistency, Summary};

use crate::digest::Digest;
use crate::suite::Prices;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub schema_version: u32,
    pub run_id: RunId,
    pub execution_id: Uuid,
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    pub started_at: Timestamp,
    /// `None` while the run is under way, and if it was killed or interrupted.
    pub completed_at: Option<Timestamp>,
    pub source: SourceState,
    pub evalset: Evalset,
    pub model: ModelName,
    pub transport: String,
    #[serde(default)]
    pub agent_digest: Digest,
    pub labels: BTreeMap<String, String>,
    pub selection: Selection,
    pub gate: Gate,
    #[serde(default)]
    pub repeat: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// The executions of the shards, whose journals hold a merged run's conversations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged_from: Vec<Uuid>,
    pub expected_case_samples: usize,
    /// Sorted by case and sample.
    pub cases: Vec<Row>,
    /// Samples that were taken only to settle a comparison. They enter no rate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_samples: Vec<Row>,
    /// Always worked out from the rows, never trusted from a file.
    #[serde(skip_deserializing)]
    pub summary: Summary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Incomplete,
    /// One shard finished without settling the gate.
    Shard,
}

/// The state of the git checkout. Both are `None` outside one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub revision: Option<String>,
    pub dirty: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The URL of the remote `origin`, without credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evalset {
    pub id: String,
    /// Covers the selected cases and the judge.
    pub digest: Digest,
    /// The suite's file.
    #[serde(default)]
    pub file: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelName {
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub scenarios: Vec<String>,
    pub tags: Vec<String>,
    pub shard: Option<Shard>,
}

/// One of `count` even parts of a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// The expected samples of all the shards together.
    pub run_samples: usize,
}

impl Shard {
    /// Samples are dealt out like cards, in the order of their rows.
    pub fn holds(self, position: usize) -> bool {
        position % self.count.max(1) + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('/').and_then(|(index, count)| {
            Some(Self {
                index: index.parse().ok()?,
                count: count.parse().ok()?,
                run_samples: 0,
            })
        });
        parsed
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= 10_000)
            .ok_or("write I/N, with I from 1 to N and N at most 10000")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Results {
    /// A run that has only begun. Without a name, it is named after its execution.
    pub fn begin(run_id: Option<RunId>) -> Self {
        let execution_id = Uuid::now_v7();
        Self {
            schema_version: SCHEMA_VERSION,
            run_id: run_id.unwrap_or_else(|| execution_id.into()),
            execution_id,
            verdict: Verdict::Incomplete,
            reasons: vec!["the run has not ended".into()],
            started_at: Timestamp::now(),
            completed_at: None,
            source: SourceState::default(),
            evalset: Evalset::default(),
            model: ModelName::default(),
            transport: String::new(),
            agent_digest: Digest::default(),
            labels: BTreeMap::new(),
            selection: Selection::default(),
            gate: Gate::default(),
            repeat: 1,
            prices: None,
            merged_from: Vec::new(),
            expected_case_samples: 0,
            cases: Vec::new(),
            extra_samples: Vec::new(),
            summary: Summary::default(),
            comparison: None,
        }
    }

    /// What was run, without anything that came of it.
    pub fn described(self) -> Self {
        let Self {
            verdict,
            reasons,
            completed_at,
            cases,
            extra_samples,
            summary,
            comparison,
            ..
        } = Self::begin(None);
        Self {
            verdict,
            reasons,
            completed_at,
            cases,
            extra_samples,
            summary,
            comparison,
            ..self
        }
    }

    pub fn add(&mut self, row: Row) {
        if row.sample > self.repeat {
            &mut self.extra_samples
        } else {
            &mut self.cases
        }
        .push(row);
    }

    /// Puts the rows in order, and works out the summary.
    pub fn summarize(&mut self) {
        for rows in [&mut self.cases, &mut self.extra_samples] {
            rows.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        }
        self.summary = Summary::of(self);
    }

    /// Applies the gate to the rows so far.
    pub fn decide(&mut self) {
        self.summarize();
        (self.verdict, self.reasons) = Tally::of(self).verdict();
    }

    /// Every expected sample was graded, or errored within what the gate allows.
    pub fn is_finished(&self) -> bool {
        self.completed_at.is_some() && self.selection.shard.is_none() && Tally::of(self).is_finished()
    }

    /// What keeps the run from being finished, and what to do about it.
    pub fn why_unfinished(&self) -> String {
        match Tally::of(self) {
            _ if self.selection.shard.is_some() => "it was run in shards. Merge them".into(),
            tally if self.completed_at.is_none() || tally.missing() > 0 => {
                "it stopped early. Continue it with --resume".into()
            }
            tally => format!(
                "{} could not be graded. Mend the cause and --resume it, or allow errors with `gate.max_error_rate`",
                counted(tally.errors, "sample")
            ),
        }
    }

    /// Whether `other` asked the same of the same agent, so that their samples belong in one run.
    pub fn mismatch(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.evalset.digest != other.evalset.digest, "cases"),
            (self.agent_digest != other.agent_digest, "agent settings"),
            (self.repeat != other.repeat, "repeat counts"),
        ];
        differences
            .into_iter()
            .find_map(|(differs, what)| differs.then_some(what))
    }
}

/// `3 samples`, `1 sample`.
pub fn counted(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        indicatif::HumanCount(count as u64),
        if count == 1 { "" } else { "s" }
    )
}

/// A share as a percentage, which only an exact 0 or 1 turns into `0%` or `100%`.
pub fn percent(share: f64) -> String {
    let tenths = (share * 1000.0).round();
    let tenths = if share > 0.0 && share < 1.0 {
        tenths.clamp(1.0, 999.0)
    } else {
        tenths
    };
    format!("{}%", tenths / 10.0)
}

/// The first few of `ids`, and how many more there are.
pub fn some_of(ids: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 5;
    let mut ids = ids.into_iter();
    let shown: Vec<String> = ids.by_ref().take(SHOWN).map(|id| id.as_ref().to_owned()).collect();
    match ids.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
