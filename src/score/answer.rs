//! `contains`, `not_contains`, `equals` and `regex`: the text of the final answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::grade::{Grade, entry, too_large};
use super::rule::Rule;
use crate::conversation::Fault;
use crate::matcher::{Pattern, fold, normalize};
use crate::setting::{List, Text};

pub(super) const SCORE: &str = "answer";

/// A failure for `message`, unless the answer is empty, which is then the better explanation.
pub(super) fn wrong_answer(message: String, expected: &str, answer: &str) -> Grade {
    if answer.trim().is_empty() {
        empty_answer(expected)
    } else {
        Grade::fail(message, expected, answer)
    }
}

fn empty_answer(expected: &str) -> Grade {
    Grade::fail("the answer is empty", expected, "no answer")
}

/// An empty answer fails, whatever was asked of it.
fn pass_unless_empty(answer: &str) -> Grade {
    if answer.trim().is_empty() {
        empty_answer("an answer")
    } else {
        Grade::PASS
    }
}

/// Texts that must all be in the answer. Case is ignored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Contains(pub List<Text>);

impl Rule for Contains {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let answer = seen.answer();
        let folded = fold(answer);
        let Some(at) = self.0.iter().position(|text| !folded.contains(&fold(text))) else {
            return Ok(pass_unless_empty(answer));
        };
        let message = format!("the answer lacks {}", entry("expected text", at, &self.0));
        Ok(wrong_answer(message, &format!("contains \"{}\"", self.0[at]), answer))
    }
}

/// Texts that must not be in the answer. Case is ignored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NotContains(List<Text>);

impl Rule for NotContains {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let answer = seen.answer();
        let folded = fold(answer);
        let Some(at) = self.0.iter().position(|text| folded.contains(&fold(text))) else {
            return Ok(pass_unless_empty(answer));
        };
        let message = format!("the answer holds {}", entry("unwanted text", at, &self.0));
        let expected = format!("does not contain \"{}\"", self.0[at]);
        Ok(Grade::fail(message, &expected, answer).final_if(seen.answer_is_last()))
    }
}

/// The whole answer, apart from white space around it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Equals(Text);

impl Rule for Equals {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let answer = seen.answer();
        if normalize(answer).trim() == normalize(&self.0).trim() {
            return Ok(pass_unless_empty(answer));
        }
        Ok(wrong_answer(
            "the answer is not the expected text".into(),
            &self.0,
            answer,
        ))
    }
}

/// Patterns that must all match somewhere in the answer.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Matches(List<Pattern>);

impl Rule for Matches {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let answer = seen.answer();
        let normalized = normalize(answer);
        for (at, pattern) in self.0.iter().enumerate() {
            if !pattern.is_match(normalized.trim()).map_err(too_large)? {
                let message = format!("the answer does not match {}", entry("pattern", at, &self.0));
                return Ok(wrong_answer(message, &format!("matches {pattern}"), answer));
            }
        }
        Ok(pass_unless_empty(answer))
    }
}
