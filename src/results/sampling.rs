//! How many samples a plan takes of each case.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Plan, Results, counted};
use crate::suite::{self, Repeat};

/// With `repeat: auto`, a baseline has this many samples of each case if none varies, and else that many.
pub const STEADY_BASELINE_REPEAT: u32 = 3;
pub const FLAKY_BASELINE_REPEAT: u32 = 10;
/// The default `max_samples` against a baseline.
const SAMPLES_PER_CASE: usize = 5;

/// What `repeat: auto` chooses samples for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Auto {
    Baseline,
    Comparison {
        cases: usize,
        /// The repeat of the cases that the gate holds to a standard of their own.
        guarded_repeat: u32,
    },
}

impl Plan {
    /// `cases` are the ids of the whole run's. The gate and the selection must be set already.
    pub fn set_samples(
        &mut self,
        cases: &[&str],
        repeat: Repeat,
        max_samples: Option<usize>,
        baseline: Option<&Results>,
    ) -> Result<()> {
        self.max_samples = max_samples;
        self.auto = None;
        match (repeat, baseline) {
            (Repeat::Times(count), _) => self.repeat = count,
            (Repeat::Auto, Some(baseline)) => {
                self.repeat = 1;
                self.auto = Some(Auto::Comparison {
                    cases: cases.len(),
                    guarded_repeat: baseline.plan.repeat,
                });
            }
            (Repeat::Auto, None) => {
                // A shard cannot see whether the others' cases vary, so `merge` decides on the rest.
                let is_shard = self.selection.shard.is_some();
                let wanted = if is_shard {
                    STEADY_BASELINE_REPEAT
                } else {
                    FLAKY_BASELINE_REPEAT
                };
                let affordable = max_samples.unwrap_or(suite::MAX_SAMPLES) / cases.len().max(1);
                self.repeat = affordable.clamp(1, wanted as usize) as u32;
                self.auto = Some(Auto::Baseline);
            }
        }
        self.count_samples(cases)
    }

    /// Works out how many regular samples `cases` come to.
    pub fn count_samples(&mut self, cases: &[&str]) -> Result<()> {
        let samples = cases.iter().map(|case| self.repeat_of(case) as usize).sum();
        suite::within_sample_limit(samples)?;
        if let Some(most) = self.max_samples {
            let needed = counted(samples, "sample");
            ensure!(
                samples <= most,
                "`max_samples` is {most}, but this run takes at least {needed}; raise it"
            );
        }
        if let Some(Auto::Comparison { cases: count, .. }) = &mut self.auto {
            *count = cases.len();
        }
        self.expected_case_samples = samples;
        if let Some(shard) = &mut self.selection.shard {
            shard.run_samples = samples;
            self.expected_case_samples = shard.samples();
        }
        Ok(())
    }

    /// How many regular samples a case gets.
    pub fn repeat_of(&self, case: &str) -> u32 {
        if self.takes_rounds() && self.gate.guards(case) {
            self.guarded_repeat()
        } else {
            self.repeat
        }
    }

    pub fn guarded_repeat(&self) -> u32 {
        match self.auto {
            Some(Auto::Comparison { guarded_repeat, .. }) => guarded_repeat.max(self.repeat),
            Some(Auto::Baseline) | None => self.repeat,
        }
    }

    /// Whether some cases have more regular samples than others.
    pub fn is_uneven(&self) -> bool {
        let guards_any = !self.gate.required.is_empty() || !self.gate.case_min_pass_rates.is_empty();
        guards_any && self.guarded_repeat() > self.repeat
    }

    /// Whether it goes on sampling all the cases until its comparison is settled.
    pub fn takes_rounds(&self) -> bool {
        matches!(self.auto, Some(Auto::Comparison { .. }))
    }

    /// Whether it ends early if no case varies.
    pub fn may_end_early(&self) -> bool {
        self.auto == Some(Auto::Baseline) && self.repeat > STEADY_BASELINE_REPEAT
    }

    /// The most samples that the whole run may take. The default leaves the same room whatever the gate guards.
    pub fn sample_cap(&self) -> Option<usize> {
        let Some(Auto::Comparison { cases, .. }) = self.auto else {
            return self.max_samples;
        };
        let further = SAMPLES_PER_CASE
            .saturating_sub(self.repeat as usize)
            .saturating_mul(cases);
        self.max_samples
            .or(Some(self.expected_case_samples.saturating_add(further)))
    }

    /// As `--repeat` takes it.
    pub fn repeat_setting(&self) -> String {
        if self.auto.is_some() {
            "auto".into()
        } else {
            self.repeat.to_string()
        }
    }
}
