//! `answered_by`: the right agent took the question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grade, Rule, TurnView};
use crate::conversation::Fault;
use crate::setting::Text;

/// The agent or sub-agent that must give the answer.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AnsweredBy(Text);

impl Rule for AnsweredBy {
    fn score(&self) -> &'static str {
        "routing"
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        match seen.turn.answered_by() {
            Some(author) if *author == *self.0 => Ok(Grade::PASS),
            Some(author) => Ok(Grade::fail("another agent answered", &self.0, author)),
            None if seen.turn.answer().is_empty() => Ok(Grade::fail("no agent answered", &self.0, "no answer")),
            None => Err(Fault::ungradable("the agent does not say who answered")),
        }
    }
}
