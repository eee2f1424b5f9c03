//! The figures of a run, a labelled line for each. A line with nothing to say is left out.

use super::replay::replayed;
use crate::report::findings::Findings;
use crate::report::problems::tags_worst_first;
use crate::report::text::{
    DOT, duration, fact, facts, grouped, joined, milliseconds, model_calls, money, printable, retries,
};
use crate::results::{Results, Summary, counted, percent, some_of};

const SCORES_PER_LINE: usize = 4;
const LISTED_TAGS: usize = 15;

pub fn figures(out: &mut String, run: &Results, findings: &Findings) {
    let summary = &run.summary;
    fact(out, "Passed", &passed(run));
    fact(out, "Repeats", &repeats(run).unwrap_or_default());
    fact(out, "Flaky", &printable(&some_of(&summary.flaky)));
    facts(out, "Scores", scores(summary));
    facts(out, "Tags", tags(summary));
    fact(out, "Tokens", &usage(summary));
    fact(out, "Replayed", &replayed(run).unwrap_or_default());
    fact(out, "Time", &time(summary));
    facts(out, "Slowest", slowest(findings));
    fact(out, "Root causes", &root_causes(findings));
}

fn passed(run: &Results) -> String {
    let summary = &run.summary;
    if summary.gated_samples() == 0 {
        return String::new();
    }
    let passed = grouped(summary.passed as u64);
    let expected = counted(summary.gated_samples(), "sample");
    let basis = if run.plan.is_uneven() { " by case" } else { "" };
    let mut parts = vec![format!(
        "{passed} of {expected} ({}{basis})",
        percent(summary.pass_rate)
    )];
    if summary.errors + summary.missing == 0 && !run.cases.is_empty() {
        let [low, high] = summary.pass_rate_interval.map(percent);
        parts.push(format!("95% interval {low} to {high}"));
    }
    if summary.failed > 0 {
        parts.push(format!("{} failed", grouped(summary.failed as u64)));
    }
    if summary.errors > 0 {
        parts.push(counted(summary.errors, "error"));
    }
    if summary.retries > 0 {
        parts.push(retries(summary.retries));
    }
    if summary.missing > 0 {
        parts.push(format!("{} not run", grouped(summary.missing as u64)));
    }
    parts.join(DOT)
}

/// How often any, and all, of a case's samples pass. `None` for a run without repeats.
pub fn repeats(run: &Results) -> Option<String> {
    let k = run.plan.repeat;
    if k <= 1 {
        return None;
    }
    let any = percent(*run.summary.pass_at_k.get(&k)?);
    let all = percent(*run.summary.pass_hat_k.get(&k)?);
    Some(format!("pass@{k} {any}{DOT}pass^{k} {all}"))
}

fn scores(summary: &Summary) -> Vec<String> {
    let mut scores = Vec::new();
    for (name, mean) in summary.scores.iter() {
        let mut score = format!("{} {}", printable(name), percent(*mean));
        // An errored sample has no scores, so a mean of 100% may cover very few.
        if summary.errors > 0
            && let Some(&samples) = summary.score_samples.get(name)
        {
            score += &format!(" in {}", counted(samples, "sample"));
        }
        scores.push(score);
    }
    scores.chunks(SCORES_PER_LINE).map(|line| line.join(DOT)).collect()
}

fn tags(summary: &Summary) -> Vec<String> {
    let sorted = tags_worst_first(summary);
    let mut tags = Vec::new();
    for (name, tag) in sorted.iter().take(LISTED_TAGS) {
        let needs = tag
            .minimum_pass_rate
            .map(|minimum| format!(" (needs {})", percent(minimum)));
        tags.push(format!(
            "{} {}{}",
            printable(name),
            percent(tag.pass_rate),
            needs.unwrap_or_default()
        ));
    }
    if sorted.len() > LISTED_TAGS {
        tags.push(counted(sorted.len() - LISTED_TAGS, "more tag"));
    }
    tags.chunks(SCORES_PER_LINE).map(|line| line.join(DOT)).collect()
}

fn usage(summary: &Summary) -> String {
    let usage = summary.usage;
    let mut parts = Vec::new();
    if let Some(total) = usage.total_tokens {
        parts.push(grouped(total));
    } else if summary.passed + summary.failed > 0 {
        parts.push("not reported".into());
    }
    if let (Some(input), Some(output)) = (usage.input_tokens, usage.output_tokens) {
        parts.push(format!("{} in, {} out", grouped(input), grouped(output)));
    }
    if let Some(cached @ 1..) = usage.cached_input_tokens {
        parts.push(format!("{} cached", grouped(cached)));
    }
    if let Some(calls) = usage.model_calls {
        parts.push(model_calls(calls));
    }
    if let Some(cost) = summary.cost {
        parts.push(format!("cost {}", money(cost)));
    }
    parts.join(DOT)
}

fn time(summary: &Summary) -> String {
    joined([
        summary.duration_p50_ms.map(|ms| format!("p50 {}", milliseconds(ms))),
        summary.duration_p95_ms.map(|ms| format!("p95 {}", milliseconds(ms))),
    ])
}

fn slowest(findings: &Findings) -> Vec<String> {
    let timings = findings.slowest();
    let width = timings.iter().map(|timing| timing.name.len()).max().unwrap_or_default();
    let mut lines = Vec::new();
    for timing in timings {
        let what = format!("{:<5} {:<width$}", timing.kind, timing.name);
        let times = format!("p50 {:>7}{DOT}p95 {:>7}", duration(timing.p50), duration(timing.p95));
        lines.push(format!("{what}  {times}{DOT}{}", counted(timing.calls, "call")));
    }
    lines
}

fn root_causes(findings: &Findings) -> String {
    let mut parts = Vec::new();
    for cause in findings.root_causes() {
        parts.push(format!("{}: {}", cause.name, counted(cause.samples, "sample")));
    }
    parts.join(DOT)
}
