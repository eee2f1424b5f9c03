//! `contains`, `not_contains`, `equals` and `regex`: the text of the final answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grade, Rule, TurnView, compiled, entry};
use crate::conversation::Fault;
use crate::matcher::{Pattern, fold, normalize};
use crate::setting::{List, Text};

/// What a key asks of an answer. An empty answer fails, whatever that is.
trait AnswerRule {
    /// The first entry that `answer` does not satisfy: what is wrong, and what was expected.
    fn first_miss(&self, answer: &str) -> Result<Option<(String, String)>, Fault>;
}

impl<T: AnswerRule + Send + Sync> Rule for T {
    fn score(&self) -> &'static str {
        "answer"
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let answer = seen.turn.answer();
        Ok(match self.first_miss(answer)? {
            miss if answer.trim().is_empty() => Grade::fail(
                "the answer is empty",
                &miss.map_or("an answer".into(), |(_, expected)| expected),
                "no answer",
            ),
            Some((message, expected)) => Grade::fail(message, &expected, answer),
            None => Grade::PASS,
        })
    }
}

/// Texts that must all be in the answer. Case is ignored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Contains(pub List<Text>);

impl AnswerRule for Contains {
    fn first_miss(&self, answer: &str) -> Result<Option<(String, String)>, Fault> {
        let answer = fold(answer);
        let missing = self.0.iter().zip(1..).find(|(text, _)| !answer.contains(&fold(text)));
        Ok(missing.map(|(text, number)| {
            (
                format!("the answer lacks {}", entry("expected text", number, &self.0)),
                format!("contains {:?}", &**text),
            )
        }))
    }
}

/// Texts that must not be in the answer. Case is ignored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NotContains(List<Text>);

impl AnswerRule for NotContains {
    fn first_miss(&self, answer: &str) -> Result<Option<(String, String)>, Fault> {
        let answer = fold(answer);
        let present = self.0.iter().zip(1..).find(|(text, _)| answer.contains(&fold(text)));
        Ok(present.map(|(text, number)| {
            (
                format!("the answer holds {}", entry("unwanted text", number, &self.0)),
                format!("does not contain {:?}", &**text),
            )
        }))
    }
}

/// The whole answer, apart from white space around it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Equals(Text);

impl AnswerRule for Equals {
    fn first_miss(&self, answer: &str) -> Result<Option<(String, String)>, Fault> {
        let differs = normalize(answer.trim()) != normalize(self.0.trim());
        Ok(differs.then(|| ("the answer is not the expected text".into(), self.0.to_string())))
    }
}

/// Patterns that must all match somewhere in the answer.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Matches(List<Pattern>);

impl AnswerRule for Matches {
    fn first_miss(&self, answer: &str) -> Result<Option<(String, String)>, Fault> {
        let answer = normalize(answer.trim());
        for (pattern, number) in self.0.iter().zip(1..) {
            if !compiled(pattern)?.is_match(&answer) {
                return Ok(Some((
                    format!("the answer does not match {}", entry("pattern", number, &self.0)),
                    format!("matches {pattern}"),
                )));
            }
        }
        Ok(None)
    }
}
