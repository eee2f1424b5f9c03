//! `grounded`: ids, amounts and the like in the answer are not made up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::grade::{Grade, entry, too_large};
use super::rule::Rule;
use super::sources::Sources;
use crate::conversation::{Event, Fault};
use crate::matcher::{Pattern, normalize};
use crate::setting::List;

/// Whatever matches these patterns in the answer must also be in a user message or tool result so far.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Grounded(List<Pattern>);

impl Rule for Grounded {
    fn score(&self) -> &'static str {
        "groundedness"
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let (input, events) = seen.story();
        let mut sources = Sources::default();
        sources.add_input(input);
        // An answer is checked before the user's next message, since one that repeats it is no source for it.
        for exchange in events.chunk_by(|_, next| !matches!(next, Event::User(_))) {
            sources.add_events(exchange);
            if let Some(answer) = last_answer(exchange) {
                let has_source = |claim: &str| sources.hold(claim) || seen.was_told_earlier(claim);
                if let Some(failure) = self.first_without_source(answer, has_source)? {
                    seen.need_all_sources();
                    return Ok(failure);
                }
            }
        }
        Ok(Grade::PASS)
    }
}

impl Grounded {
    fn first_without_source(&self, answer: &str, has_source: impl Fn(&str) -> bool) -> Result<Option<Grade>, Fault> {
        let normalized = normalize(answer);
        for (at, pattern) in self.0.iter().enumerate() {
            // A group named `value` picks the part that needs a source, such as an amount without its currency.
            for found in pattern.values_in(&normalized).map_err(too_large)? {
                let claim = found.trim();
                if !claim.is_empty() && !has_source(claim) {
                    let message = format!("a match of {} has no source", entry("pattern", at, &self.0));
                    let expected = format!("each match of {pattern} is in a user message or tool result");
                    let failure = Grade::fail(message, &expected, answer);
                    return Ok(Some(failure.with_note(&format!("\"{claim}\" is in none"))));
                }
            }
        }
        Ok(None)
    }
}

fn last_answer(events: &[Event]) -> Option<&str> {
    events.iter().rev().find_map(|event| match event {
        Event::Answer(speech) => Some(speech.text.as_str()),
        _ => None,
    })
}
