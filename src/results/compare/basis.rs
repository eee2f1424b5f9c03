//! What two versions of a case have in common, and so what they can be compared on.

use crate::digest::Digest;
use crate::results::{Definition, Failure, Row, Status};

pub struct Basis<'a> {
    shared: Shared,
    /// The scores whose judge or script differs.
    pub regraded: Vec<&'a str>,
    /// The scores that do not rest on the same checks and grader in both runs.
    unlike: Vec<&'a str>,
    /// The conversation was changed, or a check was replaced. To add a check or to drop one is no edit.
    pub is_edited: bool,
}

enum Shared {
    Everything,
    Checks(Vec<Digest>),
    Nothing,
}

impl<'a> Basis<'a> {
    /// From the case's first row in each run.
    pub fn of(baseline: &'a Row, candidate: &'a Row) -> Self {
        let is_same = baseline.digest == candidate.digest;
        match (&baseline.definition, &candidate.definition) {
            (Some(before), Some(after)) if !is_same || before != after => Self::between(before, after),
            // Format 1 has one digest for the whole case.
            _ => Self {
                shared: if is_same { Shared::Everything } else { Shared::Nothing },
                regraded: Vec::new(),
                unlike: Vec::new(),
                is_edited: !is_same,
            },
        }
    }

    fn between(before: &'a Definition, after: &'a Definition) -> Self {
        let mut regraded = Vec::new();
        for (score, grader) in after.graders.iter() {
            if before.graders.get(score).is_some_and(|earlier| earlier != grader) {
                regraded.push(score);
            }
        }
        let mut unlike = regraded.clone();
        for (score, checks) in after.checks.iter() {
            if before.checks.get(score) != Some(checks) {
                unlike.push(score);
            }
        }

        let checks_of = |definition: &Definition| {
            let comparable = definition.checks.iter().filter(|(score, _)| !regraded.contains(score));
            let mut checks: Vec<Digest> = comparable.flat_map(|(_, checks)| checks).copied().collect();
            checks.sort_unstable();
            checks.dedup();
            checks
        };
        let earlier = checks_of(before);
        let later = checks_of(after);
        let mut shared = later.clone();
        shared.retain(|check| earlier.binary_search(check).is_ok());

        let same_conversation = before.conversation == after.conversation;
        let replaced_a_check = shared.len() < earlier.len() && shared.len() < later.len();
        Self {
            shared: if same_conversation && !shared.is_empty() {
                Shared::Checks(shared)
            } else {
                Shared::Nothing
            },
            regraded,
            unlike,
            is_edited: !same_conversation || replaced_a_check,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.shared, Shared::Nothing)
    }

    /// Nothing is shared, and another judge or script is the only reason.
    pub fn is_only_regraded(&self) -> bool {
        self.is_empty() && !self.is_edited && !self.regraded.is_empty()
    }

    pub fn is_partial(&self) -> bool {
        matches!(self.shared, Shared::Checks(_))
    }

    pub fn shares_score(&self, score: &str) -> bool {
        !self.is_empty() && !self.unlike.contains(&score)
    }

    /// Whether both runs have the check that `failure` is of.
    pub fn shares(&self, failure: &Failure) -> bool {
        match (&self.shared, failure.digest) {
            (Shared::Nothing, _) => false,
            (Shared::Everything, _) | (Shared::Checks(_), None) => true,
            (Shared::Checks(shared), Some(check)) => {
                let has = |turn| shared.binary_search(&Definition::placed(check, turn)).is_ok();
                has(None) || has(failure.turn)
            }
        }
    }

    /// Whether `row` passed the checks that both runs have. `None` if that is not known.
    pub fn passed(&self, row: &Row) -> Option<bool> {
        match self.shared {
            Shared::Nothing => None,
            _ if row.status == Status::Passed => Some(true),
            Shared::Everything if row.status == Status::Failed => Some(false),
            _ => passed_but_for(row, |failure| !self.shares(failure)),
        }
    }
}

/// Whether `row` passed, if the failures that are `left_out` do not count.
pub fn passed_but_for(row: &Row, left_out: impl Fn(&Failure) -> bool) -> Option<bool> {
    if !row.failures.iter().all(left_out) {
        Some(false)
    } else if row.reached_every_check() {
        Some(true)
    } else {
        None
    }
}
