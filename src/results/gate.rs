//! The gate. It reads rows one at a time, so that `--fail-fast` and the final verdict are one rule.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Results, Row, Shard, Status, Verdict, counted, percent, some_of};
use crate::setting::Rate;
use crate::suite::Suite;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    pub min_pass_rate: f64,
    pub max_error_rate: f64,
    pub required: BTreeSet<String>,
    /// By scenario: the share of its samples that each of its cases must pass.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub case_min_pass_rates: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_token_increase: Option<f64>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            min_pass_rate: 1.0,
            max_error_rate: 0.0,
            required: BTreeSet::new(),
            case_min_pass_rates: BTreeMap::new(),
            max_token_increase: None,
        }
    }
}

impl Gate {
    /// The suite's gate, for its selected cases.
    pub fn of(suite: &Suite) -> Self {
        let settings = &suite.gate;
        let scenarios = suite
            .cases
            .chunk_by(|a, b| a.scenario.id == b.scenario.id)
            .filter_map(|cases| Some(&cases.first()?.scenario));
        let selected: BTreeSet<&String> = suite
            .cases
            .iter()
            .filter(|_| !settings.required.is_empty())
            .flat_map(|case| [&case.id, &case.scenario.id])
            .collect();
        Self {
            min_pass_rate: settings.min_pass_rate.map_or(1.0, Rate::get),
            max_error_rate: settings.max_error_rate.map_or(0.0, Rate::get),
            required: settings
                .required
                .iter()
                .filter(|id| selected.contains(id))
                .cloned()
                .collect(),
            case_min_pass_rates: scenarios
                .filter_map(|scenario| Some((scenario.id.clone(), scenario.min_pass_rate?.get())))
                .collect(),
            max_token_increase: settings.max_token_increase.map(|increase| increase.0),
        }
    }

    pub fn requires(&self, case: &str, scenario: &str) -> bool {
        self.required.contains(case) || self.required.contains(scenario)
    }
}

/// The gate's view of a run so far.
#[derive(Clone, Debug)]
pub struct Tally {
    gate: Gate,
    repeat: usize,
    expected: usize,
    shard: Option<Shard>,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    required_failed: BTreeSet<String>,
    required_errored: BTreeSet<String>,
    /// The failed and errored samples of each case that has a minimum of its own.
    shortfalls: BTreeMap<String, (usize, usize)>,
    below_own_minimum: BTreeSet<String>,
    maybe_below_own_minimum: BTreeSet<String>,
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Tally {
    pub fn of(results: &Results) -> Self {
        let mut tally = Self {
            gate: results.gate.clone(),
            repeat: results.repeat as usize,
            expected: results.expected_case_samples,
            shard: results.selection.shard,
            passed: 0,
            failed: 0,
            errors: 0,
            required_failed: BTreeSet::new(),
            required_errored: BTreeSet::new(),
            shortfalls: BTreeMap::new(),
            below_own_minimum: BTreeSet::new(),
            maybe_below_own_minimum: BTreeSet::new(),
        };
        results.cases.iter().for_each(|row| tally.add(row));
        tally
    }

    pub fn add(&mut self, row: &Row) {
        match row.status {
            Status::Passed => return self.passed += 1,
            Status::Failed => self.failed += 1,
            Status::Error => self.errors += 1,
        }
        if self.gate.requires(&row.id, row.scenario()) {
            self.required_failed.extend(row.failed_a_rule().then(|| row.id.clone()));
            self.required_errored
                .extend((row.status == Status::Error || row.error.is_some()).then(|| row.id.clone()));
        }
        if let Some(&minimum) = self.gate.case_min_pass_rates.get(row.scenario()) {
            let (failed, errors) = self.shortfalls.entry(row.id.clone()).or_default();
            *if row.status == Status::Failed {
                &mut *failed
            } else {
                &mut *errors
            } += 1;
            let is_below =
                |lost: usize| (share(self.repeat.saturating_sub(lost), self.repeat) < minimum).then(|| row.id.clone());
            self.below_own_minimum.extend(is_below(*failed));
            self.maybe_below_own_minimum.extend(is_below(*failed + *errors));
        }
    }

    /// The samples of the whole run, of which a shard has only some.
    fn run_samples(&self) -> usize {
        self.shard.map_or(self.expected, |shard| shard.run_samples)
    }

    pub fn missing(&self) -> usize {
        self.expected.saturating_sub(self.passed + self.failed + self.errors)
    }

    pub fn tolerates(&self, errors: usize) -> bool {
        share(errors, self.run_samples()) <= self.gate.max_error_rate && errors < self.run_samples()
    }

    pub fn is_finished(&self) -> bool {
        self.missing() == 0 && self.tolerates(self.errors)
    }

    pub fn required_passed(&self) -> bool {
        self.required_failed.is_empty()
            && self.required_errored.is_empty()
            && (self.missing() == 0 || self.gate.required.is_empty())
    }

    fn best_pass_rate(&self) -> f64 {
        share(self.run_samples().saturating_sub(self.failed), self.run_samples())
    }

    /// The gate is missed even if every errored and missing sample were to pass.
    pub fn is_lost(&self) -> bool {
        !self.required_failed.is_empty()
            || !self.below_own_minimum.is_empty()
            || self.failed > 0 && self.best_pass_rate() < self.gate.min_pass_rate
    }

    pub fn verdict(&self) -> (Verdict, Vec<String>) {
        let minimum = percent(self.gate.min_pass_rate);
        let about = |ids: &BTreeSet<String>, what: &str| (!ids.is_empty()).then(|| format!("{what}: {}", some_of(ids)));
        if self.is_lost() {
            let bound = if self.passed + self.failed == self.run_samples() {
                "is"
            } else {
                "can be at most"
            };
            let rate = (self.best_pass_rate() < self.gate.min_pass_rate).then(|| {
                format!(
                    "the pass rate {bound} {}, below the minimum of {minimum}",
                    percent(self.best_pass_rate())
                )
            });
            let reasons = [
                about(&self.required_failed, "required cases failed"),
                rate,
                about(&self.below_own_minimum, "cases are below their own minimum pass rate"),
            ];
            return (Verdict::Fail, reasons.into_iter().flatten().collect());
        }

        let errors = counted(self.errors, "sample");
        let mut doubts = vec![
            (self.missing() > 0).then(|| format!("{} not run", counted(self.missing(), "sample"))),
            (!self.tolerates(self.errors)).then(|| format!("{errors} could not be graded")),
        ];
        if self.is_finished() && self.shard.is_none() {
            doubts = vec![
                (share(self.passed, self.expected) < self.gate.min_pass_rate).then(|| {
                    format!("{errors} could not be graded, and without them the pass rate is below {minimum}")
                }),
                about(&self.required_errored, "required cases could not be graded"),
                about(
                    &self.maybe_below_own_minimum,
                    "errors leave cases below their own minimum pass rate",
                ),
            ];
        }
        match (doubts.into_iter().flatten().collect::<Vec<_>>(), self.shard) {
            (doubts, _) if !doubts.is_empty() => (Verdict::Incomplete, doubts),
            (none, Some(_)) => (Verdict::Shard, none),
            (none, None) => (Verdict::Pass, none),
        }
    }
}
