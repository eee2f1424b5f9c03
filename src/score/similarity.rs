//! `similar_to`: ROUGE-1 F1, with the tokens that ADK's `response_match_score` uses.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::char::is_combining_mark;

use super::{Grade, Rule, TurnView, porter};
use crate::conversation::Fault;
use crate::matcher::normalize;
use crate::setting::{MainKey, Rate, Short, Text};

/// The answer shares enough of its words with a reference.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SimilarTo {
    pub text: Text,
    /// The lowest ROUGE-1 F1 that passes. The default is 0.8.
    pub min: Option<Rate>,
}

impl MainKey for SimilarTo {
    const MAIN_KEY: &'static str = "text";
}

impl Rule for Short<SimilarTo> {
    fn score(&self) -> &'static str {
        "similarity"
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let (value, min) = (rouge_1(&self.text, seen.turn.answer()), self.min.map_or(0.8, Rate::get));
        let grade = if value >= min {
            Grade::PASS
        } else {
            Grade::fail(
                format!("the similarity is {value:.3}, below {min}"),
                &self.text,
                seen.turn.answer(),
            )
        };
        Ok(Grade { value, ..grade })
    }
}

pub fn rouge_1(reference: &str, answer: &str) -> f64 {
    let (reference, answer) = (tokens(reference), tokens(answer));
    let mut unused: HashMap<&str, usize> = HashMap::new();
    reference
        .iter()
        .for_each(|token| *unused.entry(token).or_default() += 1);
    let take = |token: &&String| {
        unused
            .get_mut(token.as_str())
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    };
    let shared = answer.iter().filter(take).count() as f64;
    let (precision, recall) = (shared / answer.len() as f64, shared / reference.len() as f64);
    // The order of operations decides the last bit, and so which side of a threshold a score falls.
    if shared == 0.0 {
        0.0
    } else {
        2.0 * precision * recall / (precision + recall)
    }
}

pub fn tokens(text: &str) -> Vec<String> {
    // These scripts put no space between words, so each character, with its marks, is a token.
    let stands_alone = |c: char| matches!(c, '\u{4E00}'..='\u{9FFF}' | '\u{3040}'..='\u{30FF}' | '\u{AC00}'..='\u{D7AF}' | '\u{0E00}'..='\u{0EFF}' | '\u{1780}'..='\u{17FF}' | '\u{1000}'..='\u{109F}');
    let (mut words, mut word, mut is_single) = (Vec::new(), String::new(), false);
    for c in normalize(text).to_lowercase().chars().chain([' ']) {
        let is_mark = !c.is_ascii() && is_combining_mark(c);
        let in_word = c.is_alphanumeric() || is_mark;
        if !is_mark && (!in_word || is_single || stands_alone(c)) && !word.is_empty() {
            let done = std::mem::take(&mut word);
            words.push(if done.len() > 3 && done.is_ascii() {
                porter::stem(done)
            } else {
                done
            });
        }
        if in_word {
            is_single = stands_alone(c) || is_single && is_mark;
            word.push(c);
        }
    }
    words
}
