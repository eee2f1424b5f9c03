//! The statistics. docs/statistics.md explains the choices.

use std::collections::BTreeMap;

use statrs::function::factorial::ln_binomial;

/// The normal quantile for a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;

/// Wilson's (1927) 95% interval for a `share` of `n` independent units.
pub fn wilson(share: f64, n: usize) -> [f64; 2] {
    let (n, z2) = (n as f64, Z_95 * Z_95);
    let (centre, spread) = (
        n * share + z2 / 2.0,
        Z_95 * (n * share * (1.0 - share) + z2 / 4.0).sqrt(),
    );
    let [low, high] = [centre - spread, centre + spread].map(|end| end / (n + z2));
    [
        if share == 0.0 { 0.0 } else { low },
        if share == 1.0 { 1.0 } else { high },
    ]
}

/// A case's record in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Passes {
    pub passed: u32,
    pub samples: u32,
}

impl Passes {
    pub fn rate(self) -> f64 {
        f64::from(self.passed) / f64::from(self.samples.max(1))
    }

    pub fn is_mixed(self) -> bool {
        self.passed > 0 && self.passed < self.samples
    }

    /// The chance that `k` of the samples, drawn without replacement, all pass. It estimates pass^k without bias.
    pub fn all_of(self, k: u32) -> f64 {
        (0..k)
            .map(|drawn| {
                f64::from(self.passed.saturating_sub(drawn)) / f64::from(self.samples.saturating_sub(drawn).max(1))
            })
            .product()
    }

    /// The chance that at least one of `k` passes: pass@k.
    pub fn any_of(self, k: u32) -> f64 {
        1.0 - Self {
            passed: self.samples - self.passed,
            ..self
        }
        .all_of(k)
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
    /// The candidate's share of a case's `passed` samples, if the two runs do not differ.
    fn hypergeometric(baseline: u32, candidate: u32, passed: u32) -> Self {
        let [baseline, candidate, passed] = [baseline, candidate, passed].map(u64::from);
        let chance = |k: u64| {
            (ln_binomial(candidate, k) + ln_binomial(baseline, passed - k) - ln_binomial(baseline + candidate, passed))
                .exp()
        };
        let first = passed.saturating_sub(baseline);
        Self {
            first: first as usize,
            chances: (first..=passed.min(candidate)).map(chance).collect(),
        }
    }

    /// The distribution of the sum. Dropping the far tails keeps its length near the square root of the number of cases.
    fn plus(&self, other: &Self) -> Self {
        const NEGLIGIBLE: f64 = 1e-40;
        let mut chances = vec![0.0; self.chances.len() + other.chances.len()];
        for (shift, chance) in self.chances.iter().enumerate() {
            chances[shift..]
                .iter_mut()
                .zip(&other.chances)
                .for_each(|(sum, other)| *sum += chance * other);
        }
        let dropped = chances.iter().take_while(|chance| **chance < NEGLIGIBLE).count();
        chances.truncate(
            chances
                .iter()
                .rposition(|chance| *chance >= NEGLIGIBLE)
                .map_or(dropped, |last| last + 1),
        );
        Self {
            first: self.first + other.first + dropped,
            chances: chances.split_off(dropped),
        }
    }

    /// The sum of `n` copies, by repeated doubling.
    fn times(&self, n: usize) -> Self {
        if n <= 1 {
            return self.clone();
        }
        let half = self.times(n / 2);
        if n.is_multiple_of(2) {
            half.plus(&half)
        } else {
            self.plus(&half.plus(&half))
        }
    }
}

/// An exact test of two runs, stratified by case. With one sample a case it is McNemar's exact test.
#[derive(Clone, Copy, Debug)]
pub struct ExactTest {
    /// The chance of so few candidate passes, were the runs alike.
    pub p_worse: f64,
    pub p_better: f64,
    /// The drop in pass rate that the test would catch four times in five.
    pub detectable_drop: f64,
}

impl ExactTest {
    /// One-sided. It leaves 0.01 of a 5% false alarm rate to the rule for single broken cases.
    pub const LEVEL: f64 = 0.04;

    /// `cases` holds each case's record in the baseline and in the candidate.
    pub fn of(cases: &[(Passes, Passes)]) -> Self {
        let mut alike: BTreeMap<(u32, u32, u32), usize> = BTreeMap::new();
        for (baseline, candidate) in cases {
            *alike
                .entry((baseline.samples, candidate.samples, baseline.passed + candidate.passed))
                .or_default() += 1;
        }
        let parts = alike.iter().map(|(&(baseline, candidate, passed), &n)| {
            Distribution::hypergeometric(baseline, candidate, passed).times(n)
        });
        let sum = parts.fold(
            Distribution {
                first: 0,
                chances: vec![1.0],
            },
            |sum, part| part.plus(&sum),
        );

        let observed: usize = cases.iter().map(|(_, candidate)| candidate.passed as usize).sum();
        let values = || sum.chances.iter().zip(sum.first..);
        let tail = |holds: &dyn Fn(usize) -> bool| {
            values()
                .filter(|(_, value)| holds(*value))
                .fold(0.0, |tail, (chance, _)| tail + chance)
                .min(1.0)
        };
        let mean: f64 = values()
            .map(|(chance, value)| chance * (value - sum.first) as f64)
            .sum();
        let variance = values()
            .map(|(chance, value)| chance * ((value - sum.first) as f64 - mean).powi(2))
            .sum();
        Self {
            p_worse: tail(&|value| value <= observed),
            p_better: tail(&|value| value >= observed),
            detectable_drop: detectable_drop(cases, variance),
        }
    }
}

/// Finds, by the normal approximation, how many steady passes the candidate must lose to stand out from the noise.
fn detectable_drop(cases: &[(Passes, Passes)], noise: f64) -> f64 {
    const Z_LEVEL: f64 = 1.750_686;
    const Z_POWER: f64 = 0.841_621;
    let (baseline, candidate) = cases.iter().fold((0.0, 0.0), |(b, c), (baseline, candidate)| {
        (b + f64::from(baseline.samples), c + f64::from(candidate.samples))
    });
    // Each lost pass moves the statistic this far from what is expected, and adds variance of its own.
    let shift = baseline / (baseline + candidate);
    let stands_out = |lost: &f64| {
        lost * shift - 0.5 >= Z_LEVEL * (noise + lost * shift * (1.0 - shift)).sqrt() + Z_POWER * noise.sqrt()
    };
    (1..=candidate as u32)
        .map(f64::from)
        .find(stands_out)
        .map_or(1.0, |lost| lost / candidate)
}
