//! `answered_by`: the right agent took the question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::grade::Grade;
use super::rule::Rule;
use crate::conversation::Fault;
use crate::setting::Text;

/// The agent or sub-agent that must give the answer.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AnsweredBy(Text);

impl Rule for AnsweredBy {
    fn score(&self) -> &'static str {
        "routing"
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        match seen.answered_by() {
            Some(author) if *author == *self.0 => Ok(Grade::PASS),
            Some(author) => Ok(Grade::fail("another agent answered", &self.0, author)),
            None if seen.answer().is_empty() => Ok(Grade::fail("no agent answered", &self.0, "no answer")),
            None => Err(Fault::ungradable(
                "the agent does not say who answered; report `answered_by`, or instrument its framework and set `traces`",
            )),
        }
    }
}
