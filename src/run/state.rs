//! An execution's rows so far, and the one place that turns them into a verdict.

use jiff::Timestamp;

use super::schedule::Purpose;
use super::stop::Stop;
use crate::privacy;
use crate::results::compare::{Comparison, Outcome};
use crate::results::{Execution, Plan, Results, Row, Tally, Verdict};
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
            under_way: 0,
            plan,
        }
    }

    pub fn add(&mut self, row: Row) {
        match self.purpose_of(&row) {
            Purpose::Regular => {
                self.tally.add(&row);
                self.rows.push(row);
            }
            Purpose::Settling => self.extra_rows.push(row),
        }
    }

    pub fn purpose_of(&self, row: &Row) -> Purpose {
        if row.sample <= self.plan.repeat {
            Purpose::Regular
        } else {
            Purpose::Settling
        }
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
            && results.is_finished()
        {
            match Comparison::of(baseline, &results) {
                Ok(comparison) => {
                    decision.heed_comparison(&comparison);
                    results.comparison = Some(comparison);
                }
                Err(error) => decision.worsen(Verdict::Incomplete, error.to_string()),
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
