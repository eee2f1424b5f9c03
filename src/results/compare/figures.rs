//! Means over the compared cases, each with the same weight. They cover the regular samples that were graded.

use serde::{Deserialize, Serialize};

use super::pair::Pair;
use crate::results::{Row, Scores};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub baseline: f64,
    pub candidate: f64,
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

    fn mean(changes: &[Self]) -> Option<Self> {
        Some(Self {
            baseline: mean(changes.iter().map(|change| Some(change.baseline)))?,
            candidate: mean(changes.iter().map(|change| Some(change.candidate)))?,
        })
    }
}

/// `None` if there are no values, or one is not known.
fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0;
    for value in values {
        sum += value?;
        count += 1;
    }
    (count > 0).then(|| sum / f64::from(count))
}

impl Pair<'_> {
    fn graded_before(&self) -> impl Iterator<Item = &Row> {
        self.like_for_like()
            .iter()
            .filter(|row| self.basis.passed(row).is_some())
    }

    fn graded_after(&self) -> impl Iterator<Item = &Row> {
        self.regular_rows()
            .iter()
            .copied()
            .filter(|row| self.basis.passed(row).is_some())
    }
}

/// The mean `figure` in each run, if every sample has it.
pub fn change(pairs: &[&Pair], figure: impl Fn(&Row) -> Option<f64>) -> Option<Change> {
    change_between(pairs, &figure, &figure)
}

/// The same, for a figure that each run works out in its own way.
pub fn change_between(
    pairs: &[&Pair],
    before: impl Fn(&Row) -> Option<f64>,
    after: impl Fn(&Row) -> Option<f64>,
) -> Option<Change> {
    Some(Change {
        baseline: mean(pairs.iter().map(|pair| mean(pair.graded_before().map(&before))))?,
        candidate: mean(pairs.iter().map(|pair| mean(pair.graded_after().map(&after))))?,
    })
}

pub fn pass_rate(pairs: &[&Pair]) -> Change {
    let of_case = |pair: &&Pair| {
        let counts = pair.regular_counts();
        Change {
            baseline: counts.baseline.rate(),
            candidate: counts.candidate.rate(),
        }
    };
    Change::mean(&pairs.iter().map(of_case).collect::<Vec<_>>()).unwrap_or_default()
}

/// Each score, over the cases where it means the same in both runs.
pub fn scores(pairs: &[&Pair]) -> Scores<Change> {
    let mut by_case: Scores<Vec<Change>> = Scores::default();
    for pair in pairs {
        let after = Scores::mean_of(pair.graded_after());
        for (name, &baseline) in Scores::mean_of(pair.graded_before()).iter() {
            if let Some(&candidate) = after.get(name)
                && pair.basis.shares_score(name)
            {
                by_case.entry(name, Vec::new()).push(Change { baseline, candidate });
            }
        }
    }
    by_case.map(|changes| Change::mean(changes).unwrap_or_default())
}
