//! The top of the page: the verdict, the figures, and the scores with their intervals.

use std::time::Duration;

use serde::Serialize;

use crate::privacy;
use crate::report::comparison::{self, Figure};
use crate::report::problems::{self, plain};
use crate::report::terminal;
use crate::report::text::{duration, grouped, joined, money, printable};
use crate::results::compare::{Comparison, Outcome};
use crate::results::stats::wilson;
use crate::results::{Results, Scores, Status, Verdict, by_case, counted, percent};

const LISTED_PROBLEMS: usize = 5;

#[derive(Serialize)]
pub struct Overview<'a> {
    verdict: Verdict,
    word: String,
    reasons: Vec<String>,
    run: &'a str,
    /// Only when the baseline's samples are in the page.
    baseline: Option<&'a str>,
    about: Vec<(String, String)>,
    /// Label, value and a note.
    tiles: Vec<(&'static str, String, String)>,
    scores: Vec<Score>,
    comparison: Option<Compared<'a>>,
    problems: Vec<Problem>,
    more_problems: usize,
}

#[derive(Serialize)]
struct Score {
    name: String,
    candidate: Estimate,
    baseline: Option<Estimate>,
    change: String,
}

#[derive(Serialize)]
struct Estimate {
    value: f64,
    interval: [f64; 2],
    text: String,
    about: String,
}

#[derive(Serialize)]
struct Compared<'a> {
    verdict: Outcome,
    title: String,
    baseline: &'a str,
    reasons: Vec<String>,
    paired: String,
    /// Name, baseline, candidate and change.
    costs: Vec<[String; 4]>,
}

#[derive(Serialize)]
struct Problem {
    status: Status,
    message: String,
    place: Option<String>,
    samples: String,
}

impl<'a> Overview<'a> {
    pub fn of(run: &'a Results, baseline: Option<&'a Results>) -> Self {
        let (word, reasons) = (problems::verdict_word(run).into(), problems::reasons(run));
        let (problems, more_problems) = listed_problems(run);
        Self {
            verdict: run.verdict,
            word,
            reasons: reasons.iter().map(|reason| printable(reason).into()).collect(),
            run: &run.run_id,
            baseline: baseline.map(|baseline| &*baseline.run_id),
            about: about(run),
            tiles: tiles(run),
            scores: run
                .comparison
                .as_ref()
                .map_or_else(|| own_scores(run), |compared| paired_scores(run, compared)),
            comparison: run.comparison.as_ref().map(compared),
            problems,
            more_problems,
        }
    }
}

fn about(run: &Results) -> Vec<(String, String)> {
    let crate::results::Plan { source, selection, .. } = &run.plan;
    let revision = source
        .revision
        .as_ref()
        .map(|revision| revision.chars().take(10).collect());
    let dirty = (source.dirty == Some(true)).then(|| "uncommitted changes".into());
    let facts = [
        ("suite", run.evalset.id.clone()),
        ("agent", joined([Some(run.transport.clone()), run.model.name.clone()])),
        ("source", joined([source.branch.clone(), revision, dirty])),
        (
            "only",
            joined(selection.scenarios.iter().chain(&selection.tags).cloned().map(Some)),
        ),
        ("started", run.started_at.strftime("%F %R UTC").to_string()),
    ];
    let labels = run.labels.iter().map(|(name, value)| (name.as_str(), value.clone()));
    let facts = facts.into_iter().chain(labels).filter(|(_, value)| !value.is_empty());
    facts
        .map(|(name, value)| (printable(name).into(), printable(&privacy::mask(&value)).into()))
        .collect()
}

fn tiles(run: &Results) -> Vec<(&'static str, String, String)> {
    let summary = &run.summary;
    let count = |count: usize| grouped(count as u64);
    let lost = [
        (summary.failed, "failed"),
        (summary.errors, "not graded"),
        (summary.missing, "not run"),
    ];
    let lost = joined(lost.map(|(samples, what)| (samples > 0).then(|| format!("{} {what}", count(samples)))));
    let time = |ms: u64| duration(Duration::from_millis(ms));
    let calls = summary
        .usage
        .model_calls
        .map(|calls| counted(calls as usize, "model call"));
    let tiles = [
        Some((
            "Pass rate",
            percent(summary.pass_rate),
            format!("the gate asks for {}", percent(run.gate.min_pass_rate)),
        )),
        Some((
            "Samples passed",
            format!("{} of {}", count(summary.passed), count(run.expected_case_samples)),
            lost,
        )),
        terminal::repeats(run).map(|repeats| ("Flaky cases", count(summary.flaky.len()), repeats)),
        summary
            .usage
            .total_tokens
            .map(|tokens| ("Tokens", grouped(tokens), calls.unwrap_or_default())),
        summary
            .cost
            .map(|cost| ("Cost", money(cost), "at the suite's prices".into())),
        summary
            .duration_p50_ms
            .zip(summary.duration_p95_ms)
            .map(|(p50, p95)| ("Median time", time(p50), format!("p95 {}", time(p95)))),
    ];
    tiles.into_iter().flatten().collect()
}

/// As for the pass rate, the case is the unit: its repeats are not independent.
fn estimate(value: f64, cases: usize) -> Estimate {
    let interval = wilson(value, cases.max(1));
    let [low, high] = interval.map(percent);
    let about = format!("95% interval {low} to {high}, from {}", counted(cases, "case"));
    Estimate {
        value,
        interval,
        text: percent(value),
        about,
    }
}

/// How many cases have each score, leaving out those that a comparison could not pair.
fn cases_by_score(run: &Results) -> Scores<usize> {
    let mut counts = Scores::default();
    let is_counted = |id: &str| {
        run.comparison
            .as_ref()
            .is_none_or(|compared| compared.why_unpaired(id).is_none())
    };
    for rows in by_case(&run.cases).filter(|rows| is_counted(&rows[0].id)) {
        Scores::mean_of(rows)
            .iter()
            .for_each(|(name, _)| *counts.entry(name, 0) += 1);
    }
    counts
}

fn own_scores(run: &Results) -> Vec<Score> {
    let (summary, counts) = (&run.summary, cases_by_score(run));
    let scores = summary
        .scores
        .iter()
        .map(|(name, mean)| (name, *mean, counts.get(name).copied().unwrap_or_default()));
    let pass_rate = ("pass rate", summary.pass_rate, summary.case_consistency.len());
    let score = |(name, mean, cases): (&str, f64, usize)| Score {
        name: name.into(),
        candidate: estimate(mean, cases),
        baseline: None,
        change: String::new(),
    };
    // Errors and missing samples count against the pass rate, and an interval around that would mean nothing.
    scores
        .chain((summary.errors + summary.missing == 0).then_some(pass_rate))
        .map(score)
        .collect()
}

fn paired_scores(run: &Results, comparison: &Comparison) -> Vec<Score> {
    let (counts, paired) = (cases_by_score(run), comparison.paired_cases);
    let changes = comparison
        .scores
        .iter()
        .map(|(name, change)| (change, counts.get(name).map_or(paired, |n| paired.min(*n))));
    let changes = changes.chain([(&comparison.pass_rate, paired)]);
    let scores = changes
        .zip(comparison::figures(comparison))
        .map(|((change, cases), figure)| Score {
            name: figure.name,
            candidate: estimate(change.candidate, cases),
            baseline: Some(estimate(change.baseline, cases)),
            change: figure.change,
        });
    scores.collect()
}

fn compared(comparison: &Comparison) -> Compared<'_> {
    let reasons = comparison::reasons(comparison);
    // The scores and the pass rate come first, and are in the chart.
    let costs = comparison::figures(comparison)
        .into_iter()
        .skip(comparison.scores.iter().count() + 1);
    Compared {
        verdict: comparison.verdict,
        title: plain(&comparison::verdict(comparison)),
        baseline: &comparison.baseline.run_id,
        reasons: reasons.map(|reason| printable(&reason).into()).collect(),
        paired: counted(comparison.paired_cases, "paired case"),
        costs: costs
            .map(
                |Figure {
                     name,
                     baseline,
                     candidate,
                     change,
                 }| [name, baseline, candidate, change],
            )
            .collect(),
    }
}

/// The checks and errors that hit the most samples, and how many more there are.
fn listed_problems(run: &Results) -> (Vec<Problem>, usize) {
    let checks = problems::failed_checks(run).into_iter().map(|check| {
        let place = format!("{}:{}", printable(&check.failure.file), check.failure.line);
        (
            Status::Failed,
            check.failure.message.as_str(),
            Some(place),
            check.rows.len(),
        )
    });
    let errors = problems::errors(run)
        .into_iter()
        .map(|error| (Status::Error, error.message, None, error.rows.len()));
    let mut all: Vec<_> = checks.chain(errors).collect();
    all.sort_by_key(|(.., samples)| std::cmp::Reverse(*samples));
    let more = all.len().saturating_sub(LISTED_PROBLEMS);
    let listed = all
        .into_iter()
        .take(LISTED_PROBLEMS)
        .map(|(status, message, place, samples)| Problem {
            status,
            message: printable(message).into(),
            place,
            samples: counted(samples, "sample"),
        });
    (listed.collect(), more)
}
