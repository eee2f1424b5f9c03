//! Compares a candidate run with a baseline, and tells a regression from noise.

mod evidence;
mod pair;
mod suspect;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use evidence::{Evidence, over_budget};
use pair::{Pair, change, graded, score_changes};
use suspect::Finding;
pub use suspect::{Suspect, next_samples};

use super::stats::{ExactTest, Passes};
use super::{Results, Row, RunId, Scores, Status, by_case};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Regressed,
    Inconclusive,
    Improved,
    NoChange,
}

/// Its figures cover the cases that both runs have unchanged. Each case weighs the same, and errored samples are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub verdict: Outcome,
    pub reasons: Vec<String>,
    pub baseline: RunName,
    pub candidate: RunName,
    pub paired_cases: usize,
    /// The chance of a candidate this much worse, were the agent unchanged.
    pub p_value: f64,
    /// A smaller drop in pass rate, spread over many cases, could have been missed.
    pub detectable_drop: f64,
    pub pass_rate_delta: f64,
    pub score_deltas: Scores,
    pub tokens_delta: Option<f64>,
    pub model_calls_delta: Option<f64>,
    pub duration_ms_delta: Option<f64>,
    pub cost_delta: Option<f64>,
    pub pass_rate: Change,
    pub scores: Scores<Change>,
    /// This and the next three are means per sample.
    pub tokens: Option<Change>,
    pub model_calls: Option<Change>,
    pub duration_ms: Option<Change>,
    pub cost: Option<Change>,
    /// Passed every baseline sample, and failed every candidate sample.
    pub broken: Vec<String>,
    /// Those of `broken` that may only have been unlucky.
    pub unsettled: Vec<String>,
    pub fixed: Vec<String>,
    pub newly_flaky: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub changed: Vec<String>,
    /// Every sample errored, in one run or both.
    pub ungraded: Vec<String>,
    /// Every case whose pass rate differs, worst first.
    pub moved: Vec<Moved>,
    #[serde(skip)]
    pub suspects: Vec<Suspect>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunName {
    pub run_id: RunId,
    pub execution_id: Uuid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub baseline: f64,
    pub candidate: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moved {
    pub id: String,
    pub baseline: Passes,
    pub candidate: Passes,
}

impl Change {
    pub fn delta(self) -> f64 {
        self.candidate - self.baseline
    }

    /// The change as a share of the baseline.
    pub fn growth(self) -> f64 {
        if self.delta() == 0.0 {
            0.0
        } else {
            self.delta() / self.baseline
        }
    }
}

/// Refuses a run that cannot stand in a comparison.
pub fn ensure_comparable(run: &Results) -> Result<()> {
    ensure!(
        run.selection.shard.is_none(),
        "`{}` is one shard of a run; merge the shards first",
        run.run_id
    );
    ensure!(
        run.is_finished(),
        "the run `{}` is not finished, so it cannot be compared: {}",
        run.run_id,
        run.why_unfinished()
    );
    Ok(())
}

impl Comparison {
    pub fn of(baseline: &Results, candidate: &Results) -> Result<Self> {
        [baseline, candidate].into_iter().try_for_each(ensure_comparable)?;
        ensure!(
            baseline.execution_id != candidate.execution_id,
            "the run `{}` cannot be its own baseline",
            candidate.run_id
        );
        let mut earlier: HashMap<&str, &[Row]> = by_case(&baseline.cases)
            .map(|rows| (rows[0].id.as_str(), rows))
            .collect();
        let (mut pairs, mut added, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for after in by_case(&candidate.cases) {
            let id = after[0].id.as_str();
            match earlier.remove(id) {
                None => added.push(id.to_owned()),
                Some(before) if before[0].digest != after[0].digest => changed.push(id.to_owned()),
                Some(before) => pairs.push(Pair {
                    id,
                    rows: [before, after],
                    passes: (Passes::graded(before), Passes::graded(after)),
                }),
            }
        }
        let ungraded = pairs
            .extract_if(.., |pair| pair.passes.0.samples == 0 || pair.passes.1.samples == 0)
            .map(|pair| pair.id.to_owned())
            .collect();
        ensure!(
            !pairs.is_empty(),
            "`{}` and `{}` have no unchanged case in common",
            baseline.run_id,
            candidate.run_id
        );
        let mut removed: Vec<String> = earlier.into_keys().map(str::to_owned).collect();
        removed.sort_unstable();

        let nothing_varied = baseline.summary.flaky.is_empty() && candidate.summary.flaky.is_empty();
        let is_steady = |pair: &Pair| nothing_varied && pair.passes.0.samples > 1 && pair.passes.1.samples > 1;
        let suspect = |pair: &Pair| {
            let required = candidate.gate.requires(pair.id);
            Suspect {
                id: pair.id.into(),
                failures: pair.passes.1.samples as usize,
                limit: Suspect::limit_for(pair.passes.0.samples),
                evident: is_steady(pair),
                required,
            }
        };
        let suspects: Vec<Suspect> = pairs
            .iter()
            .filter(|pair| pair.passes.0.rate() == 1.0 && graded(pair.rows[1]).all(Row::failed_a_rule))
            .map(suspect)
            .collect();
        let found = |findings: &[Finding]| -> Vec<String> {
            suspects
                .iter()
                .filter(|suspect| findings.contains(&suspect.finding(&candidate.extra_samples)))
                .map(|suspect| suspect.id.clone())
                .collect()
        };
        let fixed: Vec<&Pair> = pairs
            .iter()
            .filter(|pair| pair.passes.0.passed == 0 && pair.passes.1.rate() == 1.0)
            .collect();
        let mut newly_flaky = found(&[Finding::Cleared]);
        newly_flaky.extend(
            pairs
                .iter()
                .filter(|pair| !pair.passes.0.is_mixed() && pair.passes.1.is_mixed())
                .map(|pair| pair.id.to_owned()),
        );
        newly_flaky.sort_unstable();
        let moved = pairs.iter().filter(|pair| pair.passes.0.rate() != pair.passes.1.rate());
        let mut moved: Vec<Moved> = moved
            .map(|pair| Moved {
                id: pair.id.into(),
                baseline: pair.passes.0,
                candidate: pair.passes.1,
            })
            .collect();
        moved.sort_by(|a, b| {
            (a.candidate.rate() - a.baseline.rate()).total_cmp(&(b.candidate.rate() - b.baseline.rate()))
        });

        let test = ExactTest::of(&pairs.iter().map(|pair| pair.passes).collect::<Vec<_>>());
        let pass_rate = change(&pairs, |_, row| Some(f64::from(row.status == Status::Passed))).unwrap_or_default();
        let scores = score_changes(&pairs);
        let tokens = change(&pairs, |_, row| Some(row.usage.total_tokens? as f64));
        let model_calls = change(&pairs, |_, row| Some(row.usage.model_calls? as f64));
        let duration_ms = change(&pairs, |_, row| Some(row.duration_ms as f64));
        let cost = change(&pairs, |side, row| {
            [baseline.prices.or(candidate.prices), candidate.prices][side]?.of(row.usage)
        });

        let evidence = Evidence {
            test,
            pass_rate,
            tokens,
            broken: found(&[Finding::Broken]),
            unsettled: found(&[Finding::Unsettled]),
            steady_fixes: fixed
                .iter()
                .filter(|pair| is_steady(pair))
                .map(|pair| pair.id)
                .collect(),
        };
        let (verdict, reasons) = evidence.weigh(candidate.gate.max_token_increase);
        let name = |run: &Results| RunName {
            run_id: run.run_id.clone(),
            execution_id: run.execution_id,
        };
        Ok(Self {
            verdict,
            reasons,
            baseline: name(baseline),
            candidate: name(candidate),
            paired_cases: pairs.len(),
            p_value: test.p_worse,
            detectable_drop: test.detectable_drop,
            pass_rate_delta: pass_rate.delta(),
            score_deltas: scores.map(|change| change.delta()),
            tokens_delta: tokens.map(Change::delta),
            model_calls_delta: model_calls.map(Change::delta),
            duration_ms_delta: duration_ms.map(Change::delta),
            cost_delta: cost.map(Change::delta),
            pass_rate,
            scores,
            tokens,
            model_calls,
            duration_ms,
            cost,
            broken: found(&[Finding::Broken, Finding::Unsettled]),
            unsettled: evidence.unsettled,
            fixed: fixed.iter().map(|pair| pair.id.to_owned()).collect(),
            newly_flaky,
            added,
            removed,
            changed,
            ungraded,
            moved,
            suspects,
        })
    }

    /// The cases that were not compared, by the word for why.
    pub fn unpaired(&self) -> [(&'static str, &[String]); 4] {
        [
            ("added", &self.added),
            ("removed", &self.removed),
            ("changed", &self.changed),
            ("ungraded", &self.ungraded),
        ]
    }

    /// `None` for a case that was compared.
    pub fn why_unpaired(&self, id: &str) -> Option<&'static str> {
        let holds = |ids: &[String]| ids.binary_search_by(|known| known.as_str().cmp(id)).is_ok();
        self.unpaired()
            .into_iter()
            .find(|(_, ids)| holds(ids))
            .map(|(why, _)| why)
    }

    /// Whether more samples of the suspects could still change the comparison's verdict.
    pub fn hangs_on_suspects(&self, candidate: &Results) -> bool {
        self.p_value > ExactTest::LEVEL && !over_budget(self.tokens, candidate.gate.max_token_increase)
    }
}
