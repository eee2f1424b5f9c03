//! The ways in which one case can get worse. Each is a thing that a sample does or does not do.
//!
//! The judge has no say in any. It can be wrong about one answer every time, so it counts only over many cases.

use std::collections::BTreeSet;

use super::basis::passed_but_for;
use super::pair::Pair;
use crate::results::{Failure, Row, Status};
use crate::score::judge;

/// A score under this has collapsed.
const LOW_SCORE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect<'a> {
    /// It passes the checks that both runs have.
    Passes,
    /// It passes its own run's checks, in a case that was edited.
    PassesAsWritten,
    /// The agent gets through it without an error.
    IsAnswered,
    PassesCheck(CheckName<'a>),
    /// The score of this name is not low.
    Scores(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckName<'a> {
    pub key: &'a str,
    score: &'a str,
    turn: Option<u32>,
}

impl<'a> CheckName<'a> {
    fn of(failure: &'a Failure) -> Self {
        Self {
            key: &failure.check,
            score: &failure.score,
            turn: failure.turn,
        }
    }
}

impl<'a> Aspect<'a> {
    /// The checks and scores that the candidate missed, which can get worse in a case that failed already.
    pub fn parts_missed_in(pair: &Pair<'a>) -> BTreeSet<Self> {
        let mut parts = BTreeSet::new();
        for row in pair.regular_rows() {
            for failure in row.failures.iter().filter(|failure| counts(failure, pair)) {
                parts.insert(Self::PassesCheck(CheckName::of(failure)));
            }
            for score in low_scores(row).filter(|score| *score != judge::SCORE && pair.basis.shares_score(score)) {
                parts.insert(Self::Scores(score));
            }
        }
        parts
    }

    /// `None` if `row` does not show it either way.
    pub fn holds_in(self, row: &Row, pair: &Pair) -> Option<bool> {
        match self {
            Self::Passes if row.failures.is_empty() || pair.basis.is_empty() => pair.basis.passed(row),
            Self::Passes => passed_but_for(row, |failure| !counts(failure, pair)),
            Self::PassesAsWritten => passed_but_for(row, |failure| {
                failure.score == judge::SCORE || pair.basis.regraded.contains(&failure.score.as_ref())
            }),
            Self::IsAnswered => is_answered(row),
            Self::PassesCheck(check) => {
                passed_but_for(row, |failure| CheckName::of(failure) != check || !counts(failure, pair))
            }
            Self::Scores(score) => Some(*row.scores.get(score)? >= LOW_SCORE),
        }
    }

    /// Whether two samples of a case went the same way, in all that is of this aspect's kind.
    pub fn is_alike_in(self, a: &Row, b: &Row) -> bool {
        if self == Self::IsAnswered {
            return a.error.is_some() == b.error.is_some();
        }
        a.status == b.status
            && a.failures
                .iter()
                .map(CheckName::of)
                .eq(b.failures.iter().map(CheckName::of))
            && low_scores(a).eq(low_scores(b))
    }

    /// Whether a sample missed anything of this aspect's kind.
    pub fn is_flawed_in(self, row: &Row) -> bool {
        if self == Self::IsAnswered {
            return row.error.is_some();
        }
        row.status == Status::Failed
    }
}

fn counts(failure: &Failure, pair: &Pair) -> bool {
    failure.score != judge::SCORE && pair.basis.shares(failure)
}

/// `None` for an error that says nothing about the agent.
fn is_answered(row: &Row) -> Option<bool> {
    match row.error.as_deref() {
        None => Some(true),
        Some(error) if error.is_the_agents() => Some(false),
        Some(_) => None,
    }
}

fn low_scores(row: &Row) -> impl Iterator<Item = &str> {
    row.scores
        .iter()
        .filter(|(_, value)| **value < LOW_SCORE)
        .map(|(score, _)| score)
}
