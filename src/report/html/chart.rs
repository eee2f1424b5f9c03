//! The chart of scores: each mean with its interval, beside the baseline's.

use serde::Serialize;

use crate::report::comparison;
use crate::results::compare::Comparison;
use crate::results::stats::wilson;
use crate::results::{Results, Scores, by_case, counted, percent};

const PASS_RATE: &str = "pass rate";

#[derive(Serialize)]
pub struct Score {
    pub name: String,
    candidate: Estimate,
    baseline: Option<Estimate>,
    change: String,
    /// Only when some errored, since a mean of 100% may then cover very few.
    samples: Option<usize>,
}

#[derive(Serialize)]
struct Estimate {
    value: f64,
    interval: [f64; 2],
    text: String,
    about: String,
}

impl Estimate {
    /// As for the pass rate, the case is the unit: its repeats are not independent.
    fn new(value: f64, cases: usize) -> Self {
        let interval = wilson(value, cases.max(1));
        let [low, high] = interval.map(percent);
        Self {
            value,
            interval,
            text: percent(value),
            about: format!("95% interval {low} to {high}, from {}", counted(cases, "case")),
        }
    }
}

pub fn scores(run: &Results) -> Vec<Score> {
    match &run.comparison {
        Some(comparison) => paired_scores(run, comparison),
        None => own_scores(run),
    }
}

fn own_scores(run: &Results) -> Vec<Score> {
    let summary = &run.summary;
    let counts = cases_by_score(run);
    let score = |name: &str, mean: f64, cases: usize| Score {
        name: name.into(),
        candidate: Estimate::new(mean, cases),
        baseline: None,
        change: String::new(),
        samples: samples_behind(run, name),
    };
    let mut scores = Vec::new();
    for (name, mean) in summary.scores.iter() {
        scores.push(score(name, *mean, counts.get(name).copied().unwrap_or_default()));
    }
    // Errors and missing samples count against the pass rate, and an interval around that would mean nothing.
    if summary.errors + summary.missing == 0 {
        scores.push(score(PASS_RATE, summary.pass_rate, summary.case_consistency.len()));
    }
    scores
}

fn paired_scores(run: &Results, comparison: &Comparison) -> Vec<Score> {
    let counts = cases_by_score(run);
    let paired = comparison.paired_cases;
    let figures = comparison::figures(comparison);
    let mut scores = Vec::new();
    for (name, change) in comparison.scores.iter().chain([(PASS_RATE, &comparison.pass_rate)]) {
        let cases = counts.get(name).map_or(paired, |cases| paired.min(*cases));
        let figure = figures.iter().find(|figure| figure.name == name);
        scores.push(Score {
            name: name.into(),
            candidate: Estimate::new(change.candidate, cases),
            baseline: Some(Estimate::new(change.baseline, cases)),
            change: figure.map(|figure| figure.change.clone()).unwrap_or_default(),
            samples: samples_behind(run, name),
        });
    }
    scores
}

fn samples_behind(run: &Results, score: &str) -> Option<usize> {
    if run.summary.errors == 0 {
        return None;
    }
    run.summary.score_samples.get(score).copied()
}

/// How many cases have each score, leaving out known failures and those that a comparison could not pair.
fn cases_by_score(run: &Results) -> Scores<usize> {
    let mut counts = Scores::default();
    for rows in by_case(&run.cases) {
        let id = &rows[0].id;
        let is_unpaired = run.comparison.as_ref().is_some_and(|it| it.why_unpaired(id).is_some());
        if is_unpaired || run.plan.gate.known_failure(id).is_some() {
            continue;
        }
        for (name, _) in Scores::mean_of(rows).iter() {
            *counts.entry(name, 0) += 1;
        }
    }
    counts
}
