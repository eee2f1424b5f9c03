//! Cases with samples that were answered from a tape.
//!
//! A replayed sample takes the path of the baseline's sample of the same number for as long as it can, so the two are
//! not independent. Whether it misses, and so whether its case is sampled further, depends on that path too. The two
//! are therefore tested only against each other, and fresh samples only against the baseline's other samples.

use super::aspect::Aspect;
use super::pair::Pair;
use crate::results::stats::Counts;
use crate::results::{Replay, Row};

impl<'a> Pair<'a> {
    pub fn used_tapes(&self) -> bool {
        self.regular_rows().iter().any(|row| row.replay.is_some())
    }

    /// Each regular sample came wholly from the tape of its twin.
    pub fn is_replayed(&self) -> bool {
        let mut rows = self.regular_rows().iter().peekable();
        rows.peek().is_some() && rows.all(|row| self.replayed_twin(row).is_some())
    }

    /// Replayed, and to the same grades.
    pub fn is_identical(&self) -> bool {
        let is_the_same = |(before, after): (&Row, &Row)| self.basis.passed(before) == self.basis.passed(after);
        let part_got_worse = || {
            Aspect::parts_missed_in(self)
                .into_iter()
                .any(|part| self.replays_worse(part))
        };
        self.is_replayed() && self.is_compared() && self.twins().all(is_the_same) && !part_got_worse()
    }

    /// With the very same replies from the model, a sample now misses this.
    pub fn replays_worse(&self, aspect: Aspect) -> bool {
        let is_worse = |after: &&Row| {
            let held = self
                .replayed_twin(after)
                .and_then(|before| aspect.holds_in(before, self));
            held == Some(true) && aspect.holds_in(after, self) == Some(false)
        };
        self.regular_rows().iter().any(is_worse)
    }

    /// A test of its own for each sample and its twin, unless it only says again what the baseline said.
    pub fn twin_counts(&self) -> impl Iterator<Item = Counts> {
        self.twins().filter_map(|(before, after)| {
            let counts = Counts {
                baseline: self.passes_of([before]),
                candidate: self.passes_of([after]),
            };
            let is_graded = counts.pooled().samples == 2;
            let is_news = self.replayed_twin(after).is_none() || counts.difference() != 0.0;
            (is_graded && is_news).then_some(counts)
        })
    }

    /// The baseline's samples whose tapes the candidate could use, and its others.
    pub fn split_baseline(&self) -> (&'a [Row], &'a [Row]) {
        self.baseline
            .split_at(self.regular_rows().len().min(self.baseline.len()))
    }

    fn twins(&self) -> impl Iterator<Item = (&Row, &Row)> {
        self.regular_rows()
            .iter()
            .filter_map(|after| Some((self.twin(after)?, *after)))
    }

    fn twin(&self, row: &Row) -> Option<&Row> {
        self.baseline.get(row.sample.checked_sub(1)? as usize)
    }

    /// `--replay` can name another run than `--baseline` does.
    fn replayed_twin(&self, row: &Row) -> Option<&Row> {
        if row.replay != Some(Replay::Whole) {
            return None;
        }
        self.twin(row)
            .filter(|twin| twin.tape.is_some() && twin.tape == row.tape)
    }
}
