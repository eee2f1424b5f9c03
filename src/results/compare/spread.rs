//! Harm that is spread over many cases: one exact test of them all, and how much harm it rules out.

use crate::results::stats::{Counts, ExactTest, Passes};

/// The normal quantile of [`super::level::SPREAD`]. Harm is ruled out with the confidence that it is found with.
const Z: f64 = 1.852;

/// The cases of one test.
pub struct Spread {
    cases: Vec<Counts>,
    weight: fn(Passes) -> usize,
    /// The pass rate that would be lost if all of them always failed.
    at_stake: f64,
}

/// The weighted count of the passes that the candidate lacks, by the normal approximation.
#[derive(Default)]
struct Shortfall {
    observed: f64,
    expected: f64,
    variance: f64,
}

impl Spread {
    /// Every case counts the same.
    pub fn even(cases: Vec<Counts>, at_stake: f64) -> Self {
        Self {
            cases,
            weight: |_| 1,
            at_stake,
        }
    }

    /// A failure counts for more in a case that seldom fails, since that is where harm stands out from noise.
    pub fn favouring_steady_cases(cases: Vec<Counts>, at_stake: f64) -> Self {
        let weight = |pooled: Passes| {
            let samples_per_failure = f64::from(pooled.samples) / f64::from(pooled.failed().max(1));
            (2.0 * samples_per_failure.sqrt()).round() as usize
        };
        Self {
            cases,
            weight,
            at_stake,
        }
    }

    pub fn test(&self) -> ExactTest {
        ExactTest::of(&self.cases, self.weight)
    }

    /// Whether the exact test finds the candidate worse at `level`.
    pub fn is_worse(&self, level: f64) -> bool {
        // Most candidates are nowhere near, and the exact sums are slow for thousands of cases.
        self.deviations_worse() > 1.0 && self.test().p_worse <= level
    }

    /// Whether the candidate shows no sign of harm, and harm of a size that matters would have shown by now.
    pub fn is_clear(&self) -> bool {
        self.deviations_worse() < Z && self.rules_out(self.cut_that_matters())
    }

    /// The largest drop in pass rate that these samples leave possible.
    pub fn possible_drop(&self) -> f64 {
        let mut possible = 0.0;
        let mut ruled_out = 1.0;
        while ruled_out - possible > 0.001 {
            let cut = f64::midpoint(possible, ruled_out);
            if self.rules_out(cut) {
                ruled_out = cut;
            } else {
                possible = cut;
            }
        }
        possible * self.at_stake
    }

    /// 12% of the passes, or 4 points of pass rate if that is more.
    fn cut_that_matters(&self) -> f64 {
        (0.04 / self.at_stake.max(f64::EPSILON)).clamp(0.12, 1.0)
    }

    fn deviations_worse(&self) -> f64 {
        let unharmed = self.shortfall(0.0);
        unharmed.observed / unharmed.variance.sqrt().max(f64::EPSILON)
    }

    /// Whether the candidate did too well to have lost the share `cut` of every case's passes.
    fn rules_out(&self, cut: f64) -> bool {
        let harmed = self.shortfall(cut);
        harmed.observed <= harmed.expected - Z * harmed.variance.sqrt()
    }

    /// What is to be expected if the candidate has lost the share `cut` of every case's passes.
    fn shortfall(&self, cut: f64) -> Shortfall {
        let mut total = Shortfall::default();
        for case in &self.cases {
            let pooled = case.pooled();
            let chance = pooled.rate();
            let harmed_chance = chance * (1.0 - cut);
            let before = f64::from(case.baseline.samples);
            let after = f64::from(case.candidate.samples);
            // A case adds this many times its fall in pass rate to the exact test's sum.
            let scale = (self.weight)(pooled) as f64 * before * after / (before + after);
            // The pooled rate was fitted to these very samples, so its variance is taken without that bias.
            let noise = chance * (1.0 - chance) * (before + after) / (before + after - 1.0);
            let harmed_noise = noise - chance * (1.0 - chance) + harmed_chance * (1.0 - harmed_chance);

            total.observed -= scale * case.difference();
            total.expected += scale * (chance - harmed_chance);
            total.variance += scale * scale * (noise / before + harmed_noise / after);
        }
        total
    }
}
