//! The figures of one run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::stats::{Passes, percentile, wilson};
use super::{KnownFailureSummary, ReplaySummary, Results, Row, Scores, Status, TagSummary, Tally, by_case};
use crate::conversation::Usage;
use crate::suite::Prices;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub missing: usize,
    /// The attempts that ended in an error, and were followed by another.
    pub retries: u64,
    /// Passed over expected samples, so that errors cannot raise it.
    pub pass_rate: f64,
    /// The 95% Wilson interval, with the case as its unit.
    pub pass_rate_interval: [f64; 2],
    pub minimum_pass_rate: f64,
    pub required_cases_passed: bool,
    /// By k: the chance that a case passes at least one of k samples.
    pub pass_at_k: BTreeMap<u32, f64>,
    /// By k: the chance that a case passes all of k samples.
    pub pass_hat_k: BTreeMap<u32, f64>,
    /// Means over the graded samples.
    pub scores: Scores,
    /// How many samples each of those means covers.
    pub score_samples: Scores<usize>,
    /// Totals of what was spent, and not replayed. One is `None` unless every graded sample reported it.
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplaySummary>,
    pub duration_p50_ms: Option<u64>,
    pub duration_p95_ms: Option<u64>,
    /// The cases that both passed and failed.
    pub flaky: Vec<String>,
    pub case_consistency: Vec<CaseConsistency>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, TagSummary>,
    /// Their samples count in the usage, cost and durations, and in no other figure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub known_failures: Vec<KnownFailureSummary>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CaseConsistency {
    pub id: String,
    #[serde(flatten)]
    pub passes: Passes,
}

impl Passes {
    /// A case's record, without its errored samples.
    pub fn graded(rows: &[Row]) -> Self {
        let count = |status| rows.iter().filter(|row| row.status == status).count() as u32;
        Self {
            passed: count(Status::Passed),
            samples: count(Status::Passed) + count(Status::Failed),
        }
    }
}

impl Prices {
    pub fn of(self, usage: Usage) -> Option<f64> {
        Some(
            (usage.input_tokens? as f64 * self.input_per_million
                + usage.output_tokens? as f64 * self.output_per_million)
                / 1e6,
        )
    }
}

impl Summary {
    /// The samples that `passed` is out of, which are all but those of known failures.
    pub fn gated_samples(&self) -> usize {
        self.passed + self.failed + self.errors + self.missing
    }

    pub(super) fn of(results: &Results) -> Self {
        let (rows, tally) = (&results.cases, Tally::of(results));
        let pass_rate = tally.pass_rate().min(1.0);
        let consistency = |rows: &[Row]| CaseConsistency {
            id: rows[0].id.clone(),
            passes: Passes {
                samples: rows.len() as u32,
                ..Passes::graded(rows)
            },
        };
        let gate = &results.plan.gate;
        let gated_cases = || by_case(rows).filter(|rows| gate.known_failure(&rows[0].id).is_none());
        let mut score_samples = Scores::default();
        for (name, _) in gated_cases().flatten().flat_map(|row| row.scores.iter()) {
            *score_samples.entry(name, 0) += 1;
        }
        let cases: Vec<CaseConsistency> = gated_cases().map(consistency).collect();
        let by_k = |estimate: fn(Passes, u32) -> f64| {
            let mean = |k: u32| {
                let (sum, count) = cases
                    .iter()
                    .filter(|case| case.passes.samples >= k)
                    .fold((0.0, 0.0), |(sum, count), case| {
                        (sum + estimate(case.passes, k), count + 1.0)
                    });
                (count > 0.0).then_some((k, sum / count))
            };
            (1..=results.repeat.min(10))
                .chain([results.repeat.min(1000)])
                .filter_map(mean)
                .collect()
        };
        let total = |part: fn(&Usage) -> Option<u64>| {
            let reported = rows
                .iter()
                .filter(|row| row.status != Status::Error || part(&row.usage).is_some());
            reported
                .map(|row| part(&row.spent()))
                .reduce(|a, b| Some(a?.saturating_add(b?)))?
        };
        let usage = Usage {
            input_tokens: total(|usage| usage.input_tokens),
            output_tokens: total(|usage| usage.output_tokens),
            total_tokens: total(|usage| usage.total_tokens),
            model_calls: total(|usage| usage.model_calls),
            cached_input_tokens: total(|usage| usage.cached_input_tokens),
        };
        let mut durations: Vec<u64> = rows
            .iter()
            .filter(|row| row.status != Status::Error)
            .filter_map(Row::latency_ms)
            .collect();
        durations.sort_unstable();

        Self {
            passed: tally.passed,
            failed: tally.failed,
            errors: tally.errors,
            missing: tally.missing(),
            retries: rows.iter().map(|row| u64::from(row.retries())).sum(),
            pass_rate,
            pass_rate_interval: wilson(pass_rate, cases.len()),
            minimum_pass_rate: results.gate.min_pass_rate,
            required_cases_passed: tally.required_passed(),
            pass_at_k: by_k(Passes::any_of),
            pass_hat_k: by_k(Passes::all_of),
            scores: if results.plan.is_uneven() {
                Scores::mean(gated_cases().map(Scores::mean_of))
            } else {
                Scores::mean_of(gated_cases().flatten())
            },
            score_samples,
            usage,
            cost: results.prices.and_then(|prices| prices.of(usage)),
            replay: ReplaySummary::of(rows, results.plan.prices),
            duration_p50_ms: percentile(&durations, 0.5),
            duration_p95_ms: percentile(&durations, 0.95),
            flaky: gated_cases()
                .filter(|rows| Passes::graded(rows).is_mixed())
                .map(|rows| rows[0].id.clone())
                .collect(),
            case_consistency: cases,
            tags: tally.tag_summaries(),
            known_failures: KnownFailureSummary::all(&gate.known_failures, rows, results.plan.repeat),
        }
    }
}
