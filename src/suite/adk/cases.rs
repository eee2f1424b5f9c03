//! Turns an ADK eval case and a config's criteria into one of our cases.

use std::sync::Arc;

use super::config::{Config, Criterion, Metric, Scope};
use super::model::{AdkRubric, EvalCase, EvalTurn, RecordedCall};
use crate::matcher::{Keys, Matcher};
use crate::score::Check;
use crate::score::judge::Rubric;
use crate::score::similarity::SimilarTo;
use crate::score::trajectory::{ExpectedCall, Tools};
use crate::setting::{Rate, Short, Text};
use crate::suite::case::{Case, Checks, Dialogue, Scenario, Step};
use crate::suite::file::Source;

pub fn build(case: EvalCase, config: &Config, source: &Source, suite_checks: &[Arc<Check>]) -> Case {
    let mut judged = CaseChecks {
        every_turn: suite_checks.to_vec(),
        whole: Vec::new(),
    };
    for rubric in &case.rubrics {
        judged.add(rubric, criterion_for(rubric, config));
    }
    for criterion in &config.criteria {
        judged.add_criterion(criterion);
    }
    let dialogue = match case.simulated_user {
        Some(mut user) => {
            user.max_turns = config.max_turns.or(user.max_turns);
            Dialogue::Simulated(user.into())
        }
        None => Dialogue::Scripted(case.turns.into_iter().map(|turn| step(turn, config, source)).collect()),
    };
    let scenario = Arc::new(Scenario {
        tags: vec![source.stem()],
        ..Scenario::new(case.id.clone(), source.at(case.line))
    });
    let setup = Arc::new(case.setup);
    Case::new(
        case.id,
        scenario,
        setup,
        dialogue,
        judged.every_turn.into(),
        judged.whole,
    )
}

/// The checks that belong to no one turn.
struct CaseChecks {
    every_turn: Checks,
    whole: Checks,
}

impl CaseChecks {
    fn add(&mut self, rubric: &AdkRubric, criterion: Option<&Criterion>) {
        let check = Arc::new(rubric_check(rubric, criterion));
        match criterion.map(|criterion| criterion.metric) {
            Some(Metric::Rubrics(_, Scope::Turn) | Metric::Judged(_, Scope::Turn)) => self.every_turn.push(check),
            _ => self.whole.push(check),
        }
    }

    fn add_criterion(&mut self, criterion: &Criterion) {
        for rubric in &criterion.rubrics {
            self.add(rubric, Some(criterion));
        }
        if let Metric::Judged(wording, _) = criterion.metric {
            let rubric = AdkRubric {
                text: Text::fixed(wording),
                kind: None,
                location: criterion.threshold.location.clone(),
            };
            self.add(&rubric, Some(criterion));
        }
    }
}

fn step(turn: EvalTurn, config: &Config, source: &Source) -> Step {
    let mut checks = Vec::new();
    for criterion in &config.criteria {
        checks.extend(against_recording(criterion, &turn, source));
    }
    for rubric in &turn.rubrics {
        checks.push(rubric_check(rubric, criterion_for(rubric, config)));
    }
    checks.extend(turn.checks);
    Step {
        input: turn.input,
        follow_up: turn.follow_up,
        attachments: turn.attachments,
        checks: checks.into_iter().map(Arc::new).collect(),
        line: turn.line,
    }
}

/// The check that compares a turn with what the file recorded for it, if it recorded that.
fn against_recording(criterion: &Criterion, turn: &EvalTurn, source: &Source) -> Option<Check> {
    let check = match criterion.metric {
        Metric::Trajectory { order, ignore_args } => {
            let trajectory = turn.trajectory.as_ref()?;
            let expected = |call: &RecordedCall| ExpectedCall {
                name: call.name.clone(),
                args: if ignore_args {
                    None
                } else {
                    Some(Matcher::literal(call.args.clone()))
                },
                args_match: Some(Keys::Exact),
            };
            let tools = Tools {
                calls: trajectory.calls.iter().map(expected).map(Into::into).collect(),
                order,
                as_adk: true,
            };
            Check::rule(criterion.key, source.at(trajectory.line), tools)
        }
        Metric::Similarity => {
            let reference = turn.reference.as_ref()?;
            let similar = SimilarTo {
                text: reference.text.clone(),
                min: Rate::new(criterion.threshold.min),
            };
            Check::rule(criterion.key, source.at(reference.line), Short(similar))
        }
        Metric::JudgedMatch => {
            let reference = turn.reference.as_ref()?;
            let rubric = Rubric::agreeing_with(reference.text.clone());
            Check::judged(criterion.key, source.at(reference.line), rubric)
        }
        Metric::Rubrics(..) | Metric::Judged(..) => return None,
    };
    Some(check.held_to(criterion.threshold.clone()))
}

/// The criterion whose threshold a case's or turn's own rubric counts toward.
fn criterion_for<'a>(rubric: &AdkRubric, config: &'a Config) -> Option<&'a Criterion> {
    config.criteria.iter().find(|criterion| match criterion.metric {
        Metric::Rubrics(kind, _) => rubric.kind.as_ref().is_none_or(|own| own == kind),
        _ => false,
    })
}

/// A rubric that no criterion claims must be met by itself.
fn rubric_check(rubric: &AdkRubric, criterion: Option<&Criterion>) -> Check {
    let location = rubric.location.clone();
    let rubric = Rubric {
        rubric: rubric.text.clone(),
        reference: None,
    };
    match criterion {
        Some(criterion) => Check::judged(criterion.key, location, rubric).held_to(criterion.threshold.clone()),
        None => Check::judged("rubrics", location, rubric),
    }
}
