//! `grounded`: ids, amounts and the like in the answer are not made up.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grade, Rule, TurnView, compiled, entry};
use crate::conversation::{CallStatus, Event, Fault, Input, ToolCall};
use crate::matcher::{Pattern, fold, for_each_text, normalize};
use crate::setting::List;

/// Whatever matches these patterns in the answer must also be in a user message or tool result so far.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Grounded(List<Pattern>);

impl Rule for Grounded {
    fn score(&self) -> &'static str {
        "groundedness"
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let mut sources = String::new();
        for turn in seen.so_far() {
            let is_graded = std::ptr::eq(turn, seen.turn);
            if let Input::User(text) = &turn.input {
                add_source(&mut sources, text);
            }
            let mut answer = "";
            for event in &turn.events {
                match event {
                    Event::Answer(speech) => answer = &speech.text,
                    Event::Call(call) | Event::Resumed(call) => {
                        call.result
                            .iter()
                            .for_each(|result| for_each_text(result, &mut |text| add_source(&mut sources, text)));
                    }
                    // A user who repeats what the agent made up is no source for it.
                    Event::User(text) => {
                        match self.grade(if is_graded { std::mem::take(&mut answer) } else { "" }, &sources, seen)? {
                            Grade { miss: None, .. } => add_source(&mut sources, text),
                            failed => return Ok(failed),
                        }
                    }
                    _ => {}
                }
            }
        }
        self.grade(seen.turn.answer(), &sources, seen)
    }
}

impl Grounded {
    fn grade(&self, answer: &str, sources: &str, seen: &TurnView) -> Result<Grade, Fault> {
        let answer = normalize(answer);
        for (pattern, number) in self.0.iter().zip(1..) {
            let regex = compiled(pattern)?;
            // A group named `value` picks the part that needs a source, such as an amount without its currency.
            let claims = regex
                .captures_iter(&answer)
                .filter_map(|found| found.name("value").or(found.get(0)));
            let claims: BTreeSet<&str> = claims
                .map(|claim| claim.as_str().trim())
                .filter(|claim| !claim.is_empty())
                .collect();
            let Some(claim) = first_without_source(&claims, sources)? else {
                continue;
            };
            let hides_result = |call: &ToolCall| call.result.is_none() && call.status == CallStatus::Made;
            if seen
                .so_far()
                .any(|turn| !turn.known.all_calls() || turn.calls().any(hides_result))
            {
                return Err(Fault::ungradable("the agent does not show its tools' results"));
            }
            let message = format!("a match of {} has no source", entry("pattern", number, &self.0));
            let grade = Grade::fail(
                message,
                &format!("each match of {pattern} is in a user message or tool result"),
                &answer,
            );
            return Ok(grade.with_note(&format!("{claim:?} is in none")));
        }
        Ok(Grade::PASS)
    }
}

fn add_source(sources: &mut String, text: &str) {
    sources.extend([&fold(text), "\n"]);
}

/// A claim must stand whole in `sources`: `INC-1` is not in `INC-101`, nor `5` in `1.5`.
fn first_without_source<'a>(claims: &BTreeSet<&'a str>, sources: &str) -> Result<Option<&'a str>, Fault> {
    let search = AhoCorasick::new(claims.iter().map(|claim| fold(claim)))
        .map_err(|_| Fault::ungradable("the answer has too many matches"))?;
    let mut has_source = vec![false; claims.len()];
    for found in search.find_overlapping_iter(sources) {
        let (before, claim, after) = (
            &sources[..found.start()],
            &sources[found.range()],
            &sources[found.end()..],
        );
        has_source[found.pattern()] |=
            !runs_on(claim.chars().next(), before.chars().rev()) && !runs_on(claim.chars().next_back(), after.chars());
    }
    Ok(claims
        .iter()
        .zip(has_source)
        .find(|(_, has_source)| !has_source)
        .map(|(claim, _)| *claim))
}

fn runs_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    match (edge, beyond.next()) {
        (Some(edge), Some('.' | ',')) if edge.is_ascii_digit() => {
            beyond.next().is_some_and(|next| next.is_ascii_digit())
        }
        (Some(edge), Some(next)) => {
            edge.is_ascii_digit() && next.is_ascii_digit() || edge.is_ascii_alphabetic() && next.is_ascii_alphabetic()
        }
        _ => false,
    }
}
