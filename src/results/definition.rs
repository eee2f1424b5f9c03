//! Digests of a case's parts, by which two runs are compared on what they have in common.

use serde::{Deserialize, Serialize};

use super::Scores;
use crate::digest::Digest;
use crate::score::{Check, Test};
use crate::suite::Case;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// What the agent is given.
    pub conversation: Digest,
    /// The checks behind each score, sorted.
    pub checks: Scores<Vec<Digest>>,
    /// The judge or script behind a score.
    #[serde(default, skip_serializing_if = "Scores::is_empty")]
    pub graders: Scores<Digest>,
}

impl Definition {
    pub fn of(case: &Case, judge: Digest) -> Self {
        let mut definition = Self {
            conversation: case.input_digest,
            checks: Scores::default(),
            graders: Scores::default(),
        };
        for (step, turn) in case.steps().iter().zip(1..) {
            for check in &step.checks {
                definition.add(check, Some(turn), judge);
            }
        }
        for check in case.every_turn.iter().chain(&case.whole) {
            definition.add(check, None, judge);
        }
        definition
    }

    fn add(&mut self, check: &Check, turn: Option<u32>, judge: Digest) {
        if check.is_warning {
            return;
        }
        let score = check.score();
        let digest = Self::placed(check.digest, turn);
        let checks = self.checks.entry(&score, Vec::new());
        checks.insert(checks.partition_point(|known| *known < digest), digest);
        if check.is_judged() {
            self.graders.entry(&score, judge);
        }
        for test in check.tests() {
            if let Test::Script(script) = test {
                let grader = self.graders.entry(&score, Digest::default());
                *grader = Digest::unordered([*grader, check.digest, script.source]);
            }
        }
    }

    /// The same check on another turn is another check. `None` stands for every turn, or the whole conversation.
    pub fn placed(check: Digest, turn: Option<u32>) -> Digest {
        turn.map_or(check, |turn| check.seeded(turn.into()))
    }
}
