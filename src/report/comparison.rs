//! A comparison in reading order: the verdict and why, scores, pass rate, cost, and the cases that moved.

use std::time::Duration;

use console::{StyledObject, style};

use super::text::{duration, fact, joined, line, money, printable, tokens};
use crate::results::compare::{Change, Comparison, Moved, Outcome};
use crate::results::stats::Passes;
use crate::results::{counted, percent, some_of};

const LISTED_CASES: usize = 20;

/// A line of the table of figures, as every format shows it.
pub struct Figure {
    pub name: String,
    pub baseline: String,
    pub candidate: String,
    /// Empty when there is no change.
    pub change: String,
}

impl Figure {
    fn new(name: &str, values: Change, show: fn(f64) -> String, change: String) -> Self {
        let baseline = show(values.baseline);
        let candidate = show(values.candidate);
        Self {
            name: name.into(),
            change: if baseline == candidate { String::new() } else { change },
            baseline,
            candidate,
        }
    }

    fn share(name: &str, values: Change) -> Self {
        Self::new(name, values, percent, format!("{} points", points(values.delta())))
    }

    fn amount(name: &str, values: Option<Change>, show: fn(f64) -> String) -> Option<Self> {
        let values = values?;
        let growth = if values.baseline > 0.0 {
            format!("{:+.1}%", values.growth() * 100.0)
        } else {
            String::new()
        };
        Some(Self::new(name, values, show, growth))
    }
}

pub fn points(change: f64) -> String {
    format!("{:+.1}", change * 100.0)
}

pub fn mean_time(milliseconds: f64) -> String {
    duration(Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default())
}

/// The scores, then the pass rate, then what a sample costs.
pub fn figures(comparison: &Comparison) -> Vec<Figure> {
    let mut figures = Vec::new();
    if comparison.paired_cases == 0 {
        return figures;
    }
    for (name, values) in comparison.scores.iter() {
        figures.push(Figure::share(name, *values));
    }
    figures.push(Figure::share("pass rate", comparison.pass_rate));

    let hundredths = |mean| format!("{mean:.2}");
    let retries = comparison.retries.filter(|retries| *retries != Change::default());
    let amounts = [
        Figure::amount("tokens per sample", comparison.tokens, |mean| format!("{mean:.0}")),
        Figure::amount("model calls per sample", comparison.model_calls, hundredths),
        Figure::amount("retries per sample", retries, hundredths),
        Figure::amount("time per sample", comparison.duration_ms, mean_time),
        Figure::amount("cost per sample", comparison.cost, money),
    ];
    figures.extend(amounts.into_iter().flatten());
    figures
}

/// The lines under the verdict: why, and then what else a reader should know.
pub fn reasons(comparison: &Comparison) -> impl Iterator<Item = String> {
    let mut lines = comparison.reasons.clone();
    lines.extend(interval(comparison));
    if let Some(sampling) = &comparison.sampling {
        let samples = counted(sampling.samples, "sample");
        lines.push(format!(
            "Sampling stopped after {samples}, because {}.",
            sampling.stopped_because
        ));
    }
    lines.extend(extra_spending(comparison));
    lines.extend(blind_spot(comparison));
    if !comparison.identical.is_empty() {
        let cases = counted(comparison.identical.len(), "case");
        lines.push(format!(
            "Identical in replay: {cases}. Replay cannot see a provider change its model."
        ));
    }
    if !comparison.partly_compared.is_empty() {
        let cases = some_of(&comparison.partly_compared);
        lines.push(format!("Compared only on the checks that both runs have: {cases}."));
    }
    if !comparison.regraded_scores.is_empty() {
        let scores = some_of(&comparison.regraded_scores);
        lines.push(format!(
            "Another judge or script gave these scores, so they were left out: {scores}."
        ));
    }
    if !comparison.gate_loosened.is_empty() {
        lines.push(format!("The gate asks less: {}.", comparison.gate_loosened.join("; ")));
    }
    lines.into_iter()
}

fn interval(comparison: &Comparison) -> Option<String> {
    let [low, high] = comparison.pass_rate_delta_interval?.map(points);
    if comparison.paired_cases == 0 {
        return None;
    }
    let change = points(comparison.pass_rate_delta);
    Some(format!(
        "The change in pass rate is {change} points, with a 95% interval of {low} to {high}."
    ))
}

fn extra_spending(comparison: &Comparison) -> Option<String> {
    let extra = comparison.extra.as_ref()?;
    let spent = joined([
        Some(counted(extra.samples, "sample")),
        extra.usage.total_tokens.map(tokens),
        extra.cost.map(|cost| format!("cost {}", money(cost))),
    ]);
    Some(format!("Spent on settling this, and in no other figure: {spent}."))
}

/// What a reader should know before trusting a comparison that found nothing.
fn blind_spot(comparison: &Comparison) -> Option<String> {
    let found_something = matches!(comparison.verdict, Outcome::Regressed | Outcome::Improved);
    if found_something || comparison.detectable_drop <= 0.0 {
        return None;
    }
    let drop = counted((comparison.detectable_drop * 100.0).ceil() as usize, "point");
    Some(format!(
        "A drop of up to {drop}, spread over many cases, could have been missed."
    ))
}

/// What must stand on the same line as a verdict, since it limits what the verdict means.
pub fn caveats(comparison: &Comparison) -> Vec<String> {
    let mut caveats = Vec::new();
    if comparison.replayed_cases > 0 {
        caveats.push(replayed(comparison.replayed_cases));
    }
    if comparison.not_compared() > 0 {
        let mut kinds = Vec::new();
        for (why, ids) in comparison.unpaired() {
            if !ids.is_empty() {
                kinds.push(format!("{} {why}", ids.len()));
            }
        }
        let cases = counted(comparison.not_compared(), "case");
        caveats.push(format!("{cases} not compared ({})", kinds.join(", ")));
    }
    if !comparison.regraded_scores.is_empty() {
        let scores = printable(&some_of(&comparison.regraded_scores)).into_owned();
        caveats.push(format!(
            "scores not compared, since their judge or script changed: {scores}"
        ));
    }
    if !comparison.gate_loosened.is_empty() {
        caveats.push("the gate was loosened".into());
    }
    if comparison.retried_more {
        caveats.push("more samples needed retries".into());
    }
    caveats
}

pub fn replayed(cases: usize) -> String {
    format!("{} replayed", counted(cases, "case"))
}

/// What happened to a case that moved, if there is a word for it.
pub fn label(comparison: &Comparison, id: &str) -> &'static str {
    let lists = [
        (&comparison.unsettled, "broken, or unlucky"),
        (&comparison.broken, "broken"),
        (&comparison.fixed, "fixed"),
        (&comparison.newly_flaky, "newly flaky"),
    ];
    for (ids, label) in lists {
        if ids.binary_search_by(|known| known.as_str().cmp(id)).is_ok() {
            return label;
        }
    }
    ""
}

pub fn word(outcome: Outcome) -> StyledObject<&'static str> {
    let word = match outcome {
        Outcome::Regressed => style("REGRESSED").red(),
        Outcome::Inconclusive => style("INCONCLUSIVE").yellow(),
        Outcome::Improved => style("IMPROVED").green(),
        Outcome::NoChange => style("NO CHANGE").green(),
    };
    word.bold()
}

pub fn verdict(comparison: &Comparison) -> String {
    let candidate = comparison.candidate.run_id.short();
    let baseline = comparison.baseline.run_id.short();
    let mut parts = vec![format!("{} {candidate} against {baseline}", word(comparison.verdict))];
    parts.extend(caveats(comparison));
    parts.join("; ")
}

pub fn render(out: &mut String, comparison: &Comparison) {
    line!(out, "{}", verdict(comparison));
    for reason in reasons(comparison) {
        line!(out, "  {}", printable(&reason));
    }
    if comparison.paired_cases > 0 {
        figure_table(out, comparison);
    }
    if !comparison.moved.is_empty() {
        moved_cases(out, comparison);
    }
    if comparison.not_compared() > 0 {
        line!(out, "\n{}", style("Not compared").bold());
        for (why, ids) in comparison.unpaired() {
            fact(out, why, &printable(&some_of(ids)));
        }
    }
}

fn columns(name: &str, width: usize, baseline: &str, candidate: &str, change: &str) -> String {
    let line = format!("{:<width$} {baseline:>10} {candidate:>10}  {change}", printable(name));
    line.trim_end().into()
}

fn figure_table(out: &mut String, comparison: &Comparison) {
    let cases = counted(comparison.paired_cases, "paired case");
    line!(
        out,
        "\n{}",
        style(columns(&cases, 24, "baseline", "candidate", "change")).bold()
    );
    for figure in figures(comparison) {
        line!(
            out,
            "{}",
            columns(&figure.name, 24, &figure.baseline, &figure.candidate, &figure.change)
        );
    }
}

fn moved_cases(out: &mut String, comparison: &Comparison) {
    line!(out, "\n{}", style("Cases that moved").bold());
    let (listed, rest) = comparison.moved.split_at(comparison.moved.len().min(LISTED_CASES));
    let width = listed.iter().map(|moved| moved.id.chars().count()).fold(22, usize::max);
    let tally = |passes: Passes| format!("{}/{}", passes.passed, passes.samples);
    for Moved {
        id,
        baseline,
        candidate,
    } in listed
    {
        let fell = candidate.rate() < baseline.rate();
        let arrow = if fell { style("▼").red() } else { style("▲").green() };
        let counts = columns(id, width, &tally(*baseline), &tally(*candidate), label(comparison, id));
        line!(out, "{arrow} {counts}");
    }
    if !rest.is_empty() {
        line!(out, "  and {} more", rest.len());
    }
}
