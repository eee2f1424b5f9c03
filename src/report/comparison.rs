//! A comparison in reading order: the verdict and why, scores, pass rate, cost, and the cases that moved.

use std::time::Duration;

use console::style;

use super::text::{duration, fact, line, money, printable};
use crate::results::compare::{Change, Comparison, Outcome};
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

type Show = fn(f64) -> String;

pub fn figures(comparison: &Comparison) -> Vec<Figure> {
    let figure = |name: &str, change: Change, show: Show, delta: String| {
        let (baseline, candidate) = (show(change.baseline), show(change.candidate));
        Figure {
            name: name.into(),
            change: if baseline == candidate { String::new() } else { delta },
            baseline,
            candidate,
        }
    };
    let share =
        |name: &str, change: Change| figure(name, change, percent, format!("{:+.1} points", change.delta() * 100.0));
    let costs: [(&str, Option<Change>, Show); 4] = [
        ("tokens per sample", comparison.tokens, |mean| format!("{mean:.0}")),
        ("model calls per sample", comparison.model_calls, |mean| {
            format!("{mean:.2}")
        }),
        ("time per sample", comparison.duration_ms, |ms| {
            duration(Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default())
        }),
        ("cost per sample", comparison.cost, money),
    ];
    let growth = |change: Change| {
        if change.baseline > 0.0 {
            format!("{:+.1}%", change.growth() * 100.0)
        } else {
            String::new()
        }
    };
    let scores = comparison.scores.iter().map(|(name, change)| share(name, *change));
    let costs = costs
        .into_iter()
        .filter_map(|(name, change, show)| Some(figure(name, change?, show, growth(change?))));
    scores
        .chain([share("pass rate", comparison.pass_rate)])
        .chain(costs)
        .collect()
}

/// The lines under the verdict.
pub fn reasons(comparison: &Comparison) -> impl Iterator<Item = String> {
    comparison.reasons.iter().cloned().chain(blind_spot(comparison))
}

/// What a reader should know before trusting a comparison that found nothing.
fn blind_spot(comparison: &Comparison) -> Option<String> {
    let cases = counted(comparison.paired_cases, "case");
    match (comparison.verdict, comparison.detectable_drop) {
        (Outcome::Regressed | Outcome::Improved, _) | (_, ..0.02) => None,
        (_, 1.0..) => Some(format!(
            "With {cases} at these repeats, only a case that breaks outright can be seen."
        )),
        (_, drop) => Some(format!(
            "With {cases} at these repeats, a drop of under {:.0} points spread over many cases could have been missed.",
            (drop * 100.0).ceil()
        )),
    }
}

/// What happened to a case that moved, if there is a word for it.
pub fn label(comparison: &Comparison, id: &str) -> &'static str {
    let lists = [
        (&comparison.unsettled, "broken, or unlucky"),
        (&comparison.broken, "broken"),
        (&comparison.fixed, "fixed"),
        (&comparison.newly_flaky, "newly flaky"),
    ];
    lists
        .into_iter()
        .find(|(ids, _)| ids.binary_search_by(|known| known.as_str().cmp(id)).is_ok())
        .map_or("", |(_, label)| label)
}

pub fn verdict(comparison: &Comparison) -> String {
    let word = match comparison.verdict {
        Outcome::Regressed => style("REGRESSED").red(),
        Outcome::Inconclusive => style("INCONCLUSIVE").yellow(),
        Outcome::Improved => style("IMPROVED").green(),
        Outcome::NoChange => style("NO CHANGE").green(),
    };
    format!(
        "{} {} against {}",
        word.bold(),
        comparison.candidate.run_id.short(),
        comparison.baseline.run_id.short()
    )
}

pub fn render(out: &mut String, comparison: &Comparison) {
    line!(out, "{}", verdict(comparison));
    reasons(comparison).for_each(|reason| line!(out, "  {}", printable(&reason)));

    let heading = format!(
        "{:<24} {:>10} {:>10}  change",
        counted(comparison.paired_cases, "paired case"),
        "baseline",
        "candidate"
    );
    line!(out, "\n{}", style(heading).bold());
    for Figure {
        name,
        baseline,
        candidate,
        change,
    } in figures(comparison)
    {
        line!(
            out,
            "{}",
            format!("{:<24} {baseline:>10} {candidate:>10}  {change}", printable(&name)).trim_end()
        );
    }

    if !comparison.moved.is_empty() {
        line!(out, "\n{}", style("Cases that moved").bold());
    }
    let listed = || comparison.moved.iter().take(LISTED_CASES);
    let width = listed()
        .map(|moved| moved.id.chars().count())
        .max()
        .unwrap_or_default()
        .max(22);
    for moved in listed() {
        let [before, after] =
            [moved.baseline, moved.candidate].map(|passes| format!("{}/{}", passes.passed, passes.samples));
        let arrow = if moved.candidate.rate() < moved.baseline.rate() {
            style("▼").red()
        } else {
            style("▲").green()
        };
        line!(
            out,
            "{}",
            format!(
                "{arrow} {:<width$} {before:>10} {after:>10}  {}",
                printable(&moved.id),
                label(comparison, &moved.id)
            )
            .trim_end()
        );
    }
    if comparison.moved.len() > LISTED_CASES {
        line!(out, "  and {} more", comparison.moved.len() - LISTED_CASES);
    }
    let unpaired = comparison.unpaired();
    if unpaired.iter().any(|(_, ids)| !ids.is_empty()) {
        line!(out, "\n{}", style("Not compared").bold());
        unpaired
            .into_iter()
            .for_each(|(what, ids)| fact(out, what, &printable(&some_of(ids))));
    }
}
