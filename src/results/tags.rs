//! Pass rates by tag.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::row::scenario_of;
use crate::suite::Suite;

/// The tags of the cases inside the gate. It covers the whole run, so that a shard or an unfinished run can be judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tags {
    pub by_scenario: BTreeMap<String, Vec<String>>,
    /// How many cases have each tag.
    pub cases: BTreeMap<String, usize>,
}

impl Tags {
    pub fn of(suite: &Suite) -> Self {
        let mut tags = Self::default();
        for cases in suite.cases.chunk_by(|a, b| a.scenario.id == b.scenario.id) {
            let scenario = &cases[0].scenario;
            if scenario.tags.is_empty() || scenario.known_failure.is_some() {
                continue;
            }
            let mut own = scenario.tags.clone();
            own.sort_unstable();
            own.dedup();
            for tag in &own {
                *tags.cases.entry(tag.clone()).or_default() += cases.len();
            }
            tags.by_scenario.insert(scenario.id.clone(), own);
        }
        tags
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub fn of_case(&self, case: &str) -> &[String] {
        self.by_scenario.get(scenario_of(case)).map_or(&[], Vec::as_slice)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct TagSummary {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    /// Of the expected samples, as the run's own is. In a shard, of those that it took.
    pub pass_rate: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_pass_rate: Option<f64>,
}
