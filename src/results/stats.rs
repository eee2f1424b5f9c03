//! The statistics. docs/statistics.md explains the choices.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, DiscreteCDF, Hypergeometric, Normal};
use statrs::function::factorial::ln_binomial;

/// The normal quantile for a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;

/// Wilson's (1927) 95% interval for a `share` of `n` independent units.
pub fn wilson(share: f64, n: usize) -> [f64; 2] {
    let n = n as f64;
    let z2 = Z_95 * Z_95;
    let centre = (n * share + z2 / 2.0) / (n + z2);
    let margin = Z_95 * (n * share * (1.0 - share) + z2 / 4.0).sqrt() / (n + z2);
    // Rounding must not move an end off an exact 0 or 1.
    let low = if share == 0.0 { 0.0 } else { centre - margin };
    let high = if share == 1.0 { 1.0 } else { centre + margin };
    [low, high]
}

/// An interval for the mean of paired `differences` in pass rate, one for each case.
///
/// As in Bonett and Price's interval for paired proportions, one case that was gained and one that was lost are added,
/// so that two runs which agree on a few cases do not get an interval of no width.
pub fn paired_interval(differences: &[f64], confidence: f64) -> [f64; 2] {
    let n = differences.len() as f64 + 2.0;
    let mean = differences.iter().sum::<f64>() / n;
    let squares = differences
        .iter()
        .map(|difference| difference * difference)
        .sum::<f64>()
        + 2.0;
    let z = Normal::standard().inverse_cdf(0.5 + confidence / 2.0);
    let margin = z * ((squares / n - mean * mean) / n).sqrt();
    [(mean - margin).max(-1.0), (mean + margin).min(1.0)]
}

/// A case's record in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Passes {
    pub passed: u32,
    pub samples: u32,
}

impl Passes {
    pub fn failed(self) -> u32 {
        self.samples - self.passed
    }

    /// The record after one more sample.
    pub fn and(self, passed: bool) -> Self {
        Self {
            passed: self.passed + u32::from(passed),
            samples: self.samples + 1,
        }
    }

    pub fn rate(self) -> f64 {
        f64::from(self.passed) / f64::from(self.samples.max(1))
    }

    pub fn is_mixed(self) -> bool {
        self.passed > 0 && self.passed < self.samples
    }

    /// The chance that `k` of the samples, drawn without replacement, all pass. It estimates pass^k without bias.
    pub fn all_of(self, k: u32) -> f64 {
        let mut chance = 1.0;
        for drawn in 0..k {
            let left = Self {
                passed: self.passed.saturating_sub(drawn),
                samples: self.samples.saturating_sub(drawn),
            };
            chance *= left.rate();
        }
        chance
    }

    /// The chance that at least one of `k` passes: pass@k.
    pub fn any_of(self, k: u32) -> f64 {
        let failures = Self {
            passed: self.failed(),
            samples: self.samples,
        };
        1.0 - failures.all_of(k)
    }
}

impl FromIterator<bool> for Passes {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        outcomes.into_iter().fold(Self::default(), Self::and)
    }
}

/// A case's record in two runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counts {
    pub baseline: Passes,
    pub candidate: Passes,
}

impl Counts {
    /// Both runs' samples together.
    pub fn pooled(self) -> Passes {
        Passes {
            passed: self.baseline.passed + self.candidate.passed,
            samples: self.baseline.samples + self.candidate.samples,
        }
    }

    /// The change in pass rate.
    pub fn difference(self) -> f64 {
        self.candidate.rate() - self.baseline.rate()
    }

    /// Fisher's exact test: the chance that so few of the passes are the candidate's, were the runs alike.
    pub fn p_worse(self) -> f64 {
        let pooled = self.pooled();
        Hypergeometric::new(
            pooled.samples.into(),
            pooled.passed.into(),
            self.candidate.samples.into(),
        )
        .map_or(1.0, |share| share.cdf(self.candidate.passed.into()))
    }
}

/// The value that `share` of the sorted values do not exceed (nearest rank).
pub fn percentile<T: Copy>(sorted: &[T], share: f64) -> Option<T> {
    sorted
        .get(((share * sorted.len() as f64).ceil() as usize).saturating_sub(1))
        .copied()
}

/// Cohen's kappa for a table of `[label][verdict]` counts. It is undefined when chance alone explains full agreement.
pub fn kappa(table: [[usize; 2]; 2]) -> Option<f64> {
    let [[a, b], [c, d]] = table.map(|row| row.map(|count| count as f64));
    let chance_disagreement = (a + b) * (b + d) + (a + c) * (c + d);
    (chance_disagreement > 0.0).then(|| 2.0 * (a * d - b * c) / chance_disagreement)
}

/// Probabilities of the whole numbers from `first` on.
#[derive(Clone)]
struct Distribution {
    first: usize,
    chances: Vec<f64>,
}

impl Distribution {
    fn zero() -> Self {
        Self {
            first: 0,
            chances: vec![1.0],
        }
    }

    /// The candidate's share of a case's `pooled` passes, if the two runs do not differ.
    fn hypergeometric(pooled: Passes, candidate_samples: u32) -> Self {
        let passed = u64::from(pooled.passed);
        let candidate = u64::from(candidate_samples);
        let baseline = u64::from(pooled.samples) - candidate;
        let all_ways = ln_binomial(baseline + candidate, passed);
        let chance = |k: u64| (ln_binomial(candidate, k) + ln_binomial(baseline, passed - k) - all_ways).exp();
        let first = passed.saturating_sub(baseline);
        Self {
            first: first as usize,
            chances: (first..=passed.min(candidate)).map(chance).collect(),
        }
    }

    /// The distribution of this plus `weight` times `other`.
    fn plus(&self, weight: usize, other: &Self) -> Self {
        let mut chances = vec![0.0; self.chances.len() + weight * other.chances.len()];
        for (step, other_chance) in other.chances.iter().enumerate() {
            for (sum, chance) in chances[weight * step..].iter_mut().zip(&self.chances) {
                *sum += chance * other_chance;
            }
        }
        // Without its far tails, the length stays near the square root of the number of cases.
        let matters = |chance: &f64| *chance >= 1e-40;
        let start = chances.iter().position(matters).unwrap_or(0);
        let end = chances.iter().rposition(matters).map_or(0, |last| last + 1);
        Self {
            first: self.first + weight * other.first + start,
            chances: chances[start..end].to_vec(),
        }
    }

    /// The sum of `n` copies, by repeated doubling.
    fn times(&self, n: usize) -> Self {
        if n <= 1 {
            return self.clone();
        }
        let half = self.times(n / 2);
        let doubled = half.plus(1, &half);
        if n.is_multiple_of(2) {
            doubled
        } else {
            doubled.plus(1, self)
        }
    }
}

/// An exact test of two runs, stratified by case. With one sample a case it is McNemar's exact test.
#[derive(Clone, Copy, Debug)]
pub struct ExactTest {
    /// The chance of so few candidate passes, were the runs alike.
    pub p_worse: f64,
    pub p_better: f64,
}

impl ExactTest {
    /// Each case's passes count `weight` times. The test is exact for any weight, because that sees only the pooled
    /// record, and not which run a pass came from.
    pub fn of(cases: &[Counts], weight: impl Fn(Passes) -> usize) -> Self {
        let mut alike: BTreeMap<(Passes, u32), usize> = BTreeMap::new();
        let mut observed = 0;
        for case in cases {
            *alike.entry((case.pooled(), case.candidate.samples)).or_default() += 1;
            observed += weight(case.pooled()) * case.candidate.passed as usize;
        }
        let mut total = Distribution::zero();
        for ((pooled, candidate_samples), cases) in alike {
            let passes = Distribution::hypergeometric(pooled, candidate_samples).times(cases);
            total = total.plus(weight(pooled), &passes);
        }

        let mut p_worse = 0.0;
        let mut p_better = 0.0;
        for (chance, value) in total.chances.iter().zip(total.first..) {
            if value <= observed {
                p_worse += chance;
            }
            if value >= observed {
                p_better += chance;
            }
        }
        Self {
            p_worse: p_worse.min(1.0),
            p_better: p_better.min(1.0),
        }
    }
}
