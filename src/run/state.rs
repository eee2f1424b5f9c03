//! An execution's rows so far, and the one place that turns them into a verdict.

use std::collections::HashMap;

use jiff::Timestamp;

use super::schedule::Purpose;
use super::stop::Stop;
use crate::privacy;
use crate::results::compare::{Comparison, Outcome};
use crate::results::{Execution, Plan, Results, Row, STEADY_BASELINE_REPEAT, Status, Tally, Verdict};
use crate::suite::MAX_SAMPLES;

#[derive(Clone)]
pub struct State {
    pub execution: Execution,
    pub plan: Plan,
    /// The regular samples, in the order they ended.
    rows: Vec<Row>,
    /// The samples that were taken to settle a comparison.
    extra_rows: Vec<Row>,
    tally: Tally,
    /// How each case first went, while a baseline may still end early. `None` once some case has varied.
    first_outcomes: Option<HashMap<String, Status>>,
    /// Samples that were begun and have not ended.
    pub under_way: usize,
}

impl State {
    pub fn new(execution: Execution, plan: Plan) -> Self {
        Self {
            execution,
            rows: Vec::with_capacity(plan.expected_case_samples.min(MAX_SAMPLES)),
            extra_rows: Vec::new(),
            tally: Tally::new(&plan),
            first_outcomes: Some(HashMap::new()),
            under_way: 0,
            plan,
        }
    }

    /// The same rows under another plan.
    pub fn replanned(self, plan: Plan) -> Self {
        let mut rows = self.rows;
        rows.extend(self.extra_rows);
        rows.sort_by_key(|row| row.sample);
        let mut state = Self::new(self.execution, plan);
        for row in rows {
            state.add(row);
        }
        state
    }

    pub fn add(&mut self, row: Row) {
        if self.purpose_of(&row) == Purpose::Settling {
            return self.extra_rows.push(row);
        }
        self.tally.add(&row);
        if self.plan.may_end_early() {
            self.watch_for_variation(&row);
        }
        self.rows.push(row);
        if self.plan.may_end_early() && !self.has_varied() {
            self.end_early_if_steady();
        }
    }

    fn watch_for_variation(&mut self, row: &Row) {
        if let Some(first_outcomes) = &mut self.first_outcomes
            && row.status != Status::Error
            && self.plan.gate.known_failure(&row.id).is_none()
            && *first_outcomes.entry(row.id.clone()).or_insert(row.status) != row.status
        {
            self.first_outcomes = None;
        }
    }

    fn end_early_if_steady(&mut self) {
        let cases = self.plan.expected_case_samples / self.plan.repeat as usize;
        let enough = cases * STEADY_BASELINE_REPEAT as usize;
        if self.rows.len() == enough && self.rows.iter().all(|row| row.sample <= STEADY_BASELINE_REPEAT) {
            self.plan.repeat = STEADY_BASELINE_REPEAT;
            self.plan.expected_case_samples = enough;
            self.tally = Tally::new(&self.plan);
            for row in &self.rows {
                self.tally.add(row);
            }
        }
    }

    /// Whether a baseline that may end early has had a case both pass and fail.
    pub fn has_varied(&self) -> bool {
        self.first_outcomes.is_none()
    }

    pub fn purpose_of(&self, row: &Row) -> Purpose {
        if row.sample <= self.plan.repeat_of(&row.id) {
            Purpose::Regular
        } else {
            Purpose::Settling
        }
    }

    pub fn samples_ended(&self) -> usize {
        self.rows.len() + self.extra_rows.len()
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn extra_rows(&self) -> &[Row] {
        &self.extra_rows
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    /// What was asked, without anything that came of it.
    pub fn description(&self) -> Results {
        Results::not_ended(self.execution.clone(), self.plan.clone())
    }

    pub fn into_results(self, stop: &Stop, baseline: Option<&Results>) -> Results {
        let mut results = Results {
            completed_at: if stop.is_abrupt() { None } else { Some(Timestamp::now()) },
            cases: self.rows,
            extra_samples: self.extra_rows,
            ..Results::not_ended(self.execution, self.plan)
        };
        results.summarize();

        let mut decision = Decision::of_gate(&self.tally, &results.plan);
        if let Some(baseline) = baseline
            && results.has_every_sample()
            && !self.tally.gates_nothing()
        {
            match Comparison::of(baseline, &results) {
                Ok(comparison) => {
                    decision.heed_comparison(&comparison);
                    results.comparison = Some(comparison);
                }
                Err(error) if results.is_finished() => decision.worsen(Verdict::Incomplete, error.to_string()),
                // The gate has named its errors already.
                Err(_) => {}
            }
        }
        decision.heed_stop(stop);
        results.verdict = decision.verdict;
        results.reasons = decision.reasons;
        results
    }
}

/// The state that a stored run ended in, to conclude it anew.
impl From<Results> for State {
    fn from(results: Results) -> Self {
        Self {
            execution: results.execution(),
            tally: Tally::of(&results),
            first_outcomes: None,
            plan: results.plan,
            rows: results.cases,
            extra_rows: results.extra_samples,
            under_way: 0,
        }
    }
}

struct Decision {
    verdict: Verdict,
    reasons: Vec<String>,
}

impl Decision {
    fn of_gate(tally: &Tally, plan: &Plan) -> Self {
        if tally.is_lost() {
            return Self {
                verdict: Verdict::Fail,
                reasons: tally.misses(),
            };
        }
        let reasons = tally.doubts();
        let verdict = if !reasons.is_empty() {
            Verdict::Incomplete
        } else if plan.selection.shard.is_some() {
            Verdict::Shard
        } else {
            Verdict::Pass
        };
        Self { verdict, reasons }
    }

    fn heed_comparison(&mut self, comparison: &Comparison) {
        let reason = format!(
            "against {}, {}",
            comparison.baseline.run_id,
            comparison.reasons.join(", and ")
        );
        match comparison.verdict {
            Outcome::Regressed => self.worsen(Verdict::Fail, reason),
            Outcome::Inconclusive => self.worsen(Verdict::Incomplete, reason),
            Outcome::Improved | Outcome::NoChange => {}
        }
    }

    /// A failure stands, whatever else is in doubt. Only the reasons for the verdict that stands are kept.
    fn worsen(&mut self, verdict: Verdict, reason: String) {
        if self.verdict == verdict {
            self.reasons.push(reason);
        } else if self.verdict != Verdict::Fail {
            self.replace(verdict, reason);
        }
    }

    fn replace(&mut self, verdict: Verdict, reason: String) {
        self.verdict = verdict;
        self.reasons = vec![reason];
    }

    fn heed_stop(&mut self, stop: &Stop) {
        match stop {
            Stop::Done => {}
            Stop::GateLost => self.reasons.push("--fail-fast stopped the run".into()),
            Stop::Outage(_) if self.verdict == Verdict::Pass => {}
            Stop::Outage(fault) => {
                let reason = format!("stopped early: {}", privacy::mask(&fault.message));
                self.reasons.insert(0, reason);
            }
            Stop::Disk(message) => self.replace(Verdict::Incomplete, message.clone()),
            Stop::Signal(_) => self.replace(Verdict::Incomplete, "interrupted".into()),
        }
    }
}
