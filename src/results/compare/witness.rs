//! Errors come in bursts. They are a case's own only if other cases were answered among them, and after them.

use jiff::Timestamp;

use super::pair::Pair;
use super::suspect::{ERRORS_BEFORE_GIVING_UP, Request};

/// Of one case. It is only reached if the clock stands still or runs backward.
const MOST_SAMPLES: usize = 300;

pub struct Witnesses<'p, 'a> {
    /// When each of the candidate's answered samples began, in order.
    answers: Vec<Timestamp>,
    /// The case to sample, to see whether the agent is up.
    witness: Option<&'p Pair<'a>>,
}

pub enum Testimony<'a> {
    OthersWereAnswered,
    /// With a sample that could tell, if there is one.
    MayBeAnOutage(Option<Request<'a>>),
}

impl<'p, 'a> Witnesses<'p, 'a> {
    pub fn of(pairs: &'p [Pair<'a>]) -> Self {
        let rows = pairs.iter().flat_map(|pair| &pair.candidate);
        let mut answers: Vec<Timestamp> = rows
            .filter(|row| row.error.is_none())
            .map(|row| row.started_at)
            .collect();
        answers.sort_unstable();
        let was_answered = |pair: &&Pair| pair.regular_rows().iter().all(|row| row.error.is_none());
        Self {
            answers,
            witness: pairs.iter().find(was_answered),
        }
    }

    pub fn about(&self, suspect: &Pair<'a>) -> Testimony<'a> {
        let errors = suspect.candidate.iter().filter(|row| row.error.is_some());
        let answers_before: Vec<usize> = errors
            .map(|error| self.answers.partition_point(|answer| *answer < error.started_at))
            .collect();
        let before_first = answers_before.iter().min().copied().unwrap_or_default();
        let before_last = answers_before.iter().max().copied().unwrap_or_default();
        let answered_after = before_last < self.answers.len();
        if answered_after && before_first < before_last {
            return Testimony::OthersWereAnswered;
        }

        let Some(witness) = self.witness else {
            return Testimony::MayBeAnOutage(None);
        };
        let errors = witness.candidate.iter().filter(|row| row.error.is_some()).count();
        // Once there is an answer after the last error, one more error puts that answer among them.
        let next = if answered_after { suspect } else { witness };
        let gives_up = errors >= ERRORS_BEFORE_GIVING_UP || next.extra_rows().len() >= MOST_SAMPLES;
        if gives_up || witness.under_way + suspect.under_way > 0 {
            return Testimony::MayBeAnOutage(None);
        }
        Testimony::MayBeAnOutage(Some(Request {
            case: next.id,
            samples: 1,
        }))
    }
}
