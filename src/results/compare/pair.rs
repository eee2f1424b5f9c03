//! Pairs each case's samples in the candidate with those in the baseline.

use std::collections::{BTreeSet, HashMap};

use super::basis::Basis;
use crate::results::stats::{Counts, Passes};
use crate::results::{Plan, Results, Row, by_case};

/// A run that is compared with a baseline. It may still be under way.
pub struct Candidate<'a> {
    pub plan: &'a Plan,
    pub rows: &'a [Row],
    pub extra_rows: &'a [Row],
    /// How many samples of a case were begun, if that is more than have ended.
    pub begun: &'a dyn Fn(&str) -> usize,
    pub under_way: usize,
}

impl Candidate<'_> {
    pub fn samples_begun(&self) -> usize {
        self.rows.len() + self.extra_rows.len() + self.under_way
    }
}

impl<'a> From<&'a Results> for Candidate<'a> {
    fn from(results: &'a Results) -> Self {
        Self {
            plan: &results.plan,
            rows: &results.cases,
            extra_rows: &results.extra_samples,
            begun: &|_| 0,
            under_way: 0,
        }
    }
}

/// A case that both runs have.
pub struct Pair<'a> {
    pub id: &'a str,
    pub basis: Basis<'a>,
    /// Its regular samples only, since the others were chosen for how they went.
    pub baseline: &'a [Row],
    /// In order, and so with the regular samples first.
    pub candidate: Vec<&'a Row>,
    regular: usize,
    pub under_way: usize,
    /// Of all the samples, on the checks that both runs have.
    pub counts: Counts,
}

impl<'a> Pair<'a> {
    fn new(baseline: &'a [Row], mut rows: Vec<&'a Row>, candidate: &Candidate) -> Option<Self> {
        rows.sort_unstable_by_key(|row| row.sample);
        let first = *rows.first()?;
        let repeat = candidate.plan.repeat_of(&first.id);
        let mut pair = Self {
            id: &first.id,
            basis: Basis::of(baseline.first()?, first),
            baseline,
            regular: rows.partition_point(|row| row.sample <= repeat),
            under_way: (candidate.begun)(&first.id).saturating_sub(rows.len()),
            candidate: rows,
            counts: Counts::default(),
        };
        pair.counts = Counts {
            baseline: pair.passes_of(pair.like_for_like()),
            candidate: pair.passes_of(pair.candidate.iter().copied()),
        };
        Some(pair)
    }

    /// How often each run `passed`, of the samples for which that is known.
    pub fn count(&self, passed: impl Fn(&Row) -> Option<bool>) -> Counts {
        Counts {
            baseline: self.baseline.iter().filter_map(&passed).collect(),
            candidate: self.candidate.iter().filter_map(|row| passed(row)).collect(),
        }
    }

    /// The baseline's samples that figures are taken over. A replay stands beside the samples that it replays.
    pub fn like_for_like(&self) -> &'a [Row] {
        if self.is_replayed() {
            self.split_baseline().0
        } else {
            self.baseline
        }
    }

    pub fn regular_rows(&self) -> &[&'a Row] {
        &self.candidate[..self.regular]
    }

    pub fn extra_rows(&self) -> &[&'a Row] {
        &self.candidate[self.regular..]
    }

    /// Without the samples that were taken to settle the comparison.
    pub fn regular_counts(&self) -> Counts {
        Counts {
            baseline: self.counts.baseline,
            candidate: self.passes_of(self.regular_rows().iter().copied()),
        }
    }

    pub fn passes_of<'r>(&self, rows: impl IntoIterator<Item = &'r Row>) -> Passes {
        rows.into_iter().filter_map(|row| self.basis.passed(row)).collect()
    }

    /// It never passed, and now always does.
    pub fn is_fixed(&self) -> bool {
        self.is_compared() && self.counts.baseline.passed == 0 && self.counts.candidate.failed() == 0
    }

    /// Each run has a regular sample that was graded on checks that both have.
    pub fn is_compared(&self) -> bool {
        self.counts.baseline.samples > 0 && self.regular_rows().iter().any(|row| self.basis.passed(row).is_some())
    }
}

/// Every case of either run, except those that are known failures in both. Each list is sorted.
pub struct Pairing<'a> {
    pub pairs: Vec<Pair<'a>>,
    pub added: BTreeSet<&'a str>,
    pub removed: Vec<&'a str>,
    /// Known failures that the baseline's gate still counted.
    pub excused: Vec<&'a str>,
}

impl<'a> Pairing<'a> {
    pub fn of(baseline: &'a Results, candidate: &Candidate<'a>) -> Self {
        let is_known_failure = |id: &str| candidate.plan.gate.known_failure(id).is_some();
        let mut later: HashMap<&str, Vec<&Row>> = HashMap::new();
        for row in candidate.rows.iter().chain(candidate.extra_rows) {
            if !is_known_failure(&row.id) {
                later.entry(&row.id).or_default().push(row);
            }
        }
        let mut pairs = Vec::with_capacity(later.len());
        let mut removed = Vec::new();
        let mut excused = Vec::new();
        for earlier in by_case(&baseline.cases) {
            let id = earlier[0].id.as_str();
            match Pair::new(earlier, later.remove(id).unwrap_or_default(), candidate) {
                Some(pair) => pairs.push(pair),
                None if is_known_failure(id) && baseline.plan.gate.known_failure(id).is_some() => {}
                None if is_known_failure(id) => excused.push(id),
                None => removed.push(id),
            }
        }
        Self {
            pairs,
            added: later.into_keys().collect(),
            removed,
            excused,
        }
    }

    pub fn compared(&self) -> impl Iterator<Item = &Pair<'a>> {
        self.pairs.iter().filter(|pair| pair.is_compared())
    }

    /// The part of the baseline's pass rate that harm could take away unseen. A replayed case has none to lose.
    pub fn passes_at_stake(&self) -> f64 {
        let live = self.compared().filter(|pair| !pair.is_replayed());
        live.map(|pair| pair.counts.baseline.rate()).sum::<f64>() / self.compared().count().max(1) as f64
    }

    /// Whether some case both passed and failed within a run.
    pub fn varied(&self) -> bool {
        let is_mixed = |counts: Counts| counts.baseline.is_mixed() || counts.candidate.is_mixed();
        self.pairs.iter().any(|pair| is_mixed(pair.counts))
    }
}
