//! The rounds of `repeat: auto`. Each takes one more sample of every case that has not yet failed too often.
//!
//! The exact test needs every order of a case's passes and failures to be equally likely, were the agent unchanged.
//! That holds here although samples are chosen by their outcomes. A case drops out on its failures in both runs
//! *together*, and the sample that it drops out on, whose place in the order is no longer free, is not counted.

use super::pair::{Pair, Pairing};
use super::spread::Spread;
use crate::results::stats::{Counts, Passes};

/// Past this many times the baseline's samples, nearly all the noise that is left is the baseline's.
const LAST_ROUND_PER_BASELINE_SAMPLE: usize = 3;

pub struct Rounds<'a> {
    /// The last round that every case has had, or dropped out before.
    pub complete: usize,
    /// As it stood after that round.
    pub spread: Spread,
    /// The cases that the next round still has to sample. There are none once more rounds would tell little.
    pub next: Vec<&'a str>,
}

impl<'a> Rounds<'a> {
    pub fn of(pairing: &Pairing<'a>) -> Self {
        let histories: Vec<History> = pairing.compared().filter_map(History::of).collect();
        let baseline_samples = histories.iter().map(|history| history.baseline.samples).max();
        let last_round = LAST_ROUND_PER_BASELINE_SAMPLE * baseline_samples.unwrap_or(1) as usize;

        let still_in: Vec<&History> = histories
            .iter()
            .filter(|history| history.after(last_round).is_in)
            .collect();
        let complete = still_in
            .iter()
            .map(|history| history.rounds())
            .fold(last_round, usize::min);
        let mut next = Vec::new();
        for history in still_in {
            if history.rounds() == complete && complete < last_round {
                next.push(history.id);
            }
        }
        let mut counts: Vec<Counts> = histories.iter().map(|history| history.after(complete).counts).collect();
        counts.retain(|counts| counts.candidate.samples > 0);
        counts.extend(
            pairing
                .compared()
                .filter(|pair| pair.used_tapes())
                .flat_map(Pair::twin_counts),
        );
        Self {
            complete,
            spread: Spread::favouring_steady_cases(counts, pairing.passes_at_stake()),
            next,
        }
    }
}

/// One case's samples, round by round.
struct History<'a> {
    id: &'a str,
    baseline: Passes,
    /// The first round of a case that used tapes is tested apart.
    rounds_skipped: usize,
    /// Whether each passed, or `None` for an error.
    candidate: Vec<Option<bool>>,
    under_way: usize,
}

struct Standing {
    counts: Counts,
    /// It has not dropped out.
    is_in: bool,
}

impl<'a> History<'a> {
    /// `None` for a case that fresh samples would tell nothing about.
    fn of(pair: &Pair<'a>) -> Option<Self> {
        let mut history = Self {
            id: pair.id,
            baseline: pair.counts.baseline,
            rounds_skipped: 0,
            candidate: Vec::new(),
            under_way: pair.under_way,
        };
        let mut rows = pair.candidate.as_slice();
        if pair.used_tapes() {
            history.baseline = pair.passes_of(pair.split_baseline().1);
            history.rounds_skipped = 1;
            rows = pair.extra_rows();
        }
        if pair.is_replayed() || history.baseline.samples == 0 {
            return None;
        }
        history.candidate = rows.iter().map(|row| pair.basis.passed(row)).collect();
        Some(history)
    }

    fn rounds(&self) -> usize {
        self.rounds_skipped + self.candidate.len() + self.under_way
    }

    fn after(&self, round: usize) -> Standing {
        // 6 for a baseline of 10. A case that seldom passes has little to lose, and so little to tell.
        let allowed_failures = (self.baseline.samples * 3).div_ceil(5);
        let mut counts = Counts {
            baseline: self.baseline,
            candidate: Passes::default(),
        };
        for outcome in self.candidate.iter().take(round - self.rounds_skipped) {
            let Some(passed) = *outcome else {
                return Standing { counts, is_in: false };
            };
            let with_it = Counts {
                candidate: counts.candidate.and(passed),
                ..counts
            };
            if with_it.pooled().failed() > allowed_failures {
                // Every case gets its first sample, whatever came before, so that one always counts.
                let counts = if counts.candidate.samples == 0 { with_it } else { counts };
                return Standing { counts, is_in: false };
            }
            counts = with_it;
        }
        Standing { counts, is_in: true }
    }
}
