//! The top of the page: the banner, the chart, the comparison, and the lists that lead to cases.

use std::cmp::Reverse;

use serde::Serialize;

use super::banner::Banner;
use super::chart::{self, Score};
use crate::conversation::SpanKind;
use crate::report::comparison;
use crate::report::findings::{Findings, RootCause, Timing};
use crate::report::problems::{self, FailedCheck, plain};
use crate::report::text::{duration, grouped, printable};
use crate::results::compare::{Comparison, Outcome};
use crate::results::{Failure, KnownFailureSummary, Results, Status, counted, percent};

const LISTED_PROBLEMS: usize = 5;

#[derive(Serialize)]
pub struct Overview<'a> {
    banner: Banner<'a>,
    scores: Vec<Score>,
    comparison: Option<Compared>,
    problems: Vec<Problem>,
    more_problems: usize,
    warnings: Vec<Problem>,
    known_failures: Vec<KnownFailure>,
    tags: Vec<Tag>,
    root_causes: Vec<Problem>,
    slowest: Vec<Hop<'a>>,
}

#[derive(Serialize)]
struct Compared {
    verdict: Outcome,
    title: String,
    reasons: Vec<String>,
    paired: String,
    /// The figures that the chart does not have.
    costs: Vec<Cost>,
}

#[derive(Serialize)]
struct Cost {
    name: String,
    baseline: String,
    candidate: String,
    change: String,
}

#[derive(Serialize)]
struct Problem {
    /// Each sample that had the problem lists this.
    key: String,
    /// Its look. What did not fail a sample looks as an error does.
    status: Status,
    message: String,
    place: Option<String>,
    samples: usize,
}

#[derive(Serialize)]
struct KnownFailure {
    scenario: String,
    reason: String,
    outcome: String,
    now_passes: bool,
}

#[derive(Serialize)]
struct Tag {
    name: String,
    pass_rate: String,
    /// Empty if the gate sets none.
    minimum: String,
    is_below_minimum: bool,
}

/// A model or tool, and how long its calls took.
#[derive(Serialize)]
struct Hop<'a> {
    kind: SpanKind,
    name: &'a str,
    calls: String,
    p50: String,
    p95: String,
    slowest_case: String,
    slowest_sample: u32,
}

impl<'a> Overview<'a> {
    pub fn of(run: &Results, findings: &'a Findings, resume: &'a str) -> Self {
        let scores = chart::scores(run);
        let mut problems = commonest_problems(run);
        let more_problems = problems.len().saturating_sub(LISTED_PROBLEMS);
        problems.truncate(LISTED_PROBLEMS);
        Self {
            banner: Banner::of(run, resume),
            comparison: run.comparison.as_ref().map(|comparison| compared(comparison, &scores)),
            scores,
            problems,
            more_problems,
            warnings: warnings(run),
            known_failures: run.summary.known_failures.iter().map(known_failure).collect(),
            tags: tags(run),
            root_causes: findings.root_causes().into_iter().map(root_cause).collect(),
            slowest: findings.slowest().into_iter().map(hop).collect(),
        }
    }
}

fn compared(comparison: &Comparison, charted: &[Score]) -> Compared {
    let mut costs = Vec::new();
    for figure in comparison::figures(comparison) {
        if charted.iter().all(|score| score.name != figure.name) {
            costs.push(Cost {
                name: figure.name,
                baseline: figure.baseline,
                candidate: figure.candidate,
                change: figure.change,
            });
        }
    }
    let reasons = comparison::reasons(comparison);
    Compared {
        verdict: comparison.verdict,
        title: plain(&comparison::verdict(comparison)),
        reasons: reasons.map(|reason| printable(&reason).into()).collect(),
        paired: counted(comparison.paired_cases, "paired case"),
        costs,
    }
}

/// The checks and errors, those that hit the most samples first.
fn commonest_problems(run: &Results) -> Vec<Problem> {
    let mut all = Vec::new();
    for check in problems::failed_checks(run) {
        all.push(missed_check(check, Status::Failed));
    }
    for error in problems::errors(run) {
        all.push(Problem {
            key: printable(error.message).into(),
            status: Status::Error,
            message: printable(error.message).into(),
            place: None,
            samples: error.rows.len(),
        });
    }
    all.sort_by_key(|problem| Reverse(problem.samples));
    all
}

fn warnings(run: &Results) -> Vec<Problem> {
    let commonest = problems::warnings(run).into_iter().take(LISTED_PROBLEMS);
    commonest.map(|check| missed_check(check, Status::Error)).collect()
}

fn missed_check(check: FailedCheck, status: Status) -> Problem {
    Problem {
        key: check_key(check.failure),
        status,
        message: printable(&check.failure.message).into(),
        place: Some(problems::place(check.failure)),
        samples: check.rows.len(),
    }
}

fn known_failure(known: &KnownFailureSummary) -> KnownFailure {
    KnownFailure {
        scenario: printable(&known.scenario).into(),
        reason: printable(&known.reason).into(),
        outcome: problems::known_outcome(known),
        now_passes: known.now_passes,
    }
}

/// As for the run's own pass rate, samples that never ran would make each look like a collapse.
fn tags(run: &Results) -> Vec<Tag> {
    let mut tags = Vec::new();
    if run.summary.missing > 0 {
        return tags;
    }
    for (name, tag) in problems::tags_worst_first(&run.summary) {
        tags.push(Tag {
            name: printable(name).into(),
            pass_rate: percent(tag.pass_rate),
            minimum: tag.minimum_pass_rate.map(percent).unwrap_or_default(),
            is_below_minimum: tag.minimum_pass_rate.is_some_and(|minimum| tag.pass_rate < minimum),
        });
    }
    tags
}

fn root_cause(cause: RootCause) -> Problem {
    Problem {
        key: root_cause_key(cause.name),
        status: Status::Error,
        message: cause.name.into(),
        place: None,
        samples: cause.samples,
    }
}

fn hop(timing: Timing) -> Hop {
    Hop {
        kind: timing.kind,
        name: timing.name,
        calls: grouped(timing.calls as u64),
        p50: duration(timing.p50),
        p95: duration(timing.p95),
        slowest_case: printable(&timing.slowest.case).into(),
        slowest_sample: timing.slowest.sample,
    }
}

pub fn check_key(failure: &Failure) -> String {
    format!("{} at {}", failure.check, problems::place(failure))
}

pub fn root_cause_key(name: &str) -> String {
    format!("root cause {name}")
}
