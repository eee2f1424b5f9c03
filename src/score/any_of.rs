//! `any_of`: one of several blocks of checks holds.

use std::borrow::Cow;

use super::grade::{Grade, Miss};
use super::judge;
use crate::conversation::Fault;

pub const SCORE: &str = "any_of";

/// A check's grade, or why it has none.
type Outcome = Result<Grade, Fault>;

/// The score that all its checks share, if they do. One that the judge takes part in has the judge's.
pub fn score_of(scores: &[Cow<'static, str>]) -> Cow<'static, str> {
    if scores.iter().any(|score| score == judge::SCORE) {
        return judge::SCORE.into();
    }
    match scores {
        [first, rest @ ..] if rest.iter().all(|score| score == first) => first.clone(),
        _ => SCORE.into(),
    }
}

/// A block holds if all its checks do. One that fails decides, even if another could not be graded.
pub fn all(outcomes: &[Outcome]) -> Outcome {
    let grades = || outcomes.iter().flatten();
    let lowest = grades().map(|grade| grade.value).fold(1.0, f64::min);
    let failures = grades().filter(|grade| grade.miss.is_some());
    if let Some(failed) = failures.min_by_key(|grade| grade.is_opinion) {
        return Ok(failed.clone().with_value(lowest));
    }
    match outcomes.iter().find_map(|outcome| outcome.as_ref().err()) {
        Some(fault) => Err(fault.clone()),
        None => Ok(Grade::PASS.with_value(lowest)),
    }
}

/// One block that holds decides. Without one, a block that could not be graded might have held.
pub fn any(blocks: Vec<Outcome>) -> Outcome {
    let holding = blocks.iter().flatten().filter(|grade| grade.miss.is_none());
    if let Some(best) = holding.map(|grade| grade.value).reduce(f64::max) {
        return Ok(Grade::PASS.with_value(best));
    }
    let failures = blocks.into_iter().collect::<Result<Vec<Grade>, Fault>>()?;
    Ok(none_holds(&failures))
}

pub fn none_holds(failures: &[Grade]) -> Grade {
    let misses: Vec<&Miss> = failures.iter().filter_map(|grade| grade.miss.as_ref()).collect();
    let joined = |part: fn(&Miss) -> &str, separator: &str| {
        let mut parts: Vec<&str> = misses.iter().map(|miss| part(miss)).collect();
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        parts.join(separator)
    };
    let reasons: Vec<String> = (1..)
        .zip(&misses)
        .map(|(number, miss)| format!("({number}) {}", miss.message))
        .collect();
    let grade = Grade::fail(
        format!("no alternative holds: {}", reasons.join(", ")),
        &joined(|miss| &miss.expected, "\nor "),
        &joined(|miss| &miss.actual, "\n"),
    );
    let best = failures.iter().map(|grade| grade.value).fold(0.0, f64::max);
    let grade = grade.opinion_if(failures.iter().any(|grade| grade.is_opinion));
    grade.with_value(best).with_note(&joined(|miss| &miss.note, "\n"))
}
