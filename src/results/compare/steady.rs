//! An agent that has never varied within a run. A few samples of it say what many would of a flaky one.

use super::aspect::Aspect;
use super::pair::Pair;
use super::suspect::Request;

pub struct Steady<'p, 'a> {
    /// The cases that went wrong in either run. If luck were at work, these are the ones that would vary.
    flawed: Vec<&'p Pair<'a>>,
    /// The fewest samples that the candidate has of any of them.
    samples: usize,
}

impl<'p, 'a> Steady<'p, 'a> {
    /// `None` if some case varied in the things of `kind`, or none went wrong.
    pub fn of(pairs: &'p [Pair<'a>], kind: Aspect) -> Option<Self> {
        let mut flawed = Vec::new();
        for pair in pairs {
            let before = pair.baseline.array_windows().all(|[a, b]| kind.is_alike_in(a, b));
            let after = pair.candidate.array_windows().all(|[a, b]| kind.is_alike_in(a, b));
            if !before || !after {
                return None;
            }
            if kind.is_flawed_in(&pair.baseline[0]) || kind.is_flawed_in(pair.candidate[0]) {
                flawed.push(pair);
            }
        }
        let samples = flawed.iter().map(|pair| pair.candidate.len()).min()?;
        Some(Self { flawed, samples })
    }

    /// At most how many more samples would give `enough` of each case that went wrong.
    pub fn samples_lacking(&self, enough: usize) -> usize {
        self.flawed.len().saturating_mul(enough.saturating_sub(self.samples))
    }

    pub fn requests(&self, enough: usize) -> Vec<Request<'a>> {
        self.flawed
            .iter()
            .filter_map(|pair| Request::toward(enough, pair))
            .collect()
    }
}

/// How many failures in a row make `passes` in a row before them too unlikely, whatever the case's chance.
///
/// The number of cases does not enter. Many cases that could do this by luck would also be seen to vary.
pub fn enough_failures(passes: u32, level: f64) -> usize {
    const FEWEST: usize = 3;
    let passes = f64::from(passes);
    let is_enough = |failures: &usize| {
        let failures = *failures as f64;
        let likeliest = passes / (passes + failures);
        likeliest.powf(passes) * (1.0 - likeliest).powf(failures) <= level
    };
    (FEWEST..10_000).find(is_enough).unwrap_or(usize::MAX)
}
