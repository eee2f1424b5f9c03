//! `grounded`: ids, amounts and the like in the answer are not made up.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::grade::{Grade, entry, too_large};
use super::rule::Rule;
use crate::conversation::{Event, Fault, Input, Turn};
use crate::matcher::{Pattern, fold, for_each_text, normalize};
use crate::setting::List;

/// Whatever matches these patterns in the answer must also be in a user message or tool result so far.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Grounded(List<Pattern>);

impl Rule for Grounded {
    fn score(&self) -> &'static str {
        "groundedness"
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let claims = self.claims(seen)?;
        if claims.is_empty() {
            return Ok(Grade::PASS);
        }
        let mut search = Search::new(&claims)?;
        for (turns_back, turn) in seen.turns_backwards().enumerate() {
            search.read_turn(turn, turns_back);
            if search.unsourced == 0 {
                return Ok(Grade::PASS.into_final());
            }
        }
        let unsourced = claims
            .iter()
            .zip(&search.has_source)
            .filter(|(_, has_source)| !**has_source);
        let first = unsourced
            .map(|(claim, _)| claim)
            .min_by_key(|claim| (claim.place, claim.pattern));
        Ok(first.map_or(Grade::PASS, |claim| self.failure(claim)))
    }
}

/// A match in an answer, where it is first stated.
struct Claim<'a> {
    text: String,
    pattern: usize,
    answer: &'a str,
    /// Only an event before this one can be its source. A user who repeats what the agent made up is none.
    place: usize,
}

impl Grounded {
    fn claims<'a>(&self, seen: &Evidence<'a>) -> Result<Vec<Claim<'a>>, Fault> {
        let mut claims = BTreeMap::new();
        for (place, answer) in seen.answers() {
            let normalized = normalize(answer);
            for (at, pattern) in self.0.iter().enumerate() {
                // A group named `value` picks the part that needs a source, such as an amount without its currency.
                for found in pattern.values_in(&normalized).map_err(too_large)? {
                    let text = found.trim();
                    claims.entry(text.to_owned()).or_insert_with(|| Claim {
                        text: text.to_owned(),
                        pattern: at,
                        answer,
                        place,
                    });
                }
            }
        }
        claims.remove("");
        Ok(claims.into_values().collect())
    }

    fn failure(&self, claim: &Claim) -> Grade {
        let message = format!("a match of {} has no source", entry("pattern", claim.pattern, &self.0));
        let expected = format!(
            "each match of {} is in a user message or tool result",
            self.0[claim.pattern]
        );
        Grade::fail(message, &expected, claim.answer).with_note(&format!("\"{}\" is in none", claim.text))
    }
}

/// Looks for all claims at once.
struct Search<'a> {
    claims: &'a [Claim<'a>],
    finder: AhoCorasick,
    has_source: Vec<bool>,
    unsourced: usize,
}

impl<'a> Search<'a> {
    fn new(claims: &'a [Claim<'a>]) -> Result<Self, Fault> {
        let finder = AhoCorasick::new(claims.iter().map(|claim| fold(&claim.text)))
            .map_err(|_| Fault::ungradable("the answer has too many matches"))?;
        Ok(Self {
            claims,
            finder,
            has_source: vec![false; claims.len()],
            unsourced: claims.len(),
        })
    }

    fn read_turn(&mut self, turn: &Turn, turns_back: usize) {
        if let Input::User(text) = &turn.input {
            self.read(text, None);
        }
        for (at, event) in turn.events.iter().enumerate() {
            let place = if turns_back == 0 { Some(at) } else { None };
            if let Event::User(text) = event {
                self.read(text, place);
            } else if let Some(result) = event.call().and_then(|call| call.result.as_ref()) {
                for_each_text(result, &mut |text| self.read(text, place));
            }
        }
    }

    /// `place` is among the events of the turn that is graded, or `None` for a text before them all.
    fn read(&mut self, text: &str, place: Option<usize>) {
        let source = fold(text);
        for found in self.finder.find_overlapping_iter(&source) {
            let at = found.pattern().as_usize();
            if !self.has_source[at] && place < Some(self.claims[at].place) && stands_whole(&source, found.range()) {
                self.has_source[at] = true;
                self.unsourced -= 1;
            }
        }
    }
}

/// `INC-1` is not in `INC-101`, nor `5` in `1.5`.
fn stands_whole(source: &str, found: std::ops::Range<usize>) -> bool {
    let before = source[..found.start].chars().rev();
    let after = source[found.end..].chars();
    let claim = &source[found];
    !runs_on(claim.chars().next(), before) && !runs_on(claim.chars().next_back(), after)
}

/// Whether the word or number that ends in `edge` goes on `beyond` it.
fn runs_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    match (edge, beyond.next()) {
        (Some('0'..='9'), Some('.' | ',')) => beyond.next().is_some_and(|next| next.is_ascii_digit()),
        (Some('0'..='9'), Some(next)) => next.is_ascii_digit(),
        (Some(edge), Some(next)) => edge.is_ascii_alphabetic() && next.is_ascii_alphabetic(),
        _ => false,
    }
}
