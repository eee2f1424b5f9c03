//! Turns an ADK eval case and a config's criteria into one of our cases.

use std::sync::Arc;

use super::config::{Config, Criterion, Metric, Scope};
use super::evalset::{AdkRubric, EvalCase, EvalTurn};
use crate::matcher::{Keys, Matcher};
use crate::score::Check;
use crate::score::judge::Rubric;
use crate::score::similarity::SimilarTo;
use crate::score::trajectory::{ExpectedCall, Tools};
use crate::setting::{Rate, Short, Text};
use crate::suite::case::{Case, Dialogue, Scenario, SimulatedUser, Step};
use crate::suite::file::Source;

pub fn build(case: EvalCase, config: &Config, source: &Source, suite_checks: &Arc<[Arc<Check>]>) -> Case {
    let step = |turn: EvalTurn| {
        let by_criteria: Vec<Check> = config
            .criteria
            .iter()
            .filter_map(|criterion| against_reference(criterion, &turn, source))
            .collect();
        let rubrics = turn
            .rubrics
            .iter()
            .map(|rubric| judged(rubric, criterion_for(rubric, config)));
        let checks = by_criteria
            .into_iter()
            .chain(rubrics)
            .chain(turn.checks)
            .map(Arc::new)
            .collect();
        Step {
            input: turn.input,
            follow_up: turn.follow_up,
            checks,
            line: turn.line,
        }
    };
    let dialogue = match case.simulated_user {
        Some(user) => Dialogue::Simulated(
            SimulatedUser {
                max_turns: config.max_turns.or(user.max_turns),
                ..user
            }
            .into(),
        ),
        None => Dialogue::Scripted(case.turns.into_iter().map(step).collect()),
    };

    let (mut every_turn, mut whole) = (suite_checks.to_vec(), Vec::new());
    let mut add = |rubric: &AdkRubric, criterion: Option<&Criterion>| {
        let is_per_turn = criterion.is_some_and(|criterion| {
            matches!(
                criterion.metric,
                Metric::Rubrics(_, Scope::Turn) | Metric::Judged(_, Scope::Turn)
            )
        });
        if is_per_turn { &mut every_turn } else { &mut whole }.push(Arc::new(judged(rubric, criterion)));
    };
    case.rubrics
        .iter()
        .for_each(|rubric| add(rubric, criterion_for(rubric, config)));
    for criterion in &config.criteria {
        criterion.rubrics.iter().for_each(|rubric| add(rubric, Some(criterion)));
        if let Metric::Judged(wording, _) = criterion.metric {
            add(
                &AdkRubric {
                    text: Text::fixed(wording),
                    kind: None,
                    location: criterion.threshold.location.clone(),
                },
                Some(criterion),
            );
        }
    }

    let scenario = Arc::new(Scenario {
        id: case.id.clone(),
        tags: vec![source.stem()],
        min_pass_rate: None,
        location: source.at(case.line),
    });
    Case::new(
        case.id,
        scenario,
        Arc::new(case.setup),
        dialogue,
        every_turn.into(),
        whole,
    )
}

/// The check that compares a turn with what the file recorded for it. A turn with no reference answer has none on its answer.
fn against_reference(criterion: &Criterion, turn: &EvalTurn, source: &Source) -> Option<Check> {
    let check = match (criterion.metric, turn.reference.clone()) {
        (Metric::Trajectory { order, ignore_args }, _) => {
            let expected = |(name, args): (Text, _)| ExpectedCall {
                name,
                args: (!ignore_args).then(|| Matcher::literal(args)),
                args_match: Some(Keys::Exact),
            };
            Check::rule(
                criterion.key,
                source.at(turn.calls_line),
                Tools {
                    calls: turn.calls.iter().cloned().map(expected).collect(),
                    order,
                    as_adk: true,
                },
            )
        }
        (Metric::Similarity, Some((text, line))) => Check::rule(
            criterion.key,
            source.at(line),
            Short(SimilarTo {
                text,
                min: Rate::new(criterion.threshold.min),
            }),
        ),
        (Metric::JudgedMatch, Some((text, line))) => {
            Check::judged(criterion.key, source.at(line), Rubric::agreeing_with(text))
        }
        _ => return None,
    };
    Some(check.held_to(criterion.threshold.clone()))
}

/// The criterion whose threshold a case's or turn's own rubric counts toward.
fn criterion_for<'a>(rubric: &AdkRubric, config: &'a Config) -> Option<&'a Criterion> {
    config.criteria.iter().find(|criterion| matches!(criterion.metric, Metric::Rubrics(kind, _) if rubric.kind.as_ref().is_none_or(|own| own == kind)))
}

/// A rubric that no criterion claims must be met by itself.
fn judged(rubric: &AdkRubric, criterion: Option<&Criterion>) -> Check {
    let check = Check::judged(
        criterion.map_or("rubrics", |criterion| criterion.key),
        rubric.location.clone(),
        Rubric {
            rubric: rubric.text.clone(),
            reference: None,
        },
    );
    criterion
        .into_iter()
        .fold(check, |check, criterion| check.held_to(criterion.threshold.clone()))
}
