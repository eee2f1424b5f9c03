//! The gate. It reads rows one at a time, so that `--fail-fast` and the final verdict are one rule.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::row::scenario_of;
use super::{Auto, Plan, Results, Row, Shard, Status, counted, percent, some_of};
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
        let mut gate = Self {
            min_pass_rate: settings.min_pass_rate.map_or(1.0, Rate::get),
            max_error_rate: settings.max_error_rate.map_or(0.0, Rate::get),
            max_token_increase: settings.max_token_increase.map(|increase| increase.0),
            ..Self::default()
        };
        let required: BTreeSet<&String> = settings.required.iter().collect();
        for case in &suite.cases {
            for id in [&case.id, &case.scenario.id] {
                if required.contains(id) {
                    gate.required.insert(id.clone());
                }
            }
            if let Some(minimum) = case.scenario.min_pass_rate {
                gate.case_min_pass_rates.insert(case.scenario.id.clone(), minimum.get());
            }
        }
        gate
    }

    pub fn requires(&self, case: &str) -> bool {
        self.required.contains(case) || self.required.contains(scenario_of(case))
    }

    /// Whether the case is held to a standard of its own.
    pub fn guards(&self, case: &str) -> bool {
        self.requires(case) || self.case_min_pass_rates.contains_key(scenario_of(case))
    }
}

/// The gate's view of a run so far.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    gate: Gate,
    /// The repeat of a case that the gate guards, and of any other.
    guarded_repeat: usize,
    repeat: usize,
    weights: Weights,
    expected: usize,
    shard: Option<Shard>,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    required_failed: BTreeSet<String>,
    required_errored: BTreeSet<String>,
    /// For each case that has a minimum of its own.
    losses: BTreeMap<String, Losses>,
    below_own_minimum: BTreeSet<String>,
    maybe_below_own_minimum: BTreeSet<String>,
}

/// Samples, weighted so that every case counts the same whichever of the two repeats it has.
#[derive(Clone, Copy, Debug, Default)]
struct Weights {
    passed: usize,
    failed: usize,
    /// Of all the samples that the whole run expects.
    total: usize,
}

/// The samples of one case that did not pass.
#[derive(Clone, Copy, Debug, Default)]
struct Losses {
    failed: usize,
    errors: usize,
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Tally {
    pub fn new(plan: &Plan) -> Self {
        let repeat = plan.repeat.max(1) as usize;
        let guarded_repeat = plan.guarded_repeat().max(1) as usize;
        let samples_if_none_were_guarded = match (plan.auto, plan.selection.shard) {
            (Some(Auto::Comparison { cases, .. }), _) => cases.saturating_mul(repeat),
            (_, Some(shard)) => shard.run_samples,
            (_, None) => plan.expected_case_samples,
        };
        Self {
            gate: plan.gate.clone(),
            guarded_repeat,
            repeat,
            weights: Weights {
                total: samples_if_none_were_guarded.saturating_mul(guarded_repeat),
                ..Weights::default()
            },
            expected: plan.expected_case_samples,
            shard: plan.selection.shard,
            ..Self::default()
        }
    }

    pub fn of(results: &Results) -> Self {
        let mut tally = Self::new(&results.plan);
        for row in &results.cases {
            tally.add(row);
        }
        tally
    }

    pub fn add(&mut self, row: &Row) {
        let has_more_samples = self.guarded_repeat > self.repeat && self.gate.guards(&row.id);
        let weight = if has_more_samples {
            self.repeat
        } else {
            self.guarded_repeat
        };
        match row.status {
            Status::Passed => {
                self.passed += 1;
                self.weights.passed += weight;
                return;
            }
            Status::Failed => {
                self.failed += 1;
                self.weights.failed += weight;
            }
            Status::Error => self.errors += 1,
        }
        if self.gate.requires(&row.id) {
            if row.failed_a_rule() {
                self.required_failed.insert(row.id.clone());
            }
            if row.status == Status::Error || row.error.is_some() {
                self.required_errored.insert(row.id.clone());
            }
        }
        if let Some(&minimum) = self.gate.case_min_pass_rates.get(row.scenario()) {
            self.hold_to_own_minimum(row, minimum);
        }
    }

    fn hold_to_own_minimum(&mut self, row: &Row, minimum: f64) {
        let losses = self.losses.entry(row.id.clone()).or_default();
        if row.status == Status::Failed {
            losses.failed += 1;
        } else {
            losses.errors += 1;
        }
        let best_rate = |lost: usize| share(self.guarded_repeat.saturating_sub(lost), self.guarded_repeat);
        if best_rate(losses.failed) < minimum {
            self.below_own_minimum.insert(row.id.clone());
        }
        if best_rate(losses.failed + losses.errors) < minimum {
            self.maybe_below_own_minimum.insert(row.id.clone());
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

    /// Of the expected samples, so that errors cannot raise it.
    pub fn pass_rate(&self) -> f64 {
        match self.shard {
            Some(_) => share(self.passed, self.expected),
            None => share(self.weights.passed, self.weights.total),
        }
    }

    fn best_pass_rate(&self) -> f64 {
        share(
            self.weights.total.saturating_sub(self.weights.failed),
            self.weights.total,
        )
    }

    fn too_many_failed(&self) -> bool {
        self.failed > 0 && self.best_pass_rate() < self.gate.min_pass_rate
    }

    /// The gate is missed even if every errored and missing sample were to pass.
    pub fn is_lost(&self) -> bool {
        !self.required_failed.is_empty() || !self.below_own_minimum.is_empty() || self.too_many_failed()
    }

    /// Why the gate [is lost](Self::is_lost).
    pub fn misses(&self) -> Vec<String> {
        let mut misses = Vec::new();
        name_cases(&mut misses, "required cases failed", &self.required_failed);
        if self.too_many_failed() {
            let all_graded = self.passed + self.failed == self.run_samples();
            misses.push(format!(
                "the pass rate {} {}, below the minimum of {}",
                if all_graded { "is" } else { "can be at most" },
                percent(self.best_pass_rate()),
                percent(self.gate.min_pass_rate)
            ));
        }
        name_cases(
            &mut misses,
            "cases are below their own minimum pass rate",
            &self.below_own_minimum,
        );
        misses
    }

    /// Why a gate that is not lost cannot be said to be met either.
    pub fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        let ungraded = format!("{} could not be graded", counted(self.errors, "sample"));
        if self.missing() > 0 {
            doubts.push(format!("{} not run", counted(self.missing(), "sample")));
        }
        if !self.tolerates(self.errors) {
            doubts.push(ungraded.clone());
        }
        if !doubts.is_empty() || self.shard.is_some() {
            return doubts;
        }

        if self.pass_rate() < self.gate.min_pass_rate {
            let minimum = percent(self.gate.min_pass_rate);
            doubts.push(format!("{ungraded}, and without them the pass rate is below {minimum}"));
        }
        name_cases(
            &mut doubts,
            "required cases could not be graded",
            &self.required_errored,
        );
        name_cases(
            &mut doubts,
            "errors leave cases below their own minimum pass rate",
            &self.maybe_below_own_minimum,
        );
        doubts
    }
}

fn name_cases(reasons: &mut Vec<String>, what: &str, ids: &BTreeSet<String>) {
    if !ids.is_empty() {
        reasons.push(format!("{what}: {}", some_of(ids)));
    }
}
