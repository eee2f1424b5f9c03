//! Figures over the cases that both runs have, each case with the same weight.

use super::Change;
use crate::results::stats::Passes;
use crate::results::{Row, Scores, Status};

/// One case's rows in both runs.
pub struct Pair<'a> {
    pub id: &'a str,
    pub rows: [&'a [Row]; 2],
    pub passes: (Passes, Passes),
}

pub fn graded(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| row.status != Status::Error)
}

/// The mean over `pairs` of each case's mean `figure`, if every sample has it.
pub fn change(pairs: &[Pair], figure: impl Fn(usize, &Row) -> Option<f64>) -> Option<Change> {
    let mean = |side: usize| {
        let case_mean = |pair: &Pair| {
            Some(
                graded(pair.rows[side])
                    .map(|row| figure(side, row))
                    .sum::<Option<f64>>()?
                    / graded(pair.rows[side]).count() as f64,
            )
        };
        Some(pairs.iter().map(case_mean).sum::<Option<f64>>()? / pairs.len() as f64)
    };
    Some(Change {
        baseline: mean(0)?,
        candidate: mean(1)?,
    })
}

pub fn score_changes(pairs: &[Pair]) -> Scores<Change> {
    let mut totals: Scores<(Change, f64)> = Scores::default();
    for pair in pairs {
        let [before, after] = pair.rows.map(Scores::mean_of);
        for (name, before, after) in before
            .iter()
            .filter_map(|(name, before)| Some((name, before, after.get(name)?)))
        {
            let (sum, cases) = totals.entry(name, Default::default());
            (sum.baseline, sum.candidate, *cases) = (sum.baseline + before, sum.candidate + after, *cases + 1.0);
        }
    }
    totals.map(|(sum, cases)| Change {
        baseline: sum.baseline / cases,
        candidate: sum.candidate / cases,
    })
}
