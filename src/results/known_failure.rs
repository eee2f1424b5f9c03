//! Scenarios that are known to fail. They run and are shown, outside the gate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Row, Status};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownFailure {
    pub reason: String,
    /// How many of the run's cases the scenario has.
    pub cases: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct KnownFailureSummary {
    pub scenario: String,
    pub reason: String,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    /// It passed every sample that the whole run expects of it.
    pub now_passes: bool,
}

impl KnownFailureSummary {
    /// One for each of the `known` scenarios that has some of the `rows`.
    pub(super) fn all(known: &BTreeMap<String, KnownFailure>, rows: &[Row], repeat: u32) -> Vec<Self> {
        let mut summaries = BTreeMap::new();
        for row in rows {
            let Some((scenario, failure)) = known.get_key_value(row.scenario()) else {
                continue;
            };
            let summary = summaries.entry(scenario).or_insert_with(|| Self {
                scenario: scenario.clone(),
                reason: failure.reason.clone(),
                passed: 0,
                failed: 0,
                errors: 0,
                now_passes: false,
            });
            match row.status {
                Status::Passed => summary.passed += 1,
                Status::Failed => summary.failed += 1,
                Status::Error => summary.errors += 1,
            }
            summary.now_passes = summary.passed == failure.cases.saturating_mul(repeat as usize);
        }
        summaries.into_values().collect()
    }

    pub fn samples(&self) -> usize {
        self.passed + self.failed + self.errors
    }
}
