//! `similar_to`: ROUGE-1 F1, with the tokens that ADK's `response_match_score` uses.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::char::is_combining_mark;

use super::evidence::Evidence;
use super::grade::Grade;
use super::porter;
use super::rule::Rule;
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

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let similarity = rouge_1(&self.text, seen.answer());
        let min = self.min.map_or(0.8, Rate::get);
        if similarity >= min {
            return Ok(Grade::PASS.with_value(similarity));
        }
        let message = format!("the similarity is {similarity:.3}, below {min}");
        Ok(Grade::fail(message, &self.text, seen.answer()).with_value(similarity))
    }

    fn cannot_fail(&self) -> bool {
        self.min.is_some_and(|min| min.get() == 0.0)
    }
}

pub fn rouge_1(reference: &str, answer: &str) -> f64 {
    let reference = tokens(reference);
    let answer = tokens(answer);
    let mut unused: HashMap<&str, usize> = HashMap::new();
    for token in &reference {
        *unused.entry(token).or_default() += 1;
    }
    let mut shared = 0.0;
    for token in &answer {
        if let Some(left @ 1..) = unused.get_mut(token.as_str()) {
            *left -= 1;
            shared += 1.0;
        }
    }
    if shared == 0.0 {
        return 0.0;
    }
    let precision = shared / answer.len() as f64;
    let recall = shared / reference.len() as f64;
    // The order of operations decides the last bit, and so which side of a threshold a score falls.
    2.0 * precision * recall / (precision + recall)
}

pub fn tokens(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    for c in normalize(text).to_lowercase().chars() {
        if !c.is_ascii() && is_combining_mark(c) {
            word.push(c);
            continue;
        }
        if !c.is_alphanumeric() || stands_alone(c) || word.starts_with(stands_alone) {
            end_word(&mut word, &mut words);
        }
        if c.is_alphanumeric() {
            word.push(c);
        }
    }
    end_word(&mut word, &mut words);
    words
}

fn end_word(word: &mut String, words: &mut Vec<String>) {
    let word = std::mem::take(word);
    if word.len() > 3 && word.is_ascii() {
        words.push(porter::stem(word));
    } else if !word.is_empty() {
        words.push(word);
    }
}

/// These scripts put no space between words, so each character, with its marks, is a token.
fn stands_alone(c: char) -> bool {
    matches!(c,
        '\u{4E00}'..='\u{9FFF}' // Chinese
        | '\u{3040}'..='\u{30FF}' // Japanese kana
        | '\u{AC00}'..='\u{D7AF}' // Korean
        | '\u{0E00}'..='\u{0EFF}' // Thai and Lao
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{1000}'..='\u{109F}' // Burmese
    )
}
